import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from brian_tdsrc.readout import DelayReadout
from brian_tdsrc.readout.online import RecursiveReadout
from brian_tdsrc.readout.stack import stack
from brian_tdsrc.readout.update import learn_row


def test_without_forgetting_it_is_the_batch_fit():
    rng = np.random.default_rng(0)
    X, y = rng.normal(20, 3, (300, 4)), rng.normal(size=(300, 2))
    readout, rows = DelayReadout(n_lags=3, alpha=0.1).fit(X[:100], y[:100]), stack(X, [0, 1, 2])
    online = RecursiveReadout.start(readout, forgetting=1)
    predictions = [online.update(rows[t], y[t]) for t in range(100, 300)]
    before_last = Ridge(readout.penalty_).fit(rows[2:-1], y[2:-1])
    assert_allclose(predictions[-1], before_last.predict(rows[-1:])[0])
    reference = Ridge(readout.penalty_).fit(rows[2:], y[2:])
    assert_allclose(online.weights.evaluate(X), reference.predict(rows), atol=1e-10)


def test_forgetting_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(150, 3)), rng.normal(size=150)
    readout = DelayReadout(alpha=1e-12).fit(X[:50], y[:50])
    readout.adapt(X[50:], y[50:], forgetting=0.97)
    ages = np.minimum(np.arange(150)[::-1], 100)
    reference = Ridge(0).fit(X, y, sample_weight=0.97**ages)
    assert_allclose(readout.predict(X), reference.predict(X), atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "forgetting"), [(1e-14, 0.99), (0, 0.9), (1e-6, 0.99)])
def test_no_wind_up_through_a_long_silence_then_recovery(alpha, forgetting):
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 23_000)
    u[2000:21_000] = 0.3
    smooth = 100 + 20 * np.tanh(np.outer(u, rng.normal(size=12)) + rng.normal(size=12))
    X = np.column_stack([smooth, smooth[:, :3], np.zeros(len(u))])
    y = np.where(np.arange(len(u)) < 21_000, u, 1 - u**2) + rng.normal(0, 1e-3, len(u))
    readout = DelayReadout(alpha=alpha).fit(X[:1000], y[:1000])
    frozen_errors = readout.predict(X) - y
    errors = readout.adapt(X[1000:], y[1000:], forgetting=forgetting) - y[1000:]
    assert np.isfinite(errors).all()
    assert np.abs(errors[1500:20_000]).max() < 0.01
    assert np.abs(errors[-500:]).mean() < 0.02 < 0.5 < np.abs(frozen_errors[-500:]).mean()
    assert readout.weights_.matrix()[-1] == 0


def test_adapt_in_pieces_equals_row_updates():
    rng = np.random.default_rng(0)
    X, y, inputs = rng.normal(size=(90, 3)), rng.normal(size=90), rng.normal(size=(90, 2))
    readout = DelayReadout(delays=[0, 3], powers=(1, 2), lag_decay=0.8, alpha=0.01)
    online = RecursiveReadout.start(readout.fit(X[:50], y[:50], inputs[:50]), 0.9)
    rows = np.hstack([stack(np.hstack([X, X**2]), [0, 3]), inputs])
    expected = [online.update(rows[t], y[t])[0] for t in range(50, 90)]
    pieces = [readout.adapt(X[s], y[s], inputs[s], forgetting=0.9) for s in np.s_[50:51, 51:90]]
    assert_allclose(np.concatenate(pieces), expected)
    assert_allclose(readout.predict(X, inputs), online.weights.evaluate(X, inputs)[:, 0])


def test_adapt_starts_listed_trials_from_rest():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3, 30, 2)), rng.normal(size=(3, 30, 1))
    readout = DelayReadout(n_lags=3, alpha=1e-13).fit(X[0], y[0])
    frozen = readout.predict(X[1])
    assert_allclose(readout.adapt(X[1:], y[1:], forgetting=1)[0][:3], frozen[:3])
    assert_allclose(readout.predict(X), DelayReadout(n_lags=3, alpha=1e-13).fit(X, y).predict(X))


def test_bad_samples_are_refused_and_change_nothing():
    x = np.arange(20.0)
    readout = DelayReadout().fit(x, x)
    online = RecursiveReadout.start(readout)
    for row, target in [([np.nan], 1.0), ([1.0], np.inf), ([1.0, 2.0], 1.0)]:
        with pytest.raises(ValueError, match=r"row|target"):
            online.update(row, target)
    assert_array_equal(online.root, RecursiveReadout.start(readout).root)
    with pytest.raises(ValueError, match="forgetting"):
        RecursiveReadout.start(readout, forgetting=0)
    with pytest.raises(ValueError, match="Call fit"):
        RecursiveReadout.start(DelayReadout())


@pytest.mark.parametrize("n_updates", [5000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_many_updates_on_nearly_dependent_rates_stay_at_the_least_squares(n_updates):
    rng, alpha = np.random.default_rng(0), 1e-8
    u = rng.uniform(-1, 1, (n_updates, 1))
    X = np.column_stack([100 + 20 * np.tanh(u * rng.normal(size=14) + rng.normal(size=14)), u**0])
    y = np.sin(3 * u) + rng.normal(0, 1e-3, u.shape)
    root, weights = np.eye(15) / np.sqrt(alpha), np.zeros((1, 15))
    for row in np.hstack([X, y]):
        learn_row(root, row, weights)
    penalised = np.vstack([X, np.sqrt(alpha) * np.eye(15)]), np.append(y, np.zeros(15))
    assert_allclose(X @ weights[0], X @ np.linalg.lstsq(*penalised, rcond=1e-15)[0], atol=1e-7)
    assert (root.diagonal() > 0).all() and not np.triu(root, 1).any()
