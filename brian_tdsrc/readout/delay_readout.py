"""The delay stack and its ridge regression, as a scikit-learn regressor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import number, whole_number
from ..series import Layout, Series
from .moments import Moments
from .online import RecursiveReadout
from .ridge import choose_alpha, column_scales, solve
from .stack import check_powers, lag_delays
from .weights import ReadoutWeights

HELD_OUT = 5  # alpha="auto" is chosen on the last fifth of each trial
_ALPHA_AFTER_FORCE = 1e-6  # for a stream, in which FORCE's own penalty fades with the data
_LAYOUTS = {"X": "input_layout_", "y": "output_layout_", "inputs": "passthrough_layout_"}

Trial = tuple[FloatArray, FloatArray, FloatArray]  # features, targets, passthrough inputs


@dataclass(eq=False, repr=False, kw_only=True)
class DelayReadout(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Ridge regression on delayed copies of any features, such as firing rates.

    The stacked matrix is never formed. Every method takes one series, with time as the first
    axis, or a list of trials that each start from rest. Brian quantities count as plain numbers in
    their base unit, so rates are in Hz. Objects of pandas, Neo and pynapple are matched by name,
    time and units, and predictions have the type and the times of `X`.

    Parameters
    ----------
    n_lags : int
        How many copies of the features the readout sees, the present one included.
    lag_step : int
        Samples between the copies.
    delays : sequence of int, optional
        The delays in samples, in place of `n_lags` and `lag_step`.
    powers : sequence of int
        The powers of each feature: ``(1, 2)`` adds the squares.
    lag_decay : float in (0, 1]
        Weakens old lags: the features of the k-th delay count as scaled by ``lag_decay ** k``.
    alpha : float or "auto"
        The ridge strength for each sample, relative to the mean variance of the features of the
        same power. "auto" chooses it, from 1e-14 to 1e4, on the last fifth of each trial.
    washout : int, optional
        Rows at the start of each trial that are not fitted or scored. By default, those whose
        longest delay reaches back before the start.

    Attributes
    ----------
    weights_ : ReadoutWeights
        The fitted `coefficients`, by delay, power, feature and output, and the `intercept`.
    alpha_ : float
        The relative strength that was used.
    penalty_ : float
        The absolute penalty on the lowest power, in the sense of scikit-learn's ``Ridge(alpha)``.
    single_output_ : bool
        Whether `y` was 1-D.
    input_layout_, output_layout_, passthrough_layout_ : Layout
        The names, units and sampling step of `X`, `y` and any `inputs`.
    moments_ : Moments
        The statistics from which `partial_fit` and `adapt` continue.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=200)
    >>> readout = DelayReadout(n_lags=3).fit(x, np.roll(x, 2))
    >>> readout.contributions(x).round(3).ravel().tolist()
    [0.0, 0.0, 1.0]
    """

    n_lags: int = 1
    lag_step: int = 1
    delays: Sequence[int] | None = None
    powers: Sequence[int] = (1,)
    lag_decay: float = 1.0
    alpha: float | str = "auto"
    washout: int | None = None

    weights_: ReadoutWeights = field(init=False)
    alpha_: float = field(init=False)
    moments_: Moments = field(init=False)
    online_: RecursiveReadout | None = field(init=False)  # the state of `adapt`
    input_layout_: Layout = field(init=False)
    output_layout_: Layout = field(init=False)
    passthrough_layout_: Layout = field(init=False)
    next_time_: pd.Index | None = field(init=False)  # where `partial_fit` and `adapt` go on

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    @property
    def n_features_in_(self) -> int:
        """How many columns `X` has."""
        return int(self.weights_.coefficients.shape[2])

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns of `X` in fitting, if they were all text."""
        return self.input_layout_.feature_names

    def fit(self, X: Any, y: Any, inputs: Any = None) -> Self:
        """Fit the weights.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        inputs : array of shape (n_samples, n_inputs), or a list of them, optional
            Passthrough columns, which are neither delayed nor raised to powers.

        Returns
        -------
        self
            The fitted readout.
        """
        training, validation = self.new_moments(), self.new_moments()
        washout, automatic = self._washout(training), self._fixed_alpha() is None
        data = _matched(
            Series.read("X", X),
            Series.read("y", y),
            *([] if inputs is None else [Series.read("inputs", inputs)]),
        )
        n_usable = [max(len(trial) - washout, 0) for trial in data[0].trials]
        for trial, n_held_out in zip(_trials(*data), held_out_counts(n_usable), strict=True):
            cut = len(trial[0]) - automatic * int(n_held_out)
            training.new_trial()
            training.add(*(part[:cut] for part in trial), skip=washout)
            if automatic:
                validation.new_trial()
                validation.add(*trial, skip=cut)
        if automatic and sum(n_usable) < HELD_OUT:
            raise ValueError(_too_few(sum(n_usable)) + data[0].transposed_hint)
        self.fit_moments(training, validation)
        self._remember(*data)
        return self

    def new_moments(self) -> Moments:
        """Check the parameters, and return empty `Moments` to fill for `fit_moments`."""
        self._fixed_alpha()
        number("lag_decay", self.lag_decay, 0, 1, above=True)
        delays = lag_delays(self.n_lags, self.lag_step, self.delays)
        return Moments(delays, check_powers(self.powers))

    def fit_moments(self, moments: Moments, validation: Moments | None = None) -> Self:
        """Fit from statistics gathered elsewhere, with their own delays and powers.

        With ``alpha="auto"`` the strength is chosen on `validation`, the later rows. The weights
        are fitted on both. Predictions are 2-D until `single_output_` is set.
        """
        alpha = self._fixed_alpha()
        both = moments.copy() if validation is None else moments.merged(validation)
        if alpha is None:
            if validation is None or not 0 < validation.n_samples < both.n_samples:
                raise ValueError(_too_few(both.n_samples))
            alpha = choose_alpha(moments, validation, lag_decay=self.lag_decay)
        self._solve(both, alpha)
        self.single_output_ = False
        for name in (*_LAYOUTS.values(), "next_time_"):
            self.__dict__.pop(name, None)
        return self

    def fit_root(self, root: FloatArray, weights: ReadoutWeights) -> Self:
        """Take the `weights` that FORCE has learnt, and statistics to go on from its `root`."""
        self.weights_, self.single_output_, self.online_ = weights, False, None
        self.moments_ = moments = Moments.of_root(root, weights)
        self.alpha_ = self._fixed_alpha() or _ALPHA_AFTER_FORCE
        self.penalty_ = float(self.alpha_ * moments.n_samples / column_scales(moments)[0] ** 2)
        return self

    def partial_fit(self, X: Any, y: Any, inputs: Any = None) -> Self:
        """Add samples, and get the weights that `fit` would give on all the samples so far.

        One series continues the stream, so any times must follow on. A list adds new trials. With
        ``alpha="auto"``, the strength that the first call (or `fit`) chose is kept.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        inputs : array of shape (n_samples, n_inputs), or a list of them, optional
            Passthrough columns, if the readout is fitted with them.

        Returns
        -------
        self
            The updated readout.
        """
        started, alpha = hasattr(self, "moments_"), self._fixed_alpha()
        if alpha is None and not hasattr(self, "alpha_"):
            return self.fit(X, y, inputs)
        moments = self.moments_.copy() if started else self.new_moments()
        data = self._read(X=X, y=y, inputs=inputs)
        new_trials = self._starts_afresh(data[0], moments)
        for trial in _trials(*data):
            self._continue(moments, trial, new_trials)
        if moments.n_samples:
            self._solve(moments, self.alpha_ if alpha is None else alpha)
        else:  # still inside the washout
            self.moments_ = moments
        if not started:
            self._remember(*data)
        self.next_time_ = data[0].next_time
        return self

    def adapt(self, X: Any, y: Any, inputs: Any = None, *, forgetting: float = 0.99) -> Any:
        """Follow a drifting stream by recursive least squares, starting from the fitted weights.

        The rows continue the fit, as in `partial_fit`. A later `partial_fit` weighs all samples
        equally again.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        inputs : array of shape (n_samples, n_inputs), or a list of them, optional
            Passthrough columns, if the readout is fitted with them.
        forgetting : float in (0, 1]
            The readout remembers about ``1 / (1 - forgetting)`` samples.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The prediction for each row, made before its target was seen.
        """
        check_is_fitted(self)
        online = self.online_.copy() if self.online_ else RecursiveReadout.start(self)
        online.forgetting = number("forgetting", forgetting, 0, 1, above=True)
        moments, outputs = self.moments_.copy(), []
        data = self._read(X=X, y=y, inputs=inputs)
        new_trials = self._starts_afresh(data[0], moments)
        for trial in _trials(*data):
            history = np.zeros_like(moments.history) if new_trials else moments.history
            skip = self._continue(moments, trial, new_trials)
            outputs.append(online.follow(history, *trial, np.arange(len(trial[0])) >= skip))
        self.weights_, self.moments_, self.online_ = online.weights, moments, online
        self.next_time_ = data[0].next_time
        return self._shaped_like(data[0], outputs)

    def predict(self, X: Any, inputs: Any = None) -> Any:
        """Apply the weights. Features before the start of a trial count as zero.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features.
        inputs : array of shape (n_samples, n_inputs), or a list of them, optional
            Passthrough columns, if the readout is fitted with them.

        Returns
        -------
        array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            One row for each row of `X`.
        """
        check_is_fitted(self)
        features, *passthrough = self._read(X=X, inputs=inputs)
        pairs = zip(features.trials, _passthrough_trials(features, *passthrough), strict=True)
        return self._shaped_like(features, [self.weights_.evaluate(*pair) for pair in pairs])

    def score(self, X: Any, y: Any, inputs: Any = None, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R squared, on the rows after the washout.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features.
        y : array of shape (n_samples,) or (n_samples, n_outputs), or a list of them
            The target for each row of `X`.
        inputs : array of shape (n_samples, n_inputs), or a list of them, optional
            Passthrough columns, if the readout is fitted with them.
        sample_weight : array of shape (n_samples,), or a list of them, optional
            How much each row's error counts. By default all count equally.

        Returns
        -------
        float
            The mean over the outputs.
        """
        check_is_fitted(self)
        data = self._read(X=X, y=y, inputs=inputs, sample_weight=sample_weight)
        weights = None if sample_weight is None else data.pop().trials
        washout = self._washout(self.weights_)

        def scored(trials: list[FloatArray]) -> FloatArray:
            return np.vstack([trial[washout:] for trial in trials])

        true = scored(data[1].trials)
        if len(true) < 2:
            raise ValueError(f"X is too short to score after a washout of {washout}. Pass more.")
        predicted = scored([self.weights_.evaluate(rows, more) for rows, _, more in _trials(*data)])
        return float(r2_score(true, predicted, sample_weight=weights and scored(weights).ravel()))

    def contributions(self, X: Any) -> FloatArray:
        """Return the share that each feature, at each delay, has in each output.

        Parameters
        ----------
        X : array of shape (n_samples, n_features), or a list of them
            The features on which the standard deviation of each weighted term is measured.

        Returns
        -------
        array of shape (n_delays, n_features, n_outputs), without the last axis if `y` was 1-D
            Sums to 1 for each output. Passthrough inputs are left out.
        """
        check_is_fitted(self)
        shares = self.weights_.contributions(np.vstack(self._read(X=X)[0].trials))
        return shares[..., 0] if self.single_output_ else shares

    def _solve(self, moments: Moments, alpha: float) -> None:
        (weights,) = solve(moments, [alpha], lag_decay=self.lag_decay)
        penalty = float(alpha * moments.n_samples / column_scales(moments)[0] ** 2)
        self.weights_, self.alpha_, self.penalty_, self.moments_ = weights, alpha, penalty, moments
        self.online_ = None

    def _continue(self, moments: Moments, trial: Trial, new_trial: bool) -> int:
        """Add to `moments`, and return how many of the rows were washout."""
        if new_trial:
            moments.new_trial()
        skip = max(self._washout(moments) - moments.position, 0)
        moments.add(*trial, skip=skip)
        return skip

    def _fixed_alpha(self) -> float | None:
        if not isinstance(self.alpha, str):
            return number("alpha", self.alpha, low=0)
        if self.alpha != "auto":
            raise ValueError(f'alpha must be a number or "auto", not {self.alpha!r}.')
        return None

    def _washout(self, fitted: Moments | ReadoutWeights) -> int:
        if self.washout is None:
            return int(fitted.delays[-1])
        return whole_number("washout", self.washout, low=0)

    def _remember(self, features: Series, targets: Series, inputs: Series | None = None) -> None:
        self.input_layout_, self.output_layout_ = features.layout, targets.layout
        self.single_output_, self.next_time_ = targets.layout.flat, features.next_time
        if inputs is not None:
            self.passthrough_layout_ = inputs.layout

    def _layout(self, name: str) -> Layout | None:
        """How the argument `name` came in fitting. Without a record, only its width is known."""
        if name in _LAYOUTS and hasattr(self, _LAYOUTS[name]):
            return getattr(self, _LAYOUTS[name])
        widths = {"sample_weight": 1}
        if hasattr(self, "weights_"):
            widths |= {"X": self.n_features_in_, "y": len(self.weights_.intercept)}
        elif hasattr(self, "moments_"):
            widths |= {"X": self.moments_.n_features, "y": self.moments_.n_outputs}
        return Layout(widths[name], False, None) if name in widths else None

    def _read(self, **arguments: Any) -> list[Series]:
        """The arguments that were given, read as in fitting and matched row for row."""
        data = []
        for name, values in arguments.items():
            if values is not None or name in ("X", "y"):
                layout = self._layout(name)
                data.append((Series if layout is None else layout).read(name, values))
        return _matched(*data)

    def _starts_afresh(self, features: Series, moments: Moments) -> bool:
        """Whether `features` are new trials. If not, delays will reach into the earlier block."""
        if features.nested or len(features.trials) > 1:
            return True
        if moments.delays[-1]:
            remedy = "Pass the samples between, or start a new trial by passing [X] and [y]."
            features.check_starts_at(getattr(self, "next_time_", None), remedy)
        return False

    def _shaped_like(self, features: Series, outputs: list[FloatArray]) -> Any:
        layout = self._layout("y")
        assert layout is not None
        return features.like(outputs, replace(layout, flat=self.single_output_))


