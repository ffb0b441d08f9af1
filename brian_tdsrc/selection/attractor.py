"""Keep a long forecast of a clean series on its attractor.

Fitting on all the data makes a new closed loop, which validation has not seen. So the final model
runs one long forecast, and if that loses the range or the spread of the data, remedies are tried.
"""

import numpy as np

from ..arrays import FloatArray
from ..pipeline.limits import MARGIN, feedback_limits, widened
from ..pipeline.settings import Settings
from ..pipeline.training import Fit, Trainer
from ..readout.ridge import squared_errors
from .arguments import Change, Request
from .candidates import NOISY
from .search import Scored, Search
from .validation import too_costly

_STEPS = 1000  # the spread is taken over the second half of these
_TOLERANCE = 0.15  # in the logarithm of a channel's standard deviation


def steadied(trainer: Trainer, request: Request, settings: Settings, search: Search) -> Settings:
    """`settings`, or the nearest ones whose long forecast looks like the training data."""
    may_stray = trainer.task.forecasts and settings.correction > 0 and settings.margin < np.inf
    if not may_stray or "alpha" not in request.free:
        return settings
    fit = trainer.fit(settings)
    least_error = _training_error(fit)
    if least_error > NOISY / 2:  # the best forecast of a noisy series may well die down
        return settings
    usual = _usual_spreads(trainer.data.scaled(settings).inputs)

    def score(candidate: Settings) -> Scored:
        tried = fit if candidate == settings else trainer.fit(candidate)
        error = _training_error(tried)
        loss = np.inf if too_costly(error, least_error) else _straying(tried, usual)
        return Scored(candidate, loss, error)

    best = search.best("long forecast", score, [settings])
    for changes in _remedies(settings):
        if best.loss > 0:
            candidates = [request.changed(settings, change, thorough=True) for change in changes]
            best = search.best("long forecast", score, candidates, best)
    return best.settings


def _remedies(settings: Settings) -> list[list[Change]]:
    """Pairs of changes, the mildest first."""
    alpha, noise = settings.alpha, settings.training_noise
    return [
        *(
            [{"alpha": alpha * factor, "margin": margin} for margin in (MARGIN, 0.0)]
            for factor in (1, 10, 100, 1e4)
        ),
        *(
            [
                {"alpha": each, "training_noise": max(noise, more), "margin": 0.0}
                for each in (alpha, 3 * alpha)
            ]
            for more in (0.002, 0.02)
        ),
    ]


def _training_error(fit: Fit) -> float:
    weights = fit.pipeline.predictor.readout
    return float(np.sqrt(squared_errors(fit.readout.moments_, [weights]).mean()))


def _usual_spreads(trials: list[FloatArray]) -> FloatArray:
    """Each channel's typical standard deviation over as many samples as a forecast is judged on."""
    series, length = np.concatenate(trials)[-20 * _STEPS :], _STEPS // 2
    starts = range(0, max(len(series) - length, 0) + 1, length // 4)
    return np.median([series[start : start + length].std(axis=0) for start in starts], axis=0)


def _straying(fit: Fit, usual: FloatArray) -> float:
    """From 0, for a long forecast that has the range and the spread of the data, to 1."""
    assert fit.state is not None
    pipeline, seen = fit.pipeline, fit.state.inputs.seen
    feedback = feedback_limits(seen, _STEPS, pipeline.margin)
    simulation = pipeline.resume(fit.state).simulation
    forecast = simulation.run(seen[:0], pipeline.predictor, feedback).forecast
    low, high = widened(seen[0], seen[1], MARGIN)
    if not ((low <= forecast) & (forecast <= high)).all():
        return 1.0
    spreads = (forecast[_STEPS // 2 :].std(axis=0) + 1e-6) / (usual + 1e-6)
    return float(np.tanh(max(np.abs(np.log(spreads)).max() - _TOLERANCE, 0)) / 2)
