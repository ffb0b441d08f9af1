"""The parts of a model, and what must hold in each. Compiled code checks no bounds, so we do."""

import inspect
import re
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor

from ..arrays import FloatArray
from ..checks import (
    MAX_NEURONS,
    MAX_SYNAPSES,
    MAX_VALUES,
    number,
    one_of,
    shaped,
    whole_number,
    within_limit,
)
from ..pipeline.alarms import AlarmRule, Drift, Findings, Watch
from ..pipeline.decoding import Decoding, FilterBank
from ..pipeline.fitted import Pipeline, RunningPipeline, State
from ..pipeline.preprocessing import InputState, Preprocessing
from ..pipeline.scaler import Scaler
from ..pipeline.settings import Settings, TrialSettings
from ..pipeline.staged_preprocessing import StagedPreprocessing, stages_of
from ..pipeline.stages import Difference, InputStages, RollingScale, Sign
from ..readout.delay_readout import DelayReadout
from ..readout.force import Force
from ..readout.moments import Moments
from ..readout.online import RecursiveReadout
from ..readout.predictor import Predictor
from ..readout.stack import check_powers, lag_delays
from ..readout.update import inverse
from ..readout.weights import ReadoutWeights
from ..reservoirs.esn import ESN
from ..reservoirs.imported import ImportedReservoir
from ..reservoirs.no_reservoir import NoReservoir
from ..reservoirs.relay import Relay
from ..reservoirs.spiking import SpikingReservoir
from ..series import Layout, Series
from ..spiking.afferents import input_cells
from ..spiking.circuit import Circuit
from .circuits import CIRCUIT_PARTS, check_circuit
from .classes import estimator, record, with_subclasses
from .codec import Kind, attributes, typed
from .neurons import NEURON, SYNAPSE, TIMED_ARRAY

# The `quantities` package evaluates the text of a unit, so that may hold only products of powers.
_FACTOR = r"\(*([^\W\d_]\w*|%|[\d.]+(e[-+]?\d+)?)\)*((\*\*|\^)-?\d\d?(\.\d+)?\)*)?"
_UNITS = re.compile(rf"{_FACTOR}([*/]{_FACTOR})*")


def agree(what: str, *values: Any) -> None:
    """Refuse `values` that are not all equal."""
    if any(value != values[0] for value in values):
        raise ValueError(f"its parts disagree about {what}.")


def sizes(part: ReadoutWeights | Moments) -> tuple[list[int], list[int], int, int, int]:
    """The delays and powers, and how many features, passthrough inputs and outputs there are."""
    if isinstance(part, Moments):
        counts = part.n_features, part.n_inputs, part.n_outputs
    else:
        counts = part.coefficients.shape[2], len(part.passthrough), len(part.intercept)
    return part.delays.tolist(), part.powers.tolist(), *counts


def resumed(pipeline: Pipeline, state: State) -> RunningPipeline:
    """The pipeline in `state`. Its engine checks the simulation's part of that."""
    n_channels = len(pipeline.preprocessing.scaler.mean_)
    whole_number("n_samples", state.inputs.n_samples, 0, 2**42)
    _check_range("seen", state.inputs.seen, n_channels)
    for name in ("previous", "level", "n_held"):
        shaped(name, getattr(state.inputs, name), n_channels)
    started = stages_of(pipeline).stages if state.inputs.n_samples else ()
    agree("the input stages", len(started), len(state.inputs.recent))
    for stage, rows in zip(started, state.inputs.recent, strict=True):
        shaped("recent", rows, min(stage.memory, state.inputs.n_samples), n_channels)
    if "fed" in state.simulation:
        shaped("fed", state.simulation["fed"], None, n_channels)
    return pipeline.fastest().resume(state)


def _check_range(name: str, limits: FloatArray | None, size: int) -> None:
    if limits is not None and (np.diff(shaped(name, limits, 2, size), axis=0) < 0).any():
        raise ValueError(f"{name} ends below its start.")


def _check_units(units: str | None) -> None:
    if units is not None and not _UNITS.fullmatch(units.replace(" ", "")):
        raise ValueError(f"{units[:80]!r} is not a product of units.")


def _check_layout(layout: Layout) -> None:
    n_channels = whole_number("n_channels", layout.n_channels, high=1 if layout.flat else np.inf)
    agree("the channels", n_channels, n_channels if layout.names is None else len(layout.names))
    _check_units(layout.units)


