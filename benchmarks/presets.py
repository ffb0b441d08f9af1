"""What each preset's spikes buy: python benchmarks/presets.py [PART ...]

Every model is a reservoir alone, with no linear part. The presets were designed on other seeds,
and `latency` also on other trajectories. The part `figure` writes docs/figures/presets.png.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import ALONE, N_TRIALS, esn, print_row, seeded, spread, tuned
from brian2 import ms, nA
from matplotlib import pyplot as plt
from protocols import (
    LYAPUNOV_STEPS,
    N_TRAIN,
    NEUROBENCH_LENGTH,
    NEUROBENCH_REPEATS,
    closed_loop,
    neurobench,
    neurobench_series,
)

from brian_tdsrc import Forecaster, NeuronModel, SpikingReservoir, datasets, metrics
from brian_tdsrc.plot import style

SEEDS = range(5)
PRESETS = {
    "latency": SpikingReservoir.latency,
    "default": SpikingReservoir,
    "paper": SpikingReservoir.paper,
    "maass": SpikingReservoir.maass,
    "cortical": SpikingReservoir.cortical,
}
SIZES, USUAL_SIZE = (20, 80, 320), 80
JITTERS = (0.01, 0.1, 1.0)  # in ms
FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "presets.png"
NO_DELAYS = {"window": 1, "n_lags": 1}

LORENZ, MACKEY_GLASS = datasets.lorenz(7000), datasets.mackey_glass(7000)
on_lorenz = partial(closed_loop, series=LORENZ, horizon=250, unit=LYAPUNOV_STEPS)
on_mackey_glass = partial(closed_loop, series=MACKEY_GLASS, horizon=1000)


def latency(n_neurons: int, **changes) -> Forecaster:
    return Forecaster(SpikingReservoir.latency(n_neurons, **changes), **ALONE)


def jittered(reservoir: SpikingReservoir, jitter: float) -> SpikingReservoir:
    """The same network, with Gaussian noise of `jitter` ms on each spike's time.

    The rate filter sees the noise, and so do synapses that feel a time within the step.
    """
    cell, lines = reservoir._neuron(), ["shift = jitter * randn()"]
    if cell.times_its_spikes:
        lines += ["spike_offset += shift"]
    else:
        cell = replace(cell, equations=f"{cell.equations}\nspike_offset : second")
        lines += ["spike_offset = shift"]
    if "efficacy" in cell.variables:
        lines += ["efficacy *= exp(shift / tau_s)"]
    parameters = {**cell.parameters, "jitter": jitter * ms}
    cell = replace(cell, reset="\n".join([cell.reset, *lines]), parameters=parameters)
    return reservoir.set_params(neuron=cell)


def report(task: str, model: Forecaster, protocol, peer: Forecaster | None = None) -> None:
    ours, theirs = ([protocol(seeded(m, s)) for s in SEEDS] if m else [] for m in (model, peer))
    print_row(task, spread(ours, ["valid"]), ours, spread(theirs, ["valid"]) if peer else "")


def lorenz() -> None:
    training = LORENZ[:N_TRAIN]
    report("Lorenz, 80 cells, untuned", latency(80), on_lorenz, tuned(esn(80), training))
    ours, peer = (tuned(model, training) for model in (latency(400), esn(400)))
    report("Lorenz, 400 cells, tuned", ours, on_lorenz, peer)


def recurrence() -> None:
    peer = tuned(esn(160).set_params(**NO_DELAYS), MACKEY_GLASS[:N_TRAIN])
    for task, changes, rival in [("intact", {}, peer), ("cut", {"coupling": 0 * nA}, None)]:
        model = latency(160, **changes).set_params(**NO_DELAYS)
        report(f"Mackey-Glass, no window, one lag, synapses {task}", model, on_mackey_glass, rival)


def operations(model: Forecaster) -> list[int]:
    """The products with a weight in one sample: of the input, the synapses and the readout."""
    reservoir = model.reservoir_
    n_features = model.settings_.n_features(reservoir)
    return [np.count_nonzero(reservoir.input_weights_), reservoir.weights_.nnz, n_features]


def neurobench_task() -> None:
    series = neurobench_series()
    tune = partial(tuned, training=series[:NEUROBENCH_LENGTH], n_trials=2 * N_TRIALS)
    for name, make_model in [
        ("latency, untuned", lambda: latency(200)),
        ("latency, tuned", lambda: tune(latency(200))),
        ("ESN, tuned", lambda: tune(esn(200))),
    ]:
        model, outcomes, counts = make_model(), [], []
        for repeat in range(NEUROBENCH_REPEATS):
            outcomes.append(neurobench(fitted := seeded(model, SEEDS[0] + repeat), series, repeat))
            counts.append(operations(fitted))
        mean_counts = " + ".join(f"{count:,.0f}" for count in np.mean(counts, axis=0))
        task = f"NeuroBench, {name}: sMAPE, with {mean_counts} operations a sample"
        print_row(task, spread(outcomes, ["smape"]), outcomes, "")


def ablations() -> None:
    clipped = NeuronModel.latency(smooth=False)
    for task, model in [
        ("as it comes", latency(80)),
        ("synapses cut", latency(80, coupling=0 * nA)),
        ("no powers", latency(80).set_params(powers=[1])),
        ("clipped current", latency(80, neuron=clipped)),
    ]:
        report(f"Lorenz, 80 cells, {task}", model, on_lorenz)


def point(preset: str, n_neurons: int, jitter: float, seed: int) -> dict:
    """One model's place in the figure."""
    reservoir = PRESETS[preset](n_neurons)
    model = Forecaster(jittered(reservoir, jitter) if jitter else reservoir, **ALONE)
    outcome = on_lorenz(model := seeded(model, seed))
    test = LORENZ[N_TRAIN : N_TRAIN + 1000]
    error = metrics.nrmse(test[201:], model.predict(test)[200:-1])
    settings = {"preset": preset, "n_neurons": n_neurons, "jitter": jitter, "seed": seed}
    scores = {"valid": outcome.scores["valid"], "nrmse": error, "spikes": outcome.spikes_a_sample}
    return settings | scores


