import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from brian2 import Equations, TimedArray, ms, mV, nS, pA

from brian_tdsrc import NeuronModel, SpikingReservoir

LIF = vars(NeuronModel.lif())


def fitted(*text, **changes):
    return SpikingReservoir(2, neuron=NeuronModel(*text, **changes)).fit([0.0])


def test_a_changed_parameter_leaves_the_others_and_the_default_alone():
    changed = NeuronModel(parameters={"d": 20 * pA})
    assert changed.parameters == {**NeuronModel().parameters, "d": 20 * pA}
    assert NeuronModel().parameters["d"] == 1 * pA


def test_the_default_cell_takes_new_names_that_its_text_uses():
    neuron = NeuronModel(reset="v = c; u += d", parameters={"c": -50 * mV})
    assert neuron.parameters["c"] == -50 * mV


@pytest.mark.parametrize("addition", ["", " ", "\n# a comment", "\nx : 1"])
def test_the_papers_values_never_depend_on_the_text_of_the_equations(addition):
    paper = NeuronModel()
    edited = replace(paper, equations=paper.equations + addition)
    assert (edited.parameters, edited.initial) == (paper.parameters, paper.initial)
    with pytest.raises(ValueError, match=r"uses C, E, b, d, k, .*dataclasses.replace"):
        fitted(paper.equations + addition)


def test_temporary_names_noise_and_comments_need_no_parameter():
    equations = LIF["equations"].replace("/ C :", "/ C + mV*xi_a/ms**0.5 :")
    reset = "low = v_r - mV; lower = low - mV  # as in some paper\nv = lower"
    neuron = NeuronModel(**LIF | {"equations": equations, "reset": reset})
    recording = SpikingReservoir(2, neuron=neuron, engine="runtime").fit([0.0]).simulate([0.0])
    assert len(recording.spike_times)


@pytest.mark.parametrize("name", ["e", "pi", "inf", "ms", "cm", "exp", "N", "dt", "i", "v", "I_in"])
def test_a_parameter_that_brian_would_ignore_is_refused(name):
    with pytest.raises(ValueError, match=f"meaning for '{name}'|{name} is both"):
        fitted(**LIF | {"parameters": LIF["parameters"] | {name: 2.0}})


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda cell: pickle.loads(pickle.dumps(cell))]
)
def test_a_timed_array_survives_copying(duplicate):
    drive = TimedArray([1, 2] * pA, dt=5 * ms)
    twin = duplicate(NeuronModel(**LIF | {"parameters": LIF["parameters"] | {"drive": drive}}))
    assert list(twin.parameters["drive"]([0, 7] * ms) / pA) == pytest.approx([1, 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "neuron", [NeuronModel.lif(), NeuronModel.lif(g_L=3 * nS), NeuronModel.adex()]
)
def test_leaky_cells_stay_above_minus_100_mv_with_the_default_currents(neuron):
    signal = np.random.default_rng(0).normal(size=100) * 2
    reservoir = SpikingReservoir(40, neuron=neuron, random_state=0).fit(signal)
    assert -0.1 < reservoir.simulate(signal, "v").variables["v"].min() < -0.089


def test_cells_start_from_their_own_values():
    potentials = [-70, -60, -55] * mV
    reservoir = SpikingReservoir(3, neuron=NeuronModel(initial={"v": potentials})).fit([0.0])
    first = reservoir.simulate([1.0], ["v", "u"]).variables
    assert first["v"][0] == pytest.approx([-0.07, -0.06, -0.055]) and not first["u"][0].any()


@pytest.mark.parametrize("start", [(-60 * mV, -40 * mV), "v_r + rand()*(v_t - v_r)"])
def test_a_random_start_is_drawn_in_fit_from_the_seed(start):
    neuron = NeuronModel(initial={"v": start, "u": "b*(v - v_r) * int(i < N/2 and not i == 0)"})
    before = np.random.get_state()  # noqa: NPY002
    one, same, other = (
        SpikingReservoir(400, neuron=neuron, random_state=seed).fit([0.0]) for seed in (0, 0, 1)
    )
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    first = one.simulate([0.0], ["v", "u"]).variables
    v, u = first["v"][0], first["u"][0]
    assert np.percentile(v, [0, 50, 100]) == pytest.approx([-0.06, -0.05, -0.04], abs=0.0015)
    assert u[1:200] * 1e9 == pytest.approx(-2 * (v[1:200] + 0.06)) and not u[200:].any()
    assert (np.asarray(same.neuron_.initial["v"]) == v).all() and not u[0]
    assert (np.asarray(other.neuron_.initial["v"]) != v).all()
    plain = SpikingReservoir(400, random_state=0).fit([0.0])
    assert (plain.weights_ != one.weights_).nnz == 0 and (plain.bias_ == one.bias_).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: NeuronModel(parameters={"dd": 3 * pA}), "no parameter 'dd'"),
        (lambda: NeuronModel.lif(tau=3 * ms), "no parameter 'tau'"),
        (lambda: NeuronModel.lif(tau_ref=3), "tau_ref needs Brian units"),
        (lambda: NeuronModel.adex(a=np.nan * nS), "a is NaN"),
        (lambda: NeuronModel(Equations(LIF["equations"])), r"str\(equations\)"),
        (lambda: NeuronModel(**LIF | {"input_variable": "v"}), "input_variable='v'"),
        (lambda: NeuronModel(**LIF | {"synapse_variable": "g"}), "synapse_variable='g'"),
        (lambda: NeuronModel(inhibitory_variable="u"), "inhibitory_variable='u'"),
        (
            lambda: fitted(**LIF | {"equations": LIF["equations"] + "spike_offset : 1"}),
            "spike_offset : second",
        ),
        (lambda: fitted(reset="v = c"), "uses c, which parameters does not give"),
        (lambda: NeuronModel(initial={"w": 1}), "initial names 'w'"),
        (lambda: NeuronModel(initial={"v": -60}), r"initial\['v'\] needs units"),
        (lambda: fitted(initial={"v": "rand()"}), r"initial\['v'\] needs units of volt"),
        (lambda: fitted(initial={"v": "v_r + rand()"}), "valid Brian expression"),
        (lambda: fitted(initial={"v": "v_rest"}), "v_rest"),
        (lambda: fitted(initial={"v": "mV.dim"}), "attributes"),
        (lambda: fitted(initial={"v": "open(1)"}), "'open' is not defined"),
        (lambda: fitted(initial={"v": "sqrt(-rand())*mV"}), "one number for each"),
        (lambda: fitted(initial={"v": (0 * mV, 1 * pA)}), "neither a range"),
        (lambda: NeuronModel(parameters={"d": [1, 2] * pA}).starting_values(3), "each of the 3"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("", False),
        ("spike_offset : second", True),
        ("# there is no spike_offset here", False),
        ("my_spike_offset : second", False),
    ],
)
def test_only_the_variable_itself_says_that_a_cell_times_its_spikes(extra, expected):
    cell = NeuronModel.lif()
    assert replace(cell, equations=cell.equations + extra).times_its_spikes is expected
