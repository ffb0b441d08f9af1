"""Which cells of a spiking reservoir are connected, and the weights and delays of the synapses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from brian2 import Quantity, get_dimensions, second
from scipy import sparse

from ..arrays import IntArray
from ..checks import MAX_SYNAPSES, MAX_VALUES, number, one_of, within_limit
from ..units import positions_of, values_in
from .drawing import draw

KINDS = ("E->E", "E->I", "I->E", "I->I")

# An inhibitory weight is a whole number of these parts of an excitatory one.
WEIGHT_RESOLUTION = 1000


@dataclass(frozen=True)
class Wiring:
    """The synapses of a sparse `matrix` ``[pre, post]``, in the order of its stored entries."""

    matrix: sparse.csr_array
    is_inhibitory: np.ndarray  # for each cell

    def values(
        self, name: str, value: Any, names: Mapping[str, Any], rng: np.random.Generator
    ) -> Any:
        """One value or one for each synapse, with units, from any form of parameter."""
        if isinstance(value, Mapping):
            return self._by_kind(name, value, lambda part: self.values(name, part, names, rng))
        if isinstance(value, str):
            pre, post = self.matrix.tocoo().coords
            names = {"i": pre.astype(np.int64), "j": post.astype(np.int64), **names}
        value = draw(name, value, self.matrix.nnz, names, rng)
        if np.shape(value) not in ((), (self.matrix.nnz,), self.matrix.shape):
            raise ValueError(
                f"{name} has shape {np.shape(value)}. Give one value, a range (low, high), an "
                f"expression, a {self.matrix.shape} matrix, or a dict with the keys {KINDS}."
            )
        if isinstance(value, list | tuple):
            value = Quantity(value)
        return value[self.matrix.tocoo().coords] if np.ndim(value) == 2 else value

    def weights(self, data: Any) -> Wiring:
        """This wiring with these weights, and without the synapses whose weight is zero."""
        matrix = self.matrix.copy()
        matrix.data[:] = data
        matrix.eliminate_zeros()
        return Wiring(matrix, self.is_inhibitory)

    def onto(self, share: float, rng: np.random.Generator) -> Wiring:
        """This wiring with only the synapses on a random share of the cells."""
        n = self.matrix.shape[0]
        if share == 1:
            return self
        receives = rng.permutation(n) < round(share * n)
        return self.weights(self.matrix.data * receives[self.matrix.indices])

    def balanced(self, coupling: float, inhibition: float | str) -> Wiring:
        """Weights under Dale's law.

        An excitatory weight is `coupling` over the mean number of synapses on a cell, and an
        inhibitory one is `inhibition` times as large, and negative. With "matched", each
        cell's inhibitory weights cancel its excitatory ones.
        """
        weight = coupling / (self.matrix.nnz / self.matrix.shape[0] or 1)
        if isinstance(inhibition, str) and one_of("inhibition", inhibition, ["matched"]):
            return self._matched(weight)
        parts = round(number("inhibition", inhibition, low=0) * WEIGHT_RESOLUTION)
        weights = np.where(self.is_inhibitory, weight * (-parts / WEIGHT_RESOLUTION), weight)
        return self.weights(weights.repeat(np.diff(self.matrix.indptr)))

    def delays(self, delay: Any, dt: Quantity, rng: np.random.Generator) -> IntArray:
        """Delays in steps: one for all from a time, or else one for each synapse."""
        if isinstance(delay, Mapping):
            steps = self._by_kind("synaptic_delay", delay, lambda part: self.delays(part, dt, rng))
            return steps.astype(np.int64)
        return draw_delays(delay, self.matrix, dt, rng)

    def _matched(self, weight: float) -> Wiring:
        """A cell that hears only one kind of cell cannot be balanced, and loses its synapses."""
        pre, post = self.matrix.tocoo().coords
        inhibits, n = self.is_inhibitory[pre], self.matrix.shape[0]
        excited, inhibited = (np.bincount(post, kind, n)[post] for kind in (~inhibits, inhibits))
        ratios = np.where(inhibits, -excited / inhibited.clip(min=1), inhibited > 0)
        return self.weights(weight * ratios)

    def _by_kind(self, name: str, value: Mapping[str, Any], resolve: Callable[[Any], Any]) -> Any:
        parts = [resolve(part) for part in by_kind(name, value)]
        if len(dimensions := set(map(get_dimensions, parts))) > 1:
            raise TypeError(f"{name} must have the same units for each kind, but it is {value!r}.")
        pre, post = self.matrix.tocoo().coords
        kinds = kinds_of(pre, post, self.is_inhibitory)
        return Quantity(np.choose(kinds, [np.asarray(p, float) for p in parts]), dimensions.pop())


def by_kind(name: str, value: Any) -> list[Any]:
    """A value for each of the `KINDS`, from a dict or from one value for all."""
    if not isinstance(value, Mapping):
        return [value] * len(KINDS)
    if value.keys() != set(KINDS):
        raise ValueError(f"{name} needs exactly the keys {KINDS}, but it has {tuple(value)}.")
    return [value[kind] for kind in KINDS]


def kinds_of(pre: np.ndarray, post: np.ndarray, is_inhibitory: np.ndarray) -> IntArray:
    """Each synapse's place in `KINDS`."""
    return 2 * is_inhibitory[pre] + is_inhibitory[post]


def given_weights(weights: Any, n_neurons: int, unit: Any) -> Wiring:
    """A user's own matrix: a dense quantity, or a SciPy sparse matrix in `unit`.

    A cell counts as inhibitory if it has a negative weight on any other.
    """
    if not sparse.issparse(weights):
        weights = values_in("weights", weights, unit)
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
    return Wiring(matrix, (matrix < 0).sum(axis=1) > 0)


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
            f"synaptic_delay must be one time, a range (low, high), a {weights.shape} matrix or "
            f"a dict of those by kind, and not negative, but it is {delay!r}."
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
