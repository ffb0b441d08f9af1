"""Fit pipelines with any settings to one task, sharing all the work that they have in common."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import FloatArray, IntArray
from ..engines.simulation import Simulation
from ..parallel import Memo
from ..readout.delay_readout import DelayReadout
from ..readout.moments import Moments
from ..readout.predictor import UNLIMITED, Predictor
from ..readout.weights import ReadoutWeights
from ..reservoirs.base import Reservoir
from .features import Block, feature_blocks, passed_through
from .fitted import Pipeline, State
from .limits import MARGIN, extremes, widened
from .linear import fit_autoregression, fit_filter
from .preprocessing import Preprocessing
from .settings import Settings
from .task import ScaledTask, Task, with_noise

_ROWS_AT_ONCE = 50_000
_INPUT_MARGIN = 0.1  # smooth features still mean something just beyond their training range


@dataclass(frozen=True, eq=False)
class Fit:
    """A pipeline, the readout that can go on learning, and a forecaster's state after training."""

    pipeline: Pipeline
    readout: DelayReadout
    state: State | None


class TrainingData:
    """The scaled forms of a task and their linear parts, none of which needs a reservoir."""

    def __init__(self, task: Task) -> None:
        self.task, self._scaled, self._linear = task, Memo(2), Memo(6)

    def scaled(self, settings: Settings) -> ScaledTask:
        key = settings.difference, settings.hold_outliers
        return self._scaled.get(key, lambda: self.task.scaled(*key))

    def linear(self, settings: Settings) -> ReadoutWeights | None:
        return self._with_residuals(settings)[0]

    def residuals(self, settings: Settings) -> list[FloatArray]:
        """What the linear part leaves of each scaled target, for the readout to learn."""
        return self._with_residuals(settings)[1]

    def linear_reach(self, settings: Settings) -> int:
        linear = self.linear(settings)
        return 0 if linear is None else int(linear.delays[-1])

    def _with_residuals(self, settings: Settings) -> tuple[ReadoutWeights | None, list[FloatArray]]:
        data = self.scaled(settings)
        if not settings.linear_lags:
            return None, data.targets

        def fit() -> tuple[ReadoutWeights, list[FloatArray]]:
            weights, n_lags = data.row_weights, settings.linear_lags
            if self.task.forecasts:
                scaler = data.preprocessing.scaler
                still = scaler.transform(0 * scaler.mean_) if settings.difference else None
                linear = fit_autoregression(data.inputs, weights, n_lags, settings.season, still)
            else:
                linear = fit_filter(data.inputs, data.targets, weights, n_lags)
            return linear, _residuals(linear, data.inputs, data.targets)

        return self._linear.get(_linear_key(settings), fit)


