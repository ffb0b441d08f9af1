"""A circuit on the GPU. Between runs its state is in the computer's memory, as on `fused`."""

import threading
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from ...arrays import FloatArray, IntArray
from ...parallel import abandonment
from ...readout.predictor import Predictor
from ...spiking.circuit import Circuit
from ..fused.loop import Loop
from ..fused.simulation import pieces
from ..fused.spiking import Machine, Piece, SpikingSimulation
from ..fused.synapses import Target
from .device import Gpu
from .dispatcher import Dispatcher
from .fields import FIELDS
from .job import Block, Job
from .kernel import Kernel

_starting = threading.Lock()


@cache
def _dispatcher() -> Dispatcher:
    return Dispatcher(Gpu())


class GpuSimulation(SpikingSimulation):
    """Runs that different threads start share the GPU. Only a run needs there to be one."""

    target: Target = "gpu"

    def __init__(self, circuit: Circuit, input_delays: IntArray, memory: int) -> None:
        super().__init__(circuit, input_delays, memory)
        self.prepared: dict[tuple[str, bool], tuple[Kernel, Block]] = {}  # which copies share

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """A sample that blows the cells up leaves them as they were."""
        twin = self.copy()
        output = twin.run(sample[None], predictor).outputs[0]
        vars(self).update(vars(twin))
        return output

    def __getstate__(self) -> dict:
        return super().__getstate__() | {"prepared": {}}

    def _pieces(self, loop: Loop, most_spikes: int) -> Iterable[tuple[int, int]]:
        return pieces(loop, 1, most_spikes)  # the dispatcher keeps each launch short

    def _prepare(self, machine: Machine, records: bool, n_blocks: int) -> tuple[Kernel, Block]:
        if (machine.key, records) not in self.prepared:
            kernel, layout = Kernel.of(self.circuit, machine, records, n_blocks), machine.layout
            numbers = np.array([layout.numbers[name] for name in kernel.unsettled], np.int64)
            arrays = layout.pools | {"numbers": numbers}
            common = {name: arrays[name] for name in FIELDS if FIELDS[name].way == "common"}
            self.prepared[machine.key, records] = kernel, Block(common)
        return self.prepared[machine.key, records]

    def _run_piece(self, piece: Piece) -> list[tuple[IntArray, FloatArray]]:
        machine, loop, start, stop, stimulus, log, room = piece
        if len(loop.lesson):
            raise NotImplementedError("engine='gpu' cannot run FORCE. Use engine='fused'.")
        with _starting:
            dispatcher = _dispatcher()
            kernel, common = self._prepare(machine, bool(len(log.places)), dispatcher.gpu.n_blocks)
        steps, (n_outputs, n_terms, n_features) = (
            self.circuit.steps_per_sample,
            loop.coefficients.shape,
        )
        levels = self.state["filter"][:, : self.circuit.n_features]
        n_warps = kernel.n_threads // 32 * kernel.n_blocks
        arrays: dict[str, Any] = loop._asdict() | {
            "inputs": loop.inputs[start:stop],
            "outputs": loop.outputs[start : stop + 1],
            "features": loop.features[start:stop],
            "coefficients": loop.coefficients.reshape(n_outputs, n_terms * n_features),
            "stimulus": stimulus,
            "levels": levels.flatten(),
            "values": self.state["values"],
            "words": self.state["words"],
            "log_places": log.places,
            "log": log.values[start * steps // log.every : -(-stop * steps // log.every)],
            "n_spikes": np.zeros(1, np.uint64),
            "spike_cells": np.empty(room, np.int64),
            "spike_times": np.empty(room),
            "seen": np.empty(machine.layout.numbers["seen"]),
            "partial_sums": np.empty((n_outputs, n_warps)),
        }
        scalars = {"elapsed": loop.elapsed, "first_row": start, "log_every": log.every}
        dispatcher.run(Job(kernel, common, arrays, scalars, stop - start, steps, abandonment()))
        levels[:] = arrays["levels"].reshape(levels.shape)
        n_spikes = arrays["n_spikes"][0]
        return [(arrays["spike_cells"][:n_spikes].copy(), arrays["spike_times"][:n_spikes].copy())]
