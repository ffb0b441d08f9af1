"""The causal filter that turns spikes into rates.

The filter is a chain of `stages` equal first-order stages. One spike adds ::

    x**(stages - 1) * exp(-x) / ((stages - 1)! * tau),    x = (t - spike time) / tau

to the rate at every later time ``t``. That kernel has unit area and a mean delay of
``stages * tau``. With unequal stages it is the convolution of their exponentials.
"""

import math
from typing import Any

import numpy as np
from brian2 import Hz, Quantity

from ..arrays import FloatArray
from ..checks import MAX_NEURONS, MAX_VALUES, whole_number, within_limit
from ..units import position_of, seconds
from .chains import chains_of, stage_times
from .spikes import Spikes


def kernel(ages: FloatArray, stage: int) -> FloatArray:
    """What a spike has left in `stage`, counted from 0, after `ages` time constants."""
    return np.minimum(ages, 1000) ** stage * np.exp(-ages) / float(math.factorial(stage))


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
    spikes : Spikes, anything that `Spikes.read` takes, or array of neuron indices
        The recording. Rows count from its start, such as the earliest ``t_start`` of Neo trains.
    times : Quantity of shape (n_spikes,), optional
        With an array of indices, the time of each spike, in any order.
    tau : Quantity
        The time constant of all stages, or a list with one for each, such as ``[2, 20] * ms``.
    stages : int
        The number of equal first-order stages: 1 gives an exponential kernel, 2 an alpha function,
        and 4 nearly a causal Gaussian. It is ignored if `tau` is a list.
    dt : Quantity
        The sampling interval.
    duration : Quantity, optional
        The length of the recording. By default the time that a monitor's network has reached, the
        last ``t_stop`` of Neo trains, or the end of the sample that holds the last spike.
    n_neurons : int, optional
        The number of columns. By default the size of a monitor's group, the number of trains, or
        the largest index + 1.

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
    chains, interval = chains_of(stage_times(tau, stages)), seconds("dt", dt)
    stages = max(len(chain.weights) for chain in chains)
    if times is not None:
        spikes = Spikes(spikes, times)
    spikes = Spikes.read(spikes, duration=duration, n_neurons=n_neurons)
    indices, positions = spikes.indices, spikes.positions(interval)
    n_neurons = whole_number("n_neurons", spikes.n_neurons, high=MAX_NEURONS)
    end = (
        spikes.length(interval) if duration is None else position_of("duration", duration, interval)
    )
    rows, n_samples = np.floor(positions), math.floor(end)
    within_limit("filter values", n_samples * n_neurons * stages, MAX_VALUES, "Raise dt.")

    kept = rows < n_samples
    places = rows[kept].astype(np.int64) * n_neurons + indices[kept]
    rates = np.zeros((n_samples, n_neurons))
    for time_constant, weights in chains:
        ages = (rows[kept] + 1 - positions[kept]) * (interval / time_constant)
        carried = [kernel(np.array(interval / time_constant), k) for k in range(len(weights))]
        levels: list[FloatArray] = []
        for stage, weight in enumerate(weights):
            added = np.bincount(places, kernel(ages, stage), n_samples * n_neurons)
            inflow = added.astype(float, copy=False).reshape(n_samples, n_neurons)
            for earlier, level in enumerate(levels):
                inflow[1:] += carried[stage - earlier] * level[:-1]
            levels.append(_accumulate(inflow, np.full((n_samples, 1), carried[0])))
            if weight:
                rates += levels[-1] * (weight / time_constant)
    return rates * Hz


def rates_at(spikes: Spikes, times: FloatArray, tau: float, first: FloatArray) -> FloatArray:
    """The rates of one stage at ``times[1:]``, which ascend, if they were `first` at ``times[0]``.

    The values are plain, in seconds and Hz, and the times need not be evenly spaced.
    """
    counts, shape = spikes.count_before(times), (len(times), spikes.n_neurons)
    new, rows = slice(counts[0], counts[-1]), np.repeat(np.arange(1, len(times)), np.diff(counts))
    left = np.exp((spikes.times_[new] - times[rows]) / tau) / tau
    inflow = np.bincount(rows * shape[1] + spikes.indices[new], left, math.prod(shape))
    inflow = inflow.astype(float, copy=False).reshape(shape)
    inflow[0] = first
    return _accumulate(inflow, np.exp(-np.diff(times, prepend=times[0]) / tau)[:, None])[1:]


def _accumulate(rows: FloatArray, kept: FloatArray) -> FloatArray:
    """Do ``rows[i] += kept[i] * rows[i - 1]`` for each row in turn, in place.

    Pairs of rows are merged and solved in the same way, so that Python makes few calls.
    """
    if len(rows) > 1:
        rows[1::2] += kept[1::2] * rows[:-1:2]
        _accumulate(rows[1::2], kept[1::2] * kept[:-1:2])
        rows[2::2] += kept[2::2] * rows[1:-1:2]
    return rows
