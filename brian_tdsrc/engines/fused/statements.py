"""From a neuron model to lines of Python, by way of the statements that Brian makes from it."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from brian2 import DEFAULT_FUNCTIONS, NeuronGroup, TimedArray

from ...brian_internals import (
    NodeRenderer,
    analyse_identifiers,
    check_units_statements,
    get_identifiers,
    make_statements,
    mark_as_run,
)
from ...spiking.neuron import SPIKE_OFFSET, NeuronModel
from ..brian.devices import private_device
from .functions import SPELLINGS

_KERNEL_NAMES = {
    "t": "t",
    "t_in_timesteps": "timestep",
    "dt": "dt",
    "i": "index",
    "N": "float64(n_cells)",
}
_ROUNDINGS = {"b": "{} != 0", "i": "lanes.trunc({})", "f": "{}"}
_MOST_FACTORS = 8  # of a whole power that is multiplied out


class NotFusable(NotImplementedError):
    """The model holds something that only Brian's own devices can run."""

    def __init__(self, construct: str) -> None:
        super().__init__(
            f"engine='fused' cannot run {construct}. Use engine='runtime' or 'cpp_standalone'."
        )


@dataclass
class Block:
    """One of Brian's code blocks. In its lines a model's name ``x`` is spelled ``model_x``."""

    once: list[str]  # the same for all cells
    each: list[str]
    reads: set[str]
    writes: set[str]


@dataclass
class Program:
    """What a kernel needs to know of a neuron model."""

    # The per-neuron arrays, each with the way to round a float to its type. Those that
    # differential equations change come first.
    variables: dict[str, str]
    n_integrated: int
    constants: list[str]  # a TimedArray's constant says where its values lie
    n_random: int  # numbers drawn for each cell in a step
    update: Block
    threshold: Block
    reset: Block
    observe: Block  # sets observe_value_0, observe_value_1... to the subexpressions to record


def translate(neuron: NeuronModel, n_neurons: int, observed: Sequence[str] = ()) -> Program:
    """Check the model as Brian would, and return its statements."""
    with private_device("runtime", dt=1e-3):
        group = NeuronGroup(n_neurons, **neuron.group_arguments())
        mark_as_run([group, *group.contained_objects])
        _check_flags(neuron, group)
        group.equations.check_units(group, run_namespace={})
        translator = _Translator(neuron, group)
        blocks = []
        for label, runner in [
            ("update", group.state_updater),
            ("threshold", group.thresholder["spike"]),
            ("reset", group.resetter["spike"]),
        ]:
            runner.update_abstract_code(run_namespace={})
            blocks.append(translator.block(label, runner.abstract_code))
        code = "\n".join(f"_value_{k} = {name}" for k, name in enumerate(observed))
        blocks.append(translator.block("observe", code))
    program = Program(
        translator.variables,
        len(group.equations.diff_eq_names),
        translator.constants,
        next(translator.draws),
        *blocks,
    )
    if neuron.refractory is not False:  # Brian leaves this to each device
        program.reset.each[:0] = ["model_lastspike = t", "model_not_refractory = 0.0"]
        program.reset.writes |= {"lastspike", "not_refractory"}
    if neuron.times_its_spikes:
        program.reset.reads.add(SPIKE_OFFSET)
    return program


def _check_flags(neuron: NeuronModel, group: NeuronGroup) -> None:
    if group.subexpression_updater is not None:
        raise NotFusable("a subexpression flagged (constant over dt)")
    for name, equation in group.user_equations.items():
        receives_spikes = name in (neuron.synapse_variable, neuron.inhibitory_variable)
        for flag in equation.flags:
            if flag in ("shared", "linked") or (receives_spikes and flag == "unless refractory"):
                raise NotFusable(f"the flag ({flag}) on {name}")


