"""Find the sampling step of row labels, compare steps, and continue the labels."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format
from pandas.tseries.offsets import BaseOffset, Day, Tick

# A fixed duration, a calendar step on the local clock, or the spacing of plain numbers.
type Step = pd.Timedelta | BaseOffset | float

JITTER = 0.2  # how far, in steps, a time may lie from its place
_RATE_TOLERANCE = 0.01  # 29.97 Hz counts as 30 Hz, but 1024 Hz does not count as 1000 Hz
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T].+)?)?")
_DAY = pd.Timedelta(1, "D")


class StepError(ValueError):
    """Times that do not go forward in even steps.

    `row` is the position of the first time that is out of place. `problem` is "missing" if that
    time is blank, "order" if it does not come after the one before, and otherwise "uneven".
    """

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        verbs = {"missing": "are missing", "order": "do not increase", "uneven": "are uneven"}
        return f"The times {verbs[self.problem]} at row {self.row}."


def find_step(index: pd.Index, expected: Step | None = None) -> Step | None:
    """Return the step between evenly spaced times, or raise a `StepError`.

    Days, business days, months, quarters and years give a pandas offset, which counts on the local
    clock. Other dates and durations give a `Timedelta`, and numbers give a float. Each time may be
    off by a fifth of a step. Labels that are not times give None, and so does a lone time.

    A few dates can fit several steps: Monday to Thursday are days, and business days too. In that
    case `expected` is preferred.
    """
    times = as_times(index)
    if times is None:
        return None
    if isinstance(times, pd.RangeIndex) and times.step > 0:
        return float(times.step)
    if times.hasnans or (times.dtype.kind == "f" and np.isinf(times).any()):
        blank = times.isna() | (np.isinf(times) if times.dtype.kind == "f" else False)
        raise StepError(int(blank.argmax()), "missing")
    numbers = _numbers(times)
    if not (forward := numbers[1:] > numbers[:-1]).all():
        raise StepError(int(forward.argmin()) + 1, "order")
    if isinstance(times, pd.PeriodIndex):
        gaps = np.diff(numbers) if len(times) > 1 else np.array([times.freq.n])
        _require(gaps == _typical(gaps))
        return _plain(times.freq.base * int(gaps[0]))
    if getattr(times, "freq", None) is not None:
        return _plain(times.freq)
    if len(times) < 2:
        return None
    even = _even_intervals(numbers)
    if isinstance(times, pd.DatetimeIndex):
        for step, fits in _calendar_fits(times, expected):
            if fits.all():
                return step
            if not even.all() and fits.sum() >= even.sum():
                even = fits
    _require(even)
    _check_drift(numbers)
    if times.dtype.kind in "mM":
        return pd.Timedelta(round(_spacing(numbers) * pd.Timedelta(1, times.unit).value))
    return _spacing(numbers)


def same_step(found: Step | None, expected: Step | None, n_rows: float = np.inf) -> bool:
    """Whether the step `found` in `n_rows` times could be the `expected` one.

    Month starts and month ends are the same step. Plain numbers have no unit, so they cannot
    contradict a duration.
    """
    if found is None or expected is None or isinstance(found, float) != isinstance(expected, float):
        return True
    tolerance = max(_RATE_TOLERANCE, JITTER / max(n_rows - 1, 1))
    return abs(step_length(found) / step_length(expected) - 1) <= tolerance


@lru_cache(maxsize=256, typed=True)
def step_length(step: Step) -> float:
    """The mean length of a step in seconds, or the step itself if it is a plain number."""
    if isinstance(step, BaseOffset):
        start = pd.Timestamp("1801-01-01").as_unit("s") + step  # before any list of holidays
        return float((start + 20 * step - start).total_seconds() / 20)
    return step.value / 1e9 if isinstance(step, pd.Timedelta) else step


def describe_step(step: Step) -> str:
    """A step in words, such as "20 ms" or "3 months"."""
    if isinstance(step, float):
        return f"{step:g}"
    seconds = step_length(step)
    if isinstance(step, pd.offsets.BusinessDay):
        return f"{step.n} business day{'s' * (step.n != 1)}"
    months = seconds / (30.44 * 86400)
    if isinstance(step, BaseOffset) and not isinstance(step, Day) and months > 0.98:
        return f"{round(months)} month{'s' * (round(months) != 1)}"
    units = {"days": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3}
    unit = next((unit for unit, size in units.items() if seconds >= size), "ms")
    return "1 day" if seconds == 86400 else f"{seconds / units[unit]:g} {unit}"


def following_times(index: pd.Index, n_rows: int, expected: Step | None = None) -> pd.Index | None:
    """Return the `n_rows` labels after an even `index`, or None if they cannot be known."""
    times = as_times(index)
    step = find_step(index, expected)
    if times is None:
        return None
    if step is None and isinstance(expected, float) == (times.dtype.kind in "iuf"):
        step = expected
    if step is None and times.dtype.kind in "iu":
        step = 1.0
    if step is None:
        return None
    following = _following(times, n_rows, step).rename(index.name)
    if times is index:
        return following
    if index.inferred_type == "date":
        return pd.Index(following.date, name=index.name)
    if index.inferred_type == "string":
        return following.strftime(guess_datetime_format(index[-1]))
    return following


def as_times(index: pd.Index) -> pd.Index | None:
    """Row labels as numbers, dates, periods or durations, or None if they are not times.

    Dates that pandas holds as Python objects, or as ISO 8601 text, count as dates.
    """
    if isinstance(index, pd.PeriodIndex) or index.dtype.kind in "iufmM":
        return index
    kind = index.inferred_type
    if kind in ("date", "datetime") or (kind == "string" and _ISO_DATE.fullmatch(str(index[-1]))):
        with suppress(ValueError):
            dates = pd.to_datetime(index, utc=True, format="ISO8601" if kind == "string" else None)
            return dates.tz_convert(pd.Timestamp(index[-1]).tzinfo)
    return None


def _following(times: pd.Index, n_rows: int, step: Step) -> pd.Index:
    if isinstance(times, pd.DatetimeIndex) and isinstance(step, BaseOffset):
        last = _local_clock(times)[-1]
        dates = pd.date_range(last + step, periods=n_rows, freq=step, unit=times.unit)
        if times.tz is None:
            return dates
        summer = np.ones(n_rows, dtype=bool)
        return dates.tz_localize(times.tz, ambiguous=summer, nonexistent="shift_forward")
    numbers = _numbers(times)
    if len(numbers) > 1:
        spacing = _spacing(numbers)
    elif isinstance(times, pd.PeriodIndex):
        spacing = times.freq.n
    elif times.dtype.kind in "mM":
        spacing = step_length(step) * (pd.Timedelta(1, "s") / pd.Timedelta(1, times.unit))
    else:
        spacing = step_length(step)
    ahead = np.arange(1, n_rows + 1) * spacing
    if times.dtype.kind == "f" or (times.dtype.kind in "iu" and spacing < 1):
        return pd.Index(numbers[-1] + ahead)
    whole = np.round(ahead).astype(np.int64)
    if isinstance(times, pd.PeriodIndex):
        return pd.PeriodIndex.from_ordinals(numbers[-1] + whole, freq=times.freq)
    if times.dtype.kind in "iu":
        return pd.Index(numbers[-1] + whole)
    following = times[-1] + pd.TimedeltaIndex(whole.astype(f"m8[{times.unit}]"))
    return type(times)(following, freq=times.freq)


def _numbers(times: pd.Index) -> np.ndarray:
    if times.dtype.kind in "iuf":
        return times.to_numpy(np.float64 if times.dtype.kind == "f" else np.int64)
    return times.asi8


def _plain(frequency: BaseOffset) -> Step:
    """A fixed duration where the frequency is one. A day is not, since it follows the clock."""
    return pd.Timedelta(frequency) if isinstance(frequency, Tick) else frequency


def _typical(intervals: np.ndarray) -> float:
    """The lower median, so that a gap among three times is not taken for the step."""
    middle = (len(intervals) - 1) // 2
    return np.partition(intervals, middle)[middle]


def _even_intervals(numbers: np.ndarray) -> np.ndarray:
    intervals = np.diff(numbers)
    typical = _typical(intervals)
    return np.abs(intervals - typical) <= 2 * JITTER * typical


def _spacing(numbers: np.ndarray) -> float:
    """The mean interval. If most intervals are exactly alike, it is theirs."""
    intervals, span = np.diff(numbers), numbers[-1] - numbers[0]
    typical = _typical(intervals)
    mostly_exact = numbers.dtype.kind == "i" and np.mean(intervals == typical) >= 0.8
    if mostly_exact and abs(span - typical * len(intervals)) <= JITTER * typical:
        return float(typical)
    return float(span / len(intervals))


def _require(even: np.ndarray) -> None:
    if not even.all():
        raise StepError(int(even.argmin()) + 1, "uneven")


def _check_drift(numbers: np.ndarray) -> None:
    """Refuse a sampling rate that changes by too little to show in any one interval."""
    rows = np.arange(len(numbers)) - (len(numbers) - 1) / 2
    elapsed = (numbers - numbers[0]).astype(np.float64)
    slope = (rows @ elapsed) / (rows @ rows)
    drift = np.abs(elapsed - elapsed.mean() - slope * rows)
    if drift.max() > 1.25 * JITTER * slope:  # the fitted line is a little off too
        from_ends = np.abs(elapsed - np.linspace(0, elapsed[-1], len(elapsed)))
        raise StepError(max(int(from_ends.argmax()), 1), "uneven")


def _calendar_fits(
    dates: pd.DatetimeIndex, expected: Step | None
) -> Iterator[tuple[BaseOffset, np.ndarray]]:
    """Each likely calendar step, and which intervals it explains."""
    typical = pd.Timedelta(int(_typical(np.diff(dates.asi8))), dates.unit)
    if typical < pd.Timedelta(1, "h"):
        return
    clock = _local_clock(dates)
    for step in _likely_steps(clock, round(typical / _DAY), expected):
        if isinstance(step, BaseOffset) and step.is_on_offset(clock[0]):
            with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
                fits = (clock + step).to_numpy()[:-1] == clock.to_numpy()[1:]
            yield step, fits


def _likely_steps(
    clock: pd.DatetimeIndex, days: int, expected: Step | None
) -> Iterator[Step | None]:
    yield expected
    if (inferred := pd.DatetimeIndex(clock, freq="infer").freq) is not None:
        yield _plain(inferred)
    if days >= 28:
        months, offsets = round(days / 30.44), pd.offsets
        yield from (offsets.MonthBegin(months), offsets.MonthEnd(months))
        yield pd.DateOffset(months=months)
        yield from (offsets.BMonthEnd(months), offsets.BMonthBegin(months))
    if days >= 1:
        yield Day(days)
    if days == 1:
        yield pd.offsets.BDay()


def _local_clock(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Dates without their zone. A time that the clocks skipped is put back where it belongs."""
    if dates.tz is None:
        return dates
    clock = dates.tz_localize(None)
    midnights = clock.normalize()
    usual = midnights + pd.Timedelta(int(_typical((clock - midnights).asi8)), clock.unit)
    summer = np.ones(len(dates), dtype=bool)
    skipped = usual.tz_localize(dates.tz, ambiguous=summer, nonexistent="NaT").isna()
    return clock.where(~skipped, usual)
