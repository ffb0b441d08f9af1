"""The search loop: try reservoir parameters until the budget is spent."""

import math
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
    loss_of: Callable[[dict[str, Any]], float], space: Space, budget: Budget, seed: int
) -> list[Trial]:
    """Minimise ``loss_of(changes)`` with Optuna's TPE sampler, and return the trials in order.

    The first trial changes nothing, and always runs. A loss of NaN counts as infinite.
    """

    def tried(changes: dict[str, Any]) -> Trial:
        loss = float(loss_of(changes))
        bar.update()
        return Trial(math.inf if math.isnan(loss) else loss, changes)

    study = _quiet_study(seed)
    with progress_bar(None, "Tuning", total=budget.n_trials, unit="trial") as bar:
        # Optuna is not told of this trial: it samples jointly only what every trial has drawn.
        trials = [tried({})]
        while len(trials) != budget.n_trials and time.monotonic() < budget.deadline:
            drawn = study.ask(space.distributions)
            trials.append(tried(space.values(drawn.params)))
            study.tell(drawn, trials[-1].loss)
    return trials


def _quiet_study(seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
