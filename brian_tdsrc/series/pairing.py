"""Find the rows that two indexes have in common."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .steps import JITTER, as_times

Rows = slice | np.ndarray
ALL = slice(None)


def shared_rows(names: tuple[str, str], first: pd.Index, second: pd.Index) -> tuple[Rows, Rows]:
    """The positions in each index of the times that both have.

    Equally long indexes with different times are refused. The caller may have shifted one on
    purpose, as in ``fit(x[:-1], x[1:])``, and aligning them would silently undo that.
    """
    same_length = len(first) == len(second)
    if first.equals(second):
        return ALL, ALL
    found = _positions(first, second)
    if found is not None and not same_length:
        return _as_slice(np.flatnonzero(found >= 0)), _as_slice(found[found >= 0])
    if found is not None and np.array_equal(found, np.arange(len(first))):
        return ALL, ALL
    row = 0 if found is None else int((found != np.arange(len(first))).argmax())
    one, other = names
    raise ValueError(
        f"{one} and {other} have different times: row {row} is at {first[row]} in {one} and at "
        f"{second[row]} in {other}. Cut {one} to the times that they share: for a forecaster's "
        "predictions, which start one step later, drop its first row. A plain array is paired by "
        "position instead, which suits a shift that you made on purpose, but scores a forecaster "
        "against the wrong samples."
    )


def overlapping(first: list[Any], second: list[Any]) -> Iterator[tuple[int, int]]:
    """The pairs of epochs that may share times. Each list holds an index for each, in order."""
    if not first[0].dtype.kind == second[0].dtype.kind == "f":
        yield from product(range(len(first)), range(len(second)))
        return
    starts, ends = np.array([index.values[[0, -1]] for index in second]).T
    for i, index in enumerate(first):
        low, high = index.values[[0, -1]]
        for j in range(ends.searchsorted(low), starts.searchsorted(high, "right")):
            yield i, j


def only_count_rows(first: pd.Index, second: pd.Index) -> bool:
    """Whether one index holds mere row numbers, which say nothing about the times of the other."""
    return any(
        one.dtype.kind in "iu"
        and (one[0] == 0 or (isinstance(one, pd.RangeIndex) and other.dtype.kind not in "iu"))
        and one[-1] - one[0] == len(one) - 1
        and one.is_monotonic_increasing
        for one, other in [(first, second), (second, first)]
    )


def seconds_between(first: pd.Index, second: pd.Index) -> float | None:
    """How much later `second` starts than `first`, or None if they cannot be compared."""
    one, other = as_times(first), as_times(second)
    numbers = None if one is None or other is None else _on_one_axis(one, other)
    return None if numbers is None else float(numbers[1][0] - numbers[0][0])


def _as_slice(rows: np.ndarray) -> Rows:
    """Consecutive rows become a slice. Only rows with holes stay an array."""
    return slice(rows[0], rows[-1] + 1) if len(rows) and (np.diff(rows) == 1).all() else rows


def _positions(first: pd.Index, second: pd.Index) -> np.ndarray | None:
    """Where each label of `first` is in `second`, or -1. None if they cannot be compared."""
    if not (first.is_unique and second.is_unique):
        return None
    one, other = as_times(first), as_times(second)
    if one is None or other is None:
        return second.get_indexer(first) if one is other else None
    if (numbers := _on_one_axis(one, other)) is None:
        return None
    intervals = np.concatenate([np.diff(np.sort(times)) for times in numbers])
    tolerance = 2 * JITTER * intervals.min() if len(intervals) else 0
    order = np.argsort(numbers[1])
    found = pd.Index(numbers[1][order]).get_indexer(numbers[0], "nearest", tolerance=tolerance)
    return np.where(found < 0, -1, order[found])


def _on_one_axis(one: Any, other: Any) -> tuple[np.ndarray, np.ndarray] | None:
    if one.hasnans or other.hasnans:
        return None
    for periods in (one, other):
        if isinstance(periods, pd.PeriodIndex):
            one, other = (_period_starts(times, periods.freq) for times in (one, other))
            break
    if one.dtype.kind == "M" or other.dtype.kind == "M":
        if one.dtype.kind != other.dtype.kind or (one.tz is None) != (other.tz is None):
            return None
        one, other = one - one[0], other - one[0]
    first, second = (
        times / pd.Timedelta(1, "s") if times.dtype.kind == "m" else times for times in (one, other)
    )
    return first.to_numpy(np.float64), second.to_numpy(np.float64)


def _period_starts(times: pd.Index, frequency: Any) -> pd.Index:
    """A date stands for the period that holds it, so that month ends match months."""
    if isinstance(times, pd.DatetimeIndex):
        periods = times.tz_localize(None).to_period(frequency)
        times = periods if periods.is_unique else times
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
