"""Many runs on one GPU: how they share launches and memory, and how they end."""

import signal
import threading
import time

import numpy as np
import pytest
from brian2 import ms
from c_cases import SIGNAL, case
from numpy.testing import assert_allclose

from brian_tdsrc import Ensemble, Force, Forecaster, SpikingReservoir
from brian_tdsrc.engines.gpu import simulation
from brian_tdsrc.engines.gpu.simulation import GpuSimulation

TRIALS = [SIGNAL[k : k + 2] for k in range(6)]


def reservoir(engine="gpu", **options):
    return SpikingReservoir.paper(37, sample_duration=10 * ms, engine=engine, **options)


def run_after_all_have_arrived(shim, monkeypatch, n_jobs):
    """Hold the GPU's thread back at first, so that a test does not depend on threads' timing."""
    dispatcher, deadline = simulation._dispatcher(), time.monotonic() + 120

    def has_work():
        while not shim.launches and len(dispatcher.waiting) < n_jobs:
            if time.monotonic() > deadline:
                break
            time.sleep(0.01)
        return type(dispatcher)._has_work(dispatcher)

    monkeypatch.setattr(dispatcher, "_has_work", has_work)


@pytest.fixture
def idle(shim, monkeypatch):
    """A GPU whose launches compute nothing."""
    monkeypatch.setattr(shim, "launch", lambda *call: shim.launches.append((call[0], *call[2])))
    return shim


@pytest.mark.slow
def test_reservoirs_with_their_own_wiring_share_launches(shim, monkeypatch):
    run_after_all_have_arrived(shim, monkeypatch, 3)
    series = np.sin(np.arange(14.0))
    settings = {"n_lags": 1, "alpha": 0.1, "washout": 2, "passthrough": False}
    ours, fused = (
        Ensemble(Forecaster(reservoir(engine), **settings), 3, random_state=0).fit(series)
        for engine in ("gpu", "fused")
    )
    assert shim.launches[0][1] == 3
    assert_allclose(ours.forecast(3), fused.forecast(3), rtol=1e-7)
    assert np.ptp([member.forecast(1) for member in fused.members_]) > 1e-4


@pytest.mark.slow
def test_a_batch_too_large_for_memory_is_split(shim, monkeypatch):
    run_after_all_have_arrived(shim, monkeypatch, len(TRIALS))
    shim.capacity = 16_000
    ours, fused = (
        reservoir(name, random_state=0).fit_transform(TRIALS) for name in ("gpu", "fused")
    )
    assert_allclose(ours, fused, rtol=1e-9, atol=1e-9)
    assert 1 < shim.launches[0][1] < len(TRIALS) and shim.most_bytes < 16_200


def test_a_batch_is_split_if_another_process_has_taken_the_memory(idle, monkeypatch):
    run_after_all_have_arrived(idle, monkeypatch, len(TRIALS))
    allocate = idle.allocate

    def within_what_is_left(n_bytes):
        if n_bytes > 1000 and idle.n_bytes + n_bytes > 20_000:
            raise MemoryError
        return allocate(n_bytes)

    monkeypatch.setattr(idle, "allocate", within_what_is_left)
    assert len(reservoir().fit_transform(TRIALS)) == len(TRIALS)
    assert 1 < len(idle.launches) < len(TRIALS)


def test_a_run_too_large_for_memory_is_refused(idle):
    idle.capacity = 1000
    with pytest.raises(MemoryError, match="smaller network"):
        reservoir().fit_transform(SIGNAL)


@pytest.mark.parametrize("n_trials", [1, 4])
def test_ctrl_c_stops_all_runs_and_frees_the_memory(n_trials, idle, monkeypatch):
    run_after_all_have_arrived(idle, monkeypatch, n_trials)

    def launch(*_):
        if not idle.launches:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        idle.launches.append(time.sleep(0.1))

    monkeypatch.setattr(idle, "launch", launch)
    with pytest.raises(KeyboardInterrupt):
        reservoir().fit_transform([np.zeros(50_000)] * n_trials)
    for thread in threading.enumerate():
        thread.join() if thread.name == "GPU" else None
    assert len(idle.launches) < 20 and idle.n_bytes == 0  # a whole run takes hundreds


def test_an_error_reaches_the_caller_and_later_runs_go_on(idle, monkeypatch):
    running = GpuSimulation(case("default").circuit, np.zeros(1, int), 1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(idle, "launch", lambda *_: 1 / 0)
        running.run(SIGNAL)
    running.run(SIGNAL)
    assert running.elapsed == len(SIGNAL) and idle.launches


@pytest.mark.slow
def test_force_and_streams_stay_on_the_processor(idle):
    model = Forecaster(reservoir(random_state=0), learning=Force()).fit(np.sin(np.arange(400.0)))
    model.stream().step(0.5)
    assert not idle.launches and model.reservoir_.engine == "gpu"
