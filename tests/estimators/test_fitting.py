"""What a fit leaves behind, and what must not change it."""

import numpy as np
import pytest
from brian2 import ms
from brian_support import lif_that_only_brian_runs
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from reference import LINEAR_LOOP, PLAIN, waves
from sklearn.base import clone

from brian_tdsrc import (
    ESN,
    Classifier,
    Ensemble,
    Forecaster,
    NeuronModel,
    Regressor,
    SpikingReservoir,
    datasets,
)
from brian_tdsrc.pipeline import training

LORENZ = datasets.lorenz(500)
NOISY = waves(300) + np.random.default_rng(0).normal(0, 0.1, 300)
TRIALS, LABELS = np.split(LORENZ, 20), np.arange(20) % 2
CELLS = SpikingReservoir(20, sample_duration=50 * ms)


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (Forecaster(CELLS, random_state=0), [LORENZ]),
        (Forecaster(ESN(20, noise_std=1e-3), random_state=0), [np.split(LORENZ, 4)]),
        (Regressor(ESN(20), random_state=0), [LORENZ[:, 0], LORENZ[:, 2]]),
        (Classifier(CELLS, random_state=0), [TRIALS, LABELS]),
        (Ensemble(Forecaster(ESN(20)), 2, random_state=0), [LORENZ]),
    ],
    ids=["spiking", "noisy trials", "regressor", "classifier", "ensemble"],
)
def test_the_number_of_cores_changes_nothing(model, data):
    one, all_cores = (clone(model).set_params(n_jobs=n).fit(*data) for n in (1, -1))
    method = "decision_function" if isinstance(model, Classifier) else "predict"
    assert_allclose(*(getattr(each, method)(data[0]) for each in (one, all_cores)), atol=1e-6)
    if not isinstance(model, Ensemble):
        assert one.settings_ == all_cores.settings_
        assert_frame_equal(one.selection_results_, all_cores.selection_results_, rtol=1e-3)


@pytest.mark.parametrize("n_jobs", [None, -2, 64])
@pytest.mark.parametrize("config", [{"prefer": "processes"}, {"backend": "multiprocessing"}])
def test_any_setting_of_joblib_will_do(n_jobs, config):
    model = Ensemble(Classifier(ESN(5), n_jobs=n_jobs, **PLAIN), 2, n_jobs=n_jobs)
    expected = model.fit(TRIALS, LABELS).decision_function(TRIALS)
    with parallel_config(**config):
        assert_allclose(model.fit(TRIALS, LABELS).decision_function(TRIALS), expected)


@pytest.mark.parametrize(
    "reservoir",
    [CELLS, SpikingReservoir.paper(20), ESN(30)],
    ids=["spiking", "paper", "esn"],
)
@pytest.mark.parametrize(
    "series", [LORENZ, NOISY, NOISY + np.arange(300) / 9], ids=["clean", "noisy", "rising"]
)
def test_its_settings_refit_the_same_model_in_one_pass(monkeypatch, reservoir, series):
    model = Forecaster(reservoir, random_state=0).fit(series)
    passes, run = [], training.feature_blocks
    monkeypatch.setattr(training, "feature_blocks", lambda *args: passes.append(1) or run(*args))
    again = Forecaster(reservoir, **vars(model.settings_), random_state=0).fit(series)
    assert len(passes) == 1 and again.selection_results_.empty
    assert again.settings_ == model.settings_
    assert_allclose(again.predict(series)[50:], model.predict(series)[50:], atol=1e-4)
    assert_allclose(again.forecast(3), model.forecast(3), atol=1e-4)


@pytest.mark.parametrize("difference", [False, True])
@pytest.mark.parametrize("n_shifted", [1, 2, 4, 6])
def test_the_state_after_training_is_that_after_its_history(difference, n_shifted):
    series = np.tile(NOISY, 5)
    series[-n_shifted:] += 30
    options = LINEAR_LOOP | {"difference": difference, "margin": np.inf}
    model = Forecaster(ESN(10), **options).fit(series)
    assert_allclose(model.forecast(5), model.forecast(5, series), rtol=0, atol=1e-9)


@pytest.mark.parametrize("passthrough", [False, True])
def test_outliers_may_cover_all_the_held_out_rows(passthrough):
    series = NOISY[:60].copy()
    series[[49, 53, 57]] = 300
    options = {"passthrough": passthrough, "hold_outliers": "auto", "random_state": 0}
    model = Forecaster(ESN(15), **options).fit(series)
    assert_allclose(model.predict(NOISY)[100:-1], NOISY[101:], atol=0.6)


