"""Choose the "auto" settings of a `Forecaster` or a `Regressor`, one choice after another."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..parallel import in_threads
from ..pipeline.limits import MARGIN
from ..pipeline.settings import Settings
from ..pipeline.task import Task
from ..pipeline.training import Fit, Trainer, TrainingData, default_washout
from ..readout.delay_readout import held_out_counts
from ..reservoirs.base import Reservoir
from .arguments import Change, Request
from .attractor import steadied
from .candidates import NOISY, corrections, first_windows, refinements, time_scale
from .linear_choice import best_linear, grows
from .search import Scored, Search
from .validation import Validation, spread_origins

MAX_SAMPLES = 12_000  # of the latest training data; more would only make the choice slower
_LEAST_HELD_OUT = 5  # rows, with fewer of which a reservoir cannot show its worth
_SHORT_HORIZON, _LONG_HORIZON = 24, 150
_LOOP_SAMPLES = 400  # shared among the starts of one closed-loop test
_ROWS_FOR_LONG_WINDOWS = 100  # held out
# Leads over the linear model's loss, which is the logarithm of an error.
_RISK_OF_LEADING, _PROMISING, _FAR_AHEAD = 0.05, 0.2, 0.5
_EXACT = np.log(3e-5)  # a linear model with a lower loss leaves nothing but rounding
_UNUSED_ALPHA = 1e-2  # for a readout that corrects nothing, but may yet learn in a stream


@dataclass(frozen=True, eq=False)
class Outcome:
    """A final fit, with its settings and with what was found on the way to them."""

    fit: Fit
    settings: Settings
    results: pd.DataFrame
    reservoir_gain: float | None  # the share of the linear part's one-step error that is removed


def choose_and_fit(request: Request, task: Task, reservoir: Reservoir) -> Outcome:
    """Fit `task`, with the best values for the request's free settings."""
    if not request.free:
        fit = Trainer(TrainingData(task), reservoir).fit(request.given)
        return Outcome(fit, request.given, Search().table(request.given), None)
    selection = Selection(request, task, reservoir)
    return selection.finish(selection.choose())


