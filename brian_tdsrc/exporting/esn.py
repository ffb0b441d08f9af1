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
    synapses = sparse.csc_array(esn.weights_, dtype=float)
    targets = np.repeat(np.arange(len(esn.bias_)), np.diff(synapses.indptr))
    # First every unit's first synapse, and so on. No addition then waits for the one before.
    order = np.argsort(np.arange(len(targets)) - synapses.indptr[targets], kind="stable")
    generator = np.random.default_rng(esn.noise_seed_).bit_generator.state["state"]
    return {
        "esn": esn,
        "synapses": (synapses.indices[order], targets[order], synapses.data[order]),
        "generator": {name: divmod(value, 2**64) for name, value in generator.items()},
        "edges": _ziggurat_edges(),
    }


def _ziggurat_edges() -> list[float]:
    """The width of the base, and of each layer above it from the top down. All have one area."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [_TAIL]
    while len(edges) < _LAYERS - 1:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return [area / height, *reversed(edges)]
