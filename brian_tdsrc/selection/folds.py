"""Ridge regression that is cross-validated on contiguous blocks of the training rows."""

from collections.abc import Iterable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray
from ..readout.moments import Moments
from ..readout.ridge import ALPHAS, solve, squared_errors
from ..readout.weights import ReadoutWeights

N_FOLDS = 5


class Validated(NamedTuple):
    """A ridge penalty with its mean squared errors, and the weights fitted without each fold."""

    losses: FloatArray  # in each fold
    alpha: float
    weights: list[ReadoutWeights]
    folds: list[Moments]

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=[fold.n_samples for fold in self.folds]))

    @property
    def mean(self) -> FloatArray:
        """Of the features and then the targets, over every row."""
        counts = [moments.n_samples for moments in self.folds]
        return np.average([moments.mean for moments in self.folds], axis=0, weights=counts)

    def on_all_folds(self) -> ReadoutWeights:
        """The weights fitted on every row."""
        return solve(reduce(Moments.merged, self.folds), [self.alpha])[0]


def cross_validate(
    blocks: Iterable[FloatArray],
    targets: FloatArray,
    folds: np.ndarray,
    n_scored: int,
    alpha: float,
) -> Validated:
    """Find the best ridge penalty, by walking from `alpha` for as long as the error falls.

    `blocks` hold the rows of features in order, and `folds` holds each row's fold, ascending. Only
    the first `n_scored` targets count in the error.
    """
    held_out, start = [Moments(np.array([0]), np.array([1])) for _ in range(N_FOLDS)], 0
    for block in blocks:
        cuts = np.searchsorted(folds[start : start + len(block)], range(N_FOLDS + 1))
        for moments, first, last in zip(held_out, cuts, cuts[1:], strict=False):
            if last > first:
                rows = block[first:last].reshape(last - first, -1)
                moments.add(rows, targets[start + first : start + last])
            if last < len(block):
                moments.settle()
        start += len(block)
    training = [reduce(Moments.merged, held_out[:k] + held_out[k + 1 :]) for k in range(N_FOLDS)]

    @cache
    def validated(place: int) -> Validated:
        weights = [solve(moments, [ALPHAS[place]])[0] for moments in training]
        errors = [
            squared_errors(moments, [fit])[0, :n_scored].mean()
            for moments, fit in zip(held_out, weights, strict=True)
        ]
        return Validated(np.array(errors), float(ALPHAS[place]), weights, held_out)

    place = int(np.abs(np.log(ALPHAS / alpha)).argmin())
    for step in -1, 1:
        while 0 <= place + step < len(ALPHAS):
            if validated(place + step).loss >= validated(place).loss * (1 - 1e-6):
                break
            place += step
    return validated(place)
