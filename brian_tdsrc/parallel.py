"""How many cores the package uses, and the threads and processes that run on them."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from multiprocessing.pool import ThreadPool
from typing import Any

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before its threads can be limited)
from joblib import Parallel, cpu_count
from joblib.parallel import MultiprocessingBackend, SequentialBackend, get_active_backend
from threadpoolctl import ThreadpoolController

from .checks import worker_count

MOST_AT_ONCE = 1024  # threads that wait, nested ones included
_ALL_CORES = cpu_count()
_cores = ContextVar("cores", default=_ALL_CORES)
_waiters = ContextVar("waiters", default=MOST_AT_ONCE)
_callers: ContextVar[tuple[threading.Event, ...]] = ContextVar("callers", default=())
_blas_lock = threading.Lock()
_blas_limits: list[int] = []  # those in force, in any thread
_blas_defaults: dict[Any, int] = {}  # each library's threads from before the first of them


@contextmanager
def using_cores(n_jobs: int | None) -> Iterator[None]:
    """Bound the threads of `in_threads` and of BLAS, for the work of the calling thread.

    `n_jobs` has joblib's meaning: -1 is every core, -2 is all but one, and None is one unless
    `joblib.parallel_config` says otherwise. An inner bound never loosens an outer one.
    """
    n_jobs = worker_count(n_jobs) or get_active_backend()[1] or 1
    n_cores = min(n_jobs if n_jobs > 0 else max(_ALL_CORES + 1 + n_jobs, 1), _cores.get())
    token = _cores.set(n_cores)
    try:
        with blas_threads(n_cores):
            yield
    finally:
        _cores.reset(token)


def usable_cores() -> int:
    """How many cores the calling thread may keep busy."""
    return 1 if isinstance(get_active_backend()[0], SequentialBackend) else _cores.get()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], at_once: int = 1
) -> list[Result]:
    """Map `function`, which should release the GIL, with one BLAS thread for each job.

    The threads divide the caller's cores between them, so nested calls add none beyond those.
    Jobs that mostly wait, as for a GPU, may run up to `at_once` at a time whatever the cores.
    """
    if len(items) < 2:
        return [function(item) for item in items]
    n_threads = min(len(items), max(usable_cores(), min(at_once, _waiters.get())))
    with blas_threads(1):
        if n_threads == 1:
            return [function(item) for item in items]
        context, has_left = copy_context(), threading.Event()
        context.run(_cores.set, max(_cores.get() // n_threads, 1))
        context.run(_waiters.set, _waiters.get() // n_threads)
        context.run(_callers.set, (*_callers.get(), has_left))
        # Unlike an executor's threads, these do not hold a program back after Ctrl-C.
        try:
            with ThreadPool(n_threads) as pool:
                return list(pool.imap(lambda item: context.copy().run(function, item), items))
        finally:
            has_left.set()


def abandonment() -> Callable[[], bool]:
    """Tells, in any thread, whether the work of the calling thread is no longer waited for."""
    callers = _callers.get()
    return lambda: any(has_left.is_set() for has_left in callers)


def worker_processes(n_jobs: int | None, **options: Any) -> Parallel:
    """A `joblib.Parallel` on the user's back end, whose local workers end with this process."""
    # The multiprocessing back end can neither send a closure nor return results as they come.
    # Loky runs local processes too, and can.
    backend = "loky" if isinstance(get_active_backend()[0], MultiprocessingBackend) else None
    return Parallel(n_jobs, backend, initializer=_end_with, initargs=(os.getpid(),), **options)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # elsewhere, a worker's parent may be a launcher, and never changes
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def blas_threads(limit: int) -> Iterator[None]:
    """Let BLAS use at most `limit` threads.

    BLAS has one setting for the whole process, so the lowest limit of any thread holds, and the
    last thread to leave restores the setting. A limit of one also suits SciPy's short jobs: its
    BLAS and NumPy's each keep threads spinning after a call, and then wait for each other's cores.
    """
    with _blas_lock:
        if not _blas_limits:
            _blas_defaults.update({library: library.num_threads for library in _blas_libraries()})
        _blas_limits.append(limit)
        _apply_blas_limits()
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limits.remove(limit)
            _apply_blas_limits()


def _apply_blas_limits() -> None:
    for library, default in _blas_defaults.items():
        library.set_num_threads(min([default, *_blas_limits]))


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers  # takes milliseconds


class Memo:
    """Remembers the last few results. A thread waits for one that another is computing."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[threading.Lock, list[Any]]] = OrderedDict()

    def get[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._lock:
            lock, result = self._entries.setdefault(key, (threading.Lock(), []))
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        with lock:
            if not result:
                result.append(compute())
        return result[0]
