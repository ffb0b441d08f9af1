"""Causal firing rates of any Brian spike source."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import BrianObject, Clock, CodeRunner, Hz, Quantity, SpikeSource, Subgroup, second

from ..brian_internals import SPIKES, declare_one_to_one, find_name, living_networks, on_spikes_of
from ..spiking.chains import Chain, chains_of, stage_times
from ..spiking.neuron import SPIKE_OFFSET
from ..units import whole_steps
from .array_group import ArrayGroup
from .sampler import Sampler
from .standalone import ContainedSynapses

# Spikes are taken in last in each step: after any threshold, reset and reader of the rate.
_LAST = {"when": "after_end", "order": sys.maxsize}


class RateFilter(Sampler):
    """Filters the spikes of a group into rates, and samples them. The group is left as it is.

    The filter is exact, and does its work only when a neuron fires or a rate is read. It gives
    the same rates as `filter_spikes`. Like a monitor it can be added between two runs, and then
    knows only the spikes from there on.

    Parameters
    ----------
    source : NeuronGroup, Subgroup, PoissonGroup or SpikeGeneratorGroup
        The group whose spikes are filtered.
    tau : Quantity
        The time constant of all stages, or a list with one for each, such as ``[2, 20] * ms``.
    stages : int
        The number of equal first-order stages: 1 gives an exponential kernel, 2 an alpha function,
        and 4 nearly a causal Gaussian. It is ignored if `tau` is a list.
    dt : Quantity, optional
        The sampling interval, a whole number of the source's time steps. By default, one.
    clock : Clock, optional
        The clock on which to sample, in place of `dt`.
    record : bool
        Whether to keep every sample, for `rates` and `t`.
    when : str
        The slot of Brian's schedule. In any slot, a rate holds the spikes of earlier steps only.
    order : int
        The filter's place within that slot.
    name : str
        The object's name in Brian. A final ``*`` is replaced by whatever makes it unique.

    Attributes
    ----------
    rate : variable of shape (n_neurons,)
        The rate at the present time step, to monitor or to link to.

    Examples
    --------
    >>> from brian2 import Network, SpikeGeneratorGroup, ms
    >>> cell = SpikeGeneratorGroup(1, [0], [5] * ms)
    >>> rates = RateFilter(cell, tau=10 * ms, dt=5 * ms)
    >>> Network(cell, rates).run(15 * ms)
    >>> (rates.rates[:, 0] / Hz).round(1).tolist()
    [0.0, 60.7, 36.8]
    """

    add_to_magic_network = True

    def __init__(
        self,
        source: SpikeSource,
        *,
        tau: Quantity,
        stages: int = 1,
        dt: Quantity | None = None,
        clock: Clock | None = None,
        record: bool = True,
        when: str = "before_start",
        order: int = 0,
        name: str = "ratefilter*",
    ) -> None:
        if not isinstance(source, SpikeSource) or SPIKES not in source.variables:
            raise TypeError(
                f"source must be a group that fires, such as a NeuronGroup with a threshold, not "
                f"{source!r}. For recorded spikes, use filter_spikes."
            )
        chains = chains_of(taus := stage_times(tau, stages))
        name = find_name(name)
        if dt is not None:
            if clock is not None:
                raise ValueError("Give the sampling interval as dt or as clock, not both.")
            whole_steps("dt", dt, source.clock.dt)
            clock = Clock(dt, name=f"{name}_clock")
        clock = source.clock if clock is None else clock
        super().__init__(len(source), clock=clock, when=when, order=order, name=name)
        self._source, self._taus = source, taus
        self._step_clock = getattr(self, "_step_clock", source.clock)
        self.add_dependency(source)

        # Each neuron keeps the levels of its stages as they were at its last spike.
        levels = self.child("levels", len(source), source.clock)
        levels.add_array("filter_time", dimensions=second.dim)
        terms = []
        for k, (time_constant, weights) in enumerate(chains):
            age = f"_age{k}"
            self.variables.add_constant(f"_tau{k}", time_constant, second.dim)
            for stage in range(len(weights)):
                levels.add_array(f"filter_level{k}_{stage}")
            code = f"(_source_t - filter_time) / _tau{k}"
            self.variables.add_subexpression(age, code, dtype=np.float64)
            terms.append(f"exp(-{age}) * {_aged(k, weights, age)} / _tau{k}")
        stored = [name for name in levels.variables if name.startswith("filter_")]
        self.variables.add_references(levels, stored)
        self.add_part(self._spike_handler(levels, chains))
        self.variables.add_subexpression("rate", " + ".join(terms), Hz.dim, np.float64)
        self.add_array("sample", dimensions=Hz.dim)
        self._sample_with([], "sample = rate", record)

    def before_run(self, run_namespace: dict[str, Any]) -> None:
        """Refuse a sampling interval or a schedule that would give wrong rates."""
        super().before_run(run_namespace)
        self._check_schedule()

    def __repr__(self) -> str:
        times = [str(tau * second) for tau in self._taus]
        stages = ", ".join(times) if len(set(times)) > 1 else f"{len(times)} x {times[0]}"
        return (
            f"<RateFilter {self.name!r} of {self._source.name!r}: {stages}, "
            f"sampled every {self.clock.dt}>"
        )

    @property
    def _silence(self) -> float:
        """A rate in Hz that each spike passes in some sample. Below it is only a spike's tail."""
        return float(0.1 * np.exp(-self.clock.dt_ / max(self._taus)) / sum(self._taus))

    def _spike_handler(self, levels: ArrayGroup, chains: tuple[Chain, ...]) -> BrianObject:
        """Code that ages a neuron's levels to the time of its spike, and adds the spike."""
        source, name = self._source, f"{self.name}_spikes"
        timed = SPIKE_OFFSET in source.variables
        spike_time = f"(t + {SPIKE_OFFSET}_pre)" if timed else "t"
        lines = []
        for k, (time_constant, weights) in enumerate(chains):
            levels.variables.add_constant(f"filter_unit{k}", time_constant, second.dim)
            age, picks = f"filter_age{k}", np.eye(len(weights)).tolist()
            lines += [
                f"{age} = ({spike_time} - filter_time) / filter_unit{k}",
                f"filter_decay{k} = exp(-{age})",
                *(
                    f"filter_level{k}_{stage} = filter_decay{k} * {_aged(k, picks[stage], age)}"
                    for stage in reversed(range(len(weights)))
                ),
                f"filter_level{k}_0 += 1",
            ]
        code = "\n".join([*lines, f"filter_time = {spike_time}"])
        if isinstance(source, Subgroup):  # its spikes have to be picked from the whole group's
            picker = ContainedSynapses(source, levels, on_pre=code, clock=source.clock, name=name)
            picker.connect(i=np.arange(len(self)), j=np.arange(len(self)))
            declare_one_to_one(picker)
            picker.pre.when, picker.pre.order = _LAST["when"], _LAST["order"]
            return picker
        if timed:
            levels.link(f"{SPIKE_OFFSET}_pre", source, SPIKE_OFFSET)
        options = on_spikes_of(source, levels) | _LAST
        return CodeRunner(levels, code=code, user_code="", clock=source.clock, name=name, **options)

    def _check_schedule(self) -> None:
        """A schedule of the user's own may have slots after the one that is usually last."""
        group = self._source.source if isinstance(self._source, Subgroup) else self._source
        slots = {part.when for part in [group, *group.contained_objects]}
        for network in living_networks():
            schedule = network.schedule
            later = schedule[schedule.index("end") + 1 :] if "end" in schedule else []
            late = slots & {f"{at}{slot}" for slot in later for at in ("before_", "", "after_")}
            if late and self in network.sorted_objects:
                raise ValueError(
                    f"{self.name} takes in each step's spikes after the slot 'end', but "
                    f"{group.name} runs later, in {min(late)!r}. Put 'end' last in the schedule."
                )


class CircuitFilter(RateFilter):
    """A filter that samples on the steps of a circuit, also between those of a slower `source`."""

    def __init__(self, source: SpikeSource, step_clock: Clock, **options: Any) -> None:
        self._step_clock = step_clock
        super().__init__(source, **options)


def _aged(chain: int, weights: Sequence[float], age: str) -> str:
    """Code for a weighted sum of levels after `age` time constants, but for ``exp(-age)``."""
    total = ""
    for moved in reversed(range(np.flatnonzero(weights)[-1] + 1)):
        terms = [
            f"filter_level{chain}_{stage}" + f" * {weight!r}" * (weight != 1)
            for stage, weight in enumerate(weights[moved:])
            if weight
        ]
        terms += [f"{total} * {age} * {1 / (moved + 1)!r}"] if total else []
        total = f"({' + '.join(terms)})"
    return total
