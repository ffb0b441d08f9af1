import numpy as np
import pytest
from brian2 import ms
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, Forecaster, SpikingReservoir, metrics
from brian_tdsrc.experiments import chaos
from brian_tdsrc.experiments.closed_loop import LORENZ, WASHOUT
from brian_tdsrc.experiments.degraded_rates import quantised, scorer
from brian_tdsrc.experiments.models import RESERVOIR_ALONE, changed, seeded
from brian_tdsrc.experiments.study import Effort, Study

pytestmark = pytest.mark.filterwarnings("ignore:The forecast left the range")
SPIKING = SpikingReservoir.paper(20, sample_duration=10 * ms, filter_tau=2 * ms)


def model_of(reservoir, **changes):
    fixed = {"n_lags": 2, "lag_step": 1, "alpha": 1e-4, "washout": WASHOUT}
    return Forecaster(reservoir, **RESERVOIR_ALONE | fixed | changes)


def scores_of(model, readouts=None, engine="fused"):
    study = Study(Effort(max_seeds=1, n_trials=1, n_starts=3, max_samples=0), engine)
    return chaos.scored(study, LORENZ, {"model": model}, 1, readouts).iloc[0]


@pytest.mark.parametrize("reservoir", [ESN(40), SPIKING], ids=["esn", "spiking"])
@pytest.mark.parametrize("changes", [{}, {"n_lags": 3, "lag_step": 4}, {"delays": (0, 1, 7)}])
def test_the_scores_are_those_of_plain_forecasts(reservoir, changes):
    model = model_of(reservoir, window=2)
    scores = scores_of(model, {name: [value] for name, value in changes.items()})
    alone = seeded(changed(model, **changes), 0).fit(LORENZ.training)
    valid_times = [
        metrics.valid_time(LORENZ.truth(t)[:150], alone.forecast(150, LORENZ.series[:t]), scale=1)
        for t in (4000, 4100, 4200)
    ]
    assert scores["valid_steps"] == np.mean(valid_times) > 0
    expected = metrics.nrmse(LORENZ.series[4000:4010], alone.forecast(10))
    assert scores["nrmse_10"] == pytest.approx(expected, rel=1e-5)


def test_the_mean_rate_is_that_of_the_counted_spikes():
    model = model_of(SPIKING)
    cells = seeded(model, 0).reservoir.fit(LORENZ.training).simulate(LORENZ.training).spike_indices
    counted = len(cells) / len(np.unique(cells)) / 40  # seconds
    assert scores_of(model)["mean_rate_hz"] == pytest.approx(counted, rel=0.1)


def test_the_series_is_scaled_by_its_training_part_alone():
    assert_allclose(LORENZ.series[:4000].mean(axis=0), 0, atol=1e-12)
    assert_allclose(LORENZ.series[:4000].std(axis=0), 1)
    assert LORENZ.truth(5900).shape == (1000, 3)


def test_the_hand_stepped_loop_is_the_compiled_one_if_nothing_is_degraded():
    model = model_of(ESN(30), n_lags=3, lag_step=2, powers=(1, 2), window=2)
    score, exact = scorer(LORENZ, 3, model, 0), scores_of(model)["valid_steps"]
    assert score()["valid_steps"] == exact
    assert max(score(noise_hz=1.0)["valid_steps"], score(bits=2)["valid_steps"]) < exact / 2


def test_quantised_rates_take_the_nearest_of_the_levels():
    assert quantised(np.array([0, 14, 16, 44, 46, 200.0]), 2, 90).tolist() == [0, 0, 30, 30, 60, 90]


@pytest.mark.slow
def test_a_brian_engine_gives_the_same_scores():
    fused, brian = (scores_of(model_of(SPIKING), engine=e) for e in ("fused", "cpp_standalone"))
    assert brian["mean_rate_hz"] == pytest.approx(fused["mean_rate_hz"], rel=1e-3)
    assert brian["nrmse_10"] == pytest.approx(fused["nrmse_10"], rel=0.05)
