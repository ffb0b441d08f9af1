"""How forecasts are scored. Every function fits on the training part, and scores on the rest."""

import warnings
from dataclasses import dataclass, field

import numpy as np

from brian_tdsrc import OutOfRangeWarning, SpikingReservoir, backtest, datasets, metrics

N_TRAIN, N_STARTS, START_GAP = 4000, 20, 100
LYAPUNOV_STEPS = 1 / 0.906 / 0.1
NEUROBENCH_LENGTH, NEUROBENCH_REPEATS = 750, 30

warnings.simplefilter("ignore", OutOfRangeWarning)


@dataclass
class Outcome:
    """The scores of one fitted model, and the figures that qualify a spiking result."""

    scores: dict[str, float]
    n_features: int = 0
    steps_a_sample: int = 0
    mean_rate: float = 0.0
    spikes_a_sample: float = 0.0
    settings: dict = field(default_factory=dict)


def described(model, **scores: float) -> Outcome:
    """`scores` with the size of `model`, and its mean rate among the cells that fire."""
    if not hasattr(model, "reservoir_"):
        return Outcome(scores)
    reservoir, settings = model.reservoir_, model.settings_
    outcome = Outcome(scores, settings.n_features(reservoir), settings=vars(settings))
    if isinstance(reservoir, SpikingReservoir):
        ((_, run),) = model.pipeline_.run_trials([model.history_], ["features", "spikes"])
        counts = np.bincount(run.spike_indices) / len(run.features)
        outcome.mean_rate = counts[counts > 0].mean() / reservoir.circuit_.sample_duration
        outcome.spikes_a_sample = counts.sum()
        outcome.steps_a_sample = reservoir.circuit_.steps_per_sample
    return outcome


def closed_loop(model, series, horizon: int, unit: float = 1.0, nrmse: bool = False) -> Outcome:
    """Valid time in `unit` steps from 20 starts, and the climate of 1,000 steps."""
    training, origins = series[:N_TRAIN], range(N_TRAIN, N_TRAIN + N_STARTS * START_GAP, START_GAP)
    options = {"origins": origins, "refit": False, "give_up_at": None if nrmse else 0.4}
    table = backtest(model.fit(training), series, horizon=horizon, **options)
    errors = {origin: rows.fillna(1e9).to_numpy() for origin, rows in table.groupby("origin")}
    valid = [metrics.valid_time(0 * e, e, scale=training.std(axis=0)) for e in errors.values()]
    climate = metrics.stays_on_attractor(series[N_TRAIN : N_TRAIN + 1000], model.forecast(1000))
    scores = {"valid": np.mean(valid) / unit, "on_attractor": climate}
    if nrmse:
        truths = [series[origin : origin + horizon].reshape(horizon, -1) for origin in errors]
        pairs = zip(truths, errors.values(), strict=True)
        scores["nrmse"] = np.mean([metrics.nrmse(truth, truth + e) for truth, e in pairs])
    return described(model, **scores)


def one_step(model, series) -> Outcome:
    """The first 80% to train, and NRMSE on the rest."""
    cut = int(0.8 * len(series))
    predictions = model.fit(series[:cut]).predict(series)[cut - 1 : -1]
    return described(model, nrmse=metrics.nrmse(series[cut:], predictions))


def neurobench_series() -> np.ndarray:
    """NeuroBench's Mackey-Glass series, regenerated from its equation."""
    return datasets.mackey_glass(
        2600, history=0.7206597, sample_interval=197 / 75, transient=0, method="rk4"
    )


def neurobench(model, series, repeat: int) -> Outcome:
    """sMAPE over 750 closed-loop steps, after 750 to train."""
    start = int(37.5 * repeat)
    training, truth = series[start : start + 2 * NEUROBENCH_LENGTH].reshape(2, -1)
    forecast = model.fit(training).forecast(NEUROBENCH_LENGTH)
    return described(model, smape=metrics.smape(truth, forecast))
