"""Imported networks against Brian, on the examples of its source release."""

import gc
from functools import partial
from pathlib import Path

import brian2 as b2
import numpy as np
import plain_brian
from brian2 import ms, second
from brian_examples import EXAMPLES, SAMPLE, Built, built, poisson_train
from joblib import cpu_count
from speed_spiking import peer_loop_time
from timing import Wanted, in_turn, print_row, timer

from brian_tdsrc import Spikes
from brian_tdsrc.objects.assembly import Assembly
from brian_tdsrc.parallel import using_cores

SHORT, SETTLING, LONG = 1000, 0.2, 1.2 * second  # in steps, in seconds, and with units
N_TRIALS, TRIAL, N_PEER_TRIALS = 1000, 500 * ms, 50


def spikes_in_brian(example: Built, duration: b2.Quantity) -> tuple[np.ndarray, np.ndarray]:
    """Run the script's own objects. Cells are numbered through all groups."""
    monitors = [b2.SpikeMonitor(group) for group in example.cells]
    example.network.add(monitors)
    example.network.run(duration, namespace=example.namespace)
    firsts = np.cumsum([0, *map(len, example.cells)])
    cells = np.concatenate([m.i[:] + first for m, first in zip(monitors, firsts, strict=False)])
    times = np.concatenate([monitor.t_[:] for monitor in monitors])
    order = np.lexsort((cells, times))
    return cells[order], times[order]


def rate_and_cv(cells: np.ndarray, times: np.ndarray, n_cells: int) -> np.ndarray:
    cells, times = cells[times > SETTLING], times[times > SETTLING]
    order = np.argsort(cells, kind="stable")
    trains = np.split(times[order], np.flatnonzero(np.diff(cells[order])) + 1)
    cvs = [np.diff(train).std() / np.diff(train).mean() for train in trains if len(train) > 3]
    return np.array([len(times) / n_cells / (float(LONG) - SETTLING), np.mean(cvs)])


def agreement(example: Built, reservoir, is_noisy: bool) -> str:
    """Check our spikes against those of the script's own objects, and say how they agree."""
    duration = LONG if is_noisy else SHORT * reservoir.dt
    ours, (cells, times) = reservoir.simulate(duration=duration), spikes_in_brian(example, duration)
    if not is_noisy:
        assert len(cells) > 100
        np.testing.assert_array_equal(ours.spike_indices, cells)
        np.testing.assert_allclose(ours.spike_times, times, atol=1e-9)
        return f"the same {len(cells):,} spikes"
    n_cells = reservoir.n_outputs
    rate, cv = np.transpose(
        [
            rate_and_cv(ours.spike_indices, ours.spike_times, n_cells),
            rate_and_cv(cells, times, n_cells),
        ]
    )
    assert abs(rate[0] / rate[1] - 1) < 0.05 and abs(cv[0] - cv[1]) < 0.03, (rate, cv)
    return "{:.1f} and {:.1f} Hz, CV {:.3f} and {:.3f}".format(*rate, *cv)


def build_peer(folder: Path, circuit, duration: b2.Quantity, n_threads: int) -> list:
    """The script's equations, constants and wiring on the C++ device, with no monitor.

    Two of the scripts cannot run there as they are, so the objects are made again from the copy.
    """
    plain_brian.use_standalone(folder)
    gc.collect()
    b2.prefs.devices.cpp_standalone.openmp_threads = n_threads if n_threads > 1 else 0
    b2.defaultclock.dt = circuit.dt * second
    objects = Assembly(circuit, "peer", b2.get_device().defaultclock).make().fill().objects
    b2.Network(objects, name="network").run(duration, namespace={})
    b2.device.build(str(folder), run=False)
    b2.prefs.devices.cpp_standalone.openmp_threads = 0
    return objects


def examples(folder: Path, wanted: Wanted) -> None:
    ratios: dict[int, dict[str, float]] = {1: {}, cpu_count(): {}}
    for name, example in EXAMPLES.items():
        if not wanted(name):
            continue
        made = built(example)
        reservoir = made.reservoir()
        verdict = agreement(made, reservoir, example.is_noisy)
        at_rest, rows = reservoir.fit().start(), np.empty((round(example.duration / SAMPLE), 0))
        ours = timer(lambda: at_rest.copy().run(rows, record=["features"]))  # noqa: B023
        for n_cores, by_script in ratios.items():
            circuit = reservoir.circuit_
            alive = build_peer(
                folder / f"{example.script}{n_cores}", circuit, example.duration, n_cores
            )
            with using_cores(n_cores):
                times = in_turn(ours, peer_loop_time) / (len(rows) * circuit.steps_per_sample)
            print_row(f"{name}, {n_cores} core(s): {verdict}", *times)
            ratio = np.median(times[1]) / np.median(times[0])
            by_script[example.script] = min(ratio, by_script.get(example.script, np.inf))
            del alive
    for n_cores, by_script in ratios.items():
        if by_script:
            mean = np.exp(np.log(list(by_script.values())).mean())
            print(f"| Geometric mean of {len(by_script)}, {n_cores} core(s) | | | {mean:.3g}x |")


def trials(folder: Path, wanted: Wanted) -> None:
    """From spikes in to spikes out. The peer's time for its first trials is scaled to all."""
    if not wanted(work := f"{N_TRIALS:,} trials of 500 ms through the Maass network"):
        return
    b2.prefs.codegen.target = "cython"
    made, rng = built(EXAMPLES["Maass"]), np.random.default_rng(1)
    network, trains = made.network, [poisson_train(rng, TRIAL) for _ in range(N_TRIALS)]
    reservoir = made.reservoir(input=network["stimulus"])
    monitor = b2.SpikeMonitor(made.cells[0])
    network.add(monitor)
    network.store()

    def ours(n_cores: int = -1) -> list:
        with using_cores(n_cores):
            return reservoir.simulate([Spikes(*t, duration=TRIAL, n_neurons=1) for t in trains])

    def peer(train: tuple) -> np.ndarray:
        network.restore()
        network["stimulus"].set_spikes(*train)
        network.run(TRIAL, namespace=made.namespace)
        return monitor.i[:].copy()

    for recording, train in zip(ours(), trains[:3], strict=False):
        np.testing.assert_array_equal(recording.spike_indices, peer(train))
    theirs = timer(lambda: [peer(train) for train in trains[:N_PEER_TRIALS]])
    all_cores, one_core, some = in_turn(timer(ours), timer(partial(ours, 1)), theirs, repeats=3)
    print_row(f"{work}, all cores", all_cores, some * N_TRIALS / N_PEER_TRIALS)
    print_row(f"{work}, one core", one_core, some * N_TRIALS / N_PEER_TRIALS)
