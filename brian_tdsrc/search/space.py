"""The ranges over which `tune` searches a reservoir's parameters."""

import inspect
import sys
from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from brian2 import Quantity, get_dimensions, nS, pA, second
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from ..checks import number, one_of, whole_number
from ..reservoirs.base import Reservoir
from ..reservoirs.circuit import CircuitReservoir
from ..reservoirs.imported import ImportedReservoir

_USUAL_RANGES = {
    "input_scale": (100 * pA, 1500 * pA),
    "bias": (100 * pA, 800 * pA),
    "bias_spread": (200 * pA, 1400 * pA),
    "coupling": (0.01 * nS, 2 * nS),
}


def default_space(reservoir: Any) -> dict[str, Any]:
    """Ranges that hold the best values for most series."""
    if not isinstance(reservoir, CircuitReservoir):
        return {
            "spectral_radius": (0.02, 1.5),
            "leak_rate": (0.1, 1.0),
            "input_scaling": (0.02, 2.0),
            "bias_scaling": (0.1, 2.0),
        }
    tau, suggested = reservoir._filter_taus()[0] * second, reservoir.suggestions.ranges
    values = vars(reservoir) | {"filter_tau": tau}
    is_built_in = not isinstance(reservoir, ImportedReservoir)
    has_one_bias = is_built_in and not np.ndim(values["bias"])
    is_drawn = is_built_in and values["weights"] is None
    has_effect = {
        "input_scale": values.get("input_weights") is None,
        "bias": has_one_bias and values["target_rate"] is None,
        "bias_spread": has_one_bias,
        "filter_tau": not np.ndim(reservoir.filter_tau),
        "coupling": is_drawn or (is_built_in and _names_coupling(values["weights"])),
        "recurrent_fraction": is_drawn and "recurrent_fraction" in suggested,
    }
    usual = {
        "filter_tau": (tau / 2, tau * 3),
        **(_USUAL_RANGES if is_built_in else {}),
        **suggested,
    }
    space = {}
    for name in filter(has_effect.get, has_effect):
        if isinstance(value := values[name], str):  # "auto", which each trial measures
            continue
        if name in usual and _suits(value, *usual[name]):
            space[name] = usual[name]
        elif value:  # for any other network, only the present value tells the size
            space[name] = tuple(sorted([value / 4, value * 4]))
    return space


def _names_coupling(weights: Any) -> bool:
    return isinstance(weights, Mapping) and "coupling" in str(weights)


def _suits(value: Any, low: Any, high: Any) -> bool:
    """Whether a usual range suits a reservoir with this value. Zero says nothing about size."""
    return get_dimensions(value) == get_dimensions(low) and (not value or low <= value <= high)


class Space:
    """Checked ranges and lists of values, with the distribution that Optuna draws each from.

    A range holds whole numbers only if the reservoir declares that parameter as an `int`. A range
    that spans a factor of five or more is searched on a log scale.
    """

    def __init__(self, ranges: Mapping[str, Any], reservoir: Reservoir) -> None:
        self.ranges = dict(ranges)
        self.distributions = {name: _distribution(name, ranges[name], reservoir) for name in ranges}

    def values(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that Optuna's plain numbers stand for."""
        return {name: _value(values, drawn[name]) for name, values in self.ranges.items()}


def _value(values: Any, drawn: Any) -> Any:
    if isinstance(values, list):
        return values[drawn]
    return Quantity(drawn, dim=values[0].dim) if isinstance(values[0], Quantity) else drawn


def _distribution(name: str, values: Any, reservoir: Reservoir) -> BaseDistribution:
    parameters, label = reservoir.get_params(), f"space[{name!r}]"
    current = parameters[one_of("Each name in space", name, parameters)]
    is_range = isinstance(values, tuple) and len(values) == 2
    if not (is_range or (isinstance(values, list) and values)):
        raise TypeError(f"{label} must be a range (low, high) or a list, not {values!r}.")
    if isinstance(current, Quantity) and any(get_dimensions(v) != current.dim for v in values):
        raise TypeError(f"{label} needs Brian units, like {current!r}.")
    if not is_range:
        return IntDistribution(0, len(values) - 1)

    types = _declared_types(reservoir, name)
    if types & {str, bool} and not types & {int, float}:
        raise TypeError(f"{label} has no range. Give its choices as a list: {list(values)!r}.")
    whole = int in types and float not in types
    if not types & {int, float}:
        values = [float(end) if isinstance(end, Quantity) else end for end in values]
    check = whole_number if whole else number
    low, high = (check(f"Each end of {label}", end, low=-sys.maxsize) for end in values)
    if low > high:
        raise ValueError(f"{label} must run from low to high.")
    distribution: Any = IntDistribution if whole else FloatDistribution
    return distribution(low, high, log=0 < 5 * low <= high)


def _declared_types(reservoir: Reservoir, name: str) -> set[Any]:
    """The types in a parameter's annotation or, if it has none, the type of its default."""
    path, _, last = name.rpartition("__")
    path, name = (path, last) if path in reservoir.get_params() else ("", name)
    owner = reservoir.get_params()[path] if path else reservoir
    parameter = inspect.signature(type(owner), eval_str=True).parameters.get(name)
    if parameter is None:  # a constant of a network, in whose equations 5 means 5.0
        kind = type(owner.get_params()[name])
        return {float if kind is int else kind}
    if parameter.annotation is not parameter.empty:
        return set(get_args(parameter.annotation) or [parameter.annotation])
    return {
        type(getattr(owner, name) if parameter.default is parameter.empty else parameter.default)
    }
