"""The compiled stages around any reservoir: input window, delays, learning, readout, feedback."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from .compiler import Count, Counts, Cube, Matrix, Real, Vector, helper, inlined
from .functions import clip


class Loop(NamedTuple):
    """The arrays of one run. A row is a sample, counted from the run's start."""

    elapsed: Count  # samples before row 0
    inputs: Matrix  # rows and channels past these are driven by the output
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
    lesson: Matrix  # 1 and the targets, times the root of the row's weight; no rows without FORCE
    root: Matrix  # this and the next three are the arguments of `learn_row`
    stacked: Matrix
    learnt: Matrix
    alpha: Real
    update: Count  # the address of its compiled form


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call a C function on a tuple of numbers and of arrays, which it gets as pointers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        plain = []
        for k, kind in enumerate(arguments):
            value = builder.extract_value(values[1], k)
            is_array = isinstance(kind, types.Array)
            plain.append(
                context.make_array(kind)(context, builder, value).data if is_array else value
            )
        function = ir.FunctionType(ir.VoidType(), [value.type for value in plain])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), plain)

    return types.void(address, arguments), build


@inlined
def slot(ring: Matrix, sample: int) -> int:
    return sample % len(ring)


@inlined
def clipped(value: float, limits: Matrix, column: int) -> float:
    return clip(value, limits[0, column], limits[1, column]) if column < limits.shape[1] else value


@helper
def fill_window(loop: Loop, row: int) -> None:
    """Take the next input, or the last output, and lay out the reservoir's input window."""
    ring, now = loop.input_ring, loop.elapsed + row
    n_channels, newest = ring.shape[1], slot(ring, now)
    for channel in range(n_channels):
        if row < len(loop.inputs) and channel < loop.inputs.shape[1]:
            ring[newest, channel] = loop.inputs[row, channel]
        else:
            output = channel - n_channels + len(loop.intercept)
            ring[newest, channel] = clipped(loop.outputs[row, output], loop.feedback_range, output)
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
def learn(loop: Loop, row: int) -> None:
    """Update the readout's weights from the stacked features of sample `row`."""
    ring, stacked, n_features = loop.feature_ring, loop.stacked, loop.feature_ring.shape[1]
    (n_outputs, n_columns), n_powers = loop.learnt.shape, len(loop.powers)
    for term in range(len(loop.delays) * n_powers):
        earlier = slot(ring, loop.elapsed + row - loop.delays[term // n_powers])
        for i in range(n_features):
            value = loop.lesson[row, 0]
            for _ in range(loop.powers[term % n_powers]):
                value *= ring[earlier, i]
            stacked[0, term * n_features + i] = value
    for k in range(n_outputs + 1):
        stacked[0, n_columns - 1 + k] = loop.lesson[row, k]
    sizes = n_columns, n_outputs, n_features, n_powers
    call(loop.update, (loop.root, stacked, loop.learnt, *sizes, loop.alpha))
    for output in range(n_outputs):
        loop.intercept[output] = loop.learnt[output, n_columns - 1]
        for term in range(loop.coefficients.shape[1]):
            for i in range(n_features):
                loop.coefficients[output, term, i] = loop.learnt[output, term * n_features + i]


@helper
def read_out(loop: Loop, row: int) -> None:
    """Record the features of sample `row`, which are in the ring, learn, and predict."""
    ring, now, raised = loop.feature_ring, loop.elapsed + row, loop.raised
    n_features, n_outputs = uint64(ring.shape[1]), len(loop.intercept)
    if row < 0:  # a closed loop that starts where an earlier run ended
        lay_out_window(loop, now)
    elif row < len(loop.features):
        newest = slot(ring, now)
        for i in range(n_features):
            loop.features[row, i] = ring[newest, i]
    if 0 <= row < len(loop.lesson) and loop.lesson[row, 0]:
        learn(loop, row)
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
