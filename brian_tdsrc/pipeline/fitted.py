"""The fitted pipeline, which is all that predictions, streams, Brian objects and files need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import FloatArray, IntArray
from ..engines.simulation import Run, Simulation
from ..readout.predictor import Predictor
from ..reservoirs.base import Reservoir
from ..spiking.circuit import NO_EVENTS, Events
from .limits import feedback_limits, held_in_range
from .preprocessing import InputState, Prepared, Preprocessing, is_outlier
from .scaler import Scaler


class State(NamedTuple):
    """Where a pipeline stands after some samples, as plain data."""

    inputs: InputState
    simulation: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A fitted model: ``samples -> preprocessing -> reservoir -> predictor -> outputs``.

    Attributes
    ----------
    preprocessing : Preprocessing
    input_delays : array of int
        The delays, in samples, of the window that drives the reservoir.
    reservoir : fitted SpikingReservoir or ESN
    predictor : Predictor
        The readout and the linear part, in scaled units.
    target_scaler : Scaler or None
        None if the target is the input's next sample, so that the loop can be closed.
    margin : float
        How far a closed loop may leave the range of the inputs so far, as a share of its width.
    washout : int
        How many rows at the start of a trial are neither fitted nor scored.
    """

    preprocessing: Preprocessing
    input_delays: IntArray
    reservoir: Reservoir
    predictor: Predictor
    target_scaler: Scaler | None
    margin: float
    washout: int

    @property
    def forecasts(self) -> bool:
        return self.target_scaler is None

    @property
    def reach(self) -> int:
        """How many samples back an output looks, besides the reservoir's own memory."""
        through_window = self.input_delays[-1] + self.predictor.readout.delays[-1]
        return max(int(through_window), self.predictor.memory - 1)

    def fastest(self, keeps_gpu: bool = False) -> Pipeline:
        """This pipeline with the `fastest` form of its reservoir."""
        return replace(self, reservoir=self.reservoir.fastest(keeps_gpu))

    def start(self) -> RunningPipeline:
        """This pipeline at rest."""
        simulation = self.reservoir.start(self.input_delays, self.predictor.memory)
        return RunningPipeline(self, simulation, self.preprocessing.at_rest())

    def resume(self, state: State) -> RunningPipeline:
        """This pipeline in `state`, also if its engine has been changed since."""
        replayed = "fed" in state.simulation
        running = (self if replayed else self.fastest(keeps_gpu=True)).start()
        if replayed and running.simulation.resumes:
            spikes = Events(*state.simulation.get("fed_spikes", NO_EVENTS))
            running.simulation.run(state.simulation["fed"], self.predictor, spikes=spikes)
        else:
            running.simulation.set_state(state.simulation)
        running.inputs = state.inputs
        return running

    def run_trials(
        self, trials: Sequence[FloatArray], record: Any = ()
    ) -> list[tuple[FloatArray, Run]]:
        """Feed each trial from rest, and return its outputs with what was recorded."""
        at_rest = self.reservoir.start_trials(len(trials), self.input_delays, self.predictor.memory)

        def run(job: tuple[Simulation, FloatArray]) -> tuple[FloatArray, Run]:
            prepared = self.preprocessing.apply(job[1])
            result = job[0].run(prepared.scaled, self.predictor, None, record)
            return self.unscaled(result.outputs, prepared.levels), result

        return self.reservoir.side_by_side(run, list(zip(at_rest, trials, strict=True)))

    def unscaled(self, outputs: FloatArray, levels: FloatArray) -> FloatArray:
        """The predictor's outputs in the user's units, given the samples that led to them."""
        if self.target_scaler is None:
            return self.preprocessing.estimates(outputs, levels)
        return self.target_scaler.inverse_transform(outputs)

    def holds_back(self, targets: FloatArray, inputs: InputState) -> np.ndarray:
        """Whether each row of scaled `targets` holds an outlier, which should not be learnt."""
        if not self.preprocessing.hold_outliers:
            return np.zeros(len(targets), bool)
        return is_outlier(targets, *inputs.seen).any(axis=1)

    def scaled_targets(self, truth: FloatArray, levels: FloatArray) -> FloatArray:
        """The inverse of `unscaled`."""
        if self.target_scaler is None:
            return self.preprocessing.targets(truth, levels)
        return self.target_scaler.transform(truth)


@dataclass(eq=False)
class RunningPipeline:
    """A pipeline with its simulation, which goes on from the samples that it has been fed."""

    pipeline: Pipeline
    simulation: Simulation
    inputs: InputState

    def feed(self, samples: FloatArray, record: Any = ()) -> tuple[Prepared, Run]:
        """Feed rows in the user's units. If that fails, nothing has changed."""
        prepared = self.pipeline.preprocessing.apply(samples, self.inputs)
        simulation = self.simulation.copy()
        run = simulation.run(prepared.scaled, self.pipeline.predictor, None, record)
        self.simulation, self.inputs = simulation, prepared.state
        return prepared, run

    def step(self, sample: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Feed one 1-D sample, which must not change later. Return the output, and its levels."""
        pipeline = self.pipeline
        scaled, levels, inputs = pipeline.preprocessing.apply_one(sample, self.inputs)
        output = self.simulation.step(scaled, pipeline.predictor)
        self.inputs = inputs
        return pipeline.unscaled(output, levels), levels

    def forecast(self, n_steps: int, name: str, record: Any = ()) -> tuple[FloatArray, Run]:
        """Close the loop on a copy of the simulation. Errors call what was fed `name`."""
        pipeline, (n_samples, seen, *_) = self.pipeline, self.inputs
        if n_samples <= min(pipeline.reach, pipeline.washout):
            raise ValueError(
                f"{name} is too short to continue: {n_samples} samples do not fill the model's "
                f"lags. Give it a history of more than {pipeline.washout} samples."
            )
        feedback = feedback_limits(seen, n_steps, pipeline.margin)
        nothing = np.empty((0, seen.shape[1]))
        run = self.simulation.copy().run(nothing, pipeline.predictor, feedback, record)
        forecast = held_in_range(run.forecast, seen, pipeline.margin)
        return pipeline.preprocessing.continued(forecast, self.inputs), run

    def state(self) -> State:
        return State(self.inputs, self.simulation.get_state())

    def copy(self) -> RunningPipeline:
        return replace(self, simulation=self.simulation.copy())
