import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pynapple as nap
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from brian_tdsrc.readout import DelayReadout, delay_readout
from brian_tdsrc.readout.stack import stack


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(40, 5, (400, 6))
    return X, X[:, 0] - 2 * np.roll(X[:, 1], 2) + rng.normal(size=400)


@pytest.mark.parametrize("alpha", ["auto", 0.3])
@pytest.mark.parametrize(("washout", "dropped"), [(None, 4), (0, 0), (20, 20)])
def test_trials_match_ridge_on_the_stacked_matrix(data, alpha, washout, dropped):
    X, y = (np.split(part, [50, 53, 133]) for part in data)
    readout = DelayReadout(n_lags=3, lag_step=2, alpha=alpha, washout=washout).fit(X, y)
    stacks = [stack(trial, [0, 2, 4]) for trial in X]
    rows, targets = (np.concatenate([t[dropped:] for t in trials]) for trials in (stacks, y))
    reference = Ridge(readout.penalty_).fit(rows, targets)
    for predicted, stacked in zip(readout.predict(X), stacks, strict=True):
        assert_allclose(predicted, reference.predict(stacked))
    assert readout.score(X, y) == pytest.approx(reference.score(rows, targets))


@pytest.mark.parametrize("cuts", [[40], [1, 2, 3, 9, 10, 200]])
def test_partial_fit_equals_the_batch_fit(data, cuts):
    X, y = data
    inputs, settings = np.sin(X[:, :2]), {"delays": [0, 2, 5], "powers": (1, 2), "alpha": 1e-3}
    streamed = DelayReadout(**settings)
    for chunk in zip(*(np.split(part, cuts) for part in (X, y, inputs)), strict=True):
        streamed.partial_fit(*chunk)
    batch = DelayReadout(**settings).fit(X, y, inputs)
    assert_allclose(streamed.predict(X, inputs), batch.predict(X, inputs))


def test_partial_fit_keeps_the_chosen_alpha_and_starts_listed_trials_afresh(data):
    X, y = data
    readout = DelayReadout(n_lags=3).partial_fit(X[:100], y[:100])
    alpha = readout.alpha_
    readout.partial_fit(X[100:200], y[100:200]).partial_fit([X[200:]], [y[200:]])
    batch = DelayReadout(n_lags=3, alpha=alpha).fit(np.split(X, 2), np.split(y, 2))
    assert readout.alpha_ == alpha
    assert_allclose(readout.predict(X), batch.predict(X))


def test_fit_moments_equals_fit(data):
    X, y = data
    readout = DelayReadout(n_lags=3)
    training, validation = readout.new_moments(), readout.new_moments()
    training.add(X[:321], y[:321], skip=2)
    validation.add(X, y, skip=321)
    expected = DelayReadout(n_lags=3).fit(X, y).predict(X)
    assert_allclose(readout.fit_moments(training, validation).predict(X)[:, 0], expected)
    with pytest.raises(ValueError, match="held-out"):
        readout.fit_moments(training)


def test_automatic_alpha_suits_clean_data_and_pure_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    assert DelayReadout().fit(X, X[:, 0]).alpha_ < 1e-6
    assert DelayReadout().fit(X, rng.normal(size=300)).alpha_ > 0.5


def test_units_do_not_matter(data):
    from brian2 import Hz

    X, y = data
    readout = DelayReadout(n_lags=3, powers=(1, 2), alpha=0.01)
    expected = readout.fit(X, y).predict(X)
    assert_allclose(readout.fit(1e-6 * X, y).predict(1e-6 * X), expected)
    predicted = readout.fit(X * Hz, y).predict(X * Hz)
    assert type(predicted) is np.ndarray
    assert_array_equal(predicted, expected)


def test_shapes_follow_the_target(data):
    X, y = data
    assert DelayReadout().fit(X[:, 0], y).predict(X[:, 0]).shape == (400,)
    assert DelayReadout().fit(X, y[:, None]).predict(X).shape == (400, 1)
    with pytest.raises(ValueError, match=r"\(400, 3\).*\(n_samples, 6\)"):
        DelayReadout().fit(X, y).predict(X[:, :3])
    with pytest.raises(NotFittedError):
        DelayReadout().predict(X)


def test_contributions_find_the_terms_that_matter(data):
    shares = DelayReadout(n_lags=3).fit(*data).contributions(data[0])
    assert shares.sum() == pytest.approx(1)
    assert_allclose([shares[0, 0], shares[2, 1]], [1 / 3, 2 / 3], atol=0.05)


