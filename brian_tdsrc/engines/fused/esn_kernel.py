"""The loop of an echo state network. This file is copied to the cache, and compiled there."""

from numba import float64, int64, uint64

from brian_tdsrc.engines.fused.access import gather, load, store
from brian_tdsrc.engines.fused.compiler import Matrix, Vector, helper, kernel
from brian_tdsrc.engines.fused.esn import Units
from brian_tdsrc.engines.fused.functions import tanh
from brian_tdsrc.engines.fused.lanes import WIDTH
from brian_tdsrc.engines.fused.loop import Loop, fill_window, read_out, slot


@helper
def sum_inputs(units: Units, window: Vector, state: Vector, drive: Vector) -> None:
    for group in range(len(units.starts) - 1):
        total = load(units.bias, group * WIDTH)
        for k in range(units.starts[group], units.starts[group + 1], WIDTH):
            total = total + load(units.weights, k) * gather(state, units.sources, k)
        for channel in range(len(window)):
            total = total + window[channel] * load(units.input_weights[channel], group * WIDTH)
        store(drive, group * WIDTH, total)


@helper
def project(projection: Matrix, state: Vector, features: Vector) -> None:
    for feature in range(len(projection)):
        total = 0.0
        for unit in range(uint64(projection.shape[1])):
            total += projection[feature, unit] * state[unit]
        features[feature] = total


@kernel(Loop, int64, int64, Units, float64[::1], float64[::1], float64[:, ::1])
def advance(
    loop: Loop, start: int, stop: int, units: Units, state: Vector, drive: Vector, noise: Matrix
) -> None:
    leak = units.leak_rate
    if len(loop.feedback_range) and start == 0:
        read_out(loop, start - 1)
    for row in range(start, stop):
        fill_window(loop, row)
        sum_inputs(units, loop.window, state, drive)
        for unit in range(0, len(state), WIDTH):
            total = load(drive, unit)
            if len(noise):
                total = total + load(noise[row - start], unit)
            store(state, unit, (1 - leak) * load(state, unit) + leak * tanh(total))
        features = loop.feature_ring[slot(loop.feature_ring, loop.elapsed + row)]
        if len(units.projection):
            project(units.projection, state, features)
        else:
            for feature in range(uint64(len(features))):
                features[feature] = state[feature]
        read_out(loop, row)