def points(preset: str) -> list[dict]:
    cases = [(size, 0.0) for size in SIZES] + [(USUAL_SIZE, jitter) for jitter in JITTERS]
    return [point(preset, *case, seed) for case in cases for seed in SEEDS]


def draw(table: pd.DataFrame) -> None:
    options = {"sharex": "col", "sharey": "row", "figsize": (9, 6), "layout": "constrained"}
    figure, panels = plt.subplots(2, 2, **options)
    for k, preset in enumerate(PRESETS):
        rows, look = table[table.preset == preset], {"color": style.COLORS[k]}
        by_size = rows[rows.jitter == 0].groupby("n_neurons")
        by_jitter = rows[rows.n_neurons == USUAL_SIZE].groupby("jitter")
        for column, (groups, x) in enumerate([(by_size, "spikes"), (by_jitter, "jitter")]):
            for ax, score in zip(panels[:, column], ["valid", "nrmse"], strict=True):
                places, scores = groups[x].mean(), groups[score]
                ax.plot(places, scores.mean(), marker=style.marker(k), label=preset, **look)
                ax.fill_between(places, scores.min(), scores.max(), alpha=0.2, lw=0, **look)
                style.tidy(ax)
    panels[0, 0].set(ylabel="Valid time (Lyapunov times)", title=f"{SIZES} cells")
    panels[0, 1].set(title=f"{USUAL_SIZE} cells")
    panels[1, 0].set(xlabel="Spikes a sample", xscale="log", ylabel="One-step NRMSE", yscale="log")
    panels[1, 1].set_xscale("symlog", linthresh=min(JITTERS))
    panels[1, 1].set_xticks([0, *JITTERS], [f"{jitter:g}" for jitter in (0, *JITTERS)])
    panels[1, 1].set(xlabel="Spike jitter (ms)")
    panels[0, 1].legend(frameon=False)
    figure.savefig(FIGURE, dpi=110)


def figure() -> None:
    table = pd.DataFrame(row for preset in PRESETS for row in points(preset))
    groups = table.drop(columns="seed").groupby(["preset", "n_neurons", "jitter"])
    print(groups.agg(["mean", "std"]).to_string(float_format="{:.3g}".format))
    draw(table)


PARTS = {
    "lorenz": lorenz,
    "recurrence": recurrence,
    "neurobench": neurobench_task,
    "ablations": ablations,
    "figure": figure,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for part in [PARTS[name] for name in parser.parse_args().parts or PARTS]:
        part()
