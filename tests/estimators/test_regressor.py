import numpy as np
import pytest
from brian2 import mV, pA
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import PLAIN, delayed
from sklearn.linear_model import Ridge

from brian_tdsrc import ESN, Regressor, SpikingReservoir
from brian_tdsrc.pipeline import features

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (2500, 2))
Y = np.column_stack([delayed(X, 2)[:, 0] * 30 + 7, X[:, 0] * X[:, 1]])


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    spiking=st.booleans(),
    lengths=st.lists(st.sampled_from([3, 50, 80]), max_size=2).map(lambda more: [*more, 50]),
    delays=st.sampled_from([[0], [0, 1, 6], [2, 3]]),
    window=st.integers(1, 3),
    washout=st.sampled_from([0, 4, 20]),
)
def test_it_is_ridge_on_stacked_features(spiking, lengths, delays, window, washout):
    """Each trial starts from rest, has its own washout, and lends no delay to the next."""
    inputs, targets = (np.split(a[: sum(lengths)], np.cumsum(lengths)[:-1]) for a in (X, Y))
    options = PLAIN | {"delays": delays, "window": window, "washout": washout, "alpha": 1e-3}
    model = Regressor(SpikingReservoir(8) if spiking else ESN(8), **options).fit(inputs, targets)

    stacks, together = [], np.vstack(inputs)
    for trial in inputs:
        scaled = (trial - together.mean(axis=0)) / together.std(axis=0)
        rates = model.reservoir_.transform(np.hstack([delayed(scaled, d) for d in range(window)]))
        stacks.append(np.hstack([delayed(rates, delay) for delay in delays]))
    rows, truth = (np.vstack([trial[washout:] for trial in each]) for each in (stacks, targets))
    ridge = Ridge(1e-3 * len(rows) * rows.var(axis=0).mean(), solver="svd").fit(rows, truth)
    for prediction, stack in zip(model.predict(inputs), stacks, strict=True):
        assert_allclose(prediction, ridge.predict(stack), atol=1e-6)


@pytest.mark.parametrize("reservoir", [SpikingReservoir(40), ESN(40)], ids=["spiking", "esn"])
def test_it_learns_memory_and_a_product(reservoir):
    model = Regressor(reservoir, **PLAIN | {"powers": (1, 2)}).fit(X[:600], Y[:600])
    assert model.score(X[600:800], Y[600:800]) > 0.98


def test_automatic_settings_find_a_long_delay_useful():
    model = Regressor(ESN(20), n_lags=4, random_state=0).fit(X[:400], Y[:400, 0])
    assert model.score(X[400:600], Y[400:600, 0]) > 0.98


def test_training_in_blocks_equals_training_at_once(monkeypatch):
    options = PLAIN | {"window": 3, "passthrough": True, "washout": 1100, "training_noise": 0.1}
    model, trials = Regressor(ESN(10, noise_std=0.01), **options), ([X, X[:1200]], [Y, Y[:1200]])
    at_once = model.fit(*trials).predict(X[:50])
    monkeypatch.setattr(features, "_FEATURES_AT_ONCE", 1)
    assert_allclose(model.fit(*trials).predict(X[:50]), at_once, atol=1e-7)


@pytest.mark.parametrize("shape", [(60,), (60, 1), (60, 2)])
def test_predictions_are_shaped_like_the_target(shape):
    model = Regressor(ESN(5), **PLAIN).fit(X[:60, 0], RNG.normal(size=shape))
    assert model.predict(X[:1, 0]).shape == (1, *shape[1:])
    assert [p.shape for p in model.predict(np.zeros((2, 60, 1)))] == [shape] * 2


def test_lists_integers_quantities_and_read_only_views_are_series():
    whole = (X[:60] * 100).astype(int)
    model = Regressor(ESN(5), **PLAIN)
    expected = model.fit(whole * 1.0, Y[:60]).predict(whole)
    view = np.asfortranarray(whole, np.float32)
    view.flags.writeable = False
    for inputs in [whole, whole.tolist(), whole * mV, view]:
        assert_allclose(model.fit(inputs, Y[:60]).predict(inputs), expected, atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_silent_and_identical_cells_get_finite_weights():
    half_silent = SpikingReservoir(20, bias=0 * pA, input_scale=20 * pA)
    identical = SpikingReservoir(20, bias_spread=0 * pA, connectivity=0)
    for reservoir in (half_silent, identical):
        model = Regressor(reservoir, **PLAIN | {"alpha": 0.0}).fit(X[:200, 0], Y[:200, 0])
        assert model.score(X[200:300, 0], Y[200:300, 0]) > 0.9


def test_weights_changed_in_place_take_effect():
    model = Regressor(ESN(5), **PLAIN).fit(X[:60], Y[:60, 0])
    assert model.predict(X[:60]).std() > 1
    model.readout_.weights_.coefficients[:] = 0
    assert np.ptp(model.predict(X[:60])) == 0


def test_a_reservoirs_noise_is_no_clock_for_a_repeated_target():
    cue, target = X[:200, 0], X[:200, 1]
    model = Regressor(ESN(150, noise_std=1), **PLAIN)
    assert model.fit(cue, target).score(cue, target) < 0
