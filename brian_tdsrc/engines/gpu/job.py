"""A piece of one run, and its place in the GPU's memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .device import Gpu
from .fields import FIELDS, SCALARS
from .kernel import Kernel

_ALIGNMENT = 16
_HEADER_BYTES = 8 * (3 * len(FIELDS) + len(SCALARS))


class Block:
    """Named arrays, end to end in one allocation, after `head` bytes."""

    def __init__(self, arrays: dict[str, np.ndarray], head: int = 0) -> None:
        self.arrays, self.starts, self.n_bytes = arrays, {}, head
        for name, array in arrays.items():
            self.starts[name] = self.n_bytes + -self.n_bytes % _ALIGNMENT
            self.n_bytes = self.starts[name] + array.nbytes
        self.buffer: Any = None
        self.address = 0

    def allocate(self, gpu: Gpu) -> None:
        self.buffer, self.address = gpu.allocate(max(self.n_bytes, 1))

    def upload(self, gpu: Gpu, names: Iterable[str], head: np.ndarray) -> None:
        """Send `head` and the arrays with these `names`, which come first, in one copy."""
        parts = {0: head} | {self.starts[name]: self.arrays[name] for name in names}
        packed = np.zeros(max(start + array.nbytes for start, array in parts.items()), np.uint8)
        for start, array in parts.items():
            packed[start : start + array.nbytes] = array.ravel().view(np.uint8)
        gpu.upload(self.address, packed)


@dataclass(eq=False)
class Job:
    """`n_rows` samples of a run. Its `arrays` are changed in place before `done` is set.

    Attributes
    ----------
    common : Block
        The circuit's fixed arrays, which its other runs use too.
    is_abandoned : callable
        Whether nobody waits for it any more, as after Ctrl-C.
    """

    kernel: Kernel
    common: Block
    arrays: dict[str, np.ndarray]
    scalars: dict[str, int]
    n_rows: int
    steps_per_sample: int
    is_abandoned: Callable[[], bool]
    done: Future[None] = field(default_factory=Future)
    row: int = 0  # the next to run

    def __post_init__(self) -> None:
        names = [name for name in FIELDS if name in self.arrays]
        self.own = Block({name: self.arrays[name] for name in names}, _HEADER_BYTES)

    def send(self, gpu: Gpu) -> None:
        """Put it on the GPU, where its `common` arrays already are."""
        self.own.allocate(gpu)
        header = []
        for name, (dtype, way) in FIELDS.items():
            block = self.common if way == "common" else self.own
            array = block.arrays[name]
            assert array.dtype == dtype and array.flags.c_contiguous, name
            header += [block.address + block.starts[name], *(*array.shape, 1)[:2]]
        header += [self.scalars[name] for name in SCALARS]
        sent = [name for name, (_, way) in FIELDS.items() if way in ("to GPU", "both ways")]
        self.own.upload(gpu, sent, np.array(header, np.int64))

    def fetch(self, gpu: Gpu) -> None:
        """Bring the results back."""
        for name, array in self.own.arrays.items():
            if name.startswith("spike_"):
                array = array[: self.arrays["n_spikes"][0]]
            if FIELDS[name].way in ("both ways", "from GPU") and array.size:
                gpu.download(self.own.address + self.own.starts[name], array)
