"""Average mutual information between a series and its own past: a guide to the lag step."""

from typing import Any

import numpy as np

from ..arrays import FloatArray, as_series
from ..checks import whole_number


def average_mutual_information(series: Any, max_lag: int = 50, *, n_bins: int = 32) -> FloatArray:
    """Measure how much a sample tells about a later one, for each lag between them.

    Parameters
    ----------
    series : array of shape (n_samples,) or (n_samples, n_channels)
        The series, whose channels are measured one by one and averaged.
    max_lag : int
        The longest lag, in samples.
    n_bins : int
        The number of histogram bins, which divide each channel's range equally.

    Returns
    -------
    array of shape (max_lag + 1,)
        The mutual information at each lag, in nats. Entry 0 is the entropy.

    Examples
    --------
    >>> average_mutual_information([0, 1] * 50, max_lag=2).round(2).tolist()
    [0.69, 0.69, 0.69]
    """
    series = as_series("series", series)
    whole_number("max_lag", max_lag, low=0, high=len(series) - 1)
    whole_number("n_bins", n_bins, low=2, high=4096)
    information = np.zeros(max_lag + 1)
    for channel in series.T:
        bins = np.digitize(channel, np.linspace(channel.min(), channel.max(), n_bins + 1)[1:-1])
        for lag in range(max_lag + 1):
            pairs = bins[: len(bins) - lag] * n_bins + bins[lag:]
            joint = np.bincount(pairs, minlength=n_bins**2).reshape(n_bins, n_bins) / len(pairs)
            marginals = _entropy(joint.sum(axis=0)) + _entropy(joint.sum(axis=1))
            information[lag] += marginals - _entropy(joint)
    return information.clip(min=0) / series.shape[1]


def first_minimum(information: Any) -> int:
    """Find the first minimum of the average mutual information, a usual choice of lag step.

    Parameters
    ----------
    information : array of shape (max_lag + 1,)
        A result of `average_mutual_information`.

    Returns
    -------
    int
        The first lag at which it stops falling, or the last lag if it never does.
    """
    curve = as_series("information", information)[:, 0]
    rises = np.flatnonzero(np.diff(curve[1:]) >= 0)
    return int(rises[0]) + 1 if len(rises) else len(curve) - 1


def _entropy(probabilities: FloatArray) -> float:
    occupied = probabilities[probabilities > 0]
    return float(-occupied @ np.log(occupied))
