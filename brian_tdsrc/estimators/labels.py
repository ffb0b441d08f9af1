"""Give results the shape and the pandas labels of what the user passed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import FloatArray, as_series, as_trials, first_trial, is_trials


@dataclass(frozen=True, eq=False)
class Labels:
    """How the channels of a series came: as one flat column or several, and by what names."""

    n_channels: int
    flat: bool
    names: list[Any] | None  # from pandas

    @classmethod
    def of(cls, values: Any) -> "Labels":
        """The labels of one series that has passed `as_series`."""
        if isinstance(values, pd.DataFrame):
            return cls(values.shape[1], False, list(values.columns))
        names = [values.name] if isinstance(values, pd.Series) else None
        shape = np.shape(values)
        return cls(shape[1] if len(shape) == 2 else 1, len(shape) == 1, names)

    @classmethod
    def learn(cls, name: str, values: Any) -> "Labels":
        """The labels of a series, or of the first of several."""
        as_series(f"{name}[0]" if is_trials(values) else name, first_trial(values))
        return cls.of(first_trial(values))

    def read(self, name: str, values: Any) -> list[FloatArray]:
        """`as_trials`, with a data frame's columns put in the order of these labels."""
        if is_trials(values):
            return as_trials(name, [self._ordered(name, v) for v in values], self.n_channels)
        return as_trials(name, self._ordered(name, values), self.n_channels)

    def like(self, values: Any) -> "Labels":
        """The labels for results that continue `values`, which has passed `read`."""
        return Labels.of(self._ordered("", values))

    def attach(self, values: FloatArray, index: pd.Index | None) -> Any:
        """Shape `values`; they become a pandas object if there is an `index`."""
        if index is None:
            return values[:, 0] if self.flat else values
        if self.flat:
            return pd.Series(values[:, 0], index, name=self.names[0] if self.names else None)
        return pd.DataFrame(values, index, self.names)

    def _ordered(self, name: str, values: Any) -> Any:
        if self.flat or self.names is None or not isinstance(values, pd.DataFrame):
            return values
        columns = list(values.columns)
        if columns == self.names:
            return values
        if set(columns) != set(self.names) or not values.columns.is_unique:
            raise ValueError(
                f"{name} has the columns {columns}, but the model was fitted on {self.names}. "
                "Pass the same columns."
            )
        return values[self.names]


def index_of(values: Any) -> pd.Index | None:
    """The row labels of a pandas object."""
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def _as_times(index: pd.Index | None) -> Any:
    """pandas keeps `datetime.date` labels as plain objects."""
    return pd.DatetimeIndex(index) if index is not None and index.inferred_type == "date" else index


def check_time_order(name: str, values: Any) -> None:
    """Refuse a series whose dates run backwards or repeat."""
    for trial in values if is_trials(values) else [values]:
        index = _as_times(index_of(trial))
        if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
            wrong = np.flatnonzero(~(index[1:] > index[:-1]))
            if len(wrong):
                raise ValueError(
                    f"The times of {name} do not increase at row {wrong[0] + 1} "
                    f"({index[wrong[0] + 1]}). Sort it with sort_index(), and merge repeats."
                )


def future_index(index: pd.Index | None, n_steps: int) -> pd.Index | None:
    """The labels of the next samples. An irregular index gives way to the steps ahead, from 1."""
    if index is None:
        return None
    continued = _continued(index, n_steps)
    return pd.RangeIndex(1, n_steps + 1, name="step") if continued is None else continued


def next_labels(index: pd.Index | None) -> pd.Index | None:
    """For each row, the label of the row after it. The last is missing if it cannot be known."""
    if index is None:
        return None
    continued = _continued(index, 1)
    if continued is None:
        return index[1:].to_flat_index().insert(len(index) - 1, None)
    return index[1:].append(continued)


def _continued(index: pd.Index, n_steps: int) -> pd.Index | None:
    if index.inferred_type == "date":
        days = _continued(_as_times(index), n_steps)
        return None if days is None else pd.Index(days.date, name=index.name)
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        frequency = index.freq or type(index)(index, freq="infer").freq
        if frequency is None:
            return None
        make = pd.date_range if isinstance(index, pd.DatetimeIndex) else pd.timedelta_range
        return make(index[-1], periods=n_steps + 1, freq=frequency, name=index.name)[1:]
    periods = isinstance(index, pd.PeriodIndex)
    if not periods and index.dtype.kind not in "iuf":
        return None
    positions = index.asi8 if periods else index.to_numpy()
    whole = positions.dtype.kind != "f"
    rounding = 0 if whole else 2 * np.spacing(np.abs(positions).max())
    positions = positions.astype(np.int64 if whole else np.float64)
    gaps, ahead = np.diff(positions), np.arange(1, n_steps + 1)
    step = gaps.mean() if len(gaps) else index.freq.n if periods else getattr(index, "step", 1)
    if not step > 2 * rounding or not np.allclose(gaps, step, rtol=1e-6, atol=rounding):
        return None
    future = positions[-1] + ahead * (int(step) if whole else step)
    if periods:
        return pd.PeriodIndex.from_ordinals(future, freq=index.freq, name=index.name)
    return pd.Index(future, name=index.name)
