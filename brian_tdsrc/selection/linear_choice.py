"""Choose the best model that has no reservoir: on levels or on changes, with a season or none."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ..arrays import FloatArray
from ..pipeline.limits import MARGIN
from ..pipeline.linear import run_on
from ..pipeline.scaler import Scaler
from ..pipeline.settings import Settings
from ..pipeline.training import TrainingData
from .arguments import Request
from .holdout import SHORT_HORIZON
from .search import Scored, Search
from .seasons import likely_seasons

_MOST_LAGS = 36
_SAMPLES_A_LAG = 6
_MANY_INPUTS, _TOO_MANY_INPUTS = 300, 1500  # a regressor's channels, for one lag and for none
_FORECAST_SAMPLES = 5000  # shared among the origins
_PRECISION = 1e-5  # errors below this, in standard deviations, count as equal

# Penalties on the loss: a fixed part, and a part for each sample's share in the series. A model on
# changes follows any later shift of level, and one on levels fits a short series too easily.
_FOR_LEVELS = (0.03, 36)
_FOR_A_SEASON = (0.01, 4)
_FOR_KEEPING_EXTREMES = math.log(3)  # they must be foreseen that many times as well


def best_linear(data: TrainingData, request: Request, search: Search) -> tuple[Settings, float]:
    """The request's settings with the linear part that does best alone, and its loss.

    These models have few effective weights, so they are scored on all the training data, with a
    penalty for complexity. On a short series that is far less noisy than holding out its end.
    """
    if not request.given.passthrough and not request.free & {"difference", "hold_outliers"}:
        return request.given, math.inf
    n_lags = min(max(data.task.typical_length // _SAMPLES_A_LAG, 1), _MOST_LAGS)
    start = request.changed(request.given, {"linear_lags": n_lags, "hold_outliers": True})
    if not data.task.forecasts:
        if (n_inputs := data.task.inputs[0].shape[1]) > _MANY_INPUTS:
            start = request.changed(start, {"linear_lags": int(n_inputs <= _TOO_MANY_INPUTS)})
        return start, math.inf
    # A model with no linear part still borrows one, to decide on differences and outliers.
    borrowed = replace(start, linear_lags=start.linear_lags or n_lags)
    best = _best_form(data, request, borrowed, search)
    if "hold_outliers" in request.free and data.scaled(best.settings).weights is not None:
        keeping = _best_form(data, request, replace(borrowed, hold_outliers=False), search)
        best = _holding_or_keeping(data, best, keeping, search)
    chosen = replace(best.settings, linear_lags=start.linear_lags)
    margin = math.inf if grows(data, chosen) else MARGIN
    return request.changed(chosen, {"margin": margin}), best.loss


def grows(data: TrainingData, settings: Settings) -> bool:
    """Whether the series has not kept to the range of its first half, so no range can hold it."""
    series = max(data.scaled(settings).inputs, key=len)
    parts = series[: len(series) // 2 + 1], series
    early, whole = (np.ptp(np.quantile(part, [0.05, 0.95], axis=0), axis=0) for part in parts)
    return bool((whole > 1.25 * early).any())


def _best_form(data: TrainingData, request: Request, start: Settings, search: Search) -> Scored:
    seasons = [start.season]
    if "season" in request.free:
        longest = max(data.task.inputs, key=len)
        seasons += likely_seasons(data.scaled(start).preprocessing.apply(longest).levels)
    candidates = [
        request.changed(start, {"difference": difference, "season": season})
        for difference, season in product([True, False], seasons)
    ]
    first = max(map(data.linear_reach, candidates)) + 1
    return search.best("linear part", partial(_score, data, first, max(seasons)), candidates)


def _score(data: TrainingData, first: int, season: int, settings: Settings) -> Scored:
    """The mean logarithm of the error after one step, a short forecast and a long `season`."""
    scaled, trial = data.scaled(settings), int(data.task.lengths.argmax())
    n_samples, weights = len(scaled.inputs[trial]), scaled.row_weights[trial]
    rows = first + np.flatnonzero(weights[first - 1 :])
    if not (forecasts := _forecasts(data, settings, rows, max(season, SHORT_HORIZON))):
        return Scored(settings, np.inf)
    errors = scaled.forecast_errors(forecasts[1], [(trial, row) for row in forecasts[0]])
    parts = [
        data.residuals(settings)[trial][rows - 1] * scaled.error_units,
        errors[:, :SHORT_HORIZON],
    ]
    typical = [float(np.sqrt(np.mean(e**2))) for e in parts + [errors] * (season > SHORT_HORIZON)]
    loss = np.log(np.add(typical, _PRECISION)).mean()
    for applies, (fixed, shared) in [
        (not settings.difference, _FOR_LEVELS),
        (settings.season, _FOR_A_SEASON),
    ]:
        loss += bool(applies) * (fixed + shared / n_samples)
    return Scored(settings, float(loss), *typical[:2])


def _holding_or_keeping(
    data: TrainingData, holding: Scored, keeping: Scored, search: Search
) -> Scored:
    raw, rivals = max(data.task.inputs, key=len), {s.settings: s for s in (holding, keeping)}
    is_held = (data.scaled(holding.settings).preprocessing.apply(raw).levels != raw).any(axis=1)
    onsets = np.flatnonzero(is_held[1:] & ~is_held[:-1]) + 1
    onsets = onsets[onsets > max(map(data.linear_reach, rivals))]
    return rivals[search.best("outliers", partial(_at_extremes, data, onsets), rivals).settings]


def _at_extremes(data: TrainingData, rows: np.ndarray, settings: Settings) -> Scored:
    """How well the samples at these `rows` are foreseen, which a true outlier never is."""
    scaled, raw = data.scaled(settings), max(data.task.inputs, key=len)
    linear, prepared = data.linear(settings), scaled.preprocessing.apply(raw)
    assert linear is not None
    estimates = scaled.preprocessing.estimates(linear.evaluate(prepared.scaled), prepared.levels)
    errors = (estimates[rows - 1] - raw[rows]) / Scaler.of([raw]).scale_
    loss = np.log(np.abs(errors).max(axis=1, initial=0).sum() + _PRECISION)
    return Scored(settings, float(loss) + (not settings.hold_outliers) * _FOR_KEEPING_EXTREMES)


def _forecasts(
    data: TrainingData, settings: Settings, rows: np.ndarray, horizon: int
) -> tuple[np.ndarray, FloatArray] | None:
    """Evenly spread origins among `rows` of the longest trial, and the forecast from each."""
    series, linear = max(data.scaled(settings).inputs, key=len), data.linear(settings)
    if linear is None or len(rows) < 2:
        return None
    horizon = min(horizon, (len(series) - rows[0]) // 2)
    origins = rows[rows + horizon <= len(series)]
    origins = origins[:: len(origins) * min(horizon, 100) // _FORECAST_SAMPLES + 1]
    return origins, run_on(linear, series, origins, horizon)
