"""Feed a fitted model live data, a sample or a block at a time."""

import math
import os
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import FloatArray, is_trials
from ..checks import number
from ..engines.fused.simulation import FusedSimulation
from ..engines.simulation import Simulation
from ..readout.online import RecursiveReadout
from ..readout.weights import ReadoutWeights
from .labels import Labels, index_of, next_labels
from .scaler import Scaler, differences
from .training import passed_through


@dataclass(eq=False, repr=False)
class Stream:
    """A model with its state, from ``model.stream()``. The model itself is never changed.

    Feeding a series in any pieces gives what ``model.predict`` gives on the whole. A stream always
    runs on the fused engine, if that can run the model.

    Examples
    --------
    >>> from brian_tdsrc import ESN, Forecaster
    >>> series = np.sin(np.arange(500) / 5)
    >>> stream = Forecaster(ESN(50), random_state=0).fit(series[:400]).stream(series[:400])
    >>> prediction = stream.step(series[400])
    >>> residual = stream.update(series[401])
    >>> bool(abs(residual) < 1e-3)
    True
    """

    model: Any  # a snapshot, which a later fit of the original does not touch
    output_scaler: Scaler
    output_labels: Labels
    forgetting: float
    simulation: Simulation
    weights: ReadoutWeights
    tapes: tuple[FloatArray, FloatArray] | None  # see `_recent`; None if the simulation has them
    extremes: tuple[FloatArray, FloatArray]  # the lowest and highest scaled input so far
    n_samples: int = 0
    latest: FloatArray | None = None  # the raw input of that step
    predictions: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    has_learnt: bool = False  # from that step
    online: RecursiveReadout | None = None

    @classmethod
    def start(
        cls, model: Any, scaler: Scaler, labels: Labels, history: Any, forgetting: float
    ) -> "Stream":
        snapshot = object.__new__(type(model))
        vars(snapshot).update(vars(model))
        settings, reservoir = model.settings_, model.reservoir_
        stream = cls(
            snapshot,
            scaler,
            labels,
            number("forgetting", forgetting, 0, 1, above=True),
            settings.start(reservoir.fastest()),
            model.readout_.weights_,
            (
                np.zeros((settings.input_delays[-1], model.n_features_in_)),
                np.zeros((settings.readout_delays[-1], reservoir.n_outputs)),
            ),
            (np.zeros(model.n_features_in_),) * 2,
        )
        if history is not None:
            stream.step(history)
        return stream

    def step(self, X: Any) -> Any:
        """Feed one sample or a block of them, and return the prediction after each.

        One sample is a number or, with several channels, a 1-D array. Anything else is a block.
        """
        model, differenced = self.model, self._differenced
        raw, single = _rows("X", X, model.input_labels_)
        changes = raw
        if differenced:
            changes = differences(raw, None if self.latest is None else self.latest[-1])
        if single and isinstance(self.simulation, FusedSimulation):
            sample = model.scaler_.transform(changes[0])  # one axis is quicker than two
            outputs, low, high = self.simulation.step(sample, self.weights), sample, sample
            self.tapes = None
        else:
            inputs = model.scaler_.transform(changes)
            outputs, low, high = self._feed_block(inputs), inputs.min(axis=0), inputs.max(axis=0)
        predictions = self.output_scaler.inverse_transform(outputs).reshape(len(raw), -1)
        if differenced:
            predictions += raw
        self.extremes = np.minimum(self.extremes[0], low), np.maximum(self.extremes[1], high)
        self.n_samples += len(raw)
        self.latest, self.predictions, self.has_learnt = raw, predictions, False
        if single:
            return self._shaped(predictions.copy(), single, None)
        index = next_labels(index_of(X)) if self._loops else index_of(X)
        return self._shaped(predictions.copy(), single, index)

    def residuals(self, y: Any) -> Any:
        """The truth `y` minus the predictions of the latest `step`."""
        truth, single = self._truth(y)
        return self._shaped(truth - self.predictions, single, None if single else index_of(y))

    def update(self, y: Any) -> Any:
        """Learn from the truth `y` for the latest `step`, and return the `residuals`.

        The readout follows by recursive least squares, and remembers about
        ``1 / (1 - forgetting)`` samples. For a `Forecaster`, the truth is the next sample.
        """
        truth, _ = self._truth(y)
        if self.has_learnt:
            raise ValueError("The latest step has been learnt from already. Call step first.")
        if self.online is None:
            self.online = RecursiveReadout.start(self.model.readout_, self.forgetting)
        assert self.latest is not None
        targets = self.output_scaler.transform(truth - self.latest if self._differenced else truth)
        n_rows, (inputs, features) = len(truth), self._recent()
        passed = passed_through(self.model.settings_, inputs, len(inputs) - n_rows, len(inputs))
        self.online.follow(
            features[:-n_rows],
            features[-n_rows:],
            targets,
            np.empty((n_rows, 0)) if passed is None else passed,
            skip=self.model.readout_.washout - (self.n_samples - n_rows),
        )
        self.weights, self.has_learnt = self.online.weights, True
        return self.residuals(y)

    def forecast(self, n_steps: int) -> FloatArray:
        """A `Forecaster`'s closed loop from here on. The stream stays where it is."""
        if not self._loops:
            raise TypeError("Only the stream of a Forecaster can forecast. Use step.")
        if self.latest is None:
            raise ValueError("There is nothing to continue yet. Feed some history with step first.")
        self.model._check_history("The stream", self.n_samples)
        simulation, seen, last = self.simulation.copy(), np.array(self.extremes), self.latest[-1]
        forecast, _ = self.model._run_loop(simulation, self.weights, n_steps, seen, last)
        return self.output_labels.attach(forecast, None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the stream, with its model and its state, to one file for `brian_tdsrc.load`."""
        from ..saving import save

        save(self, path)

    def _feed_block(self, inputs: FloatArray) -> FloatArray:
        simulation = self.simulation.copy()  # so that a step that fails changes nothing
        run = simulation.run(inputs, self.weights, None, ("features",))
        assert run.features is not None
        older_inputs, older_features = (tape[len(self.predictions) :] for tape in self._recent())
        self.tapes = np.vstack([older_inputs, inputs]), np.vstack([older_features, run.features])
        self.simulation = simulation
        return run.outputs

    def _recent(self) -> tuple[FloatArray, FloatArray]:
        """The latest step's scaled inputs and features, after the rows that delays reach."""
        if self.tapes is not None:
            return self.tapes
        assert isinstance(self.simulation, FusedSimulation)
        return self.simulation.latest("inputs"), self.simulation.latest("features")

    def __copy__(self) -> "Stream":
        """Single steps and updates work in place, so even a shallow copy needs its own state."""
        online = self.online and self.online.copy()
        return replace(self, simulation=self.simulation.copy(), online=online)

    @property
    def _loops(self) -> bool:
        return hasattr(self.model, "history_")

    @property
    def _differenced(self) -> bool:
        return getattr(self.model, "difference_", False)

    def _truth(self, y: Any) -> tuple[FloatArray, bool]:
        truth, single = _rows("y", y, self.output_labels)
        if len(truth) != len(self.predictions):
            raise ValueError(
                f"y has {len(truth)} samples, but the latest step had {len(self.predictions)}. "
                "Pass the truth for each of its predictions."
            )
        return truth, single

    def _shaped(self, rows: FloatArray, single: bool, index: Any) -> Any:
        shaped = self.output_labels.attach(rows, index)
        return shaped[0] if single else shaped


def _rows(name: str, values: Any, labels: Labels) -> tuple[FloatArray, bool]:
    """A copy of `values` as rows, and whether they were a single sample."""
    plain = type(values) is np.ndarray and values.shape == (labels.n_channels,) != (1,)
    if plain or (isinstance(values, float) and labels.n_channels == 1):
        row = np.array(values, ndmin=2)
        if row.dtype == float and math.isfinite(np.vdot(row, row)):  # the usual case, made quick
            return row, True
    if is_trials(values):
        raise ValueError(f"{name} must be one sample or one block. Use a stream for each trial.")
    n_axes = np.ndim(values)
    single = n_axes == 0 or (n_axes == 1 and labels.n_channels > 1)
    if single:
        values = (
            values.to_frame().T if index_of(values) is not None else np.reshape(values, (1, -1))
        )
    return labels.read(name, values)[0].copy(), single
