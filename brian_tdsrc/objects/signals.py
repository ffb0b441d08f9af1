"""What can be fed to our Brian objects: an array, a `TimedArray`, or another group's variable."""

import math
from typing import Any

import numpy as np
from brian2 import Quantity, TimedArray, get_dimensions, second
from brian2.core.variables import LinkedVariable, VariableView, linked_var

from ..arrays import as_series
from ..units import value_in
from .array_group import ArrayGroup

_NEVER = 1e300  # stands for infinity, which a standalone program's arguments cannot spell


class Signal:
    """A checked signal with `n_channels`, which lasts `n_samples` of `interval` seconds."""

    def __init__(self, name: str, source: Any, interval: float) -> None:
        self.name = name
        self.n_samples: float = math.inf
        if isinstance(source, VariableView):
            source = linked_var(source)
        if isinstance(source, LinkedVariable):
            if isinstance(source.index, str):
                raise TypeError(f"{name} must be linked with an array as index, not a name.")
            self.dimensions = source.variable.dim
            size = 1 if source.variable.scalar else len(source.group)
            self.n_channels = size if source.index is None else len(source.index)
        elif isinstance(source, TimedArray):
            self.dimensions = source.dim
            length, self.n_channels = as_series(name, source.values).shape
            self.n_samples = math.ceil(round(length * source.dt / interval, 6))
        else:
            self.dimensions = get_dimensions(source)
            source = as_series(name, source)
            self.n_samples, self.n_channels = source.shape
        self.source = source

    @property
    def is_linked(self) -> bool:
        return isinstance(self.source, LinkedVariable)

    def require(self, n_channels: int) -> None:
        if self.n_channels != n_channels:
            raise ValueError(
                f"{self.name} has {self.n_channels} channels, but {n_channels} are needed. Pass "
                "the channels that were trained on, with time as the first axis."
            )

    def expression(self, group: ArrayGroup) -> str:
        """Return code for the present value in `group`, which has one element for each channel."""
        self.require(len(group))
        source, name = self.source, f"{self.name}_signal"
        if self.is_linked:
            group.link(name, source.group, source.name, source.index)
            return name
        if isinstance(source, np.ndarray):
            source = TimedArray(source.copy(), dt=group.clock.dt, name=f"{group.name}_{self.name}")
        group.namespace[name] = source
        return f"{name}(t)" if source.values.ndim == 1 else f"{name}(t, i)"


def closing_time(closed_from: Quantity | None, n_samples: float, interval: float) -> float:
    """When a loop leaves a signal of `n_samples`: between two samples, safe from rounding."""
    first = n_samples
    if closed_from is not None:
        first = math.ceil(round(value_in("closed_from", closed_from, second) / interval, 6))
        if not 0 <= first <= n_samples:
            raise ValueError(
                f"closed_from is {closed_from}, but the signal that it replaces lasts from 0 to "
                f"{n_samples * interval * second}. Close the loop within that time."
            )
    return min((first - 0.5) * interval, _NEVER)
