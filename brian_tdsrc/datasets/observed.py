"""Measured series that ship with the package."""

from __future__ import annotations  # help() must not look for what only type checkers import

from importlib.resources import files
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from ..spiking.spikes import Spikes


def sunspots() -> pd.Series:
    """Monthly mean sunspot numbers, from January 1749 to December 2008.

    The record is from NOAA's National Geophysical Data Center, as distributed by statsmodels,
    and is in the public domain.

    Returns
    -------
    pandas.Series of shape (3120,)
        Indexed by the first day of each month.

    Examples
    --------
    >>> float(sunspots()["1749-02-01"])
    62.6
    """
    import pandas as pd

    with files(__package__).joinpath("sunspots_monthly.csv").open("rb") as file:
        table = pd.read_csv(file, index_col="month", parse_dates=True, date_format="%Y-%m")
    table.index = pd.DatetimeIndex(table.index, freq="MS")
    return table["sunspots"]


def hippocampus() -> tuple[Spikes, pd.DataFrame]:
    """31 units from the hippocampus of a rat that runs on a linear track for 950 s.

    The recording is from the example data of the nelpy project (copyright 2017 nelpy), under the
    MIT licence, whose text ships beside it as ``hippocampus.LICENSE``.

    Returns
    -------
    spikes : Spikes
        The spikes of all units, on the same clock as `position`.
    position : pandas.DataFrame of shape (9500, 2)
        The columns "x" and "y", in camera pixels, every 0.1 s. The index is the time in seconds.

    Examples
    --------
    >>> hippocampus()[0]
    <Spikes: 14,560 of 31 neurons, from 4430 s to 5380 s>
    """
    import numpy as np
    import pandas as pd

    from ..spiking.spikes import spikes_in_seconds

    with files(__package__).joinpath("hippocampus.npz").open("rb") as file, np.load(file) as data:
        spikes = spikes_in_seconds(data["unit"], data["spike_time"], 31, 4430.0, 5380.0)
        times = pd.Index(data["time"], name="time")
        return spikes, pd.DataFrame(data["position"].astype(float), times, ["x", "y"])
