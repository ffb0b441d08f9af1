"""What each preset's spikes buy: python benchmarks/presets.py [PART ...]

Each model is a reservoir alone, with no linear part. The presets were designed on other seeds.
The part `figure` writes docs/figures/presets.png.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import ALONE, N_TRIALS, esn, seeded, spread, tuned
from brian2 import ms, nA, pA
from matplotlib import pyplot as plt
from protocols import (
    LYAPUNOV_STEPS,
    N_TRAIN,
    NEUROBENCH_LENGTH,
    NEUROBENCH_REPEATS,
    Outcome,
    closed_loop,
    neurobench,
    neurobench_series,
)

from brian_tdsrc import Forecaster, NeuronModel, SpikingReservoir, datasets, metrics
from brian_tdsrc.plot import style

SEEDS = range(100, 105)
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


def report(task: str, model: Forecaster, protocol) -> None:
    print_row(task, [protocol(seeded(model, seed)) for seed in SEEDS], "valid")


def print_row(task: str, outcomes: list[Outcome], score: str) -> None:
    """The score, then the most spikes a sample and the most features of any seed."""
    spikes, features = np.max([[o.spikes_a_sample, o.n_features] for o in outcomes], axis=0)
    print(f"| {task} | {spread(outcomes, [score])} | {spikes:,.0f} | {features:,.0f} |", flush=True)


def lorenz() -> None:
    report("Lorenz, 80 cells, untuned", latency(80), on_lorenz)
    report("Lorenz, 400 cells, tuned", tuned(latency(400), LORENZ[:N_TRAIN]), on_lorenz)


def recurrence() -> None:
    for name, model in [
        ("160 cells, untuned", latency(160).set_params(**NO_DELAYS)),
        ("synapses cut", latency(160, coupling=0 * nA).set_params(**NO_DELAYS)),
        ("tuned ESN", tuned(esn(160).set_params(**NO_DELAYS), MACKEY_GLASS[:N_TRAIN])),
    ]:
        report(f"Mackey-Glass, no window, one lag, {name}", model, on_mackey_glass)


def operations(model: Forecaster) -> list[int]:
    """The products with a weight in one sample: of the input, the synapses and the readout."""
    reservoir = model.reservoir_
    n_features = model.settings_.n_features(reservoir)
    return [np.count_nonzero(reservoir.input_weights_), reservoir.weights_.nnz, n_features]


def neurobench_task() -> None:
    series = neurobench_series()
    best = tuned(latency(200), series[:NEUROBENCH_LENGTH], n_trials=2 * N_TRIALS)
    for name, model in [("untuned", latency(200)), ("tuned", best)]:
        outcomes, counts = [], []
        for repeat in range(NEUROBENCH_REPEATS):
            outcomes.append(neurobench(fitted := seeded(model, SEEDS[0] + repeat), series, repeat))
            counts.append(operations(fitted))
        mean_counts = " + ".join(f"{count:,.0f}" for count in np.mean(counts, axis=0))
        print_row(f"NeuroBench, 200 cells, {name} ({mean_counts} operations)", outcomes, "smape")


def ablations() -> None:
    clipped, cut = {"neuron": NeuronModel.latency(smooth=False)}, {"coupling": 0 * nA}
    in_range = {"bias": 1250 * pA, "bias_spread": 200 * pA, "input_scale": 150 * pA}
    for name, model in [
        ("synapses cut", latency(80, **cut)),
        ("synapses cut, no powers", latency(80, **cut).set_params(powers=[1])),
        ("synapses cut, clipped", latency(80, **cut, **clipped)),
        ("synapses cut, never saturated", latency(80, **cut, **clipped, **in_range)),
        ("synapses on every cell", latency(80, recurrent_fraction=1.0)),
    ]:
        report(f"Lorenz, {name}", model, on_lorenz)
    for name, changes in [
        ("spikes arrive after 1 ms", {"synaptic_delay": 1 * ms}),
        ("inhibition not matched", {"inhibition": 4.0}),
        ("synapses on every cell", {"recurrent_fraction": 1.0}),
    ]:
        model = latency(160, **changes).set_params(**NO_DELAYS)
        report(f"Mackey-Glass, {name}", model, on_mackey_glass)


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
    panels[0, 0].set(
        ylabel="Valid time (Lyapunov times)", title=", ".join(map(str, SIZES)) + " cells"
    )
    panels[0, 1].set(title=f"{USUAL_SIZE} cells")
    panels[1, 0].set(xlabel="Spikes a sample", xscale="log", ylabel="One-step NRMSE", yscale="log")
    panels[1, 1].set_xscale("symlog", linthresh=min(JITTERS))
    panels[1, 1].set_xticks([0, *JITTERS], [f"{jitter:g}" for jitter in (0, *JITTERS)])
    panels[1, 1].set(xlabel="Spike jitter (ms)", xlim=(-0.1 * min(JITTERS), 1.3 * max(JITTERS)))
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
