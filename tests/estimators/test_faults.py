"""Ctrl-C, threads and repeated fits. The cache's faults are in tests/engines/test_cache.py."""

import gc
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np
import pytest
from brian2 import ms
from numpy.testing import assert_allclose, assert_array_equal
from reference import PLAIN, waves

from brian_tdsrc import ESN, DelayReadout, Forecaster, Regressor, SpikingReservoir
from brian_tdsrc.engines.fused.simulation import FusedSimulation

SERIES = waves(120)
for_each_kind = pytest.mark.parametrize(
    "reservoir",
    [SpikingReservoir(20, sample_duration=50 * ms), ESN(20, noise_std=1e-4)],
    ids=["spiking", "esn"],
)


def press_ctrl_c_after(monkeypatch, owner, method, n_calls):
    real, calls = getattr(owner, method), count(1)

    def interrupted(*args, **options):
        result = real(*args, **options)
        if next(calls) == n_calls:
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(owner, method, interrupted)


@pytest.mark.parametrize("kind", [Forecaster, Regressor])
@pytest.mark.parametrize(
    ("moment", "changes"),
    [
        ((ESN, "fit", 1), {}),
        ((FusedSimulation, "run", 1), {}),
        ((FusedSimulation, "run", 1), {"alpha": "auto"}),
        ((DelayReadout, "fit_moments", 1), {}),
    ],
    ids=["drawing", "simulating", "choosing", "solving"],
)
def test_ctrl_c_leaves_the_earlier_fit_usable(monkeypatch, kind, moment, changes):
    model = kind(ESN(9), **PLAIN).fit(SERIES, SERIES)
    before, other = model.predict(SERIES), waves(90, 3)
    press_ctrl_c_after(monkeypatch, *moment)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_lags=2, **changes).fit(other, other)
    assert_array_equal(model.predict(SERIES), before)
    assert model.fit(other, other).predict(other).shape == other.shape


@for_each_kind
def test_ctrl_c_leaves_a_forecast_and_a_stream_repeatable(monkeypatch, reservoir):
    model = Forecaster(reservoir, **PLAIN).fit(SERIES)
    forecast, predictions, stream = model.forecast(5), model.predict(SERIES), model.stream()
    for call in [lambda: model.forecast(5), lambda: stream.step(SERIES)]:
        press_ctrl_c_after(monkeypatch, FusedSimulation, "run", 1)
        with pytest.raises(KeyboardInterrupt):
            call()
    assert_array_equal(model.forecast(5), forecast)
    assert_array_equal(stream.step(SERIES), predictions)


@for_each_kind
def test_threads_can_share_a_model_and_fit_their_own(reservoir):
    shared = Forecaster(reservoir, **PLAIN).fit(SERIES)

    def job(seed):
        own = Forecaster(reservoir, **PLAIN | {"random_state": seed}).fit([SERIES, SERIES[9:]])
        return np.r_[own.forecast(5), shared.forecast(20), shared.predict(SERIES[seed:])[-5:]]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(job, range(8)))
    assert_allclose(together, [job(seed) for seed in range(8)], atol=1e-6)


@pytest.mark.slow
@for_each_kind
def test_repeated_fits_do_not_grow_in_memory(reservoir):
    model, held = Forecaster(reservoir, **PLAIN), []
    model.fit(SERIES)
    tracemalloc.start()
    for _ in range(2):
        for _ in range(12):
            model.fit(SERIES).forecast(2)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    # Twelve leaked fits would hold twelve of these. Python's own bounded caches fill up too.
    assert held[1] - held[0] < 6 * model.readout_.moments_.scatter.nbytes
