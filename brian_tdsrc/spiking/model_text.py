"""What neuron and synapse models share: Brian text, and the values of the names in it."""

import copy
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from brian2 import DEFAULT_FUNCTIONS, Equations, Quantity, TimedArray, get_dimensions, second

from ..brian_internals import DEFAULT_CONSTANTS, DEFAULT_UNITS, get_identifiers
from ..units import base_unit
from .circuit import TimedValues
from .drawing import is_drawn

_GROUP_NAMES = {"t", "t_in_timesteps", "dt", "i", "N", "xi", "lastspike", "not_refractory"}
_parse = lru_cache(256)(Equations)  # Brian takes milliseconds, and every run asks


class ModelText:
    """The base of a frozen model. `_kind` is the word for one of its elements."""

    _kind: str
    equations: str
    method: Any
    parameters: Mapping[str, Any]
    initial: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.equations, str):
            raise TypeError(
                f"equations must be a string, not {type(self.equations).__name__}. "
                "For a brian2.Equations object, pass str(equations)."
            )
        for name, value in self.parameters.items():
            if isinstance(value, float | np.ndarray) and np.isnan(np.asarray(value)).any():
                raise ValueError(f"The {self._kind} model's {name} is NaN. Give it a value.")
        if "gsl" in str(self.method):
            raise ValueError(
                f"No engine runs method={self.method!r}. Name an explicit one, such as 'rk4'."
            )
        if unknown := sorted(self.initial.keys() - (stored := self.stored_variables)):
            raise ValueError(
                f"initial names {unknown[0]!r}, but the variables are {sorted(stored)}."
            )

    @property
    def _parsed(self) -> Equations:
        return _parse(self.equations)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A deep copy of a Brian function loses its units, so functions are shared.
        memo.update({id(value): value for value in self.parameters.values() if callable(value)})
        return self._changed(**copy.deepcopy(vars(self), memo))

    def __getstate__(self) -> dict[str, Any]:
        parameters = {
            name: _PickledTimedArray(value) if isinstance(value, TimedArray) else value
            for name, value in self.parameters.items()
        }
        return vars(self) | {"parameters": parameters}

    def __copy__(self) -> Self:
        return self  # it is frozen

    @property
    def stored_variables(self) -> set[str]:
        """The variables of the equations that are no subexpressions."""
        equations = self._parsed
        return equations.diff_eq_names | equations.parameter_names

    def starting_values(self, size: int) -> dict[str, Any]:
        """The state at rest, and the parameters that have a value for each element."""
        values = {name: value for name, value in self.parameters.items() if np.ndim(value)}
        for name, value in self.initial.items():
            values[name] = self.parameters.get(value, value) if isinstance(value, str) else value
        for name, value in values.items():
            if is_drawn(value) and name in self.initial:
                raise ValueError(f"initial[{name!r}] has yet to be drawn. Fit the reservoir again.")
            if np.shape(value) not in ((), (size,)):
                raise ValueError(
                    f"The {self._kind} model's {name} has shape {np.shape(value)}. Give one value, "
                    f"or one for each of the {size} {self._kind}s."
                )
        return values

    def _changed(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, but a subclass may have other arguments."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self) | changes)
        return twin

    def _declarations(self) -> list[str]:
        """An equation for each parameter that has a value for each element."""
        return [declaration(name, v) for name, v in self.parameters.items() if np.ndim(v)]

    def _constants(self) -> dict[str, Any]:
        return {name: _plain(v) for name, v in self.parameters.items() if not np.ndim(v)}

    def _check_initial_units(self, initial: Mapping[str, Any]) -> None:
        equations = self._parsed
        for name, value in initial.items():
            if get_dimensions(value) != equations[name].dim:
                raise TypeError(
                    f"initial[{name!r}] needs units of {base_unit(equations[name].dim)}, "
                    f"but it is {value!r}."
                )

    def _check_names(self, code: str, others: Collection[str] = ()) -> None:
        """Refuse a name that has no meaning, or two that engines could choose from."""
        equations = self._parsed
        taken = {*_GROUP_NAMES, *DEFAULT_CONSTANTS, *DEFAULT_UNITS, *DEFAULT_FUNCTIONS, *others}
        for name in self.parameters:
            if name in equations.names:
                raise ValueError(
                    f"{name} is both a parameter and a variable of the equations. Remove its "
                    "equation, or give its value in initial."
                )
            if name in taken:
                raise ValueError(
                    f"Brian has its own meaning for {name!r}, and would ignore the parameter of "
                    "that name. Rename the parameter."
                )
        temporary = re.findall(r"(?:^|;)\s*(\w+)\s*=(?!=)", code, re.MULTILINE)
        defined = {*taken, *equations.names, *equations.stochastic_variables, *temporary}
        used = equations.identifiers | get_identifiers(code)
        if missing := sorted(used - defined - self.parameters.keys()):
            raise ValueError(
                f"The {self._kind} model uses {', '.join(missing)}, which parameters does not "
                "give. To edit a model and keep its values, use "
                "dataclasses.replace(model, equations=...)."
            )


def declaration(name: str, value: Any, flags: str = " (constant)") -> str:
    """The equation of a stored variable with the units of `value`."""
    return f"{name} : {base_unit(get_dimensions(value))}{flags}"


def code_of(*texts: Any) -> str:
    """Those of `texts` that are text, joined, without their comments."""
    return re.sub("#.*", "", "\n".join(text for text in texts if isinstance(text, str)))


@dataclass
class _PickledTimedArray:
    """Is unpickled as a new `TimedArray`, which cannot be pickled itself."""

    array: TimedArray

    def __reduce__(self) -> tuple[Any, ...]:
        return TimedArray, (Quantity(self.array.values, dim=self.array.dim), self.array.dt * second)


def _plain(parameter: Any) -> Any:
    if isinstance(parameter, TimedArray):
        return TimedValues(Quantity(parameter.values, dim=parameter.dim), parameter.dt)
    return parameter
