"""A synapse model: what a spike does on its way to a cell, and where it lands."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from brian2 import Quantity, ms, second

from ..arrays import FloatArray
from ..brian_internals import get_identifiers, word_substitute
from ..units import base_unit, customary_unit, seconds, values_in
from .circuit import Pathway, Projection, Span
from .drawing import is_drawn
from .model_text import ModelText, code_of, declaration
from .neuron import NeuronModel
from .wiring import KINDS, Wiring

WEIGHT, TARGET = "synaptic_weight", "target_post"
_SYNAPSE_NAMES = {"j", "delay", "lastupdate", "N_incoming", "N_outgoing"}

# The means of Maass, Natschlaeger and Markram (2002).
_U = dict(zip(KINDS, [0.5, 0.05, 0.25, 0.32], strict=True))
_D = dict(zip(KINDS, [1.1, 0.125, 0.7, 0.144] * second, strict=True))
_F = dict(zip(KINDS, [0.05, 1.2, 0.02, 0.06] * second, strict=True))


@dataclass(frozen=True, eq=False)
class SynapseModel(ModelText):
    """One synapse, written as for Brian's `Synapses`. By default it is `conductance`.

    In its text, ``synaptic_weight`` is the weight and ``target_post`` is the cell's variable on
    which the synapse lands. Weights have the units of that variable. If the text does not use
    ``target_post``, declare ``synaptic_weight`` in the equations, with its units.

    Parameters
    ----------
    equations : str
        The synapse's own variables and their equations. By default it has only its weight.
    on_pre, on_post : str or None
        The statements that run at a presynaptic spike, and at a postsynaptic one.
    method : str or sequence of str
        One of Brian's integration methods, or several, of which the first that applies is used.
    parameters, initial : dict
        The constants that the text names, and the state at rest. Each is one quantity, a matrix
        ``[pre, post]``, a range ``(low, high)``, or a Brian expression, which may use ``rand()``,
        ``i``, ``j`` and the names before it. It can also be a dict of those for the four kinds of
        synapse, with the keys "E->E", "E->I", "I->E" and "I->I".
    target : str, optional
        The variable that ``target_post`` stands for. By default it is the cell's
        `synapse_variable` or, for negative weights, its `inhibitory_variable` if it has one.
    tau, tau_inh : Quantity, optional
        In place of a `target`, give the cell a synaptic current as in `current`, and land on that.

    Examples
    --------
    >>> from brian2 import ms
    >>> depressing = SynapseModel.tsodyks_markram(SynapseModel.current(3 * ms), U=0.5, F=1 * ms)
    >>> unreliable = SynapseModel(on_pre="target_post += synaptic_weight * int(rand() < 0.5)")
    """

    _kind = "synapse"

    equations: str = ""
    on_pre: str | None = f"{TARGET} += {WEIGHT}"
    on_post: str | None = None
    method: Any = ("exact", "euler", "heun")
    parameters: Mapping[str, Any] = field(default_factory=dict)
    initial: Mapping[str, Any] = field(default_factory=dict)
    target: str | None = None
    tau: Quantity | None = None
    tau_inh: Quantity | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("on_pre", "on_post", "target"):
            if not isinstance(getattr(self, name), str | None):
                raise TypeError(f"{name} must be a string or None, not {getattr(self, name)!r}.")
        if self.tau_inh is not None:
            seconds("tau_inh", self.tau_inh)
        if self.tau is not None or self.tau_inh is not None:
            seconds("tau", self.tau)
            if self.target is not None:
                raise ValueError("With tau, a synapse lands on a current of its own. Omit target.")
        if WEIGHT in {*self.parameters, *self.initial}:
            raise ValueError(f"Set {WEIGHT} with the reservoir's coupling or weights.")
        if not self._uses_target and WEIGHT not in self.stored_variables:
            raise ValueError(
                f"The synapse's weights have no known units. Write {TARGET} for the variable on "
                f"which it lands, or declare them in equations, like '{WEIGHT} : volt'."
            )

    @classmethod
    def conductance(cls) -> Self:
        """A spike adds its weight to the cell's own `synapse_variable` or `inhibitory_variable`.

        In the shipped cells those are decaying conductances.

        Returns
        -------
        SynapseModel
            The synapse.
        """
        return cls()

    @classmethod
    def current(cls, tau: Quantity = 6 * ms, tau_inh: Quantity | None = None) -> Self:
        """A spike adds its weight to a decaying current, ``I_syn``, which adds to the cell's input.

        The weights therefore have the units of the cell's `input_variable`.

        Parameters
        ----------
        tau : Quantity
            The time constant with which the current decays.
        tau_inh : Quantity, optional
            If given, negative weights add their magnitude to a second current, ``I_syn_inh``, which
            decays with this time constant and is subtracted.

        Returns
        -------
        SynapseModel
            The synapse.
        """
        return cls(tau=tau, tau_inh=tau_inh)

    @classmethod
    def delta(cls, target: str = "v") -> Self:
        """A spike makes a variable of the cell jump by its weight.

        Parameters
        ----------
        target : str
            The variable that jumps, by default the membrane potential.

        Returns
        -------
        SynapseModel
            The synapse.
        """
        return cls(target=target)

    @classmethod
    def timed(cls) -> Self:
        """Like `conductance`, but a spike's weight is scaled by its cell's variable ``efficacy``.

        `NeuronModel.latency` sets that at each spike, so that the target feels the spike's time
        inside the step. The synapse needs a delay, since a reset runs after undelayed synapses.

        Returns
        -------
        SynapseModel
            The synapse.
        """
        return cls(on_pre=f"{TARGET} += {WEIGHT} * efficacy_pre")

    @classmethod
    def tsodyks_markram(
        cls, static: SynapseModel | None = None, *, U: Any = _U, D: Any = _D, F: Any = _F
    ) -> Self:
        """Short-term depression and facilitation, after Tsodyks and Markram.

        A spike delivers its weight times ``u * R``. For the first one ``u = U`` and ``R = 1``, and
        after an interval ``T`` they become ``U + u * (1 - U) * exp(-T / F)`` and
        ``1 + (R - u * R - 1) * exp(-T / D)``. Each of `U`, `D` and `F` takes any form that
        `parameters` does. The defaults are the means of Maass et al. (2002) for the four kinds.

        Parameters
        ----------
        static : SynapseModel, optional
            The synapse to make plastic: `current`, `delta` or by default `conductance`.
        U : float or dict
            The share of the resources that a rested synapse releases, above 0 and at most 1.
        D, F : Quantity or dict
            The time constants of recovery from depression, and of the decay of facilitation.

        Returns
        -------
        SynapseModel
            The synapse.
        """
        static = cls() if static is None else static
        if not isinstance(static, SynapseModel) or static._text != SynapseModel()._text:
            raise TypeError(
                "static must be SynapseModel.conductance(), .current() or .delta(). Give U, D and "
                "F by name."
            )
        for name, value, unit, high in [("U", U, 1, 1), ("D", D, ms, np.inf), ("F", F, ms, np.inf)]:
            _check_range(name, value, unit, high)
        return cls(
            """
            dutilization/dt = -utilization / tau_facilitation : 1 (event-driven)
            dresources/dt = (1 - resources) / tau_recovery : 1 (event-driven)
            """,
            f"""
            utilization += first_utilization * (1 - utilization)
            {TARGET} += {WEIGHT} * utilization * resources
            resources -= utilization * resources
            """,
            parameters={"first_utilization": U, "tau_recovery": D, "tau_facilitation": F},
            initial={"resources": 1.0},
            **{name: getattr(static, name) for name in ("target", "tau", "tau_inh")},
        )

    def receiver(self, neuron: NeuronModel) -> NeuronModel:
        """The cell with the variables on which this synapse lands. Both texts are checked."""
        if self.tau is not None:
            inhibitory = {} if self.tau_inh is None else {"I_syn_inh": self.tau_inh}
            neuron = with_currents(neuron, {"I_syn": self.tau} | inhibitory)._changed(
                synapse_variable="I_syn", inhibitory_variable=next(iter(inhibitory), None)
            )
        elif self.target is not None:
            neuron = neuron._changed(synapse_variable=self.target, inhibitory_variable=None)
        if self._uses_target and neuron.synapse_variable not in neuron.stored_variables:
            raise ValueError(
                f"The synapse adds to {neuron.synapse_variable!r}, which is no variable of the "
                "cell. Name one as the cell's synapse_variable, or pass "
                "synapse=SynapseModel.current() or SynapseModel.delta(variable)."
            )
        variables = {*neuron.variables, "i", "N"}
        if shared := sorted(variables & {*self._parsed, *self.parameters, WEIGHT}):
            raise ValueError(f"Both the cell and the synapse have a {shared[0]}. Rename one.")
        reached = {name + side for name in variables for side in ("", "_pre", "_post")}
        self._check_names(self._code, {*reached, *_SYNAPSE_NAMES, WEIGHT, TARGET})
        return neuron

    def weight_unit(self, receiver: NeuronModel) -> Any:
        """The unit of the reservoir's `weights_`."""
        if WEIGHT in self.stored_variables:
            return customary_unit(self._parsed[WEIGHT].dim)
        return receiver.unit_of(receiver.synapse_variable)

    def drawn(self, wiring: Wiring, rng: np.random.Generator) -> Self:
        """This model with plain values: one for all of these synapses, or one for each."""
        values: dict[str, Any] = {}
        for name, value in {**self.parameters, **self.initial}.items():
            values[name] = wiring.values(f"The synapse model's {name}", value, values, rng)
        parameters, initial = ({n: values[n] for n in d} for d in (self.parameters, self.initial))
        self._check_initial_units(initial)
        return self._changed(parameters=parameters, initial=initial)

    def projections(
        self, receiver: NeuronModel, weights: Any, delays: FloatArray
    ) -> tuple[Projection, ...]:
        """The synapses of the sparse `weights`: one projection for each variable that they land on.

        The model must have been `drawn` for them.
        """
        wiring, cells = weights.tocoo(), Span(0, 0, weights.shape[0])
        values, unit = self.starting_values(wiring.nnz), self.weight_unit(receiver)
        lines = [self.equations, *self._declarations()]
        if WEIGHT not in self.stored_variables:
            learns = re.search(rf"\b{WEIGHT}\s*[-+*/%]*=(?!=)", self._code)
            lines.append(declaration(WEIGHT, unit, "" if learns else " (constant)"))
        equations = "\n".join(filter(None, lines))

        def projection(variable: str, chosen: Any, sign: int) -> Projection:
            def landed(text: str) -> str:
                return word_substitute(text, {TARGET: f"{variable}_post"})

            def share(array: Any) -> np.ndarray:
                return np.asarray(array if np.size(array) == 1 else array[chosen])

            pathways = {}
            if self.on_pre:
                pathways["pre"] = Pathway(code=landed(self.on_pre), delay=share(delays))
            if self.on_post:
                pathways["post"] = Pathway(code=landed(self.on_post), side="post")
            return Projection(
                name=f"synapses_{variable}" if self._uses_target else "synapses",
                source=cells,
                target=cells,
                pre=wiring.row[chosen],
                post=wiring.col[chosen],
                equations=landed(equations),
                method=self.method,
                constants=self._constants(),
                values={name: share(value) for name, value in values.items()}
                | {WEIGHT: wiring.data[chosen] * (sign * float(unit))},
                pathways=pathways,
            )

        parts: list[tuple[str, Any, int]] = [(receiver.synapse_variable, slice(None), 1)]
        if receiver.inhibitory_variable is not None and self._uses_target:
            negative = wiring.data < 0
            parts = [(parts[0][0], ~negative, 1), (receiver.inhibitory_variable, negative, -1)]
        return tuple(projection(*part) for part in parts if wiring.data[part[1]].size)

    @property
    def _code(self) -> str:
        return code_of(self.on_pre, self.on_post)

    @property
    def _text(self) -> str:
        return code_of(self.equations, self._code)

    @property
    def _uses_target(self) -> bool:
        return TARGET in get_identifiers(self._text)


