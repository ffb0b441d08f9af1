"""What the figures on Lorenz and Mackey-Glass share: the tuned models, their runs, and panels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..estimators.forecaster import Forecaster
from ..plot import style
from ..reservoirs.esn import ESN
from ..reservoirs.spiking import SpikingReservoir
from . import drawing
from .arms import ESN_SPACE, PLAIN_SPACE, Arm, tuned
from .closed_loop import HORIZONS, N_STEPS, WASHOUT, Bench, System
from .study import Study

N_SEEDS = 20  # the paper's
N_OWN_SEEDS = 5  # for the experiments that are ours
N_LAGS = 5
LAG_COUNTS = (1, 2, 3, 5, 7)
SCORES = ("valid_steps", f"nrmse_{N_STEPS}", "on_attractor")
VALID_TIME = "Valid time (steps)"


def tuned_arms(study: Study, system: System) -> dict[str, Arm]:
    """SRC, TDSRC and ESN with equal searches and linear readouts, and our default model."""
    wide, narrow = system.n_features, system.n_features // N_LAGS
    plain: dict[str, Any] = {"training_noise": 0.0, "washout": WASHOUT}
    arms = [
        Arm("SRC", Forecaster(SpikingReservoir.paper(wide), n_lags=1, **plain), PLAIN_SPACE),
        Arm(
            "TDSRC", Forecaster(SpikingReservoir.paper(narrow), n_lags=N_LAGS, **plain), PLAIN_SPACE
        ),
        Arm("ESN", Forecaster(ESN(wide), **plain), ESN_SPACE),
        Arm("Improved", Forecaster(SpikingReservoir(narrow), washout=WASHOUT)),
    ]
    return tuned(arms, system.training, n_trials=study.effort.n_trials)


def arms_of(study: Study, system: System) -> dict[str, Arm]:
    """The tuned models, which are searched for once in a study."""
    return study.shared(tuned_arms, system)


def scored(
    study: Study, system: System, arms: Iterable[Arm], n_seeds: int, readouts: Any = None
) -> pd.DataFrame:
    """The scores of each arm and seed, with each of `readouts` on the same simulation."""
    by_name, n_starts, engine = {arm.name: arm for arm in arms}, study.effort.n_starts, study.engine

    def simulate(model: str, seed: int) -> Bench:
        return Bench(system, by_name[model], seed, n_starts, engine)

    return study.sweep(simulate, {"model": list(by_name)}, n_seeds, readouts or {})


def comparison(study: Study, system: System) -> pd.DataFrame:
    """Every model as it was tuned."""
    return scored(study, system, arms_of(study, system).values(), N_SEEDS)


def lag_sweeps(study: Study, system: System) -> tuple[pd.DataFrame, pd.DataFrame]:
    """TDSRC by lag step, with five lags; and by lag count, with its tuned step."""
    arm = arms_of(study, system)["TDSRC"]
    step = arm.settings.lag_step
    readouts = [
        {"n_lags": N_LAGS, "lag_step": sorted({*system.lag_steps, step})},
        {"n_lags": [count for count in LAG_COUNTS if count != N_LAGS], "lag_step": step},
    ]
    table = scored(study, system, [arm], N_SEEDS, readouts)
    return table[table["n_lags"] == N_LAGS], table[table["lag_step"] == step]


def draw_comparison(
    study: Study, system: System, panels: dict[str, Axes], n_shown: int
) -> dict[str, pd.DataFrame]:
    """Fill the panels A to E that figures 3 and 4 have in common, and return their tables."""
    arms, table = arms_of(study, system), study.shared(comparison, system)
    labels = {name: drawing.sized(arm) for name, arm in arms.items()}

    ax, steps = panels["A"], np.arange(1, n_shown + 1)
    ax.plot(steps, system.truth()[:n_shown, 0], label="Truth", **drawing.TRUTH)
    for name in ("SRC", "TDSRC", "Improved"):
        bench = Bench(system, arms[name], seed=0, n_starts=0, engine=study.engine)
        forecast = bench.forecast(bench.readout(bench.features))[:n_shown, 0]
        ax.plot(steps, forecast, lw=1.2, label=labels[name], **drawing.line_look(name))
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
        ("D", by_count, "n_lags", "Number of lags", f"Lag step {arms['TDSRC'].settings.lag_step}"),
    ]:
        drawing.curves(panels[key], sweep, x, "valid_steps", "model")
        panels[key].set(xlabel=label, ylabel=VALID_TIME, ylim=(0, None))
        drawing.title(panels[key], f"{key}  {heading}")
    return {"models": table, "lag_step": by_step, "lag_count": by_count}
