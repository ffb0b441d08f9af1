"""A decoder that takes spikes as they arrive."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import FloatArray, IntArray
from ..pipeline.decoding import Decoding
from ..reservoirs.relay import Relay
from ..saving import Saveable
from ..series import Layout
from ..spiking.spikes import read_spikes, spikes_in_seconds
from ..time_grid import grid_position
from .stamps import read_stamps, stamped


@dataclass(eq=False, repr=False)
class DecoderStream(Saveable):
    """A decoder with its state, which takes spikes as they arrive. Get one from `Decoder.stream`.

    Parameters
    ----------
    decoding, dt, layout, unit_names : object
        The fitted model, which the decoder supplies.
    levels, start, latest, indices, times, relay : object
        The state: the filters' levels, the spikes that they have yet to read, and any reservoir.
    """

    decoding: Decoding
    dt: float
    layout: Layout
    unit_names: list[Any] | None
    levels: FloatArray
    start: float | None = None  # of the first spikes that were passed
    latest: float = -math.inf  # the time of the latest estimate
    # The spikes that some filter has yet to read.
    indices: IntArray = field(default_factory=lambda: np.empty(0, np.int64))
    times: FloatArray = field(default_factory=lambda: np.empty(0))
    relay: Relay | None = None  # the reservoir, whose cells are numbered after the units

    @property
    def n_units(self) -> int:
        """How many recorded units the stream takes."""
        return self.levels.shape[1] - (self.relay.reservoir.n_outputs if self.relay else 0)

    def step(self, spikes: Any, *, at: Any = None) -> Any:
        """Take the spikes since the last call, and return new estimates.

        Parameters
        ----------
        spikes : Spikes, or anything that `Spikes.read` takes
            The new spikes, on one clock in all calls. The stream starts at the first `t_start`,
            and any time between two calls counts as silence.
        at : Quantity, or an object with time stamps, optional
            Ascending times, up to which (and `lookahead` beyond) no spike is still to come. By
            default every multiple of `dt_` from the start that the end of `spikes` completes.

        Returns
        -------
        series of shape (n_times,) or (n_times, n_channels)
            The estimates, as from `Decoder.predict`. Without `at` they are pandas, and may have no
            rows.
        """
        filters, size = self.decoding.filters, self.levels.shape[1]
        new = read_spikes("spikes", spikes).matched("spikes", self.n_units, self.unit_names)
        if len(new.epochs_) > 1:
            raise ValueError(
                f"spikes has {len(new.epochs_)} epochs, but a stream follows one unbroken "
                "recording. Start a new stream for each epoch, or use predict. If the gaps were "
                "recorded too, give the spikes one epoch that spans them."
            )
        start = new.t_start_ if self.start is None else self.start
        heard = max(
            [self.latest + filters.lookahead, start, *self.times[self.indices < self.n_units][-1:]]
        )
        if new.count_before(heard):
            raise ValueError(
                f"spikes has one at {new.times_[0]:g} s, but the stream has reached {heard:g} s. "
                "Pass each spike once and in order, or make a new stream."
            )
        if at is None:
            ends = [max(self.latest, start), new.t_stop_ - filters.lookahead]
            done, complete = np.floor(grid_position(ends, self.dt, start))
            times = start + self.dt * np.arange(done + 1, complete + 1)
        else:
            times = read_stamps("at", at)
            if (np.diff(times, prepend=self.latest) < 0).any():
                raise ValueError("at must ascend, also from one call to the next.")
            if times[-1] + filters.lookahead > new.epochs_[-1, 1] + 1e-9:
                raise ValueError(
                    f"An estimate at {times[-1]:g} s needs the spikes up to "
                    f"{times[-1] + filters.lookahead:g} s, but these end at {new.t_stop_:g} s."
                )
        both = np.append(self.indices, new.indices), np.append(self.times, new.times_)
        relay, coming = self.relay, None
        if relay is not None:
            until = (times[-1] if len(times) else self.latest) + filters.lookahead
            own = spikes_in_seconds(new.indices, new.times_, self.n_units, start)
            relay, certain, coming = relay.advanced(own, until)
            both = np.append(both[0], certain[0] + self.n_units), np.append(both[1], certain[1])
        held = read = spikes_in_seconds(*both, size, start)
        if coming is not None:
            both = np.append(both[0], coming[0] + self.n_units), np.append(both[1], coming[1])
            read = spikes_in_seconds(*both, size, start)
        rows = np.empty((0, self.layout.n_channels))
        if len(times):
            levels = self.levels.copy()  # a copy of this stream shares the old array
            features = filters.advance(levels, self.latest, read, times)
            rows = self.decoding.estimates(self.decoding.parts(features))
            self.levels, self.latest = levels, float(times[-1])
        n_read = held.count_before(max(self.latest + filters.lookahead - filters.lags.max(), start))
        self.start, self.indices, self.times = start, held.indices[n_read:], held.times_[n_read:]
        self.relay = relay
        return stamped(rows, times, self.layout, at)
