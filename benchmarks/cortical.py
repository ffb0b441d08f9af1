"""How `SpikingReservoir.cortical` fires, and how much of its memory it owes to its synapses.

Each network is fitted on one white noise and measured on another, and is also fitted and measured
with no input. The preset was designed on other seeds. Run: ``python benchmarks/cortical.py``, or
add the sizes that you want.
"""

import sys

import numpy as np
import pandas as pd
from brian2 import Hz, nS, second

from brian_tdsrc import SpikingReservoir, analysis, sweep

SEEDS = range(10, 15)
RATES = {
    200: [2, 5, 10, 20],
    400: [2, 5, 10, 20],
    1000: [10],
    4000: [2, 10],
}  # in Hz, for each size
PLASTIC_SIZE = 400
N_FITTING, N_FRESH = 2000, 6000
N_RECORDED = 300  # samples in which every potential is kept at every step


def measure(n_neurons, plasticity, target, seed):
    options = {"target_rate": target * Hz, "plasticity": plasticity, "random_state": seed}
    network = SpikingReservoir.cortical(n_neurons, **options)
    uncoupled = SpikingReservoir.cortical(n_neurons, coupling=0 * nS, **options)
    fitting, fresh = map(np.random.default_rng(seed).standard_normal, (N_FITTING, N_FRESH))

    alone = analysis.firing_statistics(network.simulate(duration=20 * second, random_state=1))
    driven = analysis.firing_statistics(network.fit(fitting).simulate(fresh, random_state=1))
    row = {
        "rate_error": abs(driven["rate"] / target - 1),
        "cv": driven["cv"],
        "lowest_mv": 1e3 * network.simulate(fresh[:N_RECORDED], "v").variables["v"].min(),
        "alone_rate_error": abs(alone["rate"] / target - 1),
        "alone_cv": alone["cv"],
        "alone_synchrony": alone["synchrony"],
    }
    memory, without = (
        analysis.memory_capacity(each, random_state=seed).sum() for each in (network, uncoupled)
    )
    return row | {"memory": memory, "uncoupled": without, "ratio": memory / without}


def main(sizes):
    for size in sizes:
        grid = {"n_neurons": size, "plasticity": False, "target": RATES.get(size, [10])}
        plastic = [grid | {"plasticity": True, "target": 10}] if size == PLASTIC_SIZE else []
        table = sweep(measure, [grid, *plastic], seeds=SEEDS, n_jobs=1)
        assert table["error"].isna().all()
        groups = table.drop(columns=["seed", "error"]).groupby(list(grid))
        summary = pd.concat({name: groups.agg(name) for name in ("min", "mean", "max")})
        print(summary.round(3).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or RATES)
