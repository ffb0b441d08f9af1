"""What `Forecaster`, `Regressor` and `Classifier` share."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import one_of, random_generator, whole_number
from ..exporting.description import Description
from ..parallel import using_cores
from ..pipeline.fitted import Pipeline
from ..pipeline.scaler import Scaler
from ..pipeline.settings import Settings
from ..pipeline.stages import InputStages, Stage
from ..pipeline.task import Task
from ..reservoirs.base import Reservoir
from ..reservoirs.circuit import CircuitReservoir
from ..reservoirs.recording import Recording, VariablesToRecord, outputs_to_record
from ..reservoirs.spiking import SpikingReservoir
from ..saving import Saveable
from ..series import Layout, Series
from ..series.units import brian_units, conversion_factor
from .exportable import Exportable


@dataclass(eq=False, repr=False)
class ReservoirModel(Saveable, Exportable, BaseEstimator):
    """Scaling, a reservoir, a stack of its delayed features, and a ridge readout.

    Each subclass describes the arguments and the fitted attributes, as they apply to it.
    """

    reservoir: Reservoir | None = None
    _: KW_ONLY
    input_stages: Sequence[Stage] | None = None
    n_lags: int | str | None = None
    lag_step: int | str = "auto"
    delays: Sequence[int] | None = None
    powers: Sequence[int] | str | None = None
    lag_decay: float | str | None = None
    window: int | str | None = None
    window_step: int | str | None = None
    passthrough: bool | None = None
    alpha: float | str = "auto"
    training_noise: float | str | None = None
    washout: int | None = None
    random_state: Any = None
    n_jobs: int | None = -1

    pipeline_: Pipeline = field(init=False)
    settings_: Settings = field(init=False)
    selection_results_: pd.DataFrame = field(init=False)
    input_layout_: Layout = field(init=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "pipeline_")

    @property
    def n_features_in_(self) -> int:
        """How many channels the input has."""
        return self.input_layout_.n_channels

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input's columns in fitting, if they were all text."""
        return self.input_layout_.feature_names

    @property
    def scaler_(self) -> Scaler:
        """The `mean_` and `scale_` of each input channel, after any `input_stages`."""
        return self.pipeline_.preprocessing.scaler

    @property
    def reservoir_(self) -> Reservoir:
        """The fitted copy of `reservoir`."""
        return self.pipeline_.reservoir

    @property
    def input_delays_(self) -> IntArray:
        """The delays, in samples, of the window that drives the reservoir."""
        return self.pipeline_.input_delays

    @property
    def washout_(self) -> int:
        """How many rows at the start of a trial are neither fitted nor scored."""
        return self.pipeline_.washout

    def to_brian(
        self,
        inputs: Any = None,
        *,
        closed_from: Any = None,
        record: bool = True,
        clock: Any = None,
        name: str = "brianmodel*",
    ) -> Any:
        """Build the fitted model, scaling included, as one Brian object that starts from rest.

        Parameters
        ----------
        inputs : array of shape (n_samples, n_channels), TimedArray or linked_var, optional
            The input, in the units of training. For a `Forecaster`, by default the training series.
        closed_from : Quantity, optional
            When a `Forecaster` starts to feed on its own output. By default, when `inputs` end.
        record : bool
            Whether the reservoir's rate filter keeps every sample.
        clock : Clock, optional
            The clock to run on, which must have the reservoir's time step.
        name : str
            The object's name in Brian. A final ``*`` is replaced by whatever makes it unique.

        Returns
        -------
        BrianModel
            An object to add to a `Network`. Its variable `prediction` follows `predict`, and `y` is
            the same or, for a `Forecaster`, `inputs` and then the forecast. Its parts are
            `reservoir`, a `ReservoirGroup`, and `readout`, a `ReadoutGroup`.
        """
        from ..pipeline.brian_model import BrianModel, is_brian_signal

        check_is_fitted(self)
        if inputs is None:
            inputs = getattr(self, "history_", None)
        elif not is_brian_signal(inputs):
            inputs = self.input_layout_.read("inputs", inputs).only_trial()
        else:
            _check_base_unit(inputs, self.input_layout_.units)
        options = {"closed_from": closed_from, "record": record, "clock": clock, "name": name}
        return BrianModel(self.pipeline_, inputs, **options)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        engine: str = "cpp_standalone",
        precision: str = "double",
    ) -> Path:
        """Write the model as a project that builds with ``make`` and runs with no Python.

        Parameters
        ----------
        folder : str or Path
            A new or empty folder. A `Forecaster` also writes its training series, as history.csv.
        engine : {"cpp_standalone", "cuda_standalone", "c"}
            "c" gives plain C99 for any model, which answers each sample as it arrives. The others
            give Brian's own project, for a spiking reservoir that is driven by a signal.
        precision : {"double", "single"}
            The size of the floating-point numbers. Only "c" has single precision.

        Returns
        -------
        Path
            The project's folder.
        """
        from ..exporting.standalone import export_standalone

        check_is_fitted(self)
        if one_of("engine", engine, ["c", "cpp_standalone", "cuda_standalone"]) == "c":
            return super().export(folder, precision=precision)
        if not (isinstance(self.reservoir_, CircuitReservoir) and self.reservoir_.takes_signal):
            raise TypeError(
                f"{engine} exports only a spiking reservoir that is driven by a signal. For this "
                'model, use export(folder, engine="c").'
            )
        one_of('Unless engine is "c", precision', precision, ["double"])
        return export_standalone(self._description(), folder, engine)

    def _description(self) -> Description:
        layout, pipeline = self.input_layout_, self.pipeline_
        return Description(
            kind="Forecaster" if pipeline.forecasts else "Regressor",
            n_inputs=layout.n_channels,
            n_outputs=pipeline.predictor.n_outputs // self.settings_.n_parts,
            names=[] if layout.flat else layout.names or [],
            washout=pipeline.washout,
            history=getattr(self, "history_", None),
            pipeline=pipeline,
        )

    def _seeded_reservoir(self) -> tuple[Reservoir, int]:
        """An unfitted copy of the reservoir with a fixed seed, and a seed for training noise."""
        if self.reservoir is not None and not isinstance(self.reservoir, Reservoir):
            raise TypeError(
                "reservoir must be a SpikingReservoir(...), an ESN(...) or from_brian(...), not "
                f"{self.reservoir!r}."
            )
        reservoir = SpikingReservoir() if self.reservoir is None else clone(self.reservoir)
        seed = reservoir.random_state if self.random_state is None else self.random_state
        reservoir_seed, noise_seed = random_generator(seed).integers(2**31, size=2).tolist()
        if reservoir.random_state is None:
            reservoir.random_state = reservoir_seed
        return reservoir, noise_seed

    def _task(self, series: Series, **parts: Any) -> tuple[Reservoir, Task]:
        reservoir, noise_seed = self._seeded_reservoir()
        washout = None if self.washout is None else whole_number("washout", self.washout, low=0)
        parts |= {"washout": washout, "noise_seed": noise_seed, "hint": series.transposed_hint}
        stages, trials = InputStages.of(self.input_stages, series.trials)
        # A Difference's first rows mean something else, and must sway neither scale nor weights.
        return reservoir, Task(trials, stages=stages, **parts).without_start(stages.washout)

    def _store(self, **fitted: Any) -> Self:
        """Replace all that an earlier fit left. This comes last, so a failure leaves that whole."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update(fitted)
        return self

    def _outputs(self, trials: list[FloatArray]) -> list[FloatArray]:
        """The pipeline's output for each row of each trial, from rest."""
        with using_cores(self.n_jobs):
            return [outputs for outputs, _ in self.pipeline_.run_trials(trials)]

    def _recordings(
        self, trials: list[FloatArray], record: VariablesToRecord
    ) -> list[tuple[FloatArray, Recording]]:
        circuit = self._circuit()
        with using_cores(self.n_jobs):
            runs = self.pipeline_.run_trials(trials, outputs_to_record(record, circuit))
        return [(outputs, Recording.of(run, circuit, record)) for outputs, run in runs]

    def _circuit(self) -> Any:
        if not isinstance(self.reservoir_, CircuitReservoir):
            plain = "forecast" if self.pipeline_.forecasts else "predict"
            raise TypeError(f"simulate records spikes, and this reservoir has none. Use {plain}.")
        return self.reservoir_.circuit_


def _check_base_unit(signal: Any, trained: str | None) -> None:
    """Refuse a Brian signal, whose numbers are in a base unit, if training was in another."""
    given = brian_units(getattr(signal, "variable", signal))
    if conversion_factor("inputs", given, trained) != 1:
        raise ValueError(
            f"inputs is in {given}, but the model was fitted in {trained}. Fit it in {given}, or "
            f"pass a signal of plain numbers in {trained}."
        )
