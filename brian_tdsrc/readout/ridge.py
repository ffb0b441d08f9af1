"""Centred ridge regression from moments, for one strength or many."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext

import numpy as np
from scipy.linalg import eigh, eigvalsh_tridiagonal, lapack

from ..arrays import FloatArray
from ..checks import number, readout_memory
from ..parallel import blas_threads
from .moments import Moments
from .weights import ReadoutWeights

ALPHAS = np.logspace(4, -14, 37)  # strongest first, so that a tie goes to the safer readout
EPSILON = np.finfo(float).eps
MAX_FACTORISATIONS = 6  # one reduction to tridiagonal form costs about this many
_WORTH_THREADS = 2000  # columns


@readout_memory()
def solve(
    moments: Moments, alphas: Iterable[float], *, lag_decay: float = 1.0
) -> list[ReadoutWeights]:
    """Return the ridge solution, with a free intercept, for each of `alphas`.

    Parameters
    ----------
    moments : Moments
    alphas : sequence of float
        Relative strengths. A weight's penalty is ``alpha * n_samples`` times the mean variance of
        the features of its power, or of the inputs, so units and length do not matter.
    lag_decay : float in (0, 1]
        The features of the k-th delay count as scaled by ``lag_decay ** k``.
    """
    penalties = [number("alpha", alpha, low=0) * moments.n_samples for alpha in alphas]
    scales, n = column_scales(moments, lag_decay), moments.n_columns
    varies = np.flatnonzero(_variances(moments)[:n])
    matrices = np.zeros((len(penalties), n, moments.n_outputs))
    if len(varies) and penalties:
        scales = scales[varies, None]
        gram = moments.scatter[np.s_[:n, :n] if len(varies) == n else np.ix_(varies, varies)]
        gram = gram * scales
        gram *= scales.T
        cross = moments.scatter[varies, n:] * scales
        with blas_threads(1) if len(gram) < _WORTH_THREADS else nullcontext():
            matrices[:, varies] = _solve_shifted(gram, cross, penalties) * scales
    return [moments.weights(matrix) for matrix in matrices]


def choose_alpha(training: Moments, validation: Moments, *, lag_decay: float = 1.0) -> float:
    """Return the strength among `ALPHAS` whose fit to `training` best predicts `validation`."""
    errors = squared_errors(validation, solve(training, ALPHAS, lag_decay=lag_decay))
    variances = _variances(training)[training.n_columns :]
    return float(ALPHAS[np.argmin(errors @ (1 / np.where(variances > 0, variances, np.inf)))])


@readout_memory()
def squared_errors(moments: Moments, readouts: Sequence[ReadoutWeights]) -> FloatArray:
    """Return mean squared errors on the rows in `moments`, as ``(n_readouts, n_outputs)``.

    Each includes its own rounding error, so huge weights cannot win by a lucky cancellation.
    """
    n, mean, scatter = moments.n_columns, moments.mean, moments.scatter
    matrices = np.stack([readout.matrix() for readout in readouts], axis=1)
    fitted = (scatter[:n, :n] @ matrices.reshape(n, -1)).reshape(matrices.shape)
    squares, target_squares = np.split(scatter.diagonal(), [n])
    spread = target_squares + (matrices * (fitted - 2 * scatter[:n, None, n:])).sum(axis=0)
    rounding = 4 * EPSILON * (target_squares + np.tensordot(squares, matrices**2, 1))
    intercepts = np.array([readout.intercept for readout in readouts])
    bias = intercepts + np.tensordot(mean[:n], matrices, 1) - mean[n:]
    return (spread.clip(min=0) + rounding) / moments.n_samples + bias**2


def column_scales(moments: Moments, lag_decay: float = 1.0) -> FloatArray:
    """Return the factor for each column that makes every penalty ``alpha * n_samples``."""
    lag_decay = number("lag_decay", lag_decay, 0, 1, above=True)
    variances = _variances(moments)[: moments.n_columns]
    stacked, inputs = np.split(variances, [moments.n_columns - moments.n_inputs])
    by_power = stacked.reshape(len(moments.delays), len(moments.powers), -1).mean(axis=(0, 2))
    groups = np.append(by_power, inputs.mean() if len(inputs) else 0)
    scales = np.where(groups > 0, groups, 1) ** -0.5
    by_block = np.outer(lag_decay ** np.arange(len(moments.delays)), scales[:-1])
    return np.append(by_block.repeat(moments.n_features), np.full(len(inputs), scales[-1]))


def cholesky(gram: FloatArray, penalty: float) -> FloatArray | None:
    """Return the lower factor of ``gram + penalty * I``, or `None` if rounding leaves it none."""
    shifted = gram.copy().T  # symmetric, and now in LAPACK's order
    np.fill_diagonal(shifted, gram.diagonal() + penalty)
    factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True, clean=False)
    return None if failed else factor


def _variances(moments: Moments) -> FloatArray:
    """Of each column and target; exactly zero where the spread is only rounding."""
    if not moments.n_samples:
        raise ValueError("No samples are left to fit. Pass longer series, or lower the washout.")
    variances = moments.scatter.diagonal() / moments.n_samples
    if not np.isfinite(variances).all():
        raise ValueError("The features or targets overflow. Scale them down, or lower powers.")
    return np.where(variances > (4 * EPSILON * moments.mean) ** 2, variances, 0)


def _solve_shifted(gram: FloatArray, cross: FloatArray, penalties: list[float]) -> FloatArray:
    """Solve ``(gram + penalty * I) x = cross`` for each penalty, by the quickest sound method."""
    many = len(penalties) > MAX_FACTORISATIONS and len(gram) > 1
    solutions = (_by_tridiagonal if many else _by_cholesky)(gram, cross, penalties)
    # A penalty lost in rounding cannot tame duplicate features, even if the solver went through.
    lost = np.less(penalties, EPSILON * gram.diagonal().mean())
    unsolved = lost | np.isnan(solutions).any(axis=(1, 2))
    if unsolved.any():
        solutions[unsolved] = _by_eigenvalues(gram, cross, np.array(penalties)[unsolved])
    return solutions


def _by_cholesky(gram: FloatArray, cross: FloatArray, penalties: list[float]) -> FloatArray:
    solutions = np.full((len(penalties), *cross.shape), np.nan)
    for i, penalty in enumerate(penalties):
        if (factor := cholesky(gram, penalty)) is None and penalty:
            # As on the tridiagonal form, the penalty is raised to exceed the rounding errors.
            enough = (p for p in penalty * 4.0 ** np.arange(1, 5) if cholesky(gram, p) is not None)
            factor = cholesky(gram, 2 * next(enough, 0.0))
        if factor is not None:
            solutions[i] = lapack.dpotrs(factor, cross, lower=True)[0]
    return solutions


def _by_tridiagonal(gram: FloatArray, cross: FloatArray, penalties: list[float]) -> FloatArray:
    """The first half of an eigendecomposition is enough to make each further penalty cheap."""
    size, n_outputs = cross.shape
    packed, diagonal, beside, factors, _ = lapack.dsytrd(gram.T, lower=True, lwork=32 * size)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: FloatArray, transpose: str) -> FloatArray:
        work = 64 * (columns.shape[1] + 65)
        rest = lapack.dormqr("L", transpose, reflectors, factors, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    # A negative eigenvalue shows the size of the rounding errors, which a penalty has to exceed.
    lowest = eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(0, 0))[0]
    rotated, solutions = rotate(cross, "T"), []
    for penalty in np.maximum(penalties, -2 * lowest):
        *_, solution, failed = lapack.dptsv(diagonal + penalty, beside, rotated)
        solutions.append(np.full(cross.shape, np.nan) if failed else solution)
    return rotate(np.hstack(solutions), "N").reshape(size, -1, n_outputs).swapaxes(0, 1)


def _by_eigenvalues(gram: FloatArray, cross: FloatArray, penalties: FloatArray) -> FloatArray:
    """Leave out the directions that rounding has erased, as a pseudo-inverse does."""
    values, vectors = eigh(gram, lower=False, driver="evd", check_finite=False)
    kept = values > max(-2 * values[0], 8 * EPSILON * values[-1])
    values, vectors = values[kept], vectors[:, kept]
    return vectors @ (vectors.T @ cross / np.add.outer(penalties, values)[:, :, None])
