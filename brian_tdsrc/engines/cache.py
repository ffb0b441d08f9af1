"""Compiled code, kept on disk for each user."""

import hashlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

from filelock import FileLock
from platformdirs import user_cache_path

_SEAL = "checksum"
_loading = threading.Lock()


def cache_folder() -> Path:
    """The user's cache or, if that cannot be written to, one that lasts for this process."""
    folder = Path(os.environ.get("BRIAN_TDSRC_CACHE") or user_cache_path("brian_tdsrc")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_temporary_folder().name)
    return folder


def cached_module(key: str, write_source: Callable[[], str]) -> ModuleType:
    """Import a module that compiles itself. Its source is written only when `key` is new."""
    name = "brian_tdsrc_kernel_" + hashlib.sha256(key.encode()).hexdigest()[:24]
    with _loading:
        if name not in sys.modules:
            try:
                _import(cache_folder() / "fused" / name, write_source)
            except OSError:  # a full disk, or an entry that belongs to another user
                _import(Path(_temporary_folder().name) / name, write_source)
        return sys.modules[name]


def _import(folder: Path, write_source: Callable[[], str]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    source, seal = folder / f"{folder.name}.py", folder / _SEAL
    with FileLock(folder.with_suffix(".lock")):
        # Damaged machine code would crash or give wrong numbers, so it is never loaded.
        if not seal.is_file() or seal.read_bytes() != _checksum(folder):
            text = write_source()
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            source.write_text(text, encoding="utf-8")
        module = sys.modules[folder.name] = ModuleType(folder.name)
        module.__file__ = str(source)
        try:
            # An import would keep bytecode, and PYTHONPYCACHEPREFIX can move that past the seal.
            exec(compile(source.read_bytes(), source, "exec"), vars(module))
            seal.write_bytes(_checksum(folder))
        except BaseException:
            del sys.modules[folder.name]
            raise


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != _SEAL:
            digest.update(path.read_bytes())
    return digest.digest()


@cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="brian_tdsrc_", ignore_cleanup_errors=True)
