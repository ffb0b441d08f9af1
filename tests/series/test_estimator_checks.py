"""scikit-learn's own checks, on the readout, the reservoirs and the estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from brian_tdsrc import (
    ESN,
    Classifier,
    DelayReadout,
    Ensemble,
    Forecaster,
    Regressor,
    SpikingReservoir,
    baselines,
)

WORDING = "It is refused, but in our own words, and the check looks for scikit-learn's."
ONE_CHANNEL = "A 1-D array is a series of one channel, and no mistake."
MEMORY = "Rows are times, and each result depends on the rows before it."
ALWAYS = {
    "check_complex_data": WORDING,
    "check_dtype_object": "A dict among the numbers raises a ValueError, not a TypeError.",
    "check_estimators_empty_data_messages": WORDING,
    "check_fit1d": ONE_CHANNEL,
    "check_fit2d_predict1d": WORDING,
    "check_n_features_in_after_fitting": WORDING,
}
RESERVOIR = ALWAYS | {
    "check_methods_sample_order_invariance": MEMORY,
    "check_methods_subset_invariance": MEMORY,
}
REGRESSOR = RESERVOIR | {
    "check_sample_weight_equivalence_on_dense_data": "A row that is repeated or left out also "
    "changes the past of the rows after it.",
}
TRIALS = "A row of a table is a trial of one channel, and trials may have any length."
CLASSIFIER = {name: reason for name, reason in ALWAYS.items() if name != "check_fit1d"} | {
    "check_classifiers_regression_target": "Labels may be of any type, floats included.",
    "check_classifiers_train": TRIALS,
    "check_fit2d_1feature": "One column is taken for a single trial, and refused in our words.",
    "check_n_features_in": TRIALS,
    "check_n_features_in_after_fitting": TRIALS,
    "check_requires_y_none": WORDING,
    "check_sample_weight_equivalence_on_dense_data": "Weights are for the errors. Repeating a "
    "trial also changes the input's scaling, and lets it stand in for itself when left out.",
    "check_supervised_y_2d": "A column of labels is refused, not flattened with a warning.",
}
QUANTITIES = {"check_parameters_default_constructible": "Its defaults are Brian quantities."}
RESERVOIRS = [ESN(10, random_state=0), SpikingReservoir(10, random_state=0)]


@pytest.mark.quick_cases(2)
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (DelayReadout(), ALWAYS | {"check_requires_y_none": WORDING}),
        (RESERVOIRS[0], RESERVOIR),
        (RESERVOIRS[1], RESERVOIR | QUANTITIES),
        (Forecaster(ESN(10), random_state=0), RESERVOIR),
        (Regressor(ESN(10), random_state=0), REGRESSOR),
        (Classifier(ESN(10), random_state=0), CLASSIFIER),
        (
            Ensemble(Regressor(ESN(10), linear_lags=1, correction=1, alpha=0.1), 2, random_state=0),
            REGRESSOR,
        ),
        (baselines.linear(1), ALWAYS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_only_the_explained_checks_fail(model, expected):
    results = estimator_checks.check_estimator(model, expected_failed_checks=expected)
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reservoir", RESERVOIRS, ids=["ESN", "spiking"])
@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_features_have_names(reservoir, check):
    getattr(estimator_checks, check)(type(reservoir).__name__, reservoir)


def test_set_output_reaches_a_reservoir_in_a_pipeline():
    x = np.sin(np.arange(50))
    pipeline = make_pipeline(ESN(3, random_state=0), DelayReadout()).set_output(transform="pandas")
    assert isinstance(pipeline.fit(x, x).predict(x), pd.Series)
    assert list(pipeline[-1].feature_names_in_) == ["esn0", "esn1", "esn2"]
