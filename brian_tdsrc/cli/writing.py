"""Write the command's files, each either whole or not at all."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from ..files import replacing

# Also after a delimiter, since a spreadsheet may split the line at another one than ours.
_FORMULA_START = re.compile(r"""(^|[;,\t\r\n])(?=[\s"]*[-=+@])""")


def check_outputs(outputs: Mapping[str, Path | None], inputs: list[Path | None]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that would cost data."""
    paths = {option: path for option, path in outputs.items() if path}
    for option, path in paths.items():
        if any(source and source.exists() and _is_same(path, source) for source in inputs):
            raise ValueError(f"{option} {path} would overwrite an input. Choose another name.")
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"{option} {path} must name a file in a folder that exists.")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise ValueError(f"{option} {path} cannot be written. Check its permissions.")
    for first, second in combinations(paths, 2):
        if _is_same(paths[first], paths[second]):
            raise ValueError(f"{first} and {second} name the same file. Give each its own.")
    if (plot := paths.get("--plot")) and not re.search(r"(?i)\.(png|pdf|svg|jpg)$", plot.name):
        raise ValueError(f"--plot {plot} must end in .png, .pdf, .svg or .jpg.")


def write_table(table: pd.DataFrame, path: Path | None, date_format: str | None = None) -> None:
    """Write CSV, or TSV or NPY if `path` ends so. With no `path`, print CSV."""
    table = table.rename(columns=_inert).rename_axis(_inert(table.index.name))
    if table.index.dtype.kind == "f":
        table = table.rename(index=lambda time: float(f"{time:.13g}"))
    date_format = None if date_format == "ISO8601" else date_format
    if path is None:
        table.to_csv(sys.stdout.buffer, date_format=date_format, lineterminator="\n")
        return
    with _opened(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, table.squeeze(axis="columns").to_numpy())
        else:
            separator = "\t" if path.suffix.lower() == ".tsv" else ","
            table.to_csv(file, sep=separator, date_format=date_format)


def write_figure(figure: Any, path: Path) -> None:
    with _opened(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    is_pipe_or_device = path.exists() and not path.is_file()
    return path.open("wb") if is_pipe_or_device else replacing(path)


def _inert(name: object) -> str:
    """`name`, with an apostrophe wherever a spreadsheet would see a formula begin."""
    return _FORMULA_START.sub(r"\1'", str(name))


def _is_same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
