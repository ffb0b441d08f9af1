"""A delay readout, evaluated inside a Brian simulation."""

import math
from typing import Any

import numpy as np
from brian2 import Clock, Quantity, linked_var, prefs, second
from sklearn.utils.validation import check_is_fitted

from ..brian_internals import VariableView, find_name
from ..checks import whole_number
from ..readout.delay_readout import DelayReadout
from ..readout.force import Force, learnt_weights
from ..readout.stack import check_powers, lag_delays
from ..readout.weights import ReadoutWeights
from ..units import seconds
from .array_group import ArrayGroup
from .learner import add_learner
from .operations import WeightedSum, assign, delay_line
from .sampler import JoinedSampler, Sampler, samplers_in, sources_in
from .signals import LoopSwitch, Signal
from .standalone import refuse_once_built


class ReadoutGroup(ArrayGroup):
    """Evaluates a `DelayReadout` on filtered spikes or on state variables, on any device.

    It can be built before the readout is fitted, and given its weights later. At ``k * dt`` it
    reads row ``k - 1`` of the features, and holds the result until the next sample.

    Parameters
    ----------
    readout : DelayReadout
        The readout to evaluate. An unfitted one gives only its delays and powers, and predicts
        zero.
    rate_filter : RateFilter, (group, "variable"), linked_var, or a list of them
        The features, which are concatenated. A variable is read in base units as each sample ends.
    teacher : array of shape (n_samples,) or (n_samples, n_outputs), TimedArray or linked_var
        What `y` is until `closed_from`. Row ``k`` of an array is held through this group's sample
        ``k``, whenever it joined the network. A `TimedArray` follows the network's time.
    closed_from : Quantity, optional
        When `y` turns from the teacher to the prediction, counted from this group's first sample.
        By default, when the teacher ends, or from the start with `learning`.
    learning : Force, optional
        Learn the `teacher` by FORCE during the run, from the readout's weights or from zero.
    limits : (low, high), optional
        Bounds on the prediction where it becomes `y`, each a number or one for each output.
    inputs : array, TimedArray, linked_var or "y", optional
        For a readout that is fitted with passthrough ``inputs``: the signal that drove the sample
        just ended. ``"y"`` is this group's own output.
    n_outputs : int, optional
        The number of outputs. By default that of the weights or of the teacher, or else 1.
    record : bool
        Whether to keep every sample, for `features`. A single filter keeps its own instead.
    dt : Quantity, optional
        The sampling interval. By default that of the filters, which it must equal, or with no
        filter one time step of the variables.
    clock : Clock, optional
        The clock on which to sample, in place of `dt`.
    when : str, optional
        The slot of Brian's schedule. By default that of the last filter, or "before_start".
    order : int, optional
        The group's place within that slot. By default just after the filters.
    name : str
        The object's name in Brian. A final ``*`` is replaced by whatever makes it unique.

    Attributes
    ----------
    y : variable of shape (n_outputs,)
        The output to monitor or feed back: a plain number, in the units of the training target.
    prediction : variable of shape (n_outputs,)
        The readout itself, whether or not the loop is closed.

    Examples
    --------
    >>> from brian2 import Hz, Network, PoissonGroup, ms
    >>> from brian_tdsrc import RateFilter
    >>> cells = PoissonGroup(20, 100 * Hz)
    >>> rates = RateFilter(cells, tau=10 * ms, dt=5 * ms)
    >>> readout, signal = DelayReadout(n_lags=2), np.sin(np.arange(40))
    >>> loop = ReadoutGroup(readout, rates, teacher=signal)
    >>> network = Network(cells, rates, loop)
    >>> network.run(200 * ms)
    >>> loop.set_readout(readout.fit(rates.rates[:-1], signal[1:]))
    >>> network.run(50 * ms)
    """

    add_to_magic_network = True

    def __init__(
        self,
        readout: DelayReadout | ReadoutWeights,
        rate_filter: Any,
        *,
        teacher: Any = None,
        closed_from: Quantity | None = None,
        learning: Force | None = None,
        limits: tuple[Any, Any] | None = None,
        inputs: Any = None,
        n_outputs: int | None = None,
        record: bool = True,
        dt: Quantity | None = None,
        clock: Clock | None = None,
        when: str | None = None,
        order: int | None = None,
        name: str = "readoutgroup*",
    ) -> None:
        sources, name = sources_in(rate_filter), find_name(name)
        filters = samplers_in(sources)
        when, order = _schedule_after(filters, dt if clock is None else clock.dt, when, order)
        if filters:
            clock = filters[0].clock
        elif clock is None and dt is not None:
            clock = Clock(seconds("dt", dt) * second, name=f"{name}_clock")
        elif clock is None:
            clock = sources[0].group.clock
        teacher = None if teacher is None else Signal("teacher", teacher)
        if isinstance(readout, DelayReadout) and not hasattr(readout, "weights_"):
            weights, size = None, teacher.n_channels if teacher else 1
            delays = lag_delays(readout.n_lags, readout.lag_step, readout.delays)
            powers = check_powers(readout.powers)
        else:
            weights = _weights_of(readout)
            delays, powers, size = weights.delays, weights.powers, len(weights.intercept)
        size = size if n_outputs is None else whole_number("n_outputs", n_outputs)
        schedule: dict[str, Any] = {"clock": clock, "when": when, "order": order}
        super().__init__(size, **schedule, name=name)
        if not isinstance(rate_filter, Sampler):  # by its name, it runs before this group's code
            rate_filter = JoinedSampler(sources, record=record, **schedule, name=f"{name}_features")
            self.add_part(rate_filter)
        self.add_dependency(rate_filter)
        self._filter, self._delays, self._powers = rate_filter, delays, powers
        for variable in ["y", "prediction", "_from_rates", "_from_inputs"]:
            self.add_array(variable)

        taps = delay_line(self, "taps", rate_filter, "sample", delays)
        self._learner, learnt, given = None, None, teacher.expression(self) if teacher else ""
        if learning is not None:
            if teacher is None or inputs is not None:
                raise ValueError("learning needs a teacher, which is its target, and no inputs.")
            self.add_array("_target")
            self.each_sample(f"_target = {given}")
            silence = min(getattr(source.group, "_silence", 0.0) for source in sources)
            self._learner = add_learner(self, learning, teacher, taps, delays, powers, silence)
            places = np.arange(len(self._learner)).reshape(size, -1)
            self.link("_intercept", self._learner, "weights", places[:, -1])
            self.each_sample("_from_inputs = _intercept")
            learnt = (
                self._learner,
                learnt_weights(places, delays, powers).coefficients.swapaxes(0, 1),
            )
            closed_from = 0 * second if closed_from is None else closed_from
        ends = (taps, "value"), (self, "_from_rates")
        self._rate_sum = WeightedSum(self, "terms", *ends, powers, learnt=learnt)
        self._n_inputs = 0 if inputs is None else self._pass_through(inputs)
        self._add_output(teacher, given, limits)
        assign(self._switch.settings(closed_from))
        if weights is not None:
            assign(self._weight_settings(weights))

    @property
    def features(self) -> np.ndarray:
        """What was read, ``(n_samples, n_features)`` in base units: the rows to train on.

        Row ``i`` is taken as sample ``i`` ends.
        """
        return self._filter.features

    @property
    def learner(self) -> ArrayGroup:
        """The group that learns by FORCE, whose variable `weights` can be monitored.

        It holds each output's weights in turn: by delay, power and feature, and then the intercept.
        """
        if self._learner is None:
            raise AttributeError(f"{self.name} does not learn. Make it with learning=Force().")
        return self._learner

    def learnt_readout(self) -> DelayReadout:
        """Return the weights that FORCE has learnt. In standalone mode, call it after the run.

        Returns
        -------
        DelayReadout
            A fitted readout, which holds a copy of the weights.
        """
        matrix, root = (self.learner.variables[n].get_value() for n in ("weights", "_root"))
        if not root[0]:
            raise ValueError(f"{self.name} has learnt nothing yet. Run past Force's start.")
        weights = learnt_weights(matrix.reshape(len(self), -1), self._delays, self._powers)
        readout = DelayReadout(delays=self._delays.tolist(), powers=self._powers.tolist())
        readout.fit_root(root.reshape(math.isqrt(len(root)), -1), weights)
        readout.single_output_ = len(self) == 1
        return readout

    def set_readout(self, readout: DelayReadout, closed_from: Quantity | None = None) -> None:
        """Use the weights of a fitted readout from now on.

        For a standalone program that is already built, use `run_args`.

        Parameters
        ----------
        readout : DelayReadout
            A fitted readout, with the delays, powers and sizes that this group was built for.
        closed_from : Quantity, optional
            A new time at which the loop closes. By default that time stays as it is.
        """
        remedy = "Use device.run(run_args=group.run_args(readout, closed_from))."
        refuse_once_built(self, "set_readout", remedy)
        assign(self.run_args(readout, closed_from))

    def run_args(
        self, readout: DelayReadout, closed_from: Quantity | None = None
    ) -> dict[VariableView, Any]:
        """Give the change that `set_readout` makes to a standalone program, with no new build.

        Parameters
        ----------
        readout : DelayReadout
            A fitted readout, with the delays, powers and sizes that this group was built for.
        closed_from : Quantity, optional
            A new time at which the loop closes. By default that time stays as it is.

        Returns
        -------
        dict
            The argument for ``device.run(run_args=...)``.
        """
        if self._learner is not None:
            raise TypeError(f"{self.name} learns its own weights. Make it with the first ones.")
        return self._weight_settings(_weights_of(readout)) | self._switch.settings(closed_from)

    def __repr__(self) -> str:
        return (
            f"<ReadoutGroup {self.name!r} of {self._filter.name!r}: {len(self._delays)} delays, "
            f"{len(self)} outputs>"
        )

    def _pass_through(self, inputs: Any) -> int:
        """Add the sum over the passthrough inputs, and return how many there are."""
        if isinstance(inputs, str) and inputs == "y":
            inputs = linked_var(self, "y")
        signal = Signal("inputs", inputs)
        held = self.child("inputs", signal.n_channels)
        held.add_array("value")
        read = f"value = {signal.expression(held)}"
        # A variable still has the last sample's value. An array has moved on, so it is read after.
        if signal.is_linked:
            held.each_sample(read)
        self._input_sum = WeightedSum(self, "input_terms", (held, "value"), (self, "_from_inputs"))
        if not signal.is_linked:
            held.each_sample(read)
        return signal.n_channels

    def _add_output(self, teacher: Signal | None, given: str, limits: Any) -> None:
        output = "prediction"
        if limits is not None:
            self.add_array("_limits", _checked_limits(limits, len(self)).ravel(), constant=True)
            self.link("_low", self, "_limits", np.arange(len(self)))
            self.link("_high", self, "_limits", np.arange(len(self)) + len(self))
            output = "clip(prediction, _low, _high)"
        self._switch = LoopSwitch(self, teacher)
        code = ["prediction = _from_rates + _from_inputs"]
        if teacher:
            code.append(f"_open = {self._switch.is_open}")
            output = f"_open * {given} + (1 - _open) * {output}"
        self.each_sample("\n".join([*code, f"y = {output}"]))

    def _weight_settings(self, weights: ReadoutWeights) -> dict[VariableView, Any]:
        n_inputs = len(weights.passthrough)
        for what, fitted, built in [
            ("the delays", weights.delays.tolist(), self._delays.tolist()),
            ("the powers", weights.powers.tolist(), self._powers.tolist()),
            ("the number of features", weights.coefficients.shape[2], len(self._filter)),
            ("the number of outputs", len(weights.intercept), len(self)),
            ("the number of passthrough inputs", n_inputs, self._n_inputs),
        ]:
            if fitted != built:
                raise ValueError(
                    f"The readout and {self.name} differ in {what}: {fitted} against {built}. "
                    "Build the ReadoutGroup and fit the readout with the same."
                )
        if self._learner is not None:
            matrix = np.vstack([weights.matrix(), weights.intercept]).T
            return {self._learner.state("weights"): matrix.ravel()}
        by_power = list(weights.coefficients.swapaxes(0, 1))
        settings = self._rate_sum.settings(by_power, weights.intercept)
        return settings | (self._input_sum.settings([weights.passthrough]) if n_inputs else {})


