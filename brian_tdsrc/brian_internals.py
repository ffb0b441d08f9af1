"""Everything that we use of Brian and brian2cuda beyond the names that they export.

Any release may change these, so pyproject.toml allows only the versions that are tested. Check
this module, and engines/brian/cuda_source.py, before raising that bound.
"""

import importlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from brian2 import (
    BrianObject,
    Clock,
    Group,
    Network,
    SpikeGeneratorGroup,
    Subgroup,
    Synapses,
    get_device,
)
from brian2.codegen.translation import analyse_identifiers, make_statements
from brian2.core.functions import DEFAULT_CONSTANTS
from brian2.core.names import find_name
from brian2.core.namespace import DEFAULT_UNITS
from brian2.core.variables import (
    Constant,
    LinkedVariable,
    Subexpression,
    Variable,
    Variables,
    VariableView,
)
from brian2.devices.cpp_standalone.device import CPPStandaloneDevice
from brian2.devices.device import Device, RuntimeDevice
from brian2.equations.equations import check_subexpressions
from brian2.equations.unitcheck import check_units_statements
from brian2.parsing.rendering import NodeRenderer, NumpyNodeRenderer
from brian2.units.fundamentalunits import get_or_create_dimension, get_unit
from brian2.utils.stringtools import get_identifiers, word_substitute

__all__ = [
    "DEFAULT_CONSTANTS",
    "DEFAULT_UNITS",
    "CPPStandaloneDevice",
    "Constant",
    "Device",
    "LinkedVariable",
    "NodeRenderer",
    "NumpyNodeRenderer",
    "RuntimeDevice",
    "Subexpression",
    "Variable",
    "VariableView",
    "analyse_identifiers",
    "check_units_statements",
    "find_name",
    "get_identifiers",
    "get_or_create_dimension",
    "get_unit",
    "make_statements",
    "word_substitute",
]

SPIKES = "_spikespace"  # the variable that lists the neurons that fired in this step
_EXCUSED: set[tuple[str, str]] = set()


def start_variables(group: Group, size: int) -> None:
    """Give a bare `Group` its size, and the variables that every group has."""
    group.start, group.stop, group._N = 0, size, size
    group.variables = Variables(group)
    group.variables.add_constant("N", size)
    group.variables.add_arange("i", size)
    group.variables.create_clock_variables(group.clock)
    group._enable_group_attributes()


def places_of(group: Group, variable: str) -> np.ndarray | None:
    """Where the elements of a subgroup or of a linked variable lie in the array behind it."""
    index = group.variables.indices[variable]
    if index == "_idx":
        return None
    return np.zeros(len(group)) if index == "0" else group.variables[index].get_value()


def share_array(group: Group, owner: Group, variable: str, index: str) -> None:
    """Let `group` reach the whole array `variable` of `owner` through an `index` of its own."""
    group.variables.add_reference(variable, owner, index="_idx")
    group.variables.indices[variable] = index


def mirror_variable(group: Group, name: str, source: Group, variable: str) -> None:
    """Let `name` stand for any `variable` of `source`, which is as large, as a monitor does."""
    index = source.variables.indices[variable]
    group.variables.add_reference(name, source, variable, index=index)
    if index not in ("_idx", "0"):
        group.variables.add_reference(index, source)
    group.namespace = source.namespace


def subgroup_of(group: Group, start: int, stop: int, name: str) -> Subgroup:
    """A subgroup as if made before `group` got links with an index, which Brian cannot slice."""
    variables = group.variables
    stored, indices = variables._variables, variables.indices
    plain = [name for name in stored if indices[name] in ("_idx", "0")]
    variables._variables = {name: stored[name] for name in plain}
    variables.indices = {name: indices[name] for name in plain}
    try:
        return Subgroup(group, start, stop, name=name)
    finally:
        variables._variables, variables.indices = stored, indices


def summing_code(
    terms: Group, expression: str, total: str, index: str, places: range
) -> dict[str, Any]:
    """The arguments of a `CodeRunner` that sums `expression` over `terms` into ``total[index]``."""
    terms.variables.add_constant("_n_totals", len(places))
    terms.variables.add_auxiliary_variable("_synaptic_var", dtype=np.float64)
    return {
        "code": f"_synaptic_var = {expression}",
        "template": "summed_variable",
        "needed_variables": [total, index, "_n_totals"],
        "template_kwds": {
            "_target_var": terms.variables[total],
            "_index_var": terms.variables[index],
            "_target_size_name": "_n_totals",
            "N": len(terms),
            "_target_start": places.start,
            "_target_stop": places.stop,
        },
    }


