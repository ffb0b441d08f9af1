"""Printed C as a person would have left it: indented, and with nothing that goes unused."""

import re
import textwrap

_CONSTANT = re.compile(r"[\w *]*?\bconst [\w *]*?(\w+)(?:\[\d+\])? =")
_FUNCTION = re.compile(r"^INLINE [\w ]+?(\w+)\(", re.MULTILINE)
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_BLANK = "/**/"  # how a template asks for a blank line


def tidied(text: str) -> str:
    """`text` has one statement on each line, and a blank line around each function."""
    paragraphs: list[str] = []
    used: set[str] = set()
    for paragraph in reversed(text.split(_BLANK)):
        lines = _less_unused([line.strip() for line in paragraph.splitlines() if line.strip()])
        function = _FUNCTION.search(code := "\n".join(lines))
        if lines and (function is None or function[1] in used):
            paragraphs.append(_indented(lines))
            used.update(_NAME.findall(code))
    return "\n\n".join(reversed(paragraphs)) + "\n"


def _less_unused(lines: list[str]) -> list[str]:
    """Drop each constant that the rest of its block never names."""
    kept: list[str] = []
    blocks: list[set[str]] = [set()]  # the names that are used further on in each
    for line in reversed(lines):
        if line.endswith("{"):
            inner = blocks.pop()
            blocks[-1] |= inner
        constant = _CONSTANT.match(line)
        if constant is None or constant[1] in blocks[-1]:
            kept.append(line)
            blocks[-1] |= set(_NAME.findall(line))
            blocks[-1] -= {constant[1]} if constant else set()
        if line.startswith("}"):
            blocks.append(set())
    return kept[::-1]


def _indented(lines: list[str]) -> str:
    result, depth = [], 0
    for line in lines:
        depth -= line.startswith("}")
        margin = "    " * depth
        if line.endswith("};") and len(line) > 100:  # an array's values
            line = f"\n{margin}    ".join(textwrap.wrap(line, 90, break_on_hyphens=False))
        result.append(margin + line)
        depth += line.endswith("{")
    return "\n".join(result)
