"""What the estimators need from any reservoir."""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import MAX_NEURONS, MAX_VALUES, random_generator, whole_number, within_limit
from ..engines.simulation import Run, Simulation
from ..parallel import in_threads
from ..series import Layout, Series
from .suggestions import Suggestions

NO_WINDOW = np.zeros(1, dtype=np.int64)


class Reservoir(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A reservoir draws its weights in `fit`, and then starts simulations from rest."""

    n_neurons: int
    random_state: Any
    input_layout_: Layout  # absent if only the width is known, as after a fit on a plain array
    target_rate: Any = None  # only with one do the values of the input matter to `fit`
    feature_units: str | None = None  # for results of a type that carries units

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the weights, and remember the channels, units and sampling step of `X`.

        Parameters
        ----------
        X : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            Typical input. Its values do not affect the weights.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted reservoir.
        """
        series = Series.read("X", X)
        layout = series.layout
        self._fit_input(layout.n_channels, series.trials).input_layout_ = layout
        if layout == Layout(layout.n_channels, layout.flat, None):
            del self.input_layout_
        return self

    def drawn(self, windows: FloatArray, window: int) -> Self:
        """A copy that is fitted to these rows, each of which holds `window` samples of a signal."""
        return clone(self).fit(windows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns in fitting, if they were all text."""
        return self.input_layout_.feature_names

    @property
    def _n_features_out(self) -> int:
        """What scikit-learn's `get_feature_names_out` counts up to."""
        check_is_fitted(self)
        return self.n_outputs

    def transform(self, X: Any) -> Any:
        """Start from rest, feed `X` unscaled, and return the features after each sample.

        Parameters
        ----------
        X : series of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The input, or its trials.

        Returns
        -------
        series of shape (n_samples, n_features), or a list of them
            The features, with the type and the times of `X`.
        """
        series, runs = self._run(X, ["features"])
        names = self.get_feature_names_out().tolist()
        features = [run.features for run in runs if run.features is not None]
        return series.like(features, Layout(len(names), False, names, self.feature_units))

    @abstractmethod
    def start(self, input_delays: IntArray = NO_WINDOW, memory: int = 1) -> Simulation:
        """A simulation at rest, for readouts whose delays are shorter than `memory` samples."""

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many features it gives for each sample."""

    @property
    @abstractmethod
    def settling_samples(self) -> int:
        """About how long the start from rest shows in the features."""

    @property
    @abstractmethod
    def suggestions(self) -> Suggestions:
        """The settings that suit this reservoir, and those that are worth trying."""

    @property
    def takes_signal(self) -> bool:
        """Whether its input is a series. Otherwise it is spikes, or there is none."""
        return True

    @property
    def can_take_spikes(self) -> bool:
        """Whether `fit` takes spikes, which then arrive through synapses."""
        return False

    @property
    def is_fused(self) -> bool:
        """Whether it runs on the fused engine."""
        return True

    @property
    def is_on_brian(self) -> bool:
        """Whether it runs on one of Brian's own devices."""
        return False

    @property
    def at_once(self) -> int:
        """How many simulations its engine runs together, whatever the cores."""
        return 1

    def fastest(self, keeps_gpu: bool = False) -> Self:
        """This reservoir on the fused engine, if that can run it.

        Callers with long runs, or many at once, ask that one on the GPU stay there.
        """
        return self

    def activity_problem(self, mean_features: FloatArray) -> str | None:
        """Why features with these means are of no use, and what to change."""
        return None

    def side_by_side[Item, Result](
        self, function: Callable[[Item], Result], jobs: Sequence[Item]
    ) -> list[Result]:
        """Map a `function` that runs simulations, on all cores if the engine allows."""
        return in_threads(function, jobs, self.at_once)

    def for_training(self) -> Self:
        """A copy with other noise, which a readout could otherwise recognise in later calls."""
        twin = copy.copy(self)
        twin.noise_seed_ ^= 2**30
        return twin

    def start_trials(
        self, n_trials: int, input_delays: IntArray = NO_WINDOW, memory: int = 1
    ) -> Iterator[Simulation]:
        """A simulation at rest for each trial, with noise of its own."""
        at_rest = self.start(input_delays, memory)
        return (at_rest.copy(self.noise_seed_ + k) for k in range(n_trials))

    @abstractmethod
    def _draw(self, n_channels: int, rng: np.random.Generator) -> dict[str, Any]:
        """Check the parameters, and return the fitted attributes."""

    def _fit_input(self, n_channels: int, typical: Sequence[Any], **more: Any) -> Self:
        """Draw the weights, and set whatever depends on these `typical` trials of input."""
        return self._fit_channels(n_channels, **more)

    def _fit_channels(self, n_channels: int, **more: Any) -> Self:
        n_neurons = whole_number("n_neurons", self.n_neurons, high=MAX_NEURONS)
        remedy = "Use fewer neurons, and check that time is the first axis."
        within_limit("input weights", n_channels * n_neurons, MAX_VALUES // 10, remedy)
        rng = random_generator(self.random_state)
        self.noise_seed_, fitted = int(rng.integers(2**31)), self._draw(n_channels, rng, **more)
        self.__dict__.update(fitted, n_features_in_=n_channels)
        return self

    def _check_shapes(self, **shapes: tuple[int, ...]) -> None:
        """Users may replace fitted arrays, and compiled code checks no bounds."""
        for name, shape in shapes.items():
            if (actual := np.shape(getattr(self, name))) != shape:
                raise ValueError(f"{name} has shape {actual}, but this reservoir needs {shape}.")

    def _map_runs(self, X: Any, record: Sequence[str], convert: Callable[[Run], Any]) -> Any:
        """One converted run, or a list of them if `X` holds trials or several epochs."""
        series, runs = self._run(X, record)
        results = [convert(run) for run in runs]
        return results if series.nested or len(results) > 1 else results[0]

    def _run(self, X: Any, record: Sequence[str]) -> tuple[Series, list[Run]]:
        check_is_fitted(self)
        layout = getattr(self, "input_layout_", Layout(self.n_features_in_, False, None))
        series = layout.read("X", X)
        jobs = list(zip(self.start_trials(len(series.trials)), series.trials, strict=True))
        runs = self.side_by_side(lambda job: job[0].run(job[1], record=record), jobs)
        features = [run.features for run in runs if run.features is not None]
        means = sum(rows.sum(axis=0) for rows in features) / sum(map(len, features))
        if problem := self.activity_problem(np.asarray(means)):
            warnings.warn(problem, RuntimeWarning, stacklevel=4)
        return series, runs
