"""From a circuit to its `Program`, by way of the statements that Brian makes of its equations."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import brian2
import numpy as np
from brian2 import DEFAULT_FUNCTIONS, Network

from ...brian_internals import (
    analyse_identifiers,
    check_units_statements,
    make_statements,
    mark_as_run,
    methods_unreported,
)
from ...objects.assembly import Assembly
from ...spiking.circuit import Binomial, Circuit, Model, Population, Projection, Span, TimedValues
from ...time_grid import grid_position
from ..brian.devices import private_device
from .invariants import simplified
from .program import OWN, RANDOM_FUNCTIONS, SHARED, Access, Array, NotFusable, Program, Task
from .program import array_name as key

_CASTS = {"b": "({}) != 0", "i": "int({})", "u": "int({})"}
_OWN_INDICES = ("_idx", "_sub_idx")  # a subgroup's code runs on a part of its whole group

Observed = Sequence[tuple[int, str]]  # each the number of a group, and a name in it


@methods_unreported()
def translate(circuit: Circuit, observed: Observed = ()) -> Program:
    """Check the circuit as Brian would, and return its statements."""
    with private_device("runtime", circuit.dt) as device:
        assembly = Assembly(replace(circuit, first_step=0), "circuit", device.defaultclock).make()
        ordered = Network(assembly.objects).sorted_objects
        mark_as_run(ordered)
        translator = _Translator(assembly)
        labels = {runner.name: label for label, runner in assembly.runners.items() if runner.active}
        steps = [(translator.tasks(*labels[o.name]), o.when) for o in ordered if o.name in labels]
        outputs = [(o.cells.population, o.variable) for o in circuit.outputs if o.variable]
        observers = {pair: translator.observer(*pair) for pair in [*outputs, *observed]}
        integrated = {
            key(k, name): name in slope.identifiers
            for k, group in enumerate(assembly.groups)
            if hasattr(group, "equations")
            for name, slope in group.equations.get_substituted_expressions()
        }
    tasks = [task for some, _ in steps for task in some]
    targets = [access for task in tasks for access in [*task.writes.values(), task.target]]
    changing = {access.array for access in targets if access}
    if drive := circuit.drive:
        changing.add(translator.variable(drive.cells.population, drive.variable))
    program = Program(
        arrays=translator.arrays,
        state=[*sorted(changing & integrated.keys()), *sorted(changing - integrated.keys())],
        n_integrated=len(changing & integrated.keys()),
        tasks=tasks,
        first_seen=sum(len(some) for some, when in steps if when == "before_start"),
        observers=observers,
        clocks=sorted(assembly.clocks),
        n_draws=next(translator.draws),
        contacted=circuit.contacted,
    )
    return simplified(program, {name for name, leaks in integrated.items() if leaks})


def structure(circuit: Circuit) -> str:
    """All that shapes the program, which sizes, wiring and values do not."""

    def part(span: Span) -> tuple[int, bool, bool]:
        return span.population, span.start > 0, span.size < circuit.groups[span.population].size

    def model(k: int, group: Population | Projection) -> list[Any]:
        step = group.every * circuit.dt
        facts = [group.equations, group.method, group.method_options, group.every, group.slots]
        facts += [(name, _kind(value, step)) for name, value in sorted(group.constants.items())]
        facts += [(o.code, o.every, o.cells and part(Span(k, *o.cells))) for o in group.operations]
        for name, (other, variable, places) in group.links.items():
            single = circuit.populations[other].size == 1, group.size == 1
            facts += [name, other, variable, single, isinstance(places, np.ndarray) or places]
        if isinstance(group, Population):
            return [*facts, group.events, group.resets, group.refractory, group.spikes is None]
        pathways = [(name, p.code, p.side, p.event) for name, p in group.pathways.items()]
        return [*facts, part(group.source), part(group.target), pathways]

    ends = [end for end in (circuit.drive, *circuit.outputs) if end]
    ports = [(type(end).__name__, end.cells.population, end.variable) for end in ends]
    return repr([brian2.__version__, ports, *(model(*pair) for pair in enumerate(circuit.groups))])


def _kind(constant: Any, step: float) -> tuple[Any, ...]:
    """All that Brian looks at in a constant. It simplifies ``k // 1`` if `k` is an integer."""
    if isinstance(constant, TimedValues):
        holds_for_a_step = grid_position(constant.dt, step) % 1 == 0
        return np.ndim(constant.values), holds_for_a_step, brian2.get_dimensions(constant.values)
    if isinstance(constant, Binomial) or callable(constant):
        return (type(constant).__name__,)
    return np.asarray(constant).dtype.kind, brian2.get_dimensions(constant)


