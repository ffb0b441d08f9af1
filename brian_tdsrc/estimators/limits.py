"""The range that a closed loop may not leave."""

import warnings
from collections.abc import Sequence

import numpy as np

from ..arrays import FloatArray
from ..engines.simulation import Feedback

MARGIN = 0.25  # of the data's range, on each side
_REMEDY = "Raise alpha or training_noise, or use difference=True for a series with a trend."


class OutOfRangeWarning(UserWarning):
    """A forecast left the range in which the model was trained."""


def extremes(trials: Sequence[FloatArray]) -> FloatArray:
    """Two rows: each channel's lowest value, and its highest."""
    values = trials[0] if len(trials) == 1 else np.concatenate(trials)
    return np.array([values.min(axis=0), values.max(axis=0)])


def feedback_limits(
    trials: Sequence[FloatArray], n_samples: int = 0, margin: float = MARGIN
) -> Feedback:
    """Feedback that is held near the range of `trials`, where the readout can be trusted."""
    low, high = extremes(trials)
    beyond = margin * (high - low) + 1e-9
    return Feedback(n_samples, low - beyond, high + beyond)


def held_in_range(forecast: FloatArray, limits: Feedback, remedy: str = _REMEDY) -> FloatArray:
    """The forecast within `limits`, with a word about the step at which it left them."""
    outside = ~((limits.low <= forecast) & (forecast <= limits.high))
    if not outside.any():
        return forecast
    step, channel = np.argwhere(outside)[0]
    message = f"The forecast left the range of the data at step {step} (channel {channel})"
    if np.isnan(forecast).any():
        raise FloatingPointError(f"{message} and became NaN. {remedy}")
    message += ", and is held near that range; do not trust it from there on. "
    warnings.warn(message + remedy, OutOfRangeWarning, stacklevel=5)
    return forecast.clip(limits.low, limits.high)
