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
from ..pipeline.watching import AlarmRule, Drift, Findings, Watch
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
    samples after it (at most 1,000).

    Parameters
    ----------
    forecaster : Forecaster, optional
        By default ``Forecaster()``. It is copied and fitted anew, and never changed.
    false_alarm_rate : float
        The share of normal samples that may raise an alarm, up to 0.1.
    held_back : float
        The share of the normal data, at its end, on which the threshold is set. That should be at
        least ``10 / false_alarm_rate`` samples.
    fast_memory : float or None
        About how many samples the intercept remembers. None keeps it fixed.
    slow_memory : float or None
        Likewise the readout's weights and the residual's deviation. A fault that grows much more
        slowly than this is taken for drift.

    Attributes
    ----------
    forecaster_ : Forecaster
    threshold_ : float
        In standard deviations of the residual.
    rule_ : AlarmRule
        The threshold and the rates of learning, as frozen data. The first `warm_up` samples from
        rest raise no alarm: the forecaster's washout, and the window of any `RollingScale`.
    drift_ : Drift
        What had been learnt by the end of the normal data, where each `predict` and each stream
        start. The first row of its `deviation` is that of each channel's residual.

    Examples
    --------
    >>> from brian_tdsrc import ESN
    >>> series = np.sin(np.arange(9000) / 5) + np.random.default_rng(0).normal(0, 0.05, 9000)
    >>> detector = AnomalyDetector(Forecaster(ESN(50), random_state=0)).fit(series[:8000])
    >>> series[8500] += 0.5
    >>> bool(detector.predict(series[8000:])[500])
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

    @property
    def threshold_(self) -> float:
        return self.rule_.threshold

    def fit(self, series: Any, y: None = None) -> Self:
        """Fit on normal data, with no faults in it.

        Parameters
        ----------
        series : array of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The end of each trial is held back.
        y : None
            Ignored, as in scikit-learn's pipelines.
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
        self.forecaster_ = forecaster
        return self

    def predict(self, series: Any) -> Any:
        """Start from rest, and return whether each sample is an alarm.

        The warm-up raises none. The result has the type and the times of `series`.
        """
        read, found = self._findings(series)
        return _flat(read, [findings.scores > self.threshold_ for findings in found], "alarm")

    def score_samples(self, series: Any) -> Any:
        """As `predict`, but return each sample's score. Unlike in scikit-learn, high is unusual."""
        read, found = self._findings(series)
        return _flat(read, [findings.scores for findings in found], "score")

    def explain(self, series: Any) -> pd.DataFrame:
        """A table of the alarms in one series, indexed by their times or their row numbers.

        Returns
        -------
        pandas.DataFrame
            With each alarm's `score`, the `channel` that had it, and the `residual` there. Its
            `units` are the ten of the reservoir that moved that channel's estimate furthest from
            its usual value, largest first. A unit that did not move it is left out.
        """
        read, found = self._findings(series)
        read.only_trial()
        return _table(found[0], self.threshold_, read.layout, read.times[0], 0)

    def stream(self, history: Any = None) -> "AlarmStream":
        """An `AlarmStream` for live data, at rest or after `history`."""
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
        with using_cores(self.forecaster_.n_jobs):
            return read, [at_rest.copy().feed(trial) for trial in read.trials]


@dataclass(eq=False, repr=False)
class AlarmStream(Saveable):
    """A detector with its state, from ``detector.stream()``. The detector itself is never changed.

    Feeding a series in any pieces gives what ``detector.predict`` gives on the whole.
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
        """Feed one sample or a block of them, and return whether each is an alarm.

        One sample is a number or, with several channels, a 1-D array. Anything else is a block.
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
        """The table of `AnomalyDetector.explain`, for the latest `step`."""
        if self.latest is None:
            raise ValueError("There is nothing to explain yet. Call step first.")
        first = self.watch.running.inputs.n_samples - len(self.latest.scores)
        return _table(self.latest, self.watch.rule.threshold, self.layout, self.times, first)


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
