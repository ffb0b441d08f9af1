"""Dense wiring as a table, from which a spike reaches many cells in one instruction.

A small table has a byte for each pair of cells, and a large one has a bit. Either gives a count
for each target, which is then scaled by a weight.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from ...arrays import FloatArray
from .access import Items
from .compiler import Indices, Vector, inlined
from .lanes import VECTOR, WIDTH
from .numba_internals import alloca_once_value, for_range_slice
from .spike_queue import n_words

TILE = 64  # targets whose counts fill one register
BLOCK = 512  # targets whose bits fill one cache line
MOST_QUANTA = 31  # in a byte, so that four rows can be summed
_BYTE_ROWS, _BIT_ROWS = 4, 8  # that are summed at once
_PLANES = 7  # the bits of a count
MOST_BIT_ROWS = 120
_COUNTS, _BITS = ir.VectorType(ir.IntType(8), TILE), ir.VectorType(ir.IntType(64), BLOCK // 64)


def byte_table(pre: Indices, post: Indices, quanta: FloatArray, shape: tuple[int, int]) -> Any:
    """``[tile, source, target in the tile]``, with a last row of zeros in each tile."""
    table = np.zeros((-(-shape[1] // TILE), shape[0] + 1, TILE), np.int8)
    table[post // TILE, pre, post % TILE] = quanta
    return table


def bit_table(pre: Indices, post: Indices, shape: tuple[int, int]) -> Any:
    """``[block, source, bits of the block]``, with a last row of zeros in each block."""
    table = np.zeros((-(-shape[1] // BLOCK), shape[0] + 1, BLOCK // 8), np.uint8)
    places = (post // BLOCK * np.int64(shape[0] + 1) + pre) * (BLOCK // 8) + post % BLOCK // 8
    np.add.at(table.reshape(-1), places, np.uint8(1) << (post % 8).astype(np.uint8))
    return table.view(np.int8)


def safe_rows(quanta: FloatArray) -> int:
    """How many rows of a `byte_table` can be summed in a byte."""
    return int(127 // np.abs(quanta).max(initial=1)) // _BYTE_ROWS * _BYTE_ROWS


@inlined
def add_bytes(
    table: Any,
    n_sources: int,
    most_rows: int,
    spikes: tuple[Indices, int, int],
    targets: tuple[Vector, Vector | None, float],
    start: int,
    stop: int,
) -> None:
    """Add the rows of `spikes`, a list and a range in it, to the `targets` from `start` to `stop`.

    Those are an array, the flags of the cells that take input, and the weight of a count. After
    the range, the list must name cells whose rows are zero.
    """
    cells, first, last = spikes
    for tile in range(start // uint64(TILE), n_words(stop) if first < last else uint64(0)):
        _add_byte_rows(table, tile, n_sources, cells, first, last, most_rows, *targets, stop)


@inlined
def add_bits(
    table: Any,
    n_sources: int,
    spikes: tuple[Indices, int, int],
    targets: tuple[Vector, Vector | None, float],
    start: int,
    stop: int,
) -> None:
    """Like `add_bytes`, for a `bit_table`."""
    cells, first, last = spikes
    for block in range(start // uint64(BLOCK), (stop + uint64(BLOCK - 1)) // uint64(BLOCK)):
        for row in range(first, last, uint64(MOST_BIT_ROWS)):
            end = min(row + uint64(MOST_BIT_ROWS), last)
            _add_bit_rows(table, block, n_sources, cells, row, end, end, *targets, stop)


class _Rows:
    """Emits the parts that both kinds of table share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder, kinds = builder, signature.args
        _, self.part, self.spare, _, self.first, self.last, self.most, *_ = values
        self.weight, self.stop = values[-2:]
        self.table, self.cells, self.target = (
            Items(context, builder, kinds[k], values[k]) for k in (0, 3, 7)
        )
        self.guard = kinds[8] != types.none and Items(context, builder, kinds[8], values[8])

    @contextmanager
    def each(self, count: int, kind: Any, first: Any, last: Any) -> Iterator[list[Any]]:
        """A loop over the rows, `count` at a time. Past the last, each is the row of zeros."""
        builder, whole = self.builder, self.first.type
        origin = builder.mul(self.part, builder.add(self.spare, whole(1)))
        with for_range_slice(builder, first, last, whole(count)) as (spike, _):
            rows = []
            for k, cell in enumerate(self.cells.indices(spike, count)):
                if kind is _BITS:  # the list goes on with the next band
                    exists = builder.icmp_unsigned("<", builder.add(spike, whole(k)), last)
                    cell = builder.select(exists, cell, self.spare)
                start = self.table.at(builder.mul(builder.add(origin, cell), whole(TILE)), TILE)
                rows.append(builder.bitcast(builder.load(start, align=1), kind))
            yield rows

    def add(self, tile: Any, counts: Any) -> None:
        """Add the weight times `counts` to the targets of this tile, up to `stop`."""
        builder, whole, small = self.builder, tile.type, ir.VectorType(ir.IntType(32), WIDTH)
        weight = builder.insert_element(VECTOR(ir.Undefined), self.weight, ir.IntType(32)(0))
        weight = builder.shuffle_vector(weight, weight, small(0))
        done = builder.append_basic_block()
        for first in range(0, TILE, WIDTH):
            part = builder.shuffle_vector(counts, counts, small(list(range(first, first + WIDTH))))
            more = builder.append_basic_block()
            cell = builder.add(builder.mul(tile, whole(TILE)), whole(first))
            builder.cbranch(builder.icmp_unsigned("<", cell, self.stop), more, done)
            builder.position_at_end(more)
            amount = builder.fmul(builder.sitofp(part, VECTOR), weight)
            if self.guard:
                amount = builder.fmul(amount, builder.load(self.guard.at(cell, WIDTH), align=1))
            place = self.target.at(cell, WIDTH)
            builder.store(builder.fadd(builder.load(place, align=1), amount), place, align=1)
        builder.branch(done)
        builder.position_at_end(done)