def with_currents(neuron: NeuronModel, currents: Mapping[str, Quantity]) -> NeuronModel:
    """The cell with currents that decay with these time constants, and act where its input does.

    The first adds to the input, and any other is subtracted.
    """
    taus = {f"tau_{name}": value for name, value in currents.items()}
    if taken := sorted({*neuron.variables, *neuron.parameters} & {*currents, *taus}):
        raise ValueError(
            f"A current synapse adds {taken[0]} to the cell, which has one already. Rename that, "
            "or make it the cell's synapse_variable and leave synapse out."
        )
    total = {neuron.input_variable: f"({neuron.input_variable} + {' - '.join(currents)})"}
    unit = base_unit(neuron._parsed[neuron.input_variable].dim)
    # The input keeps its own declaration, and a reset can still assign to it.
    read = {"equations": "=[^:]*", "reset": "=[^;\n]*", "threshold": ".+", "refractory": ".+"}
    texts = {
        name: re.sub(pattern, lambda found: word_substitute(found[0], total), code_of(text))
        for name, pattern in read.items()
        if isinstance(text := getattr(neuron, name), str)
    }
    texts["equations"] += "".join(f"\nd{n}/dt = -{n} / tau_{n} : {unit}" for n in currents)
    return neuron._changed(**texts, parameters={**neuron.parameters, **taus})


def _check_range(name: str, value: Any, unit: Any, high: float) -> None:
    """Check each number in `value`. A matrix may hold zero where there is no synapse."""
    if isinstance(value, Mapping) or (is_drawn(value) and not isinstance(value, str)):
        for part in value.values() if isinstance(value, Mapping) else value:
            _check_range(name, part, unit, high)
    elif not isinstance(value, str):
        values = values_in(name, value, unit)
        if (values < 0).any() or (values > high).any() or not values.any():
            span = "at most 1" if high == 1 else "a short time, such as 1*us, switches it off"
            raise ValueError(f"{name} must be above 0, and {span}. It is {value!r}.")
