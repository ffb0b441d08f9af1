"""Guesses at the length of a series' season."""

import numpy as np
from scipy import fft

from ..arrays import FloatArray

LONGEST = 500
_LEAST_CYCLES = 3
_NEIGHBOURS = 8  # frequencies on each side, against which a peak of the spectrum must stand out
_OVERSAMPLING = 32


def likely_seasons(series: FloatArray) -> list[int]:
    """Up to two lengths, in samples: that of a sharp pattern, and that of a smooth one."""
    changes = np.diff(series, axis=0)
    longest = min(len(changes) // _LEAST_CYCLES, LONGEST)
    if longest < 2:
        return []
    guesses = {_sharp_season(changes, longest), _smooth_season(series)}
    return sorted(season for season in guesses if 2 <= season <= longest)


def _sharp_season(changes: FloatArray, longest: int) -> int:
    """The lag at which the changes repeat best, or 0 if that could be chance."""
    power = np.abs(fft.rfft(changes - changes.mean(axis=0), 2 * len(changes), axis=0)) ** 2
    covariance = fft.irfft(power, axis=0)[: longest + 2]
    correlation = (covariance / (covariance[0] + 1e-300)).mean(axis=1)
    lags = np.arange(2, longest + 1)
    is_peak = correlation[lags] > np.maximum(*correlation[[lags - 1, lags + 1]])
    heights = correlation[lags] * is_peak
    by_chance = np.sqrt(2 * np.log(longest) / len(changes))  # the highest of that many, in noise
    return int(lags[heights.argmax()]) if heights.max() > by_chance else 0


def _smooth_season(series: FloatArray) -> int:
    """The period of the strongest line in the spectrum, which noise may hide from the changes."""
    time = np.linspace(-1, 1, len(series))[:, None]
    rest = series - series.mean(axis=0) - time * (time.T @ series) / np.sum(time**2)
    tapered = rest[:, :8] * np.hanning(len(rest))[:, None]
    power = np.abs(fft.rfft(tapered, _OVERSAMPLING * len(rest), axis=0)) ** 2
    power = (power / (power.sum(axis=0) + 1e-300)).mean(axis=1)
    first = (_LEAST_CYCLES - 1) * _OVERSAMPLING
    peak = first + int(power[first:].argmax())
    around = peak + _OVERSAMPLING * np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    background = np.median(power[around[(around > 0) & (around < len(power))]])
    is_line = peak > first and power[peak] > 5 * np.log(len(series)) * background
    return round(_OVERSAMPLING * len(series) / peak) if is_line else 0
