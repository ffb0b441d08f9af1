"""Checks on single arguments, with errors that name the argument and the remedy."""

import math
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_NEURONS = 1_000_000
MAX_SYNAPSES = 200_000_000
MAX_FEATURES = 20_000  # the ridge works on a square matrix of this side: 3.2 GB
MAX_VALUES = 2_000_000_000  # in one array of results: 16 GB


def whole_number(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """Return `value` if it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be {_span(low, high)}, not {int(value):,}.")
    return int(value)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` if it is a finite number from `low` (excluded if `above`) to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a single plain number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}.")
    if not low <= float(value) <= high or (above and value == low):
        raise ValueError(f"{name} must be {_span(low, high, above)}, not {value}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> Any:
    """Return `value` if it is among `choices`."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def worker_count(n_jobs: Any) -> int | None:
    """Return `n_jobs` if joblib gives it a meaning."""
    if n_jobs is not None and whole_number("n_jobs", n_jobs, low=-sys.maxsize) == 0:
        raise ValueError("n_jobs must be a number of cores, or -1 for every core, not 0.")
    return n_jobs and int(n_jobs)


def shaped(name: str, array: Any, *shape: int | None, dtype: type = np.float64) -> np.ndarray:
    """Return `array` if it has this shape, in which None is any length, and finite numbers."""
    if (
        not isinstance(array, np.ndarray)
        or not np.can_cast(array.dtype, dtype, "same_kind")
        or array.ndim != len(shape)
        or any(wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
        or not np.isfinite(array).all()
    ):
        raise ValueError(f"{name} must be finite {np.dtype(dtype)} values of shape {shape}.")
    return np.asarray(array, dtype)


def within_limit(what: str, size: float, limit: int, remedy: str) -> None:
    """Refuse a job that is too large, before anything is allocated for it."""
    if size > limit:
        raise ValueError(f"That needs {size:,.0f} {what}, and the limit is {limit:,}. {remedy}")


@contextmanager
def readout_memory() -> Iterator[None]:
    """Explain a `MemoryError` in code that makes the readout's matrices. It also decorates."""
    try:
        yield
    except MemoryError as error:
        cause = error.__cause__ or error  # NumPy's error gives the size, and these calls nest
        raise MemoryError(
            f"The readout does not fit in memory ({cause}). It needs a "
            "few square matrices with a row for each feature, so half the features take a quarter "
            "of the memory. Use fewer neurons, lags or powers."
        ) from cause


def random_generator(random_state: Any) -> np.random.Generator:
    """Return a private generator, so that NumPy's global one is never touched."""
    if random_state is not None and not isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        whole_number("random_state", random_state, low=0)
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def _span(low: float, high: float, above: bool = False) -> str:
    lower = f"above {low:,}" if above else f"at least {low:,}"
    return lower if math.isinf(high) else f"{lower} and at most {high:,}"
