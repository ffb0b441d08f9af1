"""How fast, how irregularly and how synchronously a population fires."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from brian2 import Quantity, ms
from scipy import sparse

from ..checks import MAX_VALUES, within_limit
from ..spiking.spikes import Spikes, is_one_recording, read_spikes, read_trials
from ..units import seconds

_LEAST_INTERVALS = 5  # fewer would make any cell look regular


def firing_statistics(spikes: Any, *, bin_size: Quantity = 10 * ms) -> pd.Series:
    """The rate, irregularity and synchrony of simulated or recorded spikes.

    Parameters
    ----------
    spikes : Recording, Spikes, anything that `Spikes.read` takes, or a list of them
        Trials and epochs are pooled, and no interval spans two of them.
    bin_size : Quantity
        The width of the time bins in which spikes are counted for `synchrony`.

    Returns
    -------
    pandas.Series
        ``rate`` is the mean over all cells, in Hz, and ``silent_share`` counts those that never
        fire. ``cv`` is the standard deviation of a cell's intervals over their mean, which is 0 for
        a clock and 1 for a Poisson process. It is the median over the cells that have at least five
        intervals. ``synchrony`` is the mean correlation between the counts of two cells, which is 0
        for independent cells and 1 for identical ones. Either is NaN if too few cells fire.

    Examples
    --------
    >>> from brian_tdsrc import Spikes
    >>> clocks = Spikes([0, 1] * 10, np.arange(10).repeat(2) * 50 * ms, duration=500 * ms)
    >>> firing_statistics(clocks).round(3).to_dict()
    {'rate': 20.0, 'silent_share': 0.0, 'cv': 0.0, 'synchrony': 1.0}
    """
    is_single = is_one_recording(spikes)
    trials = read_trials("spikes", read_spikes("spikes", spikes) if is_single else spikes)
    duration, n_cells = sum(trial.duration_ for trial in trials), trials[0].n_neurons
    if not duration or not n_cells:
        raise ValueError("spikes has no duration or no neurons. Give Spikes both.")
    counts = sum(np.bincount(trial.indices, minlength=n_cells) for trial in trials)
    return pd.Series(
        {
            "rate": np.mean(counts) / duration,
            "silent_share": np.mean(counts == 0),
            "cv": _median_cv(trials),
            "synchrony": _mean_correlation(trials, seconds("bin_size", bin_size)),
        }
    )


def _median_cv(trials: Sequence[Spikes]) -> float:
    times = [pd.Series(trial.times_, index=trial.indices) for trial in trials]
    intervals = pd.concat([each.groupby(level=0).diff() for each in times]).groupby(level=0)
    cvs = (intervals.std() / intervals.mean())[intervals.count() >= _LEAST_INTERVALS]
    return float(cvs.median())


def _mean_correlation(trials: Sequence[Spikes], width: float) -> float:
    n_bins = sum(int(trial.length(width)) for trial in trials)
    within_limit("bins", n_bins, MAX_VALUES // 10, "Raise bin_size.")
    if n_bins < 2:
        return math.nan
    counts = sparse.hstack([_counts(trial, width) for trial in trials], format="csr")
    variances = counts.power(2).sum(axis=1) / n_bins - (counts.sum(axis=1) / n_bins) ** 2
    if (n := len(varying := np.flatnonzero(variances > 0))) < 2:
        return math.nan
    # The variance of a sum of n standardised counts is n plus the correlations of all pairs.
    return float(((variances[varying] ** -0.5 @ counts[varying]).var() - n) / (n * (n - 1)))


def _counts(trial: Spikes, width: float) -> sparse.csr_array:
    """``[cell, bin]``, without a last bin that is not whole."""
    bins, n_bins = trial.positions(width).astype(np.int64), int(trial.length(width))
    kept = bins < n_bins
    places = trial.indices[kept], bins[kept]
    return sparse.csr_array((np.ones(kept.sum()), places), (trial.n_neurons, n_bins))
