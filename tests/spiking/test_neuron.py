from dataclasses import replace

import numpy as np
import pytest
from brian2 import Equations, ms, mV, nS, pA

from brian_tdsrc import NeuronModel, SpikingReservoir

LIF = vars(NeuronModel.lif())


def test_a_changed_parameter_leaves_the_others_and_the_default_alone():
    changed = NeuronModel(parameters={"d": 20 * pA})
    assert changed.parameters == {**NeuronModel().parameters, "d": 20 * pA}
    assert NeuronModel().parameters["d"] == 1 * pA


def test_the_default_cell_takes_new_names_that_its_text_uses():
    neuron = NeuronModel(reset="v = c; u += d", parameters={"c": -50 * mV})
    assert neuron.parameters["c"] == -50 * mV


def test_cells_start_from_their_own_values():
    potentials = [-70, -60, -55] * mV
    reservoir = SpikingReservoir(3, neuron=NeuronModel(initial={"v": potentials})).fit([0.0])
    first = reservoir.simulate([1.0], ["v", "u"]).variables
    assert first["v"][0] == pytest.approx([-0.07, -0.06, -0.055]) and not first["u"][0].any()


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
        (lambda: NeuronModel(initial={"w": 1}), "initial names 'w'"),
        (lambda: NeuronModel(initial={"v": -60}), r"initial\['v'\] needs units"),
        (lambda: NeuronModel(initial={"v": "rand()*mV"}), "a parameter's name"),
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
