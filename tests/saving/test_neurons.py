"""Only plain arithmetic in a neuron's or a synapse's text is saved or loaded."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import Equations, TimedArray, ms, pA
from saved_files import edited

from brian_tdsrc import ModelFileError, NeuronModel, SpikingReservoir, SynapseModel, load, save
from brian_tdsrc.saving.text import MAX_TEXT

LIF = NeuronModel.lif()
HANDWRITTEN = NeuronModel(
    """
    # A comment may hold anything: \\tau, 'quotes', µs.
    dv/dt = (-v + R*(I_in + g*(E - v))    # over
             + sigma*xi_1*tau**0.5) / tau : volt (unless refractory)
    dg / dt = -g/(5*ms) : siemens
    rate = 1e-3*exp(-(v/mV)**2) * int(v > 0*mV and not active) / ms : Hz
    I_in : amp
    density : siemens / metre**2 (constant)
    active : boolean
    n:1
    """,
    threshold="v > 10*mV or rand() < rate*dt",
    reset="v = 0*mV; n += 1  # counts\nactive = n % 2 == 0",
    refractory=2 * ms,
    method=("exact", "heun"),
    synapse_variable="g",
)
NOT_ARITHMETIC = [
    "print(1)",
    "v.real",
    "v[0]",
    "'text'",
    "_private",
    "(lambda: 1)()",
    "(v if v else v)",
    "(x := 1)",
    "exp(x=1)",
    "exp(*v)",
    "exp(v)(v)",
    "(v for v in v)",
    "1j",
    "9**9**9",
    "v \\",
    "v\x00",
    "\N{FULLWIDTH LATIN SMALL LETTER V}",
    "{{ 1 }}",
    "(" * 500 + "v" + ")" * 500,
]


@pytest.mark.parametrize(
    "neuron",
    [
        NeuronModel(),
        NeuronModel.izhikevich(interpolated=True),
        NeuronModel.izhikevich_ei(),
        NeuronModel.adex(),
        LIF,
        HANDWRITTEN,
    ],
)
def test_ordinary_models_keep_their_meaning(tmp_path, neuron):
    save(neuron, tmp_path / "cell")
    loaded = load(tmp_path / "cell")
    assert str(Equations(loaded.equations)) == str(Equations(neuron.equations))
    assert loaded.reset == neuron.reset.replace("# counts", "")
    for name in ("threshold", "refractory", "method", "parameters", "initial"):
        assert getattr(loaded, name) == getattr(neuron, name)


@pytest.mark.slow
def test_a_timed_array_is_saved_and_can_be_called(tmp_path):
    pulses = TimedArray([[0, 900], [900, 0]] * pA, dt=100 * ms)
    equations = LIF.equations.replace("+ I_in +", "+ pulses(t, i) +")
    neuron = replace(LIF, equations=equations, parameters={**LIF.parameters, "pulses": pulses})
    reservoir = SpikingReservoir(2, neuron=neuron, random_state=0).fit(np.zeros(3))
    save(reservoir, tmp_path / "reservoir")
    rates = load(tmp_path / "reservoir").transform(np.zeros(3))
    assert (rates == reservoir.transform(np.zeros(3))).all()
    assert (rates > 50).tolist() == [[False, True], [True, False], [True, False]]


def changes():
    for text in NOT_ARITHMETIC:
        yield {"equations": f"{LIF.equations}\nx = {text} : 1"}
        yield {"equations": f"{LIF.equations}\nx : {text}"}
        yield {"threshold": f"v > {text}"}
        yield {"reset": f"v = v_r; s = {text}"}
        yield {"refractory": text}
        yield {"method": text}
        yield {"synapse_variable": text}
        yield {"parameters": {text: 1.0}}
        yield {"initial": {"v": text}}
    yield {"reset": "import math"}
    yield {"reset": "v.x = 1"}
    yield {"reset": "v = s = 1"}
    yield {"threshold": "v > v_t\nimport math"}
    yield {"threshold": "v > v_t; v = 1"}
    yield {"threshold": "v" + " " * MAX_TEXT}
    yield {"parameters": {"C": "text"}}
    yield {"input_variable": None}


def synapse_changes():
    for text in NOT_ARITHMETIC:
        yield {"equations": f"x = {text} : 1"}
        yield from ({name: f"target_post += {text}"} for name in ("on_pre", "on_post"))
        yield from ({name: text} for name in ("method", "target"))
        for values in ({text: 1.0}, {"x": text}, {"x": {"E->E": text}}):
            yield from ({name: values} for name in ("parameters", "initial"))
    yield {"on_pre": "target_post += synaptic_weight; j = 99"}


@pytest.mark.parametrize(("model", "changes"), [(LIF, changes), (SynapseModel(), synapse_changes)])
def test_other_text_is_refused_before_brian_sees_it(tmp_path, monkeypatch, model, changes):
    save(model, tmp_path / "cell")
    reached = []
    monkeypatch.setattr(type(model), "__post_init__", lambda model: reached.append(model))
    for change in changes():
        with edited(tmp_path / "cell", tmp_path / "changed") as (document, _):
            document["model"].update(change)
        with pytest.raises(ModelFileError):
            load(tmp_path / "changed")
        assert not reached, change


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    with pytest.raises(ModelFileError, match=r"cannot be saved.*my_function"):
        save(replace(LIF, threshold="my_function(v) > 1"), tmp_path / "cell")
