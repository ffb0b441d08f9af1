"""Bad input is handled rightly, or gets an error that names the cause."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from brian2 import ms, mV, nS, pA, second
from numpy.testing import assert_allclose, assert_array_equal
from reference import PLAIN, waves
from scipy import sparse
from sklearn.exceptions import NotFittedError

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir

SERIES = waves(100, 2)


@pytest.fixture(scope="module")
def models():
    return [kind(ESN(9), **PLAIN).fit(SERIES, SERIES) for kind in (Forecaster, Regressor)]


def with_value(value):
    series = SERIES.copy()
    series[17, 1] = value
    return series


def readers(models):
    """Every method that takes a series once there is a fit."""
    forecaster, regressor = models
    yield from [forecaster.predict, forecaster.score, forecaster.stream, regressor.predict]
    yield from [regressor.stream().step, forecaster.reservoir_.transform]
    yield lambda series: forecaster.forecast(1, series)
    yield lambda series: regressor.score(SERIES, series)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (with_value(np.nan), "NaN at row 17, channel 1"),
        (with_value(-np.inf), "infinity at row 17, channel 1"),
        (np.ma.masked_equal(with_value(-999), -999), "NaN at row 17, channel 1"),
        (SERIES * 1j, "real numbers"),
        ([[1, 2], [3]], "real numbers|shape"),
        (pd.DataFrame({"day": pd.date_range("2021", periods=9), "x": 1.0}), "Move dates"),
        (SERIES[:0], r"shape \(0, 2\)"),
        (SERIES[None, None], r"shape \(1, 1, 100, 2\)"),
        (sparse.csr_array(SERIES), "toarray"),
    ],
)
def test_bad_values_are_refused_everywhere_and_the_fit_survives(models, bad, message):
    forecaster, regressor = models
    before = forecaster.forecast(3), regressor.predict(SERIES)
    fits = [forecaster.fit, lambda X: regressor.fit(X, SERIES), lambda y: regressor.fit(SERIES, y)]
    for call in [*fits, ESN(5).fit, *readers(models)]:
        with pytest.raises((ValueError, TypeError), match=message):
            call(bad)
    np.testing.assert_equal((forecaster.forecast(3), regressor.predict(SERIES)), before)


def test_other_channels_are_refused_with_both_shapes(models):
    for call in readers(models):
        with pytest.raises(ValueError, match=r"\(100, 3\).*\(n_samples, 2\)"):
            call(waves(100, 3))


def test_inputs_and_targets_must_pair_up(models):
    with pytest.raises(ValueError, match="X has 100 samples and y has 99"):
        models[1].fit(SERIES, SERIES[1:])
    with pytest.raises(ValueError, match="X has 2 trials and y has 1"):
        models[1].fit([SERIES, SERIES], SERIES)
    with pytest.raises(ValueError, match=r"series\[1\] has shape"):
        models[0].fit([SERIES, SERIES[:, 0]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reservoir", [SpikingReservoir(20), ESN(20)], ids=["spiking", "esn"])
@pytest.mark.parametrize("difference", [False, True])
def test_a_constant_channel_stays_constant(reservoir, difference):
    model = Forecaster(reservoir, difference=difference, **PLAIN)
    forecast = model.fit(np.column_stack([waves(150), np.full(150, 0.1)])).forecast(5)
    assert_array_equal(forecast[:, 1], 0.1)
    assert_allclose(forecast[:, 0], waves(155)[150:], atol=0.1)
    assert_array_equal(model.fit(np.full(50, 7.0)).forecast(3), 7)


def test_a_constant_series_needs_no_settings():
    assert_array_equal(Forecaster(ESN(9)).fit(np.full(60, 7.0)).forecast(3), 7)


@pytest.mark.parametrize(
    ("series", "options"),
    [
        (SERIES[:1], {}),
        (SERIES[:6], {}),
        (SERIES.T, {}),
        (SERIES, {"washout": 99}),
        (SERIES, {"lag_step": 50}),
        (SERIES, {"window": 200}),
    ],
)
def test_a_series_too_short_for_its_lags_and_washout(series, options):
    with pytest.raises(ValueError, match=r"too short.*lags.*washout"):
        Forecaster(ESN(5), **PLAIN | options).fit(series)


def test_a_history_too_short_for_the_lags(models):
    with pytest.raises(ValueError, match="history is too short"):
        models[0].forecast(3, SERIES[:4])
    with pytest.raises(ValueError, match="last training trial is too short"):
        Forecaster(ESN(5), **PLAIN).fit([SERIES, SERIES[:2]]).forecast(3)
    with pytest.raises(ValueError, match="washout"):
        models[0].score(SERIES[:4])


IMPOSSIBLE = {
    SpikingReservoir: {
        "n_neurons": [0, 2.5, "9", True],
        "neuron": ["lif"],
        "connectivity": [-0.1, 1.1, np.nan],
        "excitatory_fraction": [80],
        "coupling": [0.5, 1 * pA, -1 * nS],
        "inhibition": [-4, 4 * nS],
        "weights": [np.ones((9, 9)), np.ones((3, 3)) * nS, sparse.eye_array(9) * np.nan],
        "synaptic_delay": [2, -1 * ms, (1, 2), [1, 2, 3] * ms, 1e30 * second],
        "input_fraction": [0],
        "input_scale": [500, 5 * mV, np.inf * pA],
        "bias": [500, [1, 2] * pA],
        "bias_spread": [-1 * pA],
        "tuning": ["random"],
        "dt": [0.5, 0 * ms, -1 * ms],
        "sample_duration": [100, 0.1 * ms, 1e9 * second],
        "filter_tau": [10, 0 * ms],
        "filter_stages": [0, 1000],
        "engine": ["quantum"],
        "random_state": [-1, 0.5],
    },
    ESN: {
        "spectral_radius": [(1.05,), -1, np.inf],
        "leak_rate": [0, 1.5],
        "input_scaling": [-1],
        "bias_scaling": [None],
        "connectivity": [2],
        "noise_mean": [np.nan],
        "noise_std": [-1],
        "compression": [0, 2],
    },
    Forecaster: {
        "reservoir": [ESN, "esn"],
        "n_lags": [0, 2.0],
        "lag_step": [0, 2 * ms, "best"],
        "delays": [[], [-1], [1, 1], 3],
        "powers": [2, [0], [0.5]],
        "lag_decay": [0, 2],
        "window": [0],
        "window_step": [-1],
        "passthrough": ["no"],
        "difference": ["no"],
        "alpha": [-1, np.nan, "Auto"],
        "training_noise": [-1],
        "washout": [-1, 0.1],
        "random_state": ["seed"],
    },
}


@pytest.mark.parametrize(("kind", "name"), [(k, n) for k in IMPOSSIBLE for n in IMPOSSIBLE[k]])
def test_an_impossible_parameter_is_named(kind, name):
    for value in IMPOSSIBLE[kind][name]:
        if kind is Forecaster:
            model = Forecaster(**PLAIN | {"reservoir": ESN(9), name: value})
        else:
            model = Forecaster(kind(**{"n_neurons": 9, name: value}), **PLAIN)
        with pytest.raises((ValueError, TypeError), match=name):
            model.fit(SERIES)


def test_impossible_arguments_of_methods_are_named(models):
    for n_steps in (0, -1, 2.5, 10**12):
        with pytest.raises((ValueError, TypeError), match="n_steps"):
            models[0].forecast(n_steps)
    with pytest.raises(ValueError, match="forgetting"):
        models[0].stream(forgetting=0)
    with pytest.raises(ValueError, match=r"record.*'v'.*'voltage'"):
        SpikingReservoir(3).fit(SERIES).simulate(SERIES, "voltage")


@pytest.mark.parametrize(
    "call",
    [
        lambda: Forecaster().forecast(1),
        lambda: Forecaster().predict(SERIES),
        lambda: Forecaster().score(SERIES),
        lambda: Forecaster().simulate(1),
        lambda: Forecaster().stream(),
        lambda: Regressor().predict(SERIES),
        lambda: Regressor().score(SERIES, SERIES),
        lambda: Regressor().stream(),
        lambda: ESN().transform(SERIES),
        lambda: SpikingReservoir().simulate(SERIES),
    ],
)
def test_an_unfitted_model(call):
    with pytest.raises(NotFittedError):
        call()


@pytest.mark.parametrize("make", [SpikingReservoir, SpikingReservoir.paper])
def test_a_step_at_which_the_integration_blows_up(make):
    with pytest.raises(FloatingPointError, match="dt smaller than 50 ms"):
        Forecaster(make(20, dt=50 * ms), **PLAIN).fit(waves(600))


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_input_that_overflows_gives_no_silent_nan():
    model = Regressor(ESN(20), **PLAIN).fit(SERIES * 1e-300, SERIES)
    with pytest.raises(FloatingPointError, match="overflow"):
        model.predict(SERIES * 1e300)


@pytest.mark.parametrize(("bias", "message"), [(-9e3, "never fired.*bias"), (3e4, "Lower dt")])
def test_a_silent_or_saturated_reservoir_is_not_learnt_from(bias, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(SpikingReservoir.paper(9, bias=bias * pA), **PLAIN).fit(SERIES)


@pytest.mark.parametrize(
    "call",
    [
        lambda: SpikingReservoir(10**7).fit(SERIES),
        lambda: SpikingReservoir(10**6, connectivity=0.5).fit(SERIES),
        lambda: ESN(10**6).fit(np.zeros((2, 1000))),
        lambda: ESN(10**6, compression=0.5).fit(SERIES),
        lambda: Forecaster(ESN(10**5), **PLAIN).fit(SERIES),
        lambda: Forecaster(ESN(9), **PLAIN | {"n_lags": 10**9}).fit(SERIES),
        lambda: Forecaster(ESN(9), **PLAIN | {"window": 10**9}).fit(SERIES),
        lambda: SpikingReservoir(100, synaptic_delay=1e5 * second).fit_transform(SERIES),
    ],
)
def test_past_a_limit_little_is_allocated(call):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"limit is|at most"):
            call()
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
