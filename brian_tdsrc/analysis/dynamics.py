"""Whether a reservoir separates different inputs, and whether it forgets small differences."""

import copy
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import svdvals

from ..arrays import FloatArray
from ..checks import MAX_FEATURES, MAX_VALUES, number, random_generator, whole_number, within_limit
from ..reservoirs.base import Reservoir

_FITTING_SAMPLES = 1000


def ranks(
    reservoir: Any,
    *,
    n_inputs: int | None = None,
    length: int = 50,
    n_shared: int = 20,
    tolerance: float = 0.01,
    random_state: Any = None,
) -> pd.Series:
    """The kernel rank and the generalisation rank, after Legenstein and Maass (2007).

    The reservoir runs from rest on many random inputs, always with the same noise of its own. The
    kernel rank is the number of dimensions that its final features span. The generalisation rank
    is that number if the inputs end alike, so that only what should be forgotten differs. A useful
    reservoir has a high kernel rank and a low generalisation rank. In a chaotic one both are high.

    Parameters
    ----------
    reservoir : reservoir whose input is a signal
        If it is not fitted, a copy is. The input is uniform, with zero mean and unit variance.
    n_inputs : int, optional
        The number of random inputs, which bounds both ranks. By default twice the features.
    length : int
        The samples in each input.
    n_shared : int
        How many of the last samples are the same in all inputs, for the generalisation rank.
    tolerance : float
        A dimension counts if its singular value exceeds this share of the largest one for the
        kernel rank. The features are centred first.
    random_state : int, optional
        Fixes the input, and the reservoir too if that has no seed.

    Returns
    -------
    pandas.Series
        The two ranks, under the names ``kernel`` and ``generalisation``.

    Examples
    --------
    >>> from brian_tdsrc import ESN
    >>> ranks(ESN(20, spectral_radius=10), random_state=0).to_dict()
    {'kernel': 20, 'generalisation': 20}
    """
    whole_number("n_shared", n_shared, high=whole_number("length", length, low=2) - 1)
    number("tolerance", tolerance, 0, 1, above=True)
    reservoir = _fitted(reservoir, rng := random_generator(random_state))
    n_inputs = 2 * reservoir.n_outputs if n_inputs is None else n_inputs
    inputs = _uniform(rng, reservoir, whole_number("n_inputs", n_inputs, 2, MAX_FEATURES), length)
    alike = inputs.copy()
    alike[:, -n_shared:] = inputs[0, -n_shared:]
    states = [_last_features(reservoir, each, 1)[:, 0] for each in (inputs, alike)]
    spectra = np.array([svdvals(rows - rows.mean(axis=0)) for rows in states])
    rounding = 1e-12 * np.linalg.norm(states[0])
    counts = (spectra > max(tolerance * spectra[0, 0], rounding)).sum(axis=1)
    return pd.Series(counts, ["kernel", "generalisation"], name="rank")


def perturbation_growth(
    reservoir: Any,
    n_samples: int = 100,
    *,
    size: float = 0.01,
    n_trials: int = 20,
    random_state: Any = None,
) -> pd.Series:
    """How a small change of one input sample grows or fades in the features.

    Two runs get the same random input and the same noise, but for one sample after the reservoir
    has settled. Their distance is divided by the distance between runs on unrelated inputs. So it
    falls towards 0 in an ordered reservoir, and rises towards 1 in a chaotic one. While it is
    small, the slope of its logarithm estimates the largest Lyapunov exponent, per sample.

    Parameters
    ----------
    reservoir : reservoir whose input is a signal
        If it is not fitted, a copy is. The input is uniform, with zero mean and unit variance.
    n_samples : int
        How long to follow the perturbation.
    size : float
        What is added to the sample. If spike times are rounded to steps, too small a change moves
        no spike, and so looks like order.
    n_trials : int
        The distance is the mean over this many pairs of runs.
    random_state : int, optional
        Fixes the input, and the reservoir too if that has no seed.

    Returns
    -------
    pandas.Series of shape (n_samples,)
        The distance after each sample, from the perturbed one on.

    Examples
    --------
    >>> from brian_tdsrc import ESN
    >>> [perturbation_growth(ESN(spectral_radius=r), random_state=0)[99] > 0.1 for r in (0.5, 5)]
    [np.False_, np.True_]
    """
    whole_number("n_samples", n_samples)
    whole_number("n_trials", n_trials, low=2)
    number("size", size, 0, above=True)
    reservoir = _fitted(reservoir, rng := random_generator(random_state))
    inputs = _uniform(rng, reservoir, n_trials, reservoir.settling_samples + n_samples)
    changed = inputs.copy()
    changed[:, -n_samples] += size
    plain, perturbed = (_last_features(reservoir, each, n_samples) for each in (inputs, changed))
    if not (unrelated := np.linalg.norm(plain - np.roll(plain, 1, axis=0), axis=2).mean()):
        raise ValueError("The reservoir does not respond to its input. Make the input stronger.")
    distances = np.linalg.norm(perturbed - plain, axis=2).mean(axis=0) / unrelated
    return pd.Series(distances, name="distance").rename_axis("sample")


def _fitted(reservoir: Any, rng: np.random.Generator) -> Reservoir:
    if not isinstance(reservoir, Reservoir) or not reservoir.takes_signal:
        raise TypeError(
            f"reservoir must be a reservoir whose input is a signal, not {reservoir!r}. For a "
            'model, pass its reservoir_, and give from_brian input=(group, "variable").'
        )
    (own_rng,) = rng.spawn(1)  # so that the inputs do not depend on whether it was fitted
    if not reservoir.__sklearn_is_fitted__():
        reservoir = copy.copy(reservoir)
        if reservoir.random_state is None:
            reservoir.random_state = int(own_rng.integers(2**31))
        width = len(np.atleast_2d(np.asarray(getattr(reservoir, "input_weights", None))))
        reservoir.fit(math.sqrt(3) * own_rng.uniform(-1, 1, (_FITTING_SAMPLES, width)))
    return reservoir.fastest()


def _uniform(rng: np.random.Generator, reservoir: Reservoir, n: int, length: int) -> FloatArray:
    """Inputs ``[trial, sample, channel]`` of unit variance."""
    shape = n, length, reservoir.n_features_in_
    within_limit("input values", math.prod(shape), MAX_VALUES // 10, "Use fewer or shorter runs.")
    return math.sqrt(3) * rng.uniform(-1, 1, shape)


def _last_features(reservoir: Reservoir, inputs: FloatArray, n_samples: int) -> FloatArray:
    """``[trial, sample, feature]``, for runs from rest that all have the same noise."""
    size = len(inputs) * n_samples * reservoir.n_outputs
    within_limit("features", size, MAX_VALUES // 2, "Use fewer or shorter runs.")
    at_rest = reservoir.start()

    def run(k: int) -> FloatArray:
        features = at_rest.copy().run(inputs[k], record=["features"]).features
        assert features is not None
        return features[-n_samples:].copy()

    return np.array(reservoir.side_by_side(run, range(len(inputs))))
