"""Everything that we use of Numba beyond its documented names and `numba.extending`.

Any release may change these, so pyproject.toml allows only the versions that are tested. Check
this module before raising that bound.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import config
from numba.core.cgutils import (
    alloca_once_value,
    for_range_slice,
    get_or_insert_function,
    unpack_tuple,
)
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.cpython.unsafe.numbers import trailing_zeros

__all__ = [
    "alloca_once_value",
    "for_range_slice",
    "get_or_insert_function",
    "trailing_zeros",
    "unpack_tuple",
]

NO_REFERENCE_COUNTS = {"_nrt": False}
_CACHE_SETTINGS = ("CACHE_DIR", "CACHE_LOCATOR_CLASSES")


def compile_beside_source(function: Callable[..., None], signature: Any, **options: Any) -> Any:
    """Compile `function` for one signature, and keep the machine code next to its source file.

    Our cache checks that folder for damage, so ``NUMBA_CACHE_DIR`` must not send the code away.
    """
    compiled = numba.njit(no_cfunc_wrapper=True, **options)(function)
    settings = vars(config)
    users = {name: settings[name] for name in _CACHE_SETTINGS}
    try:
        settings.update(dict.fromkeys(users, ""))
        compiled.enable_caching()
    finally:
        settings.update(users)
    compiled.compile(signature)
    compiled.disable_compile()
    return compiled


def unchecked(compiled: Any) -> Callable[..., None]:
    """A kernel that takes its arguments' types on trust, which saves some microseconds."""
    return compiled.get_overload(compiled.signatures[0])


def declare_signatures(function: Any, signature_for: Callable[[Any], Any]) -> None:
    """Tell Numba the signature of `function` for any types of arguments, or None if it has none."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, kinds: Any, keywords: Any) -> Any:
            return signature_for(kinds)

    infer_global(function, types.Function(Typing))
