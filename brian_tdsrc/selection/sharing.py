"""Many readouts on one simulation."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ..checks import MAX_VALUES, within_limit
from ..pipeline.task import Task
from ..pipeline.training import Trainer, TrainingData
from ..readout.delay_readout import held_out_counts
from ..reservoirs.base import Reservoir
from .arguments import Request
from .choosing import Outcome, choose_and_fit
from .search import Search
from .validation import Validation

_MEMORY = 256  # samples of delay, up to which readouts share the simulation


class SharedSimulation:
    """Fits changed `arguments` to one task, from features that are simulated once and kept."""

    def __init__(self, arguments: Mapping[str, Any], task: Task, reservoir: Reservoir) -> None:
        n_values = task.lengths.sum() * reservoir.n_outputs
        within_limit("rates", n_values, MAX_VALUES // 4, "Pass a shorter series, or use fit.")
        request = Request.of(arguments, reservoir)
        settings = request.given
        if request.free - {"alpha"}:
            settings = choose_and_fit(request, task, reservoir).settings
        fixed = {n: v for n, v in asdict(settings).items() if n in arguments and n != "alpha"}
        self.arguments, self.reservoir = {**arguments, **fixed}, reservoir
        cuts = task.lengths - held_out_counts(task.lengths - (task.washout or 0))
        self.trainer = Trainer(TrainingData(task), reservoir, memory=_MEMORY, cuts=cuts)

    def fit(self, changes: Mapping[str, Any]) -> Outcome:
        """An "auto" ridge strength is the one that best predicts the next step of the last fifth."""
        request, search = Request.of({**self.arguments, **changes}, self.reservoir), Search()
        settings, allowed = request.given, asdict(request.given)
        if wrong := (changes.keys() - allowed.keys()) | (request.free - {"alpha"}):
            raise ValueError(
                f"{min(wrong)} cannot be changed or chosen on a shared simulation. Give it to the "
                f"model itself. These take a value: {', '.join(allowed)}."
            )
        if request.free:
            score = Validation(self.trainer, request.free).score
            settings = search.best("ridge strength", score, [settings]).settings
        return Outcome(self.trainer.fit(settings), settings, search.table(settings), None)