class _Translator:
    """Turns Brian's runners into tasks, and collects the arrays that they name."""

    def __init__(self, assembly: Assembly) -> None:
        self.assembly, self.models = assembly, assembly.circuit.groups
        self.arrays: dict[str, Array] = {}
        self.draws = count()
        self.numbers = {group.name: k for k, group in enumerate(assembly.groups)}
        self.times = {
            id(clock.variables[name]): (name, every)
            for every, clock in assembly.clocks.items()
            for name in ("t", "timestep", "dt")
        }
        self.parts = {}  # each subgroup's group, and what it is to that group
        for (k, label), runner in assembly.runners.items():
            self.parts[runner.group.name] = k, label
        for k, group in enumerate(assembly.groups):
            if isinstance(self.models[k], Projection):
                self.parts |= {group.source.name: (k, "pre"), group.target.name: (k, "post")}
            if hasattr(group, "equations"):
                group.equations.check_units(group, run_namespace={})

    def array(self, group: int, kind: str, name: str, shared: bool) -> str:
        label = key(group, name if kind == "variable" else f"_{kind}_{name.replace(' ', '_')}")
        self.arrays[label] = Array(group, kind, name, shared)
        return label

    def variable(self, group: int, name: str) -> str:
        """The array behind a stored variable, which may be linked to another group's."""
        variable = self.assembly.groups[group].variables[name]
        return self.array(
            self.numbers[variable.owner.name], "variable", variable.name, variable.scalar
        )

    def tasks(self, k: int, label: str) -> list[Task]:
        runner, model = self.assembly.runners[k, label], self.models[k]
        kind, _, name = label.partition(" ")
        every = round(runner.clock.dt_ / self.assembly.circuit.dt)
        if isinstance(model, Population) and model.spikes is not None:
            return [Task("play", k, label, every, {}, [], [], {}, event=(k, name))]
        runner.update_abstract_code(run_namespace={})
        block = _Block(self, k, runner.group, runner, label)
        task = block.task(runner.abstract_code, every)
        if isinstance(model, Projection) and kind == "pathway":
            pathway = model.pathways[name]
            event = model.span(pathway.side).population, pathway.event
            return [task._replace(kind=kind, label=name, event=event, side=pathway.side)]
        if kind == "sum":
            target, side = block.reads[block.access(name)], name.rpartition("_")[2]
            return [task._replace(kind=kind, target=target, side=side, reads=block.reads)]
        if kind not in ("threshold", "reset"):
            return [task] if task.once or task.each else []
        tasks = [task._replace(kind=kind, event=(k, name))]
        if label == "threshold spike" and getattr(model, "refractory", None):
            # Brian leaves this to each device.
            block = _Block(self, k, runner.group, None, label)
            pause = block.task("lastspike = t\nnot_refractory = False", every)
            tasks.append(pause._replace(kind="reset", event=(k, name)))
        return tasks

    def observer(self, k: int, name: str) -> Task:
        return _Block(self, k, self.assembly.groups[k], None, name).task(f"_cond = {name}", 1)


