"""How a classifier reduces the samples of a trial to a decision."""

from typing import Any

import numpy as np

from ..arrays import FloatArray
from ..checks import MAX_FEATURES, whole_number


def checked_pooling(pooling: Any) -> str | int:
    if not isinstance(pooling, str):
        n_segments = whole_number("pooling", pooling, high=MAX_FEATURES)
        return "mean" if n_segments == 1 else n_segments
    if pooling not in ("mean", "end"):
        raise ValueError(
            f'pooling must be "auto", "mean", "end" or a number of segments, not {pooling!r}.'
        )
    return pooling


def shares(pooling: str | int, n_samples: int, washout: int) -> FloatArray:
    """Each sample's share in each part of a trial, as ``[part, sample]``. Rows sum to one.

    Segments divide what follows the washout equally, and split a sample that lies on a border.
    """
    if n_samples <= washout:
        raise ValueError(
            f"A trial has {n_samples} samples, and the washout takes {washout}. Lower washout."
        )
    first = n_samples - 1 if pooling == "end" else washout
    borders = np.linspace(first, n_samples, 2 if isinstance(pooling, str) else pooling + 1)
    covered = np.diff((borders[:, None] - np.arange(n_samples)).clip(0, 1), axis=0)
    return covered / (borders[1] - borders[0])


def pooled(outputs: FloatArray, pooling: str | int, washout: int) -> tuple[FloatArray, FloatArray]:
    """A trial's decision, and the evidence at each sample.

    `outputs` holds the evidence of each part's readout, end to end.
    """
    parts = shares(pooling, len(outputs), washout)
    by_part = outputs.reshape(len(outputs), len(parts), -1)
    decision = np.einsum("pt,tpo->o", parts, by_part) / len(parts)
    parts[0, ~parts.any(axis=0)] = 1
    return decision, np.einsum("pt,tpo->to", parts / parts.sum(axis=0), by_part)
