import pickle

import numpy as np
import pandas as pd
import pytest
from brian2 import Hz, Network, NeuronGroup, SpikeGeneratorGroup, Synapses, ms, nA, pA, second
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from brian_tdsrc import (
    ESN,
    Classifier,
    Decoder,
    Ensemble,
    Spikes,
    SpikingReservoir,
    analysis,
    encode,
    from_brian,
    load,
    save,
)


def poisson(n_inputs, rate, duration, seed=0):
    rates = np.full((1, n_inputs), rate)
    return encode.poisson(rates, rate=1 * Hz, dt=duration * second, random_state=seed)


def liquid(**changes):
    return SpikingReservoir.maass(**{"n_neurons": 40, "random_state": 0} | changes)


def patterns(n_trials, seed):
    """Two frozen patterns with equal counts, whose spikes are jittered by 4 ms."""
    templates, rng = np.random.default_rng(9).uniform(20, 180, (2, 40)), np.random.default_rng(seed)
    labels, cells = np.arange(n_trials) % 2, np.arange(40) % 10
    times = templates[labels] + rng.normal(0, 4, (n_trials, 40))
    return [Spikes(cells, each * ms, duration=200 * ms) for each in times], labels


@pytest.mark.slow
@pytest.mark.parametrize(("n_inputs", "rate"), [(1, 200), (30, 5), (2000, 0.5), (300, 80)])
def test_the_input_current_has_the_asked_scale_for_any_input(n_inputs, rate):
    reservoir = liquid().fit(poisson(n_inputs, rate, 20))
    record = {"I_spikes": True, "dt": 5 * ms}
    current = reservoir.simulate(poisson(n_inputs, rate, 8, 1), record).variables["I_spikes"]
    assert np.median(current.std(axis=0)) == pytest.approx(3.5e-9, rel=0.1)
    assert_allclose(current.mean(axis=0) + reservoir.bias_ * 1e-12, 13.5e-9, atol=1.5e-9)


def test_a_spike_adds_its_weight_to_a_decaying_current():
    weights, spikes = np.arange(80).reshape(2, 40) * pA, Spikes([1], [2] * ms, duration=20 * ms)
    reservoir = liquid(input_weights=weights, input_tau=5 * ms).fit(spikes)
    current = reservoir.simulate(spikes, "I_spikes").variables["I_spikes"]
    assert not current[:21].any()
    assert_allclose(current[21:], np.outer(np.exp(-np.arange(179) / 50), weights[1]), rtol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["runtime", "cpp_standalone"])
@pytest.mark.parametrize("make", [liquid, lambda: SpikingReservoir(20, random_state=0)])
def test_every_engine_gives_the_same_spikes(make, engine):
    spikes = poisson(12, 40, 0.2)
    expected = make().fit(spikes).simulate(spikes)
    actual = make().set_params(engine=engine).fit(spikes).simulate(spikes)
    assert len(expected.spike_times) > 50
    assert_array_equal(actual.spike_indices, expected.spike_indices)
    assert_allclose(actual.spike_times, expected.spike_times, atol=1e-9)


def test_it_clones_pickles_saves_and_matches_units_by_name(tmp_path):
    trains = {"a": [3, 9, 50] * ms, "b": [20, 21, 22, 70] * ms}
    reservoir = liquid().fit(trains)
    expected = reservoir.transform(trains)
    save(reservoir, tmp_path / "liquid")
    twins = clone(reservoir).fit(trains), pickle.loads(pickle.dumps(reservoir))
    for twin in *twins, load(tmp_path / "liquid"):
        assert_array_equal(twin.transform(trains), expected)
    with pytest.raises(ValueError, match="same neurons"):
        reservoir.transform({"a": trains["a"], "c": trains["b"]})
    with pytest.raises(TypeError, match="encode"):
        reservoir.transform(np.ones(5))
    assert reservoir.fit(np.ones(5)).takes_signal


def test_the_column_has_the_published_weights_which_coupling_scales():
    column = SpikingReservoir.maass(random_state=0).fit([0.0])
    assert_allclose(np.unique(column.weights_.data), [-19e3, 30e3, 60e3])
    assert_allclose(column.neuron_.initial["tau_ref"] / ms, np.repeat([3, 2], [108, 27]))
    assert_array_equal(np.ptp(column.positions_, axis=0), [14, 2, 2])
    weaker = clone(column).set_params(coupling=15 * nA).fit([0.0])
    assert_allclose(weaker.weights_.toarray(), column.weights_.toarray() / 2)
    assert liquid(coupling=0 * nA).fit([0.0]).weights_.nnz == 0


