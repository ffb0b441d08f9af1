"""Models with no reservoir, which a `Forecaster` has to beat. They have its methods."""

from dataclasses import KW_ONLY, dataclass, field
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


@dataclass(eq=False, repr=False)
class Autoregression(Saveable, OneStepModel, BaseEstimator):
    """A forecaster that maps the latest samples to the next one by any scikit-learn regressor.

    Parameters
    ----------
    regressor : scikit-learn regressor
        It sees standardised samples: all channels of the latest, then of the one before, and so
        on. With several channels it must support several outputs. It is copied, never changed.
    n_lags : int
        How many samples it sees, the present one included.
    difference : bool
        Whether to model the changes from sample to sample, and sum them back.

    Attributes
    ----------
    regressor_ : scikit-learn regressor
        The fitted copy of `regressor`.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> model = Autoregression(KNeighborsRegressor(1), n_lags=2).fit([1, 2, 1, 3] * 5)
    >>> model.forecast(4).round(6).tolist()
    [1.0, 2.0, 1.0, 3.0]
    """

    regressor: Any
    _: KW_ONLY
    n_lags: int = 30
    difference: bool = False

    regressor_: Any = field(init=False)
    preprocessing_: Preprocessing = field(init=False)
    n_lags_: int = field(init=False)

    @property
    def n_features_in_(self) -> int:
        """How many channels the series has."""
        return self.input_layout_.n_channels

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns in fitting, if they were all text."""
        return self.input_layout_.feature_names

    @property
    def washout_(self) -> int:
        """How many rows at the start of a trial are neither fitted nor scored."""
        return self.n_lags_ - 1

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on one series, or on a list of trials. No lag crosses from one trial to the next.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The training data.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted model.
        """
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
        """Continue a series, by feeding each estimate back as the next input.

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
    """Make the model that takes the next sample to be the same as the last.

    Returns
    -------
    Autoregression
        The unfitted model.

    Examples
    --------
    >>> persistence().fit([1, 5, 3]).forecast(2).tolist()
    [3.0, 3.0]
    """
    return Autoregression(Unchanged(), n_lags=1)


def linear(n_lags: int = 30, *, difference: bool = False) -> Autoregression:
    """Make a linear autoregression on all channels, which is fitted by least squares.

    Parameters
    ----------
    n_lags : int
        How many samples of each channel the model sees, the present one included.
    difference : bool
        Whether to model the changes from sample to sample, and sum them back.

    Returns
    -------
    Autoregression
        The unfitted model.

    Examples
    --------
    >>> linear(2).fit([0, 1, 0, -1] * 5).forecast(2).round(6).tolist()[1]
    1.0
    """
    return Autoregression(LinearRegression(), n_lags=n_lags, difference=difference)


def mlp(
    n_lags: int = 30, *, n_hidden: int = 100, difference: bool = False, random_state: Any = None
) -> Autoregression:
    """Make an autoregression by scikit-learn's multilayer perceptron, with one hidden layer.

    Parameters
    ----------
    n_lags : int
        How many samples of each channel the model sees, the present one included.
    n_hidden : int
        The number of hidden units.
    difference : bool
        Whether to model the changes from sample to sample, and sum them back.
    random_state : int, optional
        Seeds the first weights and the order of the batches. By default each fit differs.

    Returns
    -------
    Autoregression
        The unfitted model.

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