class Trainer:
    """Fits pipelines to one task with one reservoir.

    Parameters
    ----------
    data : TrainingData
    reservoir : Reservoir
        Unfitted, with a fixed seed.
    fastest : bool
        Whether to use the fused engine where it can run the model, in place of the reservoir's own.
    memory : int, optional
        If given, features are kept, and settings with delays shorter than this share them.
    cuts : array of int, optional
        Each trial's first held-out row. The rows before and after it are summed apart.
    stops : dict of trial to rows
        Where `simulation_at` will be asked for.
    """

    def __init__(
        self,
        data: TrainingData,
        reservoir: Reservoir,
        *,
        fastest: bool = False,
        memory: int | None = None,
        cuts: IntArray | None = None,
        stops: Mapping[int, Sequence[int]] = {},
    ) -> None:
        self.data, self.task, self.reservoir = data, data.task, reservoir
        self.fastest, self.memory, self.stops = fastest, memory, stops
        self.cuts = self.task.lengths if cuts is None else cuts
        self._drawn, self._noisy, self._blocks = Memo(6), Memo(1), Memo(6)
        self._moments, self._states = Memo(4), Memo(2)

    def washout(self, settings: Settings) -> int:
        """By default, until the delays are filled and the reservoir has settled."""
        linear_reach = self.data.linear_reach(settings)
        return default_washout(self.task, self.reservoir, settings.reach, linear_reach)

    def fit(self, settings: Settings) -> Fit:
        """Fit on all rows."""
        training, held_out, simulation = self.moments(settings)
        readout = settings.readout(washout=self.washout(settings))
        readout.fit_moments(training.merged(held_out))
        weights = readout.weights_.times(settings.correction)
        pipeline, state = self.pipeline(settings, weights), None
        if self.task.forecasts:
            key = _blocks_key(settings), _linear_key(settings), pipeline.predictor.memory
            state = self._states.get(key, lambda: self._final_state(settings, pipeline, simulation))
        return Fit(pipeline, readout, state)

    def pipeline(self, settings: Settings, weights: ReadoutWeights) -> Pipeline:
        """The pipeline whose readout has these `weights`."""
        data, linear, bounds = self.data.scaled(settings), self.data.linear(settings), None
        if linear is not None:
            first, trials = linear.delays[-1], self.data.residuals(settings)
            pairs = zip(trials, data.row_weights, strict=True)
            counted = [rows[first:][weight[first:] > 0] for rows, weight in pairs]
            low, high = extremes([*counted, 0 * linear.intercept[None]])
            bounds = np.array(widened(low, high, MARGIN))
        inputs = input_range(data.preprocessing, bounded=linear is not None)
        return Pipeline(
            data.preprocessing,
            settings.input_delays,
            self._drawn_for(settings),
            Predictor(weights, linear, inputs, bounds),
            data.target_scaler,
            settings.margin,
            self.washout(settings),
        )

    def moments(self, settings: Settings) -> tuple[Moments, Moments, Simulation]:
        """The readout's statistics on the early and the held-out rows, and the last simulation."""
        stack = tuple(settings.readout_delays), settings.powers, settings.passthrough
        key = _blocks_key(settings), _linear_key(settings), stack
        return self._moments.get(key, lambda: self._gather(settings))

    def blocks(self, settings: Settings) -> Iterable[Block]:
        """The features of every trial."""

        def run() -> Iterable[Block]:
            inputs, reservoir = self._inputs(settings), self._drawn_for(settings)
            if not self.task.forecasts:  # a forecast goes on from the end of this very run
                reservoir = reservoir.for_training()
            return feature_blocks(reservoir, settings, inputs, memory, self.stops)

        needed = max(int(settings.readout_delays[-1]), self.data.linear_reach(settings)) + 1
        memory = max(needed, self.memory or 0)
        if self.memory is None:
            return run()
        return self._blocks.get((_blocks_key(settings), memory), lambda: list(run()))

    def simulation_at(self, settings: Settings, trial: int, row: int) -> Simulation | None:
        """A simulation that has run up to one of the `stops`, if the engine could stop there."""
        blocks = self.blocks(replace(settings, training_noise=0.0))
        found = (block for block in blocks if (block.trial, block.stop) == (trial, row))
        return next((block.simulation.copy() for block in found), None)

    def _final_state(self, settings: Settings, pipeline: Pipeline, trained: Simulation) -> State:
        """The state after the last trial, as if that alone had been fed, with no training noise."""
        data, predictor = self.data.scaled(settings), pipeline.predictor
        is_clipped = (predictor.clipped(data.inputs[-1]) != data.inputs[-1]).any()
        if settings.training_noise or len(data.inputs) > 1 or is_clipped:
            trained = pipeline.start().simulation
            n_parts = len(data.inputs[-1]) // _ROWS_AT_ONCE * trained.resumes + 1
            for part in np.array_split(data.inputs[-1], n_parts):
                trained.run(part, predictor)
        return pipeline.resume(State(data.final_state, trained.get_state())).state()

    def _gather(self, settings: Settings) -> tuple[Moments, Moments, Simulation]:
        washout, data = self.washout(settings), self.data.scaled(settings)
        if (self.task.lengths - washout).clip(min=0).sum() < 2:
            too_long = ["n_lags", "lag_step", "window"]
            if self.data.linear_reach(settings) > settings.reach:
                too_long = ["linear_lags", "season"]
            raise ValueError(
                f"The series is too short: {max(map(len, data.inputs))} samples, of which the lags "
                f"and the washout take {washout}. Pass more, or lower {', '.join(too_long)} or "
                f"washout.{self.task.hint}"
            )
        inputs, targets = self._inputs(settings), self.data.residuals(settings)
        if settings.training_noise and (linear := self.data.linear(settings)):
            targets = _residuals(linear, inputs, data.targets)
        parts = settings.readout().new_moments(), settings.readout().new_moments()
        for block in self.blocks(settings):
            k, start, cut = block.trial, block.start, self.cuts[block.trial]
            end = len(targets[k])
            for moments, first, last in zip(parts, (washout, cut), (cut, end), strict=True):
                if start == 0:
                    moments.new_trial()
                if first < last and start < (stop := min(block.stop, last)):
                    moments.add(
                        block.features[: stop - start],
                        targets[k][start:stop],
                        passed_through(settings, inputs[k], start, stop),
                        skip=max(first - start, 0),
                        weights=None if data.weights is None else data.weights[k][start:stop],
                    )
        for moments in parts:
            moments.settle()  # threads may share them from here on
        return *parts, block.simulation

    def _inputs(self, settings: Settings) -> list[FloatArray]:
        inputs, noise = self.data.scaled(settings).inputs, settings.training_noise
        add_noise = partial(with_noise, inputs, noise, self.task.noise_seed)
        return self._noisy.get((settings.difference, settings.hold_outliers, noise), add_noise)

    def _drawn_for(self, settings: Settings) -> Reservoir:
        def draw() -> Reservoir:
            reservoir = settings.drawn(self.reservoir, self.data.scaled(settings).inputs)
            return reservoir.fastest(keeps_gpu=True) if self.fastest else reservoir

        sees_values = self.reservoir.target_rate is not None
        key = _blocks_key(replace(settings, training_noise=0)) if sees_values else settings.window
        return self._drawn.get(key, draw)


def default_washout(task: Task, reservoir: Reservoir, reach: int, linear_reach: int = 0) -> int:
    """The task's own washout, or else the rows until all lags are filled with settled features."""
    if task.washout is not None:
        return task.washout
    settling = min(reservoir.settling_samples, max(task.typical_length - reach, 0) // 5)
    return max(reach + settling, linear_reach)


def input_range(preprocessing: Preprocessing, bounded: bool) -> FloatArray | None:
    """Where the reservoir's input is held. A channel that never varied in training is ignored."""
    if not bounded and preprocessing.varies.all():
        return None
    low, high = preprocessing.trained_range
    limits = np.array(widened(low, high, _INPUT_MARGIN))
    return (limits if bounded else np.array([[-UNLIMITED], [UNLIMITED]])) * preprocessing.varies


def _residuals(
    linear: ReadoutWeights, inputs: list[FloatArray], targets: list[FloatArray]
) -> list[FloatArray]:
    return [y - linear.evaluate(x)[: len(y)] for x, y in zip(inputs, targets, strict=True)]


def _linear_key(settings: Settings) -> Hashable:
    return settings.difference, settings.hold_outliers, settings.linear_lags, settings.season


def _blocks_key(settings: Settings) -> Hashable:
    """All that decides the features."""
    window = settings.window, settings.window_step
    return settings.difference, settings.hold_outliers, window, settings.training_noise
