"""The named constants of a copied network, which users may read and change."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from brian2 import Quantity, get_dimensions

from ..arrays import FloatArray
from ..brian_internals import get_unit
from ..spiking.circuit import Circuit


def named_constants(circuit: Circuit, taken: Collection[str]) -> dict[str, Any]:
    """Each constant by its name, and as ``"group.name"`` if several groups have one of that name.

    There is no plain name if the groups disagree about its value, or if it is `taken`.
    """
    named = {}
    for name, values in sorted(_values_by_group(circuit).items()):
        kinds = {(float(value), get_dimensions(value)) for value in values.values()}
        if len(kinds) == 1 and name not in taken:
            named[name] = next(iter(values.values()))
        if len(values) > 1 or name in taken:
            named |= {f"{group}.{name}": value for group, value in values.items()}
    return named


def with_constant(circuit: Circuit, label: str, value: Any, taken: Collection[str]) -> Circuit:
    """The circuit with a new value for the constant ``"name"`` or ``"group.name"``."""
    owner, _, name = label.rpartition(".")
    known, values = named_constants(circuit, taken), _values_by_group(circuit).get(name, {})
    if label not in known and owner not in values:
        choices = [other for other in known if other.endswith(f".{name}")] or [*taken, *known]
        raise ValueError(f"{label!r} is no parameter. Use one of {', '.join(sorted(choices))}.")
    old = values[owner] if owner else known[label]
    plain = plain_values(label, value, get_dimensions(old), shape=()).item()
    if isinstance(old, Quantity):
        plain = Quantity(plain, dim=old.dim)
    elif type(old)(plain) == plain:  # an integer stays one, and so needs no new kernel
        plain = type(old)(plain)
    elif isinstance(old, bool):
        raise TypeError(f"{label} must be True or False, not {value!r}.")

    def changed(group: Any) -> Any:
        is_meant = group.name in values and owner in ("", group.name)
        return replace(group, constants={**group.constants, name: plain}) if is_meant else group

    populations, projections = circuit.populations, circuit.projections
    return replace(
        circuit,
        populations=tuple(map(changed, populations)),
        projections=tuple(map(changed, projections)),
    )


def plain_values(name: str, value: Any, dim: Any, shape: tuple[()] | None = None) -> FloatArray:
    """A copy of `value` in SI units, if it is finite and has these dimensions, and this `shape`."""
    if np.asarray(value).dtype.kind not in "biuf" or get_dimensions(value) != dim:
        units = "no units" if dim.is_dimensionless else f"the units of {get_unit(dim)!r}"
        raise TypeError(f"{name} must be numbers with {units}, not {value!r}.")
    values = np.array(value, dtype=np.float64)
    if not np.isfinite(values).all() or shape not in (None, values.shape):
        wanted = "finite" if shape is None else "a single finite value"
        raise ValueError(f"{name} must be {wanted}, not {value!r}.")
    return values


def _values_by_group(circuit: Circuit) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for group in circuit.groups:
        for name, value in group.constants.items():
            if not isinstance(value, tuple):  # which is a function
                found.setdefault(name, {})[group.name] = value
    return found
