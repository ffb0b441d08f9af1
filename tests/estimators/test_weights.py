"""Sample weights, in fitting and in scoring."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import LINEAR, PLAIN, delayed
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from brian_tdsrc import ESN, Classifier, Ensemble, Forecaster, Regressor, baselines

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
Y = delayed(X, 2)[:, 0] * 3 + X[:, 0] * X[:, 1] + RNG.normal(0, 0.3, 300)
WEIGHTS = RNG.uniform(0, 5, 300) * (RNG.random(300) < 0.8)
# Inputs are scaled whatever their weights, so trials that are to be repeated are scaled alike.
TRIALS = [(x - x.mean(axis=0)) / x.std(axis=0) for x in np.split(X, 12)]
LABELS, COUNTS = np.arange(12) % 3, np.array([2, 1, 0, 3, 1, 1, 4, 1, 2, 0, 1, 1])
FIXED = PLAIN | {"alpha": 1e-2, "washout": 5}


def weighted_ridge(rows, targets, weights, alpha):
    variance = np.diag(np.cov(rows.T, aweights=weights, bias=True)).mean()
    return Ridge(alpha * weights.sum() * variance).fit(rows, targets, sample_weight=weights)


def stacked(model, trial):
    states = model.reservoir_.transform(model.scaler_.transform(trial))
    return np.hstack([delayed(states, delay) for delay in (0, 2, 4)])


def test_a_regressor_is_weighted_ridge():
    model = Regressor(ESN(8), **FIXED).fit(X, Y, WEIGHTS)
    rows = stacked(model, X)
    expected = weighted_ridge(rows[5:], Y[5:], WEIGHTS[5:], 1e-2).predict(rows)
    assert_allclose(model.predict(X), expected, atol=1e-9)


def test_a_classifier_is_weighted_ridge():
    weights = WEIGHTS[:12] + 0.1
    model = Classifier(ESN(8), **FIXED).fit(TRIALS, LABELS, weights)
    means = np.array([stacked(model, trial)[5:].mean(axis=0) for trial in TRIALS])
    expected = weighted_ridge(means, 2 * np.eye(3)[LABELS] - 1, weights, 1e-2).predict(means)
    assert_allclose(model.decision_function(TRIALS), expected, atol=1e-9)


def test_whole_weights_equal_repeated_trials():
    repeated, targets = np.repeat(range(12), COUNTS), np.split(Y, 12)
    trials = [TRIALS[k] for k in repeated]
    model = Classifier(ESN(8), **FIXED)
    expected = model.fit(trials, LABELS[repeated]).decision_function(TRIALS)
    assert_allclose(model.fit(TRIALS, LABELS, COUNTS).decision_function(TRIALS), expected, 1e-7)
    model = Regressor(ESN(8), **FIXED)
    expected = model.fit(trials, [targets[k] for k in repeated]).predict(X)
    weights = [np.full(25, count) for count in COUNTS]
    assert_allclose(model.fit(TRIALS, targets, weights).predict(X), expected, atol=1e-9)


@pytest.mark.parametrize("options", [FIXED, LINEAR, {"random_state": 0}])
@pytest.mark.parametrize("corrupt", [-999, 1e30, 1e300])
def test_a_target_of_weight_zero_may_hold_anything(options, corrupt):
    weights = WEIGHTS * (np.arange(300) > 40)
    spoilt = np.where(weights > 0, Y, corrupt)
    clean, model = (Regressor(ESN(8), **options).fit(X, y, weights) for y in (Y, spoilt))
    assert_allclose(model.predict(X), clean.predict(X), atol=1e-9)
    assert model.score(X, spoilt, weights) == pytest.approx(clean.score(X, Y, weights))


def test_settings_are_not_judged_on_an_end_that_has_no_weight():
    model = Regressor(ESN(8), random_state=0)
    expected = model.fit(X[:200], Y[:200]).predict(X)
    weights = [np.arange(300) < 200, np.zeros(300)]
    assert_allclose(model.fit([X, X], [Y, -Y], weights).predict(X), expected, atol=1e-8)


def test_a_trial_of_weight_zero_is_left_out():
    model = Classifier(ESN(8), random_state=0)
    expected = model.fit(TRIALS, LABELS).decision_function(TRIALS)
    model.fit([X * 1e9, *TRIALS], [7, *LABELS], [0] + [3] * 12)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.decision_function(TRIALS), expected, atol=1e-9)


def test_the_unit_of_the_weights_does_not_matter():
    first, second = (Regressor(ESN(8), random_state=0).fit(X, Y, WEIGHTS * k) for k in (1, 1e-9))
    assert_allclose(first.predict(X), second.predict(X), atol=1e-8)


def test_dated_weights_stay_with_their_targets():
    days = pd.date_range("2021", periods=300)
    dated = pd.DataFrame(X, days)[20:], pd.Series(Y, days), pd.Series(WEIGHTS, days)
    model = Regressor(ESN(8), **FIXED)
    expected = model.fit(X[20:], Y[20:], WEIGHTS[20:]).predict(X)
    assert_allclose(model.fit(*dated).predict(X), expected)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: Ensemble(model, 2)])
def test_scores_are_weighted(wrap):
    model = wrap(Regressor(ESN(8), **FIXED)).fit(X, Y)
    expected = r2_score(Y[5:], model.predict(X)[5:], sample_weight=WEIGHTS[5:])
    assert model.score(X, Y, WEIGHTS) == pytest.approx(expected)
    for model in wrap(Forecaster(ESN(8), **FIXED)), baselines.linear(6):
        expected = r2_score(Y[6:], model.fit(Y).predict(Y)[5:-1], sample_weight=WEIGHTS[6:])
        assert model.score(Y, sample_weight=WEIGHTS) == pytest.approx(expected)
    model = wrap(Classifier(ESN(8), **FIXED)).fit(TRIALS, LABELS)
    hits = model.predict(TRIALS) == LABELS[::-1]
    assert model.score(TRIALS, LABELS[::-1], COUNTS) == pytest.approx(hits @ COUNTS / COUNTS.sum())


@pytest.mark.parametrize(
    "spoil", [np.negative, np.zeros_like, lambda w: w[1:], lambda w: w * np.nan]
)
def test_bad_weights_are_named(spoil):
    with pytest.raises(ValueError, match="sample_weight"):
        Regressor(ESN(8), **FIXED).fit(X, Y, spoil(WEIGHTS))
    with pytest.raises(ValueError, match="sample_weight"):
        Classifier(ESN(8), **FIXED).fit(TRIALS, LABELS, spoil(COUNTS))
