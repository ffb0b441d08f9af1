"""A copied circuit, assembled and run by Brian, against the user's network run by Brian."""

import numpy as np
import pytest
from brian2 import Clock, Network, SpikeGeneratorGroup, SpikeMonitor, ms, second
from random_networks import random_network, run_in_numpy

from brian_tdsrc.importing import copy_network
from brian_tdsrc.objects.assembly import Assembly


def queue_spikes_in_flight(circuit, assembly):
    for k, projection in enumerate(circuit.projections, len(circuit.populations)):
        for name, pathway in projection.pathways.items():
            delays = np.broadcast_to(circuit.delay_steps(projection, pathway), projection.size)
            every = circuit.populations[projection.span(pathway.side).population].every
            queue = [[] for _ in range(delays.max(initial=0) // every + 1)]
            for step, cell in zip(*pathway.in_flight, strict=True):
                is_due = (projection.cells(pathway.side) == cell) & (step + delays >= 0)
                for synapse in np.flatnonzero(is_due):
                    queue[(step + delays[synapse]) // every].append(synapse)
            if len(pathway.in_flight.steps):
                assembly.runners[k, f"pathway {name}"].queue._restore_from_full_state((0, queue))


def assert_same_future(network, circuit, namespace, duration=30 * ms):
    """Run both, and return the number of spikes."""
    assembly = Assembly(circuit, "twin", Clock(circuit.dt * second)).make().fill()
    queue_spikes_in_flight(circuit, assembly)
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
    "seed", [*range(3), *(pytest.param(k, marks=pytest.mark.slow) for k in range(3, 40))]
)
def test_a_random_network_and_its_copy_have_the_same_future(seed):
    made = random_network(seed)
    circuit = copy_network(made.network, made.input, made.output, made.namespace)
    assert assert_same_future(made.network, circuit, made.namespace) > 5
