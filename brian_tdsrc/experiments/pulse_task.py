"""The pulse task: one pulse trains the readout, the next makes every choice, and a third tests.

Only the 250 ms after each pulse have a target, so `tune`, which holds out the end of a series,
does not apply. The search here has its sampler and its kind of space. The pulse reaches the cells
unscaled, so a `Regressor` only describes each model, and is never fitted.
"""

import warnings
from typing import Any

import numpy as np

from .. import datasets, metrics
from ..arrays import FloatArray
from ..readout.moments import Moments
from ..readout.ridge import ALPHAS, solve, squared_errors
from ..readout.stack import lag_delays
from ..readout.weights import ReadoutWeights
from ..search.space import Space
from ..search.trials import Budget, run_trials
from .models import TUNING_SEED, changed, seeded

ONSET, PERIOD = 400, 1000  # samples of 1 ms
WIDTH, RESPONSE = 20, 250  # as `datasets.pulses` makes them
TRAINING, VALIDATION, TEST = (
    slice(end, end + RESPONSE) for end in range(ONSET + WIDTH, 3 * PERIOD, PERIOD)
)


class Responses:
    """A seeded model's reservoir, fed three noisy pulses. Calling it tests a readout."""

    def __init__(self, model: Any, seed: int, noise: float) -> None:
        pulses, target = datasets.pulses(
            TEST.stop, onset=ONSET, period=PERIOD, noise_std=noise, random_state=seed
        )
        self.model, self.target = model, target[:, None]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # may stay silent
            self.features = model.reservoir.fit_transform(pulses)

    def __call__(self, **changes: Any) -> dict[str, float]:
        return {"mse": metrics.mse(self.target[TEST], self.response(**changes))}

    def response(self, **changes: Any) -> FloatArray:
        """The answer to the test pulse, with these changes to the readout's settings."""
        return self.validated(**changes)[0].evaluate(self.features)[TEST]

    def validated(self, **changes: Any) -> tuple[ReadoutWeights, float]:
        """The fit to the first response whose ridge suits the second best, and its error there."""
        readout = self.model.get_params(deep=False) | changes
        delays = lag_delays(readout["n_lags"], readout["lag_step"], None)
        training, validation = (Moments(delays, readout["powers"]) for _ in range(2))
        for moments, rows in ((training, TRAINING), (validation, VALIDATION)):
            moments.add(self.features[: rows.stop], self.target[: rows.stop], skip=rows.start)
        candidates = solve(training, ALPHAS)
        errors = squared_errors(validation, candidates)
        return candidates[int(errors.argmin())], float(errors.min())


def searched(model: Any, space: Any, noise: float, n_trials: int) -> Any:
    """`model` with the reservoir that answers the second pulse best, on three networks."""

    def candidate(changes: dict[str, Any]) -> Any:
        return changed(model, reservoir=changed(model.reservoir, **changes))

    def loss_of(changes: dict[str, Any]) -> float:
        seeds = range(TUNING_SEED, TUNING_SEED + 3)
        runs = [Responses(seeded(candidate(changes), seed), seed, noise) for seed in seeds]
        # Errors span ten decades, so a mean of their logarithms would reward one lucky network.
        return np.log(np.mean([run.validated()[1] for run in runs]))

    ranges, budget = Space(space, model.reservoir), Budget(n_trials)
    trials = run_trials(lambda batch: list(map(loss_of, batch)), ranges, budget, TUNING_SEED)
    return candidate(min(trials, key=lambda trial: trial.loss).changes)
