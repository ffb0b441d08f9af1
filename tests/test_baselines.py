import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from brian_tdsrc import OutOfRangeWarning, baselines, datasets

NOISE = np.random.default_rng(0).standard_normal((300, 2))


def test_persistence_repeats_the_last_sample():
    series = NOISE * [1, 1e6] + [5, 0]
    model = baselines.persistence().fit(series)
    assert_allclose(model.predict(series), series)
    assert_allclose(model.forecast(3), [series[-1]] * 3)
    assert_allclose(model.forecast(2, history=100 * series[:7]), [100 * series[6]] * 2)


def test_linear_is_least_squares_on_windows_that_stay_within_trials():
    trials = [NOISE[:100], NOISE[100:102], NOISE[102:]]
    rows = [(np.append(x[t - 3 : t], 1), x[t]) for x in trials for t in range(3, len(x))]
    windows, targets = map(np.array, zip(*rows, strict=True))
    expected = windows @ np.linalg.lstsq(windows, targets, rcond=None)[0]
    model = baselines.linear(3).fit(trials)
    assert_allclose(np.vstack([p[2:-1] for p in model.predict(trials)]), expected, atol=1e-12)
    r_squared = 1 - ((targets - expected) ** 2).mean(axis=0) / targets.var(axis=0)
    assert model.score(trials) == pytest.approx(r_squared.mean())


def test_linear_continues_sines_and_with_differences_a_trend():
    time = np.arange(260)
    waves = np.column_stack([np.sin(time / 3), 40 + np.cos(time / 7)])
    assert_allclose(baselines.linear(4).fit(waves[:200]).forecast(60), waves[200:], atol=1e-6)
    rising = waves[:, 0] + time
    model = baselines.linear(4, difference=True).fit(rising[:200])
    assert_allclose(model.forecast(60), rising[200:], atol=1e-6)


@pytest.mark.parametrize("length", [5, 50])
@pytest.mark.parametrize("difference", [False, True])
def test_a_forecast_starts_with_the_one_step_prediction(length, difference):
    model = baselines.linear(5, difference=difference).fit(NOISE)
    assert_allclose(model.forecast(4, NOISE[:length])[0], model.predict(NOISE)[length - 1])


def test_an_exploding_loop_is_held_and_reported():
    model = baselines.linear(1).fit(1.1 ** np.arange(50))
    with pytest.warns(OutOfRangeWarning, match="fewer lags"):
        assert model.forecast(500).max() < 1.3 * 1.1**49


def test_the_mlp_learns_what_a_line_cannot_and_is_seeded():
    series = datasets.logistic_map(500)
    first, second = (baselines.mlp(1, random_state=0).fit(series[:400]) for _ in range(2))
    assert first.score(series[400:]) > 0.99
    assert baselines.linear(1).fit(series[:400]).score(series[400:]) < 0.5
    assert_allclose(first.forecast(5), second.forecast(5), rtol=0)


def test_pandas_labels_are_continued():
    days = pd.date_range("2020-01-01", periods=303)
    frame = pd.DataFrame(NOISE, days[:300], ["a", "b"])
    model = baselines.linear(2).fit(frame)
    assert model.forecast(3).index.equals(days[300:])
    assert model.predict(frame).index.equals(days[1:301])
    pd.testing.assert_frame_equal(model.forecast(3, frame[["b", "a"]]), model.forecast(3))


def test_bad_input_is_refused_and_the_fit_survives():
    model = baselines.linear()
    with pytest.raises(NotFittedError):
        model.forecast(1)
    before = model.fit(NOISE).forecast(3)
    with pytest.raises(ValueError, match="lower n_lags"):
        model.fit(NOISE[:31])
    with pytest.raises(ValueError, match="n_steps"):
        model.forecast(0)
    with pytest.raises(ValueError, match="longer history"):
        model.forecast(1, NOISE[:29])
    with pytest.raises(TypeError, match="regressor"):
        baselines.Autoregression(LogisticRegression()).fit(NOISE)
    assert_allclose(model.forecast(3), before)


@pytest.mark.parametrize(
    "model", [baselines.linear(2), baselines.mlp(2, n_hidden=5, random_state=0)]
)
def test_a_channel_that_never_varied_is_repeated_and_sways_no_other(model):
    still, moved = (np.column_stack([NOISE[:60, 0], np.full(60, x)]) for x in (1013, 1023))
    model.fit(still)
    assert_allclose(model.predict(moved), model.predict(still) + np.array([0, 10]))
    assert_allclose(model.forecast(1, moved), model.forecast(1) + np.array([0, 10]))
