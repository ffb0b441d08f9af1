"""Each interface at a usual size and at ten times that, and the memory of a long fit."""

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
from brian_tdsrc import analysis, datasets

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
