"""A series with its times, names and units, and the layout that a fitted model remembers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import FloatArray, as_series
from . import containers
from .pairing import ALL, Rows, only_count_rows, overlapping, seconds_between, shared_rows
from .reading import IN_SECONDS, column_order, common_step, epoch_rows, is_flat
from .steps import (
    Step,
    describe_step,
    following_times,
    same_step,
    step_length,
)
from .units import conversion_factor


@dataclass(frozen=True)
class Layout:
    """What a fitted model remembers about a series, so that it can read later ones alike.

    Attributes
    ----------
    n_channels : int
    flat : bool
        Whether the series was 1-D.
    names : list, optional
        The name of each channel.
    units : str, optional
        The units of the values, such as "mV".
    step : Timedelta, pandas offset or float, optional
        The time between samples. A float is the spacing of an index of plain numbers.
    name_levels : list, optional
        The names of the levels of a DataFrame's columns.
    """

    n_channels: int
    flat: bool
    names: list[Any] | None
    units: str | None = None
    step: Step | None = None
    name_levels: list[Any] | None = None

    @property
    def feature_names(self) -> np.ndarray:
        """The names for scikit-learn's `feature_names_in_`, which exists only if all are text."""
        if self.flat or not self.names or not all(isinstance(name, str) for name in self.names):
            raise AttributeError("feature_names_in_ exists only after a fit on named columns.")
        return np.array(self.names, dtype=object)

    def read(self, name: str, data: Any, *, finite: bool = True, even: bool = True) -> Series:
        """Read `data` as `Series.read` does, with this layout's order of channels and its units.

        Other names, units that cannot be converted and another sampling step are refused. What
        `data` does not say about itself is taken to agree.
        """
        return _read(name, data, self, finite, even)


