from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir, baselines, datasets, metrics
from brian_tdsrc.pipeline.settings import Settings
from brian_tdsrc.reservoirs.suggestions import TIMED_SPIKES
from brian_tdsrc.selection.arguments import FEATURE_BUDGET, Request
from brian_tdsrc.selection.candidates import refinements, time_scale
from brian_tdsrc.selection.choosing import Selection
from brian_tdsrc.selection.rival import LinearRival
from brian_tdsrc.selection.search import Scored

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
    model = Forecaster(SpikingReservoir(80), n_lags=5, passthrough=False, random_state=0)
    assert valid_steps(model, LORENZ, 4000, 150) > 2.5 * LYAPUNOV_STEPS
    assert model.settings_.n_features(model.reservoir_) <= FEATURE_BUDGET
    assert metrics.stays_on_attractor(LORENZ[4000:], model.forecast(1000))


def test_a_large_esn_forecasts_lorenz_for_eight_lyapunov_times():
    assert valid_steps(Forecaster(ESN(400), random_state=0), LORENZ, 4000, 200) > 8 * LYAPUNOV_STEPS


def test_the_papers_model_keeps_its_plain_linear_readout():
    settings = Forecaster(SpikingReservoir.paper(20, random_state=0)).fit(LORENZ[:500]).settings_
    assert (settings.n_lags, settings.powers, settings.window) == (5, (1,), 1)
    assert (settings.lag_decay, settings.passthrough, settings.linear_lags) == (1, False, 0)
    assert not settings.difference and not settings.hold_outliers


@pytest.mark.slow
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
    model = Forecaster(ESN(60), passthrough=False, random_state=0)
    assert model.fit(noisy).settings_.alpha > 1e3 * model.fit(clean).settings_.alpha


def test_an_outlier_does_not_blow_up_the_default_cell():
    series = np.sin(np.arange(300) / 4)
    model = Forecaster(SpikingReservoir(20), window=1, n_lags=2, random_state=0).fit(series)
    assert np.isfinite(model.predict(np.r_[series, 1e6, -1e6, series])).all()


def test_the_lag_step_finds_a_distant_cause():
    X = np.sin(np.arange(1500) / 6) + np.random.default_rng(0).normal(0, 0.05, 1500)
    esn = ESN(20, spectral_radius=0.0, random_state=0)
    chosen = Regressor(esn, n_lags=3, passthrough=False).fit(X, np.roll(X, 28))
    assert chosen.settings_.lag_step > 1
    assert chosen.score(X, np.roll(X, 28)) > 0.98


def test_given_arguments_are_kept():
    given = {"lag_step": 3, "powers": (2,), "window": 2, "training_noise": 0.01, "margin": 0.5}
    model = Forecaster(SpikingReservoir(20), random_state=0, **given).fit(LORENZ[:400])
    assert {name: getattr(model.settings_, name) for name in given} == given


@pytest.mark.parametrize("n_outputs", [10, 160, 400, 1500])
def test_automatic_readouts_stay_within_the_budget(n_outputs):
    request = Request(Settings(), frozenset({"n_lags", "powers"}), n_outputs)
    choices = refinements(TIMED_SPIKES, scale=8, thorough=True)
    for change in (change for choice in choices for change in choice.changes):
        settings = request.changed(Settings(), change, thorough=True)
        assert n_outputs * settings.n_lags * len(settings.powers) <= FEATURE_BUDGET


def test_a_margin_of_zero_holds_the_fed_back_input_in_the_range_of_the_data():
    ramp = np.arange(200.0)
    options = {"alpha": 1e-9, "difference": False, "random_state": 0}
    with pytest.warns(UserWarning, match="left the range"):
        free = Forecaster(ESN(10), margin=0.25, **options).fit(ramp).forecast(100)
    held = Forecaster(ESN(10), margin=0, **options).fit(ramp).forecast(100)
    assert free[20] == pytest.approx(220, abs=1)
    assert held[20] == pytest.approx(200, abs=1)


