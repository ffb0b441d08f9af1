"""The causal filter that turns spikes into rates.

The filter is a chain of `stages` equal first-order stages. One spike adds ::

    x**(stages - 1) * exp(-x) / ((stages - 1)! * tau),    x = (t - spike time) / tau

to the rate at every later time ``t``. That kernel has unit area and a mean delay of
``stages * tau``.
"""

import math
from typing import Any

import numpy as np
from brian2 import Hz, Quantity, SpikeMonitor

from ..arrays import FloatArray, IntArray
from ..brian_internals import has_moved, has_run, living_networks
from ..checks import MAX_NEURONS, MAX_VALUES, whole_number, within_limit
from ..time_grid import grid_position
from ..units import position_of, positions_of, seconds
from .neuron import SPIKE_OFFSET

MAX_STAGES = 32


def kernel(ages: FloatArray, stage: int) -> FloatArray:
    """What a spike has left in `stage`, counted from 0, after `ages` time constants."""
    return ages**stage * np.exp(-ages) / math.factorial(stage)


def filter_spikes(
    spikes: Any,
    times: Quantity | None = None,
    *,
    tau: Quantity,
    stages: int = 1,
    dt: Quantity,
    duration: Quantity | None = None,
    n_neurons: int | None = None,
) -> Quantity:
    """Return the rates that a `RateFilter` gives, from recorded spikes.

    Parameters
    ----------
    spikes : SpikeMonitor, list of Neo spike trains, or array of neuron indices
        Neo trains are timed from their earliest ``t_start``.
    times : Quantity of shape (n_spikes,)
        With an array of indices, the time of each spike, in any order.
    tau : Quantity
        The time constant of each stage.
    stages : int
        1 gives an exponential kernel, 2 an alpha function, and 4 nearly a causal Gaussian.
    dt : Quantity
        The sampling interval.
    duration : Quantity, optional
        The length of the recording. By default the time that a monitor's network has reached, the
        last ``t_stop`` of Neo trains, or the end of the sample that holds the last spike.
    n_neurons : int, optional
        By default the size of a monitor's group, the number of trains, or the largest index + 1.

    Returns
    -------
    Quantity of shape (n_samples, n_neurons)
        Row ``i`` is the rate at ``(i + 1) * dt``, from the spikes before that time.

    Examples
    --------
    >>> from brian2 import Hz, ms
    >>> rates = filter_spikes([0], [5] * ms, tau=10 * ms, dt=5 * ms, duration=15 * ms)
    >>> (rates[:, 0] / Hz).round(1).tolist()
    [0.0, 60.7, 36.8]
    """
    from scipy.signal import lfilter  # slow to import, and needed nowhere else

    time_constant, interval = seconds("tau", tau), seconds("dt", dt)
    stages = whole_number("stages", stages, high=MAX_STAGES)
    indices, positions, size, end = _read_spikes(spikes, times, interval)
    n_neurons = whole_number(
        "n_neurons", size if n_neurons is None else n_neurons, max(size, 1), MAX_NEURONS
    )
    rows = np.floor(positions)
    if duration is not None:
        seconds("duration", duration)
        end = position_of("duration", duration, interval)
    elif isinstance(spikes, SpikeMonitor):
        end = float(grid_position(_end_of_run(spikes), interval))
    n_samples = math.floor(rows.max(initial=-1) + 1 if end is None else end)
    within_limit("filter values", n_samples * n_neurons * stages, MAX_VALUES, "Raise dt.")

    kept = rows < n_samples
    ages = (rows[kept] + 1 - positions[kept]) * (interval / time_constant)
    places = rows[kept].astype(np.int64) * n_neurons + indices[kept]
    carried = [kernel(np.array(interval / time_constant), stage) for stage in range(stages)]
    levels: list[FloatArray] = []
    for stage in range(stages):
        added = np.bincount(places, kernel(ages, stage), n_samples * n_neurons)
        inflow = added.astype(float, copy=False).reshape(n_samples, n_neurons)
        for earlier, level in enumerate(levels):
            inflow[1:] += carried[stage - earlier] * level[:-1]
        levels.append(lfilter([1.0], [1.0, -carried[0]], inflow, axis=0))
    return levels[-1] / time_constant * Hz


def _read_spikes(
    spikes: Any, times: Any, interval: float
) -> tuple[IntArray, FloatArray, int, float | None]:
    """Return indices, times, the number of neurons, and any stated end. Times are in samples."""
    if times is not None:
        return *_read_arrays(spikes, times, interval), None
    if isinstance(spikes, SpikeMonitor):
        return *_read_monitor(spikes, interval), None
    single = hasattr(spikes, "sampling_period") or not np.iterable(spikes)
    trains = [spikes] if single else list(spikes)
    if not trains or not all(hasattr(train, "t_stop") for train in trains):
        raise TypeError(
            "spikes must be a SpikeMonitor or a list of Neo spike trains. For arrays, pass the "
            "neuron indices and then the spike times."
        )
    return _read_trains(trains, interval)


def _read_trains(trains: list[Any], interval: float) -> tuple[IntArray, FloatArray, int, float]:
    def in_seconds(time: Any) -> float:
        return float(time.magnitude) * float(time.units.rescale("s"))

    def positions(times: Any) -> FloatArray:
        """Times stay in their own unit and number type, which tell how they were rounded."""
        unit = in_seconds(times.units)
        same_unit = unit == in_seconds(start.units)
        origin = start.magnitude if same_unit else in_seconds(start) / unit
        return grid_position(times.magnitude, interval / unit, origin)

    start = min((train.t_start for train in trains), key=in_seconds)
    stop = max((train.t_stop for train in trains), key=in_seconds)
    each = [positions(train.times) for train in trains]
    indices = np.repeat(np.arange(len(each)), [len(train) for train in each])
    return indices, np.concatenate(each).clip(min=0), len(each), float(positions(stop))


def _read_arrays(spikes: Any, times: Any, interval: float) -> tuple[IntArray, FloatArray, int]:
    indices = np.asarray(spikes)
    spike_times = positions_of("times", times[:] if hasattr(times, "variable") else times, interval)
    if indices.ndim != 1 or indices.shape != spike_times.shape:
        raise ValueError(
            f"spikes has shape {indices.shape} and times has shape {spike_times.shape}. Pass one "
            "neuron index for each spike time."
        )
    if indices.dtype.kind not in "iuf" or (indices < 0).any() or (indices % 1 != 0).any():
        raise ValueError("spikes must hold neuron indices: whole numbers from 0.")
    if (spike_times < 0).any():
        raise ValueError("times must not be negative. Count them from the recording's start.")
    indices = indices.astype(np.int64)
    return indices, spike_times, int(indices.max(initial=-1)) + 1


def _read_monitor(monitor: SpikeMonitor, interval: float) -> tuple[IntArray, FloatArray, int]:
    if not monitor.record:
        raise ValueError("This SpikeMonitor only counts spikes. Make it with record=True.")
    times = np.array(monitor.t_[:])
    if SPIKE_OFFSET in monitor.source.variables:
        if SPIKE_OFFSET not in monitor.record_variables or monitor.when != "end":
            raise ValueError(
                f"These neurons time their spikes inside the step, in {SPIKE_OFFSET}. Record it, "
                f'with SpikeMonitor(group, "{SPIKE_OFFSET}", when="end").'
            )
        times += monitor.variables[SPIKE_OFFSET].get_value()
    indices = np.asarray(monitor.i[:], dtype=np.int64)
    return indices, grid_position(times, interval), len(monitor.source)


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
