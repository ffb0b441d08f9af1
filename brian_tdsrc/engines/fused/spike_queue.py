"""Spikes wait in a queue, so that they are reset, delivered and filtered in long, even loops."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from .compiler import Indices, Vector, inlined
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
    def empty(cls, n_cells: int) -> "Queue":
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
