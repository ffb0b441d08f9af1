"""The one form of spikes, made from whatever the user passes."""

import copy
import math
from typing import Any

import numpy as np
from brian2 import Quantity, second

from ..arrays import FloatArray
from ..checks import whole_number
from ..series.containers import class_names, is_event_record, is_listed
from ..time_grid import grid_position
from ..units import one_time, seconds, stored_times
from .circuit import Events
from .sources import Source, is_train, take_spikes

_ROUNDING = 1e-9  # in seconds: how far outside its recording a spike may have been put by rounding


class Spikes:
    """The spikes of a population over a span of time. A list of them is a list of trials.

    Wherever spikes are taken, so is anything that `Spikes.read` takes.

    Parameters
    ----------
    indices : array of shape (n_spikes,)
        The neuron of each spike, counted from 0.
    times : Quantity of shape (n_spikes,)
        The time of each spike, in any order.
    duration : Quantity, optional
        The length of the recording. By default it ends with its last spike.
    n_neurons : int, optional
        The size of the population. By default the largest index + 1, and a model that was fitted on
        more takes the others as silent.
    t_start : Quantity, optional
        When the recording starts, on the clock of `times`. By default at zero.

    Attributes
    ----------
    names : tuple or None
        The neurons' keys in a dict or a `TsGroup`, by which recordings are matched.
    indices : array of shape (n_spikes,)
        The neuron of each spike, in order of time.
    times_, t_start_ : array and float
        As in Brian, `times` and `t_start` without their units, in seconds.
    n_neurons : int
        The size of the population.

    Examples
    --------
    >>> from brian2 import ms
    >>> Spikes([1, 0, 1], [12, 3, 31] * ms, duration=50 * ms)
    <Spikes: 3 of 2 neurons, from 0 s to 0.05 s>
    >>> Spikes.read({"a": [3], "b": [12, 31]}, unit=ms).indices.tolist()
    [0, 1, 1]
    """

    def __init__(
        self,
        indices: Any,
        times: Any,
        *,
        duration: Quantity | None = None,
        n_neurons: int | None = None,
        t_start: Quantity | None = None,
    ) -> None:
        start = 0.0 if t_start is None else one_time("t_start", t_start)
        stop = None if duration is None else start + seconds("duration", duration)
        self._take(Source(indices, *stored_times("times", times), n_neurons, start, stop))

    def _take(self, source: Source) -> None:
        indices, times = np.asarray(source.indices), source.times
        if indices.ndim != 1 or indices.shape != times.shape:
            raise ValueError(
                f"The indices have shape {indices.shape} and the times have shape {times.shape}. "
                "Pass one neuron index for each spike time."
            )
        kind = indices.dtype.kind
        if kind not in "iuf" or indices.min(initial=0) < 0 or (kind == "f" and (indices % 1).any()):
            raise ValueError("The neuron indices must be whole numbers from 0.")
        order = np.argsort(times, kind="stable")
        self.indices, self.times_ = indices.astype(np.int64, copy=False)[order], times[order]
        size = int(self.indices.max(initial=-1)) + 1
        self._sized, self._ended = source.n_neurons is not None, source.stop is not None
        self.n_neurons = whole_number("n_neurons", source.n_neurons, size) if self._sized else size
        self.names, self._epochs, self._precision = source.names, source.epochs, source.precision

        start = self.t_start_ = source.start
        first, last = self.times_[[0, -1]].tolist() if len(times) else (start, start)
        self.t_stop_ = last if source.stop is None else source.stop
        slack = _ROUNDING + 2 * max(source.precision, 1e-15) * max(abs(first), abs(last))
        if first < start - slack:
            raise ValueError(
                f"A spike at {first:g} s precedes the start, {start:g} s. Times from the start "
                "must not be negative, so use Spikes(indices, times, t_start=...)."
            )
        if last > self.t_stop_ + slack:
            raise ValueError(
                f"A spike at {last:g} s follows the end, {self.t_stop_:g} s. Check the unit of the "
                "times, or raise duration."
            )

    @classmethod
    def read(
        cls,
        spikes: Any,
        *,
        unit: Quantity | None = None,
        duration: Quantity | None = None,
        n_neurons: int | None = None,
    ) -> Spikes:
        """Read one recording from the objects of another library.

        Parameters
        ----------
        spikes : object
            A `SpikeMonitor`; a `Recording`; Neo spike trains; a pynapple `TsGroup`; a list or a
            dict with an array of times for each neuron, taken in the order of its sorted keys; or
            an event camera's records, with the fields ``t``, ``x``, ``p`` and perhaps ``y``. Each
            pixel is then two neurons, off and on, and whole-number times are microseconds.
        unit : Quantity, optional
            The unit of times that are bare numbers, which are otherwise refused.
        duration : Quantity, optional
            How much of the recording to keep, from its start.
        n_neurons : int, optional
            Adds silent neurons, up to this number.

        Returns
        -------
        Spikes
            The recording.
        """
        result = read_spikes("spikes", spikes, unit=unit, with_end=duration is None)
        if duration is not None:
            result = result.cut(result.t_start_, result.t_start_ + seconds("duration", duration))
        if n_neurons is not None:
            n_neurons = whole_number("n_neurons", n_neurons, max(result.n_neurons, 1))
            result = result._with(n_neurons=n_neurons, _sized=True, names=None)
        return result

    def between(self, start: Quantity, stop: Quantity) -> Spikes:
        """Select the spikes in a span of time. They keep their times.

        Parameters
        ----------
        start, stop : Quantity
            The span, which includes `start` but not `stop`.

        Returns
        -------
        Spikes
            A recording that begins at `start` and ends at `stop`.
        """
        first, last = one_time("start", start), one_time("stop", stop)
        if first >= last:
            raise ValueError(f"start ({start}) must come before stop ({stop}).")
        return self.cut(first, last)

    @property
    def times(self) -> Quantity:
        """The time of each spike, ascending, as a quantity."""
        return self.times_ * second

    @property
    def t_start(self) -> Quantity:
        """When the recording starts, as a quantity."""
        return self.t_start_ * second

    @property
    def duration(self) -> Quantity:
        """The length of the recording, as a quantity."""
        return self.duration_ * second

    @property
    def duration_(self) -> float:
        """The length of the recording, as a plain number of seconds."""
        return self.t_stop_ - self.t_start_

    def __repr__(self) -> str:
        return (
            f"<Spikes: {len(self.indices):,} of {self.n_neurons:,} neurons, from "
            f"{self.t_start_:g} s to {self.t_stop_:g} s>"
        )

    # The rest is for the package's own use, and takes plain seconds.

    @property
    def epochs_(self) -> FloatArray:
        """The start and the end of each span that was recorded. An unknown end is infinite."""
        whole = [[self.t_start_, self.t_stop_ if self._ended else math.inf]]
        return np.array(whole) if self._epochs is None else self._epochs

    def count_before(self, times: Any) -> Any:
        """How many spikes precede each of `times` by more than rounding."""
        slack = _ROUNDING + max(self._precision, 1e-15) * np.abs(times)
        return np.searchsorted(self.times_, times - slack)

    def cut(self, start: float, stop: float, *, closed: bool = False) -> Spikes:
        """As `between`. If `closed`, a spike at `stop` is kept."""
        first, last = self.count_before(np.array([start, stop]))
        kept = slice(first, np.searchsorted(self.times_, stop, "right") if closed else last)
        epochs = None if self._epochs is None else self._epochs.clip(start, stop)
        return self._with(
            indices=self.indices[kept],
            times_=self.times_[kept],
            t_start_=start,
            t_stop_=stop,
            _ended=True,
            _epochs=None if epochs is None else epochs[epochs[:, 0] < epochs[:, 1]],
        )

    def positions(self, dt: float) -> FloatArray:
        """How many steps of `dt` each spike lies after the start, by `grid_position`."""
        return np.maximum(grid_position(self.times_, dt, self.t_start_, self._precision), 0)

    def length(self, dt: float) -> float:
        """The duration in steps of `dt`. If none was stated, the last spike's step ends it."""
        end = float(grid_position(self.t_stop_, dt, self.t_start_, self._precision))
        return end if self._ended else math.floor(end) + min(len(self.indices), 1)

    def on_grid(self, dt: float) -> Events:
        """The step of `dt` that holds each spike, counted from the start.

        A cell fires at most once in a step, so a further spike moves to the cell's next free step.
        The last steps can therefore lie past `length`.
        """
        steps = self.positions(dt).astype(np.int64)
        span, ranks = int(steps.max(initial=0)) + len(steps) + 1, np.arange(len(steps))
        places = np.sort(self.indices * span + steps)
        cells, steps = np.divmod(np.maximum.accumulate(places - ranks) + ranks, span)
        order = np.argsort(steps, kind="stable")
        return Events(steps[order], cells[order])

    def matched(self, name: str, n_neurons: int, names: Any = None) -> Spikes:
        """These spikes, numbered as in a population of `n_neurons`, which may have `names`."""
        if names is not None and self.names is not None and tuple(names) != self.names:
            place = {key: k for k, key in enumerate(names)}
            if differing := place.keys() ^ set(self.names):
                raise ValueError(
                    f"{name} must have the same neurons as the other spikes, but only one of them "
                    f"has {min(differing, key=str)!r}. Give a silent neuron an empty train."
                )
            places = np.array([place[key] for key in self.names])
            return self._with(indices=places[self.indices], names=tuple(names))
        if self.n_neurons == n_neurons:
            return self
        if self._sized or self.n_neurons > n_neurons:
            raise ValueError(
                f"{name} has {self.n_neurons} neurons, but {n_neurons} are expected. Pass the same "
                "neurons everywhere. If some never fire, say how many there are with n_neurons."
            )
        return self._with(n_neurons=n_neurons)

    def only(self, is_kept: np.ndarray) -> Spikes:
        """These spikes among the marked neurons, renumbered. The others must be silent."""
        if is_kept.all():
            return self
        indices = (np.cumsum(is_kept) - 1)[self.indices]
        return self._with(indices=indices, n_neurons=int(is_kept.sum()), names=None)

    def _with(self, **changes: Any) -> Spikes:
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed


