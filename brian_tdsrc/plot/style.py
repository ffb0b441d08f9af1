"""The look that all our figures share. Matplotlib's global settings are left alone."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#000000"
GREY = "#808080"
COLORS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
COLORMAP = "viridis"


def panels(
    ax: Any, n_panels: int = 1, size: tuple[float, float] = (8, 3.5)
) -> tuple[Figure, list[Axes]]:
    """The caller's axes, or a new figure of `size` inches with panels that share their x axis."""
    if ax is None:
        _, ax = plt.subplots(n_panels, sharex=True, figsize=size, layout="constrained")
        for panel in np.ravel(ax):
            tidy(panel)
    axes = list(np.ravel(ax))
    if len(axes) != n_panels:
        raise ValueError(
            f"ax holds {len(axes)} axes, and this plot needs {n_panels}. Pass that many, or None."
        )
    return axes[0].figure.figure, axes


def tidy(ax: Axes) -> None:
    """Give new axes our colours and an open frame."""
    ax.set_prop_cycle(color=COLORS)
    ax.spines[["top", "right"]].set_visible(False)


def legend_above(ax: Axes) -> None:
    """Put the legend in one row over the axes, where it hides no data."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, borderaxespad=0)


def legend_beside(panel: Axes, title: str) -> None:
    """The lines are passed, or names that start with "_" would be dropped."""
    lines = [line for line in panel.get_lines() if not str(line.get_label()).startswith("_child")]
    labels = [f" {line.get_label()}" for line in lines]
    panel.legend(lines, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def marker(k: int) -> str:
    """A shape for the curve `k`, so that colour alone does not tell curves apart."""
    return "osD^vP"[k % 6]


def literal(text: object) -> str:
    """The user's text as a label, so that Matplotlib does not read dollars in it as maths."""
    return str(text).replace("$", r"\$")
