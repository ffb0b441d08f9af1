"""A forecasting pipeline that raises alarms, and follows slow drift between them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numba
import numpy as np

from ..arrays import FloatArray, IntArray
from ..readout.stack import raise_to
from .fitted import RunningPipeline

N_NAMED = 10  # how many units an alarm names
ROUNDING = 8  # no deviation counts as less than this many rounding errors of its sample
SMOOTHING = 0.3  # the newest residual's share in their running mean
STUCK = 100  # repeats of one value, after which a channel is not learnt from
_EPSILON = np.finfo(float).eps
_VALUES_AT_ONCE = 2**20


class Drift(NamedTuple):
    """What has been learnt since the forecaster was fitted. Its readout gains the term ::

    intercept + weights @ (features - centre) / spread
    """

    intercept: FloatArray  # (n_channels,)
    weights: FloatArray  # (n_channels, n_features)
    deviation: FloatArray  # (2, n_channels): of the residual, and of its running mean


class AlarmRule(NamedTuple):
    """When a residual is an alarm, and how quickly the others are learnt from."""

    threshold: float  # in standard deviations
    warm_up: int  # samples from rest that are not judged
    pause: int  # samples after an alarm that are not learnt from
    fast_rate: float  # of the intercept
    slow_rate: float  # of the deviation
    weight_rate: float
    centre: FloatArray  # (n_features,)
    spread: float
    least_deviation: FloatArray  # (2, n_channels)


class Findings(NamedTuple):
    """One row for each sample. Those of the warm-up have a residual and a score of zero."""

    residuals: FloatArray  # (n_samples, 2, n_channels): the residual, and its running mean
    scores: FloatArray
    channels: IntArray  # which had the score
    units: IntArray  # (n_alarms, N_NAMED), filled up with -1


@dataclass(eq=False)
class Watch:
    """A forecaster in some state, with its estimate of the next sample."""

    running: RunningPipeline
    rule: AlarmRule
    drift: Drift
    expected: FloatArray  # two rows: the estimate, and the size of a scaled unit
    smoothed: FloatArray  # the running mean of each channel's residual
    repeats: FloatArray  # two rows: each channel's latest value, and how often it has repeated
    paused_for: int = 0

    @classmethod
    def start(cls, running: RunningPipeline, rule: AlarmRule, drift: Drift) -> Watch:
        n_channels = len(drift.intercept)
        zeros = np.zeros((2, n_channels))
        return cls(running, rule, drift, zeros + 1, np.zeros(n_channels), zeros)

    def copy(self) -> Watch:
        return replace(self, running=self.running.copy())

    def feed(self, samples: FloatArray) -> Findings:
        """Judge rows in the user's units, and move on."""
        blocks = [findings for findings, _ in self.blocks(samples)]
        return Findings(*map(np.concatenate, zip(*blocks, strict=True)))

    def blocks(self, samples: FloatArray) -> Iterator[tuple[Findings, FloatArray]]:
        """As `feed`, in pieces that bound the memory, each with its features."""
        size = max(_VALUES_AT_ONCE // len(self.rule.centre), 256)
        for start in range(0, len(samples), size):
            yield self._judge(samples[start : start + size])

    def _judge(self, samples: FloatArray) -> tuple[Findings, FloatArray]:
        running, rule, pipeline = self.running, self.rule, self.running.pipeline
        first = max(rule.warm_up - running.inputs.n_samples, 0)
        before = running.simulation.recent(pipeline.predictor)[1]
        prepared, run = running.feed(samples, ["features"])
        assert run.features is not None
        tape, levels = np.vstack([before, run.features]), prepared.levels
        following = pipeline.unscaled(run.outputs, levels), pipeline.preprocessing.slopes(levels)
        expected = np.concatenate([self.expected[:, None], following], axis=1)
        residuals, slopes = (samples - expected[0, :-1])[:, None].repeat(2, axis=1), expected[1]
        residuals[:first] = 0
        scores, channels = np.zeros(len(samples)), np.zeros(len(samples), np.int64)
        standard = (tape[len(before) - 1 : -1] - rule.centre) / rule.spread
        least = np.maximum(ROUNDING * _EPSILON * np.abs(samples[:, None]), rule.least_deviation)
        drift, terms = Drift(*map(np.copy, self.drift)), np.empty_like(standard)
        recent = self.smoothed, self.repeats = self.smoothed.copy(), self.repeats.copy()
        rates = rule.fast_rate, rule.slow_rate, rule.weight_rate
        rows = samples.copy(), standard, slopes, least, residuals, scores, channels, terms
        self.paused_for = _follow(
            first, self.paused_for, rule.pause, rule.threshold, *rates, *drift, *recent, *rows
        )
        self.drift, self.expected = drift, expected[:, -1].copy()
        alarms = np.flatnonzero(scores > rule.threshold)
        units = self._units(tape, len(before) - 1 + alarms, channels[alarms], terms[alarms])
        return Findings(residuals, scores, channels, units), run.features

    def _units(
        self, tape: FloatArray, rows: IntArray, channels: IntArray, terms: FloatArray
    ) -> IntArray:
        """The features whose terms in these estimates lay furthest from their usual values."""
        readout = self.running.pipeline.predictor.readout
        usual = raise_to(self.rule.centre[None], readout.powers)
        for delay, coefficients in zip(readout.delays, readout.coefficients, strict=True):
            changes = raise_to(tape[rows - delay], readout.powers) - usual
            weights = coefficients[:, :, channels].transpose(2, 0, 1)
            terms = terms + (changes.reshape(weights.shape) * weights).sum(axis=1)
        sizes = np.pad(np.abs(terms), [(0, 0), (0, N_NAMED)])
        largest = np.argsort(-sizes, axis=1, kind="stable")[:, :N_NAMED]
        return np.where(np.take_along_axis(sizes, largest, axis=1) > 0, largest, -1)


@numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _follow(
    first: int,
    paused_for: int,
    pause: int,
    threshold: float,
    fast_rate: float,
    slow_rate: float,
    weight_rate: float,
    intercept: FloatArray,
    weights: FloatArray,
    deviation: FloatArray,
    smoothed: FloatArray,
    repeats: FloatArray,
    samples: FloatArray,
    features: FloatArray,
    slopes: FloatArray,
    least: FloatArray,
    residuals: FloatArray,
    scores: FloatArray,
    channels: IntArray,
    terms: FloatArray,
) -> int:
    """Correct and score each row's residuals, and learn from it unless an alarm was near."""
    n_channels, n_features = weights.shape
    for t in range(first, len(scores)):
        for c in range(n_channels):
            repeats[1, c] = min(repeats[1, c] + 1, STUCK) if samples[t, c] == repeats[0, c] else 0
            repeats[0, c] = samples[t, c]
            correction = intercept[c]
            for i in range(n_features):
                correction += weights[c, i] * features[t, i]
            residuals[t, 0, c] -= slopes[t, c] * correction
            smoothed[c] += SMOOTHING * (residuals[t, 0, c] - smoothed[c])
            residuals[t, 1, c] = smoothed[c]
            for k in range(2):
                score = abs(residuals[t, k, c]) / max(deviation[k, c], least[t, k, c])
                if score > scores[t]:
                    scores[t], channels[t] = score, c
        if scores[t] > threshold:
            paused_for = pause
            for i in range(n_features):
                terms[t, i] = weights[channels[t], i] * features[t, i]
        elif paused_for:
            paused_for -= 1
        else:
            power = 0.0
            for i in range(n_features):
                power += features[t, i] * features[t, i]
            step = weight_rate / (1 + weight_rate * power)  # which cannot overshoot
            for c in range(n_channels):
                if repeats[1, c] == STUCK:  # or its normal noise would raise alarms ever after
                    continue
                error = residuals[t, 0, c] / slopes[t, c]
                intercept[c] += fast_rate * error
                for i in range(n_features):
                    weights[c, i] += step * error * features[t, i]
                for k in range(2):
                    held = max(deviation[k, c], least[t, k, c])
                    ratio = residuals[t, k, c] / held
                    deviation[k, c] = held * math.sqrt(1 + slow_rate * (ratio * ratio - 1))
    return paused_for
