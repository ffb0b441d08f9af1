"""The tables of an echo state network."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from ..reservoirs.esn import ESN

_LAYERS, _TAIL = 256, 3.6541528853610088  # of Marsaglia and Tsang's ziggurat, as NumPy has it


def esn_values(esn: ESN) -> dict[str, Any]:
    """What esn.c.jinja takes."""
    esn.start()  # which checks the shapes
    generator = np.random.default_rng(esn.noise_seed_).bit_generator.state["state"]
    return {
        "esn": esn,
        "synapses": _by_rank(sparse.csc_array(esn.weights_, dtype=float)),
        "generator": {name: divmod(value, 2**64) for name, value in generator.items()},
        "edges": _ziggurat_edges(),
    }


def _by_rank(synapses: sparse.csc_array) -> dict[str, np.ndarray]:
    """Row k holds the k-th synapse of every unit. Weights of zero fill any gaps."""
    degrees = np.diff(synapses.indptr)
    units = np.repeat(np.arange(len(degrees)), degrees)
    ranks = np.arange(len(units)) - synapses.indptr[units]
    shape = (degrees.max() or 1, len(degrees))
    sources, weights = np.zeros(shape, int), np.zeros(shape)
    sources[ranks, units], weights[ranks, units] = synapses.indices, synapses.data
    return {"sources": sources, "weights": weights}


def _ziggurat_edges() -> list[float]:
    """The width of the base, and of each layer above it from the top down. All have one area."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [_TAIL]
    while len(edges) < _LAYERS - 1:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return [area / height, *reversed(edges)]
