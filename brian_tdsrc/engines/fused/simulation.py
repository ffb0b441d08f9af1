"""What compiled reservoirs share: their buffers, and running in short, interruptible pieces."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, Self

import numpy as np

from ...arrays import FloatArray, IntArray
from ...checks import MAX_VALUES, shaped, whole_number, within_limit
from ...progress import progress_bar
from ...readout.predictor import Predictor
from ...readout.update import compiled_update
from ...spiking.circuit import NO_EVENTS, Events
from ..simulation import Feedback, Lesson, Run
from .compiler import unchecked
from .loop import Loop

_WORK_IN_A_PIECE = 50_000_000  # arithmetic that takes some 50 ms, after which Ctrl-C is seen
VALUES_IN_A_PIECE = 2_000_000  # of noise or of recorded spikes
_ABSENT = np.empty((0, 0))
_RINGS = ("inputs", "features")


class FusedSimulation(ABC):
    """A `Simulation` in compiled code. All that changes is in `state`, `elapsed` and `noise`."""

    resumes = True

    def __init__(
        self, n_inputs: int, n_features: int, input_delays: IntArray, memory: int, noise_seed: int
    ) -> None:
        within_limit("delayed rates", memory * n_features, MAX_VALUES, "Use shorter delays.")
        self.input_delays = np.array(input_delays, dtype=np.int64)
        self.elapsed = 0
        self._stepping: tuple[Predictor, Loop, tuple[Any, ...], Any] | None = None
        self.noise = np.random.default_rng(noise_seed)
        self.state: dict[str, np.ndarray] = {
            "inputs": np.zeros((max(input_delays[-1] + 1, memory), n_inputs // len(input_delays))),
            "features": np.zeros((memory, n_features)),
        }

    @abstractmethod
    def kernel(self) -> ModuleType:
        """The compiled module, with its function `advance`."""

    @abstractmethod
    def _arguments(self) -> tuple[Any, ...]:
        """What `advance` takes between its rows and its stimulus, to record nothing of its own."""

    @abstractmethod
    def _stimulus(self, start: int, stop: int) -> np.ndarray:
        """The last argument of `advance`, for these rows of the next run."""

    @abstractmethod
    def _check(self, n_samples: int) -> None:
        """Refuse a state that has left the finite numbers, after this many samples in all."""

    @abstractmethod
    def _advance(self, loop: Loop, run: Run, record: Sequence[str], spikes: Events) -> None:
        """Run all rows of `loop`, and put in `run` what only this kind of reservoir records."""

    @abstractmethod
    def _own_state(self) -> dict[str, Any]:
        """The entries of `get_state` that only this kind of reservoir has."""

    @abstractmethod
    def _set_own_state(self, state: dict[str, Any]) -> None:
        """The inverse of `_own_state`."""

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
        loop, self._stepping = self._loop(inputs, predictor, feedback, record, lesson), None
        n_inputs, n_rows = len(inputs), len(loop.outputs) - 1
        run = Run(loop.outputs[1 : n_inputs + 1], loop.outputs[n_inputs:n_rows])
        if "features" in record:
            run.features = loop.features
        self._advance(loop, run, record, spikes)
        self.elapsed += n_rows
        return run

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """See `Simulation.step`."""
        if self._stepping is None or self._stepping[0] is not predictor:
            loop, arguments = self._loop(sample[None], predictor, None, ()), self._arguments()
            advance = self.kernel().advance
            self._stepping = predictor, loop, arguments, unchecked(advance)  # for the next step
        else:
            _, loop, arguments, advance = self._stepping
            loop.inputs[0] = sample
        advance(Loop(self.elapsed, *loop[1:]), 0, 1, *arguments, self._stimulus(0, 1))
        self._check(self.elapsed + 1)
        self.elapsed += 1
        return loop.outputs[1]

    def recent(self, predictor: Predictor | None = None) -> tuple[FloatArray, FloatArray]:
        """See `Simulation.recent`."""
        inputs, features = (np.roll(self.state[n], -self.elapsed, axis=0) for n in _RINGS)
        return inputs, features

    def get_state(self) -> dict[str, Any]:
        """See `Simulation.get_state`."""
        state = {"elapsed": self.elapsed, "noise": self.noise.bit_generator.state}
        return state | dict(zip(_RINGS, self.recent(), strict=True)) | self._own_state()

    def set_state(self, state: dict[str, Any]) -> None:
        """Values are poured into our own arrays, so a state never decides what a kernel reads."""
        self.elapsed = whole_number("elapsed", state["elapsed"], 0, 2**42)
        self.noise = np.random.default_rng(0)
        self.noise.bit_generator.state = state["noise"]
        for name in _RINGS:
            ring = self.state[name]
            rows = shaped(name, state[name], None, ring.shape[1])[-len(ring) :]
            ring[np.arange(self.elapsed - len(rows), self.elapsed) % len(ring)] = rows
        self._set_own_state(state)

    def _loop(
        self,
        inputs: FloatArray,
        predictor: Predictor | None,
        feedback: Feedback | None,
        record: Sequence[str],
        lesson: Lesson | None = None,
    ) -> Loop:
        ring = self.state["features"]
        n_features, n_inputs = ring.shape[1], len(inputs)
        n_rows = n_inputs + (feedback.n_samples if feedback else 0)
        n_recorded = n_rows if "features" in record else 0
        within_limit("rates", n_recorded * n_features, MAX_VALUES, "Run fewer samples at a time.")
        input_ring = self.state["inputs"]
        window = np.empty(len(self.input_delays) * input_ring.shape[1])
        n_outputs, n_fed_back = 0, predictor.n_fed_back if predictor else 0
        assert inputs.shape[1] + n_fed_back == input_ring.shape[1]  # compiled code checks no bounds
        limits = [feedback.low, feedback.high] if feedback else _ABSENT
        if predictor is not None:
            predictor.check_sizes(inputs.shape[1], len(self.input_delays), n_features)
            assert predictor.memory <= len(ring)
            n_outputs = predictor.n_outputs
            limits = limits if predictor.feedback_range is None else predictor.feedback_range
        assert feedback is None or n_outputs == len(feedback.low) == inputs.shape[1]
        shapes = n_features, (n_rows + 1, n_outputs), (n_recorded, n_features)
        buffers = map(np.empty, shapes)
        return Loop(
            self.elapsed,
            np.array(inputs, dtype=np.float64, order="C"),
            np.array(limits, dtype=np.float64, order="C"),
            self.input_delays,
            input_ring,
            window,
            ring,
            *_laid_out(predictor),
            *buffers,
            *_taught(lesson),
        )

    def copy(self, noise_seed: int | None = None) -> Self:
        """See `Simulation.copy`."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _stepping=None)
        twin.state = {name: values.copy() for name, values in self.state.items()}
        if noise_seed is not None:
            twin.noise = np.random.default_rng(noise_seed)
        return twin

    def __getstate__(self) -> dict:
        return vars(self) | {"_stepping": None}

    def __setstate__(self, attributes: dict) -> None:
        # Unpickled arrays may be read-only views of a file, as joblib makes them.
        self.__dict__ = {name: writable(value) for name, value in attributes.items()}


