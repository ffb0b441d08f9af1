"""A simulation's state, by name and in order of time rather than as an engine lays it out.

A state is only ever poured into a simulation that its reservoir has started, so a file never
decides the size of an array that compiled code works on.
"""

from typing import Any

import numpy as np

from ..checks import whole_number
from ..engines.fused.esn import ESNSimulation
from ..engines.fused.simulation import FusedSimulation
from ..engines.fused.spiking import SpikingSimulation
from ..estimators.settings import Settings
from ..reservoirs.base import Reservoir
from .codec import shaped, typed

_NANO = 1e-9


def state_of(simulation: Any) -> dict[str, Any]:
    """All that has changed since `simulation` was at rest."""
    if not isinstance(simulation, FusedSimulation):
        return {"fed": simulation.fed}
    arrays, elapsed = simulation.state, simulation.elapsed
    state = {"elapsed": elapsed, "noise": simulation.noise.bit_generator.state}
    state |= {name: simulation.latest(name) for name in ("inputs", "features")}
    if isinstance(simulation, ESNSimulation):
        return state | {"units": arrays["units"][: simulation.n_units]}
    assert isinstance(simulation, SpikingSimulation)
    slots = np.roll(_inbox(simulation), 1 - elapsed * simulation.cells.steps, axis=0)
    return state | {
        "variables": _variables(simulation),
        "filter": _levels(simulation),
        "arriving": slots * (simulation.bundles.quantum / _NANO),
    }


def resumed(reservoir: Reservoir, settings: Settings, state: dict[str, Any]) -> Any:
    """A new simulation of `reservoir`, in this `state`."""
    if "fed" in state:
        fed = shaped("fed", state["fed"], None, reservoir.n_features_in_ // settings.window)
        return _replayed(settings.start(reservoir), fed)
    simulation: Any = settings.start(reservoir.fastest())
    arrays = typed("The simulation", simulation, FusedSimulation).state
    elapsed = simulation.elapsed = whole_number("elapsed", state["elapsed"], 0, 2**42)
    simulation.noise.bit_generator.state = state["noise"]
    for name in ("inputs", "features"):
        arrays[name][:] = np.roll(shaped(name, state[name], *arrays[name].shape), elapsed, axis=0)
    arrays["window"][:] = state["inputs"][-1 - simulation.input_delays].ravel()
    if isinstance(simulation, SpikingSimulation):
        _resume_cells(simulation, state)
    else:
        arrays["units"][: simulation.n_units] = shaped("units", state["units"], simulation.n_units)
    return simulation


def _replayed(simulation: Any, fed: np.ndarray) -> Any:
    if not isinstance(simulation, FusedSimulation):
        simulation.fed = fed
    elif len(fed):  # the engine was changed after the fit
        simulation.run(fed)
    return simulation


def _resume_cells(simulation: SpikingSimulation, state: dict[str, Any]) -> None:
    stages, inbox = _levels(simulation), _inbox(simulation)
    stages[:] = shaped("filter", state["filter"], *stages.shape)
    for name, values in _variables(simulation).items():
        values[:] = shaped(name, state["variables"][name], len(stages))
    quanta = shaped("arriving", state["arriving"], *inbox.shape)
    quanta = quanta / (simulation.bundles.quantum / _NANO)
    quanta = np.roll(quanta, simulation.elapsed * simulation.cells.steps - 1, axis=0)
    inbox[:] = np.rint(quanta) if simulation.counting else quanta


def _variables(simulation: SpikingSimulation) -> dict[str, np.ndarray]:
    """A view of each state variable, without its padding."""
    values = simulation.state["cells"][:, : simulation.n_neurons]
    return dict(zip(simulation.kernel().VARIABLES, values, strict=True))


def _levels(simulation: SpikingSimulation) -> np.ndarray:
    """A view of the rate filter, as ``[cell, stage]``."""
    return simulation.state["filter"][:, : simulation.n_neurons].T


def _inbox(simulation: SpikingSimulation) -> np.ndarray:
    """A view of the spikes in flight, as ``[slot, synaptic variable, cell]``."""
    rows = simulation.state["inbox"]
    n_variables = 1 if simulation.neuron.inhibitory_variable is None else 2
    return rows.reshape(-1, n_variables, rows.shape[1])[..., : simulation.n_neurons]
