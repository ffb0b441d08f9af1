"""Search a reservoir's parameters, on the training data alone."""

import copy
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..checks import whole_number
from ..estimators.forecaster import Forecaster
from ..estimators.regressor import Regressor
from ..parallel import using_cores
from ..selection.arguments import Request
from ..selection.choosing import Selection
from ..selection.search import Scored
from .space import Space, default_space
from .trials import Budget, run_trials

_MOST_AT_ONCE = 8  # trials on a GPU; with more, the search would learn little from earlier ones


def tune[Model: (Forecaster, Regressor)](
    model: Model,
    series: Any,
    y: Any = None,
    *,
    horizon: int | None = None,
    n_trials: int | None = 30,
    timeout: float | None = None,
    space: Mapping[str, Any] | None = None,
) -> Model:
    """Return a fitted copy of `model`, with the reservoir parameters that validate best.

    Each trial draws the reservoir anew from the same seed, and scores it on the last fifth of the
    data. The model's "auto" arguments are searched too; those of the readout reuse the trial's
    simulation. The first trial is the model as it stands, and its `random_state` fixes the search.

    Parameters
    ----------
    model : Forecaster or Regressor
        The model to start from. It is never changed.
    series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        The training series, or the input of a `Regressor`.
    y : array or list of arrays, optional
        The target, for a `Regressor`.
    horizon : int, optional
        How many steps of the closed loop count; 1 tunes for one-step prediction. By default,
        several of the series' time scales.
    n_trials : int or None
        The most trials to run. None goes on until `timeout`.
    timeout : float, optional
        Seconds, after which no further trial starts. The final choice and fit come on top.
    space : dict, optional
        Reservoir parameters, each with a range ``(low, high)`` or a list of values. By default,
        the input gains, the biases, the coupling and the time constants.

    Returns
    -------
    Forecaster or Regressor
        Its parameters are the chosen ones, and ``trials_`` is a table of all that were tried.

    Examples
    --------
    >>> from brian_tdsrc import ESN, datasets
    >>> model = tune(Forecaster(ESN(40), random_state=0), datasets.lorenz(1000), n_trials=3)
    >>> len(model.trials_)
    3
    """
    if not isinstance(model, Forecaster | Regressor):
        raise TypeError(f"model must be a Forecaster or a Regressor, not {model!r}.")
    if (y is None) != isinstance(model, Forecaster):
        raise TypeError("y is the target of a Regressor. Pass it for one, and for nothing else.")
    budget = Budget(n_trials, timeout)
    horizon = None if horizon is None else whole_number("horizon", horizon)

    data = (series,) if y is None else (series, y)
    reservoir, task, _ = model._problem(*data)
    request = Request.of(vars(model), reservoir)
    ranges = Space(default_space(reservoir) if space is None else space, reservoir)
    results: list[tuple[Scored, dict[str, Any]]] = []

    def losses_of(selection: Selection, first: Scored, batch: list[dict[str, Any]]) -> list[float]:
        settings = min(results, key=_loss)[0].settings if results else first.settings

        def tried(k: int) -> tuple[Scored, dict[str, Any]]:
            try:
                (own := copy.copy(selection)).use(clone(reservoir).set_params(**batch[k]))
                return own.vary(settings, len(results) + k), batch[k]
            except ValueError, FloatingPointError:  # silent, saturated or blown up
                return Scored(settings, np.inf), batch[k]

        results.extend(reservoir.side_by_side(tried, range(len(batch))))
        return [_loss(result) for result in results[-len(batch) :]]

    with using_cores(model.n_jobs):
        selection = Selection(request, task, reservoir, horizon, thorough=True)
        if (first := selection.choose()) is None:
            raise ValueError(
                "The reservoir cannot be tuned: the series is too short to judge it on, or "
                "correction is 0. Pass more data, or use fit."
            )
        selection.use(reservoir)  # which frees the features that were kept
        at_once = min(reservoir.at_once, _MOST_AT_ONCE)
        run_trials(partial(losses_of, selection, first), ranges, budget, task.noise_seed, at_once)
        best, changes = min(results, key=_loss)
        selection.use(reservoir.set_params(**changes))
        outcome = selection.finish(selection.choose(best.settings))
    chosen = {name: getattr(outcome.settings, name) for name in request.free}
    trials = pd.DataFrame(
        {"loss": scored.loss, **changed, **asdict(scored.settings)} for scored, changed in results
    )
    # The search sums its rows in parts. A plain fit can be repeated to the last bit.
    tuned = clone(model).set_params(reservoir=reservoir, **chosen).fit(*data)
    tuned.selection_results_, tuned.reservoir_gain_ = outcome.results, outcome.reservoir_gain
    tuned.trials_ = trials
    return tuned


def _loss(result: tuple[Scored, dict[str, Any]]) -> float:
    return result[0].loss
