"""An open question of the TDSRC paper: what do quantised or noisy rates do to the closed loop?

The readout is fitted on rates that are degraded in the same way, as it would be on real hardware.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import FloatArray
from ..readout.stack import raise_to
from ..readout.weights import ReadoutWeights
from . import chaos, drawing
from .closed_loop import LORENZ, MACKEY_GLASS, N_STEPS, Bench, System, features_of, valid_steps
from .study import Result, Study, summarised

BITS = (4, 6, 8, 12)
NOISE_HZ = (0.01, 0.1, 1.0, 10.0)
# Our default model follows Mackey-Glass for so long that stepping it by hand would take minutes.
MODELS = {LORENZ: ["TDSRC", "Improved"], MACKEY_GLASS: ["TDSRC"]}
_PIECE = 10

Degrade = Callable[[FloatArray], FloatArray]


def run(study: Study) -> Result:
    figure, panels = drawing.figure("AB;CD", (10, 6.5))
    tables = []
    for system, keys in zip(MODELS, ("AB", "CD"), strict=True):
        tables.append(table := degraded(study, system).assign(system=system.name))
        exact = table[table["bits"].isna() & table["noise_hz"].isna()]
        for key, x, label, scale in [
            (keys[0], "bits", "Bits of each rate", "linear"),
            (keys[1], "noise_hz", "Noise on each rate (Hz)", "log"),
        ]:
            ax = panels[key]
            for name, level in exact.groupby("model")["valid_steps"].median().items():
                ax.axhline(level, lw=0.8, label=f"{name}, exact", **drawing.line_look(name))
            drawing.curves(ax, table, x, "valid_steps", "model")
            ax.set(xlabel=label, xscale=scale, ylabel=chaos.VALID_TIME, ylim=(0, None))
            drawing.legend_on_top(ax)
            drawing.title(ax, f"{key}  {system.name}")
    table = pd.concat(tables)
    summary = summarised(table.dropna(subset="bits"), ["system", "model", "bits"], ["valid_steps"])
    return Result(figure, table, summary)


def degraded(study: Study, system: System) -> pd.DataFrame:
    """Valid times with exact rates, with each of `BITS`, and with each of `NOISE_HZ`."""
    arms, n_starts = chaos.arms_of(study, system), study.effort.n_starts

    def simulate(model: str, seed: int) -> Callable[..., Any]:
        return partial(score, Bench(system, arms[model], seed, n_starts), seed)

    readouts = [{}, {"bits": BITS}, {"noise_hz": NOISE_HZ}]
    return study.sweep(simulate, {"model": MODELS[system]}, chaos.N_OWN_SEEDS, readouts)


def score(bench: Bench, seed: int, bits: int = 0, noise_hz: float = 0.0) -> dict[str, Any]:
    """The mean valid time when the readout sees only degraded rates."""
    rng, highest = np.random.default_rng(seed), bench.features.max()

    def degrade(rates: FloatArray) -> FloatArray:
        if bits:
            return quantised(rates, bits, highest)
        return rates + rng.normal(0, noise_hz, rates.shape)

    readout = bench.readout(degrade(bench.features))
    valid_times = [
        valid_steps(bench.system.truth(origin), degraded_loop(bench, origin, readout, degrade))
        for origin in bench.starts
    ]
    return {"valid_steps": np.mean(valid_times)}


def quantised(rates: FloatArray, bits: int, highest: float) -> FloatArray:
    """Rates rounded to ``2 ** bits`` even levels, from zero to `highest`."""
    level = highest / (2**bits - 1)
    return np.rint(np.minimum(rates, highest) / level) * level


def degraded_loop(
    bench: Bench, origin: int, readout: ReadoutWeights, degrade: Degrade
) -> Iterator[FloatArray]:
    """The closed loop, a sample at a time, so that the rates can be changed on their way."""
    matrix, memory = readout.matrix(), int(readout.delays[-1]) + 1
    simulation = bench.starts[origin].copy()
    latest = deque(degrade(bench.true_features[origin - memory : origin][::-1]), maxlen=memory)
    for _ in range(N_STEPS // _PIECE):
        piece = np.empty((_PIECE, len(readout.intercept)))
        for row in piece:
            stacked = raise_to(
                np.array([latest[delay] for delay in readout.delays]), readout.powers
            )
            output = readout.intercept + stacked.ravel() @ matrix
            row[:] = output.clip(bench.limits.low, bench.limits.high)
            latest.appendleft(degrade(features_of(simulation, row[None]))[0])
        yield piece
