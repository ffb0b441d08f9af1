"""The kinds of pandas row label, and the dates and frequencies in them."""

import datetime
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BaseOffset

from .codec import Kind, attributes, typed


def _zone_fields(zone: datetime.tzinfo) -> dict[str, Any]:
    if (offset := zone.utcoffset(None)) is not None:
        return {"zone": offset.total_seconds()}
    # The name, as zoneinfo, pytz or dateutil keeps it.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if not name:
        raise ValueError(f"the time zone {zone} has no name. Use tz_convert('Europe/Paris') or so.")
    return {"zone": name}


def _zone(zone: str | float) -> datetime.tzinfo:
    if isinstance(zone, str):
        return ZoneInfo(zone)
    return datetime.timezone(datetime.timedelta(seconds=zone))


def _offset_fields(offset: BaseOffset) -> dict[str, Any]:
    # Class names have outlasted pandas' short codes, which also leave out holidays.
    options = {name: value for name, value in offset.kwds.items() if name != "calendar"}
    if (calendar := offset.kwds.get("calendar")) is not None:
        options |= {"weekmask": calendar.weekmask.tolist(), "holidays": calendar.holidays}
    return {
        "name": type(offset).__name__,
        **attributes("n", "normalize")(offset),
        "options": options,
    }


def _offset(name: str, n: int, normalize: bool, options: dict[str, Any]) -> BaseOffset:
    known = {member.__name__: member for member in map(pd.offsets.__dict__.get, pd.offsets.__all__)}
    if "holidays" in options:
        options["holidays"] = list(options["holidays"])
    return known[name](n, normalize, **options)


def _dates_fields(index: pd.DatetimeIndex) -> dict[str, Any]:
    utc = index if index.tz is None else index.tz_convert(None)
    return {"utc": utc.to_numpy(), **attributes("tz", "freq", "name")(index)}


def _dates(utc: np.ndarray, tz: Any, freq: Any, name: Any) -> pd.DatetimeIndex:
    index = pd.DatetimeIndex(typed("utc", utc, np.ndarray), name=name)
    if tz is not None:
        index = index.tz_localize("UTC").tz_convert(typed("tz", tz, datetime.tzinfo))
    # pandas can refuse a frequency that it gave itself, around a change to summer time.
    with suppress(ValueError):
        index.freq = freq
    return index


def _timestamp_fields(time: datetime.datetime) -> dict[str, Any]:
    return {"utc": _dates_fields(pd.DatetimeIndex([time]))["utc"], "tz": time.tzinfo}


def _index_fields(index: pd.Index) -> dict[str, Any]:
    values = index.to_numpy()
    if index.dtype.kind not in "iuf" and index.inferred_type not in ("date", "datetime"):
        values = np.array([str(label) for label in index], dtype=object)
    return {"values": values, "name": index.name}


def _index(values: np.ndarray, name: Any) -> pd.Index:
    is_text = pd.api.types.infer_dtype(typed("values", values, np.ndarray)) == "string"
    return pd.Index(values, dtype=None if is_text else values.dtype, name=name)


def _iso(name: str, cls: Any) -> Kind:
    return Kind(name, cls, lambda day: {"iso": day.isoformat()}, lambda iso: cls.fromisoformat(iso))


TIMES = [
    Kind("time_zone", datetime.tzinfo, _zone_fields, _zone, subclasses=True),
    Kind("frequency", BaseOffset, _offset_fields, _offset, subclasses=True),
    _iso("date", datetime.date),
    _iso("time", datetime.time),
    Kind(
        "timestamp",
        datetime.datetime,
        _timestamp_fields,
        lambda utc, tz: _dates(utc, tz, None, None)[0],
        subclasses=True,
    ),
    Kind(
        "duration",
        datetime.timedelta,
        lambda duration: {"nanoseconds": pd.Timedelta(duration).value},
        lambda nanoseconds: pd.Timedelta(nanoseconds),
        subclasses=True,
    ),
    Kind("dates", pd.DatetimeIndex, _dates_fields, _dates),
    Kind(
        "durations",
        pd.TimedeltaIndex,
        attributes("values", "freq", "name"),
        lambda values, freq, name: pd.TimedeltaIndex(values, freq=freq, name=name),
    ),
    Kind(
        "periods",
        pd.PeriodIndex,
        lambda index: {"ordinals": index.asi8, "freq": index.freq, "name": index.name},
        lambda ordinals, freq, name: pd.PeriodIndex.from_ordinals(ordinals, freq=freq, name=name),
    ),
    Kind(
        "range_index",
        pd.RangeIndex,
        attributes("start", "stop", "step", "name"),
        lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
    ),
    Kind(
        "multi_index",
        pd.MultiIndex,
        lambda index: {"levels": [index.get_level_values(k) for k in range(index.nlevels)]},
        lambda levels: pd.MultiIndex.from_arrays(levels),
    ),
    Kind("index", pd.Index, _index_fields, _index, subclasses=True),
]
