"""A circuit with every kind of part, against the same network written directly in Brian."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from brian2 import Hz, Network, StateMonitor, ms, prefs, run, start_scope
from brian_support import build_quickly_and_run, random_readout
from mixed_network import DT, INPUTS, STEPS, mixed_reference, without_spikes_in_flight
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import ReservoirGroup
from brian_tdsrc.engines.brian import BrianSimulation
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.engines.probes import Probe
from brian_tdsrc.readout.predictor import Predictor
from brian_tdsrc.spiking.circuit import (
    Circuit,
    Events,
    Operation,
    Output,
    Population,
    Projection,
    Span,
)

ENGINES = ["runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]
TIMING = {"dt": DT, "steps_per_sample": STEPS, "filter_tau": 0.004, "filter_stages": 2}


@pytest.fixture(scope="module")
def reference():
    return mixed_reference()


def part_of(spikes, start, stop):
    chosen = (start <= spikes.steps) & (spikes.steps < stop)
    return Events(spikes.steps[chosen] - start, spikes.cells[chosen])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mixed_circuit_in_two_pieces_equals_plain_brian(engine, reference):
    circuit, cut = reference.circuit, 3
    readout = random_readout(circuit.n_features, n_inputs=2)
    taps = [Probe("cells.v", [7, 0], 5), Probe("cells.felt", every=5), Probe("plastic.w", [1], 5)]
    record = ["features", "spikes", *taps, Probe("v", [4, 1, 0], 5)]
    first, later = (BrianSimulation(circuit, [0], 3, engine) for _ in range(2))
    one = first.run(INPUTS[:cut], Predictor(readout), record=record, spikes=reference.given)
    later.set_state(first.get_state())
    rest = part_of(reference.given, cut * STEPS, np.inf)
    two = later.run(INPUTS[cut:], Predictor(readout), record=record, spikes=rest)

    assert_allclose(np.vstack([one.features, two.features]), reference.features, atol=1e-9)
    outputs = readout.evaluate(reference.features, INPUTS)
    assert_allclose(np.vstack([one.outputs, two.outputs]), outputs, atol=1e-9)
    for got, start, stop in [(one, 0, cut * STEPS), (two, cut * STEPS, np.inf)]:
        expected = part_of(reference.spikes, start, stop)
        assert_array_equal(got.spike_indices, expected.cells)
        assert_allclose(got.spike_times, expected.steps * DT, atol=1e-12)
    states = {name: rows[::5] for name, rows in reference.states.items()}
    for name, expected in {
        "cells.v": states["v"][:, [7, 0]],
        "cells.felt": states["felt"],
        "plastic.w": states["w"][:, [1]],
        "v": np.column_stack([states["slow_v"][:, 0], states["v"][:, [5, 4]]]),
    }.items():
        got = np.vstack([one.variables[name], two.variables[name]])
        assert_allclose(got, expected, atol=1e-10)
    assert_allclose(later.recent(Predictor(readout))[1], reference.features[-3:], atol=1e-9)


def test_the_comparison_depends_on_spikes_in_flight_and_on_the_time_at_rest(reference):
    circuit = reference.circuit
    for changed in [replace(circuit, first_step=0), without_spikes_in_flight(circuit)]:
        simulation = BrianSimulation(changed, [0], 1, "runtime")
        got = simulation.run(INPUTS[:2], record=["features"], spikes=reference.given).features
        assert abs(got - reference.features[:2]).max() > 1e-3


def test_a_mixed_circuit_is_one_group_in_a_magic_network(reference, monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    start_scope()
    group = ReservoirGroup(reference.circuit, INPUTS)
    group.parts["given"].set_spikes(reference.given.cells, reference.given.steps * 0.5 * ms)
    weights = StateMonitor(group.parts["plastic"], "w", True, when="before_start", order=99)
    run(len(INPUTS) * STEPS * 0.5 * ms)
    assert group.parts["cells"] is group and group.synapses[0] is group.parts["plastic"]
    assert_allclose(group.rate_filter.features, reference.features, atol=1e-9)
    assert_allclose(weights.w.T, reference.states["w"], atol=1e-10)
    with pytest.raises(ValueError, match="Use features"):
        group.rate_filter.rates  # noqa: B018
    with pytest.raises(AttributeError, match="state"):
        group.drive = 1
    level = 3
    group.total = "level * i"
    assert group.total[2] == 2 * level


@pytest.mark.slow
def test_a_mixed_circuit_runs_on_the_users_standalone_device_in_threads(reference, tmp_path):
    with private_device("cpp_standalone", DT) as device:
        prefs.devices.cpp_standalone.openmp_threads = 2
        group = ReservoirGroup(reference.circuit, INPUTS)
        group.parts["given"].set_spikes(reference.given.cells, reference.given.steps * 0.5 * ms)
        Network(group).run(len(INPUTS) * STEPS * 0.5 * ms, namespace={})
        build_quickly_and_run(device, tmp_path)
        assert_allclose(group.rate_filter.features, reference.features, atol=1e-8)


@pytest.mark.slow
def test_generated_code_is_the_same_in_every_process(tmp_path):
    script = """
