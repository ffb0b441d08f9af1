"""A drawn spiking reservoir: all that an engine needs to run it."""

from dataclasses import dataclass

from scipy import sparse

from ..arrays import FloatArray, IntArray
from .neuron import NeuronModel


@dataclass(frozen=True, eq=False)
class Circuit:
    """Cells, wiring, input and rate filter, as plain values. Times are in seconds."""

    neuron: NeuronModel
    weights: sparse.csr_array  # [pre, post], signed, in nS
    delay_steps: IntArray  # one for each entry of weights.data
    input_weights: FloatArray  # [channel, neuron], in pA
    bias: FloatArray  # in pA
    dt: float
    steps_per_sample: int
    filter_tau: float
    filter_stages: int
    noise_seed: int  # for equations that hold noise

    @property
    def n_neurons(self) -> int:
        return len(self.bias)

    @property
    def sample_duration(self) -> float:
        return self.steps_per_sample * self.dt
