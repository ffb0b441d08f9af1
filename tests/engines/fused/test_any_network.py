"""Random networks on the fused engine, against the same networks run by Brian."""

import pickle

import numpy as np
import pytest
from brian2 import SpikeMonitor, Subgroup, second
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from random_networks import circuit_of, random_network, run_in_numpy

from brian_tdsrc.engines.brian import BrianSimulation
from brian_tdsrc.engines.fused import spiking, team
from brian_tdsrc.engines.fused.spiking import SpikingSimulation

N_SAMPLES, NO_WINDOW = 12, np.zeros(1, int)
INPUTS = np.random.default_rng(0).normal(size=(N_SAMPLES, 1))


def assert_close(ours, theirs, name):
    assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max(initial=0), err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_fused_equals_brian(seed):
    made = random_network(seed)
    circuit = circuit_of(made)

    # With an input, against the runtime engine. Recording the subexpression `tilt` takes another
    # kernel, so the first networks leave it out, and share theirs with the tests of C and the GPU.
    record = ["features", "spikes", "v"] + ["tilt"] * (seed >= 3)
    ours = SpikingSimulation(circuit, NO_WINDOW, 1).run(INPUTS, record=record)
    theirs = BrianSimulation(circuit, [0], 1, "runtime").run(INPUTS, record=record)
    assert_array_equal(ours.spike_indices, theirs.spike_indices)
    assert_close(ours.features, theirs.features, "features")
    for name, values in theirs.variables.items():
        assert_close(ours.variables[name], values, name)

    # With none, against the user's own objects.
    simulation = SpikingSimulation(circuit, NO_WINDOW, 1)
    run, start = simulation.run(0 * INPUTS, record=record), float(made.network.t)
    first = made.output[0]
    monitor = SpikeMonitor(first.source if isinstance(first, Subgroup) else first, when="after_end")
    made.network.add(monitor)
    run_in_numpy(made.network, N_SAMPLES * circuit.sample_duration * second, made.namespace)
    seen, own = (
        (monitor.i >= first.start) & (monitor.i < first.stop),
        run.spike_indices < len(first),
    )
    assert seen.sum() > 5
    assert_array_equal(run.spike_indices[own] + first.start, monitor.i[seen])
    assert_allclose(run.spike_times[own], monitor.t_[seen] - start, atol=1e-12)
    for label, values in simulation.get_state()["variables"].items():
        group, name = label.split(".")
        variables = made.network[circuit.groups[int(group)].name].variables
        if name in variables and name not in ("lastspike", "lastupdate"):
            assert_close(values, variables[name].get_value() * 1.0, label)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_neither_threads_nor_pieces_nor_saving_change_a_noisy_run(seed, monkeypatch):
    circuit, record = circuit_of(random_network(seed, noise=True, scale=20)), ["features", "spikes"]
    monkeypatch.setattr(spiking, "_WORK_FOR_A_WORKER", 1)
    monkeypatch.setattr(spiking, "usable_cores", lambda: 1)
    alone = SpikingSimulation(circuit, NO_WINDOW, 1)
    expected = alone.run(INPUTS, record=[*record, "v"])
    assert len(expected.spike_times) > 100

    monkeypatch.setattr(team.Foreman, "run", lambda _, work, *__: team.together(work, 2 + seed % 2))
    shared = SpikingSimulation(circuit, NO_WINDOW, 1)
    assert_equal(vars(shared.run(INPUTS, record=[*record, "v"])), vars(expected))
    assert_equal(shared.get_state(), alone.get_state())

    first, second = (SpikingSimulation(circuit, NO_WINDOW, 1) for _ in range(2))
    first.run(INPUTS[:5])
    second.set_state(first.get_state())
    for twin in (second, pickle.loads(pickle.dumps(first))):
        assert_array_equal(twin.run(INPUTS[5:], record=record).features, expected.features[5:])
