"""A neuron model: Brian equations, and where synapses and input land in them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from brian2 import Quantity, get_dimensions, second

from ..brian_internals import get_identifiers
from ..checks import one_of
from ..units import customary_unit
from . import cells
from .circuit import Population
from .drawing import draw, is_drawn
from .model_text import ModelText, code_of

SPIKE_OFFSET = "spike_offset"
SAMPLE_DURATION = "sample_duration"
REFRACTORY_PERIOD = "refractory_period_of_group"


@dataclass(frozen=True, eq=False)
class NeuronModel(ModelText):
    """One cell, written as for a Brian `NeuronGroup`.

    If you leave out `equations`, it is the paper's Izhikevich cell, and `parameters` and `initial`
    change that cell's values. If you give `equations`, you give all of their parameters too. To
    edit the text of an existing cell and keep its values, use `dataclasses.replace`.

    Parameters
    ----------
    equations : str, optional
        The cell's equations. They may use the reservoir's ``sample_duration``, for a rhythm that
        keeps time with the input.
    threshold : str
        The condition on which the cell fires.
    reset : str
        The statements that follow a spike. If they set a variable ``spike_offset : second``, the
        spike counts as fired that long after the start of its time step.
    refractory : Quantity, str or False
        The refractory period, or an expression or a condition for it. By default there is none.
    method : str
        The name of one of Brian's integration methods.
    parameters : dict
        The constants that the text names: one quantity each, or an array with one for each neuron.
        A `TimedArray` is a function of the time since the start from rest.
    initial : dict
        The state at rest. Each value is a quantity, an array of them, a range ``(low, high)``, or a
        Brian expression such as ``"v_r + rand()*(v_t - v_r)"``, which may use the variables named
        before it. The reservoir draws them in `fit`. Variables that are not named start at zero.
    input_variable : str
        The parameter of the equations that is set to the bias plus the input, in any units or none.
    synapse_variable : str
        The variable to which the default synapse adds a spike's signed weight, in any units or
        none. A cell needs none if its `SynapseModel` lands elsewhere.
    inhibitory_variable : str, optional
        A variable of their own for negative weights, which add their magnitude to it.

    Examples
    --------
    >>> from brian2 import pA
    >>> adapting = NeuronModel(parameters={"d": 20 * pA})
    >>> leaky = NeuronModel.lif()
    """

    _kind = "neuron"

    equations: str = None  # type: ignore[assignment]
    threshold: str = cells.IZHIKEVICH["threshold"]
    reset: str = cells.IZHIKEVICH["reset"]
    refractory: Quantity | str | bool = False
    method: str = "euler"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    input_variable: str = "I_in"
    synapse_variable: str = "s"
    inhibitory_variable: str | None = None

    def __post_init__(self) -> None:
        if is_papers_cell := self.equations is None:
            object.__setattr__(self, "equations", cells.IZHIKEVICH["equations"])
            for name in ("parameters", "initial"):
                object.__setattr__(self, name, {**cells.IZHIKEVICH[name], **getattr(self, name)})
        super().__post_init__()
        if is_papers_cell:
            self._check_parameters_are_used()
        self._check_landing_points()
        self._check_initial_units({n: v for n, v in self.initial.items() if not is_drawn(v)})

    @classmethod
    def izhikevich(cls, *, interpolated: bool = False, **parameters: Any) -> NeuronModel:
        """The Izhikevich cell of the TDSRC paper, with a synaptic conductance.

        Parameters
        ----------
        interpolated : bool
            Whether spikes and resets are timed inside the step, which is then a Runge-Kutta step.
        **parameters
            New values for C, k, b, tau_u, v_r, v_t, v_peak, d, tau_s or E. If `interpolated`, also
            for I_max, at which the input saturates.

        Returns
        -------
        NeuronModel
            The cell.
        """
        return cls._shipped(
            cells.INTERPOLATED_IZHIKEVICH if interpolated else cells.IZHIKEVICH, parameters
        )

    @classmethod
    def izhikevich_ei(cls, **parameters: Any) -> NeuronModel:
        """The Izhikevich cell with an inhibitory conductance of its own.

        Parameters
        ----------
        **parameters
            New values for the parameters of `izhikevich`, or for tau_inh or E_inh.

        Returns
        -------
        NeuronModel
            The cell.
        """
        return cls._shipped(cells.IZHIKEVICH_EI, parameters)

    @classmethod
    def lif(cls, **parameters: Any) -> NeuronModel:
        """A leaky integrate-and-fire cell with a refractory period.

        A negative input current saturates where it would pull the cell below `v_min`, -90 mV.

        Parameters
        ----------
        **parameters
            New values for C, g_L, v_r, v_t, v_min, tau_ref, tau_s or E.

        Returns
        -------
        NeuronModel
            The cell.
        """
        return cls._shipped(cells.LIF, parameters)

    @classmethod
    def adex(cls, **parameters: Any) -> NeuronModel:
        """An adaptive exponential integrate-and-fire cell, with `v_min` as in `lif`.

        Parameters
        ----------
        **parameters
            New values for C, g_L, E_L, v_t, Delta_T, a, tau_u, v_r, v_min, v_peak, d, tau_s or E.

        Returns
        -------
        NeuronModel
            The cell.
        """
        return cls._shipped(cells.ADEX, parameters)

    @classmethod
    def latency(cls, *, smooth: bool = True, **parameters: Any) -> NeuronModel:
        """A leaky cell that fires once in each sample, and is then held until the next begins.

        Its input and its slow synaptic current `s` are summed, and the sum saturates between
        `I_low` and `I_high`, so that the spike comes 2 to 12 ms into the sample.

        Parameters
        ----------
        smooth : bool
            Whether the current saturates along a logistic curve. Otherwise it is clipped.
        **parameters
            New values for C, g_L, v_r, v_t, I_low, I_high or tau_s.

        Returns
        -------
        NeuronModel
            The cell.
        """
        return cls._shipped(cells.latency(one_of("smooth", smooth, [False, True])), parameters)

    @classmethod
    def _shipped(cls, cell: Mapping[str, Any], parameters: Mapping[str, Any]) -> NeuronModel:
        for name, value in parameters.items():
            if name not in cell["parameters"]:
                known = ", ".join(cell["parameters"])
                raise TypeError(f"This cell has no parameter {name!r}. It has {known}.")
            default = cell["parameters"][name]
            if get_dimensions(value) != get_dimensions(default):
                raise TypeError(f"{name} needs Brian units like {default!r}, but it is {value!r}.")
        return cls(**{**cell, "parameters": {**cell["parameters"], **parameters}})

    @property
    def times_its_spikes(self) -> bool:
        """Whether the cell has a variable ``spike_offset``, which places a spike in its step."""
        return SPIKE_OFFSET in self._parsed.names

    @property
    def keeps_time_with_samples(self) -> bool:
        """Whether the cell's text uses the reservoir's ``sample_duration``."""
        text = code_of(self.equations, self.threshold, self.reset, self.refractory)
        return SAMPLE_DURATION in get_identifiers(text) - self._parsed.names

    def sampled_every(self, duration: Quantity) -> Self:
        """This model with a value for ``sample_duration``, if its text needs one."""
        if not self.keeps_time_with_samples:
            return self
        return self._changed(parameters={SAMPLE_DURATION: duration, **self.parameters})

    @property
    def variables(self) -> list[str]:
        """The names that can be recorded, per-neuron parameters and subexpressions included."""
        per_neuron = [name for name, value in self.parameters.items() if np.ndim(value)]
        refractory = [] if self.refractory is False else ["lastspike", "not_refractory"]
        return sorted({*self._parsed.names, *per_neuron, *refractory})

    def population(self, n_neurons: int) -> Population:
        """That many of these cells, at rest."""
        constants = self._constants()
        refractory: Any = self.refractory
        if isinstance(refractory, Quantity):  # as a constant, a new value needs no compilation
            refractory, constants[REFRACTORY_PERIOD] = REFRACTORY_PERIOD, refractory
        return Population(
            name="cells",
            size=n_neurons,
            equations="\n".join([self.equations, *self._declarations()]),
            events={"spike": self.threshold},
            resets={} if self.reset is None else {"spike": self.reset},
            refractory=refractory or None,
            method=self.method,
            constants=constants,
            values={n: np.asarray(v) for n, v in self.starting_values(n_neurons).items()},
        )

    def unit_of(self, variable: str) -> Any:
        """The unit in which a reservoir holds values for this variable, such as pA."""
        return customary_unit(self._parsed[variable].dim)

    def drawn(self, n_neurons: int, rng: np.random.Generator) -> Self:
        """This model with plain values in place of the ranges and expressions of `initial`."""
        self._changed(initial={}).starting_values(n_neurons)
        known = {"i": np.arange(n_neurons), **self.parameters}
        for name, value in self.initial.items():
            known[name] = draw(f"initial[{name!r}]", value, n_neurons, known, rng)
        self._check_initial_units(initial := {name: known[name] for name in self.initial})
        return self._changed(initial=initial)

    def check_names(self) -> None:
        """Refuse a model in which a name has no meaning, or two that engines could choose from."""
        self._check_names(code_of(self.threshold, self.reset, self.refractory))
        equations = self._parsed
        if self.times_its_spikes and (
            SPIKE_OFFSET in equations.subexpr_names or equations[SPIKE_OFFSET].dim != second.dim
        ):
            raise ValueError(
                f"{SPIKE_OFFSET} places a spike inside its step. Declare it as "
                f"'{SPIKE_OFFSET} : second' and set it in the reset, or use another name."
            )

    def _check_parameters_are_used(self) -> None:
        """A misspelt parameter would leave the value of the paper's cell in force."""
        known = cells.IZHIKEVICH["parameters"]
        text = code_of(self.threshold, self.reset, self.refractory, *self.initial.values())
        if unused := sorted(self.parameters.keys() - get_identifiers(text) - known.keys()):
            raise TypeError(f"This cell has no parameter {unused[0]!r}. It has {', '.join(known)}.")

    def _check_landing_points(self) -> None:
        equations, stored = self._parsed, self.stored_variables
        for argument, names, example in [
            ("input_variable", equations.parameter_names, "I_in : amp"),
            ("synapse_variable", {*stored, "s"}, "ds/dt = -s/tau_s : siemens"),  # "s" may be unused
            ("inhibitory_variable", {*stored, None}, "dg/dt = -g/tau_g : siemens"),
        ]:
            if (name := getattr(self, argument)) not in names:
                raise ValueError(
                    f"{argument}={name!r} must name a variable of the equations that is declared "
                    f"like '{example}'."
                )
        landings = {self.synapse_variable, self.inhibitory_variable} & stored
        if len({equations[name].dim for name in landings}) > 1:
            raise ValueError(
                f"inhibitory_variable={self.inhibitory_variable!r} must have the units of "
                f"synapse_variable={self.synapse_variable!r}."
            )
