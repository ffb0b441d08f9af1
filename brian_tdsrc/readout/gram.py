"""Products of delayed copies of a series, without forming the stacked matrix."""

import functools

import numpy as np
from scipy.linalg.blas import dger

from ..arrays import FloatArray, IntArray
from ..parallel import blas_threads

SMALL_BLOCK = 500_000  # multiplications; below this, Python's overhead outweighs the saving


def stacked_moments(
    tape: FloatArray, rows: IntArray, delays: IntArray, undelayed: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and centred scatter of ``[tape[rows - d] for d in delays] + [undelayed]``.

    `rows` ascends, and starts no earlier than the longest delay. `tape` is overwritten.
    """
    # Subtracting nearly the mean first keeps a large mean from swamping a small spread.
    tape_shift, shift = _take(tape, rows - delays[0]).mean(axis=0), undelayed.mean(axis=0)
    tape -= tape_shift
    undelayed = undelayed - shift
    if len(rows) * tape.shape[1] ** 2 < SMALL_BLOCK:
        stacked = np.hstack([tape[rows[:, None] - delays].reshape(len(rows), -1), undelayed])
        sums, products = stacked.sum(axis=0), stacked.T @ stacked
    else:
        sums, products = _blockwise(tape, rows, delays, undelayed)
    mean = np.concatenate([np.tile(tape_shift, len(delays)), shift]) + sums / len(rows)
    return mean, add_outer(products, sums, -1 / len(rows))


def add_outer(symmetric: FloatArray, vector: FloatArray, weight: float) -> FloatArray:
    """Add ``weight * outer(vector, vector)`` in place, with no temporary matrix."""
    with blas_threads(1):
        return dger(weight, vector, vector, a=symmetric.T, overwrite_a=True).T


def _blockwise(
    tape: FloatArray, rows: IntArray, delays: IntArray, undelayed: FloatArray
) -> tuple[FloatArray, FloatArray]:
    width = tape.shape[1]
    n_stacked = len(delays) * width
    size = n_stacked + undelayed.shape[1]
    sums, products = np.empty(size), np.empty((size, size))
    _fill_lagged_blocks(products, tape, rows, delays)
    with_ones = np.column_stack([undelayed, np.ones(len(rows))]).T
    border = np.hstack([with_ones @ _take(tape, rows - delay) for delay in delays])
    border = np.hstack([border, with_ones @ undelayed])
    products[n_stacked:], sums[:] = border[:-1], border[-1]
    products[:, n_stacked:] = border[:-1].T
    return sums, products


def _fill_lagged_blocks(
    products: FloatArray, tape: FloatArray, rows: IntArray, delays: IntArray
) -> None:
    """Pairs of delays that are equally far apart share all their terms but a few at the ends."""

    def product(at: IntArray, first: int, second: int) -> FloatArray:
        left = _take(tape, at - first)
        return left.T @ (left if first == second else _take(tape, at - second))

    @functools.cache
    def ends(offset: int) -> tuple[IntArray, IntArray]:
        """The rows gained and lost by moving every row back by `offset`."""
        moved = rows - offset
        return moved[~np.isin(moved, rows)], rows[~np.isin(rows, moved)]

    width = tape.shape[1]
    spans = [slice(k * width, (k + 1) * width) for k in range(len(delays))]
    latest: dict[int, tuple[int, FloatArray]] = {}  # by distance: the last first delay and block
    for i, first in enumerate(delays.tolist()):
        for j, second in enumerate(delays[i:].tolist(), start=i):
            distance = second - first
            earlier, shared = latest.get(distance, (first, None))
            gained, lost = (rows, rows) if shared is None else ends(first - earlier)
            if shared is not None and len(gained) + len(lost) < len(rows):
                block = product(gained, earlier, earlier + distance)
                block -= product(lost, earlier, earlier + distance)
                block += shared
            else:
                block = product(rows, first, second)
            products[spans[i], spans[j]] = block
            if distance:
                products[spans[j], spans[i]] = block.T
            latest[distance] = first, block


def _take(tape: FloatArray, rows: IntArray) -> FloatArray:
    """``tape[rows]``, as a view where the rows are consecutive."""
    return tape[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] == len(rows) - 1 else tape[rows]
