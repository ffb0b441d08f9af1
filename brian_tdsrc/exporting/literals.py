"""Numbers, arrays and text as C literals."""

import string
import textwrap
from typing import Any

import numpy as np

_PLAIN = frozenset((string.ascii_letters + string.digits + " _-+.,:()[]").encode())


def real(value: Any, single: bool) -> str:
    """The shortest literal that reads back as `value` in this precision."""
    if not single:
        return repr(float(value))
    if abs(value) > float(np.finfo(np.float32).max):
        raise ValueError(
            f"This model holds the number {value:.3g}, which single precision cannot. Use "
            'precision="double", or fit on data in other units.'
        )
    return f"{np.float32(value)!s}f"


def table(name: str, values: Any, single: bool) -> str:
    """The definition of a constant array. Whole numbers get the smallest type that holds them."""
    array = np.asarray(values)
    if array.dtype.kind == "f":
        kind = "real"
    else:
        kind = f"{np.promote_types(np.int16, np.min_scalar_type(-1 - array.max())).name}_t"

    def braced(part: np.ndarray) -> str:
        if part.ndim > 1:
            return "{" + ", ".join(map(braced, part)) + "}"
        items = part.tolist()
        return "{" + ", ".join(real(x, single) if kind == "real" else str(x) for x in items) + "}"

    sizes = "".join(f"[{size}]" for size in array.shape)
    text = f"static const {kind} {name}{sizes} = {braced(array)};"
    return textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def quoted(text: Any) -> str:
    """A string literal, in which nothing that a user wrote can act as code."""
    encoded = str(text).encode(errors="backslashreplace")
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in encoded) + '"'