def on_spikes_of(source: Group, group: Group) -> dict[str, Any]:
    """The arguments of a `CodeRunner` for the elements of `group` that fired in `source`."""
    group.variables.add_reference(SPIKES, source)
    return {
        "template": "reset",
        "needed_variables": [SPIKES],
        "template_kwds": {"eventspace_variable": source.variables[SPIKES]},
    }


def declare_one_to_one(synapses: Synapses) -> None:
    """Promise that no two synapses share a target, which lets NumPy take all spikes at once."""
    synapses.variables["_synaptic_post"].unique = True


def runners_of(group: Group) -> dict[str, Any]:
    """The code that a group is made with, by the labels of `Model.slots`."""
    if isinstance(group, SpikeGeneratorGroup):
        return {"threshold spike": group}
    own = vars(group)
    runners = {
        "update": own.get("state_updater"),
        "subexpressions": own.get("subexpression_updater"),
    }
    for kind, named in [
        ("threshold", own.get("thresholder", {})),
        ("reset", own.get("resetter", {})),
        ("sum", own.get("summed_updaters", {})),
        ("pathway", pathways_of(group)),
    ]:
        runners |= {f"{kind} {name}": runner for name, runner in named.items()}
    return {label: runner for label, runner in runners.items() if runner is not None}


def pathways_of(group: Group) -> dict[str, Any]:
    """The pathways of synapses, by name. Other groups have none."""
    return {pathway.objname: pathway for pathway in vars(group).get("_pathways", ())}


def equations_of(group: Group) -> dict[str, tuple[str, str | None, list[str]]]:
    """The model that a group was given: each variable's left side, right side and flags."""
    own = vars(group)
    if isinstance(rates := own.get("_rates"), str):  # of a PoissonGroup
        is_random = get_identifiers(rates) & {"rand", "randn", "poisson"}
        return {"rates": ("rates", rates, ["constant over dt"] if is_random else [])}
    model: dict[str, Any] = {"rates": ("rates", None, [])} if rates is not None else {}
    for part in (own.get("user_equations", own.get("equations")), own.get("event_driven")):
        for name, line in (part or {}).items():
            left = f"d{name}/dt" if name in part.diff_eq_names else name
            model[name] = left, line.expr and line.expr.code, line.flags
    if isinstance(group, Synapses):  # they keep their model only in pieces
        for name, updater in group.summed_updaters.items():
            model[name] = name, updater.expression.code, ["summed"]
        if updater := group.subexpression_updater:
            for name, right in (line.split(" = ", 1) for line in updater.abstract_code.split("\n")):
                model[name] = name, right, [*model[name][2], "constant over dt"]
    return model


def refractory_of(group: Group) -> Any:
    """The refractory time or text of a group, or None."""
    refractory = vars(group).get("_refractory", False)
    return None if refractory is False else refractory


def is_connected(synapses: Synapses) -> bool:
    """Whether `connect` was called, or a restored state brought synapses."""
    return bool(synapses._connect_called or len(synapses))


def ends_of(synapses: Synapses) -> list[np.ndarray]:
    """Each synapse's two cells, counted in their whole groups."""
    return [synapses.variables[f"_synaptic_{side}"].get_value() for side in ("pre", "post")]


def queued_events(pathway: Any) -> tuple[np.ndarray, np.ndarray]:
    """The events in a pathway's queue: the steps that each has yet to wait, and its synapse."""
    state: Any = pathway.queue._full_state() if pathway.queue else (0, [[]])
    offset, ring = state
    slots = [np.asarray(slot, np.int64) for slot in ring[offset:] + ring[:offset]]
    return np.repeat(np.arange(len(slots)), list(map(len, slots))), np.concatenate(slots)


def check_group(group: Group) -> None:
    """Check the equations of a group whose namespace is complete, as a run would."""
    if equations := vars(group).get("equations"):
        equations.check_units(group, run_namespace={})
        check_subexpressions(group, equations, {})
    if event_driven := vars(group).get("event_driven"):
        event_driven.check_units(group, run_namespace={})


