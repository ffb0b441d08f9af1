"""Models with no reservoir, which a `Forecaster` has to beat. They have its methods."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_regressor
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

from .arrays import FloatArray
from .checks import MAX_FEATURES, one_of, whole_number, within_limit
from .estimators.one_step import OneStepModel
from .pipeline.limits import feedback_limits, held_in_range
from .pipeline.preprocessing import Preprocessing
from .readout.stack import stack
from .saving import Saveable
from .series import Series

__all__ = ["Autoregression", "linear", "mlp", "persistence"]


class Autoregression(Saveable, OneStepModel, BaseEstimator):
    """Any scikit-learn regressor, from the latest samples of a series to the next one.

    Parameters
    ----------
    regressor : scikit-learn regressor
        It sees standardised samples: all channels of the latest, then of the one before, and so
        on. With several channels it must support several outputs. It is copied, never changed.
    n_lags : int
        How many samples it sees, the present one included.
    difference : bool
        Model the changes from sample to sample, and sum them back.

    Attributes
    ----------
    regressor_ : scikit-learn regressor
    history_ : array of shape (n_samples, n_channels)
        The training series, or its last trial, which `forecast` continues.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> model = Autoregression(KNeighborsRegressor(1), n_lags=2).fit([1, 2, 1, 3] * 5)
    >>> model.forecast(4).round(6).tolist()
    [1.0, 2.0, 1.0, 3.0]
    """

    regressor_: Any
    preprocessing_: Preprocessing
    n_lags_: int

    def __init__(self, regressor: Any, *, n_lags: int = 30, difference: bool = False) -> None:
        self.regressor = regressor
        self.n_lags = n_lags
        self.difference = difference

    @property
    def n_features_in_(self) -> int:
        return self.input_layout_.n_channels

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns in fitting, if they were all text."""
        return self.input_layout_.feature_names

    @property
    def washout_(self) -> int:
        return self.n_lags_ - 1

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on one series, or on a list of trials. No lag crosses from one trial to the next."""
        if not isinstance(self.regressor, BaseEstimator) or not is_regressor(self.regressor):
            raise TypeError(
                f"regressor must be a scikit-learn regressor like Ridge(), not {self.regressor!r}."
            )
        read = Series.read("series", series)
        trials, layout = read.trials, read.layout
        difference = bool(one_of("difference", self.difference, [False, True]))
        preprocessing = Preprocessing.of(trials, difference)
        scaled = [preprocessing.apply(trial).scaled * preprocessing.varies for trial in trials]
        n_lags = whole_number("n_lags", self.n_lags)
        within_limit("features", n_lags * layout.n_channels, MAX_FEATURES, "Lower n_lags.")
        targets = np.concatenate([rows[n_lags:] for rows in scaled])
        if len(targets) < 2:
            raise ValueError(
                f"The series is too short: {max(map(len, trials))} samples, for {n_lags} lags. "
                f"Pass more, or lower n_lags.{read.transposed_hint}"
            )
        windows = np.concatenate([stack(rows, range(n_lags))[n_lags - 1 : -1] for rows in scaled])
        targets = targets[:, 0] if layout.n_channels == 1 else targets
        self.__dict__.update(
            regressor_=clone(self.regressor).fit(windows, targets),
            n_lags_=n_lags,
            preprocessing_=preprocessing,
            input_layout_=layout,
            series_=read.last(),
        )
        return self

    def forecast(self, n_steps: int, history: Any = None) -> Any:
        """Continue the training series, or `history`, as `Forecaster.forecast` does."""
        series = self._history(history)
        scaled, _, state = self.preprocessing_.apply(series.trials[0])
        if len(scaled) < self.n_lags_:
            raise ValueError(
                f"There are {len(scaled)} samples to continue, too few for {self.n_lags_} lags. "
                "Pass a longer history."
            )
        limits, window = feedback_limits(state.seen, n_steps), scaled[::-1][: self.n_lags_].ravel()
        forecast = np.empty((n_steps, scaled.shape[1]))
        for row in forecast:
            row[:] = self._next_rows(window[None])[0]
            window = np.concatenate([row.clip(limits.low, limits.high), window[: -len(row)]])
        remedy = "Try fewer lags, or difference=True for a trend."
        forecast = held_in_range(forecast, state.seen, remedy=remedy)
        return series.continued(self.preprocessing_.continued(forecast, state))

    def _outputs(self, trials: list[FloatArray]) -> list[FloatArray]:
        outputs = []
        for scaled, levels, _ in map(self.preprocessing_.apply, trials):
            estimates = self._next_rows(stack(scaled, range(self.n_lags_)))
            outputs.append(self.preprocessing_.estimates(estimates, levels))
        return outputs

    def _next_rows(self, windows: FloatArray) -> FloatArray:
        """The scaled row after each window. A channel that never varied sways no other one."""
        varies, difference = self.preprocessing_.varies, self.preprocessing_.difference
        estimates = self.regressor_.predict(windows * np.tile(varies, self.n_lags_))
        unlearnt = 0 if difference else windows[:, : len(varies)]
        return np.where(varies, estimates.reshape(len(windows), -1), unlearnt)


def persistence() -> Autoregression:
    """The next sample is the same as the last.

    Examples
    --------
    >>> persistence().fit([1, 5, 3]).forecast(2).tolist()
    [3.0, 3.0]
    """
    return Autoregression(Unchanged(), n_lags=1)


def linear(n_lags: int = 30, *, difference: bool = False) -> Autoregression:
    """Linear autoregression on `n_lags` samples of all channels, by least squares.

    Examples
    --------
    >>> linear(2).fit([0, 1, 0, -1] * 5).forecast(2).round(6).tolist()[1]
    1.0
    """
    return Autoregression(LinearRegression(), n_lags=n_lags, difference=difference)


def mlp(
    n_lags: int = 30, *, n_hidden: int = 100, difference: bool = False, random_state: Any = None
) -> Autoregression:
    """A back-propagation network: scikit-learn's MLP, with one layer of `n_hidden` units.

    Examples
    --------
    >>> series = np.sin(np.arange(300) / 5)
    >>> mlp(5, random_state=0).fit(series).score(series) > 0.99
    True
    """
    hidden = (whole_number("n_hidden", n_hidden, high=MAX_FEATURES),)
    network = MLPRegressor(
        hidden_layer_sizes=hidden, max_iter=2000, tol=1e-5, random_state=random_state
    )
    return Autoregression(network, n_lags=n_lags, difference=difference)


class Unchanged(RegressorMixin, BaseEstimator):
    """The regressor of `persistence`: it returns the latest sample in its window."""

    def fit(self, X: FloatArray, y: FloatArray) -> Self:
        self.n_channels_ = y[0].size
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        return X[:, : self.n_channels_]
