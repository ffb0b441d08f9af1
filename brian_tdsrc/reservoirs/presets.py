"""The arguments of `SpikingReservoir` that make up each preset."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from brian2 import ms, nA, nS, pA

from ..checks import one_of, whole_number
from ..spiking import cells
from ..spiking.neuron import NeuronModel
from ..spiking.synapse import SynapseModel
from ..spiking.wiring import KINDS

_CORTICAL_SYNAPSES = 40  # on each cell
_LATENCY_SYNAPSES = 20  # on each cell that has any
_RELEASE = 0.25  # the share of its weight that a rested plastic synapse delivers


def paper() -> dict[str, Any]:
    """The plain model of the TDSRC paper."""
    return {
        "neuron": NeuronModel(),
        "coupling": 0.5 * nS,
        "input_scale": 1320 * pA,
        "bias": 360 * pA,
        "bias_spread": 1320 * pA,
        "tuning": "uniform",
        "filter_tau": 11 * ms,
        "filter_stages": 4,
        "plain": True,
    }


def maass(n_neurons: int, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The column of Maass et al., whose cells need to know the user's `changes` to its make-up."""
    share = {"excitatory_share": changes.get("excitatory_fraction", 0.8)}
    weights = ["coupling", "2*coupling", "-inhibition*coupling", "-inhibition*coupling"]
    return {
        "neuron": NeuronModel(**cells.MAASS | {"parameters": cells.MAASS["parameters"] | share}),
        "synapse": SynapseModel.tsodyks_markram(SynapseModel.current(3 * ms, 6 * ms)),
        "positions": (math.ceil(whole_number("n_neurons", n_neurons) / 9), 3, 3),
        "length_scale": 2,
        "connectivity": dict(zip(KINDS, [0.3, 0.2, 0.4, 0.1], strict=True)),
        "weights": dict(zip(KINDS, weights, strict=True)),
        "coupling": 30 * nA,
        "inhibition": 19 / 30,
        "synaptic_delay": dict(zip(KINDS, [1.5, 0.8, 0.8, 0.8] * ms, strict=True)),
        "input_scale": 3.5 * nA,
        "bias": 13.5 * nA,
        "bias_spread": 0 * nA,
        "dt": 0.1 * ms,
        "sample_duration": 20 * ms,
        "filter_tau": 30 * ms,
        "filter_stages": 1,
    }


def cortical(n_neurons: int, plasticity: bool) -> dict[str, Any]:
    """A balanced network of conductance-based cells."""
    is_plastic = one_of("plasticity", plasticity, [False, True])
    n_others = whole_number("n_neurons", n_neurons) - 1
    return {
        "neuron": NeuronModel(**cells.CORTICAL),
        "synapse": SynapseModel.tsodyks_markram(U=_RELEASE, D=200 * ms) if is_plastic else None,
        "connectivity": _CORTICAL_SYNAPSES / max(n_others, _CORTICAL_SYNAPSES),
        "coupling": 28 * nS / (_RELEASE if is_plastic else 1),
        "inhibition": 12.0,
        "synaptic_delay": (1 * ms, 20 * ms),
        "input_scale": 150 * pA,
        "bias": 120 * pA,
        "bias_spread": 20 * pA,
        "sample_duration": 10 * ms,
        "filter_tau": 3 * ms,
        "filter_stages": 3,
    }


def latency_currents(neuron: NeuronModel) -> dict[str, Any]:
    """The currents of `latency`, moved into the range of this cell. Other cells get none."""
    if not neuron.keeps_time_with_samples or not {"I_low", "I_high"} <= set(neuron.parameters):
        return {}
    preset = latency(1)
    (low, high), (usual_low, usual_high) = (
        [np.mean(cell.parameters[name]) for name in ("I_low", "I_high")]
        for cell in (neuron, preset["neuron"])
    )
    stretch = (high - low) / (usual_high - usual_low)
    currents = {name: stretch * preset[name] for name in ("input_scale", "bias_spread")}
    return currents | {"bias": low + stretch * (preset["bias"] - usual_low)}


def latency(n_neurons: int) -> dict[str, Any]:
    """Cells that fire once a sample. Those with no synapses stay precise; the rest remember."""
    n_others = whole_number("n_neurons", n_neurons) - 1
    return {
        "neuron": NeuronModel.latency(),
        "synapse": SynapseModel.timed(),
        "connectivity": _LATENCY_SYNAPSES / max(n_others, 2 * _LATENCY_SYNAPSES),
        "coupling": 8 * nA,
        "inhibition": "matched",
        "recurrent_fraction": 0.5,
        "synaptic_delay": 12 * ms,
        "input_scale": 320 * pA,
        "bias": 600 * pA,
        "bias_spread": 350 * pA,
        "dt": 1 * ms,
        "sample_duration": 25 * ms,
        "filter_tau": 6 * ms,
        "filter_stages": 1,
    }
