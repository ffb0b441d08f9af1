"""The `Simulation` protocol on Brian's devices."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ...arrays import FloatArray
from ...checks import one_of, shaped
from ...readout.predictor import Predictor
from ...spiking.circuit import NO_EVENTS, Events
from ...spiking.neuron import SPIKE_OFFSET
from ...spiking.single import Circuit
from ..probes import OUTPUTS, probes_in
from ..simulation import Feedback, Run, check_not_blown_up
from .network import Blueprint, Stimulus
from .runtime import run_at_runtime
from .standalone import run_standalone

ENGINES = ("runtime", "cpp_standalone", "cuda_standalone")


class BrianSimulation:
    """A reservoir that runs as a Brian network.

    A network can be neither copied nor, in standalone mode, resumed. So the state is the inputs
    fed so far, and each run starts from rest and replays them.
    """

    resumes = False

    def __init__(
        self, circuit: Circuit, input_delays: Sequence[int], memory: int, engine: str
    ) -> None:
        self.memory = max(memory, input_delays[-1] + 1)
        self.circuit, self.noise_seed = circuit, circuit.noise_seed
        self.input_delays = tuple(int(delay) for delay in input_delays)
        self.engine = one_of("engine", engine, ENGINES)
        self.fed = np.empty((0, len(circuit.input_weights) // len(self.input_delays)))

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """See `Simulation.step`."""
        return self.run(sample[None], predictor).outputs[0]

    def recent(self, predictor: Predictor | None = None) -> tuple[FloatArray, FloatArray]:
        """See `Simulation.recent`. Finding the features takes a replay."""
        twin, features = self.copy(), np.empty((0, self.circuit.n_neurons))
        twin.fed = self.fed[:0]
        if len(self.fed):
            replayed = twin.run(self.fed, predictor, record=["features"])
            assert replayed.features is not None
            features = replayed.features
        from_rest = (np.pad(rows, [(self.memory, 0), (0, 0)]) for rows in (self.fed, features))
        inputs, features = (rows[-self.memory :] for rows in from_rest)
        return inputs, features

    def get_state(self) -> dict[str, Any]:
        """See `Simulation.get_state`."""
        return {"fed": self.fed}

    def set_state(self, state: dict[str, Any]) -> None:
        """See `Simulation.set_state`."""
        self.fed = shaped("fed", state["fed"], None, self.fed.shape[1])

    def copy(self, noise_seed: int | None = None) -> Self:
        """See `Simulation.copy`."""
        twin = copy.copy(self)  # `fed` is replaced, never changed
        twin.noise_seed = self.noise_seed if noise_seed is None else noise_seed
        return twin

    def run(
        self,
        inputs: FloatArray,
        predictor: Predictor | None = None,
        feedback: Feedback | None = None,
        record: Sequence[str] = (),
        spikes: Events = NO_EVENTS,
    ) -> Run:
        """See `Simulation.run`."""
        given = np.vstack([self.fed, inputs])
        first, n_open = len(self.fed), len(given)
        n_samples = n_open + (feedback.n_samples if feedback else 0)
        limits = (tuple(feedback.low), tuple(feedback.high)) if feedback else None
        probes = tuple(sorted(probes_in(record, self.circuit.neuron, self.circuit.n_neurons)))
        outputs = tuple(name for name in OUTPUTS if name in record)
        blueprint = Blueprint(self.input_delays, predictor, limits, outputs, probes)
        stimulus = Stimulus(given, first, n_samples, self.noise_seed % 2**32)
        if self.engine == "runtime":
            recorded = run_at_runtime(self.circuit, blueprint, stimulus)
        else:
            recorded = run_standalone(self.engine, self.circuit, blueprint, stimulus)

        for key, values in recorded.items():
            if key.startswith("final:"):
                check_not_blown_up(values, self.circuit.dt, n_samples)

        predictions = recorded.get("predictions", np.empty(0)).reshape(n_samples + 1, -1)
        result = Run(predictions[first + 1 : n_open + 1], predictions[n_open:n_samples])
        self._add_recordings(result, recorded, blueprint, first, n_samples)
        if feedback:
            given = np.vstack([given, result.forecast.clip(feedback.low, feedback.high)])
        self.fed = given
        return result

    def _add_recordings(
        self,
        result: Run,
        recorded: dict[str, np.ndarray],
        blueprint: Blueprint,
        first: int,
        n_samples: int,
    ) -> None:
        circuit = self.circuit
        n_steps = (n_samples - first) * circuit.steps_per_sample
        if "features" in recorded:
            result.features = recorded["features"].reshape(-1, circuit.n_neurons)[first + 1 :]
        for name, cells, _ in blueprint.probes:
            rows = recorded[f"state:{name}"].reshape(-1, len(cells))[:n_steps]
            result.variables[name] = rows.astype(float, copy=False)
        if "i" in recorded:
            steps = np.rint(recorded["t"] / circuit.dt) - first * circuit.steps_per_sample
            order = np.lexsort((recorded["i"], steps))[: np.count_nonzero(steps < n_steps)]
            result.spike_indices = recorded["i"][order].astype(np.int64)
            result.spike_times = (steps * circuit.dt + recorded.get(SPIKE_OFFSET, 0))[order]
