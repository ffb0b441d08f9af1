"""A fitted readout as plain data, which every engine can evaluate."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import FloatArray, IntArray, as_series
from .stack import raise_to

BLOCK_VALUES = 2**18  # evaluated at once, to stay in the cache


@dataclass(frozen=True, eq=False)
class ReadoutWeights:
    """The numbers in ::

        output[t] = intercept + inputs[t] @ passthrough
                    + sum over k, p of features[t - delays[k]] ** powers[p] @ coefficients[k, p]

    where features before the start count as zero.
    """

    delays: IntArray  # (n_delays,), in samples, ascending
    powers: IntArray  # (n_powers,), positive, ascending
    coefficients: FloatArray  # (n_delays, n_powers, n_features, n_outputs)
    passthrough: FloatArray  # (n_inputs, n_outputs); no rows when the input is not passed through
    intercept: FloatArray  # (n_outputs,)

    @classmethod
    def from_matrix(
        cls,
        matrix: FloatArray,
        intercept: FloatArray,
        delays: IntArray,
        powers: IntArray,
        n_features: int,
    ) -> ReadoutWeights:
        """The inverse of `matrix`."""
        shape = (len(delays), len(powers), n_features)
        coefficients, passthrough = np.split(np.array(matrix, order="C"), [np.prod(shape)])
        return cls(delays, powers, coefficients.reshape(*shape, -1), passthrough, intercept)

    def matrix(self) -> FloatArray:
        """One row for each stacked feature (by delay, power, feature), then for each input."""
        return np.vstack([self.coefficients.reshape(-1, len(self.intercept)), self.passthrough])

    def times(self, factor: float) -> ReadoutWeights:
        """Return the weights whose output is `factor` times as large. With 1, they are these."""
        if factor == 1:
            return self
        parts = ("coefficients", "passthrough", "intercept")
        return replace(self, **{name: factor * getattr(self, name) for name in parts})

    def evaluate(self, features: Any, inputs: Any = None) -> FloatArray:
        """Return the outputs for one trial, without forming the stacked matrix.

        Parameters
        ----------
        features : array of shape (n_samples, n_features)
        inputs : array of shape (n_samples, n_inputs), optional
            The passthrough columns, if the readout has any.

        Returns
        -------
        array of shape (n_samples, n_outputs)
        """
        n_delays, _, n_features, n_outputs = self.coefficients.shape
        features = as_series("features", features, n_features)
        inputs = as_inputs(inputs, len(features), len(self.passthrough))
        outputs = self.intercept + inputs @ self.passthrough
        # Weigh first and delay afterwards: each feature is then read once, whatever the lags.
        by_delay = self.coefficients.transpose(1, 2, 0, 3).reshape(-1, n_delays * n_outputs)
        block = max(BLOCK_VALUES // max(by_delay.shape), 256)
        for start in range(0, len(features), block):
            terms = raise_to(features[start : start + block], self.powers) @ by_delay
            for k, delay in enumerate(self.delays):
                reached = outputs[start + delay : start + delay + len(terms)]
                reached += terms[: len(reached), k * n_outputs : (k + 1) * n_outputs]
        return outputs

    def evaluate_last(self, features: FloatArray, n_rows: int) -> FloatArray:
        """Return the last outputs, if there is no passthrough and `features` reach that far."""
        if n_rows > 1:
            return self.evaluate(features)[-n_rows:]
        stacked = raise_to(features[-1 - self.delays], self.powers).reshape(1, -1)
        return stacked @ self.matrix() + self.intercept

    def contributions(self, features: Any) -> FloatArray:
        """Return each delay's and feature's share of each output.

        A share is the standard deviation, over `features`, of the term that one feature adds at
        one delay (its powers together), divided by the sum for all such terms.

        Returns
        -------
        array of shape (n_delays, n_features, n_outputs)
            Sums to 1 for each output, or to 0 if no term varies.
        """
        _, n_powers, n_features, _ = self.coefficients.shape
        features = as_series("features", features, n_features)
        raised = raise_to(features, self.powers).reshape(-1, n_powers, n_features)
        centred = raised - raised[0]  # makes a constant feature exactly zero
        centred -= centred.mean(axis=0)
        scatter = np.einsum("tpf,tqf->pqf", centred, centred)
        squares = np.einsum("kpfo,pqf,kqfo->kfo", self.coefficients, scatter, self.coefficients)
        spreads = np.sqrt(squares.clip(min=0))
        total = spreads.sum(axis=(0, 1))
        return spreads / np.where(total > 0, total, 1)


def as_inputs(inputs: Any, n_samples: int, n_inputs: int | None = None) -> FloatArray:
    """Return the passthrough columns as ``(n_samples, n_inputs)``; `None` has no columns."""
    absent = inputs is None or np.shape(inputs) == (n_samples, 0)
    columns = np.empty((n_samples, 0)) if absent else as_series("inputs", inputs)
    if n_inputs is not None and columns.shape[1] != n_inputs:
        raise ValueError(
            f"inputs has {columns.shape[1]} columns, but the readout was fitted with {n_inputs}. "
            "Pass the same inputs as in fitting."
        )
    if len(columns) != n_samples:
        raise ValueError(
            f"inputs has {len(columns)} samples and the features have {n_samples}. Pass as many."
        )
    return columns
