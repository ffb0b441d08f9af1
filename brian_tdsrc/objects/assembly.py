"""A `Circuit` as ordinary Brian objects, for Brian's devices to run and for their statements."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from brian2 import (
    BinomialFunction,
    BrianObject,
    Clock,
    Group,
    NeuronGroup,
    SpikeGeneratorGroup,
    Subgroup,
    TimedArray,
    get_device,
    linked_var,
    second,
)

from ..brian_internals import (
    CPPStandaloneDevice,
    rename,
    replace_variables,
    runners_of,
    subgroup_of,
    word_substitute,
)
from ..spiking.circuit import Binomial, Circuit, Model, Population, Projection, Span, TimedValues
from .array_group import ArrayGroup
from .in_flight import queue_in_flight
from .standalone import ContainedSynapses


class Assembly:
    """The objects of `circuit`, named after `name`, with the step of `clock`.

    They are made empty, which is enough to ask for their code. `fill` connects them and gives
    them their values. A subclass of `NeuronGroup` can stand for a population: it is made with
    `group_arguments`, and passed to `make` under that population's number.

    Attributes
    ----------
    groups : list
        One for each of ``circuit.groups``.
    spans : dict
        The subgroups that were made, by their names, each with the cells that it stands for.
    runners : dict
        Each piece of code, by its group's number and its label.
    """

    def __init__(self, circuit: Circuit, name: str, clock: Clock) -> None:
        self.circuit, self.name = circuit, name
        self.clocks = {1: clock}
        self.groups: list[Any] = []
        self.spans: dict[str, tuple[Subgroup, Span]] = {}
        self.runners: dict[tuple[int, str], Any] = {}
        self._time_keepers: list[ArrayGroup] = []

    @property
    def objects(self) -> list[BrianObject]:
        """All that has to be in the network."""
        return [*self.groups, *self._time_keepers]

    def make(self, made: Mapping[int, NeuronGroup] = {}) -> Assembly:
        """Make all the objects but those that are `made` already."""
        for k, population in enumerate(self.circuit.populations):
            self.groups.append(made[k] if k in made else self._population(k, population))
        for k, population in enumerate(self.circuit.populations):
            self._link(self.groups[k], population)
        for projection in self.circuit.projections:
            self.groups.append(self._synapses(len(self.groups), projection))
            self._link(self.groups[-1], projection)
        for k, model in enumerate(self.circuit.groups):
            self._schedule(k, model)
        if self.circuit.first_step:
            self._shift_time()
        return self

    def fill(self) -> Assembly:
        """Connect the synapses, and put every variable in its state at rest."""
        for group, model in zip(self.groups, self.circuit.groups, strict=True):
            if isinstance(model, Projection):
                if not model.size:
                    group.connect(False)
                    continue
                group.connect(i=model.pre, j=model.post)
                for name, pathway in model.pathways.items():
                    if pathway.delay.any():
                        # Onto other synapses, Brian's own setter would index the delays by target.
                        getattr(group, name).variables["delay"].set_value(pathway.delay.squeeze())
                    queue_in_flight(self.circuit, model, pathway, getattr(group, name))
            for name, values in model.values.items():
                group.state(name, use_units=False)[:] = np.squeeze(values)
        return self

    def group_arguments(self, k: int) -> dict[str, Any]:
        """The arguments of population `k` as a `NeuronGroup`, but for its name."""
        population = self.circuit.populations[k]
        return self._model_arguments(k, population) | {
            "N": population.size,
            "events": dict(population.events),
            "refractory": population.refractory or False,
        }

    def cells(self, span: Span, label: str) -> Group:
        """The group or, for a part of one, a new subgroup."""
        whole = self.groups[span.population]
        if span.size == self.circuit.groups[span.population].size:
            return whole
        part = subgroup_of(whole, span.start, span.stop, f"{self.name}_{label}")
        self.spans[part.name] = part, span
        return part

    def clock(self, every: int) -> Clock:
        """The clock that ticks `every` so many steps."""
        if every not in self.clocks:
            dt = every * self.circuit.dt * second
            self.clocks[every] = Clock(dt, name=f"{self.name}_clock{every}")
        return self.clocks[every]

    def _model_arguments(self, k: int, model: Model) -> dict[str, Any]:
        label = f"{self.name}_group{k}"
        return {
            "model": model.equations,
            "method": model.method,
            "method_options": model.method_options and dict(model.method_options),
            "namespace": {n: _for_brian(v, f"{label}_{n}") for n, v in model.constants.items()},
            "clock": self.clock(model.every),
        }

    def _population(self, k: int, population: Population) -> Group:
        name = f"{self.name}_group{k}"
        if population.spikes is None:
            return NeuronGroup(**self.group_arguments(k), name=name)
        (steps, cells), dt = population.spikes, self.circuit.dt * second
        options = {"period": population.period * dt, "clock": self.clock(population.every)}
        return SpikeGeneratorGroup(population.size, cells, steps * dt, name=name, **options)

    def _synapses(self, k: int, projection: Projection) -> ContainedSynapses:
        pathways = projection.pathways
        on_pre, on_post = (
            {name: pathway.code for name, pathway in pathways.items() if pathway.side == side}
            for side in ("pre", "post")
        )
        return ContainedSynapses(
            self.cells(projection.source, f"source{k}"),
            self.cells(projection.target, f"target{k}"),
            **self._model_arguments(k, projection),
            on_pre=on_pre,
            on_post=on_post,
            on_event={name: pathway.event for name, pathway in pathways.items()},
            name=f"{self.name}_group{k}",
        )

    def _link(self, group: Group, model: Model) -> None:
        for name, (population, variable, places) in model.links.items():
            setattr(group, name, linked_var(self.groups[population], variable, index=places))

    def _schedule(self, k: int, model: Model) -> None:
        """Add the code that is no argument of a group, and put each piece in its slot."""
        group = self.groups[k]
        for event, code in model.resets.items() if isinstance(model, Population) else ():
            if isinstance(get_device(), CPPStandaloneDevice):
                # brian2cuda cannot compile a reset that uses the variable dt in two ways.
                code = word_substitute(code, {"dt": f"({group.clock.dt_!r} * second)"})
            group.run_on_event(event, code, when="resets")
        runners = runners_of(group)
        if group.name != (usual := f"{self.name}_group{k}"):  # names break ties in the schedule
            for runner in runners.values():
                rename(runner, usual + runner.name.removeprefix(group.name))
        for n, (code, every, cells) in enumerate(model.operations):
            label = f"operation{k}_{n}"
            owner = group if cells is None else self.cells(Span(k, *cells), f"{label}_cells")
            runners[f"operation {n}"] = owner.run_regularly(
                code, clock=self.clock(every), name=f"{self.name}_{label}"
            )
        for label, runner in runners.items():
            self.runners[k, label] = runner
            if label in model.slots:
                runner.when, runner.order, runner.active = model.slots[label]

    def _shift_time(self) -> None:
        """Let the equations see the time go on from `first_step`, whatever the clocks show."""
        for every, clock in self.clocks.items():
            name = f"{self.name}_time{every}"
            keeper = _TimeKeeper(1, clock=self.clocks[1], when="before_start", order=-9, name=name)
            for name in ("timestep", "dt"):
                keeper.variables.add_reference(f"_own_{name}", clock, name)
            keeper.add_array("_time", scalar=True, dimensions=second.dim)
            keeper.add_array("_step", scalar=True, dtype=np.int64)
            keeper.each_sample(f"""
                _step = _own_timestep + {self.circuit.first_step // every}
                _time = _step * _own_dt
            """)
            self._time_keepers.append(keeper)
            for old, new in [("t", "_time"), ("timestep", "_step")]:
                replace_variables(self._readers(), clock.variables[old], keeper.variables[new])

    def _readers(self) -> Iterator[Any]:
        """Everything that holds variables for equations. A generator's spikes count from rest."""
        parts = [*self.groups, *self.runners.values(), *(part for part, _ in self.spans.values())]
        return (part for part in parts if not isinstance(part, SpikeGeneratorGroup))


class _TimeKeeper(ArrayGroup):
    def after_run(self) -> None:
        self.contained_objects[0].run()  # for the last sample, which is read after the run


def _for_brian(constant: Any, name: str) -> Any:
    if isinstance(constant, TimedValues):
        return TimedArray(constant.values, dt=constant.dt * second, name=name)
    if isinstance(constant, Binomial):  # brian2cuda, once imported, refuses any other name
        return BinomialFunction(*constant, name=f"{name}_binomial")
    return constant
