"""The exact rate filter, whose levels are held as ``[stage, cell]`` for the end of each sample."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ...spiking.circuit import Circuit
from .access import load, store
from .compiler import Matrix, Real, Vector, helper
from .functions import exp, flushed
from .lanes import WIDTH
from .spike_queue import Queue


class Filter(NamedTuple):
    """Its constants, in seconds."""

    tau: Real
    sample_duration: Real
    carry: Vector  # the share of a stage that has moved k stages on after a sample

    @classmethod
    def of(cls, circuit: Circuit) -> "Filter":
        age = circuit.sample_duration / circuit.filter_tau
        carry = np.cumprod([np.exp(-age), *(age / np.arange(1, circuit.filter_stages))])
        return cls(circuit.filter_tau, circuit.sample_duration, carry)


@helper
def decay(rate_filter: Filter, levels: Matrix) -> None:
    """Move the levels on by one sample, as if it held no spikes."""
    n_stages, row = levels.shape
    for stage in range(n_stages - 1, -1, -1):
        for cell in range(0, row, WIDTH):
            total = load(levels, stage * row + cell) * rate_filter.carry[0]
            for k in range(1, stage + 1):
                total = total + load(levels, (stage - k) * row + cell) * rate_filter.carry[k]
            store(levels, stage * row + cell, flushed(total))


@helper
def absorb(rate_filter: Filter, levels: Matrix, queue: Queue, n_spikes: int) -> None:
    """Add what the queued spikes will have left in each stage when the sample ends."""
    cells, times, ages, responses = queue
    per_tau = 1 / rate_filter.tau
    for k in range(0, n_spikes, WIDTH):
        age = (rate_filter.sample_duration - load(times, k)) * per_tau
        store(ages, k, age)
        store(responses, k, exp(-age) * per_tau)
    for stage in range(len(levels)):
        for k in range(0, n_spikes if stage else 0, WIDTH):
            store(responses, k, load(responses, k) * load(ages, k) * (1 / stage))
        for spike in range(uint64(n_spikes)):
            levels[stage, uint64(cells[spike])] += responses[spike]