def _check_series(series: Series) -> None:
    (trial,), (times,) = series.trials, series.times
    n_samples = whole_number("The length of the series", len(trial if times is None else times))
    shaped("The series", trial, n_samples, series.layout.n_channels)
    one_of("container", series.container, ["numpy", "pandas", "neo", "pynapple", "quantities"])
    _check_units(series.given_units)
    if series.epochs is not None:
        shaped("epochs", series.epochs, 1, 3)


def _check_scaler(scaler: Scaler) -> None:
    if not (shaped("scale_", scaler.scale_, len(shaped("mean_", scaler.mean_, None))) > 0).all():
        raise ValueError("a scale is not positive.")


def _check_preprocessing(part: Preprocessing) -> None:
    _check_range("trained_range", part.trained_range, len(part.scaler.mean_))
    if isinstance(part, StagedPreprocessing):
        usual = shaped("usual", part.stages.usual, len(part.stages.stages), len(part.scaler.mean_))
        number("A usual size", usual.min(), 0, above=True)


def _check_weights(weights: ReadoutWeights) -> None:
    delays, powers, _, _, n_outputs = sizes(weights)
    agree("the order of the delays", delays, lag_delays(1, 1, delays).tolist())
    agree("the order of the powers", powers, check_powers(powers).tolist())
    shaped("intercept", weights.intercept, whole_number("n_outputs", n_outputs))
    shaped("coefficients", weights.coefficients, len(delays), len(powers), None, n_outputs)
    shaped("passthrough", weights.passthrough, None, n_outputs)


def _check_pipeline(pipeline: Pipeline) -> None:
    reservoir: Any = pipeline.reservoir
    predictor, n_channels = pipeline.predictor, len(pipeline.preprocessing.scaler.mean_)
    delays, projection = pipeline.input_delays.tolist(), getattr(reservoir, "projection_", None)
    agree("the order of the input delays", delays, lag_delays(1, 1, delays).tolist())
    n_fed = n_channels + predictor.n_fed_back
    agree("the reservoir's inputs", reservoir.n_features_in_, n_fed * len(delays))
    if isinstance(reservoir, ImportedReservoir | NoReservoir):
        n_features = reservoir.n_outputs
    else:
        n_features = len(reservoir.bias_ if projection is None else projection)
    predictor.check_sizes(n_channels, len(delays), n_features)
    _check_range("input_range", predictor.input_range, n_channels)
    _check_range("correction_range", predictor.correction_range, predictor.n_outputs)
    _check_range("feedback_range", predictor.feedback_range, predictor.n_outputs)
    agree("the feedback", False, pipeline.forecasts and predictor.n_fed_back > 0)
    output_scaler = pipeline.target_scaler or pipeline.preprocessing.scaler
    agree("the outputs", predictor.n_outputs, len(output_scaler.mean_))
    number("margin", min(pipeline.margin, 1), low=0)  # it may be infinite
    whole_number("washout", pipeline.washout, 0, 2**42)


def _check_network(reservoir: Any, fewest_channels: int = 1) -> int:
    """Check what all reservoirs have, and return the number of neurons."""
    n = whole_number("n_neurons", len(shaped("bias_", reservoir.bias_, None)), high=MAX_NEURONS)
    agree("the neurons", reservoir.weights_.shape, (n, n))
    within_limit("synapses", reservoir.weights_.nnz, MAX_SYNAPSES, "")
    n_inputs = whole_number("n_features_in_", reservoir.n_features_in_, low=fewest_channels)
    shaped("input_weights_", reservoir.input_weights_, n_inputs, n)
    whole_number("noise_seed_", reservoir.noise_seed_, 0, 2**32)
    if hasattr(reservoir, "input_layout_"):
        agree("the channels", reservoir.input_layout_.n_channels, n_inputs)
    return n


def _check_spiking(reservoir: SpikingReservoir) -> None:
    n_neurons = _check_network(reservoir, int(reservoir.takes_signal))
    if not reservoir.takes_signal:
        size, names = reservoir.circuit_.populations[-1].size, reservoir.spike_names_
        agree("the input", (reservoir.n_features_in_, size), (0, len(names or range(size))))
    if reservoir.positions_ is not None:
        shaped("positions_", reservoir.positions_, n_neurons, None)
    delays = shaped("delay_steps_", reservoir.delay_steps_, None, dtype=np.int64)
    if ((delays < 0) | (delays >= MAX_VALUES)).any():
        raise ValueError("a synaptic delay is negative, or far too long.")
    check_circuit(reservoir.circuit_)


