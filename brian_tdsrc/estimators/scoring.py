"""The score of every model that predicts a series, and the weights of its samples."""

from collections.abc import Sequence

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
    """R squared on each trial's rows after the washout, as a mean over the channels."""

    def scored(trials: Sequence[FloatArray]) -> FloatArray:
        return np.concatenate([trial[washout:] for trial in trials])

    rows = scored(truth), scored(predicted)
    if len(rows[0]) < 2:
        raise ValueError(
            f"Nothing is left to score after the washout of {washout} samples. "
            "Pass a longer series."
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
