"""How long the command takes to read a million rows, in a fresh process with its imports."""

import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import print_header, readable, seconds

N_ROWS, REPEATS = 1_000_000, 3
READ = "import sys; from brian_tdsrc.cli.reading import read_series; read_series(sys.argv[1])"
FILES = {
    "ISO dates and 3 columns": {},
    "3 columns of plain numbers": {"index": False},
    "Day-first dates and 3 columns with decimal commas": {
        "sep": ";",
        "decimal": ",",
        "date_format": "%d.%m.%Y %H:%M",
    },
}


def wall_and_processor_time(path: Path) -> tuple[float, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = seconds(partial(subprocess.run, [sys.executable, "-c", READ, path], check=True))
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    values = np.random.default_rng(0).normal(0, 100, (N_ROWS, 3)).round(4)
    table = pd.DataFrame(values, pd.date_range("2020", periods=N_ROWS, freq="min"), list("abc"))
    print_header("A million rows", "Wall time", "Processor time")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, options in FILES.items():
            table.rename_axis("time").to_csv(path, **options)
            times = np.median([wall_and_processor_time(path) for _ in range(REPEATS)], axis=0)
            print(f"| {name} | {' | '.join(map(readable, times))} |")


if __name__ == "__main__":
    main()
