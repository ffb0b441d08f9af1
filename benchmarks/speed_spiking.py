"""The spiking engines against the plain Brian script."""

import gc
import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import brian2 as b2
import numpy as np
import plain_brian
from brian2 import ms, pA
from joblib import Parallel, delayed
from plain_brian import N_LAGS, N_STEPS, SAMPLE, WASHOUT
from timing import Wanted, in_turn, print_row, seconds, timer

from brian_tdsrc import Forecaster, NeuronModel, SpikingReservoir, datasets, sweep
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.parallel import using_cores

STEPS, ALPHA = 200, 1e-4
REPEATS = 15  # these runs are short, and a shared machine has slow spells
SIZES = {80: (0.1, 4000), 400: (0.1, 1000), 4000: (0.025, 60), 50_000: (0.002, 4)}
STATES = {  # each with its size and seed
    "first ever": (80, 0),
    "after a change of size and seed": (90, 1),
    "with nothing changed": (90, 1),
}
N_SEEDS = 20
READOUTS = {"n_lags": [1, 2, 3, 4, 5], "alpha": [1e-7, 1e-6, 1e-5, 1e-4, 1e-3]}

OUR_SCRIPT = f"""
import sys
import numpy as np
from brian2 import ms
from brian_tdsrc import Forecaster, SpikingReservoir

arrays = np.load(sys.argv[1])
reservoir = SpikingReservoir.paper(
    len(arrays["bias"]), filter_stages=1, filter_tau=30 * ms, random_state=int(arrays["seed"])
)
model = Forecaster(reservoir, lag_step=1, alpha={ALPHA}, washout={WASHOUT})
np.save(sys.argv[2], model.fit(arrays["series"]).forecast({N_STEPS}))
"""


@cache
def lorenz() -> np.ndarray:
    series = datasets.lorenz(4000)
    return (series - series.mean(axis=0)) / series.std(axis=0)


def workload(n_neurons: int, seed: int = 0, **changes) -> SpikingReservoir:
    """The paper's cell at about 115 Hz on standardised Lorenz input, with one filter stage."""
    options = {"filter_stages": 1, "filter_tau": 30 * ms, "random_state": seed} | changes
    options.setdefault("connectivity", SIZES.get(n_neurons, (0.1,))[0])
    return SpikingReservoir.paper(n_neurons, **options).fit(lorenz())


def arrays_of(reservoir: SpikingReservoir, series: np.ndarray) -> dict:
    synapses = reservoir.weights_.tocoo()
    wiring = {"pre": synapses.row, "post": synapses.col, "weights": synapses.data}
    inputs = {"input_weights": reservoir.input_weights_, "bias": reservoir.bias_, "series": series}
    return wiring | inputs | {"alpha": ALPHA, "seed": reservoir.random_state}


def build(folder: Path, make, n_samples: int):
    """Compile what `make` returns, which starts with a network, and run it once."""
    plain_brian.use_standalone(folder)
    gc.collect()  # while earlier objects live, automatic names change and everything recompiles
    built = make()
    built[0].run(n_samples * SAMPLE, namespace={})
    b2.device.build(str(folder), with_output=False)
    return built


def peer_loop_time() -> float:
    """The time in the simulation loop alone, as Brian reports it."""
    b2.device.run(with_output=False)
    return b2.device._last_run_time


def open_loop(folder: Path, work: str, reservoir: SpikingReservoir, cell: str) -> tuple:
    n_neurons, stages = reservoir.n_neurons, reservoir.filter_stages
    series = lorenz()[: SIZES[n_neurons][1]]
    make = partial(
        plain_brian.open_loop, arrays_of(reservoir, series), cell, stages, reservoir.filter_tau
    )
    theirs = build(folder / "open", make, len(series))[1].r_.T[1:]
    rates, at_rest = reservoir.transform(series), reservoir.start()
    # One stage is exact in both. Euler steps delay a chain of stages a little.
    assert np.abs(rates[:3] - theirs[:3]).mean() < (1e-6 if stages == 1 else 0.03) * rates.mean()
    assert abs(rates[:-1].mean() / theirs.mean() - 1) < 0.03
    ours = timer(lambda: at_rest.copy().run(series, record=["features"]))
    with using_cores(1):
        times = in_turn(ours, peer_loop_time, repeats=REPEATS) / (len(series) * STEPS)
    print_row(f"{work}, {rates.mean():.0f} Hz", *times)
    return np.median(times, axis=1)


