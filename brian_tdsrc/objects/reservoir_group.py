"""A drawn spiking reservoir, as a Brian group."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import Clock, NeuronGroup, Quantity, get_device, linked_var, second

from ..brian_internals import find_name
from ..spiking.circuit import Circuit, Output, Span
from ..units import seconds
from .array_group import ArrayGroup
from .assembly import Assembly
from .operations import WeightedSum, assign, delay_line
from .rate_filter import CircuitFilter
from .sampler import JoinedSampler, Sampler
from .signals import Signal
from .standalone import ContainedSynapses, keep_in_step, refuse_once_built

FIRST_ORDER = 10  # of the circuit's own code in `before_start`, which follows all that we add


class ReservoirGroup(NeuronGroup):
    """A fitted spiking reservoir as a `NeuronGroup`, with its synapses, input and rate filter.

    Monitor it, slice it and connect to it like any group. Its input variable is set at the start
    of each sample, to the bias plus the weighted input. For an imported network, this group is the
    first `NeuronGroup` of the output, or else of the network, and it contains all the others.

    Parameters
    ----------
    reservoir : SpikingReservoir or ImportedReservoir
        The fitted reservoir to build.
    inputs : array of shape (n_samples, n_channels), TimedArray or linked_var, optional
        The signal, as for `drive`. Without it the cells get their bias alone.
    input_delays : sequence of int
        For a reservoir that was fitted on a window of its input: the window's delays, in samples.
    record : bool
        Whether `rate_filter` keeps every sample.
    dt : Quantity, optional
        The time step, which must be the reservoir's. By default the group runs on ``defaultclock``
        if that has the same step, and otherwise on a clock of its own.
    clock : Clock, optional
        The clock to run on, in place of `dt`.
    when : str
        The slot of Brian's schedule in which the input is set.
    order : int
        The place within that slot. By default it follows the filter and a `ReadoutGroup`.
    name : str
        The object's name in Brian. A final ``*`` is replaced by whatever makes it unique.

    Examples
    --------
    >>> from brian2 import Network
    >>> from brian_tdsrc import SpikingReservoir
    >>> inputs = np.sin(np.arange(3))
    >>> reservoir = SpikingReservoir(20, random_state=0).fit(inputs)
    >>> group = ReservoirGroup(reservoir, inputs)
    >>> Network(group).run(3 * reservoir.sample_duration)
    >>> group.rate_filter.rates.shape
    (3, 20)
    """

    def __init__(
        self,
        reservoir: Any,
        inputs: Any = None,
        *,
        input_delays: Sequence[int] = (0,),
        record: bool = True,
        dt: Quantity | None = None,
        clock: Clock | None = None,
        when: str = "before_start",
        order: int = 2,
        name: str = "reservoirgroup*",
    ) -> None:
        circuit, name = circuit_of(reservoir), find_name(name)
        if clock is None:
            clock = get_device().defaultclock
            if dt is not None or clock.dt_ != circuit.dt:
                step = circuit.dt if dt is None else seconds("dt", dt)
                clock = Clock(step * second, name=f"{name}_clock")
        elif dt is not None:
            raise ValueError("Give the time step as dt or as clock, not both.")
        _check_time_step(clock, circuit)
        self._assembly = assembly = Assembly(circuit, name, clock)
        own = _own_population(circuit)
        arguments = {"N": 1, "model": "", "clock": clock}
        super().__init__(**(arguments if own is None else assembly.group_arguments(own)), name=name)
        assembly.make({} if own is None else {own: self}).fill()
        self.contained_objects.extend(part for part in assembly.objects if part is not self)
        self._circuit = circuit
        self._input: ArrayGroup | None = None
        self._rate_filter = self._add_outputs(record)
        if circuit.drive is not None:
            self._add_input(np.asarray(input_delays), when, order)
        early = [runner for runner in assembly.runners.values() if runner.when == "before_start"]
        later = max(0, max(FIRST_ORDER, order + 1) - min((r.order for r in early), default=0))
        for runner in early:
            runner.order += later
        if inputs is not None:
            self.drive(inputs)

    @property
    def rate_filter(self) -> Sampler:
        """The `RateFilter` of the output, whose `rates` equal ``reservoir.transform(inputs)``.

        If an imported network's output is not the spikes of one whole group, this object joins all
        the outputs, and gives them as `features`.
        """
        return self._rate_filter

    @property
    def synapses(self) -> list[ContainedSynapses]:
        """A list of the recurrent `Synapses`, or of all those of an imported network.

        A `SpikingReservoir` has two if inhibition has its own variable. Their weights are in
        `synaptic_weight`.
        """
        return self._assembly.groups[len(self._circuit.populations) :]

    @property
    def parts(self) -> dict[str, Any]:
        """A dict of each group and each `Synapses` object, by its name in the imported network."""
        names = (model.name for model in self._circuit.groups)
        return dict(zip(names, self._assembly.groups, strict=True))

    @property
    def input_window(self) -> ArrayGroup:
        """The group whose `value` holds the delayed inputs that drive the present sample."""
        return self._window

    def drive(self, inputs: Any) -> None:
        """Connect the input, once, before the first run.

        Parameters
        ----------
        inputs : array of shape (n_samples, n_channels), TimedArray or linked_var
            The signal as plain numbers, which is read at the start of each sample. An array has a
            row for each, from the group's first sample on, and like a `TimedArray` keeps its last
            value. ``linked_var(readout_group, "y")`` closes the loop.
        """
        refuse_once_built(self, "drive", "Connect the input before the first run.")
        if self._input is None:
            if isinstance(inputs, np.ndarray) and not inputs.size:
                return
            raise TypeError(
                "This reservoir takes no signal, so leave out inputs. If it takes spikes, call "
                "set_spikes on its SpikeGeneratorGroup, which is among its parts."
            )
        if self._reader.abstract_code:
            raise ValueError(f"{self.name} already has its input. Make a new ReservoirGroup.")
        signal = Signal("inputs", inputs)
        if not signal.dimensions.is_dimensionless:
            raise TypeError(
                "inputs must be plain numbers, which the input weights turn into currents. "
                "Divide them by their unit."
            )
        self._reader.abstract_code = f"value = {signal.expression(self._input)}"

    def __setattr__(self, name: str, value: Any, level: int = 0) -> None:
        if name == "drive" and name not in self._linked_variables:  # Brian would replace the method
            raise AttributeError('drive is a method. For a variable, set state("drive")[:].')
        super().__setattr__(name, value, level + 1)

    def before_run(self, run_namespace: dict[str, Any] | None = None) -> None:
        """Refuse a time step that is not the reservoir's, and keep its clocks in step."""
        clocks = self._assembly.clocks
        _check_time_step(clocks[1], self._circuit)
        for clock in clocks.values():
            keep_in_step(self, clock, clocks[1])
        super().before_run({})

    def _add_outputs(self, record: bool) -> Sampler:
        circuit, groups, steps = self._circuit, self._assembly.groups, self._assembly.clocks[1]
        name = f"{self.name}_filter"
        clock = Clock(circuit.sample_duration * second, name=f"{name}_clock")
        kernel = {"tau": circuit.filter_taus * second}

        def filter_of(k: int, **options: Any) -> Sampler:
            return CircuitFilter(groups[k], steps, clock=clock, **kernel, **options)

        first = circuit.outputs[0].cells.population
        if tuple(circuit.outputs) == (Output(Span(first, 0, len(groups[first]))),):
            filters, sampler = {}, filter_of(first, record=record, name=name)
        else:
            fired = {cells.population for cells, variable in circuit.outputs if variable is None}
            filters = {k: filter_of(k, record=False, order=-1, name=f"{name}{k}") for k in fired}
            sources = [
                linked_var(groups[k] if v else filters[k], v or "sample", np.arange(start, stop))
                for (k, start, stop), v in circuit.outputs
            ]
            slot = {"clock": clock, "when": "before_start", "order": 0}
            sampler = JoinedSampler(sources, record=record, step_clock=steps, name=name, **slot)
        sampler.child("steps", 1, steps)  # a clock moves only if some object has it
        self.contained_objects.extend([*filters.values(), sampler])
        return sampler

    def _add_input(self, delays: np.ndarray, when: str, order: int) -> None:
        assert self._circuit.drive is not None
        (population, start, stop), variable, weights, bias = self._circuit.drive
        width = len(weights)
        if delays.ndim != 1 or not delays.size or width % delays.size or (delays < 0).any():
            raise ValueError(
                f"input_delays must list delays from 0 up that make a window of {width} values, "
                f"which the reservoir was fitted on, not {delays.tolist()}."
            )
        self._input = source = ArrayGroup(
            width // len(delays),
            clock=self._rate_filter.clock,
            when=when,
            order=order,
            name=f"{self.name}_input",
        )
        self.contained_objects.append(source)
        source.add_array("value")
        self._reader = source.each_sample("", generate_empty_code=False)
        self._window = delay_line(source, "window", source, "value", delays)
        ends = (self._window, "value"), (self._assembly.groups[population], variable)
        total = WeightedSum(source, "terms", *ends, cells=range(start, stop))
        assign(total.settings([weights], bias))


def circuit_of(reservoir: Any) -> Circuit:
    """Return the circuit of a fitted spiking reservoir, or say why there is none."""
    if isinstance(reservoir, Circuit):
        return reservoir
    if not hasattr(type(reservoir), "circuit_"):
        raise TypeError(
            "Only a SpikingReservoir or an imported network can run in Brian, and this is "
            f"{type(reservoir).__name__}."
        )
    return reservoir.circuit_


def _own_population(circuit: Circuit) -> int | None:
    """The first population that is a `NeuronGroup`, looking among the outputs first."""
    outputs = [output.cells.population for output in circuit.outputs]
    numbers = [*outputs, *range(len(circuit.populations))]
    return next((k for k in numbers if circuit.populations[k].spikes is None), None)


def _check_time_step(clock: Clock, circuit: Circuit) -> None:
    if not math.isclose(clock.dt_, circuit.dt):
        raise ValueError(
            f"dt is {clock.dt}, but the reservoir was fitted with {circuit.dt * second}. Use that "
            "time step, or fit it again with yours. To leave defaultclock free to change, give the "
            "group a clock of its own, with dt=."
        )
