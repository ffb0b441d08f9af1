"""Causal firing rates of any Brian spike source."""

import sys
from typing import Any

import numpy as np
from brian2 import BrianObject, Clock, CodeRunner, Hz, Quantity, SpikeSource, Subgroup, second

from ..brian_internals import SPIKES, declare_one_to_one, find_name, living_networks, on_spikes_of
from ..checks import whole_number
from ..spiking.neuron import SPIKE_OFFSET
from ..spiking.rates import MAX_STAGES
from ..units import seconds, whole_steps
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
    tau : Quantity
        The time constant of each stage.
    stages : int
        1 gives an exponential kernel, 2 an alpha function, and 4 nearly a causal Gaussian.
    dt : Quantity, optional
        The sampling interval, a whole number of the source's time steps. By default, one.
    clock : Clock, optional
        In place of `dt`.
    record : bool
        Whether to keep every sample, for `rates` and `t`.
    when, order, name
        As for any Brian object. In every slot, a rate holds the spikes of earlier steps only.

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
        time_constant = seconds("tau", tau)
        stages = whole_number("stages", stages, high=MAX_STAGES)
        name = find_name(name)
        if dt is not None:
            if clock is not None:
                raise ValueError("Give the sampling interval as dt or as clock, not both.")
            whole_steps("dt", dt, source.clock.dt)
            clock = Clock(dt, name=f"{name}_clock")
        clock = source.clock if clock is None else clock
        super().__init__(len(source), clock=clock, when=when, order=order, name=name)
        self._source, self._tau, self._stages = source, tau, stages
        self._step_clock = getattr(self, "_step_clock", source.clock)
        self.add_dependency(source)

        # Each neuron keeps the levels of its stages as they were at its last spike.
        levels = self.child("levels", len(source), source.clock)
        levels.add_array("filter_time", dimensions=second.dim)
        for stage in range(stages):
            levels.add_array(f"filter_level{stage}")
        stored = [name for name in levels.variables if name.startswith("filter_")]
        self.variables.add_references(levels, stored)
        self.add_part(self._spike_handler(levels, time_constant))

        self.variables.add_constant("_tau", time_constant, second.dim)
        self.variables.add_subexpression(
            "_age", "(_source_t - filter_time) / _tau", dtype=np.float64
        )
        self.variables.add_subexpression(
            "rate", f"exp(-_age) * {_aged(stages - 1, '_age')} / _tau", Hz.dim, np.float64
        )
        self.add_array("sample", dimensions=Hz.dim)
        self._sample_with([], "sample = rate", record)

    def before_run(self, run_namespace: dict[str, Any]) -> None:
        super().before_run(run_namespace)
        self._check_schedule()

    def __repr__(self) -> str:
        return (
            f"<RateFilter {self.name!r} of {self._source.name!r}: {self._stages} x {self._tau}, "
            f"sampled every {self.clock.dt}>"
        )

    def _spike_handler(self, levels: ArrayGroup, time_constant: float) -> BrianObject:
        """Code that ages a neuron's levels to the time of its spike, and adds the spike."""
        source, name = self._source, f"{self.name}_spikes"
        timed = SPIKE_OFFSET in source.variables
        spike_time = f"(t + {SPIKE_OFFSET}_pre)" if timed else "t"
        levels.variables.add_constant("filter_unit", time_constant, second.dim)
        lines = [
            f"filter_age = ({spike_time} - filter_time) / filter_unit",
            "filter_decay = exp(-filter_age)",
            *(
                f"filter_level{stage} = filter_decay * {_aged(stage, 'filter_age')}"
                for stage in reversed(range(self._stages))
            ),
            "filter_level0 += 1",
            f"filter_time = {spike_time}",
        ]
        code = "\n".join(lines)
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


def _aged(stage: int, age: str) -> str:
    """Code for a stage's level after `age` time constants, but for the factor ``exp(-age)``."""
    level = "filter_level0"
    for later in range(1, stage + 1):
        level = f"(filter_level{later} + {level} * {age} * {1 / (stage + 1 - later)!r})"
    return level
