"""A program as the source of a kernel: its statements here, and its loops in the template."""

import ast
import re
from collections import Counter
from functools import reduce
from typing import Any

import jinja2

from ...brian_internals import NodeRenderer
from ...spiking.circuit import Circuit, Projection
from ...spiking.neuron import SPIKE_OFFSET
from ..statements.program import OWN, RANDOM_FUNCTIONS, SHARED, Access, Program, Task, array_name
from . import sharing
from .functions import SPELLINGS
from .layout import POOLS, Layout

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, ""),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    extensions=["jinja2.ext.do"],
)
MOST_FACTORS = 8  # of a whole power that is multiplied out

# How a loop reads and writes its own elements, and how it numbers them. It takes one element, or
# lanes of neighbours from `own` on, or lanes of the cells that are listed from `own` on.
_MODES = {
    "single": ("float64({0}[{own}])", "{0}[{own}] = {1}", "float64({own})"),
    "range": ("load({0}, {own})", "store({0}, {own}, {1})", "numbered({own})"),
    "list": (
        "gather({0}, {list}, {own})",
        "scatter({0}, {list}, {own}, {1})",
        "load({list}, {own})",
    ),
}


def kernel_source(circuit: Circuit, program: Program, layout: Layout, is_shared: bool) -> str:
    """Uses only the structure of `circuit`, and the forms and the names of `layout`."""
    template = _TEMPLATES.get_template("spiking_kernel.py.jinja")
    offsets = {k: array_name(k, SPIKE_OFFSET) for k in range(len(circuit.populations))}
    targets = {
        k: g.target.population for k, g in enumerate(circuit.groups) if isinstance(g, Projection)
    }

    def named_in(source: str) -> dict[str, str | None]:
        used = set(re.findall(r"\w+", source))
        return {name: layout.homes[name] for name in sorted(used & layout.homes.keys())}

    source = template.render(
        circuit=circuit,
        program=program,
        forms=layout.forms,
        is_shared=is_shared,
        fresh=[],
        pools={pool: kind.__name__ for pool, kind in POOLS.items()},
        targets=targets,
        by_target=targets.keys() - program.contacted,
        offsets={k: name for k, name in offsets.items() if name in layout.homes},
        meetings=sharing.team_meetings(program),
        is_solitary=lambda task: sharing.is_solitary(task, program),
        any_solitary=any(sharing.is_solitary(task, program) for task in program.tasks),
        suits_lanes=lambda task: sharing.suits_lanes(task, program),
        lines=lambda task, *options: Lines(program, task, *options),
        array_name=array_name,
        named_in=named_in,
    )
    return re.sub(r"\n\s*\n(?= )", "\n", source)


class Lines(NodeRenderer):
    """A task's statements, written with no branch, since lanes cannot part ways.

    Each value gets a new name, which spares Numba much of its time to compile.

    Attributes
    ----------
    once, each : str
        The lines before the loop and inside it, with their loads and stores.
    result : str
        The name of the task's result.
    """

    def __init__(
        self, program: Program, task: Task, tag: str, mode: str, cells: str = "", mask: str = ""
    ) -> None:
        self.program, self.task, self.tag, self.mode, self.mask = program, task, tag, mode, mask
        self.load, self.store, self.number = (
            form.format("{0}", "{1}", own=f"own{tag}", list=cells) for form in _MODES[mode]
        )
        self.names: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        shared = [local for local, access in task.reads.items() if access.place == SHARED]
        self.element = "0.0"
        self.once = self._block(shared, task.once)
        self.element = self.number
        fresh = [
            n for n in task.reads if n not in shared or (mode == "single" and n in task.writes)
        ]
        self.each = self._block(fresh, task.each)
        for local, access in task.increments.items():
            amount = self.names[local]
            masked = f"where(real{tag}, {amount}, 0.0)"
            self.each += "\n" + (
                f"{access.array}[{self.place(access)}] += {amount}"
                if mode == "single"
                else f"scatter_add({access.array}, reached, own{tag}, {masked})"
            )
        self.result = self.names.get("result", "")

    @property
    def own_arrays(self) -> list[str]:
        """The arrays of values that the task reads for its own elements."""
        arrays = {array for array, place in self.task.reads.values() if place == OWN}
        return sorted(array for array in arrays if self.program.arrays[array].kind != "places")

    def place(self, access: Access) -> str:
        """Code for the index of a single element."""
        if access.place in (OWN, SHARED):
            return f"own{self.tag}" if access.place == OWN else "0"
        via, at = self.task.reads[access.place]
        if self.program.arrays[via].kind == "places" and at == OWN:
            return f"U({via}[own{self.tag}])"
        return f"U({self._bounded(access)})"

    def _block(self, reads: list[str], statements: list[tuple[str, str]]) -> str:
        lines = [self._named(local, self._read(self.task.reads[local])) for local in reads]
        before = dict(self.names)
        lines += [self._named(name, self.render_expr(value)) for name, value in statements]
        for local in sorted(self.task.writes.keys() & {name for name, _ in statements}):
            access, value = self.task.writes[local], self.names[local]
            if access.place != OWN:
                lines.append(f"{access.array}[{self.place(access)}] = {value}")
                continue
            value = f"where({self.mask}, {value}, {before[local]})" if self.mask else value
            lines.append(self.store.format(access.array, value))
        return "\n".join(lines)

    def _named(self, name: str, value: str) -> str:
        self.counts[name] += 1
        self.names[name] = f"{name}_{self.tag}_{self.counts[name]}"
        return f"{self.names[name]} = {value}"

    def _read(self, access: Access) -> str:
        array, place = access
        if place == OWN:
            return self.load.format(array)
        if place == SHARED or self.mode == "single":
            return f"float64({array}[{self.place(access)}])"
        via, at = self.task.reads[place]
        if self.mode == "range" and self.program.arrays[via].kind == "places" and at == OWN:
            return f"gather({array}, {via}, own{self.tag})"
        return f"look_up({array}, {self._bounded(access)})"

    def _bounded(self, access: Access) -> str:
        """A variable that serves as an index may hold anything."""
        size = f"size{self.program.arrays[access.array].group}"
        return f"functions.bounded({self.names[access.place]}, {size})"

    def render_Name(self, node: ast.Name) -> str:
        return self.names.get(node.id, node.id)

    def render_Constant(self, node: Any) -> str:
        return repr(float(node.value)).replace("inf", "np.inf")

    def render_Call(self, node: Any) -> str:
        name, arguments = node.func.id, [self.render_node(argument) for argument in node.args]
        kind = self.program.arrays[name].kind if name in self.program.arrays else None
        if kind == "timed":
            return f"value_at({name}, {', '.join(arguments)})"
        if kind == "binomial" or name in RANDOM_FUNCTIONS:
            draw = f"(seed, timestep, {node.args[0].value}), {self.element}"
            return {
                "rand": f"draws.uniform({draw})",
                "randn": f"draws.normal({draw})",
                "poisson": f"lanewise(draws.poisson, ({arguments[-1]}, draws.uniform({draw})))",
            }.get(name, f"draws.binomial({name}, {draw})")
        return SPELLINGS[name].format(", ".join(arguments))

    def render_BinOp(self, node: ast.BinOp) -> str:
        name, exponent = type(node.op).__name__, getattr(node.right, "value", 0)
        if name == "Pow" and exponent in range(1, MOST_FACTORS + 1):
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
