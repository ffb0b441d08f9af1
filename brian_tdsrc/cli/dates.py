"""Dates as people write them."""

import re
import warnings
from itertools import product

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

# The formats that pandas cannot guess from an example, and the dates that no format describes.
_DAYS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%m/%d/%Y")
_HOURS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = [*map("".join, product(_DAYS, _HOURS)), "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%m/%Y"]
_FORMATS += ["%b %Y", "%B %Y", "%b-%y", "%Y-%b", "%Y-%B", "%Y%m", "%YM%m", "%G-W%V-%u", "ISO8601"]
_RESPELLINGS = {
    r"^Q(\d).(\d{4})$": r"\2Q\1",
    r"^(\d{4})[- ]?Q+([1-4])$": lambda match: f"{match[1]}-{3 * int(match[2]) - 2:02}",
    r"^(\d{4})[- ]?W+(\d+)$": r"\1-W\2-1",
}


def read_dates(text: pd.Series, date_format: str | None) -> dict[str | None, pd.Index]:
    """The dates in each format that fits the most cells, with NaT where it does not fit."""
    for pattern, spelling in _RESPELLINGS.items():
        if re.match(pattern, text.iloc[0]):
            text = text.str.replace(pattern, spelling, regex=True)
    sample = text.iloc[np.linspace(0, len(text) - 1, 40).astype(int)]
    orders = [(cell, day) for cell in sample for day in (False, not cell[:4].isdigit())]
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(cell, dayfirst) for cell, dayfirst in orders]
    formats = [date_format] if date_format else [*filter(None, guesses), *_FORMATS]
    n_read = {form: _parse(sample, form).notna().sum() for form in dict.fromkeys(formats)}
    best = [form for form in n_read if n_read[form] == max(*n_read.values(), 1)]
    if "ISO8601" in best and best[0].startswith("%Y-%m-%d"):  # It allows for rows without seconds.
        return {best[0]: _parse(text, "ISO8601")}
    return {form: _parse(text, form) for form in best or formats[:1]}


def _parse(text: pd.Series, form: str) -> pd.DatetimeIndex:
    """If the dates have UTC offsets, all take the last one's."""
    halves = " ".join(text.tolist()).split(" ") if re.fullmatch(r"%[dm]\S* %H[:%MS]*", form) else []
    if len(halves) == 2 * len(text):  # Days and hours both repeat, so apart they are much quicker.
        codes, hours = pd.factorize(np.array(halves[1::2], object))
        hours = pd.to_datetime(hours, format=form.split()[1], errors="coerce") - pd.Timestamp(
            "1900"
        )
        return _parse(pd.Series(halves[::2], dtype=object), form.split()[0]) + hours[codes]
    zone = pd.to_datetime(text.iloc[-1], format=form, errors="coerce").tzinfo
    dates = pd.DatetimeIndex(pd.to_datetime(text, format=form, errors="coerce", utc=True))
    dates = dates.tz_convert(zone)
    if zone and dates.diff().nunique() > 1:  # Days keep their hour when the clocks change.
        bare = text.str.replace(r" ?(Z|[-+]\d\d:?\d*)$", "", regex=True)
        local = pd.to_datetime(
            bare, format=form.replace("%z", "").strip(), errors="coerce", utc=True
        )
        if not local.hasnans and local.diff().nunique() <= dates.diff().nunique():
            dates = pd.DatetimeIndex(local).tz_localize(None).tz_localize(zone)
    if "%y" in form and dates.year.max() - dates.year.min() >= 90:  # 68 gave 2068, and 69 gave 1969
        dates = dates.where(dates <= dates[[0, -1]].min(), dates - pd.DateOffset(years=100))
    return dates
