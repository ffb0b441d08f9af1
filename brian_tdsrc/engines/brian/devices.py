"""Use a Brian device of our own, and leave the caller's as it was."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from brian2 import prefs, second

from ...brian_internals import (
    CPPStandaloneDevice,
    Device,
    RuntimeDevice,
    forget_cuda_detection,
    make_active,
)

_PREFERENCES = {
    "codegen.target": "numpy",  # needs no compiler, and starts at once
    "core.default_float_dtype": np.float64,
    "core.network.default_schedule": ["start", "groups", "thresholds", "synapses", "resets", "end"],
    "core.stop_on_keyboard_interrupt": False,  # which would return a truncated run
    "devices.cpp_standalone.openmp_threads": 0,
    "legacy.refractory_timing": False,
}

# Our makefile finds the toolkit and the GPU, so generating the code needs neither.
_CUDA_PREFERENCES = {
    f"devices.cuda_standalone.cuda_backend.{name}": value
    for name, value in {
        "detect_cuda": False,
        "cuda_path": "cuda",
        "cuda_runtime_version": 12.0,
        "detect_gpus": False,
        "compute_capability": 7.5,
    }.items()
}

_LOCK = threading.RLock()  # Brian's device and preferences are global


@contextmanager
def private_device(engine: str, dt: float) -> Iterator[Device]:
    """Make a new device of the kind `engine` the active one, with a default clock of `dt`."""
    with _LOCK, ExitStack() as undo:
        _prefer(_PREFERENCES, undo)
        if engine == "cuda_standalone":
            device = _cuda_device(undo)
        else:
            device = RuntimeDevice() if engine == "runtime" else CPPStandaloneDevice()
        make_active(device, undo)
        device.activate(build_on_run=False)
        device.defaultclock.dt = dt * second
        yield device


def _prefer(preferences: dict[str, Any], undo: ExitStack) -> None:
    for name, value in preferences.items():
        undo.callback(prefs.__setitem__, name, prefs[name])
        prefs[name] = value


def _cuda_device(undo: ExitStack) -> Device:
    try:
        from brian2cuda.device import CUDAStandaloneDevice
    except ImportError as error:
        raise ImportError('CUDA needs brian2cuda: pip install "brian_tdsrc[cuda]".') from error
    gpu = "devices.cuda_standalone.cuda_backend.gpu_id"
    _prefer({**_CUDA_PREFERENCES, gpu: prefs[gpu] or 0}, undo)
    forget_cuda_detection(undo)
    logger = logging.getLogger("brian2.brian2cuda")  # it reports on a makefile that we replace
    undo.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.ERROR)
    return CUDAStandaloneDevice()
