import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, Ensemble, Forecaster, baselines, compare, datasets, metrics

SERIES = datasets.lorenz(600)


def test_persistence_on_a_ramp_has_known_errors():
    ramp = np.arange(200.0)
    table = compare({}, ramp, horizon=40, n_splits=2, test_fraction=0.5, by_split=True)
    rows = table.loc["persistence"]
    for steps in 1, 3, 10, 30, 40:
        expected = np.sqrt(np.mean(np.arange(1, steps + 1) ** 2)) / ramp[100:].std()
        assert_allclose(rows[f"nrmse_{steps}"], expected)
    assert rows.valid_steps.tolist() == [int(0.4 * ramp[:end].std()) for end in (100, 150)]


def test_one_split_is_the_usual_held_out_nrmse():
    series = SERIES[:, 0]
    table = compare({}, series, n_splits=1, test_fraction=0.2)
    prediction = baselines.linear(30).fit(series[:480]).predict(series)[479:-1]
    assert table.loc["linear", "nrmse_1"] == pytest.approx(metrics.nrmse(series[480:], prediction))


def test_no_model_sees_the_future():
    calls = []

    class Spy(baselines.Autoregression):
        def fit(self, series):
            calls.append(("fit", len(series)))
            return super().fit(series)

        def forecast(self, n_steps, history):
            calls.append(("forecast", len(history)))
            return super().forecast(n_steps, history)

    spy = Spy(baselines.Unchanged(), n_lags=1)
    compare({"spy": spy}, SERIES[:100], horizon=5, n_splits=2, test_fraction=0.4, n_starts=2)
    assert [length for _, length in calls] == [60, 60, 75, 80, 80, 95]
    assert [name for name, _ in calls] == ["fit", "forecast", "forecast"] * 2
    assert not hasattr(spy, "regressor_")


@pytest.mark.slow
def test_reservoirs_beat_the_baselines_in_any_units():
    model = Forecaster(ESN(60), alpha=1e-6, random_state=0)
    models = {"one": model, "two": Ensemble(model, 2)}
    table = compare(models, SERIES, horizon=10, n_starts=3)
    assert table.index.tolist() == ["one", "two", "persistence", "linear"]
    assert table.nrmse_10.iloc[:2].max() < 0.7 * table.nrmse_10.iloc[2:].min()
    frame = pd.DataFrame(SERIES * [1, 1e4, 1e-3])
    splits = compare(models, frame, horizon=10, n_starts=3, by_split=True)
    assert_allclose(splits.nrmse_3.groupby("model", sort=False).mean(), table.nrmse_3, rtol=1e-5)


def test_a_short_series_needs_no_arguments():
    assert np.isfinite(compare({}, SERIES[:40])).all(axis=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": [Forecaster()]}, "dict"),
        ({"models": {"a": ESN()}}, r"models\['a'\]"),
        ({"baselines": False}, "empty"),
        ({"horizon": 61}, "Lower horizon"),
        ({"test_fraction": 1}, "too few"),
        ({"n_splits": 10**9}, "too few"),
        ({"series": np.ones(100)}, "constant"),
        ({"series": [SERIES, SERIES]}, "one series"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(**{"models": {}, "series": SERIES} | changes)
