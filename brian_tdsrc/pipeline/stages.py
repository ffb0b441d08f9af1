"""Input stages: causal changes to a series that come before all else in a pipeline.

From the samples so far, a stage sets an offset and a gain for the next one, which it passes on as
``(sample - offset) / gain``. So a forecast of what it passes on can be turned back into a sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import FloatArray
from ..checks import number, whole_number
from ..readout.stack import MAX_DELAY

LEAST_DEVIATION = 0.01  # of the usual one, so that a flat stretch is not magnified without limit
_LEAST_BLOCK = 256


class Stage:
    """What the stages share. Each channel has a `usual` size, which is measured in training."""

    @property
    def memory(self) -> int:
        """How many of the latest samples it needs."""
        return 1

    def check(self) -> None:
        """Refuse arguments that make no sense."""

    def usual(self, trials: Sequence[FloatArray]) -> FloatArray:
        """The typical size of each channel in these trials."""
        return np.ones(trials[0].shape[1])

    def frames(self, tape: FloatArray, first: int, usual: FloatArray) -> FloatArray:
        """The offsets and gains after each row from `first` on, as [2, row, channel]."""
        raise NotImplementedError

    def coded(self, samples: FloatArray, offsets: FloatArray, gains: FloatArray) -> FloatArray:
        """What the stage passes on for these samples."""
        return (samples - offsets) / gains


@dataclass(frozen=True)
class Difference(Stage):
    """An input stage that gives the change over `lag` samples, which removes a drifting level.

    Parameters
    ----------
    lag : int
        The distance in samples. Until there are that many earlier samples, the change since the
        last one is given, and a `Forecaster` or `Regressor` leaves those rows out of its fit.
    """

    lag: int = 1

    @property
    def memory(self) -> int:
        return self.lag

    def check(self) -> None:
        whole_number("The lag of a Difference", self.lag, high=MAX_DELAY)

    def frames(self, tape: FloatArray, first: int, usual: FloatArray) -> FloatArray:
        rows = np.arange(first, len(tape))
        offsets = tape[np.where(rows + 1 < self.lag, rows, rows + 1 - self.lag)]
        return np.array([offsets, np.ones_like(offsets)])


@dataclass(frozen=True)
class Sign(Stage):
    """An input stage that codes each value as -1, 0 or +1, so that only its direction counts.

    A `Forecaster` then forecasts the code, and takes +1 to stand for the mean size of the values
    that were not coded as 0 in training.

    Parameters
    ----------
    threshold : float
        Values up to this size, in the units of the stage's input, are coded as 0.
    """

    threshold: float = 0.0

    def check(self) -> None:
        number("The threshold of a Sign", self.threshold, low=0)

    def usual(self, trials: Sequence[FloatArray]) -> FloatArray:
        sizes = np.abs(np.concatenate(trials))
        counted = sizes > self.threshold
        return (sizes * counted).sum(axis=0) / counted.sum(axis=0).clip(min=1)

    def frames(self, tape: FloatArray, first: int, usual: FloatArray) -> FloatArray:
        return np.array([0 * usual, usual])[:, None].repeat(len(tape) - first, axis=1)

    def coded(self, samples: FloatArray, offsets: FloatArray, gains: FloatArray) -> FloatArray:
        return np.sign(samples) * (np.abs(samples) > self.threshold)


@dataclass(frozen=True)
class RollingScale(Stage):
    """An input stage that standardises each sample by the `window` samples before it.

    It subtracts their mean and divides by their standard deviation, which removes a drifting level
    and a drifting gain. Until the window is full, the usual deviation of training makes up for
    the missing samples. The divisor is never less than a hundredth of that.

    Parameters
    ----------
    window : int
        The number of earlier samples over which the mean and the standard deviation are taken.
    """

    window: int = 1000

    @property
    def memory(self) -> int:
        return self.window

    def check(self) -> None:
        whole_number("The window of a RollingScale", self.window, 2, MAX_DELAY)

    def usual(self, trials: Sequence[FloatArray]) -> FloatArray:
        counts, _, squares = np.concatenate([self._moments(x, 0) for x in trials], axis=1)
        return np.sqrt(squares.sum(axis=0).clip(min=0) / counts.sum(axis=0))

    def frames(self, tape: FloatArray, first: int, usual: FloatArray) -> FloatArray:
        counts, means, squares = self._moments(tape, first)
        variances = (squares + (self.window - counts) * usual**2) / self.window
        return np.array([means, np.sqrt(np.maximum(variances, (LEAST_DEVIATION * usual) ** 2))])

    def _moments(self, tape: FloatArray, first: int) -> FloatArray:
        """The count, the mean and the summed squared deviation of the window up to each row."""
        blocks, size = [], max(self.window, _LEAST_BLOCK)
        for start in range(first, len(tape), size):  # short sums keep their precision
            part = tape[max(start + 1 - self.window, 0) : start + size] - tape[start]
            totals = np.zeros((3, len(part) + 1, part.shape[1]))
            np.cumsum([np.ones_like(part), part, part * part], axis=1, out=totals[:, 1:])
            ends = np.arange(min(start + 1, self.window), len(part) + 1)
            counts, sums, squares = totals[:, ends] - totals[:, np.maximum(ends - self.window, 0)]
            blocks.append([counts, tape[start] + sums / counts, squares - sums * sums / counts])
        return np.concatenate(blocks, axis=1)


class Staged(NamedTuple):
    """Rows after all stages. For the sample after each, ``sample = offset + gain * value``."""

    values: FloatArray
    frames: FloatArray  # [offset or gain, row, channel]
    recent: tuple[FloatArray, ...]  # the latest input of each stage


@dataclass(frozen=True, eq=False)
class InputStages:
    """Stages in the order in which they apply, each with its usual size in every channel."""

    stages: tuple[Stage, ...]
    usual: FloatArray  # (n_stages, n_channels)

    @classmethod
    def of(cls, stages: Any, trials: list[FloatArray]) -> tuple[InputStages, list[FloatArray]]:
        """Fit an estimator's `input_stages`, and return them with the trials that they give."""
        stages = [stages] if isinstance(stages, Stage) else () if stages is None else stages
        if not isinstance(stages, list | tuple) or not all(isinstance(s, Stage) for s in stages):
            raise TypeError(
                "input_stages must be a list of Difference(...), Sign(...) and RollingScale(...), "
                f"not {stages!r}."
            )
        sizes = []
        for stage in stages:
            stage.check()
            usual = stage.usual(trials)
            sizes.append(np.where(usual > 0, usual, 1.0))
            trials = [cls((stage,), sizes[-1][None]).apply(trial).values for trial in trials]
        return cls(tuple(stages), np.array(sizes)), trials

    @property
    def washout(self) -> int:
        """How many rows at the start are changes over fewer samples than were asked for."""
        return sum(stage.lag for stage in self.stages if isinstance(stage, Difference))

    def apply(self, values: FloatArray, recent: tuple[FloatArray, ...] = ()) -> Staged:
        """Code the rows that follow `recent`, or by default a series from its start."""
        overall, kept = np.array([np.zeros_like(values), np.ones_like(values)]), []
        for k, (stage, usual) in enumerate(zip(self.stages, self.usual, strict=True)):
            tape = np.vstack([recent[k], values]) if recent else values
            frames = stage.frames(tape, max(len(tape) - len(values) - 1, 0), usual)
            if not recent:  # the first sample has only itself to go by
                frames = np.concatenate([frames[:, :1], frames], axis=1)
            values = stage.coded(values, *frames[:, :-1])
            overall[0] += overall[1] * frames[0, 1:]
            overall[1] *= frames[1, 1:]
            kept.append(tape[-stage.memory :].copy())
        return Staged(values, overall, tuple(kept))

    def continued(self, forecast: FloatArray, recent: tuple[FloatArray, ...]) -> FloatArray:
        """Undo the stages on a `forecast` of what they will give after `recent`."""
        for stage, usual, before in reversed([*zip(self.stages, self.usual, recent, strict=True)]):
            tape = np.vstack([before, forecast])
            for row in range(len(before), len(tape)):
                known = tape[max(row - stage.memory, 0) : row]
                offset, gain = stage.frames(known, len(known) - 1, usual)[:, 0]
                tape[row] = offset + gain * tape[row]
            forecast = tape[len(before) :]
        return forecast
