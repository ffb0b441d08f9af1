"""The spiking reservoir."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from brian2 import Hz, Quantity, get_dimensions, have_same_dimensions, ms, nS, pA
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import number, one_of, whole_number
from ..patterns import random_pattern
from ..series.containers import holds_spikes
from ..spiking import afferents
from ..spiking.circuit import Circuit, Drive, Output, Span
from ..spiking.neuron import NeuronModel
from ..spiking.positions import local_pattern, place_cells
from ..spiking.spikes import Spikes, is_one_recording, read_spikes, read_trials
from ..spiking.synapse import SynapseModel, with_currents
from ..spiking.tuning import TUNINGS, draw_tuning
from ..spiking.wiring import Wiring, given_weights
from ..units import base_unit, seconds, value_in, values_in
from . import presets
from .base import Reservoir
from .circuit import ENGINES, CircuitReservoir
from .input_scale import least_input
from .suggestions import ANY_SPIKES, LATENCIES, PAPER, TIMED_SPIKES, Suggestions, is_auto

_PROPORTIONS = {"input_scale": 1.0, "bias": 0.6, "bias_spread": 1.1}  # about those of the defaults


class SpikingReservoir(CircuitReservoir):
    """A fixed, sparse network of spiking cells, whose features are causal firing rates in Hz.

    Each input sample is held as a current for `sample_duration`. The defaults suit an input of
    zero mean and unit spread, which is what the estimators feed it. If it is fitted on spikes
    instead, they arrive through synapses, whose current is scaled as such an input would be.

    `input_scale`, `input_weights`, `bias` and `bias_spread` have the units of the cell's
    `input_variable`, and `coupling` and `weights` those of the variable on which the synapse
    lands. Where an argument can differ by kind, it takes a dict with the keys "E->E", "E->I",
    "I->E" and "I->I", for the kinds of the cell that sends and the cell that receives.

    Parameters
    ----------
    n_neurons : int
        The number of cells.
    neuron : NeuronModel, optional
        The model of each cell. By default ``NeuronModel.izhikevich(interpolated=True)``, whose
        spikes are timed inside the step.
    synapse : SynapseModel, optional
        The model of each recurrent synapse. By default ``SynapseModel.conductance()``.
    connectivity : float
        The share of the other cells that each cell connects to. With `positions`, two cells
        connect with the chance ``connectivity * exp(-(distance / length_scale)**2)``, and it can
        differ by kind.
    positions : array of shape (n_neurons, n_dimensions), or the shape of a grid as a tuple
        Where the cells lie, for wiring that depends on distance. On a grid, whose points are 1
        apart, they take their places in random order. By default distance plays no part.
    length_scale : float or Quantity, optional
        The reach of connections, in the units of `positions`. Cells more than four times this apart
        never connect.
    excitatory_fraction : float
        The share of the cells, the first ones, whose weights are all positive.
    coupling : Quantity
        The strength of the recurrence: an excitatory weight times the mean number of synapses on a
        cell.
    inhibition : float or "matched"
        How many times larger an inhibitory weight is, to three decimals. With "matched", the
        inhibitory weights on each cell cancel the excitatory ones, and a cell that would hear only
        one kind gets no synapses.
    recurrent_fraction : float
        The share of the cells that keep the synapses on them. The others hear only the input.
    weights : quantities of shape (n_neurons, n_neurons), SciPy sparse matrix, or dict by kind
        A matrix holds your own signed weights ``[pre, post]``, in place of the wiring above.
        A sparse one is in the unit of `weights_`. A cell with a negative weight is of the kind
        "I". A dict replaces only `coupling` and `inhibition`, with a signed weight, a range or a
        Brian expression for each kind. An expression may use `coupling` and `inhibition`.
    synaptic_delay : Quantity, (low, high), matrix [pre, post], or dict by kind
        The transmission delay, which is rounded to whole steps. A range is drawn from uniformly.
    input_fraction : float
        The share of the cells that get the input.
    input_scale : Quantity or "auto"
        The current for an input of one. For spikes, the standard deviation of their current. "auto"
        measures the current that changes the cells' rates by about 200 Hz.
    input_weights : quantities of shape (n_channels, n_neurons), optional
        Your own, in place of the two arguments above. An estimator then feeds no window, unless
        you give it one. For that, give the rows of the present sample, then those of the one
        before, and so on. For spikes, a row for each input cell: the jumps of the current.
    input_tau : Quantity
        The current that input spikes cause decays with this time constant.
    bias, bias_spread : Quantity or "auto"
        The cells' constant currents cover ``bias - bias_spread`` to ``bias + bias_spread``. If
        `bias` has one value for each cell, it is used as it is. "auto" takes them from the same
        measurement, so that it suits a cell of any size and units.
    target_rate : Quantity, optional
        The cells' mean rate. `fit` reaches it by moving all biases together, starting from `bias`.
    tuning : "even" or "uniform"
        "even" gives each cell input weights of length `input_scale`, in a random direction, and
        spaces the biases evenly. "uniform" draws each weight from ``-input_scale`` to
        ``input_scale``, and each bias from its range.
    dt : Quantity
        The integration step.
    sample_duration : Quantity
        How long each sample is held, a whole number of steps.
    filter_tau : Quantity
        The time constant of each stage of the rate filter, or a list such as ``[2, 20] * ms`` that
        gives the stages one by one.
    filter_stages : int
        The number of first-order stages in the rate filter, unless `filter_tau` is a list.
    plain : bool
        Whether estimators should by default read it out as the paper does: linearly from five lags
        of its rates, with no linear part beside it and no handling of outliers.
    engine : {"fused", "gpu", "runtime", "cpp_standalone", "cuda_standalone"}
        What simulates the network: our own compiled kernel on the CPU or on an NVIDIA GPU, or one
        of Brian's three devices.
    random_state : int, optional
        Seeds the wiring, the input weights, the initial state and the noise. By default each fit
        draws new ones.

    Attributes
    ----------
    weights_ : sparse array of shape (n_neurons, n_neurons)
        The signed recurrent weights at rest, as ``[pre, post]``. Conductances are in nS, currents
        in pA, potentials in mV, and anything else in SI units.
    input_weights_ : array of shape (n_channels, n_neurons)
        The weights of the input signal, in pA or in other units as for `weights_`.
    bias_ : array of shape (n_neurons,)
        Each cell's constant input, in the same units.
    spike_weights_ : sparse array of shape (n_input_cells, n_neurons), or None
        After a fit on spikes, the input synapses, in the same units. `bias_` then also cancels
        their mean current, and `input_weights_` has no rows.
    positions_ : array of shape (n_neurons, n_dimensions), or None
        Each cell's place, in metres if `positions` had units.
    neuron_, synapse_ : NeuronModel and SynapseModel
        The models as they run, with the values that were drawn. An array in `synapse_` has a value
        for each of ``weights_.data``.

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
    spike_weights_: sparse.csr_array | None
    spike_names_: list[Any] | None
    positions_: FloatArray | None
    neuron_: NeuronModel
    synapse_: SynapseModel
    timing_: dict[str, Any]  # the `Circuit`'s fields for time steps and the filter

    def __init__(
        self,
        n_neurons: int = 160,
        *,
        neuron: NeuronModel | None = None,
        synapse: SynapseModel | None = None,
        connectivity: float | Mapping[str, float] = 0.1,
        positions: Any = None,
        length_scale: Any = None,
        excitatory_fraction: float = 0.8,
        coupling: Quantity = 0.05 * nS,
        inhibition: float | str = 4.0,
        recurrent_fraction: float = 1.0,
        weights: Any = None,
        synaptic_delay: Any = 0 * ms,
        input_fraction: float = 1.0,
        input_scale: Any = 800 * pA,
        input_weights: Any = None,
        input_tau: Quantity = 20 * ms,
        bias: Any = 500 * pA,
        bias_spread: Any = 900 * pA,
        target_rate: Quantity | None = None,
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
        self.synapse = synapse
        self.connectivity = connectivity
        self.positions = positions
        self.length_scale = length_scale
        self.excitatory_fraction = excitatory_fraction
        self.coupling = coupling
        self.inhibition = inhibition
        self.recurrent_fraction = recurrent_fraction
        self.weights = weights
        self.synaptic_delay = synaptic_delay
        self.input_fraction = input_fraction
        self.input_scale = input_scale
        self.input_weights = input_weights
        self.input_tau = input_tau
        self.bias = bias
        self.bias_spread = bias_spread
        self.target_rate = target_rate
        self.tuning = tuning
        self.dt = dt
        self.sample_duration = sample_duration
        self.filter_tau = filter_tau
        self.filter_stages = filter_stages
        self.plain = plain
        self.engine = engine
        self.random_state = random_state

    @classmethod
    def latency(cls, n_neurons: int = 160, **changes: Any) -> Self:
        """Each cell fires once in each 25 ms sample, and the signal is in the time of that spike.

        Half of the cells hear about 20 others, through slow currents that carry memory from one
        sample to the next. Spikes arrive after 12 ms, while their targets are held at rest.

        Parameters
        ----------
        n_neurons : int
            The number of cells.
        **changes
            Any other arguments of `SpikingReservoir`, in place of the preset's.

        Returns
        -------
        SpikingReservoir
            The unfitted reservoir.
        """
        return cls(n_neurons, **presets.latency(n_neurons) | changes)

    @classmethod
    def paper(cls, n_neurons: int = 80, **changes: Any) -> Self:
        """The plain model of the TDSRC paper, which estimators read out linearly.

        The cell, its Euler steps and the kind of wiring are the paper's. The currents, weights
        and times are our own choice.

        Parameters
        ----------
        n_neurons : int
            The number of cells.
        **changes
            Any other arguments of `SpikingReservoir`, in place of the preset's.

        Returns
        -------
        SpikingReservoir
            The unfitted reservoir.
        """
        return cls(n_neurons, **presets.paper() | changes)

    @classmethod
    def maass(cls, n_neurons: int = 135, **changes: Any) -> Self:
        """The liquid state machine of Maass, Natschlaeger and Markram (2002).

        The cells, their 3 x 3 column, which grows longer with `n_neurons`, and its dynamic synapses
        are the paper's, with the mean values for each kind. `coupling` is the weight from one
        excitatory cell to another, and scales all the others. The input is our own choice.

        Parameters
        ----------
        n_neurons : int
            The number of cells.
        **changes
            Any other arguments of `SpikingReservoir`, in place of the preset's.

        Returns
        -------
        SpikingReservoir
            The unfitted reservoir.
        """
        return cls(n_neurons, **presets.maass(n_neurons, changes) | changes)

    @classmethod
    def cortical(
        cls,
        n_neurons: int = 400,
        *,
        target_rate: Quantity | None = 10 * Hz,
        plasticity: bool = False,
        **changes: Any,
    ) -> Self:
        """A balanced network that fires slowly and irregularly, and remembers through its synapses.

        Its leaky integrate-and-fire cells have excitatory and inhibitory conductances, and a
        Poisson background. Each has about 40 synapses, whatever the size, with delays of 1 to
        20 ms. The `coupling` is 28 nS, and a sample lasts 10 ms.

        Parameters
        ----------
        n_neurons : int
            The number of cells.
        target_rate : Quantity or None
            The mean rate, to which the bias is tuned anew for every `coupling`. None keeps the bias
            fixed. The network is designed for 2 to 20 Hz.
        plasticity : bool
            Whether the synapses depress and facilitate. A rested one then delivers a quarter of its
            weight, so `coupling` is four times as large.
        **changes
            Any other arguments of `SpikingReservoir`, in place of the preset's.

        Returns
        -------
        SpikingReservoir
            The unfitted reservoir.
        """
        arguments = presets.cortical(n_neurons, plasticity)
        return cls(n_neurons, target_rate=target_rate, **arguments | changes)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Draw the weights, for an input that is a signal or spikes.

        Parameters
        ----------
        X : array, Spikes, or a list of them, optional
            Typical input. Spikes set the scale of the input synapses, and a `target_rate` is
            reached on `X`, or with no input if there is no `X`. Otherwise only the channels, units
            and sampling step of a signal matter.
        y : None
            Ignored, as in scikit-learn's pipelines.

        Returns
        -------
        self
            The fitted reservoir.
        """
        if X is None or not holds_spikes(X):
            return Reservoir.fit(self, self._no_input() if X is None else X)
        trials = [read_spikes("X", X)] if is_one_recording(X) else read_trials("X", X)
        self._fit_input(0, trials, trials=trials)
        self.__dict__.pop("input_layout_", None)
        return self

    @property
    def takes_signal(self) -> bool:
        return getattr(self, "spike_weights_", None) is None

    @property
    def can_take_spikes(self) -> bool:
        return True

    @property
    def _input_names(self) -> Any:
        return self.spike_names_

    @property
    def circuit_(self) -> Circuit:
        check_is_fitted(self)
        n = np.shape(self.input_weights_)[-1]
        self._check_shapes(weights_=(n, n), input_weights_=(self.n_features_in_, n), bias_=(n,))
        weights, span = sparse.csr_array(self.weights_), Span(0, 0, n)
        if len(self.delay_steps_) not in (1, weights.nnz):
            raise ValueError("weights_ no longer matches the delays. Pass weights=, and fit again.")
        neuron, delays = self.neuron_, np.multiply(self.delay_steps_, self.timing_["dt"])
        unit = float(neuron.unit_of(neuron.input_variable))
        circuit = Circuit(
            populations=(neuron.population(n),),
            projections=self.synapse_.projections(neuron, weights, delays),
            drive=Drive(span, neuron.input_variable, self.input_weights_ * unit, self.bias_ * unit),
            outputs=(Output(span),),
            noise_seed=self.noise_seed_,
            **self.timing_,
        )
        if self.takes_signal:
            return circuit
        synapses = sparse.csr_array(self.spike_weights_)
        self._check_shapes(spike_weights_=(synapses.shape[0], n))
        return afferents.with_afferents(circuit, synapses, neuron.unit_of(neuron.input_variable))

    @property
    def n_outputs(self) -> int:
        """How many features it gives for each sample, which is one for each cell."""
        return whole_number("n_neurons", self.n_neurons)

    @property
    def suggestions(self) -> Suggestions:
        if one_of("plain", self.plain, [False, True]):
            return PAPER
        offered = TIMED_SPIKES if self._neuron().times_its_spikes else ANY_SPIKES
        if offered is TIMED_SPIKES and self._neuron().keeps_time_with_samples:
            offered = LATENCIES
        if self.input_weights is None:
            return offered
        return replace(offered, defaults={**offered.defaults, "window": 1})

    def _draw(
        self, n_channels: int, rng: np.random.Generator, trials: Sequence[Spikes] = ()
    ) -> dict[str, Any]:
        one_of("engine", self.engine, ENGINES)
        timing, neuron, synapse = self._timing(), self._neuron(), self._synapse()
        wiring_rng, tuning_rng, delay_rng = rng.spawn(3)
        neuron_rng, synapse_rng = delay_rng.spawn(2)
        neuron = neuron.sampled_every(self.sample_duration)
        neuron.check_names()
        neuron = synapse.receiver(neuron.drawn(self.n_neurons, neuron_rng))
        neuron.starting_values(self.n_neurons)
        units = neuron.unit_of(neuron.input_variable), synapse.weight_unit(neuron)
        self._check_units(*units)
        n_rows = trials[0].n_neurons if trials else n_channels
        is_drawn = trials and self.input_weights is None
        input_weights, bias = self._draw_input(1 if is_drawn else n_rows, units[0], tuning_rng)
        spike_weights = None
        if trials:
            tau = seconds("input_tau", self.input_tau)
            neuron = with_currents(neuron, {afferents.CURRENT: self.input_tau})
            spike_weights, input_weights = sparse.csr_array(input_weights), input_weights[:0]
            if is_drawn:
                scales = np.abs(spike_weights.toarray()[0])
                drawn, means = afferents.draw_afferents(trials, scales > 0, tau, tuning_rng)
                spike_weights, bias = sparse.csr_array(drawn * scales), bias - means * scales
        wiring, positions = self._draw_wiring(units[1], wiring_rng)
        return {
            "weights_": wiring.matrix,
            "delay_steps_": wiring.delays(self.synaptic_delay, self.dt, delay_rng),
            "input_weights_": input_weights,
            "bias_": bias,
            "spike_weights_": spike_weights,
            "spike_names_": list(trials[0].names) if trials and trials[0].names else None,
            "positions_": positions,
            "neuron_": neuron,
            "synapse_": synapse.drawn(wiring, synapse_rng),
            "timing_": timing,
        }

    @property
    def _bias_step(self) -> float:
        unit = self.neuron_.unit_of(self.neuron_.input_variable)
        size = np.abs(self.input_weights_).max(initial=0) or np.abs(self.bias_).max()
        return float(size / 10 or least_input(get_dimensions(unit)) / float(unit))

    def _check_units(self, input_unit: Any, weight_unit: Any) -> None:
        """Ask at once for all the values whose defaults are in other units than this model's."""
        needs = [
            ("input_scale", input_unit, pA, self.input_weights is None),
            ("bias", input_unit, pA, True),
            ("bias_spread", input_unit, pA, not np.ndim(self.bias)),
            ("coupling", weight_unit, nS, self.weights is None),
        ]
        wanted = [
            f"{name} in units of {base_unit(get_dimensions(unit))}"
            for name, unit, usual, is_used in needs
            if is_used and unit is not usual and name not in self._automatic
            if not have_same_dimensions(getattr(self, name), unit)
        ]
        if wanted:
            raise TypeError(
                f"With this cell and synapse, give {', '.join(wanted)}. The defaults are for an "
                "input that is a current, and a synapse that is a conductance. input_scale, bias "
                'and bias_spread can also be "auto".'
            )

    @property
    def _automatic(self) -> list[str]:
        return [name for name in _PROPORTIONS if is_auto(getattr(self, name))]

    def _measured_currents(self, unit: Any) -> dict[str, Any]:
        """A value for each argument that is "auto", from the response of cells with no bias."""
        if not self._automatic:
            return {}
        if currents := presets.latency_currents(self._neuron()):  # whose rate never responds
            return {name: currents[name] for name in self._automatic}
        nothing = dict.fromkeys(_PROPORTIONS, 0 * unit)
        scale = self._probed_scale(get_dimensions(unit), input_weights=None, **nothing)
        return {name: _PROPORTIONS[name] * scale for name in self._automatic}

    def _draw_input(
        self, n_channels: int, unit: Any, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        given = vars(self) | self._measured_currents(unit)
        n, bias = self.n_neurons, values_in("bias", given["bias"], unit)
        if bias.shape not in ((), (n,)):
            raise ValueError(f"bias has shape {bias.shape}. Give one value, or {n}.")
        is_drawn = self.input_weights is None
        scale = value_in("input_scale", given["input_scale"], unit) if is_drawn else 0
        spread = 0 if bias.ndim else value_in("bias_spread", given["bias_spread"], unit)
        weights, bias = draw_tuning(
            n_channels,
            n,
            one_of("tuning", self.tuning, TUNINGS),
            number("input_fraction", self.input_fraction, 0, 1, above=True),
            scale,
            bias,
            number("bias_spread", spread, low=0),
            rng,
        )
        if self.input_weights is not None:
            weights = np.atleast_2d(values_in("input_weights", self.input_weights, unit))
        if weights.shape != (n_channels, n):
            raise ValueError(
                f"input_weights has shape {weights.shape}, but it must be {(n_channels, n)}: a row "
                "for each input cell, or for each channel at each sample of an estimator's window, "
                "and a column for each neuron. "
                "With rows for past samples, give the estimator that window."
            )
        return weights, bias

    def _draw_wiring(self, unit: Any, rng: np.random.Generator) -> tuple[Wiring, FloatArray | None]:
        n = self.n_neurons
        positions = None if self.positions is None else place_cells(self.positions, n, rng)
        plain = None if positions is None else np.asarray(positions)
        if not isinstance(self.weights, Mapping | None):
            return given_weights(self.weights, n, unit), plain
        fraction = number("excitatory_fraction", self.excitatory_fraction, 0, 1)
        is_inhibitory = np.arange(n) >= round(fraction * n)
        if positions is not None:
            pattern = local_pattern(
                positions, self.length_scale, self.connectivity, is_inhibitory, rng
            )
        elif self.length_scale is not None or isinstance(self.connectivity, Mapping):
            raise ValueError("length_scale, and connectivity by kind, need positions. Give those.")
        else:
            pattern = random_pattern(n, self.connectivity, rng)
        wiring = Wiring(pattern, is_inhibitory)
        share = number("recurrent_fraction", self.recurrent_fraction, 0, 1)
        if self.weights is None:
            coupling = number("coupling", value_in("coupling", self.coupling, unit), low=0)
            return wiring.balanced(coupling, self.inhibition).onto(share, rng), plain
        names = {"coupling": self.coupling, "inhibition": self.inhibition}
        if "coupling" in str(self.weights):
            number("coupling", value_in("coupling", self.coupling, unit), low=0)
        weights = wiring.values("weights", self.weights, names, rng)
        return wiring.weights(values_in("weights", weights, unit)).onto(share, rng), plain

    def _synapse(self) -> SynapseModel:
        if not isinstance(self.synapse, SynapseModel | None):
            raise TypeError(
                "synapse must be a SynapseModel, such as SynapseModel.current(), not "
                f"{self.synapse!r}."
            )
        return self.synapse or SynapseModel()

    def _neuron(self) -> NeuronModel:
        if self.neuron is None:
            return _DEFAULT_NEURON
        if not isinstance(self.neuron, NeuronModel):
            raise TypeError(
                f"neuron must be a NeuronModel, such as NeuronModel.lif(), not {self.neuron!r}."
            )
        return self.neuron


_DEFAULT_NEURON = NeuronModel.izhikevich(interpolated=True)
