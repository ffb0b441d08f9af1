"""Take the objects of NumPy, pandas, Neo and pynapple apart, and put results into new ones.

Objects are recognised by the names of their classes, so a library is imported only to build a
result for a caller who uses it.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import FloatArray, is_trials
from .units import brian_units

_SPIKES = {
    "brian2.EventMonitor",
    "brian_tdsrc.Recording",
    "brian_tdsrc.Spikes",
    "neo.Event",
    "neo.SpikeTrain",
    "neo.SpikeTrainList",
    "pynapple.Ts",
    "pynapple.TsGroup",
}


@dataclass(slots=True)
class Parts:
    """One of the caller's objects, taken apart but not yet checked."""

    values: Any
    container: str = "numpy"
    times: pd.Index | None = None
    names: list[Any] | None = None
    name_levels: list[Any] | None = None
    units: str | None = None
    sampling_period: float | None = None
    epochs: list[tuple[float, float]] | None = None


def split_trials(name: str, data: Any) -> tuple[list[Any], bool]:
    """The caller's objects, one for each trial, and whether they came as several."""
    classes = class_names(data)
    refuse_spikes(name, data)
    if "neo.ObjectList" in classes:  # such as segment.analogsignals
        data = list(data)
    elif "pynapple._Base" in classes:
        return [data], False
    elif hasattr(data, "__array__") and not any(
        hasattr(data, a) for a in ("ndim", "columns", "dim")
    ):
        data = np.asarray(data)
    return (list(data), True) if is_trials(data) else ([data], False)


def take_apart(name: str, data: Any) -> Parts:
    """The values of one object, with whatever it knows about its rows and channels."""
    if type(data) is np.ndarray:
        return Parts(data)
    if isinstance(data, pd.Series):
        return Parts(data, "pandas", data.index, [data.name])
    if isinstance(data, pd.DataFrame):
        levels = list(data.columns.names)
        return Parts(
            data, "pandas", data.index, list(data.columns), None if levels == [None] else levels
        )
    refuse_spikes(name, data)
    classes = class_names(data)
    if classes & {"neo.AnalogSignal", "neo.IrregularlySampledSignal"}:
        return _neo_parts(data)
    if "pynapple._BaseTsd" in classes:
        names = list(data.columns) if "pynapple.TsdFrame" in classes else None
        times = pd.Index(np.asarray(data.t))
        epochs = [(start, end) for start, end in data.time_support.values.tolist()]
        return Parts(data.values, "pynapple", times, names, epochs=epochs)
    if classes & {"neo", "pynapple"}:
        raise TypeError(
            f"{name} is a {type(data).__name__}, which is not a sampled signal. Pass an "
            "AnalogSignal, a Tsd or a TsdFrame, or a list of them."
        )
    if "quantities.Quantity" in classes:
        return Parts(data.magnitude, "quantities", units=data.dimensionality.string)
    first = data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if "quantities" in class_names(first):
        raise TypeError(f"{name} is a list of single quantities. Pass one array with one unit.")
    if "brian2" in class_names(first):
        return Parts(data, units=brian_units(first))
    columns = getattr(data, "columns", None)  # the data frames of other libraries
    return Parts(data, names=list(columns) if isinstance(columns, list) else None)


def as_pandas(
    rows: FloatArray, times: pd.Index, names: list[Any] | None, levels: list[Any] | None
) -> pd.Series | pd.DataFrame:
    """A Series for 1-D rows, and otherwise a DataFrame."""
    if rows.ndim == 1:
        return pd.Series(rows, times, name=names[0] if names else None)
    columns = None if names is None else pd.Index(names)
    if columns is not None and levels is not None and len(levels) == columns.nlevels:
        columns = columns.set_names(levels)
    return pd.DataFrame(rows, times, columns)


def as_quantity(rows: FloatArray, units: str | None) -> Any:
    """An array of the `quantities` package, or a plain one if there are no units."""
    import quantities

    return rows if units is None else quantities.Quantity(rows, units)


