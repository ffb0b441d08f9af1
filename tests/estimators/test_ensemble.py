import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from brian_tdsrc import ESN, Classifier, Ensemble, Forecaster, Regressor, baselines, datasets

SERIES = datasets.lorenz(500)


def forecaster(reservoir_seed=None, seed=None):
    return Forecaster(
        ESN(60, random_state=reservoir_seed), alpha=1e-5, passthrough=False, random_state=seed
    )


def test_the_forecast_is_the_mean_and_the_band_the_range():
    ensemble = Ensemble(forecaster(), 3, random_state=0).fit(SERIES)
    each = np.sort([member.forecast(5, SERIES[:300]) for member in ensemble.members_], axis=0)
    assert_allclose(ensemble.forecast(5, SERIES[:300]), each.mean(axis=0))
    assert_allclose(ensemble.forecast_band(5, SERIES[:300]), each[[0, 2]])
    assert_allclose(ensemble.forecast_band(5, SERIES[:300], share=0), each[[1, 1]])


@pytest.mark.parametrize("seeds", [(1, None, None), (None, 1, None), (None, None, 1), (1, 2, 3)])
def test_any_one_seed_fixes_members_that_differ(seeds):
    model = forecaster(*seeds[:2])
    first, second = (Ensemble(model, 3, random_state=seeds[2]).fit(SERIES) for _ in range(2))
    assert_array_equal(first.forecast(3), second.forecast(3))
    assert len({member.reservoir_.bias_[0] for member in first.members_}) == 3
    assert (model.reservoir.random_state, model.random_state) == seeds[:2]


@pytest.mark.parametrize("series", [SERIES, SERIES[:, 0], [SERIES[:200], SERIES[200:]]])
def test_one_member_scores_as_that_member(series):
    ensemble = Ensemble(forecaster(), 1, random_state=0).fit(series)
    assert ensemble.score(series) == pytest.approx(ensemble.members_[0].score(series), abs=1e-14)


def test_pandas_labels_survive():
    frame = pd.DataFrame(SERIES, pd.date_range("2020", periods=500), list("xyz"))
    ensemble = Ensemble(forecaster(), 2, random_state=0).fit(frame)
    for result in ensemble.forecast(4), *ensemble.forecast_band(4):
        assert list(result) == list("xyz")
        assert result.index.equals(pd.date_range("2020", periods=504)[500:])
    assert ensemble.fit(frame.x).predict([frame.x, frame.x[:50]])[1].name == "x"


def test_regressors_together_beat_their_mean_score():
    X, y = datasets.narma(800, random_state=0)
    model = Regressor(ESN(20), n_lags=3, passthrough=False, washout=30)
    ensemble = Ensemble(model, 4, random_state=0)
    score = ensemble.fit(X[:500], y[:500]).score(X[500:], y[500:])
    assert score == pytest.approx(r2_score(y[530:], ensemble.predict(X[500:])[30:]))
    assert score > np.mean([member.score(X[500:], y[500:]) for member in ensemble.members_])
    lower, upper = ensemble.predict_band(X)
    assert (lower < ensemble.predict(X)).all() and (ensemble.predict(X) < upper).all()
    assert is_regressor(ensemble) and not hasattr(ensemble, "forecast")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_pool_their_evidence(n_classes):
    X = [np.sin(np.arange(30) * (0.3 + 0.6 * (k % n_classes)) + k) for k in range(18)]
    y = ["abc"[k % n_classes] for k in range(18)]
    ensemble = Ensemble(Classifier(ESN(20)), 3, random_state=0).fit(X, y)
    each = [member.decision_function(X) for member in ensemble.members_]
    assert_allclose(ensemble.decision_function(X), np.mean(each, axis=0))
    assert ensemble.predict(X).tolist() == y
    assert is_classifier(ensemble) and ensemble.score(X, y) == 1


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        Ensemble(forecaster()).forecast(1)
    with pytest.raises(ValueError, match="n_members"):
        Ensemble(forecaster(), 0).fit(SERIES)
    for model in baselines.linear(), ESN(), Forecaster:
        with pytest.raises(TypeError, match="model must"):
            Ensemble(model).fit(SERIES)
    with pytest.raises(TypeError, match="make the Ensemble the last step"):
        Ensemble(make_pipeline(StandardScaler(), Regressor(ESN(10)))).fit(SERIES, SERIES)
