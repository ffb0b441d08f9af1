"""Independent jobs on all cores."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `function`, which should release the GIL, with one BLAS thread for each job."""
    if len(items) < 2:
        return [function(item) for item in items]
    with one_blas_thread():
        return Parallel(n_jobs=-1, require="sharedmem")(map(delayed(function), items))


def one_blas_thread(wanted: bool = True) -> AbstractContextManager[Any]:
    """Also for SciPy's short jobs: its BLAS and NumPy's each keep threads spinning after a call,
    and the two pools then wait for each other's cores."""
    return _thread_pools().limit(limits=1, user_api="blas") if wanted else nullcontext()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds
