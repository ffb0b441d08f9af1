"""The spectral radius of a sparse random matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigs

from ..arrays import FloatArray
from ..parallel import blas_threads

_SMALL = 64  # too few rows for ARPACK's basis
_POWER = 16


def spectral_radius(matrix: sparse.sparray) -> float:
    """The largest absolute eigenvalue."""
    n_parts, parts = connected_components(matrix, connection="strong")
    if n_parts == 1:
        return _of_connected(matrix)
    # Only loops give eigenvalues, so each strongly connected part can be taken alone.
    rows, looped = sparse.csr_array(matrix), np.flatnonzero(np.bincount(parts) > 1)
    radii = [_of_connected(rows[parts == part][:, parts == part]) for part in looped]
    alone = np.abs(rows.diagonal()[~np.isin(parts, looped)])
    return float(max([*radii, alone.max(initial=0)]))


def _of_connected(matrix: sparse.sparray) -> float:
    size = matrix.shape[0]
    if matrix.nnz == size:  # one ring, whose eigenvalues are all equally large
        return float(np.exp(np.log(np.abs(matrix.data)).mean()))
    if size <= _SMALL:
        return float(np.abs(np.linalg.eigvals(matrix.toarray())).max())
    typical = np.linalg.norm(matrix.data) / np.sqrt(size)
    scaled = sparse.csr_array(matrix.T / typical)

    # Random eigenvalues crowd at the rim of a disc, where ARPACK often settles on the wrong one.
    # A power of the matrix spreads them apart.
    def apply_power(vector: FloatArray) -> FloatArray:
        for _ in range(_POWER):
            vector = scaled @ vector
        return vector

    power = LinearOperator(matrix.shape, apply_power, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(size)
    with blas_threads(1):
        values = eigs(power, k=2, ncv=30, v0=start, tol=1e-11, return_eigenvectors=False)
    return float(typical * np.abs(values).max() ** (1 / _POWER))
