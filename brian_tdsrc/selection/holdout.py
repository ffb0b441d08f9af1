"""Which training rows are held out to score settings on, and where closed loops start in them."""

from dataclasses import dataclass

import numpy as np

from ..arrays import FloatArray, IntArray
from ..readout.delay_readout import held_out_counts

SHORT_HORIZON = 24
_LOOP_SAMPLES = 400  # shared among the starts of one closed-loop test
_LEAST_STARTS = 4

Start = tuple[int, int]  # a trial, and the first row to forecast


@dataclass(frozen=True, eq=False)
class Holdout:
    """The last fifth of each trial's rows that count: those after the washout that have weight."""

    lengths: IntArray
    cuts: IntArray  # each trial's first held-out row
    n_rows: int
    effort: int = 1  # how many times the usual number of closed loops to test

    @classmethod
    def of(cls, weights: list[FloatArray], washout: int, effort: int = 1) -> Holdout:
        counted = [washout + np.flatnonzero(trial[washout:]) for trial in weights]
        counts = held_out_counts(list(map(len, counted)))
        lengths = np.array(list(map(len, weights)))
        cuts = [
            rows[-n] if n else end for rows, n, end in zip(counted, counts, lengths, strict=True)
        ]
        return cls(lengths, np.array(cuts), int(counts.sum()), effort)

    def fitting(self, horizon: int) -> int:
        """`horizon`, or less if two forecasts of that length do not fit in the held-out rows."""
        return min(horizon, int((self.lengths - self.cuts).max()) // 2)

    def starts(self, horizon: int) -> list[Start]:
        """Evenly spread starts for forecasts of `horizon` steps, all among those of `stops`."""
        if (horizon := self.fitting(horizon)) < 2:
            return []
        roomy = [(k, row) for k, row in self._every_start() if row + horizon <= self.lengths[k] + 1]
        return _spread(roomy, self.effort * max(_LOOP_SAMPLES // horizon, _LEAST_STARTS))

    def stops(self) -> dict[int, list[int]]:
        """For each trial, the rows at which a simulation must pause for a closed loop to start."""
        stops: dict[int, list[int]] = {}
        for trial, row in self._every_start():
            stops.setdefault(trial, []).append(row)
        return stops

    def _every_start(self) -> list[Start]:
        ends = self.lengths + 2 - max(self.fitting(SHORT_HORIZON), 1)
        spans = enumerate(zip(self.cuts + 1, ends, strict=True))
        rows = [(trial, row) for trial, span in spans for row in range(*span)]
        return _spread(rows, self.effort * _LOOP_SAMPLES // SHORT_HORIZON)


def _spread(starts: list[Start], count: int) -> list[Start]:
    places = np.linspace(0, len(starts) - 1, min(count, len(starts)))
    return [starts[place] for place in places.round().astype(int)]
