"""`target_rate` and "auto" currents, against the closed form of a leaky cell's rate."""

import math

import numpy as np
import pytest
from brian2 import Hz, Network, NeuronGroup, ms, nS, pA, pF, second
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from brian_tdsrc import (
    Classifier,
    NeuronModel,
    Regressor,
    SpikingReservoir,
    analysis,
    encode,
    from_brian,
    load,
    save,
)
from brian_tdsrc.readout.stack import stack
from brian_tdsrc.reservoirs.target_rate import bias_for

WAVE = np.sin(np.arange(400) / 8)


def leaky(n_neurons=20, **changes):
    return SpikingReservoir(n_neurons, **{"neuron": NeuronModel.lif(), "random_state": 0} | changes)


def mean_rate(recording):
    return len(recording.spike_times) / recording.rates.shape[1] / recording.sample_times[-1]


def level_for(rate, pause=0.0):
    """Where a cell of 20 ms has to tend, in units of its way from reset to threshold."""
    return 1 / (1 - math.exp(-(1 / rate - pause) / 0.02))


@pytest.mark.parametrize("seed", range(20))
def test_the_search_inverts_any_threshold_curve(seed):
    rng = np.random.default_rng(seed)
    onset, gain, power = rng.normal(0, 50), 10 ** rng.uniform(-2, 2), rng.uniform(0.5, 2)
    sign, target = rng.choice([-1, 1]), 10 ** rng.uniform(0, 2)

    def rate_at(bias):
        return gain * max(sign * bias - onset, 0) ** power

    assert rate_at(bias_for(target, rate_at, 1.0)) == pytest.approx(target, rel=0.1)


@pytest.mark.parametrize(
    ("rate_at", "message"),
    [
        (lambda bias: 80.0 * (bias > 3), "jumps from 0 to 80 Hz"),
        (lambda bias: min(max(bias, 0), 4), "more than 4 Hz"),
        (lambda bias: max(bias, 30), "less than 30 Hz"),
        (lambda bias: 40.0, "40 Hz whatever the bias"),
        (lambda bias: math.nan, "blow up"),
    ],
)
def test_a_rate_out_of_reach_is_refused_with_the_cause(rate_at, message):
    with pytest.raises(ValueError, match=f"target_rate=10 Hz .*{message}"):
        bias_for(10, rate_at, 1.0)


@pytest.mark.parametrize("rate", [10, -1 * Hz, 0 * Hz, 5 * ms, [1, 2] * Hz])
def test_the_target_is_one_positive_frequency(rate):
    with pytest.raises((TypeError, ValueError), match="target_rate"):
        leaky(target_rate=rate).fit(WAVE)


def test_a_leaky_cell_gets_the_current_of_the_closed_form():
    cells = leaky(target_rate=40 * Hz, bias_spread=0 * pA, coupling=1e-6 * nS, dt=0.05 * ms).fit()
    assert_allclose(cells.bias_, 200 * level_for(40, pause=0.002), rtol=0.015)


def test_only_the_biases_move_and_every_engine_gets_the_same():
    plain, slow = leaky().fit(WAVE), leaky(target_rate=30 * Hz).fit(WAVE)
    assert mean_rate(slow.simulate(WAVE)) == pytest.approx(30, rel=0.05)
    assert np.ptp(slow.bias_ - plain.bias_) < 1e-9
    assert_array_equal(slow.input_weights_, plain.input_weights_)
    assert_array_equal(clone(slow).set_params(engine="runtime").fit(WAVE).bias_, slow.bias_)


def test_an_estimator_reaches_the_rate_on_its_own_windows(tmp_path):
    bursts = np.maximum(WAVE, 0.8)  # far from normal, even when it is standardised
    model = Regressor(leaky(target_rate=15 * Hz), window=3, n_lags=1, passthrough=False)
    save(model.fit(bursts, WAVE), tmp_path / "model")
    assert mean_rate(load(tmp_path / "model").simulate(bursts)) == pytest.approx(15, rel=0.05)