import sys, pathlib, mixed_network
from brian_tdsrc.engines.brian import build, network, standalone
from brian_tdsrc.engines.probes import Probe, taps_in
circuit = mixed_network.mixed_reference().circuit
taps = tuple(taps_in([Probe("cells.felt", every=5), "plastic.w"], circuit))
blueprint = network.Blueprint((0,), None, None, ("features", "spikes"), taps)
standalone._generate(pathlib.Path(sys.argv[1]), "cpp_standalone", circuit, blueprint)
print(build.digest_of(pathlib.Path(sys.argv[1]), ""))
"""
    paths = os.pathsep.join(sys.path)
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", script, tmp_path / seed],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": paths},
        )
        for seed in "12"
    }
    assert len(digests) == 1
    sources = [file for file in Path(tmp_path, "1").rglob("*") if file.is_file()]
    assert not any(b"plastic" in file.read_bytes() or "plastic" in file.name for file in sources)


def test_spikes_alone_can_be_input_and_output():
    given = Population(name="given", size=2, spikes=Events(np.array([1]), np.array([1])))
    outputs = (Output(Span(0, 0, 2)),)
    circuit = Circuit(populations=(given,), spike_input=0, outputs=outputs, **TIMING)
    simulation, weights = BrianSimulation(circuit, [0], 3, "runtime"), random_readout(2)
    spikes = Events(np.array([2]), np.array([0]))
    got = simulation.run(np.empty((2, 0)), Predictor(weights), record=["features"], spikes=spikes)
    age = (np.array([1, 2]) * STEPS - 2) * DT / 0.004
    assert_allclose(got.features.T, [age * np.exp(-age) / 0.004, [0, 0]])
    assert_allclose(got.outputs, weights.evaluate(got.features, np.empty((2, 0))))
    with pytest.raises(ValueError, match="2 input cells"):
        simulation.set_state({"fed": np.empty((1, 0)), "fed_spikes": np.array([[0], [2]])})
    with pytest.raises(TypeError, match="takes no signal"):
        ReservoirGroup(circuit, [1, 2])

    with private_device("runtime", DT):
        group = ReservoirGroup(circuit)
        Network(group).run(STEPS * 0.5 * ms)
    assert (group.rate_filter.rates / Hz > 0).tolist() == [[False, True]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_synapse_that_blows_up_is_refused():
    cells, one = Population(name="cells", size=1, equations="v : 1"), Span(0, 0, 1)
    ends = {"source": one, "target": one, "pre": np.array([0]), "post": np.array([0])}
    growing = "dw/dt = 1e100 * (1 + w) / ms : 1 (clock-driven)"
    synapse = Projection(name="synapse", equations=growing, method="euler", **ends)
    parts = {"populations": (cells,), "projections": (synapse,), "outputs": (Output(one, "v"),)}
    with pytest.raises(FloatingPointError, match="blew up"):
        BrianSimulation(Circuit(**parts, **TIMING), [0], 1, "runtime").run(np.empty((1, 0)))


def test_what_brians_monitors_cannot_record_is_refused_by_name():
    cells, one = Population(name="cells", size=1, equations="v : 1"), Span(0, 0, 1)
    ends = {"source": one, "target": one, "pre": np.array([0]), "post": np.array([0])}
    synapse = Projection(name="gap", equations="felt = v_pre - v_post : 1", **ends)
    parts = {"populations": (cells,), "projections": (synapse,), "outputs": (Output(one, "v"),)}
    simulation = BrianSimulation(Circuit(**parts, **TIMING), [0], 1, "runtime")
    with pytest.raises(NotImplementedError, match=r"'gap\.felt'.*engine='fused'"):
        simulation.run(np.empty((1, 0)), record=["gap.felt"])


@pytest.mark.slow
def test_slow_clocks_stay_on_their_steps_for_two_minutes():
    counter = Population(
        name="counter",
        size=1,
        equations="steps : 1\nlate : 1",
        operations=(Operation("steps += 1"), Operation("late += int(steps % 35 != 1)", 35)),
    )
    outputs = (Output(Span(0, 0, 1), "steps"), Output(Span(0, 0, 1), "late"))
    circuit = Circuit(populations=(counter,), outputs=outputs, **TIMING | {"steps_per_sample": 33})
    simulation = BrianSimulation(circuit, [0], 1, "cpp_standalone")
    steps, late = simulation.run(np.empty((8000, 0)), record=["features"]).features.T
    assert_array_equal(steps, 33 * np.arange(1, 8001))
    assert not late.any()
