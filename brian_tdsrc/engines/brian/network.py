"""The network that every Brian engine runs, assembled from the public objects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from brian2 import BrianObject, Network, SpikeMonitor, StateMonitor
from brian2.core.variables import Variable

from ...arrays import FloatArray
from ...objects.predictor_group import PredictorGroup, clipped
from ...objects.reservoir_group import ReservoirGroup
from ...objects.signals import LoopSwitch, Signal
from ...readout.predictor import Predictor
from ...spiking.neuron import SPIKE_OFFSET
from ...spiking.single import Circuit
from ..probes import Probe

NAME = "tdsrc"  # automatic names would change the generated code from one run to the next


@dataclass(frozen=True)
class Blueprint:
    """All that decides the network. The length of the run is not part of it."""

    input_delays: tuple[int, ...]
    predictor: Predictor | None
    limits: tuple[tuple[float, ...], tuple[float, ...]] | None  # with these, the loop can close
    record: tuple[str, ...]
    probes: tuple[Probe, ...]


@dataclass(frozen=True, eq=False)
class Stimulus:
    """One run from rest: `n_samples` in all, in a closed loop once the `inputs` have ended."""

    inputs: FloatArray
    n_replayed: int  # in these first samples, nothing is recorded at each step
    n_samples: int
    noise_seed: int


class ReservoirNetwork:
    """A reservoir driven by `inputs`, and after their end by its predictor.

    `recordings` holds the monitors' variables. Under ``"features"`` and ``"predictions"``, row
    ``k`` is taken at the start of sample ``k``. The neurons' variables are under ``"state:name"``,
    and their last values under ``"final:name"``.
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
        self.recordings: dict[str, Variable] = {
            f"final:{name}": cells.variables[name] for name in cells.equations.diff_eq_names
        }
        self.step_monitors: list[BrianObject] = []  # these need not run during a replay
        if self.loop is not None:
            self._monitor("predictions", self.loop, "prediction")
        for name in blueprint.record:
            if name == "features":
                self._monitor(name, cells.rate_filter, "sample")
            elif name == "spikes":
                self.step_monitors.append(self._monitor_spikes(cells))
        for name, chosen, _ in blueprint.probes:
            self.step_monitors.append(self._monitor(f"state:{name}", cells, name, list(chosen)))

    def _monitor(self, key: str, group: Any, variable: str, chosen: Any = True) -> StateMonitor:
        monitor = StateMonitor(group, variable, chosen, name=f"{group.name}_monitor_{variable}")
        self.network.add(monitor)
        self.recordings[key] = monitor.variables[variable]
        return monitor

    def _monitor_spikes(self, cells: ReservoirGroup) -> SpikeMonitor:
        offset = [SPIKE_OFFSET] if SPIKE_OFFSET in cells.variables else []
        monitor = SpikeMonitor(cells, offset, when="end", name=f"{NAME}_spikes")
        self.network.add(monitor)
        self.recordings |= {name: monitor.variables[name] for name in ["i", "t", *offset]}
        return monitor


def _loop(circuit: Circuit, blueprint: Blueprint, inputs: Any) -> PredictorGroup:
    """The reservoir with its predictor, whose output replaces the `inputs` if there are limits."""
    assert blueprint.predictor is not None
    delays, n_channels = np.array(blueprint.input_delays), len(circuit.input_weights)
    loop = PredictorGroup(circuit, delays, blueprint.predictor, record=False, clock=None, name=NAME)
    loop.add_array("prediction")
    loop.each_sample("prediction = _output")
    source = loop if blueprint.limits else loop.child("source", n_channels // len(delays))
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
