"""Run a reservoir on a series, and measure its health."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from brian2 import Equations, second, volt
from numpy.typing import NDArray
from scipy.linalg import svdvals
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..engines.probes import Probe
from ..estimators.base import ReservoirModel
from ..estimators.forecaster import Forecaster
from ..pipeline.fitted import Pipeline
from ..pipeline.limits import OutOfRangeWarning
from ..pipeline.scaler import Scaler
from ..pipeline.settings import Settings
from ..readout.stack import stack
from ..reservoirs.added_bias import tested_variables
from ..reservoirs.base import NO_WINDOW, Reservoir
from ..reservoirs.circuit import CircuitReservoir
from ..reservoirs.imported import ImportedReservoir
from ..series import Layout, Series
from ..spiking.circuit import Circuit, Population
from .report import HealthReport

_MAX_SAMPLES = 2000
_MIN_SAMPLES = 50
_PAST_SAMPLES = 400
_LOOP_SAMPLES = 500
_STEPS_AT_ONCE = 4_000_000  # of all cells together
_ROUNDING = 1e-9


def health(model: Any, series: Any = None) -> HealthReport:
    """Check a model for the usual faults, and name the parameter to change for each.

    Parameters
    ----------
    model : fitted Forecaster, Regressor or Classifier, or a reservoir
        What to check. A bare reservoir need not be fitted, and gets `series` standardised.
    series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them, optional
        Typical input. The reservoir runs on its last 2,000 samples, with trials end to end. For a
        `Forecaster` it is the training series by default, but unseen data judge copying better.

    Returns
    -------
    HealthReport
        The measures and the advice. Print it, or draw it with `plot.health`.

    Examples
    --------
    >>> from brian_tdsrc import ESN, datasets
    >>> report = health(ESN(spectral_radius=4, random_state=0), datasets.lorenz(500))
    >>> "diverging" in report.problems
    True
    """
    if not isinstance(model, Reservoir | ReservoirModel):
        raise TypeError(
            f"model must be a fitted Forecaster, Regressor or Classifier, or a reservoir, not "
            f"{model!r}. For an Ensemble, pass one of its members_."
        )
    if isinstance(model, ReservoirModel):
        check_is_fitted(model)
        if not model.reservoir_.takes_signal:
            raise TypeError(
                "health feeds a signal, and this model takes spikes. To see how its cells fire, "
                "pass one recording from model.simulate(trials) to analysis.firing_statistics or "
                "plot.raster."
            )
    if series is None and not isinstance(model, Forecaster):
        raise ValueError("series is missing. Pass some typical input, such as the training data.")
    if isinstance(model, ReservoirModel):
        pipeline = model.pipeline_
        if series is None and isinstance(model, Forecaster):
            series = model.history_
        raw = _checked(model.input_layout_.read("series", series))
        scaled = [_reservoir_inputs(pipeline, trial) for trial in raw]
        report = _reservoir_health(pipeline.reservoir, pipeline.input_delays, scaled)
        if not isinstance(model, Forecaster):
            return report
        return replace(report, copy_ratio=_copy_ratio(model, raw), strays=_strays(model, raw))
    if getattr(model, "n_features_in_", 0):
        layout = getattr(model, "input_layout_", Layout(model.n_features_in_, False, None))
        trials = _checked(layout.read("series", series))
    else:
        trials = _checked(Series.read("series", series))
        model = Settings().drawn(model, list(map(Scaler.of(trials).transform, trials)))
    return _reservoir_health(model, NO_WINDOW, list(map(Scaler.of(trials).transform, trials)))


def _checked(series: Series) -> list[FloatArray]:
    rows = np.concatenate(series.trials)[-_MAX_SAMPLES:]
    if len(rows) < _MIN_SAMPLES or not np.ptp(rows, axis=0).any():
        raise ValueError(
            f"series must have at least {_MIN_SAMPLES} samples, and not be constant."
            + series.transposed_hint
        )
    return series.trials


def _reservoir_inputs(pipeline: Pipeline, trial: FloatArray) -> FloatArray:
    """The scaled samples and, after FORCE, the model's latest output beside each."""
    predictor, scaled = pipeline.predictor, pipeline.preprocessing.apply(trial).scaled
    if predictor.feedback_range is None:
        return predictor.clipped(scaled)
    outputs = pipeline.fastest().start().feed(trial)[1].outputs.clip(*predictor.feedback_range)
    return np.hstack([predictor.clipped(scaled), stack(outputs, [1])])


