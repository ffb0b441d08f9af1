"""What a cell holds, and numbers as people write them, with a decimal point or a decimal comma."""

import re
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

# U+FF0E is a full-width point; U+FF0D and U+2212 are minus signs. Accountants' -5 is (5) or 5-.
_SPACES = " '\u00a0\u2009\u202f\u2019"  # all of these separate thousands, whatever the decimal mark
_SIZE = r"(?:(?:\d+|[1-9]\d?\d?(?:[{1}]\d\d\d)+)(?:[{0}]\d*)?|[{0}]\d+)(?:[eE][-+]?\d+)?"
_SIZES = {".": _SIZE.format(".\uff0e", "," + _SPACES), ",": _SIZE.format(",", "." + _SPACES)}
_NUMBER = {mark: rf"[-+\u2212\uff0d]?{size}|\({size}\)|{size}-" for mark, size in _SIZES.items()}
_PLAIN = dict.fromkeys(",.)" + _SPACES) | {"\uff0e": ".", "\u2212": "-", "\uff0d": "-", "(": "-"}
_SHAPE = str.maketrans("23456789", "11111111")  # a million numbers have few shapes to check
_MONTH = r"(\w+,? )?(\d+[- ])?\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]\d.*"
_KINDS = {
    "number": "|".join(_NUMBER.values()),
    "date": rf"(?i)\d+([-/:]\d|\.\d+\.\d).*|\d{{4}}[- ]?[QMW]\d+|Q\d.\d{{4}}|{_MONTH}",
    "gap": r"(?i)|-+|[?.]|n/?a|-?nan|null|none|[-+]?inf(inity)?|#(N/A|\S+[!?]|#+)",
}
VALUES = {"number", "date"}
_NOT_A_NUMBER = "is not a number. Correct or remove the line, or pass --header-line for names."
_PROBLEMS = {
    "number": "does not fit the decimal mark. Write all numbers alike, or check --decimal.",
    "gap": "is a gap. Fill it, or leave the column out with --columns.",
}


def kind(cell: str) -> str:
    return next((name for name, form in _KINDS.items() if re.fullmatch(form, cell)), "text")


def columns_of(wanted: str, cells: pd.DataFrame) -> list[str]:
    """The columns in which most cells, apart from gaps, are of the `wanted` kind."""
    kinds = cells[:: len(cells) // 200 + 1].map(kind)
    return [name for name, k in kinds.items() if mode([*k[k != "gap"], "gap"]) == wanted]


def refuse(column: pd.Series, wrong: Any, problem: str) -> None:
    """Name the first wrong cell, if there is one, of a column that is indexed by line."""
    for line, cell in column[np.asarray(wrong)].head(1).items():
        raise ValueError(f"line {line}, column {column.name!r}: {cell!r} {problem}")


def shown_mark(cells: pd.DataFrame) -> str | None:
    """The decimal mark, if only one fits all the numbers among these cells."""
    numbers = [cell for cell in cells.to_numpy().flat if kind(cell) == "number"]
    marks = [m for m in ".," if all(re.fullmatch(_NUMBER[m], cell) for cell in numbers)]
    return marks[0] if len(marks) == 1 else None


def parse_numbers(cells: pd.DataFrame, decimal: str | None, doubt_points: bool) -> pd.DataFrame:
    """Convert cells that all share one decimal mark. With `doubt_points`, 1.234 may be 1234."""
    texts = {name: "\0".join(cells[name].tolist()) for name in cells}
    shapes = {name: set(text.translate(_SHAPE).split("\0")) for name, text in texts.items()}
    every = set().union(*shapes.values())
    misfits = {m: {s for s in every if not re.fullmatch(_NUMBER[m], s)} for m in decimal or ".,"}
    mark, values = min(misfits, key=lambda mark: len(misfits[mark])), {}
    for name, column in cells.items():
        if misfits[mark] & shapes[name]:
            wrong = column.str.translate(_SHAPE).isin(misfits[mark])
            refuse(column, wrong, _PROBLEMS.get(kind(column[wrong].iloc[0]), _NOT_A_NUMBER))
        # 834 beside 1.031 suggests thousands, since fixed decimals would give 834.000.
        marks = "[.,]" if doubt_points or len({"." in s for s in shapes[name]}) > 1 else ","
        if misfits == {".": set(), ",": set()} and re.search(marks, texts[name]):
            problem = "could hold decimals or thousands. Pass --decimal . or --decimal ,"
            refuse(column, column.str.contains(marks), problem)
        text = texts[name].translate(str.maketrans(_PLAIN | {mark: "."}))
        if any(shape.endswith("-") for shape in shapes[name]):
            text = re.sub(r"([^\0]+)-(?![^\0])", r"-\1", text)
        values[name] = np.array(column if text == texts[name] else text.split("\0"), float)
        refuse(column, np.isinf(values[name]), "is too large.")
    return pd.DataFrame(values)
