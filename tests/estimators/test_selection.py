import numpy as np
import pytest
from brian_tdsrc.estimators.climate import climate_error, determinism
from brian_tdsrc.estimators.options import FEATURE_BUDGET, changed, choices, time_scale
from brian_tdsrc.estimators.settings import Settings
from brian_tdsrc.estimators.training import Task
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir, baselines, datasets, metrics

pytestmark = pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")

LORENZ = datasets.lorenz(5000)
LYAPUNOV_STEPS = 11.04


def valid_steps(model, series, n_train, horizon, n_starts=8):
    stream, steps = model.fit(series[:n_train]).stream(series[:n_train]), []
    for start in range(n_train, n_train + 50 * n_starts, 50):
        truth, scale = series[start : start + horizon], series[:n_train].std(axis=0)
        steps.append(metrics.valid_time(truth, stream.forecast(horizon), scale))
        stream.step(series[start : start + 50])
    return np.mean(steps)


def test_the_default_cell_forecasts_lorenz_for_several_lyapunov_times():
    model = Forecaster(SpikingReservoir(80), n_lags=5, random_state=0)
    assert valid_steps(model, LORENZ, 4000, 150) > 2.5 * LYAPUNOV_STEPS
    assert model.settings_.n_features(model.reservoir_) <= FEATURE_BUDGET
    assert metrics.stays_on_attractor(LORENZ[4000:], model.forecast(1000))


def test_a_large_esn_forecasts_lorenz_for_eight_lyapunov_times():
    assert valid_steps(Forecaster(ESN(400), random_state=0), LORENZ, 4000, 200) > 8 * LYAPUNOV_STEPS


def test_the_papers_model_keeps_its_plain_linear_readout():
    settings = Forecaster(SpikingReservoir.paper(20, random_state=0)).fit(LORENZ[:500]).settings_
    assert (settings.n_lags, settings.powers, settings.window) == (5, (1,), 1)
    assert (settings.lag_decay, settings.passthrough) == (1, False)


def test_a_partly_observed_system_is_given_a_window():
    model = Forecaster(SpikingReservoir(60), n_lags=1, random_state=0).fit(LORENZ[:1500, 0])
    assert model.settings_.window > 1
    assert model.score(LORENZ[1500:2000, 0]) > 0.99


def test_offset_and_scale_change_nothing():
    series = np.sin(np.arange(500) / 5) * np.sin(np.arange(500) / 13)
    model = Forecaster(ESN(30), alpha=1e-6, n_lags=3, random_state=0)
    plain, settings = model.fit(series).forecast(20), model.settings_
    assert_allclose(
        model.fit(1e6 + series / 1024).forecast(20), 1e6 + plain / 1024, atol=1e-6, rtol=0
    )
    assert model.settings_ == settings


def test_noise_is_met_with_a_stronger_ridge():
    clean = np.sin(np.arange(800) / 5)
    noisy = clean + np.random.default_rng(0).normal(0, 0.3, 800)
    model = Forecaster(ESN(60), random_state=0)
    assert model.fit(noisy).settings_.alpha > 1e3 * model.fit(clean).settings_.alpha


def test_an_outlier_does_not_blow_up_the_default_cell():
    series = np.sin(np.arange(300) / 4)
    model = Forecaster(SpikingReservoir(20), window=1, n_lags=2, random_state=0).fit(series)
    assert np.isfinite(model.predict(np.r_[series, 1e6, -1e6, series])).all()


def test_the_lag_step_finds_a_distant_cause():
    X = np.sin(np.arange(1500) / 6) + np.random.default_rng(0).normal(0, 0.05, 1500)
    esn = ESN(20, spectral_radius=0.0, random_state=0)
    chosen = Regressor(esn, n_lags=3).fit(X, np.roll(X, 28))
    assert chosen.settings_.lag_step > 1
    assert chosen.score(X, np.roll(X, 28)) > 0.98


def test_given_arguments_are_kept():
    given = {"lag_step": 3, "powers": (2,), "window": 2, "training_noise": 0.01, "margin": 0.5}
    model = Forecaster(SpikingReservoir(20), random_state=0, **given).fit(LORENZ[:400])
    assert {name: getattr(model.settings_, name) for name in given} == given


@pytest.mark.parametrize("n_outputs", [10, 160, 400, 1500])
def test_automatic_readouts_stay_within_the_budget(n_outputs):
    for change in choices(scale=8, thorough=True)[1]:
        settings = changed(Settings(), change, {"n_lags", "powers"}, n_outputs, thorough=True)
        assert n_outputs * settings.n_lags * len(settings.powers) <= FEATURE_BUDGET


def test_a_margin_of_zero_holds_the_fed_back_input_in_the_range_of_the_data():
    ramp = np.arange(200.0)
    options = {"alpha": 1e-9, "passthrough": True, "random_state": 0}
    with pytest.warns(UserWarning, match="left the range"):
        free = Forecaster(ESN(10), margin=0.25, **options).fit(ramp).forecast(100)
    held = Forecaster(ESN(10), margin=0, **options).fit(ramp).forecast(100)
    assert free[20] == pytest.approx(220, abs=1)
    assert held[20] == pytest.approx(200, abs=1)
    assert Forecaster(ESN(10), passthrough=True, random_state=0).fit(ramp).settings_.margin == 0.25


def test_climate_tells_a_lively_loop_from_one_that_dies():
    series = np.sin(np.arange(400) / 5)

    def error(alpha):
        model = Forecaster(ESN(30), alpha=alpha, training_noise=0.01, random_state=0).fit(series)
        scaled = [model.scaler_.transform(model.history_)]
        return climate_error(model.simulation_, model.readout_.weights_, scaled, 0.25)

    assert (error(1e-8), error(100)) == (0, 1)
    assert (determinism(1e-3), determinism(0.5)) == (1, 0)


@pytest.mark.parametrize("period", [25.1, 251.3])
def test_the_time_scale_of_a_sine_follows_its_period(period):
    series = np.sin(2 * np.pi * np.arange(4000.0) / period)[:, None]
    assert period / 10 < time_scale(Task([series], [series], None, 0)) < period / 3


def test_a_noisy_series_gets_a_long_and_nearly_linear_memory():
    sunspots = datasets.sunspots().to_numpy()
    model = Forecaster(SpikingReservoir(40), random_state=0).fit(sunspots[:1500])
    assert max(model.settings_.powers) <= 2 and model.settings_.reach > 8
    linear = baselines.linear().fit(sunspots[:1500])
    assert model.score(sunspots[1500:2400]) > linear.score(sunspots[1500:2400]) - 0.03
