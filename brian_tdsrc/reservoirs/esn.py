"""The echo state network."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import MAX_VALUES, number, whole_number, within_limit
from ..engines.fused.esn import ESNSimulation, Units
from ..engines.simulation import Simulation
from ..patterns import random_pattern
from .base import NO_WINDOW, Reservoir
from .spectrum import spectral_radius
from .suggestions import RATE_UNITS, Suggestions

_LONGEST_SETTLING = 200


@dataclass(eq=False, repr=False)
class ESN(Reservoir):
    """An echo state network: a sparse network of leaky rate units, and the usual baseline.

    For the input ``u``, its state follows::

            x[n] = (1 - leak_rate) x[n-1] + leak_rate tanh(u[n] W_in + x[n-1] W + bias + noise[n])

    Parameters
    ----------
    n_neurons : int
        The number of units.
    spectral_radius : float
        The largest absolute eigenvalue of ``W``.
    leak_rate : float in (0, 1]
        The share of the state that is renewed at each sample. Lower values give a longer memory.
    input_scaling : float
        The input weights are drawn uniformly between minus and plus this value.
    bias_scaling : float
        The biases are drawn uniformly between minus and plus this value.
    connectivity : float, optional
        The share of the other units that project to each unit. By default ten units, at any size.
    noise_mean, noise_std : float
        The mean and the standard deviation of Gaussian noise inside the tanh. The variant ESN-N has
        5e-3 for both.
    compression : float in (0, 1], optional
        Project the state through a fixed Gaussian matrix, to this share of its size. By default the
        features are the state. CSESN has 0.5, and CSESN-N adds noise of mean 1e-3 and variance
        1e-5.
    random_state : int, optional
        Seeds the weights and the noise. By default each fit draws new ones.

    Attributes
    ----------
    weights_ : sparse array of shape (n_neurons, n_neurons)
        The recurrent weights ``W``, as ``[pre, post]``.
    input_weights_ : array of shape (n_channels, n_neurons)
        The input weights ``W_in``.
    bias_ : array of shape (n_neurons,)
        Each unit's bias.
    projection_ : array of shape (n_features, n_neurons), or None
        The matrix of `compression`.

    Examples
    --------
    >>> signal = np.sin(np.arange(100) / 5)
    >>> ESN(50, compression=0.5, random_state=0).fit_transform(signal).shape
    (100, 25)
    """

    n_neurons: int = 400
    _: KW_ONLY
    spectral_radius: float = 0.5
    leak_rate: float = 1.0
    input_scaling: float = 0.5
    bias_scaling: float = 1.0
    connectivity: float | None = None
    noise_mean: float = 0.0
    noise_std: float = 0.0
    compression: float | None = None
    random_state: Any = None

    weights_: sparse.sparray = field(init=False)
    input_weights_: FloatArray = field(init=False)
    bias_: FloatArray = field(init=False)
    projection_: FloatArray | None = field(init=False)
    leak_rate_: float = field(init=False)
    noise_mean_: float = field(init=False)
    noise_std_: float = field(init=False)

    def start(self, input_delays: IntArray = NO_WINDOW, memory: int = 1) -> Simulation:
        check_is_fitted(self)
        n = np.shape(self.input_weights_)[-1]
        self._check_shapes(weights_=(n, n), input_weights_=(self.n_features_in_, n), bias_=(n,))
        if self.projection_ is not None:
            self._check_shapes(projection_=(len(self.projection_), n))
        bias = self.bias_ + self.noise_mean_
        units = Units.of(
            self.weights_, self.input_weights_, bias, self.leak_rate_, self.projection_
        )
        return ESNSimulation(units, n, self.noise_std_, self.noise_seed_, input_delays, memory)

    @property
    def n_outputs(self) -> int:
        """How many features it gives for each sample."""
        n_neurons = whole_number("n_neurons", self.n_neurons)
        if self.compression is None:
            return n_neurons
        return max(round(number("compression", self.compression, 0, 1, above=True) * n_neurons), 1)

    @property
    def settling_samples(self) -> int:
        fading = 1 - self._leak_rate() * (1 - self._radius())
        if fading >= 1:
            return _LONGEST_SETTLING
        return min(math.ceil(math.log(1e-9) / math.log(max(fading, 1e-9))), _LONGEST_SETTLING)

    @property
    def suggestions(self) -> Suggestions:
        return RATE_UNITS

    def _draw(self, n_channels: int, rng: np.random.Generator) -> dict[str, Any]:
        n, radius, connectivity = self.n_neurons, self._radius(), self.connectivity
        dynamics = {
            "leak_rate_": self._leak_rate(),
            "noise_mean_": number("noise_mean", self.noise_mean),
            "noise_std_": number("noise_std", self.noise_std, low=0),
        }
        for name in ("input_scaling", "bias_scaling"):
            number(name, getattr(self, name), low=0)
        wiring_rng, input_rng, projection_rng = rng.spawn(3)

        projection = None
        if self.compression is not None:
            size = self.n_outputs
            within_limit("projection weights", size * n, MAX_VALUES // 10, "Lower compression.")
            projection = projection_rng.normal(0, size**-0.5, (size, n))

        if connectivity is None:
            connectivity = 10 / max(n - 1, 10)
        weights = random_pattern(n, connectivity, wiring_rng).T
        weights.data = wiring_rng.standard_normal(weights.nnz)
        if weights.nnz:
            weights.data *= radius / spectral_radius(weights) if radius else 0
        return dynamics | {
            "weights_": weights,
            "bias_": self.bias_scaling * input_rng.uniform(-1, 1, n),
            "input_weights_": self.input_scaling * input_rng.uniform(-1, 1, (n_channels, n)),
            "projection_": projection,
        }

    def _radius(self) -> float:
        return number("spectral_radius", self.spectral_radius, low=0)

    def _leak_rate(self) -> float:
        return number("leak_rate", self.leak_rate, 0, 1, above=True)
