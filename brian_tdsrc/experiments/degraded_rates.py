"""An open question of the TDSRC paper: what do quantised or noisy rates do to the closed loop?

The readout is fitted on rates that are degraded in the same way, as it would be on real hardware.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import FloatArray
from ..engines.simulation import Simulation
from ..estimators.forecaster import Forecaster
from ..pipeline.limits import widened
from ..readout.stack import stack
from ..readout.weights import ReadoutWeights
from . import chaos, drawing
from .closed_loop import LORENZ, MACKEY_GLASS, VALID_ERROR, WASHOUT, System, origins
from .models import seeded
from .study import Result, Study, summarised

BITS = (4, 6, 8, 12)
NOISE_HZ = (0.01, 0.1, 1.0, 10.0)
# Our default model follows Mackey-Glass for so long that stepping it by hand would take minutes.
MODELS = {LORENZ: ["TDSRC", "Improved"], MACKEY_GLASS: ["TDSRC"]}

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
    tuned = study.shared(chaos.tuned_models, system)
    simulate = partial(scorer, system, study.effort.n_starts)
    models = {name: tuned[name] for name in MODELS[system]}
    readouts = [{}, {"bits": BITS}, {"noise_hz": NOISE_HZ}]
    return study.sweep(simulate, models, chaos.N_OWN_SEEDS, readouts)


def scorer(system: System, n_starts: int, model: Forecaster, seed: int) -> Callable[..., Any]:
    """A function that gives the mean valid time when the readout sees only degraded rates."""
    model = seeded(model, seed, "fused").fit(system.training)  # a Brian network cannot be stepped
    settings, training = model.settings_, system.training
    noisy = np.random.default_rng([seed, 1]).normal(training, settings.training_noise)
    features = model.reservoir_.transform(stack(noisy, model.input_delays_))
    limits = widened(training.min(axis=0), training.max(axis=0), settings.margin)
    running, starts, highest = model.pipeline_.start(), {}, features.max()
    for origin in origins(n_starts):
        running.feed(system.series[running.inputs.n_samples : origin])
        starts[origin] = running.simulation.copy()

    def score(bits: int = 0, noise_hz: float = 0.0) -> dict[str, Any]:
        rng = np.random.default_rng(seed)

        def degrade(rates: FloatArray) -> FloatArray:
            return quantised(rates, bits, highest) if bits else rng.normal(rates, noise_hz)

        readout = settings.readout(washout=WASHOUT).fit(degrade(features[:-1]), training[1:])
        loop = partial(valid_steps, readout.weights_, degrade, limits)
        return {"valid_steps": np.mean([loop(starts[t].copy(), system.truth(t)) for t in starts])}

    return score


def quantised(rates: FloatArray, bits: int, highest: float) -> FloatArray:
    """Rates rounded to ``2 ** bits`` even levels, from zero to `highest`."""
    level = highest / (2**bits - 1)
    return np.rint(np.minimum(rates, highest) / level) * level


def valid_steps(
    readout: ReadoutWeights, degrade: Degrade, limits: Any, cells: Simulation, truth: FloatArray
) -> int:
    """Close the loop a sample at a time, so that the rates can be changed on their way."""
    latest = degrade(cells.recent()[1])
    for step, sample in enumerate(truth):
        output = readout.evaluate_last(latest, 1).clip(*limits)
        if np.sqrt(np.mean((output - sample) ** 2)) > VALID_ERROR:
            return step
        rates = np.asarray(cells.run(output, record=["features"]).features)
        latest = np.vstack([latest[1:], degrade(rates)])
    return len(truth)