@dataclass(frozen=True, eq=False)
class Series:
    """Checked trials of one signal, with all that is needed to label results like them.

    Attributes
    ----------
    trials : list of arrays of shape (n_samples, n_channels)
        They may share memory with the caller's data. Each pynapple epoch is a trial.
    layout : Layout
    times : list of Index or None
        The row labels of each trial. Those of Neo and pynapple are floats, in seconds.
    container : {"numpy", "pandas", "neo", "pynapple", "quantities"}
        The library that the data came from.
    nested : bool
        Whether it came as a list of trials, or as a 3-D array.
    given_units : str, optional
        The caller's units. The trials are in those of `layout`.
    sampling_period : float, optional
        That of a Neo signal, in seconds.
    epochs : array of shape (n_trials, 3), optional
        For pynapple: which of the caller's objects held each trial, and its start and end.
    name : str
        What error messages call it.
    """

    trials: list[FloatArray]
    layout: Layout
    times: list[pd.Index | None]
    container: str = "numpy"
    nested: bool = False
    given_units: str | None = None
    sampling_period: float | None = None
    epochs: FloatArray | None = None
    name: str = "series"

    @staticmethod
    def read(name: str, data: Any, *, finite: bool = True, even: bool = True) -> Series:
        """Check one series, or a list of trials, that error messages will call `name`.

        The values must be finite, and the times must rise in even steps. Scores and figures need
        neither, and can switch those checks off with `finite` and `even`.
        """
        return _read(name, data, None, finite, even)

    @property
    def transposed_hint(self) -> str:
        """A sentence to append to an error about too few samples, or "" if the shape looks fine."""
        n_rows, n_channels = max(map(len, self.trials)), self.layout.n_channels
        if n_rows >= n_channels:
            return ""
        return (
            f" {self.name} has shape ({n_rows}, {n_channels}), and time must be the first axis. "
            "If its rows are channels, pass its transpose."
        )

    @property
    def unit_factor(self) -> float:
        """What turns values in the units of the trials back into the caller's."""
        return conversion_factor(self.name, self.layout.units, self.given_units)

    @property
    def next_time(self) -> pd.Index | None:
        """The time of the sample after the last, as an index of one label, if it is known."""
        index, step = self.times[-1], self.layout.step
        if (
            index is None
            or step is None
            or (index.dtype.kind in "iu" and not isinstance(step, float))
        ):
            return None
        return self._following(index, 1)

    def starts_at(self, next_time: pd.Index | None, trial: int = 0) -> bool | None:
        """Whether a trial starts at another series' `next_time`. None if the times do not say."""
        index, step = self.times[trial], self.layout.step
        if next_time is None or index is None or step is None or only_count_rows(index, next_time):
            return None
        gap = seconds_between(next_time, index[:1])
        return None if gap is None else bool(abs(gap) <= step_length(step) / 2)

    def check_starts_at(self, next_time: pd.Index | None, remedy: str) -> None:
        """Refuse a block that does not start at the `next_time` of the block before it."""
        if self.starts_at(next_time) is False:
            index = self.times[0]
            assert index is not None and next_time is not None
            raise ValueError(
                f"{self.name} starts at {index[0]}, but the next sample was due at {next_time[0]}. "
                + remedy
            )

    def like(
        self, trials: Sequence[FloatArray], layout: Layout | None = None, ahead: int = 0
    ) -> Any:
        """Return a result with one row for each row of this series, in the caller's type.

        The result has the channels of `layout`. By default it has this series' own, in the
        caller's units. With ``ahead=1``, each row is labelled with the time of the next sample.
        """
        if not ahead:
            return self._packed(trials, layout)
        times = [None if index is None else self._shifted(index, ahead) for index in self.times]
        epochs = self.epochs
        if epochs is not None:
            epochs = epochs + np.array([0, 1, 1]) * ahead * self._seconds_per_step()
        return replace(self, times=times, epochs=epochs)._packed(trials, layout)

    def continued(self, rows: FloatArray, layout: Layout | None = None) -> Any:
        """Return `rows` that follow the last trial, in the caller's type and with their times.

        After labels that are not times, such as text, the rows are labelled as steps from 1.
        """
        times, epochs = self.times[-1], None
        if times is not None:
            times = self._following(times, len(rows))
            if times is None:
                times = pd.RangeIndex(1, len(rows) + 1, name="step")
            elif self.epochs is not None:
                epochs = np.array([[0, times[0], times[-1]]])
        return replace(self, times=[times], nested=False, epochs=epochs)._packed([rows], layout)

    def only_trial(self) -> FloatArray:
        """Return the values of a series that must be one stretch of time."""
        if self.nested or len(self.trials) > 1:
            raise ValueError(f"{self.name} must be one series. Pass each trial or epoch by itself.")
        return self.trials[0]

    def trial(self, k: int) -> Series:
        """Return one trial as a series of its own."""
        epochs = None if self.epochs is None else self.epochs[[k]]
        parts = {"trials": [self.trials[k]], "times": [self.times[k]], "epochs": epochs}
        return replace(self, nested=False, **parts)  # type: ignore[arg-type]

    def last(self) -> Series:
        """Return the last trial alone, with its own copy of the values."""
        return replace(self.trial(-1), trials=[self.trials[-1].copy()])

    def paired(self, name: str, other: Any) -> tuple[Series, Series]:
        """Return this series and `other`, a `Series` or data called `name`, matched row for row.

        If both have times and their lengths differ, both are cut to the times that they share.
        Equally long ones must have the same times. Without times, the lengths must be equal.
        """
        other = replace(other, name=name) if isinstance(other, Series) else Series.read(name, other)
        steps = self.layout.step, other.layout.step
        if not same_step(*steps, max(map(len, other.trials))):
            raise ValueError(
                f"{self.name} has a step of {describe_step(steps[0])}, but {name} has a step of "
                f"{describe_step(steps[1])}. Resample one to the times of the other."
            )
        first, second = self._split_like(other), other._split_like(self)
        timed = first._has_times(second)
        by_epoch = timed and not (first.nested or second.nested)
        n_first, n_second = len(first.trials), len(second.trials)
        if n_first != n_second and not by_epoch:
            hint = " A 2-D array is one trial, so pass a list if its rows are trials."
            raise ValueError(
                f"{self.name} has {n_first} trials and {name} has {n_second}. Pass as many."
                + hint * (min(n_first, n_second) == 1)
            )
        if by_epoch and max(n_first, n_second) > 1:
            cuts = _shared_epochs(first, second)
        else:
            cuts = [((k, a), (k, b)) for k in range(n_first) for a, b in [_match(first, second, k)]]
        return first.cut([cut[0] for cut in cuts]), second.cut([cut[1] for cut in cuts])

    def _has_times(self, other: Series) -> bool:
        """Whether both series have times to be aligned by."""
        own, others = self.times[0], other.times[0]
        return own is not None and others is not None and not only_count_rows(own, others)

    def _split_like(self, other: Series) -> Series:
        """One untimed array that runs through all the epochs of `other`, cut at their ends."""
        lengths = [len(trial) for trial in other.trials]
        whole = not (self.nested or other.nested) and not self._has_times(other)
        if not whole or len(lengths) == 1 or len(self.trials[0]) != sum(lengths):
            return self
        ends = np.cumsum([0, *lengths])
        return self.cut([(0, slice(start, stop)) for start, stop in pairwise(ends)])

    def cut(self, cuts: list[tuple[int, Rows]]) -> Series:
        """Return the series whose trials are these rows of these trials."""
        if len(cuts) == len(self.trials) and all(rows is ALL for _, rows in cuts):
            return self
        if self.layout.step is not None and not all(isinstance(rows, slice) for _, rows in cuts):
            raise ValueError(
                f"Only scattered samples of {self.name} have a partner at the same time, as when "
                "two clocks drift apart. Resample one series to the times of the other."
            )
        times = [None if (index := self.times[k]) is None else index[rows] for k, rows in cuts]
        epochs = self.epochs
        if epochs is not None:
            spans = [(index[0], index[-1]) for index in times if index is not None]
            epochs = np.column_stack([epochs[[k for k, _ in cuts], 0], spans])
        trials = [self.trials[k][rows] for k, rows in cuts]
        return replace(self, trials=trials, times=times, epochs=epochs)

    def _seconds_per_step(self) -> float:
        if self.sampling_period is not None:
            return self.sampling_period
        if self.layout.step is None:
            raise ValueError(f"{self.name} has no sampling step to continue. Pass two samples.")
        return step_length(self.layout.step)

    def _following(self, index: pd.Index, n_rows: int) -> pd.Index | None:
        in_seconds = self.container in IN_SECONDS
        step = self._seconds_per_step() if in_seconds else self.layout.step
        return following_times(index, n_rows, step)

    def _shifted(self, index: pd.Index, ahead: int) -> pd.Index:
        following = self._following(index, ahead)
        if following is None:
            index, following = index.to_flat_index(), pd.Index([None] * ahead, name=index.name)
            return index.astype(object).append(following)[ahead:]
        return index.append(following)[ahead:]

    def _packed(self, trials: Sequence[FloatArray], layout: Layout | None) -> Any:
        if layout is None:
            layout = replace(self.layout, units=self.given_units)
            if (factor := self.unit_factor) != 1:
                trials = [rows * factor for rows in trials]
        shaped = [rows[:, 0] if layout.flat and rows.ndim == 2 else rows for rows in trials]
        if self.epochs is None:
            pairs = zip(shaped, self.times, strict=True)
            results = [self._labelled(rows, index, layout) for rows, index in pairs]
        else:
            results, owners = [], self.epochs[:, 0]
            for _, group in groupby(range(len(shaped)), key=lambda k: owners[k]):
                ks = list(group)
                rows, times = [shaped[k] for k in ks], [self.times[k] for k in ks]
                epochs = self.epochs[ks, 1:]
                results.append(containers.as_pynapple(rows, times, epochs, layout.names))
        if self.nested or len(results) == 1:
            return results if self.nested else results[0]
        # One object that `paired` cut at the epochs of another.
        if self.container == "neo":
            return results
        return pd.concat(results) if self.container == "pandas" else np.concatenate(results)

    def _labelled(self, rows: FloatArray, index: pd.Index | None, layout: Layout) -> Any:
        if self.container == "quantities":
            return containers.as_quantity(rows, layout.units)
        if index is None:
            return rows
        if self.container == "neo":
            period = self._seconds_per_step()
            return containers.as_neo(rows, index[0], period, layout.names, layout.units)
        return containers.as_pandas(rows, index, layout.names, layout.name_levels)


