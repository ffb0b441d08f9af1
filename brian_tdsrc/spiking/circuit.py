"""Any spiking network as plain data: equation text and arrays, which every engine can run.

Values are in SI units, and times in steps of the circuit's `dt` unless they say otherwise. Groups
refer to each other by their positions, so a name is only a label and never becomes code.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import FloatArray, IntArray


class Span(NamedTuple):
    """The cells from `start` up to `stop` of a `population`, which is a number among the groups."""

    population: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


class Events(NamedTuple):
    """Spikes on the grid of time steps, sorted by step and then by cell, with no repeats."""

    steps: IntArray
    cells: IntArray


NO_EVENTS = Events(np.empty(0, np.int64), np.empty(0, np.int64))


class Slot(NamedTuple):
    """When a piece of code runs within a step, in the terms of Brian's default schedule."""

    when: str
    order: int
    active: bool = True


class Link(NamedTuple):
    """A variable that stands for a stored variable of a population.

    `places` gives a cell there for each element here. It is an array, the name of an integer
    variable here, or None: cell by cell, or the only value if there is just one.
    """

    population: int
    variable: str
    places: IntArray | str | None = None


class TimedValues(NamedTuple):
    """A `TimedArray`: one row of `values`, with their units, for each `dt` seconds."""

    values: Any
    dt: float


class Binomial(NamedTuple):
    """A function of no arguments that draws how many of `n` inputs fire, as in `PoissonInput`."""

    n: int
    p: float


class Operation(NamedTuple):
    """Code that runs `every` so many steps, on all of a group or on the `cells` (start, stop)."""

    code: str
    every: int = 1
    cells: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """What populations and projections share.

    Attributes
    ----------
    equations, method, method_options
        As Brian takes them.
    constants
        What the text names from outside: single values with their units, `TimedValues`, `Binomial`.
    values
        The state at rest, as plain numbers: one for all elements, or one for each. Variables that
        are left out start as in Brian.
    every
        The group's own time step.
    slots
        The code that does not run at Brian's usual place, by label: "update", "subexpressions",
        "threshold <event>", "reset <event>", "sum <variable>", "pathway <name>", "operation <k>".
    """

    name: str
    equations: str = ""
    method: Any = ("exact", "euler", "heun")
    method_options: Mapping[str, Any] | None = None
    constants: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    links: Mapping[str, Link] = field(default_factory=dict)
    operations: tuple[Operation, ...] = ()
    every: int = 1
    slots: Mapping[str, Slot] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class Population(Model):
    """A group of cells.

    Attributes
    ----------
    events, resets
        The condition of each event, such as "spike", and the code that runs on it.
    refractory
        A condition or a duration, as text.
    spikes, period
        If there are `spikes`, the cells have no equations and just play them, from rest on. They
        repeat after `period` steps, unless that is zero. Their slot is "threshold spike".
    """

    size: int
    events: Mapping[str, str] = field(default_factory=dict)
    resets: Mapping[str, str] = field(default_factory=dict)
    refractory: str | None = None
    spikes: Events | None = None
    period: int = 0

    @property
    def fires(self) -> bool:
        return self.spikes is not None or "spike" in self.events


@dataclass(frozen=True, eq=False, kw_only=True)
class Pathway:
    """Code that runs on the synapses of each cell that fires, on their `side` "pre" or "post".

    Attributes
    ----------
    delay
        In seconds: one value for all synapses, or one for each.
    in_flight
        Spikes that entered the pathway before the start from rest, so at negative steps, and have
        yet to reach some synapses. Cells are counted in their whole population.
    """

    code: str
    side: str = "pre"
    event: str = "spike"
    delay: FloatArray = field(default_factory=lambda: np.zeros(1))
    in_flight: Events = NO_EVENTS


@dataclass(frozen=True, eq=False, kw_only=True)
class Projection(Model):
    """A set of synapses. `pre` and `post` count each one's cells within `source` and `target`.

    Either side may also be the whole of an earlier projection, whose synapses then act as cells.
    """

    source: Span
    target: Span
    pre: np.ndarray
    post: np.ndarray
    pathways: Mapping[str, Pathway] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.pre)

    def span(self, side: str) -> Span:
        return self.source if side == "pre" else self.target

    def cells(self, side: str) -> np.ndarray:
        """Each synapse's cell on one side, counted in its whole population."""
        return (self.pre if side == "pre" else self.post) + self.span(side).start


class Drive(NamedTuple):
    """Before each sample's first step, `variable` is set to ``bias + window @ weights``."""

    cells: Span
    variable: str
    weights: FloatArray  # [channel, cell]
    bias: FloatArray


class Output(NamedTuple):
    """Features: the filtered spikes of `cells` or else a `variable`, as each sample ends."""

    cells: Span
    variable: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Circuit:
    """A network at rest, with its input and its output.

    Attributes
    ----------
    drive, spike_input
        A signal drives a variable, or the population numbered `spike_input` plays the spikes that
        each run is given, or there is no input.
    outputs
        Their cells, end to end, are the features. Recorded spikes are numbered in the same way.
    dt, filter_tau
        In seconds. `filter_tau` is one time for all stages of the rate filter, or one for each.
    first_step
        The equations see this as the step at rest. It is a multiple of each `every`.
    """

    populations: tuple[Population, ...]
    projections: tuple[Projection, ...] = ()
    drive: Drive | None = None
    spike_input: int | None = None
    outputs: tuple[Output, ...]
    dt: float
    steps_per_sample: int
    filter_tau: tuple[float, ...] | float
    filter_stages: int
    first_step: int = 0
    noise_seed: int = 0

    def __repr__(self) -> str:
        cells, synapses = (sum(g.size for g in gs) for gs in (self.populations, self.projections))
        return f"<Circuit of {cells:,} cells and {synapses:,} synapses>"

    @property
    def groups(self) -> tuple[Population | Projection, ...]:
        """The populations, and after them the projections."""
        return (*self.populations, *self.projections)

    @property
    def contacted(self) -> list[int]:
        """The numbers of the projections that are the source or the target of another."""
        sides = {span.population for p in self.projections for span in (p.source, p.target)}
        return sorted(k for k in sides if k >= len(self.populations))

    @property
    def n_inputs(self) -> int:
        """The width of the input window."""
        return 0 if self.drive is None else len(self.drive.weights)

    @property
    def n_features(self) -> int:
        return sum(output.cells.size for output in self.outputs)

    @property
    def are_rates(self) -> np.ndarray:
        """For each feature, whether it is filtered spikes and not a variable."""
        return np.concatenate([np.full(cells.size, not name) for cells, name in self.outputs])

    @property
    def first_features(self) -> list[int]:
        """Where each output starts among the features."""
        sizes = [output.cells.size for output in self.outputs]
        return np.cumsum([0, *sizes[:-1]]).tolist()

    @property
    def filter_taus(self) -> tuple[float, ...]:
        """The time constant of each stage."""
        return tuple(np.broadcast_to(self.filter_tau, self.filter_stages).tolist())

    @property
    def sample_duration(self) -> float:
        return self.steps_per_sample * self.dt

    def delay_steps(self, projection: Projection, pathway: Pathway) -> IntArray:
        """The delays, which Brian rounds to the time step of the cells that fire."""
        every = self.populations[projection.span(pathway.side).population].every
        return (pathway.delay / (every * self.dt) + 0.5).astype(np.int64) * every
