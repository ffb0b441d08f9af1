"""Choose a decoder's filters, and fit its two stages, on the training data alone."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import FloatArray, IntArray
from ..pipeline.decoding import Decoding, FilterBank, weighed
from ..pipeline.scaler import Scaler
from ..spiking.spikes import Spikes
from .folds import N_FOLDS, Validated, cross_validate

MAX_COLUMNS = 1600  # filters times units, though there is always one filter
MAX_FILTERS = 64
N_HIDDEN = 500
N_LANDMARKS = 12
_SEARCH_ROWS = 24_000
_FINAL_WORK = 5e11  # rows times squared columns
_TAU_RATIO = 3


class Epoch(NamedTuple):
    """Spikes without a gap, and the ascending times at which the target is known."""

    spikes: Spikes
    times: FloatArray


class Candidate(NamedTuple):
    """`n_lags` delayed copies of the fastest filter, and slower filters at the last lag.

    Times are rungs of a ladder: rung 0 is ``dt``, and each rung is `_TAU_RATIO` times as long. The
    step between lags is `overlap` rungs below their time constant, so that their sum is smooth.
    """

    rung: int
    n_lags: int = 1
    n_taus: int = 1
    power: float = 1.0
    n_hidden: int = 0
    overlap: int = 1

    def filters(self, dt: float) -> list[tuple[float, float]]:
        """The time constant and the lag of each filter."""
        tau, *slower = (dt * _TAU_RATIO ** (self.rung + k) for k in range(self.n_taus))
        fast = [(tau, k * tau / _TAU_RATIO**self.overlap) for k in range(self.n_lags)]
        return fast + [(each, fast[-1][1]) for each in slower]

    def faster(self, n_more: int) -> Candidate:
        """With `n_more` time constants at the fast end. The lags reach as far as before."""
        n_lags = (self.n_lags - 1) * _TAU_RATIO**n_more + 1
        return self._replace(rung=self.rung - n_more, n_lags=n_lags, n_taus=self.n_taus + n_more)

    def denser_lags(self) -> Candidate:
        """With more lags over the same span."""
        overlap = self.overlap + (self.n_lags > 1)
        return self._replace(n_lags=(self.n_lags - 1) * _TAU_RATIO + 1, overlap=overlap)

    def smoother_lags(self) -> Candidate:
        """With the same lags of a slower filter."""
        return self._replace(rung=self.rung + 1, overlap=self.overlap + (self.n_lags > 1))

    def slower_lags(self) -> Candidate:
        """With lags of the next slower filter in place of the fastest."""
        rung = max(self.rung + 1, 1)
        n_taus = max(self.n_taus + self.rung - rung, 1)
        return self._replace(rung=rung, n_lags=max(self.n_lags, 5), n_taus=n_taus)


class Expansion(NamedTuple):
    """The second stage: its hidden weights and biases, and the regression on the hidden units."""

    mixing: FloatArray
    bias: FloatArray
    ridge: Validated


Moves = dict[str, Callable[[Candidate], Candidate]]
_FILTER_MOVES: Moves = {
    "power": lambda c: c._replace(power=1.5 - c.power),
    "faster filter": lambda c: c.faster(1),
    "one filter fewer": lambda c: c._replace(n_taus=max(c.n_taus - 1, 1)),
    "slower filter": lambda c: c._replace(n_taus=c.n_taus + 1),
    "two faster filters": lambda c: c.faster(2),
    "shorter taus": lambda c: c.faster(1)._replace(n_taus=c.n_taus),
}
_EXPANSION: Moves = {"second stage": lambda c: c._replace(n_hidden=N_HIDDEN)}
_LAG_MOVES: Moves = {
    "more lags": lambda c: c._replace(n_lags=c.n_lags + max(c.n_lags // 2, 1)),
    "slower lags": Candidate.slower_lags,
    "smoother lags": Candidate.smoother_lags,
    "denser lags": Candidate.denser_lags,
}


class DecoderSearch:
    """Fits a decoder to `targets`, whose rows are those of the `epochs` end to end.

    The first stage is a ridge regression from the filtered rates. The second is a ridge regression
    from random rectified mixtures of what each filter says. It learns from out-of-fold outputs of
    the first, which are as wrong as they will be on new data.
    """

    def __init__(
        self,
        epochs: list[Epoch],
        targets: FloatArray,
        dt: float,
        lookahead: float,
        linear: bool,
        rng: np.random.Generator,
    ) -> None:
        # Silent units, such as the gaps between a sorter's numbers, would use up the columns.
        self.fires = np.zeros(epochs[0].spikes.n_neurons, bool)
        for spikes, _ in epochs:
            self.fires[spikes.indices] = True
        epochs = [Epoch(spikes.only(self.fires), times) for spikes, times in epochs]
        self.epochs, self.dt, self.lookahead = epochs, dt, lookahead
        self.linear, self.rng = linear, rng
        self.scaler, self.n_outputs = Scaler.of([targets]), targets.shape[1]
        self.limits = np.array([targets.min(axis=0), targets.max(axis=0)])
        self.targets = self.scaler.transform(targets)
        if not linear:
            self.targets = np.hstack([self.targets, _nearness(self.targets, rng)])
        self.resting = _mean_rates(epochs, dt)
        self.folds = np.arange(len(targets)) * N_FOLDS // len(targets)
        self.rows = self._spread_rows(_SEARCH_ROWS // (2 if len(self.resting) > 250 else 1))
        self.max_filters = min(max(MAX_COLUMNS // len(self.resting), 1), MAX_FILTERS)
        # A filter must forget within a fold, or it could only tell the time.
        self.slowest = max(len(targets) * dt / (4 * N_FOLDS), 32 * dt, 9 * lookahead)
        self.best, self.hidden_seed = Candidate(0), rng.integers(2**31)
        self.alpha = self.hidden_alpha = 0.1  # where each stage's search for a penalty starts
        self.losses: dict[Candidate, FloatArray] = {}
        self.rates: dict[tuple[float, float], np.ndarray] = {}  # the least recently used first
        self.tried: list[dict[str, Any]] = []

    def fit(self) -> tuple[Decoding, pd.DataFrame]:
        """The decoder, and a table of all that was tried."""
        self._choose()
        best, n, scale = self.best, self.n_outputs, self.scaler.scale_
        bank = self._bank(best.filters(self.dt), best.power)
        shape = len(bank.taus), len(self.resting)
        # Rows much closer together than the fastest filter add nothing but work.
        n_rows = min(
            len(self.targets) * 6 * self.dt / bank.taus[0], _FINAL_WORK / np.prod(shape) ** 2
        )
        rows = self._spread_rows(max(int(n_rows), len(self.rows)))
        ridge = first = self._validate(self._blocks(bank, rows), rows)
        fitted = first.on_all_folds()
        weights = fitted.matrix().reshape(*shape, -1)
        offset = first.mean[-fitted.intercept.size :][:n]
        if best.n_hidden:
            mixing, bias, ridge = self._expand(self._blocks(bank, self.rows), first)
            fitted = ridge.on_all_folds()
            output, offset, limits = fitted.matrix(), offset + fitted.intercept, self.limits
        else:
            weights, limits = weights[:, :, :n], None
            mixing, bias, output = np.empty((shape[0] * n, 0)), np.empty(0), np.empty((0, n))
        self._note("final fit", best, ridge.loss, first.alpha)

        # The target's units go into the weights, so that running needs no scaler.
        part_scale = np.append(scale, np.ones(weights.shape[2] - n))
        mixing = mixing / np.tile(part_scale, shape[0])[:, None]
        mean = first.mean[: np.prod(shape)].reshape(shape)
        stages = weights * part_scale, mixing, bias, output * scale
        decoding = Decoding(bank, mean, *stages, self.scaler.inverse_transform(offset), limits)
        return decoding.spread_over(self.fires), pd.DataFrame(self.tried)

    def _choose(self) -> None:
        """Scan the time constants, and then change the best candidate for as long as that helps."""
        for rung in range(
            bool(self.lookahead), int(math.log(self.slowest / self.dt, _TAU_RATIO)) + 1
        ):
            tau = self.dt * _TAU_RATIO**rung
            n_lags = math.ceil(round(self.lookahead * _TAU_RATIO / tau, 6)) + 1
            n_lags = min(n_lags, self.max_filters) if n_lags == 2 else n_lags
            self._improves("tau", Candidate(rung, n_lags))
        # The second stage can use filters that are of no use to the first, so it comes early. Lags
        # come last, since they would use up the columns on what a few filters can do.
        self._climb(_FILTER_MOVES)
        self._climb(_EXPANSION | _FILTER_MOVES)
        self._climb(_LAG_MOVES | _FILTER_MOVES | _EXPANSION)
        self.rates.clear()

    def _climb(self, moves: Moves) -> None:
        settled = None
        while settled != self.best:
            settled = self.best
            for choice, move in moves.items():
                while self._improves(choice, move(self.best)):
                    pass

    def _improves(self, choice: str, candidate: Candidate) -> bool:
        """Score `candidate`, and make it the best if it lowers the loss consistently."""
        filters = candidate.filters(self.dt)
        if (
            candidate in self.losses
            or len(filters) > self.max_filters
            or max(filters[-1]) > self.slowest
            or candidate.rung < (-2 if candidate.n_lags == 1 else candidate.overlap - 1)
            or (self.linear and (candidate.power != 1 or candidate.n_hidden))
        ):
            return False
        last = first = self._validate(self._search_blocks(candidate), self.rows)
        # If the first stage knows nothing, its out-of-fold outputs are systematically wrong, since
        # each lacks just its own fold. A second stage would learn that, and fail on new data.
        if candidate.n_hidden and first.loss < 0.99:
            last = self._expand(self._search_blocks(candidate), first).ridge
        self._note(choice, candidate, last.loss, first.alpha)
        improves = True
        if self.losses:
            gains = self.losses[self.best] - last.losses
            standard_error = 0 if choice == "tau" else gains.std(ddof=1) / math.sqrt(N_FOLDS)
            # Hidden units cannot extrapolate, so they must not win by a hair.
            least = 5e-4 * (1 if candidate.n_hidden else last.loss)
            improves = bool(gains.mean() > max(standard_error / 2, least))
        self.losses[candidate] = last.losses
        if improves:
            self.best, self.alpha = candidate, first.alpha
        return improves

    def _expand(self, blocks: Iterator[FloatArray], first: Validated) -> Expansion:
        """Fit the second stage to what the `first` leaves over, on the rows of the search."""
        folds, n, n_parts = self.folds[self.rows], self.n_outputs, self.targets.shape[1]
        mean = first.mean[:-n_parts].reshape(-1, len(self.resting))
        by_fold = [fit.matrix().reshape(*mean.shape, -1) for fit in first.weights]
        parts, start = np.empty((len(folds), len(mean), n_parts)), 0
        for block in blocks:
            here = folds[start : start + len(block)]
            for k in np.unique(here):
                rows = np.flatnonzero(here == k)
                parts[start + rows] = weighed(block[rows] - mean, by_fold[k])
            start += len(block)
        residuals = (self.targets[self.rows] - first.mean[-n_parts:] - parts.sum(axis=1))[:, :n]

        # The hidden units see running sums over the filters, which are less noisy than each part.
        rng = np.random.default_rng(self.hidden_seed)
        bias = 0.7 * rng.normal(size=N_HIDDEN)
        mixing = rng.normal(size=(*parts.shape[1:], N_HIDDEN)).cumsum(axis=0)[::-1]
        mixing = mixing.reshape(-1, N_HIDDEN)
        drive = parts.reshape(len(parts), -1) @ mixing
        scale = np.maximum(drive.std(axis=0), 1e-12)
        hidden = np.maximum(drive / scale + bias, 0)
        ridge = cross_validate([hidden], residuals, folds, n, self.hidden_alpha)
        self.hidden_alpha = min(ridge.alpha, 1.0)  # far above that the loss is too flat to walk on
        return Expansion(mixing / scale, bias, ridge)

    def _search_blocks(self, candidate: Candidate) -> Iterator[FloatArray]:
        """The features on the rows of the search. Candidates share filters, so those are kept."""
        for key in candidate.filters(self.dt):
            if (rates := self.rates.pop(key, None)) is None:
                blocks = self._blocks(self._bank([key], 1.0), self.rows)
                rates = np.concatenate([block.astype(np.float32) for block in blocks])
            self.rates[key] = rates
            if len(self.rates) > 2 * self.max_filters:
                del self.rates[next(iter(self.rates))]
        columns = [self.rates[key] for key in candidate.filters(self.dt)]
        for start in range(0, len(self.rows), 1024):
            yield np.hstack([each[start : start + 1024] for each in columns]) ** candidate.power

    def _bank(self, filters: list[tuple[float, float]], power: float) -> FilterBank:
        taus, lags = np.array(filters).T.copy()
        return FilterBank(taus, lags, self.lookahead, power, self.resting)

    def _spread_rows(self, n_rows: int) -> IntArray:
        """One random row from each of `n_rows` stretches, since a stride could match a rhythm."""
        n_all = len(self.targets)
        edges = np.linspace(0, n_all, min(n_rows, n_all) + 1).round().astype(np.int64)
        return self.rng.integers(edges[:-1], edges[1:])

    def _blocks(self, bank: FilterBank, rows: IntArray) -> Iterator[FloatArray]:
        starts = np.cumsum([0, *(len(epoch.times) for epoch in self.epochs)])
        each = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        for (spikes, times), start, chosen in zip(self.epochs, starts, each, strict=False):
            yield from bank.blocks(spikes, times[chosen - start])

    def _validate(self, blocks: Iterator[FloatArray], rows: IntArray) -> Validated:
        targets, folds = self.targets[rows], self.folds[rows]
        return cross_validate(blocks, targets, folds, self.n_outputs, self.alpha)

    def _note(self, choice: str, candidate: Candidate, loss: float, alpha: float) -> None:
        scores = {"choice": choice, "chosen": choice == "final fit", "loss": loss}
        filters, settings = candidate.filters(self.dt), candidate._asdict()
        del settings["rung"], settings["overlap"]
        times = {"tau": filters[0][0], "longest_lag": filters[-1][1]}
        self.tried.append(scores | times | settings | {"alpha": alpha})


def _mean_rates(epochs: list[Epoch], dt: float) -> FloatArray:
    """Each unit's rate within `dt` before a row, so that uncovered time has no say."""
    counts, duration = np.zeros(epochs[0].spikes.n_neurons), 0.0
    for spikes, times in epochs:
        starts = np.maximum(times - dt, np.append(spikes.t_start_, times[:-1]))
        first, last = spikes.count_before(starts), spikes.count_before(times)
        places = np.repeat(last - np.cumsum(last - first), last - first)
        places += np.arange(len(places))
        counts += np.bincount(spikes.indices[places], minlength=len(counts))
        duration += np.sum(times - starts)
    return counts / max(duration, dt)


def _nearness(targets: FloatArray, rng: np.random.Generator) -> FloatArray:
    """How near each row is to each of a few landmarks that are spread over the target's values.

    A cell with a tuning curve says little about the value itself, but much about these.
    """
    from sklearn.cluster import KMeans

    sample = np.unique(targets[:: max(len(targets) // 5000, 1)], axis=0)
    clusters = KMeans(min(N_LANDMARKS, len(sample)), n_init=1, random_state=rng.integers(2**31))
    distances = clusters.fit(sample).transform(targets) ** 2
    nearest = distances.min(axis=1, keepdims=True)
    nearness = np.exp((nearest - distances) / (4 * nearest.mean() + 1e-12))
    nearness /= nearness.sum(axis=1, keepdims=True)
    return nearness * np.sqrt(targets.shape[1] / (nearness.var(axis=0).sum() + 1e-12))
