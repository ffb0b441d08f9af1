import numpy as np
import pytest
from brian2 import ms, nS, pA, volt
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from brian_tdsrc import ESN, Classifier, Force, Forecaster, NeuronModel, Regressor, SpikingReservoir
from brian_tdsrc import datasets as data
from brian_tdsrc.analysis import health

SERIES = data.mackey_glass(200)
SPIKING, RATE = SpikingReservoir(40, random_state=0), ESN(100, random_state=0)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("series", [SERIES, data.lorenz(200), np.sin(np.arange(200) / 50)])
@pytest.mark.parametrize(
    "reservoir",
    [
        SpikingReservoir(random_state=0),
        ESN(random_state=0),
        ESN(100, noise_std=0.1, compression=0.5, random_state=0),
    ],
)
def test_healthy_reservoirs_are_left_in_peace(reservoir, series):
    report = health(reservoir, series)
    assert report.problems == {}
    assert repr(report).endswith("No problem found.")
    assert not hasattr(reservoir, "weights_")


@pytest.mark.parametrize(
    ("reservoir", "changes", "problem"),
    [
        (SPIKING, {"bias": -2000 * pA}, "silent"),
        (SPIKING, {"bias": -1e5 * pA}, "silent"),
        (SPIKING, {"bias": 1e4 * pA}, "saturated"),
        (SPIKING, {"bias_spread": 0 * pA}, "low_rank"),
        (SPIKING, {"coupling": 150 * nS}, "diverging"),
        (SPIKING, {"input_scale": 1 * pA}, "diverging"),
        (RATE, {"input_scaling": 0}, "silent"),
        (RATE, {"input_scaling": 30}, "saturated"),
        (RATE, {"spectral_radius": 0.01}, "low_rank"),
        (RATE, {"spectral_radius": 2.5}, "diverging"),
    ],
)
def test_each_sickness_names_the_parameter_that_caused_it(reservoir, changes, problem):
    report = health(clone(reservoir).set_params(**changes), SERIES)
    # Such strong negative conductances also drive the potential down.
    assert list(report.problems) == [problem] + ["hyperpolarised"] * ("coupling" in changes)
    assert next(iter(changes)) in report.problems[problem]
    assert problem in repr(report)


@pytest.mark.slow
def test_other_cells():
    assert health(SpikingReservoir.paper(random_state=0), SERIES).problems == {}
    leaky = SpikingReservoir(neuron=NeuronModel.lif(), random_state=0)
    assert health(leaky, SERIES).problems == {}
    refractory = health(leaky.set_params(bias=3e4 * pA), SERIES)
    assert list(refractory.problems) == ["saturated"]


def test_the_rates_match_the_spike_counts():
    signal = np.sqrt(2) * np.sin(2 * np.pi * np.arange(2000) / 50)  # of unit spread
    reservoir = clone(SPIKING).set_params(sample_duration=10 * ms).fit(signal)
    expected = np.bincount(reservoir.simulate(signal).spike_indices, minlength=40) / 20
    assert health(reservoir, signal).activity == pytest.approx(expected, abs=2)


def test_a_forecaster_is_caught_copying_a_random_walk():
    walk = np.random.default_rng(0).standard_normal(1200).cumsum()
    model = Forecaster(RATE).fit(walk[:800])
    assert "copying" in health(model, walk[800:]).problems
    assert "copying" in health(model).problems


def test_a_runaway_loop_is_caught_and_the_advice_cures_it():
    rising = np.arange(300) / 10 + np.sin(np.arange(300))
    alone = Forecaster(RATE, passthrough=False, alpha=1e-13)
    assert "difference=True" in health(alone.fit(rising)).problems["unstable"]
    assert health(alone.set_params(difference=True).fit(rising)).problems == {}
    assert health(Forecaster(RATE).fit(rising)).problems == {}


@pytest.mark.slow
def test_a_potential_that_no_cell_could_have_is_reported_and_the_advice_cures_it():
    strong = SpikingReservoir.paper(80, coupling=20 * nS, random_state=1)
    series = data.lorenz(300)
    report, scaled = health(strong, series), (series - series.mean(axis=0)) / series.std(axis=0)
    lowest = clone(strong).fit(scaled).simulate(scaled, "v").variables["v"].min()
    assert report.lowest_potential == pytest.approx(lowest, rel=0.1) and lowest < -0.2
    assert "NeuronModel.izhikevich_ei()" in report.problems["hyperpolarised"]
    assert f"{1e3 * report.lowest_potential:.0f} mV" in repr(report)
    cured = health(strong.set_params(neuron=NeuronModel.izhikevich_ei()), series)
    assert "hyperpolarised" not in cured.problems


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "expected"), [("volt", -0.3), ("1", None)])
def test_the_potential_is_the_variable_in_volts_that_the_threshold_tests(unit, expected):
    one = volt if unit == "volt" else 1
    neuron = NeuronModel(
        f"""
        dU/dt = (rest - U) / (5*ms) : {unit}
        dw/dt = (9 * rest - w) / (5*ms) : {unit}
        above = U + rest : {unit}
        ds/dt = -s / (5*ms) : siemens
        I_in : amp
        """,
        threshold="above > 0 * rest",
        reset="U = rest",
        parameters={"rest": -0.3 * one},
    )
    report = health(SpikingReservoir(4, neuron=neuron, random_state=0), SERIES)
    assert report.lowest_potential == pytest.approx(expected)


def test_a_reservoir_that_force_feeds_its_output_can_be_checked():
    model = Regressor(RATE, n_lags=1, learning=Force()).fit(SERIES, SERIES**2)
    assert not health(model, SERIES).problems


def test_a_short_trial_does_not_stop_the_check():
    model = Forecaster(RATE, passthrough=False, n_lags=2, lag_step=60).fit(SERIES)
    assert health(model, [SERIES, SERIES[:3]]).strays == health(model).strays
    assert health(model, SERIES[:55]).strays is None


def test_fitted_defaults_are_healthy():
    series = data.lorenz(600)
    report = health(Forecaster(SPIKING).fit(series))
    assert report.problems == {}
    assert report.copy_ratio < 0.3
    assert health(Regressor(RATE).fit(series, series[:, 0]), series).problems == {}
    trials = np.split(series, 30)
    assert health(Classifier(RATE).fit(trials, np.arange(30) % 2), trials).copy_ratio is None


def test_bad_input_is_refused():
    with pytest.raises(NotFittedError):
        health(Forecaster())
    with pytest.raises(TypeError, match="model must"):
        health(SERIES)
    for series in None, SERIES[:10], np.ones(100):
        with pytest.raises(ValueError, match="series"):
            health(RATE, series)