@pytest.mark.slow
def test_the_closed_loop_is_validated_for_a_neuron_that_only_brian_can_run():
    lif = NeuronModel.lif()
    options = {"sample_duration": 4 * ms, "dt": 1 * ms, "filter_stages": 1}
    errors = []
    for neuron, engine in [(lif, "fused"), (lif_that_only_brian_runs(), "runtime")]:
        reservoir = SpikingReservoir(10, neuron=neuron, engine=engine, **options)
        changes = {"training_noise": "auto", "washout": 10, "alpha": 1e-2}
        model = Forecaster(reservoir, **PLAIN | changes).fit(NOISY[:272:8])
        errors.append(model.selection_results_["forecast_error"])
    assert model.reservoir_.fastest().engine == "runtime"
    assert len(errors[0]) and errors[0].notna().all()
    assert_allclose(errors[1], errors[0], rtol=1e-6)


def test_a_regressor_simulates_what_it_predicts():
    model = Regressor(CELLS, **PLAIN).fit(LORENZ[:100, 0], LORENZ[:100, 1:])
    recording = model.simulate(LORENZ[:9, 0], record={"v": [3, 1]})
    expected = model.reservoir_.simulate(model.scaler_.transform(LORENZ[:9, :1]), "v")
    assert_array_equal(recording.prediction, model.predict(LORENZ[:9, 0]))
    assert_array_equal(recording.rates, expected.rates)
    assert_array_equal(recording.spike_times, expected.spike_times)
    assert_array_equal(recording.variables["v"], expected.variables["v"][:, [3, 1]])
    first, second = model.simulate([LORENZ[20:25, 0], LORENZ[:9, 0]])
    assert first.prediction.shape == (5, 2)
    assert_array_equal(second.prediction, recording.prediction)
    with pytest.raises(TypeError, match="Use predict"):
        Regressor(ESN(5), **PLAIN).fit(LORENZ, LORENZ).simulate(LORENZ)


def test_a_classifier_simulates_the_evidence_that_it_decides_by():
    model = Classifier(CELLS, washout=3, **PLAIN).fit(TRIALS, np.arange(20) % 3)
    recordings = model.simulate(TRIALS[:2], record="v")
    means = [recording.prediction[3:].mean(axis=0) for recording in recordings]
    assert_allclose(means, model.decision_function(TRIALS[:2]))
    expected = model.reservoir_.simulate(model.scaler_.transform(TRIALS[1]), "v")
    assert_array_equal(recordings[1].spike_indices, expected.spike_indices)
    assert_array_equal(recordings[1].variables["v"], expected.variables["v"])


@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(20) % 4])
def test_a_classifiers_readout_is_that_of_its_pipeline(passthrough, weights):
    options = {"n_lags": 3, "powers": (1, 2), "lag_decay": 0.5, "passthrough": passthrough}
    model = Classifier(ESN(10), random_state=0, **options)
    for labels in LABELS, np.arange(20) % 3:  # the second fit must replace the first one's readout
        readout = model.fit(TRIALS, labels, weights).readout_
        expected = model.pipeline_.predictor.readout
        assert_allclose(readout.weights_.matrix(), expected.matrix(), rtol=1e-5, atol=1e-7)
        assert_allclose(readout.weights_.intercept, expected.intercept, rtol=1e-5, atol=1e-7)


def test_a_classifiers_readout_has_its_penalty_and_can_adapt():
    model = Classifier(ESN(10), n_lags=1, alpha=0.1, random_state=0).fit(TRIALS, LABELS)
    states = model.reservoir_.transform([model.scaler_.transform(trial) for trial in TRIALS])
    means = np.mean(states, axis=1)
    assert model.readout_.penalty_ == pytest.approx(0.1 * 20 * means.var(axis=0).mean())
    before, features = model.decision_function(TRIALS), np.vstack(states)
    frozen = model.readout_.predict(features)
    adapted = model.readout_.adapt(features, np.full(500, 3.0), forgetting=0.9)
    assert adapted[0] == pytest.approx(frozen[0]) and abs(adapted[-100:].mean() - 3) < 0.1
    assert_array_equal(model.decision_function(TRIALS), before)
