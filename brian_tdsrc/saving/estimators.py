"""The estimators that hold a reservoir, and their streams."""

from dataclasses import asdict
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..checks import MAX_FEATURES, whole_number
from ..estimators.classifier import Classifier
from ..estimators.ensemble import MAX_MEMBERS, Ensemble
from ..estimators.forecaster import Forecaster
from ..estimators.labels import Labels
from ..estimators.regressor import Regressor
from ..estimators.scaler import Scaler
from ..estimators.settings import Settings
from ..estimators.stream import Stream
from ..readout.delay_readout import DelayReadout
from ..readout.stack import MAX_DELAY
from ..reservoirs.base import Reservoir
from .codec import Kind, attributes, shaped, typed
from .fitted import Fitted, estimator, fitted_part, fitted_values
from .readouts import checked_online, layout
from .states import resumed, state_of

_PIPELINE = ("reservoir", "readout", "settings")
SERIES = ("scaler", "input_labels", "difference", "history", "history_index", "extremes")


def _labels(n_channels: int, flat: bool, names: list[Any] | None) -> Labels:
    whole_number("n_channels", n_channels, high=1 if typed("flat", flat, bool) else float("inf"))
    if names is not None and len(typed("names", names, list)) != n_channels:
        raise ValueError(f"there are {len(names)} names for {n_channels} channels.")
    return Labels(n_channels, flat, names)


def _scaler(mean: Any, scale: Any) -> Scaler:
    if not (shaped("scale", scale, len(mean)) > 0).all():
        raise ValueError("a scale is not positive.")
    return Scaler(shaped("mean", mean, None), scale)


def _n_channels(scaler: Any, labels: Any) -> int:
    n_channels = typed("labels", labels, Labels).n_channels
    shaped("mean", typed("scaler", scaler, Scaler).mean_, n_channels)
    return n_channels


