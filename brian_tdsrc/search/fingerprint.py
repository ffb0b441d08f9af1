"""Keys for a sweep's results, which change with anything that could change a result.

A key is the digest of a cloudpickle stream. Cloudpickle alone, like ``joblib.hash``, would know an
imported function by its name only, and its stream would change with line numbers and the process.
"""

import dis
import hashlib
import inspect
import os
import pickle
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import version
from itertools import pairwise
from modulefinder import ModuleFinder
from numbers import Number
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
from brian2 import Function, Quantity, TimedArray, defaultclock, prefs

_PACKAGE = Path(__file__).parents[1]
_FOLDERS = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
_LIBRARIES = tuple(f"{folder}{os.sep}" for folder in [_PACKAGE, *_FOLDERS])


def fingerprints(function: Any, settings: Iterable[dict[str, Any]]) -> list[str]:
    """A key for calling `function` with each of `settings`, which is the same in every process.

    The user's functions and classes are followed to all that they refer to. A library counts by
    its Python files, and this package by all its files and the versions that it computes with.
    """
    versions = [sys.version, *map(version, ["brian2", "numba", "numpy", "scikit-learn", "scipy"])]
    shared = _Hasher({}, {})
    key = shared.digest([versions, _files_digest(_PACKAGE, "*"), defaultclock.dt_, function])
    return [shared.fresh().digest([key, sorted(each.items())]) for each in settings]


class _Hasher(cloudpickle.Pickler):
    """Pickles data as usual, and a description in place of each piece of code."""

    def __init__(self, globals: dict[int, Any], modules: dict[int, Any]) -> None:
        self._hash = hashlib.blake2b(digest_size=16)
        super().__init__(SimpleNamespace(write=self._hash.update), protocol=4)
        self.globals, self.modules = dict(globals), dict(modules)  # the user's namespaces, by id
        self._names: set[str] = set()  # that may be attributes of a module
        self._words: set[str] = set()  # that may be in an equation
        self._docstrings: set[str | None] = set()
        self._seen: dict[Any, int] = {}

    def fresh(self) -> _Hasher:
        return _Hasher(self.globals, self.modules)

    def digest(self, value: Any) -> str:
        found, done = {None: value}, set[Any]()
        try:
            while found:
                self.dump(list(found.values()))
                done.update(found)
                found = {place: each for place, each in self._named_values() if place not in done}
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise TypeError(
                f"checkpoint needs a function and settings whose data can be pickled ({error}). "
                "Create that object inside the function."
            ) from error
        return self._hash.hexdigest()

    def _named_values(self) -> Iterator[tuple[Any, Any]]:
        """What is reached by name: a module's attributes, and the globals that Brian looks up."""
        for key, namespace in self.modules.items():
            for name in sorted(self._names & namespace.keys()):
                yield (key, name), (name, namespace[name])
        for key, namespace in self.globals.items():
            for name in sorted(self._words & namespace.keys()):
                if isinstance(namespace[name], Number | Quantity | Function):
                    yield (key, name), (name, namespace[name])

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            self._names.add(value)
            if not value.isidentifier() and value not in self._docstrings:
                self._words.update(re.findall(r"\w+", value))
            return bytearray(value, "utf-8", "surrogatepass")  # or its identity would count
        if type(value) in (set, frozenset):
            return sorted(self.fresh().digest(each) for each in value)
        if isinstance(value, CodeType):
            self._words.update(text for text in value.co_consts if isinstance(text, str))
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_argcount)
            return _instructions(value), value.co_exceptiontable, value.co_flags, names
        if isinstance(value, ModuleType):
            if library := _library(value.__name__):
                return [library]
            self.modules[id(vars(value))] = vars(value)
            file = vars(value).get("__file__")
            return [value.__name__, file and Path(file).read_bytes()]
        if isinstance(value, FunctionType | type):
            if value in self._seen:
                return self._seen[value]
            self._seen[value] = len(self._seen)
            return _describe_class(value) if isinstance(value, type) else self._describe(value)
        if value is prefs:
            return [prefs.as_file.encode()]
        if type(value) is TimedArray:  # without the random id that Brian gives it
            return [value.values, value.dt, value.dim]
        if isinstance(value, cached_property):
            return [value.func]
        if callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            return [type(value), value.__wrapped__]
        return None

    def _describe(self, function: FunctionType) -> list[Any]:
        code, namespace = function.__code__, function.__globals__
        own = [code, function.__defaults__, function.__kwdefaults__, function.__closure__]
        if library := _library(namespace.get("__name__", "")):
            return [library, code.co_qualname, code.co_firstlineno, *own[1:]]
        self.globals[id(namespace)] = namespace
        self._docstrings.add(function.__doc__)
        return [*own, vars(function), list(_references(code, namespace))]


def _references(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that `code` uses, and the modules that it imports."""
    # Cloudpickle sends a function with just the globals that it uses.
    closure = tuple(CellType() for _ in code.co_freevars)
    probe = FunctionType(code, dict.fromkeys(namespace, ""), closure=closure)
    used = pickle.loads(cloudpickle.dumps(probe)).__globals__
    is_class_body = not code.co_flags & inspect.CO_OPTIMIZED
    for name in code.co_names:
        if name in namespace and (name in used or is_class_body) and not name.startswith("__"):
            yield name, namespace[name]
    for kind, details in ModuleFinder().scan_opcodes(code):
        if kind != "store":
            *level, names, name = details
            with suppress(ImportError):
                yield __import__(name, namespace, None, names, *level)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _references(inner, namespace)


def _instructions(code: CodeType) -> Any:
    """What `code` does, without the line number that the body of a class stores."""
    if "__firstlineno__" not in code.co_names:
        return code.co_code, code.co_consts
    steps = pairwise(dis.get_instructions(code))
    return [(step.opcode, step.argval) for step, then in steps if then.argval != "__firstlineno__"]


def _describe_class(cls: type) -> list[Any]:
    if library := _library(cls.__module__):
        return [library, cls.__qualname__]
    members = {
        name: member
        for name, member in vars(cls).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    members.pop("__annotate_func__", None)  # it holds the whole class, with its line number
    return [cls.__qualname__, cls.__bases__, members]


def _library(name: str) -> bytes | None:
    """The name and contents of a library's module, or None for one of the user's own."""
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    if name == "__main__" or not file.startswith(_LIBRARIES):
        return name.encode() if name in sys.builtin_module_names else None
    paths = getattr(sys.modules.get(name.partition(".")[0]), "__path__", [file])
    return b"".join([name.encode(), *(_files_digest(Path(path), "*.py") for path in paths)])


@cache
def _files_digest(path: Path, pattern: str) -> bytes:
    files = [each for each in [path, *sorted(path.rglob(pattern))] if each.is_file()]
    contents = [file.read_bytes() for file in files if "__pycache__" not in file.parts]
    return hashlib.sha256(b"".join(contents)).digest()
