"""A stand-in for the GPU, which runs the same kernel source on the processor: see gpu_shim.cpp."""

import hashlib
import subprocess
import weakref
from pathlib import Path

import numpy as np

from brian_tdsrc.engines.cache import cache_folder
from brian_tdsrc.engines.gpu.fields import FIELDS

SHIM = Path(__file__).with_suffix(".cpp")
SHARED = "extern __shared__ double shared[];", "double *shared = block->shared.data();"


class ShimGpu:
    """Has the methods of `Gpu`, and keeps a list of its `launches` and the `most_bytes` in use."""

    n_blocks = 2

    def __init__(self, folder, sanitizer="address,undefined", capacity=2**26):
        self.path, self.sanitizer, self.capacity = folder / "memory", sanitizer, capacity
        self.memory = np.memmap(self.path, np.uint8, "w+", shape=2**28)
        self.end, self.n_bytes, self.most_bytes, self.launches = 256, 0, 0, []

    def enter(self):
        pass

    def allocate(self, n_bytes):
        address, buffer = self.end, np.empty(0)
        self.end += n_bytes + -n_bytes % 256
        self.memory[address : self.end] = 255  # NaN, for a kernel that reads what nobody wrote
        self.n_bytes += n_bytes
        self.most_bytes = max(self.most_bytes, self.n_bytes)
        weakref.finalize(buffer, lambda: setattr(self, "n_bytes", self.n_bytes - n_bytes))
        return buffer, address

    def upload(self, address, array):
        self.memory[address : address + array.nbytes] = array.ravel().view(np.uint8)

    def download(self, address, array):
        array.reshape(-1).view(np.uint8)[:] = self.memory[address : address + array.nbytes]

    def launch(self, source, address, shape, takes_all_blocks):
        self.launches.append((source, *shape))
        numbers = map(str, [address, *shape, int(takes_all_blocks)])
        subprocess.run([self._built(source), self.path, *numbers], check=True, timeout=600)

    def _built(self, source):
        sizes = ",".join(str(np.dtype(field.dtype).itemsize) for field in FIELDS.values())
        key = hashlib.sha256((source + SHIM.read_text() + self.sanitizer).encode()).hexdigest()
        program, kernel = cache_folder() / f"shim_{key[:24]}", self.path.with_name("kernel.cu")
        if not program.exists():
            kernel.write_text(source.replace(*SHARED))
            options = [
                f"-fsanitize={self.sanitizer}",
                "-fno-sanitize-recover=all",
                "-g1",
                "-pthread",
            ]
            names = [f'-DKERNEL="{kernel}"', f"-DITEM_SIZES={sizes}"]
            built = program.with_suffix(f".{self.path.parent.name}")
            subprocess.run(["c++", "-std=c++17", *options, *names, SHIM, "-o", built], check=True)
            built.replace(program)
        return program
