from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from brian_tdsrc.estimators.settings import Settings
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from brian_tdsrc import ESN, Forecaster, Regressor, baselines, datasets
from brian_tdsrc.experiments import noise, noise_stocks, pulse_task
from brian_tdsrc.experiments.arms import ESN_SPACE, Arm, settings_table, tuned
from brian_tdsrc.experiments.study import QUICK, Study, summarised
from brian_tdsrc.readout.ridge import ALPHAS
from brian_tdsrc.readout.stack import stack

PULSE_ARM = Arm("ESN", Regressor(ESN(8, leak_rate=0.05)), ESN_SPACE).fixed(Settings(2, 30))


def test_a_tuned_arm_leaves_nothing_to_choose_and_each_seed_is_a_new_network():
    arms = [Arm("searched", Forecaster(ESN(10)), ESN_SPACE), Arm("default", Forecaster(ESN(10)))]
    series = datasets.mackey_glass(500)
    for arm in tuned(arms, series, n_trials=2).values():
        assert "auto" not in asdict(arm.settings).values()
        a, again, b = (arm.seeded(seed).fit(series).reservoir_.bias_ for seed in (0, 0, 1))
        assert (a == again).all() and (a != b).all()
        assert settings_table([arm]).loc[0, "alpha"] == arm.settings.alpha
    assert arms[0].model.alpha == "auto"


def test_the_pulse_readout_is_fitted_on_the_first_response_and_chosen_on_the_second():
    responses = pulse_task.Responses(PULSE_ARM, noise=0.02, seed=0)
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
    def loss(arm):
        errors = [pulse_task.Responses(arm, 0, seed).validated()[1] for seed in (1000, 1001, 1002)]
        return np.mean(errors)

    poor = PULSE_ARM.changed(reservoir__leak_rate=1.0, reservoir__spectral_radius=0.01)
    assert loss(pulse_task.searched(poor, 0, n_trials=6)) < loss(poor)


def test_one_step_estimates_line_up_with_the_last_samples():
    trials = [np.arange(300.0), np.arange(300.0) ** 2]
    predicted = noise.one_step(baselines.persistence().fit(trials), trials, n_tested=2)
    assert_allclose(predicted, [297, 298, 297**2, 298**2])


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
        Study(QUICK).sweep(lambda seed: 1 / seed, {}, n_seeds=20)


def test_the_summary_gives_mean_and_standard_deviation():
    table = pd.DataFrame({"model": list("aaab"), "score": [1, 2, 3, 7]})
    assert summarised(table, ["model"], ["score"]).split()[2:] == ["a", "2", "+-", "1", "b", "7"]
