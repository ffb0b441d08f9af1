"""A user's own Brian network as a reservoir."""

import copy
import inspect
import sys
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from brian2 import Equations, Quantity, second
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ..arrays import FloatArray
from ..checks import one_of, whole_number
from ..importing import copy_network
from ..importing.constants import named_constants, plain_values, with_constant
from ..spiking.circuit import Circuit
from ..units import seconds
from .added_bias import with_drift
from .circuit import ENGINES, MAX_FILTER_STAGES, CircuitReservoir
from .input_scale import least_input
from .suggestions import ANY_SPIKES, Suggestions

_SAMPLE_DURATION = 0.02  # seconds
_DRIFT_STEP = 0.05  # a second: in volts, that moves a cell of 20 ms by 1 mV


def from_brian(
    network: Any,
    *,
    input: Any = None,
    output: Any,
    sample_duration: Quantity | None = None,
    input_scale: Any = None,
    input_weights: Any = None,
    target_rate: Quantity | None = None,
    filter_tau: Quantity | None = None,
    filter_stages: int = 3,
    namespace: Mapping[str, Any] | None = None,
    engine: str = "fused",
    random_state: Any = None,
) -> ImportedReservoir:
    """Make a reservoir from a copy of your Brian network, whose present state becomes its rest.

    Your objects are left as they were, and monitors are ignored. A part that cannot be copied,
    such as a `network_operation`, is refused by name.

    Parameters
    ----------
    network : Network, or the result of ``collect()``
        The network to copy.
    input : (group, "name") or SpikeGeneratorGroup, optional
        The weighted signal is added to the values of a parameter or a constant of that group or
        subgroup. A generator plays the spikes that the reservoir is given, in place of its own. By
        default the reservoir has no input.
    output : group, (group, "variable"), or a list of them
        A group or a subgroup gives its filtered spikes, in Hz. A variable is read as it is at the
        end of each sample, in SI units. The features are all of these, end to end.
    sample_duration : Quantity, optional
        How long each sample is held, a whole number of time steps. By default about 20 ms.
    input_scale : float or Quantity, optional
        The strength of the input, in its variable's units. Each cell's weights point in a random
        direction, and have a random length up to this. By default a few short runs find the scale
        at which the input changes the cells' rates strongly.
    input_weights : array of shape (n_channels, n_neurons) in the input's units, optional
        Your own weights, in place of `input_scale`. They apply to the present sample of an
        estimator's window, unless they have rows for all of its samples, the newest first.
    target_rate : Quantity, optional
        The mean rate of the output's cells, which `fit` reaches by adding one constant to the
        input's variable. If the input is spikes or there is none, it adds one to the derivative of
        those cells' membrane potential, as a bias current would.
    filter_tau : Quantity, optional
        The time constant of each stage of the rate filter, or a list such as ``[2, 20] * ms`` that
        gives the stages one by one. By default they sum to three quarters of a sample.
    filter_stages : int
        The number of first-order stages in the rate filter, unless `filter_tau` is a list.
    namespace : dict, optional
        The constants that no group has in its own namespace. By default, as for `run`, they are
        your local and global variables.
    engine : {"fused", "gpu", "runtime", "cpp_standalone", "cuda_standalone"}
        What simulates the network: our own compiled kernel on the CPU or on an NVIDIA GPU, or one
        of Brian's three devices.
    random_state : int, optional
        Fixes the input weights and the network's noise.

    Returns
    -------
    ImportedReservoir
        An unfitted reservoir, for any estimator or analysis.

    Examples
    --------
    >>> from brian2 import Network, NeuronGroup, ms
    >>> tau = 10 * ms
    >>> cells = NeuronGroup(30, "dv/dt = (I - v)/tau : 1\\nI : 1", "exact", threshold="v > 1",
    ...                     reset="v = 0")
    >>> reservoir = from_brian(Network(cells), input=(cells, "I"), output=cells, input_scale=3)
    >>> reservoir.fit_transform(np.sin(np.arange(100) / 5)).shape
    (100, 30)
    >>> reservoir.get_params()["tau"]
    10. * msecond
    """
    if namespace is None:
        namespace = sys._getframe(1).f_globals | dict(sys._getframe(1).f_locals)
    if not isinstance(namespace, Mapping):
        raise TypeError(f"namespace must be a dict of constants, not {namespace!r}.")
    circuit = copy_network(network, input, output, namespace)
    if sample_duration is None:
        sample_duration = max(round(_SAMPLE_DURATION / circuit.dt), 1) * circuit.dt * second
    reservoir = ImportedReservoir(
        circuit,
        sample_duration=sample_duration,
        input_scale=input_scale,
        input_weights=copy.copy(input_weights),
        target_rate=target_rate,
        filter_tau=filter_tau,
        filter_stages=filter_stages,
        engine=engine,
        random_state=random_state,
    )
    if circuit.drive is not None and input_scale is None and input_weights is None:
        dim = reservoir._input_dim
        reservoir.input_scale = reservoir._probed_scale(dim, input_scale=Quantity(1, dim=dim))
    clone(reservoir).set_params(target_rate=None).fit()  # to report a wrong argument here
    reservoir._target_rate()
    return reservoir


