"""Lets Brian be imported for the first time outside the main thread.

The last line of Brian's import installs a Ctrl-C handler, which Python allows in the main thread
alone. That import can start from any of our modules, or from a quantity that a worker's thread
unpickles, so it is caught in the import system. The main thread's imports are left alone.
"""

import signal
import sys
import threading
import traceback
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


class _LoaderWithoutHandler(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        excepthook = sys.excepthook  # Brian's own would announce every error as a bug in Brian
        try:
            super().exec_module(module)
        except ValueError as error:
            *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
            if innermost.f_globals is not vars(signal):
                raise
        finally:
            sys.excepthook = excepthook


class BrianInThreads:
    """An entry for `sys.meta_path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "brian2" or threading.current_thread() is threading.main_thread():
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LoaderWithoutHandler(name, spec.loader.path)
        return spec
