"""One spike a cell a sample, against the formula and against an adaptive integrator."""

import numpy as np
import pytest
from brian2 import ms, nA, pA, second
from scipy.integrate import solve_ivp
from scipy.special import expit

from brian_tdsrc import (
    Forecaster,
    NeuronModel,
    SpikingReservoir,
    datasets,
    filter_spikes,
    load,
    metrics,
    tune,
)

INPUTS = np.random.default_rng(0).normal(size=(12, 2))


def preset(n_neurons=24, **changes):
    return SpikingReservoir.latency(n_neurons, **{"random_state": 0} | changes)


def latencies(reservoir, inputs, cycle=25):
    """In ms, as [sample, cell]. Each cell must fire exactly once in each sample."""
    recording = reservoir.fit(inputs).simulate(inputs)
    samples, times = np.divmod(recording.spike_times * 1e3, cycle)
    table = np.full((len(inputs), reservoir.n_neurons), np.nan)
    table[samples.astype(int), recording.spike_indices] = times
    assert len(times) == table.size and not np.isnan(table).any()
    return table


def saturated(current):
    return 450 + 1550 * expit(4 * (current - 1225) / 1550)


def charging_time(current):
    return 20 * np.log(current / (current - 200))


def test_an_uncoupled_cell_fires_when_the_formula_says():
    reservoir = preset(recurrent_fraction=0)
    times = latencies(reservoir, INPUTS)
    currents = INPUTS @ reservoir.input_weights_ + reservoir.bias_
    np.testing.assert_allclose(times, charging_time(saturated(currents)), atol=2e-6, rtol=0)


@pytest.mark.slow
def test_the_current_can_be_clipped_instead():
    reservoir = preset(recurrent_fraction=0, neuron=NeuronModel.latency(smooth=False))
    times = latencies(reservoir, 3 * INPUTS)
    currents = (3 * INPUTS @ reservoir.input_weights_ + reservoir.bias_).clip(450, 2000)
    np.testing.assert_allclose(times, charging_time(currents), atol=2e-6, rtol=0)


@pytest.mark.slow
def test_the_network_equals_one_in_continuous_time():
    reservoir = preset()
    times, synaptic = latencies(reservoir, INPUTS[:4]), np.zeros(24)

    def crossing(_, v, *currents):
        return v[0] - 20

    def slope(t, v, steady, decaying):
        return (saturated(steady + decaying * np.exp(-t / 100)) - 10 * v) / 200

    for sample, got in zip(INPUTS[:4], times, strict=True):
        pairs = zip(sample @ reservoir.input_weights_ + reservoir.bias_, synaptic, strict=True)
        options = {"events": crossing, "rtol": 1e-11, "atol": 1e-11, "method": "DOP853"}
        exact = np.array(
            [solve_ivp(slope, (0, 12), [0], args=p, **options).t_events[0][0] for p in pairs]
        )
        np.testing.assert_allclose(got, exact, atol=2e-5, rtol=0)
        arrived = np.exp(-(25 - exact - 12) / 100) @ reservoir.weights_
        synaptic = synaptic * np.exp(-25 / 100) + arrived
    assert np.abs(synaptic).max() > 50


@pytest.mark.slow
@pytest.mark.parametrize("cycle", [25, 40])
def test_no_input_or_coupling_adds_or_removes_a_spike(cycle):
    reservoir = preset(coupling=500 * nA).set_params(sample_duration=cycle * ms)
    times = latencies(reservoir, INPUTS * np.logspace(-3, 8, 12)[:, None], cycle)
    assert times.min() == pytest.approx(charging_time(2000), abs=1e-5)
    assert times.max() == pytest.approx(charging_time(450), abs=1e-5)


def test_features_follow_from_the_spike_times_alone():
    recording = preset().fit(INPUTS).simulate(INPUTS)
    spikes = recording.spike_indices, recording.spike_times * second
    rates = filter_spikes(*spikes, tau=preset().filter_tau, dt=25 * ms)
    np.testing.assert_allclose(np.asarray(rates), recording.rates, rtol=1e-12)


