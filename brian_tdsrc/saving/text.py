"""The text of cells, synapses and circuits, which must be plain arithmetic.

Brian, SymPy and the compilers treat that text as code. So each piece is parsed here first, and
only names, numbers, operators and calls of known functions pass.
"""

import ast
import keyword
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from brian2 import DEFAULT_FUNCTIONS, StateUpdateMethod, TimedArray

from ..checks import one_of
from ..spiking.circuit import Binomial, TimedValues
from .codec import typed

MAX_TEXT = 100_000  # characters
MAX_EXPONENT = 1000

_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_EQUATION = re.compile(
    rf"(?:d(?P<changing>{_NAME})\s*/\s*dt|(?P<variable>{_NAME}))\s*(?:=(?P<expression>[^:]*))?:"
    r"\s*(?P<unit>[A-Za-z0-9*/.\- ]+)(?:\([A-Za-z_, \-]*\))?[ \t\r]*(?:\n\s*|\Z)"
)
# Brian lets statements write to these, and engines use them as indices and sizes.
_READ_ONLY = re.compile("(i|j|N|N_incoming|N_outgoing|t|t_in_timesteps|dt|delay)(_pre|_post)?")
_ARITHMETIC = (
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UnaryOp, ast.UAdd, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.Load),
)


class TextChecker:
    """Checks the text of one model, whose `constants` must be numbers or functions that are data.

    Attributes
    ----------
    assigned : set
        The variables that the statements so far write to.
    """

    def __init__(self, constants: Mapping[str, Any]) -> None:
        self.functions = set(DEFAULT_FUNCTIONS)
        self.assigned: set[str] = set()
        for name, value in constants.items():
            if type(value) in (TimedArray, TimedValues, Binomial):
                self.functions.add(check_name(name))
            else:
                check_numbers(name, value)

    def equations(self, text: Any) -> None:
        text, position = _plain(text).strip(), 0
        while position < len(text):
            if not (match := _EQUATION.match(text, position)):
                raise ValueError(f"{text[position:].splitlines()[0][:80]!r} is not an equation.")
            check_name(match["changing"] or match["variable"])
            self.expression(match["unit"])
            if match["expression"] is not None:
                self.expression(match["expression"])
            position = match.end()

    def statements(self, text: Any) -> None:
        for statement in filter(str.strip, re.split("[;\n]", _plain(text))):
            if not (match := re.fullmatch(r"\s*(\w+)\s*(?:\*\*|//|[-+*/%])?=(.*)", statement)):
                raise ValueError(f"{statement.strip()[:80]!r} is not an assignment to a variable.")
            if _READ_ONLY.fullmatch(match[1]):
                raise ValueError(f"{statement.strip()[:80]!r} writes to a read-only variable.")
            self.assigned.add(check_name(match[1]))
            self.expression(match[2])

    def expression(self, text: Any) -> None:
        text = " ".join(_plain(text).split())
        try:
            nodes = list(ast.walk(ast.parse(text, mode="eval").body))
        except SyntaxError, RecursionError, MemoryError:
            raise ValueError(f"{text[:80]!r} is not plain arithmetic.") from None
        for node in nodes:
            if isinstance(node, ast.Name):
                check_name(node.id)
            elif not self._is_arithmetic(node):
                raise ValueError(
                    f"{text[:80]!r} is not plain arithmetic with Brian's own functions."
                )

    def value(self, name: str, value: Any) -> None:
        """Check numbers, an expression, or a range or dict of those."""
        if isinstance(value, tuple | Mapping):
            for part in value.values() if isinstance(value, Mapping) else value:
                self.value(name, part)
        elif isinstance(value, str):
            self.expression(value)
        elif type(value) is not TimedArray:
            check_numbers(name, value)
        check_name(name)

    def _is_arithmetic(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return isinstance(node.func, ast.Name) and node.func.id in self.functions
        if isinstance(node, ast.Constant):
            return isinstance(node.value, int | float)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            return _is_modest(node.right)
        return isinstance(node, _ARITHMETIC)


def without_comments(text: Any) -> Any:
    """Text, or a dict of texts. Brian would copy a statement's comment into compiled code."""
    if isinstance(text, dict):
        return {name: without_comments(item) for name, item in text.items()}
    return re.sub("#.*", "", text).replace("\r\n", "\n") if isinstance(text, str) else text


def check_name(name: Any) -> str:
    """Return `name` if it can stand in code."""
    if not isinstance(name, str) or not re.fullmatch(_NAME, name) or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is no valid name. Use letters, digits and underscores.")
    return name


def check_numbers(name: Any, value: Any) -> None:
    """Refuse a named value that is not numeric. Brian would evaluate text in its place."""
    check_name(name)
    if np.asarray(value).dtype.kind not in "biuf":
        raise ValueError(
            f"{name} is a {type(value).__name__}, and only numbers, quantities and TimedArrays "
            "can be saved."
        )


def check_method(method: Any, options: Mapping[str, Any] | None = None) -> None:
    """Refuse anything but the names of Brian's integrators, and numbers as their options."""
    for name in method if isinstance(method, list | tuple) else [method]:
        one_of("method", name, StateUpdateMethod.stateupdaters)
    for name, value in (options or {}).items():
        check_numbers(name, value)


def _plain(text: Any) -> str:
    if len(typed("A model's text", text, str)) > MAX_TEXT:
        raise ValueError(f"a model's text is longer than the limit of {MAX_TEXT:,} characters.")
    text = without_comments(text)
    if odd := re.search(r"[^\w \t\n+\-*/%<>=!(),.:;]", text, re.ASCII):
        raise ValueError(f"a model's text holds {odd[0]!r}, which is not plain arithmetic.")
    return text


def _is_modest(exponent: ast.expr) -> bool:
    """Python and SymPy work out powers of whole numbers exactly, however long that takes."""
    nodes = list(ast.walk(exponent))
    if any(isinstance(node, ast.Name) for node in nodes):
        return True
    numbers = [node.value for node in nodes if isinstance(node, ast.Constant)]
    whole = [max(value, 1) for value in numbers if isinstance(value, int)]
    return math.prod(whole) <= MAX_EXPONENT and not any(isinstance(n, ast.Pow) for n in nodes)