def as_neo(
    rows: FloatArray, start: float, period: float, names: list[Any] | None, units: str | None
) -> Any:
    """An AnalogSignal. `start` and `period` are in seconds."""
    import neo
    import quantities

    named = names is not None and names != [None]
    return neo.AnalogSignal(
        rows,
        units=units or "dimensionless",
        t_start=start * quantities.s,
        sampling_period=period * quantities.s,
        array_annotations={"channel_names": np.array(list(map(str, names or [])))} if named else {},
    )


def as_pynapple(trials: list[FloatArray], times: list[Any], epochs: Any, names: Any) -> Any:
    """A Tsd for 1-D rows, and otherwise a TsdFrame, with one epoch for each trial."""
    import pynapple

    bounds = np.array(epochs, dtype=float)
    # pynapple drops an epoch that has no duration, and every sample outside an epoch.
    starts = np.minimum(bounds[:, 0], [index[0] for index in times])
    ends = np.maximum(bounds[:, 1], [max(index[-1], index[0] + 1e-6) for index in times])
    support = pynapple.IntervalSet(starts, ends)
    stamps, rows = np.concatenate(times), np.concatenate(trials)
    if rows.ndim == 1:
        return pynapple.Tsd(stamps, rows, time_support=support)
    return pynapple.TsdFrame(stamps, rows, time_support=support, columns=names)


def _neo_parts(signal: Any) -> Parts:
    def seconds(time: Any) -> Any:
        return time.astype(np.float64).rescale("s").magnitude

    if hasattr(signal, "sampling_period"):
        period = float(seconds(signal.sampling_period))
        times = seconds(signal.t_start) + np.arange(len(signal)) * period
    else:
        times = seconds(signal.times)
        period = float(np.ptp(times) / (len(times) - 1)) if len(times) > 1 else 1.0
    names = signal.array_annotations.get("channel_names")
    return Parts(
        signal.magnitude,
        "neo",
        pd.Index(times),
        None if names is None else names.tolist(),
        units=signal.dimensionality.string,
        sampling_period=period,
    )


def is_event_record(data: Any) -> bool:
    """Whether `data` is an array of an event camera's events."""
    return isinstance(data, np.ndarray) and {"t", "x", "p"} <= set(data.dtype.names or ())


def is_listed(data: Any) -> bool:
    """Whether `data` is a list of objects, or stands for one, such as Neo's ``block.segments``."""
    if isinstance(data, np.ndarray | pd.Series):
        return data.dtype == object and data.ndim == 1
    return isinstance(data, list | tuple) or "neo.ObjectList" in class_names(data)


def holds_spikes(data: Any) -> bool:
    """Whether `data` is spikes, or trials of them, and cannot be meant as sampled signals."""
    depth = 0
    while is_listed(data) and len(data):
        data, depth = next(iter(data)), depth + 1
    if type(data) is dict:
        data, depth = next(iter(data.values()), None), 2
    timed = brian_units(data) == "s" or getattr(getattr(data, "dtype", None), "kind", "") == "m"
    if class_names(data) & _SPIKES or is_event_record(data):
        return True
    return depth > 1 and timed and data.ndim == 1


def refuse_spikes(name: str, data: Any) -> None:
    """Refuse spike times, also inside lists, since they would be read as amplitudes."""
    if holds_spikes(data):
        raise TypeError(
            f"{name} holds spike times, but a sampled signal is needed. "
            "Turn the spikes into rates with brian_tdsrc.filter_spikes first."
        )


def class_names(data: Any) -> frozenset[str]:
    """The packages that an object's classes come from, and each class as "package.Class"."""
    return _names_of_bases(data.__class__)


@lru_cache(maxsize=256)
def _names_of_bases(cls: Any) -> frozenset[str]:
    bases = [(base.__module__.partition(".")[0], base.__name__) for base in cls.__mro__]
    return frozenset(text for package, base in bases for text in (package, f"{package}.{base}"))
