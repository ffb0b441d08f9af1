"""Random numbers that depend only on the seed, the step, the draw and the element.

So they are the same however a run is cut into pieces or shared between threads.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy.special import bdtr

from ...arrays import FloatArray
from .compiler import Vector, helper, inlined, inlined_as_written
from .functions import log
from .lanes import LANES, WIDTH, as_type, bits, sqrt

Key = tuple[int, int, int]  # the seed, the step and the draw

_GOLDEN = 0x9E3779B97F4A7C15
_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
_AT_ONCE = 8


@intrinsic
def uniform(typing: Any, key: Any, element: Any) -> Any:
    """A number between 0 and 1, both left out, for each element: SplitMix64 at that position."""
    result = LANES if element == LANES else types.float64

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def like(number: Any, bits: int) -> Any:
            is_vector = isinstance(number.type, ir.VectorType)
            return ir.VectorType(ir.IntType(bits), WIDTH) if is_vector else ir.IntType(bits)

        def mixed(state: Any, position: Any) -> Any:
            whole = state.type
            x = builder.add(state, builder.mul(position, whole(_GOLDEN)))
            for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
                x = builder.mul(builder.xor(x, builder.lshr(x, whole(shift))), whole(factor))
            return x

        seed, step, draw = (builder.extract_value(values[0], k) for k in range(3))
        stream = builder.bitcast(mixed(mixed(seed, step), draw), ir.DoubleType())
        stream = as_type(result, context, builder, types.float64, stream)
        number = as_type(result, context, builder, element, values[1])
        whole = like(number, 64)
        position = builder.zext(builder.fptosi(number, like(number, 32)), whole)
        fraction = builder.lshr(mixed(builder.bitcast(stream, whole), position), whole(12))
        above_one = builder.bitcast(builder.or_(fraction, whole(0x3FF0000000000001)), number.type)
        return builder.fsub(above_one, number.type(1.0))

    return result(types.UniTuple(types.int64, 3), element), build


@inlined_as_written
def normal(key: Key, element: float) -> float:
    """A standard normal number, after Box and Muller. Half a turn of the sine is enough."""
    radius = sqrt(-2 * log(uniform(key, element)))
    angle = (uniform((key[0], key[1], -1 - key[2]), element) - 0.5) * math.pi
    c, a = _SINE, angle * angle
    tail = c[4] + a * (c[5] + a * (c[6] + a * c[7]))
    return radius * angle * (c[0] + a * (c[1] + a * (c[2] + a * (c[3] + a * tail))))


def binomial_table(n: int, p: float) -> FloatArray:
    """A mean and a deviation or, where Brian draws exactly, the least count, 0, and their CDF."""
    if n * p > 5 and n * (1 - p) > 5:
        return np.array([n * p, math.sqrt(n * p * (1 - p))])
    counts = np.arange(64) + (max(n - 63, 0) if n * p > 5 else 0)  # the rest is under 1e-40
    below = bdtr(np.minimum(counts, n), n, min(max(p, 0), 1))
    return np.concatenate([[counts[0], 0], below, np.ones(_AT_ONCE)])


@inlined
def binomial(table: Vector, key: Key, element: float) -> float:
    """A draw from the distribution of `binomial_table`."""
    if table[1]:
        return table[0] + table[1] * normal(key, element)
    chance, k = uniform(key, element), 2
    count = 0 * chance + table[0]
    while True:
        for _ in range(_AT_ONCE):
            count, k = count + (chance > table[k]), k + 1
        if not bits(chance > table[k]):
            return count


@helper
def poisson(mean: float, chance: float) -> float:
    """The count on which `chance` falls, with the counts laid out from the likeliest outwards."""
    if not 0 < mean < math.inf:
        return 0.0 if mean == 0 else math.nan
    low = high = np.floor(mean)
    below = above = math.exp(low * math.log(mean) - mean - math.lgamma(low + 1))
    chance -= above
    while chance > 0 and above > 1e-20:
        high += 1
        above *= mean / high
        if chance <= above:
            return high
        below *= low / mean
        low -= 1
        if chance <= above + below:
            return low
        chance -= above + below
    return np.floor(mean)
