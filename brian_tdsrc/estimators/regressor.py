"""From one series to another."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..pipeline.task import Task
from ..reservoirs.base import Reservoir
from ..reservoirs.recording import VariablesToRecord
from ..series import Layout, Series
from .scoring import aligned, r_squared
from .series_model import SeriesModel
from .stream import Stream


@dataclass(eq=False, repr=False)
class Regressor(MultiOutputMixin, RegressorMixin, SeriesModel):
    """Learns a target series from the present and past of an input series.

    It takes the arguments of `ReservoirModel` and `SeriesModel`.

    Examples
    --------
    >>> from brian_tdsrc import ESN, datasets
    >>> X, y = datasets.narma(2000)
    >>> model = Regressor(ESN(100), n_lags=10, random_state=0).fit(X[:1500], y[:1500])
    >>> model.score(X[1500:], y[1500:]) > 0.7
    True
    """

    output_layout_: Layout = field(init=False)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on one series, or on a list of trials that each start from rest.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
        sample_weight : array of shape (n_samples,), or a list of them, optional
            How much each row's error counts. A row of weight 0 still drives the reservoir.
        """
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Start from rest, and return one row for each row of `X`, in the target's units."""
        inputs = self._read(X)
        return inputs.like(self._outputs(inputs.trials), self.output_layout_)

    def simulate(self, X: Any, *, record: VariablesToRecord = ()) -> Any:
        """Like `predict`, but return a `Recording` of spikes and `record`, or one a trial."""
        inputs = self._read(X)
        recordings = [
            replace(recording, prediction=inputs.trial(k).like([outputs], self.output_layout_))
            for k, (outputs, recording) in enumerate(self._recordings(inputs.trials, record))
        ]
        return recordings if inputs.nested or len(recordings) > 1 else recordings[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared on the rows after the washout, as a mean over the outputs."""
        inputs = self._read(X)
        inputs, targets, weights = aligned(inputs, self.output_layout_.read("y", y), sample_weight)
        return r_squared(targets.trials, self._outputs(inputs.trials), self.washout_, weights)

    def stream(self, history: Any = None, *, forgetting: float = 0.99) -> Stream:
        """A `Stream` for live data, at rest or after `history`."""
        check_is_fitted(self)
        return Stream.start(self, self.output_layout_, history, forgetting)

    def _read(self, X: Any) -> Series:
        check_is_fitted(self)
        return self.input_layout_.read("X", X)

    def _problem(self, *data: Any) -> tuple[Reservoir, Task, dict[str, Any]]:
        X, y, *sample_weight = data
        if y is None:
            raise ValueError("Regressor requires y to be passed, but the target y is None.")
        inputs, targets, weights = aligned(Series.read("X", X), Series.read("y", y), *sample_weight)
        described = {"input_layout_": inputs.layout, "output_layout_": targets.layout}
        reservoir, task = self._task(inputs, targets=targets.trials, weights=weights)
        return reservoir, task.without_idle_ends(), described
