"""Set an alarm's threshold on normal data that the forecaster has not seen."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import FloatArray
from ..pipeline.alarms import AlarmRule, Drift, Watch
from ..pipeline.fitted import Pipeline
from ..pipeline.scaler import Scaler
from ..pipeline.staged_preprocessing import stages_of
from ..pipeline.stages import RollingScale

LEAST_JUDGED = 20  # held-back samples
_LEAST_TAIL = 30  # scores, from which the tail is extended
# The share of normal samples that false alarms keep from being learnt. With much more, quick drift
# would stop the learning that must follow it.
_PAUSED_SHARE = 0.03
_LONGEST_PAUSE = 1000
_SAMPLES_A_WEIGHT = 20  # with fewer, the weights' own jitter would show in the residual
_LEAST_DEVIATION = 0.1  # of the one in fitting, so that a stuck sensor does not become normal


def tail_quantile(scores: FloatArray, rate: float) -> float:
    """The value that `scores` exceed at this rate.

    Beyond the largest few, their squares are taken to thin out exponentially, as Gaussian ones do.
    """
    expected = len(scores) * rate
    count = max(math.ceil(expected), min(_LEAST_TAIL, len(scores) // 4))
    edge, *tail = np.sort(scores)[-count - 1 :] ** 2
    return math.sqrt(edge + (np.mean(tail) - edge) * math.log(count / expected))


def calibrated(
    pipeline: Pipeline,
    trials: list[tuple[FloatArray, FloatArray]],
    rate: float,
    fast_memory: float,
    slow_memory: float,
) -> tuple[AlarmRule, Drift]:
    """The rule for false alarms at `rate`, and the drift that it has followed by the end.

    Each trial has the rows that were fitted on, and those that were held back.
    """
    n_channels, n_features = trials[0][0].shape[1], pipeline.predictor.readout.coefficients.shape[2]
    floor = 1e-9 * Scaler.of([fitted for fitted, _ in trials]).scale_ * np.ones((2, 1))
    start, stages = pipeline.fastest().start, stages_of(pipeline).stages
    warm_up = 1 + pipeline.washout + sum(s.window for s in stages if isinstance(s, RollingScale))
    judged = np.concatenate([len(x) + np.arange(len(end)) >= warm_up for x, end in trials])
    if judged.sum() < LEAST_JUDGED:
        raise ValueError(
            f"series is too short: the first {warm_up} samples of a trial raise no alarm, which "
            f"leaves {judged.sum()} for the threshold. Pass more, or shorten any RollingScale."
        )
    rule = AlarmRule(math.inf, warm_up, 0, 0.0, 0.0, 0.0, np.zeros(n_features), 1.0, floor)
    fresh = Drift(np.zeros(n_channels), np.zeros((n_channels, n_features)), floor)
    watches = [Watch.start(start(), rule, fresh) for _ in trials]
    for watch, (fitted, _) in zip(watches, trials, strict=True):
        watch.feed(fitted)

    def run(rule: AlarmRule, drift: Drift) -> tuple[float, FloatArray, FloatArray, Drift]:
        """The threshold, the deviations below it, two moments of the features, and the drift."""
        found, sums = [], np.zeros((2, n_features))
        for at_cut, (_, held_back) in zip(watches, trials, strict=True):
            watch = replace(at_cut.copy(), rule=rule, drift=drift)
            for findings, features in watch.blocks(held_back):
                found.append(findings)
                sums += [features.sum(axis=0), (features**2).sum(axis=0)]
            drift = watch.drift
        scores = np.concatenate([findings.scores for findings in found])[judged]
        residuals = np.concatenate([findings.residuals for findings in found])[judged]
        threshold = max(tail_quantile(scores, rate), 1.0)
        residuals = residuals[scores <= threshold]
        size = Scaler.of([residuals, -residuals]).scale_ * residuals.any(axis=0)
        return threshold, np.maximum(size, floor), sums / len(judged), drift

    _, deviation, (centre, squares), _ = run(rule, fresh)
    rule = rule._replace(
        pause=max(min(round(_PAUSED_SHARE / rate), _LONGEST_PAUSE), 1),
        fast_rate=1 / fast_memory,
        slow_rate=1 / slow_memory,
        weight_rate=1 / max(slow_memory, _SAMPLES_A_WEIGHT * n_features),
        centre=centre,
        spread=math.sqrt(max(np.mean(squares - centre**2), 1e-12 * squares.mean())) or 1.0,
    )
    # The deviation and the threshold change what is learnt, and so each other. Three rounds do.
    for _ in range(3):
        threshold, size, _, drift = run(rule, fresh._replace(deviation=deviation))
        least = np.maximum(_LEAST_DEVIATION * size, floor)
        rule, deviation = rule._replace(threshold=threshold, least_deviation=least), size
    return rule, drift
