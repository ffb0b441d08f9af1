"""The methods that `Forecaster` shares with the baselines."""

from abc import ABC, abstractmethod
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray
from ..series import Layout, Series
from .scoring import r_squared, with_next_samples


class OneStepModel(ABC):
    """A model of a series' next sample, which can also be fed its own estimates."""

    input_layout_: Layout
    series_: Series  # the last training trial

    @property
    @abstractmethod
    def washout_(self) -> int:
        """How many rows at the start of a trial are neither fitted nor scored."""

    @abstractmethod
    def _outputs(self, trials: list[FloatArray]) -> list[FloatArray]:
        """The estimate of the next row, for each row of each trial."""

    @property
    def history_(self) -> FloatArray:
        return self.series_.trials[0]

    def predict(self, series: Any) -> Any:
        """Start from rest. Row ``t`` estimates ``series[t + 1]`` from ``series[:t + 1]``.

        The result has the type of `series`, and its rows have the times that they estimate.
        """
        read = self._read("series", series)
        return read.like(self._outputs(read.trials), ahead=1)

    def score(self, series: Any, y: None = None, sample_weight: Any = None) -> float:
        """The one-step R squared on the rows after the washout, as a mean over the channels.

        `sample_weight` says for each sample how much the error in estimating it counts.
        """
        read, truth, weights = with_next_samples(self._read("series", series), sample_weight)
        return r_squared(truth, self._outputs(read.trials), self.washout_, weights)

    def _read(self, name: str, series: Any) -> Series:
        check_is_fitted(self)
        return self.input_layout_.read(name, series)

    def _history(self, history: Any) -> Series:
        """The one series that a forecast continues."""
        check_is_fitted(self)
        series = self.series_ if history is None else self._read("history", history)
        series.only_trial()
        return series
