"""Values that are drawn in `fit`, from a range or from a Brian expression."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from brian2 import DEFAULT_FUNCTIONS, DimensionMismatchError

from ..brian_internals import DEFAULT_CONSTANTS, DEFAULT_UNITS, NumpyNodeRenderer


def is_drawn(value: Any) -> bool:
    """Whether `value` is an expression or a range (low, high)."""
    return isinstance(value, str) or (isinstance(value, tuple) and len(value) == 2)


def draw(
    name: str, value: Any, size: int, names: Mapping[str, Any], rng: np.random.Generator
) -> Any:
    """Evaluate an expression, which may use `names`, or draw uniformly from a range.

    The result has its units, and one value or `size` of them. Any other value is returned as it is.
    """
    if not is_drawn(value):
        return value
    try:
        with np.errstate(all="ignore"):
            if isinstance(value, str):
                result = _evaluate(value, size, names, rng)
            else:
                result = value[0] + (value[1] - value[0]) * rng.random(size)
        if np.isnan(np.asarray(result)).any() or np.shape(result) not in ((), (size,)):
            raise ValueError("it does not give one number for each element")
    except (
        ArithmeticError,
        DimensionMismatchError,
        NameError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(
            f"{name} is {value!r}, which is neither a range (low, high) nor a valid Brian "
            f"expression: {error}"
        ) from error
    return result


def _evaluate(text: str, size: int, names: Mapping[str, Any], rng: np.random.Generator) -> Any:
    """Brian's own evaluation would need a group, and would draw from NumPy's global generator."""
    namespace = {
        **DEFAULT_UNITS,
        **DEFAULT_FUNCTIONS,
        **{name: constant.value for name, constant in DEFAULT_CONSTANTS.items()},
        **names,
        "N": size,
        "rand": lambda: rng.random(size),
        "randn": lambda: rng.standard_normal(size),
        "poisson": lambda mean: rng.poisson(mean, size),
        "logical_not": np.logical_not,
        "__builtins__": {},
    }
    # The renderer passes only arithmetic and calls of these names: no attribute, and no index.
    return eval(NumpyNodeRenderer().render_expr(" ".join(text.split())), namespace)