@dataclass(eq=False, repr=False)
class ImportedReservoir(CircuitReservoir):
    """A copy of a Brian network as a reservoir. Make one with `from_brian`, which says more.

    The network's named constants are parameters too, for `get_params`, `set_params` and `tune`. A
    plain name stands for the constant in all groups, and ``"group.name"`` for that in one.

    Parameters
    ----------
    circuit : Circuit
        The network, as equation text and arrays.
    sample_duration : Quantity
        How long each sample is held, a whole number of time steps.
    input_scale : float or Quantity, optional
        The strength of the random input weights, in the units of the input's variable.
    input_weights : array of shape (n_channels, n_driven_neurons), optional
        Your own weights in those units, in place of `input_scale`.
    target_rate : Quantity, optional
        The mean rate of the output's cells, which `fit` reaches. By default it is left as it is.
    filter_tau : Quantity, optional
        The time constant of each filter stage. By default they sum to three quarters of a sample.
    filter_stages : int
        The number of first-order stages in the rate filter, unless `filter_tau` is a list.
    engine : {"fused", "gpu", "runtime", "cpp_standalone", "cuda_standalone"}
        What simulates the network: our own compiled kernel on the CPU or on an NVIDIA GPU, or one
        of Brian's three devices.
    random_state : int, optional
        Seeds the input weights and the network's noise.

    Attributes
    ----------
    input_weights_ : array of shape (n_channels, n_driven_neurons)
        The input weights, in SI units.
    bias_ : float
        The constant that reaches `target_rate`, in SI units, or else zero.
    """

    circuit: Circuit
    _: KW_ONLY
    sample_duration: Quantity
    input_scale: Any = None
    input_weights: Any = None
    target_rate: Quantity | None = None
    filter_tau: Quantity | None = None
    filter_stages: int = 3
    engine: str = "fused"
    random_state: Any = None

    input_weights_: FloatArray = field(init=False)
    bias_: float = field(init=False)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments, and the network's named constants.

        Parameters
        ----------
        deep : bool
            Whether to include the constants.

        Returns
        -------
        dict
            The values, by name.
        """
        constants = named_constants(self.circuit, _ARGUMENTS) if deep else {}
        return constants | super().get_params(deep=False)

    def set_params(self, **params: Any) -> Self:
        """Change arguments, or the network's named constants.

        Parameters
        ----------
        **params
            The new values, by the names that `get_params` gives.

        Returns
        -------
        self
            The changed reservoir.
        """
        circuit = params.get("circuit", self.circuit)
        for name in sorted(params.keys() - _ARGUMENTS, key=lambda name: "." in name):
            circuit = with_constant(circuit, name, params[name], _ARGUMENTS)
        self.__dict__.update({n: params[n] for n in _ARGUMENTS if n in params}, circuit=circuit)
        return self

    def __sklearn_clone__(self) -> Self:
        """Clones share the circuit, which may be large and never changes."""
        arguments = copy.deepcopy(self.get_params(deep=False), {id(self.circuit): self.circuit})
        return type(self)(**arguments)

    def drawn(self, windows: FloatArray, window: int) -> Self:
        drawn, n_channels = clone(self), windows.shape[1] // window
        if self.input_weights is not None and len(self._given_weights()) == n_channels:
            rows = np.pad(self._given_weights(), [(0, n_channels * (window - 1)), (0, 0)])
            drawn.input_weights = Quantity(rows, dim=self._input_dim)
        return drawn.fit(windows)

    @property
    def circuit_(self) -> Circuit:
        check_is_fitted(self)
        circuit = self.circuit
        if drive := circuit.drive:
            self._check_shapes(input_weights_=(self.n_features_in_, drive.cells.size))
            drive = drive._replace(weights=self.input_weights_, bias=drive.bias + self.bias_)
        elif self.bias_ or self.target_rate is not None:
            circuit = with_drift(circuit, self.bias_)
        return replace(circuit, drive=drive, noise_seed=self.noise_seed_, **self._timing())

    @property
    def n_neurons(self) -> int:  # type: ignore[override]
        """How many cells the network has, in all of its groups."""
        return sum(population.size for population in self.circuit.populations)

    @property
    def dt(self) -> Quantity:  # type: ignore[override]
        """The common step of the network's clocks."""
        return self.circuit.dt * second

    @property
    def feature_units(self) -> str | None:  # type: ignore[override]
        return "Hz" if self.circuit.are_rates.all() else None

    @property
    def n_outputs(self) -> int:
        """How many features it gives for each sample."""
        return self.circuit.n_features

    @property
    def takes_signal(self) -> bool:
        return self.circuit.drive is not None

    @property
    def can_take_spikes(self) -> bool:
        return self.circuit.spike_input is not None

    @property
    def suggestions(self) -> Suggestions:
        if self.input_weights is None:
            return ANY_SPIKES
        return replace(ANY_SPIKES, defaults={**ANY_SPIKES.defaults, "window": 1})

    def activity_problem(self, mean_features: FloatArray) -> str | None:
        if self.circuit.are_rates.all() and not mean_features.any():
            return "The output never fired. Make the input stronger, or read other cells."
        rates = mean_features[self.circuit.are_rates]
        if rates.size and np.median(rates) * self.circuit.dt > 0.6:
            return "Most neurons fire at nearly every time step. Make the input weaker."
        return None

    def _draw(self, n_channels: int, rng: np.random.Generator) -> dict[str, Any]:
        one_of("engine", self.engine, ENGINES)
        self._timing()
        return {"input_weights_": self._draw_input(n_channels, rng), "bias_": 0.0}

    def _draw_input(self, n_channels: int, rng: np.random.Generator) -> FloatArray:
        n_given = sum(value is not None for value in (self.input_scale, self.input_weights))
        if self.circuit.drive is None:
            if n_given:
                raise ValueError('input_scale and input_weights need input=(group, "variable").')
            return np.empty((0, 0))
        if n_given != 1:
            raise ValueError("Give either input_scale or input_weights, and set the other to None.")
        if self.input_weights is None:
            scale = plain_values("input_scale", self.input_scale, self._input_dim, shape=())
            directions = rng.standard_normal((n_channels, self.circuit.drive.cells.size))
            lengths = scale * rng.random(directions.shape[1])
            return directions * lengths / np.linalg.norm(directions, axis=0)
        if len(weights := self._given_weights()) != n_channels:
            raise ValueError(
                f"input_weights has {len(weights)} rows, but the input has {n_channels} channels. "
                "With rows for past samples, give the estimator that window."
            )
        return weights

    @property
    def _bias_step(self) -> float:
        if (drive := self.circuit.drive) is None:
            return _DRIFT_STEP
        size = np.abs(self.input_weights_).max() or np.abs(drive.bias).max()
        return float(size / 10 or least_input(self._input_dim))

    def _given_weights(self) -> FloatArray:
        assert self.circuit.drive is not None
        weights = np.atleast_2d(plain_values("input_weights", self.input_weights, self._input_dim))
        if weights.shape[1:] != (size := self.circuit.drive.cells.size,):
            raise ValueError(
                f"input_weights has shape {weights.shape}, but it needs a row for each channel, "
                f"and a column for each of the {size} neurons of the input."
            )
        return weights

    @property
    def _input_dim(self) -> Any:
        assert self.circuit.drive is not None
        cells, variable, *_ = self.circuit.drive
        return Equations(self.circuit.populations[cells.population].equations)[variable].dim

    def _filter_taus(self) -> tuple[float, ...]:
        if self.filter_tau is not None:
            return super()._filter_taus()
        stages = whole_number("filter_stages", self.filter_stages, 1, MAX_FILTER_STAGES)
        return (0.75 * seconds("sample_duration", self.sample_duration) / stages,) * stages


_ARGUMENTS = frozenset(inspect.signature(ImportedReservoir).parameters)
