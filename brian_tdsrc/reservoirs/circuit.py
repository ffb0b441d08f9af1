"""What a reservoir does with its `Circuit`, wherever that came from."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from brian2 import Quantity

from ..arrays import FloatArray, IntArray
from ..checks import one_of, random_generator, whole_number
from ..engines.fused.spiking import SpikingSimulation
from ..engines.fused.statements import NotFusable
from ..engines.simulation import Simulation
from ..parallel import Item, Result
from ..spiking.circuit import Circuit
from ..time_grid import grid_position
from ..units import seconds, whole_steps
from .base import NO_WINDOW, Reservoir
from .recording import Recording, VariablesToRecord, outputs_to_record

ENGINES = ("fused", "runtime", "cpp_standalone", "cuda_standalone")
MAX_FILTER_STAGES = 16
MAX_STEPS_A_SAMPLE = 1_000_000
_ADAPTATION_TIME = 0.2  # seconds, after which the shipped cells have forgotten their rest


class CircuitReservoir(Reservoir):
    """A network of spiking cells, which any of the `ENGINES` can run."""

    feature_units: str | None = "Hz"

    dt: Quantity
    sample_duration: Quantity
    filter_tau: Quantity
    filter_stages: int
    engine: str

    @property
    @abstractmethod
    def circuit_(self) -> Any:
        """The fitted reservoir as the plain values that every engine runs."""

    @abstractmethod
    def _circuit(self) -> Circuit:
        """The fitted reservoir as a general circuit."""

    def simulate(self, X: Any, record: VariablesToRecord = (), *, random_state: Any = None) -> Any:
        """Like `transform`, but return a `Recording` of rates, spikes and variables.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            Each trial of a list has noise of its own.
        record : name, list of names, or dict
            Variables or subexpressions of the neuron, to keep at every step. A dict gives the
            cells for each: ``{"v": [0, 1], "s": slice(10), "u": True}``, where True means all.
        random_state : int or numpy.random.Generator, optional
            Draws new noise for the same wiring. By default every call repeats the noise that
            `fit` drew.
        """
        reservoir = copy.copy(self)
        if random_state is not None:
            reservoir.noise_seed_ = int(random_generator(random_state).integers(2**31))
        outputs = outputs_to_record(record)
        return reservoir._map_runs(X, outputs, lambda run: Recording.of(run, self.circuit_))

    def start(self, input_delays: IntArray = NO_WINDOW, memory: int = 1) -> Simulation:
        if one_of("engine", self.engine, ENGINES) == "fused":
            return SpikingSimulation(self.circuit_, input_delays, memory)
        from ..engines.brian import BrianSimulation

        return BrianSimulation(self._circuit(), input_delays.tolist(), memory, self.engine)

    def side_by_side(
        self, function: Callable[[Item], Result], jobs: Sequence[Item]
    ) -> list[Result]:
        if self.engine == "runtime":  # Brian's state is global
            return [function(job) for job in jobs]
        return super().side_by_side(function, jobs)

    @property
    def is_fused(self) -> bool:
        return self.engine == "fused"

    def fastest(self) -> Self:
        if self.is_fused:
            return self
        fused = copy.copy(self).set_params(engine="fused")
        try:
            fused.start()
        except NotFusable:
            return self
        return fused

    @property
    def settling_samples(self) -> int:
        timing = self._timing()
        duration = _ADAPTATION_TIME + 5 * timing["filter_stages"] * timing["filter_tau"]
        return math.ceil(grid_position(duration, float(self.sample_duration)))

    def activity_problem(self, mean_features: FloatArray) -> str | None:
        if not mean_features.any():
            return "The reservoir never fired. Raise bias or input_scale."
        if np.median(mean_features) * float(self.dt) > 0.6:
            return (
                "Most neurons fire at nearly every time step. Lower dt, or else bias, input_scale "
                "or coupling."
            )
        return None

    def _timing(self) -> dict[str, Any]:
        steps = whole_steps("sample_duration", self.sample_duration, self.dt)
        return {
            "dt": seconds("dt", self.dt),
            "steps_per_sample": whole_number("sample_duration / dt", steps, 1, MAX_STEPS_A_SAMPLE),
            "filter_tau": seconds("filter_tau", self.filter_tau),
            "filter_stages": whole_number(
                "filter_stages", self.filter_stages, 1, MAX_FILTER_STAGES
            ),
        }
