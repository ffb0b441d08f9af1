"""The experiments of the TDSRC paper and of the noisy echo state paper, and some of our own."""

import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..checks import one_of
from ..reservoirs.spiking import ENGINES
from . import (
    ablations,
    ami,
    degraded_rates,
    delay_scales,
    force,
    lorenz,
    mackey_glass,
    memory,
    noise_logistic,
    noise_stocks,
    pulse,
)
from .models import settings_table
from .study import FULL, QUICK, Result, Study

__all__ = ["EXPERIMENTS", "reproduce"]

EXPERIMENTS: dict[str, Callable[[Study], Result]] = {
    "pulse": pulse.run,
    "lorenz": lorenz.run,
    "mackey-glass": mackey_glass.run,
    "memory": memory.run,
    "ami": ami.run,
    "ablations": ablations.run,
    "delay-scales": delay_scales.run,
    "degraded-rates": degraded_rates.run,
    "force": force.run,
    "noise-logistic": noise_logistic.run,
    "noise-stocks": noise_stocks.run,
}
_NO_PRICES = "Run 'pip install skfolio' for its 20 stocks, or pass your own with --prices FILE."


def reproduce(
    name: str,
    folder: str | os.PathLike[str],
    quick: bool = False,
    engine: str = "fused",
    prices: Any = None,
) -> None:
    """Run an experiment, write its figure and its tables, and print a summary.

    Parameters
    ----------
    name : str
        One of `EXPERIMENTS`, or "all".
    folder : path
        Gets ``NAME.png``, ``NAME.csv`` with the results of every seed, and ``NAME-settings.csv``
        with what the search chose. Earlier files of those names are replaced.
    quick : bool
        Use few seeds and short searches: enough to see the figure, but not to judge a claim.
    engine : "fused", "gpu", "runtime", "cpp_standalone" or "cuda_standalone"
        What runs each spiking network's training and test. Searches, and closed loops that are
        restarted, tampered with or learning, always run on "fused".
    prices : DataFrame or array of shape (n_days, n_stocks), optional
        Closing prices for "noise-stocks". By default, the 20 stocks that come with skfolio.

    Examples
    --------
    >>> reproduce("memory", "results", quick=True)  # doctest: +SKIP
    """
    names = [*EXPERIMENTS] if one_of("name", name, [*EXPERIMENTS, "all"]) == "all" else [name]
    effort = QUICK if one_of("quick", quick, [False, True]) else FULL
    one_of("engine", engine, ENGINES)
    if prices is not None:
        if "noise-stocks" not in names:
            raise ValueError(f"{name} uses no prices. Drop them, or run noise-stocks.")
        prices = noise_stocks.checked(prices)
    elif "noise-stocks" in names and not find_spec("skfolio"):
        if name != "all":
            raise ValueError(f"noise-stocks needs stock prices. {_NO_PRICES}")
        print(f"noise-stocks is skipped, for want of stock prices. {_NO_PRICES}\n", flush=True)
        names.remove("noise-stocks")
    Path(folder).mkdir(parents=True, exist_ok=True)

    study = Study(effort, engine, prices)
    for each in names:
        started = time.perf_counter()
        result = EXPERIMENTS[each](study)
        stem = Path(folder, each)
        result.figure.savefig(f"{stem}.png", dpi=100)
        result.table.to_csv(f"{stem}.csv", index=False)
        if result.models:
            settings_table(result.models).to_csv(f"{stem}-settings.csv", index=False)
        seconds = time.perf_counter() - started
        print(f"{each}: wrote {stem}.png and .csv in {seconds:.0f} s", flush=True)
        print(result.summary, end="\n\n", flush=True)
