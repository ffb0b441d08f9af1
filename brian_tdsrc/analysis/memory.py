"""How far back a model can recall a random input, and which functions of it."""

import math
from collections import Counter
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, eval_legendre
from sklearn.base import BaseEstimator, clone, is_regressor

from ..checks import MAX_FEATURES, MAX_VALUES, random_generator, whole_number, within_limit
from ..estimators.regressor import Regressor
from ..metrics import correlation
from ..readout.stack import stack
from ..reservoirs.base import Reservoir

_FALSE_FINDS = 1e-4  # the share of the functions whose capacity passes for real by chance


def memory_capacity(
    model: Any,
    max_delay: int = 40,
    *,
    n_train: int = 2000,
    n_test: int = 2000,
    random_state: Any = None,
) -> pd.Series:
    """Measure how well a model recalls its input after each delay.

    A copy of `model` learns to recall uniform, independent input from every delay at once. The
    capacity for a delay is the squared correlation of recall and truth on later, unseen input.
    Delay 0 counts, so a delay line that holds L samples has a capacity of L. Chance adds about
    ``1 / n_test`` for each delay.

    Parameters
    ----------
    model : Regressor, reservoir or DelayReadout
        A bare reservoir is read out linearly, with no lags and no window. A `DelayReadout` sees
        the input itself, and so is a plain delay line. A `Regressor` has no linear part here,
        unless it is given ``passthrough=True``, since that part would be a delay line too.
    max_delay : int
        The longest delay, in samples. Raise it if the last capacities are not near zero.
    n_train, n_test : int
        How many samples of input to fit on, and how many to score on.
    random_state : int, optional
        Fixes the input, and the model too if that has no seed.

    Returns
    -------
    pandas.Series of shape (max_delay + 1,)
        The capacity for each delay, from 0 to 1. Their sum is the memory capacity, in samples.

    Examples
    --------
    >>> from brian_tdsrc import DelayReadout
    >>> round(memory_capacity(DelayReadout(n_lags=7), random_state=0).sum())
    7
    """
    capacities = _capacities(model, max_delay, 1, n_train, n_test, random_state)
    return pd.Series(list(capacities.values()), name="capacity").rename_axis("delay")


def processing_capacity(
    model: Any,
    max_delay: int = 10,
    *,
    max_degree: int = 3,
    n_train: int = 4000,
    n_test: int = 4000,
    random_state: Any = None,
) -> pd.DataFrame:
    """The information processing capacity of Dambre et al. (2012), by degree and delay.

    As in `memory_capacity`, but the model learns every product of Legendre polynomials of its past
    inputs. These functions are orthogonal, so their capacities add up to at most the number of
    features. A capacity that chance could give, one under ``15 / n_test``, counts as zero.

    Parameters
    ----------
    model : Regressor, reservoir or DelayReadout
        What to measure, which is read out as in `memory_capacity`.
    max_delay : int
        The longest delay, in samples. Raise it if the last row is not near zero.
    max_degree : int
        The highest total degree of a product. Degree 1 is the linear memory.
    n_train, n_test : int
        How many samples of input to fit on, and how many to score on.
    random_state : int, optional
        Fixes the input, and the model too if that has no seed.

    Returns
    -------
    pandas.DataFrame of shape (max_delay + 1, max_degree)
        The summed capacity of the products that have this oldest delay and this degree. So
        ``.sum()`` gives the capacity for each degree.

    Examples
    --------
    >>> from brian_tdsrc import DelayReadout
    >>> squares = DelayReadout(n_lags=4, powers=[1, 2])
    >>> processing_capacity(squares, random_state=0).sum().round(1).tolist()
    [4.0, 4.0, 0.0]
    """
    whole_number("max_degree", max_degree, high=20)
    capacities = _capacities(model, max_delay, max_degree, n_train, n_test, random_state)
    table, chance = np.zeros((max_delay + 1, max_degree)), chdtri(1, _FALSE_FINDS) / n_test
    for delays, capacity in capacities.items():
        table[max(delays), len(delays) - 1] += capacity * (capacity > chance)
    degrees = pd.RangeIndex(1, max_degree + 1, name="degree")
    return pd.DataFrame(table, columns=degrees).rename_axis("delay")


def _capacities(
    model: Any, max_delay: int, max_degree: int, n_train: int, n_test: int, random_state: Any
) -> dict[tuple[int, ...], float]:
    """For each product, named by its delays. A delay that is there twice has the degree 2."""
    n_samples = whole_number("n_train", n_train, low=10) + whole_number("n_test", n_test, low=10)
    whole_number("max_delay", max_delay, low=0, high=min(n_train, MAX_FEATURES) // 2)
    size = n_samples * math.comb(max_delay + max_degree, max_degree)
    remedy = f"Lower max_delay, {'max_degree, ' * (max_degree > 1)}n_train or n_test."
    within_limit("values to recall", size, MAX_VALUES // 10, remedy)
    rng = random_generator(random_state)
    signal = rng.uniform(-1, 1, (n_samples, 1))
    past, model = stack(signal, range(max_delay + 1)), _recalling(model, int(rng.integers(2**31)))

    def product(delays: tuple[int, ...]) -> Any:
        return math.prod(eval_legendre(n, past[:, delay]) for delay, n in Counter(delays).items())

    capacities: dict[tuple[int, ...], float] = {}
    for degree in range(1, max_degree + 1):  # each needs a ridge penalty of its own
        products = list(combinations_with_replacement(range(max_delay + 1), degree))
        targets = np.column_stack([product(delays) for delays in products])
        recalled = model.fit(signal[:n_train], targets[:n_train]).predict(signal)
        pairs = zip(targets[n_train:].T, recalled.reshape(targets.shape)[n_train:].T, strict=True)
        capacities |= {d: correlation(*pair) ** 2 for d, pair in zip(products, pairs, strict=True)}
    return capacities


def _recalling(model: Any, seed: int) -> Any:
    if isinstance(model, Reservoir):
        model = Regressor(model, n_lags=1, powers=[1], window=1)
    if not isinstance(model, BaseEstimator) or not is_regressor(model):
        raise TypeError(
            f"model must be a Regressor, a reservoir or a DelayReadout, not {model!r}. For a "
            "Forecaster or a Classifier, pass a Regressor with the same arguments."
        )
    model = clone(model)
    if model.get_params().get("passthrough", False) is None:
        model.set_params(passthrough=False)
    if model.get_params().get("random_state", seed) is None:
        model.set_params(random_state=seed)
    return model
