"""From whole trials to labels."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from brian2 import second
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray, as_series
from ..parallel import using_cores
from ..pipeline.fitted import Pipeline
from ..pipeline.preprocessing import Preprocessing
from ..pipeline.scaler import Scaler
from ..pipeline.task import with_noise
from ..pipeline.training import input_range
from ..pipeline.trial_means import TrialMeans
from ..readout.delay_readout import DelayReadout
from ..readout.predictor import Predictor
from ..reservoirs.recording import Recording, VariablesToRecord
from ..selection.arguments import Request
from ..selection.search import Search
from ..selection.trial_choice import best_for_trials, ridge_strengths
from ..series import Series
from ..series.containers import holds_spikes, refuse_spikes
from ..spiking.rates import filter_spikes
from ..spiking.spikes import Spikes, read_trials
from .base import ReservoirModel
from .scoring import checked_weights

_SAMPLES_A_TRIAL = 32


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, ReservoirModel):
    """Gives a label to each trial. Trials may differ in length, and each starts from rest.

    The readout gives evidence for each class at every sample, and the class with the most mean
    evidence wins. It takes the arguments of `ReservoirModel`, with these differences: "auto"
    settings are chosen by leaving out each training trial in turn, "auto" lags are five, and by
    default there is no washout.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    spike_step_ : float or None
        For trials of spikes, the sampling step and time constant of their rates, in seconds.
    readout_ : DelayReadout
        One output for each class or, with two classes, one that is positive for the second.

    Examples
    --------
    >>> waves = [np.sin(np.arange(30 + k) * pace + k) for pace in (0.3, 1.2) for k in range(10)]
    >>> model = Classifier(random_state=0).fit(waves, ["slow"] * 10 + ["fast"] * 10)
    >>> model.predict([np.cos(np.arange(35) * 1.2)]).tolist()
    ['fast']
    """

    classes_: NDArray[Any] = field(init=False)
    spike_step_: float | None = field(init=False)
    trial_rows_: FloatArray = field(init=False)  # each trial's mean features, target and weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on labelled trials, in any order.

        Parameters
        ----------
        X : list of arrays of shape (n_samples,) or (n_samples, n_channels)
            Or one array whose first axis counts the trials, and whose second is time. A trial may
            also be `Spikes`, or anything that `Spikes.read` takes.
        y : sequence of shape (n_trials,)
            Labels of any hashable type.
        sample_weight : array of shape (n_trials,), optional
            How much each trial's error counts.
        """
        spike_step = None
        if holds_spikes(X):
            spikes = read_trials("X", X)
            spike_step = float(np.median([trial.duration_ for trial in spikes])) / _SAMPLES_A_TRIAL
            X = _rates(spikes, spike_step)
        series = Series.read("X", _listed(X))
        labels = _read_labels(y, len(series.trials))
        weights = _trial_weights(sample_weight, len(labels))
        reservoir, task = self._task(series)
        washout, counted = task.washout or 0, np.flatnonzero(weights)
        _check_lengths(series.trials, washout)
        classes, targets = _encoded(labels[counted])
        trials, weights = [series.trials[k] for k in counted], weights[counted]
        weights, preprocessing = weights / weights.mean(), Preprocessing.of(trials)
        scaled = [preprocessing.scaler.transform(x) * preprocessing.varies for x in trials]
        task = replace(
            task, inputs=scaled, targets=list(targets), weights=list(weights), washout=washout
        )

        request = Request.of(vars(self) | {"passthrough": self.passthrough or False}, reservoir)
        search = Search()
        with using_cores(self.n_jobs):
            settings = best_for_trials(request, task, reservoir, search)
            reservoir = settings.drawn(reservoir, series.layout.n_channels)
            inputs = with_noise(scaled, settings.training_noise, task.noise_seed)
            means = TrialMeans.gather(reservoir, settings, inputs, washout)
            fit = means.fit(settings, targets, weights, ridge_strengths(request))
        predictor = Predictor(fit.weights, input_range=input_range(preprocessing, bounded=False))
        parts = preprocessing, settings.input_delays, reservoir, predictor
        return self._store(
            pipeline_=Pipeline(*parts, Scaler.identity(targets.shape[1]), settings.margin, washout),
            settings_=replace(settings, alpha=fit.alpha),
            selection_results_=search.table(settings),
            input_layout_=series.layout,
            classes_=classes,
            spike_step_=spike_step,
            trial_rows_=np.column_stack([means.rows, targets, weights]),
        )

    @cached_property
    def readout_(self) -> DelayReadout:
        """Made when first asked for, since its statistics take far more memory than the trials'."""
        weights, rows = self.pipeline_.predictor.readout, self.trial_rows_
        readout = self.settings_.readout(washout=self.washout_)
        moments = readout.new_moments()
        moments.set_sizes(weights.coefficients.shape[2], *weights.passthrough.shape)
        moments.add_rows(rows[:, :-1], rows[:, -1])
        return readout.fit_moments(moments)

    def decision_function(self, X: Any) -> FloatArray:
        """The mean evidence: about 1 for a trial's class, and -1 for the others.

        Returns
        -------
        array of shape (n_trials, n_classes), or (n_trials,) for the second of two classes
        """
        outputs = self._outputs(self._read(X))
        decisions = np.array([rows[self.washout_ :].mean(axis=0) for rows in outputs])
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict(self, X: Any) -> NDArray[Any]:
        """One of `classes_` for each trial."""
        winners = winning(self.decision_function(X))
        return self.classes_[winners]

    def simulate(self, X: Any, *, record: VariablesToRecord = ()) -> list[Recording]:
        """A `Recording` of each trial, whose `prediction` is the evidence at every sample."""
        recordings = self._recordings(self._read(X), record)
        return [replace(recording, prediction=evidence) for evidence, recording in recordings]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the trials that get the right label."""
        return accuracy(y, self.predict(X), sample_weight)

    def _read(self, X: Any) -> list[FloatArray]:
        check_is_fitted(self)
        spike_step = getattr(self, "spike_step_", None)
        if spike_step and holds_spikes(X):
            X = _rates(read_trials("X", X, self.n_features_in_), spike_step)
        trials = self.input_layout_.read("X", _listed(X, self.n_features_in_)).trials
        _check_lengths(trials, self.washout_)
        return trials


def winning(decisions: FloatArray) -> IntArray:
    """The position in `classes_` of each trial's class."""
    return decisions.argmax(axis=1) if decisions.ndim == 2 else (decisions > 0).astype(np.int64)


