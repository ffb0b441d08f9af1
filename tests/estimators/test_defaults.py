"""Series on which the defaults must never be badly wrong."""

import numpy as np
import pytest
from brian2 import nA, pA
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from brian_tdsrc import (
    ESN,
    Classifier,
    Forecaster,
    Regressor,
    SpikingReservoir,
    backtest,
    baselines,
    datasets,
    metrics,
    tune,
)

pytestmark = pytest.mark.filterwarnings("error::brian_tdsrc.OutOfRangeWarning")

T = np.arange(1400)
SINE = np.sin(2 * np.pi * T / 24)
NOISE = np.random.default_rng(0).normal(size=1400)
X = SINE + 0.05 * NOISE


def fitted(series, reservoir=None, **arguments):
    return Forecaster(reservoir, random_state=0, **arguments).fit(series)


def error(model, series, horizon):
    return np.sqrt(np.mean(backtest(model, series, horizon=horizon, origins=30).to_numpy() ** 2))


@pytest.fixture(scope="module")
def on_sine():
    return fitted(X[:1000])


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("seed", range(2))
def test_growth_continues(sign, seed):
    growth = sign * np.exp(T[:300] / 100)
    series = growth[:200] * np.random.default_rng(seed).normal(1, 0.01, 200)
    assert_allclose(fitted(series).forecast(100), growth[200:], rtol=0.1)


@pytest.mark.parametrize("curve", [T, T**2, np.exp(T / 100), 3 + 0 * T, T % 7, T / 9 + SINE])
def test_an_exact_curve_is_continued_exactly(curve):
    assert_allclose(fitted(curve[:200]).forecast(60), curve[200:260], rtol=1e-3, atol=1e-3)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("series", [X + T / 100, X - T / 20, (2 + X) * (1 + T / 300)])
@pytest.mark.parametrize("horizon", [1, 24])
def test_a_trend_with_a_season_is_no_worse_than_the_linear_model(series, horizon):
    ours, linear = (
        error(m, series[:600], horizon) for m in (Forecaster(random_state=0), baselines.linear())
    )
    assert ours < 1.03 * linear


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("row", "value"), [(400, 30), (950, 30), (0, 30), (990, -999), (999, 1e9)])
def test_an_outlier_leaves_the_forecast_alone(row, value):
    series = X[:1000].copy()
    series[row] = value
    assert metrics.rmse(SINE[1000:1050], fitted(series).forecast(50)) < 0.04


@pytest.mark.slow
def test_an_outlier_in_a_later_history_or_a_short_run_of_them_does_little(on_sine):
    for rows, limit in [(slice(1190, 1191), 0.04), (slice(1180, 1183), 0.3)]:
        history = X[:1200].copy()
        history[rows] = 30
        assert metrics.rmse(SINE[1200:1250], on_sine.forecast(50, history)) < limit


def test_an_outlier_does_not_cost_a_chaotic_series_its_precision():
    series = datasets.lorenz(1700)
    spoilt = series[:1500].copy()
    spoilt[1400, 0] = 900
    model = fitted(spoilt, SpikingReservoir(80))
    assert metrics.nrmse(series[1520:], model.predict(series[1500:-1])[19:]) < 2e-3


@pytest.mark.parametrize(("n_outliers", "size"), [(8, 50), (25, -999)])
def test_many_outliers_leave_the_rest_alone(n_outliers, size):
    series = X.copy()
    series[np.random.default_rng(0).choice(950, n_outliers, replace=False)] += size
    model = fitted(series[:1000], SpikingReservoir(20))
    assert metrics.rmse(X[1101:], model.predict(series)[1100:-1]) < 0.06


@pytest.mark.parametrize("season", [None, 200])
def test_a_rare_peak_that_recurs_is_no_outlier(season):
    peaks = 100.0 * (T % 200 == 20)
    model = fitted((peaks + NOISE)[:1200], SpikingReservoir(20), season=season)
    assert_allclose(model.forecast(200), peaks[1200:], atol=5)


