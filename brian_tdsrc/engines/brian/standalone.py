"""The network as a compiled program, in C++ or CUDA."""

import os
import subprocess
import threading
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from brian2 import get_device, linked_var

from ...progress import progress_bar
from ...spiking.circuit import Circuit
from .build import compiled, toolchain
from .network import Blueprint, ReservoirNetwork, Stimulus
from .project import new_project

PROGRESS = "samples done: "


class Program:
    """A compiled `Blueprint` with its weights, which can run on any input, many times at once."""

    def __init__(self, engine: str, circuit: Circuit, blueprint: Blueprint) -> None:
        toolchain(engine)  # fail before the work
        self.engine = engine
        self._project = TemporaryDirectory(prefix="brian_tdsrc_")
        self._files = _generate(Path(self._project.name), engine, circuit, blueprint)
        self._executable = compiled(Path(self._project.name), engine)

    def is_intact(self) -> bool:
        """Whether its files are still there: caches and temporary folders get cleaned."""
        return self._executable.exists() and Path(self._project.name, "static_arrays").exists()

    def run(self, stimulus: Stimulus) -> dict[str, np.ndarray]:
        with TemporaryDirectory(prefix="brian_tdsrc_") as results:
            stimulus.inputs.tofile(Path(results, "inputs"))
            np.array(stimulus.spikes, np.int32).tofile(Path(results, "spikes"))
            numbers = [
                stimulus.n_replayed,
                len(stimulus.inputs),
                stimulus.n_samples,
                stimulus.noise_seed,
                len(stimulus.spikes.steps),
            ]
            self._execute(
                ["--results_dir", results + os.sep, *map(str, numbers)], stimulus.n_samples
            )
            return {
                key: np.fromfile(Path(results, name), dtype)
                for key, (name, dtype) in self._files.items()
            }

    def _execute(self, arguments: list[str], n_samples: int) -> None:
        messages = []
        with (
            progress_bar(None, "Brian", total=n_samples, unit="sample") as bar,
            subprocess.Popen(
                [self._executable, *arguments],
                cwd=self._project.name,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as process,
        ):
            try:
                for line in process.stdout or ():
                    if line.startswith(PROGRESS):
                        bar.update(int(line.removeprefix(PROGRESS)) - bar.n)
                    else:
                        messages.append(line)
            except BaseException:
                process.kill()
                raise
        # Brian's programs report a file that they could not read or write, and carry on.
        if process.returncode or any(line.startswith("Error") for line in messages):
            raise RuntimeError(
                f"The {self.engine} program failed with status {process.returncode}:\n"
                + "".join(messages[-20:])
            )


def _generate(
    folder: Path, engine: str, circuit: Circuit, blueprint: Blueprint
) -> dict[str, tuple[str, type]]:
    """Write the project, and return the file name and the number type of each recording."""
    n_channels = circuit.n_inputs // len(blueprint.input_delays)
    n_channels -= blueprint.predictor.n_fed_back if blueprint.predictor else 0
    with new_project(engine, circuit, n_channels) as project:
        inputs = linked_var(project.port, "value") if n_channels else None
        built, ports = ReservoirNetwork(circuit, blueprint, inputs), {}
        if built.loop is not None and blueprint.limits and n_channels:
            ports["closing_time"] = built.loop.variables["_closing_time"]
        if built.generator is not None:
            ports["spike_steps"] = built.generator.variables["_timebins"]
            ports["spike_cells"] = built.generator.variables["neuron_index"]
        parts = built.network, built.sample_clock, "engine.cpp", ports, built.step_monitors
        project.write(folder, *parts, progress=PROGRESS)
        return {
            key: (get_device().get_array_filename(variable), variable.dtype)
            for key, variable in built.recordings.items()
        }


# The latest programs are kept, so that many trials or forecasts generate their code once.
_program = lru_cache(maxsize=4)(Program)
_GENERATING = threading.Lock()


def run_standalone(
    engine: str, circuit: Circuit, blueprint: Blueprint, stimulus: Stimulus
) -> dict[str, np.ndarray]:
    """Return the recordings of `ReservoirNetwork`."""
    with _GENERATING:
        if not _program(engine, circuit, blueprint).is_intact():
            _program.cache_clear()
        program = _program(engine, circuit, blueprint)
    return program.run(stimulus)
