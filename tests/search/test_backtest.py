import numpy as np
import pandas as pd
import pytest
from brian2 import ms
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from brian_tdsrc import (
    ESN,
    Ensemble,
    Forecaster,
    SpikingReservoir,
    backtest,
    baselines,
    datasets,
    metrics,
)
from brian_tdsrc.engines.fused.simulation import FusedSimulation

pytestmark = pytest.mark.filterwarnings("ignore:The forecast left the range")

SERIES = datasets.lorenz(700)
ORIGINS = [500, 501, 540, 600]
ALONE = {"passthrough": False, "alpha": 1e-6, "random_state": 0}
LINEAR_PART = {"linear_lags": 3, "correction": 0.5, "season": 0, "margin": 0.25}
SPIKING = SpikingReservoir.paper(20, sample_duration=10 * ms, filter_tau=2 * ms)
MODELS = {
    "esn": Forecaster(ESN(60), **ALONE),
    "noisy esn": Forecaster(ESN(30, noise_std=1e-3), window=2, **ALONE),
    "spiking": Forecaster(SPIKING, lag_step=2, **ALONE),
    "differences": Forecaster(ESN(30), difference=True, alpha=1e-4, random_state=0, **LINEAR_PART),
    "ensemble": Ensemble(Forecaster(ESN(40), **ALONE), 2),
    "linear": baselines.linear(4),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def plain_forecasts(model, horizon):
    fitted = clone(model).fit(SERIES[:500])
    return [fitted.forecast(horizon, SERIES[:origin]) for origin in ORIGINS]


@every_model
@pytest.mark.parametrize("horizon", [1, 12])
def test_the_errors_are_those_of_a_plain_loop(model, horizon):
    truths = [SERIES[origin : origin + horizon] for origin in ORIGINS]
    errors = backtest(model, SERIES, horizon=horizon, origins=ORIGINS)
    assert errors.index.tolist() == [(t, k + 1) for t in ORIGINS for k in range(horizon)]
    expected = np.concatenate(np.subtract(plain_forecasts(model, horizon), truths))
    assert_allclose(errors, expected, atol=1e-7)


@every_model
@pytest.mark.parametrize(("horizon", "limit"), [(100, 0.4), (100, 3), (1, 0.02)])
def test_giving_up_keeps_the_valid_steps_and_no_others(model, horizon, limit):
    options = {"horizon": horizon, "origins": ORIGINS}
    whole = backtest(model, SERIES, **options)
    errors = backtest(model, SERIES, give_up_at=limit, **options)
    scale = SERIES[:500].std(axis=0)
    for origin in ORIGINS:
        missed = whole.loc[origin].to_numpy()
        n_valid = metrics.valid_time(0 * missed, missed, scale, limit)
        assert_allclose(errors.loc[origin].iloc[:n_valid], missed[:n_valid], atol=1e-9)
        assert errors.loc[origin].iloc[n_valid:].isna().all(axis=None)


def test_persistence_has_the_analytic_errors_with_the_series_own_labels():
    days = pd.date_range("2020-01-01", periods=50)
    t = np.arange(50.0)
    frame = pd.DataFrame({"ramp": 3 * t, "square": t**2}, days)
    errors = backtest(baselines.persistence(), frame, horizon=4, origins=3)
    assert errors.index.unique("origin").tolist() == days[[40, 43, 46]].tolist()
    steps, last = np.tile([1, 2, 3, 4], 3), np.repeat([39, 42, 45], 4)
    assert_allclose(errors["ramp"], -3 * steps)
    assert_allclose(errors["square"], last**2 - (last + steps) ** 2)


def test_a_single_step_is_given_up_too():
    series = np.array([1, -1] * 4 + [-1.2, 0, 0.3, 2])
    options = {"horizon": 1, "start": 8, "origins": None, "give_up_at": 0.4}
    errors = backtest(baselines.persistence(), series, **options)
    assert_allclose(errors[0], [0.2, np.nan, -0.3, np.nan])


@pytest.mark.parametrize("horizon", [1, 8])
@pytest.mark.parametrize(
    "model", [*MODELS.values(), Forecaster(ESN(20), random_state=0)], ids=[*MODELS, "default"]
)
def test_no_sample_from_an_origin_on_changes_its_forecast(model, horizon):
    def forecasts(series):
        errors = backtest(model, series, horizon=horizon, origins=ORIGINS)
        return {t: errors.loc[t].to_numpy() + series[t : t + horizon] for t in ORIGINS}

    honest = forecasts(SERIES)
    for changed_from in (500, 540):
        changed = forecasts(np.vstack([SERIES[:changed_from], 90 - 5 * SERIES[changed_from:]]))
        for origin in ORIGINS:
            is_same = np.allclose(changed[origin], honest[origin], atol=1e-9)
            assert is_same == (origin <= changed_from)


@pytest.mark.parametrize(("name", "n_reservoirs"), [("esn", 1), ("ensemble", 2)])
def test_no_sample_is_simulated_twice(monkeypatch, name, n_reservoirs):
    model, run, counts = clone(MODELS[name]).fit(SERIES[:500]), FusedSimulation.run, []

    def counted(self, inputs, predictor=None, feedback=None, record=()):
        counts.append((len(inputs), feedback.n_samples if feedback else 0))
        return run(self, inputs, predictor, feedback, record)

    def samples(give_up_at):
        counts.clear()
        backtest(model, SERIES, horizon=90, origins=ORIGINS, refit=False, give_up_at=give_up_at)
        return (np.sum(counts, axis=0) / n_reservoirs).tolist()

    monkeypatch.setattr(FusedSimulation, "run", counted)
    assert samples(None) == samples(1e9) == [100, 4 * 90]
    assert samples(0)[1] < 90


@pytest.mark.parametrize("name", ["esn", "ensemble", "linear"])
def test_a_fitted_model_reads_columns_by_name_and_is_left_unchanged(name):
    frame = pd.DataFrame(SERIES, columns=list("xyz"))
    model = clone(MODELS[name]).fit(frame[:500])
    before = model.forecast(5)
    errors = backtest(model, frame[list("zxy")], horizon=5, origins=ORIGINS, refit=False)
    pd.testing.assert_frame_equal(errors, backtest(model, frame, horizon=5, origins=ORIGINS))
    assert_array_equal(model.forecast(5), before)


def test_a_model_of_another_series_starts_from_rest():
    model = clone(MODELS["esn"]).fit(SERIES[300:])
    errors = backtest(model, SERIES, horizon=5, origins=[200], refit=False)
    assert_allclose(errors, model.forecast(5, SERIES[:200]) - SERIES[200:205])


@pytest.mark.parametrize("series", [SERIES, np.resize([0.0, 1, 3, 2, 5], 700)])
def test_training_data_that_ends_at_the_first_origin_is_no_overlap(series):
    model = baselines.linear(4).fit(series[52:500])
    errors = backtest(model, series, horizon=3, origins=[500], refit=False)
    assert_allclose(errors.to_numpy().ravel(), (model.forecast(3) - series[500:503]).ravel())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": ESN()}, "like Forecaster"),
        ({"origins": []}, "origins is empty"),
        ({"origins": 0}, "origins"),
        ({"origins": [699]}, "Each of origins"),
        ({"horizon": 141}, "Lower horizon"),
        ({"horizon": 700, "origins": [1]}, "700 samples"),
        ({"horizon": 1, "give_up_at": -1}, "give_up_at"),
        ({"series": [SERIES, SERIES]}, "one series"),
        ({"refit": "no"}, "refit"),
        ({"refit": False}, "not fitted"),
        ({"refit": False, "model": baselines.linear(4).fit(SERIES)}, "has seen"),
        (
            {"refit": False, "model": baselines.linear(4).fit(SERIES), "series": SERIES[:-9]},
            "has seen",
        ),
        ({"refit": False, "model": baselines.linear(4).fit(SERIES[50:])}, "has seen"),
        (
            {"refit": False, "model": baselines.linear(4).fit(SERIES), "series": SERIES[50:]},
            "has seen",
        ),
        ({"refit": False, "model": baselines.linear(4).fit(-SERIES), "start": 3}, "more than 3"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        backtest(**{"model": baselines.linear(4), "series": SERIES, "horizon": 5} | changes)


def test_the_start_may_be_a_date():
    days = pd.date_range("2024-05-01", periods=40)
    series, model = pd.Series(np.arange(40.0), days), baselines.persistence()
    for start in ["2024-05-23", days[22], days[22].date(), np.datetime64("2024-05-22T12")]:
        assert backtest(model, series, horizon=2, start=start).index[0] == (days[22], 1)
    for data, start in [(series, "2025"), (series, "soon"), (series.to_numpy(), "2024-05-23")]:
        with pytest.raises(ValueError, match="a row, a share"):
            backtest(model, data, horizon=2, start=start)
