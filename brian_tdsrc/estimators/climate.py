"""Whether a long forecast keeps the range and the spread of the data, as the true system would."""

import numpy as np

from ..arrays import FloatArray
from ..engines.simulation import Simulation
from ..readout.delay_readout import DelayReadout
from ..readout.ridge import solve, squared_errors
from ..readout.weights import ReadoutWeights
from .limits import feedback_limits

_SAMPLES = 1000
NOISY = 0.25  # a series whose one-step error, in scaled units, is larger counts as noisy
_SMALL_ERROR = 0.03
_TOLERANCE = 0.2  # in the logarithm of a channel's spread
_OTHER_STRENGTHS = (3, 0.3, 10, 30, 100, 1e3, 1e4)


def determinism(one_step_error: float) -> float:
    """From 1 for a clean series to 0 for a noisy one, whose best forecast may well die down."""
    return float(np.clip(2 * np.log10(NOISY / (one_step_error + 1e-300)), 0, 1))


def too_costly(one_step_error: float, least_error: float) -> bool:
    """Whether a stronger ridge gives up too much of the next step, whatever it does for a loop."""
    return one_step_error > max(1.5 * least_error, _SMALL_ERROR)


def climate_error(
    start: Simulation, readout: ReadoutWeights, trials: list[FloatArray], margin: float
) -> float:
    """From 0, if a long forecast from `start` looks like the scaled `trials`, to 1."""
    bounds, feedback = feedback_limits(trials), feedback_limits(trials, _SAMPLES, margin)
    forecast = start.copy().run(trials[0][:0], readout, feedback).forecast
    if not ((bounds.low <= forecast) & (forecast <= bounds.high)).all():
        return 1.0
    usual = [np.concatenate(parts).std() for parts in zip(*(t.T for t in trials), strict=True)]
    spreads = (forecast[_SAMPLES // 2 :].std(axis=0) + 1e-6) / np.add(usual, 1e-6)
    return float(np.clip(np.abs(np.log(spreads)).max() - _TOLERANCE, 0, 1))


def steady_alpha(
    readout: DelayReadout, start: Simulation, trials: list[FloatArray], margin: float
) -> float:
    """The fitted ridge strength or, if its loop leaves the attractor, a nearby one that stays.

    Refitting on all the data makes a new loop, which validation has not seen.
    """

    def error_of(weights: ReadoutWeights) -> float:
        return float(np.sqrt(squared_errors(readout.moments_, [weights]).mean()))

    error = error_of(readout.weights_)
    if determinism(error) and climate_error(start, readout.weights_, trials, margin):
        alphas = [readout.alpha_ * factor for factor in _OTHER_STRENGTHS]
        others = solve(readout.moments_, alphas, lag_decay=readout.lag_decay)
        for alpha, weights in zip(alphas, others, strict=True):
            if too_costly(error_of(weights), error):
                break
            if not climate_error(start, weights, trials, margin):
                return alpha
    return readout.alpha_
