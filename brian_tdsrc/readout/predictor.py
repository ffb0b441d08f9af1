"""A readout with a linear model beside it, which is what every engine evaluates."""

from dataclasses import dataclass

from ..arrays import FloatArray
from .weights import ReadoutWeights

UNLIMITED = 1e300  # an open end of a range; generated code may assume that nothing is infinite


@dataclass(frozen=True, eq=False)
class Predictor:
    """The numbers in ::

        output = linear(inputs) + clip(readout(features, window), *correction_range)

    The linear part sees the input as it is, so it can follow a series to new levels. The reservoir
    and its readout mean nothing where they were not trained, so the window that drives them is
    clipped to `input_range`. A range has two rows, low and high. A part that is None is left out.

    With a `feedback_range`, the output is clipped to that and drives the reservoir too, as further
    channels after those of the input.
    """

    readout: ReadoutWeights
    linear: ReadoutWeights | None = None  # of the inputs, at the delays 0, 1, 2 and so on
    input_range: FloatArray | None = None  # (2, n_channels)
    correction_range: FloatArray | None = None  # (2, n_outputs)
    feedback_range: FloatArray | None = None  # (2, n_outputs)

    @property
    def n_outputs(self) -> int:
        return len(self.readout.intercept)

    @property
    def n_fed_back(self) -> int:
        """How many of the reservoir's channels are always its own output."""
        return 0 if self.feedback_range is None else self.n_outputs

    @property
    def memory(self) -> int:
        """How many samples of the inputs and features it needs, the present one included."""
        parts = [self.readout] if self.linear is None else [self.readout, self.linear]
        return max(int(part.delays[-1]) for part in parts) + 1

    def check_sizes(self, n_channels: int, window: int, n_features: int) -> None:
        """Refuse parts that do not fit each other, or a reservoir and input of these sizes."""
        readout, linear, n_outputs = self.readout, self.linear, self.n_outputs
        fits = readout.coefficients.shape[2] == n_features
        fits &= len(readout.passthrough) in (0, n_channels * window)
        for limits, size in [(self.input_range, n_channels), (self.correction_range, n_outputs)]:
            fits &= limits is None or limits.shape == (2, size)
        if self.feedback_range is not None:
            fits &= self.feedback_range.shape == (2, n_outputs)
            fits &= linear is None and not len(readout.passthrough)
        if linear is not None:
            fits &= linear.coefficients.shape == (linear.delays[-1] + 1, 1, n_channels, n_outputs)
            fits &= not len(linear.passthrough)
        if not fits:
            raise ValueError("The reservoir, the readout and the input do not fit each other.")

    def clipped(self, inputs: FloatArray) -> FloatArray:
        """Return `inputs` as the reservoir gets them."""
        return inputs if self.input_range is None else inputs.clip(*self.input_range)