def accuracy(y: Any, predicted: NDArray[Any], sample_weight: Any = None) -> float:
    """Unlike scikit-learn's, it takes labels such as 0.5, (1, 2) or members of an enum."""
    pairs = zip(_read_labels(y, len(predicted)), predicted, strict=True)
    weights = _trial_weights(sample_weight, len(predicted))
    return float(np.average([label == guess for label, guess in pairs], weights=weights))


def _rates(trials: list[Spikes], step: float) -> list[Any]:
    return [filter_spikes(trial, tau=step * second, dt=step * second) for trial in trials]


def _listed(X: Any, n_channels: int = 1) -> Any:
    """The trials along the first axis of `X`."""
    if hasattr(X, "time_support"):  # pynapple, whose epochs are the trials
        return X
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix. Pass a dense one: X.toarray().")
    X = _unwrapped(X)
    table = getattr(X, "ndim", 0) == 2
    rows = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    trials = list(rows) if np.iterable(rows) and not isinstance(rows, dict) else []
    if not trials or np.isscalar(trials[0]) or (table and (n_channels > 1 or X.shape[1] == 1)):
        raise ValueError(
            "X must be a list of trials, each shaped (n_samples,) or (n_samples, n_channels). "
            "Pass a single trial as [trial]."
        )
    if not hasattr(trials[0], "ndim"):
        refuse_spikes("X[0]", trials[0])
        trials[0] = as_series("X[0]", trials[0])
    return trials


def _unwrapped(values: Any) -> Any:
    """An object that offers nothing but `__array__`, as that array."""
    return (
        np.asarray(values) if hasattr(values, "__array__") and not np.iterable(values) else values
    )


def _read_labels(y: Any, n_trials: int) -> pd.Index:
    y = _unwrapped(y)
    if not np.iterable(y) or isinstance(y, str) or getattr(y, "ndim", 1) != 1:
        raise ValueError("y must be a flat list or array, with one label for each trial.")
    labels = pd.Index(list(y), tupleize_cols=False)
    if len(labels) != n_trials:
        raise ValueError(
            f"X has {n_trials} trials and y has {len(labels)} labels. Pass one for each trial."
        )
    if labels.hasnans:
        raise ValueError(
            f"y has no label for trial {labels.isna().argmax()}. Leave that trial out."
        )
    return labels


def _encoded(labels: pd.Index) -> tuple[NDArray[Any], FloatArray]:
    """The classes, and for each trial a row with 1 for its class and -1 for the others."""
    classes = labels.unique()
    if len(classes) < 2:
        raise ValueError(
            f"y has one class, {classes.item()!r}. Pass trials of two classes or more."
        )
    with suppress(TypeError):  # labels that have no order stay as they came
        classes = classes.sort_values()
    targets = np.where(classes.get_indexer(labels)[:, None] == np.arange(len(classes)), 1.0, -1.0)
    return classes.to_numpy(), targets[:, 1:] if len(classes) == 2 else targets


def _check_lengths(trials: list[FloatArray], washout: int) -> None:
    for k, trial in enumerate(trials):
        if len(trial) <= washout:
            raise ValueError(
                f"X[{k}] has {len(trial)} samples, and the washout takes {washout}. Lower washout."
            )


def _trial_weights(sample_weight: Any, n_trials: int) -> FloatArray:
    if sample_weight is None:
        return np.ones(n_trials)
    (weights, *others) = checked_weights(Series.read("sample_weight", np.asarray(sample_weight)))
    if others or len(weights) != n_trials:
        raise ValueError(f"sample_weight must hold one number for each of the {n_trials} trials.")
    return weights
