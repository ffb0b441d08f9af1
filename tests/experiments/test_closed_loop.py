import numpy as np
import pytest
from brian2 import ms
from brian_tdsrc.estimators.settings import Settings
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, Forecaster, SpikingReservoir, metrics
from brian_tdsrc.experiments.arms import Arm
from brian_tdsrc.experiments.closed_loop import LORENZ, WASHOUT, Bench, valid_steps
from brian_tdsrc.experiments.degraded_rates import degraded_loop, quantised, score

pytestmark = pytest.mark.filterwarnings("ignore:The forecast left the range")
SPIKING = SpikingReservoir.paper(20, sample_duration=10 * ms, filter_tau=2 * ms)


def arm_of(reservoir, **settings):
    return Arm("model", Forecaster(reservoir, washout=WASHOUT)).fixed(Settings(**settings))


@pytest.mark.parametrize("reservoir", [ESN(40), SPIKING], ids=["esn", "spiking"])
@pytest.mark.parametrize("changes", [{}, {"n_lags": 3, "lag_step": 4}, {"delays": (0, 1, 7)}])
def test_a_shared_simulation_scores_as_a_forecaster_of_its_own(reservoir, changes):
    arm = arm_of(reservoir, n_lags=2, window=2, alpha=1e-4)
    bench = Bench(LORENZ, arm, seed=3, n_starts=3)
    model = arm.changed(reservoir=arm.reservoir(3), **changes).model.fit(LORENZ.training)
    valid_times = [
        metrics.valid_time(LORENZ.truth(t)[:150], model.forecast(150, LORENZ.series[:t]), scale=1)
        for t in (4000, 4100, 4200)
    ]
    scores = bench(**changes)
    assert scores["valid_steps"] == np.mean(valid_times) > 0
    expected = metrics.nrmse(LORENZ.series[4000:4010], model.forecast(10))
    assert scores["nrmse_10"] == pytest.approx(expected, rel=1e-5)


def test_the_series_is_scaled_by_its_training_part_alone():
    assert_allclose(LORENZ.series[:4000].mean(axis=0), 0, atol=1e-12)
    assert_allclose(LORENZ.series[:4000].std(axis=0), 1)
    assert LORENZ.truth(5900).shape == (1000, 3)


def test_training_noise_reaches_the_fit_but_not_the_test():
    clean, noisy = (Bench(LORENZ, arm_of(ESN(10), training_noise=n), 0, 2) for n in (0, 0.1))
    assert_allclose(noisy.true_features, clean.true_features)
    assert np.abs(noisy.features - clean.features).mean() > 1e-3


@pytest.mark.parametrize("first_miss", [0, 3, 4, 11, 12])
def test_valid_steps_stops_drawing_at_the_first_miss(first_miss):
    forecast = np.zeros((13, 1))
    forecast[first_miss] = 1
    pieces = iter(np.split(forecast[:12], 3))
    assert valid_steps(np.zeros((12, 1)), pieces) == first_miss
    assert len(list(pieces)) == max(2 - first_miss // 4, 0)


def test_the_hand_stepped_loop_is_the_compiled_one_if_nothing_is_degraded():
    bench = Bench(LORENZ, arm_of(ESN(30), n_lags=3, lag_step=2, powers=(1, 2), window=2), 0, 2)
    readout = bench.readout(bench.features)
    first = next(degraded_loop(bench, 4000, readout, lambda rates: rates))
    assert_allclose(first, bench.forecast(readout)[: len(first)], atol=1e-7)
    assert score(bench, 0)["valid_steps"] == bench()["valid_steps"]
    assert score(bench, 0, noise_hz=1.0)["valid_steps"] < bench()["valid_steps"] / 2


def test_quantised_rates_take_the_nearest_of_the_levels():
    assert quantised(np.array([0, 14, 16, 44, 46, 200.0]), 2, 90).tolist() == [0, 0, 30, 30, 60, 90]


@pytest.mark.slow
def test_a_brian_engine_gives_the_same_scores():
    arm = arm_of(SPIKING, n_lags=2, alpha=1e-4)
    fused, brian = (Bench(LORENZ, arm, 0, 2, engine)() for engine in ("fused", "cpp_standalone"))
    assert brian["mean_rate_hz"] == pytest.approx(fused["mean_rate_hz"], rel=1e-3)
    assert brian["nrmse_10"] == pytest.approx(fused["nrmse_10"], rel=0.05)
