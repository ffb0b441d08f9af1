"""A bias for the cells of a user's network that have no input variable to hold one."""

import re
from dataclasses import replace
from typing import Any

from brian2 import Equations, Quantity, second

from ..brian_internals import get_identifiers
from ..importing.text import new_name
from ..spiking.circuit import Circuit, Population
from .target_rate import firing_outputs


def tested_variables(cells: Population) -> dict[str, Any]:
    """The dimensions of the state variables that the threshold tests, also through subexpressions.

    They come in the order in which the threshold names them.
    """
    equations, threshold = Equations(cells.equations), cells.events.get("spike", "")
    inner = dict(equations.get_substituted_expressions(include_subexpressions=True))
    names = []
    for name in re.findall(r"\w+", threshold):
        names += sorted(inner[name].identifiers) if name in equations.subexpr_names else [name]
    return {name: equations[name].dim for name in names if name in equations.diff_eq_names}


def with_drift(circuit: Circuit, drift: float) -> Circuit:
    """The circuit with `drift` added to the derivative of the potential in the output's groups."""
    populations = list(circuit.populations)
    for k in {cells.population for cells, _ in firing_outputs(circuit)}:
        cells = populations[k]
        if not (tested := tested_variables(cells)):
            raise ValueError(
                f"target_rate has no bias to set in {cells.name!r}, whose threshold tests no "
                'variable with a differential equation. Give from_brian input=(group, "variable").'
            )
        potential = next((name for name in ("v", "V", "vm") if name in tested), next(iter(tested)))
        taken = {*cells.constants, *Equations(cells.equations), *get_identifiers(cells.equations)}
        name = new_name("bias_drift", taken)
        equations = re.sub(rf"(?m)^(d{potential}/dt =)", rf"\1 {name} +", cells.equations)
        value = Quantity(drift, dim=tested[potential] / second.dim)
        populations[k] = replace(
            cells, equations=equations, constants={**cells.constants, name: value}
        )
    return replace(circuit, populations=tuple(populations))
