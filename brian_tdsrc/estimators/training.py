"""Stream trials through a reservoir into the statistics of a readout, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..arrays import FloatArray
from ..engines.fused.simulation import FusedSimulation
from ..engines.simulation import Simulation
from ..progress import progress_bar
from ..readout.moments import Moments
from ..readout.stack import stack
from ..reservoirs.base import Reservoir
from .settings import Settings

_FEATURES_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Task:
    """Scaled trials. A forecaster's targets are its inputs from the second sample on."""

    inputs: list[FloatArray]
    targets: list[FloatArray]
    washout: int | None
    noise_seed: int
    closed_loop: bool = False

    def n_dropped(self, reservoir: Reservoir, reach: int) -> int:
        """The washout: by default until the delays are filled and the reservoir has settled."""
        if self.washout is not None:
            return self.washout
        typical = int(np.median([len(targets) for targets in self.targets]))
        return reach + min(reservoir.settling_samples, max(typical - reach, 0) // 5)

    def check_length(self, washout: int) -> None:
        """Refuse trials that leave nothing to fit."""
        if sum(max(len(targets) - washout, 0) for targets in self.targets) < 2:
            raise ValueError(
                f"The series is too short: {max(map(len, self.inputs))} samples, of which the lags "
                f"and the washout take {washout}. Pass more, with time as the first axis, or lower "
                "n_lags, lag_step, window or washout."
            )

    def noisy_inputs(self, noise: float) -> list[FloatArray]:
        """Noise on the input, but not on the target, teaches a loop to correct its own errors."""
        if not noise:
            return self.inputs
        rng = np.random.default_rng(self.noise_seed)
        return [rng.normal(trial, noise) for trial in self.inputs]


@dataclass(frozen=True, eq=False)
class Block:
    """The features of some rows of a trial, and the simulation that has run up to their end."""

    trial: int
    start: int
    features: FloatArray
    simulation: Simulation


def feature_blocks(
    reservoir: Reservoir, settings: Settings, trials: Sequence[FloatArray]
) -> Iterator[Block]:
    """The features of all trials, in order. Short ones run side by side, and long ones in parts."""
    memory = int(settings.readout_delays[-1]) + 1
    simulations = reservoir.start_trials(len(trials), settings.input_delays, memory)
    n_rows = max(_FEATURES_AT_ONCE // reservoir.n_outputs, 1000)

    def next_block(trial: int, start: int, simulation: Simulation) -> Block:
        # Brian's devices cannot resume a run, so they take a trial whole.
        whole = len(trials[trial]) <= n_rows or not isinstance(simulation, FusedSimulation)
        stop = None if whole else start + n_rows // 8
        features = simulation.run(trials[trial][start:stop], record=["features"]).features
        assert features is not None
        return Block(trial, start, features, simulation)

    ends = np.cumsum([len(trial) + memory for trial in trials])
    with progress_bar(None, "Fitting", total=sum(map(len, trials)), unit="sample") as bar:
        for _, batch in groupby(range(len(trials)), lambda k: ends[k] // n_rows):
            jobs = [(k, 0, next(simulations)) for k in batch]
            for block in reservoir.side_by_side(lambda job: next_block(*job), jobs):
                while True:
                    yield block
                    bar.update(len(block.features))
                    reached = block.start + len(block.features)
                    if reached == len(trials[block.trial]):
                        break
                    block = next_block(block.trial, reached, block.simulation)


def passed_through(
    settings: Settings, inputs: FloatArray, start: int, stop: int
) -> FloatArray | None:
    """Rows `start` to `stop` of the input window, if the readout sees it."""
    if not settings.passthrough:
        return None
    first = max(start - settings.input_delays[-1], 0)
    return stack(inputs[first:stop], settings.input_delays)[start - first :]


def gather_moments(
    reservoir: Reservoir, settings: Settings, task: Task
) -> tuple[Moments, Simulation]:
    """The readout's statistics on the whole task, and the simulation after its last trial."""
    moments, totals = settings.readout().new_moments(), np.zeros(reservoir.n_outputs)
    washout = task.n_dropped(reservoir, settings.reach)
    inputs = task.noisy_inputs(settings.training_noise)
    for block in feature_blocks(reservoir, settings, inputs):
        if block.start == 0:
            moments.new_trial()
        targets = task.targets[block.trial][block.start : block.start + len(block.features)]
        passed = passed_through(
            settings, inputs[block.trial], block.start, block.start + len(targets)
        )
        skip = max(washout - block.start, 0)
        moments.add(block.features[: len(targets)], targets, passed, skip=skip)
        totals += block.features.sum(axis=0)
    check_activity(reservoir, totals / sum(map(len, inputs)))
    return moments, block.simulation


def check_activity(reservoir: Reservoir, mean_features: FloatArray) -> None:
    """Refuse to learn from a reservoir that is silent or saturated."""
    if problem := reservoir.activity_problem(mean_features):
        raise ValueError(problem)
