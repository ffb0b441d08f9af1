"""The spiking reservoir."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from brian2 import Quantity, get_dimensions, have_same_dimensions, ms, nA, nS, pA
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray, IntArray
from ..checks import number, one_of, whole_number
from ..patterns import random_pattern
from ..series.containers import holds_spikes
from ..spiking import afferents, cells
from ..spiking.circuit import Circuit, Drive, Output, Span
from ..spiking.layout import local_pattern, place_cells
from ..spiking.neuron import NeuronModel
from ..spiking.spikes import Spikes, is_one_recording, read_spikes, read_trials
from ..spiking.synapse import SynapseModel, with_currents
from ..spiking.tuning import TUNINGS, draw_tuning
from ..spiking.wiring import KINDS, Wiring, given_weights
from ..units import base_unit, seconds, value_in, values_in
from .base import Reservoir
from .circuit import ENGINES, CircuitReservoir
from .suggestions import PAPER, STEPPED_SPIKES, TIMED_SPIKES, Suggestions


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
    neuron : NeuronModel, optional
        By default ``NeuronModel.izhikevich(interpolated=True)``: the Izhikevich cell, with its
        spikes timed inside the step.
    synapse : SynapseModel, optional
        By default ``SynapseModel.conductance()``.
    connectivity : float
        The share of the other cells that each cell connects to. With `positions`, two cells
        connect with the chance ``connectivity * exp(-(distance / length_scale)**2)``, and it can
        differ by kind.
    positions : array of shape (n_neurons, n_dimensions), or the shape of a grid as a tuple
        On a grid, whose points are 1 apart, the cells take their places in random order.
    length_scale : float or length
        In the units of `positions`. Cells more than four of these apart never connect.
    excitatory_fraction : float
        The share of the cells, the first ones, whose weights are all positive.
    coupling : quantity
        An excitatory weight times the mean number of synapses on a cell.
    inhibition : float
        How many times larger an inhibitory weight is, to three decimals.
    weights : quantities of shape (n_neurons, n_neurons), SciPy sparse matrix, or dict by kind
        A matrix holds your own signed weights ``[pre, post]``, in place of the six arguments above.
        A sparse one is in the unit of `weights_`. A cell with a negative weight is of the kind
        "I". A dict replaces only `coupling` and `inhibition`, with a signed weight, a range or a
        Brian expression for each kind. An expression may use `coupling` and `inhibition`.
    synaptic_delay : time, (low, high), times of shape (n_neurons, n_neurons), or dict by kind
        Rounded to whole steps. A range is drawn from uniformly.
    input_fraction : float
        The share of the cells that get the input.
    input_scale : quantity
        The current for an input of one. For spikes, the standard deviation of their current.
    input_weights : quantities of shape (n_channels, n_neurons), optional
        Your own, in place of the two arguments above. An estimator then feeds no window, unless
        you give it one. For that, give the rows of the present sample, then those of the one
        before, and so on. For spikes, a row for each input cell: the jumps of the current.
    input_tau : time
        The current that input spikes cause decays with this time constant.
    bias, bias_spread : quantity
        The cells' constant currents cover ``bias - bias_spread`` to ``bias + bias_spread``. If
        `bias` has one value for each cell, it is used as it is.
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
        A list, such as ``[2, 20] * ms``, gives the stages one by one.
    plain : bool
        Whether estimators should by default read it out as the paper does: linearly from five lags
        of its rates, with no linear part beside it and no handling of outliers.
    engine : "fused", "runtime", "cpp_standalone" or "cuda_standalone"
    random_state : int, optional

    Attributes
    ----------
    weights_ : sparse array of shape (n_neurons, n_neurons)
        ``[pre, post]``, signed, at rest. Conductances are in nS, currents in pA, potentials in mV,
        and anything else in SI units.
    input_weights_ : array of shape (n_channels, n_neurons)
    bias_ : array of shape (n_neurons,)
        Both in pA, or else in units as above.
    spike_weights_ : sparse array of shape (n_input_cells, n_neurons), or None
        After a fit on spikes, the input synapses, in the same units. `bias_` then also cancels
        their mean current, and `input_weights_` has no rows.
    positions_ : array of shape (n_neurons, n_dimensions), or None
        In metres, if they had units.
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
        inhibition: float = 4.0,
        weights: Any = None,
        synaptic_delay: Any = 0 * ms,
        input_fraction: float = 1.0,
        input_scale: Quantity = 800 * pA,
        input_weights: Any = None,
        input_tau: Quantity = 20 * ms,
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
        self.synapse = synapse
        self.connectivity = connectivity
        self.positions = positions
        self.length_scale = length_scale
        self.excitatory_fraction = excitatory_fraction
        self.coupling = coupling
        self.inhibition = inhibition
        self.weights = weights
        self.synaptic_delay = synaptic_delay
        self.input_fraction = input_fraction
        self.input_scale = input_scale
        self.input_weights = input_weights
        self.input_tau = input_tau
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

    @classmethod
    def maass(cls, n_neurons: int = 135, **changes: Any) -> Self:
        """The liquid state machine of Maass, Natschlaeger and Markram (2002).

        The cells, their 3 x 3 column, which grows longer with `n_neurons`, and its dynamic synapses
        are the paper's, with the mean values for each kind. `coupling` is the weight from one
        excitatory cell to another, and scales all the others. The input is our own choice.
        """
        share = {"excitatory_share": changes.get("excitatory_fraction", 0.8)}
        weights = ["coupling", "2*coupling", "-inhibition*coupling", "-inhibition*coupling"]
        column = {
            "neuron": NeuronModel(
                **cells.MAASS | {"parameters": cells.MAASS["parameters"] | share}
            ),
            "synapse": SynapseModel.tsodyks_markram(SynapseModel.current(3 * ms, 6 * ms)),
            "positions": (math.ceil(whole_number("n_neurons", n_neurons) / 9), 3, 3),
            "length_scale": 2,
            "connectivity": dict(zip(KINDS, [0.3, 0.2, 0.4, 0.1], strict=True)),
            "weights": dict(zip(KINDS, weights, strict=True)),
            "coupling": 30 * nA,
            "inhibition": 19 / 30,
            "synaptic_delay": dict(zip(KINDS, [1.5, 0.8, 0.8, 0.8] * ms, strict=True)),
            "input_scale": 3.5 * nA,
            "bias": 13.5 * nA,
            "bias_spread": 0 * nA,
            "dt": 0.1 * ms,
            "sample_duration": 20 * ms,
            "filter_tau": 30 * ms,
            "filter_stages": 1,
        }
        return cls(n_neurons, **column | changes)

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Draw the weights for `X`, which is a signal, spikes, or a list of trials of either.

        Of a signal only the channels, units and sampling step matter. Spikes also set the scale of
        the input synapses, so they should be typical. `y` is ignored.
        """
        if not holds_spikes(X):
            return Reservoir.fit(self, X)
        trials = [read_spikes("X", X)] if is_one_recording(X) else read_trials("X", X)
        self._fit_channels(0, trials=trials)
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
        return whole_number("n_neurons", self.n_neurons)

    @property
    def suggestions(self) -> Suggestions:
        if one_of("plain", self.plain, [False, True]):
            return PAPER
        offered = TIMED_SPIKES if self._neuron().times_its_spikes else STEPPED_SPIKES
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
            if is_used and unit is not usual and not have_same_dimensions(getattr(self, name), unit)
        ]
        if wanted:
            raise TypeError(
                f"With this cell and synapse, give {', '.join(wanted)}. The defaults are for an "
                "input that is a current, and a synapse that is a conductance."
            )

    def _draw_input(
        self, n_channels: int, unit: Any, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        n, bias = self.n_neurons, values_in("bias", self.bias, unit)
        if bias.shape not in ((), (n,)):
            raise ValueError(f"bias has shape {bias.shape}. Give one value, or {n}.")
        scale = value_in("input_scale", self.input_scale, unit) if self.input_weights is None else 0
        spread = 0 if bias.ndim else value_in("bias_spread", self.bias_spread, unit)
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
        if self.weights is None:
            coupling = number("coupling", value_in("coupling", self.coupling, unit), low=0)
            return wiring.balanced(coupling, self.inhibition), plain
        names = {"coupling": self.coupling, "inhibition": self.inhibition}
        if "coupling" in str(self.weights):
            number("coupling", value_in("coupling", self.coupling, unit), low=0)
        weights = wiring.values("weights", self.weights, names, rng)
        return wiring.weights(values_in("weights", weights, unit)), plain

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
