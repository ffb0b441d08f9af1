"""Alarms for samples that a forecaster did not expect."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ..checks import number
from ..exporting.description import Description
from ..parallel import using_cores
from ..pipeline.alarms import AlarmRule, Drift, Findings, Watch
from ..saving import Saveable
from ..selection.threshold import LEAST_JUDGED, calibrated
from ..series import Layout, Series
from .exportable import Exportable
from .forecaster import Forecaster
from .stream import read_samples


@dataclass(eq=False, repr=False)
class AnomalyDetector(Saveable, Exportable, BaseEstimator):
    """Raises an alarm at each sample that lies too far from its one-step forecast.

    The residual and its running mean over the last few samples are each measured in their own
    standard deviations. A sample's score is the largest of these, over all channels. The threshold
    is set on the end of the normal data, which the forecaster does not see.

    Between alarms the detector follows drift: the readout's intercept quickly, and its weights and
    the deviations slowly. It learns nothing from an alarm, nor from the ``0.03 / false_alarm_rate``
    samples after it (at most 1,000), nor from a channel that has repeated one value 100 times.

    Parameters
    ----------
    forecaster : Forecaster, optional
        The model of normal data, by default ``Forecaster()``. A copy of it is fitted anew.
    false_alarm_rate : float
        The share of normal samples that may raise an alarm, up to 0.1.
    held_back : float
        The share of the normal data, at its end, on which the threshold is set. That should be at
        least ``10 / false_alarm_rate`` samples.
    fast_memory : float or None
        About how many samples the intercept remembers. None keeps it fixed.
    slow_memory : float or None
        About how many samples the readout's weights and the residual's standard deviation remember,
        or None to fix them. A fault that grows much more slowly is taken for drift.

    Attributes
    ----------
    forecaster_ : Forecaster
        The fitted copy of `forecaster`.
    rule_ : AlarmRule
        The threshold and the rates of learning, as frozen data. The first `warm_up` samples from
        rest raise no alarm: the forecaster's washout, and the window of any `RollingScale`.
    drift_ : Drift
        What had been learnt by the end of the normal data, where each `predict` and each stream
        start. The first row of its `deviation` is that of each channel's residual.
    lead_in_ : Series
        The last `warm_up` normal samples, which are fed before a series that directly follows them.

    Examples
    --------
    >>> from brian_tdsrc import ESN
    >>> series = np.sin(np.arange(9000) / 5) + np.random.default_rng(0).normal(0, 0.05, 9000)
    >>> detector = AnomalyDetector(Forecaster(ESN(50), random_state=0)).fit(series[:8000])
    >>> series[8500] += 0.5
    >>> bool(detector.stream(series[:8000]).step(series[8000:])[500])
    True
    """

    forecaster: Forecaster | None = None
    _: KW_ONLY
    false_alarm_rate: float = 0.001
    held_back: float = 0.5
    fast_memory: float | None = 200
    slow_memory: float | None = 5000

    forecaster_: Forecaster = field(init=False)
    rule_: AlarmRule = field(init=False)
    drift_: Drift = field(init=False)
    lead_in_: Series = field(init=False)

    @property
    def threshold_(self) -> float:
        """The score above which a sample is an alarm, in standard deviations of the residual."""
        return self.rule_.threshold

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on normal data, with no faults in it.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The normal data. The end of each trial is held back to set the threshold.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted model.
        """
        if not isinstance(self.forecaster, Forecaster | None):
            raise TypeError(f"forecaster must be a Forecaster(...), not {self.forecaster!r}.")
        rate = number("false_alarm_rate", self.false_alarm_rate, 0, 0.1, above=True)
        share = number("held_back", self.held_back, 0, 0.9, above=True)
        fast, slow = (
            math.inf if (value := getattr(self, name)) is None else number(name, value, low=2)
            for name in ("fast_memory", "slow_memory")
        )
        normal = Series.read("series", series)
        cuts = [len(trial) - int(share * len(trial)) for trial in normal.trials]
        trials = [(x[:cut], x[cut:]) for x, cut in zip(normal.trials, cuts, strict=True)]
        n_held_back = sum(len(end) for _, end in trials)
        if n_held_back < LEAST_JUDGED:
            raise ValueError(
                f"series is too short: {n_held_back} samples are held back, and a threshold needs "
                f"{LEAST_JUDGED}. Pass more, or raise held_back.{normal.transposed_hint}"
            )
        if n_held_back * rate < 1:
            warnings.warn(
                f"The {n_held_back} samples that are held back are too few to show a "
                f"false_alarm_rate of {rate:g}, so the threshold is extrapolated. Pass "
                f"{10 / rate / share:,.0f} normal samples or more.",
                stacklevel=2,
            )
        early = normal.cut([(k, slice(cut)) for k, cut in enumerate(cuts)])
        forecaster = Forecaster() if self.forecaster is None else clone(self.forecaster)
        forecaster.fit(early.like(early.trials))
        with using_cores(forecaster.n_jobs):
            self.rule_, self.drift_ = calibrated(forecaster.pipeline_, trials, rate, fast, slow)
        end = normal.cut([(len(trials) - 1, slice(-self.rule_.warm_up, None))])
        self.forecaster_, self.lead_in_ = forecaster, end.last()
        return self

    def predict(self, series: Any) -> Any:
        """Find the alarms in a series.

        A series whose index directly follows the normal data's is checked from its first sample.
        Any other starts from rest, with a warning that its warm-up can raise no alarm.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The series to check, or its trials.

        Returns
        -------
        array of bool of shape (n_samples,), or a list of them
            True at each alarm. A series of pandas or pynapple keeps its type and its times.
        """
        read, found = self._findings(series)
        return _flat(read, [findings.scores > self.threshold_ for findings in found], "alarm")

    def score_samples(self, series: Any) -> Any:
        """Measure how far each sample lies from its forecast, starting as `predict` does.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The series to check, or its trials.

        Returns
        -------
        array of shape (n_samples,), or a list of them
            The scores, in standard deviations. Unlike in scikit-learn, a high one is unusual.
        """
        read, found = self._findings(series)
        return _flat(read, [findings.scores for findings in found], "score")

    def explain(self, series: Any) -> pd.DataFrame:
        """List the alarms in a series, with the channel and the reservoir's units behind each.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels)
            The series to check.

        Returns
        -------
        pandas.DataFrame
            A row for each alarm, indexed by its time or row number, with its `score`, the `channel`
            that had it, and the `residual` there, on the scale of the normal data. Its `units` are
            those of the reservoir, ten at most, that moved this channel's estimate furthest from
            its usual value, largest first.
        """
        read, found = self._findings(series)
        read.only_trial()
        return _table(found[0], self.threshold_, read.layout, read.times[0], 0)

    def stream(self, history: Any = None) -> AlarmStream:
        """Start a copy of the detector that takes live data.

        Parameters
        ----------
        history : array of shape (n_samples,) or (n_samples, n_channels), optional
            Samples to feed first. By default the stream starts from rest.

        Returns
        -------
        AlarmStream
            The running detector.
        """
        stream = AlarmStream(self._watch(), self.forecaster_.input_layout_)
        if history is not None:
            stream.step(history)
        return stream

    def _description(self) -> Description:
        model, rule = self.forecaster_._description(), self.rule_
        parts: dict[str, Any] = {"washout": rule.warm_up, "rule": rule, "drift": self.drift_}
        return replace(model, kind="AnomalyDetector", history=None, **parts)

    def _watch(self) -> Watch:
        check_is_fitted(self)
        return Watch.start(self.forecaster_.pipeline_.fastest().start(), self.rule_, self.drift_)

    def _findings(self, series: Any) -> tuple[Series, list[Findings]]:
        at_rest, read = self._watch(), self.forecaster_.input_layout_.read("series", series)
        found, n_blind = [], 0
        with using_cores(self.forecaster_.n_jobs):
            for k, trial in enumerate(read.trials):
                watch = at_rest.copy()
                if _follows(read, k, self.lead_in_):
                    watch.feed(self.lead_in_.trials[0])
                n_blind = max(n_blind, self.rule_.warm_up - watch.running.inputs.n_samples)
                found.append(watch.feed(trial))
        if n_blind:
            warnings.warn(
                f"The first {n_blind} samples are not checked, since the detector starts from "
                "rest. To check them, feed what came before: stream(history).step(series).",
                stacklevel=3,
            )
        return read, found