@pytest.mark.parametrize(
    "setting",
    [{"alpha": -1}, {"alpha": "best"}, {"alpha": (1.0,)}, {"lag_decay": 0}, {"washout": 400}],
)
def test_a_refused_fit_names_the_argument_and_keeps_the_earlier_fit(data, setting):
    readout = DelayReadout(n_lags=2).fit(*data)
    expected = readout.predict(data[0])
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        readout.set_params(**setting).fit(*data)
    assert_array_equal(readout.predict(data[0]), expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupted_fit_keeps_the_earlier_fit(data, method):
    readout = DelayReadout(n_lags=2).fit(*data)
    before = pickle.dumps(readout)
    interrupt = mock.patch.object(delay_readout, "solve", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        getattr(readout, method)(data[0][:99], data[1][:99, None])
    assert pickle.dumps(readout) == before


def test_works_in_a_pipeline_a_search_and_a_pickle(data):
    pipeline = make_pipeline(StandardScaler(), DelayReadout())
    search = GridSearchCV(pipeline, {"delayreadout__n_lags": [1, 2, 3]}, cv=TimeSeriesSplit(3))
    assert search.fit(*data).best_params_ == {"delayreadout__n_lags": 3}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(data[0]), search.predict(data[0]))


@pytest.fixture
def dated(data):
    days = pd.date_range("2020", periods=400)
    return pd.DataFrame(data[0], days, list("abcdef")), pd.Series(data[1], days, name="flow")


def test_a_pipeline_scores_with_metadata_routing(data):
    X, y = data
    weights = np.arange(400.0)
    with config_context(enable_metadata_routing=True):
        readout = DelayReadout(n_lags=3).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler(), readout).fit(X, y)
        scores = pipeline.score(X, y), pipeline.score(X, y, sample_weight=weights)
    errors = (pipeline.predict(X) - y)[2:] ** 2
    for score, w in zip(scores, [None, weights[2:]], strict=True):
        variance = np.average((y[2:] - np.average(y[2:], weights=w)) ** 2, weights=w)
        assert score == pytest.approx(1 - np.average(errors, weights=w) / variance)


def test_features_targets_and_inputs_are_matched_by_name_and_time(dated):
    X, y = dated
    inputs = np.sin(X[["a", "b"]])
    readout = DelayReadout(n_lags=3).fit(X, y[20:], inputs[:390])
    arrays = [part[20:390].to_numpy() for part in (X, y, inputs)]
    reference = DelayReadout(n_lags=3).fit(*arrays)
    X, inputs = X.iloc[20:390, ::-1], inputs.iloc[20:390, ::-1]
    predicted = readout.predict(X, inputs)
    assert predicted.name == "flow" and predicted.index.equals(X.index)
    assert_allclose(predicted, reference.predict(arrays[0], arrays[2]))
    assert readout.score(X, y, inputs) == pytest.approx(reference.score(*arrays))
    assert_allclose(readout.contributions(X), reference.contributions(arrays[0]))
    assert list(readout.feature_names_in_) == list("abcdef")


def test_row_numbers_are_not_times_to_align_by(data):
    with pytest.raises(ValueError, match="400 samples and y has 395"):
        DelayReadout().fit(pd.DataFrame(data[0]), pd.Series(data[1][5:]))


def test_epochs_are_fitted_as_trials(data):
    X, y = data
    stamps, epochs = np.r_[:150, 500:750] / 100, nap.IntervalSet([0, 5], [1.5, 7.5])
    features = nap.TsdFrame(stamps, X, time_support=epochs)
    trials = [np.split(part, [150]) for part in data]
    expected = np.concatenate(DelayReadout(n_lags=3).fit(*trials).predict(trials[0]))
    for target in nap.Tsd(stamps, y, time_support=epochs), y, pd.Series(y):
        predicted = DelayReadout(n_lags=3).fit(features, target).predict(features)
        assert isinstance(predicted, nap.Tsd)
        assert_allclose(predicted.values, expected)


@pytest.mark.parametrize("method", ["partial_fit", "adapt"])
def test_a_block_must_follow_the_one_before(dated, method):
    X, y = dated
    go_on = getattr(DelayReadout(n_lags=3).fit(X[:100], y[:100]), method)
    go_on(X[100:101], y[100:101])
    go_on(X[101:200], y[101:200])
    with pytest.raises(ValueError, match=r"due at 2020-07-19.*\[X\]"):
        go_on(X[201:], y[201:])
    go_on([X[201:]], [y[201:]])


def test_fit_moments_forgets_the_layouts(dated):
    readout = DelayReadout(alpha=0.1).fit(*dated)
    moments = readout.new_moments()
    moments.add(np.eye(3), np.eye(3))
    assert readout.fit_moments(moments).predict(dated[0].iloc[:, :3]).shape == (400, 3)


def test_a_transposed_array_is_pointed_out(data):
    with pytest.raises(ValueError, match="time must be the first axis"):
        DelayReadout().fit(data[0].T, data[1])
    with pytest.raises(ValueError, match="time must be the first axis"):
        DelayReadout().fit(data[0].T[:3], data[0].T[3:])
