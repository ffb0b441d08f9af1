"""Take out of a program all that can be worked out before the run.

Brian computes ``exp(-dt / tau)`` for each synapse at each step if `tau` is a variable. We see the
whole circuit, and so know which variables nothing writes to.
"""

import ast
from collections import Counter
from functools import reduce
from typing import Any

from ...brian_internals import word_substitute
from .program import OWN, RANDOM_FUNCTIONS, SHARED, Access, Array, Program, Task

_SUM, _PRODUCT = (ast.Add, ast.Sub), (ast.Mult, ast.Div)
_COSTLY = (ast.Call, ast.Div, ast.Pow, ast.Mod, ast.FloorDiv)

Part = tuple[bool, ast.expr]  # a term or a factor, and whether it is subtracted or divided by


def simplified(program: Program, leaky: set[str]) -> Program:
    """The same program, with derived arrays for what never changes, and "add" for pathways that
    only add a fixed weight. The `leaky` variables are those whose slope depends on themselves."""
    arrays, state = dict(program.arrays), set(program.state)
    tasks, first_seen = [], 0
    for k, task in enumerate(program.tasks):
        hoister = _Hoister(task, arrays, state)
        later = [*program.tasks[k:], *program.tasks[:k]]
        additions = hoister.additions()
        if any(_may_tie(added.target.array, later, leaky) for added in additions if added.target):
            additions = []
        tasks += additions or [hoister.task()]
        first_seen = len(tasks) if k < program.first_seen else first_seen
    observers = {k: _Hoister(task, arrays, state).task() for k, task in program.observers.items()}
    return program._replace(arrays=arrays, tasks=tasks, first_seen=first_seen, observers=observers)


def _may_tie(array: str, later: list[Task], leaky: set[str]) -> bool:
    """Whether a threshold sees the bare sum of weights, which must then be added one by one.

    Ten times 0.1 reaches a threshold of 1, while ten additions of 0.1 fall just short of it.
    """
    for task in later:
        if task.kind == "threshold" and array in {access.array for access in task.reads.values()}:
            return True
        if task.label == "update" and Access(array, OWN) in task.writes.values() and array in leaky:
            break
    return False


