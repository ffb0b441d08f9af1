"""A spiking circuit on the fused engine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import brian2
import jinja2
import numpy as np

from ...arrays import FloatArray, IntArray
from ...checks import MAX_VALUES, one_of, within_limit
from ...readout.weights import ReadoutWeights
from ...spiking.circuit import Circuit
from ...spiking.neuron import SPIKE_OFFSET, NeuronModel
from ..simulation import Run, check_not_blown_up
from .access import aligned, padded
from .compiler import Count, Counts, Cube, Matrix, Real, Vector, load_kernel
from .loop import Loop
from .rate_filter import Filter
from .simulation import NO_NOISE, FusedSimulation, pieces
from .spike_queue import Queue
from .statements import translate
from .synapses import lay_out

_PICO = 1e-12
_LONG_AGO = -1e4  # Brian's first value of lastspike, in seconds


class Cells(NamedTuple):
    """The cells' constants and input, in SI units. Rows are padded, as are those of the state."""

    constants: Vector
    bias: Vector
    input_weights: Matrix
    dt: Real
    steps: Count


class Log(NamedTuple):
    """Where a kernel records. What is not wanted has length zero."""

    rows: Counts
    values: Cube
    spike_cells: Counts
    spike_times: Vector
    n_spikes: Counts


_NO_LOG = Log(
    np.empty(0, int), np.empty((0, 0, 0)), np.empty(0, int), np.empty(0), np.zeros(1, int)
)


class SpikingSimulation(FusedSimulation):
    """Runs a `Circuit`, whatever its neuron model."""

    def __init__(self, circuit: Circuit, input_delays: IntArray, memory: int) -> None:
        n_inputs, self.n_neurons = circuit.input_weights.shape
        super().__init__(n_inputs, self.n_neurons, input_delays, memory, circuit.noise_seed)
        self.neuron = _with_named_refractory_period(circuit.neuron)
        self.bundles, self.table, inbox = lay_out(circuit)
        self.counting = len(self.bundles.weights) == 0
        self.key = _kernel_key(self.neuron, self.counting)
        self.filter = Filter.of(circuit)
        starting_values = {"lastspike": _LONG_AGO, "not_refractory": 1.0}
        starting_values |= self.neuron.starting_values(self.n_neurons)
        kernel = self.kernel()
        self.draws_a_sample = kernel.N_RANDOM * circuit.steps_per_sample

        values = np.zeros((len(kernel.VARIABLES), self.n_neurons))
        for row, name in enumerate(kernel.VARIABLES):
            values[row] = np.asarray(starting_values.get(name, 0.0))
        levels = np.zeros((circuit.filter_stages, self.n_neurons))
        self.state |= {"cells": padded(values), "inbox": inbox, "filter": padded(levels)}
        self.cells = Cells(
            constants=np.array([float(self.neuron.parameters[n]) for n in kernel.CONSTANTS]),
            bias=padded(circuit.bias * _PICO),
            input_weights=padded(circuit.input_weights * _PICO),
            dt=circuit.dt,
            steps=circuit.steps_per_sample,
        )

    def kernel(self) -> ModuleType:
        """Its `VARIABLES` name the rows of ``state["cells"]``."""
        source = partial(_kernel_source, self.neuron, self.n_neurons, self.counting)
        return load_kernel(self.key, source)

    def step(self, sample: FloatArray, readout: ReadoutWeights) -> FloatArray:
        """A sample that blows the cells up leaves them as they were."""
        before = self.copy()
        try:
            return super().step(sample, readout)
        except BaseException:
            vars(self).update(vars(before))
            raise

    def _arguments(self, log: Log = _NO_LOG) -> tuple[Any, ...]:
        state = self.state
        state |= {name: aligned(state[name]) for name in ("cells", "inbox")}
        network = self.cells, self.bundles, self.table, self.filter
        queue = Queue.empty(self.n_neurons)
        return *network, queue, log, state["cells"], state["inbox"], state["filter"]

    def _noise(self, n_samples: int) -> FloatArray:
        if not self.draws_a_sample:
            return NO_NOISE
        return self._draw_noise(n_samples * self.draws_a_sample, self.n_neurons)

    def _check(self, n_samples: int) -> None:
        check_not_blown_up(self.state["cells"][:, : self.n_neurons], self.cells.dt, n_samples)

    def _advance(self, loop: Loop, run: Run, record: Sequence[str]) -> None:
        kernel, n_neurons, steps = self.kernel(), self.n_neurons, self.cells.steps
        names = [name for name in record if name not in ("features", "spikes")]
        rows = [kernel.VARIABLES.index(one_of("record", n, kernel.VARIABLES)) for n in names]
        shape = (len(rows), (len(loop.outputs) - 1) * steps, n_neurons)
        within_limit("recorded values", math.prod(shape), MAX_VALUES, "Record a shorter run.")
        log_rows, values = np.array(rows, dtype=np.int64), np.empty(shape)
        run.variables = dict(zip(names, values, strict=True))

        most_spikes = steps * n_neurons if "spikes" in record else 0
        work = steps * (n_neurons + len(self.bundles.targets) // 16) + self.cells.input_weights.size
        indices, times = [], []
        for start, stop in pieces(loop, work, most_spikes + self.draws_a_sample * n_neurons):
            room = (stop - start) * most_spikes
            log = Log(log_rows, values, np.empty(room, int), np.empty(room), np.zeros(1, int))
            kernel.advance(loop, start, stop, *self._arguments(log), self._noise(stop - start))
            indices.append(log.spike_cells[: log.n_spikes[0]].copy())
            times.append(log.spike_times[: log.n_spikes[0]].copy())
            self._check(self.elapsed + stop)
        if "spikes" in record:
            run.spike_indices, run.spike_times = np.concatenate(indices), np.concatenate(times)


def _with_named_refractory_period(neuron: NeuronModel) -> NeuronModel:
    """Brian would write the period into the code, and each new value would need a compilation."""
    if not isinstance(neuron.refractory, brian2.Quantity):
        return neuron
    parameters = {**neuron.parameters, "fused_refractory_period": neuron.refractory}
    return replace(neuron, refractory="fused_refractory_period", parameters=parameters)


def _kernel_key(neuron: NeuronModel, counting: bool) -> str:
    """All that shapes the generated code, which the values of parameters do not."""
    kinds = {
        name: (np.ndim(value), callable(value), repr(brian2.get_dimensions(value)))
        for name, value in sorted(neuron.parameters.items())
    }
    text = {**vars(neuron), "parameters": kinds, "initial": None}
    return repr((text, counting, brian2.__version__, brian2.prefs.legacy.refractory_timing))


def _kernel_source(neuron: NeuronModel, n_neurons: int, counting: bool) -> str:
    program = translate(neuron, n_neurons)
    synaptic = [name for name in (neuron.synapse_variable, neuron.inhibitory_variable) if name]
    # Brian delivers all of a step's spikes before any reset, which matters if a reset sees them.
    resets_see_synapses = (program.reset.reads | program.reset.writes) & set(synaptic)
    template = Path(__file__).with_name("spiking_kernel.py.jinja").read_text(encoding="utf-8")
    return jinja2.Template(template, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
        neuron=neuron,
        program=program,
        update=program.update,
        threshold=program.threshold,
        reset=program.reset,
        synaptic=synaptic,
        resets_see_synapses=resets_see_synapses,
        offset=SPIKE_OFFSET if SPIKE_OFFSET in program.variables else None,
        counting=counting,
    )
