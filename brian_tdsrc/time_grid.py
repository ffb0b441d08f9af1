"""The one rule by which times become steps or rows."""

from typing import Any

import numpy as np

from .arrays import FloatArray

# The share of a step that sums and differences may have lost before a time reaches us.
TOLERANCE = 1e-6


def grid_position(times: Any, step: float, start: Any = 0.0, precision: float = 0.0) -> FloatArray:
    """Return how many steps each of `times` lies after `start`. All three share one unit.

    A time that misses a grid point by no more than rounding is put exactly on it, so the result is
    safe to pass to `floor` or `ceil`. Rounding is judged by the number type and the size of the
    time and of the start, so pass them as they were stored, or state their relative `precision`.

    Examples
    --------
    >>> grid_position(np.float32([3000.7, 3000.75]), 0.02, start=3000).tolist()
    [35.0, 37.5]
    """
    times, start = np.asarray(times), np.asarray(start)
    # Whole numbers are subtracted as they are, since large ones do not fit into a float.
    exact = np.int64 if times.dtype.kind == start.dtype.kind == "i" else np.float64
    position = (times.astype(exact) - start.astype(exact)) / step
    nearest = np.rint(position)
    tolerance = TOLERANCE + (_rounding(times) + _rounding(start)) / step
    if precision:
        tolerance = tolerance + precision * (np.abs(times) + np.abs(start)) / step
    return np.where(np.abs(position - nearest) <= tolerance, nearest, position)


def _rounding(values: np.ndarray) -> Any:
    """How far `values` may be from what was meant: their storage, and then a change of units."""
    if values.dtype.kind != "f":
        return 0.0
    size = np.abs(values)
    return np.spacing(size).astype(np.float64) / 2 + 2 * np.spacing(size.astype(np.float64))
