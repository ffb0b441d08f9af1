"""The compiled stages around any reservoir: input window, delay buffer, readout and feedback."""

from typing import NamedTuple

from numba import uint64

from .compiler import Count, Counts, Cube, Matrix, Vector, helper, inlined
from .functions import clip


class Loop(NamedTuple):
    """The arrays of one run. A row is a sample, counted from the run's start."""

    elapsed: Count  # samples before row 0
    inputs: Matrix  # rows past these are driven by the output
    feedback_range: Matrix  # a range has the rows low and high, or none if it is open
    input_delays: Counts
    input_ring: Matrix
    window: Vector
    feature_ring: Matrix
    delays: Counts
    powers: Counts
    coefficients: Cube  # [output, delay and power, feature]
    passthrough: Matrix
    intercept: Vector
    input_range: Matrix
    correction_range: Matrix
    linear: Matrix  # [output, lag and channel], then the intercept; no rows if there is none
    raised: Vector  # scratch space for powers of the features
    outputs: Matrix  # row t is the output before sample t
    features: Matrix  # no rows unless they are recorded


@inlined
def slot(ring: Matrix, sample: int) -> int:
    return sample % len(ring)


@inlined
def clipped(value: float, limits: Matrix, column: int) -> float:
    return clip(value, limits[0, column], limits[1, column]) if len(limits) else value


@helper
def fill_window(loop: Loop, row: int) -> None:
    """Take the next input, or the last output, and lay out the reservoir's input window."""
    ring, now = loop.input_ring, loop.elapsed + row
    n_channels, newest = ring.shape[1], slot(ring, now)
    for channel in range(n_channels):
        if row < len(loop.inputs):
            ring[newest, channel] = loop.inputs[row, channel]
        else:
            output = loop.outputs[row, channel]
            ring[newest, channel] = clipped(output, loop.feedback_range, channel)
    lay_out_window(loop, now)


@inlined
def lay_out_window(loop: Loop, now: int) -> None:
    ring, n_channels = loop.input_ring, loop.input_ring.shape[1]
    for k in range(len(loop.input_delays)):
        earlier = slot(ring, now - loop.input_delays[k])
        for channel in range(n_channels):
            value = clipped(ring[earlier, channel], loop.input_range, channel)
            loop.window[k * n_channels + channel] = value


@inlined
def linear_part(loop: Loop, now: int, output: int) -> float:
    ring, n_channels = loop.input_ring, loop.input_ring.shape[1]
    n_weights, earlier = loop.linear.shape[1] - 1, slot(ring, now)
    total = loop.linear[output, n_weights]
    for first in range(0, n_weights, n_channels):
        for channel in range(n_channels):
            total += ring[earlier, channel] * loop.linear[output, first + channel]
        earlier = (earlier or len(ring)) - 1
    return total


@helper
def read_out(loop: Loop, row: int) -> None:
    """Record the features of sample `row`, which are in the ring, and evaluate the predictor."""
    ring, now, raised = loop.feature_ring, loop.elapsed + row, loop.raised
    n_features, n_outputs = uint64(ring.shape[1]), len(loop.intercept)
    if row < 0:  # a closed loop that starts where an earlier run ended
        lay_out_window(loop, now)
    elif row < len(loop.features):
        newest = slot(ring, now)
        for i in range(n_features):
            loop.features[row, i] = ring[newest, i]
    for output in range(n_outputs):
        total = loop.intercept[output]
        for k in range(len(loop.passthrough)):
            total += loop.window[k] * loop.passthrough[k, output]
        loop.outputs[row + 1, output] = total
    term = 0
    for k in range(len(loop.delays)):
        earlier, reached = slot(ring, now - loop.delays[k]), 0
        for i in range(n_features):
            raised[i] = 1.0
        for p in range(len(loop.powers)):
            while reached < loop.powers[p]:
                reached += 1
                for i in range(n_features):
                    raised[i] *= ring[earlier, i]
            for output in range(n_outputs):
                total = 0.0
                for i in range(n_features):
                    total += raised[i] * loop.coefficients[output, term, i]
                loop.outputs[row + 1, output] += total
            term += 1
    for output in range(n_outputs):
        total = clipped(loop.outputs[row + 1, output], loop.correction_range, output)
        if len(loop.linear):
            total += linear_part(loop, now, output)
        loop.outputs[row + 1, output] = total
