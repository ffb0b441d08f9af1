"""Between the user's units and the zero mean and unit spread that a reservoir expects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray


@dataclass(frozen=True, eq=False)
class Scaler:
    """Standardises each channel. Unlike scikit-learn's, it sees a tiny spread about any mean."""

    mean_: FloatArray
    scale_: FloatArray

    @classmethod
    def of(cls, trials: Sequence[FloatArray]) -> Scaler:
        """The scaler of these trials together. A constant channel is only shifted."""
        values = np.concatenate(trials)
        origin = values[0].copy()
        values -= origin
        reach = np.abs(values).max(axis=0)
        values /= np.where(reach > 0, reach, 1)  # so that no square overflows or vanishes
        spread = values.std(axis=0) * reach
        return cls(origin + values.mean(axis=0) * reach, np.where(spread > 0, spread, 1.0))

    @classmethod
    def identity(cls, n_channels: int) -> Scaler:
        return cls(np.zeros(n_channels), np.ones(n_channels))

    def transform(self, values: FloatArray) -> FloatArray:
        scaled = values - self.mean_
        scaled /= self.scale_
        return scaled

    def inverse_transform(self, values: FloatArray) -> FloatArray:
        return values * self.scale_ + self.mean_
