import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest
from brian2 import ms
from brian_support import lif_that_only_brian_runs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import LINEAR, LINEAR_LOOP, PLAIN, waves

from brian_tdsrc import ESN, Forecaster, NeuronModel, Regressor, SpikingReservoir

SERIES = waves(200, 2)
RICH = LINEAR_LOOP | {"window": 2, "window_step": 3, "powers": (1, 2), "alpha": 1e-4}
WILD = SERIES + np.random.default_rng(0).normal(0, 0.05, SERIES.shape)
WILD[[110, 120, 121], 0], WILD[150:, 1] = 40, WILD[150:, 1] - 30


@pytest.fixture(
    scope="module",
    params=[
        Forecaster(SpikingReservoir(15, synaptic_delay=4 * ms), **RICH),
        Forecaster(ESN(15, noise_std=1e-3), **RICH | {"difference": True}),
        Forecaster(ESN(15), **RICH | {"linear_lags": 0}),
        Forecaster(ESN(15), **RICH | {"season": 25, "correction": 0.5}),
    ],
    ids=["spiking", "noisy esn on differences", "no linear part", "seasonal"],
)
def model(request):
    return request.param.fit(SERIES[:100])


def in_pieces(cuts):
    """Slices of the first 100 samples; one of a single sample is an index."""
    ends = [0, *sorted(cuts), 100]
    return [a if b == a + 1 else slice(a, b) for a, b in pairwise(ends)]


@settings(derandomize=True, deadline=None, max_examples=15)
@given(cuts=st.just({40}) | st.sets(st.integers(1, 99), max_size=40))
def test_any_pieces_equal_the_whole(model, cuts):
    stream = model.stream()
    predictions = np.vstack([stream.step(SERIES[piece]) for piece in in_pieces(cuts)])
    assert_allclose(predictions, model.predict(SERIES[:100]), rtol=0, atol=1e-10)
    assert_allclose(stream.forecast(5), model.forecast(5), rtol=0, atol=1e-8)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(cuts=st.just(set(range(1, 100))) | st.sets(st.integers(1, 99), max_size=60))
def test_any_pieces_equal_the_whole_through_spikes_and_a_shift(model, cuts):
    stream, series = model.stream(), WILD[100:]
    predictions = np.vstack([stream.step(series[piece]) for piece in in_pieces(cuts)])
    assert_allclose(predictions, model.predict(series), rtol=0, atol=1e-9)
    assert_allclose(stream.forecast(1), model.forecast(1, series), rtol=0, atol=1e-9)


@settings(derandomize=True, deadline=None, max_examples=10)
@given(cuts=st.sets(st.integers(1, 99), max_size=40))
def test_learning_in_any_pieces_equals_learning_at_once(model, cuts):
    truth, streams = SERIES[1:101] * 1.1, [model.stream(), model.stream()]
    for stream, pieces in zip(streams, [in_pieces(cuts), in_pieces([])], strict=True):
        for piece in pieces:
            stream.step(SERIES[piece])
            stream.update(truth[piece])
    assert_allclose(streams[0].step(SERIES[100:]), streams[1].step(SERIES[100:]), atol=1e-7)


def test_without_forgetting_it_is_the_batch_fit_on_all_samples():
    X, y = np.random.default_rng(0).normal(size=(2, 300))
    model = Regressor(ESN(6), **PLAIN | {"alpha": 1e-13, "washout": 9}).fit(X[:100], y[:100])
    stream = model.stream(X[:100], forgetting=1)
    stream.step(X[100:290]), stream.update(y[100:290])
    features = model.reservoir_.transform(model.scaler_.transform(X[:, None]))
    batch = model.settings_.readout(washout=9).fit(features[:290], y[:290])
    assert_allclose(stream.step(X[290:]), batch.predict(features)[290:], atol=1e-4)


@pytest.mark.parametrize("reservoir", [SpikingReservoir(15), ESN(15)], ids=["spiking", "esn"])
def test_only_the_learning_stream_recovers_from_a_step_change(reservoir):
    X = np.random.default_rng(0).uniform(-1, 1, 900)
    y = np.where(np.arange(900) < 300, np.roll(X, 2), 1 - X)
    model = Regressor(reservoir, **PLAIN).fit(X[:300], y[:300])
    frozen, learning = model.stream(X[:300]), model.stream(X[:300], forgetting=0.97)
    before, errors = model.predict(X), []
    for sample, truth in zip(X[300:], y[300:], strict=True):
        frozen.step(sample), learning.step(sample)
        errors.append([frozen.residuals(truth), learning.update(truth)])
    frozen_error, learnt_error = np.sqrt(np.mean(np.square(errors[-100:]), axis=0))
    assert frozen_error > 1 and learnt_error < 0.1
    assert errors[0][0] == errors[0][1]  # a residual is taken before learning from it
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("correction", [0, 0.5, 1])
def test_a_stream_learns_however_little_the_reservoir_was_trusted(correction):
    X = np.random.default_rng(0).uniform(-1, 1, 900)
    y = np.where(np.arange(900) < 300, np.roll(X, 2), 1 - X)
    model = Regressor(ESN(15), **LINEAR | {"correction": correction}).fit(X[:300], y[:300])
    stream, errors = model.stream(X[:300], forgetting=0.97), []
    for sample, truth in zip(X[300:], y[300:], strict=True):
        stream.step(sample)
        errors.append(stream.update(truth))
    assert errors[0] == pytest.approx(y[300] - model.predict(X)[300])
    assert np.std(y[-100:] - model.predict(X)[-100:]) > 0.5 and np.abs(errors[-100:]).mean() < 0.05


