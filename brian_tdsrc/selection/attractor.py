"""Keep a long forecast of a clean series on its attractor.

Fitting on all the data makes a new closed loop, which validation has not seen. So the final model
runs one long forecast, and if that loses the range or the spread of the data, remedies are tried.
"""

from itertools import product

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
_GRADES = 10  # of straying


def steadied(trainer: Trainer, request: Request, settings: Settings, search: Search) -> Settings:
    """`settings`, or the nearest ones whose long forecast looks like the training data."""
    may_stray = trainer.task.forecasts and settings.correction > 0 and settings.margin < np.inf
    if not may_stray or not request.free & {"alpha", "margin"}:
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
        return Scored(candidate, loss)

    best = search.best("long forecast", score, [settings])
    remedies = (request.changed(settings, change, thorough=True) for change in _remedies(settings))
    untried = list(dict.fromkeys([settings, *remedies]))[1:]
    while best.loss > 0 and untried:  # in pairs, so that the result is the same on any machine
        best, untried = search.best("long forecast", score, untried[:2], best), untried[2:]
    return best.settings


def _remedies(settings: Settings) -> list[Change]:
    """A stronger ridge, feedback held inside the data's range, and noise; the mildest first."""
    alpha, noise = settings.alpha, settings.training_noise
    ridges = product((1, 10, 100, 1e4), (MARGIN, 0.0))
    noises = product((max(noise, 0.002), max(noise, 0.02)), (1, 3))
    return [
        *({"alpha": alpha * factor, "margin": margin} for factor, margin in ridges),
        *({"alpha": alpha * f, "margin": 0.0, "training_noise": level} for level, f in noises),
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
    excess = np.tanh(max(np.abs(np.log(spreads)).max() - _TOLERANCE, 0))
    # A remedy costs accuracy, so it must not win by a hair. In a tie the milder one is kept.
    return float(np.ceil(excess * _GRADES) / _GRADES / 2)
