"""Read the cells of a text file. NumPy splits the lines, and is left nothing to guess."""

import math
import re
from itertools import repeat
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd

from ..checks import within_limit
from .cells import VALUES, kind
from .layout import SAMPLE, UNIT, find_table

MAX_CELLS = 50_000_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
Table = tuple[pd.DataFrame, list[int], str]


def read_table(path: Path, delimiter: str | None, header_line: int | None) -> Table:
    """The cells as text, by line number; the lines that may be missing samples; the delimiter."""
    found = charset_normalizer.from_path(path, threshold=math.inf, cp_isolation=_ENCODINGS)
    decoded = min(found, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError("this is not text that we can read. Save it as CSV, in UTF-8.")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if ' "' in text:  # Spaces before a quote would make it part of the cell.
        text = re.sub(r'([,;|\t]) +"', r'\1"', text)
    lines = text.split("\n")[: -1 if text.endswith("\n") else None]
    grid = _split(lines, delimiter := delimiter or _delimiter(lines, header_line or 0))
    cells = find_table(grid[grid.to_numpy(bool).any(axis=1)], header_line)

    # Spreadsheets write a row of gaps as bare delimiters, which in one column is an empty line.
    first, last, is_single = cells.index[0], cells.index[-1], cells.shape[1] == 1
    if any(lines[: first - 1]) and not grid.loc[: first - 1].iloc[-1].any():
        first -= 1
    if is_single and (lines[last:] == [""] or lines[last : last + 1] == ['""']):
        last += 1
    empty = grid.loc[first:last].index.difference(cells.index)
    return cells, [line for line in empty if is_single or lines[line - 1].strip()], delimiter


def _delimiter(lines: list[str], header_line: int) -> str:
    """The first delimiter that most of the last lines with digits have, outside quotes."""
    ends = lines[:SAMPLE] + lines[SAMPLE:][-SAMPLE:]
    ends = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in ends]
    rows = [line for line in ends if re.match(r"(?!#).*\d", line)][-SAMPLE:]
    counts = {mark: sum(mark in row for row in rows) for mark in "\t;|,"}
    counts[" "] = sum(" " in row and set(map(kind, row.split())) <= VALUES for row in rows)
    mark = next((mark for mark in counts if 2 * counts[mark] > len(rows)), ";")
    rows = [line.strip() for line in lines[header_line:SAMPLE] if re.match(r" *-?\d", line)]
    if mark not in ", " or set(map(kind, rows)) != {"number"}:
        return mark
    # Splitting may cut numbers such as 12,5 or 1 250 in two. Only a plain header can settle that.
    start = ends.index(rows[0], header_line)
    header = next(filter(None, reversed(ends[: header_line or start])), "")
    name, has_decimals = header.partition(",")[2], re.search(r",0\d", str(rows))
    if header and mark not in header:
        return ";"
    if name and name[0] != " " and not UNIT.fullmatch(name) and not has_decimals:
        return mark
    remedy = f"Pass --delimiter ';' for one, or --delimiter '{mark}' for several."
    raise ValueError(f"line {start + 1}: {rows[0]!r} could be one number or several. {remedy}")


def _split(lines: list[str], delimiter: str) -> pd.DataFrame:
    """Every cell as text, by line number. Short lines are padded, so that none is dropped."""
    width = 1 + max(map(str.count, lines, repeat(delimiter)))
    if is_spaced := delimiter == " ":  # by any number of spaces
        width = 1 + max(map(len, map(str.split, lines)))
    end = (' ""' if is_spaced else delimiter) * width + "\n"
    within_limit("cells", len(lines) * width, MAX_CELLS, "Keep fewer rows or columns.")
    padded, mark = (line + end for line in lines), None if is_spaced else delimiter
    try:
        grid = np.loadtxt(padded, object, None, mark, usecols=range(width), ndmin=2, quotechar='"')
    except ValueError:
        line = max(n for n, text in enumerate(lines, start=1) if text.count('"') % 2)
        raise ValueError(f"line {line} opens a quote that is never closed.") from None
    numbers = np.arange(1, len(grid) + 1)
    if len(grid) < len(lines):  # some quoted cells hold line breaks
        grid = np.frompyfunc(str.replace, 3, 1)(grid, end, "\n")
        rows = pd.Series(map(" ".join, grid))
        numbers[1:] += rows.str.count("\n").cumsum().to_numpy()[:-1]
        for line in numbers[rows.str.contains(rf"\n.*\d.*[\n{re.escape(delimiter)}]")]:
            raise ValueError(f"line {line} opens a quote that swallows the lines after it.")
    return pd.DataFrame(np.frompyfunc(str.strip, 1, 1)(grid, out=grid), numbers, dtype=object)
