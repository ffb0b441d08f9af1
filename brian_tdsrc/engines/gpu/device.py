"""All that we ask of CUDA."""

from typing import Any

import numpy as np

from ..cache import cache_folder

_REMEDY = 'or use engine="fused", which runs the same model on the processor'
_USABLE = 0.8  # of the memory that is free


def compiled(source: str, architecture: str) -> Any:
    """Machine code for a GPU such as "sm_90", from the cache if it is there. It takes no GPU."""
    from cuda.core import Program, ProgramOptions
    from cuda.core.utils import FileStreamProgramCache

    program = Program(source, "c++", ProgramOptions(arch=architecture, std="c++17"))
    with FileStreamProgramCache(cache_folder() / "gpu") as kept:
        return program.compile("cubin", cache=kept)


class Gpu:
    """The first GPU that CUDA shows. Each call returns when the GPU has finished it.

    Attributes
    ----------
    n_blocks : int
        How many blocks can be counted on to run at once.
    capacity : int
        How many bytes we may fill.
    """

    def __init__(self) -> None:
        try:
            from cuda import core
            from cuda.bindings import driver
        except ImportError as error:
            raise ImportError(
                f"engine='gpu' needs NVIDIA's packages ({error}). Run "
                f'pip install "brian_tdsrc[gpu]", {_REMEDY}.'
            ) from error
        try:
            self.core, self.device = core, core.Device(0)
            self.device.set_current()
            self.stream = self.device.create_stream()
        except Exception as error:  # each layer below has errors of its own
            raise RuntimeError(
                f"engine='gpu' found no GPU that it can use ({error}). Install an NVIDIA GPU and "
                f"a driver for CUDA 13, {_REMEDY}."
            ) from error
        self.n_blocks = self.device.properties.multiprocessor_count
        self.capacity = int(_USABLE * driver.cuMemGetInfo()[1])
        self.kernels: dict[str, Any] = {}

    def enter(self) -> None:
        """Let the calling thread use it."""
        self.device.set_current()

    def allocate(self, n_bytes: int) -> tuple[Any, int]:
        """Memory that lasts as long as the first result, and its address."""
        try:
            buffer = self.device.allocate(n_bytes, stream=self.stream)
        except Exception as error:  # CUDA has no class for a lack of memory
            raise MemoryError(
                f"The GPU did not give {n_bytes:,} bytes ({error}). Let fewer processes use it."
            ) from error
        return buffer, int(buffer.handle)

    def upload(self, address: int, array: np.ndarray) -> None:
        self._copy(address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: np.ndarray) -> None:
        self._copy(array.ctypes.data, address, array.nbytes)

    def launch(
        self, source: str, address: int, shape: tuple[int, int, int], takes_all_blocks: bool
    ) -> None:
        """Run a kernel on the data at `address`. The `shape` is its blocks, the threads of each,
        and the bytes that those share. If it `takes_all_blocks`, they all run at once."""
        if source not in self.kernels:
            self.kernels[source] = compiled(source, f"sm_{self.device.arch}").get_kernel("advance")
        grid, block, n_bytes = shape
        config = self.core.LaunchConfig(
            grid=grid, block=block, shmem_size=n_bytes, is_cooperative=takes_all_blocks
        )
        self.core.launch(self.stream, config, self.kernels[source], np.uint64(address))
        self.stream.sync()

    def _copy(self, target: int, source: int, n_bytes: int) -> None:
        there, here = (self.core.Buffer.from_handle(at, n_bytes) for at in (target, source))
        there.copy_from(here, stream=self.stream)
        self.stream.sync()
