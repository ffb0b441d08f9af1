"""Choose the best model that has no reservoir: on levels or on changes, with a season or none."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from ..pipeline.limits import MARGIN, extremes
from ..pipeline.linear import find_season, run_on
from ..pipeline.settings import Settings
from ..pipeline.training import TrainingData
from .arguments import Request
from .search import Scored, Search

_MOST_LAGS = 36
_SAMPLES_A_LAG = 6
_MOST_INPUT_LAGS = 200  # of all of a regressor's input channels together
_HORIZON = 24
_MOST_ORIGINS = 200
_PRECISION = 1e-5  # errors below this, in standard deviations, count as equal


def best_linear(data: TrainingData, request: Request, search: Search) -> tuple[Settings, float]:
    """The request's settings with the linear part that does best alone, and its loss.

    These models have few effective weights, so they are scored on all the training data, with a
    penalty for complexity. On a short series that is far less noisy than holding out its end.
    """
    if not request.given.passthrough and "difference" not in request.free:
        return request.given, math.inf
    task, longest = data.task, max(data.task.inputs, key=len)
    most = _MOST_LAGS if task.forecasts else min(_MOST_INPUT_LAGS // longest.shape[1], _MOST_LAGS)
    n_lags = min(max(task.typical_length // _SAMPLES_A_LAG, 1), most)
    start = request.changed(request.given, {"linear_lags": n_lags})
    if not task.forecasts:
        return start, math.inf
    cleaned = data.scaled(request.given).preprocessing.apply(longest[-12_000:]).levels
    season = find_season(cleaned) if "season" in request.free else 0
    season *= 3 * season <= task.typical_length
    candidates = [
        request.changed(start, {"difference": difference, "season": period})
        for difference, period in product([True, False], [0, season])
    ]
    # With passthrough off, a linear model still decides whether to take differences.
    stand_ins = {replace(c, linear_lags=c.linear_lags or n_lags): c for c in candidates}
    first = max(map(data.linear_reach, stand_ins)) + 1
    best = search.best("linear part", lambda each: _score(data, each, first), stand_ins)
    chosen = stand_ins[best.settings]
    margin = math.inf if grows(data, chosen) else MARGIN
    return request.changed(chosen, {"margin": margin}), best.loss


def _score(data: TrainingData, settings: Settings, first: int) -> Scored:
    scaled, linear = data.scaled(settings), data.linear(settings)
    trial = int(data.task.lengths.argmax())
    series, weights = scaled.inputs[trial], scaled.row_weights[trial]
    horizon = min(_HORIZON, (len(series) - first) // 2)
    origins = np.arange(first, len(series) - horizon + 1)
    origins = origins[weights[origins - 1] > 0] if horizon > 0 else origins[:0]
    if linear is None or not len(origins):
        return Scored(settings, np.inf)
    residuals = data.residuals(settings)[trial][origins - 1] * scaled.error_units
    origins = origins[:: len(origins) // _MOST_ORIGINS + 1]
    errors = run_on(linear, series, origins, horizon) - series[origins[:, None] + range(horizon)]
    errors = (errors.cumsum(axis=1) if settings.difference else errors) * scaled.error_units
    one_step, forecast = (float(np.sqrt(np.mean(e**2))) for e in (residuals, errors))
    loss = np.log(np.add([one_step, forecast], _PRECISION)).mean()
    # A model on changes follows any later shift of level, so one on levels must clearly beat it.
    loss += (not settings.difference) * (0.03 + 1.5 * _HORIZON / len(series))
    loss += bool(settings.season) * (0.01 + 4 / len(series))
    return Scored(settings, float(loss), one_step, forecast)


def grows(data: TrainingData, settings: Settings) -> bool:
    """Whether the series has not kept to the range of its first half, so no range can hold it."""
    series = max(data.scaled(settings).inputs, key=len)
    early, whole = (np.ptp(extremes([x]), axis=0) for x in (series[: len(series) // 2 + 1], series))
    return bool((whole > 1.2 * early).any())
