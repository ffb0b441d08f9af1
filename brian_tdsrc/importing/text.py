"""Brian's equations and code as tidy text, and the names in them."""

import re
from collections.abc import Container, Iterable
from itertools import count
from typing import Any

from brian2 import Group

from ..brian_internals import Subexpression, get_identifiers


def statements(code: str) -> str:
    """Code with one statement a line, and without comments."""
    lines = (line.strip() for line in re.split("[;\n]", re.sub("#.*", "", code)))
    return "\n".join(filter(None, lines))


def expression(code: Any) -> str:
    """An expression on one line."""
    return " ".join(re.sub("#.*", "", str(code)).split())


def unit_text(dim: Any) -> str:
    """Dimensions in base units, as an equation takes them."""
    return "1" if dim.is_dimensionless else repr(dim)


def line(left: str, like: Any, right: Any = None, flags: Iterable[str] = ()) -> str:
    """One equation, with the unit or the type of `like`, which is a variable of Brian."""
    kind = "boolean" if like.is_boolean else "integer" if like.is_integer else None
    unit = kind or unit_text(like.dim)
    text = f"{left} : {unit}" if right is None else f"{left} = {expression(right)} : {unit}"
    return f"{text} ({', '.join(sorted(flags))})" if flags else text


def assigned(code: str) -> set[str]:
    """The names that these `statements` write to."""
    return set(re.findall(r"^(\w+)\s*[-+*/%&|^<>]*=", code, re.MULTILINE))


def names_in(texts: Iterable[str], group: Group) -> set[str]:
    """The names that these texts use, also through subexpressions, but for their temporaries."""
    names: set[str] = set()
    for text in texts:
        temporary = set(re.findall(r"^(\w+)\s*=(?!=)", text, re.MULTILINE)) - set(group.variables)
        names |= get_identifiers(text) - temporary
    inner = [group.variables.get(name) for name in names]
    codes = [expression(part.expr) for part in inner if isinstance(part, Subexpression)]
    return names | names_in(codes, group) if codes else names


def new_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, with a number if it is taken."""
    names = (f"{wanted}_{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in taken)