def test_the_results_list_every_candidate_and_mark_the_chosen_one():
    model = Forecaster(SpikingReservoir(30), random_state=0).fit(LORENZ[:800])
    table = model.selection_results_
    assert {"linear part", "window", "no reservoir", "long forecast"} <= set(table["choice"])
    (chosen,) = table[table["chosen"]].to_dict("records")
    assert {name: chosen[name] for name in vars(model.settings_)} == vars(model.settings_)
    windows = table[table["choice"] == "window"]
    expected = np.log(windows["one_step_error"] * windows["forecast_error"]) / 2
    assert_allclose(windows["loss"], expected)


def test_the_one_step_error_is_that_of_a_fit_without_the_last_fifth():
    series, given = LORENZ[:601, 0], {"washout": 100, "passthrough": False, "training_noise": 0}
    model = Forecaster(ESN(30), window="auto", alpha=1e-4, random_state=0, **given).fit(series)
    row = model.selection_results_.query("window == 1").iloc[0]
    scaled = (series - series.mean()) / series.std()
    states = Settings().drawn(model.reservoir_, [scaled.reshape(-1, 1)]).transform(scaled)
    ridge = Ridge(1e-4 * 400 * states[100:500].var(axis=0).mean())
    errors = ridge.fit(states[100:500], scaled[101:501]).predict(states[500:600]) - scaled[501:]
    assert row["one_step_error"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


@pytest.mark.parametrize("reservoir", [ESN(20), SpikingReservoir.paper(20), SpikingReservoir(20)])
def test_auto_means_a_search_and_a_value_is_kept_for_every_reservoir(reservoir):
    def windows_tried(window):
        model = Forecaster(reservoir, window=window, passthrough=False, random_state=0)
        return set(model.fit(LORENZ[:400]).selection_results_["window"])

    assert {1, 3} <= windows_tried("auto")
    assert windows_tried(2) == {2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"passthrough": False, "season": 12}, "passthrough=True"),
        ({"linear_lags": 0, "season": 12}, "season needs"),
        ({"correction": 2}, "correction"),
        ({"linear_lags": -1}, "linear_lags"),
        ({"season": 10_000}, "season"),
        ({"season": 290}, "too short"),
        ({"hold_outliers": "yes"}, "hold_outliers"),
        ({"margin": -1}, "margin"),
    ],
)
def test_wrong_arguments_of_the_linear_part_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Forecaster(ESN(10), **arguments).fit(LORENZ[:290])


@pytest.mark.parametrize("period", [25.1, 251.3])
def test_the_time_scale_of_a_sine_follows_its_period(period):
    series = np.sin(2 * np.pi * np.arange(4000.0) / period)[:, None]
    assert period / 10 < time_scale(series) < period / 3


def test_a_noisy_series_gets_a_long_and_nearly_linear_memory():
    sunspots = datasets.sunspots().to_numpy()
    model = Forecaster(SpikingReservoir(40), passthrough=False, random_state=0).fit(sunspots[:1500])
    assert max(model.settings_.powers) <= 2 and model.settings_.reach > 8
    linear = baselines.linear().fit(sunspots[:1500])
    assert model.score(sunspots[1500:2400]) > linear.score(sunspots[1500:2400]) - 0.03


def test_far_better_forecasts_outweigh_a_worse_next_step():
    """A noisy reservoir on a smooth series. On a short stretch the same lead may be luck."""

    def scored(one_step, forecast):
        return Scored(Settings(), np.log(one_step * forecast) / 2, one_step, forecast)

    linear, reservoir = scored(0.0005, 0.2), scored(0.003, 0.011)
    assert LinearRival(linear, n_rows=400, horizon=100).gives_way_to(reservoir, False)
    assert not LinearRival(linear, n_rows=50, horizon=100).gives_way_to(reservoir, False)


def test_a_muted_reservoir_gets_no_credit_for_a_better_linear_part():
    model = Forecaster(ESN(10), alpha=1e4, random_state=0)
    reservoir, task, _ = model._problem(datasets.mackey_glass(500))
    selection = Selection(Request.of(vars(model), reservoir), task, reservoir, horizon=1)
    best = selection.choose()
    selection.linear = replace(selection.linear, linear_lags=1, season=0)  # a poor rival
    settings, gain = selection._decided(best)
    assert settings == best.settings and settings.correction
    assert abs(gain) < 0.01
