"""Circuits, each with an input, on which the C and the GPU's code must equal the fused engine."""

from functools import cache
from typing import NamedTuple

import mixed_network
import numpy as np
import pytest
from brian2 import Hz, Network, NeuronGroup, PoissonInput, TimedArray, ms, mV, pA
from layered_network import layered_network
from random_networks import circuit_of, random_network

from brian_tdsrc import NeuronModel, SpikingReservoir, SynapseModel, from_brian
from brian_tdsrc.reservoirs import presets
from brian_tdsrc.spiking.circuit import NO_EVENTS, Circuit, Events

SIGNAL = np.random.default_rng(0).normal(size=(12, 1))
N_CELLS = 37
ADEX, LIF = NeuronModel.adex(), NeuronModel.lif()
SHIPPED = {
    "default": {},
    "delays": {"synaptic_delay": (0 * ms, 3 * ms)},
    "izhikevich": {"neuron": NeuronModel.izhikevich()},
    "izhikevich_ei": {"neuron": NeuronModel.izhikevich_ei()},
    "adex_current": {"neuron": ADEX, "synapse": SynapseModel.current(), "coupling": 200 * pA},
    "lif_delta": {"neuron": LIF, "synapse": SynapseModel.delta(), "coupling": 4 * mV},
    "lif_plastic": {"neuron": LIF, "synapse": SynapseModel.tsodyks_markram()},
    "latency": presets.latency(N_CELLS),
}
CALLS = [
    *(form % name for name in ["sin", "cos", "tan"] for form in ["%s(x)", "%sh(x)", "arc%s(x)"]),
    *(f"{name}(x)" for name in ["exp", "expm1", "exprel", "log1p", "sign", "abs"]),
    *(f"{name}(x + 1)" for name in ["log", "log10", "sqrt"]),
    *(f"{name}(5 * x)" for name in ["floor", "ceil", "int"]),
    *("x % 0.3", "x % -0.3", "x // 0.3", "(x + 1) ** 0.7", "x ** 3", "clip(x, -0.2, 0.1)"),
    *("int(x > 0 and not x > 0.5 or x < -0.5)", "int(x > 0) / (1 + int(x > 0.3))"),
    *("timestep(t, 2 * dt)", "table(t, i % 3)", "rand()", "randn()", "poisson(3 + 90 * i)"),
]


class Case(NamedTuple):
    circuit: Circuit
    inputs: np.ndarray = SIGNAL
    spikes: Events = NO_EVENTS


def names(quick, n_random):
    every = [*SHIPPED, "mixed", "layered", "functions", "noisy 1"]
    every += [f"random {k}" for k in range(n_random)]
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in every]


@cache
def case(name):
    kind, _, seed = name.partition(" ")
    if kind == "random":
        return Case(circuit_of(random_network(int(seed))))
    if kind == "noisy":
        return Case(circuit_of(random_network(int(seed), noise=True, scale=3)))
    if kind == "mixed":
        reference = mixed_network.mixed_reference()
        return Case(reference.circuit, mixed_network.INPUTS, reference.given)
    if kind == "layered":
        return Case(layered_network().reservoir.fit(SIGNAL).circuit_)
    if kind == "functions":
        return Case(_all_functions(), SIGNAL[:, :0])
    options = {"sample_duration": 10 * ms, "random_state": 0, **SHIPPED[name]}
    return Case(SpikingReservoir(N_CELLS, **options).fit(SIGNAL).circuit_)


def _all_functions():
    names = [f"y{k}" for k in range(len(CALLS))]
    equations = "\n".join(f"{name} : 1" for name in ["x", "few", "many", *names])
    cells = NeuronGroup(35, equations, dt=1 * ms)
    lines = [f"{name} = {call}" for name, call in zip(names, CALLS, strict=True)]
    cells.run_regularly("\n".join(["x = 0.9 * sin(0.1 + i + t / ms)", *lines]))
    counts = [
        PoissonInput(cells, name, 1000, rate * Hz, 1) for name, rate in [("few", 2), ("many", 99)]
    ]
    return (
        from_brian(
            Network(cells, counts),
            output=[(cells, name) for name in ["few", "many", *names]],
            sample_duration=1 * ms,
            namespace={"table": TimedArray(np.arange(15.0).reshape(5, 3), 2 * ms)},
            random_state=0,
        )
        .fit()
        .circuit_
    )
