"""Circuits, and what must hold in each. Compiled engines check no bounds, so we do."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from brian2 import Equations

from ..checks import (
    MAX_NEURONS,
    MAX_SYNAPSES,
    MAX_VALUES,
    number,
    one_of,
    shaped,
    whole_number,
    within_limit,
)
from ..reservoirs.circuit import MAX_FILTER_STAGES, MAX_STEPS_A_SAMPLE
from ..spiking.circuit import (
    Binomial,
    Circuit,
    Drive,
    Events,
    Link,
    Model,
    Operation,
    Output,
    Pathway,
    Population,
    Projection,
    Slot,
    Span,
    TimedValues,
)
from .classes import record
from .codec import Kind, typed
from .text import TextChecker, check_method, check_name, check_numbers, without_comments

MAX_GROUPS = 10_000
MAX_STEP = 2**53  # floats count exactly up to here

_LABEL = re.compile(r"update|subexpressions|(threshold|reset|sum|pathway|operation) \w+", re.ASCII)
_WHEN = re.compile("(before_|after_)?(start|groups|thresholds|synapses|resets|end)")
_BRIANS_OWN = ("lastspike", "not_refractory", "lastupdate")  # variables with no equation


def check_timed_values(timed: TimedValues) -> None:
    """Check that there is a table of numbers, with a time step."""
    check_numbers("TimedArray", typed("A TimedArray", timed.values, np.ndarray))
    if timed.values.ndim not in (1, 2) or not timed.values.size:
        raise ValueError(f"a TimedArray cannot have the shape {timed.values.shape}.")
    number("A TimedArray's dt", timed.dt, 0, above=True)


def check_circuit(circuit: Circuit) -> None:
    """Check all its text, sizes and indices."""
    number("dt", typed("dt", circuit.dt, float), 0, above=True)
    whole_number("steps_per_sample", circuit.steps_per_sample, high=MAX_STEPS_A_SAMPLE)
    whole_number("filter_stages", circuit.filter_stages, high=MAX_FILTER_STAGES)
    for tau in circuit.filter_taus:
        number("filter_tau", tau, 0, above=True)
    whole_number("noise_seed", circuit.noise_seed, 0, 2**32)
    whole_number("first_step", circuit.first_step, 0, MAX_STEP)
    whole_number("The number of groups", len(circuit.groups), high=MAX_GROUPS)
    within_limit("neurons", sum(part.size for part in circuit.populations), MAX_NEURONS, "")
    within_limit("synapses", sum(part.size for part in circuit.projections), MAX_SYNAPSES, "")
    written = set().union(*map(_check_text, circuit.groups))
    for group in circuit.groups:
        _check_group(circuit, group)
        _check_links(circuit, group, written)
    for population in circuit.populations:
        _check_population(population)
    for projection in circuit.projections:
        _check_projection(circuit, projection)
    _check_input(circuit)
    whole_number("The number of features", circuit.n_features, high=MAX_NEURONS)
    for cells, variable in circuit.outputs:
        population = _population_of(circuit, cells)
        if variable is not None:
            one_of("An output", variable, [*Equations(population.equations), *_BRIANS_OWN])
        elif not population.fires:
            raise ValueError("an output reads the spikes of cells that have no threshold.")


def _check_text(group: Model) -> set[str]:
    """Return the names that the group can write to, in itself or in others."""
    text = TextChecker(group.constants)
    text.equations(group.equations)
    check_method(group.method, group.method_options)
    for operation in group.operations:
        text.statements(operation.code)
    if isinstance(group, Population):
        for event, condition in group.events.items():
            check_name(event)
            text.expression(condition)
        for event, code in group.resets.items():
            one_of("The event of a reset", event, group.events)
            text.statements(code)
        if group.refractory is not None:
            text.expression(group.refractory)
    elif isinstance(group, Projection):
        for name, pathway in group.pathways.items():
            check_name(name)
            text.statements(pathway.code)
    sums = {name for name, line in Equations(group.equations).items() if "summed" in line.flags}
    linked = {link.variable for link in group.links.values()}
    return {re.sub("_(pre|post)$", "", name) for name in text.assigned | sums} | linked


def _check_group(circuit: Circuit, group: Population | Projection) -> None:
    for name, value in group.constants.items():
        if not isinstance(value, TimedValues | Binomial) and np.ndim(value):
            raise ValueError(f"the constant {name} must be a single value.")
    sizes = _stored_sizes(group) | dict.fromkeys(_BRIANS_OWN, group.size)
    for name, values in group.values.items():
        check_numbers(one_of("Each name in values", name, sizes), values)
        one_of(f"The shape of {name}", np.shape(values), [(), (1,), (sizes[name],)])
    for part in [group, *group.operations]:
        if circuit.first_step % whole_number("every", part.every, high=MAX_VALUES):
            raise ValueError("the first step is no multiple of a group's time step.")
    for start, stop in (part.cells for part in group.operations if part.cells is not None):
        _check_range(typed("The owner of a range of cells", group, Population), start, stop)
    for label, slot in group.slots.items():
        if not _LABEL.fullmatch(label) or not _WHEN.fullmatch(slot.when):
            raise ValueError(f"Brian's schedule has no slot {slot.when[:80]!r} for {label[:80]!r}.")
        whole_number("order", slot.order, -MAX_STEP, MAX_STEP)


def _check_links(circuit: Circuit, group: Population | Projection, written: set[str]) -> None:
    equations = Equations(group.equations)
    if {name for name, line in equations.items() if "linked" in line.flags} != set(group.links):
        raise ValueError("its links do not match its linked variables.")
    for population, variable, places in group.links.values():
        owner = _population_of(circuit, Span(population, 0, 1))
        sizes = _stored_sizes(owner) | dict.fromkeys(["i", *_BRIANS_OWN[:2]], owner.size)
        size = sizes[one_of("A linked variable", variable, sizes)]
        if places is None:
            one_of("The size of a linked variable", size, [1, group.size])
            continue
        if isinstance(places, str):
            one_of("The index of a link", places, equations.parameter_names - set(group.links))
            if places in written:
                raise ValueError(f"{places} is the index of a link, and can change during a run.")
            places = np.broadcast_to(group.values.get(places, 0), group.size)
        _check_indices("The places of a link", places, group.size, 0, size)


def _check_population(population: Population) -> None:
    whole_number("The size of a population", population.size)
    if whole_number("period", population.period, 0, MAX_STEP) % population.every:
        raise ValueError("a period is no multiple of its group's time step.")
    if population.spikes is not None:
        _check_events(population.spikes, population, 0, population.period or MAX_STEP)
        if population.equations.strip() or population.events:
            raise ValueError("cells that play spikes cannot have equations.")


def _check_projection(circuit: Circuit, projection: Projection) -> None:
    numbers = range(len(circuit.populations), circuit.groups.index(projection))
    earlier = [Span(k, 0, circuit.groups[k].size) for k in numbers]
    for side, cells in [("pre", projection.pre), ("post", projection.post)]:
        if (span := projection.span(side)) not in earlier:
            _population_of(circuit, span)
        _check_indices(side, cells, projection.size, 0, span.size)
    for pathway in projection.pathways.values():
        span = projection.span(one_of("side", pathway.side, ["pre", "post"]))
        source = _population_of(circuit, span)
        one_of("A pathway's event", pathway.event, ["spike"] * source.fires + [*source.events])
        one_of("The shape of the delays", pathway.delay.shape, [(1,), (projection.size,)])
        if not ((pathway.delay >= 0) & (pathway.delay < MAX_VALUES * circuit.dt)).all():
            raise ValueError("a synaptic delay is negative, or far too long.")
        _check_events(pathway.in_flight, source, -MAX_VALUES, 0)


def _check_input(circuit: Circuit) -> None:
    if circuit.spike_input is not None:
        generators = [k for k, cells in enumerate(circuit.populations) if cells.spikes is not None]
        one_of("spike_input", circuit.spike_input, generators if circuit.drive is None else [])
    if circuit.drive is not None:
        cells, variable, weights, bias = circuit.drive
        population = _population_of(circuit, cells)
        per_cell = [name for name, n in _stored_sizes(population).items() if n == population.size]
        one_of("The driven variable", variable, per_cell)
        whole_number("The number of inputs", len(shaped("weights", weights, None, cells.size)))
        shaped("bias", bias, cells.size)


def _stored_sizes(group: Population | Projection) -> dict[str, int]:
    """The length of each array that the group's equations declare."""
    return {
        name: 1 if "shared" in line.flags else group.size
        for name, line in Equations(group.equations).items()
        if not {"linked", "summed"} & set(line.flags)
        and (line.type != "subexpression" or "constant over dt" in line.flags)
    }