def imported():
    inputs = SpikeGeneratorGroup(10, [], [] * ms, dt=1 * ms)
    cells = NeuronGroup(
        30, "dv/dt = -v / (10*ms) : 1", "exact", threshold="v > 1", reset="v = 0", dt=1 * ms
    )
    synapses = Synapses(inputs, cells, on_pre="v += 0.7")
    pre, post = np.nonzero(np.random.default_rng(0).random((10, 30)) < 0.3)
    synapses.connect(i=pre, j=post)
    return from_brian(Network(inputs, cells, synapses), input=inputs, output=cells)


@pytest.mark.parametrize(
    "make",
    [liquid, lambda: "none", lambda: ESN(30), pytest.param(imported, marks=pytest.mark.slow)],
)
def test_a_classifier_tells_patterns_with_equal_counts_apart(make, tmp_path):
    model = Classifier(make(), random_state=0).fit(*patterns(30, 0))
    trials, labels = patterns(20, 1)
    assert model.score(trials, labels) == 1
    model.save(tmp_path / "model")
    decisions = load(tmp_path / "model").decision_function(trials)
    assert_array_equal(decisions, model.decision_function(trials))


def test_an_ensemble_of_liquids_takes_spikes():
    model = Ensemble(Classifier(liquid(random_state=None)), 2, random_state=0)
    assert model.fit(*patterns(20, 0)).score(*patterns(10, 1)) == 1


def test_a_classifier_of_spikes_simulates_and_refuses_what_needs_a_signal(tmp_path):
    trials, labels = patterns(10, 0)
    model = Classifier(liquid(), pooling=2).fit(trials, labels)
    evidence = [run.prediction.mean() for run in model.simulate(trials)]
    assert_allclose(evidence, model.decision_function(trials))
    for call, message in [
        (lambda: model.export(tmp_path), 'use export.*engine="c"'),
        (lambda: analysis.health(model, np.ones((99, 10))), "health feeds a signal"),
        (model.to_brian, "to_brian feeds a sampled signal"),
        (lambda: model.predict([np.ones((5, 10))]), "fitted on spikes"),
        (lambda: clone(model).set_params(window=3).fit(trials, labels), "window applies to"),
        (lambda: liquid().fit(Spikes([], [] * ms, n_neurons=2)), "holds no spikes"),
        (lambda: Classifier("nothing").fit(trials, labels), "none"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_a_decoder_with_a_liquid_streams_as_it_predicts_also_after_saving(tmp_path):
    times = np.arange(1, 200) * 0.03
    rates = 1 + np.sin(times[:, None] * 3 + np.arange(6))
    spikes = encode.poisson(rates, rate=60 * Hz, dt=30 * ms, random_state=0)
    model = Decoder(liquid(), linear=True).fit(spikes, pd.Series(np.sin(3 * times), times))
    model.save(tmp_path / "model")
    stream, parts = load(tmp_path / "model").stream(), []
    for k in range(20):
        parts.append(stream.step(spikes.between(47 * k * ms, 47 * (k + 1) * ms)))
        if k == 9:
            stream.save(tmp_path / "stream")
            stream = pickle.loads(pickle.dumps(load(tmp_path / "stream")))
    streamed = pd.concat(parts)
    assert len(streamed) == 31
    assert_allclose(streamed, model.predict(spikes).iloc[:31], atol=1e-9)


def test_spikes_outside_a_decoders_target_set_none_of_its_reservoirs_weights():
    spikes, target = poisson(6, 30.0, 4), pd.Series(np.sin(np.arange(40)), np.linspace(1, 2, 40))
    decoder = Decoder(liquid(), linear=True, random_state=0)
    whole, part = (
        clone(decoder).fit(given, target).reservoir_
        for given in (spikes, spikes.between(0.5 * second, 2.5 * second))
    )
    assert_array_equal(whole.spike_weights_.toarray(), part.spike_weights_.toarray())
    assert_array_equal(whole.bias_, part.bias_)
