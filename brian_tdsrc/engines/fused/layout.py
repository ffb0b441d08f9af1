"""Where a circuit's arrays lie, in the few long ones that a kernel takes."""

from typing import Any, NamedTuple

import numpy as np

from ...arrays import IntArray
from ...spiking.circuit import Circuit, Projection, Span
from ..statements.program import Program
from ..statements.values import Values, span_of
from .access import CACHE_LINE, aligned, padded_length
from .draws import binomial_table
from .lanes import WIDTH
from .rate_filter import Filter
from .sharing import is_solitary
from .spike_queue import WORD
from .synapses import Delivery, Target, grain, lay_out_additions, lay_out_pathway, lay_out_sum
from .timed_arrays import timed_table

# The long arrays, in the order of the kernel's arguments. The first two are the state. Each worker
# has `lists` of its own, and only the first one uses `seen`.
POOLS = {
    "values": np.float64,
    "words": np.uint64,
    "lists": np.int32,
    "seen": np.float64,
    "fixed": np.float64,
    "places": np.int32,
    "shorts": np.uint16,
    "tables": np.int8,
}
SCRATCH = ("lists", "seen")
_SIDES = {
    "_synaptic_pre": "pre",
    "_synaptic_post": "post",
    "N_outgoing": "pre",
    "N_incoming": "post",
}
_FIXED_POOLS = {np.dtype(POOLS[pool]): pool for pool in ("fixed", "places", "shorts", "tables")}


class Layout(NamedTuple):
    """A circuit at rest, as the kernel sees it.

    Attributes
    ----------
    homes : dict
        The pool of each named array, or None for a whole number.
    numbers : dict
        Each whole number, where each array starts in its pool, and the sizes of the `SCRATCH`.
    lengths : dict
        The length of each array.
    settled : set
        The names whose `numbers` do not depend on the wiring. Their arrays come first in each pool.
    forms : dict
        How the pathway of each task is delivered.
    rings : dict
        The shape of each ring of delayed spikes.
    places : list
        For each group, where each of its elements is stored.
    """

    pools: dict[str, np.ndarray]
    homes: dict[str, str | None]
    numbers: dict[str, int]
    lengths: dict[str, int]
    settled: set[str]
    forms: dict[int, tuple[Any, ...]]
    rings: dict[str, tuple[int, ...]]
    places: list[IntArray]


def lay_out(circuit: Circuit, program: Program, target: Target = "fused") -> Layout:
    """Work out and arrange all that the kernel of `program` reads.

    Code in C takes one element at a time, so its arrays have no gaps and no spare lanes.
    """
    packer = _Packer(circuit, program, in_c=target != "fused")
    forms: dict[int, tuple[Any, ...]] = {}
    rings: dict[str, tuple[int, ...]] = {}
    values = Values(circuit, program)
    tasks = [*program.tasks, *program.observers.values()]
    named = [*program.state, *(access.array for task in tasks for access in task.reads.values())]

    def add_groups(numbers: range) -> None:
        packer.places += map(packer.store, numbers)
        for name in dict.fromkeys(name for name in named if program.arrays[name].group in numbers):
            pool = "values" if name in program.state else None
            packer.add(name, packer.arranged(name, values[name]), pool)

    def add_delivery(k: int, delivery: Delivery) -> None:
        forms[k] = delivery.forms
        for name, value in delivery.fixed.items():
            packer.add(f"task{k}_{name}", value)
        if (ring := delivery.ring) is not None:
            packer.add(f"task{k}_ring", ring, "values" if k in additions else "words")
            rings[f"task{k}_ring"] = ring.shape

    additions = {
        k: lay_out_additions(circuit, task, values[task.weights], target)
        for k, task in enumerate(program.tasks)
        if task.kind == "add"
    }
    add_groups(range(len(circuit.populations)))
    for k, task in enumerate(program.tasks):
        if task.event:
            packer.add_event(*task.event)
        if k in additions and "counted" in additions[k].forms:
            add_delivery(k, additions[k])
    packer.add_ports()
    settled = set(packer.homes)

    packer.add_drive_rows()
    add_groups(range(len(circuit.populations), len(circuit.groups)))
    for k, task in enumerate(program.tasks):
        packer.add_span(f"task{k}", span_of(circuit, task.group, task.side or task.label))
        if task.kind == "add" and k not in forms:
            add_delivery(k, additions[k])
        elif task.kind == "pathway":
            solitary = is_solitary(task, program)
            packer.longest = max(packer.longest, circuit.groups[task.group].size)
            add_delivery(k, lay_out_pathway(circuit, task, packer.places[task.group], solitary))
        elif task.kind == "sum" and packer.in_c:
            add_delivery(k, lay_out_sum(circuit, task))

    for name, array in program.arrays.items():
        if array.kind == "binomial":
            packer.add(name, binomial_table(*values[name]))
        elif array.kind == "timed":
            dt = circuit.groups[array.group].every * circuit.dt
            packer.add(name, timed_table(values[name], dt))
    for k, (group, _) in enumerate(program.observers):
        packer.reserve(f"seen{k}", packer.numbers[f"size{group}"], "seen")
    for name in ("due", "reached"):
        packer.reserve(name, packer.longest, "lists")
    numbers = packer.numbers | {pool: packer.ends[pool] for pool in SCRATCH}
    named_parts = packer.homes, numbers, packer.lengths, settled
    return Layout(packer.pools(), *named_parts, forms, rings, packer.places)


