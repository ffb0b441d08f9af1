"""The models that an experiment compares: each is tuned once, and then drawn anew for each seed."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd
from brian2 import Quantity, ms, nS, pA
from joblib import delayed
from sklearn.base import clone

from ..parallel import using_cores, worker_processes
from ..progress import progress_bar
from ..search.tune import tune

Models = dict[str, Any]  # unfitted, by name
Searches = Mapping[str, tuple[Any, Any]]  # by name, a model and the space of its reservoir, or None

RESERVOIR_ALONE: dict[str, Any] = {"passthrough": False}
TUNING_SEED = 1000  # no result is reported on the network that the search saw

# Short samples let the cells and the filter remember earlier ones, which SRC has to rely on.
PLAIN_SPACE = {
    "sample_duration": [duration * ms for duration in (2, 5, 10, 20, 50, 100)],
    "filter_tau": (1 * ms, 40 * ms),
    "input_scale": (100 * pA, 1500 * pA),
    "bias": (100 * pA, 800 * pA),
    "bias_spread": (200 * pA, 1400 * pA),
    "coupling": (0.01 * nS, 10 * nS),
}
ESN_SPACE = {
    "spectral_radius": (0.02, 1.5),
    "leak_rate": (0.1, 1.0),
    "input_scaling": (0.02, 2.0),
    "bias_scaling": (0.1, 2.0),
}


def changed(model: Any, **parameters: Any) -> Any:
    """An unfitted copy with other parameters, named as for `set_params`."""
    return clone(model).set_params(**parameters)


def seeded(model: Any, seed: int, engine: str = "fused") -> Any:
    """A copy with the wiring of this seed. Only a spiking reservoir has a choice of engine."""
    given = {"random_state": seed, "engine": engine}
    endings = {name: name.split("__")[-1] for name in model.get_params()}
    return changed(model, **{name: given[end] for name, end in endings.items() if end in given})


def tuned(model: Any, space: Any, data: tuple[Any, ...], **options: Any) -> Any:
    """A copy with every choice made on `data`, by `tune` with these `options`.

    With no `space` it keeps its reservoir, and makes only its own automatic choices.
    """
    model = seeded(model, TUNING_SEED)
    model = model.fit(*data) if space is None else tune(model, *data, space=space, **options)
    settings = asdict(model.settings_)
    return changed(model, **{name: settings[name] for name in settings.keys() & model.get_params()})


def tune_all(searches: Searches, search: Callable[..., Any] = tuned, **options: Any) -> Models:
    """Run equal searches side by side, each on one thread, so that any machine chooses alike."""

    def job(model: Any, space: Any) -> Any:
        with using_cores(1):
            return search(model, space, **options)

    workers = worker_processes(-1, return_as="generator")
    finished = workers(delayed(job)(*each) for each in searches.values())
    return dict(zip(searches, progress_bar(finished, "Tuning", total=len(searches)), strict=True))


def settings_table(models: Models) -> pd.DataFrame:
    """One row for each tuned model, with all that is needed to make it again."""
    left_out = ("reservoir", "neuron", "engine", "random_state", "n_jobs")
    return pd.DataFrame(
        {"model": label}
        | {
            name: f"{value!s}" if isinstance(value, Quantity) else value
            for name, value in (model.reservoir.get_params(False) | model.get_params(False)).items()
            if name not in left_out and value is not None
        }
        for label, model in models.items()
    )
