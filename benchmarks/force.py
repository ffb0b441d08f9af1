"""The figures of docs/force.md.

python benchmarks/force.py speed    # against Brian's own example
python benchmarks/force.py ridge    # against ridge regression with teacher forcing
python benchmarks/force.py sizes    # the smallest network, with delays and without
python benchmarks/force.py hold     # the cost of holding the feedback for a sample
"""

import os
import runpy
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import brian2 as b2
import numpy as np
from brian2 import ms, second
from brian_examples import examples_folder
from timing import print_header

from brian_tdsrc import DelayReadout, OutOfRangeWarning, RateFilter, ReadoutGroup
from brian_tdsrc.experiments.force import PROBLEMS, SETTLING
from brian_tdsrc.experiments.force_networks import LIF, RISE_AND_DECAY
from brian_tdsrc.parallel import using_cores

SINE = PROBLEMS["Sine, LIF"]


def free_run(problem, model):
    target, truth = problem.data()
    return problem.scores(model.set_params(n_jobs=1).fit(target).forecast(len(truth)))


def median_error(problem, n_cells, n_seeds, **options):
    models = (problem.model(n_cells, seed, **options) for seed in range(n_seeds))
    return np.median([free_run(problem, model)["nrmse"] for model in models])


def time_fused():
    """All of `fit` and `forecast`, on one core."""
    free_run(SINE, SINE.model(2000, 0))  # compiles
    model, start = SINE.model(2000, 0), time.process_time()
    scores = free_run(SINE, model)
    return time.process_time() - start, scores


def time_standalone():
    """The whole program, with reading its arrays and writing its results."""
    with tempfile.TemporaryDirectory() as folder:
        b2.set_device("cpp_standalone", build_on_run=False)
        cells, synapses, feedback = LIF.network(2000, 0, fed_back=_LINKED)
        rates = RateFilter(cells, tau=RISE_AND_DECAY, dt=LIF.sample, record=False)
        (target, truth), force = SINE.data(), LIF.force(SETTLING * second)
        loop = ReadoutGroup(DelayReadout(), rates, teacher=target, learning=force)
        cells.gain, cells.z = feedback[0], b2.linked_var(loop, "y")
        output = b2.StateMonitor(loop, "y", 0, clock=loop.clock)
        b2.Network(cells, synapses, rates, loop, output).run(15 * second, namespace={})
        b2.device.build(directory=folder, run=False, with_output=False)
        start = os.times().children_user + os.times().children_system
        b2.device.run(with_output=False)
        elapsed = os.times().children_user + os.times().children_system - start
        scores = SINE.scores(output.y[0, -len(truth) :])
    b2.set_device("runtime")
    return elapsed, scores


_LINKED = "fed_back = gain*z : 1\ngain : 1 (constant)\nz : 1 (linked)"


def time_example():
    """The script up to its plots, with Cython. A first run of no length compiles it."""
    found = []

    def run(duration, **_):
        names = sys._getframe(1).f_globals
        network = b2.Network(b2.collect(level=1))
        network.run(0 * second, namespace=names)
        start = time.process_time()
        network.run(duration, namespace=names)
        found.append(time.process_time() - start)
        output = names["statemon_z"].z[0, :: round(LIF.sample / b2.defaultclock.dt)]
        found.append(SINE.scores(output[-len(SINE.data()[1]) :]))
        raise StopIteration

    b2.prefs.codegen.target = "cython"
    with mock.patch("brian2.run", run), suppress(StopIteration):
        runpy.run_path(str(examples_folder() / "frompapers" / "Nicola_Clopath_2017.py"))
    return found


def speed():
    print_header("15 s of the LIF network", "CPU seconds", "Speed-up", "NRMSE")
    timers = {"Brian's example": time_example, "fused": time_fused, "C++": time_standalone}
    peer = None
    for name, timer in timers.items():
        with using_cores(1):  # idle threads of BLAS would count as processor time
            elapsed, scores = timer()
        peer = peer or elapsed
        print(
            f"| {name} | {elapsed:.2f} | {peer / elapsed:.1f} | {scores['nrmse']:.3f} |", flush=True
        )


def ridge(n_seeds=3):
    """Each column of ridge gets the strength that is best on the scored run itself."""
    print_header("Problem", "FORCE", "Ridge", "Ridge, with noise of 0.3 on the teacher")
    for name, problem in list(PROBLEMS.items())[:3]:
        (target, truth), errors = problem.data(), [median_error(problem, 2000, n_seeds)]
        for noise in (0.0, 0.3):
            options = {"learning": None, "passthrough": False, "powers": (1,), "lag_decay": 1.0}
            options |= {"alpha": 1.0, "washout": SETTLING * problem.a_second, "n_jobs": 1}
            table = []
            for seed in range(n_seeds):
                model = problem.model(2000, seed, training_noise=noise, margin=0.25, **options)
                model.fit(target)
                readout, pipeline, table = model.readout_, model.pipeline_, [*table, []]
                for alpha in (1e-5, 1e-3, 1e-1):
                    readout.set_params(alpha=alpha).fit_moments(readout.moments_)
                    predictor = replace(pipeline.predictor, readout=readout.weights_)
                    model.pipeline_ = replace(pipeline, predictor=predictor)
                    table[-1].append(problem.scores(model.forecast(len(truth)))["nrmse"])
            errors.append(np.median(table, axis=0).min())
        print(f"| {name} | " + " | ".join(f"{error:.3f}" for error in errors) + " |", flush=True)


def sizes(n_seeds=5):
    problem = PROBLEMS["Product of sines"]
    print_header("Cells", "No delays", "5 lags, 40 ms apart")
    for n_cells in (50, 100, 200, 400, 800, 1600):
        errors = [median_error(problem, n_cells, n_seeds)]
        if n_cells <= 200:
            errors.append(median_error(problem, n_cells, n_seeds, n_lags=5, lag_step=500))
        print(f"| {n_cells} | " + " | ".join(f"{error:.3f}" for error in errors) + " |", flush=True)


def hold(n_seeds=5):
    print_header("Network", "Sample", "NRMSE")
    for name, samples in {"Sine, LIF": [0.05, 0.5, 2.5], "Sine, Izhikevich": [0.08, 0.8]}.items():
        for sample in samples:
            recipe = replace(PROBLEMS[name].recipe, sample=sample * ms)
            error = median_error(replace(PROBLEMS[name], recipe=recipe), 2000, n_seeds)
            print(f"| {name} | {sample} ms | {error:.3f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", OutOfRangeWarning)
    parts = {part.__name__: part for part in (speed, ridge, sizes, hold)}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
