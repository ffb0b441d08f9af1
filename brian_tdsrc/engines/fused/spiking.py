"""A circuit on the fused engine."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...arrays import FloatArray, IntArray
from ...checks import MAX_VALUES, shaped, within_limit
from ...parallel import usable_cores
from ...readout.predictor import Predictor
from ...spiking.circuit import NO_EVENTS, Circuit, Events
from ..probes import Tap, joined, taps_in
from ..simulation import Run, check_not_blown_up
from ..statements.program import Program, array_name
from ..statements.translation import Observed, structure, translate
from . import state as plain
from .access import aligned, padded
from .compiler import Count, Counts, Matrix, Vector, load_kernel
from .layout import POOLS, SCRATCH, Layout, lay_out
from .loop import Loop
from .printer import kernel_source
from .rate_filter import Filter
from .simulation import FusedSimulation, pieces, readout_work
from .spike_queue import Queue
from .synapses import Target
from .team import ALONE, Foreman, Team

_WORK_FOR_A_WORKER = 1000  # in a step; with less, waiting for the others costs more than it saves
_NEVER = np.array([np.iinfo(np.int64).max])


class Log(NamedTuple):
    """Where a kernel records. What is not wanted has length zero."""

    places: Counts  # for each column of `values`: in the state or, counted from -1 down, in `seen`
    every: Count
    values: Matrix
    spike_cells: Counts
    spike_times: Vector
    n_spikes: Counts


_NO_PLACES = np.empty(0, np.int64)
_NO_LOG = Log(_NO_PLACES, 1, np.empty((0, 0)), _NO_PLACES, np.empty(0), np.zeros(1, np.int64))


class Machine(NamedTuple):
    """A circuit's program and layout, and the key of their kernel.

    Recording a subexpression takes a machine of its own, so that other runs pay nothing for it.
    """

    key: str
    program: Program
    layout: Layout

    @classmethod
    def of(cls, circuit: Circuit, observed: Observed = (), target: Target = "fused") -> Machine:
        def program_source() -> str:
            program = translate(circuit, observed)
            return f"from {Program.__module__} import *\n\nPROGRAM = {program!r}\n"

        key = repr([structure(circuit), observed])
        program = load_kernel(key, program_source).PROGRAM
        layout = lay_out(circuit, program, target)
        return cls(key + repr([layout.forms, sorted(layout.homes.items())]), program, layout)


class Piece(NamedTuple):
    """The rows of a run from `start` up to `stop`, with `room` for so many recorded spikes."""

    machine: Machine
    loop: Loop
    start: int
    stop: int
    stimulus: IntArray
    log: Log
    room: int


class SpikingSimulation(FusedSimulation):
    """Runs any `Circuit`."""

    target: Target = "fused"  # for which its machines are laid out

    def __init__(self, circuit: Circuit, input_delays: IntArray, memory: int) -> None:
        n_features = circuit.n_features
        super().__init__(circuit.n_inputs, n_features, input_delays, memory, circuit.noise_seed)
        self.circuit, self.machine = circuit, Machine.of(circuit, (), self.target)
        self.filter, self.foreman = Filter.of(circuit), Foreman()
        _, program, layout = self.machine
        self.state |= {name: layout.pools[name].copy() for name in ("values", "words")}
        self.state["filter"] = padded(np.zeros((len(self.filter.stages), n_features)))
        integrated = program.state[: program.n_integrated]
        self.integrated = np.concatenate(
            [_NO_PLACES, *(plain.places_of(program, layout, name) for name in integrated)]
        )
        n_lines = sum(
            circuit.groups[task.group].size * (len(task.each) + 1)
            for task in program.tasks
            if task.kind in ("each", "threshold", "sum")
        )
        n_synapses = sum(synapses.size for synapses in circuit.projections)
        self.work = n_lines // 16 + n_synapses // 128  # very roughly, nanoseconds a step

    @property
    def seed(self) -> int:
        """What all random numbers are worked out from."""
        return self.noise.bit_generator.state["state"]["state"] % 2**63

    def kernel(self, machine: Machine | None = None) -> ModuleType:
        key, program, layout = machine or self.machine
        is_shared = self.work >= 2 * _WORK_FOR_A_WORKER
        source = partial(kernel_source, self.circuit, program, layout, is_shared)
        return load_kernel(f"{key} {is_shared}", source)

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """A sample that blows the cells up leaves them as they were."""
        before = self.copy()
        try:
            return super().step(sample, predictor)
        except BaseException:
            vars(self).update(vars(before))
            raise

    def _arguments(
        self, machine: Machine | None = None, team: Team = ALONE, log: Log = _NO_LOG
    ) -> tuple[Any, ...]:
        layout, state = (machine or self.machine).layout, self.state
        numbers = np.array([layout.numbers[name] for name in self.kernel(machine).NAMES], np.uint64)
        pools = {name: np.zeros(layout.numbers[name], POOLS[name]) for name in SCRATCH}
        pools |= layout.pools | state
        own = team, self.filter, Queue.empty(self.circuit.n_features), log
        return *own, state["filter"], numbers, *(pools[name] for name in POOLS)

    def _stimulus(self, start: int, stop: int, spikes: Events = NO_EVENTS) -> IntArray:
        """The seed of the noise, where each population's spikes start, and then those spikes:
        each a step and a cell, up to a step that never comes."""
        circuit, steps = self.circuit, self.circuit.steps_per_sample
        head = np.zeros(1 + len(circuit.populations), np.int64)
        head[0] = self.seed if self.machine.program.n_draws else 0
        parts, now = [head], self.elapsed * steps
        for k, cells in enumerate(circuit.populations):
            if cells.spikes is None:
                continue
            if k == circuit.spike_input:
                played = _between(spikes, start * steps, stop * steps, 0) + np.array([now, 0])
            else:
                span = now + start * steps, now + stop * steps
                played = _between(cells.spikes, *span, cells.period)
            head[1 + k] = sum(map(len, parts))
            parts += [played.ravel(), _NEVER]
        return np.concatenate(parts)

    def _own_state(self) -> dict[str, Any]:
        step, levels = self.elapsed * self.circuit.steps_per_sample, self.state["filter"]
        state = plain.described(self.circuit, *self.machine[1:], self.state, step)
        return state | {"filter": levels[:, : self.circuit.n_features].T.copy()}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        levels = self.state["filter"][:, : self.circuit.n_features].T
        levels[:] = shaped("filter", state["filter"], *levels.shape)
        step = self.elapsed * self.circuit.steps_per_sample
        plain.restore(self.circuit, *self.machine[1:], self.state, step, state)

    def _check(self, n_samples: int) -> None:
        check_not_blown_up(self.state["values"][self.integrated], self.circuit.dt, n_samples)

    def _start_log(self, n_samples: int, taps: list[Tap]) -> tuple[Machine, Log]:
        """Make room for the variables of `taps`. Return what will fill it."""
        machine, is_kept = self.machine, self.machine.program.state.__contains__
        pairs = {(tap.group, tap.variable) for tap in taps}
        if observed := sorted(pair for pair in pairs if not is_kept(array_name(*pair))):
            machine = Machine.of(self.circuit, observed, self.target)
        _, program, layout = machine
        places = []
        for _, group, variable, elements, *_ in taps:
            if is_kept(name := array_name(group, variable)):
                places.append(plain.places_of(program, layout, name).take(elements, mode="clip"))
            else:
                start = layout.numbers[f"seen{list(program.observers).index((group, variable))}"]
                places.append(-1 - start - layout.places[group].take(elements))
        shape = n_samples * self.circuit.steps_per_sample // taps[0].every, sum(map(len, places))
        remedy = "Record fewer cells, less often, or a shorter run."
        within_limit("recorded values", math.prod(shape), MAX_VALUES, remedy)
        return machine, Log(np.concatenate(places), taps[0].every, np.empty(shape), *_NO_LOG[3:])

    def _advance(self, loop: Loop, run: Run, record: Sequence[Any], spikes: Events) -> None:
        circuit, steps = self.circuit, self.circuit.steps_per_sample
        machine, log = self.machine, _NO_LOG
        if taps := taps_in(record, circuit):
            machine, log = self._start_log(len(loop.outputs) - 1, taps)
        found, most_spikes = [], steps * circuit.n_features if "spikes" in record else 0
        for start, stop in self._pieces(loop, most_spikes):
            stimulus, room = self._stimulus(start, stop, spikes), (stop - start) * most_spikes
            found += self._run_piece(Piece(machine, loop, start, stop, stimulus, log, room))
            self._check(self.elapsed + stop)
        if taps:
            ends = np.cumsum([len(tap.elements) for tap in taps])
            run.variables = joined(taps, np.split(log.values, ends[:-1], axis=1))
        if "spikes" in record:
            cells, times = (np.concatenate(parts) for parts in zip(*found, strict=True))
            keys = np.int64(times / circuit.dt + 1e-6) * circuit.n_features + cells
            order = np.argsort(keys, kind="stable")
            run.spike_indices, run.spike_times = cells[order], times[order]

    def _pieces(self, loop: Loop, most_spikes: int) -> Iterable[tuple[int, int]]:
        circuit = self.circuit
        work = circuit.steps_per_sample * (self.work + 50) + circuit.n_inputs * circuit.n_features
        return pieces(loop, work + readout_work(loop), most_spikes)

    def _run_piece(self, piece: Piece) -> list[tuple[IntArray, FloatArray]]:
        """Advance the state. Return the cells and the times of the recorded spikes, in parts."""
        machine, loop, start, stop, stimulus, log, room = piece
        advance = self.kernel(machine).advance
        self.state["values"] = aligned(self.state["values"])

        def work(team: Team) -> tuple[IntArray, FloatArray]:
            cells, times, count = np.empty(room, np.int64), np.empty(room), np.zeros(1, np.int64)
            arguments = self._arguments(machine, team, Log(*log[:3], cells, times, count))
            advance(loop, start, stop, *arguments, stimulus)
            return cells[: count[0]].copy(), times[: count[0]].copy()

        n_workers = min(usable_cores(), self.work // _WORK_FOR_A_WORKER)
        return self.foreman.run(work, n_workers, stop - start)


def _between(events: Events, start: int, stop: int, period: int) -> IntArray:
    """Rows of a step and a cell, from `start` up to `stop`, of `events` that may repeat."""
    rows = []
    for origin in range(start - start % period, stop, period) if period else [0]:
        part = slice(*np.searchsorted(events.steps, [start - origin, stop - origin]))
        rows.append(np.column_stack([events.steps[part] + origin, events.cells[part]]))
    return np.concatenate([np.empty((0, 2), np.int64), *rows])
