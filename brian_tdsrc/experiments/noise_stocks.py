"""The noisy echo state paper's table for closing prices. It does not name its stocks."""

from typing import Any

import numpy as np
import pandas as pd

from ..arrays import as_series
from . import noise
from .study import Result, Study

N_DAYS = 2520  # ten years of trading
N_TESTED = 100  # of each stock, so 2,000 points for 20 of them
MIN_DAYS = N_TESTED + 2 * noise.WASHOUT


def run(study: Study) -> Result:
    prices = study.prices
    if prices is None:
        from skfolio.datasets import load_sp500_dataset

        prices = checked(load_sp500_dataset())
    n_stocks = study.effort.max_samples // N_DAYS
    series = list(prices.to_numpy().T[:n_stocks])  # one step a row, whatever the dates
    result = noise.compare(study, series, N_TESTED, prices.columns[0])
    used = f"The last {len(prices):,} days of the first {len(series)} of {prices.shape[1]} stocks"
    return Result(result.figure, result.table, f"{used}\n{result.summary}", result.models)


def checked(prices: Any) -> pd.DataFrame:
    """The last ten years of `prices`, oldest first, if the comparison can be run on them."""
    table = pd.DataFrame(prices)
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex):
        table = table.sort_index()
    values = as_series("prices", table.iloc[-N_DAYS:])
    if len(values) < MIN_DAYS:
        raise ValueError(
            f"prices has {len(values)} rows. Pass at least {MIN_DAYS} days, one in each row."
        )
    if (flat := np.ptp(values[:-N_TESTED], axis=0) == 0).any():
        raise ValueError(f"The price of {table.columns[flat][0]!r} never changes. Leave it out.")
    return pd.DataFrame(values, columns=table.columns)
