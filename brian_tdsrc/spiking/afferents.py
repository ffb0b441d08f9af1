"""The synapses through which input spikes reach the cells of a spiking reservoir."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from brian2 import Quantity
from scipy import sparse

from ..arrays import FloatArray
from ..checks import MAX_SYNAPSES, within_limit
from .circuit import NO_EVENTS, Circuit, Events, Pathway, Population, Projection, Span
from .model_text import declaration
from .rates import rates_at
from .spikes import Spikes

CURRENT = "I_spikes"
_FAN_IN = 8
_FAN_OUT = 4  # the least mean number of cells that an input reaches
_PROBED_VALUES = 4_000_000


def draw_afferents(
    trials: Sequence[Spikes], driven: np.ndarray, tau: float, rng: np.random.Generator
) -> tuple[sparse.csr_array, FloatArray]:
    """Signed weights ``[input, cell]`` for the `driven` cells, and each cell's mean current.

    A spike adds its weight to a current that decays with `tau`. During `trials` that current has
    a standard deviation of one in each driven cell. Inputs that never fire there get no synapses.
    """
    n_inputs, targets = trials[0].n_neurons, np.flatnonzero(driven)
    if not len(targets):
        return sparse.csr_array((n_inputs, len(driven))), np.zeros(len(driven))
    counts = np.bincount(np.concatenate([trial.indices for trial in trials]), minlength=n_inputs)
    if not len(active := np.flatnonzero(counts)):
        raise ValueError("X holds no spikes, so the input weights have no scale. Pass some.")
    fan_in = min(max(_FAN_IN, math.ceil(_FAN_OUT * len(active) / len(targets))), len(active))
    within_limit("input synapses", size := fan_in * len(targets), MAX_SYNAPSES, "Use fewer inputs.")
    # The inputs are dealt out like cards, so that each reaches equally many cells.
    pre = np.concatenate([rng.permutation(active) for _ in range(math.ceil(size / len(active)))])
    weights = sparse.csr_array(
        (rng.standard_normal(size), (pre[:size], targets.repeat(fan_in))), (n_inputs, len(driven))
    )
    levels = _levels(trials, tau, max(_PROBED_VALUES // max(weights.shape), 100), rng)
    means = counts * tau / max(sum(trial.duration_ for trial in trials), tau)
    # Sparse spikes can fall between the probes, so no variance counts as much below Poisson's.
    variances = np.maximum(levels.var(axis=0), means / 8)
    # A quiet input counts nearly as much as a busy one.
    weights = weights * ((variances + variances[active].mean() / 4) ** -0.5)[:, None]
    variances = np.maximum((levels @ weights).var(axis=0), means @ weights**2 / 8)
    weights = sparse.csr_array(weights * np.where(driven, variances, 1) ** -0.5)
    return weights, means @ weights


def input_cells(circuit: Circuit) -> Population:
    """The cells that play the input spikes, in a circuit that takes some."""
    assert circuit.spike_input is not None
    return circuit.populations[circuit.spike_input]


def input_events(circuit: Circuit, spikes: Spikes, n_samples: float = math.inf) -> Events:
    """The steps at which the input cells play `spikes`, within the first `n_samples`."""
    every = input_cells(circuit).every
    ticks, cells = spikes.on_grid(every * circuit.dt)
    count = np.searchsorted(ticks * every, n_samples * circuit.steps_per_sample)
    return Events(ticks[:count] * every, cells[:count])


def samples_to_play(circuit: Circuit, spikes: Spikes) -> int:
    """How many whole samples cover the recording."""
    return max(math.ceil(spikes.length(circuit.dt) / circuit.steps_per_sample), 1)


def _levels(trials: Sequence[Spikes], tau: float, n: int, rng: np.random.Generator) -> FloatArray:
    """What each input has left in a synapse of weight one, at `n` random times."""
    durations = np.array([trial.duration_ for trial in trials]) + tau / 100
    rows = []
    for trial, count in zip(trials, rng.multinomial(n, durations / durations.sum()), strict=True):
        if count:
            times = trial.t_start_ + trial.duration_ * np.append(0, np.sort(rng.random(count)))
            rows.append(tau * rates_at(trial, times, tau, np.zeros(trial.n_neurons)))
    return np.vstack(rows)


def with_afferents(circuit: Circuit, weights: sparse.csr_array, unit: Quantity) -> Circuit:
    """`circuit` with a spike input in place of its drive, whose bias the cells keep."""
    assert circuit.drive is not None
    (cells,), (target, variable, _, bias) = circuit.populations, circuit.drive
    wiring, size = weights.tocoo(), weights.shape[0]
    synapses = Projection(
        name="input_synapses",
        source=Span(1, 0, size),
        target=target,
        pre=wiring.row,
        post=wiring.col,
        equations=declaration("synaptic_weight", unit),
        values={"synaptic_weight": wiring.data * float(unit)},
        pathways={"pre": Pathway(code=f"{CURRENT}_post += synaptic_weight")},
    )
    return replace(
        circuit,
        populations=(
            replace(cells, values={**cells.values, variable: bias}),
            Population(name="inputs", size=size, spikes=NO_EVENTS),
        ),
        projections=(*circuit.projections, synapses),
        drive=None,
        spike_input=1,
    )
