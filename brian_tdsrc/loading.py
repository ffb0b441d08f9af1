"""Open a model file. This module lies above the estimators, since it must know each of them."""

import os
from typing import Any

import numpy as np

from .baselines import Autoregression, Unchanged
from .checks import MAX_FEATURES, number, shaped, whole_number
from .estimators.anomaly_detector import AlarmStream, AnomalyDetector
from .estimators.classifier import Classifier
from .estimators.decoder import Decoder
from .estimators.decoder_stream import DecoderStream
from .estimators.ensemble import MAX_MEMBERS, Ensemble
from .estimators.forecaster import Forecaster
from .estimators.regressor import Regressor
from .estimators.stream import LatestStep, Stream
from .pipeline.alarms import N_NAMED, AlarmRule, Drift
from .pipeline.fitted import Pipeline
from .saving import KINDS, is_model
from .saving.archive import read_archive
from .saving.classes import estimator, record, with_subclasses
from .saving.codec import Reader, typed
from .saving.parts import agree, resumed, sizes
from .saving.version_1 import builders_for_version_1
from .spiking.afferents import input_cells


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, in this release or an earlier one. It runs no code from it.

    An object of your own subclass opens as that if the subclass is defined already. Otherwise it
    opens as our base class, with a warning.

    Parameters
    ----------
    path : str or Path
        The file to read.

    Returns
    -------
    object
        The model, reservoir or stream, as it was when it was saved.

    Raises
    ------
    ModelFileError
        If the file is damaged, is no model, or needs a newer release.
    """
    with read_archive(path) as (document, read_array):
        builders = builders_for_version_1(BUILDERS) if document["version"] == 1 else BUILDERS
        model = Reader(builders, read_array).decode(document["model"])
        if not is_model(model):
            raise ValueError("it holds no model.")
        return model


def _check_reservoir_model(model: Any, n_outputs: int) -> None:
    pipeline, settings = model.pipeline_, model.settings_
    n_channels = len(model.scaler_.mean_)
    if not n_channels and isinstance(model, Classifier):  # its reservoir takes spikes
        n_channels = input_cells(pipeline.reservoir.circuit_).size
    agree("the channels", model.n_features_in_, n_channels)
    agree("the window", settings.input_delays.tolist(), pipeline.input_delays.tolist())
    agree("the target", pipeline.forecasts, isinstance(model, Forecaster))
    actual, stack = sizes(pipeline.predictor.readout), settings.readout_delays.tolist()
    n_parts = settings.n_parts
    n_passed = pipeline.reservoir.n_features_in_ * settings.passthrough
    agree(
        "the readout",
        actual,
        (stack, list(settings.powers), actual[2], n_passed, n_outputs * n_parts),
    )
    if "readout_" in vars(model):  # a classifier makes its own when it is first asked for
        agree("the readout", actual, sizes(model.readout_.weights_))
    else:
        n_columns = len(pipeline.predictor.readout.matrix())
        shaped("trial_rows_", model.trial_rows_, None, n_columns * n_parts + n_outputs + 1)


def _check_forecaster(model: Forecaster) -> None:
    _check_reservoir_model(model, model.series_.layout.n_channels)
    resumed(model.pipeline_, model.state_)


def _check_regressor(model: Regressor) -> None:
    _check_reservoir_model(model, model.output_layout_.n_channels)


def _check_classifier(model: Classifier) -> None:
    if model.spike_step_ is not None:
        number("spike_step_", model.spike_step_, 0, above=True)
    (n_classes,) = typed("classes_", model.classes_, np.ndarray).shape
    whole_number("The number of classes", n_classes, low=2)
    _check_reservoir_model(model, 1 if n_classes == 2 else n_classes)


def _check_ensemble(ensemble: Ensemble) -> None:
    whole_number("The number of members", len(ensemble.members_), high=MAX_MEMBERS)
    agree("the channels", *(member.n_features_in_ for member in ensemble.members_))


def _check_autoregression(model: Autoregression) -> None:
    n_channels, scaler = model.n_features_in_, model.preprocessing_.scaler
    agree("the channels", n_channels, model.series_.layout.n_channels, len(scaler.mean_))
    n_lags = whole_number("n_lags_", model.n_lags_, high=MAX_FEATURES // n_channels)
    output = model.regressor_.predict(np.zeros((1, n_lags * n_channels)))
    shaped("The regressor's output", output.ravel(), n_channels)


def _check_stream(stream: Stream) -> None:
    pipeline = stream.running.pipeline
    fitted = typed("A stream's model", stream.model, Forecaster, Regressor).pipeline_
    weights = [pipeline.predictor.readout, fitted.predictor.readout]
    agree("the readout", *map(sizes, weights + ([stream.online.batch] if stream.online else [])))
    agree("the window", pipeline.input_delays.tolist(), fitted.input_delays.tolist())
    n_channels, (*_, n_features, _, n_outputs) = stream.model.n_features_in_, sizes(weights[0])
    agree("the channels", n_channels, len(pipeline.preprocessing.scaler.mean_))
    agree("the outputs", n_outputs, stream.output_layout.n_channels)
    number("forgetting", stream.forgetting, 0, 1, above=True)
    if latest := stream.latest:
        n_rows = len(shaped("levels", latest.levels, None, pipeline.preprocessing.level_width))
        shaped("predictions", latest.predictions, n_rows, n_outputs)
        inputs, features = latest.tapes or stream.running.simulation.recent()
        n_fed_back = 0 if latest.tapes else pipeline.predictor.n_fed_back
        for tape, width, delays in [
            (inputs, n_channels + n_fed_back, pipeline.input_delays),
            (features, n_features, weights[0].delays),
        ]:
            n_kept = len(shaped("tapes", tape, None, width))
            whole_number("The length of a tape", n_kept, low=n_rows + int(delays[-1]))


def _check_decoder(model: Decoder) -> None:
    n_cells = 0 if model.reservoir_ is None else model.reservoir_.circuit_.n_features
    agree("the units", model.n_units_ + n_cells, model.decoding_.mean.shape[1])
    agree("the units", model.n_units_, len(model.unit_names_ or range(model.n_units_)))
    agree("the outputs", model.output_layout_.n_channels, len(model.decoding_.intercept))
    number("dt_", model.dt_, 0, above=True)


def _check_decoder_stream(stream: DecoderStream) -> None:
    shaped("levels", stream.levels, *stream.decoding.mean.shape)
    n_units = whole_number("The number of units", stream.n_units)
    if stream.relay is not None:
        agree("the units", n_units, input_cells(stream.relay.reservoir.circuit_).size)
    agree("the units", n_units, len(stream.unit_names or range(n_units)))
    agree("the outputs", stream.layout.n_channels, len(stream.decoding.intercept))
    number("level", stream.levels.min(), low=0)
    number("dt", stream.dt, 0, above=True)


def _check_alarms(pipeline: Pipeline, rule: AlarmRule, drift: Drift) -> None:
    agree("the target", pipeline.forecasts, True)
    *_, n_features, _, n_channels = sizes(pipeline.predictor.readout)
    for name in ("warm_up", "pause"):
        whole_number(name, getattr(rule, name), high=2**42)
    for name in ("fast_rate", "slow_rate", "weight_rate"):
        number(name, getattr(rule, name), 0, 0.5)
    for name in ("threshold", "spread"):
        number(name, getattr(rule, name), 0, above=True)
    shaped("centre", rule.centre, n_features)
    shaped("intercept", drift.intercept, n_channels)
    shaped("weights", drift.weights, n_channels, n_features)
    for values in (rule.least_deviation, drift.deviation):
        number("A deviation", shaped("deviation", values, 2, n_channels).min(), 0, above=True)


def _check_detector(model: AnomalyDetector) -> None:
    _check_alarms(model.forecaster_.pipeline_, model.rule_, model.drift_)
    shaped("lead_in_", model.lead_in_.only_trial(), None, len(model.drift_.intercept))


def _check_alarm_stream(stream: AlarmStream) -> None:
    watch, n_channels = stream.watch, stream.layout.n_channels
    _check_alarms(watch.running.pipeline, watch.rule, watch.drift)
    shaped("intercept", watch.drift.intercept, n_channels)
    shaped("expected", watch.expected, 2, n_channels)
    shaped("smoothed", watch.smoothed, n_channels)
    whole_number("paused_for", watch.paused_for, 0, watch.rule.pause)
    if latest := stream.latest:
        n_rows = len(shaped("scores", latest.scores, None))
        shaped("residuals", latest.residuals, n_rows, 2, n_channels)
        shaped("channels", latest.channels, n_rows, dtype=np.int64)
        n_alarms = int((latest.scores > watch.rule.threshold).sum())
        shaped("units", latest.units, n_alarms, N_NAMED, dtype=np.int64)


_ESTIMATORS = [
    estimator(AnomalyDetector, _check_detector),
    with_subclasses(record(AlarmStream, _check_alarm_stream)),
    estimator(Decoder, _check_decoder),
    with_subclasses(record(DecoderStream, _check_decoder_stream)),
    estimator(Forecaster, _check_forecaster),
    estimator(Regressor, _check_regressor),
    estimator(Classifier, _check_classifier, optional=["trial_rows_"]),
    estimator(Ensemble, _check_ensemble),
    estimator(Autoregression, _check_autoregression),
    estimator(Unchanged),
    with_subclasses(record(Stream, _check_stream)),
    record(LatestStep),
]
BUILDERS = {kind.name: kind.build for kind in [*KINDS, *_ESTIMATORS]}
