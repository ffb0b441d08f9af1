"""Score the default `Decoder` beside classic decoders, and time it on an hour of 500 units.

Each score is R squared of the pooled estimates for five contiguous folds, as a mean over channels.
Run ``python benchmarks/decoding.py`` for everything, or name some of the tasks below, or "size".
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files

import numpy as np
import pandas as pd
import populations
from brian2 import second, us
from classic_decoders import N_FOLDS, Data, bayes, kalman, tuned, wiener
from sklearn.metrics import r2_score

from brian_tdsrc import Decoder, Spikes, datasets


def grasshopper(number):
    """An auditory receptor and the sound's envelope, in means over each millisecond."""
    folder = files("nitime") / "data"
    times = np.loadtxt(folder / f"grasshopper_spike_times{number}.txt")
    sound = np.loadtxt(folder / f"grasshopper_stimulus{number}.txt").reshape(-1, 20, 2).mean(axis=1)
    spikes = Spikes.read([times], unit=us, duration=10 * second)
    return spikes, pd.DataFrame(sound[:, 1], sound[:, 0] * 1e-6)


# For each task: the data or a function of the seed, the look-ahead in seconds, and the rivals.
TASKS = {
    "hippocampus": (datasets.hippocampus(), 0, [wiener, kalman, bayes]),
    "grasshopper1": (grasshopper(1), 0.02, [wiener]),
    "grasshopper2": (grasshopper(2), 0.02, [wiener]),
    "motor": (populations.motor, 0, [wiener, kalman]),
    "track": (populations.track, 0, [wiener, kalman, bayes]),
    "sensory": (populations.sensory, 0.02, [wiener]),
}


def decoded(spikes, target, data, seed):
    """Each fold's estimates, from a fit in which that fold's target is missing."""
    estimates, decoder = [], Decoder(lookahead=data.lookahead * second, random_state=seed)
    for k in range(N_FOLDS):
        training = target.copy()
        training.loc[data.folds == k] = np.nan
        estimates.append(decoder.fit(spikes, training).predict(spikes, at=target[data.folds == k]))
    return pd.concat(estimates)


def compare(name):
    """Real data get five seeds of the decoder, and simulations three that are new to it."""
    source, lookahead, rivals = TASKS[name]
    simulated, scores = callable(source), {}
    for seed in range(100, 103) if simulated else range(5):
        spikes, target = source(seed) if simulated else source
        data = Data(spikes, target, lookahead)
        estimates = {"Decoder": decoded(spikes, target, data, seed)}
        if simulated or not scores:
            estimates |= {rival.__name__: tuned(rival, data) for rival in rivals}
        for method, values in estimates.items():
            scores.setdefault(method, []).append(r2_score(data.y, values))
    for method, values in scores.items():
        print(f"{name:13}{method:8} {np.mean(values):.3f}  {np.round(values, 4)}", flush=True)


def fit_large(minutes):
    spikes, target = populations.motor(100, 500, 60 * minutes, mean_rate=5)
    wall, cpu = time.perf_counter(), time.process_time()
    Decoder(random_state=0).fit(spikes, target)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # in kB on Linux
    print(f"{minutes} min, {spikes}: {wall:.0f} s, {cpu:.0f} CPU s, {peak:.2f} GB", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*TASKS, "size"]:
        if name != "size":
            compare(name)
            continue
        for minutes in 15, 30, 60, 120:
            with ProcessPoolExecutor(1) as pool:  # so that each has its own peak of memory
                pool.submit(fit_large, minutes).result()
