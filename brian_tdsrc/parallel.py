"""Independent jobs on all cores."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `function`, which should release the GIL, with one BLAS thread for each job."""
    if len(items) < 2:
        return [function(item) for item in items]
    with one_blas_thread:
        return Parallel(n_jobs=-1, require="sharedmem")(map(delayed(function), items))


class _OneBlasThread:
    """The limit holds for the whole process, so the first thread in sets it, and the last lifts it.

    It also suits SciPy's short jobs. Its BLAS and NumPy's each keep threads spinning after a call,
    and the two pools then wait for each other's cores.
    """

    def __init__(self) -> None:
        self._lock, self._n_inside = threading.Lock(), 0

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")  # this takes milliseconds

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_inside:
                self._limit = self._pools.limit(limits=1)
            self._n_inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if not self._n_inside:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()
