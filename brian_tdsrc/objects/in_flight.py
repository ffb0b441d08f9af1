"""Spikes that are still on their way when a circuit starts from rest."""

from typing import Any

import numpy as np
from brian2 import get_device
from scipy import sparse

from ..brian_internals import queue_synapses
from ..spiking.circuit import Circuit, Pathway, Projection


def queue_in_flight(circuit: Circuit, projection: Projection, pathway: Pathway, made: Any) -> None:
    """Put the spikes of `pathway` into the queue of the Brian pathway that was `made` from it."""
    steps, cells = pathway.in_flight
    if not len(steps):
        return
    population = circuit.populations[projection.span(pathway.side).population]
    places = projection.cells(pathway.side), np.arange(projection.size)
    shape = population.size, projection.size
    spikes, synapses = sparse.csr_array((np.ones(shape[1]), places), shape)[cells].nonzero()
    delays = np.broadcast_to(circuit.delay_steps(projection, pathway), projection.size)
    arrivals = steps[spikes] + delays[synapses]
    if not (waiting := arrivals >= 0).any():
        return
    if type(get_device()).__module__.startswith("brian2cuda"):
        raise NotImplementedError(
            f"{projection.name} has spikes on their way to its synapses, and brian2cuda cannot "
            "start with those. Import the network before it runs, or use another engine."
        )
    queue_synapses(made, arrivals[waiting] // population.every, synapses[waiting])
