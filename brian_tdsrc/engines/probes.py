"""Which variables of which cells a run records. Every engine reads `record` through this."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..checks import one_of
from ..spiking.neuron import NeuronModel

OUTPUTS = ("features", "spikes")  # the entries of `record` that name no variable


class Probe(NamedTuple):
    """An entry of `record` for one variable. `cells` is an index into the cells, as for NumPy.

    All probes of a run are taken `every` so many steps, a number that divides a sample.
    """

    variable: str
    cells: Any = slice(None)
    every: int = 1


def probes_in(record: Iterable[str | Probe], neuron: NeuronModel, n_cells: int) -> list[Probe]:
    """The variables that `record` asks for, checked, each with a tuple of its cells' numbers."""
    probes = [Probe(entry) if isinstance(entry, str) else entry for entry in record]
    return [
        Probe(one_of("Each variable in record", name, neuron.variables), _numbers(cells, n_cells))
        for name, cells, _ in probes
        if name not in OUTPUTS
    ]


def _numbers(cells: Any, n_cells: int) -> tuple[int, ...]:
    try:
        numbers = np.arange(n_cells)[cells if isinstance(cells, slice) else np.asarray(cells)]
        if numbers.size and (numbers.ndim <= 1 or cells is True):  # True is Brian's word for all
            return tuple(numbers.ravel().tolist())
    except (IndexError, TypeError, ValueError):
        pass
    raise ValueError(
        f'record must choose among cells 0 to {n_cells - 1}, as in {{"v": [0, 1]}}, not {cells!r}.'
    )
