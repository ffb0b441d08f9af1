"""What each kind of reservoir suggests to an estimator: its defaults, and what is worth trying."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from brian2 import nA, pA

AUTO = "auto"

Powers = tuple[int, ...]


def is_auto(value: Any) -> bool:
    """Whether an argument, which may be an array, is "auto"."""
    return isinstance(value, str) and value == AUTO


@dataclass(frozen=True)
class Suggestions:
    """The defaults for an estimator's arguments that are None, and the candidates for `powers`."""

    defaults: Mapping[str, Any]  # each a value or "auto"
    precise_powers: Powers  # for clean data
    gentle_powers: Powers  # for noisy data
    linear_powers: Powers  # with which the features are most nearly linear in the input
    other_powers: tuple[Powers, ...]  # only `tune` tries these
    training_noises: tuple[float, ...] = (0.002, 0.02)  # tried where the error exceeds the first
    ranges: Mapping[str, Any] = field(default_factory=dict)  # that `tune` prefers to its own
    least_noise: float = 0.0  # a clean series' training noise, as a share of its one-step error
    least_settling: int = 0  # samples, for a network that remembers longer than its cells do


_WITH_LINEAR_PART = {"passthrough": True}

# A rate rises like a square root from its threshold, where it also ripples most. So its square is
# nearly linear in the input, and high powers flatten both the kink and the ripple.
TIMED_SPIKES = Suggestions(
    _WITH_LINEAR_PART | dict.fromkeys(["n_lags", "powers", "lag_decay", "window"], AUTO),
    precise_powers=(2, 4, 6, 8),
    gentle_powers=(1, 2),
    linear_powers=(2,),
    other_powers=((3, 5, 7, 9, 11), (5, 7, 9, 11)),
)
PAPER = replace(TIMED_SPIKES, defaults={"n_lags": 5})
# One filtered spike is an exponential of its latency, so each power is a filter of another speed.
LATENCIES = Suggestions(
    TIMED_SPIKES.defaults,
    precise_powers=(1, 2, 3, 4, 6, 8),
    gentle_powers=(1, 2),
    linear_powers=(1,),
    other_powers=((1, 2, 4), (1, 2, 4, 8)),
    training_noises=(1e-3, 1e-2),
    least_noise=0.5,
    least_settling=60,
    ranges={
        "input_scale": (200 * pA, 800 * pA),
        "bias": (400 * pA, 1200 * pA),
        "bias_spread": (200 * pA, 900 * pA),
        "coupling": (1 * nA, 20 * nA),
        "recurrent_fraction": (0.0, 1.0),
    },
)
# High powers would amplify the noise in the rates of any other network, if only that of its steps.
ANY_SPIKES = Suggestions(
    TIMED_SPIKES.defaults,
    precise_powers=(1, 2),
    gentle_powers=(1,),
    linear_powers=(1,),
    other_powers=((1, 2, 3),),
)
RATE_UNITS = Suggestions(
    _WITH_LINEAR_PART,
    precise_powers=(1, 2, 3, 4),
    gentle_powers=(1, 2),
    linear_powers=(1,),
    other_powers=((2, 4, 6, 8), (3, 5, 7, 9, 11)),
)
