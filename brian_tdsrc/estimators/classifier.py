"""From whole trials to labels."""

import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from brian2 import second
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, as_series
from ..checks import one_of, whole_number
from ..exporting.description import Description
from ..parallel import using_cores
from ..pipeline.fitted import Pipeline
from ..pipeline.pooling import pooled
from ..pipeline.preprocessing import Preprocessing
from ..pipeline.scaler import Scaler
from ..pipeline.settings import TrialSettings
from ..pipeline.staged_preprocessing import with_stages
from ..pipeline.stages import InputStages
from ..pipeline.task import Task, with_noise
from ..pipeline.training import input_range
from ..pipeline.trial_means import TrialMeans
from ..readout.delay_readout import DelayReadout
from ..readout.predictor import Predictor
from ..reservoirs.no_reservoir import NoReservoir
from ..reservoirs.recording import Recording, VariablesToRecord, outputs_to_record
from ..reservoirs.spiking import SpikingReservoir
from ..selection.arguments import Request
from ..selection.search import Search
from ..selection.trial_choice import best_for_trials, ridge_strengths
from ..series import Layout, Series
from ..series.containers import class_names, holds_spikes, is_listed, refuse_spikes
from ..spiking.afferents import input_cells
from ..spiking.rates import filter_spikes
from ..spiking.spikes import Spikes, read_trials
from .base import ReservoirModel
from .labels import accuracy, classes_and_targets, read_labels, trial_weights, unwrapped, winning

