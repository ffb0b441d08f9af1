"""The bias at which a network fires at a given mean rate, found in a few short runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import brentq

from ..arrays import FloatArray
from ..engines.simulation import Simulation
from ..spiking.afferents import input_events, samples_to_play
from ..spiking.circuit import NO_EVENTS, Circuit, Events, Output, Span
from ..spiking.spikes import Spikes

_CLOSE = 0.02  # the relative error at which the search stops
_TOLERATED = 0.1  # and the one above which it has failed
_SPIKES = 5000  # in a run, so that chance moves their count by about `_CLOSE`
_LEAST_SECONDS = 2.0
_MOST_STEPS = 200_000
_SAMPLES = 2000  # the fewest that stand for an input, if they fit in `_MOST_STEPS`
_PIECES = 20  # of the input, evenly spread
_SETTLING = 0.3  # seconds
_WIDENINGS = 14
_GROWTH = 3.0


def firing_outputs(circuit: Circuit) -> tuple[Output, ...]:
    """The output's cells that can fire, each once, also if their feature is a variable."""
    firing: list[Span] = []
    for k in {cells.population for cells, _ in circuit.outputs}:
        spans = sorted(cells for cells, _ in circuit.outputs if cells.population == k)
        for cells in spans if "spike" in circuit.populations[k].events else []:
            done = max((other.stop for other in firing if other.population == k), default=0)
            if cells.stop > done:
                firing.append(cells._replace(start=max(cells.start, done)))
    if not firing:
        raise ValueError("target_rate needs an output whose cells have a threshold. Leave it out.")
    return tuple(map(Output, sorted(firing)))


class RateMeter:
    """Measures the mean rate of circuits like this one, always on the same excerpt of `trials`.

    The trials are signals or spikes, and with none there is no input.
    """

    def __init__(self, circuit: Circuit, target: float, trials: Sequence[Any]) -> None:
        self.outputs, sample = firing_outputs(circuit), circuit.sample_duration
        self.n_cells = sum(cells.size for cells, _ in self.outputs)
        has_input = any(isinstance(trial, Spikes) or trial.any() for trial in trials)
        wanted = max(_SPIKES / (self.n_cells * target), _SAMPLES * sample * has_input)
        n_samples = math.ceil(max(min(wanted, _MOST_STEPS * circuit.dt), _LEAST_SECONDS) / sample)
        self.n_settling = math.ceil(_SETTLING / sample)
        self.inputs, self.spikes = _stimulus(circuit, trials, self.n_settling + n_samples)

    def rate(self, circuit: Circuit, start: Callable[[Circuit], Simulation]) -> float:
        """In Hz, once the cells have settled. It is NaN if they blow up."""
        simulation = start(replace(circuit, outputs=self.outputs))
        try:
            times: Any = simulation.run(
                self.inputs, record=["spikes"], spikes=self.spikes
            ).spike_times
        except FloatingPointError:
            return math.nan
        first, last = np.array([self.n_settling, len(self.inputs)]) * circuit.sample_duration
        return float((times >= first).sum() / (self.n_cells * (last - first)))


def bias_for(target: float, rate_at: Callable[[float], float], step: float) -> float:
    """The change of bias at which `rate_at` gives `target`. A change of `step` should be small."""
    rates: dict[float, float] = {}

    def error(change: float) -> float:
        """Zero if the rate is close. Above threshold, its square root is nearly linear."""
        if change not in rates:
            rates[change] = rate_at(change)
        if math.isnan(ratio := rates[change] / target):  # a blow-up lies beyond the target
            return -error(0.0) if change else 1.0
        return 0.0 if abs(ratio - 1) < _CLOSE else math.sqrt(ratio) - 1

    if start := error(0.0):
        # A user's variable may inhibit, so the unlikely direction is tried too.
        steps = np.append(0, -math.copysign(step, start) * _GROWTH ** np.arange(_WIDENINGS))
        for near, far in [*pairwise(steps.tolist()), *pairwise((-steps).tolist())]:
            if error(far) * start <= 0:
                brentq(error, near, far, xtol=abs(far) * 1e-4, maxiter=20, disp=False)
                break
    misses = {change: abs(rate / target - 1) for change, rate in rates.items() if rate >= 0}
    if min(misses.values(), default=1) > _TOLERATED:
        raise ValueError(
            f"target_rate={target:g} Hz cannot be reached. {_obstacle(target, rates)} With "
            "target_rate=None the bias stays as it is."
        )
    return min(misses, key=misses.__getitem__)


def _obstacle(target: float, rates: dict[float, float]) -> str:
    below = max((rate for rate in rates.values() if rate < target), default=None)
    above = min((rate for rate in rates.values() if rate > target), default=None)
    if above is None and below is None:
        return "The cells blow up at every bias. Lower dt, or weaken the input and the weights."
    measured = [rate for rate in rates.values() if rate >= 0]
    if len(measured) > 1 and np.ptp(measured) <= _CLOSE * max(measured):
        return f"The cells fire at {measured[0]:.3g} Hz whatever the bias."
    if above is None:
        return f"No bias gives more than {below:.3g} Hz. Ask for less."
    if below is None:
        return f"No bias gives less than {above:.3g} Hz. Ask for more."
    return (
        f"As the bias rises, the rate jumps from {below:.3g} to {above:.3g} Hz. Weaken the "
        "excitation, strengthen the inhibition or the input, or let the cells' biases differ."
    )


def excerpt(trials: Sequence[FloatArray]) -> FloatArray:
    """Enough of the `trials`, end to end, to measure a rate on."""
    rows = np.concatenate(trials)
    return rows[_chosen(len(rows), min(len(rows), _SAMPLES))]


def _stimulus(circuit: Circuit, trials: Sequence[Any], n_samples: int) -> tuple[FloatArray, Events]:
    """That many samples of the `trials` end to end: all of them repeated, or else pieces."""
    nothing, steps = np.zeros((n_samples, circuit.n_inputs)), circuit.steps_per_sample
    if not len(trials):
        return nothing, NO_EVENTS
    if not isinstance(trials[0], Spikes):
        rows = np.concatenate(trials)
        return rows[_chosen(len(rows), n_samples)], NO_EVENTS
    played, total = [], 0
    for trial in trials:
        times, cells = input_events(circuit, trial, length := samples_to_play(circuit, trial))
        played.append(np.column_stack([total * steps + times, cells]))
        total += length
    events, chosen = np.concatenate(played), _chosen(total, n_samples)
    bounds = np.searchsorted(events[:, 0], np.column_stack([chosen, chosen + 1]) * steps)
    moved = [events[a:b] - [(chosen[k] - k) * steps, 0] for k, (a, b) in enumerate(bounds)]
    return nothing, Events(*np.concatenate(moved).T.copy())


def _chosen(total: int, n_samples: int) -> Any:
    places, spare = np.arange(n_samples), max(total - n_samples, 0)
    return (places + places * _PIECES // n_samples * spare // (_PIECES - 1)) % total
