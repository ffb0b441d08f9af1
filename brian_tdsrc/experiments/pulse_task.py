"""The pulse task: one pulse trains the readout, the next makes every choice, and a third tests.

Only the 250 ms after each pulse have a target, so `tune`, which holds out the end of a series,
does not apply. The search here has its sampler and its kind of space.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import datasets, metrics
from ..arrays import FloatArray
from ..readout.ridge import ALPHAS, solve, squared_errors
from ..readout.weights import ReadoutWeights
from ..search.space import Space
from ..search.trials import Budget, run_trials
from .arms import TUNING_SEED, Arm
from .closed_loop import features_of

ONSET, PERIOD = 400, 1000  # samples of 1 ms
WIDTH, RESPONSE = 20, 250  # as `datasets.pulses` makes them
TRAINING, VALIDATION, TEST = (
    slice(end, end + RESPONSE) for end in range(ONSET + WIDTH, 3 * PERIOD, PERIOD)
)


class Responses:
    """One seed of an arm, fed three noisy pulses. Calling it tests a readout."""

    def __init__(self, arm: Arm, noise: float, seed: int, engine: str = "fused") -> None:
        pulses, target = datasets.pulses(
            TEST.stop, onset=ONSET, period=PERIOD, noise_std=noise, random_state=seed
        )
        self.settings, self.target = arm.settings, target[:, None]
        simulation = arm.reservoir(seed, engine).fit(pulses).start()
        self.features = features_of(simulation, pulses[:, None])

    def __call__(self, **changes: Any) -> dict[str, float]:
        return {"mse": metrics.mse(self.target[TEST], self.response(**changes))}

    def response(self, **changes: Any) -> FloatArray:
        """The answer to the test pulse, with these changes to the readout's settings."""
        return self.validated(**changes)[0].evaluate(self.features)[TEST]

    def validated(self, **changes: Any) -> tuple[ReadoutWeights, float]:
        """The fit to the first response whose ridge suits the second best, and its error there."""
        readout = replace(self.settings, **changes).readout()
        training, validation = readout.new_moments(), readout.new_moments()
        for moments, rows in ((training, TRAINING), (validation, VALIDATION)):
            moments.add(self.features[: rows.stop], self.target[: rows.stop], skip=rows.start)
        candidates = solve(training, ALPHAS)
        errors = squared_errors(validation, candidates)
        return candidates[int(errors.argmin())], float(errors.min())


def searched(arm: Arm, noise: float, n_trials: int) -> Arm:
    """`arm` with the reservoir that answers the second pulse best, on three networks."""
    assert arm.space is not None
    space = Space(arm.space, arm.model.reservoir)

    def changed(changes: dict[str, Any]) -> Arm:
        return arm.changed(**{f"reservoir__{name}": changes[name] for name in changes})

    def loss_of(changes: dict[str, Any]) -> float:
        seeds = range(TUNING_SEED, TUNING_SEED + 3)
        errors = [Responses(changed(changes), noise, seed).validated()[1] for seed in seeds]
        # Errors span ten decades, so a mean of their logarithms would reward one lucky network.
        return np.log(np.mean(errors))

    trials = run_trials(loss_of, space, Budget(n_trials), TUNING_SEED)
    return changed(min(trials, key=lambda trial: trial.loss).changes)
