"""Figure 2 of the TDSRC paper: answer a pulse by tracing a product of two sines.

Without noise a network that falls silent repeats itself, so everything is also run with noise.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from brian2 import ms, nS, pA
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ..estimators.regressor import Regressor
from ..plot import style
from ..reservoirs.esn import ESN
from ..reservoirs.spiking import SpikingReservoir
from . import drawing
from .models import Models, seeded, tune_all
from .pulse_task import TEST, Responses, searched
from .study import Result, Study, joined

N_SEEDS = 20
N_FEATURES = 200
SPAN = 200  # ms
SPLITS = (200, 100, 50, 40, 20, 10)  # neurons
NOISES = (0.0, 0.02)  # standard deviations, in pulse heights
LAG_STEPS, LAG_COUNTS = (2, 5, 10, 20, 40, 60), (1, 2, 3, 4, 5, 6)
SWEPT = "TDSRC 40 x 5"  # the model whose lags are varied

SPIKING_START: dict[str, Any] = {
    "sample_duration": 1 * ms,
    "bias": 44 * pA,
    "bias_spread": 6 * pA,
    "input_scale": 400 * pA,
    "coupling": 5 * nS,
}
SPIKING_SPACE = {
    "filter_tau": (1 * ms, 40 * ms),
    "input_scale": (30 * pA, 3000 * pA),
    "bias": (20 * pA, 70 * pA),
    "bias_spread": (1 * pA, 30 * pA),
    "coupling": (0.1 * nS, 30 * nS),
}
# A response lasts 250 samples, so the ESN needs far slower units than it does elsewhere.
ESN_SPACE = {
    "spectral_radius": (0.3, 1.5),
    "leak_rate": (0.005, 1.0),
    "input_scaling": (0.01, 10.0),
    "bias_scaling": (0.01, 2.0),
}


def run(study: Study) -> Result:
    figure, panels = drawing.figure("ABC;DEF", (14, 7))
    splits, lags = [], []
    all_models: Models = {}
    for noise, keys in zip(NOISES, ("ABC", "DEF"), strict=True):
        models, respond = tuned_models(study, noise), partial(Responses, noise=noise)
        grid, swept = {"lag_step": LAG_STEPS, "n_lags": LAG_COUNTS}, {SWEPT: models[SWEPT]}
        splits.append(study.sweep(respond, models, N_SEEDS, {}).assign(noise=noise))
        lags.append(study.sweep(respond, swept, N_SEEDS, grid).assign(noise=noise))
        all_models |= {f"{name}, noise {noise}": model for name, model in models.items()}

        traces, heat_map, by_split = (panels[key] for key in keys)
        condition = f"{noise:.0%} input noise" if noise else "no noise"
        _draw_traces(traces, models, noise, study.engine)
        drawing.title(traces, f"B  Test response of seed 0, {condition}")
        _draw_heat_map(heat_map, lags[-1])
        drawing.title(heat_map, f"C  40 neurons, {condition}")
        drawing.dots(by_split, splits[-1], "model", "mse")
        by_split.set(xscale="log", xlabel="Test MSE")
        drawing.title(by_split, f"D  Splits of 200, {condition}")
    table = pd.concat(splits)
    errors = table.groupby(["noise", "model"], sort=False)["mse"].describe()
    summary = "Test MSE\n" + errors[["25%", "50%", "75%"]].to_string(float_format="{:.2g}".format)
    return Result(figure, joined(splits=table, lags=pd.concat(lags)), summary, all_models)


def tuned_models(study: Study, noise: float) -> Models:
    """Each split of 200 features, with lags that together span 200 ms, and the ESN."""

    def split(name: str, reservoir: Any, space: dict, powers: tuple[int, ...] = (1,)) -> dict:
        n_lags = N_FEATURES // reservoir.n_neurons
        readout: dict[str, Any] = {"n_lags": n_lags, "lag_step": SPAN // n_lags, "powers": powers}
        model = Regressor(reservoir, window=1, lag_decay=1.0, passthrough=False, **readout)
        return {drawing.sized(name, model): (model, space)}

    searches: dict[str, Any] = {}
    for n in SPLITS:
        plain = SpikingReservoir.paper(n, **SPIKING_START)
        searches |= split("SRC" if n == N_FEATURES else "TDSRC", plain, SPIKING_SPACE)
    searches |= split("ESN", ESN(N_FEATURES, spectral_radius=0.9, leak_rate=0.05), ESN_SPACE)
    searches |= split("Improved", SpikingReservoir(40, **SPIKING_START), SPIKING_SPACE, (1, 2))
    return tune_all(searches, searched, noise=noise, n_trials=study.effort.n_trials)


def _draw_traces(ax: Axes, models: Models, noise: float, engine: str) -> None:
    for name in ("SRC 200", SWEPT):
        responses = Responses(seeded(models[name], 0, engine), 0, noise)
        ax.plot(responses.response(), label=name, **drawing.line_look(name))
    ax.plot(responses.target[TEST], label="Target", **drawing.TRUTH)
    ax.set(xlabel="Time since the pulse ended (ms)", ylabel="Output", ylim=(-1.3, 1.3))
    drawing.legend_on_top(ax, ncols=3)


def _draw_heat_map(ax: Axes, table: pd.DataFrame) -> None:
    errors = table.pivot_table("mse", "n_lags", "lag_step", aggfunc="median")
    image = ax.imshow(errors, origin="lower", aspect="auto", cmap=style.COLORMAP, norm=LogNorm())
    ax.set_xticks(np.arange(errors.shape[1]), errors.columns)
    ax.set_yticks(np.arange(errors.shape[0]), errors.index)
    ax.set(xlabel="Lag step (ms)", ylabel="Number of lags")
    ax.figure.colorbar(image, label="Median MSE")