def check_runner(runner: Any) -> None:
    """Check a piece of code as a run would, but compile nothing."""
    runner.update_abstract_code(run_namespace={})
    code, own = runner.abstract_code, vars(runner).get("variables", {})
    if runner.check_units and code.strip():
        _, known, unknown = analyse_identifiers(code, {**runner.group.variables, **own}, True)
        variables = runner.group.resolve_all(known | unknown, {}, set(), own)
        if runner.template == "summed_variable":
            code = code.replace("_synaptic_var", runner.target_varname)
            variables[runner.target_varname] = runner.target_var
        check_units_statements(code, variables)


def replace_variables(owners: Iterable[Any], old: Variable, new: Variable) -> None:
    """Let every name that stands for `old` in these objects stand for `new`."""
    for variables in (owner.variables for owner in owners if "variables" in vars(owner)):
        variables._variables.update({name: new for name in variables if variables[name] is old})


def rename(part: BrianObject, name: str) -> None:
    """Give a runner another name, before its code is made."""
    part._name = name


def queue_synapses(pathway: Any, ticks: np.ndarray, synapses: np.ndarray) -> None:
    """Fill the queue of a new `pathway`, so that `synapses` run after that many `ticks`."""
    device = get_device()
    if isinstance(device, CPPStandaloneDevice):  # its queue moves on before the first delivery
        rows = np.column_stack([ticks + 1, synapses]).astype(np.int32)
        pairs = f"brian::{device.static_array(f'{pathway.name}_in_flight', rows.ravel())}"
        code = f"""for (int k = 0; k < {rows.size}; k += 2) {{
            brian::{pathway.name}.queue[0]->ensure_delay({pairs}[k]);
            brian::{pathway.name}.queue[0]->queue[{pairs}[k]].push_back({pairs}[k + 1]);
        }}"""
        device.insert_code("main", code)
    else:
        slots = [synapses[ticks == tick].tolist() for tick in range(ticks.max() + 1)]
        pathway.queue._restore_from_full_state((0, slots))


@contextmanager
def methods_unreported() -> Iterator[None]:
    """Keep Brian from saying which method it chose, for groups whose names the user never sees."""
    logger = logging.getLogger("brian2.stateupdaters.base")
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        logger.setLevel(level)


def mark_as_run(objects: Iterable[BrianObject]) -> None:
    """Keep Brian from warning that these objects were never part of a network."""
    for part in objects:
        part._network = "none"


def excuse_from_running(objects: Iterable[BrianObject]) -> None:
    """Drop that warning for a user's objects, which stay as they are and may still be run."""
    _EXCUSED.update((f"The object {part.name!r}", part._creation_stack) for part in objects)
    logging.getLogger("brian2.core.base.unused_brian_object").addFilter(_is_not_excused)


def _is_not_excused(record: logging.LogRecord) -> bool:
    text = str(record.msg)
    return not any(text.startswith(name) and text.endswith(place) for name, place in [*_EXCUSED])


def living_networks() -> list[Network]:
    """Every network that still exists, the one behind `run` included."""
    networks = [reference() for reference in list(Network.__instances__())]
    return [network for network in networks if network is not None]


def was_in_a_network(part: BrianObject) -> bool:
    """Whether `part` was simulated in any network."""
    return part._network is not None


def has_run(network: Network, part: BrianObject) -> bool:
    """Whether `part` was simulated in `network`."""
    return bool(part._network == network.id)


def has_moved(network: Network, clock: Clock) -> bool:
    """Whether `clock` was among those of the latest run of `network`."""
    return any(other is clock for other in getattr(network, "_clocks", ()))


def cpp_name(clock: Clock) -> str:
    """The name of `clock` in generated code, where ``clock`` itself is taken."""
    return "_clock" if clock.name == "clock" else clock.name


def make_active(device: Device, undo: ExitStack) -> None:
    """Switch devices until `undo` closes.

    `set_device` and `reset_device` would write to the caller's clock and to its queue of code.
    """
    devices: Any = importlib.import_module("brian2.devices.device")
    undo.callback(setattr, Network, "_globally_running", Network._globally_running)
    undo.callback(setattr, devices, "active_device", devices.active_device)
    devices.active_device = device


def forget_cuda_detection(undo: ExitStack) -> None:
    """Make brian2cuda read the toolkit and the GPU from its preferences, until `undo` closes."""
    from brian2cuda.utils import gputools

    undo.callback(gputools.restore_cuda_installation, dict(gputools._cuda_installation))
    undo.callback(gputools.restore_gpu_selection, dict(gputools._gpu_selection))
    gputools.reset_cuda_installation()
    gputools.reset_gpu_selection()
