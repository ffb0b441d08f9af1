"""A fitted decoder as frozen data, and how to run it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arrays import FloatArray
from ..readout.moments import BLOCK_VALUES
from ..spiking.rates import rates_at
from ..spiking.spikes import Spikes


class FilterBank(NamedTuple):
    """Exponential filters, each of which every unit has. Times are in seconds.

    For an estimate at time ``t``, filter ``k`` gives each unit's rate at ``t + lookahead -
    lags[k]``, from the spikes before that time, in Hz and raised to `power`.
    """

    taus: FloatArray  # (n_filters,)
    lags: FloatArray  # (n_filters,)
    lookahead: float
    power: float
    resting: FloatArray  # (n_units,): the rates with which each epoch starts

    def at_rest(self) -> FloatArray:
        """The levels of the filters before any spike, as ``[filter, unit]``."""
        return np.tile(self.resting, (len(self.taus), 1))

    def advance(
        self, levels: FloatArray, since: float, spikes: Spikes, times: FloatArray
    ) -> FloatArray:
        """The features for ascending `times`, as ``[time, filter, unit]``.

        `levels` are those of the estimate at `since`, and are moved on to the last of `times`.
        """
        features = np.empty((len(times), *levels.shape))
        for k, (tau, lag) in enumerate(zip(self.taus, self.lags, strict=True)):
            read = np.maximum(np.append(since, times) + self.lookahead - lag, spikes.t_start_)
            features[:, k] = rates_at(spikes, read, tau, levels[k])
        levels[:] = features[-1]
        return features if self.power == 1 else np.power(features, self.power, out=features)

    def blocks(self, spikes: Spikes, times: FloatArray) -> Iterator[FloatArray]:
        """The features of one epoch from rest, in blocks that bound the memory."""
        levels, since = self.at_rest(), -np.inf
        size = max(BLOCK_VALUES // levels.size, 1)
        for start in range(0, len(times), size):
            block = times[start : start + size]
            yield self.advance(levels, since, spikes, block)
            since = block[-1]


class Decoding(NamedTuple):
    """The numbers in ::

        parts[k] = (features[k] - mean[k]) @ weights[k]
        hidden = max(parts.ravel() @ hidden_weights + hidden_bias, 0)
        estimate = intercept + sum over k of parts[k, :n_outputs] + hidden @ output_weights

    A linear decoder has no hidden units. Otherwise the estimate is held within `limits`.
    """

    filters: FilterBank
    mean: FloatArray  # (n_filters, n_units)
    weights: FloatArray  # (n_filters, n_units, n_parts)
    hidden_weights: FloatArray  # (n_filters * n_parts, n_hidden)
    hidden_bias: FloatArray  # (n_hidden,)
    output_weights: FloatArray  # (n_hidden, n_outputs)
    intercept: FloatArray  # (n_outputs,)
    limits: FloatArray | None  # (2, n_outputs)

    def spread_over(self, is_read: np.ndarray) -> Decoding:
        """The same decoder for more units, of which it reads only those that are marked."""

        def spread(values: FloatArray) -> FloatArray:
            wide = np.zeros((len(values), len(is_read), *values.shape[2:]))
            wide[:, is_read] = values
            return wide

        filters = self.filters._replace(resting=spread(self.filters.resting[None])[0])
        return self._replace(filters=filters, mean=spread(self.mean), weights=spread(self.weights))

    def parts(self, features: FloatArray) -> FloatArray:
        """What each filter says by itself, as ``[time, filter, part]``."""
        return weighed(features - self.mean, self.weights)

    def estimates(self, parts: FloatArray) -> FloatArray:
        """The estimates in the target's units, as ``[time, output]``."""
        hidden = parts.reshape(len(parts), -1) @ self.hidden_weights + self.hidden_bias
        result = parts[:, :, : len(self.intercept)].sum(axis=1) + self.intercept
        result += np.maximum(hidden, 0) @ self.output_weights
        return result if self.limits is None else result.clip(self.limits[0], self.limits[1])

    def run(self, spikes: Spikes, times: FloatArray) -> FloatArray:
        """The estimates for ascending `times` in one epoch, from rest."""
        rows = [
            self.estimates(self.parts(features[start : start + 4096]))
            for features in self.filters.blocks(spikes, times)
            for start in range(0, len(features), 4096)
        ]
        return np.concatenate(rows)


def weighed(features: FloatArray, weights: FloatArray) -> FloatArray:
    """Each filter's features times that filter's weights."""
    return (features.swapaxes(0, 1) @ weights).swapaxes(0, 1)
