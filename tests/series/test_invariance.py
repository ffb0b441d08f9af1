"""A result does not depend on when a series starts, on its units or on the order of its columns."""

import numpy as np
import pynapple as nap
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import STEP, dressed, forms, seeded
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import ESN, DelayReadout, SpikingReservoir, metrics

VALUES = np.random.default_rng(0).normal(size=(80, 3))
TARGET = VALUES[:, 0] - 2 * np.roll(VALUES[:, 1], 1)


@pytest.fixture(scope="module")
def calls():
    """Each model's call, fitted on a labelled series, and its result for the bare array."""
    X = dressed(VALUES)
    methods = [
        DelayReadout(n_lags=2).fit(X, TARGET).predict,
        ESN(10, random_state=0).fit(X).transform,
        SpikingReservoir(10, random_state=0).fit(X).transform,
    ]
    return [(method, method(VALUES)) for method in methods]


@seeded
@given(forms)
def test_results_do_not_change(calls, form):
    X = dressed(VALUES, **form)
    for method, expected in calls:
        result = method(X)
        assert type(result).__module__.split(".")[0] == type(X).__module__.split(".")[0]
        assert_allclose(np.asarray(result).reshape(expected.shape), expected, atol=1e-6)


@seeded
@given(forms, st.sampled_from([0.25, 0.9, 1.05, 2, 1000]))
def test_another_sampling_step_is_refused(calls, form, ratio):
    for method, _ in calls:
        with pytest.raises(ValueError, match="fitted on a step of 4 ms"):
            method(dressed(VALUES, **form, step=STEP * ratio))


@seeded
@given(forms, st.integers(0, 20), st.integers(0, 20))
def test_a_shifted_prediction_is_aligned_or_refused(form, n_first, n_last):
    truth = dressed(VALUES[: 80 - n_last], form["kind"], form["start"])
    later = form | {"start": form["start"] + n_first * STEP}
    prediction = dressed(VALUES[n_first:] + 0.5, **later)
    if n_first == n_last != 0:
        with pytest.raises(ValueError, match="different times"):
            metrics.mae(truth, prediction)
    else:
        assert metrics.mae(truth, prediction) == pytest.approx(0.5)


def test_a_refit_on_a_plain_array_forgets_the_labels():
    reservoir = ESN(10, random_state=0).fit(dressed(VALUES)).fit(VALUES)
    swapped = dressed(VALUES, "dates", order=(2, 1, 0), step=1)
    assert_array_equal(reservoir.transform(swapped), reservoir.transform(VALUES[:, ::-1]))


def test_simulate_matches_columns_and_runs_each_epoch_from_rest():
    reservoir = SpikingReservoir(10, random_state=0).fit(dressed(VALUES))
    swapped = dressed(VALUES, "pynapple", order=(2, 0, 1))
    first, second = reservoir.simulate(swapped.restrict(nap.IntervalSet([0, 0.2], [0.101, 1])))
    assert_array_equal(first.rates, reservoir.transform(VALUES[:26]))
    assert_array_equal(second.rates, reservoir.transform(VALUES[50:]))
