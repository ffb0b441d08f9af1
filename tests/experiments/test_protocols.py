import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir, baselines, datasets
from brian_tdsrc.experiments import noise, noise_stocks, pulse_task
from brian_tdsrc.experiments.models import (
    ESN_SPACE,
    RESERVOIR_ALONE,
    changed,
    seeded,
    settings_table,
    tune_all,
)
from brian_tdsrc.experiments.study import QUICK, Study, summarised
from brian_tdsrc.readout.ridge import ALPHAS
from brian_tdsrc.readout.stack import stack

PULSE_MODEL = Regressor(ESN(8, leak_rate=0.05), n_lags=2, lag_step=30, powers=(1,))


def test_a_tuned_model_leaves_nothing_to_choose_and_each_seed_is_a_new_network():
    given, series = Forecaster(ESN(10), **RESERVOIR_ALONE), datasets.mackey_glass(500)
    searches = {"searched": (given, ESN_SPACE), "default": (given, None)}
    models = tune_all(searches, data=(series,), n_trials=2)
    for model in models.values():
        a, again, b = (seeded(model, seed).fit(series) for seed in (0, 0, 1))
        assert a.selection_results_.empty and not a.settings_.passthrough
        assert (a.reservoir_.bias_ == again.reservoir_.bias_).all()
        assert (a.reservoir_.bias_ != b.reservoir_.bias_).all()
    assert settings_table(models)["alpha"].tolist() == [model.alpha for model in models.values()]
    assert given.alpha == "auto"


def test_a_study_gives_its_engine_to_the_spiking_models():
    def engine(model, seed):
        return {"engine": getattr(model.reservoir, "engine", "its own")}

    models = {"cells": Forecaster(SpikingReservoir()), "units": Forecaster(ESN())}
    table = Study(QUICK, "runtime").sweep(engine, models, n_seeds=1)
    assert table["engine"].tolist() == ["runtime", "its own"]


def test_the_pulse_readout_is_fitted_on_the_first_response_and_chosen_on_the_second():
    responses = pulse_task.Responses(seeded(PULSE_MODEL, 0), seed=0, noise=0.02)
    t = np.arange(250) / 1000
    wave = np.sin(2 * np.pi * 6 * t) * np.sin(2 * np.pi * 12 * t)
    first, second, third = (
        stack(responses.features, [0, 30])[k : k + 250] for k in (420, 1420, 2420)
    )
    fits = [
        Ridge(a * 250 * first.var(axis=0).mean(), solver="svd").fit(first, wave) for a in ALPHAS
    ]
    best = min(fits, key=lambda fit: np.mean((fit.predict(second) - wave) ** 2))
    assert responses()["mse"] == pytest.approx(np.mean((best.predict(third) - wave) ** 2), rel=1e-4)


def test_the_pulse_search_returns_no_worse_than_its_start():
    def loss(model):
        runs = [pulse_task.Responses(seeded(model, seed), seed, 0) for seed in (1000, 1001, 1002)]
        return np.mean([run.validated()[1] for run in runs])

    poor = changed(PULSE_MODEL, reservoir__leak_rate=1.0, reservoir__spectral_radius=0.01)
    assert loss(pulse_task.searched(poor, ESN_SPACE, 0, n_trials=6)) < loss(poor)


def test_one_step_errors_line_up_with_the_last_samples():
    trials = [np.arange(300.0), np.arange(300.0) ** 2]
    model = baselines.persistence().fit([trial[:-2] for trial in trials])
    errors = noise.one_step_errors(model, trials, n_tested=2)
    assert_allclose(errors, [-1, -1, 297**2 - 298**2, 298**2 - 299**2])


def test_normalising_does_not_look_at_the_test_part():
    assert noise.normalised(np.array([2.0, 4, 6, 10]), n_tested=1).tolist() == [0, 0.5, 1, 2]


def test_prices_are_the_latest_ten_years_in_order():
    days = pd.bdate_range("2000-01-03", periods=3000)
    newest_first = pd.DataFrame({"A": np.arange(3000.0)}, days)[::-1]
    assert noise_stocks.checked(newest_first)["A"].tolist() == list(range(480, 3000))


def test_a_study_computes_a_shared_result_once():
    study, calls = Study(QUICK), []

    def compute(study, size):
        calls.append(size)
        return 2 * size

    assert [study.shared(compute, size) for size in (1, 2, 1)] == [2, 4, 2]
    assert calls == [1, 2]


def test_a_failed_seed_is_never_left_out_of_a_result():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"), pytest.warns(RuntimeWarning):
        Study(QUICK).sweep(lambda model, seed: 1 / seed, {"a": Forecaster()}, n_seeds=20)


def test_the_summary_gives_mean_and_standard_deviation():
    table = pd.DataFrame({"model": list("aaab"), "score": [1, 2, 3, 7]})
    assert summarised(table, ["model"], ["score"]).split()[2:] == ["a", "2", "+-", "1", "b", "7"]
