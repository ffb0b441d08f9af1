"""False alarms and missed faults on simulated drifting sensors.

python benchmarks/alarms.py              # about ten minutes
python benchmarks/alarms.py recurrent    # whether to change the recurrent weights too
"""

import copy
import sys
from dataclasses import replace

import numpy as np
from sensors import sensors
from timing import print_header

from brian_tdsrc import ESN, AnomalyDetector, Forecaster, RollingScale

SEEDS, N_NORMAL, N_WATCHED = range(5), 40_000, 1_000_000
FAULT_SIZE, IN_TIME = 5, 5  # noise deviations, and samples
ROLLING = {"input_stages": [RollingScale(1000)]}
VARIANTS = {
    "`RollingScale(1000)`": (ROLLING, {}),
    "No input stage": ({}, {}),
    "`RollingScale(1000)`, intercept only": (ROLLING, {"slow_memory": None}),
    "`RollingScale(1000)`, no learning": (ROLLING, {"slow_memory": None, "fast_memory": None}),
}
BLOCK, RISE, IN_A_ROW = 100, 1.15, 10


def forecaster(seed: int, **more) -> Forecaster:
    return Forecaster(ESN(256, connectivity=0.02), random_state=seed, **more)


def spread(values, digits: int) -> str:
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def with_faults(readings, deviations, rng):
    """Every 1,000 samples one channel is off, in turn for 20 samples and for one."""
    faulty, onsets = readings.copy(), np.arange(2000, len(readings), 1000)
    for k, onset in enumerate(onsets):
        channel, size = rng.integers(readings.shape[1]), rng.choice([-FAULT_SIZE, FAULT_SIZE])
        faulty[onset : onset + (1 if k % 2 else 20), channel] += size * deviations[onset, channel]
    return faulty, onsets


def detection() -> None:
    results = {name: [] for name in VARIANTS}
    for seed in SEEDS:
        readings, deviations = sensors(N_NORMAL + N_WATCHED, seed)
        normal, clean = readings[:N_NORMAL], readings[N_NORMAL:]
        faulty, onsets = with_faults(clean, deviations[N_NORMAL:], np.random.default_rng(seed))
        for name, (stages, memories) in VARIANTS.items():
            detector = AnomalyDetector(forecaster(seed, **stages), **memories).fit(normal)
            flagged = detector.predict(faulty)[onsets[:, None] + np.arange(IN_TIME)].any(axis=1)
            shares = detector.predict(clean).mean(), flagged[::2].mean(), flagged[1::2].mean()
            results[name].append(100 * np.array(shares))
    print_header("Detector", "False alarms (%)", "Lasting faults flagged (%)", "Single samples (%)")
    for name, rows in results.items():
        print(f"| {name} | {' | '.join(map(spread, np.transpose(rows), [3, 1, 1], strict=True))} |")


def at_random(weights, *_, rng):
    return rng.normal(size=weights.nnz)


def down_the_gradient(weights, watch, features, residuals, rng):
    """The direction in which the latest errors fall, through one step of the network."""
    readout = watch.running.pipeline.predictor.readout.matrix().T
    errors = residuals[2:] / watch.expected[1]
    drives = (
        errors @ (readout + watch.drift.weights / watch.rule.spread) * (1 - features[1:-1] ** 2)
    )
    return (features[:-2].T @ drives)[weights.row, weights.col]


def watched(detector, readings, direction, size: float, rng):
    """The residuals, the alarms and the number of changes, each by `size` of the weights' norm.

    A change follows ten blocks in a row whose error is 15% above that in fitting.
    """
    watch, found, blocks, n_high, n_changes = detector.stream().watch, [], [], 0, 0
    usual = np.linalg.norm(detector.drift_.deviation[0])
    for start in range(0, len(readings), BLOCK):
        ((findings, features),) = watch.blocks(readings[start : start + BLOCK])
        found.append(findings)
        blocks = [*blocks[1 - IN_A_ROW :], (features, findings.residuals[:, 0])]
        n_high = (n_high + 1) * (np.linalg.norm(blocks[-1][1]) / BLOCK**0.5 > RISE * usual)
        if direction and n_high == IN_A_ROW:
            features, residuals = map(np.vstack, zip(*blocks, strict=True))
            pipeline = watch.running.pipeline
            esn = copy.copy(pipeline.reservoir)
            esn.weights_ = weights = esn.weights_.tocoo(copy=True)
            change = direction(weights, watch, features, residuals, rng=rng)
            weights.data += size * np.linalg.norm(weights.data) * change / np.linalg.norm(change)
            weights.data *= esn.spectral_radius / np.abs(np.linalg.eigvals(weights.toarray())).max()
            watch.running = replace(pipeline, reservoir=esn).resume(watch.running.state())
            n_high, n_changes = 0, n_changes + 1
    residuals = np.vstack([findings.residuals[:, 0] for findings in found])
    scores = np.concatenate([findings.scores for findings in found])
    return residuals, scores > detector.threshold_, n_changes


def recurrent() -> None:
    """On the reservoir alone, where its weights matter most, with 3 seeds of 100,000 samples."""
    changes = {"None": (None, 0.0)}
    for size in (0.001, 0.01):
        changes[f"Random, {size:.1%}"] = at_random, size
        changes[f"Gradient, {size:.1%}"] = down_the_gradient, size
    columns = "Changes", "Error against no change", "False alarms (%)"
    print_header("Drift", "Change of the recurrent weights", *columns)
    for drift in (1, 4):
        results = {name: [] for name in changes}
        for seed in SEEDS[:3]:
            readings, _ = sensors(N_NORMAL + 100_000, seed, drift=drift)
            rng = np.random.default_rng(0)
            model = forecaster(seed, passthrough=False, **ROLLING)
            detector = AnomalyDetector(model).fit(readings[:N_NORMAL])
            for name, change in changes.items():
                residuals, alarms, count = watched(detector, readings[N_NORMAL:], *change, rng)
                results[name].append([count, np.linalg.norm(residuals), 100 * alarms.mean()])
        for name, rows in results.items():
            counts, errors, rates = np.transpose(rows)
            relative = errors / np.transpose(results["None"])[1]
            cells = " | ".join(map(spread, [counts, relative, rates], [0, 4, 3], strict=True))
            print(f"| {drift} | {name} | {cells} |")


if __name__ == "__main__":
    recurrent() if sys.argv[1:] == ["recurrent"] else detection()
