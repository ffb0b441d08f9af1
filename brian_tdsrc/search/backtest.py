"""Rolling-origin forecasts: how a model would have done from many points of a series."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, number, one_of, whole_number, within_limit
from ..pipeline.fitted import RunningPipeline
from ..pipeline.limits import OutOfRangeWarning, feedback_limits, held_in_range
from ..pipeline.scaler import Scaler
from ..series import Series

_FIRST_CHECK = 16  # steps, after which a forecast may first be given up
_TELLING_STRETCH = 64  # samples that two series do not share by chance

GrowingForecast = Iterator[FloatArray]  # at growing lengths, each computed only if asked for


def backtest(
    model: Any,
    series: Any,
    *,
    horizon: int,
    start: int | float | str | date = 0.8,
    origins: int | Sequence[int] | None = 10,
    refit: bool = True,
    give_up_at: float | None = None,
) -> pd.DataFrame:
    """Forecast from several origins in the later part of a series, and return every error.

    Each forecast sees all the samples before its origin, and none from there on.

    Parameters
    ----------
    model : Forecaster, an Ensemble of them, or a baseline
        The model to test. It is never changed.
    series : array of shape (n_samples,) or (n_samples, n_channels)
        The whole series, for training and testing.
    horizon : int
        The steps in each forecast.
    start : int, float or date
        The first origin, as a row, as a share of the series, or as a date such as "2024-05-23".
    origins : int, sequence of int, or None
        How many origins to space evenly from `start` on, or their rows. None takes every row.
    refit : bool
        Whether to fit a copy of `model` on the samples before the first origin. Pass False for a
        model that is fitted already, on nothing later than those.
    give_up_at : float, optional
        Give up each forecast at the first step whose error exceeds this, as `metrics.valid_time`
        measures it, in standard deviations of the samples before the first origin. That step and
        all later ones are NaN, so ``errors.groupby("origin").count()`` gives the valid times.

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
    layout = None
    if not one_of("refit", refit, [False, True]):
        check_is_fitted(model, msg="This %(name)s is not fitted. Fit it, or pass refit=True.")
        layout = getattr(_members(model)[0], "input_layout_", None)
    read = Series.read("series", series) if layout is None else layout.read("series", series)
    values, times = read.only_trial(), read.times[0]
    start = (
        _row_of(start, times)
        if isinstance(start, str | date | np.datetime64 | pd.Period)
        else start
    )
    rows = _origin_rows(len(values), whole_number("horizon", horizon), start, origins)
    n_errors = len(rows) * horizon * values.shape[1]
    within_limit("errors", n_errors, MAX_VALUES // 10, "Lower origins or horizon.")
    limit = None if give_up_at is None else number("give_up_at", give_up_at, low=0)
    if refit:
        model = clone(model).fit(values[: rows[0]])
    else:
        _check_first_origin(_members(model), values, rows[0])
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):  # errors show it
        errors = _errors(model, values, rows, horizon, limit) * read.unit_factor
    levels = [rows if times is None else times[rows], range(1, horizon + 1)]
    index = pd.MultiIndex.from_product(levels, names=["origin", "step"])
    return pd.DataFrame(errors.reshape(len(index), -1), index, read.layout.names)


def _members(model: Any) -> list[Any]:
    """The fitted models whose mean is the forecast."""
    return getattr(model, "members_", [model])


def _row_of(start: Any, times: pd.Index | None) -> int:
    """The first row at or after a date."""
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        with suppress(KeyError, TypeError, ValueError):
            label = pd.Timestamp(start) if isinstance(start, date) else start
            if 0 < (row := int(times.slice_locs(label)[0])) < len(times):
                return row
    raise ValueError(
        f"start must be a row, a share such as 0.8, or a date inside a dated series, not {start!r}."
    )


def _origin_rows(n_samples: int, horizon: int, start: Any, origins: Any) -> IntArray:
    last = n_samples - horizon
    if last < 1:
        raise ValueError(f"horizon is {horizon:,}, but series has {n_samples:,} samples. Lower it.")
    if np.iterable(origins):
        if not (rows := [whole_number("Each of origins", row, 1, last) for row in origins]):
            raise ValueError("origins is empty. Pass at least one row, or a count.")
        return np.unique(rows)
    first = round(number("start", start, 0, 1) * n_samples) if isinstance(start, float) else start
    if whole_number("start", first) > last:
        raise ValueError(
            f"horizon is {horizon:,}, but only {n_samples - first:,} samples follow the start. "
            "Lower horizon or start."
        )
    count = last - first + 1
    count = count if origins is None else min(whole_number("origins", origins), count)
    return np.linspace(first, last, count).round().astype(np.int64)


