"""An echo state network on the fused engine."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...arrays import FloatArray, IntArray
from ...checks import one_of, shaped
from ...spiking.circuit import Events
from ..simulation import Run
from .access import padded
from .compiler import Counts, Indices, Matrix, Real, Vector, load_kernel
from .lanes import WIDTH
from .loop import Loop
from .simulation import FusedSimulation, pieces, readout_work

_SOURCE = Path(__file__).with_name("esn_kernel.py")
_NO_NOISE = np.empty((0, 0))


class Units(NamedTuple):
    """The network, padded to whole groups of lanes.

    Group ``g`` has the synapses from ``starts[g]`` up to ``starts[g + 1]``: the first of each of
    its units, then the second of each, and so on. Weights of zero fill the gaps.
    """

    starts: Counts
    sources: Indices
    weights: Vector
    input_weights: Matrix
    bias: Vector
    leak_rate: Real
    projection: Matrix  # [feature, unit]; no rows if the units are the features

    @classmethod
    def of(
        cls,
        weights: sparse.sparray,
        input_weights: FloatArray,
        bias: FloatArray,
        leak_rate: float,
        projection: FloatArray | None,
    ) -> Units:
        """Lay out a network whose `weights` are ``[pre, post]``."""
        by_target = sparse.csc_array(weights)
        degrees = np.diff(by_target.indptr)
        longest = padded(degrees).reshape(-1, WIDTH).max(axis=1).astype(np.int64)
        starts = np.append(0, np.cumsum(longest * WIDTH))
        targets = np.repeat(np.arange(len(bias)), degrees)
        ranks = np.arange(len(targets)) - by_target.indptr[targets]
        places = starts[targets // WIDTH] + ranks * WIDTH + targets % WIDTH
        sources, values = np.zeros(starts[-1], np.int32), np.zeros(starts[-1])
        sources[places], values[places] = by_target.indices, by_target.data
        matrix = np.empty((0, 0)) if projection is None else np.array(projection, float, order="C")
        return cls(starts, sources, values, padded(input_weights), padded(bias), leak_rate, matrix)


class ESNSimulation(FusedSimulation):
    """Runs `units`, with Gaussian noise inside the tanh."""

    def __init__(
        self,
        units: Units,
        n_units: int,
        noise_std: float,
        noise_seed: int,
        input_delays: IntArray,
        memory: int,
    ) -> None:
        n_inputs, n_features = len(units.input_weights), len(units.projection) or n_units
        super().__init__(n_inputs, n_features, input_delays, memory, noise_seed)
        self.units, self.n_units, self.noise_std = units, n_units, noise_std
        self.state["units"] = np.zeros_like(units.bias)

    def kernel(self) -> ModuleType:
        return load_kernel("esn", lambda: _SOURCE.read_text(encoding="utf-8"))

    def _arguments(self) -> tuple[Any, ...]:
        return self.units, self.state["units"], np.empty_like(self.units.bias)

    def _own_state(self) -> dict[str, Any]:
        return {"units": self.state["units"][: self.n_units].copy()}

    def _set_own_state(self, state: dict[str, Any]) -> None:
        self.state["units"][: self.n_units] = shaped("units", state["units"], self.n_units)

    def _stimulus(self, start: int, stop: int) -> FloatArray:
        """The noise. Copies share a generator, which is slow to copy, until they draw from it."""
        if not self.noise_std:
            return _NO_NOISE
        self.noise = copy.deepcopy(self.noise)
        return self.noise_std * padded(self.noise.standard_normal((stop - start, self.n_units)))

    def _check(self, n_samples: int) -> None:
        state = self.state["units"][: self.n_units]
        if math.isnan(state.dot(state)):
            raise FloatingPointError("The ESN's state overflowed. Use a weaker input.")

    def _advance(self, loop: Loop, run: Run, record: Sequence[str], spikes: Events) -> None:
        for name in record:
            one_of("For a reservoir without spikes, record", name, ["features"])
        units, advance, arguments = self.units, self.kernel().advance, self._arguments()
        work = len(units.weights) + units.input_weights.size + units.projection.size
        for start, stop in pieces(
            loop, work + readout_work(loop), self.n_units if self.noise_std else 0
        ):
            advance(loop, start, stop, *arguments, self._stimulus(start, stop))
            self._check(self.elapsed + stop)