_SAMPLES_A_TRIAL = 32


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, ReservoirModel):
    """Gives a label to each trial. Trials may differ in length, and each starts from rest.

    The readout gives evidence for each class at every sample, and the class with the most evidence,
    pooled over the trial, wins. Spikes reach a `SpikingReservoir` through synapses, and an imported
    network through its `SpikeGeneratorGroup`. Any other reservoir gets their rates.

    An argument that is "auto" is chosen by leaving out each training trial in turn. One that is
    None takes the reservoir's default, as in `Forecaster`; "auto" lags are five or one.

    Parameters
    ----------
    reservoir : SpikingReservoir, ImportedReservoir, ESN or "none", optional
        The network that turns the input into features, by default a `SpikingReservoir`. It is
        copied. With "none" the readout sees the input itself, which is the baseline to beat.
    input_stages : list of Difference, Sign and RollingScale, optional
        Transformations that are applied to a signal first, in this order.
    n_lags : int or "auto", optional
        How many delayed copies of the features the readout sees, the present one included.
    lag_step : int or "auto"
        The samples between the copies. "auto" tries 1, and the step that spreads them over a trial.
    delays : sequence of int, optional
        The readout's delays in samples, in place of `n_lags` and `lag_step`.
    powers : sequence of int or "auto", optional
        The powers of each feature that the readout sees: ``(1, 2)`` adds the squares.
    lag_decay : float in (0, 1] or "auto", optional
        Weakens old lags: the features of the k-th delay count as scaled by ``lag_decay ** k``.
    window : int or "auto", optional
        How many samples of the input, the present one included, drive the reservoir at once.
    window_step : int or "auto", optional
        The samples between those of the window. By default 1, or "auto" if `window` is.
    passthrough : bool, optional
        Whether the readout also sees the input window. By default it does not.
    alpha : float or "auto"
        The ridge penalty, relative to the variance of the features as in `DelayReadout`.
    training_noise : float, optional
        The standard deviation of noise that is added to a scaled signal in training. By default 0.
    washout : int, optional
        The samples at the start of each trial whose evidence does not count. By default none.
    random_state : int, optional
        Seeds all random draws. A reservoir keeps its own seed, which is also the default here.
    n_jobs : int or None
        How many cores to use, as in joblib: -1 is all of them.
    pooling : "auto", "mean", "end" or int, optional
        Whether the decision is the mean evidence or that of the last sample. A number divides each
        trial into so many equal segments, which have a readout each. By default "auto", but "mean"
        if you give a number of lags, or `delays`.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels, sorted if they have an order.
    spike_step_ : float or None
        If spikes were turned into rates, the sampling step and time constant of those, in seconds.
    pipeline_ : Pipeline
        The fitted model as frozen data, which predictions, streams and exports all use.
    settings_ : Settings
        The arguments as they were used, with a value in place of each None and "auto".
    selection_results_ : pandas.DataFrame
        Every candidate that was tried, with its settings and its loss.

    Examples
    --------
    >>> waves = [np.sin(np.arange(30 + k) * pace + k) for pace in (0.3, 1.2) for k in range(10)]
    >>> model = Classifier(random_state=0).fit(waves, ["slow"] * 10 + ["fast"] * 10)
    >>> model.predict([np.cos(np.arange(35) * 1.2)]).tolist()
    ['fast']
    """

    _: KW_ONLY
    pooling: str | int | None = None

    classes_: NDArray[Any] = field(init=False)
    spike_step_: float | None = field(init=False)
    trial_rows_: FloatArray = field(init=False)  # each trial's mean features, target and weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on labelled trials, in any order.

        Parameters
        ----------
        X : list of arrays of shape (n_samples,) or (n_samples, n_channels)
            The trials, or one array whose first axis counts them and whose second is time. A trial
            may also be `Spikes`, or anything that `Spikes.read` takes.
        y : sequence of shape (n_trials,)
            Labels of any hashable type.
        sample_weight : array of shape (n_trials,), optional
            How much each trial's error counts.

        Returns
        -------
        self
            The fitted model.
        """
        trials, layout, spike_step = self._training_trials(X)
        labels = read_labels(y, len(trials))
        weights = trial_weights(sample_weight, len(labels))
        reservoir, seed = self._with_reservoir(trials, layout)._seeded_reservoir()
        washout = whole_number("washout", self.washout or 0, low=0)
        counted = np.flatnonzero(weights)
        classes, targets = classes_and_targets(labels[counted])
        are_spikes, arguments = isinstance(trials[0], Spikes), vars(self).copy()
        if self.pooling is None and self.delays is None and self.n_lags in (None, "auto"):
            arguments["pooling"] = "auto"
        _check_lengths([] if are_spikes else trials, washout)
        trials, weights = [trials[k] for k in counted], weights[counted] / weights[counted].mean()
        stages = InputStages((), np.empty(0))
        if are_spikes:
            arguments |= self._spike_arguments()
            preprocessing = Preprocessing(Scaler.identity(0), np.empty((2, 0)))
            reservoir.fit(trials)
        else:
            stages, trials = InputStages.of(self.input_stages, trials)
            preprocessing = Preprocessing.of(trials)
            trials = [preprocessing.scaler.transform(x) * preprocessing.varies for x in trials]
        task = Task(trials, list(targets), weights=list(weights), washout=washout, noise_seed=seed)

        request = Request.of(
            arguments | {"passthrough": self.passthrough or False}, reservoir, TrialSettings
        )
        search = Search()
        with using_cores(self.n_jobs):
            settings = best_for_trials(request, task, reservoir, search)
            if not are_spikes:
                reservoir = settings.drawn(reservoir, trials)
                trials = with_noise(trials, settings.training_noise, task.noise_seed)
            (means,) = TrialMeans.gather(reservoir.for_training(), [settings], trials, washout)
            fit = means.fit(settings, targets, weights, ridge_strengths(request))
        predictor = Predictor(fit.weights, input_range=input_range(preprocessing, bounded=False))
        parts = preprocessing, settings.input_delays, reservoir, predictor
        pipeline = Pipeline(*parts, Scaler.identity(predictor.n_outputs), settings.margin, washout)
        return self._store(
            pipeline_=with_stages(pipeline, stages),
            settings_=replace(settings, alpha=fit.alpha),
            selection_results_=search.table(settings),
            input_layout_=layout,
            classes_=classes,
            spike_step_=spike_step,
            trial_rows_=np.column_stack([means.rows, targets, weights]),
        )

    @cached_property
    def readout_(self) -> DelayReadout:
        """The fitted `DelayReadout`, which is made when it is first asked for.

        It has an output for each class or, with two classes, one that is positive for the second.
        With segments it has those of each segment in turn, and cannot learn further.
        """
        weights, rows = self.pipeline_.predictor.readout, self.trial_rows_
        readout = self.settings_.readout(washout=self.washout_)
        if self.settings_.n_parts > 1:  # these are no weights that one set of statistics gives
            readout.weights_, readout.alpha_ = weights, self.settings_.alpha
            readout.single_output_ = False
            return readout
        moments = readout.new_moments()
        moments.set_sizes(weights.coefficients.shape[2], *weights.passthrough.shape)
        moments.add_rows(rows[:, :-1], rows[:, -1])
        return readout.fit_moments(moments)

    def decision_function(self, X: Any) -> FloatArray:
        """Return each trial's pooled evidence: about 1 for its class, and -1 for the others.

        Parameters
        ----------
        X : list of trials
            Signals or spikes, as in `fit`.

        Returns
        -------
        array of shape (n_trials, n_classes) or (n_trials,)
            With two classes, only the evidence for the second is given.
        """
        trials = self._read(X)
        if self._takes_spikes:
            outputs = [rows for rows, _ in self._played(trials, ["features"], bool)]
        else:
            outputs = self._outputs(trials)
        decisions = np.array([self._pooled(rows)[0] for rows in outputs])
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most evidence in each trial.

        Parameters
        ----------
        X : list of trials
            Signals or spikes, as in `fit`.

        Returns
        -------
        array of shape (n_trials,)
            One of `classes_` for each trial.
        """
        winners = winning(self.decision_function(X))
        return self.classes_[winners]

    def simulate(self, X: Any, *, record: VariablesToRecord = ()) -> list[Recording]:
        """Run the trials, and record the activity of a spiking reservoir meanwhile.

        Parameters
        ----------
        X : list of trials
            Signals or spikes, as in `fit`.
        record : str, list of str or dict
            The variables to record, as in `SpikingReservoir.simulate`. By default none.

        Returns
        -------
        list of Recording
            One for each trial, whose `prediction` is the evidence at every sample.
        """
        trials, circuit = self._read(X), self._circuit()
        if self._takes_spikes:
            label = partial(Recording.of, circuit=circuit, record=record)
            runs = self._played(trials, outputs_to_record(record, circuit), label)
        else:
            runs = self._recordings(trials, record)
        return [replace(run, prediction=self._pooled(outputs)[1]) for outputs, run in runs]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`.

        Parameters
        ----------
        X : list of trials
            Signals or spikes, as in `fit`.
        y : sequence of shape (n_trials,)
            The true labels.
        sample_weight : array of shape (n_trials,), optional
            How much each trial counts. By default all count equally.

        Returns
        -------
        float
            The share of the trials that get the right label.
        """
        return accuracy(y, self.predict(X), sample_weight)

    def to_brian(self, inputs: Any = None, **options: Any) -> Any:
        """Build the fitted model as one Brian object. It must take a signal, and have no segments.

        Parameters
        ----------
        inputs : array of shape (n_samples, n_channels), TimedArray or linked_var
            One trial, in the units of training.
        **options
            The arguments `record`, `clock` and `name` of `Forecaster.to_brian`.

        Returns
        -------
        BrianModel
            An object to add to a `Network`. Its variable `prediction` is each sample's evidence.
        """
        check_is_fitted(self)
        if self._takes_spikes:
            raise TypeError(
                "to_brian feeds a sampled signal, and this classifier takes spikes. Fit it on "
                "rates from filter_spikes, or use simulate."
            )
        if self.settings_.n_parts > 1:
            raise ValueError(
                f"With pooling={self.settings_.pooling} the evidence depends on the trial's "
                'length, which a Brian network cannot know. Fit with pooling="mean" or "end".'
            )
        return super().to_brian(inputs, **options)

    def _description(self) -> Description:
        return replace(
            super()._description(),
            kind="Classifier",
            takes_spikes=self._takes_spikes or self.spike_step_ is not None,
            classes=list(self.classes_),
            pooling=self.settings_.pooling,
            spike_step=self.spike_step_,
        )

    @property
    def _takes_spikes(self) -> bool:
        return not self.reservoir_.takes_signal

    def _training_trials(self, X: Any) -> tuple[list[Any], Layout, float | None]:
        """`Spikes` or signals, their layout, and the step at which any spikes became rates."""
        if not _are_spikes(X):
            series = Series.read("X", _listed(X))
            return series.trials, series.layout, None
        spikes = read_trials("X", X)
        layout = Layout(spikes[0].n_neurons, False, list(spikes[0].names or ()) or None)
        if self.reservoir is None or getattr(self.reservoir, "can_take_spikes", False):
            if circuit := getattr(self.reservoir, "circuit", None):  # some inputs may never fire
                layout = replace(layout, n_channels=input_cells(circuit).size)
            return spikes, layout, None
        step = _typical_step(spikes)
        return Series.read("X", _rates(spikes, step)).trials, replace(layout, units="Hz"), step

    def _with_reservoir(self, trials: list[Any], layout: Layout) -> Self:
        """A copy with a reservoir in place of "none", or of None if the trials are spikes."""
        model = copy.copy(self)
        if isinstance(self.reservoir, str):
            one_of("reservoir, as text,", self.reservoir, ["none"])
            model.reservoir = NoReservoir(layout.n_channels)
        elif self.reservoir is None and isinstance(trials[0], Spikes):
            dt = SpikingReservoir().dt
            sample = np.clip(round(_typical_step(trials) / float(dt)), 1, 200) * dt
            model.reservoir = SpikingReservoir(
                sample_duration=sample, filter_tau=sample / 2, filter_stages=2
            )
        return model

    def _spike_arguments(self) -> dict[str, Any]:
        """The arguments for a reservoir that takes spikes, which has no window to choose."""
        idle = {"window": 1, "passthrough": False, "training_noise": 0, "input_stages": []}
        for name, value in idle.items():
            if getattr(self, name) not in (None, "auto", value):
                raise ValueError(f"{name} applies to a signal, and X holds spikes. Leave it out.")
        free = {name: "auto" for name in ("n_lags", "lag_decay") if getattr(self, name) is None}
        return free | {"window": 1}

    def _read(self, X: Any) -> list[Any]:
        check_is_fitted(self)
        if (self._takes_spikes or self.spike_step_) and _are_spikes(X):
            size, names = self.n_features_in_, self.input_layout_.names
            X = [trial.matched("X", size, names) for trial in read_trials("X", X, size)]
            if self.spike_step_ is None:
                return X
            X = _rates(X, self.spike_step_)
        elif self._takes_spikes:
            raise TypeError("This classifier was fitted on spikes. Pass trials of spikes.")
        trials = self.input_layout_.read("X", _listed(X, self.n_features_in_)).trials
        _check_lengths(trials, self.washout_)
        return trials

    def _played(self, trials: list[Spikes], record: list[Any], keep: Any) -> list[Any]:
        """For each trial, the readout's outputs and what `keep` makes of the run."""
        reservoir: Any = self.reservoir_
        evaluate = self.pipeline_.predictor.readout.evaluate
        with using_cores(self.n_jobs):
            return reservoir.play(trials, None, record, lambda r: (evaluate(r.features), keep(r)))

    def _pooled(self, outputs: FloatArray) -> tuple[FloatArray, FloatArray]:
        return pooled(outputs, self.settings_.pooling, self.washout_)


def _are_spikes(X: Any) -> bool:
    """Rows of unequal length are no signal. As spikes, they are told that they lack a unit."""
    rows = X[0] if isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple) else ()
    lengths = {len(row) for row in rows if isinstance(row, list) or getattr(row, "ndim", 0) == 1}
    is_segment = is_listed(X) and any("neo.Segment" in class_names(x) for x in list(X)[:1])
    return len(lengths) > 1 or is_segment or holds_spikes(X)


def _typical_step(trials: list[Spikes]) -> float:
    return float(np.median([trial.duration_ for trial in trials])) / _SAMPLES_A_TRIAL


def _rates(trials: list[Spikes], step: float) -> list[Any]:
    """Each trial gets at least one sample, even a silent one that has no duration."""
    trials = [x if x.length(step) >= 1 else x.cut(x.t_start_, x.t_start_ + step) for x in trials]
    return [filter_spikes(trial, tau=step * second, dt=step * second) for trial in trials]


def _listed(X: Any, n_channels: int = 1) -> Any:
    """The trials along the first axis of `X`."""
    if hasattr(X, "time_support"):  # pynapple, whose epochs are the trials
        return X
    if sparse.issparse(X):
        raise TypeError("X is a sparse matrix. Pass a dense one: X.toarray().")
    X = unwrapped(X)
    table = getattr(X, "ndim", 0) == 2
    rows = X.to_numpy() if isinstance(X, pd.DataFrame) else X
    trials = list(rows) if np.iterable(rows) and not isinstance(rows, dict) else []
    if not trials or np.isscalar(trials[0]) or (table and (n_channels > 1 or X.shape[1] == 1)):
        raise ValueError(
            "X must be a list of trials, each shaped (n_samples,) or (n_samples, n_channels). "
            "Pass a single trial as [trial]."
        )
    if not hasattr(trials[0], "ndim"):
        refuse_spikes("X[0]", trials[0])
        trials[0] = as_series("X[0]", trials[0])
    return trials


def _check_lengths(trials: list[FloatArray], washout: int) -> None:
    for k, trial in enumerate(trials):
        if len(trial) <= washout:
            raise ValueError(
                f"X[{k}] has {len(trial)} samples, and the washout takes {washout}. Lower washout."
            )
