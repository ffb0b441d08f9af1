"""What stands in for the reservoir of a model that has none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import FloatArray, IntArray
from ..engines.simulation import Run
from .base import NO_WINDOW, Reservoir
from .suggestions import AUTO, RATE_UNITS, Suggestions


@dataclass(eq=False, repr=False)
class NoReservoir(Reservoir):
    """Its features are its `n_neurons` input channels. It has no state, and runs whole trials."""

    n_neurons: int = 1
    random_state: Any = None

    settling_samples = 0
    resumes = False

    @property
    def n_outputs(self) -> int:
        return self.n_neurons

    @property
    def suggestions(self) -> Suggestions:
        defaults = dict.fromkeys(["n_lags", "lag_decay"], AUTO)
        return replace(RATE_UNITS, defaults=defaults)

    def drawn(self, windows: FloatArray, window: int) -> Self:
        if window > 1:
            raise ValueError("Without a reservoir there is no window. Raise n_lags instead.")
        return super().drawn(windows, window)

    def start(self, input_delays: IntArray = NO_WINDOW, memory: int = 1) -> Any:
        return self

    def copy(self, noise_seed: int | None = None) -> Self:
        return self

    def run(
        self, inputs: FloatArray, predictor: Any = None, _: None = None, record: Sequence[str] = ()
    ) -> Run:
        outputs, features = inputs[:, :0], inputs
        if predictor is not None:
            readout, features = predictor.readout, predictor.clipped(inputs)
            outputs = readout.evaluate(features, features[:, : len(readout.passthrough)])
        return Run(outputs, outputs[:0], features)

    def _draw(self, n_channels: int, rng: np.random.Generator) -> dict[str, Any]:
        return {}
