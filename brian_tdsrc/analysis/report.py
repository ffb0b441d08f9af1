"""The measures of a model's health, and what to change when one is bad."""

import textwrap
from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray

MAX_SILENT = 0.5
MAX_SATURATED = 0.25
MIN_RANK = 3.0
MAX_DIVERGENCE = 0.25
MAX_COPY_RATIO = 0.95
MIN_POTENTIAL = -0.15  # volts

# What is wrong, then the remedy for a spiking reservoir, for an ESN, and for a user's network.
_ADVICE = {
    "silent": (
        "Most neurons carry no signal.",
        "Raise bias or input_scale.",
        "Raise input_scaling.",
        "Raise input_scale, or leave those cells out of the output.",
    ),
    "saturated": (
        "Many neurons are at their ceiling.",
        "Lower bias, input_scale or coupling, or else dt.",
        "Lower input_scaling, bias_scaling or spectral_radius.",
        "Lower input_scale, or the network's excitation.",
    ),
    "low_rank": (
        "The neurons all say much the same.",
        "Raise bias_spread or input_scale, so that cells start to fire at different inputs.",
        "Raise input_scaling or spectral_radius.",
        "Raise input_scale, or make the cells differ from each other.",
    ),
    "diverging": (
        "The features depend on the starting state, not only on the input.",
        "Lower coupling, or raise input_scale. If single spikes show, raise filter_tau.",
        "Lower spectral_radius, or raise leak_rate.",
        "Raise input_scale, or weaken the synapses. If single spikes show, raise sample_duration.",
    ),
}
_HYPERPOLARISED = "The membrane potential falls to {:.0f} mV, far below that of any real cell. "
_DEPOLARISING = (
    "Use real inhibition, which has a reversal potential, as NeuronModel.izhikevich_ei() does. Or "
    "lower coupling, inhibition or input_scale, or raise bias."
)
_STRONG_INPUT = (
    "The usual cause is input_scale, whose automatic value is strong. Pass a smaller one."
)
_COPYING = (
    "The prediction is no better than a copy of the last input. If the series is more than a "
    "random walk, lower alpha, raise n_lags or lag_step, or try difference=True."
)
_UNSTABLE = (
    "The closed loop leaves the range of the data. Raise alpha or training_noise, or use "
    "difference=True for a series with a trend."
)


@dataclass(frozen=True, eq=False, repr=False)
class HealthReport:
    """What `analysis.health` found. Print it, read `problems`, or draw it with `plot.health`.

    Each parameter below is also an attribute of the report.

    Parameters
    ----------
    spiking : bool
        Whether the features are firing rates.
    activity : array of shape (n_neurons,)
        Each cell's mean rate in Hz, or each ESN unit's mean absolute state.
    silent_share : float
        The share of the cells that never fire, or of the ESN units that never change.
    saturated_share : float
        The share of the neurons that spend most samples near their ceiling.
    singular_values : array
        The singular values of the centred features, descending, as shares of their sum. They are
        taken on white noise, since a smooth series gives even a good reservoir a low rank.
    distance : array
        At each sample, the distance between the features of two runs that had different pasts, in
        standard deviations of the features.
    lowest_potential : float or None
        The lowest membrane potential of any cell at any step, in volts. That is the variable in
        volts that the threshold tests; it is None if the neuron has none.
    copy_ratio : float or None
        A `Forecaster`'s one-step error over that of repeating the last sample.
    strays : bool or None
        Whether a `Forecaster`'s closed loop left the range of the data. It is None if the series
        is too short to continue.
    imported : bool
        Whether the reservoir came from `from_brian`, which has other remedies.
    """

    spiking: bool
    activity: FloatArray
    silent_share: float
    saturated_share: float
    singular_values: FloatArray
    distance: FloatArray
    lowest_potential: float | None = None
    copy_ratio: float | None = None
    strays: bool | None = None
    imported: bool = False

    @property
    def effective_rank(self) -> float:
        """About how many independent signals there are: e to the entropy of `singular_values`."""
        shares = self.singular_values[self.singular_values > 0]
        return float(np.exp(-shares @ np.log(shares))) if len(shares) else 0.0

    @property
    def divergence(self) -> float:
        """The `distance` that remains in the second half of the runs."""
        return float(np.sqrt(np.mean(self.distance[len(self.distance) // 2 :] ** 2)))

    @property
    def problems(self) -> dict[str, str]:
        """For each check that failed, what to change. It is empty for a healthy model.

        The checks are "silent", "saturated", "low_rank", "diverging", "hyperpolarised", "copying"
        and "unstable".
        """
        silent, saturated = self.silent_share > MAX_SILENT, self.saturated_share > MAX_SATURATED
        least_rank = min(MIN_RANK, len(self.activity) / 4)
        # Silence and saturation spoil the other measures, whose remedies would then mislead.
        failed = {
            "silent": silent,
            "saturated": saturated,
            "low_rank": not (silent or saturated) and self.effective_rank < least_rank,
            "diverging": not silent and self.divergence > MAX_DIVERGENCE,
        }
        kind = 2 if self.imported else 0 if self.spiking else 1
        found = {
            name: f"{what} {remedies[kind]}"
            for name, (what, *remedies) in _ADVICE.items()
            if failed[name]
        }
        if not silent and (lowest := self.lowest_potential or 0) < MIN_POTENTIAL:
            remedy = _STRONG_INPUT if self.imported else _DEPOLARISING
            found["hyperpolarised"] = _HYPERPOLARISED.format(1e3 * lowest) + remedy
        if self.copy_ratio is not None and self.copy_ratio > MAX_COPY_RATIO:
            found["copying"] = _COPYING
        if self.strays:
            found["unstable"] = _UNSTABLE
        return found

    def __repr__(self) -> str:
        mean = self.activity.mean()
        rows = {"Mean rate": f"{mean:.1f} Hz"} if self.spiking else {"Mean |state|": f"{mean:.2f}"}
        rows |= {
            "Silent": f"{self.silent_share:.0%}",
            "Saturated": f"{self.saturated_share:.0%}",
            "Effective rank": f"{self.effective_rank:.1f}",
            "Two starts differ by": f"{self.divergence:.2g} of the spread",
        }
        if self.lowest_potential is not None:
            rows["Lowest potential"] = f"{1e3 * self.lowest_potential:.0f} mV"
        if self.copy_ratio is not None:
            rows["One-step error"] = f"{self.copy_ratio:.2g} of persistence's"
        if self.strays is not None:
            rows["Closed loop"] = "leaves the range" if self.strays else "stays in range"
        advice = [
            textwrap.fill(f"{name}: {text}", 88, subsequent_indent="  ")
            for name, text in self.problems.items()
        ]
        table = [f"{name:<22}{value}" for name, value in rows.items()]
        return "\n".join([*table, *(advice or ["No problem found."])])
