"""How well a model with a reservoir must do to be preferred to the best linear model."""

import math
from dataclasses import dataclass

from .search import Scored

# Leads in the loss, which is the logarithm of an error.
_RISK_OF_LEADING = 0.05
_PROMISING = 0.2
_FAR_AHEAD = 0.5

_CLEARLY_BETTER = 4.0
_LONG_STRETCH = 100  # held-out rows


@dataclass(frozen=True)
class LinearRival:
    """The linear model's score on `n_rows` held-out rows, and on forecasts of `horizon` steps."""

    scored: Scored
    n_rows: int
    horizon: int

    def is_within_reach_of(self, other: Scored) -> bool:
        """Whether `other` is near enough to winning to be worth refining."""
        return self.gain_of(other) > 0 or other.loss < self.scored.loss - _PROMISING

    def is_beaten_by(self, other: Scored, handicap: float = 0.0) -> bool:
        """Whether `other` is better by more than luck would make it.

        A few overlapping forecasts are easily lucky. So unless the next step is better too, they
        must be better by far more. Forecasts that are several times better on a long stretch are
        no luck, and count even if a noisy reservoir loses the next step.
        """
        margin = _CLEARLY_BETTER * math.exp(2 * handicap)  # forecasts are half of the loss
        if (
            self.n_rows >= _LONG_STRETCH
            and other.forecast_error * margin < self.scored.forecast_error
        ):
            return other.loss < self.scored.loss
        luck = self.n_rows**-0.5
        if math.log(self.scored.one_step_error / other.one_step_error) <= luck:
            luck *= 1 + math.sqrt(self.horizon)
        return other.loss + handicap + luck < self.scored.loss

    def gives_way_to(self, leading: Scored, series_grows: bool) -> bool:
        """A leading reservoir cannot leave the range that it knows, so it must be well ahead."""
        return self.is_beaten_by(leading, _FAR_AHEAD if series_grows else _RISK_OF_LEADING)

    def is_far_behind(self, other: Scored) -> bool:
        return self.is_beaten_by(other, _FAR_AHEAD)

    def gain_of(self, other: Scored) -> float:
        """The share of the one-step error that `other` removes."""
        return 1 - other.one_step_error / self.scored.one_step_error