def _check_imported(reservoir: ImportedReservoir) -> None:
    n_inputs = whole_number("n_features_in_", reservoir.n_features_in_, low=0)
    agree("the input", n_inputs > 0, typed("circuit", reservoir.circuit, Circuit).drive is not None)
    whole_number("noise_seed_", reservoir.noise_seed_, 0, 2**32)
    if hasattr(reservoir, "input_layout_"):
        agree("the channels", reservoir.input_layout_.n_channels, n_inputs)
    check_circuit(reservoir.circuit_)


def _check_esn(reservoir: ESN) -> None:
    n_neurons = _check_network(reservoir)
    if reservoir.projection_ is not None:
        shaped("projection_", reservoir.projection_, None, n_neurons)
    number("leak_rate_", reservoir.leak_rate_, 0, 1, above=True)
    number("noise_mean_", reservoir.noise_mean_)
    number("noise_std_", reservoir.noise_std_, low=0)


def _check_readout(readout: DelayReadout) -> None:
    """One that is still inside its washout has moments, but no weights."""
    parts = [vars(readout)[name] for name in ("weights_", "moments_") if name in vars(readout)]
    typed("single_output_", readout.single_output_, bool)
    if hasattr(readout, "weights_"):
        number("alpha_", readout.alpha_, low=0)
    if len(parts) == 2:
        number("penalty_", readout.penalty_, low=0)
        parts += [readout.online_.batch] if readout.online_ else []
    agree("the readout's sizes", sizes(parts[0]), *map(sizes, parts))


def _check_decoding(decoding: Decoding) -> None:
    filters, n_outputs = decoding.filters, len(shaped("intercept", decoding.intercept, None))
    n_filters, n_units, n_parts = shaped("weights", decoding.weights, None, None, None).shape
    whole_number("The number of filters", n_filters)
    whole_number("The number of parts", n_parts, low=n_outputs)
    number("tau", shaped("taus", filters.taus, n_filters).min(), 0, above=True)
    number("lag", shaped("lags", filters.lags, n_filters).min(), low=0)
    number("resting", shaped("resting", filters.resting, n_units).min(), low=0)
    number("lookahead", filters.lookahead, low=0)
    number("power", filters.power, 0, 1, above=True)
    shaped("mean", decoding.mean, n_filters, n_units)
    n_hidden = len(shaped("hidden_bias", decoding.hidden_bias, None))
    shaped("hidden_weights", decoding.hidden_weights, n_filters * n_parts, n_hidden)
    shaped("output_weights", decoding.output_weights, n_hidden, n_outputs)
    if decoding.limits is not None:
        shaped("limits", decoding.limits, 2, n_outputs)


def _check_watch(watch: Watch) -> None:
    shaped("repeats", watch.repeats, 2, len(watch.smoothed))  # the rest goes with its stream


def _check_relay(relay: Relay) -> None:
    n_samples = whole_number("n_samples", relay.n_samples, 0, 2**42)
    cells = shaped("cells", relay.cells, len(relay.steps), dtype=np.int64)
    circuit = relay.reservoir.circuit_
    whole_number("An input cell", cells.max(initial=0), 0, input_cells(circuit).size - 1)
    first = n_samples * circuit.steps_per_sample
    whole_number("The step of a spike", relay.steps.min(initial=first), low=first)
    typed("The simulation", relay.simulation, object)  # its engine checks the state


def _upper_triangle(square: FloatArray) -> FloatArray:
    return np.concatenate([np.empty(0), *(row[k:] for k, row in enumerate(square))])