def _read(name: str, data: Any, fitted: Layout | None, finite: bool, even: bool) -> Series:
    items, nested = containers.split_trials(name, data)
    labels = [f"{name}[{k}]" for k in range(len(items))] if nested else [name]
    parts = list(map(containers.take_apart, labels, items, strict=True))
    kinds = {part.container for part in parts}
    if len(kinds) > 1 and kinds != {"numpy", "pandas"}:
        raise TypeError(f"{name} mixes {' and '.join(sorted(kinds))} objects. Pass one type.")
    container = max(kinds)

    # Later trials are read like the first, unless a fitted model has the say.
    named = next((part for part in parts if part.names is not None), parts[0])
    given_units = next((part.units for part in parts if part.units), None)
    units = (fitted and fitted.units) or given_units
    fitted_names = None if fitted is None or fitted.flat else fitted.names
    names, owner = (
        (fitted_names, "the model was fitted on")
        if fitted_names
        else (named.names, "an earlier trial has")
    )
    n_channels = None if fitted is None else fitted.n_channels
    trials: list[FloatArray] = []
    times: list[pd.Index | None] = []
    trial_labels, epochs = [], []
    for k, (label, part) in enumerate(zip(labels, parts, strict=True)):
        order = None  # names are compared first, since they say more than a shape
        if names and part.names and part.names != names and not is_flat(part):
            order = column_order(label, part.names, names, owner)
        values = as_series(label, part.values, n_channels, finite=finite)
        if trials and values.shape[1] != trials[0].shape[1]:
            raise ValueError(
                f"{label} has shape {values.shape}, but {labels[0]} has shape {trials[0].shape}. "
                "Give every trial the same channels, with time as the first axis."
            )
        if order is not None:
            values = np.ascontiguousarray(values[:, order])
        if (factor := conversion_factor(label, part.units, units)) != 1:
            values = values * factor
        for rows, span in epoch_rows(part):
            trials.append(values[rows])
            times.append(part.times if rows is ALL or part.times is None else part.times[rows])
            trial_labels.append(label)
            epochs.append((k, *span))

    period = parts[0].sampling_period
    step = fitted and fitted.step
    if container in ("pandas", *IN_SECONDS):
        periods = [part.sampling_period for part in parts] if container == "neo" else None
        step = common_step(trial_labels, times, container, periods, step, even)
    flat = is_flat(parts[0])
    if named.names is None or flat:
        names = named.names
    layout = Layout(trials[0].shape[1], flat, names, units, step, named.name_levels)
    spans = np.array(epochs, dtype=float) if container == "pynapple" else None
    return Series(trials, layout, times, container, nested, given_units, period, spans, name)


