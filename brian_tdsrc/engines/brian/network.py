"""The network that every Brian engine runs, assembled from the public objects."""

from dataclasses import dataclass
from typing import Any

from brian2 import BrianObject, Network, SpikeMonitor, StateMonitor, linked_var
from brian2.core.variables import Variable

from ...arrays import FloatArray
from ...objects.readout_group import ReadoutGroup
from ...objects.reservoir_group import ReservoirGroup
from ...readout.weights import ReadoutWeights
from ...spiking.circuit import Circuit
from ...spiking.neuron import SPIKE_OFFSET
from ..probes import Probe

NAME = "tdsrc"  # automatic names would change the generated code from one run to the next


@dataclass(frozen=True)
class Job:
    """All that decides the network. The length of the run is not part of it."""

    input_delays: tuple[int, ...]
    readout: ReadoutWeights | None
    limits: tuple[tuple[float, ...], tuple[float, ...]] | None  # with these, the loop can close
    record: tuple[str, ...]
    probes: tuple[Probe, ...]


@dataclass(frozen=True, eq=False)
class Course:
    """One run from rest: `n_samples` in all, in a closed loop once the `inputs` have ended."""

    inputs: FloatArray
    n_replayed: int  # in these first samples, nothing is recorded at each step
    n_samples: int
    noise_seed: int


class ReservoirNetwork:
    """A reservoir driven by `inputs`, and after their end by its readout.

    `recordings` holds the monitors' variables. Under ``"features"`` and ``"predictions"``, row
    ``k`` is taken at the start of sample ``k``. The neurons' variables are under ``"state:name"``,
    and their last values under ``"final:name"``.
    """

    def __init__(self, circuit: Circuit, job: Job, inputs: Any) -> None:
        cells = ReservoirGroup(circuit, input_delays=job.input_delays, record=False, name=NAME)
        self.network = Network(cells, name=f"{NAME}_network")
        self.recordings: dict[str, Variable] = {
            f"final:{name}": cells.variables[name] for name in cells.equations.diff_eq_names
        }
        self.step_monitors: list[BrianObject] = []  # these need not run during a replay
        self.loop: ReadoutGroup | None = None
        if job.readout is not None:
            passes_inputs = len(job.readout.passthrough) > 0
            self.loop = ReadoutGroup(
                job.readout,
                cells.rate_filter,
                teacher=inputs if job.limits else None,
                limits=job.limits,
                inputs=linked_var(cells.input_window, "value") if passes_inputs else None,
                name=f"{NAME}_readout",
            )
            self.network.add(self.loop)
            self._monitor("predictions", self.loop, "prediction")
        if job.limits or inputs is not None:
            cells.drive(linked_var(self.loop, "y") if job.limits else inputs)
        for name in job.record:
            if name == "features":
                self._monitor(name, cells.rate_filter, "sample")
            elif name == "spikes":
                self.step_monitors.append(self._monitor_spikes(cells))
        for name, chosen in job.probes:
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