def engines(folder: Path, wanted: Wanted) -> dict:
    """Returns the times of a step with one filter stage, ours and the peer's, by size."""
    four = {"filter_stages": 4, "filter_tau": 11 * ms}
    weak = {"bias": 49 * pA, "bias_spread": 50 * pA, "input_scale": 30 * pA}
    rows = [(n, "one filter stage", {}, "izhikevich") for n in SIZES]
    rows += [(n, "four filter stages", four, "izhikevich") for n in SIZES if n < 50_000]
    rows.sort(key=lambda row: row[0])
    rows += [
        (4000, "weakly driven", weak, "izhikevich"),
        (4000, "LIF", {"neuron": NeuronModel.lif()}, "lif"),
        (4000, "AdEx", {"neuron": NeuronModel.adex()}, "adex"),
    ]
    scaling = {}
    for n_neurons, label, changes, cell in rows:
        if wanted(work := f"One step, {n_neurons:,} neurons, {label}"):
            times = open_loop(folder, work, workload(n_neurons, **changes), cell)
            scaling |= {} if changes else {n_neurons: times}
    if wanted(work := "Our `cpp_standalone` engine, 400 neurons, 1,000 samples"):
        standalone_engine(folder, work)
    return scaling


def standalone_engine(folder: Path, work: str) -> None:
    """Against the peer's build, each with its start and its files."""
    series, reservoir = lorenz()[: SIZES[400][1]], workload(400, engine="cpp_standalone")
    build(
        folder / "open", partial(plain_brian.open_loop, arrays_of(reservoir, series)), len(series)
    )
    np.testing.assert_allclose(reservoir.transform(series[:3]), workload(400).transform(series[:3]))
    at_rest = reservoir.start()
    ours = timer(lambda: at_rest.copy().run(series, record=["features"]))
    ours()
    print_row(work, *in_turn(ours, timer(peer_loop_time), repeats=REPEATS))


def closed_loop(folder: Path, wanted: Wanted) -> None:
    reservoir, series = workload(80), lorenz()
    model = Forecaster(reservoir, lag_step=1, alpha=ALPHA, washout=WASHOUT).fit(series)
    weights, arrays = model.readout_.weights_, arrays_of(reservoir, series)
    coefficients = weights.coefficients[::-1].reshape(-1, 3)
    at_rest = reservoir.start(memory=N_LAGS)
    feedback = Feedback(N_STEPS, np.full(3, -np.inf), np.full(3, np.inf))

    def ours() -> np.ndarray:
        return at_rest.copy().run(series[:0], model.pipeline_.predictor, feedback).forecast

    def make() -> tuple:
        network = plain_brian.closed_loop(arrays)
        network["readout"].w, network["output"].intercept = coefficients.ravel(), weights.intercept
        return (network,)

    work = "A closed loop of 1,000 samples, 80 x 5"
    if wanted(f"{work}, against C++"):
        fed = build(folder / "closed", make, N_STEPS)[0]["fed"].x.T
        np.testing.assert_allclose(ours()[:5], fed[:5], atol=1e-6)
        print_row(f"{work}, against C++", *in_turn(timer(ours), peer_loop_time, repeats=REPEATS))
    if not wanted(f"{work}, against Cython"):
        return

    b2.set_device("runtime")
    b2.prefs.codegen.target = "cython"
    network, fed = plain_brian.closed_loop_by_callback(arrays, coefficients, weights.intercept)
    network.run(5 * SAMPLE, namespace={})
    np.testing.assert_allclose(ours()[:5], fed[:5], atol=1e-6)

    def by_callback() -> float:
        network.run(N_STEPS * SAMPLE, namespace={})
        return b2.device._last_run_time

    print_row(f"{work}, against Cython", *in_turn(timer(ours), by_callback, repeats=2))


