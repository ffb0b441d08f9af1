"""The spikes that a user's network has yet to play or to deliver."""

from typing import Any

import numpy as np
from brian2 import SpikeGeneratorGroup

from .. import brian_internals as internals
from ..spiking.circuit import NO_EVENTS, Events
from .survey import Survey, refusal


def generator_spikes(group: SpikeGeneratorGroup, survey: Survey) -> tuple[Events, int]:
    """A generator's spikes from now on, and their period in steps."""
    dt, every = group.clock.dt_, survey.every(group.clock)
    times, cells = (group.variables[name].get_value() for name in ("spike_time", "neuron_index"))
    steps = ((times + 1e-3 * dt) / dt).astype(np.int64) * every - survey.step  # as Brian rounds
    ticks = np.nan_to_num(group.variables["period"].get_value().item() / dt, posinf=0)
    if not np.isclose(ticks, round(ticks), rtol=1e-9, atol=0):
        raise refusal(group, "its period is no whole number of its time steps")
    if period := round(ticks) * every:
        steps %= period
    spikes = _events(steps[steps >= 0], cells[steps >= 0])
    if len(spikes.steps) < np.sum(steps >= 0):
        raise ValueError(f"Some neurons of {group.name!r} spike more than once in a time step.")
    return spikes, period


def spikes_in_flight(pathway: Any, survey: Survey) -> Events:
    """The spikes behind the synaptic events that wait in a pathway's queue."""
    # Brian clears the last step's spikes after a run, but not those of a generator.
    slot, source = survey.slot(pathway), pathway.source
    is_left = isinstance(source, SpikeGeneratorGroup) and len(source.spikes) and slot.active
    if is_left and (slot.order < survey.slot(source).order or not source.active):
        reason = f"it has yet to act on the last spikes of {source.name!r}"
        raise refusal(pathway, f"{reason}. Copy the network before you run it")
    waits, synapses = internals.queued_events(pathway)
    if not len(waits):
        return NO_EVENTS
    clock, cells = pathway.source.clock, pathway.synapse_sources.get_value()
    delays = (pathway.variables["delay"].get_value() / clock.dt_ + 0.5).astype(np.int64)
    delays = np.broadcast_to(delays, cells.shape)
    ticks, fired = _events(waits - delays[synapses], cells[synapses])
    # Those spikes must account for the whole queue, and for nothing else.
    width = delays.max() + 1
    keys = np.sort(cells * width + delays)
    due = np.searchsorted(keys, (fired + 1) * width) - np.searchsorted(keys, fired * width - ticks)
    if ticks.max() >= 0 or due.sum() != len(waits):
        reason = "its delays, synapses or time step have changed while spikes were under way"
        raise refusal(pathway.synapses, f"{reason}. Run the network for its longest delay first")
    return Events(ticks * survey.every(clock), fired)


def _events(steps: np.ndarray, cells: np.ndarray) -> Events:
    pairs = np.unique(np.column_stack([steps, cells]).astype(np.int64), axis=0)
    return Events(pairs[:, 0].copy(), pairs[:, 1].copy())
