"""Codes that turn a sampled signal into `Spikes`.

Each takes a series of shape (n_samples,) or (n_samples, n_channels), or a list of them for a list
of trials. Sample ``i`` lasts from ``i * dt`` to ``(i + 1) * dt``, counted from the first time stamp
of a Neo or pynapple signal, or of a pandas index in seconds or durations. A signal with its own
sampling step needs no `dt`. No code rescales its input, so a later sample never changes an earlier
spike, and all trials are coded alike.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from brian2 import Hz, Quantity

from .arrays import FloatArray, IntArray
from .checks import MAX_VALUES, number, random_generator, within_limit
from .series import Series, same_step
from .series.reading import IN_SECONDS
from .series.units import brian_units, conversion_factor
from .spiking.spikes import spikes_in_seconds
from .units import seconds, value_in

__all__ = ["delta", "latency", "poisson"]


def poisson(
    signal: Any,
    *,
    rate: Quantity | None = None,
    dt: Quantity | None = None,
    random_state: Any = None,
) -> Any:
    """Code each channel by one Poisson neuron, which fires at `rate` times the signal.

    Parameters
    ----------
    signal : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        The signal, which must not be negative.
    rate : Quantity, optional
        The firing rate for a signal of 1, in Hz. Leave it out if the signal's unit is a frequency.
    dt : Quantity, optional
        The duration of a sample. It is needed unless `signal` has its own sampling step.
    random_state : int, optional
        Seeds the spikes. By default each call draws new ones.

    Returns
    -------
    Spikes, or a list of them
        The spikes of `n_channels` neurons, for each trial.

    Examples
    --------
    >>> from brian2 import Hz, second
    >>> spikes = poisson([0.0, 1.0], rate=5000 * Hz, dt=1 * second, random_state=0)
    >>> round(len(spikes.times), -3), int(spikes.times_[0])
    (5000, 1)
    """
    series, rng = Series.read("signal", signal), random_generator(random_state)
    if rate is None and series.layout.units:
        gain = conversion_factor("Without rate, signal", series.layout.units, "Hz")
    else:
        gain = number("rate", value_in("rate", rate, Hz), low=0)

    def code(values: FloatArray, step: float) -> tuple[IntArray, FloatArray]:
        if (values < 0).any():
            raise ValueError(
                "signal is negative in places, and a rate cannot be. Shift it, or give each sign "
                "its own channels with np.c_[signal, -signal].clip(min=0)."
            )
        _check_count(values.sum() * gain * step, "Lower rate.")
        rows, cells, _ = _repeated(rng.poisson(values * gain * step))
        return cells, rows + rng.random(len(rows))

    return _encoded(series, dt, 1, code)


def delta(signal: Any, *, threshold: Any, dt: Quantity | None = None) -> Any:
    """Code each channel by two neurons, which fire when it has fallen or risen by `threshold`.

    Each spike moves a reference level by `threshold`, so that the level follows the signal from its
    first value and is never a whole `threshold` away. A sample's spikes are spread evenly over it.

    Parameters
    ----------
    signal : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        The signal to code.
    threshold : float or Quantity
        The change that one spike stands for. It has units if the signal does.
    dt : Quantity, optional
        The duration of a sample. It is needed unless `signal` has its own sampling step.

    Returns
    -------
    Spikes, or a list of them
        Channel ``c`` has the neurons ``2 * c`` (down) and ``2 * c + 1`` (up).

    Examples
    --------
    >>> from brian2 import ms
    >>> delta([0.0, 0.6, 2.3, 0.9], threshold=1, dt=10 * ms).indices.tolist()
    [1, 1, 0]
    """
    series = Series.read("signal", signal)
    units = threshold.dimensionality.string if hasattr(threshold, "dimensionality") else None
    units = units or brian_units(threshold)
    if bool(units) != bool(series.layout.units):
        raise TypeError("Give units to both signal and threshold, or to neither.")
    size = number("threshold", float(threshold) if units else threshold, low=0, above=True)
    size *= conversion_factor("threshold", units, series.layout.units)

    def code(values: FloatArray, step: float) -> tuple[IntArray, FloatArray]:
        levels = ((values - values[0]) / size).round(9)  # so that 0.3 is three steps of 0.1
        _check_count(np.abs(np.diff(levels, axis=0)).sum(), "Raise threshold.")
        # The reference is the nearest whole level on the side from which the signal came.
        below = np.floor(levels)
        changed = np.diff(below + np.ceil(levels), axis=0, prepend=-1.0)
        latest = np.maximum.accumulate((changed != 0) * np.arange(len(levels))[:, None])
        fell = np.take_along_axis(changed, latest, axis=0) < 0
        moves = np.diff(np.where(fell, np.ceil(levels), below), axis=0, prepend=0.0)
        counts = np.stack([-moves, moves], axis=2).clip(min=0).reshape(len(levels), -1)
        rows, cells, shares = _repeated(counts.astype(np.int64))
        return cells, rows + shares

    return _encoded(series, dt, 2, code)


def latency(signal: Any, *, dt: Quantity | None = None) -> Any:
    """Code each channel by one neuron, which fires once a sample, and earlier for a larger value.

    A value ``x`` fires ``(1 - x) * dt`` after its sample starts, and zero does not fire.

    Parameters
    ----------
    signal : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        The signal, between 0 and 1. For a still image, pass its pixels as a single row.
    dt : Quantity, optional
        The duration of a sample. It is needed unless `signal` has its own sampling step.

    Returns
    -------
    Spikes, or a list of them
        The spikes of `n_channels` neurons, for each trial.

    Examples
    --------
    >>> from brian2 import ms
    >>> (latency([[1.0, 0.0, 0.25]], dt=20 * ms).times / ms).tolist()
    [0.0, 15.0]
    """

    def code(values: FloatArray, step: float) -> tuple[IntArray, FloatArray]:
        if values.min() < 0 or values.max() > 1:
            raise ValueError("signal must lie between 0 and 1. Scale it, alike for all trials.")
        rows, cells = np.nonzero(values)
        return cells, rows + 1 - values[rows, cells]

    return _encoded(Series.read("signal", signal), dt, 1, code)


def _encoded(series: Series, dt: Any, cells_a_channel: int, code: Callable[..., Any]) -> Any:
    """Apply `code`, which gives each spike's neuron and its time in samples, to every trial."""
    own, size = series.layout.step, cells_a_channel * series.layout.n_channels
    own = own if isinstance(own, pd.Timedelta) else None
    if dt is None and own is not None:
        step = series.sampling_period or own.value / 1e9
    else:
        step = seconds("dt", dt)
        if not same_step(own, pd.Timedelta(round(step * 1e9)), max(map(len, series.trials))):
            raise ValueError(f"signal has its own step of {own}, and dt is {dt}. Leave out dt.")
    trials = []
    for values, times in zip(series.trials, series.times, strict=True):
        start = _start(series, times, step)
        cells, positions = code(values, step)
        span = start, start + len(values) * step
        trials.append(spikes_in_seconds(cells, start + positions * step, size, *span))
    return trials if series.nested or len(trials) > 1 else trials[0]


def _start(series: Series, times: pd.Index | None, step: float) -> float:
    """A trial's first time in seconds, if a `Decoder` would read its index so, and otherwise 0."""
    if isinstance(times, pd.TimedeltaIndex):
        return times[0] / pd.Timedelta(1, "s")
    if times is None or times.dtype.kind != "f":
        return 0.0
    own = series.layout.step
    steps_in_seconds = isinstance(own, float) and abs(own / step - 1) < 0.01
    return float(times[0]) if series.container in IN_SECONDS or steps_in_seconds else 0.0


def _repeated(counts: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
    """The row and the column of each of `counts` spikes, and an even spread of them in the row."""
    flat = counts.ravel()
    places = np.repeat(np.arange(len(flat)), flat)
    ranks = np.arange(len(places)) - (flat.cumsum() - flat)[places]
    return *np.divmod(places, counts.shape[1]), (ranks + 0.5) / flat[places]


def _check_count(n_spikes: float, remedy: str) -> None:
    within_limit("spikes", n_spikes, MAX_VALUES // 10, remedy)
