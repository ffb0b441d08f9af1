"""Small circuits, readouts and independent references for the tests of the Brian side."""

import math
import subprocess
from dataclasses import replace

import numpy as np
from brian2 import Function, pA

from brian_tdsrc.engines.brian.project import render, translation_unit
from brian_tdsrc.readout.weights import ReadoutWeights
from brian_tdsrc.spiking.circuit import Circuit, Drive, Output, Pathway, Projection, Span
from brian_tdsrc.spiking.neuron import NeuronModel


def build_quickly_and_run(device, folder):
    """Brian's own C++, compiled as one file in a fraction of the time that its makefile takes."""
    device.build(str(folder), compile=False, run=False)
    (folder / "all.cpp").write_text(translation_unit(folder, "cpp"))
    (folder / "makefile").write_text(render("cpp.makefile"))
    subprocess.run(["make", "CXXFLAGS=-O0 -fopenmp", "LDFLAGS=-fopenmp"], cwd=folder, check=True)
    device.run(with_output=False)


def small_circuit(neuron=None, *, n=12, width=1, steps=20, max_delay=0, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, (n, n)) * (rng.random((n, n)) < 0.3) * (1 - np.eye(n))
    weights[-n // 4 :] *= -1
    (pre, post), cells = weights.nonzero(), Span(0, 0, n)
    delays = rng.integers(0, max_delay + 1, len(pre)) * 0.0005
    synapses = Projection(
        name="synapses",
        source=cells,
        target=cells,
        pre=pre,
        post=post,
        equations="synaptic_weight : siemens (constant)",
        values={"synaptic_weight": weights[pre, post] * 1e-9},
        pathways={"pre": Pathway(code="s_post += synaptic_weight", delay=delays)},
    )
    currents = rng.uniform(-300, 300, (width, n)) * 1e-12, rng.uniform(500, 1200, n) * 1e-12
    return Circuit(
        populations=((neuron or NeuronModel()).population(n),),
        projections=(synapses,),
        drive=Drive(cells, "I_in", *currents),
        outputs=(Output(cells),),
        dt=0.0005,
        steps_per_sample=steps,
        filter_tau=0.008,
        filter_stages=3,
        noise_seed=0,
    )


def random_readout(n_features, n_outputs=1, *, delays=(0, 2), powers=(1, 2), n_inputs=0, seed=0):
    rng = np.random.default_rng(seed)
    shape = (len(delays), len(powers), n_features, n_outputs)
    scales = (100.0 ** -np.array(powers))[:, None, None] / 3
    return ReadoutWeights(
        np.array(delays),
        np.array(powers),
        rng.normal(size=shape) * scales,
        rng.normal(size=(n_inputs, n_outputs)) / 3,
        rng.normal(size=n_outputs) / 3,
    )


def summed_kernels(indices, spike_times, times, n_neurons, tau, stages):
    """The definition of the rate: one kernel for each earlier spike."""
    rates = np.zeros((len(times), n_neurons))
    for neuron, spike in zip(indices, spike_times, strict=True):
        later = times > spike + 1e-12
        x = (times[later] - spike) / tau
        rates[later, neuron] += x ** (stages - 1) * np.exp(-x) / math.factorial(stages - 1) / tau
    return rates


def izhikevich_spikes(circuit, inputs):
    """The paper's cell, integrated by hand in mV, pA, nS and ms. Returns indices and steps."""
    n, dt, (synapses,) = circuit.n_features, circuit.dt * 1e3, circuit.projections
    weights = np.zeros((n, n))
    weights[synapses.pre, synapses.post] = synapses.values["synaptic_weight"] * 1e9
    v, u, s, spikes = np.full(n, -60.0), np.zeros(n), np.zeros(n), []
    currents = (circuit.drive.bias + inputs @ circuit.drive.weights) * 1e12
    for step, current in enumerate(np.repeat(currents, circuit.steps_per_sample, axis=0)):
        v, u, s = (
            v + dt * (0.7 * (v + 60) * (v + 40) - u + current - s * v) / 100,
            u + dt * (-2 * (v + 60) - u) / 33.33,
            s - dt * s / 6,
        )
        fired = v >= 30
        s += fired @ weights
        v[fired], u[fired] = -60, u[fired] + 1
        spikes += [(neuron, step) for neuron in np.flatnonzero(fired)]
    return np.array(spikes).T


def lif_that_only_brian_runs():
    """The LIF cell, with its input passed through a function of the user's own."""
    lif, same = NeuronModel.lif(), Function(lambda x: x, arg_units=[pA], return_unit=pA)
    equations = lif.equations.replace("+ I_in +", "+ same(I_in) +")
    return replace(lif, equations=equations, parameters={**lif.parameters, "same": same})