def held_out_counts(n_usable: Sequence[int] | IntArray) -> IntArray:
    """How many of each trial's last rows are held out, given how many follow its washout."""
    # Remainders carry over, so that even trials of one row are held out in proportion.
    return np.diff(np.cumsum(np.clip(n_usable, 0, None)) // HELD_OUT, prepend=0)


def _too_few(n_samples: float) -> str:
    return (
        f'alpha="auto" needs held-out samples, and n_samples={n_samples} after the washout leaves '
        "none. Pass longer series, lower the washout or the delays, or give alpha a number."
    )


def _matched(features: Series, *others: Series) -> list[Series]:
    """All the series, cut to the times that they share."""
    for other in others[:-1]:  # any of them may shorten the features
        features, _ = features.paired(other.name, other)
    matched = []
    for other in reversed(others):
        features, other = features.paired(other.name, other)
        matched.append(other)
    return [features, *reversed(matched)]


def _trials(features: Series, targets: Series, inputs: Series | None = None) -> list[Trial]:
    passthrough = _passthrough_trials(features, inputs)
    return list(zip(features.trials, targets.trials, passthrough, strict=True))


def _passthrough_trials(features: Series, inputs: Series | None = None) -> list[FloatArray]:
    return inputs.trials if inputs else [np.empty((len(trial), 0)) for trial in features.trials]
