"""A rate filter with any stages, as a weighted sum over chains of equal stages.

Partial fractions give one chain for each distinct time constant. Their weights grow without bound
as two constants approach each other, so close ones share a chain, whose further stages make up the
difference. Either way the kernel is right to about 1e-8 of its size, or better.
"""

import itertools
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from brian2 import second

from ..checks import whole_number
from ..units import seconds, values_in

MAX_STAGES = 32
_LONGEST_CHAIN = 100
_LARGEST_WEIGHTS = 1e5, 1e7  # their sum, by which cancellation magnifies rounding
_NEGLIGIBLE = 1e-22  # with room for the binomial factors of a chain's last terms


class Chain(NamedTuple):
    """Equal stages of `tau` seconds. Each adds its level, times its weight, to the rate."""

    tau: float
    weights: tuple[float, ...]


def stage_times(
    tau: Any, stages: Any, most: int = MAX_STAGES, prefix: str = ""
) -> tuple[float, ...]:
    """Each stage's time constant in seconds, from one `tau` for all `stages` or one for each."""
    name = f"{prefix}tau"
    if not isinstance(tau, list | tuple) and not np.ndim(tau):
        return (seconds(name, tau),) * whole_number(f"{prefix}stages", stages, high=most)
    whole_number(f"The length of {name}", len(tau), high=most)
    if isinstance(tau, np.ndarray):
        values_in(name, tau, second)
    return tuple(seconds(name, each) for each in tau)


@lru_cache(64)
def chains_of(taus: tuple[float, ...]) -> tuple[Chain, ...]:
    """The shortest chains whose weights are small enough."""
    ordered = np.sort(taus)
    gaps = ordered[1:] / ordered[:-1]
    for largest, widest in itertools.product(_LARGEST_WEIGHTS, np.unique([1, *gaps])):
        groups = np.split(np.arange(len(taus)), np.flatnonzero(gaps > widest) + 1)
        with np.errstate(all="ignore"):
            chains = tuple(_chain(ordered[own], np.delete(ordered, own)) for own in groups)
        if sum(abs(weight) for chain in chains for weight in chain.weights) < largest:
            return chains
    raise ValueError(
        f"The filter's {len(taus)} time constants are too many and too close to be worked out "
        "exactly. Use fewer stages, or make some of them equal."
    )


def _chain(own: np.ndarray, others: np.ndarray) -> Chain:
    """With ``x = 1 / (1 + s own[0])``, the positive powers of ``x`` in the transfer function."""
    ratios = others / (others - own[0])
    shrinking = (1 - own[0] / own[-1]) * np.abs([1, *ratios]).max()  # from one term to the next
    length = len(own) + 1 + np.log(_NEGLIGIBLE) / np.log(shrinking)
    if shrinking >= 1 or length > _LONGEST_CHAIN:
        return Chain(own[0], (np.inf,))
    k = np.arange(int(length))
    weights = 1.0 * (k == 0)
    for share in own[0] / own:  # each is a series in x
        weights = np.convolve(weights, np.append(0, share * (1 - share) ** k))[: len(k)]
    for ratio, tau in zip(ratios, others, strict=True):  # and each of these in 1 / x
        weights = np.convolve(weights[::-1], ratio**k * own[0] / (own[0] - tau))[: len(k)][::-1]
    return Chain(float(own[0]), tuple(weights[1:].tolist()))
