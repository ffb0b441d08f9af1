"""The sufficient statistics of a delay readout, gathered from a stream."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import FloatArray, IntArray, as_series
from ..checks import MAX_FEATURES, readout_memory, whole_number, within_limit
from .gram import add_outer, stacked_moments
from .stack import check_powers, lag_delays, raise_to
from .update import inverse
from .weights import ReadoutWeights, as_inputs

BLOCK_VALUES = 2**21  # rows wait until they hold about this many values, then are summed at once
MAX_HISTORY = 100_000_000  # values held for the longest delay: 0.8 GB


@dataclass(eq=False, repr=False)
class Moments:
    """The count, mean and centred scatter of stacked features, inputs and targets.

    Memory does not grow with the number of samples. Columns are ordered by delay, then power,
    then feature; the passthrough inputs follow, and the targets come last.

    Parameters
    ----------
    delays : sequence of int
        In samples.
    powers : sequence of int

    Examples
    --------
    >>> moments = Moments([0, 1], [1])
    >>> moments.add([1.0, 2.0, 3.0], [5.0, 6.0, 8.0], skip=1)
    >>> moments.n_samples, moments.mean.tolist()
    (2, [2.5, 1.5, 7.0])
    """

    delays: IntArray
    powers: IntArray
    n_features: int = 0
    n_inputs: int = 0
    n_outputs: int = 0
    n_samples: float = 0  # rows that count, each by its weight
    position: int = 0  # rows of the current trial so far, skipped ones included
    # These arrays are replaced and never written to, so copies can share them.
    _mean: FloatArray = field(default_factory=lambda: np.empty(0))
    _scatter: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    _history: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    # Not yet summed: features, and the inputs and targets of those last rows of each that count.
    _waiting: list[FloatArray] = field(default_factory=list)
    _waiting_undelayed: list[FloatArray] = field(default_factory=list)
    _n_waiting: int = 0

    def __post_init__(self) -> None:
        self.delays = lag_delays(1, 1, self.delays)
        self.powers = check_powers(self.powers)

    @classmethod
    def of_root(cls, root: FloatArray, weights: ReadoutWeights) -> Moments:
        """Statistics whose least squares have these `weights`, and the `root` of `learn_row`."""
        _, _, n_features, n_outputs = weights.coefficients.shape
        moments, rows = cls(weights.delays, weights.powers), inverse(root).T
        moments.set_sizes(n_features, 0, n_outputs)
        ones, targets = rows[:, -1], rows @ np.vstack([weights.matrix(), weights.intercept])
        columns = np.hstack([rows[:, :-1], targets])
        moments.n_samples = float(ones @ ones)
        moments._mean = ones @ columns / moments.n_samples
        columns -= np.outer(ones, moments._mean)
        moments._scatter = columns.T @ columns
        return moments

    def __repr__(self) -> str:
        return f"<Moments of {self.n_samples:,} samples by {self.n_columns:,} columns>"

    @property
    def n_columns(self) -> int:
        """How many weights each output has, besides its intercept."""
        return len(self.delays) * len(self.powers) * self.n_features + self.n_inputs

    @property
    def mean(self) -> FloatArray:
        """Shape ``(n_columns + n_outputs,)``."""
        self._sum_waiting()
        return self._mean

    @property
    def scatter(self) -> FloatArray:
        """The summed outer products of the rows' deviations from `mean`."""
        self._sum_waiting()
        return self._scatter

    @property
    def history(self) -> FloatArray:
        """The latest features, as far back as the longest delay."""
        span = self.delays[-1]
        recent = [rows[max(len(rows) - span, 0) :] for rows in self._waiting[-span - 1 :]]
        tape = np.concatenate([self._history, *recent])
        return tape[len(tape) - span :]

    def add(
        self,
        features: Any,
        targets: Any,
        inputs: Any = None,
        *,
        skip: int = 0,
        weights: FloatArray | None = None,
    ) -> None:
        """Continue the current trial.

        Parameters
        ----------
        features : array of shape (n_samples, n_features)
        targets : array of shape (n_samples, n_outputs)
        inputs : array of shape (n_samples, n_inputs), optional
            Passthrough columns, which are neither delayed nor raised to powers.
        skip : int
            How many of the first rows only fill the delay history.
        weights : array of shape (n_samples,), optional
            How many times each row counts. Weighted rows take longer, if there are several delays.
        """
        if len(features) == len(targets) == 0:
            return
        features = as_series("features", features, self.n_features or None)
        targets = as_series("targets", targets, self.n_outputs or None)
        inputs = as_inputs(inputs, len(features), self.n_inputs if self.n_features else None)
        if len(targets) != len(features):
            raise ValueError(
                f"features has {len(features)} rows and targets has {len(targets)}. Pass as many."
            )
        skip = min(whole_number("skip", skip, low=0), len(features))
        if not self.n_features:
            self.set_sizes(features.shape[1], inputs.shape[1], targets.shape[1])
        if weights is not None and (weights[skip:] != 1).any():
            self._add_weighted(features, np.hstack([inputs, targets]), skip, weights)
            skip = len(features)
        block = self._block_rows()
        for start in range(max(skip - int(self.delays[-1]), 0), len(features), block):
            counted = slice(max(start, skip), start + block)
            undelayed = np.concatenate([inputs[counted], targets[counted]], axis=1)
            self._queue(features[start : start + block].copy(), undelayed)
        self.position += len(features)

    @readout_memory()
    def add_rows(self, rows: FloatArray, weights: FloatArray) -> None:
        """Add whole rows, of stacked features, inputs and targets, to moments that have sizes."""
        if total := float(weights.sum()):
            self._sum_waiting()
            rows, weights = rows[weights > 0], weights[weights > 0]  # the others may hold anything
            mean = weights @ (rows - rows[0]) / total + rows[0]
            deviations = (rows - mean) * np.sqrt(weights)[:, None]
            with np.errstate(over="ignore", invalid="ignore"):  # the solver reports overflow
                scatter = deviations.T @ deviations
            self._mean, self._scatter = self._pooled(self.n_samples, total, mean, scatter)
            self.n_samples += total

    def settle(self) -> None:
        """Sum all the rows that wait, after which reading these moments changes nothing."""
        self._sum_waiting()

    def new_trial(self) -> None:
        """Start from rest: no delay reaches back past this point."""
        if self.position and self.delays[-1]:
            self._queue(np.zeros_like(self._history), np.empty((0, self.n_inputs + self.n_outputs)))
        self.position = 0

    def copy(self) -> Moments:
        """Return moments that can be added to without changing these."""
        return replace(
            self, _waiting=self._waiting.copy(), _waiting_undelayed=self._waiting_undelayed.copy()
        )

    @readout_memory()
    def merged(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows. Further rows continue the trial of `other`."""
        if not self.n_features or not other.n_features:
            return (other if other.n_features else self).copy()
        if self._layout() != other._layout():
            raise ValueError(
                f"Moments of {self._layout()} cannot be merged with moments of {other._layout()}."
            )
        other._sum_waiting()
        both = other.copy()
        if self.n_samples:
            both.n_samples += self.n_samples
            both._mean, both._scatter = other._pooled(
                other.n_samples, self.n_samples, self.mean, self.scatter.copy()
            )
        return both

    def weights(self, matrix: FloatArray) -> ReadoutWeights:
        """Complete weights of shape ``(n_columns, n_outputs)`` with their best intercept."""
        intercept = self.mean[self.n_columns :] - self.mean[: self.n_columns] @ matrix
        return ReadoutWeights.from_matrix(
            matrix, intercept, self.delays, self.powers, self.n_features
        )

    def _layout(self) -> str:
        return (
            f"delays {self.delays.tolist()}, powers {self.powers.tolist()}, {self.n_features} "
            f"features, {self.n_inputs} inputs and {self.n_outputs} outputs"
        )

    def set_sizes(self, n_features: int, n_inputs: int, n_outputs: int) -> None:
        """Fix the sizes, as the first rows otherwise do."""
        width, span = len(self.powers) * n_features, int(self.delays[-1])
        remedy = "Use fewer neurons, lags or powers."
        within_limit("readout features", len(self.delays) * width + n_inputs, MAX_FEATURES, remedy)
        within_limit("outputs", n_outputs, MAX_FEATURES, "Pass y with time as the first axis.")
        within_limit("values of delay history", span * width, MAX_HISTORY, "Use shorter delays.")
        self.n_features, self.n_inputs, self.n_outputs = n_features, n_inputs, n_outputs
        self._history = np.zeros((span, n_features))

    def _add_weighted(
        self, features: FloatArray, undelayed: FloatArray, skip: int, weights: FloatArray
    ) -> None:
        tape, span = np.concatenate([self.history, features]), int(self.delays[-1])
        block = max(BLOCK_VALUES // self.n_columns, 1024)
        for start in range(skip, len(features), block):
            rows = np.arange(start, min(start + block, len(features)))
            delayed = [raise_to(tape[span + rows - delay], self.powers) for delay in self.delays]
            self.add_rows(np.hstack([*delayed, undelayed[rows]]), weights[rows])

    def _block_rows(self) -> int:
        rows = BLOCK_VALUES // (len(self.powers) * self.n_features)
        return max(min(rows, 8 * self.n_columns), 4096, int(self.delays[-1]))

    def _queue(self, features: FloatArray, undelayed: FloatArray) -> None:
        self._waiting.append(features)
        self._waiting_undelayed.append(undelayed)
        self._n_waiting += len(features)
        self.n_samples += len(undelayed)
        if self._n_waiting >= self._block_rows():
            self._sum_waiting()

    @readout_memory()
    def _sum_waiting(self) -> None:
        if not self._waiting:
            return
        history, mean, scatter = self.history, self._mean, self._scatter
        counts = np.array([len(rows) for rows in self._waiting_undelayed])
        if n_new := int(counts.sum()):
            ends = len(history) + np.cumsum([len(rows) for rows in self._waiting])
            rows = np.arange(n_new) + np.repeat(ends - counts.cumsum(), counts)
            undelayed = np.concatenate(self._waiting_undelayed)
            with np.errstate(over="ignore", invalid="ignore"):  # the solver reports overflow
                tape = raise_to(np.concatenate([self._history, *self._waiting]), self.powers)
                mean, scatter = stacked_moments(tape, rows, self.delays, undelayed)
                mean, scatter = self._pooled(self.n_samples - n_new, n_new, mean, scatter)
        self._history, self._mean, self._scatter = history, mean, scatter
        self._waiting, self._waiting_undelayed, self._n_waiting = [], [], 0

    def _pooled(
        self, n_summed: float, n_new: float, mean: FloatArray, scatter: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Pool the rows summed so far with new ones, whose `scatter` is overwritten."""
        if not n_summed:
            return mean, scatter
        share, gap = n_new / (n_summed + n_new), mean - self._mean
        scatter += self._scatter
        return self._mean + share * gap, add_outer(scatter, gap, n_summed * share)
