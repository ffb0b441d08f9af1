"""The exact rate filter, whose levels are held as ``[stage, cell]`` for the end of each sample."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ...spiking.chains import chains_of
from ...spiking.circuit import Circuit
from ...spiking.rates import kernel
from .access import load, store
from .compiler import Counts, Matrix, Real, Vector, helper
from .functions import exp, flushed
from .lanes import WIDTH
from .spike_queue import Queue


class Filter(NamedTuple):
    """Its constants, in seconds, for each stage of each of its chains."""

    sample_duration: Real
    stages: Counts  # the place in its own chain
    taus: Vector
    weights: Vector
    carry: Vector  # the share of the chain's first stage that has reached this one after a sample

    @classmethod
    def of(cls, circuit: Circuit) -> Filter:
        rows = [
            (stage, tau, weight, kernel(np.array(circuit.sample_duration / tau), stage))
            for tau, weights in chains_of(circuit.filter_taus)
            for stage, weight in enumerate(weights)
        ]
        return cls(circuit.sample_duration, *map(np.array, zip(*rows, strict=True)))


@helper
def decay(rate_filter: Filter, levels: Matrix) -> None:
    """Move the levels on by one sample, as if it held no spikes."""
    (n_stages, row), carry = levels.shape, rate_filter.carry
    for stage in range(n_stages - 1, -1, -1):
        first = stage - rate_filter.stages[stage]
        for cell in range(0, row, WIDTH):
            total = load(levels, stage * row + cell) * carry[first]
            for k in range(1, stage - first + 1):
                total = total + load(levels, (stage - k) * row + cell) * carry[first + k]
            store(levels, stage * row + cell, flushed(total))


@helper
def absorb(rate_filter: Filter, levels: Matrix, queue: Queue, n_spikes: int) -> None:
    """Add what the queued spikes will have left in each stage when the sample ends."""
    cells, times, ages, responses = queue
    for stage in range(len(levels)):
        place, per_tau = rate_filter.stages[stage], 1 / rate_filter.taus[stage]
        for k in range(0, 0 if place else n_spikes, WIDTH):
            age = (rate_filter.sample_duration - load(times, k)) * per_tau
            store(ages, k, age)
            store(responses, k, exp(-age) * per_tau)
        for k in range(0, n_spikes if place else 0, WIDTH):
            store(responses, k, load(responses, k) * load(ages, k) * (1 / place))
        for spike in range(uint64(n_spikes)):
            levels[stage, uint64(cells[spike])] += responses[spike]


@helper
def read_rates(rate_filter: Filter, levels: Matrix, rates: Vector) -> None:
    for cell in range(uint64(len(rates))):
        rates[cell] = 0.0
    for stage in range(len(levels)):
        weight = rate_filter.weights[stage]
        for cell in range(uint64(len(rates) if weight else 0)):
            rates[cell] += weight * levels[stage, cell]
