"""A copied circuit, assembled and run by Brian, against the user's network run by Brian."""

import numpy as np
import pytest
from brian2 import (
    Clock,
    Hz,
    Network,
    NeuronGroup,
    PoissonGroup,
    PoissonInput,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    collect,
    defaultclock,
    linked_var,
    ms,
    mV,
    rk4,
    second,
    start_scope,
)
from random_networks import random_network, run_in_numpy

from brian_tdsrc import RateFilter
from brian_tdsrc.importing import copy_network
from brian_tdsrc.objects.assembly import Assembly
from brian_tdsrc.spiking.circuit import Binomial


def assert_same_future(network, circuit, namespace, duration=30 * ms):
    """Run both, and return the number of spikes."""
    assembly = Assembly(circuit, "twin", Clock(circuit.dt * second)).make().fill()
    pairs = [(network[m.name], g) for m, g in zip(circuit.groups, assembly.groups, strict=True)]
    firing = [pair for pair, cells in zip(pairs, circuit.populations, strict=False) if cells.fires]
    monitors = [[SpikeMonitor(group, when="after_end") for group in pair] for pair in firing]
    start = float(network.t)
    network.add(theirs for theirs, _ in monitors)
    run_in_numpy(network, duration, namespace)
    run_in_numpy(Network(assembly.objects, [ours for _, ours in monitors]), duration, {})
    for theirs, ours in monitors:
        np.testing.assert_array_equal(ours.i[:], theirs.i[:])
        plays = isinstance(ours.source, SpikeGeneratorGroup)  # which counts from rest
        lag = start - (0 if plays else circuit.first_step * circuit.dt)
        np.testing.assert_allclose(ours.t_[:], theirs.t_[:] - lag, atol=1e-12)
    for (theirs, ours), model in zip(pairs, circuit.groups, strict=True):
        for name in set(model.values) & set(theirs.variables) - {"lastspike", "lastupdate"}:
            expected = theirs.variables[name].get_value()
            np.testing.assert_allclose(
                ours.variables[name].get_value(), expected, rtol=1e-8, atol=1e-14, err_msg=name
            )
    return sum(ours.num_spikes for _, ours in monitors)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in range(1, 8))]
)
def test_a_random_network_and_its_copy_have_the_same_future(seed):
    made = random_network(seed)
    circuit = copy_network(made.network, made.input, made.output, made.namespace)
    assert assert_same_future(made.network, circuit, made.namespace) > 5


def pacemakers(n=4, equations="", **options):
    cells = NeuronGroup(
        n,
        "dv/dt = (2 - v)/(5*ms) : 1\n" + equations,
        threshold="v > 1",
        reset="v = 0",
        **{"method": "euler"} | options,
    )
    cells.v = np.linspace(0, 0.9, n)
    return cells


def test_the_network_its_clock_and_numpys_generator_are_left_alone():
    made = random_network(1, noise=True)
    states = made.network.get_states(units=False)
    before = np.random.get_state()[1].copy(), defaultclock.t_[:], defaultclock.dt_  # noqa: NPY002
    circuit = copy_network(made.network, made.input, made.output, made.namespace)
    np.testing.assert_equal(made.network.get_states(units=False), states)
    after = np.random.get_state()[1], defaultclock.t_[:], defaultclock.dt_  # noqa: NPY002
    np.testing.assert_equal(after, before)
    made.network["cells0"].v_ = 7
    assert (circuit.populations[0].values["v"] != 7).all()


def test_the_text_depends_on_no_name_and_no_value():
    def texts(rate, weight, pause):
        cells = pacemakers(refractory=pause)
        network = Network(cells, PoissonInput(cells[1:], "v", 10, rate, weight))
        (copy,) = copy_network(network, None, cells, {}).populations
        return (copy.equations, copy.refractory, copy.operations, copy.slots), copy.constants

    (first, _), (other, constants) = texts(5 * Hz, 0.1, 2 * ms), texts(20 * Hz, 0.3, 3 * ms)
    assert first == other
    assert constants.pop("poisson_input") == Binomial(10, pytest.approx(20 * 1e-4))
    assert constants == {"poisson_weight": 0.3, "refractory_period": 3 * ms}


def test_a_constant_comes_from_its_group_first_and_only_if_it_is_used():
    cells = NeuronGroup(2, "x = a + b : volt  # not c", namespace={"a": 1 * mV})
    cells.run_regularly("c = 1")
    given = {"a": 2 * mV, "b": 3 * mV, "c": 4, "x": 5}
    circuit = copy_network(Network(cells), None, (cells, "x"), given)
    assert circuit.populations[0].constants == {"a": 1 * mV, "b": 3 * mV}


