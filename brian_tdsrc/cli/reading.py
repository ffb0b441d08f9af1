"""Read the series that the user names: a table, a NumPy file or a built-in data set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .. import datasets
from ..arrays import as_series
from ..checks import within_limit
from .cells import columns_of, kind, parse_numbers, refuse, shown_mark
from .table import read_table
from .times import on_times, time_columns

MAX_FILE_BYTES = 100_000_000
DATASETS = {
    "sunspots": lambda: datasets.sunspots().to_frame(),
    "lorenz": lambda: pd.DataFrame(datasets.lorenz(5000), columns=["x", "y", "z"]),
    "mackey-glass": lambda: pd.DataFrame({"x": datasets.mackey_glass(5000)}),
    "logistic-map": lambda: pd.DataFrame({"x": datasets.logistic_map(5000)}),
}
_TOTAL = r"(?i)(sub-?|grand )?(totals?|sum|mean|average|summe|gesamt)\b"
_AS_THEY_ARE = "Correct the file, or pass --ignore-times to take its rows as they are."

Source = tuple[pd.DataFrame, str | None, list[str]]  # the series, its date format, unused columns


def read_series(name: str, **options: Any) -> Source:
    """Read a file, or else the data set of that name. The keywords are the command's options."""
    path, key = Path(name), name.lower().replace("_", "-")
    try:
        if path.is_file():
            within_limit("bytes", path.stat().st_size, MAX_FILE_BYTES, "Keep the end of the file.")
            if path.suffix.lower() != ".npy":
                return _read_text(path, options)
        elif key not in DATASETS:
            raise ValueError(f"there is no such file. The built-in data sets are {list(DATASETS)}.")
        table = _read_array(path) if path.is_file() else DATASETS[key]()
        chosen = _find(options.get("columns"), table) or list(table)
        series = table[chosen].rename_axis(table.index.name or "sample")
        return series, None, list(table.columns.drop(chosen))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _read_array(path: Path) -> pd.DataFrame:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # which never unpickles
    except (ValueError, EOFError) as error:
        raise ValueError(f"this is not a NumPy file of plain numbers ({error}).") from None
    table = pd.DataFrame(np.array(as_series("the array", array)))
    return table.rename(columns=lambda i: f"column {i + 1}")


def _read_text(path: Path, options: dict[str, Any]) -> Source:
    cells, empty, delimiter = read_table(path, options.get("delimiter"), options.get("header_line"))
    wanted = _find(options.get("columns"), cells)
    clock, counters = time_columns(cells, wanted)
    clock = _find([options["time"]], cells) if options.get("time") else clock
    channels = wanted or [n for n in columns_of("number", cells) if n not in clock + counters]
    if not channels or len(cells) < 3:
        raise ValueError(f"no column of {list(cells)} holds three numbers to forecast.")
    # Semicolons, and dates such as 31.01.2024, are at home where 1.234 means 1234.
    has_dotted_dates = cells.iloc[0].str.match(r"\d+\.\d+\.").any()
    doubt_points = has_dotted_dates or (delimiter == ";" and cells.shape[1] > 1)
    options["decimal"] = options.get("decimal") or shown_mark(cells[:100][clock + channels])
    series = parse_numbers(cells[channels], options["decimal"], doubt_points)
    unused, is_trusted = list(cells.columns.drop(channels + clock)), options.get("ignore_times")
    labels = cells[clock or columns_of("text", cells[unused])[:1]]
    if is_trusted or not clock:
        _refuse_totals(series, labels, bool(is_trusted))
    if empty and not is_trusted and not clock:
        raise ValueError(f"line {empty[0]} is empty, and may be a missing sample. {_AS_THEY_ARE}")
    if labels.empty:
        return series.rename_axis("sample"), None, unused
    return *on_times(series, labels, options if clock else {"ignore_times": True}), unused


def _refuse_totals(series: pd.DataFrame, labels: pd.DataFrame, is_trusted: bool) -> None:
    """Even times would show a row of totals. Without them, its label or its sum must."""
    for _, column in labels.iloc[:, :1].items():
        is_total = column.str.match(_TOTAL)
        refuse(column, is_total & (is_total.mean() < 0.3), "is not a sample. Remove the line.")
        is_trusted &= kind(column.iloc[-1]) == kind(column.iloc[0])
    is_sum = np.allclose(series[:-1].sum(), series.iloc[-1], atol=0) and series.iloc[-1].any()
    if is_sum and len(series) > 3 and not is_trusted:
        raise ValueError(f"line {labels.index[-1]} is the total of the rows above. {_AS_THEY_ARE}")


def _find(wanted: list[str] | None, table: pd.DataFrame) -> list[str]:
    """The columns with these names, in any letter case, or else at these positions."""
    names = {str(i): name for i, name in enumerate(table, start=1)}
    names |= {name.casefold(): name for name in table} | {name: name for name in table}
    wanted = [" ".join(name.split()) for name in wanted or []]
    for name in (name for name in wanted if name.casefold() not in names):
        raise ValueError(f"there is no column {name!r}. There are {list(table)}.")
    return list(dict.fromkeys(names.get(name) or names[name.casefold()] for name in wanted))
