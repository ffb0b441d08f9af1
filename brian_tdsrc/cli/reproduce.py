"""The ``reproduce`` subcommand."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from .reading import read_series


def run(options: Namespace) -> None:
    prices = _read_prices(options.prices, options.output) if options.prices else None
    # Imported late, so that a mistake in the file is reported at once.
    from ..experiments import reproduce

    reproduce(options.name, options.output, options.quick, options.engine, prices)


def _read_prices(path: Path, output: Path) -> pd.DataFrame:
    """One row for each trading day, oldest first. Such days are not evenly spaced."""
    if not path.is_file():
        raise ValueError(f"--prices {path} is not a file.")
    if path.resolve() == (output / "noise-stocks.csv").resolve():
        raise ValueError(f"The results would overwrite --prices {path}. Choose another --output.")
    return read_series(str(path), ignore_times=True)[0]
