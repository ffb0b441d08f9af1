"""Our estimators inside scikit-learn's tools."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from brian2 import ms, pA
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from brian_tdsrc import (
    ESN,
    Classifier,
    DelayReadout,
    Ensemble,
    Forecaster,
    Regressor,
    SpikingReservoir,
    baselines,
    datasets,
)

SERIES = datasets.lorenz(400)
X, Y = SERIES[:, :1], SERIES[:, 1]
TRIALS = [np.sin(np.arange(20 + k % 5) * (0.3 + k // 9) + k) for k in range(18)]
LABELS = ["slow"] * 9 + ["fast"] * 9
FIXED = {"n_lags": 3, "lag_step": 1, "window": 1, "powers": [1, 2], "lag_decay": 1, "alpha": 1e-5}

MODELS = {
    "spiking": (Forecaster(SpikingReservoir(20), **FIXED, random_state=0), [SERIES]),
    "ESN": (Forecaster(ESN(30, noise_std=1e-3), random_state=0), [SERIES]),
    "regressor": (Regressor(ESN(30), random_state=0), [X, Y]),
    "classifier": (Classifier(SpikingReservoir(20), **FIXED, random_state=0), [TRIALS, LABELS]),
    "ensemble": (Ensemble(Regressor(ESN(30)), 2, random_state=0), [X, Y]),
    "baseline": (baselines.linear(3), [SERIES]),
}


@pytest.mark.parametrize(("model", "data"), MODELS.values(), ids=MODELS)
def test_clone_and_pickle(model, data):
    fitted = clone(model).fit(*data)
    assert repr(fitted) == repr(model)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(data[0])
    for twin in clone(fitted).fit(*data), pickle.loads(pickle.dumps(fitted)):
        assert_array_equal(twin.predict(data[0]), fitted.predict(data[0]))
        assert twin.score(*data) == fitted.score(*data)
        if hasattr(model, "forecast"):
            assert_array_equal(twin.forecast(3), fitted.forecast(3))


def test_nested_parameters_keep_their_units_and_reach_the_fit():
    model = Regressor(SpikingReservoir(20), **FIXED)
    changed = clone(model).set_params(reservoir__n_neurons=12, reservoir__filter_tau=4 * ms)
    assert changed.fit(X, Y).reservoir_.weights_.shape == (12, 12)
    assert changed.reservoir_.circuit_.filter_tau == pytest.approx(0.004)
    assert model.reservoir.n_neurons == 20


def test_pipelines():
    regressor = Regressor(ESN(30), alpha=1e-4, random_state=0)
    piped = make_pipeline(StandardScaler(), clone(regressor)).fit(X, Y)
    assert_allclose(piped.predict(X), regressor.fit(X, Y).predict(X), atol=1e-7)
    forecaster = make_pipeline(StandardScaler(), Forecaster(ESN(60), random_state=0))
    assert forecaster.fit(SERIES).score(SERIES) > 0.95
    for readout in DelayReadout(n_lags=3), Ridge():
        parts = make_pipeline(StandardScaler(), SpikingReservoir(20, random_state=0), readout)
        assert parts.fit(X, Y).score(X, Y) > 0.6


def test_grid_search_over_a_spiking_reservoir():
    model = Forecaster(SpikingReservoir(20), **FIXED, random_state=0)
    grid = {"reservoir__input_scale": [1 * pA, 500 * pA], "n_lags": [2]}
    search = GridSearchCV(model, grid, cv=TimeSeriesSplit(2), error_score="raise").fit(SERIES)
    assert search.best_params_["reservoir__input_scale"] == 500 * pA
    train, test = next(TimeSeriesSplit(2).split(SERIES))
    by_hand = model.set_params(**search.best_params_).fit(SERIES[train]).score(SERIES[test])
    assert search.cv_results_["split0_test_score"][1] == by_hand
    assert search.best_estimator_.forecast(3).shape == (3, 3)


def test_grid_search_through_a_pipeline_and_an_ensemble():
    model = make_pipeline(StandardScaler(), Ensemble(Regressor(ESN()), 2, random_state=0))
    name = "ensemble__model__reservoir__n_neurons"
    search = GridSearchCV(model, {name: [1, 30]}, cv=TimeSeriesSplit(2), error_score="raise")
    assert search.fit(X, Y).best_params_ == {name: 30}


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc"])
def test_cross_validation_of_a_classifier_is_stratified(scoring):
    model = Classifier(ESN(30), random_state=0)
    assert cross_val_score(model, TRIALS, LABELS, cv=3, scoring=scoring).min() == 1


@pytest.mark.slow
def test_grid_search_in_other_processes():
    model, grid = MODELS["spiking"][0], {"reservoir__bias": [300 * pA, 500 * pA]}
    here, there = (
        GridSearchCV(model, grid, cv=TimeSeriesSplit(2), n_jobs=n).fit(SERIES) for n in (1, 2)
    )
    assert_allclose(here.cv_results_["mean_test_score"], there.cv_results_["mean_test_score"])


@pytest.mark.parametrize(("model", "data"), MODELS.values(), ids=MODELS)
def test_a_pipeline_scores_and_weighs_with_metadata_routing(model, data):
    weights = np.arange(len(data[0])) % 3
    with config_context(enable_metadata_routing=True):
        piped = make_pipeline(FunctionTransformer(), clone(model)).fit(*data)
        assert piped.score(*data) == piped[-1].score(*data)
        piped[-1].set_score_request(sample_weight=True)
        expected = piped[-1].score(*data, sample_weight=weights)
        assert piped.score(*data, sample_weight=weights) == expected


class OnlyAnArray:
    def __init__(self, values):
        self._values = np.array(values)

    def __array__(self, dtype=None, copy=None):
        return self._values


@pytest.mark.parametrize(("model", "data"), MODELS.values(), ids=MODELS)
def test_an_object_that_is_only_an_array(model, data):
    data = [[trial[:20] for trial in TRIALS], LABELS] if is_classifier(model) else data
    wrapped, plain = list(map(OnlyAnArray, data)), clone(model).fit(*data)
    fitted = clone(model).fit(*wrapped)
    assert_array_equal(fitted.predict(wrapped[0]), plain.predict(data[0]))
    assert fitted.score(*wrapped) == plain.score(*data)


@pytest.mark.parametrize(("model", "data"), MODELS.values(), ids=MODELS)
def test_a_fit_knows_its_channels(model, data):
    assert not hasattr(model, "n_features_in_")
    fitted = clone(model).fit(*data)
    assert fitted.n_features_in_ == (3 if data[0] is SERIES else 1)
    assert not hasattr(fitted, "feature_names_in_")
    named = partial(pd.DataFrame, columns=list("xyz")[: fitted.n_features_in_])
    frames = list(map(named, data[0])) if is_classifier(model) else named(data[0])
    assert "".join(fitted.fit(frames, *data[1:]).feature_names_in_) in ("x", "xyz")
