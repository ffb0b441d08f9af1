"""Small circuits, readouts and independent references for the tests of the Brian side."""

import math

import numpy as np
from scipy import sparse

from brian_tdsrc.readout.weights import ReadoutWeights
from brian_tdsrc.spiking.neuron import NeuronModel
from brian_tdsrc.spiking.single import Circuit


def small_circuit(neuron=None, *, n=12, width=1, steps=20, max_delay=0, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.5, 2, (n, n)) * (rng.random((n, n)) < 0.3) * (1 - np.eye(n))
    weights[-n // 4 :] *= -1
    weights = sparse.csr_array(weights)
    return Circuit(
        neuron=neuron or NeuronModel(),
        weights=weights,
        delay_steps=rng.integers(0, max_delay + 1, weights.nnz),
        input_weights=rng.uniform(-300, 300, (width, n)),
        bias=rng.uniform(500, 1200, n),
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
    n, dt, weights = circuit.n_neurons, circuit.dt * 1e3, circuit.weights.toarray()
    v, u, s, spikes = np.full(n, -60.0), np.zeros(n), np.zeros(n), []
    currents = circuit.bias + inputs @ circuit.input_weights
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
