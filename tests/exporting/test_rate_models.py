"""The C of models with an ESN, or with no reservoir, against Python."""

import warnings

import numpy as np
import pytest
from c_programs import Program, as_text, assert_equal
from reference import LINEAR, LINEAR_LOOP, PLAIN, waves

from brian_tdsrc import (
    ESN,
    Classifier,
    Difference,
    Ensemble,
    Force,
    Forecaster,
    OutOfRangeWarning,
    Regressor,
    RollingScale,
    Sign,
)

SERIES = waves(700, 2) + np.random.default_rng(0).normal(0, 0.02, (700, 2))
NEW = SERIES[400:].copy()
NEW[100, 0], NEW[200:, 1] = 90, NEW[200:, 1] - 40  # an outlier, and a lasting jump
RICH = {"powers": (1, 3), "window": 2, "window_step": 3, "hold_outliers": True, "alpha": 1e-3}
FORECASTERS = {
    "reservoir alone": Forecaster(ESN(21, leak_rate=0.6, input_scaling=3), **PLAIN),
    "linear part": Forecaster(ESN(20), **LINEAR_LOOP | RICH | {"season": 25}),
    "difference": Forecaster(ESN(9), **LINEAR_LOOP | RICH | {"difference": True, "margin": np.inf}),
    "noise and compression": Forecaster(
        ESN(200, noise_mean=0.01, noise_std=0.1, compression=0.1), **PLAIN
    ),
    "one unit": Forecaster(ESN(1), **PLAIN | {"n_lags": 1, "margin": 0}),
    "rolling": Forecaster(ESN(20), input_stages=[RollingScale(30), Difference(3)], **PLAIN),
    "sign": Forecaster(ESN(20), input_stages=[Difference(1), Sign(0.05)], **LINEAR_LOOP),
    "defaults": Forecaster(ESN(30), random_state=0),
    "ensemble": Ensemble(Forecaster(ESN(10), **LINEAR_LOOP), 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORECASTERS)
def test_a_forecaster_in_the_open_and_the_closed_loop(name, tmp_path):
    model = FORECASTERS[name].fit(SERIES[:400])
    program = Program(model, tmp_path)
    assert_equal(program(NEW), model.predict(NEW))
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
        assert_equal(program(NEW[:150], 40), model.forecast(40, NEW[:150]))
        assert_equal(program((tmp_path / "history.csv").read_text(), 40), model.forecast(40))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["linear part", "rolling"])
def test_single_precision_at_full_optimization(name, tmp_path):
    model = FORECASTERS[name].fit(SERIES[:400])
    program = Program(model, tmp_path, "single", flags="-O3 -Wdouble-promotion")
    assert_equal(program(SERIES), model.predict(SERIES), 2e-3)
    assert_equal(program(SERIES, 10), model.forecast(10, SERIES), 2e-3)


@pytest.mark.slow
def test_a_forecast_that_strays_is_held_and_a_short_history_refused(tmp_path):
    growth = 1.02 ** np.arange(200)
    model = Forecaster(ESN(5), **LINEAR_LOOP | {"linear_lags": 1, "correction": 0}).fit(growth)
    with pytest.warns(OutOfRangeWarning) as caught:
        expected = model.forecast(60)
    program = Program(model, tmp_path)
    assert_equal(program(growth, 60), expected)
    step = str(caught[0].message).split(" (")[0]
    assert program.run(as_text(growth), 60).stderr.startswith(step + ",")
    assert "too short" in program.run("1\n2\n", 5).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        Regressor(ESN(20), **LINEAR | RICH),
        Regressor(ESN(20), learning=Force(alpha=1), window=2, random_state=0),
    ],
    ids=["linear part", "fed back"],
)
def test_a_regressor(model, tmp_path):
    X = np.c_[SERIES, np.ones(700)]
    model.fit(X, np.c_[np.roll(SERIES[:, 0], 3) ** 2, 1e-12 * SERIES[:, 1]])
    assert_equal(Program(model, tmp_path)(X[50:] * 1.1), model.predict(X[50:] * 1.1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (Classifier(ESN(10), pooling="mean", washout=4, **PLAIN), 2),
        (Classifier("none", pooling="end", **PLAIN | {"passthrough": True}), 3),
        (Ensemble(Classifier(ESN(10), pooling=3, washout=2, **PLAIN), 2), 3),
    ],
    ids=["mean", "end", "segments"],
)
def test_a_classifier_judges_each_trial(model, n_classes, tmp_path):
    trials = [SERIES[k :: 1 + k % n_classes][:31] for k in range(18)]
    labels = np.array(['slow, "so" ??/', "*/ fast\\", "é%s"])[np.arange(18) % n_classes]
    program = Program(model.fit(trials, labels), tmp_path)
    last = program.table("\n".join(map(as_text, trials)), 31)[30::31]
    assert last[0].tolist() == model.predict(trials).tolist()
    assert_equal(last.iloc[:, 1:].to_numpy(), model.decision_function(trials))
    if isinstance(model, Ensemble):
        assert "N_SAMPLES" in program.run(as_text(trials[0])).stderr
        assert "more than N_SAMPLES" in program.run(as_text(trials[0]), 30).stderr
        assert "after 31 samples" in program.run(as_text(trials[0]), 32).stderr
