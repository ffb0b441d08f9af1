"""Feed a fitted model live data, a sample or a block at a time."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import FloatArray, check_finite, is_trials
from ..checks import number
from ..pipeline.features import passed_through
from ..pipeline.fitted import RunningPipeline
from ..pipeline.limits import extremes
from ..readout.online import RecursiveReadout
from ..saving import Saveable
from ..series import Layout, Series
from ..series.pairing import only_count_rows, seconds_between
from ..series.steps import step_length


class LatestStep(NamedTuple):
    """What `Stream.update` needs to know of the latest call of `Stream.step`."""

    predictions: FloatArray  # in the user's units
    levels: FloatArray  # the samples that led to them
    # The scaled inputs and the features, after the rows that delays reach back to. After a single
    # sample the simulation still has them, so they are None.
    tapes: tuple[FloatArray, FloatArray] | None = None
    next_time: pd.Index | None = None  # of the sample that must follow a dated block
    is_learnt: bool = False


@dataclass(eq=False, repr=False)
class Stream(Saveable):
    """A model with its state, which takes live data. Get one from ``model.stream()``.

    Feeding a series in any pieces gives what ``model.predict`` gives on the whole. The model itself
    is never changed. A stream runs on the fused engine if that can run the model.

    Parameters
    ----------
    model, output_layout, forgetting : object
        A snapshot of the fitted model and the stream's settings, which ``model.stream()`` supplies.
    running, latest, online : object
        The state: the simulation, the latest `step`, and what `update` has learnt.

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
    output_layout: Layout
    forgetting: float
    running: RunningPipeline  # whose predictor changes as the stream learns
    latest: LatestStep | None = None
    online: RecursiveReadout | None = None

    @classmethod
    def start(cls, model: Any, output_layout: Layout, history: Any, forgetting: float) -> Stream:
        """A stream of `model`, at rest or after `history`."""
        forgetting = number("forgetting", forgetting, 0, 1, above=True)
        stream = cls(copy.copy(model), output_layout, forgetting, model.pipeline_.fastest().start())
        if history is not None:
            stream.step(history)
        return stream

    def step(self, X: Any) -> Any:
        """Feed the next samples, and return the prediction after each.

        Parameters
        ----------
        X : float or array
            One sample, which is a number or with several channels a 1-D array, or a block of them.

        Returns
        -------
        float or array
            A block's predictions have its type. One sample's are plain, in the units of training.
        """
        samples, block = read_samples("X", X, self.model.input_layout_)
        running = self.running
        if block is None:
            prediction, levels = running.step(samples[0])
            self.latest = LatestStep(prediction[None], levels[None])
            return prediction[0] if self.output_layout.flat else prediction.copy()
        remedy = "Feed the samples between, or start a new stream."
        block.check_starts_at(self.latest and self.latest.next_time, remedy)
        before = running.simulation.recent(running.pipeline.predictor)
        prepared, run = running.feed(samples, ["features"])
        assert run.features is not None
        inputs = np.vstack([before[0][:, : samples.shape[1]], prepared.scaled])
        tapes = inputs, np.vstack([before[1], run.features])
        predictions = running.pipeline.unscaled(run.outputs, prepared.levels)
        self.latest = LatestStep(predictions, prepared.levels.copy(), tapes, block.next_time)
        if running.pipeline.forecasts:
            return block.like([predictions.copy()], ahead=1)
        return block.like([predictions.copy()], self.output_layout)

    def residuals(self, y: Any) -> Any:
        """Compare the predictions of the latest `step` with the truth.

        Parameters
        ----------
        y : float or array
            The truth for each prediction of the latest `step`: for a `Forecaster`, the next sample.

        Returns
        -------
        float or array
            The truth minus the predictions, shaped like `y`.
        """
        truth, block, latest = self._truth(y)
        residuals = truth - latest.predictions
        if block is not None:
            return block.like([residuals])
        return residuals[0, 0] if self.output_layout.flat else residuals[0]

    def update(self, y: Any) -> Any:
        """Learn from the truth for the latest `step`, by recursive least squares on the readout.

        Parameters
        ----------
        y : float or array
            The truth for each prediction of the latest `step`: for a `Forecaster`, the next sample.

        Returns
        -------
        float or array
            The `residuals` of that step's predictions, which were made before this update.
        """
        truth, _, latest = self._truth(y)
        if latest.is_learnt:
            raise ValueError("The latest step has been learnt from already. Call step first.")
        running, n_rows = self.running, len(truth)
        pipeline, predictor = running.pipeline, running.pipeline.predictor
        if self.online is None:
            online = RecursiveReadout.start(self.model.readout_, self.forgetting)
            self.online = replace(online, batch=predictor.readout)
        inputs, features = latest.tapes or running.simulation.recent(predictor)
        inputs = inputs[:, : self.model.n_features_in_]  # without any output that was fed back
        targets = pipeline.scaled_targets(truth, latest.levels)
        is_usable = ~pipeline.holds_back(targets, running.inputs)
        is_usable &= running.inputs.n_samples - n_rows + np.arange(n_rows) >= pipeline.washout
        if predictor.linear is not None:
            targets = targets - predictor.linear.evaluate_last(inputs, n_rows)
        window = predictor.clipped(inputs), len(inputs) - n_rows, len(inputs)
        passed = passed_through(self.model.settings_, *window)
        passed = np.empty((n_rows, 0)) if passed is None else passed
        self.online.follow(features[:-n_rows], features[-n_rows:], targets, passed, is_usable)
        bounds = predictor.correction_range
        bounds = None if bounds is None else extremes([bounds, targets[is_usable]])
        learnt = replace(predictor, readout=self.online.weights, correction_range=bounds)
        running.pipeline = replace(pipeline, predictor=learnt)
        self.latest = latest._replace(is_learnt=True)
        return self.residuals(y)

    def forecast(self, n_steps: int) -> FloatArray:
        """Run a `Forecaster`'s closed loop from the present state. The stream stays where it is.

        Parameters
        ----------
        n_steps : int
            How many samples to forecast.

        Returns
        -------
        array of shape (n_steps,) or (n_steps, n_channels)
            The forecast, as plain numbers in the units of training.
        """
        if not self.running.pipeline.forecasts:
            raise TypeError("Only the stream of a Forecaster can forecast. Use step.")
        if self.latest is None:
            raise ValueError("There is nothing to continue yet. Feed some history with step first.")
        forecast, _ = self.running.forecast(n_steps, "The stream")
        return forecast[:, 0] if self.output_layout.flat else forecast

    def __copy__(self) -> Stream:
        """Single steps and updates work in place, so even a shallow copy needs its own state."""
        return replace(self, running=self.running.copy(), online=self.online and self.online.copy())

    def _truth(self, y: Any) -> tuple[FloatArray, Series | None, LatestStep]:
        truth, block = read_samples("y", y, self.output_layout)
        n_predicted = 0 if self.latest is None else len(self.latest.predictions)
        if self.latest is None or len(truth) != n_predicted:
            raise ValueError(
                f"y has {len(truth)} samples, but the latest step had {n_predicted}. "
                "Pass the truth for each of its predictions."
            )
        if block is not None:
            self._check_times(block, self.latest.next_time)
        return truth, block, self.latest

    def _check_times(self, truth: Series, next_time: pd.Index | None) -> None:
        """Refuse a dated `truth` for other times than those that were predicted."""
        times, step = truth.times[0], truth.layout.step
        if next_time is None or times is None or step is None or only_count_rows(times, next_time):
            return
        given = times[-1:] if self.running.pipeline.forecasts else truth.next_time
        gap = None if given is None else seconds_between(next_time, given)
        if gap is not None and abs(gap) > step_length(step) / 2:
            raise ValueError(
                f"y starts at {times[0]}, but the latest step's predictions are for other times. "
                "Pass the truth at those times, or a plain array to pair the rows by position."
            )


def read_samples(name: str, values: Any, layout: Layout) -> tuple[FloatArray, Series | None]:
    """`values` as rows, and as a series unless they were a single sample, which is copied."""
    plain = type(values) is np.ndarray and values.shape == (layout.n_channels,) != (1,)
    if plain or (isinstance(values, float) and layout.n_channels == 1):
        one = np.array(values, ndmin=2)
        if one.dtype == float and math.isfinite(np.vdot(one, one)):  # the usual case, made quick
            return one, None
    n_axes = 3 if is_trials(values) else np.ndim(values)
    if n_axes == 0 or (n_axes == 1 and layout.n_channels > 1):
        row: Any = [values]  # a list of quantities would lose its units in an array
        if isinstance(values, pd.Series):
            row = values.to_frame().T
        elif not isinstance(values, list | tuple):
            row = np.reshape(values, (1, -1))
        samples, block = layout.read(name, row, finite=False).trials[0].copy(), None
    else:
        block = layout.read(name, values, finite=False)
        samples = block.only_trial()
    remedy = "A stream cannot skip a sample, so pass a stand-in, such as the last good value."
    check_finite(name, samples, remedy)
    return samples, block
