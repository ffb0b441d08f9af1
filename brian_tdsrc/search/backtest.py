"""Rolling-origin forecasts: how a model would have done from many points of a series."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, number, whole_number, within_limit
from ..pipeline.fitted import RunningPipeline
from ..pipeline.limits import OutOfRangeWarning
from ..pipeline.scaler import Scaler
from ..series import Series

_FIRST_TRY = 32  # steps, after which a forecast may be given up


def backtest(
    model: Any,
    series: Any,
    *,
    horizon: int,
    start: int | float = 0.8,
    origins: int | Sequence[int] | None = 10,
    refit: bool = True,
    give_up_at: float | None = None,
) -> pd.DataFrame:
    """Forecast from several origins in the later part of a series, and return every error.

    Each forecast sees all the samples before its origin, and none from there on.

    Parameters
    ----------
    model : Forecaster, an Ensemble of them, or a baseline
        It is never changed.
    series : array of shape (n_samples,) or (n_samples, n_channels)
    horizon : int
        The steps in each forecast.
    start : int or float
        The first origin, as a row or as a share of the series.
    origins : int, sequence of int, or None
        How many origins to space evenly from `start` on, or their rows. None takes every row.
    refit : bool
        Whether to fit a copy of `model` on the samples before the first origin. Pass False for a
        model that is fitted already, on nothing later than those.
    give_up_at : float, optional
        End each forecast at the first step whose error exceeds this, as in `metrics.valid_time`,
        in units of the standard deviations before the first origin.

    Returns
    -------
    pandas.DataFrame
        The forecast minus the truth, with a column for each channel. The index has the levels
        ``origin``, the label of the first row that is forecast, and ``step``, which counts from 1.

    Examples
    --------
    >>> from brian_tdsrc import baselines
    >>> errors = backtest(baselines.persistence(), np.arange(100.0), horizon=3)
    >>> errors.abs().groupby("step").mean()[0].round(6).tolist()
    [1.0, 2.0, 3.0]
    """
    if not hasattr(model, "forecast") or isinstance(model, type):
        raise TypeError(f"model must be a model like Forecaster(), not {model!r}.")
    layout = None if refit else getattr(model, "input_layout_", None)
    read = Series.read("series", series) if layout is None else layout.read("series", series)
    values, times = read.only_trial(), read.times[0]
    rows = _origin_rows(len(values), whole_number("horizon", horizon), start, origins)
    within_limit(
        "errors", len(rows) * horizon * values.shape[1], MAX_VALUES // 10, "Lower origins."
    )
    if refit:
        model = clone(model).fit(values[: rows[0]])
    limit = np.inf if give_up_at is None else number("give_up_at", give_up_at, low=0)
    if horizon == 1:
        errors = list(
            (model.predict(values[: rows[-1]])[rows - 1].reshape(len(rows), -1) - values[rows])[
                :, None
            ]
        )
    else:
        with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):  # errors show it
            errors = list(_errors(model, values, rows, horizon, limit))
    lengths = [len(each) for each in errors]
    labels = (pd.Index(rows) if times is None else times[rows]).repeat(lengths)
    steps = np.concatenate([np.arange(1, n + 1) for n in lengths])
    index = pd.MultiIndex.from_arrays([labels, steps], names=["origin", "step"])
    return pd.DataFrame(np.concatenate(errors) * read.unit_factor, index, read.layout.names)


def _origin_rows(n_samples: int, horizon: int, start: Any, origins: Any) -> IntArray:
    last = n_samples - horizon
    if np.iterable(origins):
        return np.unique(
            [whole_number("Each of origins", row, 1, last) for row in origins] or [last]
        )
    first = round(number("start", start, 0, 1) * n_samples) if isinstance(start, float) else start
    if whole_number("start", first) > last:
        raise ValueError(
            f"horizon is {horizon:,}, but only {n_samples - first:,} samples follow the start. "
            "Lower horizon or start."
        )
    count = last - first + 1
    count = count if origins is None else min(whole_number("origins", origins), count)
    return np.linspace(first, last, count).round().astype(np.int64)


def _errors(
    model: Any, values: FloatArray, rows: IntArray, horizon: int, limit: float
) -> Iterator[FloatArray]:
    scale = Scaler.of([values[: rows[0]]]).scale_
    running = _running(model, values[: rows[0]]) if hasattr(model, "pipeline_") else None
    for row in rows:
        if running and running.inputs.n_samples < row:
            running.feed(values[running.inputs.n_samples : row])
        # Most forecasts that are given up fail early, so each is tried at growing lengths.
        n_steps = horizon if np.isinf(limit) else min(_FIRST_TRY, horizon)
        while True:
            if running:
                forecast, _ = running.forecast(n_steps, "The series before the first origin")
            else:
                forecast = model.forecast(n_steps, values[:row]).reshape(n_steps, -1)
            errors = forecast - values[row : row + n_steps]
            failed = np.flatnonzero(~(np.mean((errors / scale) ** 2, axis=1) <= limit**2))
            if len(failed) or n_steps == horizon:
                yield errors[: failed[0] + 1] if len(failed) else errors
                break
            n_steps = min(4 * n_steps, horizon)


def _running(model: Any, before: FloatArray) -> RunningPipeline:
    """The model's pipeline, which is fed the series only once, and its training part not at all."""
    pipeline = model.pipeline_.fastest()
    is_known = np.array_equal(model.history_, before[: len(model.history_)])
    return pipeline.resume(model.state_) if is_known else pipeline.start()
