"""The search loop: try reservoir parameters until the budget is spent."""

import math
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import optuna

from ..checks import number, whole_number
from ..progress import progress_bar
from .space import Space

_RANDOM_TRIALS = 5  # before the sampler starts to learn from the losses


class Trial(NamedTuple):
    """Changes to the reservoir's parameters, and the loss that they gave."""

    loss: float
    changes: dict[str, Any]


class Budget:
    """A limit on a search's trials, on its seconds from now, or on both."""

    def __init__(self, n_trials: int | None, timeout: float | None = None) -> None:
        if n_trials is None and timeout is None:
            raise ValueError("The search needs a budget. Pass n_trials or timeout.")
        self.n_trials = None if n_trials is None else whole_number("n_trials", n_trials)
        seconds = math.inf if timeout is None else number("timeout", timeout, 0, above=True)
        self.deadline = time.monotonic() + seconds


def run_trials(
    losses_of: Callable[[list[dict[str, Any]]], list[float]],
    space: Space,
    budget: Budget,
    seed: int,
    at_once: int = 1,
) -> list[Trial]:
    """Minimise a loss with Optuna's TPE sampler, and return the trials in order.

    `losses_of` gets the changes of up to `at_once` trials at a time. The first trial changes
    nothing, and always runs. A loss of NaN counts as infinite.
    """

    def tried(batch: list[dict[str, Any]]) -> list[Trial]:
        losses = [math.inf if math.isnan(loss) else float(loss) for loss in losses_of(batch)]
        bar.update(len(batch))
        return list(map(Trial, losses, batch, strict=True))

    study, n_trials = _quiet_study(seed), budget.n_trials or sys.maxsize
    with progress_bar(None, "Tuning", total=budget.n_trials, unit="trial") as bar:
        # Optuna is not told of this trial: it samples jointly only what every trial has drawn.
        trials = tried([{}])
        while len(trials) < n_trials and time.monotonic() < budget.deadline:
            size = min(at_once, n_trials - len(trials))
            drawn = [study.ask(space.distributions) for _ in range(size)]
            trials += tried([space.values(each.params) for each in drawn])
            for each, trial in zip(drawn, trials[-size:], strict=True):
                study.tell(each, trial.loss)
    return trials


def _quiet_study(seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
