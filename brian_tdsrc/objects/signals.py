"""What can be fed to our Brian objects: an array, a `TimedArray`, or another group's variable."""

import math
from typing import Any

import numpy as np
from brian2 import Quantity, TimedArray, get_dimensions, linked_var, second

from ..arrays import as_series
from ..brian_internals import LinkedVariable, VariableView
from ..time_grid import TOLERANCE, grid_position
from ..units import position_of
from .array_group import ArrayGroup

_NEVER = 1e300  # stands for infinity, which a standalone program's arguments cannot spell

# An array reaches generated code as a TimedArray, which is asked for row k at k times this many
# seconds. Any time shorter than a step will do: Brian then expects no alignment with the clock.
_ROW = 1e-9


class Signal:
    """A checked signal with `n_channels`.

    An array gives one row at each sample of the group that reads it, from that group's first sample
    on. A `TimedArray` follows the time of the network, as it does everywhere in Brian.
    """

    def __init__(self, name: str, source: Any) -> None:
        self.name = name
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
            self.n_channels = as_series(name, source.values).shape[1]
        else:
            self.dimensions = get_dimensions(source)
            source = as_series(name, source)
            self.n_channels = source.shape[1]
        self.source = source

    @property
    def is_linked(self) -> bool:
        return isinstance(self.source, LinkedVariable)

    def n_samples(self, interval: float) -> float:
        """How many samples of `interval` seconds start before the signal ends."""
        if isinstance(self.source, TimedArray):
            return math.ceil(grid_position(len(self.source.values) * self.source.dt, interval))
        return math.inf if self.is_linked else len(self.source)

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
        time = "t"
        if isinstance(source, np.ndarray):
            source = TimedArray(source.copy(), dt=_ROW * second, name=f"{group.name}_{self.name}")
            time = f"{group.sample_number()} * {_ROW!r}"
        group.namespace[name] = source
        return f"{name}({time})" if source.values.ndim == 1 else f"{name}({time}, i)"


class LoopSwitch:
    """Decides when a loop in `group` leaves `signal`: at `closed_from`, or when the signal ends.

    `closed_from` counts from the group's first sample. It is held in the variable `_closing_time`.

    Attributes
    ----------
    is_open : str
        Code that is 1 while the signal is in use, and 0 afterwards.
    """

    def __init__(self, group: ArrayGroup, signal: Signal | None) -> None:
        self._signal = signal
        self._clock = group.clock
        group.add_array("_closing_time", _NEVER, size=1, scalar=True, dimensions=second.dim)
        self._closing_time = group.state("_closing_time")
        self.is_open = "0"
        if signal is None:
            return
        margin, source = f"{TOLERANCE!r} * dt", signal.source
        self.is_open = f"int({group.elapsed_time()} + {margin} < _closing_time)"
        if isinstance(source, TimedArray):
            self.is_open += f" * int(t + {margin} < {len(source.values) * source.dt!r})"
        elif not signal.is_linked:
            self.is_open += f" * int({group.sample_number()} < {len(source)})"

    def settings(self, closed_from: Quantity | None) -> dict[VariableView, Any]:
        """What to assign, to close the loop at the first sample from `closed_from` on."""
        if closed_from is None:
            return {}
        interval = self._clock.dt_
        n_samples = self._signal.n_samples(interval) if self._signal else 0
        position = position_of("closed_from", closed_from, interval)
        if not 0 <= position <= n_samples:
            raise ValueError(
                f"closed_from is {closed_from}, but the signal that it replaces lasts from 0 to "
                f"{n_samples * interval * second}, counted from this object's first sample. "
                "Close the loop within that time."
            )
        return {self._closing_time: position * interval * second}
