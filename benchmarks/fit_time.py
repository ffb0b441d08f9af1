"""Time the automatic fit against another checkout: python benchmarks/fit_time.py OTHER_CHECKOUT"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

PROGRAM = """
import sys, time
from brian_tdsrc import Forecaster, datasets
series = getattr(datasets, sys.argv[1])(4000)
Forecaster(random_state=0).fit(series[:300])
began = time.perf_counter()
Forecaster(random_state=int(sys.argv[2])).fit(series)
print(time.perf_counter() - began)
"""


def seconds(checkout: Path, series: str, seed: int) -> float:
    command = [sys.executable, "-c", PROGRAM, series, str(seed)]
    settings = os.environ | {"PYTHONPATH": str(checkout)}
    return float(subprocess.check_output(command, cwd=checkout, env=settings))


if __name__ == "__main__":
    checkouts = Path(__file__).parents[1].resolve(), Path(sys.argv[1]).resolve()
    for series in ("lorenz", "mackey_glass"):
        times = np.array([[seconds(each, series, seed) for each in checkouts] for seed in range(5)])
        (ours, theirs), shares = np.median(times, axis=0), times[:, 0] / times[:, 1]
        spread = f"{np.median(shares):.2f} ({shares.min():.2f} to {shares.max():.2f})"
        print(f"| {series} | {ours:.2f} s | {theirs:.2f} s | {spread} |")
