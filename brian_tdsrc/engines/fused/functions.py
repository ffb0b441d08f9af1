"""The functions that Brian's equations may call, on lanes and on plain numbers.

What is annotated as a float may be lanes too, except where a spelling says ``lanewise``.
"""

import math

from .compiler import inlined, inlined_as_written
from .lanes import fabs, floor, power_of_two, where

_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in a float's lowest bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13))


@inlined_as_written
def exp(x: float) -> float:
    """`math.exp` to within two units in the last place; the C library's cannot be vectorised."""
    bounded = clip(x, -709.0, 709.5)
    shifted = bounded * (1 / math.log(2)) + _ROUNDER
    doublings = shifted - _ROUNDER
    r = bounded - doublings * _LN2_HIGH - doublings * _LN2_LOW
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    # Grouped so that the three parts are computed side by side.
    low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
    middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
    high = c[10] + c[11] * r + c[12] * r2
    series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    return series * power_of_two(shifted)


@inlined
def tanh(x: float) -> float:
    """`math.tanh` to within 4e-16, vectorised."""
    return 1 - 2 / (exp(2 * x) + 1)


@inlined
def exprel(x: float) -> float:
    return 1.0 if abs(x) < 1e-16 else math.expm1(x) / x


@inlined
def clip(x: float, low: float, high: float) -> float:
    raised = where(x < low, low, x)
    return where(raised > high, high, raised)


@inlined
def timestep(t: float, dt: float) -> float:
    return floor((t + 1e-3 * dt) / dt)


@inlined
def flushed(x: float) -> float:
    """Zero for a trace that has all but decayed: subnormal numbers are slow."""
    return where(fabs(x) < 1e-150, 0.0, x)


@inlined
def uniform_from(normal: float) -> float:
    return 0.5 * math.erfc(normal / math.sqrt(2))


_IN_NUMPY = [
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"),
    *("log", "log10", "log1p", "expm1", "sign"),
]

# Brian's name for each function and operator, and how a kernel spells a call on some arguments.
SPELLINGS = {
    **{name: f"lanewise(np.{name}, ({{}},))" for name in _IN_NUMPY},
    **{name: f"functions.{name}({{}})" for name in ("exp", "clip", "timestep")},
    **{name: f"lanes.{name}({{}})" for name in ("sqrt", "floor", "ceil")},
    "abs": "lanes.fabs({})",
    "int": "lanes.trunc({})",
    "exprel": "lanewise(functions.exprel, ({},))",
    "randn": "{}",
    "rand": "lanewise(functions.uniform_from, ({},))",
    "Pow": "lanewise(operator.pow, ({}))",
    "Mod": "lanewise(operator.mod, ({}))",
    "FloorDiv": "lanewise(operator.floordiv, ({}))",
}
