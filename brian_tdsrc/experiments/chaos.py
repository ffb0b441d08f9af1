"""What the figures on Lorenz and Mackey-Glass share: the tuned models, their runs, and panels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..estimators.forecaster import Forecaster
from ..plot import style
from ..readout.stack import stack
from ..reservoirs.esn import ESN
from ..reservoirs.spiking import SpikingReservoir
from . import drawing
from .closed_loop import HORIZONS, N_STEPS, WASHOUT, System, long_forecast, scores
from .models import ESN_SPACE, PLAIN_SPACE, RESERVOIR_ALONE, Models, seeded, tune_all
from .study import Study

N_SEEDS = 20  # the paper's
N_OWN_SEEDS = 5  # for the experiments that are ours
N_LAGS = 5
LAG_COUNTS = (1, 2, 3, 5, 7)
SCORES = ("valid_steps", f"nrmse_{N_STEPS}", "on_attractor")
VALID_TIME = "Valid time (steps)"
_RATE_SAMPLES = 500  # of the training series, over which the mean rate is taken


def tuned_models(study: Study, system: System) -> Models:
    """SRC, TDSRC and ESN with equal searches and linear readouts, and our default reservoir."""
    wide, narrow = system.n_features, system.n_features // N_LAGS
    alone: dict[str, Any] = RESERVOIR_ALONE | {"washout": WASHOUT}
    plain: dict[str, Any] = alone | {"training_noise": 0.0}
    searches = {
        "SRC": (Forecaster(SpikingReservoir.paper(wide), n_lags=1, **plain), PLAIN_SPACE),
        "TDSRC": (Forecaster(SpikingReservoir.paper(narrow), n_lags=N_LAGS, **plain), PLAIN_SPACE),
        "ESN": (Forecaster(ESN(wide), **plain), ESN_SPACE),
        "Improved": (Forecaster(SpikingReservoir(narrow), **alone), None),
    }
    return tune_all(searches, data=(system.training,), n_trials=study.effort.n_trials)


def scored(
    study: Study, system: System, models: Models, n_seeds: int, readouts: Any = None
) -> pd.DataFrame:
    """The scores of each model and seed, with each of `readouts` on the same simulation."""
    n_starts = study.effort.n_starts

    def as_it_is(model: Forecaster, seed: int) -> dict[str, Any]:
        return scores(system, model.fit(system.training), n_starts) | _mean_rate(model)

    def by_readout(model: Forecaster, seed: int) -> Callable[..., dict[str, Any]]:
        fit = model.shared_simulation(system.training)
        return lambda **changes: scores(system, fit(**changes), n_starts)

    return study.sweep(as_it_is if readouts is None else by_readout, models, n_seeds, readouts)


def _mean_rate(model: Forecaster) -> dict[str, float]:
    if not isinstance(model.reservoir_, SpikingReservoir):
        return {}
    windows = stack(model.history_[:_RATE_SAMPLES], model.input_delays_)
    rates = model.reservoir_.transform(windows).mean(axis=0)
    return {"mean_rate_hz": rates[rates > 0].mean()}


def comparison(study: Study, system: System) -> pd.DataFrame:
    """Every model as it was tuned."""
    return scored(study, system, study.shared(tuned_models, system), N_SEEDS)


def lag_sweeps(study: Study, system: System) -> tuple[pd.DataFrame, pd.DataFrame]:
    """TDSRC by lag step, with five lags; and by lag count, with its tuned step."""
    model = study.shared(tuned_models, system)["TDSRC"]
    step = model.lag_step
    readouts = [
        {"n_lags": N_LAGS, "lag_step": sorted({*system.lag_steps, step})},
        {"n_lags": [count for count in LAG_COUNTS if count != N_LAGS], "lag_step": step},
    ]
    table = scored(study, system, {"TDSRC": model}, N_SEEDS, readouts)
    return table[table["n_lags"] == N_LAGS], table[table["lag_step"] == step]


def draw_comparison(
    study: Study, system: System, panels: dict[str, Axes], n_shown: int
) -> dict[str, pd.DataFrame]:
    """Fill the panels A to E that figures 3 and 4 have in common, and return their tables."""
    models, table = study.shared(tuned_models, system), study.shared(comparison, system)
    labels = {name: drawing.sized(name, model) for name, model in models.items()}

    ax, steps = panels["A"], np.arange(1, n_shown + 1)
    ax.plot(steps, system.truth()[:n_shown, 0], label="Truth", **drawing.TRUTH)
    for name in ("SRC", "TDSRC", "Improved"):
        forecast = long_forecast(seeded(models[name], 0, study.engine).fit(system.training))
        ax.plot(steps, forecast[:n_shown, 0], lw=1.2, label=labels[name], **drawing.line_look(name))
    ax.set(xlabel="Steps ahead", ylabel="x (standard deviations)")
    drawing.title(ax, f"A  {system.name}, closed loop, seed 0")
    style.legend_above(ax)

    by_horizon = table.melt("model", [f"nrmse_{n}" for n in HORIZONS], "horizon", "nrmse")
    by_horizon["horizon"] = by_horizon["horizon"].str.removeprefix("nrmse_").astype(int)
    ax = panels["B"]
    ax.axhline(1, color=style.GREY, lw=0.8)
    drawing.curves(ax, by_horizon, "horizon", "nrmse", "model")
    ax.set(xscale="log", xlabel="Horizon (steps)", ylabel="NRMSE up to the horizon")
    drawing.legend_on_top(ax)
    drawing.title(ax, "B  Error (the constant mean scores 1)")

    drawing.dots(panels["V"], table, "model", "valid_steps", labels)
    panels["V"].set(xlabel=VALID_TIME, xlim=(0, None))
    drawing.title(panels["V"], "B'  Valid time")

    by_step, by_count = study.shared(lag_sweeps, system)
    for key, sweep, x, label, heading in [
        ("C", by_step, "lag_step", "Lag step (samples)", "Five lags"),
        ("D", by_count, "n_lags", "Number of lags", f"Lag step {models['TDSRC'].lag_step}"),
    ]:
        drawing.curves(panels[key], sweep, x, "valid_steps", "model")
        panels[key].set(xlabel=label, ylabel=VALID_TIME, ylim=(0, None))
        drawing.title(panels[key], f"{key}  {heading}")
    return {"models": table, "lag_step": by_step, "lag_count": by_count}
