"""Many readouts on one simulation."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from ..checks import MAX_VALUES, within_limit
from ..pipeline.task import Task
from ..pipeline.training import Trainer, TrainingData
from ..reservoirs.base import Reservoir
from .arguments import Request
from .choosing import Outcome, choose_and_fit
from .holdout import Holdout
from .search import Search
from .validation import Validation

_MEMORY = 256  # samples of delay, up to which readouts share the simulation


class SharedSimulation:
    """Fits changed `arguments` to one task, from features that are simulated once and kept."""

    def __init__(self, arguments: Mapping[str, Any], task: Task, reservoir: Reservoir) -> None:
        n_values = task.lengths.sum() * reservoir.n_outputs
        within_limit("rates", n_values, MAX_VALUES // 4, "Pass a shorter series, or use fit.")
        task = copy.deepcopy(task)  # it is read later, and the caller may change the series by then
        request = Request.of(arguments, reservoir)
        settings = request.given
        if request.free - {"alpha"}:
            settings = choose_and_fit(request, task, reservoir).settings
        if "correction" in request.free:  # or no readout would make any difference
            settings = replace(settings, correction=settings.correction or 1.0)
        fixed = {n: v for n, v in asdict(settings).items() if n in arguments and n != "alpha"}
        self.arguments, self.reservoir = {**arguments, **fixed}, reservoir
        self.trainer = Trainer(TrainingData(task), reservoir, memory=_MEMORY)

    def fit(self, changes: Mapping[str, Any]) -> Outcome:
        """Fit on all rows, after scoring the same settings one step ahead on the last fifth.

        That score needs no new simulation. It is in the results, and chooses an "auto" `alpha`.
        """
        request, search = Request.of({**self.arguments, **changes}, self.reservoir), Search()
        settings = request.given
        allowed = [
            name for name in asdict(settings) if name in self.arguments.keys() - {"passthrough"}
        ]
        if wrong := (changes.keys() - allowed) | (request.free - {"alpha"}):
            raise ValueError(
                f"{min(wrong)} cannot be changed or chosen on a shared simulation. Give it to the "
                f"model itself. These take a value: {', '.join(allowed)}."
            )
        trainer = copy.copy(self.trainer)  # which shares its work
        holdout = Holdout.of(trainer.data.scaled(settings).row_weights, trainer.washout(settings))
        trainer.cuts = holdout.cuts
        if holdout.n_rows:
            score = Validation(trainer, request.free).score
            settings = search.best("readout", score, [settings]).settings
        elif request.free:
            raise ValueError(
                "The series is too short to choose alpha on: no samples are left to hold out after "
                "the washout. Pass more, use shorter delays, or give alpha a number."
            )
        return Outcome(trainer.fit(settings), settings, search.table(settings), None)