def new_process(folder: Path, wanted: Wanted) -> None:
    """From the start of Python to a forecast, with the compilations that each side needs."""
    works = [f"A new process to a Lorenz forecast, {state}" for state in STATES]
    if any(map(wanted, works)):  # each state follows from the one before, so all are run
        times = np.stack([from_nothing(folder / f"process{k}") for k in range(3)], axis=-1)
        for work, pair in zip(works, times, strict=True):
            print_row(work, *pair)


def from_nothing(folder: Path) -> list[list[float]]:
    """Our time and the peer's in each of `STATES`, starting with no cache and no build."""
    folder.mkdir()
    environment = os.environ | {"BRIAN_TDSRC_CACHE": str(folder / "cache")}
    network, ours, theirs = folder / "network.npz", folder / "ours.npy", folder / "peer"
    commands = [["-c", OUR_SCRIPT, network, ours], [plain_brian.__file__, network, theirs]]
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    times = []
    for size, seed in STATES.values():
        np.savez(network, **arrays_of(workload(size, seed), lorenz()))
        times.append([seconds(partial(run, [sys.executable, *command])) for command in commands])
        np.testing.assert_allclose(np.load(ours)[0], np.load(f"{theirs}.npy")[0], atol=0.2)
    return times


def our_trial(seed: int, n_neurons: int, series: np.ndarray):
    """One simulation serves all readouts. Each is scored on the last fifth, and fitted on all."""
    model = Forecaster(workload(n_neurons, seed), lag_step=1, alpha=ALPHA, washout=WASHOUT)
    fit = model.shared_simulation(series)
    return lambda **readout: fit(**readout).selection_results_["one_step_error"].item() ** 2


def peer_trials(folder: Path, networks: list[dict]) -> list[float]:
    errors = []
    for arrays in networks:
        series = arrays["series"]
        rates = build(folder, partial(plain_brian.open_loop, arrays), len(series))[1].r_.T[1:]
        rates, cut = rates.copy(), len(series) - (len(series) - 1 - WASHOUT) // 5
        for n_lags in READOUTS["n_lags"]:
            test = plain_brian.stacked(rates, n_lags)[cut - 1 :]
            for alpha in READOUTS["alpha"]:
                ridge = plain_brian.fit_ridge(rates, series[:cut], alpha, n_lags)
                errors.append(np.mean((ridge.predict(test) - series[cut:]) ** 2))
    return errors


def sweeps(folder: Path, wanted: Wanted) -> None:
    if not wanted(work := f"{N_SEEDS} seeds by 25 readouts, two processes"):
        return
    networks = [arrays_of(workload(80, seed), lorenz()) for seed in range(N_SEEDS)]
    trial, results = partial(our_trial, series=lorenz()), {}

    def ours() -> None:
        table = sweep(trial, {"n_neurons": [80]}, seeds=N_SEEDS, readouts=READOUTS, n_jobs=2)
        results["ours"] = table["score"]

    def peer(networks: list[dict]) -> None:
        jobs = (delayed(peer_trials)(folder / f"sweep{k}", networks[k::2]) for k in range(2))
        results["peer"] = np.concatenate(Parallel(2)(jobs))

    peer(networks[:2])  # the first builds, and the start of both sides' workers, are not timed
    ours()
    peer_time = seconds(lambda: peer(networks))
    our_time = np.median(in_turn(timer(ours), repeats=3))
    assert abs(results["ours"].median() / np.median(results["peer"]) - 1) < 0.1
    print_row(work, [our_time], [peer_time])
