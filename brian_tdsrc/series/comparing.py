"""Read series that are scored or drawn side by side. Their times may have gaps."""

from dataclasses import replace
from typing import Any

import numpy as np

from .reading import column_order
from .series import Series
from .units import conversion_factor


def read_for_comparison(
    name: str, data: Any, reference: Series | None = None, *, finite: bool = True
) -> Series:
    """Read `data` with the order of channels and the units of `reference`.

    A list of equally long 1-D arrays counts as rows, as when the steps of a stream are collected.
    """
    rows = isinstance(data, list | tuple) and all(type(row) is np.ndarray for row in data)
    if rows and len({row.shape for row in data}) == 1 and data[0].ndim == 1:
        data = np.array(data)
    series = Series.read(name, data, finite=finite, even=False)
    own = replace(series.layout, step=None)
    if reference is None:
        return replace(series, layout=own)
    wanted = reference.layout
    if own.n_channels != wanted.n_channels:
        raise ValueError(
            f"{reference.name} has shape {reference.trials[0].shape} and {name} has shape "
            f"{series.trials[0].shape}. Pass the same channels, with time as the first axis."
        )
    order: slice | list[int] = slice(None)
    if own.names and wanted.names and _names_matter(own.names, wanted.names):
        order = column_order(name, own.names, wanted.names, f"{reference.name} has")
    factor = conversion_factor(name, own.units, wanted.units)
    trials = [trial[:, order] * factor for trial in series.trials]
    return replace(series, trials=trials, layout=replace(wanted, flat=own.flat))


def _names_matter(first: list[Any], second: list[Any]) -> bool:
    """A lone channel needs no name, and pandas' default column numbers are no names."""
    numbered = list(range(len(first))) in (first, second) and set(first) != set(second)
    return len(first) > 1 and first != second and not numbered
