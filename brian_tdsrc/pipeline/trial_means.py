"""Ridge regression on the mean of each trial's stacked features.

A readout is linear in its stacked features, so the weights fitted to their means are those of an
ordinary readout whose mean output is fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, within_limit
from ..readout.stack import raise_to
from ..readout.weights import ReadoutWeights
from ..reservoirs.base import Reservoir
from .features import feature_blocks, passed_through
from .settings import Settings

_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class TrialFit:
    """A readout, its ridge strength, and its mean squared error on trials left out in turn."""

    weights: ReadoutWeights
    alpha: float
    loss: float


@dataclass(frozen=True, eq=False)
class TrialMeans:
    """What a readout with any of these delays and powers sees, as a mean over each trial."""

    delays: IntArray
    powers: IntArray
    stacked: FloatArray  # (n_trials, n_delays, n_powers, n_features)
    passed: FloatArray  # (n_trials, n_inputs), or no columns

    @classmethod
    def gather(
        cls, reservoir: Reservoir, settings: Settings, trials: list[FloatArray], washout: int
    ) -> "TrialMeans":
        """Run the fitted `reservoir` on each trial, keeping nothing but the means."""
        delays, powers = settings.readout_delays, np.array(settings.powers)
        size = len(trials) * settings.n_features(reservoir)
        within_limit("trial means", size, MAX_VALUES // 4, "Use fewer neurons, lags or trials.")
        sums = np.zeros((len(trials), len(delays), len(powers) * reservoir.n_outputs))
        for block in feature_blocks(reservoir, settings, trials):
            seen_at = delays[:, None] + block.start + np.arange(len(block.features))
            counts = (washout <= seen_at) & (seen_at < len(trials[block.trial]))
            sums[block.trial] += counts @ raise_to(block.features, powers)
        lengths = np.array([len(trial) for trial in trials])
        sums /= (lengths - washout)[:, None, None]
        windows = (passed_through(settings, trial, washout, len(trial)) for trial in trials)
        passed = np.array([[] if rows is None else rows.mean(axis=0) for rows in windows])
        return cls(delays, powers, sums.reshape(len(trials), len(delays), len(powers), -1), passed)

    @property
    def rows(self) -> FloatArray:
        """One row for each trial, with the columns in a readout's order."""
        return np.hstack([self.stacked.reshape(len(self.stacked), -1), self.passed])

    def fit(
        self, settings: Settings, targets: FloatArray, weights: FloatArray, alphas: Sequence[float]
    ) -> TrialFit:
        """The best of `alphas`, which are relative as in `DelayReadout`, by leave-one-out.

        The trials' `weights` are positive, with a mean of one.
        """
        delays, powers = settings.readout_delays, np.array(settings.powers)
        stacked = self.stacked[:, np.isin(self.delays, delays)][:, :, np.isin(self.powers, powers)]
        decay = settings.lag_decay ** np.arange(len(delays))
        by_power = [_unit_scale(stacked[:, :, p], weights) for p in range(len(powers))]
        scales = np.append(
            np.outer(decay, by_power).repeat(stacked.shape[-1]),
            np.full(self.passed.shape[1], _unit_scale(self.passed, weights)),
        )
        columns = np.hstack([stacked.reshape(len(stacked), -1), self.passed])
        centre, offset = weights @ columns / len(weights), weights @ targets / len(weights)
        columns -= centre
        columns *= scales
        columns *= (roots := np.sqrt(weights)[:, None])
        penalties = np.array(alphas) * len(targets)
        best, loss, matrix = _best_ridge(columns, (targets - offset) * roots, weights, penalties)
        matrix *= scales[:, None]
        readout = ReadoutWeights.from_matrix(
            matrix, offset - centre @ matrix, delays, powers, stacked.shape[-1]
        )
        return TrialFit(readout, alphas[best], loss)


def _best_ridge(
    columns: FloatArray, targets: FloatArray, weights: FloatArray, penalties: FloatArray
) -> tuple[int, float, FloatArray]:
    """The best penalty's position, leave-one-out error and weights, for centred, weighted data.

    Unlike in scikit-learn's ``RidgeCV``, further penalties cost little when rows are many.
    """
    wide = len(columns) <= columns.shape[1]
    values, vectors = eigh(columns @ columns.T if wide else columns.T @ columns, driver="evd")
    kept = values > _ROUNDING * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    basis = vectors if wide else columns @ (vectors / np.sqrt(values))
    projected = basis.T @ targets
    shrinkages = values / (values + penalties[:, None])
    # Leaving a row out divides its residual by one minus its leverage, the intercept's included.
    remainders = (1 - weights / len(columns) - shrinkages @ (basis**2).T).clip(min=_ROUNDING)
    losses = [
        np.mean(((targets - basis @ (shrinkage[:, None] * projected)) / remainder[:, None]) ** 2)
        for shrinkage, remainder in zip(shrinkages, remainders, strict=True)
    ]
    best = int(np.argmin(losses))
    dual = basis @ (projected / (values + penalties[best])[:, None])
    return best, float(losses[best]), columns.T @ dual


def _unit_scale(columns: FloatArray, weights: FloatArray) -> float:
    """The factor that gives these columns a mean variance of one."""
    if not columns.size:
        return 0.0
    shifted = columns - columns[:1]
    shifted -= np.average(shifted, axis=0, weights=weights)
    variance = np.average(shifted**2, axis=0, weights=weights).mean()
    return float(variance**-0.5) if variance else 0.0
