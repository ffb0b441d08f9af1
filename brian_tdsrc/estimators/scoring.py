"""The score of every model that predicts a series, and the weights of its samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from ..arrays import FloatArray
from ..pipeline.scaler import Scaler
from ..series import Series


def r_squared(
    truth: Sequence[FloatArray],
    predicted: Sequence[FloatArray],
    washout: int,
    weights: Sequence[FloatArray] | None = None,
) -> float:
    """R squared on each trial's rows after the washout, as a mean over the channels.

    Rows of weight 0 are left out, and so are predictions beyond the end of the `truth`.
    """
    all_weights = weights or [np.ones(len(trial)) for trial in truth]
    counted = [washout + np.flatnonzero(trial[washout:]) for trial in all_weights]

    def scored(trials: Sequence[FloatArray]) -> FloatArray:
        return np.concatenate([trial[rows] for trial, rows in zip(trials, counted, strict=True)])

    rows = scored(truth), scored(predicted)
    if len(rows[0]) < 2:
        raise ValueError(
            f"Nothing is left to score after the washout of {washout} samples. "
            "Pass a longer series. To score only its end, give the earlier samples a "
            "sample_weight of 0."
        )
    scaled = map(Scaler.of(rows[:1]).transform, rows)
    return float(r2_score(*scaled, sample_weight=weights and scored(weights)))


def checked_weights(weights: Series) -> list[FloatArray]:
    """One weight for each row of each trial, scaled to a mean of one."""
    values = np.concatenate(weights.trials)
    if values.shape[1] != 1 or (values < 0).any() or not values.any():
        raise ValueError(
            "sample_weight must hold one number for each sample. None may be negative, and not "
            "all may be zero."
        )
    return [trial[:, 0] / values.mean() for trial in weights.trials]


def aligned(
    inputs: Series, targets: Series, sample_weight: Any = None
) -> tuple[Series, Series, list[FloatArray] | None]:
    """The inputs, the targets and their weights, matched row for row."""
    if sample_weight is None:
        return *inputs.paired("y", targets), None
    targets, weights = targets.paired("sample_weight", sample_weight)
    weights = replace(targets, trials=weights.trials)  # so that they are cut as the targets are
    return *inputs.paired("y", targets), checked_weights(inputs.paired("y", weights)[1])


def with_next_samples(
    series: Series, sample_weight: Any = None
) -> tuple[Series, list[FloatArray], list[FloatArray] | None]:
    """A series, the samples that its one-step predictions estimate, and those samples' weights."""
    weights = None
    if sample_weight is not None:
        series, paired = series.paired("sample_weight", sample_weight)
        weights = [trial[1:] for trial in checked_weights(paired)]
    return series, [trial[1:] for trial in series.trials], weights
