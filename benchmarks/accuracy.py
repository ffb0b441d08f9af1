"""Print the accuracy table: python benchmarks/accuracy.py [ROW ...]

A tuned model is tuned once, with seed 0, on the training part alone. Each seed then draws a new
reservoir with those parameters, and chooses its own ridge strength.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from brian2 import ms
from flows import flow, fresh_flows, held_out_flows
from joblib import Parallel, delayed
from protocols import (
    LYAPUNOV_STEPS,
    N_TRAIN,
    NEUROBENCH_LENGTH,
    NEUROBENCH_REPEATS,
    Outcome,
    closed_loop,
    neurobench,
    neurobench_series,
    one_step,
)
from sklearn.base import clone

from brian_tdsrc import ESN, Forecaster, SpikingReservoir, baselines, datasets, tune

SEEDS = range(5)
N_TRIALS = 20
ALONE = {"passthrough": False}  # the reservoir, with no linear part
LONG_SAMPLES = {"sample_duration": 200 * ms, "filter_tau": 7 * ms, "filter_stages": 10}


def spiking(n_neurons: int, **parameters) -> Forecaster:
    return Forecaster(SpikingReservoir(n_neurons, **parameters), **ALONE)


def esn(n_units: int) -> Forecaster:
    """An ESN with all the readout options that the spiking reservoir has."""
    automatic = dict.fromkeys(["n_lags", "powers", "lag_decay", "window"], "auto")
    return Forecaster(ESN(n_units), **automatic, **ALONE)


def tuned(model: Forecaster, training, **options) -> Forecaster:
    options.setdefault("n_trials", N_TRIALS)
    best = tune(model.set_params(random_state=0), training, **options)
    return clone(best).set_params(alpha="auto")


def seeded(model: Forecaster, seed: int) -> Forecaster:
    model = clone(model).set_params(random_state=seed)
    return model.set_params(reservoir__random_state=seed) if model.reservoir else model


def over_seeds(model: Forecaster, protocol: Callable[..., Outcome]) -> list[Outcome]:
    return Parallel(-1)(delayed(protocol)(seeded(model, seed)) for seed in SEEDS)


def spread(outcomes: list[Outcome], scores: list[str]) -> str:
    values = [[outcome.scores[name] for outcome in outcomes] for name in scores]
    return "; ".join(f"{np.mean(v):.3g} ± {np.std(v, ddof=1):.2g}" for v in values)


def print_row(task: str, ours: str, outcomes: list[Outcome], rate_network: str) -> None:
    """The features, steps and rate are the largest of any seed."""
    limits = [
        max(getattr(outcome, name) for outcome in outcomes)
        for name in ("n_features", "steps_a_sample", "mean_rate")
    ]
    print(f"| {task} | {ours} | {' | '.join(f'{x:,.0f}' for x in limits)} | {rate_network} |")


def compare(models: dict[str, Forecaster], training, protocol, scores, **tuning) -> None:
    """A row for each model, beside a tuned ESN of its size."""
    rate_networks = {}
    for task, model in models.items():
        size, ours = model.reservoir.n_neurons, over_seeds(model, protocol)
        if size not in rate_networks:
            rate_networks[size] = over_seeds(tuned(esn(size), training, **tuning), protocol)
        print_row(task, spread(ours, scores), ours, spread(rate_networks[size], scores))


def lorenz() -> None:
    series = datasets.lorenz(7000)
    training = series[:N_TRAIN]
    protocol = partial(closed_loop, series=series, horizon=250, unit=LYAPUNOV_STEPS)
    models = {
        "the paper's plain model, 80 x 5": Forecaster(SpikingReservoir.paper(80)),
        "80 x 5, otherwise defaults": spiking(80).set_params(n_lags=5),
        "80 neurons, tuned": tuned(spiking(80), training),
        "400 neurons, tuned": tuned(spiking(400), training),
    }
    models = {f"Lorenz, {name}: Lyapunov times": model for name, model in models.items()}
    compare(models, training, protocol, ["valid"])


def mackey_glass() -> None:
    series = datasets.mackey_glass(7000)
    training, protocol = (
        series[:N_TRAIN],
        partial(closed_loop, series=series, horizon=1000, nrmse=True),
    )
    models = {
        "the paper's plain model, 160 x 5": Forecaster(SpikingReservoir.paper(160)),
        "160 x 5, otherwise defaults": spiking(160).set_params(n_lags=5),
        "160 neurons, tuned": tuned(spiking(160), training),
    }
    models = {f"Mackey-Glass, {name}: valid steps; NRMSE": model for name, model in models.items()}
    compare(models, training, protocol, ["valid", "nrmse"])


def neurobench_task() -> None:
    series = neurobench_series()
    results = []
    for model in (spiking(200, **LONG_SAMPLES), esn(200)):
        model = tuned(model, series[:NEUROBENCH_LENGTH], n_trials=2 * N_TRIALS)
        results.append(
            Parallel(-1)(
                delayed(neurobench)(seeded(model, repeat), series, repeat)
                for repeat in range(NEUROBENCH_REPEATS)
            )
        )
    ours, theirs = (spread(outcomes, ["smape"]) for outcomes in results)
    print_row("NeuroBench, 200 neurons, tuned, 30 repeats: sMAPE", ours, results[0], theirs)


def real_series(name: str, series, make_model: Callable[..., Forecaster]) -> None:
    training, protocol = series[: int(0.8 * len(series))], partial(one_step, series=series)
    linear, last = (
        protocol(model).scores["nrmse"] for model in (baselines.linear(), baselines.persistence())
    )
    task = f"{name}: one-step NRMSE (linear {linear:.3f}, persistence {last:.3f})"
    compare({task: make_model(training)}, training, protocol, ["nrmse"], horizon=1)


def laser() -> None:
    from reservoirpy.datasets import santafe_laser

    series, make_model = santafe_laser()[:6000, 0], partial(tuned, spiking(80), horizon=1)
    real_series("Santa Fe laser, 80 neurons, tuned", series.astype(float), make_model)


def sunspots() -> None:
    real_series("Sunspots, untuned", datasets.sunspots().to_numpy(), lambda _: spiking(160))


def on_flow(name: str, model, seeds=(None,), tuning: bool = False) -> list[Outcome]:
    series = flow(name, 6400)
    model = tuned(model, series[:N_TRAIN], n_trials=N_TRIALS // 2) if tuning else model
    models = [model if seed is None else seeded(model, seed) for seed in seeds]
    return [closed_loop(each, series, horizon=300) for each in models]


def flows() -> None:
    names = held_out_flows()
    results = [{} for _ in names]
    for label, *arguments in [
        ("linear", baselines.linear()),
        ("persistence", baselines.persistence()),
        ("spiking", spiking(160), SEEDS),
        ("esn", Forecaster(ESN(160), powers="auto", **ALONE), SEEDS, True),
    ]:
        outcomes = Parallel(-1)(delayed(on_flow)(name, *arguments) for name in names)
        for result, outcome in zip(results, outcomes, strict=True):
            result[label] = outcome

    def table(model: str, score: str) -> np.ndarray:  # [flow, seed]
        return scores_of([result[model] for result in results], score)

    def both_counts(model: str) -> str:
        bar = np.maximum(table("linear", "valid"), table("persistence", "valid"))
        return f"{counts(table(model, 'valid') > bar)}; {counts(table(model, 'on_attractor'))}"

    task = "20 dysts flows, untuned: how many beat both baselines; stay on the attractor"
    outcomes = [run for result in results for run in result["spiking"]]
    print_row(task, both_counts("spiking"), outcomes, both_counts("esn"))
    print("\n| Flow | Valid steps of 300 | Seeds on the attractor | ESN | Linear | Persistence |")
    print("| --- " * 6 + "|")
    for k, (name, result) in enumerate(zip(names, results, strict=True)):
        others = [f"{table(m, 'valid')[k].mean():.0f}" for m in ("esn", "linear", "persistence")]
        on = table("spiking", "on_attractor")[k].sum()
        print(f"| {name} | {spread(result['spiking'], ['valid'])} | {on} | {' | '.join(others)} |")


def defaults() -> None:
    """`Forecaster()` as it comes, with its linear part. These are no spiking results."""

    def report(task: str, protocol, scores: list[str]) -> None:
        print(f"| {task} | {spread(over_seeds(Forecaster(), protocol), scores)} |")

    print("\n| Task | `Forecaster()` |\n| --- | --- |")
    protocol = partial(closed_loop, series=datasets.lorenz(7000), horizon=250, unit=LYAPUNOV_STEPS)
    report("Lorenz: Lyapunov times", protocol, ["valid"])
    protocol = partial(closed_loop, series=datasets.mackey_glass(7000), horizon=1000, nrmse=True)
    report("Mackey-Glass: valid steps; NRMSE", protocol, ["valid", "nrmse"])
    protocol = partial(one_step, series=datasets.sunspots().to_numpy())
    report("Sunspots: one-step NRMSE", protocol, ["nrmse"])
    names = fresh_flows()
    ours, linear, last = (
        Parallel(-1)(delayed(on_flow)(name, *arguments) for name in names)
        for arguments in [(Forecaster(), SEEDS), (baselines.linear(),), (baselines.persistence(),)]
    )
    on, valid = (scores_of(ours, score) for score in ("on_attractor", "valid"))
    bar = np.maximum(scores_of(linear, "valid"), scores_of(last, "valid"))
    task = "20 fresh dysts flows: how many beat both baselines; stay on the attractor"
    print(f"| {task} | {counts(valid > bar)}; {counts(on)} |\n")
    print("Seeds on the attractor:", dict(zip(names, on.sum(axis=1).tolist(), strict=True)))


def scores_of(outcomes: list[list[Outcome]], score: str) -> np.ndarray:
    """As [flow, seed]."""
    return np.array([[run.scores[score] for run in runs] for runs in outcomes])


def counts(holds: np.ndarray) -> str:
    by_seed = holds.sum(axis=0)
    return f"{by_seed.mean():.1f} ± {by_seed.std(ddof=1):.1f}"


ROWS = {
    "lorenz": lorenz,
    "mackey-glass": mackey_glass,
    "neurobench": neurobench_task,
    "laser": laser,
    "sunspots": sunspots,
    "flows": flows,
    "defaults": defaults,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}")
    chosen = [ROWS[name] for name in parser.parse_args().rows or ROWS]
    print("| Task | Spiking | Features | Steps a sample | Mean rate, Hz | Tuned ESN, same size |")
    print("| --- " * 6 + "|")
    for row in chosen:
        row()
