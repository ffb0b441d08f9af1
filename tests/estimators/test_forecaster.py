import numpy as np
import pytest
from brian2 import ms
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import LINEAR_LOOP, PLAIN, Cells, Units, run_loop, waves

from brian_tdsrc import ESN, Forecaster, OutOfRangeWarning, SpikingReservoir, datasets

SERIES = waves(250)
for_each_kind = pytest.mark.parametrize(
    "reservoir", [SpikingReservoir(30), ESN(30)], ids=["spiking", "esn"]
)


def fitted(reservoir, series=SERIES[:200], **changes):
    return Forecaster(reservoir, **PLAIN | changes).fit(series)


def test_the_defaults_continue_a_sine():
    forecast = Forecaster(SpikingReservoir(20), random_state=0).fit(SERIES[:200]).forecast(30)
    assert_allclose(forecast, SERIES[200:230], atol=0.1)


@for_each_kind
def test_row_0_estimates_the_next_sample(reservoir):
    model = fitted(reservoir)
    forecast = model.forecast(10)
    assert forecast.shape == (10,) and model.predict(SERIES).shape == (250,)
    assert forecast[0] == pytest.approx(model.predict(SERIES[:200])[-1], abs=1e-12)
    assert_allclose(forecast, SERIES[200:210], atol=0.05)  # one step late would be off by 0.25
    assert_allclose(model.predict(SERIES)[50:-1], SERIES[51:], atol=0.05)


@pytest.mark.parametrize("reservoir", [SpikingReservoir(30), ESN(30, noise_std=1e-3)])
def test_forecasting_changes_nothing(reservoir):
    model = fitted(reservoir, training_noise=0.01)
    first = model.forecast(20)
    model.forecast(5, SERIES[:70]), model.predict(SERIES), model.stream(SERIES).forecast(3)
    assert_array_equal(model.forecast(20), first)
    assert_array_equal(model.forecast(7), first[:7])
    assert_allclose(model.forecast(20, SERIES[:200]), first, atol=1e-9)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    spiking=st.booleans(),
    n_channels=st.sampled_from([None, 1, 3]),
    options=st.fixed_dictionaries(
        {
            "delays": st.sampled_from([None, [0], [1, 4], [5, 0, 2]]),
            "window": st.integers(1, 3),
            "window_step": st.integers(1, 3),
            "powers": st.sampled_from([(1,), (2, 1), (1, 3)]),
            "passthrough": st.booleans(),
            "difference": st.booleans(),
            "training_noise": st.sampled_from([0.0, 0.01]),
        }
    ),
)
def test_a_forecast_is_its_own_one_step_prediction(spiking, n_channels, options):
    series = waves(150, n_channels)
    reservoir = SpikingReservoir(20, sample_duration=50 * ms) if spiking else ESN(20)
    model = fitted(reservoir, series, alpha=1e-3, margin=np.inf, **options)
    forecast = model.forecast(4)
    assert forecast.shape == (4, *series.shape[1:])
    assert_allclose(model.predict(np.r_[series, forecast])[149:-1], forecast, atol=1e-7)


@pytest.mark.parametrize(
    ("reservoir", "by_hand"),
    [
        (ESN(12), Units),
        (SpikingReservoir(8, sample_duration=20 * ms), lambda r: Cells(r, interpolated=True)),
        (SpikingReservoir.paper(8, sample_duration=20 * ms), lambda r: Cells(r, False)),
    ],
    ids=["esn", "interpolated", "paper"],
)
@pytest.mark.parametrize("linear_lags", [0, 3])
def test_the_whole_pipeline_by_hand(reservoir, by_hand, linear_lags):
    series = waves(50, 2) + np.random.default_rng(0).normal(0, 0.1, (50, 2))
    options = {"alpha": 1e-2, "window": 2, "powers": (1, 2), "linear_lags": linear_lags}
    model = fitted(reservoir, series, **LINEAR_LOOP | options | {"margin": np.inf})
    mean, spread = series.mean(axis=0), series.std(axis=0)
    scaled = (series - mean) / spread
    outputs = run_loop(by_hand(model.reservoir_), model.pipeline_.predictor, [0, 1], scaled, 4)
    assert_allclose(model.forecast(5), outputs[-5:] * spread + mean, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e6), (1e-6, 1)])