def _check_first_origin(fitted: list[Any], values: FloatArray, first: int) -> None:
    """Refuse an origin that lies in the training data, or too early for the models' lags."""
    if _has_seen(getattr(fitted[0], "history_", values[:0]), values, first):
        raise ValueError(
            f"model has seen row {first:,} of series, the first origin, in training. Move start or "
            "origins past its training data, or pass refit=True."
        )
    if first <= (washout := max(getattr(model, "washout_", 0) for model in fitted)):
        raise ValueError(
            f"The first origin is row {first:,}, but model needs more than {washout:,} samples "
            "before it. Raise start or origins."
        )


def _has_seen(history: FloatArray, values: FloatArray, row: int) -> bool:
    """Whether `history` holds this row of `values`, wherever each was cut from one recording."""
    shared = min(len(history), len(values))
    if shared and np.array_equal(history[:shared], values[:shared]):
        return row < shared
    stretch = values[max(row + 1 - _TELLING_STRETCH, 0) : row + 1].tobytes()
    return stretch in history.tobytes() and stretch not in values[:row].tobytes()  # not a repeat


def _n_known(model: Any, values: FloatArray) -> int:
    """The length of the model's training series if `values` start with it, and otherwise 0."""
    history = getattr(model, "history_", ())
    return len(history) if np.array_equal(history, values[: len(history)]) else 0


def _errors(
    model: Any, values: FloatArray, rows: IntArray, horizon: int, limit: float | None
) -> FloatArray:
    """The errors as ``[origin, step, channel]``, with NaN where a forecast was given up."""
    errors = np.full((len(rows), horizon, values.shape[1]), np.nan)
    scale = Scaler.of([values[: rows[0]]]).scale_

    def valid(errors: FloatArray) -> np.ndarray:
        if limit is None:
            return np.ones(len(errors), bool)
        return np.sqrt(np.mean((errors / scale) ** 2, axis=1)) <= limit

    if horizon == 1:  # one pass in open loop serves every origin
        missed = model.predict(values[: rows[-1]])[rows - 1].reshape(len(rows), -1) - values[rows]
        errors[valid(missed), 0] = missed[valid(missed)]
        return errors
    by_member = [_forecasts(each, values, rows, horizon, limit is None) for each in _members(model)]
    for row, kept, *growing in zip(rows, errors, *by_member, strict=True):
        for forecasts in zip(*growing, strict=False):
            missed = np.mean(forecasts, axis=0) - values[row : row + len(forecasts[0])]
            n_valid = np.append(valid(missed), False).argmin()
            kept[:n_valid] = missed[:n_valid]
            if n_valid < len(missed):
                break
    return errors


def _forecasts(
    model: Any, values: FloatArray, rows: IntArray, horizon: int, whole: bool
) -> Iterator[GrowingForecast]:
    """The forecast from each origin. A reservoir is fed each sample of `values` at most once."""
    if not hasattr(model, "pipeline_"):
        lengths = [horizon] if whole else _lengths(horizon, growth=4)  # each starts afresh
        for row in rows:
            yield (model.forecast(n, values[:row]).reshape(n, -1) for n in lengths)
        return
    pipeline = model.pipeline_.fastest()
    running = pipeline.resume(model.state_) if _n_known(model, values) else pipeline.start()
    lengths = [horizon] if whole or not running.simulation.resumes else _lengths(horizon, 1.2)
    for row in rows:
        if running.inputs.n_samples < row:
            running.feed(values[running.inputs.n_samples : row])
        yield _closed_loop(running.copy(), lengths)


def _lengths(horizon: int, growth: float) -> list[int]:
    """The lengths at which a forecast is checked."""
    lengths = [min(_FIRST_CHECK, horizon)]
    while lengths[-1] < horizon:
        lengths.append(min(max(round(growth * lengths[-1]), lengths[-1] + _FIRST_CHECK), horizon))
    return lengths


def _closed_loop(running: RunningPipeline, lengths: list[int]) -> GrowingForecast:
    """What `running.forecast` gives for each of `lengths`, with no step simulated twice."""
    pipeline, seen = running.pipeline, running.inputs.seen
    scaled = nothing = seen[:0]
    for length in lengths:
        feedback = feedback_limits(seen, length - len(scaled), pipeline.margin)
        more = running.simulation.run(nothing, pipeline.predictor, feedback).forecast
        scaled = np.vstack([scaled, held_in_range(more, seen, pipeline.margin)])
        yield pipeline.preprocessing.continued(scaled, running.inputs)
