"""Continue a series, by feeding a one-step prediction back as the next input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, is_trials
from ..engines.fused.simulation import FusedSimulation
from ..engines.simulation import Run, Simulation
from ..readout.weights import ReadoutWeights
from ..reservoirs.base import Reservoir
from ..reservoirs.recording import Recording, outputs_to_record
from ..reservoirs.spiking import SpikingReservoir
from .base import ReservoirModel
from .climate import steady_alpha
from .labels import future_index, index_of
from .limits import MARGIN, extremes, held_in_range
from .one_step import OneStepModel
from .stream import Stream
from .training import Task


class Forecaster(ReservoirModel, OneStepModel):
    """Learns a series one step ahead, and forecasts it in a closed loop.

    It takes the arguments of `ReservoirModel`, and two more.

    Parameters
    ----------
    difference : bool
        Model the changes from sample to sample, and sum them back. Use it for a series with a
        trend, since a forecast is otherwise held near the range of the data.
    margin : float or "auto", optional
        How far beyond the range of the data the fed-back input may go, as a share of that range.
        0 keeps a loop from straying where it has learnt nothing. By default 0.25, or the better of
        the two if `alpha` is "auto".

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

    history_: FloatArray
    history_index_: pd.Index | None
    simulation_: Simulation  # after `history_`

    def __init__(
        self,
        reservoir: Reservoir | None = None,
        *,
        n_lags: int | str | None = None,
        lag_step: int | str = "auto",
        delays: Sequence[int] | None = None,
        powers: Sequence[int] | str | None = None,
        lag_decay: float | str | None = None,
        window: int | str | None = None,
        window_step: int | str | None = None,
        passthrough: bool = False,
        difference: bool = False,
        margin: float | str | None = None,
        alpha: float | str = "auto",
        training_noise: float | str | None = None,
        washout: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            reservoir,
            n_lags=n_lags,
            lag_step=lag_step,
            delays=delays,
            powers=powers,
            lag_decay=lag_decay,
            window=window,
            window_step=window_step,
            passthrough=passthrough,
            alpha=alpha,
            training_noise=training_noise,
            washout=washout,
            random_state=random_state,
        )
        self.difference = difference
        self.margin = margin

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on one series, or on a list of trials that each start from rest.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
        y : None
            Ignored, as in scikit-learn's pipelines.
        """
        reservoir, task, described = self._problem(series)
        fitted, simulation = self._train(reservoir, task)
        settings = fitted["settings_"]
        if settings.training_noise or len(task.inputs) > 1:
            simulation = settings.start(fitted["reservoir_"])
            simulation.run(task.inputs[-1])
        if isinstance(self.alpha, str):
            _steady(fitted, simulation, task)
        described["history_"] = described["history_"].copy()  # only now, past the peak of memory
        self.__dict__.update(described | fitted, simulation_=simulation)
        return self

    def forecast(self, n_steps: int, history: Any = None) -> Any:
        """Run the closed loop. Row 0 estimates the next sample, and the model is left unchanged.

        If the forecast leaves the range of the data by a quarter of its width, it is held there,
        and an `OutOfRangeWarning` names the step.

        Parameters
        ----------
        n_steps : int
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue, fed from rest. By default the training series.

        Returns
        -------
        array of shape (n_steps,) or (n_steps, n_channels)
            Or a pandas object, with a regular index continued.
        """
        return self._close_loop(n_steps, history, record=())[0]

    def simulate(
        self, n_steps: int, history: Any = None, *, record: str | Sequence[str] = ()
    ) -> Recording:
        """Like `forecast`, but return a `Recording` with the spikes and the variables `record`."""
        check_is_fitted(self)
        if not isinstance(self.reservoir_, SpikingReservoir):
            raise TypeError("simulate records spikes, and this reservoir has none. Use forecast.")
        forecast, run = self._close_loop(n_steps, history, outputs_to_record(record))
        return Recording.of(run, self.reservoir_.circuit_, forecast)

    def stream(self, history: Any = None, *, forgetting: float = 0.99) -> Stream:
        """A `Stream` for live data, at rest or after `history`."""
        check_is_fitted(self)
        return Stream.start(self, self.scaler_, self.input_labels_, history, forgetting)

    def _problem(self, series: Any) -> tuple[Reservoir, Task, dict[str, Any]]:
        """The reservoir to train, its task, and the fitted attributes that describe the data."""
        labels, trials, scaler, scaled = self._prepared(series)
        described = {
            "scaler_": scaler,
            "input_labels_": labels,
            "history_": trials[-1],
            "history_index_": index_of(series[-1] if is_trials(series) else series),
            "extremes_": extremes(scaled),
            "difference_": bool(self.difference),
        }
        return *self._task(scaled, [rows[1:] for rows in scaled], closed_loop=True), described

    def _close_loop(self, n_steps: int, history: Any, record: Sequence[str]) -> tuple[Any, Run]:
        check_is_fitted(self)
        labels, index, last = self.input_labels_, self.history_index_, self.history_[-1]
        seen = np.zeros((1, self.n_features_in_))
        if history is None:
            self._check_history("The last training trial", len(self.history_))
            simulation = self.simulation_.copy()
        else:
            raw, seen = self._read_history(history)
            self._check_history("history", len(raw))
            labels, index, last = labels.like(history), index_of(history), raw[-1]
            simulation = self.settings_.start(self.reservoir_)
            simulation.run(seen)
        weights = self.readout_.weights_
        forecast, run = self._run_loop(simulation, weights, n_steps, seen, last, record)
        return labels.attach(forecast, future_index(index, n_steps)), run

    def _check_history(self, name: str, n_samples: int) -> None:
        if n_samples <= min(self.settings_.reach, self.washout_):
            raise ValueError(
                f"{name} is too short to continue: {n_samples} samples do not fill the model's "
                f"lags. Give it a history of more than {self.washout_} samples."
            )

    def _run_loop(
        self,
        simulation: Simulation,
        weights: ReadoutWeights,
        n_steps: int,
        seen: FloatArray,
        last: FloatArray,
        record: Sequence[str] = (),
    ) -> tuple[FloatArray, Run]:
        """Go on from the raw sample `last`, in the range of training and of inputs `seen`."""
        feedback = self._feedback(n_steps, seen, self.settings_.margin)
        run = simulation.run(seen[:0], weights, feedback, record)
        bounds = self._feedback(n_steps, seen, max(self.settings_.margin, MARGIN))
        return self._unscaled(held_in_range(run.forecast, bounds), last), run


def _steady(fitted: dict[str, Any], simulation: Simulation, task: Task) -> None:
    """Change an automatic ridge strength in `fitted` if the final loop leaves the attractor."""
    readout, settings = fitted["readout_"], fitted["settings_"]
    if not isinstance(simulation, FusedSimulation):
        simulation = settings.start(fitted["reservoir_"].fastest())
        if not isinstance(simulation, FusedSimulation):
            return
        simulation.run(task.inputs[-1])
    alpha = steady_alpha(readout, simulation, task.inputs, settings.margin)
    if alpha != settings.alpha:
        readout.set_params(alpha=alpha).fit_moments(readout.moments_)
        fitted["settings_"] = replace(settings, alpha=alpha)
