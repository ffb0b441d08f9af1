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
from ...checks import MAX_VALUES, shaped, within_limit
from ...readout.predictor import Predictor
from ...spiking.neuron import SPIKE_OFFSET, NeuronModel
from ...spiking.single import Circuit
from ..probes import probes_in
from ..simulation import Run, check_not_blown_up
from .access import aligned, padded
from .compiler import Count, Counts, Matrix, Real, Vector, load_kernel
from .loop import Loop
from .rate_filter import Filter
from .simulation import NO_NOISE, FusedSimulation, pieces
from .spike_queue import Queue
from .statements import translate
from .synapses import lay_out
from .timed_arrays import laid_out

_PICO, _NANO = 1e-12, 1e-9
_LONG_AGO = -1e4  # Brian's first value of lastspike, in seconds


class Cells(NamedTuple):
    """The cells' constants and input, in SI units. Rows are padded, as are those of the state."""

    constants: Vector
    timed_arrays: Vector
    bias: Vector
    input_weights: Matrix
    dt: Real
    steps: Count


class Log(NamedTuple):
    """Where a kernel records. What is not wanted has length zero."""

    rows: Counts  # for each column of `values`, a row of the state or, after those, of `observed`
    cells: Counts  # and a cell in that row
    values: Matrix
    observed: Matrix  # room for the present values of subexpressions
    spike_cells: Counts
    spike_times: Vector
    n_spikes: Counts


