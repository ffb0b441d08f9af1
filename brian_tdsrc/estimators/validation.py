"""Score settings on the last fifth of the training data, in open and in closed loop."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from weakref import WeakMethod

import numpy as np

from ..arrays import FloatArray
from ..engines.fused.simulation import FusedSimulation
from ..engines.simulation import Simulation
from ..readout.delay_readout import HELD_OUT
from ..readout.ridge import solve
from ..readout.weights import ReadoutWeights
from ..reservoirs.base import Reservoir
from .climate import NOISY, climate_error, determinism, too_costly
from .limits import feedback_limits
from .settings import Settings
from .training import Task, check_activity, passed_through

MAX_SAMPLES = 12_000  # of the latest training data; more would only make the choice slower
_STRENGTHS_TESTED = 3
_LOOP_SAMPLES = 400  # shared among the starts of one closed-loop test
_TINY = 1e-12


@dataclass(frozen=True)
class Scored:
    """Settings with their validation loss: about the logarithm of a typical error."""

    loss: float
    settings: Settings
    one_step_error: float = np.inf


@dataclass(frozen=True, eq=False)
class _CleanPass:
    reservoir: Reservoir
    features: list[FloatArray]
    starts: list[tuple[Simulation, FloatArray]]  # a state, and the truth that follows it


class Validation:
    """One reservoir on one task. Settings that differ only in the readout share a simulation.

    Parameters
    ----------
    reservoir : Reservoir
        Unfitted, with a fixed seed.
    task : Task
    horizon : int
        How far the closed loop is tested, or 0 if the task has none.
    reach : int
        The longest reach of the settings that will be scored.
    thorough : bool
        Whether to test on more forecasts.
    """

    def __init__(
        self, reservoir: Reservoir, task: Task, horizon: int, reach: int, thorough: bool
    ) -> None:
        self.reservoir, self.task = reservoir, _latest(task, MAX_SAMPLES + 2 * reach)
        self.memory, self.effort = reach + 1, 3 if thorough else 1
        self.washout = self.task.n_dropped(reservoir, reach)
        usable = np.array([max(len(y) - self.washout, 0) for y in self.task.targets])
        # Remainders carry over, so that even very short trials are held out in proportion.
        held_out = np.diff(np.cumsum(usable) // HELD_OUT, prepend=0)
        if not held_out.any():
            raise ValueError(
                f"Only {usable.sum()} samples are left after the washout of {self.washout}, too "
                "few to choose settings on. Pass more data, or lower n_lags, lag_step or washout."
            )
        self.cuts = [len(y) - n for y, n in zip(self.task.targets, held_out, strict=True)]
        self.horizon = min(horizon, int(held_out.max()) // 2)
        self._clean_pass = _computed_once(WeakMethod(self._run_clean))
        self._noisy_features = _computed_once(WeakMethod(self._run_noisy))

    def best(
        self, settings: Settings, alphas: Sequence[float], to_beat: float, climate: bool
    ) -> Scored:
        """`settings` with the best of `alphas`, which ascend.

        The closed loop is tried at the best strength for one step and at some stronger ones, which
        are often more stable. With `climate`, it must also stay on the attractor. The test of a
        loss above `to_beat` is cut short.
        """
        clean = self._clean_pass(settings.window, settings.window_step)
        readouts = self._readouts(settings, alphas)
        errors = [self._one_step_error(settings, clean, readout) for readout in readouts]
        first = int(np.argmin(errors))
        # On noisy data, high powers win narrowly only by luck, and they extrapolate badly.
        handicap = 0.05 * (errors[first] > NOISY and settings.powers[-1] > 2)
        best = Scored(np.inf, replace(settings, alpha=alphas[first]))
        for k in range(first, len(alphas), 2)[:_STRENGTHS_TESTED]:
            if too_costly(errors[k], errors[first]):
                break
            loss, to_beat = float(np.log(errors[k])) + handicap, min(to_beat, best.loss)
            if clean.starts and loss <= to_beat:
                loss = (loss + self._closed_loop_loss(clean, readouts[k], settings.margin)) / 2
                weight = determinism(errors[k])
                if climate and weight and loss <= to_beat:
                    start, inputs = clean.starts[0][0], self.task.inputs
                    loss += weight * climate_error(start, readouts[k], inputs, settings.margin)
            if not loss < best.loss:
                break
            best = Scored(loss, replace(settings, alpha=alphas[k]), errors[first])
        return best

    def _readouts(self, settings: Settings, alphas: Sequence[float]) -> list[ReadoutWeights]:
        window, noise = (settings.window, settings.window_step), settings.training_noise
        features = (
            self._noisy_features(*window, noise) if noise else self._clean_pass(*window).features
        )
        moments, inputs = settings.readout().new_moments(), self.task.noisy_inputs(noise)
        for rows, x, y, cut in zip(features, inputs, self.task.targets, self.cuts, strict=True):
            moments.new_trial()
            moments.add(rows[:cut], y[:cut], passed_through(settings, x, 0, cut), skip=self.washout)
        return solve(moments, alphas, lag_decay=settings.lag_decay)

    def _one_step_error(
        self, settings: Settings, clean: _CleanPass, readout: ReadoutWeights
    ) -> float:
        errors = []
        trials = clean.features, self.task.inputs, self.task.targets, self.cuts
        for rows, x, y, cut in zip(*trials, strict=True):
            if cut < len(y):
                first = max(cut - readout.delays[-1], 0)
                passed = passed_through(settings, x, first, len(y))
                errors.append(
                    readout.evaluate(rows[first : len(y)], passed)[cut - first :] - y[cut:]
                )
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) + _TINY

    def _closed_loop_loss(self, clean: _CleanPass, readout: ReadoutWeights, margin: float) -> float:
        """The logarithm of a forecast's error so far, as a mean over starts and steps."""
        fitted = [x[: cut + 1] for x, cut in zip(self.task.inputs, self.cuts, strict=True)]
        feedback = feedback_limits(fitted, self.horizon, margin)
        nothing, bounds = self.task.inputs[0][:0], feedback_limits(self.task.inputs)
        forecasts = [
            start.copy().run(nothing, readout, feedback).forecast for start, _ in clean.starts
        ]
        errors = np.clip(forecasts, bounds.low, bounds.high) - [truth for _, truth in clean.starts]
        squares = np.cumsum(np.mean(errors**2, axis=2), axis=1)
        return float(np.log(np.sqrt(squares / np.arange(1, self.horizon + 1)) + _TINY).mean())

    def _run_clean(self, window: int, window_step: int) -> _CleanPass:
        settings, inputs = Settings(window=window, window_step=window_step), self.task.inputs
        reservoir = settings.drawn(self.reservoir, inputs[0].shape[1]).fastest()
        simulations = reservoir.start_trials(len(inputs), settings.input_delays, self.memory)
        origins, starts = self._origins(), []
        features: list[FloatArray] = []
        for k, (simulation, trial) in enumerate(zip(simulations, inputs, strict=True)):
            stops = [row for at, row in origins if at == k]
            if not isinstance(simulation, FusedSimulation):
                stops = []  # each closed loop would replay the whole series
            features.append(np.empty((len(trial), reservoir.n_outputs)))
            for start, stop in zip([0, *stops], [*stops, None], strict=True):
                features[k][start:stop] = simulation.run(
                    trial[start:stop], record=["features"]
                ).features
                if stop is not None:
                    starts.append((simulation.copy(), trial[stop : stop + self.horizon]))
        check_activity(
            reservoir,
            np.sum([rows.sum(axis=0) for rows in features], axis=0) / sum(map(len, inputs)),
        )
        return _CleanPass(reservoir, features, starts)

    def _run_noisy(self, window: int, window_step: int, noise: float) -> list[FloatArray]:
        reservoir = self._clean_pass(window, window_step).reservoir
        input_delays = Settings(window=window, window_step=window_step).input_delays
        simulations = reservoir.start_trials(len(self.cuts), input_delays)
        trials = zip(simulations, self.task.noisy_inputs(noise), self.cuts, strict=True)
        return [s.run(x[:cut], record=["features"]).features for s, x, cut in trials]  # type: ignore[misc]

    def _origins(self) -> list[tuple[int, int]]:
        """Where the closed loop starts, as (trial, row), spread evenly over the held-out rows."""
        if self.horizon < 2:
            return []
        rows = [
            (k, row)
            for k, (trial, cut) in enumerate(zip(self.task.inputs, self.cuts, strict=True))
            for row in range(cut + 1, len(trial) - self.horizon + 1)
        ]
        count = min(self.effort * max(_LOOP_SAMPLES // self.horizon, 4), len(rows))
        return [rows[k] for k in np.linspace(0, len(rows) - 1, count).round().astype(int)]


def _latest(task: Task, n_samples: int) -> Task:
    """The end of a task, with at most `n_samples`."""
    inputs, targets = [], []
    for x, y in zip(task.inputs[::-1], task.targets[::-1], strict=True):
        if n_samples < 2:
            break
        first = max(len(x) - n_samples, 0)
        inputs.append(x[first:])
        targets.append(y[first:])
        n_samples -= len(x)
    return replace(task, inputs=inputs[::-1], targets=targets[::-1])


def _computed_once(method: WeakMethod[Any]) -> Callable[..., Any]:
    """Remember the last few results. A thread waits for one that another is computing.

    A strong reference to the method would keep them in memory after its object is done with.
    """
    cached = lru_cache(maxsize=6)(lambda *key: method()(*key))  # type: ignore[misc]
    locks: dict[Any, threading.Lock] = {}

    def remembered(*key: Any) -> Any:
        with locks.setdefault(key, threading.Lock()):
            return cached(*key)

    return remembered
