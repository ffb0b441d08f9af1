"""The values that are tried for the "auto" arguments, as choices that are made in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import takewhile

import numpy as np

from ..arrays import FloatArray
from ..readout.information import average_mutual_information, first_minimum
from ..reservoirs.suggestions import Powers, Suggestions
from .arguments import Change
from .search import Scored

# One-step errors, in standard deviations.
NOISY = 0.25
_ROUGH = 0.1  # below this, precise readouts do at least as well as gentle ones
_CLEAN = 0.02
_WEAK = 0.03  # a lag decay with which old lags only refine the present one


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
    return [_window(size) | _readout(1, offered.precise_powers, _WEAK) for size in (1, 3)]


def refinements(offered: Suggestions, scale: int, thorough: bool) -> list[Choice]:
    """The choices that follow `first_windows`, for a series with this time scale."""
    half, quarter, eighth = (max(round(scale / parts), 1) for parts in (2, 4, 8))
    precise, gentle = offered.precise_powers, offered.gentle_powers
    windows = [_window(6, quarter), _window(12, eighth)]
    # An adjacent lag only refines the present rates, and a distant one brings news of its own.
    stacks = [_readout(2, precise, _WEAK), _readout(2, precise, lag_step=scale)]
    gentle_stacks = [_readout(1, gentle), _readout(5, gentle)]
    decays, steps, noises = [_WEAK, 1.0], [1, half, scale], list(offered.training_noises)
    if thorough:
        windows += [_window(size) for size in (2, 4, 8)]
        windows += [_window(4, half), _window(8, half), _window(9, quarter)]
        stacks += [_readout(n, powers, _WEAK) for n in (1, 2, 3) for powers in offered.other_powers]
        stacks += [_readout(3, precise, _WEAK), _readout(5, precise, _WEAK)]
        gentle_stacks += [_readout(10, gentle)]
        decays, steps = [*decays, 0.3, 0.001], [*steps, 2, quarter]
        noises += [3e-5, 3e-4, 0.006, 0.06]
    noise_may_help = partial(_noise_may_help, offered.training_noises[0])
    choices = [
        Choice("window", windows, _may_be_partly_observed),
        Choice("lags and powers", stacks),
        Choice("lags and powers", gentle_stacks, lambda best: best.one_step_error > _ROUGH),
        Choice("long memory", long_memories(offered, scale), _is_noisy_with_no_linear_part),
        Choice("lag decay", [{"lag_decay": decay} for decay in decays], _lags_are_unsettled),
        Choice("lag step", [{"lag_step": step} for step in steps], _lags_are_unsettled),
        Choice("training noise", [{"training_noise": n} for n in noises], noise_may_help),
    ]
    return [Choice(choice.name, choice.changes) for choice in choices] if thorough else choices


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
    return [_window(size) | _readout(1, offered.gentle_powers) for size in (1, 3)]


def steadying_noise(offered: Suggestions, best: Scored) -> list[Change]:
    """Training noise about as large as the errors that a closed loop will feed back.

    Without it, a readout of a recurrent network can let those errors grow, too slowly for
    validation to notice. So it is given, and does not have to score better.
    """
    noise = float(f"{offered.least_noise * best.one_step_error:.1g}")
    is_needed = best.one_step_error < _CLEAN and noise > best.settings.training_noise
    return [{"training_noise": noise}] if is_needed else []


def _window(size: int, step: int = 1) -> Change:
    return {"window": size, "window_step": step}


def _readout(n_lags: int, powers: Powers, lag_decay: float = 1.0, lag_step: int = 1) -> Change:
    return {"n_lags": n_lags, "powers": powers, "lag_decay": lag_decay, "lag_step": lag_step}


def _may_be_partly_observed(best: Scored) -> bool:
    return best.settings.window > 1 or best.one_step_error > _CLEAN


def _is_noisy_with_no_linear_part(best: Scored) -> bool:
    return best.one_step_error > NOISY and not best.settings.passthrough


def _lags_are_unsettled(best: Scored) -> bool:
    """Two lags have been tried both near and far, which leaves little to gain."""
    return len(best.settings.readout_delays) > 2


def _noise_may_help(least_noise: float, best: Scored) -> bool:
    """Training noise steadies a loop whose errors grow fast, if it does not swamp the signal."""
    is_unsteady = not best.forecast_error < 4 * best.one_step_error
    return is_unsteady and least_noise < best.one_step_error < NOISY
