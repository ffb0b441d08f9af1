"""Which tasks a team can share, and where its workers must wait for each other."""

from collections.abc import Sequence

from ..statements.program import OWN, Access, Program, Task

Use = tuple[object, bool]  # an array or an event, and whether only its owner touches each item
Uses = tuple[set[Use], set[Use]]  # what a task reads and what it writes, of all that changes


def is_solitary(task: Task, program: Program) -> bool:
    """Whether one worker must run it, one element after another, because their order matters."""
    return order_matters(_uses(task, program))


def order_matters(uses: Uses) -> bool:
    """Whether something that the task writes is also touched by others than its owner."""
    reads, writes = uses
    written = {array for array, _ in writes}
    return any(array in written and not is_own for array, is_own in reads | writes)


def unowned(uses: Uses) -> Uses:
    """The same uses, by a worker that need not own the items."""
    reads, writes = ({(array, False) for array, _ in some} for some in uses)
    return reads, writes


def suits_lanes(task: Task, program: Program) -> bool:
    """Whether a pathway's synapses can be taken side by side, though some share a target."""
    return not is_solitary(task, program) and all(a.place == OWN for a in task.writes.values())


def team_meetings(program: Program) -> list[bool]:
    """The `meetings` of a team whose workers own their cells and the synapses onto them."""
    uses = [_uses(task, program) for task in program.tasks]
    return meetings([unowned(each) if order_matters(each) else each for each in uses])


def meetings(uses: Sequence[Uses]) -> list[bool]:
    """For each task, whether it needs what another worker may not yet have finished."""
    needed = [False] * len(uses)
    read: set[Use] = set()
    written: set[Use] = set()
    for k, (reads, writes) in 2 * list(enumerate(uses)):  # the next step follows on this one
        # Events are kept for two steps, so a threshold never has to wait for their readers.
        changes = {use for use in writes if isinstance(use[0], str)}
        if needed[k] or _clash(written, reads | writes) or _clash(read, changes):
            needed[k], read, written = True, set(), set()
        read, written = read | reads, written | writes
    return needed


def _uses(task: Task, program: Program) -> Uses:
    # Contacted synapses are shared out like cells, so their targets may have other owners.
    is_with_target = task.group not in program.contacted

    def use(access: Access) -> Use:
        array, place = access
        if task.kind == "add":
            return array, True
        if place == OWN:
            is_by_owner = is_with_target or task.kind != "pathway"
            return array, is_by_owner and program.arrays[array].group == task.group
        via = task.reads.get(place)
        is_target = via is not None and program.arrays[via.array].name == "_synaptic_post"
        return array, is_target and (is_with_target or task.kind == "pathway")

    reads = {use(access) for access in task.reads.values() if access.array in program.state}
    changed = [*task.writes.values(), *task.increments.values(), task.target]
    writes = {use(access) for access in changed if access}
    if task.guard:
        reads.add((task.guard, True))
    if task.kind in ("threshold", "play"):
        writes.add((task.event, True))
    elif task.event:
        reads.add((task.event, task.kind == "reset"))
    return reads, writes


def _clash(earlier: set[Use], later: set[Use]) -> bool:
    return any(a == b and not (own and also) for a, own in earlier for b, also in later)
