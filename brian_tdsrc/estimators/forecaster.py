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
    reservoir corrects it as far as that helps on held-out data; `summary` says how far.

    An argument that is "auto" is chosen on the training data. By default `n_lags`, `powers`,
    `lag_decay` and `window` are "auto" for a spiking reservoir. ``SpikingReservoir.paper()`` has
    five lags and an `ESN` has one, both with no powers and no window.

    Parameters
    ----------
    reservoir : SpikingReservoir, ImportedReservoir or ESN, optional
        The network that turns the input into features, by default ``SpikingReservoir()``. It is
        copied, and never changed.
    input_stages : list of Difference, Sign and RollingScale, optional
        Transformations that are applied to the series first, and undone on the estimates.
    n_lags : int or "auto", optional
        How many delayed copies of the features the readout sees, the present one included.
    lag_step : int or "auto"
        The samples between the copies. "auto" tries steps up to the first minimum of the input's
        average mutual information.
    delays : sequence of int, optional
        The readout's delays in samples, in place of `n_lags` and `lag_step`.
    powers : sequence of int or "auto", optional
        The powers of each feature that the readout sees: ``(1, 2)`` adds the squares.
    lag_decay : float in (0, 1] or "auto", optional
        Weakens old lags: the features of the k-th delay count as scaled by ``lag_decay ** k``.
    window : int or "auto", optional
        How many samples of the input, the present one included, drive the reservoir at once.
    window_step : int or "auto", optional
        The samples between those of the window. By default 1, or "auto" if `window` is.
    passthrough : bool, optional
        Whether to add a linear part, and let the readout see the input window. False gives the
        reservoir alone. By default True, except for ``SpikingReservoir.paper()`` and `learning`.
    alpha : float or "auto"
        The ridge penalty, relative to the variance of the features as in `DelayReadout`.
    training_noise : float or "auto", optional
        The standard deviation of noise that is added to the scaled input in training, which
        steadies the closed loop. By default "auto" if `alpha` is, and otherwise 0.
    washout : int, optional
        The rows at the start of each trial that are not fitted or scored. By default, until the
        delays are filled and the reservoir has settled.
    random_state : int, optional
        Seeds all random draws. A reservoir keeps its own seed, which is also the default here.
    n_jobs : int or None
        How many cores to use, as in joblib: -1 is all of them.
    linear_lags : int or "auto", optional
        How many of the latest samples the linear part sees. With `passthrough`, by default "auto",
        which is up to 36.
    correction : float in [0, 1] or "auto", optional
        The share of the readout's output that is added to the linear part. With `passthrough`, by
        default "auto", which is 0 unless the reservoir helps on held-out data.
    hold_outliers : bool or "auto", optional
        Whether to replace a sample far outside all earlier ones by the one before it, until later
        samples confirm it. By default "auto" with `passthrough`, and otherwise False.
    learning : Force, optional
        Learn by FORCE in a closed loop, in place of one ridge fit. There is then no linear part and
        no search, and by default the readout has up to ten lags.
    difference : bool or "auto", optional
        Whether to model the changes from sample to sample and sum them back, which follows a trend
        or a shift of level. By default "auto" with `passthrough`, and otherwise False.
    season : int or "auto", optional
        The length of a season in samples, or 0 for none. The linear part then also sees the same
        step in up to three earlier seasons. With `passthrough`, by default "auto".
    margin : float or "auto", optional
        How far beyond the range of the data the fed-back input may go, as a share of that range.
        0 keeps a loop from straying where it has learnt nothing, and infinity lets a series grow.
        By default "auto", or 0.25 for a reservoir alone whose `alpha` is given.

    Attributes
    ----------
    pipeline_ : Pipeline
        The fitted model as frozen data, which predictions, streams and exports all use.
    settings_ : Settings
        The arguments as they were used, with a value in place of each None and "auto".
    selection_results_ : pandas.DataFrame
        Every candidate that was tried, with its settings and its loss.
    readout_ : DelayReadout
        The fitted readout. It works in scaled units, and learns what the linear part leaves over.
    reservoir_gain_ : float or None
        The share of the best linear model's one-step error that the reservoir removes on held-out
        data. It is None if there is no linear part, or nothing was chosen.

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
            The training data. It may also be an object of pandas, Neo or pynapple.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted model.
        """
        return self._fit(series)

    def forecast(self, n_steps: int, history: Any = None) -> Any:
        """Continue a series, by feeding each estimate back as the next input.

        The model is left unchanged. A series that grew in training goes on growing. For any other,
        a forecast that leaves the range of the data by a quarter of its width is held there, and an
        `OutOfRangeWarning` names the step.

        Parameters
        ----------
        n_steps : int
            How many samples to forecast.
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue, fed from rest. By default the training series.

        Returns
        -------
        array of shape (n_steps,) or (n_steps, n_channels)
            Row 0 estimates the next sample. A labelled series keeps its type, and its times go on.
        """
        return self._close_loop(n_steps, history, record=())[0]

    def simulate(
        self, n_steps: int, history: Any = None, *, record: VariablesToRecord = ()
    ) -> Recording:
        """Forecast, and record the activity of a spiking reservoir meanwhile.

        Parameters
        ----------
        n_steps : int
            How many samples to forecast.
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue. By default the training series.
        record : str, list of str or dict
            The variables to record, as in `SpikingReservoir.simulate`. By default none.

        Returns
        -------
        Recording
            The spikes, rates and variables during the closed loop, and the `forecast`.
        """
        check_is_fitted(self)
        circuit = self._circuit()
        forecast, run = self._close_loop(n_steps, history, outputs_to_record(record, circuit))
        return replace(Recording.of(run, circuit, record), forecast=forecast)

    def stream(self, history: Any = None, *, forgetting: float = 0.99) -> Stream:
        """Start a copy of the model that takes live data, and can go on learning.

        Parameters
        ----------
        history : $ARR, optional
            Samples to feed first. By default the stream starts from rest.
        forgetting : float in (0, 1]
            The readout remembers about ``1 / (1 - forgetting)`` samples of `Stream.update`.

        Returns
        -------
        Stream
            The running model.
        """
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