class _Hoister(ast.NodeTransformer):
    def __init__(self, task: Task, arrays: dict[str, Array], state: set[str]) -> None:
        self.original, self.arrays, self.reads = task, arrays, dict(task.reads)
        self.fixed: set[str] = set()
        for local, (array, place) in task.reads.items():  # a place is read before its use
            if array not in state and place in (OWN, SHARED, *self.fixed):
                self.fixed.add(local)
        self.once, self.each = self._inlined()
        self.writes, self.increments = dict(task.writes), dict(task.increments)
        if task.kind == "pathway":
            self.each = [self._as_increment(*line) or line for line in self.each]

    def task(self) -> Task:
        once, each = (
            [(name, ast.unparse(self.visit(value))) for name, value in lines]
            for lines in (self.once, self.each)
        )
        used = {*self.writes}.union(*(_names(ast.parse(text)) for _, text in once + each))
        targets = [self.original.target, *self.increments.values(), *map(self.reads.get, used)]
        used |= {access.place for access in targets if access}
        reads = {local: access for local, access in self.reads.items() if local in used}
        return self.original._replace(
            reads=reads, once=once, each=each, writes=self.writes, increments=self.increments
        )

    def additions(self) -> list[Task]:
        """One task for each line, if all add a fixed weight to a presynaptic spike's target."""
        task, found = self.original, []
        for name, value in self.each if task.side == "pre" else ():
            guard = None
            if isinstance(value, ast.IfExp):
                guard, value = self.reads[ast.unparse(value.test)].array, value.body
            if self.once or name not in self.increments or not self._is_fixed(value):
                return []
            found.append((self.increments[name], value, guard))
        bare = task._replace(kind="add", reads={}, each=[], writes={})
        return [bare._replace(target=t, weights=self._derived(w), guard=g) for t, w, g in found]

    def _as_increment(self, name: str, value: Any) -> tuple[str, Any] | None:
        """The line ``x_post = x_post + y`` as one that gives ``y``, if no other uses ``x_post``."""
        via = self.reads.get(self.writes[name].place) if name in self.writes else None
        if not via or self.arrays[via.array].name != "_synaptic_post":
            return None
        terms = _parts(value.body if isinstance(value, ast.IfExp) else value, _SUM)
        others = [(minus, term) for minus, term in terms if minus or ast.unparse(term) != name]
        lines = [line for line in self.each if line[1] is not value]
        rest = [*(term for _, term in others), *(line[1] for line in lines)]
        is_used = name in dict(lines) or any(name in _names(node) for node in rest)
        if is_used or not others or len(others) != len(terms) - 1:
            return None
        self.increments[label := f"more_{name}"] = self.writes.pop(name)
        amount = _joined(others, _SUM)
        if isinstance(value, ast.IfExp):
            amount = ast.IfExp(value.test, amount, ast.Constant(0.0))
        return label, amount

    def _inlined(self) -> list[list[tuple[str, Any]]]:
        """The lines, less each temporary that never changes: its expression replaces its name."""
        task = self.original
        known: dict[str, str] = {}
        n_assignments = Counter(name for name, _ in task.once + task.each)

        kept: list[list[tuple[str, Any]]] = [[], []]
        for lines, remaining in zip([task.once, _unguarded(task.each)], kept, strict=True):
            for name, text in lines:
                value = _parsed(word_substitute(text, known))
                if name.startswith("the_") and n_assignments[name] == 1 and self._is_fixed(value):
                    known[name] = f"({ast.unparse(value)})"
                else:
                    remaining.append((name, value))
        return kept

    def visit(self, node: Any) -> Any:
        if not isinstance(node, ast.expr) or isinstance(node, ast.Constant | ast.Name):
            return node
        if self._is_fixed(node) and _names(node) and self._is_worth_keeping(node):
            array = self._derived(node)
            place = SHARED if self.arrays[array].shared else OWN
            self.reads[local := f"{array}_at_{place}"] = Access(array, place)
            return ast.Name(local)
        for operators in (_SUM, _PRODUCT):
            fixed, others = self._split(node, operators)
            if fixed and others and self._varying(gathered := _joined(fixed, operators)):
                parts = [*others, (False, gathered)]
                return _joined([(inverse, self.visit(x)) for inverse, x in parts], operators)
        return self.generic_visit(node)

    def _is_fixed(self, node: ast.expr) -> bool:
        called = {call.func.id for call in ast.walk(node) if isinstance(call, ast.Call)}  # type: ignore[attr-defined]
        return _names(node) <= self.fixed and not called & {*RANDOM_FUNCTIONS, *self.arrays}

    def _varying(self, node: ast.expr) -> set[str]:
        """The names in a fixed expression that differ between elements."""
        return {name for name in _names(node) if self.reads[name].place != SHARED}

    def _is_worth_keeping(self, node: ast.expr) -> bool:
        """A new array costs a load, which a cheap function of a single array does not repay."""
        is_costly = any(isinstance(part, _COSTLY) for part in ast.walk(node))
        return is_costly or len(self._varying(node)) != 1

    def _split(self, node: ast.expr, operators: Any) -> tuple[list[Part], list[Part]]:
        """The terms or the factors that never change, and the others."""
        parts = _parts(node, operators)
        fixed = [part for part in parts if self._is_fixed(part[1])]
        return fixed, [part for part in parts if part not in fixed]

    def _derived(self, node: ast.expr) -> str:
        names = _names(node)
        names |= {self.reads[name].place for name in names}
        reads = {local: access for local, access in self.reads.items() if local in names}
        shared, group = not self._varying(node), self.original.group
        array = Array(group, "derived", ast.unparse(node), shared, reads)
        same = [name for name, other in self.arrays.items() if other == array]
        self.arrays[name := same[0] if same else f"derived{len(self.arrays)}"] = array
        return name


def _unguarded(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Take a cell as not refractory wherever the result is otherwise thrown away.

    Brian puts that flag inside the exponentials of an exact update, which then seem to change.
    """
    needed: dict[str, set[str | None]] = {}  # the flags under which each name is used
    result: list[tuple[str, str]] = []
    for name, text in reversed(lines):
        node, flags = _parsed(text), needed.get(name, {None}) if name.startswith("the_") else {None}
        flag = next(iter(flags)) if len(flags) == 1 else None
        if isinstance(node, ast.IfExp):
            flag = ast.unparse(node.test)
            node = node.body
        elif flag and flag not in dict(result):
            text = word_substitute(text, {flag: "1.0"})
        for used in _names(node):
            needed.setdefault(used, set()).add(flag)
        result.append((name, text))
    return result[::-1]


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _names(node: ast.AST) -> set[str]:
    """The names in `node`, but for those of functions."""
    functions = [part.func for part in ast.walk(node) if isinstance(part, ast.Call)]
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n not in functions}


def _parts(node: ast.expr, operators: Any, inverse: bool = False) -> list[Part]:
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, operators)):
        return [(inverse, node)]
    flips = isinstance(node.op, operators[1])
    return _parts(node.left, operators, inverse) + _parts(node.right, operators, inverse != flips)


def _joined(parts: list[Part], operators: Any) -> ast.expr:
    neutral = ast.Constant(0.0 if operators is _SUM else 1.0)
    first, rest = (neutral, parts) if parts[0][0] else (parts[0][1], parts[1:])
    return reduce(lambda left, part: ast.BinOp(left, operators[part[0]](), part[1]), rest, first)