def _pipeline(
    n_channels: int, n_outputs: int, reservoir: Any, readout: Any, settings: Settings
) -> Fitted:
    """The reservoir, readout and settings, if they fit each other and these sizes."""
    fitted_part("reservoir", reservoir, Reservoir)
    fitted_part("readout", readout, DelayReadout)
    window = whole_number("window", typed("settings", settings, Settings).window, 1, MAX_FEATURES)
    whole_number("window_step", settings.window_step, high=MAX_DELAY // window)
    projection, n_inputs = getattr(reservoir, "projection_", None), n_channels * window
    n_features = len(reservoir.bias_ if projection is None else projection)
    stack = settings.readout_delays.tolist(), list(settings.powers)
    expected = *stack, n_features, n_inputs * settings.passthrough, n_outputs
    if layout(readout.weights_) != expected or reservoir.n_features_in_ != n_inputs:
        raise ValueError("its reservoir, readout and settings do not fit each other.")
    return {"reservoir_": reservoir, "readout_": readout, "settings_": settings}


def restore_series(
    scaler: Any, input_labels: Any, difference: Any, history: Any, history_index: Any, extremes: Any
) -> Fitted:
    """What every model that forecasts knows of its training series."""
    n_channels = _n_channels(scaler, input_labels)
    n_samples = whole_number("The length of history", len(history))
    if typed("history_index", history_index, pd.Index, NoneType) is not None:
        whole_number("The length of history_index", len(history_index), n_samples, n_samples)
    return {
        "scaler_": scaler,
        "input_labels_": input_labels,
        "difference_": typed("difference", difference, bool),
        "history_": shaped("history", history, None, n_channels),
        "history_index_": history_index,
        "extremes_": shaped("extremes", extremes, 2, n_channels),
    }


def _describe_forecaster(model: Forecaster) -> Fitted:
    return fitted_values(model, *_PIPELINE, *SERIES) | {"state": state_of(model.simulation_)}


def _restore_forecaster(
    _: Forecaster, reservoir: Any, readout: Any, settings: Any, state: Any, **series: Any
) -> Fitted:
    fitted = restore_series(**series)
    n_channels = fitted["input_labels_"].n_channels
    fitted |= _pipeline(n_channels, n_channels, reservoir, readout, settings)
    return fitted | {"simulation_": resumed(reservoir, settings, state)}


def _describe_regressor(model: Regressor) -> Fitted:
    ends = "scaler", "input_labels", "target_scaler", "output_labels"
    return fitted_values(model, *_PIPELINE, *ends)


def _restore_regressor(
    _: Regressor,
    scaler: Any,
    input_labels: Any,
    target_scaler: Any,
    output_labels: Any,
    **parts: Any,
) -> Fitted:
    sizes = _n_channels(scaler, input_labels), _n_channels(target_scaler, output_labels)
    return _pipeline(*sizes, **parts) | {
        "scaler_": scaler,
        "input_labels_": input_labels,
        "target_scaler_": target_scaler,
        "output_labels_": output_labels,
    }


def _describe_classifier(model: Classifier) -> Fitted:
    return fitted_values(model, *_PIPELINE, "scaler", "input_labels", "target_scaler", "classes")


def _restore_classifier(
    _: Classifier, scaler: Any, input_labels: Any, target_scaler: Any, classes: Any, **parts: Any
) -> Fitted:
    (n_classes,) = typed("classes", classes, np.ndarray).shape
    n_outputs = 1 if whole_number("The number of classes", n_classes, low=2) == 2 else n_classes
    shaped("mean", typed("target_scaler", target_scaler, Scaler).mean_, n_outputs)
    return _pipeline(_n_channels(scaler, input_labels), n_outputs, **parts) | {
        "scaler_": scaler,
        "input_labels_": input_labels,
        "target_scaler_": target_scaler,
        "classes_": classes,
    }


def _restore_ensemble(_: Ensemble, members: Any) -> Fitted:
    whole_number("The number of members", len(typed("members", members, list)), high=MAX_MEMBERS)
    return {"members_": [fitted_part("A member", member, BaseEstimator) for member in members]}


def _stream_fields(stream: Stream) -> dict[str, Any]:
    progress = attributes("n_samples", "latest", "predictions", "has_learnt", "online")
    inputs, features = stream._recent()
    return {
        **attributes("model", "forgetting")(stream),
        **progress(stream),
        "inputs": inputs,
        "features": features,
        "extremes": np.array(stream.extremes),
        "state": state_of(stream.simulation),
    }


def _stream(model: Any, forgetting: float, online: Any, state: Any, **saved: Any) -> Stream:
    stream = typed("A stream's model", model, Forecaster, Regressor).stream(forgetting=forgetting)
    stream.simulation = resumed(model.reservoir_.fastest(), model.settings_, state)
    stream.online = checked_online(online, stream.weights)
    if stream.online is not None:
        stream.weights = stream.online.weights
    stream.n_samples = whole_number("n_samples", saved["n_samples"], low=0)
    stream.has_learnt = typed("has_learnt", saved["has_learnt"], bool)
    n_rows = 0
    if saved["latest"] is not None:
        stream.latest = shaped("latest", saved["latest"], None, model.n_features_in_)
        n_rows, n_outputs = len(stream.latest), len(stream.weights.intercept)
        stream.predictions = shaped("predictions", saved["predictions"], n_rows, n_outputs)
    inputs, features = (
        shaped(name, saved[name], len(at_rest) + n_rows, at_rest.shape[1])
        for name, at_rest in zip(["inputs", "features"], stream._recent(), strict=True)
    )
    stream.tapes = inputs, features
    stream.extremes = tuple(shaped("extremes", saved["extremes"], 2, model.n_features_in_))
    return stream


ESTIMATORS: list[Kind] = [
    estimator("Forecaster", Forecaster, _describe_forecaster, _restore_forecaster),
    estimator("Regressor", Regressor, _describe_regressor, _restore_regressor),
    estimator("Classifier", Classifier, _describe_classifier, _restore_classifier),
    estimator("Ensemble", Ensemble, lambda e: fitted_values(e, "members"), _restore_ensemble),
    Kind("Stream", Stream, _stream_fields, _stream),
]
ESTIMATOR_PARTS: list[Kind] = [
    Kind("settings", Settings, asdict, Settings),
    Kind("labels", Labels, attributes("n_channels", "flat", "names"), _labels),
    Kind("scaler", Scaler, lambda scaler: fitted_values(scaler, "mean", "scale"), _scaler),
]
