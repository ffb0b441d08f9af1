"""The protocol for chaotic series: how long they are, where forecasts start, and their scores."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .. import datasets, metrics
from ..arrays import FloatArray, as_series
from ..pipeline.limits import OutOfRangeWarning
from ..pipeline.scaler import Scaler
from ..search.backtest import backtest

N_TRAINING = 4000
N_STEPS = 1000
WASHOUT = 200  # longer than any delay, so that every readout is fitted on the same rows
START_SPACING = 100
MAX_STARTS = 20
HORIZONS = (10, 20, 50, 100, 200, 500, N_STEPS)
VALID_ERROR = 0.4  # in standard deviations; a forecast is valid until its error first exceeds this


@dataclass(frozen=True, eq=False)
class System:
    """A chaotic series, and the sizes and lags with which the paper forecasts it."""

    name: str
    generate: Callable[[int], FloatArray]
    n_features: int  # SRC and ESN have this many neurons, and TDSRC a fifth with five lags
    lag_steps: tuple[int, ...]

    @cached_property
    def series(self) -> FloatArray:
        """Standardised by its training part."""
        n_samples = N_TRAINING + (MAX_STARTS - 1) * START_SPACING + N_STEPS
        raw = as_series(self.name, self.generate(n_samples))
        return Scaler.of([raw[:N_TRAINING]]).transform(raw)

    @property
    def training(self) -> FloatArray:
        return self.series[:N_TRAINING]

    def truth(self, origin: int = N_TRAINING) -> FloatArray:
        """What a forecast from ``series[:origin]`` should be."""
        return self.series[origin : origin + N_STEPS]


LORENZ = System("Lorenz", datasets.lorenz, 400, lag_steps=(1, 2, 3, 4, 6, 9, 12))
MACKEY_GLASS = System("Mackey-Glass", datasets.mackey_glass, 800, (1, 3, 6, 9, 12, 18, 24))
SYSTEMS = (LORENZ, MACKEY_GLASS)


def origins(n_starts: int) -> range:
    """Where the test forecasts start."""
    return range(N_TRAINING, N_TRAINING + n_starts * START_SPACING, START_SPACING)


def long_forecast(model: Any) -> FloatArray:
    """The closed loop that follows the training series. Its scores show whether it strays."""
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
        return as_series("forecast", model.forecast(N_STEPS))


def scores(system: System, model: Any, n_starts: int) -> dict[str, Any]:
    """A fitted model's mean valid time, and the scores of its one long forecast."""
    starts: dict[str, Any] = {"origins": origins(n_starts), "refit": False}
    errors = backtest(model, system.series, horizon=N_STEPS, give_up_at=VALID_ERROR, **starts)
    truth, forecast = system.truth(), long_forecast(model)
    return {
        "valid_steps": errors[0].count() / n_starts,
        "on_attractor": float(metrics.stays_on_attractor(truth, forecast)),
        **{f"nrmse_{n}": metrics.nrmse(truth[:n], forecast[:n]) for n in HORIZONS},
    }
