from dataclasses import replace

import numpy as np
import pytest
from brian2 import (
    Hz,
    Network,
    SpikeGeneratorGroup,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    TimedArray,
    linked_var,
    ms,
    pA,
    run,
)
from brian_support import izhikevich_spikes, random_readout, small_circuit, summed_kernels

from brian_tdsrc.objects.readout_group import ReadoutGroup
from brian_tdsrc.objects.reservoir_group import ReservoirGroup


def test_magic_run_matches_an_independent_integration():
    circuit, inputs = small_circuit(width=2), np.random.default_rng(0).normal(size=(10, 2))
    reservoir = ReservoirGroup(circuit, inputs)
    spikes = SpikeMonitor(reservoir)
    run(100 * ms)
    indices, steps = izhikevich_spikes(circuit, inputs)
    np.testing.assert_array_equal(spikes.i, indices)
    np.testing.assert_allclose(spikes.t_[:], steps * circuit.dt)
    expected = summed_kernels(indices, steps * circuit.dt, np.arange(1, 11) / 100, 12, 0.008, 3)
    np.testing.assert_allclose(reservoir.rate_filter.rates / Hz, expected, atol=1e-9)


@pytest.mark.parametrize("pulse", [[0, 1, 0], TimedArray([0, 0, 1, 1, 0], dt=2.5 * ms)])
def test_a_pulse_drives_exactly_its_own_sample(pulse):
    circuit = small_circuit(steps=10)
    reservoir = ReservoirGroup(circuit, pulse)
    monitor = StateMonitor(reservoir, "I_in", 0)
    Network({"held": reservoir, "in": [monitor]}).run(15 * ms)
    expected = circuit.drive.bias[0] + circuit.drive.weights[0, 0] * np.repeat([0, 1, 0], 10)
    np.testing.assert_allclose(monitor.I_in_[0], expected)


def test_a_users_synapses_drive_a_slice():
    reservoir = ReservoirGroup(replace(small_circuit(), drive=None))
    source = SpikeGeneratorGroup(1, [0], [10] * ms, clock=reservoir.clock)
    synapses = Synapses(source, reservoir[3:5], on_pre="s += 40*nS", clock=reservoir.clock)
    synapses.connect()
    spikes = SpikeMonitor(reservoir)
    Network(reservoir, source, synapses, spikes).run(20 * ms)
    assert set(spikes.i) == {3, 4} and spikes.t[0] > 10 * ms


def test_a_snapshot_with_spikes_in_flight_restores_even_from_a_file(tmp_path):
    def closed_loop():
        reservoir = ReservoirGroup(small_circuit(max_delay=30), name="cells")
        loop = ReadoutGroup(random_readout(12), reservoir.rate_filter, name="loop")
        reservoir.drive(linked_var(loop, "y"))
        return Network(reservoir, loop), reservoir.rate_filter

    network, rates = closed_loop()
    network.run(50 * ms)
    network.store()
    network.store(filename=tmp_path / "state")
    network.run(50 * ms)
    first = rates.rates
    network.restore()
    np.testing.assert_array_equal(rates.rates / Hz, first[:5] / Hz)
    network.run(50 * ms)
    np.testing.assert_array_equal(rates.rates / Hz, first / Hz)

    other, rates = closed_loop()
    other.restore(filename=tmp_path / "state")
    other.run(50 * ms)
    np.testing.assert_array_equal(rates.rates / Hz, first / Hz)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": np.zeros((5, 3))}, "inputs has 3 channels, but 1 are needed"),
        ({"inputs": [1, 2] * pA}, "must be plain numbers"),
        ({"dt": 0.1 * ms}, "Use that time step"),
        ({"input_delays": [0, 1]}, "input_delays must list"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ReservoirGroup(small_circuit(), **options)


def test_there_is_one_input():
    with pytest.raises(ValueError, match="already has its input"):
        ReservoirGroup(small_circuit(), [0, 1]).drive([1, 0])
