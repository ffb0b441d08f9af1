"""Choose the "auto" settings of a `Classifier`, by leaving out each training trial in turn."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..pipeline.settings import Settings
from ..pipeline.task import Task, with_noise
from ..pipeline.trial_means import TrialMeans
from ..readout.ridge import ALPHAS
from ..spiking.spikes import Spikes
from .arguments import FEATURE_BUDGET, Change, Request
from .search import Scored, Search

_N_LAGS = 5
_POOLINGS = ("mean", 2, 3, 4, 6, "end")
_HANDICAP = 1.05  # on the loss of any pooling but the mean, which every back end can run
_MAX_TRIALS = 500  # on which settings are chosen; more would only make the choice slower
_WEAKEST = 0.99e-6  # with a weaker ridge, leaving out one of a few trials tells little


def ridge_strengths(request: Request) -> list[float]:
    return ALPHAS[ALPHAS > _WEAKEST].tolist() if "alpha" in request.free else [request.given.alpha]


def best_for_trials(request: Request, task: Task, reservoir: Any, search: Search) -> Settings:
    """The settings with the least error. `task` has a target and a weight a trial.

    Its inputs are scaled signals, or else `Spikes` on which `reservoir` has been fitted.
    """
    picked = np.random.default_rng(task.noise_seed).permutation(len(task.inputs))[:_MAX_TRIALS]
    trials: list[Any] = [task.inputs[k] for k in picked]
    targets, weights = np.array(task.targets)[picked], np.array(task.weights)[picked]
    if are_spikes := isinstance(trials[0], Spikes):
        lengths = [trial.duration_ / float(reservoir.sample_duration) for trial in trials]
    else:
        trials = with_noise(trials, request.given.training_noise, task.noise_seed)
        lengths = list(map(len, trials))
    length = int(np.median(lengths))

    def varied(settings: Settings, changes: list[Change]) -> list[Settings]:
        return list(dict.fromkeys(request.changed(settings, c, thorough=True) for c in changes))

    def score(means: dict[Any, TrialMeans], settings: Settings) -> Scored:
        alphas = ridge_strengths(request)
        fit = means[settings.pooling].fit(settings, targets, weights / weights.mean(), alphas)
        handicap = 1 if settings.pooling == "mean" else _HANDICAP
        return Scored(replace(settings, alpha=fit.alpha), fit.loss * handicap)

    sizes = [(1, 1), (3, max(length // 32, 1)), (6, max(length // 12, 1))]
    windows = varied(request.given, [{"window": size, "window_step": n} for size, n in sizes])
    n_lags = _N_LAGS if "n_lags" in request.free else request.given.n_lags
    # Lags that divide a trial evenly let the readout weigh each of its parts separately.
    steps, all_powers = [max(length // n_lags, 1), 1], [(1,), reservoir.suggestions.gentle_powers]
    readouts: list[Change] = [
        {"n_lags": n_lags, "powers": powers, "lag_step": step, "lag_decay": decay}
        for powers, step, decay in product(all_powers, steps, [1.0, 0.3])
    ]
    readouts += [
        {"n_lags": 1, "powers": powers, "pooling": pooling}
        for pooling, powers in product(_POOLINGS, all_powers)
    ]
    best = None
    for window in windows:  # only a window costs a simulation
        candidates = varied(window, readouts)
        budget = max(FEATURE_BUDGET, candidates[0].n_features(reservoir))
        candidates = [each for each in candidates if each.n_features(reservoir) <= budget]
        if len(windows) == len(candidates) == 1:
            return candidates[0]
        poolings = dict.fromkeys(each.pooling for each in candidates)
        drawn = reservoir if are_spikes else window.drawn(reservoir, trials)
        wanted = [_covering([c for c in candidates if c.pooling == each]) for each in poolings]
        drawn = drawn.fastest(keeps_gpu=True)
        gathered = TrialMeans.gather(drawn, wanted, trials, task.washout or 0)
        means = dict(zip(poolings, gathered, strict=True))
        best = search.best("window and readout", partial(score, means), candidates, best)
    assert best is not None
    return best.settings


def _covering(candidates: list[Settings]) -> Settings:
    """Settings with the delays and the powers of all of these."""
    return replace(
        candidates[0],
        delays=tuple({int(d) for c in candidates for d in c.readout_delays}),
        powers=tuple(sorted({power for c in candidates for power in c.powers})),
    )
