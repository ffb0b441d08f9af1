"""Spikes as bits and as lists, so that they are reset, delivered and filtered in even loops."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from .compiler import Indices, Vector, Words, inlined
from .lanes import WIDTH
from .numba_internals import trailing_zeros

BATCH = 256  # spikes that gather before they are filtered
WORD = 64  # cells whose spikes are the bits of one integer
_AT_ONCE = 6


class Queue(NamedTuple):
    """The spikes that the rate filter has yet to see."""

    cells: Indices
    times: Vector  # since the start of the sample
    ages: Vector  # scratch space for the filter, as is `responses`
    responses: Vector

    @classmethod
    def empty(cls, n_cells: int) -> Queue:
        size = BATCH + n_cells + WIDTH  # a batch, one more step in which all fire, and spare lanes
        return cls(np.zeros(size, np.int32), np.zeros(size), np.zeros(size), np.zeros(size))


@inlined
def enqueue(cells: Indices, length: int, fired: int, first_cell: int) -> int:
    """Append the cells whose bits are set in `fired`, and return the new length."""
    while True:
        # Writing a few too many is quicker than a branch that the processor cannot foresee.
        for _ in range(_AT_ONCE):
            cells[length] = first_cell + trailing_zeros(fired)
            length += uint64(fired != 0)
            fired &= fired - uint64(1)
        if not fired:
            return length


@inlined
def listed(words: Words, start: int, stop: int, cells: Indices) -> int:
    """Put in `cells` those from `start` to `stop` whose bits are set, and some of their
    neighbours. Return how many there are."""
    length = uint64(0)
    for word in range(start // uint64(WORD), n_words(stop)):
        if words[word]:
            length = enqueue(cells, length, words[word], word * uint64(WORD))
    return length


@inlined
def n_words(n_cells: int) -> int:
    return (n_cells + uint64(WORD - 1)) // uint64(WORD)


@inlined
def n_groups(n_cells: int) -> int:
    return (n_cells + uint64(WIDTH - 1)) // uint64(WIDTH)


@inlined
def first_from(cells: Any, start: int, stop: int, cell: int) -> int:
    """The first place from `start` to `stop` whose cell, in a sorted list, is at least `cell`."""
    count = stop - start
    while count > 1:
        half = count >> uint64(1)
        start += half * uint64(uint64(cells[start + half - uint64(1)]) < cell)
        count -= half
    return start + uint64(count > 0 and uint64(cells[start]) < cell)


@inlined
def within(cells: Any, start: int, stop: int, low: int, high: int, size: int) -> tuple[int, int]:
    """The part of a sorted list that holds the cells from `low` to `high`, of `size` in all."""
    if low > 0:
        start = first_from(cells, start, stop, low)
    if high < size:
        stop = first_from(cells, start, stop, high)
    return start, stop
