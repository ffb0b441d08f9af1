"""The checks on the columns, epochs and times of a series, with their error messages."""

from itertools import pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd

from .containers import Parts
from .pairing import ALL, Rows
from .steps import Step, StepError, describe_step, find_step, same_step

IN_SECONDS = ("neo", "pynapple")  # their times are floats, in seconds
_GAP_REMEDIES = {
    "pandas": "If each row counts as one step, as trading days do, pass "
    "{name}.reset_index(drop=True). Otherwise fill the gap, or split the series there into a list "
    "of trials: [{name}.iloc[:{row}], {name}.iloc[{row}:]].",
    "pynapple": "If each row counts as one step, pass {name}.values. Otherwise resample it, or "
    "split it into epochs, which count as trials: {name}.restrict({name}.find_support(min_gap)).",
    "neo": "If each row counts as one step, pass {name}.magnitude. Otherwise resample it, or "
    "split it there into a list of trials.",
}


def is_flat(part: Parts) -> bool:
    """Whether the values are 1-D."""
    values = part.values
    return (values.ndim if hasattr(values, "ndim") else np.asarray(values).ndim) == 1


def column_order(label: str, columns: list[Any], names: list[Any], owner: str) -> list[int]:
    """Where each of `names` stands among `columns`."""
    position = {column: k for k, column in enumerate(columns)}
    if len(position) != len(columns) or set(columns) != set(names):
        raise ValueError(
            f"{label} has the columns {columns}, but {owner} {names}. Pass the same columns, or a "
            "plain array to match them by position."
        )
    return [position[column] for column in names]


def epoch_rows(part: Parts) -> list[tuple[Rows, tuple[float, ...]]]:
    """The rows and the span of each epoch that holds samples."""
    if part.epochs is None or part.times is None:
        return [(ALL, ())]
    spans = part.epochs or [(part.times[0], part.times[-1])]
    # A sample belongs to the last epoch that starts before it, so that none is ever dropped.
    cuts = [0, *part.times.searchsorted([start for start, _ in spans[1:]]), len(part.times)]
    rows = starmap(slice, pairwise(cuts))
    return [(cut, span) for cut, span in zip(rows, spans, strict=True) if cut.stop > cut.start]


def common_step(
    labels: list[str],
    times: list[pd.Index | None],
    container: str,
    periods: list[Any] | None,
    fitted: Step | None,
    even: bool,
) -> Step | None:
    """The one step of all trials. The longest trial is read first, since it says the most."""
    indexes = {k: index for k, index in enumerate(times) if index is not None}
    common, source = None, ""
    for k in sorted(indexes, key=lambda k: -len(indexes[k])):
        index, label = indexes[k], labels[k]
        try:
            step = find_step(index, fitted if common is None else common)
        except StepError as error:
            if even:
                raise ValueError(_bad_times(label, index, container, error)) from None
            return None
        step = periods[k] if periods else step
        if step is None or (step == 1.0 and index.dtype.kind in "iu"):  # row numbers
            continue
        if container in IN_SECONDS:
            step = pd.Timedelta(round(step * 1e9))
        for expected, owner in [(fitted, "the model was fitted on"), (common, f"{source} has")]:
            if even and not same_step(step, expected, len(index)):
                raise ValueError(
                    f"{label} has a step of {describe_step(step)}, but {owner} a step of "
                    f"{describe_step(expected)}. Resample it to that step."
                )
        if common is None:
            common, source = step, "another epoch" if labels.count(label) > 1 else label
    return fitted if common is None else common


def _bad_times(name: str, index: pd.Index, container: str, error: StepError) -> str:
    row = error.row
    if error.problem == "missing":
        return f"The time of {name} is missing at row {row}. Fill it in, or drop the row."
    if error.problem == "order":
        return (
            f"The times of {name} do not increase at row {row} ({index[row]}). Sort it with "
            "sort_index() and merge repeats, or pass separate recordings as a list of trials. If "
            "the labels are not times, drop them with reset_index(drop=True)."
        )
    return (
        f"The times of {name} are not evenly spaced: row {row} ({index[row]}) follows "
        f"{index[row - 1]}. {_GAP_REMEDIES[container].format(name=name, row=row)}"
    )