def _row_adder(emit: Any) -> Any:
    @intrinsic
    def add_rows(  # type: ignore[no-untyped-def]
        typing, table, part, spare, cells, first, last, most, target, guard, weight, stop
    ):
        whole = types.uint64
        kinds = table, whole, whole, cells, whole, whole, whole, target, guard, types.float64, whole
        return types.void(*kinds), lambda *arguments: emit(_Rows(*arguments))

    return add_rows


@_row_adder
def _add_byte_rows(rows: _Rows) -> None:
    """Sum in bytes, and widen the sums before they could overflow."""
    builder, wide = rows.builder, ir.VectorType(ir.IntType(32), TILE)
    total = alloca_once_value(builder, wide(0))
    with for_range_slice(builder, rows.first, rows.last, rows.most) as (first, _):
        counts, last = alloca_once_value(builder, _COUNTS(0)), builder.add(first, rows.most)
        last = builder.select(builder.icmp_unsigned("<", last, rows.last), last, rows.last)
        with rows.each(_BYTE_ROWS, _COUNTS, first, last) as some:
            builder.store(reduce(builder.add, some, builder.load(counts)), counts)
        builder.store(
            builder.add(builder.load(total), builder.sext(builder.load(counts), wide)), total
        )
    rows.add(rows.part, builder.load(total))


@_row_adder
def _add_bit_rows(rows: _Rows) -> None:
    """Count in binary, with one register for each digit of all the counts in a block."""
    builder, whole = rows.builder, rows.part.type
    planes = [alloca_once_value(builder, _BITS(0)) for _ in range(_PLANES)]
    with rows.each(_BIT_ROWS, _BITS, rows.first, rows.last) as carries:
        for plane in planes:
            digits, later = builder.load(plane), []
            for a, b in zip(carries[::2], [*carries[1::2], _BITS(0)], strict=False):
                odd = builder.xor(a, b)
                later.append(builder.or_(builder.and_(a, b), builder.and_(odd, digits)))
                digits = builder.xor(digits, odd)
            builder.store(digits, plane)
            carries = later
    n_tiles = whole(BLOCK // TILE)
    with for_range_slice(builder, whole(0), n_tiles, whole(1)) as (tile, _):
        counts = _COUNTS(0)
        for digit, plane in enumerate(planes):
            word = builder.load(builder.gep(builder.bitcast(plane, whole.as_pointer()), [tile]))
            is_set = builder.bitcast(word, ir.VectorType(ir.IntType(1), TILE))
            counts = builder.select(is_set, builder.add(counts, _COUNTS(2**digit)), counts)
        rows.add(builder.add(builder.mul(rows.part, n_tiles), tile), counts)
