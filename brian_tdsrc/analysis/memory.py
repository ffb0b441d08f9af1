"""How far back a model can recall a random input."""

from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor

from ..checks import MAX_FEATURES, MAX_VALUES, random_generator, whole_number, within_limit
from ..estimators.regressor import Regressor
from ..metrics import correlation
from ..readout.stack import stack
from ..reservoirs.base import Reservoir


def memory_capacity(
    model: Any,
    max_delay: int = 40,
    *,
    n_train: int = 2000,
    n_test: int = 2000,
    random_state: Any = None,
) -> pd.Series:
    """The capacity for each delay. Their sum is the memory capacity, in samples.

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
        In samples. Raise it if the last capacities are not near zero.
    n_train, n_test : int
    random_state : int, optional
        Fixes the input, and the model too if that has no seed.

    Returns
    -------
    pandas.Series of shape (max_delay + 1,)

    Examples
    --------
    >>> from brian_tdsrc import DelayReadout
    >>> round(memory_capacity(DelayReadout(n_lags=7), random_state=0).sum())
    7
    """
    n_samples = whole_number("n_train", n_train, low=10) + whole_number("n_test", n_test, low=10)
    whole_number("max_delay", max_delay, low=0, high=min(n_train, MAX_FEATURES) // 2)
    remedy = "Lower max_delay, n_train or n_test."
    within_limit("delayed inputs", n_samples * (max_delay + 1), MAX_VALUES // 10, remedy)
    rng = random_generator(random_state)
    signal = rng.uniform(-1, 1, (n_samples, 1))
    past = stack(signal, range(max_delay + 1))
    model = _recalling(model, int(rng.integers(2**31))).fit(signal[:n_train], past[:n_train])
    recalled = model.predict(signal).reshape(past.shape)
    pairs = zip(past[n_train:].T, recalled[n_train:].T, strict=True)
    capacities = [correlation(*pair) ** 2 for pair in pairs]
    return pd.Series(capacities, name="capacity").rename_axis("delay")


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