def _reservoir_health(
    reservoir: Reservoir, input_delays: IntArray, trials: list[FloatArray]
) -> HealthReport:
    inputs = np.concatenate(trials)[-_MAX_SAMPLES:]
    (on_noise, first), (_, second) = (
        np.split(_after_random_past(reservoir, input_delays, inputs, seed), [_PAST_SAMPLES])
        for seed in (0, 1)
    )
    settling = reservoir.settling_samples + int(input_delays[-1])
    on_noise, settled = (rows[min(settling, len(rows) // 2) :] for rows in (on_noise, first))
    singular_values = svdvals(on_noise - on_noise.mean(axis=0))[: len(on_noise) - 1]
    spread = max(np.sqrt(settled.var(axis=0).mean()), _ROUNDING)
    circuit = reservoir.circuit_ if isinstance(reservoir, CircuitReservoir) else None
    silent, saturated = _stuck_cells(circuit, settled) if circuit else _stuck_units(settled)
    spiking = bool(circuit and circuit.are_rates.any())
    return HealthReport(
        spiking=spiking,
        imported=isinstance(reservoir, ImportedReservoir),
        activity=np.abs(settled).mean(axis=0)[circuit.are_rates if circuit and spiking else ...],
        silent_share=float(silent.mean()),
        saturated_share=float(saturated.mean()),
        singular_values=singular_values / (singular_values.sum() or 1),
        # Spiking cells never forget their phase, so it is their rates that have to agree.
        distance=np.sqrt(np.mean((first - second) ** 2, axis=1)) / spread,
        lowest_potential=_lowest_potential(reservoir, input_delays, inputs) if circuit else None,
    )


def _lowest_potential(reservoir: Any, input_delays: IntArray, inputs: FloatArray) -> float | None:
    """The lowest membrane potential of the output's cells, or None if they have none in volts."""
    circuit, lowest = reservoir.circuit_, np.inf
    columns: dict[str, list[int]] = {}
    for (cells, _), first in zip(circuit.outputs, circuit.first_features, strict=True):
        for name, dim in tested_variables(circuit.populations[cells.population]).items():
            if dim == volt.dim:
                columns.setdefault(name, []).extend(range(first, first + cells.size))
    if not (names := [Probe(*entry) for entry in columns.items()]):
        return None
    simulation = reservoir.fastest().start(input_delays)
    n_rows = _STEPS_AT_ONCE // (circuit.steps_per_sample * circuit.n_features) + 1
    # An engine that cannot resume would replay all the earlier pieces for each one.
    for start in range(0, len(inputs) if simulation.resumes else 1, n_rows):
        recorded = simulation.run(inputs[start : start + n_rows], record=names).variables
        lowest = min(lowest, *(values.min() for values in recorded.values()))
    return float(lowest)


def _after_random_past(
    reservoir: Reservoir, input_delays: IntArray, inputs: FloatArray, seed: int
) -> FloatArray:
    """Each neuron's output on white noise, then on `inputs`. Its own noise ignores the seed."""
    reservoir = copy.copy(reservoir.fastest())
    reservoir.__dict__.update(projection_=None)  # an ESN's compression would hide its units
    past = np.random.default_rng(seed).standard_normal((_PAST_SAMPLES, inputs.shape[1]))
    run = reservoir.start(input_delays).run(np.vstack([past, inputs]), record=["features"])
    assert run.features is not None
    return run.features


def _stuck_cells(
    circuit: Circuit, rates: FloatArray
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The silent and the saturated. A variable has no ceiling, and is silent if it is constant."""
    shortest = np.concatenate(
        [
            _shortest_interval(circuit.populations[k], circuit.dt)[start:stop]
            for (k, start, stop), _ in circuit.outputs
        ]
    )
    never_fires = rates.max(axis=0) * max(circuit.filter_taus) < 1e-3  # one spike gives 0.1
    silent = np.where(circuit.are_rates, never_fires, np.ptp(rates, axis=0) == 0)
    return silent, circuit.are_rates & (np.median(rates, axis=0) * shortest > 1)


def _shortest_interval(cells: Population, dt: float) -> FloatArray:
    """Each cell's interval when it is near its ceiling, which the step and its pause set."""
    name, equations = cells.refractory or "", Equations(cells.equations)
    pause = cells.constants.get(name, 0.0)
    if name in equations and equations[name].dim == second.dim:
        pause = cells.values.get(name, 0.0)
    return np.broadcast_to(3 * cells.every * dt + 1.25 * np.asarray(pause), cells.size)


def _stuck_units(states: FloatArray) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    saturated = np.median(np.abs(states), axis=0) > 0.99
    return (states.std(axis=0) < _ROUNDING) & ~saturated, saturated


def _copy_ratio(model: Forecaster, trials: list[FloatArray]) -> float | None:
    scale, first = Scaler.of(trials).scale_, model.washout_
    pairs = zip(trials, model.predict(trials), strict=True)
    errors = np.concatenate([x[first + 1 :] - estimate[first:-1] for x, estimate in pairs])
    changes = np.concatenate([np.diff(x[first:], axis=0) for x in trials])
    if not changes.any():
        return None
    return float(np.linalg.norm(errors / scale) / np.linalg.norm(changes / scale))


def _strays(model: Forecaster, trials: list[FloatArray]) -> bool | None:
    series, running = max(reversed(trials), key=len), model.pipeline_.fastest().start()
    if len(series) <= min(running.pipeline.reach, model.washout_):
        return None
    running.feed(series[-_MAX_SAMPLES - running.pipeline.reach :])
    try:
        with warnings.catch_warnings(action="error", category=OutOfRangeWarning):
            running.forecast(_LOOP_SAMPLES, "series")
    except OutOfRangeWarning, FloatingPointError:
        return True
    return False
