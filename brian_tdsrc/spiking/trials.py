"""Trials of Neo spike trains, as the causal rates that drive a reservoir."""

from typing import Any

import numpy as np
from brian2 import second

from .rates import filter_spikes

_SAMPLES_A_TRIAL = 32


def is_neo_spikes(trials: Any) -> bool:
    """Whether `trials` is a list whose first trial is a spike train, or a list of them."""
    return _is_list(trials) and _is_a(_trains(trials[0])[0], "SpikeTrain")


def typical_step(trials: Any) -> float:
    """A sampling step, in seconds, that resolves the course of a typical trial."""
    durations = [_trains(trial)[0].duration.rescale("s").item() for trial in _checked(trials)]
    return float(np.median(durations)) / _SAMPLES_A_TRIAL


def as_rates(trials: Any, step: float | None) -> Any:
    """Each trial's rates, from its own start. Anything but spikes is returned as it is."""
    if step is None or not is_neo_spikes(trials):
        return trials
    timing = {"tau": step * second, "dt": step * second}
    return [filter_spikes(_trains(trial), **timing) for trial in _checked(trials)]


def _checked(trials: Any) -> Any:
    for k, trial in enumerate(trials):
        if not all(_is_a(train, "SpikeTrain") for train in _trains(trial)):
            raise TypeError(
                f"X[0] holds spike trains, but X[{k}] does not. Pass one kind of trial."
            )
    return trials


def _trains(trial: Any) -> list[Any]:
    return list(trial) if _is_list(trial) else [trial]


def _is_list(values: Any) -> bool:
    return (isinstance(values, list | tuple) or _is_a(values, "SpikeTrainList")) and len(values) > 0


def _is_a(value: Any, neo_class: str) -> bool:
    return any(base.__name__ == neo_class for base in type(value).__mro__)
