"""The comparison of the noisy echo state paper (Wang, Zhao, Zheng and Li), one step ahead."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import baselines, metrics
from ..arrays import FloatArray
from ..estimators.forecaster import Forecaster
from ..plot import style
from ..reservoirs.esn import ESN
from ..reservoirs.spiking import SpikingReservoir
from ..search.backtest import backtest
from . import drawing
from .models import RESERVOIR_ALONE, Models, tune_all
from .study import Result, Study, summarised

N_SEEDS = 3
N_UNITS, WINDOW, LEAK_RATE = 1024, 50, 0.85
WASHOUT = 100
N_SHOWN = 12
VARIANTS: dict[str, dict[str, Any]] = {
    "ESN": {},
    "ESN-N": {"noise_mean": 5e-3, "noise_std": 2.5e-5**0.5},
    "CSESN": {"compression": 0.5},
    "CSESN-N": {"compression": 0.5, "noise_mean": 1e-3, "noise_std": 1e-5**0.5},
}
SPACE = {"spectral_radius": (0.02, 1.2), "input_scaling": (0.002, 1.0), "bias_scaling": (0.1, 2.0)}
_ERRORS = (metrics.mae, metrics.mse, metrics.sae)
_TUNING_SAMPLES = 6000
_EPOCHS = 30  # of back-propagation on the longest series; shorter ones get as many updates


def compare(study: Study, series: Sequence[FloatArray], n_tested: int, name: str) -> Result:
    """Fit each model to all of `series` at once, and test it on the last `n_tested` of each."""
    trials = [normalised(trial, n_tested) for trial in series]
    training = [trial[:-n_tested] for trial in trials]
    tuned = tuned_models(study, training)
    n_epochs = _EPOCHS * study.effort.max_samples // sum(map(len, training)) + 1
    mlp = baselines.mlp(WINDOW).set_params(regressor__max_iter=n_epochs)
    models = tuned | {"Back-propagation": mlp, "Persistence": baselines.persistence()}
    truth = np.concatenate([trial[-n_tested:] for trial in trials])

    def score(model: Any, seed: int) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            predicted = truth + one_step_errors(model.fit(training), trials, n_tested)
        errors = {each.__name__: each(truth, predicted) for each in _ERRORS}
        return errors | {"first": predicted[:N_SHOWN]}

    table = study.sweep(score, models, N_SEEDS)
    shown = table.pop("first")[table["seed"] == 0].set_axis(list(models))

    figure, panels = drawing.figure("AB", (11, 4))
    drawing.dots(panels["A"], table, "model", "mae")
    panels["A"].set_xlabel("MAE (training ranges)")
    if table["mae"].max() > 10 * table["mae"].min():
        panels["A"].set_xscale("log")
    drawing.title(panels["A"], f"A  One step ahead, {len(truth):,} test points")
    ax, steps = panels["B"], np.arange(1, N_SHOWN + 1)
    ax.plot(steps, truth[:N_SHOWN], label="Truth", **drawing.TRUTH)
    for model in ("ESN", "CSESN-N", "Back-propagation", "Improved"):
        ax.plot(steps, shown[model], label=model, **drawing.line_look(model))
    ax.set(xlabel="Test step", ylabel=f"{style.literal(name)} (training ranges)")
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    drawing.title(ax, "B  The first predictions of seed 0")
    summary = summarised(table, ["model"], ["mae", "mse", "sae"])
    return Result(figure, table, summary, tuned)


def normalised(series: FloatArray, n_tested: int) -> FloatArray:
    """Scaled so that the training part runs from 0 to 1."""
    training = series[:-n_tested]
    return (series - training.min()) / np.ptp(training)


def tuned_models(study: Study, training: list[FloatArray]) -> Models:
    """The paper's four networks, one without the window, and our default spiking reservoir."""
    alone: dict[str, Any] = RESERVOIR_ALONE | {"washout": WASHOUT}

    def network(window: int, **variant: Any) -> tuple[Forecaster, Any]:
        esn = ESN(N_UNITS, leak_rate=LEAK_RATE, input_scaling=0.5 / window, **variant)
        return Forecaster(esn, window=window, training_noise=0.0, **alone), SPACE

    searches = {name: network(WINDOW, **variant) for name, variant in VARIANTS.items()}
    searches["ESN, window 1"] = network(1)
    searches["Improved"] = Forecaster(SpikingReservoir(), **alone), None
    # The search sees the end of the training data, and gets fewer trials, as each is slow.
    length = max(min(_TUNING_SAMPLES, study.effort.max_samples // 3) // len(training), 2 * WASHOUT)
    latest = [trial[-length:] for trial in training]
    return tune_all(searches, data=(latest,), horizon=1, n_trials=study.effort.n_trials // 4 or 1)


def one_step_errors(model: Any, trials: list[FloatArray], n_tested: int) -> FloatArray:
    """The errors on each trial's last `n_tested` samples, after a washout from rest."""
    every_row: dict[str, Any] = {"start": WASHOUT + 1, "origins": None, "refit": False}
    ends = [trial[-n_tested - WASHOUT - 1 :] for trial in trials]
    return np.concatenate([backtest(model, end, horizon=1, **every_row)[0] for end in ends])
