"""Threads that run one network together. Each owns some cells, and the synapses onto them."""

import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from .access import Items
from .compiler import Count, Counts, helper, inlined
from .numba_internals import get_or_insert_function

_APART = 16  # counters that lie this far apart share no cache line
_SPINS = 3000  # after which a thread that waits lets others have its core
_RETRY = 32  # pieces after which the slower team gets another chance


class Team(NamedTuple):
    """One worker's view of its team."""

    worker: Count
    size: Count
    meetings: Counts  # how many each worker has come to; the last item calls them all off


ALONE = Team(0, 1, np.zeros(1, np.int64))


class Foreman:
    """Runs pieces of work in a team or alone, whichever has proved quicker.

    A team loses if its cores are busy with other programs. The results are the same either way.
    """

    def __init__(self) -> None:
        self._seconds: dict[int, float] = {}  # for a unit of work, by the size of the team
        self._n_pieces = 0

    def run(self, work: Callable[[Team], Any], most_workers: int, amount: int) -> list[Any]:
        """Return what `work` returned for each worker."""
        if most_workers < 2:
            return [work(ALONE)]
        self._n_pieces += 1
        sizes = sorted([most_workers, 1], key=lambda size: self._seconds.get(size, 0.0))
        size, start = sizes[self._n_pieces % _RETRY == 0], time.perf_counter()
        results = together(work, size)
        self._seconds[size] = (time.perf_counter() - start) / max(amount, 1)
        return results


def together(work: Callable[[Team], Any], size: int) -> list[Any]:
    """Call `work` for each worker at once. If one fails, the others stop waiting for it."""
    meetings, results, errors = np.zeros((size + 1) * _APART, np.int64), [None] * size, []

    def run(worker: int) -> None:
        try:
            results[worker] = work(Team(worker, size, meetings))
        except BaseException as error:
            meetings[-1] = 1
            errors.append(error)

    threads = [threading.Thread(target=run, args=[k], daemon=True) for k in range(1, size)]
    try:
        for thread in threads:
            thread.start()
        run(0)
        for thread in threads:
            thread.join()
    finally:
        meetings[-1] = 1
    if errors:
        raise errors[0]
    return results


@inlined
def share(team: Team, n_cells: int, grain: int) -> tuple[int, int]:
    """The worker's first cell, which is a multiple of `grain` if it has any, and its end."""
    n_grains, worker, size = (n_cells + grain - uint64(1)) // grain, team.worker, uint64(team.size)
    start, stop = uint64(worker) * n_grains // size, uint64(worker + 1) * n_grains // size
    return min(start * grain, n_cells), min(stop * grain, n_cells)


@inlined
def meet(team: Team) -> None:
    """Wait until all workers are here, and so see all that they have written."""
    if team.size > 1:
        _wait(team.meetings, team.worker, team.size)


@helper
def _wait(meetings: Counts, worker: int, size: int) -> None:
    count, spins = meetings[worker * _APART] + 1, 0
    _publish(meetings, worker * _APART, count)
    for other in range(size):
        while _latest(meetings, other * _APART) < count:
            spins += 1
            if spins > _SPINS:
                if _latest(meetings, len(meetings) - 1):
                    return
                _give_way()


@intrinsic
def _publish(typing: Any, array: Any, place: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = Items(context, builder, array, values[0]).at(values[1])
        builder.store_atomic(values[2], item, "release", 8)

    return types.void(array, types.int64, types.int64), build


@intrinsic
def _latest(typing: Any, array: Any, place: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        item = Items(context, builder, array, values[0]).at(values[1])
        return builder.load_atomic(item, "acquire", 8)

    return types.int64(array, types.int64), build


@intrinsic
def _give_way(typing: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(get_or_insert_function(builder.module, kind, name), [])

    return types.void(), build