def test_a_stream_does_not_learn_an_outlier():
    model = Forecaster(ESN(15), **LINEAR_LOOP).fit(WILD[:100])
    stream = model.stream(WILD[:109])
    stream.step(WILD[109])
    assert stream.update(WILD[110])[0] > 30
    assert_allclose(stream.step(WILD[110:]), model.predict(WILD)[110:], atol=1e-9)


def test_one_sample_gives_one_prediction(model):
    assert model.stream().step(SERIES[0]).shape == (2,)
    assert model.stream().step(SERIES[:1]).shape == (1, 2)
    flat = Forecaster(ESN(5), **PLAIN).fit(SERIES[:, 0]).stream()
    assert isinstance(flat.step(5.0), float) and flat.step([5.0, 5.1]).shape == (2,)


def test_a_stream_is_its_own():
    model = Forecaster(ESN(9), difference=True, **PLAIN).fit(SERIES)
    expected, buffer = model.predict(SERIES)[50:], SERIES[:50].copy()
    stream = model.stream()
    stream.step(buffer)[:] = buffer[:] = 0
    stream.forecast(5)
    model.set_params(difference=False).fit(SERIES[:, 0])
    assert_allclose(pickle.loads(pickle.dumps(stream)).step(SERIES[50:]), expected)
    assert_allclose(stream.step(SERIES[50:]), expected)


def test_a_shallow_copy_goes_its_own_way(model):
    stream = model.stream(SERIES[:50])
    stream.step(SERIES[50])
    twin = copy.copy(stream)
    assert_allclose(twin.step(SERIES[51]), stream.step(SERIES[51]), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:overflow")
def test_an_esn_recovers_from_a_sample_that_saturates_it():
    model = Forecaster(ESN(13), **PLAIN).fit(SERIES)
    stream = model.stream()
    stream.step([1.7e308, 0])
    assert_allclose(stream.step(SERIES)[-1], model.predict(SERIES)[-1])


@pytest.mark.parametrize("bad", [[np.nan, 1], [1, 2, 3], [1.7e308, 0], [SERIES, SERIES]])
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_refused_sample_changes_nothing(bad):
    model = Forecaster(SpikingReservoir.paper(9), **PLAIN).fit(SERIES)
    stream = model.stream(SERIES[:49])
    stream.step(SERIES[49])
    with pytest.raises((ValueError, FloatingPointError)):
        stream.step(bad)
    predictions = np.vstack([stream.step(SERIES[50]), stream.step(SERIES[51:])])
    assert_allclose(predictions, model.predict(SERIES)[50:])


def test_calls_out_of_order_are_explained(model):
    stream = model.stream()
    with pytest.raises(ValueError, match="Feed some history"):
        stream.forecast(1)
    stream.step(SERIES[:3])
    with pytest.raises(ValueError, match="stream is too short"):
        stream.forecast(1)
    with pytest.raises(ValueError, match="y has 1 samples, but the latest step had 3"):
        stream.update(SERIES[3])
    stream.update(SERIES[1:4])
    with pytest.raises(ValueError, match="already"):
        stream.update(SERIES[1:4])
    with pytest.raises(TypeError, match="Forecaster"):
        Regressor(ESN(5), **PLAIN).fit(SERIES, SERIES).stream(SERIES).forecast(1)


@pytest.mark.slow
def test_a_stream_that_only_brian_can_run_learns_as_a_fused_one():
    lif, results = NeuronModel.lif(), []
    options = {"sample_duration": 4 * ms, "dt": 1 * ms, "filter_stages": 1}
    series = WILD[:30] * 1.2 - 0.5  # beyond the range in which the reservoir's input is held
    for neuron, engine in [(lif, "fused"), (lif_that_only_brian_runs(), "runtime")]:
        reservoir = SpikingReservoir(10, neuron=neuron, engine=engine, **options)
        model = Forecaster(reservoir, **LINEAR_LOOP | {"washout": 5, "alpha": 1e-2}).fit(WILD[:40])
        stream = model.stream(series[:10])
        stream.step(series[10:20]), stream.update(series[11:21])
        results.append(stream.step(series[20]))
    assert not stream.running.simulation.resumes
    assert_allclose(*results, rtol=0, atol=1e-9)
