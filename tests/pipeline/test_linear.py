import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from brian_tdsrc.pipeline.linear import fit_autoregression, fit_filter, run_on
from brian_tdsrc.selection.seasons import likely_seasons


def autoregression(trials, n_lags, season=0, no_change=None):
    trials = [trial.reshape(len(trial), -1) for trial in trials]
    weights = [np.ones(len(trial) - 1) for trial in trials]
    return fit_autoregression(trials, weights, n_lags, season, no_change)


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_autoregression_is_recovered(seed):
    series = 2 + lfilter([1], [1, -1.2, 0.5], noise(8000, seed))
    fitted = autoregression([series], 10)
    assert_allclose(fitted.matrix().ravel(), [1.2, -0.5, *[0] * 8], atol=0.05)
    assert fitted.intercept[0] == pytest.approx(2 * (1 - 1.2 + 0.5), abs=0.08)


def test_a_channel_that_drives_another_is_found():
    series = noise((4000, 2))
    series[2:, 1] = 0.1 * series[2:, 1] + 0.8 * series[:-2, 0]
    expected = np.zeros((4, 2, 2))
    expected[1, 0, 1] = 0.8
    assert_allclose(autoregression([series], 4).coefficients[:, 0], expected, atol=0.05)


def test_changes_that_cannot_be_foreseen_leave_persistence():
    changes = noise(300)
    fitted = autoregression([changes - changes.mean()], 30, no_change=np.array([-changes.mean()]))
    predicted = fitted.evaluate(changes - changes.mean())[30:] + changes.mean()
    assert np.abs(predicted).mean() < 0.1  # least squares on 30 lags gives 0.27


def test_no_lag_reaches_into_another_trial():
    trials = [start * 0.5 ** np.arange(6.0) for start in noise(60)]
    assert_allclose(
        run_on(autoregression(trials, 2), trials[0][:, None], np.array([3]), 3).ravel(),
        trials[0][3:],
        atol=1e-6,
    )


def test_a_season_beyond_the_lags_is_used():
    pattern = np.tile(noise(50), 12)
    series = (pattern + 0.05 * noise(600, seed=1))[:, None]
    assert any(season % 50 == 0 for season in likely_seasons(series))
    forecast = run_on(autoregression([series[:500]], 5, season=50), series, np.array([500]), 100)
    assert_allclose(forecast.ravel(), pattern[500:], atol=0.2)


def test_noise_seldom_has_a_season():
    assert (
        sum(bool(likely_seasons(noise((500, 1), seed).cumsum(axis=0))) for seed in range(40)) <= 6
    )


def test_a_filter_is_recovered_despite_wild_targets_and_ignores_rows_of_no_weight():
    inputs, weights = noise((3000, 2)), np.ones(3000)
    target = lfilter([0.5, 0, -1], [1], inputs[:, 1])[:, None] + 3
    target[::100] += 20
    target[1000:1500], weights[1000:1500] = 1e6, 0
    fitted = fit_filter([inputs], [target], [weights], 4)
    assert_allclose(fitted.coefficients[:, 0, :, 0].T, [[0] * 4, [0.5, 0, -1, 0]], atol=0.03)
    assert fitted.intercept[0] == pytest.approx(3, abs=0.06)  # least squares gives 3.2
