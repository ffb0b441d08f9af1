"""Checks on arguments that carry physical units."""

from typing import Any

import numpy as np
from brian2 import Quantity, have_same_dimensions, ms, second

from .arrays import FloatArray
from .time_grid import grid_position


def values_in(name: str, value: Any, unit: Quantity) -> FloatArray:
    """Return a quantity as finite plain numbers in `unit`, and refuse bare numbers."""
    if not isinstance(value, Quantity) or not have_same_dimensions(value, unit):
        raise TypeError(
            f"{name} needs Brian units, as in {name}=5*{unit} (from brian2 import {unit}), "
            f"but it is {value!r}."
        )
    values = np.asarray(value / unit, dtype=np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite, not {value}.")
    return values


def value_in(name: str, value: Any, unit: Quantity) -> float:
    """Return a single quantity as a plain number in `unit`."""
    values = values_in(name, value, unit)
    if values.ndim:
        raise TypeError(f"{name} must be a single value, not {value!r}.")
    return float(values)


def seconds(name: str, value: Any) -> float:
    """Return a positive duration in seconds."""
    if value_in(name, value, ms) <= 0:
        raise ValueError(f"{name} must be a positive time, not {value}.")
    return float(value)


def positions_of(name: str, times: Any, step: float) -> FloatArray:
    """Return the `grid_position` of times with units, on a grid of `step` seconds from zero."""
    # Multiplying by a unit widens single precision, which only the values then give away.
    for unit in (second, ms):
        values = values_in(name, times, unit)
        with np.errstate(over="ignore"):
            single = values.astype(np.float32)
        if np.allclose(single, values, rtol=1e-15, atol=0):
            return grid_position(single, step / float(unit))
    return grid_position(values_in(name, times, second), step)


def position_of(name: str, time: Any, step: float) -> float:
    """Return `positions_of` a single time."""
    value_in(name, time, second)
    return float(positions_of(name, time, step))


def whole_steps(name: str, duration: Quantity, dt: Quantity) -> int:
    """Return how many steps of `dt` make `duration`, which must be a whole multiple."""
    position = float(grid_position(seconds(name, duration), seconds("dt", dt)))
    steps = max(round(position), 1)
    if position != steps:
        raise ValueError(
            f"{name} ({duration}) must be a whole number of time steps of {dt}. "
            f"Use {steps * dt}, or change the time step."
        )
    return steps
