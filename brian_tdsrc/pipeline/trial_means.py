"""Ridge regression on the stacked features of each trial, pooled over its parts.

A readout is linear in its stacked features, so the weights fitted to their means are those of an
ordinary readout whose mean output is fitted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.linalg import eigh

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, within_limit
from ..readout.stack import raise_to
from ..readout.weights import ReadoutWeights
from ..spiking.spikes import Spikes
from .features import feature_blocks, passed_through
from .pooling import shares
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
    """What a readout with any of these delays and powers sees, as a mean over parts of trials."""

    delays: IntArray
    powers: IntArray
    stacked: FloatArray  # (n_trials, n_parts, n_delays, n_powers, n_features)
    passed: FloatArray  # (n_trials, n_parts, n_inputs), or no columns

    @classmethod
    def gather(
        cls, reservoir: Any, wanted: Sequence[Settings], trials: list[Any], washout: int
    ) -> list[TrialMeans]:
        """Run the fitted `reservoir` once on each trial, and keep only the means that are `wanted`.

        The trials are scaled signals or `Spikes`. All the settings have the same window.
        """
        size = len(trials) * sum(settings.n_features(reservoir) for settings in wanted)
        within_limit("trial means", size, MAX_VALUES // 4, "Use fewer neurons, lags or trials.")
        delays = [settings.readout_delays for settings in wanted]
        powers = [np.array(settings.powers) for settings in wanted]

        @lru_cache(64)  # trials often have the same length
        def counts(k: int, start: int, n_rows: int, length: int) -> FloatArray:
            """How much each of these rows counts in each part of a trial, at each delay."""
            seen_at = delays[k][:, None] + start + np.arange(n_rows)
            parts = shares(wanted[k].pooling, length, washout)
            return parts[:, seen_at.clip(max=length - 1)] * (seen_at < length)

        def sums(features: FloatArray, start: int, length: int) -> Iterator[FloatArray]:
            raised = {p: raise_to(features, np.array(p)) for p in {each.powers for each in wanted}}
            for k, settings in enumerate(wanted):
                shared = counts(k, start, len(features), length)
                total = shared.reshape(-1, len(features)) @ raised[settings.powers]
                yield total.reshape(*shared.shape[:2], len(settings.powers), -1)

        def passed(settings: Settings, trial: Any) -> FloatArray:
            rows = passed_through(settings, trial, 0, len(trial)) if settings.passthrough else None
            if rows is None:
                return np.empty((settings.n_parts, 0))
            return shares(settings.pooling, len(trial), washout) @ rows

        totals: list[Any]
        if isinstance(trials[0], Spikes):
            activity, *totals = zip(
                *reservoir.play(
                    trials,
                    None,
                    ["features"],
                    lambda run: [(f := run.features).mean(axis=0), *sums(f, 0, len(f))],
                ),
                strict=True,
            )
            if problem := reservoir.activity_problem(np.mean(activity, axis=0)):
                raise ValueError(problem)
        else:
            totals = [[0.0] * len(trials) for _ in wanted]
            for block in feature_blocks(reservoir, wanted[0], trials):
                added = sums(block.features, block.start, len(trials[block.trial]))
                for total, more in zip(totals, added, strict=True):
                    total[block.trial] += more
        return [
            cls(lags, exponents, np.array(total), np.array([passed(settings, x) for x in trials]))
            for settings, lags, exponents, total in zip(wanted, delays, powers, totals, strict=True)
        ]

    @property
    def rows(self) -> FloatArray:
        """One row for each trial. The columns of each part are in a readout's order."""
        return _rows(self.stacked, self.passed)

    def fit(
        self, settings: Settings, targets: FloatArray, weights: FloatArray, alphas: Sequence[float]
    ) -> TrialFit:
        """The best of `alphas`, which are relative as in `DelayReadout`, by leave-one-out.

        The trials' `weights` are positive, with a mean of one. The readout has a set of outputs
        for each part, and the decision is the mean over the parts.
        """
        delays, powers = settings.readout_delays, np.array(settings.powers)
        stacked = self.stacked[:, :, np.isin(self.delays, delays)]
        stacked, n_parts = stacked[:, :, :, np.isin(self.powers, powers)], stacked.shape[1]
        decay = settings.lag_decay ** np.arange(len(delays))
        by_power = [_unit_scale(stacked[:, :, :, p], weights) for p in range(len(powers))]
        scales = np.append(
            np.outer(decay, by_power).repeat(stacked.shape[-1]),
            np.full(self.passed.shape[-1], _unit_scale(self.passed, weights)),
        )
        scales, columns = np.tile(scales, n_parts), _rows(stacked, self.passed)
        centre, offset = weights @ columns / len(weights), weights @ targets / len(weights)
        columns -= centre
        columns *= scales
        columns *= (roots := np.sqrt(weights)[:, None])
        penalties = np.array(alphas) * len(targets)
        best, loss, matrix = _best_ridge(columns, (targets - offset) * roots, weights, penalties)
        matrix *= scales[:, None]
        parts = zip(np.split(centre, n_parts), np.split(n_parts * matrix, n_parts), strict=True)
        intercepts, matrices = zip(*((offset - mean @ m, m) for mean, m in parts), strict=True)
        readout = ReadoutWeights.from_matrix(
            np.hstack(matrices), np.hstack(intercepts), delays, powers, stacked.shape[-1]
        )
        return TrialFit(readout, alphas[best], loss)


def _rows(stacked: FloatArray, passed: FloatArray) -> FloatArray:
    return np.dstack([stacked.reshape(*passed.shape[:2], -1), passed]).reshape(len(passed), -1)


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
