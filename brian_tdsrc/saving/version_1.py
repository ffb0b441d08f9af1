"""The migration from format version 1, whose models had no linear part and held no outliers.

Each type is made by the builders of the present version, so it passes the same checks.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..pipeline.limits import MARGIN, extremes
from ..selection.search import Search
from ..series import StepError, find_step
from ..spiking.synapse import SynapseModel
from .codec import Builders

Fields = dict[str, Any]


def builders_for_version_1(build: Builders) -> Builders:
    """Return the builders of the types of version 1, given those of the present version."""
    old = _Migration(build)
    estimators = {
        **dict.fromkeys(["Forecaster", "Regressor", "Classifier"], old.reservoir_model),
        **dict.fromkeys(["SpikingReservoir", "ESN"], _reservoir),
        **dict.fromkeys(["DelayReadout", "Ensemble", "LinearRegression", "Ridge"], dict),
        "Unchanged": dict,
        "MLPRegressor": lambda saved: saved | {"n_layers": len(saved["coefs"]) + 1},
        "Autoregression": old.autoregression,
    }
    return {
        **build,
        **{name: partial(old.estimator, name, convert) for name, convert in estimators.items()},
        "Stream": old.stream,
        "settings": build["Settings"],
        "labels": build["Layout"],
        "moments": build["Moments"],
        "online": build["RecursiveReadout"],
        "scaler": lambda mean, scale: build["Scaler"](mean_=mean, scale_=scale),
        "weights": lambda delays, powers, **arrays: build["ReadoutWeights"](
            delays=np.array(delays), powers=np.array(powers), **arrays
        ),
    }


@dataclass
class _Migration:
    """Converts the fields of version 1 to fitted attributes, named without their underscores."""

    build: Builders

    def estimator(self, name: str, convert: Any, parameters: Fields, fitted: Fields | None) -> Any:
        attributes = {} if fitted is None else convert(fitted)
        return self.build[name](
            parameters=parameters | _new_parameters(name, parameters),
            fitted={f"{name}_": value for name, value in attributes.items()},
        )

    def reservoir_model(self, saved: Fields) -> Fields:
        preprocessing, readout = self._preprocessing(saved), saved["readout"]
        settings = replace(saved["settings"], difference=preprocessing.difference)
        pipeline = self.build["Pipeline"](
            preprocessing=preprocessing,
            input_delays=settings.input_delays,
            reservoir=saved["reservoir"],
            predictor=self.build["Predictor"](readout=readout.weights_),
            target_scaler=saved.get("target_scaler"),
            margin=settings.margin,
            washout=readout.washout or 0,
        )
        fitted = {"pipeline": pipeline, "readout": readout, "settings": settings}
        fitted |= {"selection_results": Search().table(settings)}
        fitted |= {"input_layout": saved["input_labels"]}
        if "classes" in saved:
            return fitted | {"classes": saved["classes"], "spike_step": None}
        if "output_labels" in saved:
            return fitted | {"reservoir_gain": None, "output_layout": saved["output_labels"]}
        series, history = self._series(saved), saved["history"]
        state = self._state(saved["state"], pipeline, len(history), saved["extremes"], history[-1])
        return fitted | {"reservoir_gain": None, "series": series, "state": state}

    def autoregression(self, saved: Fields) -> Fields:
        fitted = {"regressor": saved["regressor"], "n_lags": saved["n_lags"]}
        fitted |= {"preprocessing": self._preprocessing(saved), "series": self._series(saved)}
        return fitted | {"input_layout": saved["input_labels"]}

    def stream(self, model: Any, forgetting: float, online: Any, latest: Any, **saved: Any) -> Any:
        pipeline = model.pipeline_.fastest()
        if online is not None:
            pipeline = replace(pipeline, predictor=self.build["Predictor"](readout=online.weights))
        level, step = model.scaler_.mean_, None
        if latest is not None:
            level = latest[-1]
            step = self.build["LatestStep"](
                predictions=saved["predictions"],
                levels=latest,
                tapes=(saved["inputs"], saved["features"]),
                is_learnt=saved["has_learnt"],
            )
        seen = extremes([pipeline.preprocessing.trained_range, saved["extremes"]])
        state = self._state(saved["state"], pipeline, saved["n_samples"], seen, level)
        return self.build["Stream"](
            model=model,
            output_layout=getattr(model, "output_layout_", model.input_layout_),
            forgetting=forgetting,
            running=self.build["RunningPipeline"](pipeline=pipeline, state=state),
            latest=step,
            online=online,
        )

    def _preprocessing(self, saved: Fields) -> Any:
        # Only models that forecast kept their range, and no other model uses it.
        any_range = np.outer([-1.0, 1.0], np.ones_like(saved["scaler"].mean_))
        return self.build["Preprocessing"](
            scaler=saved["scaler"],
            trained_range=saved.get("extremes", any_range),
            difference=saved.get("difference", False),
        )

    def _series(self, saved: Fields) -> Any:
        index = saved["history_index"]
        if index is not None and not _was_continued(index):
            index = pd.MultiIndex.from_arrays([index])  # these labels never count as times
        return self.build["Series"](
            trials=[saved["history"]],
            layout=saved["input_labels"],
            times=[index],
            container="numpy" if index is None else "pandas",
        )

    def _state(
        self, simulation: Fields, pipeline: Any, n_samples: int, seen: Any, last: Any
    ) -> Any:
        if "arriving" in simulation:
            simulation = simulation | _cells_state(simulation, pipeline.reservoir.neuron_)
        inputs = self.build["InputState"](
            n_samples=n_samples, seen=seen, previous=last, level=last, n_held=np.zeros_like(last)
        )
        return self.build["State"](inputs=inputs, simulation=simulation)


def _new_parameters(name: str, old: Fields) -> Fields:
    """The values with which a later fit does what it did in version 1."""
    if name == "SpikingReservoir":
        return {"plain": old["neuron"] is not None and not old["neuron"].times_its_spikes}
    new: Fields = {"pooling": "mean"} if name == "Classifier" else {}
    if name in ("Forecaster", "Regressor") and old["passthrough"]:
        new |= {"linear_lags": 0, "correction": 1.0, "hold_outliers": False}
    if name == "Forecaster" and old["passthrough"]:
        is_fixed = old.get("margin") is None and old["alpha"] != "auto"
        new |= {"season": 0, "margin": MARGIN if is_fixed else old.get("margin")}
    return new


def _cells_state(saved: Fields, neuron: Any) -> Fields:
    """Version 1 kept weights in nS, and those of the last step among the ones still to arrive."""
    variables, arriving = dict(saved["variables"]), {}
    names = neuron.synapse_variable, neuron.inhibitory_variable
    for name, rows in zip(names, np.moveaxis(saved["arriving"], 1, 0) * 1e-9, strict=False):
        variables[name], arriving[f"0.{name} 1"] = variables[name] + rows[0], rows[1:]
    variables = {f"0.{name}": values for name, values in variables.items()}
    return {"variables": variables, "arriving": arriving, "fired": {}}


def _reservoir(saved: Fields) -> Fields:
    names = [name for name in saved if name in ("dt", "steps_per_sample") or "filter" in name]
    timing = {name: saved.pop(name) for name in names}
    spiking = {"timing": timing, "synapse": SynapseModel(), "positions": None} if names else {}
    return saved | spiking | {"n_features_in": len(saved["input_weights"])}


def _was_continued(index: pd.Index) -> bool:
    """Version 1 took uneven times and text, and counted the steps after them from 1."""
    try:
        find_step(index)
    except StepError:
        return False
    return index.inferred_type != "string"