_NO_LOG = Log(
    rows=np.empty(0, int),
    cells=np.empty(0, int),
    values=np.empty((0, 0)),
    observed=np.empty((0, 0)),
    spike_cells=np.empty(0, int),
    spike_times=np.empty(0),
    n_spikes=np.zeros(1, int),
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
        self.n_integrated = kernel.N_INTEGRATED

        values = np.zeros((len(kernel.VARIABLES), self.n_neurons))
        for row, name in enumerate(kernel.VARIABLES):
            values[row] = np.asarray(starting_values.get(name, 0.0))
        levels = np.zeros((circuit.filter_stages, self.n_neurons))
        self.state |= {"cells": padded(values), "inbox": inbox, "filter": padded(levels)}
        self.cells = Cells(
            *_constants([self.neuron.parameters[name] for name in kernel.CONSTANTS], circuit.dt),
            bias=padded(circuit.bias * _PICO),
            input_weights=padded(circuit.input_weights * _PICO),
            dt=circuit.dt,
            steps=circuit.steps_per_sample,
        )

    def kernel(self, observed: tuple[str, ...] = ()) -> ModuleType:
        """Its `VARIABLES` name the rows of ``state["cells"]``.

        To record the subexpressions `observed` takes a kernel of its own, so others pay nothing.
        """
        source = partial(_kernel_source, self.neuron, self.n_neurons, self.counting, observed)
        return load_kernel(" ".join([self.key, *observed]), source)

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """A sample that blows the cells up leaves them as they were."""
        before = self.copy()
        try:
            return super().step(sample, predictor)
        except BaseException:
            vars(self).update(vars(before))
            raise

    def _arguments(self, log: Log = _NO_LOG) -> tuple[Any, ...]:
        state = self.state
        state |= {name: aligned(state[name]) for name in ("cells", "inbox")}
        network = self.cells, self.bundles, self.table, self.filter
        queue = Queue.empty(self.n_neurons)
        return *network, queue, log, state["cells"], state["inbox"], state["filter"]

    def _own_state(self) -> dict[str, Any]:
        variables, levels, inbox = self._views()
        slots = np.roll(inbox, 1 - self.elapsed * self.cells.steps, axis=0)
        return {
            "variables": {name: values.copy() for name, values in variables.items()},
            "filter": levels.copy(),
            "arriving": slots * (self.bundles.quantum / _NANO),
        }

    def _set_own_state(self, state: dict[str, Any]) -> None:
        variables, levels, inbox = self._views()
        levels[:] = shaped("filter", state["filter"], *levels.shape)
        for name, values in variables.items():
            values[:] = shaped(name, state["variables"][name], self.n_neurons)
        arriving = shaped("arriving", state["arriving"], *inbox.shape)
        quanta = arriving / (self.bundles.quantum / _NANO)
        quanta = np.roll(quanta, self.elapsed * self.cells.steps - 1, axis=0)
        inbox[:] = np.rint(quanta) if self.counting else quanta

    def _views(self) -> tuple[dict[str, FloatArray], FloatArray, np.ndarray]:
        """The variables by name, the filter as [cell, stage], and the spikes in flight as
        [slot, synaptic variable, cell], all without their padding."""
        cells, levels, inbox = (self.state[name] for name in ("cells", "filter", "inbox"))
        n, n_variables = self.n_neurons, 1 if self.neuron.inhibitory_variable is None else 2
        variables = dict(zip(self.kernel().VARIABLES, cells[:, :n], strict=True))
        return variables, levels[:, :n].T, inbox.reshape(-1, n_variables, inbox.shape[1])[..., :n]

    def _noise(self, n_samples: int) -> FloatArray:
        if not self.draws_a_sample:
            return NO_NOISE
        return self._draw_noise(n_samples * self.draws_a_sample, self.n_neurons)

    def _check(self, n_samples: int) -> None:
        integrated = self.state["cells"][: self.n_integrated, : self.n_neurons]
        check_not_blown_up(integrated, self.cells.dt, n_samples)

    def _start_log(self, loop: Loop, run: Run, record: Sequence[Any]) -> tuple[ModuleType, Log]:
        """Make room in `run` for the variables in `record`. Return what will fill it."""
        probes, kernel = probes_in(record, self.neuron, self.n_neurons), self.kernel()
        if not probes:
            return kernel, _NO_LOG
        observed = tuple(sorted({name for name, *_ in probes} - set(kernel.VARIABLES)))
        widths = [len(cells) for _, cells, _ in probes]
        shape = ((len(loop.outputs) - 1) * self.cells.steps, sum(widths))
        remedy = "Record fewer cells, or a shorter run."
        within_limit("recorded values", math.prod(shape), MAX_VALUES, remedy)
        names = [*kernel.VARIABLES, *observed]
        log = _NO_LOG._replace(
            rows=np.repeat([names.index(name) for name, *_ in probes], widths),
            cells=np.concatenate([cells for _, cells, _ in probes]),
            values=np.empty(shape),
            observed=padded(np.zeros((len(observed), self.n_neurons))),
        )
        columns = np.split(log.values, np.cumsum(widths)[:-1], axis=1)
        run.variables = {name: values for (name, *_), values in zip(probes, columns, strict=True)}
        return self.kernel(observed), log

    def _advance(self, loop: Loop, run: Run, record: Sequence[Any]) -> None:
        n_neurons, steps = self.n_neurons, self.cells.steps
        kernel, log = self._start_log(loop, run, record)
        most_spikes = steps * n_neurons if "spikes" in record else 0
        work = steps * (n_neurons + len(self.bundles.targets) // 16) + self.cells.input_weights.size
        indices, times = [], []
        for start, stop in pieces(loop, work, most_spikes + self.draws_a_sample * n_neurons):
            room = (stop - start) * most_spikes
            log = log._replace(
                spike_cells=np.empty(room, int),
                spike_times=np.empty(room),
                n_spikes=np.zeros(1, int),
            )
            kernel.advance(loop, start, stop, *self._arguments(log), self._noise(stop - start))
            indices.append(log.spike_cells[: log.n_spikes[0]].copy())
            times.append(log.spike_times[: log.n_spikes[0]].copy())
            self._check(self.elapsed + stop)
        if "spikes" in record:
            run.spike_indices, run.spike_times = np.concatenate(indices), np.concatenate(times)


def _constants(values: list[Any], dt: float) -> tuple[FloatArray, FloatArray]:
    """The `constants` and `timed_arrays` of `Cells`."""
    constants, arrays = [], np.empty(0)
    for value in values:
        if isinstance(value, brian2.TimedArray):
            constants.append(float(len(arrays)))
            arrays = np.concatenate([arrays, laid_out(value, dt)])
        else:
            constants.append(float(value))
    return np.array(constants), arrays


def _with_named_refractory_period(neuron: NeuronModel) -> NeuronModel:
    """Brian would write the period into the code, and each new value would need a compilation."""
    if not isinstance(neuron.refractory, brian2.Quantity):
        return neuron
    parameters = {**neuron.parameters, "fused_refractory_period": neuron.refractory}
    return replace(neuron, refractory="fused_refractory_period", parameters=parameters)


def _kernel_key(neuron: NeuronModel, counting: bool) -> str:
    """All that shapes the generated code, which the values of parameters do not."""
    kinds = {name: _kind(value) for name, value in sorted(neuron.parameters.items())}
    text = {**vars(neuron), "parameters": kinds, "initial": None}
    return repr((text, counting, brian2.__version__, brian2.prefs.legacy.refractory_timing))


def _kind(value: Any) -> tuple[Any, ...]:
    """All that Brian looks at in a parameter. It simplifies ``k // 1`` if `k` is an integer."""
    if isinstance(value, brian2.TimedArray):
        return "TimedArray", value.values.ndim, repr(value.dim)
    if callable(value):
        return ("function",)
    return np.asarray(value).dtype.kind, np.ndim(value), repr(brian2.get_dimensions(value))


def _kernel_source(
    neuron: NeuronModel, n_neurons: int, counting: bool, observed: tuple[str, ...]
) -> str:
    program = translate(neuron, n_neurons, observed)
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
        offset=SPIKE_OFFSET if neuron.times_its_spikes else None,
        n_observed=len(observed),
        counting=counting,
    )
