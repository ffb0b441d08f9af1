"""Choose the "auto" settings of a `Classifier`, by leaving out each training trial in turn."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from ..pipeline.settings import Settings
from ..pipeline.task import Task, with_noise
from ..pipeline.trial_means import TrialMeans
from ..readout.ridge import ALPHAS
from ..reservoirs.base import Reservoir
from .arguments import Change, Request
from .search import Scored, Search

_N_LAGS = 5
_MAX_TRIALS = 500  # on which settings are chosen; more would only make the choice slower
_WEAKEST = 0.99e-6  # with a weaker ridge, leaving out one of a few trials tells little


def ridge_strengths(request: Request) -> list[float]:
    return ALPHAS[ALPHAS > _WEAKEST].tolist() if "alpha" in request.free else [request.given.alpha]


def best_for_trials(request: Request, task: Task, reservoir: Reservoir, search: Search) -> Settings:
    """The settings with the least error. `task` is scaled, with a target and a weight a trial."""
    picked = np.random.default_rng(task.noise_seed).permutation(len(task.inputs))[:_MAX_TRIALS]
    trials = [task.inputs[k] for k in picked]
    trials = with_noise(trials, request.given.training_noise, task.noise_seed)
    targets, weights = np.array(task.targets)[picked], np.array(task.weights)[picked]
    length = int(np.median([len(trial) for trial in trials]))

    def varied(settings: Settings, changes: list[Change]) -> list[Settings]:
        return list(dict.fromkeys(request.changed(settings, c, thorough=True) for c in changes))

    def score(means: TrialMeans, settings: Settings) -> Scored:
        fit = means.fit(settings, targets, weights / weights.mean(), ridge_strengths(request))
        return Scored(replace(settings, alpha=fit.alpha), fit.loss)

    sizes = [(1, 1), (3, max(length // 32, 1)), (6, max(length // 12, 1))]
    windows = varied(request.given, [{"window": size, "window_step": n} for size, n in sizes])
    n_lags = _N_LAGS if "n_lags" in request.free else request.given.n_lags
    # Lags that divide a trial evenly let the readout weigh each of its parts separately.
    steps, gentle = [max(length // n_lags, 1), 1], reservoir.suggestions.gentle_powers
    readouts = [
        {"n_lags": n_lags, "powers": powers, "lag_step": step, "lag_decay": decay}
        for powers, step, decay in product([(1,), gentle], steps, [1.0, 0.3])
    ]
    best = None
    for window in windows:  # only a window costs a simulation
        candidates = varied(window, readouts)
        if len(windows) == len(candidates) == 1:
            return candidates[0]
        all_of_them = replace(
            window,
            delays=tuple({int(d) for c in candidates for d in c.readout_delays}),
            powers=tuple(sorted({power for c in candidates for power in c.powers})),
        )
        drawn = window.drawn(reservoir, trials[0].shape[1]).fastest()
        means = TrialMeans.gather(drawn, all_of_them, trials, task.washout or 0)
        best = search.best("window and readout", partial(score, means), candidates, best)
    assert best is not None
    return best.settings