@pytest.mark.parametrize("season", [None, 365])
@pytest.mark.parametrize("slope", [0, 0.005])
def test_a_long_smooth_season_is_found_under_noise_and_stays_bounded(season, slope):
    time = np.arange(2930)
    clean = 5 * np.sin(2 * np.pi * time / 365) + slope * time
    series = (clean + np.random.default_rng(2).normal(size=2930))[:2200]
    assert metrics.rmse(clean[2200:], fitted(series, ESN(10), season=season).forecast(730)) < 0.6


def test_a_quiet_channel_that_wakes_leaves_an_independent_one_alone():
    quiet = 1e-3 * np.roll(NOISE, 700) + (T > 1020) * 5 * np.sin(T / 5)
    series = np.column_stack([X, quiet])
    predictions = fitted(series[:1000], ESN(10), correction=0).predict(series)
    assert metrics.rmse(X[1021:], predictions[1020:-1, 0]) < 0.06


def test_a_few_short_trials_do_not_shorten_the_lags_for_a_long_one():
    model = fitted([*X[:40].reshape(5, 8), X[:1000]], ESN(10))
    assert metrics.rmse(SINE[1000:1050], model.forecast(50)) < 0.04


def test_a_regressor_ignores_a_wild_target_and_filters_many_channels():
    target = np.tanh(2 * NOISE) + np.roll(NOISE, 1) ** 2 / 2
    spoilt = target + 1000 * (T == 200)
    model = Regressor(SpikingReservoir(80), random_state=0).fit(NOISE[:1000], spoilt[:1000])
    assert model.score(NOISE[1000:], target[1000:]) > 0.98
    counts = np.random.default_rng(0).poisson(2, (1400, 120))
    target = lfilter([1], [1, -0.85], counts @ NOISE[:120])
    model = Regressor(ESN(10), random_state=0).fit(counts[:1100], target[:1100])
    assert model.score(counts[1100:], target[1100:]) > 0.98


def test_tune_takes_a_series_that_a_linear_model_gets_exactly():
    model = tune(Forecaster(ESN(10), random_state=0), SINE[:400], n_trials=2)
    assert_allclose(model.forecast(24), SINE[400:424], atol=1e-3)


@pytest.mark.slow
def test_frequent_spikes_are_signal_and_not_outliers():
    series = 30.0 * (T % 20 == 0) + 0.05 * NOISE
    assert_allclose(fitted(series[:600]).forecast(40), 30.0 * (T[600:640] % 20 == 0), atol=0.5)


@pytest.mark.parametrize("shift", [3, -300])
def test_a_shift_of_level_is_followed(on_sine, shift):
    later = X[1000:] + shift
    linear = baselines.linear().fit(X[:1000]).predict(later)
    from_rest, streamed = on_sine.predict(later), on_sine.stream(X[:1000]).step(later)
    for predictions in (from_rest, streamed[1:]):  # a stream first takes the jump for an outlier
        assert np.abs(predictions - shift).max() < 1.3
    assert metrics.rmse(later[101:], from_rest[100:-1]) < 0.06
    assert metrics.rmse(later[1:], streamed[:-1]) < metrics.rmse(later[1:], linear[:-1])
    assert metrics.rmse(SINE[1300:] + shift, on_sine.forecast(100, later[:300])) < 0.04


def test_a_shift_of_level_in_training_is_not_repeated():
    series = X[:1000] + 5 * (T[:1000] >= 900)
    assert metrics.rmse(SINE[1000:1100] + 5, fitted(series).forecast(100)) < 0.1


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("passthrough", [None, False])
@pytest.mark.parametrize("reservoir", [SpikingReservoir(40), ESN(40)])
@pytest.mark.parametrize("jitter", [0, 1e-13])
def test_a_channel_that_was_constant_is_ignored(reservoir, passthrough, jitter):
    steady = np.column_stack([X, 1013 + jitter * NOISE])
    moved, options = steady + np.array([0, 10]), {"passthrough": passthrough, "random_state": 0}
    regressor = Regressor(reservoir, **options).fit(steady[:600], SINE[:600] ** 3)
    assert_allclose(regressor.predict(moved), regressor.predict(steady), atol=1e-9)
    assert regressor.score(moved, SINE**3) > 0.95
    forecaster = Forecaster(reservoir, **options).fit(steady[:600])
    assert_allclose(forecaster.predict(moved)[:, 0], forecaster.predict(steady)[:, 0], atol=1e-9)


