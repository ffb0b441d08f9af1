"""How kernels are typed, compiled and found again."""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable
from numpy.typing import NDArray

from ...arrays import FloatArray, IntArray
from ..cache import cached_module
from .numba_internals import NO_REFERENCE_COUNTS, compile_beside_source
from .numba_internals import unchecked as unchecked

Real = Annotated[float, types.float64]
Count = Annotated[int, types.int64]
Vector = Annotated[FloatArray, types.float64[::1]]
Matrix = Annotated[FloatArray, types.float64[:, ::1]]
Cube = Annotated[FloatArray, types.float64[:, :, ::1]]
Counts = Annotated[IntArray, types.int64[::1]]
Indices = Annotated[NDArray[np.int32], types.int32[::1]]
Words = Annotated[NDArray[np.uint64], types.uint64[::1]]

# Kernels allocate nothing, so they can do without reference counts. Arithmetic may be regrouped,
# as in Brian's own C++, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    **NO_REFERENCE_COUNTS,
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}

_SOURCES = "engines/fused/*", "engines/statements/*", "objects/assembly.py", "brian_internals.py"
_loaded: dict[str, ModuleType] = {}

helper = register_jitable(**_OPTIONS)
inlined = register_jitable(**_OPTIONS, forceinline=True)
inlined_as_written = register_jitable(**_OPTIONS | {"fastmath": {"contract"}}, forceinline=True)
rounded_as_written = register_jitable(**_OPTIONS | {"fastmath": False}, forceinline=True)


def kernel(*arguments: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Compile for these Numba types or typed named tuples, and release the GIL when called."""
    signature = types.void(*map(_numba_type, arguments))
    return partial(compile_beside_source, signature=signature, nogil=True, **_OPTIONS)


def load_kernel(key: str, write_source: Callable[[], str]) -> ModuleType:
    """The compiled module for `key`, from memory, from disk, or else from `write_source`."""
    if key not in _loaded:
        _loaded[key] = cached_module(key + _toolchain(), write_source)
    return _loaded[key]


def _numba_type(argument: Any) -> types.Type:
    if isinstance(argument, types.Type):
        return argument
    if isinstance(argument, str):  # the name of a long array's type
        return getattr(types, argument)[::1]
    fields = [hint.__metadata__[0] for hint in argument.__annotations__.values()]
    return types.BaseTuple.from_types(fields, argument)


@cache
def _toolchain() -> str:
    """Everything besides the model that the machine code depends on."""
    package = Path(__file__).parents[2]
    sources = sorted(path for part in _SOURCES for path in package.glob(part) if path.is_file())
    versions = [sys.version, numba.__version__, np.__version__]
    return "\n".join(versions + [path.read_text(encoding="utf-8") for path in sources])
