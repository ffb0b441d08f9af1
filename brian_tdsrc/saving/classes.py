"""How any of our classes is saved: a record field by field, and an estimator by its attributes."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
from scipy import sparse

from ..arrays import FloatArray, IntArray
from ..checks import shaped
from .codec import Kind, attributes, typed

Check = Callable[[Any], object]  # raises unless the parts of a loaded object fit each other

_DTYPES: dict[Any, type] = {FloatArray: np.float64, IntArray: np.int64}
_annotations = cache(get_type_hints)


def record(cls: Any, check: Check = id) -> Kind:
    """The kind of a dataclass or a named tuple."""
    fields_of = attributes(*inspect.signature(cls).parameters)

    def describe(value: Any) -> dict[str, Any]:
        check(value)  # so that what is written can be read
        return fields_of(value)

    def build(**fields: Any) -> Any:
        value = cls(**_as_annotated(cls, fields))
        check(value)
        return value

    return Kind(cls.__name__, cls, describe, build)


def estimator(cls: Any, check: Check = id, optional: Collection[str] = ()) -> Kind:
    """The kind of an estimator of ours, or of a user's subclass of it.

    Once fitted, it must have each attribute that `cls` annotates, apart from the `optional` ones.
    """
    parameters_of = attributes(*inspect.signature(cls).parameters)

    def fields(model: Any) -> dict[str, Any]:
        fitted = {name: value for name, value in vars(model).items() if _is_fitted_name(name)}
        return {"parameters": parameters_of(model), "fitted": dict(sorted(fitted.items()))}

    def build(parameters: dict[str, Any], fitted: dict[str, Any]) -> Any:
        model, declared = cls(**parameters), set(filter(_is_fitted_name, _annotations(cls)))
        if not all(map(_is_fitted_name, typed("fitted", fitted, dict))):
            raise ValueError(f"a {cls.__name__} cannot have the attributes {list(fitted)}.")
        vars(model).update(_as_annotated(cls, fitted))
        if declared & fitted.keys():
            if missing := declared - {*fitted, *optional}:
                raise KeyError(min(missing))
            check(model)
        return model

    return with_subclasses(Kind(cls.__name__, cls, fields, build))


def with_subclasses(kind: Kind) -> Kind:
    """Let `kind` cover users' subclasses too. Their names and their own attributes are added."""
    base, arguments = kind.type, inspect.signature(kind.type).parameters

    def own(state: dict[str, Any]) -> dict[str, Any]:
        names = [name for name in state if name not in arguments and not hasattr(base, name)]
        return {name: state[name] for name in names if not _is_fitted_name(name)}

    def fields(model: Any) -> dict[str, Any]:
        cls = type(model)
        added = {"module": cls.__module__, "name": cls.__qualname__, "own": own(vars(model))}
        return kind.fields(model) | ({} if cls is base else {"subclass": added})

    def build(subclass: dict[str, Any] | None = None, **saved: Any) -> Any:
        model = kind.build(**saved)
        if subclass is None or not (cls := _defined(base, subclass["module"], subclass["name"])):
            return model
        twin: Any = object.__new__(cls)
        vars(twin).update(own(subclass["own"]) | vars(model))
        return twin

    return replace(kind, fields=fields, build=build, subclasses=True)


def _defined(base: type, module: str, name: str) -> type | None:
    """The newest subclass of this name. Its module may differ, as that of a script does."""
    named = [cls for cls in _descendants(base) if cls.__qualname__ == name]
    if named:
        return ([cls for cls in named if cls.__module__ == module] or named)[-1]
    warnings.warn(
        f"The file holds a {name!r} from {module!r}, which this program has not defined, so it "
        f"opens as a plain {base.__name__}. To get the subclass, import it before calling load.",
        stacklevel=2,
    )
    return None


def _descendants(cls: Any) -> Iterator[type]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _as_annotated(cls: Any, values: dict[str, Any]) -> dict[str, Any]:
    hints = _annotations(cls)
    return {name: _as_type(name, value, hints.get(name, Any)) for name, value in values.items()}


def _as_type(name: str, value: Any, hint: Any) -> Any:
    """Return `value` if it has the type `hint`. An array of numbers must also be finite."""
    cls, parts = get_origin(hint) or hint, get_args(hint)
    if cls in (Union, UnionType):
        is_plain = any(isinstance(part, type) and isinstance(value, part) for part in parts)
        return value if is_plain else _as_type(name, value, parts[0])
    if hint in _DTYPES:
        return shaped(name, value, *np.shape(value), dtype=_DTYPES[hint])
    if cls is list:
        return [_as_type(name, item, parts[0]) for item in typed(name, value, list)]
    if cls is tuple and parts[-1:] == (...,):
        return tuple(_as_type(name, item, parts[0]) for item in typed(name, value, tuple))
    if cls is Mapping:
        return {k: _as_type(name, item, parts[1]) for k, item in typed(name, value, dict).items()}
    if cls is Any or not isinstance(cls, type):
        return value
    if issubclass(cls, sparse.sparray):  # users may put dense weights in place of ours
        if not sparse.issparse(value):
            value = sparse.csr_array(shaped(name, value, None, None))
        return value.astype(np.float64, copy=False)
    return typed(name, value, *((float, int) if cls is float else (cls,)))
