"""These tests run on a GPU if there is one, and otherwise on its stand-in."""

import pytest
from gpu_shim import ShimGpu

from brian_tdsrc.engines.gpu import kernel, simulation
from brian_tdsrc.engines.gpu.dispatcher import Dispatcher


@pytest.fixture
def shim(tmp_path, monkeypatch):
    dispatcher = Dispatcher(ShimGpu(tmp_path))
    monkeypatch.setattr(simulation, "_dispatcher", lambda: dispatcher)
    monkeypatch.setattr(kernel, "MOST_THREADS", 64)  # threads are dear on a processor
    return dispatcher.gpu


@pytest.fixture
def gpu(request):
    try:
        return simulation._dispatcher().gpu
    except ImportError, RuntimeError:
        return request.getfixturevalue("shim")
