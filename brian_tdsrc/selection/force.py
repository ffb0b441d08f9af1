"""The settings of a model that learns by FORCE. One run is all that it gets, so none is tried."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from ..pipeline.force import fit_by_force
from ..pipeline.settings import Settings
from ..pipeline.task import Task
from ..reservoirs.base import Reservoir
from ..reservoirs.suggestions import is_auto
from .arguments import FEATURE_BUDGET
from .candidates import time_scale
from .choosing import MAX_SAMPLES, Outcome
from .search import Search

_APPLY = ("n_lags", "lag_step", "delays", "powers", "window", "window_step", "margin")
_LAGS = 10


def fit_with_learning(arguments: Mapping[str, Any], task: Task, reservoir: Reservoir) -> Outcome:
    """Fit with the `arguments` that are given, and a fixed rule for those that are "auto"."""
    plain = asdict(Settings())
    given = {
        name: value
        for name, value in arguments.items()
        if name in plain and value is not None and not is_auto(value)
    }
    for name in sorted(given.keys() - _APPLY):
        if name == "alpha" or given[name] != plain[name]:
            remedy = "Use Force(alpha=...)" if name == "alpha" else "Leave it out"
            raise ValueError(f"{name} does not apply to a model that learns by FORCE. {remedy}.")
    n_lags = min(_LAGS, FEATURE_BUDGET // reservoir.n_outputs or 1)
    settings = replace(Settings(n_lags=n_lags), **given).checked()
    if settings.n_lags > 1 and not given.keys() & {"lag_step", "delays"}:
        # A target of weight 0 may be any number, and scaling replaces it.
        targets = task.scaled(False, False).targets if task.weights else task.targets
        target = max(targets or task.inputs, key=len)[-MAX_SAMPLES:]
        settings = replace(settings, lag_step=time_scale(target))
    fit, alpha = fit_by_force(arguments["learning"], settings, task, reservoir)
    settings = replace(settings, alpha=alpha)
    return Outcome(fit, settings, Search().table(settings), None)
