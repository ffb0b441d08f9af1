"""Find a table's names and values among its titles, units and notes."""

import re
from statistics import mode

import pandas as pd

from .cells import VALUES, kind

SAMPLE = 300  # the rows at each end that are looked at to tell the layout
UNIT = re.compile(r"[(\[].*[)\]]|(?=.{1,6}$).*[/%°].*")


def find_table(rows: pd.DataFrame, header_line: int | None) -> pd.DataFrame:
    """The rows of values, under distinct names, from all the rows that are not empty."""
    if header_line and header_line not in rows.index:
        raise ValueError(f"--header-line {header_line} names an empty line.")
    body, valued = _body(rows.loc[(header_line or 0) + 1 :], header_line)
    line, first = body.index[0], [cell for cell in body.iloc[0] if cell]
    # pandas names an array's columns 0, 1, 2, ..., with an empty corner if it writes the index.
    is_numbered = first == [*map(str, range(len(first)))] and len(body) > 1
    if header_line is None and line == rows.index[0] and is_numbered:
        if body.iloc[0, 0]:
            raise ValueError(f"line {line} may be names. Pass --header-line {line}, or 0 if not.")
        header_line, body = line, body[1:]
    above = rows.loc[: line - 1][-2:] if header_line is None else rows.loc[header_line:header_line]
    names = [" ".join(name.split()) for name in _header(above, valued)]
    # A row that reaches past the last name has a stray delimiter, as in 2,25 for 2.25.
    n_named = max((i + 1 for i, name in enumerate(names) if name), default=len(names))
    for line in body.index[body.iloc[:, n_named:].to_numpy(bool).any(axis=1)]:
        raise ValueError(f"line {line} has more cells than the header. Check it, or --header-line.")
    unique = [f"{n} ({i + 1})" if n and n in names[:i] else n for i, n in enumerate(names)]
    kept = [i for i, name in enumerate(names) if name or any(body[i])]
    return pd.DataFrame({unique[i] or f"column {i + 1}": body[i] for i in kept}, copy=False)


def _body(rows: pd.DataFrame, header_line: int | None) -> tuple[pd.DataFrame, list[int]]:
    """The rows of values, with damaged ones so that they are reported, and their columns."""
    head, tail = rows[:SAMPLE].map(kind), rows[-SAMPLE:].map(kind)
    if (tail := tail[tail.isin(VALUES).any(axis=1)]).empty:
        raise ValueError("there are no rows of numbers.")
    usual = tail[::-1].apply(mode).loc[lambda kinds: kinds.isin(VALUES)]
    n_fitting = (head[usual.index] == usual).sum(axis=1).to_numpy()
    cells, is_single = rows.to_numpy(), list(usual.index) == [0]

    def is_damaged(i: int) -> bool:
        values = cells[i, usual.index]
        are_gaps = set(map(kind, values)) == {"gap"} and not {*cells[i]} <= {"", "-"}
        has_words = len(values) == 1 and "number" in map(kind, values[0].split())
        is_under_header = rows.index[i] - 1 == (rows.index[i - 1] if i else header_line or None)
        label, model = (re.sub(r"\d+", "0", cell) for cell in cells[[i, best], 0])
        return n_fitting[i] or are_gaps or (has_words and is_under_header) or label == model != ""

    def is_note(first: str, *others: str) -> bool:
        return kind(first) == "text" and not any(others) and (not is_single or first[0] in "#`")

    start, stop = (best := int(n_fitting.argmax())), len(cells)
    while start and is_damaged(start - 1):
        start -= 1
    while stop > start + 1 and is_note(*cells[stop - 1]):
        stop -= 1
    return rows[start:stop], list(usual.index)


def _header(above: pd.DataFrame, valued: list[int]) -> list[str]:
    """Of the rows above the values, the names rather than a title, groups or units."""

    def merit(row: list[str]) -> tuple[int, bool]:
        return len({row[i] for i in valued} - {"", "-"}), not any(map(UNIT.fullmatch, row))

    # numpy.savetxt starts its header with "# ".
    rows = [[re.sub(r"^#\s+", "", first), *rest] for first, *rest in above.to_numpy()[::-1]]
    rows = [[*row[1:], ""] if row[0] == "#" and any(row[len(valued) :]) else row for row in rows]
    rows = [row for row in rows if len(valued) < 2 or any(row[1:])]
    return max(rows, key=merit, default=[""] * above.shape[1])
