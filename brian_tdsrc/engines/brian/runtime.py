"""The network on Brian's runtime device."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from brian2 import Quantity, get_device, second

from ...progress import progress_bar
from ...spiking.circuit import Circuit
from .devices import private_device
from .network import Blueprint, ReservoirNetwork, Stimulus


def run_at_runtime(
    circuit: Circuit, blueprint: Blueprint, stimulus: Stimulus
) -> dict[str, np.ndarray]:
    """Return the recordings of `ReservoirNetwork`."""
    inputs, n_replayed, n_samples = stimulus.inputs, stimulus.n_replayed, stimulus.n_samples
    with private_device("runtime", circuit.dt), _seeded(stimulus.noise_seed):
        built = ReservoirNetwork(circuit, blueprint, inputs if inputs.size else None)
        if built.generator is not None:
            ticks, cells = stimulus.spikes
            built.generator.set_spikes(cells, ticks * built.generator.clock.dt)
        end = n_samples * circuit.sample_duration + circuit.dt  # one more step, for the last sample
        with progress_bar(None, "Brian", total=n_samples, unit="sample") as bar:

            def run_until(time: float) -> None:
                def report(*_: Quantity) -> None:
                    bar.update(int(built.network.t_ / circuit.sample_duration) - bar.n)

                duration = (time - built.network.t_) * second
                built.network.run(duration, report, report_period=0.5 * second, namespace={})

            if n_replayed and built.step_monitors:
                built.network.remove(built.step_monitors)
                run_until(n_replayed * circuit.sample_duration)
                built.network.add(built.step_monitors)
            run_until(end)
        return {key: variable.get_value().copy() for key, variable in built.recordings.items()}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Brian's NumPy code draws from NumPy's global generator, which is put back afterwards."""
    previous = np.random.get_state()  # noqa: NPY002
    get_device().seed(seed)
    try:
        yield
    finally:
        np.random.set_state(previous)  # noqa: NPY002
