"""How long the command takes to read a million rows, in a fresh process."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import print_header, readable

N_ROWS, REPEATS = 1_000_000, 3
READ = """
import sys, time
from brian_tdsrc.cli.reading import read_series

wall, imports = time.perf_counter(), time.process_time()
read_series(sys.argv[1])
print(time.perf_counter() - wall, time.process_time() - imports, imports)
"""
FILES = {
    "ISO dates and 3 columns": {},
    "3 columns of plain numbers": {"index": False},
    "Day-first dates and 3 columns with decimal commas": {
        "sep": ";",
        "decimal": ",",
        "date_format": "%d.%m.%Y %H:%M",
    },
}


def main() -> None:
    values = np.random.default_rng(0).normal(0, 100, (N_ROWS, 3)).round(4)
    table = pd.DataFrame(values, pd.date_range("2020", periods=N_ROWS, freq="min"), list("abc"))
    print_header("A million rows", "Wall time", "Processor time", "Imports before it")
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, options in FILES.items():
            table.rename_axis("time").to_csv(path, **options)
            command = [sys.executable, "-c", READ, path]
            runs = [subprocess.check_output(command, text=True).split() for _ in range(REPEATS)]
            times = np.median(np.array(runs, float), axis=0)
            print(f"| {name} | {' | '.join(map(readable, times))} |")


if __name__ == "__main__":
    main()
