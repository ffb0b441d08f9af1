"""Cells in space, and wiring that falls off with the distance between them."""

import math
from typing import Any

import numpy as np
from brian2 import Quantity, get_dimensions
from scipy import sparse
from scipy.spatial import KDTree

from ..checks import MAX_SYNAPSES, number, whole_number, within_limit
from ..units import customary_unit, value_in
from .wiring import by_kind, kinds_of

REACH = 4  # length scales, at which the chance of a connection has fallen to 1e-7
_CELLS_AT_ONCE = 64


def place_cells(positions: Any, n_neurons: int, rng: np.random.Generator) -> Any:
    """Positions ``[cell, dimension]``, with any units, from an array or the shape of a grid.

    The grid's last layer need not be full.
    """
    if isinstance(positions, tuple):
        sides = [whole_number("Each side of the grid in positions", side) for side in positions]
        if not sides or not 0 <= math.prod(sides) - n_neurons < math.prod(sides[1:]):
            raise ValueError(
                f"positions is a grid of {math.prod(sides)} cells, but n_neurons is {n_neurons}. "
                "Make them equal, or give the coordinates as an array."
            )
        return np.column_stack(np.unravel_index(rng.permutation(n_neurons), sides)).astype(float)
    values = np.asarray(positions)
    is_table = values.ndim in (1, 2) and values.size and len(values) == n_neurons
    if not is_table or values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise ValueError(
            f"positions must be finite coordinates of shape ({n_neurons}, n_dimensions), or the "
            "shape of a grid as a tuple, such as (15, 3, 3)."
        )
    return Quantity(values.reshape(n_neurons, -1).astype(float), get_dimensions(positions))


def local_pattern(
    positions: Any,
    length_scale: Any,
    connectivity: Any,
    is_inhibitory: np.ndarray,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """A matrix of ones, with the chance ``connectivity * exp(-(distance / length_scale)**2)``.

    Only pairs within `REACH` are looked at, and no cell connects to itself.
    """
    unit, n = customary_unit(get_dimensions(positions)), len(positions)
    if length_scale is None:
        raise ValueError("With positions, give length_scale too, in the same units.")
    length = number("length_scale", value_in("length_scale", length_scale, unit), 0, above=True)
    peaks = np.array(
        [number("connectivity", c, 0, 1) for c in by_kind("connectivity", connectivity)]
    )
    points = np.asarray(positions / unit) / length
    tree, found, count = KDTree(points), [], 0
    for start in range(0, n, _CELLS_AT_ONCE):
        senders = KDTree(points[start : start + _CELLS_AT_ONCE])
        pairs = senders.sparse_distance_matrix(tree, REACH, output_type="ndarray")
        # In order, so that what a seed draws does not depend on the tree.
        pairs = pairs[np.argsort(pairs["i"] * n + pairs["j"])]
        pre, post = pairs["i"] + start, pairs["j"]
        chances = peaks[kinds_of(pre, post, is_inhibitory)] * np.exp(-(pairs["v"] ** 2))
        kept = (rng.random(len(pairs)) < chances) & (pre != post)
        found.append(np.array([pre[kept], post[kept]], np.int32))
        count += kept.sum()
        within_limit("synapses", count, MAX_SYNAPSES, "Lower connectivity or length_scale.")
    return sparse.csr_array((np.ones(count), tuple(np.hstack(found))), (n, n))
