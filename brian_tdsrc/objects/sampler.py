"""The features that a readout reads: rates and state variables, taken as each sample ends."""

import math
from typing import Any

import numpy as np
from brian2 import Clock, CodeRunner, Group, Hz, Quantity, StateMonitor, linked_var, second

from ..brian_internals import LinkedVariable, VariableView, mirror_variable
from ..units import whole_steps
from .array_group import ArrayGroup
from .signals import Signal
from .standalone import keep_in_step


class Sampler(ArrayGroup):
    """A group that sets its variable `sample` at each tick of its clock, and can keep them all."""

    _step_clock: Clock  # the faster clock, on whose steps the samples are taken
    _holds_rates = True

    @property
    def features(self) -> np.ndarray:
        """The samples, ``(n_samples, n_features)``, as plain numbers in base units."""
        samples = self._recorded("sample")[1:]
        if self._ended_on_a_sample():
            return np.vstack([samples, self.variables["sample"].get_value()])
        return samples.copy()

    @property
    def rates(self) -> Quantity:
        """The rates in Hz, ``(n_samples, n_neurons)``. Row ``i`` is taken as sample ``i`` ends."""
        if not self._holds_rates:
            raise ValueError(f"{self.name} reads state variables, not only rates. Use features.")
        return self.features * Hz

    @property
    def t(self) -> Quantity:
        """The time of each row of `rates`."""
        times = self._recorded("t")
        if self._ended_on_a_sample():
            times = np.append(times, self.variables["_sample_time"].get_value()[0])
        return times[1:] * second

    def before_run(self, run_namespace: dict[str, Any]) -> None:
        whole_steps("The sampling interval", self.clock.dt, self._step_clock.dt)
        keep_in_step(self, self.clock, self._step_clock)

    def after_run(self) -> None:
        """Take the last sample, which is due at the end of the run."""
        # A run stops just short of its end, where the last sample is due.
        for runner in self._samplers:
            runner.run()

    def _sample_with(self, runners: list[CodeRunner], code: str, record: bool) -> None:
        """Take each sample by the `runners` and then by `code`."""
        self.variables.add_reference("_source_t", self._step_clock, "t")
        self.variables.add_reference("_source_dt", self._step_clock, "dt")
        self.add_array("_sample_time", dimensions=second.dim)
        self.add_array("_was_due")
        last = self.each_sample(f"""
            {code}
            _sample_time = _source_t
            _was_due = int(abs(t - _source_t) < _source_dt / 2)
        """)
        self._samplers, self._monitor = [*runners, last], None
        if record:
            self._monitor = StateMonitor(
                self,
                "sample",
                record=True,
                when=self.when,
                order=self.order,
                name=next(self._step_names),
                codeobj_class=last.codeobj_class,
            )
            self.add_part(self._monitor)

    def _recorded(self, variable: str) -> np.ndarray:
        if self._monitor is None:
            raise ValueError(f"{self.name} keeps no samples. Make it with record=True.")
        return self._monitor.variables[variable].get_value()

    def _ended_on_a_sample(self) -> bool:
        times = self._recorded("t")
        if not len(times):
            return False
        was_due, time = (self.variables[n].get_value()[0] for n in ("_was_due", "_sample_time"))
        return bool(was_due and not np.isclose(time, times[-1], rtol=1e-13, atol=0))


class JoinedSampler(Sampler):
    """Lays `sources` end to end. Each is a variable, or the `sample` of a sampler that runs first.

    A readout is trained with zeros before its first row. So at the start of the first sample,
    when none has ended yet, a state variable counts as zero.
    """

    def __init__(
        self,
        sources: list[LinkedVariable],
        *,
        record: bool,
        step_clock: Clock | None = None,
        **schedule: Any,
    ) -> None:
        sizes = [Signal("Each source", source).n_channels for source in sources]
        super().__init__(sum(sizes), **schedule)
        clocks = [getattr(source.group, "_step_clock", source.group.clock) for source in sources]
        self._step_clock = min(clocks, key=lambda c: c.dt_) if step_clock is None else step_clock
        self._sources = sources  # nothing else may hold a subgroup
        self._holds_rates = all(map(_is_sampled, sources))
        self.add_array("sample")
        runners, places = [], np.split(np.arange(len(self)), np.cumsum(sizes)[:-1])
        for k, (source, own) in enumerate(zip(sources, places, strict=True)):
            self.add_dependency(source.group)
            holder = source.group
            if not _is_sampled(source):
                # Brian can evaluate any subexpression only for a whole group, cell by cell.
                size = len(own) if source.index is None else len(source.group)
                holder = self.child(f"source{k}", size)
                mirror_variable(holder, "_value", source.group, source.name)
                holder.add_array("sample")
                code = f"sample = int({holder.sample_number()} > 0) * _value"
                runners.append(holder.each_sample(code))
            part = self.child(f"part{k}", len(own))
            part.link("_value", holder, "sample", source.index)
            part.link("_joined", self, "sample", own)
            runners.append(part.each_sample("_joined = _value"))
        self._sample_with(runners, "", record)


def sources_in(sources: Any) -> list[LinkedVariable]:
    """Check what a user gives a readout to read, and return each part as a link."""
    if not isinstance(sources, list | tuple) or not sources or _is_pair(sources):
        sources = [sources]
    links = list(map(_link_to, sources))
    intervals = [link.group.clock.dt for link in links if _is_sampled(link)]
    if not all(math.isclose(dt, intervals[0]) for dt in intervals):
        raise ValueError(
            f"The filters in rate_filter sample every {', '.join(map(str, intervals))}. "
            "Give them all the same dt."
        )
    return links


def samplers_in(sources: list[LinkedVariable]) -> list[Sampler]:
    return [source.group for source in sources if _is_sampled(source)]


def _link_to(source: Any) -> LinkedVariable:
    if isinstance(source, Sampler):
        return linked_var(source, "sample")
    if isinstance(source, VariableView):
        return linked_var(source)
    if isinstance(source, LinkedVariable):
        return source
    if not _is_pair(source):
        raise TypeError(
            'rate_filter must be a RateFilter, a variable such as (cells, "v"), a linked_var, or '
            f"a list of those, not {type(source).__name__}."
        )
    group, variable = source
    if variable not in group.variables:
        raise ValueError(f"rate_filter names {variable!r}, which is no variable of {group.name}.")
    return linked_var(group, variable)


def _is_pair(source: Any) -> bool:
    is_two = isinstance(source, list | tuple) and len(source) == 2
    return is_two and isinstance(source[0], Group) and isinstance(source[1], str)


def _is_sampled(source: LinkedVariable) -> bool:
    return isinstance(source.group, Sampler) and source.name == "sample"
