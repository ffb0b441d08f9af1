"""A reservoir that answers input spikes as they arrive."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import FloatArray, IntArray
from ..engines.simulation import Simulation
from ..spiking.afferents import input_events
from ..spiking.circuit import NO_EVENTS, Events
from ..spiking.spikes import Spikes, spikes_in_seconds
from ..time_grid import grid_position
from .circuit import CircuitReservoir

Answer = tuple[IntArray, FloatArray]  # the cells that fired, and when


@dataclass(frozen=True, eq=False)
class Relay:
    """A fitted reservoir after `n_samples`, with the input that it has yet to play."""

    reservoir: CircuitReservoir
    n_samples: int = 0
    state: dict[str, Any] | None = None
    cells: IntArray = field(default_factory=lambda: NO_EVENTS.cells)
    steps: IntArray = field(default_factory=lambda: NO_EVENTS.steps)  # counted from rest

    @cached_property
    def simulation(self) -> Simulation:
        simulation = self.reservoir.start()
        if self.state is not None:
            simulation.set_state(self.state)
        return simulation

    def advanced(self, spikes: Spikes, until: float) -> tuple[Relay, Answer, Answer]:
        """Take more `spikes`, whose `t_start` is the time of rest, and run up to `until`.

        Simulations advance by whole samples. So this returns the relay after the last whole one,
        its answer up to there, and its answer in the next sample, which only holds before `until`.
        """
        circuit, start = self.reservoir.circuit_, spikes.t_start_
        length, done = circuit.steps_per_sample, self.n_samples
        times = np.append(start + (self.steps + 0.5) * circuit.dt, spikes.times_)
        waiting = spikes_in_seconds(np.append(self.cells, spikes.indices), times, None, start)
        steps, cells = input_events(circuit, waiting)
        stop = max(int(grid_position(max(until, start), circuit.sample_duration, start)), done)

        def answer(simulation: Simulation, first: int, last: int) -> Answer:
            if first == last:
                return NO_EVENTS.cells, np.empty(0)
            due = slice(*np.searchsorted(steps, [first * length, last * length]))
            played = Events(steps[due] - first * length, cells[due])
            run: Any = simulation.run(np.empty((last - first, 0)), record=["spikes"], spikes=played)
            # An input is put at the start of its step, so the answer counts as one step later.
            return run.spike_indices, start + (first * length + 1) * circuit.dt + run.spike_times

        simulation, later = self.simulation.copy(), steps >= stop * length
        certain = answer(simulation, done, stop)
        relay = Relay(self.reservoir, stop, simulation.get_state(), cells[later], steps[later])
        relay.__dict__["simulation"] = simulation
        return relay, certain, answer(simulation.copy(), stop, stop + 1)
