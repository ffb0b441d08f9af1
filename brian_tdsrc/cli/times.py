"""Find and read a table's times. The library checks that they go forward in even steps."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..series import StepError, find_step
from .cells import columns_of, parse_numbers, refuse
from .dates import read_dates

_TIME = r"(?i)(time|timestamp|date|datetime|year|month|step|sample|index)([ _]?[(\[].*|_m?s)?"
_TIME_IF_EVEN = r"(?i)(t|\w*time|elapsed|zeit|m?s|sec(ond)?s?|day|week|hour|frame)([\W_].*)?"
_DATE_PARTS = {"month": "-", "day": "-", "week": "W", "quarter": "Q"}  # and what joins them on
_CLOCK_PARTS = ["hour", "minute", "second"]
_COMPACT = r"[12]\d{3}(0[1-9]|1[012])([0-3]\d)?"  # such as 20240131
_SERIAL = r"[1-7]\d{4}([.,]\d+)?"  # a spreadsheet's days since the end of 1899
_PROBLEMS = {
    "missing": "cannot be read as a date. Correct or remove the line, or pass --date-format, such "
    "as %d/%m/%Y, or --header-line for names, or --ignore-times.",
    "order": "does not come after the row before. Sort the rows, oldest first. For times that "
    "repeat, pass --ignore-times.",
    "uneven": "is not one even step after the row before. Fill the gap, or pass --ignore-times to "
    "count each row as one step.",
}
Timed = tuple[pd.DataFrame, str | None]


def time_columns(cells: pd.DataFrame, channels: list[str]) -> tuple[list[str], list[str]]:
    """The columns that together give the time, and all those that count rather than measure."""
    numeric, free = columns_of("number", cells), cells[:1000].drop(columns=channels)
    counters = [name for name in free if name in numeric and numeric[1:] and _counts(cells, name)]
    named, dated = {name.casefold(): name for name in free}, columns_of("date", free)
    hours = [name for name in dated if re.match(r"\d+:", free[name].iloc[0])][:1]
    clock = [name for name in dated if name not in hours][:1]
    if not clock and "year" in named and not free[named["year"]].is_unique:
        parts = ["month", "day"] if "month" in named else ["week" if "week" in named else "quarter"]
        clock = [named[part] for part in ["year", *parts] if part in named]
    if clock and not hours and free[clock].duplicated().any():
        hours = [named[part] for part in _CLOCK_PARTS if part in named]
    return clock + hours or counters[:1], counters


def _counts(cells: pd.DataFrame, name: str) -> bool:
    """Whether a column of numbers has the name of a time, or is the first and has even steps."""
    steps = pd.to_numeric(cells[name][:1000].str.replace(",", "."), errors="coerce").diff()
    steps = steps[np.isfinite(steps)]
    is_first, usual, mean = name == cells.columns[0], steps.median(), steps.mean()
    tolerance = 0.5 if re.fullmatch(_TIME_IF_EVEN, name) else 0.05 if is_first else 0
    is_even = ((steps - usual).abs() < tolerance * abs(usual)).mean() > 0.85
    is_jittered = len(steps) > 9 and (steps - mean).cumsum().abs().max() < 0.4 * abs(mean)
    return bool(re.fullmatch(_TIME, name)) or is_even or (is_first and is_jittered)


def on_times(series: pd.DataFrame, clock: pd.DataFrame, options: dict[str, Any]) -> Timed:
    """The series, oldest first and on the times in `clock`, with the format of their dates."""
    text, readings = _read_dates(clock, options.get("date_format"))
    dates = next(iter(readings.values()), pd.Index([])).dropna()
    if (is_dated := len(dates) > len(text) / 2) and _falls(dates):
        warnings.warn("The newest row is first, so the file was read upwards.", stacklevel=1)
        return on_times(series[::-1].reset_index(drop=True), clock[::-1], options)
    if options.get("ignore_times"):
        # Labels such as W3 or FY2024 cannot be read, but their numbers, year first, show the order.
        found = text[:1000].drop_duplicates().str.findall(r"(?:^-)?\d+(?:\.\d+$)?")
        keys = [[*map(float, sorted(ns, key=lambda n: len(n) != 4))] for ns in found if ns]
        if not is_dated and len(keys) > len(text[:1000]) / 2 and _falls(pd.Series(keys).to_numpy()):
            refuse(text, text.index > text.index[0], _PROBLEMS["order"])
        return series.rename_axis("sample"), None
    if not readings:
        values = parse_numbers(clock, options.get("decimal"), doubt_points=False).iloc[:, 0]
        readings = {None: pd.Index(values.astype(int) if values.mod(1).eq(0).all() else values)}
    times = readings[form := _even_format(text, readings)]
    if times.dtype.kind == "f":  # Rounding or jitter must not carry over into the forecast's times.
        times = pd.Index(np.linspace(times[0], times[-1], len(times)))
    is_in_parts = clock.shape[1] > 1 and columns_of("number", clock)
    return series.set_axis(times.rename(text.name)), None if is_in_parts else form


def _even_format(text: pd.Series, readings: dict[Any, pd.Index]) -> str | None:
    """The format in which the times are even. That usually tells day first from month first."""
    errors = {}
    for form, times in readings.items():
        try:
            find_step(times)
        except StepError as error:
            errors[form] = error
    if len(errors) == len(readings):
        latest = max(errors.values(), key=lambda error: error.row)
        refuse(text, np.arange(len(text)) == latest.row, _PROBLEMS[latest.problem])
    form, *rivals = (form for form in readings if form not in errors)
    for rival in rivals:
        remedy = f"Pass --date-format '{form}' or --date-format '{rival}'."
        refuse(text, readings[rival] != readings[form], f"could be read in two ways. {remedy}")
    return form


def _falls(times: Any) -> bool:
    return (times[1:] < times[:-1]).sum() > 3 * (times[1:] > times[:-1]).sum()


def _read_dates(clock: pd.DataFrame, form: str | None) -> tuple[pd.Series, dict[Any, pd.Index]]:
    """The times as text and, if they are dates, in each format that fits the most of them."""
    text, elapsed, numeric = clock.iloc[:, 0], pd.Timedelta(0), columns_of("number", clock)
    for name in clock.columns[1:]:
        if name in numeric and name.casefold() in _CLOCK_PARTS:
            elapsed += pd.to_timedelta(pd.to_numeric(clock[name], "coerce").array, name.casefold())
        else:
            text = text.str.cat(clock[name], sep=_DATE_PARTS.get(name.casefold(), " "))
            text = text.rename("date") if numeric else text
    if text.name in numeric and not form and not text[:1000].str.fullmatch(_COMPACT).all():
        if "date" not in text.name.casefold() or not text[:1000].str.fullmatch(_SERIAL).all():
            return text, {}
        days = pd.to_timedelta(pd.to_numeric(text.str.replace(",", "."), "coerce").array, "D")
        return text, {None: pd.Timestamp("1899-12-30") + days.round("s") + elapsed}
    return text, {form: dates + elapsed for form, dates in read_dates(text, form).items()}
