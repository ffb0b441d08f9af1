"""The defaults on real series: python benchmarks/ordinary.py [PART ...]"""

import argparse
import warnings

import numpy as np
import real_series
from joblib import Parallel, delayed

from brian_tdsrc import Forecaster, SpikingReservoir, baselines, compare

SEEDS = range(5)
HORIZON, N_STARTS, MONTHS = 24, 30, 12


def errors(model, series) -> np.ndarray:
    """NRMSE on the last fifth: one step ahead, and over forecasts of 24 steps or all of it."""
    horizon = min(HORIZON, round(len(series) / 5))
    options = {"n_splits": 1, "test_fraction": 0.2, "n_starts": N_STARTS, "baselines": False}
    table = compare({"": model}, series, horizon=horizon, **options)
    return table[["nrmse_1", f"nrmse_{horizon}"]].to_numpy()[0]


def ratios(series, reservoir) -> np.ndarray:
    """Our errors over the better baseline's, as [seed, horizon]."""
    bar = np.minimum(errors(baselines.linear(), series), errors(baselines.persistence(), series))
    models = [Forecaster(reservoir, random_state=seed) for seed in SEEDS]
    return np.array([errors(model, series) for model in models]) / bar


def print_table(named_series: dict[str, np.ndarray], reservoir=None) -> None:
    results = np.array(Parallel(-1)(delayed(ratios)(x, reservoir) for x in named_series.values()))
    print("| Series | Samples | One step | 24 steps |\n| --- | --- | --- | --- |")
    rows = [(name, f"{len(x):,}") for name, x in named_series.items()] + [("Mean", "")]
    for (name, size), by_seed in zip(rows, [*results, results.mean(axis=0)], strict=True):
        cells = [f"{each.mean():.2f} ± {each.std(ddof=1):.2f}" for each in by_seed.T]
        print(f"| {name} | {size} | {' | '.join(cells)} |")


def scaled_errors(training: np.ndarray, truth: np.ndarray) -> list[float]:
    """The mean absolute scaled error of the seasonal naive forecast, and then of each seed."""
    forecasts = [np.resize(training[-MONTHS:], len(truth))]
    with warnings.catch_warnings(action="ignore"):  # a forecast that strays shows in its error
        forecasts += [Forecaster(random_state=s).fit(training).forecast(len(truth)) for s in SEEDS]
    scale = np.abs(training[MONTHS:] - training[:-MONTHS]).mean()
    return [np.abs(forecast - truth).mean() / scale for forecast in forecasts]


def m3() -> None:
    pairs = [(series["x"].astype(float), series["xx"]) for series in real_series.m3_monthly()]
    naive, *ours = np.mean(Parallel(-1)(delayed(scaled_errors)(*pair) for pair in pairs), axis=0)
    print(f"Mean MASE on {len(pairs):,} monthly series of M3: seasonal naive {naive:.3f}, ", end="")
    print(f"Forecaster() {np.mean(ours):.3f} ± {np.std(ours, ddof=1):.3f}")


PARTS = {
    "development": lambda: print_table(real_series.development()),
    "held-out": lambda: print_table(real_series.held_out()),
    "m3": m3,
    "latency": lambda: print_table(real_series.held_out(), SpikingReservoir.latency()),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for name in parser.parse_args().parts or PARTS:
        PARTS[name]()
