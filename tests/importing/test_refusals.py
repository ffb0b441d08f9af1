"""What cannot be copied is refused by name, and mistakes show at once."""

import gc
import sys

import numpy as np
import pytest
from brian2 import (
    BrianObject,
    DimensionMismatchError,
    ExplicitStateUpdater,
    Network,
    NetworkOperation,
    NeuronGroup,
    Soma,
    SpatialNeuron,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    check_units,
    get_device,
    linked_var,
    ms,
    mV,
    um,
)
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.utils.logger import catch_logs
from random_networks import run_in_numpy

from brian_tdsrc import from_brian


def group(equations="dv/dt = (2 - v)/ms : 1\nx : 1", name="cells", **options):
    defaults = {"threshold": "v > 1", "reset": "v = 0", "method": "euler"}
    return NeuronGroup(4, equations, name=name, **defaults | options)


def connected(source, target, model="", name="culprit", **options):
    synapses = Synapses(source, target, model, name=name, **options)
    synapses.connect(i=[0, 1], j=[1, 0])
    return synapses


class OwnRun(NeuronGroup):
    def run(self):
        self.v = 0


class Callback(BrianObject):
    def before_run(self, run_namespace):
        self.ready = True


@check_units(x=1, result=1)
def own_function(x):
    return x


def on_synapses(cells):
    return connected(cells, connected(cells, cells, "w : 1", name="first"), on_pre="w += 1")


def linked_to_a_monitor(cells):
    monitor, reader = SpikeMonitor(cells), NeuronGroup(4, "n : integer (linked)", name="culprit")
    reader.n = linked_var(monitor.count)
    return monitor, reader


def two_sums(cells):
    text = "x_post = 1 : 1 (summed)"
    return connected(cells, cells[:3], text, name="another"), connected(cells, cells[2:], text)


def at_given_times(cells):
    if not hasattr(cells, "run_at"):
        pytest.skip("This release of Brian has no run_at.")
    return cells.run_at("v = 0", times=[1] * ms, name="culprit")


REFUSED = {
    "Python code": lambda cells: NetworkOperation(lambda: None, name="culprit"),
    "SpatialNeuron": lambda cells: SpatialNeuron(
        Soma(30 * um), "Im = 0*amp/meter**2 : amp/meter**2", name="culprit"
    ),
    "own_function": lambda cells: group(
        name="culprit", reset="v = own_function(v)", namespace={"own_function": own_function}
    ),
    "'gsl'": lambda cells: group(name="culprit", method="gsl"),
    "ExplicitStateUpdater": lambda cells: group(
        name="culprit", method=ExplicitStateUpdater("x_new = x + dt*f(x, t)/2")
    ),
    "run_at": at_given_times,
    "'first', which is not in": on_synapses,
    "OwnRun has a run method": lambda cells: OwnRun(1, "v : 1", name="culprit"),
    "Callback has a before_run": lambda cells: Callback(name="culprit"),
    "'outside', which is not in": lambda cells: connected(group(name="outside"), cells),
    "n is linked to": linked_to_a_monitor,
    "also sums x": two_sums,
    "connect was never called": lambda cells: Synapses(cells, cells, name="culprit"),
    "no common step": lambda cells: group(name="culprit", dt=np.pi * ms),
    "its period": lambda cells: SpikeGeneratorGroup(
        1, [0], [0] * ms, period=1.05 * ms, name="culprit"
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_part_that_cannot_be_copied_is_named(reason):
    cells = group()
    network = Network(cells, REFUSED[reason](cells))
    with pytest.raises(NotImplementedError, match=f"'culprit': .*{reason}.*RateFilter"):
        from_brian(network, output=cells)


def test_a_standalone_device_is_refused(monkeypatch):
    cells, runtime = group(), get_device()
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["brian2.devices.device"], "active_device", CPPStandaloneDevice())
        with pytest.raises(NotImplementedError, match="engine='cpp_standalone'"):
            from_brian(Network(cells), output=cells)
    assert get_device() is runtime


def test_a_state_that_a_circuit_cannot_hold_is_refused():
    cells, generator = group(), SpikeGeneratorGroup(2, [0], [1.3] * ms)
    synapses = connected(generator, cells, on_pre="x += 1")
    synapses.delay = 3 * ms
    network = Network(cells, generator, synapses)
    cells.run_regularly("x = 0", dt=0.7 * ms, name="slow")
    run_in_numpy(network, 1 * ms, {})
    with pytest.raises(NotImplementedError, match=r"'slow'.*between its steps"):
        from_brian(network, output=cells)
    run_in_numpy(network, 0.4 * ms, {})
    synapses.pre.when = "start"
    with pytest.raises(NotImplementedError, match=r"'culprit_pre'.*the last spikes"):
        from_brian(network, output=cells)
    synapses.pre.when, synapses.delay = "synapses", 1 * ms
    with pytest.raises(NotImplementedError, match=r"'culprit'.*delays"):
        from_brian(network, output=cells)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"equations": "dv/dt = -v/tau : 1"}, ValueError, '"tau" could not be resolved.*namespace'),
        ({"equations": "dv/dt = -v : 1"}, DimensionMismatchError, "Inconsistent units"),
        ({"reset": "v = 1*mV"}, DimensionMismatchError, "v = 1"),
        ({"threshold": "v + 1"}, ValueError, "not a boolean"),
        ({"equations": "dv/dt = v**2/ms : 1", "method": "exact"}, ValueError, "linear|solve"),
        ({"equations": "v : 1\nx : 1 (linked)"}, ValueError, "x is not linked"),
    ],
)
def test_a_mistake_in_a_group_gets_brians_message(options, error, message):
    cells = group(**options)
    with pytest.raises(error, match=f"(?s)In 'cells': .*({message})"):
        from_brian(Network(cells), output=cells)


