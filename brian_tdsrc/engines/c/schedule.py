"""Which threads run each task of a step, and where they wait for each other.

Of ``N`` threads, number ``n`` owns the elements ``n``, ``n + N`` and so on of every group. A warp
is 32 neighbouring threads, called its lanes, so its cells' spikes are the bits of whole words.
"""

from itertools import groupby
from typing import NamedTuple

from ...spiking.neuron import SPIKE_OFFSET
from ..fused.layout import Layout
from ..fused.sharing import Uses, meetings, order_matters, suits_lanes, unowned
from ..statements.program import OWN, Access, Program, Task, array_name


class Crew(NamedTuple):
    """The threads that share a loop, as the C for their numbers and their counts."""

    condition: str  # that a thread is one of them
    thread: str
    n_threads: str
    warp: str
    n_warps: str
    lane: str
    n_lanes: str


SERIAL = Crew("", "0", "1", "0", "1", "0", "1")
ONE_THREAD = SERIAL._replace(condition="thread == 0")
ONE_WARP = Crew("warp == 0", "lane", "32", "0", "1", "lane", "32")
ALL_THREADS = Crew("", "thread", "n_threads", "warp", "n_warps", "lane", "32")


class Part(NamedTuple):
    """The task with this `number`, or a half of it. Each `kind` is a macro of step.c.jinja."""

    kind: str
    number: int
    task: Task
    crew: Crew = SERIAL
    waits: bool = False  # until all threads have finished the parts before it


def serial_parts(program: Program, layout: Layout) -> list[Part]:
    """A step for one thread. It ends with the parts that pass spikes to the rate filter."""
    parts = []
    for (adds, _), some in groupby(
        enumerate(program.tasks), lambda pair: (pair[1].kind == "add", pair[0] < program.first_seen)
    ):
        tasks = dict(some)
        # All weights are sent before any arrive, so that threads need to wait only once.
        sent = [k for k in tasks if adds and "counted" not in layout.forms[k]]
        parts += [Part("send", k, tasks[k]) for k in sent]
        for k, task in tasks.items():
            parts.append(Part("drain" if k in sent else "count" if adds else task.kind, k, task))
    sources = [part for part in parts if part.kind in ("threshold", "play")]
    return parts + [Part("absorb", k, task) for _, k, task, *_ in sources if _is_spike(task)]


def shared_parts(program: Program, layout: Layout, pathway_crew: Crew) -> list[Part]:
    """A step for many threads, of which `pathway_crew` run the pathways with any statements."""
    parts = []
    for part in serial_parts(program, layout):
        crew = ALL_THREADS
        if part.kind == "pathway":
            crew = pathway_crew if suits_lanes(part.task, program) else ONE_THREAD
        elif part.kind != "send" and order_matters(_uses(part, program)):
            crew = ONE_THREAD
        parts.append(part._replace(crew=crew))
    waits = meetings([_uses(part, program) for part in parts])
    return [part._replace(waits=wait) for part, wait in zip(parts, waits, strict=True)]


def private_arrays(program: Program, parts: list[Part]) -> list[str]:
    """The arrays of the state whose items only their owners ever touch."""
    observers = [Part("each", 0, task) for task in program.observers.values()]
    uses = [use for part in parts + observers for some in _uses(part, program) for use in some]
    return [name for name in program.state if (name, False) not in uses]


def _is_spike(task: Task) -> bool:
    return task.event is not None and task.event[1] == "spike"


def _uses(part: Part, program: Program) -> Uses:
    uses = _uses_by_all(part, program)
    return unowned(uses) if part.crew.condition else uses


def _uses_by_all(part: Part, program: Program) -> Uses:
    """What the part reads and writes if all threads share it."""
    task, ring = part.task, ("ring", part.number)  # which, like an event, has a spare row

    def is_own(access: Access) -> bool:
        by_element = task.kind not in ("pathway", "sum") and access.place == OWN
        return by_element and program.arrays[access.array].group == task.group

    if part.kind == "send":
        return {(task.event, True)}, {(ring, False)}
    if part.kind == "absorb":
        return {(task.event, True), (array_name(task.group, SPIKE_OFFSET), True)}, set()
    reads: set = {(a.array, is_own(a)) for a in task.reads.values() if a.array in program.state}
    writes: set = {(a.array, is_own(a)) for a in [*task.writes.values(), *task.increments.values()]}
    if task.target:
        reads -= {(task.target.array, False)} if _only_names_target(task) else set()
        writes.add((task.target.array, True))
    if part.kind == "drain":
        reads |= {(ring, True), (task.guard, True)}
    elif part.kind == "count":
        reads |= {(task.event, False), (task.guard, True)}
    elif task.event:
        (writes if part.kind in ("threshold", "play") else reads).add((task.event, True))
    return reads, writes


def _only_names_target(task: Task) -> bool:
    """Whether a sum reads the variable that it sets at no other cell than its own."""
    assert task.target
    return all(a == task.target for a in task.reads.values() if a.array == task.target.array)