class _Block(ast.NodeTransformer):
    """One runner's code, in which each of Brian's names is replaced by what it stands for."""

    def __init__(self, translator: _Translator, k: int, group: Any, runner: Any, label: str):
        self.translator, self.k, self.group, self.label = translator, k, group, label
        self.model: Model = translator.models[k]
        self.runner, self.extra = runner, getattr(runner, "variables", None)
        self.indices = group.variables.indices.copy()
        self.indices.update(getattr(self.extra, "indices", {}))
        self.known = dict(group.variables) | dict(self.extra or {})
        self.reads: dict[str, Access] = {}

    def task(self, code: str, every: int) -> Task:
        _, used, unknown = analyse_identifiers(code, self.known, recursive=True)
        self.variables = self.group.resolve_all(
            used | unknown, {}, user_identifiers=set(), additional_variables=self.extra
        )
        if getattr(self.runner, "check_units", False):
            check_units_statements(code, self.variables)
        writes: dict[str, Access] = {}
        once, each = (
            [self._assignment(statement, writes) for statement in statements]
            for statements in make_statements(code, self.variables, np.float64, optimise=True)
        )
        return Task("each", self.k, self.label, every, self.reads, once, each, writes)

    def _assignment(self, statement: Any, writes: dict[str, Access]) -> tuple[str, str]:
        name, value = statement.var, statement.expr
        if statement.inplace:
            value = f"{name} {statement.op[:-1]} ({value})"
        value = ast.unparse(self.visit(ast.parse(value.strip(), mode="eval")))
        local, variable = self._spelling(name), self.variables.get(name)
        if local not in self.reads:
            return local, value
        writes[local] = self.reads[local]
        value = _CASTS.get(np.dtype(variable.dtype).kind, "{}").format(value)
        guard = getattr(variable, "conditional_write", None)
        if guard and not getattr(self.runner, "override_conditional_write", None):
            array = self.translator.variable(self.translator.numbers[guard.owner.name], guard.name)
            value = f"({value}) if {self._read(array, writes[local].place)} else {local}"
        return local, value

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.parse(self._spelling(node.id), mode="eval").body

    def visit_Call(self, node: Any) -> ast.expr:
        name, constant = node.func.id, self.model.constants.get(node.func.id)
        node.args = [self.visit(argument) for argument in node.args]
        if isinstance(constant, TimedValues | Binomial):
            kind = "timed" if isinstance(constant, TimedValues) else "binomial"
            node.func.id = self.translator.array(self.k, kind, name, True)
        elif self.variables.get(name) is not DEFAULT_FUNCTIONS.get(name):
            raise NotFusable(f"the function {name}()")
        if name in RANDOM_FUNCTIONS or isinstance(constant, Binomial):
            node.args.insert(0, ast.Constant(next(self.translator.draws)))
        return node

    def _spelling(self, name: str) -> str:
        variable = self.variables.get(name)
        if name in ("_cond", "_synaptic_var"):
            return "result"
        if variable is None or hasattr(variable, "expr") or _is_temporary(variable):
            return f"the_{name}"
        if name in self.known:
            return self.access(name)
        if name in self.model.constants:
            return self._read(self.translator.array(self.k, "constant", name, True), SHARED)
        value = float(variable.get_value())  # a unit, or a constant such as pi
        return "1e999" if np.isinf(value) else repr(value)

    def access(self, name: str) -> str:
        """The name by which the task reads one of Brian's variables."""
        translator, variable, index = self.translator, self.known[name], self.indices[name]
        if time := translator.times.get(id(variable)):
            what, every = time
            if what != "dt":
                return f"{'t' if what == 't' else 'step'}_{every}"
            return self._read(translator.array(0, "dt", str(every), True), SHARED)
        owner, own_name = variable.owner.name, variable.name
        if owner not in translator.numbers:
            k, role = translator.parts[owner]
            array = translator.array(k, "size" if own_name == "N" else "start", role, True)
        elif pathway := self._delayed_pathway(k := translator.numbers[owner], own_name):
            array = translator.array(k, "delay", pathway, False)
            index = "_idx" if k == self.k else index  # Brian takes that of contacted synapses
        else:
            kind = "places" if variable.read_only else "variable"
            array = translator.array(k, kind, own_name, variable.scalar)
        if variable.scalar or index == "0":
            return self._read(array, SHARED)
        return self._read(array, OWN if index in _OWN_INDICES else self.access(index))

    def _delayed_pathway(self, k: int, name: str) -> str | None:
        """The pathway of group `k` whose delays have this name, which says so from Brian 2.11."""
        if name == "delay" and self.label.startswith("pathway"):
            return self.label.split()[1]
        pathways = getattr(self.translator.models[k], "pathways", ())
        return next((pathway for pathway in pathways if name == f"_{pathway}_delay"), None)

    def _read(self, array: str, place: str) -> str:
        local = f"{array}_at_{place}"
        self.reads[local] = Access(array, place)
        return local


def _is_temporary(variable: Any) -> bool:
    return type(variable).__name__ == "AuxiliaryVariable"