class _Packer:
    def __init__(self, circuit: Circuit, program: Program, in_c: bool) -> None:
        self.circuit, self.program, self.in_c = circuit, program, in_c
        self.parts: dict[str, list[tuple[int, np.ndarray]]] = {pool: [] for pool in POOLS}
        self.ends = dict.fromkeys(POOLS, 0)
        self.homes: dict[str, str | None] = {}
        self.numbers: dict[str, int] = {}
        self.lengths: dict[str, int] = {}
        self.places: list[IntArray] = []
        self.longest = 0  # of the lists of synapses that are due in a step
        self.reserve("heard", max(cells.size for cells in circuit.populations), "lists")

    def add(self, name: str, value: Any, pool: str | None = None) -> None:
        """Add a whole number or an array, by default to the fixed pool of its type."""
        if not isinstance(value, np.ndarray):
            self.homes[name], self.numbers[name] = None, int(value)
        elif name not in self.homes:
            pool = self.homes[name] = pool or _FIXED_POOLS[value.dtype]
            self.numbers[name], self.lengths[name] = self.ends[pool], value.size
            self.parts[pool].append((self.ends[pool], value.ravel()))
            # One line more, so that arrays of a round size do not compete for a place in the cache.
            padded = (value.nbytes // CACHE_LINE + 1) * CACHE_LINE // value.itemsize
            self.ends[pool] += value.size if self.in_c else padded

    def reserve(self, name: str, size: int, pool: str) -> None:
        """Make room in a pool that each run allocates, with spare lanes."""
        if name not in self.homes:
            self.homes[name], self.numbers[name] = pool, self.ends[pool]
            self.ends[pool] += padded_length(size + WIDTH, 2 * WIDTH)

    def add_span(self, name: str, span: Span) -> None:
        self.add(f"{name}_start", span.start)
        self.add(f"{name}_stop", span.stop)

    def add_event(self, population: int, event: str) -> None:
        """The cells that have the event: as bits in the last two steps, and as a worker's list."""
        size = self.circuit.populations[population].size
        self.add(f"fired{population}_{event}", np.zeros((2, -(-size // WORD)), np.uint64), "words")
        self.reserve(f"list{population}_{event}", size, "lists")

    def add_ports(self) -> None:
        circuit = self.circuit
        self.add("steps", circuit.steps_per_sample)
        self.add("first_step", circuit.first_step)
        self.add("dt", np.array([circuit.dt]))
        self.add("n_features", circuit.n_features)
        self.add("n_inputs", circuit.n_inputs)
        if self.in_c:
            _, stages, taus, weights, carry = Filter.of(circuit)
            self.add("n_stages", len(stages))
            self.add("filter_stages", stages.astype(np.int32))
            self.add("filter_per_stage", 1 / stages.clip(min=1))
            self.add("filter_per_tau", 1 / taus)
            self.add("filter_weights", weights)
            self.add("filter_carry", carry)
        for k, (output, first) in enumerate(
            zip(circuit.outputs, circuit.first_features, strict=True)
        ):
            self.add_span(f"output{k}", output.cells)
            self.add(f"output{k}_first", first)
        if drive := circuit.drive:
            stop = drive.cells.stop
            self.add_span("drive", drive.cells)
            self.add("drive_width", stop if self.in_c else padded_length(stop))

    def add_drive_rows(self) -> None:
        """The bias, and then the weights of each channel."""
        if drive := self.circuit.drive:
            rows = np.zeros((1 + len(drive.weights), self.numbers["drive_width"]))
            rows[:, drive.cells.start : drive.cells.stop] = np.vstack([drive.bias, drive.weights])
            self.add("drive_rows", rows)

    def arranged(self, name: str, values: np.ndarray) -> np.ndarray:
        """An array in the order of storage. Its gaps repeat a real value, or name a spare cell."""
        array = self.program.arrays[name]
        if array.shared:
            return values
        group, places = self.circuit.groups[array.group], self.places[array.group]
        filler = values[-1] if len(values) else 0
        if isinstance(group, Projection) and array.name in _SIDES:
            filler = self.circuit.groups[group.span(_SIDES[array.name]).population].size
            if array.name.startswith("N_"):  # these are kept for cells
                return np.pad(values, (0, filler + 1))
        size = self.numbers[f"size{array.group}"]
        stored = np.full(
            size if self.in_c else padded_length(size, grain(size)), filler, values.dtype
        )
        stored[places] = values
        return stored

    def pools(self) -> dict[str, np.ndarray]:
        kept = POOLS.keys() - SCRATCH
        pools = {pool: aligned(np.zeros(self.ends[pool], POOLS[pool])) for pool in kept}
        for pool, parts in self.parts.items():
            for start, values in parts:
                pools[pool][start : start + len(values)] = values
        return pools

    def store(self, k: int) -> IntArray:
        """Synapses that are updated at each step lie by their targets' words, in whole lanes.

        Those that other synapses contact keep their order, as cells do.
        """
        group, places = self.circuit.groups[k], np.arange(self.circuit.groups[k].size)
        self.add(f"size{k}", group.size)
        self.add(f"grain{k}", grain(group.size))
        kinds = {task.kind for task in self.program.tasks if task.group == k}
        keeps_order = self.in_c or k in self.program.contacted
        if isinstance(group, Projection) and kinds & {"each", "sum"} and not keeps_order:
            words, n_targets = group.cells("post") // WORD, self.numbers[f"size{group.target[0]}"]
            counts = np.bincount(words, minlength=-(-n_targets // WORD))
            gaps = -counts % WIDTH
            order = np.argsort(words, kind="stable")
            places[order] = np.arange(group.size) + (np.cumsum(gaps) - gaps)[words[order]]
            self.add(f"blocks{k}", np.cumsum([0, *(counts + gaps)], dtype=np.int32))
            self.add(f"size{k}", size := (counts + gaps).sum())
            self.add(f"is_gap{k}", np.int8(~np.isin(np.arange(size), places)))
        return places