def _from_triangle(name: str, packed: Any, size: int, *, symmetric: bool) -> FloatArray:
    packed = shaped(name, packed, size * (size + 1) // 2)
    square = np.zeros((size, size))
    for k, row in enumerate(np.split(packed, np.cumsum(range(size, 1, -1)))[:size]):
        square[k, k:] = row
        if symmetric:
            square[k:, k] = row
    return square


def _moments_fields(moments: Moments) -> dict[str, Any]:
    names = "delays", "powers", "n_inputs", "n_outputs", "n_samples", "position", "mean", "history"
    return attributes(*names)(moments) | {"scatter": _upper_triangle(moments.scatter)}


def _moments(delays: Any, powers: Any, mean: Any, scatter: Any, history: Any, **n: Any) -> Moments:
    moments = Moments(delays, powers, n_samples=n["n_samples"], position=n["position"])
    history = shaped("history", history, moments.delays[-1], None)
    moments.set_sizes(
        whole_number("n_features", history.shape[1]),
        whole_number("n_inputs", n["n_inputs"], low=0),
        whole_number("n_outputs", n["n_outputs"]),
    )
    whole_number("position", moments.position, low=0)
    size = moments.n_columns + moments.n_outputs if number("n", moments.n_samples, low=0) else 0
    moments._mean, moments._history = shaped("mean", mean, size), history
    moments._scatter = _from_triangle("scatter", scatter, size, symmetric=True)
    return moments


def _online_fields(online: RecursiveReadout) -> dict[str, Any]:
    return vars(online) | {"root": _upper_triangle(online.root.T)}


def _online(root: Any = None, factor: Any = None, **fields: Any) -> RecursiveReadout:
    n_columns, n_outputs = fields["batch"].matrix().shape
    for name in ("forgetting", "fade"):
        number(name, fields[name], 0, 1, above=True)
    number("penalty", fields["penalty"], low=0)
    for name in ("centre", "scales"):
        shaped(name, fields[name], n_columns)
    shaped("change", fields["change"], n_columns + 1, n_outputs)
    if factor is None:
        root = _from_triangle("root", root, n_columns + 1, symmetric=False).T
    else:  # an earlier release kept its inverse, with columns for the targets
        factor = _from_triangle("factor", factor, n_columns + 1 + n_outputs, symmetric=False)
        root = inverse(factor[:-n_outputs, :-n_outputs].T)
    return record(RecursiveReadout).build(root=root, **fields)


def _regressor(cls: Any, *kept: str) -> Kind:
    """The kind of a scikit-learn regressor, of which only what `predict` needs is kept."""
    kept += ("n_features_in_",)

    def fields(model: Any) -> dict[str, Any]:
        fitted = {name: vars(model)[name] for name in kept if name in vars(model)}
        return {"parameters": model.get_params(deep=False), "fitted": fitted}

    def build(parameters: dict[str, Any], fitted: dict[str, Any]) -> Any:
        known = inspect.signature(cls).parameters  # scikit-learn's parameters come and go
        model = cls(**{name: parameters[name] for name in parameters if name in known})
        vars(model).update({name: fitted[name] for name in kept if name in fitted})
        return model

    return Kind(cls.__name__, cls, fields, build)


_READOUT_ATTRIBUTES = inspect.get_annotations(DelayReadout)

MODELS: list[Kind] = [
    estimator(
        SpikingReservoir, _check_spiking, ["input_layout_", "spike_weights_", "spike_names_"]
    ),
    estimator(ImportedReservoir, _check_imported, optional=["input_layout_"]),
    estimator(ESN, _check_esn, optional=["input_layout_"]),
    estimator(DelayReadout, _check_readout, optional=_READOUT_ATTRIBUTES),
    with_subclasses(NEURON),
    with_subclasses(SYNAPSE),
]
PARTS: list[Kind] = [
    *CIRCUIT_PARTS,
    TIMED_ARRAY,
    estimator(NoReservoir, optional=["input_layout_"]),
    record(Pipeline, _check_pipeline),
    record(Preprocessing, _check_preprocessing),
    record(StagedPreprocessing, _check_preprocessing),
    record(InputStages),
    *(record(stage, stage.check) for stage in (Difference, Sign, RollingScale)),
    record(Scaler, _check_scaler),
    record(ReadoutWeights, _check_weights),
    record(Force),
    record(Settings, Settings.checked),
    record(TrialSettings, TrialSettings.checked),
    record(Layout, _check_layout),
    record(Series, _check_series),
    *map(record, [Predictor, State, InputState]),  # checked with their pipeline
    *map(record, [AlarmRule, Drift, Findings]),  # checked with their detector or stream
    record(Watch, _check_watch),
    record(Decoding, _check_decoding),
    record(FilterBank),
    record(Relay, _check_relay),
    Kind(
        "RunningPipeline",
        RunningPipeline,
        lambda running: {"pipeline": running.pipeline, "state": running.state()},
        resumed,
    ),
    Kind("Moments", Moments, _moments_fields, _moments),
    Kind("RecursiveReadout", RecursiveReadout, _online_fields, _online),
    *(_regressor(cls, "coef_", "intercept_") for cls in (LinearRegression, Ridge)),
    _regressor(MLPRegressor, "coefs_", "intercepts_", "out_activation_", "n_layers_"),
]
