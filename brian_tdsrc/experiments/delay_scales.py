"""An open question of the TDSRC paper: do delays on several scales beat evenly spaced ones?"""

import pandas as pd

from . import chaos, drawing
from .closed_loop import LORENZ, MACKEY_GLASS
from .study import Result, Study, summarised

# Five delays each. Every even set is followed by an uneven one that reaches as far back.
DELAYS = {
    LORENZ: [
        (0, 1, 2, 3, 4),
        (0, 2, 4, 6, 8),
        (0, 1, 2, 4, 8),
        (0, 4, 8, 12, 16),
        (0, 1, 3, 7, 16),
    ],
    MACKEY_GLASS: [
        (0, 4, 8, 12, 16),
        (0, 1, 3, 7, 16),
        (0, 8, 16, 24, 32),
        (0, 2, 6, 14, 32),
        (0, 16, 32, 48, 64),
        (0, 4, 12, 28, 64),
    ],
}


def run(study: Study) -> Result:
    figure, panels = drawing.figure("AB", (11, 3.4))
    tables = []
    for (key, ax), (system, delays) in zip(panels.items(), DELAYS.items(), strict=True):
        model = study.shared(chaos.tuned_models, system)["TDSRC"]
        table = chaos.scored(study, system, {"TDSRC": model}, chaos.N_OWN_SEEDS, {"delays": delays})
        tables.append(table.assign(system=system.name, delays=table["delays"].map(_label)))
        drawing.dots(ax, tables[-1], "delays", "valid_steps")
        ax.set(xlabel=chaos.VALID_TIME, ylabel="Delays (samples)", xlim=(0, None))
        drawing.title(ax, f"{key}  {system.name}, {drawing.sized('TDSRC', model)}")
    table = pd.concat(tables)
    return Result(figure, table, summarised(table, ["system", "delays"], chaos.SCORES))


def _label(delays: tuple[int, ...]) -> str:
    is_even = delays[-1] == delays[1] * (len(delays) - 1)
    return f"{'Even' if is_even else 'Uneven'} {' '.join(map(str, delays))}"