def spikes_in_seconds(
    indices: Any,
    times: FloatArray,
    n_neurons: int | None,
    start: float,
    stop: float | None = None,
) -> Spikes:
    """Spikes from plain numbers, which spares Brian's slow units."""
    return _spikes_of(Source(indices, times, n_neurons=n_neurons, start=start, stop=stop))


def _spikes_of(source: Source) -> Spikes:
    spikes = Spikes.__new__(Spikes)
    spikes._take(source)
    return spikes


def read_spikes(
    name: str, data: Any, *, unit: Any = None, exact: bool = True, with_end: bool = True
) -> Spikes:
    """Read one recording, which errors call `name`.

    Unless `exact`, a monitor is taken without the times inside its steps, and up to its last spike.
    """
    if isinstance(data, Spikes):
        return data
    return _spikes_of(take_spikes(name, data, unit, exact=exact, with_end=with_end))


def is_one_recording(data: Any) -> bool:
    """Whether `data` is meant as one recording, and not as a list of them."""
    if not is_listed(data) or not len(data):
        return True
    first = next(iter(data))
    if isinstance(first, list | tuple):
        return is_train(first)
    return not is_event_record(first) and (
        hasattr(first, "ndim") or np.isscalar(first) or "pynapple.Ts" in class_names(first)
    )


def read_trials(name: str, data: Any, n_neurons: int | None = None) -> list[Spikes]:
    """Read a list of recordings, or one whose epochs are the trials. All get the same neurons."""
    if is_listed(data) or "neo.SpikeTrainList" in class_names(data):
        trials = [read_spikes(f"{name}[{k}]", trial) for k, trial in enumerate(data)]
    else:
        whole = read_spikes(name, data)
        epochs = [] if whole._epochs is None else whole._epochs.tolist()
        trials = [whole.cut(*epoch, closed=True) for epoch in epochs] or [whole]
    if not trials:
        raise ValueError(f"{name} is empty. Pass at least one trial.")
    size = n_neurons or max(trial.n_neurons for trial in trials)
    return [trial.matched(f"{name}[{k}]", size, trials[0].names) for k, trial in enumerate(trials)]
