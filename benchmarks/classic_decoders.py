"""A Wiener filter, a Kalman filter and pynapple's Bayesian decoder, each tuned by nested folds.

A method yields one function for each of its settings. That takes the training folds and some rows,
and returns estimates as ``[variant, row, channel]``.
"""

from functools import partial
from itertools import combinations, product

import numpy as np
import pynapple as nap
from scipy.linalg import solve_discrete_are

N_FOLDS = 5


class Data:
    """Evenly sampled targets in contiguous folds, and causal spike counts at their times."""

    def __init__(self, spikes, target, lookahead=0.0):
        self.times, self.y = target.index.to_numpy(), target.to_numpy()
        self.dt, self.lookahead = np.median(np.diff(self.times)), lookahead
        self.folds = np.arange(len(self.y)) * N_FOLDS // len(self.y)
        self.trains = [spikes.times_[spikes.indices == k] for k in range(spikes.n_neurons)]

    def counts(self, width, lag=0):
        """The counts in `width` steps that end `lag` steps before each estimate's last moment."""
        ends = self.times + self.lookahead - lag * self.dt - 1e-9
        edges = [ends - width * self.dt, ends]
        return np.hstack([np.diff(np.searchsorted(t, edges), axis=0).T for t in self.trains]) * 1.0


def tuned(method, data):
    """Each fold's estimates, from the setting that does best within the other four folds."""
    losses, estimates, folds = [], [], set(range(N_FOLDS))
    for decode in method(data):
        inner = 0
        for pair in combinations(folds, 2):
            rows = np.flatnonzero(np.isin(data.folds, pair))[::3]
            errors = (decode(list(folds - set(pair)), rows) - data.y[rows]) ** 2 / data.y.var(0)
            shares = np.zeros((len(errors), N_FOLDS))
            for outer, scored in pair, pair[::-1]:
                shares[:, outer] = errors[:, data.folds[rows] == scored].sum(axis=(1, 2))
            inner = inner + shares
        losses.append(inner)
        outer = [decode(list(folds - {k}), np.flatnonzero(data.folds == k)) for k in folds]
        estimates.append(np.concatenate(outer, axis=1))
    best = np.vstack(losses).argmin(axis=0)
    return np.vstack(estimates)[best[data.folds], np.arange(len(data.y))]


def wiener(data):
    """Ridge regression on lagged counts. The bins' width and number and the penalty are tuned."""

    def decode(design, sums, training, rows):
        total, n = sum(sums[k] for k in training), design.shape[1] - data.y.shape[1] - 1
        mean = total[-1] / total[-1, -1]
        scatter = total - np.outer(mean, total[-1])
        values, vectors = np.linalg.eigh(scatter[:n, :n])
        penalties = values.mean() * np.logspace(-3, 2, 11)[:, None, None]
        weights = vectors @ (vectors.T @ scatter[:n, n:-1] / (values[:, None] + penalties))
        return (design[rows, :n] - mean[:n]) @ weights + mean[n:-1]

    for width, n_lags in product([1, 2, 5, 15], [5, 10, 15, 20, 30, 50]):
        if n_lags * len(data.trains) <= 1000:
            lagged = [data.counts(width, k * width) for k in range(n_lags)]
            design = np.hstack([*lagged, data.y, np.ones((len(data.y), 1))])
            parts = [design[data.folds == k] for k in range(N_FOLDS)]
            yield partial(decode, design, [part.T @ part for part in parts])


def kalman(data):
    """The state is the target and its last change. The bins, a root and the noise are tuned."""
    states = np.hstack([data.y, np.diff(data.y, axis=0, prepend=data.y[:1])])

    def decode(observed, training, rows):
        used = np.isin(data.folds, training)
        x, z = states - states[used].mean(axis=0), observed - observed[used].mean(axis=0)
        pairs = np.flatnonzero(used[1:] & used[:-1])
        a, h = (np.linalg.lstsq(x[pairs], to)[0].T for to in (x[pairs + 1], z[pairs]))
        q = np.cov((x[pairs + 1] - x[pairs] @ a.T).T)
        r = np.atleast_2d(np.cov((z[pairs] - x[pairs] @ h.T).T))
        r += 1e-3 * np.diag(r).mean() * np.eye(len(r))
        gains = []
        for noise in [0.3, 1, 3, 10, 30, 100]:
            p = solve_discrete_are(a.T, h.T, q, noise * r)
            gains.append(p @ h.T @ np.linalg.inv(h @ p @ h.T + noise * r))
        gains = np.array(gains)
        path, carry = (
            np.einsum("vsu,tu->tvs", gains, z, optimize=True)[..., None],
            a - gains @ h @ a,
        )
        for t in range(max(rows[0] - 500, 0) + 1, rows[-1] + 1):
            path[t] += carry @ path[t - 1]
        return path[rows, :, : data.y.shape[1], 0].swapaxes(0, 1) + data.y[used].mean(axis=0)

    for width, lag, power in product([1, 3, 10], [0, 3], [1, 0.5]):
        yield partial(decode, data.counts(width, lag) ** power)


def bayes(data):
    """The window, the bins and the choice of the posterior's peak or its mean are tuned."""
    support = nap.IntervalSet(data.times[0], data.times[-1])
    group = nap.TsGroup({k: nap.Ts(t, time_support=support) for k, t in enumerate(data.trains)})
    features = nap.TsdFrame(data.times, data.y)

    def decode(counts, window, n_bins, training, rows):
        epochs = nap.IntervalSet(np.array([data.times[data.folds == k][[0, -1]] for k in training]))
        curves = nap.compute_tuning_curves(group, features, n_bins, epochs=epochs, fs=1 / data.dt)
        curves.values += 0.01  # Hz, so that one stray spike does not rule a place out
        # pynapple centres its windows, so it is given causal counts, on a clock of their own.
        frame = nap.TsdFrame(np.arange(len(rows)) * window, counts[rows])
        with np.errstate(divide="ignore"):
            peak, posterior = nap.decode_bayes(
                curves, frame, frame.time_support, float(window), uniform_prior=False
            )
        centres = list(product(*(curves.coords[name].values for name in curves.dims[1:])))
        mean = posterior.values.reshape(len(rows), -1) @ np.array(centres)
        return np.array([peak.values.reshape(mean.shape), mean])

    sizes = [10, 20, 40] if data.y.shape[1] == 1 else [8, 16]
    for width, n_bins in product([3, 10, 20, 40, 80], sizes):
        yield partial(decode, data.counts(width), width * data.dt, n_bins)
