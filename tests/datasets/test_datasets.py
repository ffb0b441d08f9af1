import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from brian_tdsrc import datasets

EXACT = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-13}


@pytest.mark.parametrize(("rho", "interval"), [(28, 0.1), (28, 0.25), (160, 0.1)])
def test_each_lorenz_sample_follows_from_the_last(rho, interval):
    def slope(_, state):
        x, y, z = state.reshape(3, -1)
        return np.concatenate([10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z])

    series = datasets.lorenz(300, rho=rho, sample_interval=interval)
    expected = solve_ivp(slope, (0, interval), series[:-1].T.ravel(), **EXACT).y[:, -1]
    assert_allclose(series[1:].T.ravel(), expected, rtol=1e-10, atol=1e-9)


def test_lorenz_drops_thirty_time_units():
    whole = datasets.lorenz(310, transient=0)
    assert_array_equal(whole[0], [1, 1, 1])
    assert_array_equal(datasets.lorenz(10), whole[300:])


def test_mackey_glass_takes_euler_steps_with_a_delay_of_17_time_units():
    x = [1.2] * 171
    for _ in range(8000):
        x.append(x[-1] + 0.1 * (0.2 * x[-171] / (1 + x[-171] ** 10) - 0.1 * x[-1]))
    assert_allclose(datasets.mackey_glass(301), x[170 + 5000 :: 10], rtol=1e-12)


def test_runge_kutta_mackey_glass_matches_the_method_of_steps():
    history, times = 0.7206597, np.arange(60) * 197 / 75
    pieces = [lambda _: np.array([history])]
    for start in range(0, 170, 17):

        def slope(t, x, past=pieces[-1]):
            return 0.2 * past(t - 17) / (1 + past(t - 17) ** 10) - 0.1 * x

        span = (start, start + 17)
        pieces.append(solve_ivp(slope, span, pieces[-1](start), dense_output=True, **EXACT).sol)
    expected = [pieces[1 + int(t // 17)](t)[0] for t in times]
    series = datasets.mackey_glass(
        60, history=history, sample_interval=197 / 75, transient=0, method="rk4"
    )
    assert_allclose(series, expected, atol=1e-8, rtol=0)


def test_logistic_map_obeys_its_recurrence():
    x = datasets.logistic_map(1000, r=3.8)
    assert_allclose(x[1:], 3.8 * x[:-1] * (1 - x[:-1]))
    assert len(set(x)) == 1000


def test_narma_obeys_its_recurrence_even_where_it_would_run_away():
    X, y = datasets.narma(20_000, random_state=4)
    recent = np.convolve(y, np.ones(10), "valid")[:-1]
    assert_allclose(y[10:], 0.3 * y[9:-1] + 0.05 * y[9:-1] * recent + 1.5 * X[1:-9] * X[10:] + 0.1)
    assert y.max() <= 1.2
    assert 0 < np.mean(X == 0) < 1e-3


def test_each_pulse_is_answered_from_its_end():
    X, y = datasets.pulses()
    t = np.arange(250) / 1000
    response = np.sin(2 * np.pi * 6 * t) * np.sin(2 * np.pi * 12 * t)
    assert_array_equal(np.flatnonzero(X), [*range(100, 120), *range(600, 620)])
    assert_allclose(y, np.tile(np.pad(response, (120, 130)), 2), atol=1e-12)
    noisy, same = datasets.pulses(noise_std=0.02)
    assert np.std(noisy - X) == pytest.approx(0.02, rel=0.1)
    assert_array_equal(same, y)


def test_sunspots_are_monthly():
    series = datasets.sunspots()
    assert list(series.index) == list(pd.date_range("1749-01", "2008-12", freq="MS"))
    assert series.index.freqstr == "MS"
    assert (series.iloc[0], series.iloc[-1]) == (58.0, 0.8)


@pytest.mark.parametrize("name", ["lorenz", "mackey_glass", "logistic_map", "narma", "pulses"])
def test_a_longer_series_starts_with_the_shorter_one(name):
    short, long = (getattr(datasets, name)(n) for n in (150, 700))
    if isinstance(short, tuple):
        short, long = np.column_stack(short), np.column_stack(long)
    assert_array_equal(short, long[:150])


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("lorenz", {"n_samples": 0}, "n_samples"),
        ("lorenz", {"n_samples": 10**12}, "n_samples"),
        ("lorenz", {"initial": (1, 2)}, "initial"),
        ("lorenz", {"initial": (1e200, 1e200, 0)}, "initial"),
        ("mackey_glass", {"n_samples": 10**12}, "n_samples"),
        ("mackey_glass", {"method": "heun"}, "method"),
        ("mackey_glass", {"step": 17}, "step"),
        ("logistic_map", {"r": 4.5}, "r must"),
        ("narma", {"order": 30}, "coefficients"),
        ("pulses", {"period": 100}, "period"),
    ],
)
def test_bad_arguments_are_named(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(datasets, name)(**{"n_samples": 500, **arguments})


def test_the_hippocampal_recording_is_whole():
    spikes, position = datasets.hippocampus()
    assert (len(spikes.indices), spikes.n_neurons, spikes.duration_) == (14560, 31, 950)
    assert position.shape == (9500, 2) and position.notna().all(axis=None)
    assert spikes.t_start_ < position.index[0] < position.index[-1] <= spikes.t_stop_
