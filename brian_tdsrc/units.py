"""Checks on arguments that carry physical units."""

from typing import Any

import numpy as np
from brian2 import (
    Quantity,
    amp,
    have_same_dimensions,
    ms,
    mV,
    nS,
    pA,
    second,
    siemens,
    volt,
)

from .arrays import FloatArray
from .series.units import conversion_factor
from .time_grid import grid_position


def customary_unit(dimensions: Any) -> Any:
    """pA, nS or mV for these dimensions, or else their SI unit, which may be a plain 1."""
    return next((u for u in (pA, nS, mV) if u.dim is dimensions), Quantity(1.0, dim=dimensions))


def base_unit(dimensions: Any) -> str:
    """The text of the SI unit, as an equation declares it."""
    named = (repr(unit) for unit in (amp, siemens, volt, second) if unit.dim is dimensions)
    return "1" if dimensions.is_dimensionless else next(named, repr(dimensions))


def values_in(name: str, value: Any, unit: Any) -> FloatArray:
    """Return a quantity as finite plain numbers in `unit`. Only a unit of 1 takes bare numbers."""
    if not isinstance(unit, Quantity):
        if np.asarray(value).dtype.kind not in "iuf" or not have_same_dimensions(value, 1):
            raise TypeError(f"{name} must be plain numbers with no units, but it is {value!r}.")
        value = np.asarray(value)
    elif not isinstance(value, Quantity) or not have_same_dimensions(value, unit):
        raise TypeError(
            f"{name} needs Brian units, as in {name}=5*{unit} (from brian2 import {unit}), "
            f"but it is {value!r}."
        )
    values = np.asarray(value / unit, dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, not {value}.")
    return values


def value_in(name: str, value: Any, unit: Any) -> float:
    """Return a single quantity as a plain number in `unit`."""
    values = values_in(name, value, unit)
    if values.ndim:
        raise TypeError(f"{name} must be a single value, not {value!r}.")
    return float(values)


def seconds(name: str, value: Any) -> float:
    """Return a positive duration in seconds."""
    is_time = isinstance(value, Quantity) and value.dim is second.dim and not value.ndim
    if is_time and 0 < float(value) < np.inf:  # spares Brian's slow arithmetic
        return float(value)
    if value_in(name, value, ms) <= 0:
        raise ValueError(f"{name} must be a positive time, not {value}.")
    return float(value)


def stored_times(name: str, times: Any, unit: Any = None) -> tuple[FloatArray, float]:
    """Return times in seconds, and their relative precision if they were in single precision.

    They may carry the units of Brian, of Neo or of NumPy. Bare numbers need a `unit`.
    """
    if hasattr(times, "variable"):  # a view of a Brian variable
        times = times[:]
    if isinstance(times, list | tuple) and any(isinstance(time, np.ndarray) for time in times):
        return np.array([one_time(name, time) for time in times]), 0.0  # NumPy would drop units
    values, single = np.asarray(times), False
    if isinstance(times, Quantity) and times.dim is second.dim:
        # Multiplying by a unit widens single precision, which only the values then give away.
        scale, single = 1.0, _was_single(values) or _was_single(values / 1e-3)
    elif hasattr(times, "dimensionality"):
        scale = conversion_factor(name, times.dimensionality.string, "s")
    elif values.dtype.kind == "m":
        scale, values = 1.0, values / np.timedelta64(1, "s")
    elif unit is not None and not isinstance(times, Quantity) and values.dtype.kind in "iuf":
        scale = seconds("unit", unit)
    else:
        raise TypeError(
            f"{name} needs Brian units of time, since bare numbers could be seconds, milliseconds "
            "or samples. Multiply them by their unit (from brian2 import second), or read spikes "
            "with Spikes.read(spikes, unit=second)."
        )
    result = values.astype(np.float64) * scale
    if not np.isfinite(result).all():
        raise ValueError(f"{name} must be finite, but it holds NaN or infinity.")
    return result, 2.0**-24 if single or values.dtype == np.float32 else 0.0


def _was_single(values: FloatArray) -> bool:
    """Whether single precision holds all of `values`. Whole numbers count as exact."""
    for some in values.ravel()[-3:], values:  # the first pass nearly always settles it
        single = some.clip(-1e38, 1e38).astype(np.float32)
        if (np.abs(single - some) > 1e-15 * np.abs(some)).any():
            return False
    return bool((single % 1).any())


def one_time(name: str, time: Any) -> float:
    """Return a single time, which may be negative, in seconds."""
    value, _ = stored_times(name, time)
    if value.ndim:
        raise TypeError(f"{name} must be a single value, not {time!r}.")
    return float(value)


def positions_of(name: str, times: Any, step: float) -> FloatArray:
    """Return the `grid_position` of times with units, on a grid of `step` seconds from zero."""
    values, precision = stored_times(name, times)
    return grid_position(values, step, precision=precision)


def position_of(name: str, time: Any, step: float) -> float:
    """Return `positions_of` a single time."""
    value_in(name, time, second)
    return float(positions_of(name, time, step))


def whole_steps(name: str, duration: Quantity, dt: Quantity, in_samples: bool = False) -> int:
    """Return how many steps of `dt` make `duration`, which must be a whole multiple."""
    position = float(grid_position(seconds(name, duration), seconds("dt", dt)))
    steps = max(round(position), 1)
    if position != steps:
        what, cause = (
            ("samples", "sample_duration") if in_samples else ("time steps", "the time step")
        )
        raise ValueError(
            f"{name} ({duration}) must be a whole number of {what} of {dt}. "
            f"Use {steps * dt}, or change {cause}."
        )
    return steps