@dataclass(eq=False, repr=False)
class AlarmStream(Saveable):
    """A detector with its state, which takes live data. Get one from `AnomalyDetector.stream`.

    Feeding a series in any pieces gives the same as feeding it whole. The detector itself is
    never changed.

    Parameters
    ----------
    watch, layout : object
        The running detector and the form of its input, which the detector supplies.
    latest, times, next_time : object
        What the stream keeps of its latest `step`.
    """

    watch: Watch
    layout: Layout
    latest: Findings | None = None
    times: pd.Index | None = None  # of the latest block
    next_time: pd.Index | None = None

    @property
    def scores(self) -> np.ndarray:
        """The score of each sample of the latest `step`."""
        return np.empty(0) if self.latest is None else self.latest.scores.copy()

    def step(self, X: Any) -> Any:
        """Feed the next samples, and check each for an alarm.

        Parameters
        ----------
        X : float or array
            One sample, which is a number or with several channels a 1-D array, or a block of them.

        Returns
        -------
        bool, or array of bool of shape (n_samples,)
            True at each alarm.
        """
        samples, block = read_samples("X", X, self.layout)
        if block is not None:
            remedy = "Feed the samples between, or start a new stream."
            block.check_starts_at(self.next_time, remedy)
        watch = self.watch.copy()  # so that a failure changes nothing
        self.watch, self.latest = watch, watch.feed(samples)
        self.times, self.next_time = (block.times[0], block.next_time) if block else (None, None)
        alarms = self.latest.scores > watch.rule.threshold
        return bool(alarms[0]) if block is None else _flat(block, [alarms], "alarm")

    def explain(self) -> pd.DataFrame:
        """List the alarms of the latest `step`.

        Returns
        -------
        pandas.DataFrame
            A row for each alarm, as in `AnomalyDetector.explain`.
        """
        if self.latest is None:
            raise ValueError("There is nothing to explain yet. Call step first.")
        first = self.watch.running.inputs.n_samples - len(self.latest.scores)
        return _table(self.latest, self.watch.rule.threshold, self.layout, self.times, first)