def test_units_do_not_matter(scale, offset):
    noisy = SERIES + np.random.default_rng(0).normal(0, 0.1, 250)
    plain, other = fitted(ESN(20), noisy), fitted(ESN(20), noisy * scale + offset)
    assert_allclose((other.forecast(5) - offset) / scale, plain.forecast(5), atol=1e-6)
    assert other.score(noisy * scale + offset) == pytest.approx(plain.score(noisy))


def test_the_score_is_one_step_r_squared_after_the_washout():
    noisy = SERIES + np.random.default_rng(0).normal(0, 0.3, 250)
    model = fitted(ESN(10), noisy, washout=30)
    errors = model.predict(noisy)[30:-1] - noisy[31:]
    assert model.score(noisy) == pytest.approx(1 - np.mean(errors**2) / noisy[31:].var())


@for_each_kind
def test_several_trials_continue_the_last(reservoir):
    trials = [SERIES[100:150], SERIES[:80]]
    model = fitted(reservoir, trials, washout=10)
    assert model.readout_.moments_.n_samples == (49 - 10) + (79 - 10)
    assert_array_equal(model.forecast(5), model.forecast(5, trials[1]))
    assert_array_equal(model.predict(trials)[1], model.predict(trials[1]))


@for_each_kind
def test_differences_carry_a_trend_on(reservoir):
    rising = SERIES + np.arange(250) / 2
    assert_allclose(
        fitted(reservoir, rising[:200], difference=True).forecast(50), rising[200:], 0.01
    )


def test_a_loop_that_runs_away_is_held_and_names_the_step():
    growing = 1.05 ** np.arange(100)
    model = fitted(ESN(5), growing, **LINEAR_LOOP | {"linear_lags": 0, "alpha": 1e-12})
    with pytest.warns(OutOfRangeWarning, match="at step 4 ") as caught:
        forecast = model.forecast(500)
    assert caught[0].filename == __file__
    assert forecast.max() == pytest.approx(growing[-1] + np.ptp(growing) / 4)


def test_simulate_records_the_forecast_that_it_makes():
    model = fitted(SpikingReservoir(9, dt=0.5 * ms, sample_duration=50 * ms))
    recording = model.simulate(4, record="v")
    assert_array_equal(recording.forecast, model.forecast(4))
    assert recording.rates.shape == (4, 9) and recording.variables["v"].shape == (400, 9)
    assert 0 <= recording.spike_times.min() < recording.spike_times.max() <= 0.2
    with pytest.raises(TypeError, match="Use forecast"):
        fitted(ESN(5)).simulate(4)


@for_each_kind
def test_one_seed_fixes_everything(reservoir):
    before = np.random.get_state()  # noqa: NPY002
    one, same, other = (
        fitted(reservoir, training_noise=0.01, random_state=seed).forecast(5) for seed in (1, 1, 2)
    )
    assert_array_equal(one, same)
    assert (one != other).all()
    assert reservoir.random_state is None and not hasattr(reservoir, "weights_")
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_a_reservoirs_own_seed_is_enough():
    options = {"training_noise": 0.01, "random_state": None}
    first, second = (fitted(ESN(9, random_state=4), **options) for _ in range(2))
    assert_array_equal(first.forecast(5), second.forecast(5))
    assert_array_equal(first.reservoir_.bias_, ESN(9, random_state=4).fit(SERIES).bias_)


@for_each_kind
def test_nothing_but_a_new_fit_changes_a_fitted_model(reservoir):
    series = SERIES.copy()
    model = fitted(type(reservoir)(30), series)

    def results():
        return model.forecast(5), model.predict(SERIES), model.stream().step(SERIES)

    before = results()
    series[:] = 0
    model.set_params(difference=True, n_lags=1, window=3, washout=0, reservoir__n_neurons=5)
    np.testing.assert_equal(results(), before)


@pytest.mark.slow
def test_an_esn_holds_lorenz_for_several_lyapunov_times():
    series = datasets.lorenz(4100)
    model = Forecaster(ESN(400), random_state=0).fit(series[:4000])
    errors = (model.forecast(44) - series[4000:4044]) / series[:4000].std(axis=0)
    assert np.sqrt(np.mean(errors**2, axis=1)).max() < 0.4