def _population_of(circuit: Circuit, span: Span) -> Population:
    k = whole_number("A population's number", span.population, 0, len(circuit.populations) - 1)
    _check_range(circuit.populations[k], span.start, span.stop)
    return circuit.populations[k]


def _check_range(population: Population, start: int, stop: int) -> None:
    whole_number("stop", stop, whole_number("start", start, low=0) + 1, population.size)


def _check_indices(name: str, indices: np.ndarray, n: int, start: int, stop: int) -> None:
    fits = indices.dtype.kind in "iu" and indices.shape == (n,)
    if not fits or not ((indices >= start) & (indices < stop)).all():
        raise ValueError(f"{name} must be {n:,} whole numbers from {start:,} to {stop - 1:,}.")


def _check_events(events: Events, population: Population, start: int, stop: int) -> None:
    steps, cells = events
    _check_indices("The steps of spikes", steps, len(cells), start, stop)
    _check_indices("The cells that fire", cells, len(steps), 0, population.size)
    later = np.where(np.diff(steps) == 0, np.diff(cells), np.diff(steps))
    if (later <= 0).any() or (steps % population.every).any():
        raise ValueError("spikes are out of order, repeated, or off their group's time steps.")


def _check_binomial(binomial: Binomial) -> None:
    whole_number("n", binomial.n, 0, MAX_VALUES)
    number("p", binomial.p, 0, 1)


def _with_text(cls: Any, *texts: str) -> Kind:
    """The kind of a record whose fields `texts` lose their comments on loading."""
    kind = record(cls)

    def build(**fields: Any) -> Any:
        stripped = {name: without_comments(fields[name]) for name in texts if name in fields}
        return kind.build(**fields | stripped)

    return replace(kind, build=build)


CIRCUIT_PARTS: list[Kind] = [
    record(Circuit, check_circuit),
    record(TimedValues, check_timed_values),
    record(Binomial, _check_binomial),
    # The rest are checked with their circuit.
    *map(record, [Span, Events, Slot, Link, Drive, Output]),
    _with_text(Population, "equations", "events", "resets", "refractory"),
    _with_text(Projection, "equations"),
    _with_text(Pathway, "code"),
    _with_text(Operation, "code"),
]
