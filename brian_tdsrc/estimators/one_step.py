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
        """The training series or its last trial, as an array, which `forecast` continues."""
        return self.series_.trials[0]

    def predict(self, series: Any) -> Any:
        """Estimate each next sample from the true samples so far, starting from rest.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The series, or its trials.

        Returns
        -------
        array shaped like `series`, or a list of them
            Row ``t`` estimates ``series[t + 1]``. A labelled series keeps its type, and its rows
            get the times that they estimate.
        """
        read = self._read("series", series)
        return read.like(self._outputs(read.trials), ahead=1)

    def score(self, series: Any, y: None = None, sample_weight: Any = None) -> float:
        """Return the R squared of `predict`, on the rows after the washout.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The series, or its trials.
        y : None
            Ignored, as in scikit-learn's pipelines.
        sample_weight : array of shape (n_samples,), or a list of them, optional
            How much the error in estimating each sample counts. By default all count equally.

        Returns
        -------
        float
            The mean over the channels.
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
