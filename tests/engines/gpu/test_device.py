"""Our calls to NVIDIA's packages, which pass them on to a stand-in for the driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from brian_tdsrc.engines.gpu.device import Gpu

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from brian_tdsrc.engines.gpu.device import Gpu

def use(takes_all_blocks):
    gpu.enter()
    (buffer, address), back = gpu.allocate(48), np.zeros(6, np.int64)
    gpu.upload(address, np.arange(6))
    source = 'extern "C" __global__ void advance(void *) {}'
    gpu.launch(source, address + 8, (132, 64, 800), takes_all_blocks)
    gpu.download(address, back)
    return back.tolist()

gpu = Gpu()
print(gpu.n_blocks, gpu.capacity, *ThreadPoolExecutor(1).map(use, [False, True]))
"""


def run(**environment):
    pytest.importorskip("cuda.core", reason="needs the gpu extra")
    command = [sys.executable, "-c", SCRIPT]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.slow
def test_copies_and_launches_reach_the_driver_from_another_thread(tmp_path):
    source, library = Path(__file__).with_name("driver.c"), tmp_path / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    result = run(LD_LIBRARY_PATH=str(tmp_path))
    expected = "132 800000 [0, 132, 64, 800, 0, 5] [0, 132, 64, 800, 1, 5]\n"
    assert (result.stdout, result.returncode) == (expected, 0), result.stderr


@pytest.mark.slow
def test_a_missing_gpu_is_named():
    assert "found no GPU" in (text := run(CUDA_VISIBLE_DEVICES="").stderr) and "Install" in text


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda", None)
    with pytest.raises(ImportError, match=r"pip install \"brian_tdsrc\[gpu\]\".*fused"):
        Gpu()
