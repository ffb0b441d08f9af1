"""Figures for the results of `analysis` and `compare`."""

from __future__ import annotations  # help() must not look for what only type checkers import

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import as_series
from ..readout.information import first_minimum
from . import style

if TYPE_CHECKING:
    from ..analysis import HealthReport


def memory_capacity(capacities: Any, *, ax: Any = None) -> Figure:
    """Plot the memory capacity against the delay.

    Parameters
    ----------
    capacities : array, or a dict of them
        A result of `analysis.memory_capacity`, or several by name.
    ax : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> figure = memory_capacity({"short": [1, 0.2, 0], "long": [1, 0.9, 0.4]})
    """
    figure, (panel,) = style.panels(ax, size=(7, 3.5))
    curves = capacities if isinstance(capacities, dict | pd.DataFrame) else {"Total": capacities}
    for name, values in curves.items():
        curve = as_series("capacities", values)[:, 0]
        panel.plot(curve, ".-", label=f"{style.literal(name)}: {curve.sum():.1f}")
    panel.set(xlabel="Delay (samples)", ylabel="Squared correlation", ylim=(-0.03, 1.03))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend_beside(panel, title="Memory capacity")
    return figure


def mutual_information(information: Any, *, ax: Any = None) -> Figure:
    """Plot the average mutual information against the lag, and mark its first minimum.

    Parameters
    ----------
    information : array of shape (max_lag + 1,)
        A result of `analysis.average_mutual_information`.
    ax : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> figure = mutual_information([3, 1, 0.5, 0.7])
    """
    curve = as_series("information", information)[:, 0]
    lag = first_minimum(curve)
    figure, (panel,) = style.panels(ax, size=(7, 3.5))
    panel.plot(curve, ".-", color=style.BLUE)
    label = f"First minimum: lag {lag}" if lag < len(curve) - 1 else "No minimum yet"
    panel.plot(lag, curve[lag], "o", color=style.VERMILION, label=label)
    panel.set(xlabel="Lag (samples)", ylabel="Mutual information (nats)", ylim=(0, None))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.legend_above(panel)
    return figure


def comparison(table: pd.DataFrame, *, ax: Any = None) -> Figure:
    """Plot each model's error against the length of the forecast.

    Parameters
    ----------
    table : pandas.DataFrame
        A result of `compare`. If it has ``by_split=True``, the range over the splits is shaded.
    ax : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> from brian_tdsrc import compare, datasets
    >>> figure = comparison(compare({}, datasets.lorenz(1000), by_split=True))
    """
    if not isinstance(table, pd.DataFrame) or not {"nrmse_1", "valid_steps"} <= set(table):
        raise TypeError("table must be the result of compare(models, series).")
    columns = [name for name in table if str(name).startswith("nrmse_")]
    steps = [int(name.removeprefix("nrmse_")) for name in columns]
    figure, (panel,) = style.panels(ax, size=(8, 4))
    for k, (name, rows) in enumerate(table.groupby(level=0, sort=False)):
        errors = rows[columns]
        label = f"{style.literal(name)} ({rows['valid_steps'].mean():.1f})"
        (line,) = panel.plot(steps, errors.mean(), marker=style.marker(k), label=label)
        if len(rows) > 1:
            shade: dict[str, Any] = {"color": line.get_color(), "alpha": 0.2, "lw": 0}
            panel.fill_between(steps, errors.min(), errors.max(), **shade)
    style.legend_beside(panel, title="Model (valid steps)")
    panel.axhline(1, color=style.GREY, linestyle=":", linewidth=1)
    panel.set(xscale="log", yscale="log", xlabel="Steps forecast", ylabel="NRMSE")
    panel.set_xticks(steps, map(str, steps))
    panel.set_xticks([], minor=True)
    return figure


def health(report: HealthReport, *, ax: Any = None) -> Figure:
    """Plot a reservoir's activity, its rank, and how two runs with different pasts converge.

    Parameters
    ----------
    report : HealthReport
        A result of `analysis.health`.
    ax : sequence of three Axes, optional
        Where to draw. By default in a new figure, whose title gives the report's advice.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> from brian_tdsrc import ESN, analysis, datasets
    >>> figure = health(analysis.health(ESN(100), datasets.lorenz(500)))
    """
    figure, (cells, spectrum, runs) = style.panels(_three_abreast() if ax is None else ax, 3)
    cells.hist(report.activity, bins=20, range=(0, report.activity.max() or 1), color=style.BLUE)
    cells.set(xlabel="Mean rate (Hz)" if report.spiking else "Mean |state|", ylabel="Neurons")
    cells.yaxis.set_major_locator(MaxNLocator(integer=True))
    cells.set_title(f"{report.silent_share:.0%} silent, {report.saturated_share:.0%} saturated")

    _plot_falling(spectrum, report.singular_values)
    spectrum.set(xlabel="Component", ylabel="Share of the singular values")
    spectrum.set_title(f"Effective rank {report.effective_rank:.1f}")

    _plot_falling(runs, report.distance)
    runs.set_ylim(min(runs.get_ylim()[0], 1e-2), max(runs.get_ylim()[1], 3))
    runs.set(xscale="log", xlabel="Sample", ylabel="Distance / spread")
    runs.set_title(f"Two starts differ by {report.divergence:.2g}")

    if ax is None:
        advice = "\n".join(textwrap.fill(text, 140) for text in report.problems.values())
        color = style.VERMILION if advice else style.GREEN
        figure.suptitle(advice or "No problem found.", color=color, fontsize="medium")
    return figure


def _three_abreast() -> Any:
    _, axes = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
    for panel in axes:
        style.tidy(panel)
    return axes


def _plot_falling(panel: Axes, values: Any) -> None:
    panel.semilogy(np.arange(1, len(values) + 1), np.maximum(values, 1e-16), color=style.BLUE)
