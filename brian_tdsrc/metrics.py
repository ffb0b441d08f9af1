"""Scores for a prediction against the truth.

Each takes ``(truth, prediction)``, both of shape ``(n_samples,)`` or ``(n_samples, n_channels)``,
as arrays or as objects of pandas, Neo or pynapple. Named channels are matched by name, and the
prediction is converted to the units of the truth. If both have times and their lengths differ, the
times that they share are scored. Equally long series must have the same times, and plain arrays are
matched by position. Trials and channels are pooled as they are, so standardise channels of
different units first.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, mean_squared_error

from .arrays import FloatArray
from .checks import number
from .series import Series, read_for_comparison

__all__ = [
    "correlation",
    "mae",
    "mse",
    "nrmse",
    "nse",
    "rmse",
    "sae",
    "smape",
    "stays_on_attractor",
    "valid_time",
]


def mse(truth: Any, prediction: Any) -> float:
    """The mean squared error.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The mean over all samples and channels, in the truth's units squared.

    Examples
    --------
    >>> mse([1, 2], [1, 4])
    2.0
    """
    return float(mean_squared_error(*_pair(truth, prediction)))


def rmse(truth: Any, prediction: Any) -> float:
    """The root of the mean squared error.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The error over all samples and channels, in the truth's units.

    Examples
    --------
    >>> rmse([1, 2], [4, 5])
    3.0
    """
    return math.sqrt(mse(truth, prediction))


def nrmse(truth: Any, prediction: Any) -> float:
    """The root mean squared error, divided by the standard deviation of the truth.

    Predicting the truth's mean scores 1. A forecast with the right standard deviation that has lost
    track of the truth scores about 1.41.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The normalised error. With several channels, the divisor is the root of their mean variance.

    Examples
    --------
    >>> nrmse([1, 3], [2, 2])
    1.0
    """
    truth, prediction = _pair(truth, prediction)
    if not np.ptp(truth, axis=0).any():
        raise ValueError("truth is constant, so it has no spread to divide by. Use rmse.")
    return rmse(truth, prediction) / math.sqrt(truth.var(axis=0).mean())


def nse(truth: Any, prediction: Any) -> float:
    """The Nash-Sutcliffe efficiency, ``1 - nrmse ** 2``.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        A perfect prediction scores 1, and the truth's mean scores 0.

    Examples
    --------
    >>> nse([1, 3], [1.5, 2.5])
    0.75
    """
    return 1 - nrmse(truth, prediction) ** 2


def mae(truth: Any, prediction: Any) -> float:
    """The mean absolute error.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The mean over all samples and channels, in the truth's units.

    Examples
    --------
    >>> mae([1, 2], [2, 0])
    1.5
    """
    return float(mean_absolute_error(*_pair(truth, prediction)))


def sae(truth: Any, prediction: Any) -> float:
    """The sum of the absolute errors.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The sum over all samples and channels, in the truth's units.

    Examples
    --------
    >>> sae([1, 2], [2, 0])
    3.0
    """
    truth, prediction = _pair(truth, prediction)
    return float(np.abs(prediction - truth).sum())


def smape(truth: Any, prediction: Any) -> float:
    """The symmetric mean absolute percentage error, ``200 mean(|p - y| / (|p| + |y|))``.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        A percentage from 0 to 200. A zero that is predicted as zero counts as no error.

    Examples
    --------
    >>> smape([0, 1], [0, 3])
    50.0
    """
    truth, prediction = _pair(truth, prediction)
    size = np.abs(prediction) + np.abs(truth)
    return float(200 * np.mean(np.abs(prediction - truth) / np.where(size, size, 1)))


def correlation(truth: Any, prediction: Any) -> float:
    """The Pearson correlation of the prediction with the truth.

    Parameters
    ----------
    truth, prediction : array of shape (n_samples,) or (n_samples, n_channels)
        The true values and their estimates. Labelled series are matched by name, time and unit.

    Returns
    -------
    float
        The mean over the channels, from -1 to 1. A constant channel counts as 0.

    Examples
    --------
    >>> correlation([1, 3], [7, 5])
    -1.0
    """
    truth, prediction = _pair(truth, prediction)
    varies = (np.ptp(truth, axis=0) > 0) & (np.ptp(prediction, axis=0) > 0)
    covariance = np.mean((truth - truth.mean(axis=0)) * (prediction - prediction.mean(axis=0)), 0)
    spread = np.where(varies, truth.std(axis=0) * prediction.std(axis=0), np.inf)
    return float(np.mean(np.clip(covariance / spread, -1, 1)))


def valid_time(truth: Any, forecast: Any, scale: Any = None, threshold: float = 0.4) -> int:
    """How many steps a forecast stays close to the truth.

    The error at a step is the root mean square over channels, each in units of its `scale`.

    Parameters
    ----------
    truth, forecast : array of shape (n_steps,) or (n_steps, n_channels)
        The true values and their forecast, whose validity ends at any NaN or infinity.
    scale : float or array of shape (n_channels,), optional
        Each channel's standard deviation in the training data. By default, that of `truth`.
    threshold : float
        The largest error that is still valid.

    Returns
    -------
    int
        The steps before the error first exceeds `threshold`; `n_steps` if it never does.

    Examples
    --------
    >>> valid_time([0, 0, 0, 0], [0.1, 0.3, 0.5, 0.1], scale=1)
    2
    """
    true, forecast = _one_run(truth, forecast)
    truth = true.trials[0]
    scale = truth.std(axis=0) if scale is None else _scales(scale, true)
    if len(scale) not in (1, truth.shape[1]) or (scale <= 0).any():
        raise ValueError(
            f"scale must be one positive number, or one for each of the {truth.shape[1]} channels, "
            f"not {scale}. Pass the training data's standard deviation, without constant channels."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.sqrt(np.mean(((forecast - truth) / scale) ** 2, axis=1))
    valid = error <= number("threshold", threshold, 0, above=True)
    return len(valid) if valid.all() else int(valid.argmin())


def stays_on_attractor(truth: Any, forecast: Any, tolerance: float = 0.3) -> bool:
    """Whether a long forecast keeps the truth's standard deviation, and neither dies nor blows up.

    Parameters
    ----------
    truth, forecast : array of shape (n_steps,) or (n_steps, n_channels)
        The true values and their forecast, customarily of 1,000 steps.
    tolerance : float
        Over the last half, each channel's standard deviation must be within this fraction of the
        truth's.

    Returns
    -------
    bool
        True if every channel is within the tolerance and the forecast is finite throughout.

    Examples
    --------
    >>> stays_on_attractor([1, -1, 1, -1], [1, -1, 0, 0])
    False
    """
    true, forecast = _one_run(truth, forecast)
    truth = true.trials[0]
    with np.errstate(over="ignore", invalid="ignore"):
        wanted, found = (series[len(series) // 2 :].std(axis=0) for series in (truth, forecast))
    close = np.abs(found - wanted) <= number("tolerance", tolerance, 0) * wanted
    return bool(np.isfinite(forecast).all() and close.all())


def _pair(truth: Any, prediction: Any) -> tuple[FloatArray, FloatArray]:
    true = read_for_comparison("truth", truth)
    true, predicted = true.paired("prediction", read_for_comparison("prediction", prediction, true))
    return np.vstack(true.trials), np.vstack(predicted.trials)


def _one_run(truth: Any, forecast: Any) -> tuple[Series, FloatArray]:
    """The truth, and the rows of one forecast, which need not be finite."""
    true = read_for_comparison("truth", truth)
    whole = read_for_comparison("forecast", forecast, true, finite=False)
    true, run = true.paired("forecast", whole)
    if len(run.trials) > 1:
        raise ValueError("forecast holds several trials. Score one at a time.")
    kept, given = run.times[0], whole.times[0]
    if kept is not None and given is not None and not kept.equals(given[: len(kept)]):
        raise ValueError("truth must cover forecast from its first step on, without gaps.")
    return true, run.trials[0]


def _scales(scale: Any, truth: Series) -> FloatArray:
    """The scales in the truth's units. Those of ``frame.std()`` are put in its order too."""
    if isinstance(scale, pd.Series) and len(scale) > 1:
        return read_for_comparison("scale", scale.to_frame().T, truth).trials[0][0]
    column = replace(truth.layout, n_channels=1, names=None)
    return column.read("scale", np.ravel(scale)).trials[0][:, 0]
