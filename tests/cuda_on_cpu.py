"""Build a CUDA project for the CPU, under the address sanitizer, so that tests can run it.

cuda_on_cpu.h stands in for CUDA. It catches reads and writes out of bounds, host pointers in
place of device pointers, empty launches, and memory that is freed after the driver has gone. Its
threads take turns in one order, so it finds only those races that this order shows.
"""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from brian_tdsrc.engines.brian import standalone
from brian_tdsrc.engines.brian.build import cuda_options, gpu_architectures, make

HEADER = Path(__file__).with_suffix(".h")
_NEEDS_GPU = pytest.mark.skipif(not gpu_architectures(), reason="needs a GPU")
PROCESSORS = [
    pytest.param("cpu", marks=pytest.mark.slow),
    pytest.param("gpu", marks=[pytest.mark.slow, _NEEDS_GPU]),
]


def make_for_cpu(project):
    """Rewrite the source in `project`, build it, and return the program."""
    for path in [*project.rglob("*.cu"), *project.rglob("*.h")]:
        text = re.sub(r'#include ?[<"](thrust/|curand|cuda[._]).*', "", path.read_text())
        path.write_text(re.sub(r"(\w+)<<<(.+)>>>", r"gpu::launch(\1, \2)", text))
    flags = ["-std=c++17", "-w", "-I.", "-fsanitize=address", "-pthread", "-include", HEADER]
    subprocess.run(["g++", *flags, "-x", "c++", "all.cu", "-o", "main"], cwd=project, check=True)
    return project / "main"


def make_for(processor, project):
    """Build an exported project, and return the program."""
    if processor == "cpu":
        return make_for_cpu(project)
    make(project, *cuda_options())
    return project / "main"


@contextmanager
def cuda_engine_on(processor):
    """Within this block, ``engine="cuda_standalone"`` builds for that processor."""
    with pytest.MonkeyPatch.context() as patch:
        if processor == "cpu":
            patch.setattr(standalone, "toolchain", lambda engine: "")
            patch.setattr(standalone, "compiled", lambda project, engine: make_for_cpu(project))
        try:
            yield
        finally:
            standalone._program.cache_clear()
