"""Panels of results over seeds. A model has the same colour, marker and line in every figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plot import style

_LOOKS = {
    "SRC": (style.ORANGE, "s", "--"),
    "TDSRC": (style.BLUE, "o", "-"),
    "ESN": (style.GREEN, "^", ":"),
    "Improved": (style.VERMILION, "D", "-."),
    "ESN-N": (style.SKY, "P", "--"),
    "CSESN": (style.BLUE, "o", "-"),
    "CSESN-N": (style.PURPLE, "X", "-"),
    "other": (style.BLACK, "v", "--"),
}
TRUTH: dict[str, Any] = {"color": style.GREY, "linewidth": 4, "alpha": 0.5, "zorder": 1}
_SPREAD = "Medians over seeds. Bands and bars hold the middle half, and a faint dot is one seed."


def figure(layout: str, size: tuple[float, float]) -> tuple[Figure, dict[str, Axes]]:
    """A figure that pyplot does not hold on to, with panels as for ``subplot_mosaic``."""
    made = Figure(figsize=size, layout="constrained")
    panels = made.subplot_mosaic(layout)
    for panel in panels.values():
        style.tidy(panel)
    made.supxlabel(_SPREAD, fontsize="small", color=style.GREY, x=0.995, ha="right")
    return made, panels


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize="medium")


def legend_on_top(ax: Axes, ncols: int = 2) -> None:
    """Make room for the legend above all that is drawn, on a linear axis."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.22 * (high - low))
    ax.legend(loc="upper center", ncols=ncols, fontsize="small", frameon=False, columnspacing=0.8)


def sized(name: str, model: Any) -> str:
    """A tuned model's name with its neurons, and its lags if it has several."""
    return f"{name} {model.reservoir.n_neurons}" + f" x {model.n_lags}" * (model.n_lags > 1)


def line_look(name: str) -> dict[str, Any]:
    """The colour and line of the model that `name` starts with."""
    color, _, line = _look(name)
    return {"color": color, "linestyle": line}


def curves(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str) -> None:
    """For each group, the median of `y` against `x`, in a band from one quartile to the other."""
    for name, rows in table.groupby(by, sort=False):
        low, median, high = (rows.groupby(x)[y].quantile(q) for q in (0.25, 0.5, 0.75))
        color, marker, line = _look(name)
        ax.plot(median, color=color, marker=marker, markersize=4, linestyle=line, label=name)
        ax.fill_between(median.index, low, high, color=color, alpha=0.2, lw=0)
    ax.legend(fontsize="small", edgecolor="none")
    if table[x].dtype.kind == "i" and table[x].nunique() < 10:
        ax.set_xticks(table[x].unique())


def dots(ax: Axes, table: pd.DataFrame, by: str, x: str, labels: Mapping[str, str] = {}) -> None:
    """A row for each group: a faint dot for each seed, under the median and the quartiles."""
    groups = table.groupby(by, sort=False)[x]
    for row, (name, values) in enumerate(groups):
        color, marker, _ = _look(name)
        jitter = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
        ax.plot(values, row + jitter, ".", color=color, alpha=0.35)
        quartiles = values.quantile([0.25, 0.5, 0.75])
        ax.plot(quartiles, [row] * 3, color=color, marker=marker, markevery=[1], lw=2)
    names = [labels.get(name, name) for name, _ in groups]
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.locator_params("x", nbins=5)  # long numbers would run into each other


def _look(name: str) -> tuple[str, str, str]:
    return _LOOKS.get(name.replace(",", " ").split()[0], _LOOKS["other"])
