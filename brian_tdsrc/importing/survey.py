"""What a user's network is made of, and whether all of that can be copied."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from brian2 import (
    BrianObject,
    Clock,
    CodeRunner,
    EventMonitor,
    Network,
    NetworkOperation,
    NeuronGroup,
    PoissonGroup,
    PoissonInput,
    PopulationRateMonitor,
    SpatialNeuron,
    SpikeGeneratorGroup,
    StateMonitor,
    Subgroup,
    Synapses,
    get_device,
    magic_network,
    prefs,
    second,
)

from .. import brian_internals as internals
from ..objects.rate_filter import RateFilter
from ..spiking.circuit import Slot, Span
from .text import assigned, expression, names_in, statements

_POPULATIONS = (NeuronGroup, PoissonGroup, SpikeGeneratorGroup)
_OBSERVERS = (EventMonitor, StateMonitor, PopulationRateMonitor, RateFilter)
_KNOWN = (*_POPULATIONS, Synapses, Subgroup, PoissonInput, CodeRunner, BrianObject)
_BEHAVIOUR = ("run", "before_run", "after_run", "create_code_objects", "update_abstract_code")
_TIMES = {"t", "timestep", "lastspike", "lastupdate"}
_WHENS = [
    prefix + when
    for when in ("start", "groups", "thresholds", "synapses", "resets", "end")
    for prefix in ("before_", "", "after_")
]
_FIRST_ORDER = 10  # leaves room for the engines' own code


def refusal(part: Any, reason: str) -> NotImplementedError:
    """The error for a part of a network that cannot be copied."""
    return NotImplementedError(
        f"from_brian cannot copy {part.name!r}: {reason}. You can also keep your network as it is, "
        "and attach a RateFilter and a ReadoutGroup to it."
    )


class Survey:
    """The parts of a Brian `Network`, or of a collection of objects, which it only reads.

    Attributes
    ----------
    populations, synapses : lists of Brian's groups
    dt : float
        The common step of all clocks, in seconds.
    step : int
        How many of those steps the network has run.
    tells_time : bool
        Whether any text depends on the time since the network's start.
    """

    def __init__(self, network: Any) -> None:
        objects, time = _objects_and_time(network)
        internals.excuse_from_running(objects)
        ignored = {part.id for part in _with_contents(_of_kind(objects, _OBSERVERS))}
        objects = [part for part in objects if part.id not in ignored]
        self.populations = _of_kind(objects, _POPULATIONS)
        self.synapses = sorted(_of_kind(objects, Synapses), key=_depth)
        groups = [*self.populations, *self.synapses]
        self._numbers = {group.id: k for k, group in enumerate(groups)}
        self._operations: dict[Any, list[Any]] = {group.id: [] for group in groups}
        built_in = {part.id for group in groups for part in internals.runners_of(group).values()}
        for part in objects:
            if part.id not in built_in or isinstance(part, SpikeGeneratorGroup):
                self._admit(part)
        if not self.populations:
            raise ValueError("network has no neurons. Pass a Network of your groups, or collect().")
        self._check_sums()
        self._slots = _slots(_of_kind(objects, CodeRunner))
        self.tells_time = any(map(self._tells_time, groups))
        clocks = [(group, self.clock(group)) for group in groups]
        clocks += [(part, part.clock) for parts in self._operations.values() for part in parts]
        self.dt = _common_step(clocks)
        self.step = round(time / self.dt)
        for part, clock in clocks:
            if abs(time / clock.dt_ - round(time / clock.dt_)) > Clock.epsilon_dt:
                reason = f"the network stopped at {time * second}, between its steps of {clock.dt}"
                raise refusal(part, f"{reason}. Run it on to a whole number of them")

    def span(self, group: Any) -> Span | None:
        """The cells of a group or a subgroup, if they are in the network."""
        whole = group.source if isinstance(group, Subgroup) else group
        k = self._numbers.get(whole.id) if isinstance(whole, BrianObject) else None
        if k is None or isinstance(group, Synapses):
            return None
        return Span(k, int(group.start), int(group.stop))

    def side(self, group: Any) -> Span | None:
        """Like `span`, for the source or the target of synapses, which may be other synapses."""
        if isinstance(group, Synapses) and group.id in self._numbers:
            return Span(self._numbers[group.id], 0, len(group))
        return self.span(group)

    def operations(self, group: Any) -> list[Any]:
        """The `run_regularly` code and the Poisson inputs of a group and of its subgroups."""
        return self._operations[group.id]

    def slot(self, runner: Any) -> Slot:
        """When a piece of code runs. It never does if it was taken out of the network."""
        return self._slots.get(runner.id, Slot("start", _FIRST_ORDER, False))

    def clock(self, group: Any) -> Clock:
        """The clock of a group. Synapses that never look at theirs take that of their source."""
        sides = {side.id for other in self.synapses for side in (other.source, other.target)}
        if isinstance(group, Synapses) and group.id not in sides:
            integrates = group.state_updater or group.subexpression_updater or group.event_driven
            if not integrates and not self.names(group) & {"t", "dt", "t_in_timesteps"}:
                return group.source.clock
        return group.clock

    def every(self, clock: Clock) -> int:
        return round(clock.dt_ / self.dt)

    def names(self, group: Any) -> set[str]:
        """All names that the equations and the code of a group use."""
        right_sides = [right for _, right, _ in internals.equations_of(group).values() if right]
        conditions = [*group.events.values()] if isinstance(group, _POPULATIONS) else []
        conditions += [internals.refractory_of(group), *right_sides]
        texts = [expression(text) for text in conditions if isinstance(text, str)]
        return names_in([*texts, *self._code(group)], group)

    def writes(self, variable: Any) -> bool:
        """Whether any code of the network changes this variable of Brian."""
        for group in [*self.populations, *self.synapses]:
            names = [
                *assigned("\n".join(self._code(group))),
                *vars(group).get("summed_updaters", ()),
            ]
            if any(group.variables.get(name) is variable for name in names):
                return True
        return False

    def _tells_time(self, group: Any) -> bool:
        names = self.names(group) | names_in(internals.equations_of(group), group)
        # A variable's own name is the same behind a link, or behind "_pre" and "_post".
        variables = [group.variables[name] for name in names if name in group.variables]
        return any(variable.name in _TIMES for variable in variables)

    def _code(self, group: Any) -> list[str]:
        codes = [*vars(group).get("event_codes", {}).values()]
        codes += [pathway.code for pathway in internals.pathways_of(group).values()]
        for part in self.operations(group):
            if isinstance(part, PoissonInput):
                weight = part.weight if isinstance(part.weight, str) else 0
                codes.append(f"{part.target_var} += {weight}")
            else:
                codes.append(part.abstract_code)
        if wrong := [code for code in codes if not isinstance(code, str)]:
            raise TypeError(f"The code of {group.name!r} must be text, not {wrong[0]!r}.")
        return [statements(code) for code in codes]

    def _admit(self, part: Any) -> None:
        """Refuse an object that cannot be copied, and file an operation under its group."""
        kind = next(kind for kind in _KNOWN if isinstance(part, kind))
        if isinstance(part, NetworkOperation):
            raise refusal(part, "a network operation runs Python code. Use run_regularly instead")
        if isinstance(part, SpatialNeuron):
            raise refusal(part, "it is a SpatialNeuron")
        for name in _BEHAVIOUR:
            if name in vars(part) or getattr(type(part), name, 0) is not getattr(kind, name, 0):
                raise refusal(part, f"this {type(part).__name__} has a {name} method of its own")
        if kind is BrianObject and (part.code_objects or "variables" in vars(part)):
            raise refusal(part, f"it is a {type(part).__name__}, which is no standard Brian object")
        if not isinstance(part.clock, Clock):
            raise refusal(part, "it runs at given times, as with run_at. Use a TimedArray instead")
        if kind in (*_POPULATIONS, Synapses):
            devices = get_device(), part.variables["t"].device
            if not all(isinstance(device, internals.RuntimeDevice) for device in devices):
                reason = "a standalone device holds no values to copy. Leave out set_device"
                raise refusal(part, f"{reason}, and pass engine='cpp_standalone'")
            if prefs.legacy.refractory_timing and internals.refractory_of(part) is not None:
                raise refusal(part, "prefs.legacy.refractory_timing is set")
        if kind is Synapses:
            self._check_ends(part)
        if kind in (CodeRunner, PoissonInput):
            owner = part.group.source if isinstance(part.group, Subgroup) else part.group
            if part.template != "stateupdate":
                raise refusal(part, f"it runs the template {part.template!r}")
            if owner.id not in self._operations:
                raise refusal(part, f"it acts on {owner.name!r}, which is not in the network")
            self._operations[owner.id].append(part)

    def _check_ends(self, synapses: Synapses) -> None:
        for end in (synapses.source, synapses.target):
            if self.side(end) is None:
                raise refusal(synapses, f"it connects to {end.name!r}, which is not in the network")
        if synapses.active and not internals.is_connected(synapses):
            raise refusal(synapses, "connect was never called on it. Connect it, or leave it out")

    def _check_sums(self) -> None:
        sums = [part for group in self.synapses for part in group.summed_updaters.values()]
        for k, one in enumerate(sums):
            for other in sums[:k]:
                a, b = self.side(one.target), self.side(other.target)
                assert a is not None and b is not None
                if one.target_var is other.target_var and a.start < b.stop and b.start < a.stop:
                    reason = f"{other.group.name!r} also sums {one.target_var.name} on those cells"
                    raise refusal(one.group, f"{reason}. Give each sum a variable of its own")


def _of_kind(objects: Iterable[Any], kinds: Any) -> list[Any]:
    return [part for part in objects if isinstance(part, kinds)]


def _depth(group: Any) -> int:
    """How many layers of synapses lie between this group and neurons."""
    return 1 + max(map(_depth, (group.source, group.target))) if isinstance(group, Synapses) else 0


def _with_contents(objects: Iterable[BrianObject]) -> list[BrianObject]:
    return [inner for part in objects for inner in (part, *_with_contents(part.contained_objects))]


def _objects_and_time(network: Any) -> tuple[list[Any], float]:
    """All objects in the order in which they run, and how long they have run."""
    if isinstance(network, Network):
        return network.sorted_objects, float(network.t)
    given = list(network) if isinstance(network, set | frozenset | list | tuple) else [network]
    if not all(isinstance(part, BrianObject) for part in given):
        raise TypeError(f"network must be a Brian Network or collect(), not {network!r}.")
    used = [part for part in given if internals.was_in_a_network(part)]
    homes = [
        home
        for home in [magic_network, *internals.living_networks()]
        if any(internals.has_run(home, part) for part in used)
    ]
    stand_in = Network()  # `add` would refuse objects that have run
    stand_in.objects, stand_in.schedule = set(given), [*homes, magic_network][0].schedule
    # If the network that ran them is gone, only their clocks know the time.
    times = [home.t for home in homes[:1]] or [part.clock.t_[:] for part in used]
    return stand_in.sorted_objects, min(map(float, times), default=0.0)


def _slots(runners: Iterable[Any]) -> dict[Any, Slot]:
    """Places in Brian's default schedule that keep this order, whatever the objects are named."""
    slots, place = {}, 0
    for order, runner in enumerate(runners, _FIRST_ORDER):
        place = max(place, _WHENS.index(runner.when) if runner.when in _WHENS else 0)
        slots[runner.id] = Slot(_WHENS[place], order, runner.active)
    return slots


def _common_step(clocks: list[tuple[Any, Clock]]) -> float:
    fastest, parts = min(clock.dt_ for _, clock in clocks), 1
    for part, clock in clocks:
        ratio = Fraction(clock.dt_ / fastest).limit_denominator(100)
        if not math.isclose(ratio, clock.dt_ / fastest, rel_tol=1e-12):
            reason = f"its time step, {clock.dt}, has no common step with {fastest * second}"
            raise refusal(part, reason)
        parts = math.lcm(parts, ratio.denominator)
    return float(fastest / parts)