def _weights_of(readout: Any) -> ReadoutWeights:
    if isinstance(readout, ReadoutWeights):
        return readout
    if not isinstance(readout, DelayReadout):
        raise TypeError(
            f"readout must be a DelayReadout, not {type(readout).__name__}. For a whole fitted "
            "model, use model.to_brian()."
        )
    check_is_fitted(readout)
    return readout.weights_


def _checked_limits(limits: Any, n_outputs: int) -> np.ndarray:
    try:
        bounds = np.array([np.broadcast_to(limit, n_outputs) for limit in limits], dtype=float)
        if len(bounds) == 2 and (bounds[0] <= bounds[1]).all():
            return bounds
    except TypeError, ValueError:
        pass
    raise ValueError(
        f"limits must be (low, high), each a number or one for each of the {n_outputs} outputs, "
        f"not {limits!r}."
    )


def _schedule_after(
    filters: list[Sampler], dt: Quantity | None, when: str | None, order: int | None
) -> tuple[str, int]:
    """Return the slot and order of a group that reads each sample of `filters`."""
    if not filters:
        return when or "before_start", 1 if order is None else order
    if dt is not None and not math.isclose(seconds("dt", dt), filters[0].clock.dt_):
        raise ValueError(
            f"dt is {dt}, but a ReadoutGroup samples with its filter, every "
            f"{filters[0].clock.dt}. Set dt on the RateFilter."
        )
    slots = [
        prefix + slot
        for slot in prefs.core.network.default_schedule
        for prefix in ("before_", "", "after_")
    ]
    last = max(filters, key=lambda f: (slots.index(f.when) if f.when in slots else -1, f.order))
    when = last.when if when is None else when
    order = last.order + 1 if order is None else order
    if {when, last.when} <= set(slots) and (
        (slots.index(when), order) <= (slots.index(last.when), last.order)
    ):
        raise ValueError(
            f"when={when!r}, order={order} would read the rates a sample late. Run after the "
            f"filter, which has when={last.when!r}, order={last.order}."
        )
    return when, order
