"""Score settings on the last fifth of the training data, in open and in closed loop."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ..arrays import FloatArray
from ..parallel import Memo
from ..pipeline.limits import MARGIN, feedback_limits, widened
from ..pipeline.linear import run_on
from ..pipeline.settings import Settings
from ..pipeline.training import Trainer
from ..readout.predictor import Predictor
from ..readout.ridge import ALPHAS, solve, squared_errors
from ..readout.weights import ReadoutWeights
from .holdout import Start
from .search import Scored

_STRENGTHS_TESTED = 3
_STRENGTHS_APART = 4  # places in `ALPHAS`
_SHARES = (1.0, 0.5)  # of the readout's correction
_SMALL_ERROR = 0.03
_TINY = 1e-7  # errors below this, in standard deviations, count as equal


class Validation:
    """Scores settings with one trainer, and chooses their ridge strength as it does so.

    The loss is the logarithm of the one-step error. If the closed loop is tested, it is the mean
    of that and of the logarithm of the forecasts' error.
    """

    def __init__(self, trainer: Trainer, free: frozenset[str]) -> None:
        self.trainer, self.free, self._readouts = trainer, free, Memo(2)
        self.test_loop(0, [])

    def test_loop(self, horizon: int, starts: list[Start]) -> None:
        """From now on, also score forecasts of `horizon` steps from each (trial, row)."""
        self.horizon, self.starts = horizon, starts

    def one_step_error(self, settings: Settings) -> float:
        """The least error that any ridge strength gives."""
        return float(self._solved(settings)[2].min())

    def score(self, settings: Settings) -> Scored:
        """`settings` with their best ridge strength, and the best share of their correction.

        A stronger ridge keeps long forecasts stable, but makes the next step less accurate. So the
        closed loop is tried at the strength that is best for one step, and at some stronger ones.
        """
        variants, readouts, errors = self._solved(settings)
        first, best = int(errors.argmin()), Scored(settings, np.inf)
        stride = _STRENGTHS_APART * len({variant.correction for variant in variants})
        for k in range(first, -1, -stride)[:_STRENGTHS_TESTED]:
            if too_costly(errors[k], errors[first]):
                break
            predictor = self.trainer.pipeline(variants[k], readouts[k]).predictor
            loop = partial(self._closed_loop, variants[k], predictor)
            forecasts = self.trainer.reservoir.side_by_side(loop, self.starts)
            scored = self._scored(variants[k], errors[k], forecasts)
            if k != first and not scored.loss < best.loss:
                break
            best = scored
        return best

    def score_linear_part(self, settings: Settings) -> Scored:
        """The score of the linear part alone, which needs no simulation."""
        data, linear = self.trainer.data.scaled(settings), self.trainer.data.linear(settings)
        parts = self.trainer.data.residuals(settings), data.row_weights
        residuals, weights = (
            np.concatenate([rows[cut:] for rows, cut in zip(part, self.trainer.cuts, strict=True)])
            for part in parts
        )
        squares = np.average((residuals * data.error_units) ** 2, axis=0, weights=weights + 1e-300)

        def loop(trial: int, row: int) -> FloatArray:
            if linear is None:
                return np.zeros((self.horizon, len(squares)))
            return run_on(linear, data.inputs[trial], np.array([row]), self.horizon)[0]

        error, forecasts = np.sqrt(squares.mean()) + _TINY, [loop(*at) for at in self.starts]
        return self._scored(replace(settings, correction=0.0), error, forecasts)

    def _solved(
        self, settings: Settings
    ) -> tuple[list[Settings], list[ReadoutWeights], FloatArray]:
        """The variants of `settings`, strongest ridge first, with their readouts and errors."""

        def solved() -> tuple[list[Settings], list[ReadoutWeights], FloatArray]:
            alphas: Sequence[float] = ALPHAS.tolist() if "alpha" in self.free else [settings.alpha]
            may_shrink = "correction" in self.free and settings.linear_lags > 1
            shares = _SHARES if may_shrink else [settings.correction]
            training = self.trainer.moments(settings)[0]
            held_out = self.trainer.moments(replace(settings, training_noise=0.0))[1]
            full = solve(training, alphas, lag_decay=settings.lag_decay)
            readouts = [weights.times(share) for weights, share in product(full, shares)]
            variants = [
                replace(settings, alpha=a, correction=c) for a, c in product(alphas, shares)
            ]
            units = self.trainer.data.scaled(settings).error_units
            squares = squared_errors(held_out, readouts) * units**2
            return variants, readouts, np.sqrt(squares.mean(axis=1)) + _TINY

        return self._readouts.get(settings, solved)

    def _scored(self, settings: Settings, error: float, forecasts: list[FloatArray]) -> Scored:
        if not self.starts:
            return Scored(settings, float(np.log(error)), float(error))
        data, horizon = self.trainer.data.scaled(settings), self.horizon
        seen = data.preprocessing.trained_range
        held = np.clip(forecasts, *widened(seen[0], seen[1], max(settings.margin, MARGIN)))
        errors = data.forecast_errors(held, self.starts)
        # Each step counts by the error so far, so a forecast gains by staying close for longer.
        so_far = np.cumsum(np.mean(errors**2, axis=2), axis=1) / np.arange(1, horizon + 1)
        typical = np.nan_to_num(np.log(np.sqrt(so_far) + _TINY).mean(), nan=np.inf)
        return Scored(settings, float(np.log(error) + typical) / 2, float(error), np.exp(typical))

    def _closed_loop(
        self, settings: Settings, predictor: Predictor, start: tuple[int, int]
    ) -> FloatArray:
        """The scaled forecast from a `start`: a trial, and how many of its samples come before."""
        data, (trial, row) = self.trainer.data.scaled(settings), start
        feedback = feedback_limits(data.preprocessing.trained_range, self.horizon, settings.margin)
        simulation, first = self.trainer.simulation_at(settings, trial, row), row
        if simulation is None:  # an engine that cannot resume starts from rest, a little earlier
            pipeline = self.trainer.pipeline(settings, predictor.readout)
            simulation = pipeline.start().simulation
            first = max(row - pipeline.reach - pipeline.reservoir.settling_samples - 1, 0)
        return simulation.run(data.inputs[trial][first:row], predictor, feedback).forecast


def too_costly(one_step_error: float, least_error: float) -> bool:
    """Whether a remedy gives up too much of the next step, whatever it does for a closed loop.

    The error may grow by half, or to 3% of the standard deviation.
    """
    return one_step_error > max(1.5 * least_error, _SMALL_ERROR)
