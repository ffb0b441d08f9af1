"""How strong an input has to be for a network of which nothing is known."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from brian2 import Quantity, amp, coulomb, farad, siemens

from ..engines.simulation import Simulation
from ..spiking.circuit import Circuit, Output

_RESPONSE = 200.0  # Hz, between the inputs 1 and -1 at the largest weight
_CLEAR_RESPONSE = 10.0
_DURATION = 0.2  # seconds, of each run
_TINY_UNITS = [unit.dim for unit in (amp, coulomb, farad, siemens)]  # a cell has nanos of these
_DECADES = 12


def least_input(dim: Any) -> float:
    """A value in SI units that is too small to matter to any cell."""
    return 1e-13 if dim in _TINY_UNITS else 1e-5


def probed_scale(circuit: Circuit, dim: Any, start: Callable[[Circuit], Simulation]) -> Any:
    """The input weight that changes the rates of the driven cells by about 200 Hz.

    Single spikes are noise to a readout, so the signal has to be worth several in each sample.
    Cells that cannot fire twice that fast get the weight that takes them halfway to their ceiling.
    """
    drive = circuit.drive
    assert drive is not None
    population = circuit.populations[drive.cells.population]
    problem = (
        f"No input_scale could be found, since {drive.variable!r} has too little effect on the "
        f"spikes of {population.name!r}. Pass input_scale, in the units of that variable."
    )
    if not population.fires:
        raise ValueError(problem)
    respond, responses, best = _responding(circuit, start), {}, 0.0
    for scale in least_input(dim) * 10.0 ** np.arange(_DECADES):
        responses[scale] = response = respond(scale)
        is_at_ceiling = best > _CLEAR_RESPONSE and response < 1.2 * best
        best = max(best, response)  # which passes over NaN
        if is_at_ceiling or not response < 2 * _RESPONSE:
            break
    if best < _CLEAR_RESPONSE:
        raise ValueError(problem)
    target = min(_RESPONSE, best / 2)
    high = min(scale for scale, response in responses.items() if response >= target)
    for factor in 10 ** (0.5 ** np.arange(1, 4)):
        high = high / factor if respond(high / factor) >= target else high
    rounded = float(f"{high:.2g}")
    return rounded if dim.is_dimensionless else Quantity(rounded, dim=dim)


def _responding(circuit: Any, start: Callable[[Circuit], Simulation]) -> Any:
    """A function from a weight to the change of rate that it causes, or to NaN if that blows up."""
    cells, sample = circuit.drive.cells, circuit.sample_duration
    signs = np.random.default_rng(0).choice([-1.0, 1.0], cells.size)
    drive = circuit.drive._replace(weights=signs[None])
    at_rest = start(replace(circuit, drive=drive, outputs=(Output(cells),)))
    ones = np.ones((math.ceil(_DURATION / sample), 1))

    def respond(scale: float) -> float:
        try:
            runs = [at_rest.copy().run(x * ones, record=["spikes"]) for x in (scale, -scale)]
        except FloatingPointError:
            return math.nan
        up, down = (signs[run.spike_indices].sum() for run in runs)
        return float(abs(up - down) / (cells.size * len(ones) * sample))

    return respond
