"""The values that are tried for the "auto" arguments, as choices that are made in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ..arrays import FloatArray
from ..readout.information import average_mutual_information, first_minimum
from ..reservoirs.suggestions import Powers, Suggestions
from .arguments import Change
from .search import Scored

NOISY = 0.25  # a one-step error, in standard deviations, above which a series counts as noisy
_CLEAN = 0.02  # and one below which only precise readouts can do better
_VERY_CLEAN = 0.002  # and one that any training noise of ours would swamp


@dataclass(frozen=True)
class Choice:
    """Changes to the best settings so far, which are tried if those settings call for it."""

    name: str
    changes: list[Change]
    is_worth_it: Callable[[Scored], bool] = lambda _: True


def time_scale(series: FloatArray) -> int:
    """The lag, in samples, at which a series first has least to say about itself."""
    series = series[-4000:, :8]
    if len(series) < 10:
        return 1
    n_bins = int(np.clip(np.sqrt(len(series) / 10), 4, 32))  # sparse bins give a ragged curve
    longest = min(len(series) // 10, 300)
    # Dips at lags over which the series has hardly moved come from the bins alone.
    moved = (np.var(series[lag:] - series[:-lag], axis=0) for lag in range(1, longest))
    skipped = sum(1 for _ in takewhile(lambda var: (var <= series.var(axis=0) / 2).all(), moved))
    for max_lag in (min(skipped + 24, longest), longest):  # the minimum is usually near
        information = average_mutual_information(series, max_lag, n_bins=n_bins)
        if (scale := skipped + first_minimum(information[skipped:])) < max_lag:
            break
    return scale


def first_windows(offered: Suggestions) -> list[Change]:
    """Where the search starts: the present sample alone, or with the two before it."""
    return [_window(size) | _readout(1, offered.precise_powers, offered) for size in (1, 3)]


def refinements(offered: Suggestions, scale: int, thorough: bool) -> list[Choice]:
    """The choices that follow `first_windows`, for a series with this time scale."""
    half, quarter, eighth = (max(round(scale / parts), 1) for parts in (2, 4, 8))
    precise, gentle = offered.precise_powers, offered.gentle_powers
    windows, stacks = [(6, quarter), (12, eighth)], [(2, precise, 1), (2, precise, scale)]
    noises, decays = [0.002, 0.02], [0.03, 1.0]
    if thorough:
        windows += [(2, 1), (4, 1), (8, 1), (4, half), (8, half), (9, quarter)]
        stacks += [(n, powers, 1) for n in (1, 2, 3) for powers in offered.other_powers]
        stacks += [(3, precise, 1), (5, precise, 1)]
        noises, decays = [*noises, 3e-5, 3e-4, 0.006, 0.06], [*decays, 0.3, 0.001]
    gentle_stacks = [(1, gentle, 1), (5, gentle, 1), *[(10, gentle, 1)] * thorough]
    steps = [1, half, scale, *[2, quarter] * thorough]

    def readouts(stacks: list[tuple[int, Powers, int]]) -> list[Change]:
        return [_readout(n, powers, offered) | {"lag_step": step} for n, powers, step in stacks]

    def unless_quick_and(is_pointless: Callable[[Scored], bool]) -> Callable[[Scored], bool]:
        return lambda best: thorough or not is_pointless(best)

    return [
        Choice(
            "window",
            [_window(*pair) for pair in windows],
            unless_quick_and(
                lambda best: best.settings.window == 1 and best.one_step_error < _CLEAN
            ),
        ),
        Choice("lags and powers", readouts(stacks)),
        Choice(
            "lags and powers",
            readouts(gentle_stacks),
            unless_quick_and(lambda best: best.one_step_error < _CLEAN),
        ),
        Choice(
            "long memory",
            long_memories(offered, scale),
            lambda best: best.one_step_error > NOISY and not best.settings.passthrough,
        ),
        Choice(
            "lag decay",
            [{"lag_decay": decay} for decay in decays],
            unless_quick_and(lambda best: best.one_step_error < _VERY_CLEAN),
        ),
        Choice(
            "lag step",
            [{"lag_step": step} for step in steps],
            unless_quick_and(
                lambda best: best.settings.n_lags <= 2 and best.one_step_error < _CLEAN
            ),
        ),
        Choice(
            "training noise",
            [{"training_noise": noise} for noise in noises],
            unless_quick_and(lambda best: not _VERY_CLEAN < best.one_step_error < NOISY),
        ),
    ]


def long_memories(offered: Suggestions, scale: int) -> list[Change]:
    """With no linear part, a noisy series needs a long and nearly linear memory to average over."""
    names = ("window", "window_step", "n_lags", "lag_step", "powers", "lag_decay")
    memories = [
        (4, 1, 8, 4, offered.linear_powers, 0.7),
        (2, 1, 5, 2, offered.gentle_powers, 0.6),
        (8, max(round(scale / 16), 1), 8, max(round(scale / 2), 1), offered.linear_powers, 0.7),
    ]
    return [dict(zip(names, values, strict=True)) for values in memories]


def corrections(offered: Suggestions) -> list[Change]:
    """Modest readouts, for what a long linear model leaves over."""
    return [_window(size) | _readout(1, offered.gentle_powers, offered) for size in (1, 3)]


def _window(size: int, step: int = 1) -> Change:
    return {"window": size, "window_step": step}


def _readout(n_lags: int, powers: Powers, offered: Suggestions) -> Change:
    decay = 1.0 if powers == offered.gentle_powers else 0.03
    return {"n_lags": n_lags, "powers": powers, "lag_decay": decay}