def writable(value: object) -> object:
    """`value`, with any read-only array in it replaced by a copy, as kernels require."""
    if isinstance(value, np.ndarray):
        return np.require(value, requirements=["W", "C", "E"])
    if isinstance(value, dict):
        return {name: writable(item) for name, item in value.items()}
    if hasattr(value, "_make"):
        return value._make(map(writable, value))  # type: ignore[call-overload]
    return value


def readout_work(loop: Loop) -> int:
    """Roughly how much arithmetic a sample takes outside the reservoir."""
    return loop.coefficients.size + loop.linear.size + loop.root.size // 8 + 100


def pieces(loop: Loop, work_a_sample: int, values_a_sample: int) -> Iterable[tuple[int, int]]:
    """Split the rows of `loop` into ranges that are quick to run and small to hold."""
    n_rows = len(loop.outputs) - 1
    length = min(_WORK_IN_A_PIECE // work_a_sample, VALUES_IN_A_PIECE // max(values_a_sample, 1))
    length = max(length, 1)
    if n_rows <= length:
        return [(0, n_rows)]
    ranges = [(start, min(start + length, n_rows)) for start in range(0, n_rows, length)]
    return progress_bar(ranges, "Simulating", unit="sample", unit_scale=length)


def _taught(lesson: Lesson | None) -> tuple[Any, ...]:
    """The lesson's fields of `Loop`."""
    if lesson is None:
        return *[_ABSENT] * 4, 0.0, 0
    learner, roots = lesson.learner, np.sqrt(lesson.row_weights)
    table = np.column_stack([np.ones_like(roots), lesson.targets]) * roots[:, None]
    arrays = np.ascontiguousarray(table), learner.root, np.empty((3, sum(learner.matrix.shape)))
    return *arrays, learner.matrix, learner.alpha, compiled_update().address


def _laid_out(predictor: Predictor | None) -> tuple[Any, ...]:
    """The predictor's fields of `Loop`."""
    if predictor is None:
        nothing = np.empty(0, dtype=np.int64)
        return nothing, nothing, np.empty((0, 0, 0)), _ABSENT, np.empty(0), *[_ABSENT] * 3
    readout, linear = predictor.readout, predictor.linear
    n_delays, n_powers, n_features, n_outputs = readout.coefficients.shape
    coefficients = readout.coefficients.reshape(n_delays * n_powers, n_features, n_outputs)
    arrays = [
        coefficients.transpose(2, 0, 1),
        readout.passthrough,
        readout.intercept,
        predictor.input_range,
        predictor.correction_range,
        None if linear is None else np.vstack([linear.matrix(), linear.intercept]).T,
    ]
    return (
        np.array(readout.delays, dtype=np.int64),
        np.array(readout.powers, dtype=np.int64),
        *(_ABSENT if array is None else np.array(array, float, order="C") for array in arrays),
    )
