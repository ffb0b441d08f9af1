"""The spiking reservoir."""

from typing import Any, Self

import numpy as np
from brian2 import Quantity, ms, nS, pA
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import number, one_of, whole_number
from ..spiking import circuit as general
from ..spiking.neuron import NeuronModel
from ..spiking.single import Circuit
from ..spiking.tuning import TUNINGS, draw_tuning
from ..spiking.wiring import draw_delays, draw_weights, given_weights, projections
from ..units import value_in
from .circuit import ENGINES, CircuitReservoir
from .suggestions import PAPER, STEPPED_SPIKES, TIMED_SPIKES, Suggestions


class SpikingReservoir(CircuitReservoir):
    """A fixed, sparse network of spiking cells, whose features are causal firing rates in Hz.

    Each input sample is held as a current for `sample_duration`. The defaults suit an input of
    zero mean and unit spread, which is what the estimators feed it.

    Parameters
    ----------
    n_neurons : int
    neuron : NeuronModel, optional
        By default ``NeuronModel.izhikevich(interpolated=True)``: the Izhikevich cell, with its
        spikes timed inside the step.
    connectivity : float
        The share of the other cells that each cell connects to.
    excitatory_fraction : float
        The share of the cells, the first ones, whose weights are all positive.
    coupling : conductance
        An excitatory weight times the mean number of synapses on a cell.
    inhibition : float
        How many times larger an inhibitory weight is, to three decimals.
    weights : conductances of shape (n_neurons, n_neurons), or a SciPy sparse matrix in nS
        Your own signed weights ``[pre, post]``, in place of the four arguments above.
    synaptic_delay : time, (low, high), or times of shape (n_neurons, n_neurons)
        Rounded to whole steps. A range is drawn from uniformly.
    input_fraction : float
        The share of the cells that get the input.
    input_scale : current
        The current for an input of one.
    bias, bias_spread : current
        The cells' constant currents cover ``bias - bias_spread`` to ``bias + bias_spread``.
    tuning : "even" or "uniform"
        "even" gives each cell input weights of length `input_scale`, in a random direction, and
        spaces the biases evenly. "uniform" draws each weight from ``-input_scale`` to
        ``input_scale``, and each bias from its range.
    dt : time
        The integration step.
    sample_duration : time
        A whole number of steps.
    filter_tau, filter_stages : time and int
        The rate filter is a chain of this many first-order stages, each with this time constant.
    plain : bool
        Whether estimators should by default read it out as the paper does: linearly from five lags
        of its rates, with no linear part beside it and no handling of outliers.
    engine : "fused", "runtime", "cpp_standalone" or "cuda_standalone"
    random_state : int, optional

    Attributes
    ----------
    weights_ : sparse array of shape (n_neurons, n_neurons)
        ``[pre, post]``, signed, in nS.
    input_weights_ : array of shape (n_channels, n_neurons)
        In pA.
    bias_ : array of shape (n_neurons,)
        In pA.

    Examples
    --------
    >>> signal = np.sin(np.arange(100) / 5)
    >>> SpikingReservoir(20, random_state=0).fit_transform(signal).shape
    (100, 20)
    """

    weights_: sparse.csr_array
    delay_steps_: IntArray
    input_weights_: FloatArray
    bias_: FloatArray
    neuron_: NeuronModel
    timing_: dict[str, Any]  # the `Circuit`'s fields for time steps and the filter

    def __init__(
        self,
        n_neurons: int = 160,
        *,
        neuron: NeuronModel | None = None,
        connectivity: float = 0.1,
        excitatory_fraction: float = 0.8,
        coupling: Quantity = 0.05 * nS,
        inhibition: float = 4.0,
        weights: Any = None,
        synaptic_delay: Any = 0 * ms,
        input_fraction: float = 1.0,
        input_scale: Quantity = 800 * pA,
        bias: Quantity = 500 * pA,
        bias_spread: Quantity = 900 * pA,
        tuning: str = "even",
        dt: Quantity = 0.5 * ms,
        sample_duration: Quantity = 100 * ms,
        filter_tau: Quantity = 5 * ms,
        filter_stages: int = 8,
        plain: bool = False,
        engine: str = "fused",
        random_state: Any = None,
    ) -> None:
        self.n_neurons = n_neurons
        self.neuron = neuron
        self.connectivity = connectivity
        self.excitatory_fraction = excitatory_fraction
        self.coupling = coupling
        self.inhibition = inhibition
        self.weights = weights
        self.synaptic_delay = synaptic_delay
        self.input_fraction = input_fraction
        self.input_scale = input_scale
        self.bias = bias
        self.bias_spread = bias_spread
        self.tuning = tuning
        self.dt = dt
        self.sample_duration = sample_duration
        self.filter_tau = filter_tau
        self.filter_stages = filter_stages
        self.plain = plain
        self.engine = engine
        self.random_state = random_state

    @classmethod
    def paper(cls, n_neurons: int = 80, **changes: Any) -> Self:
        """The plain model of the TDSRC paper, which estimators read out linearly.

        The cell, its Euler steps and the kind of wiring are the paper's. The currents, weights
        and times are our own choice.
        """
        plain = {
            "neuron": NeuronModel(),
            "coupling": 0.5 * nS,
            "input_scale": 1320 * pA,
            "bias": 360 * pA,
            "bias_spread": 1320 * pA,
            "tuning": "uniform",
            "filter_tau": 11 * ms,
            "filter_stages": 4,
            "plain": True,
        }
        return cls(n_neurons, **plain | changes)

    @property
    def circuit_(self) -> Circuit:
        """The fitted reservoir as the plain values that every engine runs."""
        check_is_fitted(self)
        n = np.shape(self.input_weights_)[-1]
        self._check_shapes(weights_=(n, n), input_weights_=(self.n_features_in_, n), bias_=(n,))
        weights = sparse.csr_array(self.weights_)
        delays = self.delay_steps_
        if len(delays) not in (1, weights.nnz):
            raise ValueError("weights_ no longer matches the delays. Pass weights=, and fit again.")
        return Circuit(
            neuron=self.neuron_,
            weights=weights,
            delay_steps=np.broadcast_to(delays, weights.nnz),
            input_weights=self.input_weights_,
            bias=self.bias_,
            noise_seed=self.noise_seed_,
            **self.timing_,
        )

    def _circuit(self) -> general.Circuit:
        single, cells = self.circuit_, general.Span(0, 0, len(self.bias_))
        neuron, current = self.neuron_, float(pA)
        return general.Circuit(
            populations=(neuron.population(cells.size),),
            projections=projections(
                neuron, single.weights, np.multiply(self.delay_steps_, single.dt)
            ),
            drive=general.Drive(
                cells, neuron.input_variable, self.input_weights_ * current, self.bias_ * current
            ),
            outputs=(general.Output(cells),),
            noise_seed=self.noise_seed_,
            **self.timing_,
        )

    @property
    def n_outputs(self) -> int:
        return whole_number("n_neurons", self.n_neurons)

    @property
    def suggestions(self) -> Suggestions:
        if one_of("plain", self.plain, [False, True]):
            return PAPER
        return TIMED_SPIKES if self._neuron().times_its_spikes else STEPPED_SPIKES

    def _draw(self, n_channels: int, rng: np.random.Generator) -> dict[str, Any]:
        one_of("engine", self.engine, ENGINES)
        timing, neuron = self._timing(), self._neuron()
        neuron.check_names()
        neuron.starting_values(self.n_neurons)
        wiring_rng, tuning_rng, delay_rng = rng.spawn(3)
        input_weights, bias = draw_tuning(
            n_channels,
            self.n_neurons,
            one_of("tuning", self.tuning, TUNINGS),
            number("input_fraction", self.input_fraction, 0, 1, above=True),
            value_in("input_scale", self.input_scale, pA),
            value_in("bias", self.bias, pA),
            number("bias_spread", value_in("bias_spread", self.bias_spread, pA), low=0),
            tuning_rng,
        )
        if self.weights is None:
            weights = draw_weights(
                self.n_neurons,
                self.connectivity,
                self.excitatory_fraction,
                number("coupling", value_in("coupling", self.coupling, nS), low=0),
                self.inhibition,
                wiring_rng,
            )
        else:
            weights = given_weights(self.weights, self.n_neurons)
        return {
            "weights_": weights,
            "delay_steps_": draw_delays(self.synaptic_delay, weights, self.dt, delay_rng),
            "input_weights_": input_weights,
            "bias_": bias,
            "neuron_": neuron,
            "timing_": timing,
        }

    def _neuron(self) -> NeuronModel:
        if self.neuron is None:
            return _DEFAULT_NEURON
        if not isinstance(self.neuron, NeuronModel):
            raise TypeError(
                f"neuron must be a NeuronModel, such as NeuronModel.lif(), not {self.neuron!r}."
            )
        return self.neuron


_DEFAULT_NEURON = NeuronModel.izhikevich(interpolated=True)