def _match(first: Series, second: Series, k: int) -> tuple[Rows, Rows]:
    """The rows of trial `k` that both series have."""
    one, other = first.times[k], second.times[k]
    n_first, n_second = len(first.trials[k]), len(second.trials[k])
    where = f" in trial {k}" if len(first.trials) > 1 else ""
    if one is not None and other is not None and not only_count_rows(one, other):
        rows = shared_rows((first.name, second.name), one, other)
        if not len(one[rows[0]]):
            raise ValueError(_nothing_shared(first, second, where))
        return rows
    if n_first != n_second:
        raise ValueError(
            f"{first.name} has {n_first} samples and {second.name} has {n_second}{where}. Pass "
            f"as many in both.{first.transposed_hint or second.transposed_hint}"
        )
    return ALL, ALL


def _shared_epochs(first: Series, second: Series) -> list[tuple[tuple[int, Rows], ...]]:
    """Every stretch of time that lies in one epoch of each series."""
    cuts = []
    for i, j in overlapping(first.times, second.times):
        one, other = first.times[i], second.times[j]
        assert one is not None and other is not None
        rows = shared_rows((first.name, second.name), one, other)
        if len(one[rows[0]]):
            cuts.append(((i, rows[0]), (j, rows[1])))
    if not cuts:
        raise ValueError(_nothing_shared(first, second, ""))
    return list(cuts)


def _nothing_shared(first: Series, second: Series, where: str) -> str:
    return (
        f"{first.name} and {second.name} have no times in common{where}. Resample one to the "
        "times of the other, or pass equally long plain arrays to pair the rows by position."
    )
