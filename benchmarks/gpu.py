"""Check and time the GPU engines. It needs an NVIDIA GPU.

    python benchmarks/gpu.py            # everything
    python benchmarks/gpu.py batch one  # some of: check, compile, batch, trials, one

"check" runs both engines' tests against `fused`, and our kernels under compute-sanitizer. "check"
and "one" also need the CUDA toolkit and the `cuda` extra.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from subprocess import PIPE, STDOUT

import brian2 as b2
import numpy as np
import plain_brian
from brian2 import ms
from speed_spiking import STEPS, arrays_of, lorenz, workload
from timing import in_turn, print_header, print_row, readable, seconds, timer

from brian_tdsrc import Classifier, Ensemble, Forecaster, SpikingReservoir
from brian_tdsrc.parallel import in_threads, using_cores

ENGINE, REPEATS = "gpu", 3
TESTS = Path(__file__).parents[1] / "tests"
BRIAN2CUDA_TESTS = TESTS / "engines/brian/test_cuda.py"
WITH_GPU = [
    TESTS / name
    for name in (
        "engines/gpu/test_kernel.py",
        "engines/brian/test_cuda.py",
        "engines/brian/test_agreement.py",
        "objects/test_learning.py",
        "estimators/test_brian_model.py",
    )
]
SANITIZERS = "memcheck", "racecheck", "synccheck"
N_RESERVOIRS, N_ON_ONE_CORE, N_FORECAST = 1000, 5, 20_000
N_TRIALS = 3000
SINGLE = {160: (0.1, 200), 50_000: (0.002, 50)}  # connectivity and samples, by size


def check() -> None:
    """The checks run side by side, as they mostly compile."""
    pytest = [sys.executable, "-m", "pytest", "-q", "-m", "", "--show-capture=no", "-n", "3"]
    sanitizer = ["compute-sanitizer", "--target-processes", "all", "--error-exitcode", "1"]
    kernels = [*pytest, "-k", "not race", TESTS / "engines/gpu/test_kernel.py"]
    commands = {
        "Both engines": [
            *pytest,
            "-n",
            "8",
            "-k",
            "(gpu or cuda_standalone) and not race",
            *WITH_GPU,
        ],
        **{tool: [*sanitizer, "--tool", tool, *kernels] for tool in SANITIZERS},
        "memcheck of brian2cuda": [*sanitizer, *pytest, "-k", "gpu", BRIAN2CUDA_TESTS],
    }

    def passes(name: str) -> bool:
        done = subprocess.run(commands[name], stdout=PIPE, stderr=STDOUT, text=True)
        print(f"\n{name}:\n{done.stdout}", flush=True)
        return done.returncode == 0

    if not all(in_threads(passes, list(commands), len(commands))):
        sys.exit("A check failed.")


def first_call() -> None:
    reservoir = workload(160, engine=ENGINE)
    print(f"\nThe first call: {readable(seconds(lambda: reservoir.transform(lorenz()[:2])))}")


def batch() -> None:
    """Closed loops, each with its own wiring. The time on one core is scaled up from a few."""

    def fitted(engine: str, n_members: int, n_jobs: int) -> Ensemble:
        reservoir = SpikingReservoir.paper(160, filter_stages=1, filter_tau=30 * ms, engine=engine)
        model = Forecaster(reservoir, lag_step=1, alpha=1e-4, washout=20)
        return Ensemble(model, n_members, random_state=0, n_jobs=n_jobs).fit(lorenz()[:300])

    ensembles = fitted(ENGINE, N_RESERVOIRS, -1), fitted("fused", N_ON_ONE_CORE, 1)
    first = [[member.forecast(5) for member in e.members_[:N_ON_ONE_CORE]] for e in ensembles]
    print(f"| The first forecasts differ by {np.abs(np.subtract(*first)).max():.1g} at most |")
    ours, peer = in_turn(
        *(timer(partial(e.forecast, N_FORECAST)) for e in ensembles), repeats=REPEATS
    )
    work = f"{N_RESERVOIRS:,} reservoirs of 160 cells forecast, against `fused` on one core"
    print_row(work, ours, peer * N_RESERVOIRS / N_ON_ONE_CORE)

    def without_set_up(ensemble: Ensemble) -> Callable[[], float]:
        ready = [member.pipeline_.resume(member.state_) for member in ensemble.members_]
        at_once = ensemble.model.reservoir.at_once

        def forecasts(n_steps: int) -> None:
            with using_cores(ensemble.n_jobs):
                in_threads(lambda running: running.forecast(n_steps, "series"), ready, at_once)

        forecasts(1)
        return timer(partial(forecasts, N_FORECAST))

    ours, peer = in_turn(*map(without_set_up, ensembles), repeats=REPEATS)
    print_row(
        "The same, with the networks already built", ours, peer * N_RESERVOIRS / N_ON_ONE_CORE
    )


def trials() -> None:
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=N_TRIALS)
    waves = [np.sin(np.arange(100) * (0.2 + 0.05 * k)) + rng.normal(size=100) for k in labels]

    models = [Classifier(SpikingReservoir(engine=e), random_state=0) for e in (ENGINE, "fused")]
    times = in_turn(*(timer(partial(m.fit, waves, labels)) for m in models), repeats=REPEATS)
    agree = np.equal(*(model.predict(waves) for model in models))
    print(f"| The classifiers agree on {agree.sum():,} trials |")
    print_row(f"A `Classifier` fits {N_TRIALS:,} trials, against `fused` on all cores", *times)


def one(folder: Path) -> None:
    """A step of one network, against the loop of a plain script."""
    import brian2cuda  # noqa: F401 (it registers its device)

    for n_cells, (connectivity, n_samples) in SINGLE.items():
        reservoir = workload(n_cells, connectivity=connectivity, engine=ENGINE)
        series, at_rest = lorenz()[:n_samples], reservoir.start()
        b2.set_device("cuda_standalone", build_on_run=False)
        b2.device.reinit()
        b2.device.activate(build_on_run=False)
        network, monitor = plain_brian.open_loop(arrays_of(reservoir, series))
        network.run(n_samples * plain_brian.SAMPLE, namespace={})
        b2.device.build(str(folder / str(n_cells)), with_output=False)
        assert abs(reservoir.transform(series)[:-1].mean() / monitor.r_.T[1:].mean() - 1) < 0.03

        def peer() -> float:
            b2.device.run(with_output=False)
            return b2.device._last_run_time

        ours = timer(lambda at=at_rest, x=series: at.copy().run(x, record=["features"]))
        times = in_turn(ours, peer, repeats=REPEATS) / (n_samples * STEPS)
        print_row(f"A step of {n_cells:,} cells, against brian2cuda", *times)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The forecast left the range")  # only its time matters
    with tempfile.TemporaryDirectory() as name:
        os.environ["BRIAN_TDSRC_CACHE"] = name  # so that the first call compiles
        header = partial(print_header, "Work", "`gpu`", "Peer", "Speed-up")
        parts = {"compile": first_call, "header": header, "batch": batch, "trials": trials}
        for part, run in (parts | {"one": partial(one, Path(name)), "check": check}).items():
            if part in (sys.argv[1:] or [part]) or part == "header":
                run()
