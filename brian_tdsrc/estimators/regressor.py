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

    By default a linear model of the latest inputs comes first, and the reservoir corrects it as far
    as that helps on held-out data; `summary` says how far.

    An argument that is "auto" is chosen on the training data. By default `n_lags`, `powers`,
    `lag_decay` and `window` are "auto" for a spiking reservoir. ``SpikingReservoir.paper()`` has
    five lags and an `ESN` has one, both with no powers and no window.

    Parameters
    ----------
    reservoir : SpikingReservoir, ImportedReservoir or ESN, optional
        The network that turns the input into features, by default ``SpikingReservoir()``. It is
        copied, and never changed.
    input_stages : list of Difference, Sign and RollingScale, optional
        Transformations that are applied to the input first, in this order.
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
        The standard deviation of noise that is added to the scaled input in training. By default 0.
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
        Whether to ignore a few extreme targets in training. By default "auto" with `passthrough`,
        which keeps the extremes that a linear model can foresee, and otherwise False.
    learning : Force, optional
        Learn by FORCE, in place of one ridge fit. The output is fed back as further input channels.
        There is no linear part and no search, and by default the readout has up to ten lags.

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
            The input. Like `y`, it may also be an object of pandas, Neo or pynapple.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        sample_weight : array of shape (n_samples,), or a list of them, optional
            How much each row's error counts. A row of weight 0 still drives the reservoir.

        Returns
        -------
        self
            The fitted model.
        """
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> Any:
        """Estimate the target from the input so far, starting from rest.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The input series, or its trials.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            One row for each row of `X`, in the target's units. A labelled `X` gives its own type.
        """
        inputs = self._read(X)
        return inputs.like(self._outputs(inputs.trials), self.output_layout_)

    def simulate(self, X: Any, *, record: VariablesToRecord = ()) -> Any:
        """Predict, and record the activity of a spiking reservoir meanwhile.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The input series, or its trials.
        record : str, list of str or dict
            The variables to record, as in `SpikingReservoir.simulate`. By default none.

        Returns
        -------
        Recording, or a list of them
            The spikes, rates and variables of each trial, and its `prediction`.
        """
        inputs = self._read(X)
        recordings = [
            replace(recording, prediction=inputs.trial(k).like([outputs], self.output_layout_))
            for k, (outputs, recording) in enumerate(self._recordings(inputs.trials, record))
        ]
        return recordings if inputs.nested or len(recordings) > 1 else recordings[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R squared of `predict`, on the rows after the washout.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The input series, or its trials.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        sample_weight : array of shape (n_samples,), or a list of them, optional
            How much each row's error counts. By default all count equally.

        Returns
        -------
        float
            The mean over the outputs.
        """
        inputs = self._read(X)
        inputs, targets, weights = aligned(inputs, self.output_layout_.read("y", y), sample_weight)
        return r_squared(targets.trials, self._outputs(inputs.trials), self.washout_, weights)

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
