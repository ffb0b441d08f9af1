"""Imported networks on Brian's engines, against the user's own network."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import SpikeMonitor
from brian_support import summed_kernels
from random_networks import CYCLE, random_network, run_in_numpy

from brian_tdsrc.engines.brian import BrianSimulation
from brian_tdsrc.importing import copy_network

N_SAMPLES = 8
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("engine", "seed"),
    [
        *(("runtime", seed) for seed in range(40, 41)),
        *(pytest.param("runtime", seed, marks=SLOW) for seed in range(41, 46)),
        *(pytest.param("cpp_standalone", seed, marks=SLOW) for seed in range(40, 43)),
    ],
)
def test_a_random_network_goes_on_as_it_would_have(engine, seed):
    network, namespace, driven, outputs, *_ = random_network(seed)
    circuit = copy_network(network, driven, outputs, namespace)
    steps = round(float(CYCLE) / circuit.dt)
    circuit = replace(circuit, steps_per_sample=steps, filter_tau=0.004, filter_stages=2)
    simulation = BrianSimulation(circuit, [0], 1, engine)
    got = simulation.run(np.zeros((N_SAMPLES, 1)), record=["features", "spikes"])

    start, ends = network.t_, np.arange(1, N_SAMPLES + 1) * float(CYCLE)
    groups = [output[0] if isinstance(output, tuple) else output for output in outputs]
    monitors = [SpikeMonitor(group, when="after_end") for group in groups]
    network.add(monitors)
    run_in_numpy(network, N_SAMPLES * CYCLE, namespace)
    assert len(got.spike_indices) == sum(monitor.num_spikes for monitor in monitors) > 0
    for output, monitor, first in zip(outputs, monitors, circuit.first_features, strict=True):
        size, times = len(monitor.source), monitor.t_[:] - start
        chosen = (first <= got.spike_indices) & (got.spike_indices < first + size)
        np.testing.assert_array_equal(got.spike_indices[chosen] - first, monitor.i[:])
        np.testing.assert_allclose(got.spike_times[chosen], times, atol=1e-12)
        features = got.features[:, first : first + size]
        if isinstance(output, tuple):
            values = (
                output[0].state(output[1], use_units=False).get_item("True", namespace=namespace)
            )
            np.testing.assert_allclose(features[-1], values, rtol=1e-8, atol=1e-14)
        else:
            rates = summed_kernels(monitor.i[:], times, ends, size, 0.004, 2)
            np.testing.assert_allclose(features, rates, atol=1e-8)
