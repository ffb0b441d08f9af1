"""The range that a closed loop may not leave."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import FloatArray
from ..checks import MAX_VALUES, whole_number
from ..engines.simulation import Feedback

MARGIN = 0.25  # of the data's range, on each side
_WIDEST_MARGIN = 1e100  # stands for an infinite one, and keeps all arithmetic finite
_REMEDY = "Raise alpha or training_noise, or use difference=True for a series with a trend."


class OutOfRangeWarning(UserWarning):
    """A forecast left the range in which the model was trained."""


def extremes(trials: Sequence[FloatArray]) -> FloatArray:
    """Two rows: each channel's lowest value, and its highest."""
    values = trials[0] if len(trials) == 1 else np.concatenate(trials)
    return np.array([values.min(axis=0), values.max(axis=0)])


def widened(low: Any, high: Any, margin: float) -> tuple[Any, Any]:
    """A range with `margin` times its width added on each side. The ends may be SymPy symbols."""
    beyond = min(margin, _WIDEST_MARGIN) * (high - low) + 1e-9
    return low - beyond, high + beyond


def feedback_limits(seen: FloatArray, n_steps: int, margin: float = MARGIN) -> Feedback:
    """Feedback for `n_steps` that is held near the range `seen`, where a model can be trusted."""
    whole_number("n_steps", n_steps, high=MAX_VALUES // 10 // seen.shape[1])
    return Feedback(n_steps, *widened(seen[0], seen[1], margin))


def held_in_range(
    forecast: FloatArray, seen: FloatArray, margin: float = MARGIN, remedy: str = _REMEDY
) -> FloatArray:
    """The forecast held near the range `seen`, with a warning that says where it strayed."""
    low, high = widened(seen[0], seen[1], max(margin, MARGIN))
    outside = ~((low <= forecast) & (forecast <= high))
    if not outside.any():
        return forecast
    step, channel = np.argwhere(outside)[0]
    message = f"The forecast left the range of the data at step {step} (channel {channel})"
    if np.isnan(forecast).any():
        raise FloatingPointError(f"{message} and became NaN. {remedy}")
    message += ", and is held near that range; do not trust it from there on. "
    warnings.warn(message + remedy, OutOfRangeWarning, stacklevel=5)
    return forecast.clip(low, high)
