"""Turn what users pass as a series, or as trials, into checked arrays."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]


def as_series(
    name: str, values: Any, n_channels: int | None = None, *, finite: bool = True
) -> FloatArray:
    """Return `values` as an array of shape ``(n_samples, n_channels)``, by default a finite one."""
    series = _as_floats(name, values)
    shape = series.shape
    if series.ndim not in (1, 2) or series.size == 0:
        raise ValueError(
            f"{name} has shape {shape}. Pass at least one sample, shaped (n_samples,) or "
            "(n_samples, n_channels)."
        )
    series = series.reshape(len(series), -1)
    if n_channels is not None and series.shape[1] != n_channels:
        raise ValueError(
            f"{name} has shape {shape}, but the model was fitted on shape (n_samples, "
            f"{n_channels}). Pass the same channels, with time as the first axis."
        )
    if finite:
        check_finite(name, series, "Fill the gap, or split the series there into a list of trials.")
    return series


def check_finite(name: str, series: FloatArray, remedy: str) -> None:
    """Refuse the first value of these rows that is NaN or infinite."""
    if not np.isfinite(series).all():
        row, channel = np.argwhere(~np.isfinite(series))[0]
        missing = np.isnan(series[row, channel])
        value, meaning = ("NaN", ", so a value is missing") if missing else ("infinity", "")
        raise ValueError(f"{name} holds {value} at row {row}, channel {channel}{meaning}. {remedy}")


def is_trials(values: Any) -> bool:
    """Whether `values` is several series: a list of arrays, or a 3-D array."""
    if isinstance(values, list | tuple):
        if not values:
            return False
        first = values[0]
        if isinstance(first, list | tuple):
            return len(first) > 0 and np.asarray(first[0]).ndim > 0
        return (first.ndim if hasattr(first, "ndim") else np.asarray(first).ndim) > 0
    return getattr(values, "ndim", 0) == 3


def _as_floats(name: str, values: Any) -> FloatArray:
    if values is None:
        raise ValueError(f"{name} is None. Pass a series, with time as the first axis.")
    if sparse.issparse(values):
        raise TypeError(f"{name} is a sparse matrix. Pass a dense one: {name}.toarray().")
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if array.dtype == object:
            array = np.where(pd.isna(array), np.nan, array)
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must hold real numbers only, with as many in every row ({error}). Move dates "
            "to the index, and pass trials of unequal length as a list of arrays."
        ) from None
