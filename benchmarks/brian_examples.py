"""Seven networks from the examples in Brian's source release, with their code unchanged.

Each script runs up to the call that would simulate it. The release is downloaded with pip, unless
BRIAN_EXAMPLES names its folder `examples`.
"""

import inspect
import os
import runpy
import subprocess
import sys
import tarfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import brian2 as b2
import numpy as np
from brian2 import ms, second

from brian_tdsrc import from_brian
from brian_tdsrc.engines.cache import cache_folder

MAASS = "Maass_Natschlaeger_Markram_2002"
SAMPLE = 20 * ms


class Example(NamedTuple):
    script: str
    duration: b2.Quantity  # that is timed
    is_noisy: bool = False
    n_skipped: int = 0  # calls of `run` that come before the one that we want


EXAMPLES = {
    "CUBA": Example("CUBA", 2 * second),
    "COBAHH": Example("COBAHH", 0.2 * second),
    "Brunel, synchronous": Example("Brunel_2000", 0.1 * second, is_noisy=True),
    "Brunel, irregular": Example("Brunel_2000", 0.2 * second, is_noisy=True, n_skipped=2),
    "Izhikevich": Example("Izhikevich_2003", 10 * second, is_noisy=True),
    "Maass": Example(MAASS, 4 * second),
    "Tsodyks": Example("Tsodyks_Uziel_Markram_2000", 2 * second),
    "Vogels, with plasticity": Example("Vogels_et_al_2011", 1 * second, n_skipped=1),
}


class Built(NamedTuple):
    network: b2.Network
    namespace: dict
    cells: list

    def reservoir(self, **options):
        options = {"output": self.cells, "sample_duration": SAMPLE, "random_state": 0} | options
        return from_brian(self.network, namespace=self.namespace, **options)


class _Reached(Exception):
    pass


def built(example: Example) -> Built:
    """The script's network and names, without its monitors."""
    b2.set_device("runtime")
    b2.start_scope()
    b2.defaultclock.dt = 0.1 * ms
    b2.seed(0)
    calls = []

    def stop(*_, **__):
        frame = inspect.currentframe().f_back
        calls.append(frame.f_globals | frame.f_locals)
        if len(calls) > example.n_skipped:
            raise _Reached

    script = next(examples_folder().rglob(f"{example.script}.py"))
    with (
        mock.patch("brian2.run", stop),
        mock.patch("brian2.Network.store", stop),
        suppress(_Reached),
    ):
        runpy.run_path(str(script), run_name="__main__")
    names = calls[-1]
    kinds = b2.NeuronGroup, b2.Synapses, b2.SpikeGeneratorGroup, b2.PoissonInput
    network = b2.Network({part for part in names.values() if isinstance(part, kinds)})
    if example.script == MAASS:
        network["stimulus"].set_spikes(*poisson_train(np.random.default_rng(0), example.duration))
    cells = [part for part in network.objects if isinstance(part, b2.NeuronGroup)]
    return Built(network, names, sorted(cells, key=lambda group: group.name))


def poisson_train(rng: np.random.Generator, duration: b2.Quantity) -> tuple:
    """The Maass example's stimulus: one cell at 20 Hz, on the grid of its steps."""
    steps = np.flatnonzero(rng.random(round(duration / (0.1 * ms))) < 20 * 1e-4)
    return np.zeros(len(steps), int), steps * 0.1 * ms


@cache
def examples_folder() -> Path:
    if "BRIAN_EXAMPLES" in os.environ:
        return Path(os.environ["BRIAN_EXAMPLES"])
    folder = cache_folder() / f"brian2-{b2.__version__}"
    if not folder.exists():
        options = ["--no-deps", "--no-binary", "brian2", "--dest", folder.parent]
        command = [sys.executable, "-m", "pip", "download", *options, f"brian2=={b2.__version__}"]
        subprocess.run(command, check=True, capture_output=True)
        with tarfile.open(f"{folder}.tar.gz") as release:
            release.extractall(folder.parent, filter="data")
    return folder / "examples"
