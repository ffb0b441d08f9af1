import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from brian_tdsrc.readout import ridge
from brian_tdsrc.readout.moments import Moments
from brian_tdsrc.readout.ridge import ALPHAS, choose_alpha, solve, squared_errors
from brian_tdsrc.readout.stack import stack

pytestmark = pytest.mark.filterwarnings("error")
few_and_many = pytest.mark.parametrize("repeats", [1, 12])


def moments_of(X, y, inputs=None, delays=(0,), powers=(1,)):
    moments = Moments(delays, powers)
    moments.add(X, y, inputs)
    return moments


def svd_ridge(X, y, alpha):
    centred = X - X.mean(axis=0)
    u, s, vt = np.linalg.svd(centred, full_matrices=False)
    gain = np.where(s > 1e-12 * s[0], s, 0) / (s**2 + alpha * len(X) * X.var(0).mean() + 1e-300)
    return vt.T @ (gain * (u.T @ (y - y.mean())))


@few_and_many
def test_each_power_and_the_inputs_have_their_own_penalty(repeats):
    rng = np.random.default_rng(0)
    X, y, inputs = rng.gamma(4, 30, (200, 4)), rng.normal(size=(200, 2)), rng.random((200, 3))
    stacked = stack(np.hstack([X, X**2]), [0, 2, 3])
    spreads = np.sqrt(stacked.var(axis=0).reshape(3, 2, 4).mean(axis=(0, 2)))
    scales = np.outer(0.7 ** np.arange(3), 1 / spreads).repeat(4)
    scales = np.append(scales, [inputs.var(axis=0).mean() ** -0.5] * 3)
    alphas = np.geomspace(0.1, 1e-6, repeats)
    fits = solve(moments_of(X, y, inputs, [0, 2, 3], [1, 2]), alphas, lag_decay=0.7)
    for alpha, weights in zip(alphas, fits, strict=True):
        reference = Ridge(alpha * 200).fit(np.hstack([stacked, inputs]) * scales, y)
        assert_allclose(weights.matrix(), (reference.coef_ * scales).T, rtol=1e-7)
        assert_allclose(weights.intercept, reference.intercept_, rtol=1e-7)


@few_and_many
@pytest.mark.parametrize("alpha", [0, 1e-30, 1e-14, 1e-6])
def test_silent_and_duplicate_features_match_an_svd(alpha, repeats):
    rng = np.random.default_rng(0)
    base, y = rng.normal(50, 5, (300, 5)), rng.normal(size=300)
    X = np.column_stack([base, base, base[:, 0] - base[:, 1], np.zeros(300), np.full(300, 0.1)])
    weights, expected = solve(moments_of(X, y), [alpha] * repeats)[0], svd_ridge(X, y, alpha)
    assert_allclose(weights.evaluate(X)[:, 0], (X - X.mean(0)) @ expected + y.mean(), atol=1e-9)
    assert not weights.matrix()[-2:].any()
    # At the edge of rounding, twins may split their joint weight slightly unevenly.
    assert_allclose(weights.matrix()[:, 0], expected, atol=2e-3 if alpha == 1e-14 else 1e-8)


@few_and_many
def test_weak_directions_survive_the_smallest_alpha(repeats):
    rng = np.random.default_rng(0)
    X = 100 + np.tanh(rng.uniform(-1, 1, (2000, 1)) * rng.normal(size=60) + rng.normal(size=60))
    y = np.sin(9 * X[:, 0])
    error = solve(moments_of(X, y), [1e-14] * repeats)[0].evaluate(X)[:, 0] - y
    best = (X - X.mean(0)) @ svd_ridge(X, y, 1e-14) + y.mean() - y
    assert error.std() < 2 * best.std()


@few_and_many
@pytest.mark.parametrize("n_varying", [0, 1, 2])
def test_nearly_all_silent(n_varying, repeats):
    X, y = np.full((50, 3), 0.1), np.arange(50.0)
    X[:, :n_varying] = y[:, None]
    weights = solve(moments_of(X, y), [1e-10] * repeats)[0]
    assert_allclose(weights.evaluate(X)[:, 0], y if n_varying else y.mean(), atol=1e-6)


def test_errors_and_choice_match_explicit_predictions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 40))
    y = X @ rng.normal(size=(40, 2)) + rng.normal(0, 5, (120, 2))
    training, validation = moments_of(X[:60], y[:60]), moments_of(X[60:], y[60:])
    fits = solve(training, ALPHAS)
    errors = np.array([((fit.evaluate(X[60:]) - y[60:]) ** 2).mean(axis=0) for fit in fits])
    assert_allclose(squared_errors(validation, fits), errors)
    assert choose_alpha(training, validation) == ALPHAS[(errors / y[:60].var(0)).sum(1).argmin()]


def test_overflow_is_reported():
    with pytest.raises(ValueError, match="overflow"):
        solve(moments_of(np.arange(9.0) * 1e100, np.ones(9), powers=[1, 4]), [1.0])


def test_a_penalty_within_the_rounding_errors_is_raised_above_them():
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(30, 30)))[0]
    values = np.append(np.logspace(0, -9, 29), -1e-12)  # the last stands for rounding
    gram, cross = basis * values @ basis.T, basis[:, 28:29] * 1e-9
    solution = ridge._solve_shifted(gram, cross, [1e-13])[0]
    shrunk = 1 - (basis[:, 28] @ solution).item()  # by penalty / (1e-9 + penalty)
    assert 2e-3 < shrunk < 8e-3
