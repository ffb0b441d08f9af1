"""A program as C: its statements here, and its loops in step.c.jinja."""

import ast
import re
from collections import Counter
from functools import reduce
from typing import Any

import jinja2
import numpy as np

from ...brian_internals import NodeRenderer
from ...spiking.circuit import Circuit
from ...spiking.neuron import SPIKE_OFFSET
from ..fused.layout import Layout
from ..fused.printer import MOST_FACTORS
from ..statements.program import OWN, RANDOM_FUNCTIONS, SHARED, Access, Program, Task, array_name
from .tidying import tidied

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("brian_tdsrc.engines", ""), undefined=jinja2.StrictUndefined
)
_RENAMED = {"abs": "fabs", "int": "trunc", "clip": "brian_clip"}
_RENAMED |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")}
_OUR_OWN = ("exprel", "sign", "timestep")  # in functions.c.jinja
_CLOCK = re.compile(r"\b(t|step)_\d+\b")


def printed(
    template: str, circuit: Circuit, program: Program, layout: Layout, single: bool, **more: Any
) -> str:
    """The text of a template that imports step.c.jinja, less all that it does not use."""
    offsets = {k: array_name(k, SPIKE_OFFSET) for k in range(len(circuit.populations))}
    precise = precise_arrays(program)
    text = _TEMPLATES.get_template(template).render(
        circuit=circuit,
        program=program,
        forms=layout.forms,
        offsets={k: name for k, name in offsets.items() if name in layout.homes},
        lines=lambda task, tag: Lines(program, task, tag, precise, single),
        array_name=array_name,
        f="f" * single,
        **more,
    )
    return tidied(text)


def precise_arrays(program: Program) -> set[str]:
    """The arrays that stay in double precision. Most hold times, which grow without end."""
    times = {
        task.writes[local].array
        for task in program.tasks
        for local, value in task.once + task.each
        if local in task.writes and _CLOCK.search(value)
    }
    tables = {name for name, a in program.arrays.items() if a.kind in ("timed", "binomial", "dt")}
    return {*times, *tables, "dt"}


def literal(value: float, single: bool) -> str:
    """A number as C spells it."""
    with np.errstate(over="ignore"):
        number = np.float32(value) if single else float(value)
    if np.isfinite(number):
        return str(number) + "f" * single
    return str(number).replace("inf", "INFINITY").replace("nan", "NAN")


class Lines(NodeRenderer):
    """A task's statements for the element ``own``. Each value gets a new name, ending in `tag`.

    Attributes
    ----------
    once, each : str
        The lines before the loop and inside it, with their loads and stores.
    result : str
        The name of the task's result.
    """

    def __init__(
        self, program: Program, task: Task, tag: str, precise: set[str], single: bool
    ) -> None:
        self.program, self.task, self.tag, self.single = program, task, tag, single
        self.names: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.precise = set(precise)  # and from here on, the values worked out from those or a clock
        shared = [local for local, access in task.reads.items() if access.place == SHARED]
        self.element = "0"
        self.once = self._block(shared, task.once)
        self.element = "own"
        fresh = [local for local in task.reads if local not in shared or local in task.writes]
        self.each = self._block(fresh, task.each)
        for local, access in task.increments.items():
            self.each += f"\nADD({self._item(access)}, {self.names[local]});"
        self.result = self.names.get("result", "")

    def _block(self, reads: list[str], statements: list[tuple[str, str]]) -> str:
        lines = [self._named(local, self._item(self.task.reads[local])) for local in reads]
        lines += [self._named(name, self.render_expr(value)) for name, value in statements]
        for local in sorted(self.task.writes.keys() & {name for name, _ in statements}):
            lines.append(f"{self._item(self.task.writes[local])} = {self.names[local]};")
        return "\n".join(lines)

    def _named(self, name: str, value: str) -> str:
        self.counts[name] += 1
        self.names[name] = new = f"{name}_{self.tag}_{self.counts[name]}"
        if is_precise := self._is_precise(value):
            self.precise.add(new)
        return f"const {'double' if is_precise else 'real'} {new} = {value};"

    def _is_precise(self, code: str) -> bool:
        return bool(_CLOCK.search(code) or self.precise.intersection(re.findall(r"\w+", code)))

    def _item(self, access: Access) -> str:
        array, place = access
        if place in (OWN, SHARED):
            return f"{array}[{'own' if place == OWN else 0}]"
        via = self.task.reads[place]
        if self.program.arrays[via.array].kind == "places" and via.place == OWN:
            return f"{array}[{self._item(via)}]"
        size = f"size{self.program.arrays[array].group}"  # a variable may hold anything
        return f"{array}[brian_bounded({self.names[place]}, {size})]"

    def _call(self, name: str, arguments: list[Any]) -> str:
        """Call a function in the precision of its arguments."""
        code = ", ".join(map(self.render_node, arguments))
        return f"{name}{'f' * (self.single and not self._is_precise(code))}({code})"

    def _holds(self, node: ast.expr) -> str:
        if isinstance(node, ast.Compare):
            return super().render_Compare(node)
        return f"{self.render_element_parentheses(node)} != 0"

    def render_Name(self, node: ast.Name) -> str:
        return self.names.get(node.id, node.id)

    def render_Constant(self, node: Any) -> str:
        return literal(node.value, self.single)

    def render_Call(self, node: Any) -> str:
        name, arguments = node.func.id, ", ".join(map(self.render_node, node.args))
        kind = self.program.arrays[name].kind if name in self.program.arrays else None
        if kind == "timed":
            return f"brian_value_at({name}, {arguments}{', 0' * (len(node.args) == 1)})"
        if kind == "binomial" or name in RANDOM_FUNCTIONS:
            draw = f"brian_mixed(seed, timestep), {node.args[0].value}, {self.element}"
            if kind == "binomial":
                return f"brian_binomial({name}, {draw})"
            mean = f"{self.render_node(node.args[-1])}, " * (name == "poisson")
            return f"(real)brian_{name}({mean}{draw})"
        if name in _OUR_OWN:
            return f"brian_{name}({arguments})"
        return self._call(_RENAMED.get(name, name), node.args)

    def render_BinOp(self, node: ast.BinOp) -> str:
        name, exponent = type(node.op).__name__, getattr(node.right, "value", 0)
        if name == "Pow" and exponent in range(1, MOST_FACTORS + 1):
            return " * ".join([self.render_element_parentheses(node.left)] * int(exponent))
        if name == "Pow":
            return self._call("pow", [node.left, node.right])
        if name in ("Mod", "FloorDiv"):
            operands = ", ".join(map(self.render_node, [node.left, node.right]))
            return f"brian_{name.lower()}({operands})"
        return super().render_BinOp(node)

    def render_Compare(self, node: ast.Compare) -> str:
        return f"(real)({self._holds(node)})"

    def render_UnaryOp(self, node: ast.UnaryOp) -> str:
        if isinstance(node.op, ast.Not):
            return f"(real)!({self._holds(node.operand)})"
        return super().render_UnaryOp(node)

    def render_BoolOp(self, node: ast.BoolOp) -> str:
        def joined(left: ast.expr, right: ast.expr) -> ast.expr:
            if isinstance(node.op, ast.And):
                return ast.IfExp(left, right, ast.Constant(0))
            return ast.IfExp(left, ast.Constant(1), right)

        return self.render_node(reduce(joined, node.values))

    def render_IfExp(self, node: ast.IfExp) -> str:
        body, other = map(self.render_element_parentheses, [node.body, node.orelse])
        return f"{self._holds(node.test)} ? {body} : {other}"
