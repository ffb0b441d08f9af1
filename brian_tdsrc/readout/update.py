"""One step of recursive least squares, for streams and for FORCE.

The usual ``k = P r``, ``g = 1 / (1 + r k)``, ``w -= g k error``, ``P -= g k k'``, but on a lower
triangular `root` with ``P = root.T @ root``. Rotations update that, so rounding cannot make ``P``
indefinite, and one pass over half a matrix does it all.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import carray, float64, int64, types, uint64
from numba.extending import register_jitable
from scipy.linalg import lapack

from ..arrays import FloatArray

FIRST_PENALTY = 0.01  # by default, as a share of the first row's sum of squares


def learn_row(
    root: FloatArray,
    row: FloatArray,
    weights: FloatArray,
    n_features: int = 1,
    n_powers: int = 1,
    alpha: float = 0.0,
) -> None:
    """Learn from `row`, by changing `root` and `weights` in place.

    Parameters
    ----------
    root : array of shape (n_columns, n_columns)
    row : array of shape (n_columns + n_outputs,)
        The features by delay, power and feature, then 1 for the intercept, then the targets.
    weights : array of shape (n_outputs, n_columns)
    n_features, n_powers, alpha
        A `root` of zeros is first set from a penalty on the weights, by the first row that is not
        silent. That is `alpha` for the lowest power, or by default follows from `FIRST_PENALTY`.
        Higher powers and the intercept count as scaled to the size of the lowest in that row.
    """
    arrays, (n_outputs, n) = (root, np.array([row] * 3, float), weights), weights.shape
    assert root.shape == (n, n) and row.shape == (n + n_outputs,)
    assert all(array.flags.carray and array.dtype == float for array in arrays)
    places = [array.ctypes.data for array in arrays]
    compiled_update().ctypes(*places, n, n_outputs, n_features, n_powers, alpha)


def inverse(lower: FloatArray) -> FloatArray:
    """From a `root` to the Cholesky factor of ``inv(P)``, or back."""
    return lapack.dtrtri(lower.T)[0].T


@cache
def compiled_update() -> Any:
    """The update as a C function. Kernels call it by its address, so they need not compile it."""
    signature = types.void(*[types.voidptr] * 3, *[int64] * 4, float64)
    options = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
    return numba.cfunc(signature, **options)(_update)


@register_jitable(error_model="numpy")
def _rotation(length: float, product: float) -> tuple[float, float, float]:
    longer = math.sqrt(length * length + product * product)
    return length / longer, product / longer, longer


def _update(
    root_at: Any,
    rows_at: Any,  # the row, and twice as much scratch space
    weights_at: Any,
    n: int,
    n_outputs: int,
    n_features: int,
    n_powers: int,
    alpha: float,
) -> None:
    root, weights = carray(root_at, (n, n), float64), carray(weights_at, (n_outputs, n), float64)
    rows = carray(rows_at, (3, n + n_outputs), float64)
    row, gain, zeros = rows[0], rows[1], rows[2, :n]
    if root[0, 0] == 0:
        sums = gain
        for j in range(n):
            sums[j] = 0
        for j in range(n - 1):
            sums[j // n_features % n_powers] += row[j] * row[j]
        for p in range(n_powers):
            if sums[p] == 0:
                return
        share = alpha / sums[0] if alpha else FIRST_PENALTY
        for j in range(n):
            total = (
                sums[j // n_features % n_powers] if j < n - 1 else j / n_powers * row[j] * row[j]
            )
            root[j, j] = 1 / math.sqrt(share * total)
    length = 1.0
    for k in range(n):
        gain[k] = zeros[k] = 0
    for j in range(0, n, 4):  # four lines at once keep more of the memory's bandwidth busy
        a, b = root[j], root[j + 1] if j + 1 < n else zeros
        c, d = root[j + 2] if j + 2 < n else zeros, root[j + 3] if j + 3 < n else zeros
        end, pa, pb, pc, pd = uint64(min(j + 4, n)), 0.0, 0.0, 0.0, 0.0
        for k in range(end):
            x = row[k]
            pa, pb, pc, pd = pa + a[k] * x, pb + b[k] * x, pc + c[k] * x, pd + d[k] * x
        cos_a, sin_a, length = _rotation(length, pa)
        cos_b, sin_b, length = _rotation(length, pb)
        cos_c, sin_c, length = _rotation(length, pc)
        cos_d, sin_d, length = _rotation(length, pd)
        for k in range(end):
            x = gain[k]
            a[k], x = cos_a * a[k] - sin_a * x, cos_a * x + sin_a * a[k]
            b[k], x = cos_b * b[k] - sin_b * x, cos_b * x + sin_b * b[k]
            c[k], x = cos_c * c[k] - sin_c * x, cos_c * x + sin_c * c[k]
            d[k], gain[k] = cos_d * d[k] - sin_d * x, cos_d * x + sin_d * d[k]
    for output in range(n_outputs):
        error = row[n + output]
        for k in range(uint64(n)):
            error -= weights[output, k] * row[k]
        for k in range(uint64(n)):
            weights[output, k] += gain[k] * (error / length)
