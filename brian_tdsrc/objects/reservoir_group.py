"""A drawn spiking reservoir, as a Brian group."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import Clock, NeuronGroup, Quantity, defaultclock, nS, pA, second
from sklearn.utils.validation import check_is_fitted

from ..brian_internals import find_name, word_substitute
from ..spiking.single import Circuit
from ..units import seconds
from .array_group import ArrayGroup
from .operations import WeightedSum, assign, delay_line
from .rate_filter import RateFilter
from .signals import Signal
from .standalone import ContainedSynapses, refuse_once_built


class ReservoirGroup(NeuronGroup):
    """A fitted `SpikingReservoir` as a `NeuronGroup`, with its synapses, input and rate filter.

    Monitor it, slice it and connect to it like any group. Its input variable is set at the start
    of each sample, to the bias plus the weighted input.

    Parameters
    ----------
    reservoir : fitted SpikingReservoir
    inputs : array of shape (n_samples, n_channels), TimedArray or linked_var, optional
        As for `drive`. Without it the cells get their bias alone.
    input_delays : sequence of int
        For a reservoir that was fitted on a window of its input: the window's delays, in samples.
    record : bool
        Whether `rate_filter` keeps every sample.
    dt, clock
        The time step must be the reservoir's. By default the group runs on ``defaultclock`` if
        that has the same step, and otherwise on a clock of its own.
    when, order
        When the input is set: by default after the rates are sampled and read out.
    name : str

    Attributes
    ----------
    rate_filter : RateFilter
        Its `rates` equal ``reservoir.transform(inputs)``.
    synapses : list of Synapses
        The recurrent ones, with `synaptic_weight`: two objects if inhibition has its own variable.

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
        circuit = circuit_of(reservoir)
        neuron, name = circuit.neuron, find_name(name)
        if clock is None and (dt is not None or defaultclock.dt_ != circuit.dt):
            step = circuit.dt if dt is None else seconds("dt", dt)
            dt, clock = None, Clock(step * second, name=f"{name}_clock")
        _check_time_step(defaultclock if clock is None else clock, circuit)
        model = neuron.group_arguments()
        # brian2cuda cannot compile a reset that uses the variable dt in two ways.
        model["reset"] = word_substitute(neuron.reset, {"dt": f"({circuit.dt!r} * second)"})
        super().__init__(circuit.n_neurons, **model, dt=dt, clock=clock, name=name)
        self._circuit = circuit
        self.set_states(neuron.starting_values(circuit.n_neurons))
        self._synapses = self._connect()
        self._rate_filter = RateFilter(
            self,
            tau=circuit.filter_tau * second,
            stages=circuit.filter_stages,
            dt=circuit.sample_duration * second,
            record=record,
            name=f"{self.name}_filter",
        )
        self._add_input(np.asarray(input_delays), when, order)
        self.contained_objects.extend([*self._synapses, self._rate_filter, self._input])
        if inputs is not None:
            self.drive(inputs)

    @property
    def rate_filter(self) -> RateFilter:
        return self._rate_filter

    @property
    def synapses(self) -> list[ContainedSynapses]:
        return self._synapses

    @property
    def input_window(self) -> ArrayGroup:
        """The group whose `value` holds the delayed inputs that drive the present sample."""
        return self._window

    def drive(self, inputs: Any) -> None:
        """Connect the input, once, before the first run.

        Parameters
        ----------
        inputs : array of shape (n_samples,) or (n_samples, n_channels), TimedArray or linked_var
            Plain numbers, read at the start of each sample. An array has one row a sample, from
            the group's first sample on, and like a `TimedArray` keeps its last value.
            ``linked_var(readout_group, "y")`` closes the loop.
        """
        refuse_once_built(self, "drive", "Connect the input before the first run.")
        if self._reader.abstract_code:
            raise ValueError(f"{self.name} already has its input. Make a new ReservoirGroup.")
        signal = Signal("inputs", inputs)
        if not signal.dimensions.is_dimensionless:
            raise TypeError(
                "inputs must be plain numbers, which the input weights turn into currents. "
                "Divide them by their unit."
            )
        self._reader.abstract_code = f"value = {signal.expression(self._input)}"

    def before_run(self, run_namespace: dict[str, Any] | None = None) -> None:
        _check_time_step(self.clock, self._circuit)
        super().before_run({})

    def _connect(self) -> list[ContainedSynapses]:
        circuit, neuron = self._circuit, self._circuit.neuron
        wiring = circuit.weights.tocoo()
        apart = (wiring.data < 0) & (neuron.inhibitory_variable is not None)
        made = []
        for variable, chosen, sign in [
            (neuron.synapse_variable, ~apart, 1),
            (neuron.inhibitory_variable, apart, -1),
        ]:
            if not chosen.any():
                continue
            synapses = ContainedSynapses(
                self,
                self,
                "synaptic_weight : siemens (constant)",
                on_pre=f"{variable}_post += synaptic_weight",
                namespace={},
                clock=self.clock,
                name=f"{self.name}_synapses_{variable}",
            )
            synapses.connect(i=wiring.row[chosen], j=wiring.col[chosen])
            synapses.synaptic_weight = sign * wiring.data[chosen] * nS
            if circuit.delay_steps.any():
                synapses.delay = circuit.delay_steps[chosen] * circuit.dt * second
            made.append(synapses)
        return made

    def _add_input(self, delays: np.ndarray, when: str, order: int) -> None:
        circuit = self._circuit
        width = len(circuit.input_weights)
        if delays.ndim != 1 or not delays.size or width % delays.size or (delays < 0).any():
            raise ValueError(
                f"input_delays must list delays from 0 up that make a window of {width} values, "
                f"which the reservoir was fitted on, not {delays.tolist()}."
            )
        self._input = ArrayGroup(
            width // len(delays),
            clock=self._rate_filter.clock,
            when=when,
            order=order,
            name=f"{self.name}_input",
        )
        self._input.add_array("value")
        self._reader = self._input.each_sample("", generate_empty_code=False)
        self._window = delay_line(self._input, "window", self._input, "value", delays)
        currents = WeightedSum(
            self._input, "terms", (self._window, "value"), (self, circuit.neuron.input_variable)
        )
        assign(currents.settings([circuit.input_weights * float(pA)], circuit.bias * float(pA)))


def circuit_of(reservoir: Any) -> Circuit:
    """Return the circuit of a fitted spiking reservoir, or say why there is none."""
    if isinstance(reservoir, Circuit):
        return reservoir
    if not hasattr(type(reservoir), "circuit_"):
        raise TypeError(
            f"Only a SpikingReservoir can run in Brian, and this is {type(reservoir).__name__}."
        )
    check_is_fitted(reservoir)
    return reservoir.circuit_


def _check_time_step(clock: Clock, circuit: Circuit) -> None:
    if not math.isclose(clock.dt_, circuit.dt):
        raise ValueError(
            f"dt is {clock.dt}, but the reservoir was fitted with {circuit.dt * second}. Use that "
            "time step, or fit it again with yours. To leave defaultclock free to change, give the "
            "group a clock of its own, with dt=."
        )
