"""From recorded spikes to the value of a signal."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from brian2 import Quantity
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray
from ..checks import MAX_FEATURES, MAX_VALUES, number, one_of, random_generator, within_limit
from ..exporting.description import Description
from ..parallel import using_cores
from ..pipeline.decoding import Decoding
from ..pipeline.scaler import Scaler
from ..reservoirs.circuit import CircuitReservoir
from ..reservoirs.relay import Relay
from ..saving import Saveable
from ..selection.decoding import DecoderSearch, Epoch
from ..selection.folds import N_FOLDS
from ..series import Layout, Series
from ..series.containers import class_names
from ..spiking.spikes import Spikes, is_one_recording, read_spikes, read_trials, spikes_in_seconds
from ..units import one_time, seconds
from .decoder_stream import DecoderStream
from .exportable import Exportable
from .scoring import r_squared
from .stamps import by_epoch, check_spike_unit, has_stamps, outside_error, read_stamps, stamped

_CONTRIBUTION_ROWS = 5000


@dataclass(eq=False, repr=False)
class Decoder(Saveable, Exportable, BaseEstimator):
    """Estimates a signal, such as a position or a stimulus, from the spikes of a population.

    It filters each unit's spikes, and weighs the rates by ridge regression. The filters' time
    constants, their lags, a square root and a nonlinear second stage are chosen by cross-validation
    on five contiguous blocks of the training data.

    Parameters
    ----------
    reservoir : SpikingReservoir or ImportedReservoir, optional
        A network that takes spikes. The units drive a copy of it, whose cells are decoded beside
        them. By default the units are decoded alone.
    dt : Quantity, optional
        The time between estimates, unless `predict` is given times. The time constants that are
        tried start from it. By default the target's median sampling step.
    lookahead : Quantity, optional
        How long after an estimate's time its spikes may come. By default not at all, which is
        causal. A sensory response follows its stimulus, and needs this.
    linear : bool
        Whether to keep the estimate linear in the spikes, with no square root and no second stage.
    random_state : int, optional
        Seeds the nonlinear second stage, and a reservoir that has no seed of its own.
    n_jobs : int or None
        How many cores to use, as in joblib: -1 is all of them.

    Attributes
    ----------
    decoding_ : Decoding
        The fitted model as frozen data. Its `filters` hold the chosen time constants and lags.
    dt_ : float
        The time between estimates, in seconds.
    selection_results_ : pandas.DataFrame
        Every candidate that was tried. Its `loss` is 1 minus the cross-validated R squared.

    Examples
    --------
    >>> from brian_tdsrc import datasets
    >>> spikes, position = datasets.hippocampus()
    >>> decoder = Decoder(random_state=0).fit(spikes, position.loc[:5000])
    >>> decoder.predict(spikes, at=position.loc[5100:5110]).shape
    (101, 2)
    """

    reservoir: CircuitReservoir | None = None
    _: KW_ONLY
    dt: Quantity | None = None
    lookahead: Quantity | None = None
    linear: bool = False
    random_state: Any = None
    n_jobs: int | None = -1

    decoding_: Decoding = field(init=False)
    dt_: float = field(init=False)
    selection_results_: pd.DataFrame = field(init=False)
    output_layout_: Layout = field(init=False)
    reservoir_: CircuitReservoir | None = field(init=False)
    n_units_: int = field(init=False)
    unit_names_: list[Any] | None = field(init=False)

    def fit(self, spikes: Any, target: Any, *, times: Any = None) -> Self:
        """Fit on the samples of `target` that are not missing and lie in an epoch of `spikes`.

        Parameters
        ----------
        spikes : Spikes, or anything that `Spikes.read` takes
            The recording, or a list of trials. Each trial and each epoch starts from rest.
        target : series of shape (n_samples,) or (n_samples, n_channels)
            The signal to estimate, or a list with one for each trial. It comes from pynapple, Neo
            or pandas, whose index is in seconds or a TimedeltaIndex. Its times are on the spikes'
            clock, and need not be evenly spaced.
        times : Quantity of shape (n_samples,), optional
            The times of a `target` that has none of its own.

        Returns
        -------
        self
            The fitted model.
        """
        if self.reservoir is not None and not getattr(self.reservoir, "can_take_spikes", False):
            raise TypeError(
                f"reservoir must be a spiking reservoir or None, not {self.reservoir!r}. An "
                "imported network needs a SpikeGeneratorGroup as its input."
            )
        lookahead = 0.0 if self.lookahead is None else one_time("lookahead", self.lookahead)
        lookahead = number("lookahead", lookahead, low=0)
        linear = one_of("linear", self.linear, [False, True])
        rng = random_generator(self.random_state)
        recordings = _recordings(spikes, None, None)
        within_limit("units", recordings[0].n_neurons, MAX_FEATURES, "Merge or drop some.")
        epochs, values, layout = _paired(recordings, is_one_recording(spikes), target, times, None)
        if len(values) < 2 * N_FOLDS or not any(len(epoch.spikes.indices) for epoch in epochs):
            raise ValueError(
                f"Fitting needs spikes, and at least {2 * N_FOLDS} samples of the target during "
                f"the recording that are not missing. There are {len(values)}."
            )
        dt = _typical_step(epochs) if self.dt is None else seconds("dt", self.dt)
        reservoir = None if self.reservoir is None else clone(self.reservoir)
        if reservoir is not None:
            if reservoir.random_state is None:
                reservoir.random_state = int(rng.integers(2**31))
            reservoir.fit([_covered(epoch, dt) for epoch in epochs])
        with using_cores(self.n_jobs):
            epochs = _with_reservoir(epochs, reservoir, lookahead)
            fitted = DecoderSearch(epochs, values, dt, lookahead, linear, rng).fit()
        self.decoding_, self.selection_results_ = fitted
        self.dt_, self.output_layout_, names = dt, layout, recordings[0].names
        self.reservoir_, self.n_units_ = reservoir, recordings[0].n_neurons
        self.unit_names_ = None if names is None else list(names)
        return self

    def predict(self, spikes: Any, *, at: Any = None) -> Any:
        """Estimate the target at some times, each from the spikes before it.

        Parameters
        ----------
        spikes : Spikes, or anything that `Spikes.read` takes
            A recording or a list of trials. The units are matched by their keys, if they have any.
        at : Quantity, or an object with time stamps, optional
            When to estimate, or a list of that for trials. By default every `dt_` of each epoch.

        Returns
        -------
        series of shape (n_times,) or (n_times, n_channels), or a list of them
            The estimates, which are NaN well outside the epochs. They have the type of `at`, or are
            an array for plain times. Without `at` they are pandas, or pynapple for its spikes.
        """
        recordings = self._read(spikes)
        if is_one_recording(spikes):
            return self._predict(recordings[0], spikes, at, "at")
        trials = zip(recordings, spikes, _for_each("at", at, len(spikes)), strict=True)
        return [self._predict(*trial, f"at[{k}]") for k, trial in enumerate(trials)]

    def score(self, spikes: Any, target: Any, *, times: Any = None) -> float:
        """Return R squared, on the samples that are not missing and lie in an epoch of `spikes`.

        Parameters
        ----------
        spikes : Spikes, or anything that `Spikes.read` takes
            A recording or a list of trials, as in `fit`.
        target : series of shape (n_samples,) or (n_samples, n_channels)
            The true values, as in `fit`.
        times : Quantity of shape (n_samples,), optional
            The times of a `target` that has none of its own.

        Returns
        -------
        float
            The mean over the channels.
        """
        epochs, values = self._scored(spikes, target, times)
        with using_cores(self.n_jobs):
            return r_squared([values], [np.vstack([self.decoding_.run(*e) for e in epochs])], 0)

    def contributions(self, spikes: Any, target: Any, *, times: Any = None) -> pd.Series:
        """Measure how much `score` falls if a unit's features are held at their training means.

        Pass held-out data, on which a unit that only fits noise gets zero or less. Redundant units
        share their credit. At most 5,000 samples are used, evenly spread.

        Parameters
        ----------
        spikes : Spikes, or anything that `Spikes.read` takes
            A recording or a list of trials, as in `fit`.
        target : series of shape (n_samples,) or (n_samples, n_channels)
            The true values, as in `fit`.
        times : Quantity of shape (n_samples,), optional
            The times of a `target` that has none of its own.

        Returns
        -------
        pandas.Series
            The fall in R squared for each unit, and then for each cell of any reservoir.
        """
        epochs, values = self._scored(spikes, target, times)
        model, stride = self.decoding_, math.ceil(len(values) / _CONTRIBUTION_ROWS)
        starts = np.cumsum([0, *(len(epoch.times) for epoch in epochs)])
        chosen = [
            (e.spikes, e.times[-k % stride :: stride]) for e, k in zip(epochs, starts, strict=False)
        ]
        features = np.concatenate([block for e in chosen for block in model.filters.blocks(*e)])
        parts, values, scale = model.parts(features), values[::stride], Scaler.of([values]).scale_

        def loss(parts: FloatArray) -> float:
            return float(np.mean(((model.estimates(parts) - values) / scale) ** 2))

        own = zip(
            (features - model.mean).transpose(2, 0, 1), model.weights.swapaxes(0, 1), strict=True
        )
        with using_cores(self.n_jobs):
            losses = [loss(parts - rates[:, :, None] * weights) for rates, weights in own]
        names = [*(self.unit_names_ or range(self.n_units_))]
        names += [f"reservoir {k}" for k in range(len(losses) - len(names))]
        index = pd.Index(names, name="unit", tupleize_cols=False)
        return pd.Series(losses, index, name="contribution") - loss(parts)

    def stream(self) -> DecoderStream:
        """Start a copy of the decoder that takes spikes as they arrive.

        Returns
        -------
        DecoderStream
            The running decoder, which gives the same estimates as `predict`.
        """
        check_is_fitted(self)
        relay = None if self.reservoir_ is None else Relay(self.reservoir_.fastest())
        fitted = self.decoding_, self.dt_, self.output_layout_, self.unit_names_
        return DecoderStream(*fitted, self.decoding_.filters.at_rest(), relay=relay)

    def _description(self) -> Description:
        return Description(
            kind="Decoder",
            n_inputs=self.n_units_,
            n_outputs=self.output_layout_.n_channels,
            names=self.unit_names_ or (),
            takes_spikes=True,
            decoding=self.decoding_,
            reservoir=self.reservoir_,
        )

    def _read(self, spikes: Any) -> list[Spikes]:
        check_is_fitted(self)
        return _recordings(spikes, self.n_units_, self.unit_names_)

    def _scored(self, spikes: Any, target: Any, times: Any) -> tuple[list[Epoch], FloatArray]:
        recordings, single = self._read(spikes), is_one_recording(spikes)
        epochs, values, _ = _paired(recordings, single, target, times, self.output_layout_)
        if len(values) < 2:
            raise ValueError("target needs two samples during the recording that are not missing.")
        return self._heard(epochs), values

    def _heard(self, epochs: list[Epoch]) -> list[Epoch]:
        with using_cores(self.n_jobs):
            return _with_reservoir(epochs, self.reservoir_, self.decoding_.filters.lookahead)

    def _predict(self, spikes: Spikes, given: Any, at: Any, name: str) -> Any:
        if at is None:
            times = np.concatenate(list(_grids(spikes, self.dt_)))
            at = given if "pynapple" in class_names(given) else None
            if not len(times):
                raise ValueError(
                    f"The recording is shorter than one step, {self.dt_:g} s. Pass at."
                )
        else:
            times = read_stamps(name, at, spikes)
        # pynapple ends a recording at its last spike, so a short silence still belongs to it.
        filters = self.decoding_.filters
        margin = max((filters.taus + filters.lags).max(), 10 / (filters.resting.sum() or math.inf))
        rows = np.full((len(times), self.output_layout_.n_channels), np.nan)
        if not (covered := list(by_epoch(spikes, times, margin))):
            raise outside_error(name, times, spikes)
        epochs = self._heard([Epoch(epoch, times[chosen]) for epoch, chosen in covered])
        with using_cores(self.n_jobs):
            for epoch, (_, chosen) in zip(epochs, covered, strict=True):
                rows[chosen] = self.decoding_.run(*epoch)
        return stamped(rows, times, self.output_layout_, at)


def _recordings(spikes: Any, n_units: int | None, names: Any) -> list[Spikes]:
    if not is_one_recording(spikes):
        trials = read_trials("spikes", spikes, n_units)
    else:
        trials = [read_spikes("spikes", spikes)]
    return [trial.matched("spikes", n_units or trial.n_neurons, names) for trial in trials]


def _covered(epoch: Epoch, dt: float) -> Spikes:
    """The spikes during the target. Others may be kept for a test, and must not set any weight."""
    spikes, times = epoch
    start = spikes.t_start_ if len(times) == 1 else max(times[0] - dt, spikes.t_start_)
    return spikes.cut(start, max(times[-1], start + dt))


def _with_reservoir(epochs: list[Epoch], reservoir: Any, lookahead: float) -> list[Epoch]:
    """The epochs, in which the cells of the `reservoir` follow the units that drive them."""
    if reservoir is None:
        return epochs
    if any(output.variable for output in reservoir.circuit_.outputs):
        raise TypeError("A Decoder reads spikes, so the reservoir's output must be cells.")
    dt, joined = reservoir.circuit_.dt, []
    inputs = [s.cut(s.t_start_, max(times[-1] + lookahead, s.t_start_) + dt) for s, times in epochs]
    for spikes, (_, times), run in zip(inputs, epochs, reservoir.simulate(inputs), strict=True):
        start, size = spikes.t_start_, spikes.n_neurons + run.rates.shape[1]
        # An input is put at the start of its step, so the answer counts as one step later.
        indices = np.append(spikes.indices, run.spike_indices + spikes.n_neurons)
        stamps = np.append(spikes.times_, start + dt + run.spike_times)
        joined.append(Epoch(spikes_in_seconds(indices, stamps, size, start), times))
    return joined


def _for_each(name: str, values: Any, n_trials: int) -> list[Any]:
    if values is None:
        return [None] * n_trials
    if not (isinstance(values, list | tuple) or np.ndim(values) == 3) or len(values) != n_trials:
        raise ValueError(f"spikes has {n_trials} trials, so {name} must be a list of as many.")
    return list(values)


def _paired(
    recordings: list[Spikes], single: bool, target: Any, times: Any, layout: Layout | None
) -> tuple[list[Epoch], FloatArray, Layout]:
    """The epochs in which the target is known, its rows in their order, and its layout."""
    epochs, kept, n = [], [], len(recordings)
    targets = [target] if single else _for_each("target", target, n)
    all_times = [times] if single else _for_each("times", times, n)
    for k, (spikes, target, times) in enumerate(zip(recordings, targets, all_times, strict=True)):
        name = "target" if single else f"target[{k}]"
        series = (layout or Series).read(name, target, finite=False, even=False)
        values, layout = np.concatenate(series.trials), layout or series.layout
        if series.nested:
            raise TypeError(f"{name} is a list of trials, but its spikes are one recording.")
        if times is None and not has_stamps(target):
            raise TypeError(f"{name} has no time stamps. Pass times=, with one for each sample.")
        stamps = read_stamps(*((name, target) if times is None else ("times", times)), spikes)
        if len(stamps) != len(values):
            raise ValueError(
                f"{name} has {len(values)} samples, but there are {len(stamps)} times."
            )
        if np.isinf(values).any():
            raise ValueError(f"{name} holds infinity. Mark a missing sample with NaN.")
        covered = list(by_epoch(spikes, stamps))
        if not covered:
            raise outside_error(name, stamps, spikes)
        check_spike_unit(name, stamps, spikes)
        for epoch, rows in covered:
            if len(rows := rows[~np.isnan(values[rows]).any(axis=1)]):
                epochs.append(Epoch(epoch, stamps[rows]))
                kept.append(values[rows])
    assert layout is not None
    return epochs, np.concatenate([np.empty((0, layout.n_channels)), *kept]), layout


def _typical_step(epochs: list[Epoch]) -> float:
    """The median step of the target. With one sample a trial, a share of the time before it."""
    steps = np.concatenate([np.diff(epoch.times) for epoch in epochs])
    if not steps.any():
        steps = np.array([epoch.times[0] - epoch.spikes.t_start_ for epoch in epochs]) / 32
    if not (steps > 0).any():
        raise ValueError("Every sample of the target lies at the start of its spikes. Pass dt.")
    return float(f"{np.median(steps[steps > 0]):.8g}")


def _grids(spikes: Spikes, dt: float) -> Iterator[FloatArray]:
    """The end of each whole step of `dt`, in each epoch."""
    within_limit("estimates", spikes.length(dt), MAX_VALUES // 10, "Pass at.")
    for start, stop in spikes.epochs_.tolist():
        epoch = spikes.cut(start, stop) if math.isfinite(stop) else spikes
        yield np.minimum(start + dt * np.arange(1, math.floor(epoch.length(dt)) + 1), stop)
