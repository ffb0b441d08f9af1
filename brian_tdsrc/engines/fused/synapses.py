"""Pathways, laid out for quick delivery.

A pathway that only adds fixed weights is a list of targets for each cell, or else a table. With
delays it adds them to a ring, which has a row for each step ahead. Any other pathway keeps its
latest spikes as bits, and has a list of synapses for each delay and cell.
"""

from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from ...arrays import FloatArray, IntArray
from ...checks import MAX_VALUES, within_limit
from ...spiking.circuit import Circuit, Events, Projection
from ..statements.program import Task
from .access import padded_length
from .spike_queue import WORD
from .table import BLOCK, MOST_QUANTA, TILE, bit_table, byte_table, safe_rows

_BYTES_A_SYNAPSE = 32  # sparser wiring is quicker as lists
_MOST_BANDS = 4
LARGE = 1024  # cells, from which a population is shared and padded in blocks
PAST_THE_CACHE = 2**14  # synapses, with more of which their variables are fetched ahead
_MOST_COUNTED = 512  # sources, with more of which a GPU's threads would mostly count no spikes

Target = Literal["fused", "c", "gpu"]


class Delivery(NamedTuple):
    """What the kernel needs for one pathway. Each of its `forms` takes a kernel of its own."""

    forms: tuple[Any, ...]
    fixed: dict[str, Any]  # arrays and whole numbers
    ring: np.ndarray | None  # at rest, with the present step in row 0


def grain(n_cells: int) -> int:
    """Workers own whole multiples of this many cells, and arrays have room for such a multiple."""
    return BLOCK if n_cells >= LARGE else TILE


def lay_out_additions(
    circuit: Circuit, task: Task, weights: FloatArray, target: Target
) -> Delivery:
    """For a task of the kind "add", with one of `weights` for all synapses or for each.

    In C, lists always add to a ring. Its spare row lets threads add the next step's weights while
    others still drain this one's.
    """
    projection, delays, in_flight = _pathway(circuit, task)
    pre, post = projection.cells("pre"), projection.cells("post")
    shape = _size(circuit, projection, "pre"), _size(circuit, projection, "post")
    order, has_repeats = _by_cells(pre, post, shape[1])
    pre, post, in_c = pre[order], post[order], target != "fused"
    weights, delays = (np.broadcast_to(x, len(pre))[order] for x in (weights, delays))
    weights = _exactly_summable(weights, post) if target == "gpu" else weights
    starts = np.searchsorted(pre, np.arange(shape[0] + 1)).astype(np.int32)
    by_source, longest = np.zeros(shape[0]), int(delays.max(initial=0))
    by_source[pre] = weights
    are_equal = np.array_equal(np.repeat(by_source, np.diff(starts)), weights)
    has_lags = delays.min(initial=longest) < longest
    suits_table = len(pre) and not has_repeats and not has_lags and np.isfinite(weights).all()
    bands = _bands(by_source, starts) if suits_table and are_equal else None
    if target == "gpu" and bands is not None and not longest and shape[0] <= _MOST_COUNTED:
        return _counted(pre, post, by_source, bands, shape[1])

    fixed = {"starts": starts, "targets": post.astype(np.uint16 if shape[1] < 2**16 else np.int32)}
    forms, ring = [], None
    if longest or in_c:
        width = shape[1] if in_c else padded_length(shape[1], grain(shape[1]))
        within_limit("spikes in flight", (longest + 1) * width, MAX_VALUES, "Use shorter delays.")
        ring, forms = np.zeros((longest + 1 + in_c, width)), ["delayed"]
        for step, cell in zip(*in_flight, strict=True):
            synapses = np.arange(starts[cell], starts[cell + 1])
            synapses = synapses[delays[synapses] + step >= 0]
            np.add.at(ring, (delays[synapses] + step, post[synapses]), weights[synapses])
        fixed |= {"width": width, "depth": len(ring), "lag": longest * width}
        if has_lags:
            fixed["lags"], forms = (delays * width).astype(np.int32), [*forms, "lags"]

    if suits_table and not in_c:
        if bands is not None and (table := _bits(pre, post, bands, starts, shape)):
            return Delivery((*forms, "bits"), fixed | table | {"weights": by_source}, ring)
        if table := _bytes(pre, post, weights, shape):
            return Delivery((*forms, "bytes"), fixed | table, ring)
        if table := _floats(pre, post, weights, shape):
            return Delivery((*forms, "floats"), fixed | table, ring)
    if are_equal:
        return Delivery(tuple(forms), fixed | {"weights": by_source}, ring)
    return Delivery((*forms, "unequal"), fixed | {"weights": np.array(weights)}, ring)


