"""The weights and delays of a spiking reservoir's synapses."""

from typing import Any

import numpy as np
from brian2 import Quantity, nS, second
from scipy import sparse

from ..arrays import FloatArray, IntArray
from ..checks import MAX_SYNAPSES, MAX_VALUES, number, within_limit
from ..patterns import random_pattern
from ..units import positions_of, values_in
from .circuit import Pathway, Projection, Span
from .neuron import NeuronModel

# An inhibitory weight is a whole number of these parts of an excitatory one, so that an engine
# can count arriving spikes exactly, in integers.
WEIGHT_RESOLUTION = 1000


def draw_weights(
    n_neurons: int,
    connectivity: float,
    excitatory_fraction: float,
    coupling: float,
    inhibition: float,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """Weights ``[pre, post]`` under Dale's law, with the excitatory cells first.

    An excitatory weight is `coupling` over the mean number of synapses on a cell, and an
    inhibitory one is `inhibition` times as large, and negative.
    """
    weights = random_pattern(n_neurons, connectivity, rng)
    degree = weights.nnz // n_neurons
    n_excitatory = round(number("excitatory_fraction", excitatory_fraction, 0, 1) * n_neurons)
    parts = round(number("inhibition", inhibition, low=0) * WEIGHT_RESOLUTION)
    weights.data *= coupling / max(degree, 1)
    weights.data[n_excitatory * degree :] *= -parts / WEIGHT_RESOLUTION
    weights.eliminate_zeros()
    return weights


def given_weights(weights: Any, n_neurons: int) -> sparse.csr_array:
    """A user's own matrix: a dense quantity, or a SciPy sparse matrix in nS."""
    if not sparse.issparse(weights):
        weights = values_in("weights", weights, nS)
    if weights.shape != (n_neurons, n_neurons):
        raise ValueError(
            f"weights has shape {weights.shape}, but n_neurons is {n_neurons}. Pass a square "
            "matrix [pre, post] of that size."
        )
    matrix = sparse.csr_array(weights, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ValueError("weights holds NaN or infinity. Use zero where there is no synapse.")
    within_limit("synapses", matrix.nnz, MAX_SYNAPSES, "Pass sparser weights.")
    return matrix


def draw_delays(
    delay: Any, weights: sparse.csr_array, dt: Quantity, rng: np.random.Generator
) -> IntArray:
    """Delays in steps: one for all from a time, or one each from a range or a matrix."""
    if isinstance(delay, tuple | list):
        times = np.array([values_in("synaptic_delay", end, second) for end in delay])
    else:
        times = values_in("synaptic_delay", delay, second)
    if times.shape not in ((), (2,), weights.shape) or (times < 0).any():
        raise ValueError(
            f"synaptic_delay must be one time, a range (low, high) or a {weights.shape} matrix, "
            f"and not negative, but it is {delay!r}."
        )
    if times.ndim == 1:
        times = rng.uniform(times.min(), times.max(), weights.nnz)
    elif times.ndim == 2:
        times = times[weights.tocoo().coords]
    # In half steps, so that rounding errors do not decide which way a tie goes.
    half_steps = positions_of("synaptic_delay", np.atleast_1d(times) * second, float(dt) / 2)
    steps = np.rint(half_steps / 2)
    within_limit("steps of delay", steps.max(initial=0), MAX_VALUES, "Shorten synaptic_delay.")
    return steps.astype(np.int64)


def projections(
    neuron: NeuronModel, weights: sparse.csr_array, delays: FloatArray
) -> tuple[Projection, ...]:
    """The synapses of `weights`: one projection for each variable that they add to."""
    wiring, cells = weights.tocoo(), Span(0, 0, weights.shape[0])
    parts: list[tuple[str, Any, int]] = [(neuron.synapse_variable, slice(None), 1)]
    if neuron.inhibitory_variable is not None:
        negative = wiring.data < 0
        parts = [(parts[0][0], ~negative, 1), (neuron.inhibitory_variable, negative, -1)]
    return tuple(
        Projection(
            name=f"synapses_{variable}",
            source=cells,
            target=cells,
            pre=wiring.row[chosen],
            post=wiring.col[chosen],
            equations="synaptic_weight : siemens (constant)",
            values={"synaptic_weight": wiring.data[chosen] * (sign * float(nS))},
            pathways={
                "pre": Pathway(
                    code=f"{variable}_post += synaptic_weight",
                    delay=delays if len(delays) == 1 else delays[chosen],
                )
            },
        )
        for variable, chosen, sign in parts
        if wiring.data[chosen].size
    )
