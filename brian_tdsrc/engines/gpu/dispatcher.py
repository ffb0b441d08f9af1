"""The one thread that talks to the GPU, and runs the jobs of all other threads side by side.

Jobs advance in short launches. Between two of them, finished and abandoned jobs leave, and as many
waiting ones join as there is memory for.
"""

import threading
import time
from collections import defaultdict, deque
from concurrent.futures import CancelledError

import numpy as np

from .device import Gpu
from .job import Block, Job
from .kernel import Kernel

_LAUNCH_SECONDS = 0.05  # after which Ctrl-C is seen
_FIRST_STEPS = 2000  # in a kernel's first launch
_IDLE_SECONDS = 0.5  # after which the thread ends, and frees the circuits that it kept


class Dispatcher:
    """The jobs that wait for a GPU, and those that run on it."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.waiting: deque[Job] = deque()
        self.running: list[Job] = []
        self.resident: set[Block] = set()  # the circuits that are on the GPU
        self.n_steps: dict[Kernel, float] = defaultdict(lambda: _FIRST_STEPS)  # in a launch
        self.news = threading.Condition()
        self.thread: threading.Thread | None = None

    def run(self, job: Job) -> None:
        """Return when `job` is done."""
        if (n_bytes := job.own.n_bytes + job.common.n_bytes) > self.gpu.capacity:
            raise MemoryError(
                f"This run needs {n_bytes / 1e9:.3g} GB on the GPU, which has room for "
                f"{self.gpu.capacity / 1e9:.3g} GB. Use a smaller network, or record less."
            )
        try:
            with self.news:
                self.waiting.append(job)
                self.news.notify()
                if not (self.thread and self.thread.is_alive()):
                    # No daemon: a program must not end in the middle of a call to CUDA.
                    self.thread = threading.Thread(target=self._work, name="GPU", daemon=False)
                    self.thread.start()
            job.done.result()
        finally:
            job.is_abandoned = lambda: True

    def _work(self) -> None:
        while self._has_work():
            self._admit()
            batches = defaultdict(list)
            for job in self.running:
                batches[job.kernel, job if job.kernel.takes_all_blocks else None].append(job)
            for jobs in batches.values():
                self._advance(jobs)

    def _has_work(self) -> bool:
        with self.news:
            if not self.news.wait_for(lambda: self.waiting or self.running, _IDLE_SECONDS):
                self._evict()
                self.thread = None
            return self.thread is not None

    def _admit(self) -> None:
        for job in [job for job in self.running if job.is_abandoned()]:
            self._end(job, CancelledError())
        used = sum(block.n_bytes for block in [*self.resident, *(job.own for job in self.running)])
        for _ in range(len(self.waiting)):
            job = self.waiting[0]
            if job.is_abandoned():
                self._end(self.waiting.popleft(), CancelledError())
                continue
            n_bytes = job.own.n_bytes + (job.common not in self.resident) * job.common.n_bytes
            if used + n_bytes > self.gpu.capacity:
                used -= self._evict(but=job.common)
                if used + n_bytes > self.gpu.capacity:
                    break
            try:
                self._send(job)
            except Exception as error:
                if isinstance(error, MemoryError) and self.running:  # another process has taken it
                    break
                self._end(self.waiting.popleft(), error)
            else:
                self.running.append(self.waiting.popleft())
                used += n_bytes

    def _send(self, job: Job) -> None:
        self.gpu.enter()
        if job.common not in self.resident:
            job.common.allocate(self.gpu)
            job.common.upload(self.gpu, job.common.arrays, np.empty(0))
            self.resident.add(job.common)
        job.send(self.gpu)

    def _advance(self, jobs: list[Job]) -> None:
        """Launch `jobs`, which have one kernel. An error is raised in the threads that wait."""
        try:
            self._launch(jobs[0].kernel, jobs)
            for job in [job for job in jobs if job.row == job.n_rows]:
                job.fetch(self.gpu)
                self._end(job)
        except Exception as error:
            for job in [job for job in jobs if not job.done.done()]:
                self._end(job, error)

    def _launch(self, kernel: Kernel, jobs: list[Job]) -> None:
        length = max(int(self.n_steps[kernel]) // jobs[0].steps_per_sample, 1)
        slices = np.array(
            [(job.own.address, job.row, min(job.row + length, job.n_rows), 0) for job in jobs]
        )
        _buffer, address = self.gpu.allocate(slices.nbytes)
        self.gpu.upload(address, slices)
        n_blocks = kernel.n_blocks * len(jobs)
        shape = n_blocks, kernel.n_threads, max(job.kernel.shared_bytes for job in jobs)
        began = time.perf_counter()
        self.gpu.launch(kernel.source, address, shape, kernel.takes_all_blocks)
        if np.ptp(slices[:, 1:3], axis=1).max() == length:  # a shorter launch is mostly overhead
            growth = min(_LAUNCH_SECONDS / (time.perf_counter() - began + 1e-9), 4)
            self.n_steps[kernel] = growth * length * jobs[0].steps_per_sample
        for job, stop in zip(jobs, slices[:, 2].tolist(), strict=True):
            job.row = stop

    def _end(self, job: Job, error: BaseException | None = None) -> None:
        job.own.buffer = None
        if job in self.running:
            self.running.remove(job)
        job.done.set_exception(error) if error else job.done.set_result(None)

    def _evict(self, but: Block | None = None) -> int:
        """Free the circuits that no running job uses, and return their bytes."""
        unused = self.resident - {but, *(job.common for job in self.running)}
        for block in unused:
            block.buffer = None
        self.resident -= unused
        return sum(block.n_bytes for block in unused)