def test_collected_objects_keep_their_time_and_their_spikes_in_flight():
    start_scope()
    cells = pacemakers(equations="wave = sin(t/ms) : 1")
    synapses = Synapses(cells, cells, on_pre="v += 0.1*wave", delay=4 * ms)
    synapses.connect(i=[0, 1, 2, 3], j=[1, 2, 3, 0])
    monitor = SpikeMonitor(cells)
    network = Network(collect())
    run_in_numpy(network, 10 * ms, {})
    circuit = copy_network(collect(), None, cells, {})
    assert circuit.first_step == 100
    steps = np.rint(monitor.t_[:] / 1e-4) - 100
    recent = steps >= -40
    np.testing.assert_equal(
        tuple(circuit.projections[0].pathways["pre"].in_flight),
        (steps[recent], monitor.i[:][recent]),
    )
    assert assert_same_future(network, circuit, {}) > 20


def test_a_network_that_never_tells_the_time_starts_from_step_zero():
    cells = pacemakers(refractory=3 * ms)
    run_in_numpy(network := Network(cells), 7 * ms, {})
    circuit = copy_network(network, None, cells, {})
    assert circuit.first_step == 0
    np.testing.assert_allclose(circuit.populations[0].values["lastspike"], cells.lastspike_ - 0.007)


def test_the_step_is_common_to_the_clocks_that_matter():
    slow, slower = pacemakers(dt=0.4 * ms), pacemakers(dt=0.6 * ms)
    synapses = Synapses(slow, slower, on_pre="v += 0.1", delay=1 * ms)  # on the default clock
    synapses.connect(j="i")
    network = Network(slow, slower, synapses, SpikeMonitor(slow))
    circuit = copy_network(network, None, slow, {})
    assert circuit.dt == pytest.approx(0.2e-3, rel=1e-12)
    assert assert_same_future(network, circuit, {}) > 20


def test_unusual_links_methods_and_types_are_copied():
    class Cells(NeuronGroup):
        """A subclass that only saves typing."""

    source = pacemakers(6, "ramp = t/second + i : 1", method=rk4)
    cells = Cells(4, "x : 1 (linked)\ny : 1 (linked)\nsingle : 1\ntotal : 1", dtype=np.float32)
    end, middle = source[2:], source[1:5]
    cells.x, cells.y = linked_var(end, "v"), linked_var(middle, "ramp")
    cells.single = [0.5, 1, 2, 4]
    synapses = Synapses(source, cells, "z : 1 (linked)\ntotal_post = z + single : 1 (summed)")
    synapses.connect(i=range(6), j=[0, 0, 1, 2, 3, 3])
    synapses.z = linked_var(source, "v")
    cells.run_regularly("single += x + y", dt=10 * ms)
    network = Network(source, cells, synapses)
    circuit = copy_network(network, None, source, {})
    assembly = Assembly(circuit, "twin", Clock(0.1 * ms)).make().fill()
    twin = assembly.groups[[group.name for group in circuit.groups].index(cells.name)]
    run_in_numpy(network, 25 * ms, {})
    run_in_numpy(Network(assembly.objects), 25 * ms, {})
    assert twin.single.dtype == np.float64
    np.testing.assert_allclose([twin.single, twin.total], [cells.single, cells.total], rtol=1e-6)


def test_monitors_and_rate_filters_are_ignored():
    cells = pacemakers()
    network = Network(cells, SpikeMonitor(cells), RateFilter(cells, tau=5 * ms, dt=1 * ms))
    assert len(copy_network(network, None, cells, {}).groups) == 1


def test_poisson_sources_keep_their_rates():
    poisson, counter = PoissonGroup(200, "i*2*Hz"), NeuronGroup(200, "n : 1")
    network = Network(poisson, counter, PoissonInput(counter[100:], "n", 20, 100 * Hz, 0.5))
    circuit = copy_network(network, None, poisson, {})
    assembly = Assembly(circuit, "twin", Clock(0.1 * ms)).make().fill()
    counts, cells = assembly.groups
    monitor = SpikeMonitor(cells)
    np.random.seed(0)  # noqa: NPY002
    run_in_numpy(Network(assembly.objects, monitor), 100 * ms, {})
    assert monitor.count[100:].mean() == pytest.approx(29.9, rel=0.08)
    assert not counts.n[:100].any()
    assert counts.n[100:].mean() == pytest.approx(100, rel=0.03)
