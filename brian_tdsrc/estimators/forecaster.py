"""Continue a series, by feeding a one-step prediction back as the next input."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from ..engines.simulation import Run
from ..pipeline.fitted import State
from ..pipeline.task import Task
from ..reservoirs.base import Reservoir
from ..reservoirs.recording import Recording, VariablesToRecord, outputs_to_record
from ..series import Series
from .one_step import OneStepModel
from .series_model import SeriesModel
from .stream import Stream


@dataclass(eq=False, repr=False)
class Forecaster(SeriesModel, OneStepModel):
    """Learns a series one step ahead, and forecasts it in a closed loop.

    By default a linear autoregression carries the level, the trend and the season, and the
    reservoir corrects it as far as that helps on held-out data; `summary` says how far. It takes
    the arguments of `ReservoirModel` and `SeriesModel`, and three more.

    Parameters
    ----------
    difference : bool or "auto", optional
        Model the changes from sample to sample, and sum them back. Such a model follows a trend and
        any shift of level. By default "auto" with `passthrough`, and otherwise False.
    season : int or "auto", optional
        The length of a season in samples, or 0 for none. The linear part then also sees the same
        step in up to three earlier seasons. With `passthrough`, by default "auto".
    margin : float or "auto", optional
        How far beyond the range of the data the fed-back input may go, as a share of that range.
        0 keeps a loop from straying where it has learnt nothing, and infinity lets a series grow.
        By default "auto", or 0.25 for a reservoir alone whose `alpha` is given.

    Attributes
    ----------
    history_ : array of shape (n_samples, n_channels)
        The training series, or its last trial, which `forecast` continues.

    Examples
    --------
    >>> from brian_tdsrc import datasets
    >>> model = Forecaster(random_state=0).fit(datasets.lorenz(2000))
    >>> model.forecast(100).shape
    (100, 3)
    """

    _: KW_ONLY
    difference: bool | str | None = None
    season: int | str | None = None
    margin: float | str | None = None

    state_: State = field(init=False)  # after `history_`

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on one series, or on a list of trials that each start from rest.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        y : None
            Ignored, as in scikit-learn's pipelines.
        """
        return self._fit(series)

    def forecast(self, n_steps: int, history: Any = None) -> Any:
        """Run the closed loop. Row 0 estimates the next sample, and the model is left unchanged.

        A series that grew in training goes on growing. For any other, a forecast that leaves the
        range of the data by a quarter of its width is held there, and an `OutOfRangeWarning` names
        the step.

        Parameters
        ----------
        n_steps : int
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue, fed from rest. By default the training series.

        Returns
        -------
        array of shape (n_steps,) or (n_steps, n_channels)
            Or an object of the series' own type, with its times continued.
        """
        return self._close_loop(n_steps, history, record=())[0]

    def simulate(
        self, n_steps: int, history: Any = None, *, record: VariablesToRecord = ()
    ) -> Recording:
        """Like `forecast`, but return a `Recording` with the spikes and the variables `record`."""
        check_is_fitted(self)
        circuit = self._circuit()
        forecast, run = self._close_loop(n_steps, history, outputs_to_record(record, circuit))
        return replace(Recording.of(run, circuit, record), forecast=forecast)

    def stream(self, history: Any = None, *, forgetting: float = 0.99) -> Stream:
        """A `Stream` for live data, at rest or after `history`."""
        check_is_fitted(self)
        return Stream.start(self, self.input_layout_, history, forgetting)

    def _problem(self, *data: Any) -> tuple[Reservoir, Task, dict[str, Any]]:
        series = Series.read("series", *data)
        return *self._task(series), {"input_layout_": series.layout, "series_": series.last()}

    def _close_loop(self, n_steps: int, history: Any, record: Any) -> tuple[Any, Run]:
        series = self._history(history)
        if history is None:
            name, running = "The last training trial", self.pipeline_.resume(self.state_)
        else:
            name, running = "history", self.pipeline_.start()
            running.feed(series.trials[0])
        forecast, run = running.forecast(n_steps, name, record)
        return series.continued(forecast), run
