"""A forecast beside the truth."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import FloatArray
from ..series import Series, read_for_comparison
from ..series.steps import as_times
from . import style

_MAX_PANELS = 8


def forecast(
    forecast: Any,
    truth: Any = None,
    history: Any = None,
    band: tuple[Any, Any] | None = None,
    *,
    names: Sequence[str] | None = None,
    ax: Any = None,
) -> Figure:
    """Plot a forecast, with one panel for each channel, up to the first eight.

    If `forecast` and `history` have times, as objects of pandas, Neo and pynapple do, those make
    the time axis. Otherwise time counts steps, and step 1 is the first row of the forecast. Named
    channels are matched by name, and all values are drawn in the units of the forecast.

    Parameters
    ----------
    forecast : series of shape (n_steps,) or (n_steps, n_channels)
        The predicted values.
    truth : series, optional
        What really happened. Without times of its own, it starts at the forecast's first step.
    history : series, optional
        The samples just before the forecast.
    band : (lower, upper), optional
        A range to shade, both shaped like `forecast`.
    names : sequence of str, optional
        A label for each channel, such as ``"Flow (l/s)"``. By default, the forecast's names
        and units.
    ax : Axes or sequence of Axes, optional
        Where to draw, one for each panel.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> figure = forecast([3.1, 3.8], truth=[3, 4], history=[0, 1, 2])
    """
    # NaN is allowed, since a diverged forecast is worth a look.
    future = read_for_comparison("forecast", forecast, finite=False)
    past, actual = (
        None if data is None else read_for_comparison(name, data, future, finite=False)
        for name, data in [("history", history), ("truth", truth)]
    )
    bounds = [] if band is None else _bounds(band, future)
    n_channels = future.layout.n_channels
    names = _names(future) if names is None else np.ravel(names).tolist()
    if len(names) != n_channels:
        raise ValueError(f"names has {len(names)} labels for {n_channels} channels. Pass as many.")

    label, *times = _time_axis(past, actual, future)
    lines: list[tuple[Series | None, dict[str, Any]]] = [
        (past, {"label": "History", "color": style.GREY, "linewidth": 1}),
        (actual, {"label": "Truth", "color": style.BLACK, "linewidth": 0.8, "zorder": 3}),
        (future, {"label": "Forecast", "color": style.VERMILION, "linewidth": 2}),
    ]
    n_panels = min(n_channels, _MAX_PANELS)
    figure, axes = style.panels(ax, n_panels, (8, 1.9 + 1.3 * n_panels))
    for channel, panel in enumerate(axes):
        for time, (series, look) in zip(times, lines, strict=True):
            if series is not None:
                _draw(panel, time, series, channel, look)
        if bounds:
            lower, upper = (bound[:, channel] for bound in bounds)
            panel.fill_between(
                times[-1], lower, upper, color=style.VERMILION, alpha=0.2, lw=0, label="Range"
            )
        panel.set_ylabel(style.literal(names[channel]))
    axes[-1].set_xlabel(style.literal(label))
    style.legend_above(axes[0])
    if n_panels < n_channels:
        axes[0].set_title(f"First {n_panels} of {n_channels} channels", loc="left")
    return figure


def _draw(panel: Axes, times: Any, series: Series, channel: int, look: dict[str, Any]) -> None:
    """One line for each trial, so that no line bridges the gap between two epochs."""
    start = 0
    for trial in series.trials:
        marker = "o" if len(trial) == 1 else ""
        panel.plot(times[start : start + len(trial)], trial[:, channel], marker=marker, **look)
        start, look = start + len(trial), look | {"label": None}


def _bounds(band: Any, future: Series) -> list[FloatArray]:
    bounds = [read_for_comparison("band", bound, future, finite=False) for bound in band]
    if list(map(_length, bounds)) != [_length(future)] * 2:
        shape = _length(future), future.layout.n_channels
        raise ValueError(f"band must be (lower, upper), each of shape {shape}.")
    return [np.vstack(future.paired("band", bound)[1].trials) for bound in bounds]


def _length(series: Series | None) -> int:
    return 0 if series is None else sum(map(len, series.trials))


def _names(series: Series) -> list[Any]:
    layout = series.layout
    names = layout.names
    if names is None or names == [None]:
        n_channels = layout.n_channels
        names = [f"Channel {i}" for i in range(n_channels)] if n_channels > 1 else ["Value"]
    has_units = layout.units not in (None, "dimensionless")
    return [f"{name} ({layout.units})" for name in names] if has_units else names


def _time_axis(history: Series | None, truth: Series | None, future: Series) -> tuple[Any, ...]:
    """The axis label, then the times of the history, the truth and the forecast."""
    n_past, n_true, n_ahead = map(_length, (history, truth, future))
    axis, ahead = _times(future)
    past, true = (
        times
        if kind == axis or {kind, axis} in ({"Time (s)", "Number"}, {"Row", "Number"})
        else None
        for kind, times in map(_times, (history, truth))
    )
    if ahead is None or (true is None and n_true > n_ahead) or (n_past and past is None):
        n_early = 0 if ahead is None or true is None else int((true < ahead[0]).sum())
        steps = np.arange(1 - n_past, 1), np.arange(n_true) + 1 - n_early, np.arange(n_ahead) + 1
        return "Steps ahead", *steps
    label = "Sample" if axis in ("Row", "Number") else axis
    if ahead.name is not None:
        label = f"{ahead.name} (s)" if axis == "Time (s)" else ahead.name
    return label, past, ahead[:n_true] if true is None else true, ahead


def _times(series: Series | None) -> tuple[str, Any]:
    """What kind of axis the times belong on, and the times in a form that Matplotlib can place."""
    if series is None or any(index is None for index in series.times):
        return "", None
    first, *others = (index for index in series.times if index is not None)
    index = as_times(first.append(others))
    if index is None:
        return "", None
    if isinstance(index, pd.PeriodIndex):
        return "Date", index.to_timestamp()
    if isinstance(index, pd.TimedeltaIndex):
        return "Time (s)", index.total_seconds()
    if series.container != "pandas":
        return "Time (s)", index
    return {"M": "Date", "f": "Number"}.get(index.dtype.kind, "Row"), index
