"""Parameters and `record` mean the same on every engine."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import Function, TimedArray, check_units, ms, mV, pA
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import NeuronModel, Regressor, SpikingReservoir

SIGNAL = np.sin(np.arange(6.0))
LIF = NeuronModel.lif()
ENGINES = ["fused", "runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]


def reservoir(engine, neuron=None, n_neurons=11):
    options = {"sample_duration": 10 * ms, "engine": engine, "random_state": 0}
    return SpikingReservoir(n_neurons, neuron=neuron, **options).fit(SIGNAL)


def with_current(term, **parameters):
    equations = LIF.equations.replace("+ I_in", "+ I_in + I_more") + f"I_more = {term} : amp"
    return replace(LIF, equations=equations, parameters={**LIF.parameters, **parameters})


@pytest.mark.parametrize("engine", ENGINES)
def test_chosen_cells_and_subexpressions(engine):
    everything = reservoir("fused").simulate(SIGNAL * 20, ["v", "u", "I_in"]).variables
    record = {"v": [9, 0, 9], "I_held": slice(2, None), "u": -1, "I_in": True}
    chosen = reservoir(engine).simulate(SIGNAL * 20, record).variables
    assert abs(everything["I_in"]).max() > 6e-9
    for name, expected in {
        "v": everything["v"][:, [9, 0, 9]],
        "I_held": everything["I_in"][:, 2:].clip(-6e-9, 6e-9),
        "u": everything["u"][:, -1:],
        "I_in": everything["I_in"],
    }.items():
        assert_allclose(chosen[name], expected, rtol=1e-7)


def test_only_the_chosen_cells_take_memory():
    large = reservoir("fused", n_neurons=200)
    values = large.simulate(SIGNAL, {"v": [0, 1]}).variables["v"]
    assert values.shape == (120, 2) and values.base.size == values.size


@pytest.mark.parametrize("engine", ["fused", "runtime"])
@pytest.mark.parametrize(
    "record", [{"v": [11]}, {"v": []}, {"v": [0.5]}, {"v": False}, {"v": None}, {"w": [0]}, 3]
)
def test_a_bad_record_is_named(engine, record):
    with pytest.raises((TypeError, ValueError), match="record must"):
        reservoir(engine).simulate(SIGNAL, record)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["fused", "runtime"])
def test_an_infinite_parameter_is_no_blow_up(engine):
    thresholds = np.where(np.arange(11) % 2, np.inf, -69) * mV
    recording = reservoir(engine, NeuronModel.lif(v_t=thresholds)).simulate(SIGNAL, "v_t")
    assert len(recording.spike_indices) and not (recording.spike_indices % 2).any()
    assert_array_equal(recording.variables["v_t"][-1], np.asarray(thresholds))


@pytest.mark.slow
def test_a_kernel_for_a_whole_number_does_not_serve_a_fraction():
    for k in (2, 2.5):
        neuron = with_current("(k // 1) * 100*pA", k=k)
        fused, runtime = (reservoir(e, neuron).simulate(SIGNAL, "v") for e in ("fused", "runtime"))
        assert_allclose(fused.variables["v"], runtime.variables["v"], rtol=1e-9)


TIMED = with_current(
    "common(t) + own(t - 2*ms, i)",
    common=TimedArray([100, 0, 300] * pA, dt=7.5 * ms),
    own=TimedArray(np.arange(440.0).reshape(40, 11) * pA, dt=1 * ms),
)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_timed_arrays_follow_the_time_since_rest(engine):
    recording = reservoir(engine, TIMED).simulate(SIGNAL, ["I_more", "v"])
    steps = np.arange(120)[:, None]
    common = np.array([100, 0, 300])[(steps // 15).clip(max=2)]
    own = ((steps - 4) // 2).clip(0, 39) * 11 + np.arange(11)
    assert_allclose(recording.variables["I_more"], (common + own) * 1e-12)
    on_brian = reservoir("runtime", TIMED).simulate(SIGNAL, "v")
    assert_allclose(recording.variables["v"], on_brian.variables["v"], rtol=1e-9)


@pytest.mark.slow
def test_a_column_that_a_timed_array_lacks_is_never_read():
    with pytest.raises(FloatingPointError):
        reservoir("fused", TIMED, n_neurons=12).transform(SIGNAL)


@check_units(t=ms, result=pA)
def ramp(t):
    return t / ms * pA


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "neuron"),
    [
        ("fused", TIMED),
        ("runtime", TIMED),
        ("runtime", with_current("ramp(t)", ramp=Function(ramp))),
    ],
)
def test_functions_work_inside_an_estimator(engine, neuron):
    signal = np.sin(np.arange(60) / 3)
    settings = {"n_lags": 2, "washout": 10, "alpha": 1e-3, "window": 1}
    model = Regressor(reservoir(engine, neuron), **settings).fit(signal, signal)
    assert model.score(signal, signal) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["fused", "runtime"])
def test_random_state_draws_new_noise_for_the_same_wiring(engine):
    noisy = replace(LIF, equations=LIF.equations.replace("/ C :", "/ C + mV*xi/ms**0.5 :"))
    cells, rng = reservoir(engine, noisy), np.random.default_rng(2)
    first, *others, again = (
        cells.simulate(SIGNAL, ["v", "I_in"], random_state=state).variables
        for state in (None, 1, 1, rng, rng, None)
    )
    assert_array_equal(first["v"], again["v"])
    assert_array_equal(others[0]["v"], others[1]["v"])
    assert len({trial["v"].tobytes() for trial in [first, *others]}) == 4
    assert_array_equal(first["I_in"], others[-1]["I_in"])
