"""Which tasks a team can share, and where its workers must wait for each other."""

from ..statements.program import OWN, Access, Program, Task

Use = tuple[object, bool]  # an array or an event, and whether only its owner touches each item


def is_solitary(task: Task, program: Program) -> bool:
    """Whether one worker must run it, one element after another, because their order matters."""
    reads, writes = _uses(task, program)
    written = {array for array, _ in writes}
    return any(array in written and not is_own for array, is_own in reads | writes)


def suits_lanes(task: Task, program: Program) -> bool:
    """Whether a pathway's synapses can be taken side by side, though some share a target."""
    return not is_solitary(task, program) and all(a.place == OWN for a in task.writes.values())


def meetings(program: Program) -> list[bool]:
    """For each task, whether it needs what another worker may not yet have finished."""
    needed = [False] * len(program.tasks)
    read: set[Use] = set()
    written: set[Use] = set()
    for k, task in 2 * list(enumerate(program.tasks)):  # the next step follows on this one
        reads, writes = _uses(task, program)
        if is_solitary(task, program):
            reads, writes = ({(array, False) for array, _ in uses} for uses in (reads, writes))
        # Events are kept for two steps, so a threshold never has to wait for their readers.
        changes = {use for use in writes if isinstance(use[0], str)}
        if needed[k] or _clash(written, reads | writes) or _clash(read, changes):
            needed[k], read, written = True, set(), set()
        read, written = read | reads, written | writes
    return needed


def _uses(task: Task, program: Program) -> tuple[set[Use], set[Use]]:
    """What the task reads and writes, of all that changes."""

    def use(access: Access) -> Use:
        array, place = access
        if place == OWN or task.kind == "add":
            return array, task.kind == "add" or program.arrays[array].group == task.group
        via = task.reads.get(place)
        return array, via is not None and program.arrays[via.array].name == "_synaptic_post"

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
