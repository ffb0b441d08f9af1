"""Spikes, and the rates made from them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import style

_LEGIBLE_SPIKES_PER_NEURON = 150
_EXAMPLE_NEURONS = 5


def raster(recording: Any, *, start: Any = None, stop: Any = None, ax: Any = None) -> Figure:
    """Plot spikes and, for a `Recording`, its filtered rates below them.

    Parameters
    ----------
    recording : Recording, Spikes, or anything that `Spikes.read` takes
        The spikes to draw. A `Recording` comes from ``simulate``.
    start, stop : Quantity, optional
        The span of time to show. By default it starts with the recording, and stops while single
        spikes can still be told apart.
    ax : pair of Axes, optional
        Where to draw the spikes and the rates. Spikes alone take one.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> from brian_tdsrc import SpikingReservoir, datasets
    >>> series = datasets.lorenz(20) / 20
    >>> figure = raster(SpikingReservoir(40, random_state=0).fit(series).simulate(series))
    """
    from ..spiking.spikes import read_spikes

    spikes = read_spikes("recording", recording, exact=False)
    times, neurons, n_neurons = spikes.times_, spikes.indices, max(spikes.n_neurons, 1)
    if not hasattr(recording, "sample_times"):
        start, stop = _span(start, stop, (spikes.t_start_, spikes.t_stop_), times, n_neurons)
        figure, (panel,) = style.panels(ax)
        _draw_spikes(panel, times, neurons, n_neurons, start, stop)
        panel.set_xlabel("Time (s)")
        return figure

    rates, sample_times = np.asarray(recording.rates), np.asarray(recording.sample_times)
    # Each rate is taken at the end of its sample.
    interval = sample_times[1] - sample_times[0] if len(sample_times) > 1 else sample_times[0]
    extent = sample_times[0] - interval, sample_times[-1]
    start, stop = _span(start, stop, extent, times, n_neurons)

    figure, (top, bottom) = style.panels(ax, 2, (8, 5.5))
    _draw_spikes(top, times, neurons, n_neurons, start, stop)

    first, last = np.searchsorted(sample_times, [start, stop])
    rows = slice(max(first - 1, 0), last + 1)
    rates, sample_times = rates[rows], sample_times[rows]
    ranks = np.linspace(0, n_neurons - 1, min(_EXAMPLE_NEURONS, n_neurons)).astype(int)
    examples = rates.mean(axis=0).argsort()[ranks]
    lines = bottom.plot(sample_times, rates[:, examples], color=style.SKY, linewidth=1)
    lines[0].set_label(f"{len(examples)} neurons, from slowest to fastest")
    bottom.plot(sample_times, rates.mean(axis=1), color=style.BLACK, label="Mean of all")
    bottom.set(xlim=(start, stop), xlabel="Time (s)", ylabel="Rate (Hz)")
    style.legend_above(bottom)
    return figure


def _draw_spikes(
    panel: Axes, times: Any, neurons: Any, n_neurons: int, start: float, stop: float
) -> None:
    shown = (start <= times) & (times <= stop)
    tick = {"marker": "|", "markersize": np.clip(130 / n_neurons, 0.5, 10), "markeredgewidth": 0.6}
    panel.plot(times[shown], neurons[shown], ls="", color=style.BLACK, rasterized=True, **tick)
    panel.set(xlim=(start, stop), ylim=(-0.5, n_neurons - 0.5), ylabel="Neuron")
    panel.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _span(
    start: Any, stop: Any, extent: tuple[float, float], spike_times: Any, n_neurons: int
) -> tuple[float, float]:
    """The times to show, in seconds."""
    from brian2 import second

    from ..units import value_in

    beginning, end = extent
    start = beginning if start is None else value_in("start", start, second)
    if stop is None:
        later = spike_times[spike_times >= start]
        n_legible = _LEGIBLE_SPIKES_PER_NEURON * n_neurons
        stop = np.partition(later, n_legible)[n_legible] if len(later) > n_legible else end
    else:
        stop = value_in("stop", stop, second)
    if start >= min(stop, end):
        raise ValueError(f"start must come before stop and before the recording's end, {end:g} s.")
    return start, stop
