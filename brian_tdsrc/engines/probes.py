"""Which variables of which cells a run records. Every engine reads `record` through this."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from brian2 import Equations

from ..arrays import FloatArray, IntArray
from ..checks import one_of
from ..spiking.circuit import Circuit, Population, Projection

OUTPUTS = ("features", "spikes")  # the entries of `record` that name no variable


class Probe(NamedTuple):
    """An entry of `record` for one variable. `cells` is an index into the cells, as for NumPy.

    All probes of a run are taken `every` so many steps, a number that divides a sample.
    """

    variable: str
    cells: Any = slice(None)
    every: int = 1


class Tap(NamedTuple):
    """The part of a `Probe` that lies in one of ``circuit.groups``."""

    label: str  # the probe's name in `Run.variables`
    group: int
    variable: str
    elements: tuple[int, ...]  # cells or synapses, counted in the whole group
    columns: tuple[int, ...]  # their places among the probe's columns
    every: int


def taps_in(record: Iterable[str | Probe], circuit: Circuit) -> list[Tap]:
    """The variables that `record` asks for, checked, and split by the groups that hold them.

    A plain name is a variable of the output's cells, which are numbered like the features. Any
    group's variable is named ``"group.variable"``, with that group's own numbers.
    """
    probes = [Probe(entry) if isinstance(entry, str) else entry for entry in record]
    return [
        tap for probe in probes if probe.variable not in OUTPUTS for tap in _taps(probe, circuit)
    ]


def joined(taps: Sequence[Tap], values: Sequence[FloatArray]) -> dict[str, FloatArray]:
    """`Run.variables`, from an array ``[step, element]`` for each tap."""
    variables = {}
    for label in dict.fromkeys(tap.label for tap in taps):
        parts = [
            (tap.columns, part)
            for tap, part in zip(taps, values, strict=True)
            if tap.label == label
        ]
        columns, arrays = zip(*parts, strict=True)
        order = np.argsort(np.concatenate(columns))
        variables[label] = arrays[0] if len(arrays) == 1 else np.hstack(arrays)[:, order]
    return variables


def variables_of(group: Population | Projection) -> list[str]:
    """The names that can be recorded, parameters and subexpressions included."""
    pauses = isinstance(group, Population) and group.refractory is not None
    return [*_names(group.equations), *(["lastspike", "not_refractory"] if pauses else [])]


@lru_cache
def _names(equations: str) -> list[str]:
    return sorted(name for name, line in Equations(equations).items() if "summed" not in line.flags)


def _taps(probe: Probe, circuit: Circuit) -> list[Tap]:
    owner, _, variable = probe.variable.rpartition(".")
    if owner:
        names = [group.name for group in circuit.groups]
        k = names.index(one_of("Each group in record", owner, names))
        spans = [(k, 0, circuit.groups[k].size)]
    else:
        spans = [output.cells for output in circuit.outputs]
    groups = np.concatenate([np.full(stop - start, k) for k, start, stop in spans])
    elements = np.concatenate([np.arange(start, stop) for _, start, stop in spans])
    chosen, taps = _numbers(probe.cells, len(groups)), []
    for k in np.unique(groups[chosen]).tolist():
        one_of("Each variable in record", variable, variables_of(circuit.groups[k]))
        columns = np.flatnonzero(groups[chosen] == k)
        places = tuple(elements[chosen[columns]].tolist()), tuple(columns.tolist())
        taps.append(Tap(probe.variable, k, variable, *places, probe.every))
    return taps


def _numbers(cells: Any, n_cells: int) -> IntArray:
    try:
        numbers = np.arange(n_cells)[cells if isinstance(cells, slice) else np.asarray(cells)]
        if numbers.size and (numbers.ndim <= 1 or cells is True):  # True is Brian's word for all
            return numbers.ravel()
    except IndexError, TypeError, ValueError:
        pass
    raise ValueError(
        f'record must choose among cells 0 to {n_cells - 1}, as in {{"v": [0, 1]}}, not {cells!r}.'
    )
