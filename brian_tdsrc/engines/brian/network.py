"""The network that every Brian engine runs, assembled from the public objects."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from brian2 import BrianObject, Equations, Network, SpikeMonitor, StateMonitor
from brian2.core.variables import Variable

from ...arrays import FloatArray
from ...objects.predictor_group import PredictorGroup, clipped
from ...objects.reservoir_group import FIRST_ORDER, ReservoirGroup
from ...objects.signals import LoopSwitch, Signal
from ...readout.predictor import Predictor
from ...spiking.circuit import Circuit, Events
from ...spiking.neuron import SPIKE_OFFSET
from ..probes import Tap

NAME = "tdsrc"  # automatic names would change the generated code from one run to the next


@dataclass(frozen=True)
class Blueprint:
    """All that decides the network. The length of the run is not part of it."""

    input_delays: tuple[int, ...]
    predictor: Predictor | None
    limits: tuple[tuple[float, ...], tuple[float, ...]] | None  # with these, the loop can close
    record: tuple[str, ...]
    taps: tuple[Tap, ...]


@dataclass(frozen=True, eq=False)
class Stimulus:
    """One run from rest: `n_samples` in all, in a closed loop once the `inputs` have ended."""

    inputs: FloatArray
    spikes: Events  # for the circuit's `spike_input`, in that population's own time steps
    n_replayed: int  # in these first samples, nothing is recorded at each step
    n_samples: int
    noise_seed: int


class ReservoirNetwork:
    """A reservoir driven by `inputs`, and after their end by its predictor.

    `recordings` holds the monitors' variables. Under ``"features"`` and ``"predictions"``, row
    ``k`` is taken at the start of sample ``k``. Tap number ``k`` is under ``"tap:k"``, the spikes
    of population ``k`` under ``"i:k"`` and ``"t:k"``, and the last values of the integrated
    variables under keys that start with ``"final:"``.
    """

    def __init__(self, circuit: Circuit, blueprint: Blueprint, inputs: Any) -> None:
        self.loop = None if blueprint.predictor is None else _loop(circuit, blueprint, inputs)
        if self.loop is None:
            delays = blueprint.input_delays
            cells = whole = ReservoirGroup(
                circuit, inputs, input_delays=delays, record=False, name=NAME
            )
        else:
            cells, whole = self.loop.reservoir, self.loop
        self.network = Network(whole, name=f"{NAME}_network")
        self.sample_clock, groups = cells.rate_filter.clock, cells._assembly.groups
        self.generator = None if circuit.spike_input is None else groups[circuit.spike_input]
        self.recordings: dict[str, Variable] = {
            f"final:{k}:{name}": groups[k].variables[name]
            for k, model in enumerate(circuit.groups)
            for name in sorted(Equations(model.equations).diff_eq_names)
        }
        if self.loop is not None:
            self._monitor("predictions", self.loop, "prediction", True, order=FIRST_ORDER - 1)
        if "features" in blueprint.record:
            self._monitor("features", cells.rate_filter, "sample", True, order=FIRST_ORDER - 1)
        self.step_monitors: list[BrianObject] = []  # these need not run during a replay
        for k in firing_outputs(circuit) if "spikes" in blueprint.record else ():
            self.step_monitors.append(self._monitor_spikes(k, groups[k]))
        for k, tap in enumerate(blueprint.taps):
            chosen = groups[tap.group], tap.variable, list(tap.elements)
            options = {"clock": cells._assembly.clock(tap.every), "order": sys.maxsize}
            try:
                self.step_monitors.append(self._monitor(f"tap:{k}", *chosen, **options))
            except TypeError as error:
                raise NotImplementedError(
                    f"record names {tap.label!r}, which reads another group's variables in a way "
                    "that Brian's monitors cannot. Record those variables, or use engine='fused'."
                ) from error

    def _monitor(self, key: str, group: Any, variable: str, chosen: Any, **options: Any) -> Any:
        name = f"{NAME}_monitor_{key.replace(':', '')}"
        monitor = StateMonitor(group, variable, chosen, when="before_start", name=name, **options)
        self.network.add(monitor)
        self.recordings[key] = monitor.variables[variable]
        return monitor

    def _monitor_spikes(self, k: int, cells: Any) -> SpikeMonitor:
        offset = [SPIKE_OFFSET] if SPIKE_OFFSET in cells.variables else []
        last = {"when": "after_end", "order": sys.maxsize}
        monitor = SpikeMonitor(cells, offset, name=f"{NAME}_spikes{k}", **last)
        self.network.add(monitor)
        self.recordings |= {f"{name}:{k}": monitor.variables[name] for name in ["i", "t", *offset]}
        return monitor


def firing_outputs(circuit: Circuit) -> list[int]:
    """The populations whose spikes are recorded."""
    numbers = {output.cells.population for output in circuit.outputs}
    return [k for k in sorted(numbers) if circuit.populations[k].fires]


def _loop(circuit: Circuit, blueprint: Blueprint, inputs: Any) -> PredictorGroup:
    """The reservoir with its predictor, whose output replaces the `inputs` if there are limits."""
    assert blueprint.predictor is not None
    delays, n_channels = np.array(blueprint.input_delays), circuit.n_inputs
    loop = PredictorGroup(circuit, delays, blueprint.predictor, record=False, clock=None, name=NAME)
    loop.add_array("prediction")
    loop.each_sample("prediction = _output")
    if circuit.drive is None:
        return loop
    n_channels = n_channels // len(delays) - blueprint.predictor.n_fed_back
    source = loop if blueprint.limits else loop.child("source", n_channels)
    signal = None if inputs is None else Signal("inputs", inputs)
    value = "0" if signal is None else signal.expression(source)
    code = f"_input = {value}"
    if blueprint.limits:
        fed_back = clipped(loop, "prediction", np.array(blueprint.limits))
        code = f"""
            _open = {LoopSwitch(loop, signal).is_open}
            _input = _open * {value} + (1 - _open) * {fed_back}
        """
    source.add_array("_input")
    source.each_sample(code)
    loop.drive(source, "_input")
    return loop