@pytest.mark.parametrize(
    "options", [{"on_pre": "v += 1*mV"}, {"model": "x_post = 1*mV : 1 (summed)"}]
)
def test_wrong_units_in_synapses_are_found(options):
    cells = group()
    with pytest.raises(DimensionMismatchError, match="In 'culprit'"):
        from_brian(Network(cells, connected(cells, cells, **options)), output=cells)


def test_only_objects_that_were_not_copied_are_called_unused():
    def work():
        copied, _ = group(name="copied"), group(name="forgotten")
        from_brian(Network(copied), output=copied)

    with catch_logs() as logs:
        work()
        gc.collect()
    unused = " ".join(message[:30] for _, name, message in logs if "unused" in name)
    assert "'forgotten'" in unused
    assert "'copied'" not in unused


def test_wrong_arguments_name_the_remedy():
    cells = group("dv/dt = (x - v)/tau : 1\nx : 1", namespace={"tau": 5 * ms})
    mute, stranger = NeuronGroup(1, "y : 1", name="mute"), group(name="stranger")
    driven = {"input": (cells, "x")}
    for arguments, message in [
        ({"network": "net"}, "network must be a Brian Network"),
        ({"network": Network()}, "no neurons"),
        ({"input": (cells, "v")}, "differential equation. These can be driven: tau, x"),
        ({"input": (cells, "z")}, "These can be driven: tau, x"),
        ({"input": cells}, "input must be"),
        ({"input": (stranger, "x")}, "input names 'stranger'"),
        ({"input": (mute, "y")}, "Pass input_scale"),
        ({"output": stranger}, "output names 'stranger'"),
        ({"output": []}, "output names"),
        ({"output": mute}, "no threshold"),
        ({"output": (cells, "z")}, "variable in output must be one of 'v', 'x'"),
        ({"output": [cells, cells[1:]]}, "twice"),
        ({"sample_duration": 0.25 * ms}, "whole number of time steps"),
        ({"filter_stages": 0}, "filter_stages"),
        ({"engine": "fast"}, "engine must be one of"),
        ({"namespace": [1]}, "namespace must be a dict"),
        ({"input_scale": 1}, "need input="),
        (driven | {"input_scale": 1 * mV}, "input_scale must be numbers with no units"),
        (driven | {"input_scale": [1, 2]}, "single finite value"),
        (driven | {"input_weights": [1, 2]}, "each of the 4 neurons"),
        (driven | {"input_weights": [1, 2, 3, 4], "input_scale": 1}, "either"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            from_brian(**{"network": Network(cells, mute), "output": cells} | arguments)


def test_a_variable_that_would_be_taken_for_a_spikes_timing():
    cells = NeuronGroup(2, "v : 1\nspike_offset : 1", threshold="v > 1", reset="v = 0")
    with pytest.raises(ValueError, match=r"spike_offset.*Rename"):
        from_brian(Network(cells), output=cells)


def test_an_input_that_the_cells_would_never_see():
    cells = NeuronGroup(2, "v : 1\ngain : 1", threshold="v > 1", reset="v = 0")
    cells.run_regularly("gain *= 0.5")
    with pytest.raises(ValueError, match=r"'gain'.*Add a parameter"):
        from_brian(Network(cells), input=(cells, "gain"), output=cells, input_scale=1)


def test_a_wrong_input_is_named_briefly():
    cells, others = group(), group(name="others")
    network = Network(cells, others)
    with pytest.raises(TypeError, match=r"only one group.*linked_var"):
        from_brian(network, input=[(cells, "x"), (others, "x")], output=cells)
    with pytest.raises(TypeError, match=r"not a VariableView\.$"):
        from_brian(network, input=cells.x, output=cells)
