"""What `simulate` returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from brian2 import second

from ..arrays import FloatArray, IntArray
from ..engines.probes import OUTPUTS, Probe
from ..engines.simulation import Run
from ..spiking.circuit import Circuit
from ..units import whole_steps

VariablesToRecord = str | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """The activity of a spiking reservoir, which ``simulate`` returns.

    Each parameter below is also an attribute of the recording. All are plain numbers in SI units,
    except that `forecast` and `prediction` are as the model gives them.

    Parameters
    ----------
    rates : array of shape (n_samples, n_neurons)
        The filtered rates in Hz. Where the output of `from_brian` names a variable, its columns
        hold that variable.
    sample_times : array of shape (n_samples,)
        The time of each row of `rates`, which is the end of its sample.
    spike_indices, spike_times : arrays of shape (n_spikes,)
        The neuron and the time of each spike, in order of time. Times lie inside the step if the
        neuron model interpolates them.
    variables : dict of arrays of shape (n_steps, n_recorded_neurons)
        The recorded variables by name. If `record` chose cells, there is a column for each, in the
        order given.
    step_times : array of shape (n_steps,)
        The time of each row of `variables`: the start of each step, or of each interval that
        `record` gave as "dt".
    forecast : array or None
        From `Forecaster.simulate`: the forecast, whose row ``i`` drove sample ``i``.
    prediction : array or None
        From a `Regressor` or a `Classifier`: the output after each sample.
    """

    rates: FloatArray
    sample_times: FloatArray
    spike_indices: IntArray
    spike_times: FloatArray
    variables: dict[str, FloatArray]
    step_times: FloatArray
    forecast: Any = None
    prediction: Any = None

    @classmethod
    def of(cls, run: Run, circuit: Circuit, record: VariablesToRecord) -> Recording:
        """Label a run that was asked for `outputs_to_record`."""
        assert run.features is not None
        assert run.spike_indices is not None and run.spike_times is not None
        n_samples, order = len(run.features), np.argsort(run.spike_times, kind="stable")
        n_steps = n_samples * circuit.steps_per_sample if run.variables else 0
        interval = _interval(record, circuit)
        stride = interval // math.gcd(interval, circuit.steps_per_sample)
        return cls(
            rates=run.features,
            sample_times=np.arange(1.0, n_samples + 1) * circuit.sample_duration,
            spike_indices=run.spike_indices[order],
            spike_times=run.spike_times[order],
            variables={n: np.ascontiguousarray(v[::stride]) for n, v in run.variables.items()},
            step_times=np.arange(0.0, n_steps, interval) * circuit.dt,
        )

    def __repr__(self) -> str:
        n_samples, n_neurons = self.rates.shape
        return (
            f"<Recording of {n_neurons:,} neurons over {n_samples:,} samples: "
            f"{len(self.spike_times):,} spikes, variables {list(self.variables)}>"
        )


def outputs_to_record(variables: VariablesToRecord, circuit: Circuit) -> list[Any]:
    """What to ask an engine for: rates, spikes, and a `Probe` for each of these variables."""
    names = [variables] if isinstance(variables, str) else variables
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f'record must name variables, as in ["v"], or map each to its cells, as in '
            f'{{"v": [0, 1]}}, not {variables!r}.'
        )
    cells = names if isinstance(names, Mapping) else dict.fromkeys(names, slice(None))
    options = ["dt"] if isinstance(names, Mapping) else []
    every = math.gcd(_interval(variables, circuit), circuit.steps_per_sample)
    return [*OUTPUTS, *(Probe(name, cells[name], every) for name in cells if name not in options)]


def _interval(record: VariablesToRecord, circuit: Circuit) -> int:
    """The steps from one recorded value to the next."""
    if not isinstance(record, Mapping) or "dt" not in record:
        return 1
    return whole_steps('record["dt"]', record["dt"], circuit.dt * second)
