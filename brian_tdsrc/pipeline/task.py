"""The data that a model is trained on, in the user's units and scaled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import FloatArray
from .preprocessing import InputState, Preprocessing, rare_extremes
from .scaler import Scaler
from .stages import InputStages

_ROWS_A_WILD_TARGET = 1000  # a regressor may well learn extremes that come more often
_ROWS_AFTER_AN_OUTLIER = 32  # whose lags and windows still hold its stand-in


@dataclass(frozen=True, eq=False)
class Task:
    """Trials in the user's units. With no `targets`, each sample's target is the next sample."""

    inputs: list[FloatArray]
    targets: list[FloatArray] | None = None
    weights: list[FloatArray] | None = None  # one for each target row
    washout: int | None = None
    noise_seed: int = 0
    hint: str = ""  # to add to an error about too few samples
    stages: InputStages | None = None  # which made the `inputs` from the user's trials
    n_dropped: int = 0  # rows that were taken off the start of each of those

    @property
    def forecasts(self) -> bool:
        return self.targets is None

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many target rows each trial has."""
        return np.array([len(trial) - self.forecasts for trial in self.inputs])

    @cached_property
    def typical_length(self) -> int:
        """The length of the trial that a typical sample belongs to."""
        lengths = np.sort(self.lengths)
        return int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])

    def latest(self, n_samples: int) -> Task:
        """The end of this task, with at most `n_samples`, or the task itself if it is as short."""
        later = np.cumsum([len(trial) for trial in self.inputs[::-1]])[::-1]
        if later[0] <= n_samples:
            return self
        firsts = enumerate((later - n_samples).clip(min=0))
        return self._cut({k: slice(n, None) for k, n in firsts if n < len(self.inputs[k]) - 1})

    def without_start(self, n_rows: int) -> Task:
        """This task without each trial's first `n_rows`, or as many as a given washout covers."""
        n_rows = n_rows if self.washout is None else min(n_rows, self.washout)
        if not n_rows:
            return self
        if (longest := max(map(len, self.inputs))) < n_rows + 2:
            raise ValueError(
                f"The series is too short: {longest} samples, of which input_stages take {n_rows}. "
                f"Pass more, or lower the lag of the Difference.{self.hint}"
            )
        firsts = [min(n_rows, max(len(trial) - 2, 0)) for trial in self.inputs]
        task = self._cut({k: slice(first, None) for k, first in enumerate(firsts)})
        return replace(task, washout=self.washout and self.washout - n_rows, n_dropped=n_rows)

    def without_idle_ends(self) -> Task:
        """This task up to each trial's last row of any weight. Later rows affect nothing."""
        counted = enumerate(map(np.flatnonzero, self.weights or ()))
        ends = {k: slice(rows[-1] + 1) for k, rows in counted if len(rows)}
        return self._cut(ends) if ends else self

    def scaled(self, difference: bool, hold_outliers: bool) -> ScaledTask:
        """This task as the model gets it. The rows around an outlier get no weight."""
        preprocessing = Preprocessing.of(self.inputs, difference, hold_outliers and self.forecasts)
        prepared = [preprocessing.apply(trial) for trial in self.inputs]
        inputs, state = [rows.scaled for rows in prepared], prepared[-1].state
        if not preprocessing.varies.all():
            inputs = [rows * preprocessing.varies for rows in inputs]
        if self.targets is not None:
            weights = self._weights_without_outliers() if hold_outliers else self.weights
            pairs = list(zip(self.targets, weights or (), strict=False))
            scaler = Scaler.of([y[w > 0] for y, w in pairs] or self.targets)
            # A target of weight 0 may be any number, even one whose square overflows.
            usable = [np.where(w[:, None] > 0, y, scaler.mean_) for y, w in pairs]
            targets = [scaler.transform(trial) for trial in usable or self.targets]
            units = np.ones_like(scaler.scale_)
            return ScaledTask(preprocessing, scaler, inputs, targets, weights, units, state)
        levels, weights = [rows.levels for rows in prepared], None
        if any(cleaned is not raw for cleaned, raw in zip(levels, self.inputs, strict=True)):
            weights = list(map(_away_from_outliers, self.inputs, levels, strict=True))
        spread = Scaler.of(levels).scale_ if difference else preprocessing.scaler.scale_
        targets, units = [rows[1:] for rows in inputs], preprocessing.scaler.scale_ / spread
        return ScaledTask(preprocessing, None, inputs, targets, weights, units, state)

    def _weights_without_outliers(self) -> list[FloatArray] | None:
        targets = np.concatenate(self.targets or [])
        weights = np.concatenate(self.weights or [np.ones(len(targets))])
        counted = np.flatnonzero(weights)
        wild = rare_extremes(targets[counted], max(len(counted) // _ROWS_A_WILD_TARGET, 3))
        weights[counted[wild.any(axis=1)]] = 0
        return np.split(weights, self.lengths.cumsum()[:-1]) if wild.any() else self.weights

    def _cut(self, kept: dict[int, slice]) -> Task:
        parts = {name: getattr(self, name) for name in ("inputs", "targets", "weights")}
        cut: dict[str, Any] = {n: p and [p[k][kept[k]] for k in kept] for n, p in parts.items()}
        return replace(self, **cut)


@dataclass(frozen=True, eq=False)
class ScaledTask:
    """A task in the units of the reservoir and the readout."""

    preprocessing: Preprocessing
    target_scaler: Scaler | None
    inputs: list[FloatArray]
    targets: list[FloatArray]
    weights: list[FloatArray] | None
    error_units: FloatArray  # from a scaled error to standard deviations of the user's series
    final_state: InputState  # after the last trial

    def forecast_errors(self, forecasts: FloatArray, starts: list[tuple[int, int]]) -> FloatArray:
        """The errors of scaled forecasts from each (trial, row), in standard deviations."""
        errors = forecasts - [self.inputs[k][row : row + forecasts.shape[1]] for k, row in starts]
        return (
            errors.cumsum(axis=1) if self.preprocessing.difference else errors
        ) * self.error_units

    @property
    def row_weights(self) -> list[FloatArray]:
        return self.weights or [np.ones(len(rows)) for rows in self.targets]


def with_noise(trials: list[FloatArray], noise: float, seed: int) -> list[FloatArray]:
    """Noise on the input, but not on the target, teaches a loop to correct its own errors."""
    if not noise:
        return trials
    rng = np.random.default_rng(seed)
    varies = np.any([trial.any(axis=0) for trial in trials], axis=0)
    return [rng.normal(trial, noise * varies) for trial in trials]


def _away_from_outliers(raw: FloatArray, cleaned: FloatArray) -> FloatArray:
    """No weight for the rows around each outlier, but for at most about a fifth of all rows."""
    weights, held = np.ones(len(raw) - 1), np.flatnonzero((raw != cleaned).any(axis=1))
    span = min(_ROWS_AFTER_AN_OUTLIER, len(raw) // max(30, 5 * len(held)) + 1)
    for row in held:
        weights[max(row - 1, 0) : row + span] = 0
    return weights
