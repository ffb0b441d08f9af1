"""A reservoir with its predictor, as one Brian object."""

import numpy as np
from brian2 import Clock, linked_var

from ..arrays import FloatArray, IntArray
from ..readout.predictor import Predictor
from ..spiking.circuit import Circuit
from .array_group import ArrayGroup
from .operations import WeightedSum, assign, delay_line
from .readout_group import ReadoutGroup
from .reservoir_group import ReservoirGroup


class PredictorGroup(ArrayGroup):
    """Holds the predictor's output in `_output`, from the start of each sample.

    Whoever builds it adds the code that works out the next input, and then calls `drive`.
    """

    def __init__(
        self,
        circuit: Circuit,
        input_delays: IntArray,
        predictor: Predictor,
        *,
        record: bool,
        clock: Clock | None,
        name: str,
    ) -> None:
        reservoir = ReservoirGroup(
            circuit,
            input_delays=input_delays.tolist(),
            record=record,
            clock=clock,
            order=3,
            name=f"{name}_reservoir",
        )
        weights, linear = predictor.readout, predictor.linear
        window = linked_var(reservoir.input_window, "value") if len(weights.passthrough) else None
        readout = ReadoutGroup(
            weights, reservoir.rate_filter, inputs=window, name=f"{name}_readout"
        )
        super().__init__(len(readout), clock=readout.clock, when=readout.when, order=2, name=name)
        self._reservoir, self._readout, self._predictor = reservoir, readout, predictor
        self.contained_objects.extend([reservoir, readout])
        self.add_array("_output")
        self.add_array("_linear", None if linear is None else linear.intercept)
        self.link("_correction", readout, "prediction")
        correction = clipped(self, "_correction", predictor.correction_range)
        self.each_sample(f"_output = _linear + {correction}")

    @property
    def reservoir(self) -> ReservoirGroup:
        return self._reservoir

    @property
    def readout(self) -> ReadoutGroup:
        return self._readout

    def drive(self, source: ArrayGroup, variable: str) -> None:
        """Take the input of each sample from `variable`, once the code so far has set it."""
        source.add_array("_drive")
        source.each_sample(f"_drive = {clipped(source, variable, self._predictor.input_range)}")
        driver = source
        if self._predictor.n_fed_back:
            driver = self.child("joined", len(source) + len(self))
            driver.add_array("_drive")
            source.link("_joined", driver, "_drive", np.arange(len(source)))
            source.each_sample("_joined = _drive")
            self.link("_fed", driver, "_drive", len(source) + np.arange(len(self)))
            self.each_sample(f"_fed = {clipped(self, '_output', self._predictor.feedback_range)}")
        self._reservoir.drive(linked_var(driver, "_drive"))
        if (linear := self._predictor.linear) is not None:
            lags = delay_line(self, "lags", source, variable, linear.delays)
            total = WeightedSum(self, "linear_terms", (lags, "value"), (self, "_linear"))
            assign(total.settings([linear.matrix()], linear.intercept))


def clipped(group: ArrayGroup, variable: str, limits: FloatArray | None) -> str:
    """Return code for a variable of `group`, held between the two rows of `limits` if given."""
    if limits is None:
        return variable
    for end, values in zip(["low", "high"], np.array(limits), strict=True):
        group.add_array(f"{variable}_{end}", values, constant=True)
    return f"clip({variable}, {variable}_low, {variable}_high)"
