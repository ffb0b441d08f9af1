"""Brian's `TimedArray` in a kernel. All of a model's arrays lie end to end in one vector."""

import math

import numpy as np
from brian2 import TimedArray

from ...arrays import FloatArray
from .access import look_up
from .compiler import Vector, inlined_as_written
from .functions import clip
from .lanes import floor, trunc, where

_HEADER = 5  # the numbers in front of each array's values


def laid_out(array: TimedArray, dt: float) -> FloatArray:
    """The part of the vector that holds `array`, for cells that take steps of `dt`."""
    # Like Brian, round times to a fraction of a row that is an eighth of a step at most.
    parts = max(2.0 ** math.ceil(math.log2(8 / dt * array.dt)), 1)
    values = array.values.reshape(len(array.values), -1)
    return np.concatenate([[np.nan, *values.shape, parts, array.dt / parts], values.ravel()])


@inlined_as_written
def value_at(arrays: Vector, start: float, t: float, column: float = 0.0) -> float:
    """The value of the array that lies at `start`, or NaN for a column that it does not have."""
    first = int(start)
    n_rows, n_columns = arrays[first + 1], arrays[first + 2]
    parts, resolution = arrays[first + 3], arrays[first + 4]
    row = clip(floor(floor(t / resolution + 0.5) / parts), 0.0, n_rows - 1)
    exists = (row >= 0) * (column >= 0) * (column < n_columns)
    return look_up(arrays, start + where(exists, _HEADER + row * n_columns + trunc(column), 0.0))
