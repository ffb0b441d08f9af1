"""A neuron model: Brian equations, and where synapses and input land in them."""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from brian2 import (
    DEFAULT_FUNCTIONS,
    Equations,
    Quantity,
    TimedArray,
    amp,
    get_dimensions,
    second,
    siemens,
)

from ..brian_internals import DEFAULT_CONSTANTS, DEFAULT_UNITS, get_identifiers, get_unit
from . import cells
from .circuit import Population, TimedValues

SPIKE_OFFSET = "spike_offset"
REFRACTORY_PERIOD = "refractory_period_of_group"
_GROUP_NAMES = {"t", "t_in_timesteps", "dt", "i", "N", "xi", "lastspike", "not_refractory"}


@dataclass(frozen=True, eq=False)
class NeuronModel:
    """One cell, written as for a Brian `NeuronGroup`.

    If you leave out `equations`, it is the paper's Izhikevich cell, and `parameters` and `initial`
    change that cell's values. If you give `equations`, you give all of their parameters too. To
    edit the text of an existing cell and keep its values, use `dataclasses.replace`.

    Parameters
    ----------
    equations, threshold, reset, refractory, method
        As for `brian2.NeuronGroup`. If the reset sets a variable ``spike_offset : second``, the
        spike counts as fired that long after the start of its time step.
    parameters : dict
        The constants that the text names: one quantity each, or an array with one for each neuron.
        A `TimedArray` is a function of the time since the start from rest.
    initial : dict
        The state at rest. Each value is a quantity, an array of them, or the name of a
        parameter. Variables that are not named start at zero.
    input_variable : str
        The parameter of the equations, in amperes, that is set to the bias plus the input.
    synapse_variable : str
        The conductance to which an arriving spike adds its signed weight.
    inhibitory_variable : str, optional
        A conductance of their own for negative weights, which add their magnitude to it.

    Examples
    --------
    >>> from brian2 import pA
    >>> adapting = NeuronModel(parameters={"d": 20 * pA})
    >>> leaky = NeuronModel.lif()
    """

    equations: str = None  # type: ignore[assignment]
    threshold: str = cells.IZHIKEVICH["threshold"]
    reset: str = cells.IZHIKEVICH["reset"]
    refractory: Quantity | str | bool = False
    method: str = "euler"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    input_variable: str = "I_in"
    synapse_variable: str = "s"
    inhibitory_variable: str | None = None

    def __post_init__(self) -> None:
        if is_papers_cell := self.equations is None:
            object.__setattr__(self, "equations", cells.IZHIKEVICH["equations"])
            for name in ("parameters", "initial"):
                object.__setattr__(self, name, {**cells.IZHIKEVICH[name], **getattr(self, name)})
        if not isinstance(self.equations, str):
            raise TypeError(
                f"equations must be a string, not {type(self.equations).__name__}. "
                "For a brian2.Equations object, pass str(equations)."
            )
        for name, value in self.parameters.items():
            if isinstance(value, float | np.ndarray) and np.isnan(np.asarray(value)).any():
                raise ValueError(f"The neuron model's {name} is NaN. Give it a value.")
        if "gsl" in str(self.method):
            raise ValueError(
                f"No engine runs method={self.method!r}. Name an explicit one, such as 'rk4'."
            )
        if is_papers_cell:
            self._check_parameters_are_used()
        self._check_landing_points()

    def __deepcopy__(self, memo: dict[int, Any]) -> "NeuronModel":
        # A deep copy of a Brian function loses its units, so functions are shared.
        memo.update({id(value): value for value in self.parameters.values() if callable(value)})
        twin = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        parameters = {
            name: _PickledTimedArray(value) if isinstance(value, TimedArray) else value
            for name, value in self.parameters.items()
        }
        return vars(self) | {"parameters": parameters}

    def __copy__(self) -> "NeuronModel":
        return self  # it is frozen

    @classmethod
    def izhikevich(cls, *, interpolated: bool = False, **parameters: Any) -> "NeuronModel":
        """The paper's cell. If `interpolated`, spikes and resets are timed inside the step."""
        return cls._shipped(
            cells.INTERPOLATED_IZHIKEVICH if interpolated else cells.IZHIKEVICH, parameters
        )

    @classmethod
    def izhikevich_ei(cls, **parameters: Any) -> "NeuronModel":
        """The Izhikevich cell with an inhibitory conductance of its own."""
        return cls._shipped(cells.IZHIKEVICH_EI, parameters)

    @classmethod
    def lif(cls, **parameters: Any) -> "NeuronModel":
        """A leaky integrate-and-fire cell with a refractory period.

        A negative input current saturates where it would pull the cell below `v_min`, -90 mV.
        """
        return cls._shipped(cells.LIF, parameters)

    @classmethod
    def adex(cls, **parameters: Any) -> "NeuronModel":
        """An adaptive exponential integrate-and-fire cell, with `v_min` as in `lif`."""
        return cls._shipped(cells.ADEX, parameters)

    @classmethod
    def _shipped(cls, cell: Mapping[str, Any], parameters: Mapping[str, Any]) -> "NeuronModel":
        for name, value in parameters.items():
            if name not in cell["parameters"]:
                known = ", ".join(cell["parameters"])
                raise TypeError(f"This cell has no parameter {name!r}. It has {known}.")
            default = cell["parameters"][name]
            if get_dimensions(value) != get_dimensions(default):
                raise TypeError(f"{name} needs Brian units like {default!r}, but it is {value!r}.")
        return cls(**{**cell, "parameters": {**cell["parameters"], **parameters}})

    @property
    def times_its_spikes(self) -> bool:
        """Whether the cell has a variable ``spike_offset``, which places a spike in its step."""
        return SPIKE_OFFSET in Equations(self.equations).names

    @property
    def variables(self) -> list[str]:
        """The names that can be recorded, per-neuron parameters and subexpressions included."""
        per_neuron = [name for name, value in self.parameters.items() if np.ndim(value)]
        refractory = [] if self.refractory is False else ["lastspike", "not_refractory"]
        return sorted({*Equations(self.equations).names, *per_neuron, *refractory})

    def group_arguments(self) -> dict[str, Any]:
        """The arguments of a `NeuronGroup` of these cells, which then needs `starting_values`."""
        per_neuron = [
            f"{name} : {_base_unit(value)} (constant)"
            for name, value in self.parameters.items()
            if np.ndim(value)
        ]
        return {
            "model": "\n".join([self.equations, *per_neuron]),
            "threshold": self.threshold,
            "reset": self.reset,
            "refractory": self.refractory,
            "method": self.method,
            "namespace": {name: v for name, v in self.parameters.items() if not np.ndim(v)},
        }

    def population(self, n_neurons: int) -> Population:
        """That many of these cells, at rest."""
        per_neuron = {name: value for name, value in self.parameters.items() if np.ndim(value)}
        lines = [f"{name} : {_base_unit(value)} (constant)" for name, value in per_neuron.items()]
        constants = {n: _plain(v) for n, v in self.parameters.items() if n not in per_neuron}
        refractory: Any = self.refractory
        if isinstance(refractory, Quantity):  # as a constant, a new value needs no compilation
            refractory, constants[REFRACTORY_PERIOD] = REFRACTORY_PERIOD, refractory
        return Population(
            name="cells",
            size=n_neurons,
            equations="\n".join([self.equations, *lines]),
            events={"spike": self.threshold},
            resets={} if self.reset is None else {"spike": self.reset},
            refractory=refractory or None,
            method=self.method,
            constants=constants,
            values={n: np.asarray(v) for n, v in self.starting_values(n_neurons).items()},
        )

    def starting_values(self, n_neurons: int) -> dict[str, Any]:
        """The state at rest and the per-neuron parameters, by name."""
        values = {name: value for name, value in self.parameters.items() if np.ndim(value)}
        for name, value in self.initial.items():
            values[name] = self.parameters[value] if isinstance(value, str) else value
        for name, value in values.items():
            if np.shape(value) not in ((), (n_neurons,)):
                raise ValueError(
                    f"The neuron model's {name} has shape {np.shape(value)}. Give one value, or "
                    f"one for each of the {n_neurons} neurons."
                )
        return values

    def check_names(self) -> None:
        """Refuse a model in which a name has no meaning, or two that engines could choose from."""
        equations = Equations(self.equations)
        taken = {*_GROUP_NAMES, *DEFAULT_CONSTANTS, *DEFAULT_UNITS, *DEFAULT_FUNCTIONS}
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

        temporary = re.findall(r"(?:^|;)\s*(\w+)\s*=(?!=)", self._event_code(), re.MULTILINE)
        defined = {*taken, *equations.names, *equations.stochastic_variables, *temporary}
        if missing := sorted(self._used_names() - defined - self.parameters.keys()):
            raise ValueError(
                f"The neuron model uses {', '.join(missing)}, which parameters does not give. To "
                "edit a cell and keep its values, use dataclasses.replace(cell, equations=...)."
            )
        if self.times_its_spikes and (
            SPIKE_OFFSET in equations.subexpr_names or equations[SPIKE_OFFSET].dim != second.dim
        ):
            raise ValueError(
                f"{SPIKE_OFFSET} places a spike inside its step. Declare it as "
                f"'{SPIKE_OFFSET} : second' and set it in the reset, or use another name."
            )

    def _event_code(self) -> str:
        """The threshold, the reset and any refractory expression, without their comments."""
        texts = [self.threshold, self.reset, self.refractory]
        return re.sub("#.*", "", "\n".join(text for text in texts if isinstance(text, str)))

    def _used_names(self) -> set[str]:
        named = {value for value in self.initial.values() if isinstance(value, str)}
        return Equations(self.equations).identifiers | get_identifiers(self._event_code()) | named

    def _check_parameters_are_used(self) -> None:
        """A misspelt parameter would leave the value of the paper's cell in force."""
        known = cells.IZHIKEVICH["parameters"]
        if unused := sorted(self.parameters.keys() - self._used_names() - known.keys()):
            raise TypeError(f"This cell has no parameter {unused[0]!r}. It has {', '.join(known)}.")

    def _check_landing_points(self) -> None:
        equations = Equations(self.equations)
        stored = equations.diff_eq_names | equations.parameter_names
        for argument, names, unit, example in [
            ("input_variable", equations.parameter_names, amp, "I_in : amp"),
            ("synapse_variable", stored, siemens, "ds/dt = -s/tau_s : siemens"),
            ("inhibitory_variable", stored, siemens, "dg/dt = -g/tau_g : siemens"),
        ]:
            name = getattr(self, argument)
            if name is not None and (name not in names or equations[name].dim != unit.dim):
                raise ValueError(
                    f"{argument}={name!r} must name a variable of the equations that is declared "
                    f"like '{example}'."
                )
        for name, value in self.initial.items():
            if name not in stored:
                raise ValueError(f"initial names {name!r}, but the variables are {sorted(stored)}.")
            if isinstance(value, str) and value not in self.parameters:
                raise ValueError(
                    f"initial[{name!r}] must be a quantity or a parameter's name, not {value!r}."
                )
            value = self.parameters[value] if isinstance(value, str) else value
            if get_dimensions(value) != equations[name].dim:
                raise TypeError(
                    f"initial[{name!r}] needs units of {get_unit(equations[name].dim)!r}, "
                    f"but it is {value!r}."
                )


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


def _base_unit(value: Any) -> str:
    dimensions = get_dimensions(value)
    return "1" if dimensions.is_dimensionless else repr(dimensions)
