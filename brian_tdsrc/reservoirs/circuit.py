"""What a reservoir does with its `Circuit`, wherever that came from."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from brian2 import Hz, Quantity
from sklearn.base import clone

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, number, one_of, random_generator, whole_number, within_limit
from ..engines.fused.spiking import SpikingSimulation
from ..engines.gpu.simulation import GpuSimulation
from ..engines.simulation import Run, Simulation
from ..engines.statements.program import NotFusable
from ..parallel import MOST_AT_ONCE
from ..spiking.afferents import input_cells, input_events, samples_to_play
from ..spiking.chains import chains_of, stage_times
from ..spiking.circuit import NO_EVENTS, Circuit
from ..spiking.spikes import is_one_recording, read_spikes, read_trials
from ..time_grid import grid_position
from ..units import seconds, value_in, whole_steps
from .base import NO_WINDOW, Reservoir
from .input_scale import probed_scale
from .recording import Recording, VariablesToRecord, outputs_to_record
from .target_rate import RateMeter, bias_for

ENGINES = ("fused", "gpu", "runtime", "cpp_standalone", "cuda_standalone")
MAX_FILTER_STAGES = 16
MAX_STEPS_A_SAMPLE = 1_000_000
_ADAPTATION_TIME = 0.2  # seconds, after which the shipped cells have forgotten their rest


class CircuitReservoir(Reservoir):
    """A network of spiking cells, which any of the `ENGINES` can run."""

    feature_units: str | None = "Hz"
    _input_names: Any = None  # of the cells that send the input spikes

    bias_: Any
    dt: Quantity
    sample_duration: Quantity
    filter_tau: Any
    filter_stages: int
    engine: str

    @property
    @abstractmethod
    def circuit_(self) -> Circuit:
        """The fitted reservoir as the plain values that every engine runs."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Draw the weights, and remember the channels, units and sampling step of `X`.

        Parameters
        ----------
        X : array, Spikes, or a list of them, optional
            Typical input. Its values matter only to a `target_rate`, which is reached on them, or
            with no input if there is no `X`.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted reservoir.
        """
        if self.takes_signal:
            return super().fit(self._no_input() if X is None else X)
        trials = [] if X is None else copy.copy(self)._fit_channels(0)._spike_trials(X)[0]
        return self._fit_input(0, trials)

    def transform(self, X: Any) -> Any:
        """Start from rest, feed `X` unscaled, and return the features after each sample.

        Parameters
        ----------
        X : series of shape (n_samples,) or (n_samples, n_channels), or a list of them
            The input, or its trials. If the input is spikes, `Spikes` or a list of them.

        Returns
        -------
        series of shape (n_samples, n_features), or a list of them
            The rates in Hz, with the type and the times of `X`. Spikes give plain arrays. An
            imported network's variables are in SI units.
        """
        if self.takes_signal:
            return super().transform(X)
        return self._ready(X).play(X, None, ["features"], lambda run: run.features)

    def simulate(
        self,
        X: Any = None,
        record: VariablesToRecord = (),
        *,
        duration: Quantity | None = None,
        random_state: Any = None,
    ) -> Any:
        """Start from rest, feed `X` unscaled, and record the spikes, the rates and any variables.

        A signal needs a `fit` first, and so do spikes for a `SpikingReservoir`.

        Parameters
        ----------
        X : array of shape (n_samples, n_channels), Spikes, or a list of them, optional
            The input, or trials that each get their own noise. Without `X` there is no input.
        record : str, list of str or dict
            Variables or subexpressions of the output's cells, or ``"group.variable"`` for any
            group, to keep at every step. A dict gives the cells for each, where True means all, and
            may give a longer interval: ``{"v": [0, 1], "u": True, "dt": 1 * ms}``.
        duration : Quantity, optional
            How long to run without a signal, a whole number of samples. Spikes by default run to
            the end of the sample in which they end.
        random_state : int or numpy.random.Generator, optional
            Draws new noise for the same wiring. By default every call repeats the noise that
            `fit` drew.

        Returns
        -------
        Recording, or a list of them
            The activity in each trial.
        """
        if (X is None) == (duration is None) and (X is None or self.takes_signal):
            raise TypeError("simulate needs either an input or a duration, as in duration=second.")
        has_signal = self.takes_signal and X is not None
        reservoir = copy.copy(self if has_signal else self._ready(X))
        if random_state is not None:
            reservoir.noise_seed_ = int(random_generator(random_state).integers(2**31))
        circuit = reservoir.circuit_
        outputs, label = outputs_to_record(record, circuit), Recording.of
        if has_signal:
            return reservoir._map_runs(X, outputs, lambda run: label(run, circuit, record))
        return reservoir.play(X, duration, outputs, lambda run: label(run, circuit, record))

    def start(self, input_delays: IntArray = NO_WINDOW, memory: int = 1) -> Simulation:
        return self._start(self.circuit_, input_delays, memory)

    def side_by_side[Item, Result](
        self, function: Callable[[Item], Result], jobs: Sequence[Item]
    ) -> list[Result]:
        if self.engine == "runtime":  # Brian's state is global
            return [function(job) for job in jobs]
        return super().side_by_side(function, jobs)

    @property
    def is_fused(self) -> bool:
        return self.engine == "fused"

    @property
    def is_on_brian(self) -> bool:
        return self.engine not in ("fused", "gpu")

    @property
    def at_once(self) -> int:
        return MOST_AT_ONCE if self.engine == "gpu" else 1

    def fastest(self, keeps_gpu: bool = False) -> Self:
        if self.is_fused or (self.engine == "gpu" and keeps_gpu):
            return self
        fused = copy.copy(self).set_params(engine="fused")
        try:
            fused.start()
        except NotFusable:
            return self
        return fused

    @property
    def settling_samples(self) -> int:
        duration = _ADAPTATION_TIME + 5 * sum(self._filter_taus())
        samples = math.ceil(grid_position(duration, float(self.sample_duration)))
        return max(samples, self.suggestions.least_settling)

    def activity_problem(self, mean_features: FloatArray) -> str | None:
        if not mean_features.any():
            return "The reservoir never fired. Raise bias or input_scale."
        if np.median(mean_features) * float(self.dt) > 0.6:
            return (
                "Most neurons fire at nearly every time step. Lower dt, or else bias, input_scale "
                "or coupling."
            )
        return None

    def _start(self, circuit: Circuit, delays: IntArray = NO_WINDOW, memory: int = 1) -> Simulation:
        if one_of("engine", self.engine, ENGINES) == "fused":
            return SpikingSimulation(circuit, delays, memory)
        if self.engine == "gpu":
            return GpuSimulation(circuit, delays, memory)
        from ..engines.brian import BrianSimulation

        return BrianSimulation(circuit, delays.tolist(), memory, self.engine)

    def _ready(self, spikes: Any = None) -> Self:
        """This reservoir if it is fitted, and otherwise a copy that is."""
        return self if self.__sklearn_is_fitted__() else copy.copy(self).fit(spikes)

    def _no_input(self) -> FloatArray:
        """One row of zeros, as wide as the arguments alone say that the input is."""
        return np.zeros((1, len(np.atleast_2d(np.asarray(getattr(self, "input_weights", None))))))

    def _probed_scale(self, dim: Any, **changes: Any) -> Any:
        """An `input_scale` in these dimensions, measured on a copy with these `changes`."""
        probe = clone(self).set_params(random_state=0, **changes)._fit_channels(1)
        return probed_scale(probe.circuit_, dim, probe.fastest()._start)

    def _fit_input(self, n_channels: int, typical: Sequence[Any], **more: Any) -> Self:
        if (target := self._target_rate()) is None:
            return self._fit_channels(n_channels, **more)
        drawn = copy.copy(self)._fit_channels(n_channels, **more)  # a refusal changes nothing
        meter = RateMeter(drawn.circuit_, target, typical)
        start = drawn.fastest()._start  # so that all engines get the same bias

        def biased(change: float) -> CircuitReservoir:
            changed = copy.copy(drawn)
            changed.bias_ = drawn.bias_ + change
            return changed

        change = bias_for(target, lambda x: meter.rate(biased(x).circuit_, start), drawn._bias_step)
        self.__dict__.update(vars(biased(change)))
        return self

    def _target_rate(self) -> float | None:
        if self.target_rate is None:
            return None
        return number("target_rate", value_in("target_rate", self.target_rate, Hz), 0, above=True)

    @property
    @abstractmethod
    def _bias_step(self) -> float:
        """A small change of `bias_`, with which the search for a `target_rate` begins."""

    def _spike_trials(self, X: Any) -> tuple[list[Any], bool]:
        """The trials in `X`, and whether it is a single one."""
        circuit = self.circuit_
        if circuit.spike_input is None:
            raise TypeError(
                "This reservoir has no input. Use simulate(duration=...), or give from_brian "
                'input=(group, "variable").'
            )
        size, is_single = input_cells(circuit).size, is_one_recording(X)
        try:
            trials = [read_spikes("X", X)] if is_single else read_trials("X", X, size)
        except TypeError as error:
            raise TypeError(
                "This reservoir's input is spikes. Turn a signal into them with encode, or fit a "
                'SpikingReservoir on the signal, or give from_brian input=(group, "variable"). '
                f"{error}"
            ) from None
        return [trial.matched("X", size, self._input_names) for trial in trials], is_single

    def play(
        self, X: Any, duration: Any, record: Sequence[Any], convert: Callable[[Run], Any]
    ) -> Any:
        """One converted run on the spikes `X`, or on no input, or a list of runs for trials."""
        circuit = self.circuit_
        trials: list[Any] = [None]
        is_single = X is None and duration is not None
        if not is_single:
            trials, is_single = self._spike_trials(X)
        if duration is None:
            lengths = [samples_to_play(circuit, trial) for trial in trials]
        else:
            length = float(grid_position(seconds("duration", duration), circuit.sample_duration))
            if length % 1 or not length:
                raise ValueError(
                    f"duration ({duration}) must be a whole number of samples of "
                    f"{self.sample_duration}. Change it, or sample_duration."
                )
            lengths = [int(length)] * len(trials)
        remedy = "Run for less time, or raise sample_duration."
        within_limit("features", sum(lengths) * circuit.n_features, MAX_VALUES, remedy)
        at_rest = self.start()

        def run(k: int) -> Any:
            spikes = input_events(circuit, trials[k], lengths[k]) if trials[k] else NO_EVENTS
            inputs = np.zeros((lengths[k], circuit.n_inputs))
            simulation = at_rest.copy(self.noise_seed_ + k)
            return convert(simulation.run(inputs, record=record, spikes=spikes))

        results = self.side_by_side(run, range(len(trials)))
        return results[0] if is_single else results

    def _filter_taus(self) -> tuple[float, ...]:
        return stage_times(self.filter_tau, self.filter_stages, MAX_FILTER_STAGES, "filter_")

    def _timing(self) -> dict[str, Any]:
        steps = whole_steps("sample_duration", self.sample_duration, self.dt)
        chains_of(taus := self._filter_taus())  # which refuses what no engine can run
        return {
            "dt": seconds("dt", self.dt),
            "steps_per_sample": whole_number("sample_duration / dt", steps, 1, MAX_STEPS_A_SAMPLE),
            "filter_tau": taus if len(set(taus)) > 1 else taus[0],
            "filter_stages": len(taus),
        }
