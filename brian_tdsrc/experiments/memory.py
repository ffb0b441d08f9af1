"""Figure 5 of the TDSRC paper: how well each earlier sample of a random input can be recalled."""

from functools import partial

import numpy as np

from ..analysis import memory_capacity
from ..estimators.regressor import Regressor
from ..readout.stack import stack
from ..reservoirs.esn import ESN
from ..reservoirs.spiking import SpikingReservoir
from . import drawing
from .models import ESN_SPACE, PLAIN_SPACE, TUNING_SEED, Models, tune_all
from .study import Result, Study, summarised

N_SEEDS = 10
N_SAMPLES = 2000  # to train, and as many to test
MAX_DELAY = 30
WASHOUT = 100


def run(study: Study) -> Result:
    models = tuned_models(study)
    table = study.sweep(recall, models, N_SEEDS)
    totals = table.groupby(["model", "seed"], sort=False)["capacity"].agg(total="sum", peak="max")
    totals = totals.reset_index()

    figure, panels = drawing.figure("AAB", (11, 3.8))
    drawing.curves(panels["A"], table, "delay", "capacity", "model")
    panels["A"].set(xlabel="Delay (samples)", ylabel="Squared correlation")
    drawing.title(panels["A"], "A  Recall of each delay")
    drawing.dots(panels["B"], totals, "model", "total")
    panels["B"].set(xlabel="Memory capacity (samples)", xlim=(0, None))
    drawing.title(panels["B"], f"B  Sum over delays 0 to {MAX_DELAY}")
    summary = summarised(totals, ["model"], ["total", "peak"])
    return Result(figure, table, summary, models)


def recall(model: Regressor, seed: int) -> list[dict[str, float]]:
    lengths = {"n_train": N_SAMPLES, "n_test": N_SAMPLES}
    capacities = memory_capacity(model, MAX_DELAY, random_state=seed, **lengths)
    return capacities.reset_index().to_dict("records")


def tuned_models(study: Study) -> Models:
    """Models of 200 neurons or delayed copies, tuned for recall on an input of their own."""
    model = partial(Regressor, lag_step=1, washout=WASHOUT, passthrough=False)
    searches = {
        "SRC 200": (model(SpikingReservoir.paper(200), n_lags=1), PLAIN_SPACE),
        "TDSRC 20 x 10": (model(SpikingReservoir.paper(20), n_lags=10), PLAIN_SPACE),
        "ESN 200": (model(ESN(200), n_lags=1), ESN_SPACE),
        "Improved 20 x 10": (model(SpikingReservoir(20), n_lags=10), None),
    }
    signal = np.random.default_rng(TUNING_SEED).uniform(-1, 1, N_SAMPLES)
    data = signal, stack(signal, range(MAX_DELAY + 1))
    return tune_all(searches, data=data, n_trials=study.effort.n_trials)
