"""What one step of a circuit does, as tasks of plain assignments on named arrays.

An expression has Python's syntax and calls Brian's functions. Its names are the task's `reads`,
its earlier assignments, and ``t_k`` and ``step_k``: the time and the count of the clock that ticks
every ``k`` steps. A random function's first argument is a number that no other draw has. Timed
values and binomial draws are called by their arrays' names.

A program holds no sizes and no values, so it serves every circuit with the same `structure`.
"""

from typing import NamedTuple

OWN, SHARED = "own", "shared"
RANDOM_FUNCTIONS = ("rand", "randn", "poisson")


class NotFusable(NotImplementedError):
    """The model holds something that only Brian's own devices can run."""

    def __init__(self, construct: str) -> None:
        super().__init__(
            f"engine='fused' cannot run {construct}, nor can 'gpu' or 'c'. Use engine='runtime' or "
            "'cpp_standalone'."
        )


class Access(NamedTuple):
    """An item of an array: the task's `OWN` element, the `SHARED` one, or the one that another
    of the task's reads gives."""

    array: str
    place: str


class Array(NamedTuple):
    """Values that belong to one of ``circuit.groups``.

    Their `kind` is one of these:

    - "variable" or "constant", which the circuit gives under `name`
    - "timed" or "binomial", a constant that is called
    - "places", whole numbers that Brian keeps under `name`, such as ``i`` or ``_synaptic_pre``
    - "start" or "size", of the subgroup that is the side or has the operation `name`
    - "delay", of the pathway `name`; or "dt", of the clock that ticks every `name` steps
    - "derived", the expression `name` of its `reads`, none of which ever changes
    """

    group: int
    kind: str
    name: str
    shared: bool
    reads: dict[str, Access] = {}  # noqa: RUF012 (a default, and never changed)


class Task(NamedTuple):
    """One piece of code, which runs `every` so many steps on some elements of `group`.

    Its `kind` says on which:

    - "each": on all, or on the cells of the operation `label`
    - "threshold": on all, and those whose ``result`` holds have the `event`
    - "play": on none, while a population's own spikes are the `event`
    - "reset": on the cells that have the `event`
    - "pathway": on the synapses that the `event` reaches through the pathway `label`
    - "add": likewise, but it only adds the array `weights` to `target`, wherever `guard` is true
    - "sum": on all synapses, and `target` becomes the sum of their ``result``
    """

    kind: str
    group: int
    label: str
    every: int
    reads: dict[str, Access]
    once: list[tuple[str, str]]  # assignments that are the same for all elements
    each: list[tuple[str, str]]
    writes: dict[str, Access]
    increments: dict[str, Access] = {}  # noqa: RUF012 (these are added to their items)
    event: tuple[int, str] | None = None  # a population, and the event's name
    side: str = ""  # "pre" or "post": where a pathway's spikes come from, or where a sum goes
    target: Access | None = None
    weights: str = ""
    guard: str | None = None


class Program(NamedTuple):
    """The `tasks` of a step in their order, and the `arrays` that they name.

    Attributes
    ----------
    state : list
        The arrays that change, of which the first `n_integrated` have differential equations.
    first_seen : int
        Variables are recorded before the task with this number.
    observers : dict
        For each group and name that is read out or recorded, a task whose ``result`` is its value.
    contacted : list
        The groups of synapses that other synapses start or end on.
    """

    arrays: dict[str, Array]
    state: list[str]
    n_integrated: int
    tasks: list[Task]
    first_seen: int
    observers: dict[tuple[int, str], Task]
    clocks: list[int]
    n_draws: int
    contacted: list[int]


def array_name(group: int, name: str) -> str:
    return f"g{group}_{name}"
