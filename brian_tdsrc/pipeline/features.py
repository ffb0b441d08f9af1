"""Run a reservoir through many trials or long ones, in blocks of bounded size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ..arrays import FloatArray
from ..engines.simulation import Simulation
from ..progress import progress_bar
from ..readout.stack import stack
from ..reservoirs.base import Reservoir
from .settings import Settings

_FEATURES_AT_ONCE = 2_000_000
_MOST_BLOCKS = 64  # of that size, to fill a GPU with short trials


@dataclass(frozen=True, eq=False)
class Block:
    """The features of some rows of a trial, and the simulation that has run up to their end."""

    trial: int
    start: int
    features: FloatArray
    simulation: Simulation

    @property
    def stop(self) -> int:
        return self.start + len(self.features)


def feature_blocks(
    reservoir: Reservoir,
    settings: Settings,
    trials: Sequence[FloatArray],
    memory: int = 1,
    stops: Mapping[int, Sequence[int]] = {},
) -> Iterator[Block]:
    """The features of all trials, in order. Short trials run side by side, and long ones in parts.

    If the engine can resume, a block also ends at each of a trial's `stops`. A reservoir that is
    silent, saturated or deaf to its input is refused after the last block.
    """
    simulations = reservoir.start_trials(len(trials), settings.input_delays, memory)
    n_rows = max(_FEATURES_AT_ONCE // reservoir.n_outputs, 1000)
    totals = np.zeros(reservoir.n_outputs)

    def next_block(trial: int, start: int, simulation: Simulation) -> Block:
        ends = [stop for stop in stops.get(trial, ()) if stop > start]
        ends += [start + n_rows // 8] * (len(trials[trial]) > n_rows)
        stop = min(ends) if ends and simulation.resumes else None
        features = simulation.run(trials[trial][start:stop], record=["features"]).features
        assert features is not None
        return Block(trial, start, features, simulation)

    ends = np.cumsum([len(trial) + memory for trial in trials])
    batch_rows = n_rows * min(reservoir.at_once, _MOST_BLOCKS)
    with progress_bar(None, "Fitting", total=sum(map(len, trials)), unit="sample") as bar:
        for _, batch in groupby(range(len(trials)), lambda k: ends[k] // batch_rows):
            jobs = [(k, 0, next(simulations)) for k in batch]
            for block in reservoir.side_by_side(lambda job: next_block(*job), jobs):
                while True:
                    yield block
                    bar.update(len(block.features))
                    totals += block.features.sum(axis=0)
                    if block.stop == len(trials[block.trial]):
                        break
                    block = next_block(block.trial, block.stop, block.simulation.copy())
    if problem := reservoir.activity_problem(totals / sum(map(len, trials))):
        raise ValueError(problem)
    _check_response(reservoir, max(max(trial.max(), -trial.min()) for trial in trials))


def passed_through(
    settings: Settings, inputs: FloatArray, start: int, stop: int
) -> FloatArray | None:
    """Rows `start` to `stop` of the input window, if the readout sees it."""
    if not settings.passthrough:
        return None
    first = max(start - settings.input_delays[-1], 0)
    return stack(inputs[first:stop], settings.input_delays)[start - first :]


def _check_response(reservoir: Reservoir, largest_input: float) -> None:
    """Refuse a reservoir that does the very same on the highest input as on the lowest."""
    high = np.full((max(reservoir.settling_samples, 2), reservoir.n_features_in_), largest_input)
    at_rest = reservoir.fastest().start()
    first, second = (at_rest.copy().run(x, record=["features"]).features for x in (high, -high))
    assert first is not None and second is not None
    if largest_input > 1e-6 and np.array_equal(first, second):
        raise ValueError(
            "The reservoir does not respond to its input: its neurons are pinned at their "
            "ceiling, or get no input. Lower the bias, or raise the input's scale."
        )
