"""A user's network in the estimators, the analyses and the searches."""

import pickle

import numpy as np
import pytest
from brian2 import Hz, Network, NeuronGroup, PoissonGroup, Synapses, ms, mV, nS, pA, pF
from random_networks import in_numpy
from sklearn.base import clone

from brian_tdsrc import (
    Classifier,
    Ensemble,
    Forecaster,
    Regressor,
    analysis,
    backtest,
    compare,
    datasets,
    from_brian,
    load,
    metrics,
    plot,
    sweep,
    tune,
)
from brian_tdsrc.search.fingerprint import fingerprints

CONSTANTS = {"C": 200 * pF, "g_leak": 10 * nS, "rest": -60 * mV, "w": 0.5 * mV, "gain": 1}
SINE = np.sin(np.arange(700) / 4)
NOISE = np.random.default_rng(0).uniform(-1, 1, 700)
QUICK = {"n_lags": 2, "lag_step": 1, "powers": [1], "window": 1, "lag_decay": 1.0}


@in_numpy()
def own_reservoir(**arguments):
    """Integrate-and-fire cells that are silent without their input, which is zero everywhere."""
    equations = "dv/dt = (g_leak*(rest - v) + I_ext)/C : volt (unless refractory)\nI_ext : amp"
    firing = {"threshold": "v > -50*mV", "reset": "v = rest", "refractory": 2 * ms}
    cells = NeuronGroup(80, equations, "euler", dt=0.5 * ms, name="cells", **firing)
    cells.v = -60 * mV
    synapses = Synapses(cells[:60], cells, on_pre="v += gain*w", name="synapses")
    i, j = np.nonzero(np.random.default_rng(0).random((60, 80)) < 0.05)
    synapses.connect(i=i, j=j)
    ports = {"input": (cells, "I_ext"), "output": [cells[:60], cells[60:]]}
    return from_brian(
        Network(cells, synapses), namespace=CONSTANTS, random_state=0, **ports | arguments
    )


@pytest.fixture(scope="module")
def reservoir():
    return own_reservoir()


@pytest.fixture(scope="module")
def forecaster(reservoir):
    return Forecaster(reservoir, passthrough=False, window=1).fit(SINE[:600])


@pytest.mark.slow
def test_the_default_scale_is_the_current_that_makes_a_cell_fire_at_200_hz(reservoir):
    current = 10 * nS * 10 * mV / (1 - np.exp(-3 / 20))  # reaches the threshold in 5 - 2 ms
    assert 0.7 < reservoir.input_scale / current < 1.4


@pytest.mark.slow
def test_the_default_scale_of_poisson_cells_is_their_rate():
    cells = PoissonGroup(50, 0 * Hz)
    scale = from_brian(Network(cells), input=(cells, "rates"), output=cells).input_scale
    assert 180 * Hz < scale < 290 * Hz


@pytest.mark.slow
def test_cells_that_saturate_get_half_of_their_range_and_deaf_ones_no_scale():
    firing = {"threshold": "v > 1", "reset": "v = 0", "refractory": 25 * ms}
    cells = NeuronGroup(20, "dv/dt = (I - v)/(50*ms) : 1\nI : 1\nidle : 1", "euler", **firing)
    scale = from_brian(Network(cells), input=(cells, "I"), output=cells).input_scale
    assert 1.5 < scale < 4  # 20 Hz, so 25 ms to the threshold, takes 2.5
    with pytest.raises(ValueError, match="Pass input_scale"):
        from_brian(Network(cells), input=(cells, "idle"), output=cells)


def test_the_network_alone_continues_a_wave(reservoir):
    forecaster = Forecaster(reservoir, passthrough=False).fit(SINE[:600])
    assert metrics.nrmse(SINE[600:630], forecaster.forecast(30)) < 0.3


def test_by_default_a_growing_series_is_continued(reservoir):
    growing = np.exp(np.arange(220) / 100) * (1 + 0.01 * np.random.default_rng(0).normal(size=220))
    forecast = Forecaster(reservoir).fit(growing[:200]).forecast(20)
    np.testing.assert_allclose(forecast, growing[200:], rtol=0.05)


def test_a_fitted_model_streams_saves_and_pickles(forecaster, tmp_path):
    expected, stream = forecaster.predict(SINE[:40]), forecaster.stream()
    np.testing.assert_allclose([stream.step(x) for x in SINE[:40]], expected, atol=1e-9)
    forecaster.save(tmp_path / "model.tdsrc")
    for twin in (load(tmp_path / "model.tdsrc"), pickle.loads(pickle.dumps(forecaster))):
        np.testing.assert_array_equal(twin.forecast(10), forecaster.forecast(10))