class Selection:
    """The choice of an estimator's "auto" settings on one task.

    `horizon` is how many steps of the closed loop count; by default, several time scales of a clean
    series. A `thorough` selection tries more values, and tests each on more forecasts.
    """

    def __init__(
        self,
        request: Request,
        task: Task,
        reservoir: Reservoir,
        horizon: int | None = None,
        thorough: bool = False,
    ) -> None:
        self.request, self.whole_task, self.thorough = request, task, thorough
        self.search, self.data = (
            Search(),
            TrainingData(task.latest(MAX_SAMPLES + request.given.reach)),
        )
        task, given = self.data.task, request.given
        self.horizon = horizon if task.forecasts else 1
        self.linear = given
        if given.passthrough or "difference" in request.free:
            self.linear = best_linear(self.data, request, self.search)
        self.scale = time_scale(max(self.data.scaled(given).inputs, key=len))
        room = min(task.typical_length // 8, (given.n_lags + 14) * self.scale + 40)
        self.reach, linear_reach = given.reach + room, self.data.linear_reach(self.linear)
        self.memory = max(self.reach, linear_reach) + 1
        # Every candidate is scored on the same rows, which follow the longest washout.
        washout = default_washout(task, reservoir, self.reach, linear_reach)
        self.held_out = held_out_counts(task.lengths - washout)
        self.cuts = task.lengths - self.held_out
        self.stops = self._origins(_SHORT_HORIZON) if task.forecasts and horizon != 1 else {}
        self.use(reservoir)

    def use(self, reservoir: Reservoir) -> None:
        """Score settings with this reservoir from now on."""
        shared = {"memory": self.memory, "cuts": self.cuts, "stops": self.stops}
        self.trainer = Trainer(self.data, reservoir, fastest=True, **shared)  # type: ignore[arg-type]
        self.validation = Validation(self.trainer, self.request.free)

    def choose(self, start: Settings | None = None) -> Scored | None:
        """The best settings in which the reservoir counts, or None if it cannot be judged.

        Two kinds of model compete. In one the reservoir leads, beside a linear part of one lag. In
        the other it corrects the best linear model.
        """
        offered, given = self.trainer.reservoir.suggestions, self.request.given
        may_drop = "correction" in self.request.free
        if not given.correction or (may_drop and self.held_out.sum() < _LEAST_HELD_OUT):
            return None
        self._check_length()
        if may_drop and any(scored.loss < _EXACT for _, scored in self.search.tried[:1]):
            return None
        leading: Change = {"linear_lags": min(self.linear.linear_lags, 1), "season": 0}
        leading |= {"margin": MARGIN, "difference": self.linear.difference > given.passthrough}
        windows = [leading | window for window in first_windows(offered)]
        firsts = [start] if start else self._varied(self.linear, windows)
        self._set_horizon(firsts)
        best = self.search.best("window", self.validation.score, firsts)
        alone = self.validation.score_linear_part(self.linear) if given.passthrough else None
        if self.linear.difference and grows(self.data, best.settings):
            best = self._best("difference", best.settings, [{"difference": True}], best)
        for choice in refinements(offered, self.scale, self.thorough):
            # Even a poor start may hide a long delay, if there are the data to find it.
            may_hide = choice.name == "window" and self.held_out.sum() >= _ROWS_FOR_LONG_WINDOWS
            if (may_hide or self._is_hopeful(best, alone)) and choice.is_worth_it(best):
                best = self._best(choice.name, best.settings, choice.changes, best)
        if alone is None or (self._may_lead(best, alone) and best.loss < alone.loss - _FAR_AHEAD):
            return best
        modest = self._best("correction", self.linear, corrections(offered))
        return best if self._may_lead(best, alone) and best.loss < modest.loss else modest

    def vary(self, settings: Settings, turn: int) -> Scored:
        """Score `settings` and one variation of their readout, from the same simulation."""
        choices = refinements(self.trainer.reservoir.suggestions, self.scale, self.thorough)
        changes = [
            c
            for choice in choices
            for c in choice.changes
            if not {"window", "training_noise"} & c.keys()
        ]
        current, *others = dict.fromkeys(self._varied(settings, [{}, *changes]))
        self._set_horizon([current])
        return Search().best(
            "", self.validation.score, [current, *others[turn % (len(others) or 1) :][:1]]
        )

    def finish(self, best: Scored | None) -> Outcome:
        """Decide whether the reservoir is worth using, and fit on all the data."""
        reservoir = self.trainer.reservoir
        unused = corrections(reservoir.suggestions)[0] | {"correction": 0.0, "alpha": _UNUSED_ALPHA}
        settings = self.request.changed(self.linear, unused)
        gain = 0.0 if settings.passthrough else None
        if best is not None and not settings.passthrough:
            settings = best.settings
        elif best is not None:
            alone = self.search.best("no reservoir", self.validation.score_linear_part, [settings])
            if self._helps(best, alone) or "correction" not in self.request.free:
                settings, gain = best.settings, 1 - best.one_step_error / alone.one_step_error
        trainer = self.trainer
        if self.data.task is not self.whole_task:
            self.use(reservoir)  # which frees the features that were kept
            trainer = Trainer(TrainingData(self.whole_task), reservoir, fastest=True)
        settings = steadied(trainer, self.request, settings, self.search)
        if getattr(reservoir, "engine", "fused") != "fused":
            trainer = Trainer(trainer.data, reservoir)
        return Outcome(trainer.fit(settings), settings, self.search.table(settings), gain)

    def _is_hopeful(self, best: Scored, alone: Scored | None) -> bool:
        """Whether a leading reservoir is near enough to beating the linear model to be refined."""
        if alone is None or self.thorough:
            return True
        return best.one_step_error < alone.one_step_error or best.loss < alone.loss - _PROMISING

    def _helps(self, best: Scored, alone: Scored) -> bool:
        """Whether `best` beats the linear model by more than luck would.

        A few overlapping forecasts are easily lucky. So unless the next step is better too, they
        must be better by far more.
        """
        doubt, lead = self.held_out.sum() ** -0.5, alone.loss - best.loss
        next_step_is_better = np.log(alone.one_step_error / best.one_step_error) > doubt
        return lead > doubt * (1 if next_step_is_better else 1 + self.validation.horizon**0.5)

    def _may_lead(self, best: Scored, alone: Scored) -> bool:
        """A leading reservoir cannot leave the range that it knows, so it must be clearly better."""
        handicap = _FAR_AHEAD if grows(self.data, best.settings) else _RISK_OF_LEADING
        return self._helps(replace(best, loss=best.loss + handicap), alone)

    def _set_horizon(self, firsts: list[Settings]) -> None:
        """A noisy series is tested on many short forecasts, since a few long ones say little."""
        if self.horizon is None:
            is_noisy = min(in_threads(self.validation.one_step_error, firsts)) > NOISY
            self.horizon = int(
                np.clip(8 * self.scale * (not is_noisy), _SHORT_HORIZON, _LONG_HORIZON)
            )
        horizon = min(self.horizon, int(self.held_out.max()) // 2)
        ends = self.data.task.lengths + 1 - horizon
        starts = [(k, row) for k, rows in self.stops.items() for row in rows if row <= ends[k]]
        count = min(max(_LOOP_SAMPLES // max(horizon, 1), 4) * self._effort, len(starts)) * (
            horizon > 1
        )
        places = np.linspace(0, len(starts) - 1, count).round().astype(int)
        self.validation.test_loop(horizon, [starts[place] for place in places])

    @property
    def _effort(self) -> int:
        return 3 if self.thorough else 1

    def _origins(self, horizon: int) -> dict[int, list[int]]:
        horizon = min(horizon, int(self.held_out.max()) // 2)
        count = self._effort * _LOOP_SAMPLES // _SHORT_HORIZON
        return spread_origins(self.cuts, self.data.task.lengths, max(horizon, 1), count)

    def _varied(self, settings: Settings, changes: list[Change]) -> list[Settings]:
        varied = (self.request.changed(settings, change, self.thorough) for change in changes)
        return [each for each in varied if each.reach <= self.reach]

    def _best(
        self, name: str, settings: Settings, changes: list[Change], so_far: Scored | None = None
    ) -> Scored:
        return self.search.best(
            name, self.validation.score, self._varied(settings, changes), so_far
        )

    def _check_length(self) -> None:
        if not self.held_out.any():
            raise ValueError(
                f"The series is too short to choose settings on: {self.data.task.lengths.max() + 1} "
                "samples leave none to hold out after the washout. Pass more, or lower n_lags, "
                f"lag_step, window or washout.{self.whole_task.hint}"
            )
