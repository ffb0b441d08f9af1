"""A fitted pipeline, preprocessing included, as one Brian object."""

from typing import Any

import sympy
from brian2 import Clock, Quantity, TimedArray

from ..brian_internals import LinkedVariable, VariableView, find_name
from ..objects.array_group import ArrayGroup
from ..objects.operations import assign
from ..objects.predictor_group import PredictorGroup
from ..objects.reservoir_group import circuit_of
from ..objects.signals import LoopSwitch, Signal
from .fitted import Pipeline
from .limits import MARGIN, widened
from .scaler import Scaler
from .staged_preprocessing import StagedPreprocessing


class BrianModel(PredictorGroup):
    """A fitted model as one Brian object, in the user's units. `model.to_brian()` makes it.

    Attributes
    ----------
    prediction : variable of shape (n_outputs,)
        From ``(k + 1) * sample_duration`` on, it holds row ``k`` of ``model.predict(inputs)``.
    y : variable of shape (n_outputs,)
        For a `Forecaster`, the series: `inputs` until the loop closes, and then the forecast.
        Otherwise the prediction, which for a `Classifier` is each sample's evidence.
    reservoir : ReservoirGroup
    readout : ReadoutGroup
        It works in scaled units.
    """

    add_to_magic_network = True

    def __init__(
        self,
        pipeline: Pipeline,
        inputs: Any,
        *,
        closed_from: Quantity | None = None,
        record: bool = True,
        clock: Clock | None = None,
        name: str = "brianmodel*",
    ) -> None:
        circuit, scaler = circuit_of(pipeline.reservoir), pipeline.preprocessing.scaler
        if circuit.drive is None:
            raise TypeError(
                "Only a model that is driven by a signal can be one Brian object, or be exported. "
                "For spikes, build a ReservoirGroup and a ReadoutGroup."
            )
        if isinstance(pipeline.preprocessing, StagedPreprocessing):
            raise TypeError(
                "A Brian network cannot run input_stages. Fit without them, or use stream() or "
                'export(folder, engine="c"), which can.'
            )
        if not pipeline.forecasts and (inputs is None or closed_from is not None):
            raise TypeError(
                "Only a Forecaster has a loop to close. Pass inputs (an array, a TimedArray or a "
                "linked_var), and leave out closed_from."
            )
        signal = Signal("inputs", inputs)
        signal.require(len(scaler.mean_))
        parts = circuit, pipeline.input_delays, pipeline.predictor
        super().__init__(*parts, record=record, clock=clock, name=find_name(name))
        self.add_array("prediction")
        self.add_array("y")
        _add_scaler(self, pipeline.target_scaler or scaler)
        source = self if pipeline.forecasts else self.child("input", signal.n_channels)
        source.add_array("_scaled")
        if pipeline.forecasts:
            switch = LoopSwitch(self, signal)
            assign(switch.settings(closed_from))
            self._add_loop(pipeline, signal, switch)
        else:
            _add_scaler(source, scaler)
            source.each_sample(f"_scaled = ({signal.expression(source)} - _mean) / _scale")
            self.each_sample("prediction = _output * _scale + _mean\ny = prediction")
        self.drive(source, "_scaled")

    def __repr__(self) -> str:
        return f"<BrianModel {self.name!r}: {len(self.reservoir)} neurons, {len(self)} outputs>"

    def _add_loop(self, pipeline: Pipeline, signal: Signal, switch: LoopSwitch) -> None:
        """`Preprocessing` while the loop is open, and `RunningPipeline.forecast` afterwards."""
        preprocessing, at_rest = pipeline.preprocessing, pipeline.preprocessing.at_rest()
        state = {"_low": at_rest.seen[0], "_high": at_rest.seen[1], "_level": at_rest.level}
        for name, values in (state | dict.fromkeys(["_previous", "_n_held", "_started"])).items():
            self.add_array(name, None if values is None else values.copy())
        (low, high), summed = sympy.symbols("_low _high"), int(preprocessing.difference)
        fed, shown = (
            ", ".join(map(str, widened(low, high, margin)))
            for margin in (pipeline.margin, max(pipeline.margin, MARGIN))
        )
        self.each_sample(f"""
            prediction = {summed} * _level * _started + (_output * _scale + _mean)
            _ahead = {summed} * _level * _started + (clip(_output, {shown}) * _scale + _mean)
            _fed = clip(_output, {fed})
            _open = {switch.is_open}
            _given = {signal.expression(self)}
            _first = {summed} * (1 - _started)
            _last = _first * _given + (1 - _first) * _level
            _new = (_given - {summed} * _last - _mean) / _scale
            _outlier = int(_high > _low and abs(2 * _new - _low - _high) > 3 * (_high - _low))
            _held = _outlier * int(_n_held < {preprocessing.patience})
            _shifted = (_outlier - _held) * {int(preprocessing.hold_outliers)} * _started
            _accepted = _held * _last + (1 - _held) * _given
            _before = _shifted * _previous + (1 - _shifted) * _last
            _seen = _open * (_accepted - {summed} * _before - _mean) / _scale
            _low = _open * clip(_seen, -inf, _low) + (1 - _open) * _low
            _high = _open * clip(_seen, _high, inf) + (1 - _open) * _high
            _scaled = _seen + (1 - _open) * _fed
            y = _open * _given + (1 - _open) * _ahead
            _level = _open * _accepted + (1 - _open) * _ahead
            _n_held = _held * (_n_held + 1)
            _previous = _given
            _started = 1
        """)


def is_brian_signal(inputs: Any) -> bool:
    """Whether Brian gives the values of `inputs`, as the simulation runs."""
    return isinstance(inputs, TimedArray | LinkedVariable | VariableView)


def _add_scaler(group: ArrayGroup, scaler: Scaler) -> None:
    group.add_array("_mean", scaler.mean_, constant=True)
    group.add_array("_scale", scaler.scale_, constant=True)
