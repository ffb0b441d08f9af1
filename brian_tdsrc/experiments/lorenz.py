"""Figure 3 of the TDSRC paper: Lorenz in closed loop, by lags and by excitatory fraction."""

from itertools import product

import pandas as pd
from brian2 import nS

from . import chaos, drawing
from .closed_loop import LORENZ
from .models import changed
from .study import Result, Study, joined, summarised

FRACTIONS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1.0)
STRONG_COUPLING = 20 * nS  # gives synaptic currents as large as those of the input


def run(study: Study) -> Result:
    figure, panels = drawing.figure("AAA;BVC;DEF", (12, 9))
    tables = chaos.draw_comparison(study, LORENZ, panels, n_shown=100)
    balance = by_excitatory_fraction(study)
    for key, heading, (_, rows) in zip(
        "EF", ("E  Tuned", "E'  Strong"), balance.groupby("coupling", sort=False), strict=True
    ):
        lags = rows["n_lags"].map({1: "No delays", chaos.N_LAGS: "TDSRC"})
        drawing.curves(
            panels[key], rows.assign(lags=lags), "excitatory_fraction", "valid_steps", "lags"
        )
        panels[key].set(xlabel="Excitatory fraction", ylabel=chaos.VALID_TIME, ylim=(0, None))
        drawing.title(panels[key], f"{heading} coupling, {rows['coupling_ns'].iloc[0]:.2g} nS")
    summary = summarised(tables["models"], ["model"], chaos.SCORES)
    models = study.shared(chaos.tuned_models, LORENZ)
    return Result(figure, joined(**tables, balance=balance), summary, models)


def by_excitatory_fraction(study: Study) -> pd.DataFrame:
    """TDSRC with and without its delays, at its tuned coupling and at one that has to matter."""
    tuned = study.shared(chaos.tuned_models, LORENZ)["TDSRC"]
    couplings = {"tuned": tuned.reservoir.coupling, "strong": STRONG_COUPLING}
    lags, tables = {"n_lags": [1, chaos.N_LAGS]}, []
    for (name, coupling), fraction in product(couplings.items(), FRACTIONS):
        model = changed(
            tuned, reservoir__coupling=coupling, reservoir__excitatory_fraction=fraction
        )
        table = chaos.scored(study, LORENZ, {"TDSRC": model}, chaos.N_SEEDS, lags)
        described = {"coupling_ns": float(coupling / nS), "excitatory_fraction": fraction}
        tables.append(table.assign(coupling=name, **described))
    return pd.concat(tables)
