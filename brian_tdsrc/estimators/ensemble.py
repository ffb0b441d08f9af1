"""Several seeds of one model, as one model."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..checks import number, random_generator, whole_number
from ..exporting.description import Description
from ..parallel import in_threads, using_cores
from ..saving import Saveable
from ..series import Series
from .decoder import Decoder
from .exportable import Exportable
from .labels import accuracy, winning
from .scoring import aligned, r_squared, with_next_samples

MAX_MEMBERS = 1000
_MOST_FITS = 128  # that share a GPU, each with its own features and matrices in memory


def _if_model_has(method: str) -> Any:
    return available_if(lambda ensemble: hasattr(ensemble.model, method))


@dataclass(eq=False, repr=False)
class Ensemble(Saveable, Exportable, MetaEstimatorMixin, BaseEstimator):
    """The mean of several copies of a model, each with a reservoir and settings of its own.

    It has the methods of the model that it holds, and its members run side by side.

    Parameters
    ----------
    model : Forecaster, Regressor or Classifier
        The model to copy. It is never changed, and every `random_state` in a copy is replaced.
    n_members : int
        The number of copies.
    random_state : int, optional
        Fixes the members' seeds. By default the model's does, or else its reservoir's.
    n_jobs : int or None
        How many cores to use, as in joblib: -1 is all of them.

    Attributes
    ----------
    members_ : list
        The fitted models.

    Examples
    --------
    >>> from brian_tdsrc import ESN, Forecaster, datasets
    >>> ensemble = Ensemble(Forecaster(ESN(100)), 4, random_state=0).fit(datasets.lorenz(1000))
    >>> lower, upper = ensemble.forecast_band(50)
    >>> bool((lower <= ensemble.forecast(50)).all())
    True
    """

    model: Any
    n_members: int = 5
    _: KW_ONLY
    random_state: Any = None
    n_jobs: int | None = -1

    members_: list[Any] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    @property
    def classes_(self) -> Any:
        """The classes of a `Classifier`."""
        return self.members_[0].classes_

    @property
    def n_features_in_(self) -> int:
        """How many channels the input has."""
        return self.members_[0].n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns in fitting, if they were all text."""
        return self.members_[0].feature_names_in_

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit every member on the same data.

        Parameters
        ----------
        X : array, or a list of them
            The series or the trials, as the model takes them.
        y : array, or a list of them, optional
            The target or the labels. A `Forecaster` needs none.
        sample_weight : array, or a list of them, optional
            How much each row of a `Regressor` or trial of a `Classifier` counts in the fit.

        Returns
        -------
        self
            The fitted ensemble.
        """
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        with using_cores(self.n_jobs):
            members = self._seeded_members()
            at_once = min(self._at_once(), _MOST_FITS)
            self.members_ = in_threads(lambda member: member.fit(X, y, **weights), members, at_once)
        return self

    def predict(self, X: Any) -> Any:
        """Return the members' mean prediction, or the label with the most mean evidence.

        Parameters
        ----------
        X : array, or a list of them
            The series or the trials, as the model takes them.

        Returns
        -------
        array, or a list of them
            A result of the same shape and type as each member's.
        """
        if is_classifier(self):
            winners = winning(self.decision_function(X))
            return self.classes_[winners]
        return _combined(self._each(lambda member: member.predict(X)), _mean)

    @_if_model_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        """Return the members' mean evidence for each class.

        Parameters
        ----------
        X : list of trials
            Signals or spikes, as in `Classifier.fit`.

        Returns
        -------
        array of shape (n_trials, n_classes) or (n_trials,)
            With two classes, only the evidence for the second is given.
        """
        return _combined(self._each(lambda member: member.decision_function(X)), _mean)

    @_if_model_has("forecast")
    def forecast(self, n_steps: int, history: Any = None) -> Any:
        """Return the mean of the members' forecasts, each made in a closed loop of its own.

        Once they diverge, the mean fades towards that of the series. For a trajectory that keeps
        the look of the series, use a single one of `members_`.

        Parameters
        ----------
        n_steps : int
            How many samples to forecast.
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue. By default the training series.

        Returns
        -------
        array of shape (n_steps,) or (n_steps, n_channels)
            Row 0 estimates the next sample. A labelled series keeps its type, and its times go on.
        """
        return _combined(self._each(lambda member: member.forecast(n_steps, history)), _mean)

    @_if_model_has("forecast")
    def forecast_band(
        self, n_steps: int, history: Any = None, *, share: float = 1.0
    ) -> tuple[Any, Any]:
        """Return the range of the members' forecasts, for `plot.forecast`.

        The band shows how much the seed matters. It is no confidence interval, since it leaves out
        the noise in the series, which no member can foresee.

        Parameters
        ----------
        n_steps : int
            How many samples to forecast.
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            The series to continue. By default the training series.
        share : float in [0, 1]
            The central share of the members that the band holds. By default all of them.

        Returns
        -------
        tuple
            The lower and the upper edge, each shaped like the forecast.
        """
        return _band(share, lambda: self._each(lambda member: member.forecast(n_steps, history)))

    @available_if(lambda ensemble: not is_classifier(ensemble))
    def predict_band(self, X: Any, *, share: float = 1.0) -> tuple[Any, Any]:
        """Return the range of the members' predictions, which shows how much the seed matters.

        Parameters
        ----------
        X : array, or a list of them
            The series or the trials, as the model takes them.
        share : float in [0, 1]
            The central share of the members that the band holds. By default all of them.

        Returns
        -------
        tuple
            The lower and the upper edge, each shaped like the prediction.
        """
        return _band(share, lambda: self._each(lambda member: member.predict(X)))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score the mean prediction as the model scores its own.

        Parameters
        ----------
        X : array, or a list of them
            The series or the trials, as the model takes them.
        y : array, or a list of them, optional
            The target or the labels. A `Forecaster` needs none.
        sample_weight : array, or a list of them, optional
            How much each sample counts, or each trial of a `Classifier`. By default all equally.

        Returns
        -------
        float
            The accuracy for a `Classifier`, and otherwise R squared.
        """
        if is_classifier(self):
            return accuracy(y, self.predict(X), sample_weight)
        check_is_fitted(self)
        first, washout = self.members_[0], max(member.washout_ for member in self.members_)
        inputs = first.input_layout_.read("X", X)
        if hasattr(self, "forecast"):
            inputs, truth, weights = with_next_samples(inputs, sample_weight)
        else:
            targets = first.output_layout_.read("y", y)
            inputs, targets, weights = aligned(inputs, targets, sample_weight)
            truth = targets.trials
        by_trial = zip(*self._each(lambda member: member._outputs(inputs.trials)), strict=True)
        return r_squared(truth, [np.mean(rows, axis=0) for rows in by_trial], washout, weights)

    def _description(self) -> Description:
        if not isinstance(self.model, Exportable):
            raise TypeError(f"An Ensemble of {type(self.model).__name__} cannot be exported.")
        each = [member._description() for member in self.members_]
        members = [replace(model, names=(), classes=()) for model in each]
        washout = max(model.washout for model in each)
        return replace(each[0], pipeline=None, washout=washout, members=members)

    def _seeded_members(self) -> list[Any]:
        n_members = whole_number("n_members", self.n_members, high=MAX_MEMBERS)
        parameters = self.model.get_params() if isinstance(self.model, BaseEstimator) else {}
        names = sorted((name for name in parameters if name.endswith("random_state")), key=len)
        if not names or not hasattr(self.model, "score"):
            raise TypeError(
                f"model must be an estimator with a random_state, like Forecaster(), not "
                f"{self.model!r}."
            )
        if isinstance(self.model, Decoder):
            raise TypeError("An Ensemble cannot hold a Decoder. Use the Decoder by itself.")
        if not hasattr(type(self.model), "washout_"):
            raise TypeError(
                "model must be a Forecaster, a Regressor, a Classifier or a baseline, not a "
                f"{type(self.model).__name__}. In a Pipeline, make the Ensemble the last step."
            )
        given = [self.random_state, *(parameters[name] for name in names)]
        rng = random_generator(next((seed for seed in given if seed is not None), None))
        seeds = rng.integers(2**31, size=(n_members, len(names))).tolist()
        return [clone(self.model).set_params(**dict(zip(names, row, strict=True))) for row in seeds]

    def _each(self, function: Callable[[Any], Any]) -> list[Any]:
        check_is_fitted(self)
        with using_cores(self.n_jobs):
            return in_threads(function, self.members_, self._at_once())

    def _at_once(self) -> int:
        return getattr(getattr(self.model, "reservoir", None), "at_once", 1)


def _mean(stacked: np.ndarray) -> np.ndarray:
    return stacked.mean(axis=0)


def _band(share: float, results_of_members: Callable[[], list[Any]]) -> tuple[Any, Any]:
    tail = (1 - number("share", share, 0, 1)) / 2
    results = results_of_members()
    return (
        _combined(results, lambda stacked: np.quantile(stacked, tail, axis=0)),
        _combined(results, lambda stacked: np.quantile(stacked, 1 - tail, axis=0)),
    )


def _combined(results: list[Any], reduce: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Reduce the members' results to one of the same type, with the same labels."""
    read = [Series.read("A member's result", each, finite=False, even=False) for each in results]
    by_trial = zip(*(series.trials for series in read), strict=True)
    return read[0].like([reduce(np.array(trials)) for trials in by_trial])
