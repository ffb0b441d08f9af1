"""scikit-learn's own checks, on the readout and the reservoirs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from brian_tdsrc import ESN, DelayReadout, SpikingReservoir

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
QUANTITIES = {"check_parameters_default_constructible": "Its defaults are Brian quantities."}
RESERVOIRS = [ESN(10, random_state=0), SpikingReservoir(10, random_state=0)]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (DelayReadout(), ALWAYS | {"check_requires_y_none": WORDING}),
        (RESERVOIRS[0], RESERVOIR),
        (RESERVOIRS[1], RESERVOIR | QUANTITIES),
    ],
    ids=["readout", "ESN", "spiking"],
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
