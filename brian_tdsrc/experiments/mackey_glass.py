"""Figure 4 of the TDSRC paper: Mackey-Glass in closed loop, by lag step and by lag count."""

from . import chaos, drawing
from .closed_loop import MACKEY_GLASS, N_STEPS
from .study import Result, Study, joined, summarised


def run(study: Study) -> Result:
    figure, panels = drawing.figure("AA;BV;CD", (11, 9))
    tables = chaos.draw_comparison(study, MACKEY_GLASS, panels, n_shown=N_STEPS)
    summary = summarised(tables["models"], ["model"], chaos.SCORES)
    return Result(figure, joined(**tables), summary, study.shared(chaos.tuned_models, MACKEY_GLASS))
