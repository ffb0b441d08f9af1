"""Between Python objects and JSON, by a table of the kinds of object that a file may hold."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import within_limit
from .archive import MAX_BYTES

TAG = "@type"

Builders = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Kind:
    """How one class is saved. Its `name`, and the names of its fields, can never change."""

    name: str
    type: Any
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]  # takes the fields as keywords, and checks them
    subclasses: bool = False  # whether they too are described in full by these fields

    def covers(self, value: Any) -> bool:
        return isinstance(value, self.type) if self.subclasses else type(value) is self.type


def attributes(*names: str) -> Callable[[Any], dict[str, Any]]:
    """The `Kind.fields` that are simply attributes."""
    return lambda value: {name: getattr(value, name) for name in names}


class Writer:
    """Encodes values, and collects their `arrays`. Equal arrays are kept once."""

    def __init__(self, kind_of: Callable[[Any], Kind | None]) -> None:
        self.kind_of = kind_of
        self.arrays: dict[str, np.ndarray] = {}
        self.n_bytes = 0

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.bool_ | np.integer | np.floating) and value.dtype.kind != "m":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {TAG: "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, Mapping) and all(isinstance(k, str) and k != TAG for k in value):
            return {name: self.encode(item) for name, item in value.items()}
        if type(value) in (np.ndarray, np.memmap):
            return self._encode_array(value)
        if kind := self.kind_of(value):
            return {TAG: kind.name} | self.encode(kind.fields(value))
        raise ValueError(
            f"it holds a {type(value).__name__}, and a model file holds only plain data. Replace "
            "that with numbers or text, or use pickle, for files that only you will open."
        )

    def _encode_array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind not in "biufUSMm":
            items = self.encode(array.ravel().tolist())
            return {TAG: "objects", "items": items, "shape": list(array.shape)}
        self.n_bytes += array.nbytes + 256  # room for its header
        within_limit("bytes", self.n_bytes, MAX_BYTES, "Use fewer neurons, lags or powers.")
        digest = hashlib.sha256(repr((array.dtype, array.shape, array.flags.fnc)).encode())
        digest.update(array.ravel().view(np.uint8).data)
        name = f"{digest.hexdigest()[:32]}.npy"
        self.arrays[name] = array
        return {TAG: "array", "file": name}


class Reader:
    """The inverse of `Writer`. It has a function that builds each type from its fields."""

    def __init__(self, builders: Builders, read_array: Callable[[str], np.ndarray]) -> None:
        self.builders: Builders = {
            "float": lambda value: float(value),
            "array": lambda file: read_array(file),
            "objects": lambda items, shape: np.fromiter(items, object).reshape(shape),
            **builders,
        }

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        fields = {name: self.decode(item) for name, item in value.items() if name != TAG}
        if TAG not in value:
            return fields
        if value[TAG] not in self.builders:
            raise ValueError(f"its format has no type {value[TAG]!r}.")
        return self.builders[value[TAG]](**fields)


def typed(name: str, value: Any, *types: type) -> Any:
    """Return `value` if it is of one of these `types`."""
    if not isinstance(value, types):
        raise ValueError(f"{name} must be a {types[0].__name__}, not a {type(value).__name__}.")
    return value
