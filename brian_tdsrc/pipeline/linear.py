"""The linear part of a model, which carries level, trend and season.

It is a regression on the latest samples. To learn it from few of them, its weights are built from
groups of filters, such as moving averages or the same step in earlier seasons. Each group has a
ridge penalty of its own, set by maximising the evidence (MacKay, 1992), so a group that does not
help fades out. What is left then is persistence for a series, and the mean for another target.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from ..arrays import FloatArray, IntArray
from ..readout.weights import ReadoutWeights

MAX_LAGS = 500
MAX_SEASON = 1000
_MAX_ROWS = 12_000  # the latest; more would only make the fit slower
_MAX_SEASONS = 3
_CROSS_FILTERS = 60  # the recent changes of other channels that a channel may use, in all
_MAX_CROSS_CHANNELS = 24
_SMOOTHING_RATES = (0.5, 0.25, 0.1, 0.03)
_SCEPTICISM = 1.3  # a group must show somewhat more than its bare evidence
_SINGLE_LAGS = 200  # of all of a regressor's input channels together
_CLEAR_HELP = 10  # the squares that a doubted group must explain, in variances of the error
_HUBER = 2.5  # errors count squared up to this many standard deviations, and linearly beyond

Filters = list[FloatArray]  # each (n_lags, n_filters): one group, with the latest sample first


def fit_autoregression(
    trials: Sequence[FloatArray],
    weights: Sequence[FloatArray],
    n_lags: int,
    season: int,
    no_change: FloatArray | None,
) -> ReadoutWeights:
    """Fit each channel's next row, from scaled `trials` with a weight for each row but the last.

    If the rows are scaled changes, `no_change` is the row that stands for none.
    """
    if season > n_lags:
        return _around_long_season(trials, weights, n_lags, season, no_change is not None)
    n_channels, differenced = trials[0].shape[1], no_change is not None
    n_seasons = _n_seasons(trials, season)
    span = max(n_lags + differenced, n_seasons * season + 3 if season else 0)
    own = _local_filters(n_lags + differenced, span) + _seasonal_filters(season, n_seasons, span)
    cross = [own[0][:, : _CROSS_FILTERS // n_channels], own[1][:, 1:3]]
    if differenced:  # filters that sum to zero can be written on the changes
        own, cross = ([f.cumsum(axis=0)[:-1] for f in group] for group in (own, cross))
    else:
        own, cross = ([*group, np.eye(span, 1)] for group in (own, cross))
    cross = cross if 1 < n_channels <= _MAX_CROSS_CHANNELS else []
    origin = np.zeros(n_channels) if no_change is None else no_change
    tape, rows, row_weights = _usable_rows([x - origin for x in trials], weights, len(own[0]))
    coefficients, intercept = np.zeros((len(own[0]), n_channels, n_channels)), np.zeros(n_channels)
    for channel in range(n_channels):
        others = np.delete(np.arange(n_channels), channel)
        terms = [(f, np.array([channel])) for f in own] + [(f, others) for f in cross]
        target = tape[rows + 1, channel] - (0 if differenced else tape[rows, channel])
        fitted = _regress(tape, rows, terms, target[:, None], row_weights, n_doubted=len(cross))
        coefficients[..., [channel]], intercept[[channel]] = fitted
        coefficients[0, channel, channel] += not differenced
    return _as_weights(coefficients, intercept + origin - origin @ coefficients.sum(axis=0))


def fit_filter(
    inputs: Sequence[FloatArray],
    targets: Sequence[FloatArray],
    weights: Sequence[FloatArray],
    n_lags: int,
) -> ReadoutWeights:
    """Fit scaled `targets` from the latest `n_lags` rows of the scaled `inputs`.

    With many channels, only the latest lags count singly, and older ones through moving averages.
    """
    tape, rows, row_weights = _usable_rows(inputs, weights, n_lags)
    n_single = min(max(_SINGLE_LAGS // tape.shape[1], 1), n_lags)
    groups = [*_local_filters(n_single, n_lags), np.eye(n_lags, 1)]
    terms = [(filters, np.arange(tape.shape[1])) for filters in groups if filters.any()]
    return _as_weights(*_regress(tape, rows, terms, np.concatenate(targets)[rows], row_weights))


def run_on(linear: ReadoutWeights, series: FloatArray, origins: IntArray, n: int) -> FloatArray:
    """An autoregression's forecasts of `n` rows from each origin, as [origin, step, channel]."""
    matrix, n_lags = linear.matrix(), len(linear.delays)
    tape = np.empty((len(origins), n + n_lags, series.shape[1]))  # the latest row first
    tape[:, n:] = series[origins[:, None] - 1 - linear.delays]
    for row in reversed(range(n)):
        lags = tape[:, row + 1 : row + 1 + n_lags].reshape(len(origins), -1)
        tape[:, row] = lags @ matrix + linear.intercept
    return tape[:, :n][:, ::-1]