def _follows(series: Series, trial: int, earlier: Series) -> bool:
    """Whether a trial's times, or its row numbers, go on from the end of `earlier`."""
    own, before = series.times[trial], earlier.times[-1]
    if (verdict := series.starts_at(earlier.next_time, trial)) is not None:
        return verdict
    if own is None or before is None or not own.dtype.kind == before.dtype.kind == "i":
        return False
    return bool(own[0] == before[-1] + 1)


def _flat(series: Series, values: list[Any], name: str) -> Any:
    """One value for each sample. Neo has no signals of truth values, so it gets a plain array."""
    if series.container in ("neo", "quantities"):
        series = replace(series, container="numpy", times=[None] * len(values))
    return series.like(values, Layout(1, True, [name]))


def _table(
    findings: Findings, threshold: float, layout: Layout, times: pd.Index | None, first: int
) -> pd.DataFrame:
    rows = np.flatnonzero(findings.scores > threshold)
    channels = findings.channels[rows]
    names = (None if layout.flat else layout.names) or range(layout.n_channels)
    columns = {
        "score": findings.scores[rows],
        "channel": [names[channel] for channel in channels],
        "residual": findings.residuals[rows, 0, channels],
        "units": [units[units >= 0].tolist() for units in findings.units],
    }
    index = pd.Index(first + rows, name="sample") if times is None else times[rows]
    return pd.DataFrame(columns, index)
