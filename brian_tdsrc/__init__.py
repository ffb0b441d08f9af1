"""Time-delayed spiking reservoir computing for the Brian2 simulator.

The public names are listed in ``__init__.pyi``, and each is imported on first use.
"""

import sys
from typing import Any

import lazy_loader

from .brian_import import BrianInThreads

__version__ = "0.1.0"

sys.meta_path.insert(0, BrianInThreads())

_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    # Importing Brian installs a hook that would announce our input errors as bugs in Brian.
    excepthook = sys.excepthook
    try:
        return _import_name(name)
    finally:
        sys.excepthook = excepthook