def test_a_closed_loop_is_recorded_and_drawn(forecaster):
    recording = forecaster.simulate(10, record={"cells.I_ext": [3], "dt": 20 * ms})
    fed = forecaster.scaler_.transform(recording.forecast[:, None])
    expected = fed * forecaster.reservoir_.input_weights_[0, 3]
    np.testing.assert_allclose(recording.variables["cells.I_ext"], expected, rtol=1e-9)
    assert plot.raster(recording).axes


def test_it_computes_what_no_linear_model_can_and_remembers(reservoir):
    model = Regressor(reservoir).fit(NOISE[:500], NOISE[:500] ** 2)
    assert metrics.nrmse(NOISE[500:] ** 2, model.predict(NOISE)[500:]) < 0.4
    capacity = analysis.memory_capacity(reservoir, 5, n_train=600, n_test=300, random_state=0)
    assert capacity[:2].sum() > 1 > 0.05 > capacity[5]


def test_given_weights_work_with_a_window():
    weights = np.linspace(-2000, 2000, 80) * pA
    model = Regressor(own_reservoir(input_weights=weights), **QUICK | {"window": 3})
    model.fit(NOISE, np.abs(NOISE))
    np.testing.assert_array_equal(model.reservoir_.input_weights_, [weights, *np.zeros((2, 80))])
    assert metrics.nrmse(np.abs(NOISE[50:]), model.predict(NOISE)[50:]) < 0.4


def test_it_classifies_and_joins_an_ensemble(reservoir):
    trials = [np.sin(np.arange(30) / speed + k) for k in range(8) for speed in (1, 4)]
    classifier = Classifier(reservoir).fit(trials[:12], ["fast", "slow"] * 6)
    assert list(classifier.predict(trials[12:])) == ["fast", "slow"] * 2
    ensemble = Ensemble(Forecaster(reservoir), 2, random_state=0).fit(SINE[:600])
    first, second = (member.reservoir_.input_weights_ for member in ensemble.members_)
    assert not np.array_equal(first, second)
    assert metrics.nrmse(SINE[600:620], ensemble.forecast(20)) < 0.3


@pytest.mark.slow
def test_health_judges_rates_and_variables_with_remedies_that_exist():
    weak = analysis.health(own_reservoir(input_scale=30 * pA), NOISE)
    assert weak.problems["silent"].endswith("leave those cells out of the output.")
    assert weak.lowest_potential == pytest.approx(-0.0645, abs=0.001)  # 1.7 x 30 pA over 10 nS
    cells = NeuronGroup(10, "dx/dt = (tanh(u) - x)/((1 + i)*20*ms) : 1\nu : 1", "euler", dt=ms)
    options = {"input": (cells[:8], "u"), "output": (cells, "x"), "input_scale": 2}
    report = analysis.health(from_brian(Network(cells), random_state=0, **options), NOISE)
    assert (report.spiking, report.silent_share, report.saturated_share) == (False, 0.2, 0)
    assert plot.health(report).axes


@pytest.mark.slow
def test_tune_searches_the_input_by_default_and_any_constant(reservoir):
    model, target = Regressor(reservoir, **QUICK), NOISE**2
    trials = tune(model, NOISE, target, n_trials=2).trials_
    assert {"input_scale", "filter_tau"} <= set(trials)
    space = {"rest": (-200 * mV, -190 * mV), "gain": (-1, 1)}
    tuned = tune(model, NOISE, target, space=space, n_trials=3)
    assert tuned.reservoir_.get_params()["rest"] == -60 * mV  # those ranges silence the cells
    assert tuned.trials_["gain"].dropna().mod(1).all()


def test_sweep_backtest_and_compare_take_it(reservoir):
    def rate(w, seed):
        changed = Forecaster(clone(reservoir)).set_params(reservoir__w=w * mV).reservoir
        return {"rate": changed.fit_transform(SINE[:50]).mean()}

    rates = sweep(rate, {"w": [0, 2]}, seeds=1, n_jobs=1)["rate"]
    assert rates[0] < rates[1]
    settings = [{"model": own_reservoir(input_scale=k * pA)} for k in (1, 1, 2)]
    first, same, other = fingerprints(print, settings)
    assert first == same != other
    series, model = datasets.mackey_glass(500), Forecaster(reservoir, **QUICK)
    assert np.isfinite(backtest(model, series, horizon=2).select_dtypes("number")).all(axis=None)
    assert "own" in compare({"own": model}, series, horizon=2).index
