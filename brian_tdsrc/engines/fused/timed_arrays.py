"""Brian's `TimedArray` in a kernel."""

import math

import numpy as np

from ...arrays import FloatArray
from ...spiking.circuit import TimedValues
from .access import look_up
from .compiler import Vector, inlined_as_written
from .functions import clip
from .lanes import floor, trunc, where

_HEADER = 5  # the numbers in front of the values


def timed_table(array: TimedValues, dt: float) -> FloatArray:
    """What `value_at` reads, for cells that take steps of `dt`."""
    # Like Brian, round times to a fraction of a row that is an eighth of a step at most.
    parts = max(2.0 ** math.ceil(math.log2(8 / dt * array.dt)), 1)
    values = np.asarray(array.values, float).reshape(len(array.values), -1)
    return np.concatenate([[np.nan, *values.shape, parts, array.dt / parts], values.ravel()])


@inlined_as_written
def value_at(table: Vector, t: float, column: float = 0.0) -> float:
    """The array's value, or NaN for a column that it does not have."""
    n_rows, n_columns, parts, resolution = table[1], table[2], table[3], table[4]
    row = clip(floor(floor(t / resolution + 0.5) / parts), 0.0, n_rows - 1)
    exists = (row >= 0) * (column >= 0) * (column < n_columns)
    return look_up(table, where(exists, _HEADER + row * n_columns + trunc(column), 0.0))
