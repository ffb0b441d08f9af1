"""Legal networks that a quick path could get wrong, against Brian's own run."""

import numpy as np
import pytest
from brian2 import (
    Network,
    NeuronGroup,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    linked_var,
    ms,
)
from numpy.testing import assert_allclose, assert_array_equal
from random_networks import in_numpy

from brian_tdsrc import from_brian

NAMES = {"dt_1": 10 * ms, "delay_pre": 3 * ms}  # as the engine might name its own arrays


@pytest.mark.slow
@in_numpy()
def test_ties_names_and_postsynaptic_sums():
    volley = SpikeGeneratorGroup(10, [*range(10), 0], [*[1] * 10, 3] * ms)
    equations = "v : 1\ncount : 1\nwaited : 1\ndy/dt = (1 - y)/dt_1 : 1"
    cells = NeuronGroup(8, equations, "euler", threshold="v >= 1", reset="v = 0")
    cells.v, cells.y = [0] * 6 + [0.5, 0.7], np.arange(8)
    # Ten additions of 0.1 fall short of 1, so most cells wait for the eleventh.
    on_pre = {"pre": "v += 0.1", "late": "waited += (delay + 100*delay_pre)/ms"}
    synapses = Synapses(volley, cells, on_pre=on_pre, on_post="count_post += 1")
    synapses.connect()
    synapses.late.delay = np.arange(80) % 3 * ms
    readers = NeuronGroup(2, "far : 1 (linked)\nplace : integer\nseen : 1")
    readers.place = [-1, 2]
    readers.far = linked_var(cells, "y", index="place")
    readers.run_regularly("seen = far")
    network = Network(volley, cells, synapses, readers)
    output = [(cells, name) for name in ("count", "waited", "y")] + [(readers, "seen")]
    reservoir = from_brian(network, output=output, sample_duration=6 * ms, namespace=NAMES)
    ours, monitor = reservoir.simulate(duration=6 * ms), SpikeMonitor(cells)
    network.add(monitor)
    network.run(6 * ms, namespace=NAMES)
    assert (monitor.t[monitor.i < 6] > 3 * ms).all() and monitor.num_spikes == 8
    assert_array_equal(ours.spike_indices[ours.spike_indices < 8], monitor.i)
    assert_allclose(ours.spike_times[ours.spike_indices < 8], monitor.t_)
    assert_allclose(ours.rates[0], np.concatenate([group.state(name)[:] for group, name in output]))
