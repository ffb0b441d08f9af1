"""From the user's samples to the scaled rows that a model works on, and back.

Every step is causal, so a stream gives the same rows as a whole series does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import le
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray
from .limits import extremes
from .scaler import Scaler

_BLOCK = 2048  # rows that are searched for an outlier at once
_SAMPLES_AN_OUTLIER = 30  # extremes that come more often than this are part of the signal
_ROUNDING = 8 * np.finfo(float).eps


class InputState(NamedTuple):
    """What preprocessing remembers of the samples so far."""

    n_samples: int
    seen: FloatArray  # the lowest and the highest scaled row, those of training included
    previous: FloatArray  # the latest sample, in the user's units
    level: FloatArray  # the latest sample that was not held back as an outlier
    n_held: FloatArray  # how many samples in a row have been held back, in each channel
    recent: tuple[FloatArray, ...] = ()  # the latest input of each input stage, if there are any


class Prepared(NamedTuple):
    """Rows of one series after preprocessing."""

    scaled: FloatArray
    levels: FloatArray  # the samples, with each outlier replaced by the sample before it
    state: InputState


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """Holds back outliers, takes the changes from sample to sample, and standardises.

    An outlier is a scaled value that lies beyond the range of all earlier ones by more than the
    width of that range. The sample before it takes its place, at most `patience` times in a row.
    A series that stays where it has jumped to has shifted its level, and is followed.
    """

    scaler: Scaler
    trained_range: FloatArray  # the lowest and the highest scaled row of training
    difference: bool = False
    hold_outliers: bool = False

    @classmethod
    def of(
        cls, trials: Sequence[FloatArray], difference: bool = False, hold_outliers: bool = False
    ) -> Preprocessing:
        """The preprocessing that suits these training trials, whose outliers do not count."""
        modelled = [np.diff(x, axis=0, prepend=x[:1]) for x in trials] if difference else trials
        # Changes are as imprecise as the values that they are taken from.
        sizes = np.abs(extremes(trials)).max(axis=0) if difference else None

        def fitted_to(values: Sequence[FloatArray]) -> Preprocessing:
            scaler, span = Scaler.of(values), extremes(values)
            # A channel that varies by rounding alone is constant, and must not be magnified.
            size = np.abs(span).max(axis=0) if sizes is None else sizes
            varies = np.ptp(span, axis=0) > _ROUNDING * size
            scaler = Scaler(scaler.mean_, np.where(varies, scaler.scale_, 1.0))
            return cls(scaler, scaler.transform(span) * varies, difference, hold_outliers)

        if not hold_outliers:
            return fitted_to(modelled)
        values = np.concatenate(modelled)
        suspects = rare_extremes(values, max(len(values) // _SAMPLES_AN_OUTLIER, 3))
        if not suspects.any():
            return fitted_to([values])
        # Extremes that the series climbs to step by step, or stays at, are no outliers after all.
        draft = fitted_to([np.where(suspects, np.median(values, axis=0), values)])
        return fitted_to([draft.scaler.inverse_transform(draft.apply(x).scaled) for x in trials])

    @property
    def varies(self) -> np.ndarray:
        """Whether each channel varied in training."""
        return self.trained_range[0] < self.trained_range[1]

    @property
    def patience(self) -> int:
        """A lasting jump makes one large change, but many large values."""
        return (1 if self.difference else 3) * self.hold_outliers

    @property
    def level_width(self) -> int:
        """How many columns `levels` have."""
        return len(self.scaler.mean_)

    def at_rest(self) -> InputState:
        mean = self.scaler.mean_
        return InputState(0, self.trained_range, mean, mean, np.zeros_like(mean))

    def apply(self, raw: FloatArray, state: InputState | None = None) -> Prepared:
        """Prepare the rows that follow `state`, or by default a series from its start."""
        state = state or self.at_rest()
        if self.difference and not state.n_samples:
            state = state._replace(previous=raw[0], level=raw[0])
        scaled, levels, start = np.empty_like(raw), raw, 0
        while start < len(raw):
            rows, state = self._until_outlier(raw[start : start + _BLOCK], state)
            if not len(rows):
                rows, state = self._with_outlier(raw[start], state)
                levels = raw.copy() if levels is raw else levels
                levels[start] = state.level
            scaled[start : start + len(rows)] = rows
            start += len(rows)
        return Prepared(scaled, levels, state)

    def apply_one(self, sample: FloatArray, state: InputState) -> Prepared:
        """Like `apply` for one 1-D sample, but quick while that lies inside the range so far."""
        scaled = self.scaler.transform(sample - state.level if self.difference else sample)
        n_samples, seen, previous, level, n_held, _ = state
        values, (low, high) = scaled.tolist(), seen.tolist()  # far quicker for a few channels
        is_inside = all(map(le, low + values, values + high, strict=True))
        if n_samples and previous is level and is_inside:
            return Prepared(scaled, sample, InputState(n_samples + 1, seen, sample, sample, n_held))
        scaled, levels, state = self.apply(sample[None], state)
        return Prepared(scaled[0], levels[0], state)

    def estimates(self, outputs: FloatArray, levels: FloatArray) -> FloatArray:
        """Scaled estimates of the sample after each of `levels`, in the user's units."""
        values = self.scaler.inverse_transform(outputs)
        return values + levels if self.difference else values

    def slopes(self, levels: FloatArray) -> FloatArray:
        """How far each of the `estimates` moves if its output grows by one."""
        return np.broadcast_to(self.scaler.scale_, levels.shape)

    def targets(self, truth: FloatArray, levels: FloatArray) -> FloatArray:
        """The inverse of `estimates`."""
        return self.scaler.transform(truth - self.difference * levels)

    def continued(self, forecast: FloatArray, state: InputState) -> FloatArray:
        """A scaled forecast that follows `state`, in the user's units."""
        values = self.scaler.inverse_transform(forecast)
        return state.level + np.cumsum(values, axis=0) if self.difference else values

    def _until_outlier(self, raw: FloatArray, state: InputState) -> tuple[FloatArray, InputState]:
        """The scaled rows before the first that holds an outlier, and the state after them."""
        modelled = np.diff(raw, axis=0, prepend=state.level[None]) if self.difference else raw
        scaled, (low, high) = self.scaler.transform(modelled), state.seen
        # A range that grows only makes outliers fewer, unless it had no width.
        if self.hold_outliers and (is_outlier(scaled, low, high) | (low == high)).any():
            lows = np.minimum.accumulate(np.vstack([low, scaled[:-1]]))
            highs = np.maximum.accumulate(np.vstack([high, scaled[:-1]]))
            scaled = scaled[: np.append(is_outlier(scaled, lows, highs).any(axis=1), True).argmax()]
        if not len(scaled):
            return scaled, state
        last, seen = raw[len(scaled) - 1].copy(), extremes([state.seen, scaled])
        return scaled, InputState(state.n_samples + len(scaled), seen, last, last, 0 * state.n_held)

    def _with_outlier(self, sample: FloatArray, state: InputState) -> tuple[FloatArray, InputState]:
        scaled = self.scaler.transform(sample - self.difference * state.level)
        outlier = is_outlier(scaled, *state.seen)
        held = outlier & (state.n_held < self.patience)
        level = np.where(held, state.level, sample)
        # The jump to a new level is no change to learn from or to repeat, so it is left out.
        before = np.where(outlier & ~held, state.previous, state.level)
        scaled = self.scaler.transform(level - self.difference * before)[None]
        seen, n_held = extremes([state.seen, scaled]), held * (state.n_held + 1)
        return scaled, InputState(state.n_samples + 1, seen, sample.copy(), level, n_held)


def is_outlier(values: FloatArray, low: FloatArray, high: FloatArray) -> np.ndarray:
    """Whether each value lies beyond a range by more than its width, unless that is zero."""
    return (high > low) & (np.abs(2 * values - low - high) > 3 * (high - low))


def rare_extremes(values: FloatArray, most: int) -> np.ndarray:
    """Whether each value is an outlier to all but the `most` highest and the `most` lowest."""
    ranks = [most := min(most, len(values) // 10), len(values) - 1 - most]
    return is_outlier(values, *np.partition(values, ranks, axis=0)[ranks])