@pytest.mark.parametrize(
    "engine", ["runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]
)
def test_brian_gives_the_same_spikes(engine):
    expected = latencies(preset(), INPUTS)
    np.testing.assert_allclose(
        latencies(preset(engine=engine), INPUTS), expected, atol=1e-9, rtol=0
    )


@pytest.mark.parametrize(("n_neurons", "seed"), [(12, 0), (80, 1), (300, 2)])
def test_matched_inhibition_cancels_on_each_cell_and_obeys_dale(n_neurons, seed):
    weights = preset(n_neurons, random_state=seed).fit(INPUTS).weights_.toarray()
    excitatory, inhibitory = np.split(weights, [round(0.8 * n_neurons)])
    np.testing.assert_allclose(weights.sum(axis=0), 0, atol=1e-9)
    assert excitatory.min() == 0 < excitatory.max() and inhibitory.max() == 0
    assert n_neurons / 2 - 6 < weights.any(axis=0).sum() <= n_neurons / 2


def test_recurrent_fraction_only_removes_synapses():
    whole, part = (
        SpikingReservoir(40, connectivity=0.5, recurrent_fraction=share, random_state=0)
        .fit(INPUTS)
        .weights_.toarray()
        for share in (1, 0.25)
    )
    kept = part.any(axis=0)
    assert kept.sum() == 10
    np.testing.assert_array_equal(part[:, kept], whole[:, kept])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recurrent_fraction": 1.5}, "recurrent_fraction must be"),
        ({"inhibition": "balanced"}, "inhibition must be one of 'matched'"),
    ],
)
def test_bad_wiring_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        preset(**changes).fit(INPUTS)


def test_only_the_synapses_remember():
    options = {"window": 1, "n_lags": 1, "powers": (1, 2), "passthrough": False, "alpha": 1e-12}
    series = datasets.mackey_glass(1500)
    coupled, cut = (
        metrics.nrmse(
            series[1201:], Forecaster(r, **options).fit(series[:1200]).predict(series)[1200:-1]
        )
        for r in (preset(60), preset(60, coupling=0 * pA))
    )
    assert coupled < cut / 20


def test_automatic_settings_forecast_lorenz_and_the_model_saves(tmp_path):
    series = datasets.lorenz(1540)
    model = Forecaster(preset(60), passthrough=False, random_state=0).fit(series[:1500])
    assert metrics.nrmse(series[1500:], model.forecast(40)) < 0.05
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(load(tmp_path / "model.npz").forecast(40), model.forecast(40))


def test_the_network_has_forgotten_its_start_when_it_counts_as_settled():
    reservoir, inputs = preset().fit(INPUTS), np.random.default_rng(1).normal(size=(120, 2))
    gaps = np.abs(latencies(reservoir, inputs)[20:] - latencies(reservoir, inputs[20:])).max(axis=1)
    assert gaps[reservoir.settling_samples :].max() < 1e-3 * gaps[10]


@pytest.mark.parametrize("given", [None, 0.0])
def test_a_clean_series_gets_training_noise_of_half_its_error_unless_that_is_given(given):
    options = {"window": 1, "n_lags": 1, "passthrough": False, "training_noise": given}
    model = Forecaster(preset(60), **options, random_state=0).fit(datasets.lorenz(1000))
    expected = model.selection_results_.one_step_error[0] / 2 if given is None else given
    assert model.settings_.training_noise == pytest.approx(expected, rel=0.35)


@pytest.mark.slow
def test_tune_searches_the_share_of_recurrent_cells():
    model = Forecaster(preset(), passthrough=False, window=1, n_lags=1, random_state=0)
    trials = tune(model, datasets.lorenz(1000), n_trials=8).trials_
    assert trials.recurrent_fraction.nunique() > 4
    assert trials.loss.min() < trials.loss[0]