class _Translator:
    def __init__(self, neuron: NeuronModel, group: NeuronGroup) -> None:
        self.group = group
        self.draws = count()
        held = set(group.equations.parameter_names)
        if neuron.refractory is not False:
            held |= {"lastspike", "not_refractory"}
        stored = [*sorted(group.equations.diff_eq_names), *sorted(held)]
        self.variables = {
            name: _ROUNDINGS[np.dtype(group.variables[name].dtype).kind] for name in stored
        }
        self.constants = sorted(
            name
            for name, value in group.namespace.items()
            if isinstance(value, TimedArray) or not callable(value)
        )

    def block(self, label: str, code: str) -> Block:
        group = self.group
        _, known, unknown = analyse_identifiers(code, group.variables, recursive=True)
        variables = group.resolve_all(known | unknown, {}, user_identifiers=set())
        if label in ("threshold", "reset"):
            check_units_statements(code, variables)
        once, each = make_statements(code, variables, np.float64, optimise=True)
        block, speller = Block([], [], set(), set()), _Speller(label, variables, self)
        for statements, lines in [(once, block.once), (each, block.each)]:
            for statement in statements:
                name, value = statement.var, statement.expr
                if statement.inplace:
                    value = f"{name} {statement.op[:-1]} ({value})"
                if label == "update" and getattr(variables.get(name), "conditional_write", None):
                    value = f"({value}) if not_refractory else {name}"
                block.reads |= get_identifiers(value) & self.variables.keys()
                block.writes |= {name} & self.variables.keys()
                lines.append(f"{speller.render_expr(name)} = {speller.render_expr(value)}")
        return block


class _Speller(NodeRenderer):
    """Writes an expression with no branch, since lanes cannot part ways."""

    def __init__(self, label: str, variables: dict[str, Any], translator: _Translator) -> None:
        self.label, self.variables, self.draws = label, variables, translator.draws
        self.own_names = {*translator.constants, *translator.group.variables}

    def render_Name(self, node: ast.Name) -> str:
        name, variable = node.id, self.variables.get(node.id)
        if name.startswith("_"):  # Brian reuses its temporary names in each block
            return self.label + name
        if name in _KERNEL_NAMES:
            return _KERNEL_NAMES[name]
        if variable is None or name in self.own_names:
            return f"model_{name}"
        value = float(variable.get_value())  # a unit, or a constant such as pi
        return "np.inf" if np.isinf(value) else repr(value)

    def render_Call(self, node: Any) -> str:
        name, arguments = node.func.id, map(self.render_node, node.args)
        if isinstance(self.variables.get(name), TimedArray):
            return f"value_at(cells.timed_arrays, model_{name}, {', '.join(arguments)})"
        if self.variables.get(name) is not DEFAULT_FUNCTIONS.get(name) or name not in SPELLINGS:
            raise NotFusable(f"the function {name}()")
        if name in ("rand", "randn"):
            return SPELLINGS[name].format(f"noise_{next(self.draws)}")
        return SPELLINGS[name].format(", ".join(arguments))

    def render_BinOp(self, node: ast.BinOp) -> str:
        name, exponent = type(node.op).__name__, getattr(node.right, "value", 0)
        if name == "Pow" and exponent in range(1, _MOST_FACTORS + 1):
            return " * ".join([self.render_element_parentheses(node.left)] * int(exponent))
        if name in SPELLINGS:
            return SPELLINGS[name].format(", ".join(map(self.render_node, [node.left, node.right])))
        return super().render_BinOp(node)

    def render_UnaryOp(self, node: ast.UnaryOp) -> str:
        forms = {ast.Not: "where({}, 0.0, 1.0)", ast.USub: "-{}", ast.UAdd: "{}"}
        return forms[type(node.op)].format(self.render_element_parentheses(node.operand))

    def render_BoolOp(self, node: ast.BoolOp) -> str:
        form = "where({}, {}, 0.0)" if isinstance(node.op, ast.And) else "where({}, 1.0, {})"
        return reduce(form.format, map(self.render_node, node.values))

    def render_IfExp(self, node: ast.IfExp) -> str:
        return f"where({', '.join(map(self.render_node, [node.test, node.body, node.orelse]))})"