def _around_long_season(
    trials: Sequence[FloatArray],
    weights: Sequence[FloatArray],
    n_lags: int,
    season: int,
    differenced: bool,
) -> ReadoutWeights:
    """An autoregression on what is left once the mean of earlier seasons is taken away.

    Free weights that far back could make a forecast explode, but a mean cannot. The mean is also
    smoothed within the season, as widely as leaves the least.
    """
    n_seasons, identity = _n_seasons(trials, season), np.eye(trials[0].shape[1])
    means = [_seasonal_mean(season, n_seasons, season // parts) for parts in (10**6, 50, 20)]

    def left_by(mean: FloatArray, trial: FloatArray) -> FloatArray:
        return trial - _filtered(trial, np.append(0, mean)[:, None])[..., 0]

    longest, first = max(trials, key=len), min(len(means[-1]), max(map(len, trials)) - 1)
    longest = longest.cumsum(axis=0) if differenced else longest
    mean = min(means, key=lambda mean: left_by(mean, longest)[first:].var(axis=0).sum())
    counted = [w * (np.arange(len(w)) >= len(mean) + n_lags - 1) for w in weights]
    no_change = np.zeros(len(identity)) if differenced else None
    inner = fit_autoregression([left_by(mean, x) for x in trials], counted, n_lags, 0, no_change)
    coefficients = np.zeros((len(mean) + n_lags, *identity.shape))
    coefficients[: len(mean)] = np.multiply.outer(mean, identity)
    for lag, matrix in enumerate(inner.coefficients[:, 0]):
        coefficients[lag : lag + len(mean) + 1] += np.multiply.outer(np.append(1, -mean), matrix)
    return _as_weights(coefficients, inner.intercept)


def _seasonal_mean(season: int, n_seasons: int, half_width: int) -> FloatArray:
    """Weights on the lags, for the samples around the coming step in earlier seasons."""
    ends = season * np.arange(1, n_seasons + 1)
    lags = np.add.outer(ends - 1, np.arange(-half_width, half_width + 1))
    return np.bincount(lags.ravel()) / lags.size


def _filtered(series: FloatArray, filters: FloatArray) -> FloatArray:
    """Each filter on each channel, as [row, channel, filter], with zeros before the start."""
    size = fft.next_fast_len(len(series) + len(filters), real=True)
    spectra = fft.rfft(series[..., None], size, 0) * fft.rfft(filters[:, None], size, 0)
    return fft.irfft(spectra, size, 0)[: len(series)]


def _n_seasons(trials: Sequence[FloatArray], season: int) -> int:
    """As many as fit in a third of the longest trial, which leaves enough rows to learn from."""
    room = max(map(len, trials)) // 3 - 2
    return int(np.clip(room // season, 1, _MAX_SEASONS)) if season else 0


def _average(rate: float, first: int, span: int) -> FloatArray:
    """An exponential moving average that starts `first` samples back."""
    weights = np.append(np.zeros(first), (1 - rate) ** np.arange(span - first))
    return weights / weights.sum()


def _local_filters(n_lags: int, span: int) -> Filters:
    """Recent changes, departures from moving averages, and single samples against their mean."""
    samples = np.eye(span, n_lags)
    changes = -np.diff(samples, axis=1) / np.arange(1, n_lags)
    averages = np.array([_average(rate, 0, span) for rate in _SMOOTHING_RATES]).T - samples[:, :1]
    return [changes, averages, samples - samples.mean(axis=1, keepdims=True)]


def _seasonal_filters(season: int, n_seasons: int, span: int) -> Filters:
    """How the coming step stood out in earlier seasons, and the changes around it."""
    if not season:
        return []
    lag, ends = np.arange(span), season * np.arange(1, n_seasons + 1)
    same_step = np.isin(lag, ends - 1) / n_seasons
    before = np.array([[_average(rate, end, span) for end in ends.tolist()] for rate in (1, 0.4)])
    levels = np.vstack([before.mean(axis=1), (lag < ends[-1]) / ends[-1]])
    nearby = (ends[:, None] + np.arange(-2, 2)).ravel().clip(min=0)
    changes = (lag[:, None] == nearby) - 1.0 * (lag[:, None] == nearby + 1)
    return [same_step[:, None] - levels.T, changes]


def _usable_rows(
    trials: Sequence[FloatArray], weights: Sequence[FloatArray], n_lags: int
) -> tuple[FloatArray, IntArray, FloatArray]:
    """The trials end to end, the latest rows whose lags lie in one trial, and their weights."""
    padded = [np.pad(w, (0, len(x) - len(w))) for x, w in zip(trials, weights, strict=True)]
    row_weights = np.concatenate([w * (np.arange(len(w)) >= n_lags - 1) for w in padded])
    rows = np.flatnonzero(row_weights)[-_MAX_ROWS:]
    return np.concatenate(trials), rows, row_weights[rows]


def _regress(
    tape: FloatArray,
    rows: IntArray,
    terms: list[tuple[FloatArray, IntArray]],
    targets: FloatArray,
    weights: FloatArray,
    n_doubted: int = 0,
) -> tuple[FloatArray, FloatArray]:
    """Coefficients [lag, channel, output] and intercepts, from filters on the given channels.

    Each of the last `n_doubted` terms is dropped unless it clearly helps.
    """
    n_lags, n_outputs = len(terms[0][0]), targets.shape[1]
    coefficients = np.zeros((n_lags, tape.shape[1], n_outputs))
    if len(rows) < 2:
        return coefficients, np.zeros(n_outputs)
    part = tape[rows[0] - n_lags + 1 : rows[-1] + 1]
    blocks = [_filtered(part[:, on], filters)[rows - rows[0] + n_lags - 1] for filters, on in terms]
    columns = np.hstack([*(b.reshape(len(rows), -1) for b in blocks), np.ones((len(rows), 1))])
    sizes = [*(block[0].size for block in blocks), 1]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    doubted = range(len(terms) - n_doubted, len(terms))
    fits = [_by_evidence(columns, groups, y, weights, doubted) for y in targets.T]
    solution = np.column_stack(fits)
    *by_group, intercept = np.split(solution, np.cumsum(sizes)[:-1])
    for (filters, channels), values in zip(terms, by_group, strict=True):
        shaped = values.reshape(len(channels), filters.shape[1], n_outputs)
        coefficients[:, channels] += np.einsum("lf,cfo->lco", filters, shaped)
    return coefficients, intercept[0]


def _by_evidence(
    columns: FloatArray, groups: IntArray, target: FloatArray, weights: FloatArray, doubted: range
) -> FloatArray:
    """Ridge regression with Huber's loss, and with a penalty for each group of columns."""
    n_rows, weights = len(target), weights / weights.mean()
    squares = np.bincount(groups, weights @ columns**2) / np.bincount(groups).clip(min=1)
    squares = squares.clip(min=1e-20 * n_rows)  # a group may be empty, or hold rounding alone
    penalties, robust = squares / n_rows, weights
    kept = np.ones(len(groups))
    for _ in range(3):
        gram, cross = (columns.T * robust) @ columns, (robust * target) @ columns * kept
        gram *= np.outer(kept, kept)
        for _ in range(4):
            covariance = np.linalg.inv(gram + np.diag(penalties[groups]))
            solution = covariance @ cross
            solution += covariance @ (cross - gram @ solution - penalties[groups] * solution)
            errors = target - columns @ solution
            n_fitted = np.bincount(groups, 1 - penalties[groups] * covariance.diagonal())
            variance = robust @ errors**2 / max(n_rows - n_fitted.sum(), 1)
            size = np.bincount(groups, solution**2) + 1e-100
            penalties = _SCEPTICISM * n_fitted.clip(min=1e-9) * variance / size
            penalties = penalties.clip(1e-11 * squares, 1e6 * squares)
        for members in (groups == group for group in doubted):
            if np.var(columns @ (solution * members)) * n_rows < _CLEAR_HELP * variance:
                kept[members] = 0
        robust = weights * (_HUBER * np.sqrt(variance) / (np.abs(errors) + 1e-100)).clip(1e-6, 1)
    return solution


def _as_weights(coefficients: FloatArray, intercept: FloatArray) -> ReadoutWeights:
    no_inputs = np.empty((0, len(intercept)))
    delays, powers = np.arange(len(coefficients)), np.array([1])
    return ReadoutWeights(delays, powers, coefficients[:, None], no_inputs, intercept)
