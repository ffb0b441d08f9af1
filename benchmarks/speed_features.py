"""Each interface at a usual size and at ten times that, and the memory of a long fit."""

import itertools
import subprocess
import sys
from functools import partial
from pathlib import Path

import brian2 as b2
import numpy as np
import plain_brian
from brian2 import ms
from speed_spiking import arrays_of, build, lorenz, workload
from timing import Wanted, in_turn, print_header, readable, seconds, timer

import brian_tdsrc as tdsrc
from brian_tdsrc import analysis, datasets, encode

LONG_FIT = """
import numpy as np
from brian_tdsrc import Forecaster, SpikingReservoir, datasets
series = np.resize(datasets.lorenz(5000), (1_000_000, 3))
Forecaster(SpikingReservoir.paper(80), random_state=0).fit(series)
# getrusage would report the peak of the parent process.
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 // 10**6)
"""


def jobs(folder: Path, size: int) -> dict:
    """What to time, with inputs that are `size` times the usual."""
    return series_jobs(folder, size) | network_jobs(folder, size) | spike_jobs(size)


def network_jobs(folder: Path, size: int) -> dict:
    equations = "dv/dt = (I + g - v) / (20*ms) : volt\ndg/dt = -g / (5*ms) : volt\nI : volt"
    cells = b2.NeuronGroup(400 * size, equations, "exact", threshold="v > 15*mV", reset="v = 0*mV")
    synapses = b2.Synapses(cells, cells, "w : volt", on_pre="g += w", delay=1 * ms)
    synapses.connect(p=0.1 / size)
    synapses.w = "randn() * 3*mV"
    ports = {"input": (cells, "I"), "output": cells, "sample_duration": 20 * ms}
    copied = partial(tdsrc.from_brian, b2.Network(cells, synapses), **ports, random_state=0)
    series = datasets.mackey_glass(2000)
    model = tdsrc.Forecaster(copied(), n_lags=1, alpha=1e-6, passthrough=False).fit(series[:300])
    cortical = tdsrc.SpikingReservoir.cortical(200 * size, random_state=0)
    latency = tdsrc.Forecaster(tdsrc.SpikingReservoir.latency(), random_state=0)
    force = tdsrc.Forecaster(tdsrc.SpikingReservoir(random_state=0), learning=tdsrc.Force())
    esn, long = tdsrc.ESN(400 * size, random_state=0), datasets.mackey_glass(2000 * size)
    small, names = workload(80 * size), itertools.count()
    return {
        "`from_brian`, 400 cells": copied,
        "`Forecaster.fit` on that copy, 2,000 samples": partial(
            tdsrc.Forecaster(copied(), random_state=0).fit, series
        ),
        "`save` of such a model": partial(model.save, folder / "copied.tdsrc"),
        "`export` of it as C": lambda: model.export(folder / f"c{size}_{next(names)}", engine="c"),
        "`cortical(200).fit`, which reaches a target rate": partial(cortical.fit, series),
        "`Forecaster.fit` on `latency()`, 2,000 samples": partial(latency.fit, long),
        "`Forecaster.fit` by FORCE, 2,000 samples": partial(force.fit, long),
        "`Forecaster.fit` on an ESN of 400 units": partial(tdsrc.Forecaster(esn).fit, lorenz()),
        "`AnomalyDetector.fit`, 2,000 samples": partial(tdsrc.AnomalyDetector().fit, long),
        **{
            f"`{name}`, 80 neurons": partial(getattr(analysis, name), small)
            for name in ("ranks", "processing_capacity", "perturbation_growth")
        },
    }


def spike_jobs(size: int) -> dict:
    rng, times = np.random.default_rng(0), np.arange(6000 * size) * 0.05
    position = np.sin(times / 3) + np.sin(times / 1.3)
    rates = 20 * np.exp(-4 * (position[:, None] - np.linspace(-2, 2, 50)) ** 2) * b2.Hz
    encoded = partial(encode.poisson, rates, dt=50 * ms, random_state=0)
    spikes, decoder = encoded(), tdsrc.Decoder(random_state=0)
    patterns = rng.uniform(0, 60, (3, 25, 20)) * b2.Hz
    labels = rng.integers(3, size=100 * size)
    trials = [encode.poisson(patterns[k], dt=20 * ms, random_state=rng) for k in labels]
    liquid = tdsrc.Classifier(tdsrc.SpikingReservoir.maass(), random_state=0)
    return {
        "`encode.poisson`, 50 units for 5 minutes": encoded,
        "`firing_statistics` of those spikes": partial(analysis.firing_statistics, spikes),
        "`Decoder.fit` on them": partial(decoder.fit, spikes, position, times=times * b2.second),
        "`Decoder.predict` on them": partial(decoder.predict, spikes, at=times * b2.second),
        "`Classifier.fit` on `maass()`, 100 trials of spikes": partial(liquid.fit, trials, labels),
    }