def test_a_classifier_and_the_baselines_ignore_a_constant_channel_too():
    trials = np.array(
        [
            np.c_[np.sin(T[:30] * pace + k), np.full(30, 7.0)]
            for pace in (0.3, 1.2)
            for k in range(8)
        ]
    )
    moved = trials + np.array([0, 10])
    model = Classifier(ESN(20), random_state=0).fit(trials, [0] * 8 + [1] * 8)
    assert_allclose(model.decision_function(moved), model.decision_function(trials))
    network = baselines.mlp(3, n_hidden=5, random_state=0).fit(trials)
    assert_allclose(network.predict(moved[0])[:, 0], network.predict(trials[0])[:, 0])


@pytest.mark.parametrize("passthrough", [None, False])
def test_a_large_esn_stays_on_the_attractor_of_mackey_glass(passthrough):
    series = datasets.mackey_glass(3000)
    model = fitted(series[:2000], ESN(400), passthrough=passthrough)
    assert metrics.stays_on_attractor(series[2000:], model.forecast(1000))


@pytest.mark.parametrize(
    "reservoir",
    [
        SpikingReservoir(bias=10 * nA),
        SpikingReservoir(20, bias=10 * nA, filter_stages=1),
        SpikingReservoir(20, input_scale=0 * pA),
        ESN(20, input_scaling=0),
    ],
)
def test_a_reservoir_that_cannot_respond_is_refused(reservoir):
    with pytest.raises(ValueError, match=r"does not respond to its input.*bias"):
        fitted(X[:300], reservoir)


@pytest.mark.parametrize("n_samples", [4, 10, 25, 60])
def test_a_short_series_gets_a_sober_forecast(n_samples):
    line = T[: n_samples + 3] / 2
    assert_allclose(fitted(line[:-3] + 0.05 * NOISE[:n_samples]).forecast(3), line[-3:], atol=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_random_walk_is_no_worse_than_persistence(seed):
    walk = np.random.default_rng(seed).normal(size=600).cumsum()
    model = Forecaster(SpikingReservoir(40), random_state=seed)
    for horizon, limit in [(1, 1.03), (24, 1.2)]:
        assert error(model, walk, horizon) < limit * error(baselines.persistence(), walk, horizon)


def test_the_model_says_what_the_reservoir_added(on_sine):
    assert on_sine.reservoir_gain_ == 0 and "added nothing" in on_sine.summary()
    assert not on_sine.pipeline_.predictor.readout.coefficients.any()
    series = datasets.logistic_map(800)
    model = fitted(series[:600], SpikingReservoir(40))
    ours, linear = (
        metrics.rmse(series[601:], each.predict(series[:-1])[600:])
        for each in (model, baselines.linear().fit(series[:600]))
    )
    assert model.reservoir_gain_ == pytest.approx(1 - ours / linear, abs=0.02)
    assert f"{model.reservoir_gain_:.1%}" in model.summary()
    alone = fitted(series[:600], SpikingReservoir(40), passthrough=False)
    assert alone.reservoir_gain_ is None and alone.pipeline_.predictor.linear is None
    assert not len(alone.pipeline_.predictor.readout.passthrough)


def test_a_regressor_extrapolates_a_linear_relation():
    inputs = NOISE + 6 * (T >= 1000)
    target = 2 * inputs - np.roll(inputs, 7) + 0.05 * np.roll(NOISE, 500)
    model = Regressor(random_state=0).fit(inputs[:1000], target[:1000])
    assert metrics.rmse(target[1100:], model.predict(inputs)[1100:]) < 0.1
