"""Input weights and biases: which inputs each cell answers, and where it starts to fire."""

import numpy as np

from ..arrays import FloatArray

TUNINGS = ("even", "uniform")


def draw_tuning(
    n_channels: int,
    n_neurons: int,
    tuning: str,
    input_fraction: float,
    input_scale: float,
    bias: float | FloatArray,
    bias_spread: float,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return the input weights ``[channel, neuron]`` and the biases."""
    undriven = rng.permutation(n_neurons)[max(round(input_fraction * n_neurons), 1) :]
    if tuning == "even":
        offsets = (2 * rng.permutation(n_neurons) + 1) / n_neurons - 1
        weights = rng.standard_normal((n_channels, n_neurons))
        weights /= np.linalg.norm(weights, axis=0)
    else:
        offsets = rng.uniform(-1, 1, n_neurons)
        weights = rng.uniform(-1, 1, (n_channels, n_neurons))
    weights[:, undriven] = 0
    return input_scale * weights, bias + bias_spread * offsets