def series_jobs(folder: Path, size: int) -> dict:
    rng, series = np.random.default_rng(0), np.resize(lorenz(), (4000 * size, 3))
    settings = {"n_lags": 5, "lag_step": 1, "alpha": 1e-6, "random_state": 0}
    model = tdsrc.Forecaster(workload(80), **settings).fit(series)
    model.save(folder / "model.tdsrc")
    trials, labels = list(rng.normal(size=(300 * size, 15, 12))), rng.integers(9, size=300 * size)
    classifier = tdsrc.Classifier(workload(80), **settings)
    spikes = (
        rng.integers(80, size=10**6 * size),
        np.sort(rng.random(10**6 * size)) * size * 1e5 * ms,
    )
    return {
        "`transform`, 80 neurons, 4,000 samples": partial(workload(80).transform, series),
        "`predict`, 80 x 5, 4,000 samples": partial(model.predict, series),
        "`Forecaster().fit`, 4,000 samples": partial(tdsrc.Forecaster(random_state=0).fit, series),
        "`Classifier.fit`, 80 x 5, 300 trials of 15": partial(classifier.fit, trials, labels),
        "`Classifier.predict` on them": partial(classifier.predict, trials),
        "`filter_spikes`, a million spikes": partial(
            tdsrc.filter_spikes, *spikes, tau=10 * ms, stages=4, dt=100 * ms
        ),
        "`memory_capacity`, 80 neurons": partial(analysis.memory_capacity, workload(80 * size)),
        "Mutual information, 4,000 samples": partial(analysis.average_mutual_information, series),
        "`lorenz`, 4,000 samples": partial(datasets.lorenz, len(series)),
        "`mackey_glass`, 4,000 samples": partial(datasets.mackey_glass, len(series)),
        "`narma`, 4,000 samples": partial(datasets.narma, len(series)),
        "`load`, 80 x 5 fitted on 4,000 samples": partial(tdsrc.load, folder / "model.tdsrc"),
    }


def rate_filter_overhead(folder: Path, n_neurons: int) -> str:
    series, programs = lorenz()[: 400_000 // n_neurons], []

    def make(filtered: bool) -> tuple:
        network, _ = plain_brian.open_loop(arrays_of(workload(n_neurons), series))
        if filtered:
            network.add(tdsrc.RateFilter(network["cells"], tau=10 * ms, stages=4, dt=100 * ms))
        return (network,)

    for filtered in (False, True):
        project = folder / f"filtered_{filtered}"
        build(project, partial(make, filtered), len(series))
        programs.append(
            partial(subprocess.run, "./main", cwd=project, check=True, capture_output=True)
        )
    b2.set_device("runtime")
    plain, filtered = in_turn(*map(timer, programs), repeats=9)
    return f"{np.median(filtered / plain) - 1:+.0%}"


def interfaces(folder: Path, wanted: Wanted) -> None:
    print_header("Interface", "Usual size", "Ten times that")
    chosen = {name: job for name, job in jobs(folder, 1).items() if wanted(name)}
    for job in chosen.values():
        job()  # imports and compilations
    usual = {name: np.median(in_turn(timer(job), repeats=3)) for name, job in chosen.items()}
    large_jobs = jobs(folder, 10) if chosen else {}
    for name in usual:
        large = np.median(in_turn(timer(large_jobs[name]), repeats=3))
        print(f"| {name} | {readable(usual[name])} | {readable(large)} |")
    if wanted(name := "`RateFilter` of four stages on a C++ network of 400 cells at 115 Hz"):
        print(f"| {name} | {' | '.join(rate_filter_overhead(folder, n) for n in (400, 4000))} |")
    python = partial(subprocess.run, check=True, capture_output=True, text=True)
    if wanted(name := "`brian-tdsrc --help`"):
        usage = seconds(partial(python, [sys.executable, "-m", "brian_tdsrc.cli", "--help"]))
        print(f"| {name} | {readable(usage)} | |")
    if wanted(name := "Peak memory of a process that fits a million samples at 80 x 5"):
        print(f"| {name} | {python([sys.executable, '-c', LONG_FIT]).stdout.strip()} MB | |")
