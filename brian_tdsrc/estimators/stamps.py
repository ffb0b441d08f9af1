"""Time stamps on the clock of a recording of spikes: read them, place them, and keep them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from brian2 import second

from ..arrays import FloatArray, IntArray
from ..series import Layout, containers
from ..spiking.spikes import Spikes
from ..units import stored_times


def read_stamps(name: str, data: Any, spikes: Spikes | None = None) -> FloatArray:
    """The times in `data`, or those of its rows, in seconds. They should suit the `spikes`."""
    classes, unit = containers.class_names(data), None
    if classes & {"pynapple._Base", "pynapple.TsIndex"}:
        data, unit = np.asarray(getattr(data, "t", data)), second
    elif "neo" in classes and hasattr(data, "times"):
        data = data.times
    elif isinstance(data, pd.Series | pd.DataFrame | pd.Index):
        data = data if isinstance(data, pd.Index) else data.index
        if data.dtype.kind not in "fm":
            raise TypeError(
                f"The index of {name} holds {data.dtype}. It must be the time on the spikes' "
                "clock, as floats in seconds or as a TimedeltaIndex."
            )
        data, unit = data.to_numpy(), second
        # Floats that far outlast the spikes are milliseconds or frames, not seconds.
        is_bare = data.dtype.kind == "f" and len(data) > 0
        if is_bare and spikes and len(spikes.indices) > 20 and np.ptp(data) > 20 * spikes.duration_:
            raise outside_error(f"The index of {name}, read as seconds,", data, spikes)
    times = np.atleast_1d(stored_times(name, data, unit)[0])
    if times.ndim != 1 or not len(times):
        raise ValueError(f"{name} must hold one or more times, in one dimension.")
    return times


def has_stamps(data: Any) -> bool:
    """Whether the rows of `data` come with their own times."""
    return isinstance(data, pd.Series | pd.DataFrame) or bool(
        containers.class_names(data) & {"pynapple", "neo"}
    )


def by_epoch(
    spikes: Spikes, times: FloatArray, margin: float = 1e-9
) -> Iterator[tuple[Spikes, IntArray]]:
    """Each epoch's spikes, and the rows of `times` within `margin` of it, in order of time."""
    order, spans = np.argsort(times, kind="stable"), spikes.epochs_
    ordered = times[order]
    firsts = np.searchsorted(ordered, spans[:, 0] - np.r_[margin, np.full(len(spans) - 1, 1e-9)])
    lasts = np.searchsorted(ordered, spans[:, 1] + margin, "right")
    lasts[:-1] = np.minimum(lasts[:-1], firsts[1:])
    for (start, stop), first, last in zip(spans.tolist(), firsts, lasts, strict=True):
        if last > first:
            yield (
                spikes.cut(start, stop, closed=True) if len(spans) > 1 else spikes,
                order[first:last],
            )


def outside_error(name: str, times: FloatArray, spikes: Spikes) -> ValueError:
    """The error for `times` that do not fit the recording."""
    return ValueError(
        f"{name} runs from {times.min():g} s to {times.max():g} s, but the spikes were recorded "
        f"from {spikes.t_start_:g} s to {spikes.t_stop_:g} s. Give both the same clock and unit."
    )


def check_spike_unit(name: str, times: FloatArray, spikes: Spikes) -> None:
    """Refuse spikes that far outlast `times` and hardly fire: milliseconds, read as seconds."""
    duration = spikes.duration_
    is_long = len(times) > 1 and duration > 100 * (times.max() - spikes.t_start_)
    if is_long and 20 < len(spikes.indices) < 0.1 * spikes.n_neurons * duration:
        raise ValueError(
            f"{outside_error(name, times, spikes)} If the spikes really are so sparse, cut them to "
            "the target's span with Spikes.between."
        )


def stamped(rows: FloatArray, times: FloatArray, layout: Layout, like: Any) -> Any:
    """Estimates for `times`, in the kind of object that `like` is."""
    classes, values = containers.class_names(like), rows[:, 0] if layout.flat else rows
    if "pynapple" in classes:
        has_epochs = len(getattr(like, "time_support", ())) > 0
        spans = like.time_support.values if has_epochs else times[None, [0, -1]]
        cuts = np.searchsorted(times, spans[1:, 0])
        parts = zip(np.split(values, cuts), np.split(times, cuts), spans, strict=True)
        trials, stamps, epochs = zip(*(part for part in parts if len(part[0])), strict=True)
        return containers.as_pynapple(list(trials), list(stamps), epochs, layout.names)
    if "neo.AnalogSignal" in classes:
        period = float(stored_times("at", like.sampling_period)[0])
        return containers.as_neo(values, times[0], period, layout.names, layout.units)
    if isinstance(like, pd.Series | pd.DataFrame | pd.Index):
        index = like if isinstance(like, pd.Index) else like.index
    elif like is None or "neo" in classes:
        index = pd.Index(times, name="time")
    else:
        return values
    return containers.as_pandas(values, index, layout.names, layout.name_levels)
