"""Dense wiring as a table of bytes, from which a spike reaches many cells in one instruction."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from ...arrays import FloatArray, IntArray
from .access import Items, aligned
from .compiler import Count, Indices, inlined
from .numba_internals import alloca_once_value, for_range_slice

TILE = 64  # targets whose sums stay in registers
_ROWS_AT_ONCE = 4  # past the last spike, these are the spare cell's
_BYTES_A_SYNAPSE = 32  # sparser wiring is quicker as lists of targets


class Table(NamedTuple):
    """Weights as ``[tile, source, target in the tile]``. The spare cell's row is zero."""

    quanta: Annotated[NDArray[np.int8], types.int8[:, :, ::1]]
    safe_rows: Count  # that can be summed in a byte; no table has weights above 31 quanta

    @classmethod
    def of(cls, sources: IntArray, targets: IntArray, quanta: FloatArray, n_cells: int) -> "Table":
        """The table of these synapses or, if they are too few or too large, `NO_TABLE`."""
        n_tiles = int(targets.max(initial=0)) // TILE + 1
        safe_rows = int(127 // np.abs(quanta).max(initial=1)) // _ROWS_AT_ONCE * _ROWS_AT_ONCE
        if not safe_rows or n_tiles * n_cells * TILE > _BYTES_A_SYNAPSE * len(quanta):
            return NO_TABLE
        table = aligned(np.zeros((n_tiles, n_cells + 1, TILE), np.int8))
        table[targets // TILE, sources, targets % TILE] = quanta
        return cls(table, safe_rows)


NO_TABLE = Table(np.zeros((0, 0, 0), np.int8), 0)


@inlined
def deliver_rows(table: Table, inbox: Any, cells: Indices, start: int, stop: int) -> None:
    """Add the rows of ``cells[start:stop]``, after which must come the spare cell's index."""
    while start < stop:
        end = min(start + uint64(table.safe_rows), stop)
        for tile in range(len(table.quanta)):
            _add_rows(inbox, tile * TILE, table.quanta[tile], cells, start, end)
        start = end


@intrinsic
def _add_rows(
    typing: Any, inbox: Any, place: Any, rows: Any, cells: Any, start: Any, stop: Any
) -> Any:
    """``inbox.flat[place : place + TILE] += rows[cells[start:stop]].sum(axis=0)``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        counts = Items(context, builder, inbox, values[0])
        weights = Items(context, builder, rows, values[2])
        sources = Items(context, builder, cells, values[3])
        first, last, whole = values[4], values[5], values[4].type
        total = alloca_once_value(builder, ir.VectorType(weights.item, TILE)(0))
        with for_range_slice(builder, first, last, whole(_ROWS_AT_ONCE)) as (spike, _):
            for cell in sources.indices(spike, _ROWS_AT_ONCE):
                row = builder.load(weights.at(builder.mul(cell, whole(TILE)), TILE), align=1)
                builder.store(builder.add(builder.load(total), row), total)
        tile = counts.at(values[1], TILE)
        widened = builder.sext(builder.load(total), ir.VectorType(counts.item, TILE))
        builder.store(builder.add(builder.load(tile, align=1), widened), tile, align=1)

    return types.void(inbox, types.uint64, rows, cells, types.uint64, types.uint64), build
