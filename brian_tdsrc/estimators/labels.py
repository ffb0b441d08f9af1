"""The labels and weights of a classifier's trials."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import FloatArray, IntArray
from ..series import Series
from .scoring import checked_weights


def winning(decisions: FloatArray) -> IntArray:
    """The position in `classes_` of each trial's class."""
    return decisions.argmax(axis=1) if decisions.ndim == 2 else (decisions > 0).astype(np.int64)


def accuracy(y: Any, predicted: NDArray[Any], sample_weight: Any = None) -> float:
    """Unlike scikit-learn's, it takes labels such as 0.5, (1, 2) or members of an enum."""
    pairs = zip(read_labels(y, len(predicted)), predicted, strict=True)
    weights = trial_weights(sample_weight, len(predicted))
    return float(np.average([label == guess for label, guess in pairs], weights=weights))


def read_labels(y: Any, n_trials: int) -> pd.Index:
    y = unwrapped(y)
    if not np.iterable(y) or isinstance(y, str) or getattr(y, "ndim", 1) != 1:
        raise ValueError("y must be a flat list or array, with one label for each trial.")
    labels = pd.Index(list(y), tupleize_cols=False)
    if len(labels) != n_trials:
        raise ValueError(
            f"X has {n_trials} trials and y has {len(labels)} labels. Pass one for each trial."
        )
    if labels.hasnans:
        raise ValueError(
            f"y has no label for trial {labels.isna().argmax()}. Leave that trial out."
        )
    return labels


def classes_and_targets(labels: pd.Index) -> tuple[NDArray[Any], FloatArray]:
    """The classes, and for each trial a row with 1 for its class and -1 for the others."""
    classes = labels.unique()
    if len(classes) < 2:
        raise ValueError(
            f"y has one class, {classes.item()!r}. Pass trials of two classes or more."
        )
    with suppress(TypeError):  # labels that have no order stay as they came
        classes = classes.sort_values()
    targets = np.where(classes.get_indexer(labels)[:, None] == np.arange(len(classes)), 1.0, -1.0)
    return classes.to_numpy(), targets[:, 1:] if len(classes) == 2 else targets


def trial_weights(sample_weight: Any, n_trials: int) -> FloatArray:
    if sample_weight is None:
        return np.ones(n_trials)
    (weights, *others) = checked_weights(Series.read("sample_weight", np.asarray(sample_weight)))
    if others or len(weights) != n_trials:
        raise ValueError(f"sample_weight must hold one number for each of the {n_trials} trials.")
    return weights


def unwrapped(values: Any) -> Any:
    """An object that offers nothing but `__array__`, as that array."""
    return (
        np.asarray(values) if hasattr(values, "__array__") and not np.iterable(values) else values
    )
