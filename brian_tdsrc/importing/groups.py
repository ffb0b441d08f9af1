"""Each of a user's groups as text and arrays."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from brian2 import (
    DEFAULT_FUNCTIONS,
    PoissonInput,
    Quantity,
    SpikeGeneratorGroup,
    StateUpdateMethod,
    Synapses,
    TimedArray,
    second,
)

from .. import brian_internals as internals
from ..spiking.circuit import (
    Binomial,
    Link,
    Operation,
    Pathway,
    Population,
    Projection,
    TimedValues,
)
from ..spiking.neuron import SPIKE_OFFSET
from .spikes import generator_spikes, spikes_in_flight
from .survey import Survey, refusal
from .text import expression, line, new_name, statements

_BUILT_IN = {
    *internals.DEFAULT_CONSTANTS,
    *internals.DEFAULT_UNITS,
    *DEFAULT_FUNCTIONS,
    *("and", "or", "not", "True", "False"),
}
_METHODS = (
    *("exact", "linear", "independent", "exponential_euler"),
    *("euler", "rk2", "rk4", "milstein", "heun"),
)
_CLOCK_NAMES = ("t", "dt", "t_in_timesteps")


def copy_groups(
    survey: Survey, namespace: Mapping[str, Any]
) -> tuple[tuple[Population, ...], tuple[Projection, ...]]:
    """The populations and the projections, with the constants that `namespace` gives them."""
    return (
        tuple(_Copy(group, survey, namespace).population() for group in survey.populations),
        tuple(_Copy(group, survey, namespace).projection() for group in survey.synapses),
    )


class _Copy:
    """The pieces of one group's `Model`, as they are gathered."""

    def __init__(self, group: Any, survey: Survey, namespace: Mapping[str, Any]) -> None:
        self.group, self.survey = group, survey
        used = survey.names(group)
        self.taken = used | set(group.variables)
        self.equations = internals.equations_of(group)
        of_pathways = {"delay"} if isinstance(group, Synapses) else set()
        outside = sorted(used - set(group.variables) - _BUILT_IN - of_pathways)
        self.constants = {name: self._resolve(name, namespace) for name in outside}
        self.lines: list[str] = []
        self.values: dict[str, Any] = {}
        self.links: dict[str, Link] = {}

    def population(self) -> Population:
        group = self.group
        if isinstance(group, SpikeGeneratorGroup):
            spikes, period = generator_spikes(group, self.survey)
            return Population(**self._model(), size=len(group), spikes=spikes, period=period)
        refractory = internals.refractory_of(group)
        if refractory is not None:
            self._keep("lastspike", "not_refractory")
            if not isinstance(refractory, str):
                refractory = self._constant("refractory_period", refractory)
        resets = vars(group).get("event_codes", {})
        if SPIKE_OFFSET in group.variables and not _times_spikes(group, resets.get("spike", "")):
            raise ValueError(
                f"In {group.name!r}, {SPIKE_OFFSET} would place each spike inside its step. Rename "
                f"it, or declare it as '{SPIKE_OFFSET} : second' and set it in the reset."
            )
        return Population(
            **self._model(),
            size=len(group),
            events={event: expression(group.events[event]) for event in sorted(group.events)},
            resets={event: statements(resets[event]) for event in sorted(resets)},
            refractory=refractory and expression(refractory),
        )

    def projection(self) -> Projection:
        group, survey = self.group, self.survey
        source, target = survey.side(group.source), survey.side(group.target)
        assert source is not None and target is not None
        if group.event_driven is not None:
            self._keep("lastupdate")
        pathways = {
            name: Pathway(
                code=statements(pathway.code),
                side=pathway.prepost,
                event=pathway.event,
                delay=_compact(pathway.variables["delay"].get_value()).reshape(-1),
                in_flight=spikes_in_flight(pathway, survey),
            )
            for name, pathway in sorted(internals.pathways_of(group).items())
        }
        pre, post = internals.ends_of(group)
        return Projection(
            **self._model(),
            source=source,
            target=target,
            pre=pre - source.start,
            post=post - target.start,
            pathways=pathways,
        )

    def _model(self) -> dict[str, Any]:
        group, survey = self.group, self.survey
        for name, (left, right, flags) in sorted(self.equations.items()):
            if "linked" in flags:
                self._link(name, name)
                continue
            self.lines.append(line(left, group.variables[name], right, flags))
            if "summed" not in flags and not _is_derived(group.variables[name]):
                self._keep(name)
        runners = internals.runners_of(group)
        runners |= {f"operation {k}": part for k, part in enumerate(survey.operations(group))}
        model = {
            "name": group.name,
            "equations": "\n".join(self.lines),
            "constants": self.constants,
            "values": self.values,
            "links": self.links,
            "operations": tuple(map(self._operation, survey.operations(group))),
            "every": survey.every(survey.clock(group)),
            "slots": {label: survey.slot(runners[label]) for label in sorted(runners)},
        }
        if updater := runners.get("update"):
            options = updater.method_options and dict(updater.method_options)
            model |= {"method": self._method(updater.method_choice), "method_options": options}
        return model

    def _resolve(self, name: str, namespace: Mapping[str, Any]) -> Any:
        try:
            found = self.group.resolve_all([name], namespace)[name]
        except KeyError as error:
            raise ValueError(
                f"In {self.group.name!r}: {error.args[0]} Define it before you call from_brian, "
                "or pass it in namespace."
            ) from None
        if type(found) is TimedArray:
            return TimedValues(_with_units(found.values.copy(), found.dim), found.dt)
        if not isinstance(found, internals.Constant):
            raise refusal(self.group, f"it calls {name}, a function that is not one of Brian's own")
        return _with_units(np.asarray(found.value).item(), found.dim)

    def _constant(self, wanted: str, value: Any) -> str:
        """Give a value a name, so that the text stays the same when the value changes."""
        name = self._new_name(wanted)
        self.constants[name] = value.copy() if isinstance(value, np.ndarray) else value
        return name

    def _new_name(self, wanted: str) -> str:
        self.taken.add(name := new_name(wanted, self.taken))
        return name

    def _keep(self, *names: str) -> None:
        """Copy the present values of these variables."""
        for name in names:
            values = _compact(self.group.variables[name].get_value())
            if name in ("lastspike", "lastupdate") and not self.survey.tells_time:
                values = np.asarray(values - self.survey.step * self.survey.dt)
            if values.dtype.kind == "i" and (values != values.astype(np.int32)).any():
                raise refusal(self.group, f"{name} holds integers of more than 32 bits")
            self.values[name] = values

    def _link(self, name: str, theirs: str) -> None:
        """Declare `name` for the variable that the user's group knows as `theirs`."""
        variables = self.group.variables
        if theirs not in variables:
            raise ValueError(f"In {self.group.name!r}: {name} is not linked. Use linked_var.")
        variable, index = variables[theirs], variables.indices[theirs]
        if _is_derived(variable):
            # Brian gives the variables behind a linked subexpression hidden names.
            found = internals.get_identifiers(variable.expr)
            hidden = sorted((n for n in found if n.startswith("_")), key=variable.expr.index)
            names = {old: self._new_name(f"{name}_term") for old in hidden}
            for old, new in names.items():
                self._link(new, old)
            right = internals.word_substitute(variable.expr, names)
            self.lines.append(line(name, variable, right))
        elif isinstance(variable, internals.Constant):
            self.constants[name] = _with_units(variable.value, variable.dim)
        elif same := [own for own in _CLOCK_NAMES if variables[own] is variable]:
            self.lines.append(line(name, variable, same[0]))
        elif (span := self.survey.span(variable.owner)) is None:
            reason = f"{name} is linked to {variable.owner.name!r}"
            raise refusal(self.group, f"{reason}, which is no group of neurons in the network")
        else:
            self.lines.append(line(name, variable, flags=["linked"]))
            self.links[name] = Link(span.population, variable.name, self._places(name, index))

    def _places(self, name: str, index: str) -> Any:
        if index == "0" or index in self.equations:
            return None if index == "0" else index
        if index == "_idx" and not isinstance(self.group, Synapses):
            return None
        given = self.group.variables.get(index)
        places = np.arange(len(self.group)) if given is None else given.get_value().astype(np.int64)
        if not isinstance(self.group, Synapses):
            return places
        index = self._new_name(f"{name}_index")  # synapses can only be linked through a variable
        self.lines.append(f"{index} : integer (constant)")
        self.values[index] = places
        return index

    def _operation(self, runner: Any) -> Operation:
        code = runner.abstract_code
        if isinstance(runner, PoissonInput):
            chance, weight = float(runner.rate * runner.clock.dt), runner.weight
            draw = self._constant("poisson_input", Binomial(int(runner.N), chance))
            if not isinstance(weight, str):
                weight = self._constant("poisson_weight", weight)
            code = f"{runner.target_var} += {draw}()*({weight})"
        span = self.survey.span(runner.group)
        cells = None if span is None or span.size == len(self.group) else (span.start, span.stop)
        return Operation(statements(code), self.survey.every(runner.clock), cells)

    def _method(self, method: Any) -> Any:
        if isinstance(method, list | tuple):
            return tuple(map(self._method, method))
        for name in _METHODS:
            if method is StateUpdateMethod.stateupdaters[name] or str(method).lower() == name:
                return name
        named = repr(method) if isinstance(method, str) else f"a {type(method).__name__}"
        raise refusal(self.group, f"its method is {named}. Use one of {', '.join(_METHODS)}")


def _is_derived(variable: Any) -> bool:
    return isinstance(variable, internals.Subexpression)


def _with_units(values: Any, dim: Any) -> Any:
    return values if dim.is_dimensionless else Quantity(values, dim=dim, dtype=np.float64)


def _compact(values: np.ndarray) -> np.ndarray:
    """A copy in full precision, which is a single value if all are equal."""
    dtype = {"b": np.bool_, "f": np.float64}.get(values.dtype.kind, np.int64)
    if not values.size:
        return np.zeros((), dtype)
    return np.array(values[0] if (values == values[0]).all() else values, dtype)


def _times_spikes(group: Any, reset: str) -> bool:
    is_set = re.search(rf"\b{SPIKE_OFFSET}\s*=(?!=)", reset)
    return bool(is_set) and group.variables[SPIKE_OFFSET].dim == second.dim
