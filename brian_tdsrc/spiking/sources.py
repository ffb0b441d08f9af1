"""Take the spikes out of the objects of Brian, Neo, pynapple and event cameras."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from brian2 import SpikeMonitor, us

from ..arrays import FloatArray
from ..brian_internals import has_moved, has_run, living_networks
from ..series.containers import class_names, is_event_record
from ..units import stored_times
from .neuron import SPIKE_OFFSET


class Source(NamedTuple):
    """Spikes in any order, with what their container knows. Times are in seconds."""

    indices: Any
    times: FloatArray
    precision: float = 0.0
    n_neurons: int | None = None
    start: float = 0.0
    stop: float | None = None
    names: tuple[Any, ...] | None = None
    epochs: FloatArray | None = None


def take_spikes(name: str, data: Any, unit: Any, *, exact: bool, with_end: bool) -> Source:
    """Read one recording. `unit` is that of any bare numbers."""
    classes = class_names(data)
    if isinstance(data, SpikeMonitor):
        return _of_monitor(data, exact, with_end)
    if hasattr(data, "spike_times") and hasattr(data, "sample_times"):  # a Recording
        size, stop = data.rates.shape[1], float(data.sample_times[-1])
        return Source(data.spike_indices, np.asarray(data.spike_times), 0.0, size, 0.0, stop)
    if is_event_record(data):
        return _of_camera(name, data, unit)
    if unit is not None and _holds_counts(data):
        raise ValueError(
            f"{name} has several zeros in a row, so it holds counts or padding, not only spike "
            "times. Make it Spikes(indices, times), or pass counts to a Regressor as a signal."
        )
    if classes & {"neo.SpikeTrain", "pynapple.Ts"}:
        data = [data]
    elif "neo.Segment" in classes:
        data = data.spiketrains
    elif "pandas.Series" in classes and data.index.is_unique:  # such as a column of an NWB table
        data = data.to_dict()
    names = None
    if isinstance(data, Mapping) or "pynapple.TsGroup" in classes:
        names = tuple(data)
        with suppress(TypeError):  # keys that have no order stay as they came
            names = tuple(sorted(names))
    trains = [data[key] for key in names] if names else list(data) if np.iterable(data) else []
    if not trains or isinstance(data, str) or not all(map(is_train, trains)):
        raise TypeError(
            f"{name} must be one recording of spikes: Spikes, a SpikeMonitor or a list of Neo "
            "spike trains, a pynapple TsGroup, a list or dict with an array of times for each "
            "neuron, or event records. For two arrays, use Spikes(indices, times)."
        )
    return _of_trains(name, trains, unit, getattr(data, "time_support", None))._replace(names=names)


def is_train(train: Any) -> bool:
    """Whether `train` is the spike times of one neuron."""
    if isinstance(train, list | tuple):
        return not train or np.isscalar(train[0]) or getattr(train[0], "ndim", 1) == 0
    classes = class_names(train)
    return "pynapple.Ts" in classes or (
        getattr(train, "ndim", 0) == 1 and "pynapple" not in classes
    )


def _holds_counts(data: Any) -> bool:
    """No neuron fires twice at time zero, while a row of counts is often zero."""
    is_matrix = type(data) is np.ndarray and data.ndim == 2
    return is_matrix and bool(((data == 0).sum(axis=1) > 1).any())


def _of_trains(name: str, trains: list[Any], unit: Any, support: Any) -> Source:
    each, precision, spans = [], 0.0, []
    for k, train in enumerate(trains):
        if hasattr(train, "time_support"):
            each.append(train.t)
            spans += train.time_support.values.tolist()
            continue
        times, rounding = stored_times(f"{name}[{k}]", train, unit) if len(train) else ([], 0.0)
        each.append(times)
        if hasattr(train, "t_stop"):
            ends = [stored_times(name, end) for end in (train.t_start, train.t_stop)]
            spans.append([float(time) for time, _ in ends])
            rounding = max(rounding, ends[1][1])
        precision = max(precision, rounding)
    indices = np.repeat(np.arange(len(each)), [len(times) for times in each])
    source = Source(indices, np.concatenate(each, dtype=np.float64), precision, len(each))
    if support is not None and len(support):
        spans, source = support.values, source._replace(epochs=support.values)
    if not len(spans):
        return source
    return source._replace(start=float(np.min(spans)), stop=float(np.max(spans)))


def _of_camera(name: str, events: np.ndarray, unit: Any) -> Source:
    fields = events.dtype.names or ()
    if unit is None and events["t"].dtype.kind in "iu":
        unit = us
    times, precision = stored_times(f'{name}["t"]', events["t"], unit)
    pixel = events["x"].astype(np.int64)
    if "y" in fields:
        # Pixels are numbered in growing squares, since records do not tell the sensor's width.
        x, y = pixel, events["y"].astype(np.int64)
        if (np.minimum(x, y) < 0).any():
            raise ValueError(f"{name} has a negative x or y. Count the pixels from 0.")
        pixel = np.where(x < y, y * y + x, x * x + x + y)
    return Source(2 * pixel + (events["p"] > 0), times, precision)


def _of_monitor(monitor: SpikeMonitor, exact: bool, with_end: bool) -> Source:
    if not monitor.record:
        raise ValueError("This SpikeMonitor only counts spikes. Make it with record=True.")
    times = np.array(monitor.t_[:])
    if exact and SPIKE_OFFSET in monitor.source.variables:
        if SPIKE_OFFSET not in monitor.record_variables or monitor.when != "end":
            raise ValueError(
                f"These neurons time their spikes inside the step, in {SPIKE_OFFSET}. Record it, "
                f'with SpikeMonitor(group, "{SPIKE_OFFSET}", when="end").'
            )
        times += monitor.variables[SPIKE_OFFSET].get_value()
    if not exact:
        stop = float((times.max() if len(times) else monitor.clock.t_[:]) + monitor.clock.dt_)
    else:
        stop = _end_of_run(monitor) if with_end else math.inf
    return Source(monitor.i[:], times, 0.0, len(monitor.source), 0.0, stop)


def _end_of_run(monitor: SpikeMonitor) -> float:
    """The time at which `monitor` stopped recording, which it does not keep itself."""
    networks = living_networks()
    for network in networks:
        if has_run(network, monitor):
            return float(network.t_)

    # Only the clock is left, and other networks may have moved it since. That shows in a spike
    # after its time, or in a long silence up to the very time that another network has reached.
    clock = monitor.clock
    end, times = clock.variables["t"].item(), np.append(0.0, monitor.t_[:])
    silence = end - times[-1]
    shared = any(has_moved(n, clock) and math.isclose(n.t_, end) for n in networks)
    if len(times) > 1 and (silence <= 0 or (shared and silence > 2 * np.diff(times).max())):
        raise ValueError(
            f"The length of this recording is unknown: the network of {monitor.name} is gone, and "
            "another one has used its clock. Pass duration=, or keep the Network in a variable."
        )
    return float(end)
