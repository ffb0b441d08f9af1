"""The functions that Brian's equations may call, on lanes and on plain numbers.

What is annotated as a float may be lanes too, except where a spelling says ``lanewise``.
"""

import math

from .compiler import inlined, inlined_as_written, rounded_as_written
from .lanes import exponent_of, fabs, floor, power_of_two, where

_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in a float's lowest bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_TAYLOR = tuple(1 / math.factorial(k) for k in range(13))
_ATANH = tuple(2 / (2 * k + 1) for k in range(10))


@inlined_as_written
def exp(x: float) -> float:
    """`math.exp` to within two units in the last place; the C library's cannot be vectorised."""
    held = clip(x, -709.0, 709.5)
    shifted = held * (1 / math.log(2)) + _ROUNDER
    doublings = shifted - _ROUNDER
    r = held - doublings * _LN2_HIGH - doublings * _LN2_LOW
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


@inlined_as_written
def exprel(x: float) -> float:
    """``(exp(x) - 1) / x``, by its series where that would lose digits."""
    c, x2 = _TAYLOR, x * x
    even = c[1] + x2 * (c[3] + x2 * (c[5] + x2 * (c[7] + x2 * (c[9] + x2 * c[11]))))
    odd = c[2] + x2 * (c[4] + x2 * (c[6] + x2 * (c[8] + x2 * (c[10] + x2 * c[12]))))
    return where(x2 < 0.0625, even + x * odd, (exp(x) - 1) / x)


@inlined_as_written
def log(x: float) -> float:
    """`math.log` of an ordinary positive number, vectorised."""
    doublings = exponent_of(x * math.sqrt(2)) - (2.0**52 + 1023)
    near_one = x * power_of_two(_ROUNDER - doublings)
    s = (near_one - 1) / (near_one + 1)
    c, s2 = _ATANH, s * s
    s4 = s2 * s2
    even = c[0] + s4 * (c[2] + s4 * (c[4] + s4 * (c[6] + s4 * c[8])))
    odd = c[1] + s4 * (c[3] + s4 * (c[5] + s4 * (c[7] + s4 * c[9])))
    return s * (even + s2 * odd) + doublings * math.log(2)


@inlined
def bounded(place: float, size: int) -> float:
    """`place`, from the end if it is negative, and held within an array of this size."""
    place = where(place < 0, place + size, place)
    return where(place > 0, where(place < size, place, size - 1.0), 0.0)


@rounded_as_written
def time_of(step: int, dt: float) -> float:
    """A clock's time, to the last bit as in Brian, since models compare times."""
    return step * dt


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


_IN_NUMPY = [
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan"),
    *("log", "log10", "log1p", "expm1", "sign"),
]

# Brian's name for each function and operator, and how a kernel spells a call on some arguments.
SPELLINGS = {
    **{name: f"lanewise(np.{name}, ({{}},))" for name in _IN_NUMPY},
    **{name: f"functions.{name}({{}})" for name in ("exp", "exprel", "clip", "timestep")},
    **{name: f"lanes.{name}({{}})" for name in ("sqrt", "floor", "ceil")},
    "abs": "lanes.fabs({})",
    "int": "lanes.trunc({})",
    "Pow": "lanewise(operator.pow, ({}))",
    "Mod": "lanewise(operator.mod, ({}))",
    "FloorDiv": "lanewise(operator.floordiv, ({}))",
}
