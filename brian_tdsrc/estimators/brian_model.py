"""A fitted model, scaling included, as Brian objects and as a project to take away."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from brian2 import Clock, Network, Quantity, linked_var
from sklearn.utils.validation import check_is_fitted

from ..brian_internals import find_name
from ..checks import one_of
from ..engines.brian.network import NAME
from ..engines.brian.project import new_project, render
from ..objects.array_group import ArrayGroup
from ..objects.operations import assign
from ..objects.readout_group import ReadoutGroup
from ..objects.reservoir_group import ReservoirGroup, circuit_of
from ..objects.signals import LoopSwitch, Signal
from .forecaster import Forecaster
from .limits import MARGIN, feedback_limits
from .scaler import Scaler


class BrianModel(ArrayGroup):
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
        model: Any,
        inputs: Any = None,
        *,
        closed_from: Quantity | None = None,
        record: bool = True,
        clock: Clock | None = None,
        name: str = "brianmodel*",
    ) -> None:
        check_is_fitted(model)
        circuit, name = circuit_of(model.reservoir_), find_name(name)
        signal = _input_signal(model, inputs, closed_from)
        reservoir = ReservoirGroup(
            circuit,
            input_delays=model.input_delays_,
            record=record,
            clock=clock,
            order=3,
            name=f"{name}_reservoir",
        )
        weights = model.readout_.weights_
        window = linked_var(reservoir.input_window, "value") if len(weights.passthrough) else None
        readout = ReadoutGroup(
            weights, reservoir.rate_filter, inputs=window, name=f"{name}_readout"
        )
        super().__init__(len(readout), clock=readout.clock, when=readout.when, order=2, name=name)
        self._reservoir, self._readout = reservoir, readout
        self.contained_objects.extend([reservoir, readout])
        self.add_array("prediction")
        self.add_array("y")
        self.link("_output", readout, "prediction")
        if isinstance(model, Forecaster):
            switch = LoopSwitch(self, signal)
            assign(switch.settings(closed_from))
            feeder = self._add_loop(model, signal, switch)
        else:
            feeder = self._add_scaling(model, signal)
        reservoir.drive(linked_var(feeder, "_scaled"))

    @property
    def reservoir(self) -> ReservoirGroup:
        return self._reservoir

    @property
    def readout(self) -> ReadoutGroup:
        return self._readout

    def __repr__(self) -> str:
        return f"<BrianModel {self.name!r}: {len(self.reservoir)} neurons, {len(self)} outputs>"

    def _add_scaling(self, model: Any, signal: Signal) -> ArrayGroup:
        feeder = self.child("input", signal.n_channels)
        feeder.add_array("_scaled")
        _add_scaler(feeder, model.scaler_)
        feeder.each_sample(f"_scaled = ({signal.expression(feeder)} - _mean) / _scale")
        _add_scaler(self, model.target_scaler_)
        self.each_sample("prediction = _output * _scale + _mean\ny = prediction")
        return feeder

    def _add_loop(self, model: Forecaster, signal: Signal, switch: LoopSwitch) -> ArrayGroup:
        """As in `Forecaster.forecast`, the loop is held near all the data that it has seen."""
        _add_scaler(self, model.scaler_)
        self.add_array("_scaled")
        self.add_array("_started")
        self.add_array("_lowest", model.extremes_[0])
        self.add_array("_highest", model.extremes_[1])
        slack = feedback_limits([np.zeros((1, 1))]).high.item()  # the margin of a constant series
        margin = float(model.settings_.margin)
        modelled, base = ("_started * (_given - y)", "y") if model.difference_ else ("_given", "0")
        self.each_sample(f"""
            _open = {switch.is_open}
            _given = {signal.expression(self)}
            _seen = _open * ({modelled} - _mean) / _scale
            _lowest = clip(_seen, -inf, _lowest)
            _highest = clip(_seen, _highest, inf)
            _fed_beyond = {margin!r} * (_highest - _lowest) + {slack!r}
            _shown_beyond = {max(margin, MARGIN)!r} * (_highest - _lowest) + {slack!r}
            _fed = clip(_output, _lowest - _fed_beyond, _highest + _fed_beyond)
            _held = clip(_output, _lowest - _shown_beyond, _highest + _shown_beyond)
            _scaled = _seen + (1 - _open) * _fed
            prediction = {base} + (_output * _scale + _mean)
            y = _open * _given + (1 - _open) * ({base} + (_held * _scale + _mean))
            _started = 1
        """)
        return self


def export(model: Any, folder: str | os.PathLike[str], engine: str) -> Path:
    """Write `model` as a project in `folder`, which must be new or empty."""
    check_is_fitted(model)
    one_of("engine", engine, ["cpp_standalone", "cuda_standalone"])
    circuit, folder = circuit_of(model.reservoir_), Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is in use. Export to a new or empty folder.")
    with TemporaryDirectory() as scratch:  # so that a failure leaves nothing half written
        draft = Path(scratch)
        with new_project(engine, circuit, model.n_features_in_) as project:
            built = BrianModel(model, linked_var(project.port, "value"), record=False, name=NAME)
            ports = {name: built.variables[name] for name in ["y", "prediction"]}
            if forecasts := isinstance(model, Forecaster):
                ports["closing_time"] = built.variables["_closing_time"]
            facts: dict[str, Any] = {"forecasts": forecasts, "n_outputs": len(built)}
            facts |= {"classes": list(map(str, getattr(model, "classes_", ())))}
            facts |= {"washout": model.washout_}
            project.write(draft, Network(built, name="network"), "export.cpp", ports, **facts)
        readme = render("README.md", cuda=project.cuda, n_channels=model.n_features_in_, **facts)
        (draft / "README.md").write_text(readme, encoding="utf-8")
        if forecasts:
            np.savetxt(draft / "history.csv", model.history_, fmt="%.17g", delimiter=",")
        folder.mkdir(parents=True, exist_ok=True)
        for entry in draft.iterdir():
            shutil.move(entry, folder)
    return folder


def _input_signal(model: Any, inputs: Any, closed_from: Any) -> Signal:
    if isinstance(model, Forecaster):
        inputs = model.history_ if inputs is None else inputs
    elif inputs is None or closed_from is not None:
        raise TypeError(
            f"A {type(model).__name__} has no loop to close. Pass inputs (an array, a TimedArray "
            "or a linked_var), and leave out closed_from."
        )
    if isinstance(inputs, pd.DataFrame):
        (inputs,) = model.input_labels_.read("inputs", inputs)  # columns are matched by name
    signal = Signal("inputs", inputs)
    signal.require(model.n_features_in_)
    return signal


def _add_scaler(group: ArrayGroup, scaler: Scaler) -> None:
    group.add_array("_mean", scaler.mean_, constant=True)
    group.add_array("_scale", scaler.scale_, constant=True)
