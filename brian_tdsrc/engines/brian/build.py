"""Compile a project, once for each user and each text of its code."""

import hashlib
import importlib.metadata
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from ..cache import cache_folder

# Brian starts its clocks in an order that changes from process to process, to no effect.
_IN_ANY_ORDER = re.compile(
    rb"\w+_(t|timestep)\[0\] = 0[.0]*;|&\w+, (NULL|_run_random_number_buffer)"
)


def compiled(project: Path, engine: str) -> Path:
    """Return the program of `project`. It reads the weights from the folder in which it is run."""
    program = cache_folder() / f"{engine}_{digest_of(project, toolchain(engine))}"
    with FileLock(program.with_suffix(".lock")):
        if not program.exists():
            make(project, *(cuda_options() if engine == "cuda_standalone" else ()))
            Path(shutil.copy(project / "main", program.with_suffix(".part"))).replace(program)
    return program


def digest_of(project: Path, tools: str) -> str:
    """A name for the code of `project`, as built by `tools`. The weights are not part of it."""
    digest = hashlib.sha256(tools.encode())
    for source in sorted(project.rglob("*")):
        if source.is_file() and source.parent.name != "static_arrays":
            digest.update(_IN_ANY_ORDER.sub(b"", source.read_bytes()))
    return digest.hexdigest()[:32]


def make(project: Path, *options: str) -> None:
    """Build `project`, or raise with the compiler's last words."""
    command = ["make", *options]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"The generated code did not compile:\n{done.stderr[-3000:]}")


def toolchain(engine: str) -> str:
    """Describe the compiler and the processor that it builds for, or say what to install."""
    remedy = 'or use engine="fused", which needs no compiler'
    compiler = shlex.split(os.environ.get("CXX", "g++"))
    if not (shutil.which("make") and shutil.which(compiler[0])):
        raise RuntimeError(
            f'engine="{engine}" needs make and the C++ compiler {compiler[0]}. Install them (on '
            f"Debian: apt install build-essential; on macOS: xcode-select --install), {remedy}."
        )
    # The macros tell the instruction set, which matters where machines share a home folder.
    description = _output([*compiler, "-march=native", "-dM", "-E", "-x", "c++", os.devnull])
    if engine == "cuda_standalone":
        if not shutil.which("nvcc"):
            raise RuntimeError(
                f'engine="{engine}" needs nvcc. Install the CUDA toolkit and put its bin folder '
                f"on the PATH, {remedy}."
            )
        if not (gpus := gpu_architectures()):
            raise RuntimeError(
                f'engine="{engine}" found no GPU with nvidia-smi. Install the NVIDIA driver, '
                f'{remedy}. model.export(folder, engine="{engine}") needs no GPU.'
            )
        description += _output(["nvcc", "--version"]) + gpus + str(cuda_options())
    return "\n".join(sorted(description.splitlines())) + os.environ.get("CXXFLAGS", "")


def gpu_architectures() -> str:
    """The compute capability of each GPU, or nothing without one."""
    return _output(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])


def cuda_options() -> list[str]:
    """Point make at the cuRAND of the wheel, since not every toolkit has its own."""
    wheels = importlib.metadata.distributions(name="nvidia-curand")
    headers = [file for wheel in wheels for file in wheel.files or () if file.name == "curand.h"]
    return [f"CURAND={Path(header.locate()).parents[1]}" for header in headers[:1]]


def _output(command: list[str]) -> str:
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode else done.stdout
