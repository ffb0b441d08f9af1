"""A running circuit's state as plain data, which does not depend on how a kernel lays it out."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...arrays import IntArray
from ...checks import shaped
from ...spiking.circuit import Circuit
from ...spiking.neuron import SPIKE_OFFSET
from ..statements.program import Program
from .layout import Layout
from .spike_queue import WORD

Pools = dict[str, np.ndarray]


def described(circuit: Circuit, program: Program, layout: Layout, pools: Pools, step: int) -> Any:
    """The "variables", the weights that are "arriving", and the cells that lately "fired"."""
    state: dict[str, Any] = {"variables": {}, "arriving": {}, "fired": {}}
    for label, places in _variables(program, layout):
        state["variables"][label] = pools["values"][places]
    for kind, label, ring, rows, n_cells in _rings(circuit, program, layout, pools, step):
        values = ring[rows] if kind == "arriving" else _unpacked(ring[rows])
        state[kind][label] = values[:, :n_cells]
    return state


def restore(
    circuit: Circuit, program: Program, layout: Layout, pools: Pools, step: int, state: Any
) -> None:
    """The inverse of `described`. A ring may have fewer rows than ours, or spare ones of zeros."""
    driven = circuit.drive and f"{circuit.drive.cells.population}.{circuit.drive.variable}"
    for k, (label, places) in enumerate(_variables(program, layout)):
        values = state["variables"][label]
        # A model's own bookkeeping may hold infinity or NaN.
        is_finite = k < program.n_integrated or label == driven or label.endswith(SPIKE_OFFSET)
        shaped(label, values if is_finite else np.nan_to_num(values), len(places))
        pools["values"][places] = values
    for kind, label, ring, rows, n_cells in _rings(circuit, program, layout, pools, step):
        given = shaped(label, state[kind].get(label, np.zeros((0, n_cells))), None, n_cells)
        if given[len(rows) :].any():
            raise ValueError(f"{label} holds spikes past the longest delay.")
        width = ring.shape[1] * (WORD if kind == "fired" else 1)
        full = np.zeros((len(rows), width))
        full[: len(given), :n_cells] = given[: len(rows)]
        if kind == "fired":
            full = np.packbits(full != 0, axis=1, bitorder="little").view("<u8")
        ring[rows] = full


def places_of(program: Program, layout: Layout, name: str) -> IntArray:
    """Where the elements of an array of the state lie among the values."""
    array = program.arrays[name]
    return layout.numbers[name] + (np.zeros(1, int) if array.shared else layout.places[array.group])


def _variables(program: Program, layout: Layout) -> Iterator[tuple[str, IntArray]]:
    for name in program.state:
        array = program.arrays[name]
        yield f"{array.group}.{array.name}", places_of(program, layout, name)


def _rings(
    circuit: Circuit, program: Program, layout: Layout, pools: Pools, step: int
) -> Iterator[tuple[str, str, np.ndarray, IntArray, int]]:
    """Each ring's kind and label, a view of it, its rows from the nearest on, and its cells."""
    earlier: Counter[str] = Counter()
    for k, task in enumerate(program.tasks):
        if task.target and task.kind == "add":
            array = program.arrays[task.target.array]
            kind, cells, label = "arriving", array.group, f"{array.group}.{array.name}"
            earlier[label] += 1
            label += f" {earlier[label]}"
        elif task.event:
            kind, cells, label = "fired", task.event[0], f"{task.group}.{task.label}"
        else:
            continue
        name, n_cells = f"task{k}_ring", circuit.groups[cells].size
        shape = layout.rings.get(name)
        if task.event and task.kind in ("threshold", "play"):
            name, shape = "fired{}_{}".format(*task.event), (2, -(-n_cells // WORD))
        if shape:
            ring = pools[layout.homes[name] or ""][layout.numbers[name] :][: shape[0] * shape[1]]
            tick, ages = -(-step // task.every), np.arange(shape[0])
            rows = tick + ages if kind == "arriving" else tick - 1 - ages
            yield kind, label, ring.reshape(shape), rows % shape[0], n_cells


def _unpacked(words: np.ndarray) -> np.ndarray:
    return np.unpackbits(words.astype("<u8").view(np.uint8), axis=1, bitorder="little") != 0
