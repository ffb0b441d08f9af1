"""Several forecasters on the same rolling-origin splits."""

import time
from collections.abc import Mapping
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .. import baselines as simple
from ..arrays import FloatArray
from ..checks import number, whole_number
from ..metrics import valid_time
from ..pipeline.scaler import Scaler
from ..progress import progress_bar
from ..series import Series
from .backtest import backtest

_LINEAR_LAGS = 30
_DEFAULT_HORIZON = 30


def compare(
    models: Mapping[str, Any],
    series: Any,
    *,
    horizon: int | None = None,
    n_splits: int = 3,
    test_fraction: float = 0.3,
    n_starts: int = 10,
    baselines: bool = True,
    by_split: bool = False,
) -> pd.DataFrame:
    """Score forecasters on samples later than any that they were fitted on.

    The end of the series is cut into `n_splits` blocks. For each, a copy of every model is fitted
    on all that comes before the block, and tested inside it. `plot.comparison` draws the table.

    Parameters
    ----------
    models : dict of name to model
        Each a `Forecaster`, an `Ensemble` of them, or a baseline. They are never changed.
    series : array of shape (n_samples,) or (n_samples, n_channels)
        The whole series, for training and testing.
    horizon : int, optional
        The steps in a forecast. By default 30, or a block if that is shorter.
    n_splits : int
        The number of test blocks.
    test_fraction : float
        The share of the series that the blocks cover together.
    n_starts : int
        How many forecasts start in each block, evenly spaced.
    baselines : bool
        Add "persistence" and "linear". The latter has 30 lags, or fewer on a short series.
    by_split : bool
        Return a row for each model and split, in place of each model's mean.

    Returns
    -------
    pandas.DataFrame
        ``nrmse_1`` is the one-step error on every sample, and ``nrmse_10`` (and so on) the error
        over the first 10 steps of the forecasts. Channels are standardised, and errors are divided
        by the spread of all the blocks together. ``valid_steps`` is the mean `metrics.valid_time`,
        at most `horizon`. ``fit_seconds`` includes any compiling.

    Examples
    --------
    >>> from brian_tdsrc import ESN, Forecaster, datasets
    >>> models = {"ESN": Forecaster(ESN(100), random_state=0)}
    >>> compare(models, datasets.lorenz(1000), horizon=10)["nrmse_10"].idxmin()
    'ESN'
    """
    values = Series.read("series", series).only_trial()
    edges = _block_edges(len(values), n_splits, test_fraction)
    shortest = int(np.diff(edges).min())
    horizon = min(_DEFAULT_HORIZON, shortest) if horizon is None else horizon
    if whole_number("horizon", horizon) > shortest:
        raise ValueError(
            f"horizon is {horizon:,}, but a test block has {shortest:,} samples. Lower horizon or "
            "n_splits, or raise test_fraction."
        )
    whole_number("n_starts", n_starts)
    if not np.ptp(values[edges[0] :], axis=0).any():
        raise ValueError("The tested end of series is constant. Raise test_fraction, or trim it.")
    models = _checked(models)
    if baselines:
        n_lags = int(np.clip(edges[0] // (5 * values.shape[1]), 1, _LINEAR_LAGS))
        added = {"persistence": simple.persistence(), "linear": simple.linear(n_lags)}
        models |= {name: model for name, model in added.items() if name not in models}
    if not models:
        raise ValueError("models is empty. Pass at least one, or baselines=True.")

    jobs = list(product(models, enumerate(pairwise(edges))))
    rows = {
        (name, split): _scores(models[name], values, block, edges[0], horizon, n_starts)
        for name, (split, block) in progress_bar(jobs, "Comparing")
    }
    index = pd.MultiIndex.from_tuples(list(rows), names=["model", "split"])
    table = pd.DataFrame(list(rows.values()), index)
    return table if by_split else table.groupby("model", sort=False).mean()


def _checked(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        raise TypeError('models must be a dict of names and models: {"mine": Forecaster()}.')
    for name, model in models.items():
        if not hasattr(model, "forecast") or isinstance(model, type):
            raise TypeError(f"models[{name!r}] must be a model like Forecaster(), not {model!r}.")
    return dict(models)


def _block_edges(n_samples: int, n_splits: int, test_fraction: float) -> list[int]:
    whole_number("n_splits", n_splits)
    n_tested = round(number("test_fraction", test_fraction, 0, 1, above=True) * n_samples)
    if n_tested < 2 * n_splits or n_samples - n_tested < 3:
        raise ValueError(
            f"series has {n_samples:,} samples, too few to train on some and test {n_tested:,} in "
            f"{n_splits:,} blocks. Pass more, or change n_splits or test_fraction."
        )
    return np.linspace(n_samples - n_tested, n_samples, n_splits + 1).round().astype(int).tolist()


def _scores(
    model: Any,
    series: FloatArray,
    block: tuple[int, int],
    first_tested: int,
    horizon: int,
    n_starts: int,
) -> dict[str, float]:
    first, stop = block
    began = time.perf_counter()
    model = clone(model).fit(series[:first])
    fit_seconds = time.perf_counter() - began

    scale = Scaler.of([series[:first]]).scale_
    spread = np.sqrt((series[first_tested:] / scale).var(axis=0).mean())
    options: dict[str, Any] = {"start": first, "refit": False}
    one_step = backtest(model, series[:stop], horizon=1, origins=None, **options) / scale
    ahead = backtest(model, series[:stop], horizon=horizon, origins=n_starts, **options) / scale
    errors = ahead.to_numpy().reshape(-1, horizon, len(scale))
    by_steps = {1: one_step.to_numpy()} | {n: errors[:, :n] for n in _horizons(horizon)}
    scores = {f"nrmse_{n}": np.sqrt(np.mean(e**2)) / spread for n, e in by_steps.items()}
    valid = [valid_time(np.zeros_like(each), each, scale=1) for each in errors]
    return scores | {"valid_steps": float(np.mean(valid)), "fit_seconds": fit_seconds}


def _horizons(horizon: int) -> list[int]:
    """3, 10, 30, 100 and so on, and then `horizon`."""
    ladder = [factor * 10**power for power in range(len(str(horizon))) for factor in (1, 3)]
    return [steps for steps in sorted({*ladder, horizon}) if 1 < steps <= horizon]
