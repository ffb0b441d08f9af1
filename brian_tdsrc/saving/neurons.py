"""Neuron models, whose text must be plain arithmetic.

Brian, SymPy and the compilers treat that text as code. So each piece is parsed here first, and
only names, numbers, operators and calls of Brian's own functions pass.
"""

import ast
import keyword
import math
import re
from dataclasses import fields
from typing import Any

import numpy as np
from brian2 import DEFAULT_FUNCTIONS, Quantity, StateUpdateMethod

from ..checks import one_of
from ..spiking.neuron import NeuronModel
from .codec import Kind, attributes, typed

MAX_TEXT = 100_000  # characters
MAX_EXPONENT = 1000

_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_EQUATION = re.compile(
    rf"(?:d(?P<changing>{_NAME})\s*/\s*dt|(?P<variable>{_NAME}))\s*(?:=(?P<expression>[^:]*))?:"
    r"\s*(?P<unit>[A-Za-z0-9*/.\- ]+)(?:\([A-Za-z_, \-]*\))?[ \t\r]*(?:\n\s*|\Z)"
)
_ARITHMETIC = (
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
    *(ast.UnaryOp, ast.UAdd, ast.USub, ast.Not, ast.BoolOp, ast.And, ast.Or),
    *(ast.Compare, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.Load),
)


def checked_text(
    equations: Any, threshold: Any, reset: Any, refractory: Any, method: Any
) -> dict[str, Any]:
    """These arguments of a `NeuronModel`, without their comments, if they hold nothing else."""
    equations, threshold = _plain("equations", equations), _plain("threshold", threshold)
    _check_equations(equations)
    _check_expression(threshold)
    if reset is not None:
        reset = _plain("reset", reset)
        for statement in filter(str.strip, re.split("[;\n]", reset)):
            _check_statement(statement)
    if isinstance(typed("refractory", refractory, Quantity, str, bool), str):
        refractory = _plain("refractory", refractory)
        _check_expression(refractory)
    for name in method if isinstance(method, list | tuple) else [method]:
        one_of("method", name, StateUpdateMethod.stateupdaters)
    return {
        "equations": equations,
        "threshold": threshold,
        "reset": reset,
        "refractory": refractory,
        "method": method,
    }


def _plain(name: str, text: Any) -> str:
    if len(typed(name, text, str)) > MAX_TEXT:
        raise ValueError(f"{name} is longer than the limit of {MAX_TEXT:,} characters.")
    text = re.sub("#.*", "", text).replace("\r\n", "\n")
    if odd := re.search(r"[^\w \t\n+\-*/%<>=!(),.:;]", text, re.ASCII):
        raise ValueError(f"{name} holds {odd[0]!r}, which is not plain arithmetic.")
    return text


def _check_equations(text: str) -> None:
    text, position = text.strip(), 0
    while position < len(text):
        if not (match := _EQUATION.match(text, position)):
            raise ValueError(f"{text[position:].splitlines()[0][:80]!r} is not an equation.")
        _check_name(match["changing"] or match["variable"])
        _check_expression(match["unit"])
        if match["expression"] is not None:
            _check_expression(match["expression"])
        position = match.end()


def _check_statement(statement: str) -> None:
    if not (match := re.fullmatch(r"\s*(\w+)\s*(?:\*\*|//|[-+*/%])?=(.*)", statement)):
        raise ValueError(f"{statement.strip()[:80]!r} is not an assignment to a variable.")
    _check_name(match[1])
    _check_expression(match[2])


def _check_expression(text: str) -> None:
    text = " ".join(text.split())
    try:
        nodes = list(ast.walk(ast.parse(text, mode="eval").body))
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text[:80]!r} is not plain arithmetic.") from None
    for node in nodes:
        if isinstance(node, ast.Name):
            _check_name(node.id)
        elif not _is_arithmetic(node):
            raise ValueError(f"{text[:80]!r} is not plain arithmetic with Brian's own functions.")


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in DEFAULT_FUNCTIONS
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        return _is_modest(node.right)
    return isinstance(node, _ARITHMETIC)


def _is_modest(exponent: ast.expr) -> bool:
    """Python and SymPy work out powers of whole numbers exactly, however long that takes."""
    nodes = list(ast.walk(exponent))
    if any(isinstance(node, ast.Name) for node in nodes):
        return True
    numbers = [node.value for node in nodes if isinstance(node, ast.Constant)]
    whole = [max(value, 1) for value in numbers if isinstance(value, int)]
    return math.prod(whole) <= MAX_EXPONENT and not any(isinstance(n, ast.Pow) for n in nodes)


def _check_name(name: Any) -> None:
    if not isinstance(name, str) or not re.fullmatch(_NAME, name) or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot name a variable. Use letters, digits and underscores.")


def _checked(parameters: Any, initial: Any, **others: Any) -> dict[str, Any]:
    for name, value in [*parameters.items(), *initial.items()]:
        _check_name(name)
        names_a_parameter = isinstance(value, str) and initial.get(name) is value
        if not names_a_parameter and np.asarray(value).dtype.kind not in "biuf":
            raise ValueError(
                f"the neuron's {name} is a {type(value).__name__}, and only numbers and "
                "quantities can be saved."
            )
    variables = {name: others.pop(name) for name in list(others) if name.endswith("_variable")}
    for argument, name in variables.items():
        if name is not None or argument != "inhibitory_variable":
            _check_name(name)
    return {"parameters": parameters, "initial": initial} | variables | checked_text(**others)


def _neuron_fields(neuron: NeuronModel) -> dict[str, Any]:
    saved = attributes(*(field.name for field in fields(NeuronModel)))(neuron)
    _checked(**saved)  # so that what is written can be read
    return saved


NEURON: Kind = Kind(
    "NeuronModel", NeuronModel, _neuron_fields, lambda **saved: NeuronModel(**_checked(**saved))
)