def test_a_classifier_reaches_the_rate_on_its_trials():
    trials = list(np.sin(np.outer([0.2, 0.9] * 4, np.arange(30))))
    model = Classifier(leaky(target_rate=15 * Hz), window=2, n_lags=1).fit(trials, [0, 1] * 4)
    windows = [stack(model.scaler_.transform(x[:, None]), [0, 1]) for x in trials]
    rates = list(map(mean_rate, model.reservoir_.simulate(windows)))
    assert np.mean(rates) == pytest.approx(15, rel=0.1)


def test_automatic_currents_scale_with_the_cell():
    auto = dict.fromkeys(["input_scale", "bias", "bias_spread"], "auto")
    large = NeuronModel.lif(C=20_000 * pF, g_L=1000 * nS)
    usual, scaled = (leaky(neuron=cell, **auto).fit(WAVE) for cell in (NeuronModel.lif(), large))
    assert_allclose(scaled.input_weights_, 100 * usual.input_weights_)
    assert_allclose(scaled.bias_, 100 * usual.bias_)
    assert 50 < mean_rate(scaled.simulate(WAVE)) < 200
    given = leaky(input_scale="auto").fit(WAVE)
    assert_array_equal(given.bias_, leaky().fit(WAVE).bias_)


def test_automatic_currents_follow_the_range_of_a_latency_cell():
    auto = dict.fromkeys(["input_scale", "bias", "bias_spread"], "auto")
    usual = SpikingReservoir.latency(10, random_state=0).fit(WAVE)
    wide = NeuronModel.latency(**{n: 3 * usual.neuron.parameters[n] for n in ("I_low", "I_high")})
    scaled = SpikingReservoir.latency(10, neuron=wide, random_state=0, **auto).fit(WAVE)
    assert_allclose(scaled.input_weights_, 3 * usual.input_weights_)
    assert_allclose(scaled.bias_, 3 * usual.bias_)


@pytest.mark.slow
@pytest.mark.parametrize("plasticity", [False, True])
def test_the_cortical_preset_fires_irregularly_and_owes_its_memory_to_its_synapses(plasticity):
    network = SpikingReservoir.cortical(200, plasticity=plasticity, random_state=0)
    fitting, fresh = np.random.default_rng(0).standard_normal((2, 2000))
    firing = analysis.firing_statistics(network.fit(fitting).simulate(fresh, random_state=1))
    assert firing["rate"] == pytest.approx(10, rel=0.2) and firing["cv"] > 0.7
    assert network.simulate(fresh[:200], "v").variables["v"].min() > -0.09
    uncoupled = clone(network).set_params(coupling=0 * nS)
    memory, without = (
        analysis.memory_capacity(each, random_state=0) for each in (network, uncoupled)
    )
    assert memory.sum() > 2 * without.sum()


@pytest.mark.slow
def test_the_rate_is_reached_on_input_spikes():
    spikes = encode.poisson(np.tile(30 + 25 * WAVE[:100, None], 6) * Hz, dt=20 * ms, random_state=0)
    reservoir = leaky(target_rate=12 * Hz, sample_duration=20 * ms).fit(spikes)
    assert mean_rate(reservoir.simulate(spikes)) == pytest.approx(12, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("has_input", [True, False])
def test_an_imported_network_gets_the_bias_of_the_closed_form(has_input, tmp_path):
    cells = NeuronGroup(
        10, "dv/dt = (I - v) / (20*ms) : 1\nI : 1", threshold="v > 1", reset="v = 0", method="exact"
    )
    cells.I = 0.5
    options = {"input": (cells, "I")} if has_input else {}
    reservoir = from_brian(Network(cells), output=cells, target_rate=40 * Hz, **options).fit()
    added = reservoir.bias_ * (1 if has_input else 0.02)  # or else it is added to dv/dt
    assert 0.5 + added == pytest.approx(level_for(40), rel=0.015)
    save(reservoir, tmp_path / "copy")
    recording = load(tmp_path / "copy").simulate(duration=2 * second)
    assert mean_rate(recording) == pytest.approx(40, rel=0.05)
