"""One figure for any table from `sweep`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pandas.api.types import is_any_real_numeric_dtype, is_numeric_dtype

from ..checks import one_of
from . import style

_LOG_SPAN = 30  # the ratio of the largest setting to the smallest, from which the axis is in logs


def sweep(
    table: pd.DataFrame,
    x: str | None = None,
    y: str | Sequence[str] | None = None,
    *,
    ax: Any = None,
) -> Figure:
    """Plot a table from `sweep`: each result's mean over the seeds, with their range.

    Each combination of the other settings gets a curve of its own. Calls that failed are left out.

    Parameters
    ----------
    table : pandas.DataFrame
        A result of `sweep`, whose columns are the settings, then ``seed``, then the results.
    x : str, optional
        The column along the horizontal axis. By default it is the setting with the most values.
        If your function returns a row for each step, name the column that counts them.
    y : str or list of str, optional
        The results to show, each in a panel. By default, all that are numbers.
    ax : Axes, or one for each result, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import brian_tdsrc
    >>> table = brian_tdsrc.sweep(lambda n, seed: n + seed, {"n": [1, 2, 4]}, seeds=3, n_jobs=1)
    >>> figure = sweep(table)
    """
    if not isinstance(table, pd.DataFrame) or "seed" not in table:
        raise TypeError("table must be the result of sweep(function, grid, seeds=...).")
    titles = {name: f"{name} ({unit})" for name, unit in table.attrs.get("units", {}).items()}
    table, columns = table.reset_index(drop=True), list(table)
    settings, results = columns[: columns.index("seed")], columns[columns.index("seed") + 1 :]
    keys = table.apply(_groupable)
    varied = [name for name in settings if keys[name].nunique() > 1]
    if x is None:
        x = max(varied or settings or ["seed"], key=lambda name: keys[name].nunique())
    one_of("x", x, columns)
    table = table[results].convert_dtypes()  # failed calls leave gaps
    numbers = [name for name in results if name != x and is_numeric_dtype(table[name])]
    names = numbers if y is None else [y] if isinstance(y, str) else list(y)
    if not (names := [one_of("y", name, numbers) for name in names]):
        raise ValueError("table has no result that is a number. See its error column.")

    others, is_ordered = [name for name in varied if name != x], is_numeric_dtype(keys[x])
    curves = list(keys.groupby(others, sort=False)) if others else [((), keys)]
    figure, panels = style.panels(ax, len(names), size=(7, 1.5 + 1.7 * len(names)))
    for panel, name in zip(panels, names, strict=True):
        for k, (values, rows) in enumerate(curves):
            scores = table.loc[rows.index, name].astype(float).groupby(rows[x], sort=is_ordered)
            mean, low, high = scores.mean(), scores.min(), scores.max()
            label = ", ".join(v if isinstance(v, str) else f"{v:g}" for v in values)
            look: Any = {"marker": style.marker(k), "ms": 4, "ls": "-" if is_ordered else "none"}
            (line,) = panel.plot(mean.index, mean, label=label, **look)
            spread: Any = panel.fill_between if is_ordered else panel.vlines
            spread(
                mean.index, low, high, color=line.get_color(), alpha=0.25, lw=4 * (not is_ordered)
            )
        panel.set_ylabel(style.literal(name))
        if is_ordered and 0 < _LOG_SPAN * keys[x].min() <= keys[x].max():
            panel.set_xscale("log")
    for panel in panels[-1:] if ax is None else panels:
        panel.set_xlabel(style.literal(titles.get(x, x)))
    if others:
        title = ", ".join(titles.get(name, name) for name in others)
        style.legend_beside(panels[0], title=style.literal(title))
    return figure


def _groupable(column: pd.Series) -> pd.Series:
    """Finite numbers as they are, and anything else, such as a list or None, as text."""
    if is_any_real_numeric_dtype(column) and np.isfinite(column).all():
        return column
    return column.astype(object).map(style.literal)
