"""A circuit as C99 that needs no heap and no library but the C one."""

import re
from typing import Any, NamedTuple

import numpy as np

from ...spiking.circuit import Circuit
from ..fused.spiking import SpikingSimulation
from ..fused.synapses import Target
from .printer import literal, precise_arrays, printed
from .schedule import SERIAL, serial_parts


class ReservoirCode(NamedTuple):
    """Both parts expect the type ``real``, and math.h, stdint.h and string.h.

    Attributes
    ----------
    struct : str
        Defines the type ``reservoir_state``.
    functions : str
        Defines two static functions. ``reservoir_init(state)`` sets the state at the start, and
        ``reservoir_step(state, window, features)`` runs one sample. If the circuit's input is
        spikes, the step also takes ``const int32_t *spikes, int n_spikes``: pairs of a step within
        the sample and a cell, sorted by step. If the cells blow up, the first feature is NaN.
    """

    struct: str
    functions: str


class _CSimulation(SpikingSimulation):
    """The state of a circuit, laid out for C."""

    target: Target = "c"


class _Array(NamedTuple):
    type: str
    length: int
    items: str
    is_zero: bool


def reservoir_code(
    circuit: Circuit, single: bool, state: Any = None, tells: bool = False
) -> ReservoirCode:
    """Print `circuit` for a ``real`` that is float if `single`, and otherwise double.

    It starts from rest, or from a `state` that the fused engine gave. If it `tells`, the step takes
    a last argument ``void *listener``, and calls ``reservoir_fired(listener, feature, time)`` for
    each spike of the output, with its time within the sample.
    """
    simulation = _CSimulation(circuit, np.zeros(1, int), 1)
    if state is not None:
        simulation.set_state(simulation.get_state() | _less_rings(state))
    _, program, layout = simulation.machine
    timestep, precise = simulation.elapsed * circuit.steps_per_sample, precise_arrays(program)
    pools = layout.pools | simulation.state
    changing: dict[str, np.ndarray] = {}
    fixed: dict[str, np.ndarray] = {}
    for name, length in layout.lengths.items():
        values = pools[home := layout.homes[name] or ""][layout.numbers[name] :][:length]
        values = values.astype("<u8").view("<u4") if home == "words" else values
        (changing if home in simulation.state else fixed)[name] = values
    changing["levels"] = simulation.state["filter"][:, : circuit.n_features].ravel()
    cursors = {}
    for k, cells in enumerate(circuit.populations):
        if cells.spikes is not None and k != circuit.spike_input:
            fixed[f"spike_steps{k}"] = np.append(cells.spikes.steps, np.iinfo(np.int64).max)
            fixed[f"spike_cells{k}"] = np.append(cells.spikes.cells, 0).astype(np.int32)
            now = timestep % cells.period if cells.period else timestep
            cursors[k] = np.searchsorted(cells.spikes.steps, now)

    def spelt(arrays: dict[str, np.ndarray]) -> dict[str, _Array]:
        return {name: _spelt(x, name in precise, single) for name, x in arrays.items()}

    text = printed(
        "c/reservoir.c.jinja",
        circuit,
        program,
        layout,
        single,
        parts=serial_parts(program, layout),
        crew=SERIAL,
        state=spelt(changing),
        fixed=spelt(fixed),
        numbers={name: layout.numbers[name] for name, home in layout.homes.items() if not home},
        cursors=cursors,
        timestep=timestep,
        seed=simulation.seed,
        tells=tells,
    )
    struct, functions = text.split("@@\n")
    return ReservoirCode(struct, re.sub(rf"\b({'|'.join(changing)})\b", r"state->\1", functions))


def _less_rings(state: dict[str, Any]) -> dict[str, Any]:
    """The delayed inputs and features are the caller's to keep."""
    return {name: value for name, value in state.items() if name not in ("inputs", "features")}


def _spelt(values: np.ndarray, is_precise: bool, single: bool) -> _Array:
    values = values if len(values) else np.zeros(1, values.dtype)  # C has no empty arrays
    if values.dtype.kind == "f":
        kind = "double" if is_precise else "real"
        items = [literal(value, single and not is_precise) for value in values.tolist()]
    else:
        kind, items = f"{values.dtype.name}_t", values.tolist()
    return _Array(kind, len(values), f"{{{', '.join(map(str, items))}}}", not values.any())
