"""Timing, and the rows of the speed table."""

import time
from collections.abc import Callable

import numpy as np

REPEATS = 5

Wanted = Callable[[str], bool]  # whether to run the row with this name


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def in_turn(*timers: Callable[[], float], repeats: int = REPEATS) -> np.ndarray:
    """Times as [timer, repeat]. The timers take turns, so that all meet the same machine."""
    return np.array([[timer() for timer in timers] for _ in range(repeats)]).T


def timer(function: Callable[[], object]) -> Callable[[], float]:
    return lambda: seconds(function)


def readable(duration: float) -> str:
    unit, factor = next(
        pair
        for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6)]
        if duration * pair[1] >= 1 or pair[0] == "µs"
    )
    return f"{duration * factor:.3g} {unit}"


def print_header(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")


def print_row(work: str, ours, peer) -> None:
    """Median times, and the ratio of the medians with the range of the paired ratios."""
    ratios = np.divide(peer, ours)
    span = f" ({ratios.min():.3g} to {ratios.max():.3g})" if len(ratios) > 1 else ""
    ours, peer = np.median(ours), np.median(peer)
    print(f"| {work} | {readable(ours)} | {readable(peer)} | {peer / ours:.3g}x{span} |")
