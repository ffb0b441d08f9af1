"""What each part is worth: the tuned models with one part taken away, and nothing tuned again."""

import pandas as pd
from brian2 import nS

from .. import baselines
from . import chaos, drawing
from .closed_loop import SYSTEMS, System, scores
from .models import changed
from .study import Result, Study, summarised

REMOVALS = {
    "no recurrence": {"reservoir__coupling": 0 * nS},
    "no delays": {"n_lags": 1},
}


def run(study: Study) -> Result:
    figure, panels = drawing.figure("AB", (11, 3.8))
    tables = []
    for (key, ax), system in zip(panels.items(), SYSTEMS, strict=True):
        tables.append(ablated(study, system).assign(system=system.name))
        drawing.dots(ax, tables[-1], "model", "valid_steps")
        ax.set(xlabel=chaos.VALID_TIME, xlim=(0, None))
        drawing.title(ax, f"{key}  {system.name}")
    table = pd.concat(tables)
    return Result(figure, table, summarised(table, ["system", "model"], chaos.SCORES))


def ablated(study: Study, system: System) -> pd.DataFrame:
    """Two models, whole and without each part, and a linear readout of the series itself."""
    models, whole = study.shared(chaos.tuned_models, system), study.shared(chaos.comparison, system)
    tables = []
    for name in ("TDSRC", "Improved"):
        parts = {f"{name}, {part}": changed(models[name], **REMOVALS[part]) for part in REMOVALS}
        tables.append(whole[(whole["model"] == name) & (whole["seed"] < chaos.N_OWN_SEEDS)])
        tables.append(chaos.scored(study, system, parts, chaos.N_OWN_SEEDS))
    linear = scores(system, baselines.linear(30).fit(system.training), study.effort.n_starts)
    return pd.concat([*tables, pd.DataFrame([{"model": "No reservoir", "seed": 0, **linear}])])
