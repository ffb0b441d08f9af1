"""Synapses, laid out for quick delivery.

A spike is added to an inbox, which its targets empty in their next update. The inbox is a ring
with a slot for each step of delay, and in each slot a row for each synaptic variable. A cell's
synapses are split into bundles that land in one page of the inbox, so that 16 bits name a target.
Dense wiring without delays is delivered from a `Table` instead.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from ...arrays import FloatArray
from ...checks import MAX_VALUES, within_limit
from ...spiking.single import Circuit
from ...spiking.wiring import WEIGHT_RESOLUTION
from .compiler import Indices, Offsets, Real, ShortOffsets, Vector, inlined
from .table import NO_TABLE, TILE, Table

_PAGE = 2**16
_NANO = 1e-9


class Bundles(NamedTuple):
    """If the weights are whole multiples of `quantum`, and equal within each bundle, the inbox
    counts quanta in integers, which is twice as fast. Otherwise it sums `weights`."""

    of_cell: Offsets  # cell i has the bundles from of_cell[i] up to of_cell[i + 1]
    synapses: Offsets  # and likewise bundle b has these synapses
    pages: Offsets  # where each bundle's page starts, counted from the current slot
    quanta: Indices  # each bundle's weight
    targets: ShortOffsets
    weights: Vector  # each synapse's, in quanta; empty when counting
    quantum: Real  # in siemens


def lay_out(circuit: Circuit) -> tuple[Bundles, Table, np.ndarray]:
    """The circuit's synapses as bundles and, if that is quicker, as a table; and an empty inbox."""
    matrix, n_neurons = circuit.weights, circuit.n_neurons
    weights, places = matrix.data, matrix.indices.astype(np.int64)
    row_size = slot_size = (n_neurons // TILE + 1) * TILE
    if circuit.neuron.inhibitory_variable is not None:
        places += row_size * (weights < 0)
        weights, slot_size = np.abs(weights), 2 * row_size
    inbox_size = slot_size * (int(circuit.delay_steps.max(initial=0)) + 1)
    within_limit("slots for spikes in flight", inbox_size, MAX_VALUES, "Use shorter delays.")

    # A page must not straddle the ring's end, so it is counted from the start of its slot.
    pages = circuit.delay_steps * slot_size + places // _PAGE * _PAGE
    keys = np.repeat(np.arange(n_neurons) * inbox_size, np.diff(matrix.indptr)) + pages
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys, kind="stable")
        keys, pages, places, weights = keys[order], pages[order], places[order], weights[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    synapses = np.append(starts, len(keys))

    quantum = _quantum(matrix.data, weights[starts])
    quanta = np.rint(weights[starts] / quantum)
    countable = (
        np.allclose(quanta * quantum, weights[starts], rtol=1e-14, atol=0)
        and np.array_equal(np.repeat(weights[starts], np.diff(synapses)), weights)
        and np.abs(quanta).max(initial=0) * np.bincount(places).max(initial=0) < 2**31
    )
    bundles = Bundles(
        of_cell=np.searchsorted(starts, matrix.indptr).astype(np.uint32),
        synapses=synapses.astype(np.uint32),
        pages=pages[starts].astype(np.uint32),
        quanta=(quanta * countable).astype(np.int32),
        targets=places.astype(np.uint16),
        weights=np.empty(0) if countable else weights.astype(np.float64),
        quantum=(quantum if countable else 1.0) * _NANO,
    )
    table = NO_TABLE
    if countable and inbox_size == slot_size and matrix.has_canonical_format:  # no repeats
        table = Table.of(keys // inbox_size, places, np.rint(weights / quantum), n_neurons)
    inbox = np.zeros(inbox_size, np.int32 if countable else np.float64)
    return bundles, table, inbox.reshape(-1, row_size)


def _quantum(signed: FloatArray, weights: FloatArray) -> float:
    """The largest unit of `weights`, if they were made as `draw_weights` makes them."""
    excitatory, inhibitory = signed.max(initial=0), -signed.min(initial=0)
    part = float(excitatory or inhibitory or 1.0) / WEIGHT_RESOLUTION
    parts = np.rint(weights / part).clip(-(2**31), 2**31).astype(np.int64)
    return part * max(int(np.gcd.reduce(parts)), 1)


@inlined
def deliver(bundles: Bundles, inbox: Any, now: int, cells: Indices, start: int, stop: int) -> None:
    """Send the spikes of ``cells[start:stop]``, when the current slot starts at row `now`."""
    one, size, places = uint64(1), uint64(inbox.size), inbox.flat
    for spike in range(start, stop):
        cell = uint64(cells[spike])
        b = uint64(bundles.of_cell[cell])
        while b < bundles.of_cell[cell + one]:
            page = now * uint64(inbox.shape[1]) + uint64(bundles.pages[b])
            page = page - size if page >= size else page
            first, end = uint64(bundles.synapses[b]), uint64(bundles.synapses[b + one])
            if len(bundles.weights):
                for synapse in range(first, end):
                    places[page + uint64(bundles.targets[synapse])] += bundles.weights[synapse]
            else:
                quanta = bundles.quanta[b]
                for synapse in range(first, end):
                    places[page + uint64(bundles.targets[synapse])] += quanta
            b += one