def lay_out_pathway(circuit: Circuit, task: Task, places: IntArray, solitary: bool) -> Delivery:
    """For a task of the kind "pathway", whose synapses are stored at `places`.

    As in Brian, a cell is reached by the oldest spikes first, and then by cell and by synapse.
    """
    projection, delays, (steps, cells) = _pathway(circuit, task)
    n_cells, post = _size(circuit, projection, task.side), projection.cells("post")
    distinct, ranks = np.unique(-delays, return_inverse=True)
    n_rows, depth = len(distinct) * n_cells, int(delays.max(initial=0)) + 1
    size = max(n_rows, depth * n_cells // WORD)
    within_limit("delays times cells", size, MAX_VALUES // 4, "Use shorter or fewer delays.")
    rows = ranks * n_cells + projection.cells(task.side)
    order, _ = _by_cells(rows, 0 * post if solitary else post, _size(circuit, projection, "post"))
    ring, kept = np.zeros((depth, -(-n_cells // WORD)), np.uint64), steps > -depth
    bits = np.uint64(1) << (cells[kept] % WORD).astype(np.uint64)
    np.bitwise_or.at(ring, (steps[kept], cells[kept] // WORD), bits)
    fixed = {
        "delays": -distinct.astype(np.int32),
        "n_delays": len(distinct),
        "depth": depth,
        "starts": np.searchsorted(rows[order], np.arange(n_rows + 1)).astype(np.int32),
        "targets": post[order].astype(np.int32),
        "synapses": places[order].astype(np.int32),
    }
    return Delivery(("delayed",), fixed, ring) if depth > 1 else Delivery((), fixed, None)


def lay_out_sum(circuit: Circuit, task: Task) -> Delivery:
    """For a task of the kind "sum" in C, where each cell adds up its own synapses."""
    projection = circuit.groups[task.group]
    assert isinstance(projection, Projection)
    cells, n_cells = projection.cells(task.side), _size(circuit, projection, task.side)
    order = np.argsort(cells, kind="stable")
    starts = np.searchsorted(cells[order], np.arange(n_cells + 1))
    return Delivery((), {"starts": starts.astype(np.int32), "synapses": np.int32(order)}, None)


def _exactly_summable(weights: FloatArray, post: np.ndarray) -> FloatArray:
    """Round the last bits away, so that a cell's sum of weights is the same in any order."""
    largest = np.bincount(post, np.abs(weights)).max(initial=0)
    if not 0 < largest < np.inf:
        return weights
    quantum = 2 * np.spacing(largest)
    return np.rint(weights / quantum) * quantum


def _pathway(circuit: Circuit, task: Task) -> tuple[Projection, IntArray, Events]:
    """The task's projection, and its delays and spikes in flight in the task's own steps."""
    projection = circuit.groups[task.group]
    assert isinstance(projection, Projection)
    pathway = projection.pathways[task.label]
    in_flight = pathway.in_flight._replace(steps=pathway.in_flight.steps // task.every)
    return projection, circuit.delay_steps(projection, pathway) // task.every, in_flight


def _size(circuit: Circuit, projection: Projection, side: str) -> int:
    return circuit.groups[projection.span(side).population].size


def _by_cells(rows: np.ndarray, post: np.ndarray, n_targets: int) -> tuple[Any, bool]:
    """The index that sorts synapses by row and then by target, and whether any two share both."""
    keys, order = rows * np.int64(n_targets) + post, slice(None)
    if (keys[1:] < keys[:-1]).any():
        keys = keys[order := np.argsort(keys, kind="stable")]  # type: ignore[assignment]
    return order, bool((keys[1:] == keys[:-1]).any())


def _bytes(pre: Any, post: Any, weights: FloatArray, shape: tuple[int, int]) -> dict[str, Any]:
    """A table of bytes, if the weights are small whole multiples of one quantum."""
    n_bytes = shape[0] * -(-shape[1] // TILE) * TILE
    if n_bytes > _BYTES_A_SYNAPSE * len(pre) or not weights.all():
        return {}
    for quantum in np.abs(weights).min() / np.arange(1, 11):
        quanta = np.rint(weights / quantum)
        if abs(quanta).max() <= MOST_QUANTA and np.allclose(quanta * quantum, weights, 1e-14, 0):
            table = byte_table(pre, post, quanta, shape)
            return {"table": table, "rows": safe_rows(quanta), "weights": np.array([quantum])}
    return {}


def _floats(pre: Any, post: Any, weights: FloatArray, shape: tuple[int, int]) -> dict[str, Any]:
    """A table of any weights, if the wiring is dense."""
    width = padded_length(shape[1])
    if shape[0] * width * weights.itemsize > _BYTES_A_SYNAPSE * len(pre):
        return {}
    table = np.zeros((shape[0], width))
    table[pre, post] = weights
    return {"table": table, "columns": width}


def _bands(weights: FloatArray, starts: Any) -> IntArray | None:
    """Where each run of cells with equal `weights` starts, and their end, if they are few."""
    sources = np.flatnonzero(np.diff(starts))
    firsts = sources[np.flatnonzero(np.diff(weights[sources], prepend=np.inf))]
    return np.append(firsts, len(weights)) if len(firsts) <= _MOST_BANDS else None


def _bits(pre: Any, post: Any, bands: IntArray, starts: Any, shape: Any) -> dict[str, Any]:
    """A table of bits, for many cells that fall into a few `bands`."""
    if shape[1] < LARGE or shape[0] * shape[1] // 8 > _BYTES_A_SYNAPSE * len(pre):
        return {}
    return {
        "table": bit_table(pre, post, shape),
        "bands": bands.astype(np.int32),
        "n_bands": len(bands) - 1,
        # A table's counts cost about half a synapse for each target, so few spikes use the lists.
        "fewest": -(-shape[1] * np.count_nonzero(np.diff(starts)) // (2 * len(pre))),
    }


def _counted(pre: Any, post: Any, weights: FloatArray, bands: IntArray, n_targets: int) -> Delivery:
    """Each target's sources as bits: a row for each band and each word of 32 cells in it."""
    words = [range(first // 32, -(-stop // 32)) for first, stop in pairwise(bands.tolist())]
    rows = np.cumsum([0, *map(len, words)])
    band = np.searchsorted(bands, pre, "right") - 1
    masks = np.zeros((rows[-1], n_targets), np.uint32)
    places = rows[band] + pre // 32 - bands[band] // 32, post
    np.bitwise_or.at(masks, places, np.uint32(1) << (pre % 32).astype(np.uint32))
    fixed = {"masks": masks.view(np.int32), "weights": weights[bands[:-1]]}
    return Delivery(("counted", *words), fixed, None)
