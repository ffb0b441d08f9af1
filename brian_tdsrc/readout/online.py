"""Recursive least squares with forgetting, to follow a drifting target."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack

from ..arrays import FloatArray, as_series
from ..checks import number, readout_memory
from .moments import Moments
from .ridge import ALPHAS, cholesky, column_scales
from .stack import raise_to
from .update import inverse, learn_row
from .weights import ReadoutWeights


class BatchFit(Protocol):
    """What a fitted `DelayReadout` hands over."""

    lag_decay: float
    alpha_: float
    moments_: Moments
    weights_: ReadoutWeights


@dataclass(eq=False, repr=False)
class RecursiveReadout:
    """A readout that learns from each new sample and gradually forgets the old ones.

    Only the data fade. The ridge penalty is topped up, and pulls towards the batch fit, so
    directions that the stream does not excite keep their weights instead of winding up. The state
    is a triangular factor updated by rotations, which rounding cannot make indefinite.

    Examples
    --------
    >>> from brian_tdsrc.readout import DelayReadout
    >>> x = np.random.default_rng(0).normal(size=400)
    >>> online = RecursiveReadout.start(DelayReadout(alpha=1e-9).fit(x, x), forgetting=0.9)
    >>> predictions = [online.update([value], -value) for value in x]
    >>> online.weights.coefficients.round(3).item()
    -1.0
    """

    forgetting: float
    batch: ReadoutWeights
    penalty: float
    centre: FloatArray  # (n_columns,); rows are centred and scaled as in the batch fit
    scales: FloatArray  # (n_columns,)
    root: FloatArray  # as in `learn_row`, over the columns and the intercept
    change: FloatArray  # (n_columns + 1, n_outputs): from the batch fit, on the scaled columns
    fade: float = 1.0  # forgetting that has not yet been applied to `root`

    @classmethod
    @readout_memory()
    def start(cls, readout: BatchFit, forgetting: float = 0.99) -> RecursiveReadout:
        """Continue from a fitted `DelayReadout`, which is left unchanged.

        Parameters
        ----------
        readout : DelayReadout
        forgetting : float in (0, 1]
            A sample's weight shrinks by this factor at each step, so about
            ``1 / (1 - forgetting)`` samples are remembered. With 1, the result is the batch fit
            to all the samples at the same ``penalty_``.
        """
        forgetting = number("forgetting", forgetting, 0, 1, above=True)
        if not hasattr(readout, "moments_") or not hasattr(readout, "weights_"):
            raise ValueError("Online learning continues from a batch fit. Call fit first.")
        moments, n = readout.moments_, readout.moments_.n_columns
        scales = column_scales(moments, readout.lag_decay)
        gram = moments.scatter[:n, :n] * np.outer(scales, scales)
        penalty = max(readout.alpha_, float(ALPHAS.min())) * moments.n_samples
        while (lower := cholesky(gram, penalty)) is None:
            penalty *= 4
        factor = np.eye(n + 1) * np.sqrt(moments.n_samples)
        factor[:n, :n] = np.tril(lower)
        root, change = inverse(factor), np.zeros((n + 1, moments.n_outputs))
        return cls(forgetting, readout.weights_, penalty, moments.mean[:n], scales, root, change)

    @property
    def weights(self) -> ReadoutWeights:
        """The weights after the latest update."""
        batch, change = self.batch, self.change[:-1] * self.scales[:, None]
        intercept = batch.intercept + self.change[-1] - self.centre @ change
        return ReadoutWeights.from_matrix(
            batch.matrix() + change,
            intercept,
            batch.delays,
            batch.powers,
            batch.coefficients.shape[2],
        )

    @readout_memory()
    def copy(self) -> RecursiveReadout:
        """Return a readout that can be updated without changing this one."""
        return replace(self, root=self.root.copy())

    def update(self, row: Any, target: Any) -> FloatArray:
        """Learn from one sample, and return the prediction made before learning.

        Parameters
        ----------
        row : array of shape (n_columns,)
            The stacked features by delay, power and feature, then the passthrough inputs.
        target : array of shape (n_outputs,)

        Returns
        -------
        array of shape (n_outputs,)
        """
        row = as_series("row", np.reshape(row, (1, -1)), len(self.centre))[0]
        target = as_series("target", np.reshape(target, (1, -1)), self.change.shape[1])[0]
        frozen = row @ self.batch.matrix() + self.batch.intercept
        scaled = np.append((row - self.centre) * self.scales, 1.0)
        prediction = frozen + scaled @ self.change
        # Weighing the new row up is cheaper than weighing the whole factor down.
        self.fade *= self.forgetting
        if self.fade < 0.5:
            self._restore_penalty()
        self.root, change = np.require(self.root, float, ["C", "W"]), self.change.T.copy()
        learn_row(self.root, np.append(scaled, target - frozen) / np.sqrt(self.fade), change)
        self.change = np.ascontiguousarray(change.T)
        return prediction

    def follow(
        self,
        history: FloatArray,
        features: FloatArray,
        targets: FloatArray,
        inputs: FloatArray,
        is_usable: np.ndarray,
    ) -> FloatArray:
        """`update` on each row of `features` that `is_usable`, and predict them all.

        `history` holds the features before these, as far back as the longest delay.
        """
        tape, weights = np.vstack([history, features]), self.weights
        matrix, predictions = weights.matrix(), np.empty_like(targets)
        for t, target in enumerate(targets):
            delayed = raise_to(tape[len(history) + t - weights.delays], weights.powers)
            row = np.append(delayed, inputs[t])
            unlearnt = not is_usable[t]
            predictions[t] = (
                row @ matrix + weights.intercept if unlearnt else self.update(row, target)
            )
        return predictions

    @readout_memory()
    def _restore_penalty(self) -> None:
        n, upper = len(self.centre), inverse(self.root).T * np.sqrt(self.fade)
        factor = np.eye(sum(self.change.shape), order="F")
        factor[: n + 1] = np.hstack([upper, upper @ self.change])
        rows = np.eye(n, len(factor), order="F") * np.sqrt((1 - self.fade) * self.penalty)
        factor = lapack.dtpqrt(n, min(16, len(factor)), factor, rows, overwrite_a=True)[0]
        self.root, self.fade = inverse(factor[: n + 1, : n + 1].T), 1.0
        self.change = self.root.T @ factor[: n + 1, n + 1 :]
