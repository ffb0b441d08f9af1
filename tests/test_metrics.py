import numpy as np
import pandas as pd
import pytest
import quantities as pq
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import pearsonr
from sklearn.metrics import r2_score

from brian_tdsrc import metrics

TRUTH = np.array([[1.0, 10], [3, 14]])
PREDICTION = np.array([[3.0, 10], [1, 18]])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mse", 6),
        ("rmse", 6**0.5),
        ("nrmse", 2.4**0.5),
        ("nse", -1.4),
        ("mae", 2),
        ("sae", 8),
        ("smape", 200 * (0.5 + 0.5 + 0.125) / 4),
        ("correlation", 0),
    ],
)
def test_worked_example(name, expected):
    score = getattr(metrics, name)
    assert score(TRUTH, PREDICTION) == pytest.approx(expected)
    assert score(pd.DataFrame(TRUTH), pd.DataFrame(PREDICTION, [7, 8])) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(3, 50), st.integers(1, 4), st.integers(0, 99))
def test_scores_match_other_libraries(n_samples, n_channels, seed):
    truth, prediction = np.random.default_rng(seed).normal(5, 2, (2, n_samples, n_channels))
    r2 = r2_score(truth, prediction, multioutput="variance_weighted")
    r = np.mean(pearsonr(truth, prediction).statistic)
    assert metrics.nse(truth, prediction) == pytest.approx(r2)
    assert metrics.correlation(truth, prediction) == pytest.approx(r)


@pytest.mark.parametrize("name", metrics.__all__)
def test_shapes_never_broadcast(name):
    score, x = getattr(metrics, name), np.arange(6.0)
    assert score(x, x[:, None] + 1) == score(x, x + 1)
    with pytest.raises(ValueError, match=r"6 samples.* 5"):
        score(x, x[:5])


def test_constants():
    assert metrics.correlation([1, 2, 4], [0.1, 0.1, 0.1]) == 0
    with pytest.raises(ValueError, match="constant"):
        metrics.nrmse([0.1, 0.1, 0.1], [1, 2, 4])
    with pytest.raises(ValueError, match="scale"):
        metrics.valid_time([1, 1], [1, 1])


def test_valid_time_ends_at_the_first_large_scaled_error():
    forecast = np.array([[0.5, 0], [0, 5], [0.5, 5], [0, 0]])
    assert metrics.valid_time(np.zeros((4, 2)), forecast, scale=[1, 10]) == 2
    assert metrics.valid_time(np.zeros((4, 2)), forecast, [1, 10], threshold=0.5) == 4
    assert metrics.valid_time(np.zeros((4, 2)), forecast, scale=0.1) == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
def test_a_diverged_forecast_is_scored_not_refused(bad):
    assert metrics.valid_time([0, 1, 0, 1], [0, 1, bad, 1]) == 2
    assert not metrics.stays_on_attractor([0, 1, 0, 1], [0, 1, bad, 1])


@pytest.mark.parametrize(("gain", "stays"), [(0.69, False), (0.71, True), (1.29, True), (2, False)])
def test_attractor_is_judged_on_every_channel_of_the_last_half(gain, stays):
    truth = np.random.default_rng(0).normal(size=(1000, 2))
    forecast = -truth * [1, gain]
    forecast[:500] = 0
    assert metrics.stays_on_attractor(truth, forecast) is stays


FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(size=(30, 2)) * [1, 100],
    pd.bdate_range("2024", periods=32).delete([4, 17]),
    ["a", "b"],
)


@pytest.mark.parametrize("name", metrics.__all__)
def test_names_times_and_units_are_matched(name):
    score, prediction = getattr(metrics, name), FRAME[10:20] * 1.2
    truth, predicted = FRAME[10:20].to_numpy(), prediction.to_numpy()
    expected = pytest.approx(score(truth, predicted))
    assert score(FRAME, prediction[["b", "a"]]) == expected
    assert score(FRAME[10:20], pd.DataFrame(predicted)) == expected
    assert score(truth * pq.mV, predicted * 1000 * pq.uV) == expected
    assert score(truth, list(predicted)) == expected
    with pytest.raises(ValueError, match="different times"):
        score(FRAME[11:21], prediction)
    with pytest.raises(ValueError, match=r"\['a', 'c'\], but truth has"):
        score(FRAME, prediction.set_axis(["a", "c"], axis=1))


def test_trials_are_pooled():
    assert metrics.mae([np.zeros(1), np.zeros(3)], [np.full(1, 8), np.zeros(3)]) == 2
    with pytest.raises(ValueError, match="one at a time"):
        metrics.valid_time([FRAME] * 2, [FRAME] * 2)


def test_valid_time_matches_its_scale_and_counts_from_the_forecasts_start():
    forecast = FRAME + np.array([0, 10])
    assert metrics.valid_time(FRAME, forecast, FRAME[["b", "a"]].std()) == 30
    assert metrics.valid_time([0, 0] * pq.mV, [0.1, 1] * pq.mV, 1000 * pq.uV) == 1
    with pytest.raises(ValueError, match="first step"):
        metrics.valid_time(FRAME[5:], forecast)
