"""The `Simulation` protocol on Brian's devices."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ...arrays import FloatArray, IntArray
from ...checks import one_of, shaped
from ...readout.predictor import Predictor
from ...spiking.circuit import NO_EVENTS, Circuit, Events
from ...spiking.neuron import SPIKE_OFFSET
from ..probes import OUTPUTS, joined, taps_in
from ..simulation import Feedback, Lesson, Run, check_not_blown_up
from .network import Blueprint, Stimulus, firing_outputs
from .runtime import run_at_runtime
from .standalone import run_standalone

ENGINES = ("runtime", "cpp_standalone", "cuda_standalone")


class BrianSimulation:
    """A reservoir that runs as a Brian network.

    A network can be neither copied nor, in standalone mode, resumed. So the state is the inputs
    and the spikes fed so far, and each run starts from rest and replays them.
    """

    resumes = False

    def __init__(
        self, circuit: Circuit, input_delays: Sequence[int], memory: int, engine: str
    ) -> None:
        self.memory = max(memory, input_delays[-1] + 1)
        self.circuit, self.noise_seed = circuit, circuit.noise_seed
        self.input_delays = tuple(int(delay) for delay in input_delays)
        self.engine = one_of("engine", engine, ENGINES)
        self.fed = np.empty((0, circuit.n_inputs // len(self.input_delays)))
        self.fed_spikes = NO_EVENTS

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """See `Simulation.step`."""
        return self.run(sample[None], predictor).outputs[0]

    def recent(self, predictor: Predictor | None = None) -> tuple[FloatArray, FloatArray]:
        """See `Simulation.recent`. Finding the features takes a replay."""
        twin, features = self.copy(), np.empty((0, self.circuit.n_features))
        twin.fed, twin.fed_spikes = self.fed[:0], NO_EVENTS
        if len(self.fed):
            replayed = twin.run(self.fed, predictor, record=["features"], spikes=self.fed_spikes)
            assert replayed.features is not None
            features = replayed.features
        from_rest = (np.pad(rows, [(self.memory, 0), (0, 0)]) for rows in (self.fed, features))
        inputs, features = (rows[-self.memory :] for rows in from_rest)
        return inputs, features

    def get_state(self) -> dict[str, Any]:
        """See `Simulation.get_state`."""
        spikes = {"fed_spikes": np.array(self.fed_spikes)}
        return {"fed": self.fed} | ({} if self.circuit.spike_input is None else spikes)

    def set_state(self, state: dict[str, Any]) -> None:
        """See `Simulation.set_state`."""
        self.fed = shaped("fed", state["fed"], None, self.fed.shape[1])
        if self.circuit.spike_input is not None:
            spikes = shaped("fed_spikes", state["fed_spikes"], 2, None, dtype=np.int64)
            self.fed_spikes = self._checked(Events(*spikes), len(self.fed))

    def copy(self, noise_seed: int | None = None) -> Self:
        """See `Simulation.copy`."""
        twin = copy.copy(self)  # what was fed is replaced, never changed
        twin.noise_seed = self.noise_seed if noise_seed is None else noise_seed
        return twin

    def run(
        self,
        inputs: FloatArray,
        predictor: Predictor | None = None,
        feedback: Feedback | None = None,
        record: Sequence[str] = (),
        spikes: Events = NO_EVENTS,
        lesson: Lesson | None = None,
    ) -> Run:
        """See `Simulation.run`."""
        assert lesson is None
        given = np.vstack([self.fed[:, : inputs.shape[1]], inputs])  # less any output fed back
        first, n_open = len(self.fed), len(given)
        n_samples = n_open + (feedback.n_samples if feedback else 0)
        limits = (tuple(feedback.low), tuple(feedback.high)) if feedback else None
        steps, cells = self._checked(spikes, n_samples - first)
        since_rest = steps + first * self.circuit.steps_per_sample, cells
        played = Events(*np.hstack([self.fed_spikes, since_rest]))
        taps = tuple(dict.fromkeys(taps_in(record, self.circuit)))
        outputs = tuple(name for name in OUTPUTS if name in record)
        blueprint = Blueprint(self.input_delays, predictor, limits, outputs, taps)
        stimulus = Stimulus(
            given, self._in_own_steps(played), first, n_samples, self.noise_seed % 2**32
        )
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
        self.fed, self.fed_spikes = given, played
        return result

    def _checked(self, spikes: Events, n_samples: int) -> Events:
        """The `spikes` within the next `n_samples`. Generated code checks no bounds."""
        k, (steps, cells) = self.circuit.spike_input, spikes
        size = 0 if k is None else self.circuit.populations[k].size
        if ((steps < 0) | (cells < 0) | (cells >= size)).any():
            raise ValueError(
                f"spikes must come from the reservoir's {size} input cells, at times from 0 on."
            )
        within = steps < n_samples * self.circuit.steps_per_sample
        return Events(steps[within], cells[within])

    def _in_own_steps(self, spikes: Events) -> Events:
        if self.circuit.spike_input is None:
            return spikes
        cells = self.circuit.populations[self.circuit.spike_input]
        places = np.unique(spikes.steps // cells.every * cells.size + spikes.cells)
        return Events(*np.divmod(places, cells.size))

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
            result.features = recorded["features"].reshape(-1, circuit.n_features)[first + 1 :]
        values = [
            recorded[f"tap:{k}"].reshape(-1, len(tap.elements))[: n_steps // tap.every]
            for k, tap in enumerate(blueprint.taps)
        ]
        result.variables = joined(blueprint.taps, [np.asarray(rows, float) for rows in values])
        if "spikes" in blueprint.record:
            numbers, steps, offsets = _output_spikes(circuit, recorded)
            steps -= first * circuit.steps_per_sample
            order = np.lexsort((numbers, steps))[: np.count_nonzero(steps < n_steps)]
            result.spike_indices = numbers[order]
            result.spike_times = (steps * circuit.dt + offsets)[order]


def _output_spikes(
    circuit: Circuit, recorded: dict[str, np.ndarray]
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Each spike's number among the features, its step since rest, and its time in that step."""
    found, firing = [np.empty((3, 0))], firing_outputs(circuit)
    for ((k, start, stop), _), first in zip(circuit.outputs, circuit.first_features, strict=True):
        if k in firing:
            cells = recorded[f"i:{k}"]
            # Equations see the time go on from `first_step`, and so does their spike monitor.
            shift = circuit.first_step if circuit.populations[k].spikes is None else 0
            steps = np.rint(recorded[f"t:{k}"] / circuit.dt) - shift
            offsets = recorded.get(f"{SPIKE_OFFSET}:{k}", np.zeros(len(cells)))
            spikes = np.array([cells - start + first, steps, offsets])
            found.append(spikes[:, (start <= cells) & (cells < stop)])
    numbers, steps, offsets = np.hstack(found)
    return numbers.astype(np.int64), steps, offsets
