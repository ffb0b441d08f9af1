"""Choose the "auto" settings of a `Forecaster` or a `Regressor`, one choice after another."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..parallel import in_threads
from ..pipeline.limits import MARGIN
from ..pipeline.settings import Settings
from ..pipeline.task import Task
from ..pipeline.training import Fit, Trainer, TrainingData, default_washout
from ..reservoirs.base import Reservoir
from .arguments import Change, Request
from .attractor import steadied
from .candidates import NOISY, corrections, first_windows, refinements, steadying_noise, time_scale
from .holdout import SHORT_HORIZON, Holdout
from .linear_choice import best_linear, grows
from .rival import LinearRival
from .search import Scored, Search
from .validation import Validation

MAX_SAMPLES = 12_000  # of the latest training data; more would only make the choice slower
_LEAST_HELD_OUT = 5  # rows, with fewer of which a reservoir cannot show its worth
_HELD_OUT_FOR_LONG_WINDOWS = 100
_LONGEST_HORIZON = 150
_EXACT = np.log(3e-5)  # a linear model with a lower loss leaves nothing but rounding
_UNUSED = {"correction": 0.0, "alpha": 1e-2}  # such a readout may yet learn, in a stream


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
        self.horizon = horizon if task.forecasts else 1
        given, self.search = request.given, Search()
        self.data = TrainingData(task.latest(MAX_SAMPLES + given.reach))
        self.linear, self.linear_loss = best_linear(self.data, request, self.search)
        self.scale = time_scale(max(self.data.scaled(self.linear).inputs, key=len))
        # No candidate may look back further than this, so that all are scored on the same rows.
        room = min(task.typical_length // 8, (given.n_lags + 14) * self.scale + 40)
        self.reach, linear_reach = given.reach + room, self.data.linear_reach(self.linear)
        self.memory = max(self.reach, linear_reach) + 1
        washout = default_washout(task, reservoir, self.reach, linear_reach)
        weights = self.data.scaled(self.linear).row_weights
        self.holdout = Holdout.of(weights, washout, effort=3 if thorough else 1)
        self.use(reservoir)

    def use(self, reservoir: Reservoir) -> None:
        """Score settings with this reservoir from now on."""
        cuts, stops = self.holdout.cuts, {} if self.horizon == 1 else self.holdout.stops()
        self.trainer = Trainer(
            self.data, reservoir, fastest=True, memory=self.memory, cuts=cuts, stops=stops
        )
        self.validation = Validation(self.trainer, self.request.free)
        self.offered = reservoir.suggestions

    def choose(self, start: Settings | None = None) -> Scored | None:
        """The best settings in which the reservoir counts, or None if it has nothing to add.

        Two kinds of model compete. In one the reservoir leads, beside a linear part of one lag. In
        the other it corrects the best linear model.
        """
        is_exact = self.linear_loss < _EXACT and not self.thorough
        is_pointless = self.holdout.n_rows < _LEAST_HELD_OUT or is_exact
        if not self.linear.correction or (is_pointless and "correction" in self.request.free):
            return None
        self._check_length()
        firsts = [start] if start else self._varied(self._leading(), first_windows(self.offered))
        self._set_horizon(firsts)
        best = self.search.best("window", self.validation.score, firsts)
        if not self.linear.passthrough:
            return self._refined(best, None)
        rival = self._rival(self.validation.score_linear_part(self.linear))
        if self.linear.difference and grows(self.data, best.settings):
            best = self._best("difference", best.settings, [{"difference": True}], best)
        best = self._refined(best, rival)
        if rival.is_far_behind(best):
            return best
        modest = self._best("correction", self.linear, corrections(self.offered))
        may_lead = rival.gives_way_to(best, grows(self.data, best.settings))
        return best if may_lead and best.loss < modest.loss else modest

    def vary(self, settings: Settings, turn: int) -> Scored:
        """Score `settings` and one variation of their readout, from the same simulation."""
        choices = refinements(self.offered, self.scale, self.thorough)
        changes = [change for choice in choices for change in choice.changes]
        changes = [change for change in changes if not change.keys() & {"window", "training_noise"}]
        current, *others = dict.fromkeys(self._varied(settings, [{}, *changes]))
        candidates = [current, others[turn % len(others)]] if others else [current]
        self._set_horizon([current])
        return Search().best("variation", self.validation.score, candidates)

    def finish(self, best: Scored | None) -> Outcome:
        """Decide whether the reservoir is worth using, and fit on all the data."""
        if best and self.validation.starts and (noise := steadying_noise(self.offered, best)):
            best = self._best("steadying noise", best.settings, noise)
        settings, gain = self._decided(best)
        trainer, reservoir = self.trainer, self.trainer.reservoir
        if self.data.task is not self.whole_task:
            trainer = Trainer(TrainingData(self.whole_task), reservoir, fastest=True)
            self.use(reservoir)  # which frees the features that were kept
        if self.horizon != 1:  # or only the next step counts
            settings = steadied(trainer, self.request, settings, self.search)
        if reservoir.is_on_brian:  # the search ran on the fused engine
            trainer = Trainer(trainer.data, reservoir)
        return Outcome(trainer.fit(settings), settings, self.search.table(settings), gain)

    def _leading(self) -> Settings:
        """The settings with which a reservoir leads: on levels, and with the least linear part."""
        if not self.linear.passthrough:
            return self.request.changed(self.linear, {"margin": MARGIN})
        least = {"linear_lags": min(self.linear.linear_lags, 1), "season": 0, "difference": False}
        return self.request.changed(self.linear, least | {"margin": MARGIN})

    def _refined(self, best: Scored, rival: LinearRival | None) -> Scored:
        # Even a poor start may hide a long delay, if there are the data to find it.
        may_hide_delay = self.holdout.n_rows >= _HELD_OUT_FOR_LONG_WINDOWS
        may_hide_delay &= not grows(self.data, replace(best.settings, difference=False))
        for choice in refinements(self.offered, self.scale, self.thorough):
            is_hopeful = rival is None or self.thorough or rival.is_within_reach_of(best)
            is_hopeful |= choice.name == "window" and may_hide_delay
            if is_hopeful and choice.is_worth_it(best):
                best = self._best(choice.name, best.settings, choice.changes, best)
        return best

    def _decided(self, best: Scored | None) -> tuple[Settings, float | None]:
        """The settings of `best` or of the linear model alone, and the reservoir's gain."""
        alone = self.request.changed(self.linear, corrections(self.offered)[0] | _UNUSED)
        if best is None:
            return alone, 0.0
        if not alone.passthrough:
            return best.settings, None
        rival = self._rival(
            self.search.best("no reservoir", self.validation.score_linear_part, [alone])
        )
        if rival.is_beaten_by(best) or "correction" not in self.request.free:
            # Its own linear part may be the better one, which is no credit to the reservoir.
            own = self._rival(self.validation.score_linear_part(best.settings))
            return best.settings, min(rival.gain_of(best), own.gain_of(best))
        return alone, 0.0

    def _rival(self, scored: Scored) -> LinearRival:
        return LinearRival(scored, self.holdout.n_rows, self.validation.horizon)

    def _set_horizon(self, firsts: list[Settings]) -> None:
        """A noisy series is tested on many short forecasts, since a few long ones say little."""
        if self.horizon is None:
            is_noisy = min(in_threads(self.validation.one_step_error, firsts)) > NOISY
            horizon = min(max(8 * self.scale, SHORT_HORIZON), _LONGEST_HORIZON)
            self.horizon = SHORT_HORIZON if is_noisy else horizon
        holdout = self.holdout
        self.validation.test_loop(holdout.fitting(self.horizon), holdout.starts(self.horizon))

    def _varied(self, settings: Settings, changes: list[Change]) -> list[Settings]:
        varied = (self.request.changed(settings, change, self.thorough) for change in changes)
        return [each for each in varied if each.reach <= self.reach]

    def _best(
        self, name: str, settings: Settings, changes: list[Change], so_far: Scored | None = None
    ) -> Scored:
        candidates = self._varied(settings, changes)
        return self.search.best(name, self.validation.score, candidates, so_far)

    def _check_length(self) -> None:
        if not self.holdout.n_rows:
            n_samples = max(map(len, self.whole_task.inputs))
            raise ValueError(
                f"The series is too short to choose settings on: {n_samples} samples leave none to "
                "hold out after the washout. Pass more, or use shorter lags, windows or seasons."
                f"{self.whole_task.hint}"
            )
