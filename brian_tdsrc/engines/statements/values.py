"""The values that one circuit gives to the arrays of its program."""

import ast
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from scipy import special

from ...spiking.circuit import Circuit, Projection, Span
from .program import OWN, SHARED, Array, Program

_AT_FIRST = {"lastspike": -1e4, "not_refractory": 1.0}  # as in Brian; all else starts at zero
_IN_NUMPY = "sin cos tan sinh cosh tanh arcsin arccos arctan exp log log10 log1p expm1 sqrt sign"
_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in f"{_IN_NUMPY} abs floor ceil clip where".split()},
    "int": np.trunc,
    "exprel": special.exprel,
    "timestep": lambda t, dt: np.floor((t + 1e-3 * dt) / dt),
    "float": lambda values: np.asarray(values, np.float64),
}


class Values(dict[str, Any]):
    """Each array at rest, worked out when it is first asked for. One that is called is as given.

    An array has one value for each element of its group, or a single one that holds for all.
    """

    def __init__(self, circuit: Circuit, program: Program) -> None:
        self.circuit, self.arrays = circuit, program.arrays

    def __missing__(self, name: str) -> Any:
        array = self.arrays[name]
        group: Any = self.circuit.groups[array.group]
        values: Any
        match array.kind:
            case "timed" | "binomial":
                return group.constants[array.name]
            case "variable":
                values = group.values.get(array.name, _AT_FIRST.get(array.name, 0.0))
            case "constant":
                values = group.constants[array.name]
            case "start" | "size":
                values = getattr(span_of(self.circuit, array.group, array.name), array.kind)
            case "delay":
                values = group.pathways[array.name].delay
            case "dt":
                values = int(array.name) * self.circuit.dt
            case "places":
                values = self._places(array.name, group)
            case _:
                values = self._derived(array)
        self[name] = np.asarray(values, np.int32 if array.kind == "places" else np.float64).ravel()
        return self[name]

    def _places(self, name: str, group: Any) -> Any:
        """What Brian keeps beside the user's variables, by Brian's names."""
        if name in ("_synaptic_pre", "_synaptic_post"):
            return group.cells(name.rpartition("_")[2])
        if name in ("N_outgoing", "N_incoming"):
            return np.bincount(group.cells("pre" if name == "N_outgoing" else "post"))
        if name.endswith("_indices"):
            return group.links[name[1:].removesuffix("_indices")].places
        return {"i": np.arange(group.size), "N": group.size}.get(name, 0)

    def _derived(self, array: Array) -> Any:
        known: dict[str, Any] = {}
        for local, (name, place) in array.reads.items():
            known[local] = self[name].astype(np.float64, copy=False)
            if place not in (OWN, SHARED):
                places = known[place].astype(np.int64)
                places += (places < 0) * len(known[local])
                known[local] = known[local].take(places, mode="clip")
        with np.errstate(all="ignore"):
            return eval(_compiled(array.name), {"__builtins__": {}, **_FUNCTIONS}, known)


def span_of(circuit: Circuit, k: int, role: str) -> Span:
    """The side "pre" or "post" of group `k`, or the elements of its code with this label."""
    group = circuit.groups[k]
    if isinstance(group, Projection) and role in ("pre", "post"):
        return group.span(role)
    kind, _, number = role.partition(" ")
    cells = group.operations[int(number)].cells if kind == "operation" else None
    return Span(k, *(cells or (0, group.size)))


@lru_cache(maxsize=4096)
def _compiled(expression: str) -> Any:
    return compile(ast.unparse(_ForArrays().visit(ast.parse(expression))), "<equations>", "eval")


class _ForArrays(ast.NodeTransformer):
    """Python's logic takes no arrays, and NumPy cannot subtract truth values."""

    def visit(self, node: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, ast.BoolOp):
            form = "where({}, {}, 0.0)" if isinstance(node.op, ast.And) else "where({}, 1.0, {})"
            return ast.Name(reduce(form.format, map(ast.unparse, node.values)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return ast.Name(f"where({ast.unparse(node.operand)}, 0.0, 1.0)")
        if isinstance(node, ast.Compare | ast.Constant):
            return ast.Name(f"float({ast.unparse(node)})")
        return node
