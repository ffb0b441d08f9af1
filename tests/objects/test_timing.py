"""Our Brian objects count from their own first sample, whatever happens to the clocks."""

import numpy as np
import pytest
from brian2 import (
    BrianObjectException,
    Hz,
    Network,
    NeuronGroup,
    SpikeGeneratorGroup,
    SpikeMonitor,
    StateMonitor,
    TimedArray,
    defaultclock,
    ms,
    run,
)
from brian_support import random_readout, small_circuit, summed_kernels
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import DelayReadout, RateFilter, ReadoutGroup, ReservoirGroup
from brian_tdsrc.engines.brian.devices import private_device

TEACHER = np.arange(1.0, 31)


@pytest.fixture(autouse=True)
def own_default_clock():
    with private_device("runtime", 1e-4):
        yield


def pacemakers(n=4):
    return NeuronGroup(n, "dv/dt = (i + 1) / (7*ms) : 1", "euler", threshold="v > 1", reset="v = 0")


def rates_of(spikes, times, n_neurons=4):
    return summed_kernels(spikes.i, spikes.t_, np.asarray(times), n_neurons, 0.002, 1)


@pytest.mark.parametrize("before", [100, 13], ids=["on a sample", "inside a sample"])
def test_a_reservoir_that_joins_later_starts_at_row_0(before):
    circuit, inputs = small_circuit(), np.random.default_rng(0).normal(size=6)
    first, late = ReservoirGroup(circuit, inputs), ReservoirGroup(circuit, inputs)
    network = Network(first)
    network.run(before * ms)
    network.add(late)
    network.run(70 * ms)
    assert first.rate_filter.rates.any()
    assert_allclose(late.rate_filter.rates[:6] / Hz, first.rate_filter.rates[:6] / Hz, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"teacher": [1, 2, 3]}, [1, 2, 3, 0, 0]),
        ({"teacher": [1, 2, 3], "closed_from": 4 * ms}, [1, 2, 0, 0, 0]),
        ({"teacher": [1, 2, 3], "closed_from": 1 * ms}, [1, 0, 0, 0, 0]),
        ({"teacher": TimedArray(np.arange(7.0), dt=2 * ms)}, [5, 6, 0, 0, 0]),
    ],
    ids=["array", "closed_from", "closed_from inside a sample", "a TimedArray keeps Brian's time"],
)
def test_a_readout_that_joins_a_magic_run_later(options, expected):
    cells = pacemakers()
    rates = RateFilter(cells, tau=2 * ms, dt=2 * ms)
    run(10 * ms)
    loop = ReadoutGroup(DelayReadout(n_lags=2), rates, **options)
    output = StateMonitor(loop, "y", 0)
    run(10 * ms)
    assert_array_equal(output.y[0], expected)


def test_passthrough_inputs_of_a_readout_that_joins_later():
    cells, weights = pacemakers(), random_readout(4, delays=(0,), n_inputs=1)
    rates = RateFilter(cells, tau=2 * ms, dt=2 * ms)
    run(10 * ms)
    loop = ReadoutGroup(weights, rates, inputs=TEACHER)
    output = StateMonitor(loop, "y", 0)
    run(10 * ms)
    expected = weights.evaluate(rates.rates[5:9], TEACHER[:4, None])
    assert_allclose(output.y[0, 1:], expected[:, 0])


def test_a_filter_joins_a_magic_run_as_a_monitor_does():
    cells = pacemakers()
    run(10 * ms)
    whole, part = (RateFilter(source, tau=2 * ms, dt=2 * ms) for source in (cells, cells[1:3]))
    spikes = SpikeMonitor(cells)
    run(10 * ms)
    assert_allclose(whole.t / ms, [12, 14, 16, 18, 20])
    assert_allclose(whole.rates / Hz, rates_of(spikes, whole.t), atol=1e-9)
    assert_allclose(part.rates / Hz, rates_of(spikes, whole.t)[:, 1:3], atol=1e-9)


@pytest.mark.parametrize("steps", [(1, 1), (0.01, 0.01), (1, 0.25), (0.25, 1)])
def test_a_teacher_gives_one_row_a_sample_at_any_dt(steps):
    cells = pacemakers()
    rates = RateFilter(cells, tau=2 * ms)
    loop = ReadoutGroup(DelayReadout(n_lags=2), rates, teacher=TEACHER)
    output = StateMonitor(loop, "y", 0)
    network = Network(cells, rates, loop, output)
    for step in steps:
        defaultclock.dt = step * ms
        network.run(20 * step * ms)
    assert_array_equal(output.y[0], [*TEACHER, *[0] * 10])


def test_closed_from_stays_a_time_when_dt_changes():
    cells = pacemakers()
    defaultclock.dt = 1 * ms
    rates = RateFilter(cells, tau=2 * ms)
    loop = ReadoutGroup(DelayReadout(n_lags=2), rates, teacher=TEACHER, closed_from=1 * ms)
    output = StateMonitor(loop, "y", 0)
    defaultclock.dt = 0.25 * ms
    Network(cells, rates, loop, output).run(1.5 * ms)
    assert_array_equal(output.y[0], [1, 2, 3, 4, 0, 0])


def test_the_last_row_survives_a_later_change_of_dt():
    cells = pacemakers()
    rates = RateFilter(cells, tau=2 * ms)
    Network(cells, rates).run(1 * ms)
    defaultclock.dt = 0.5 * ms
    assert_allclose(rates.t / ms, np.arange(1, 11) / 10)


@pytest.mark.parametrize("order", [0, 100])
def test_spikes_in_the_last_slot_are_filtered_exactly(order):
    cells = pacemakers()
    cells.thresholder["spike"].when, cells.thresholder["spike"].order = "after_end", order
    given = SpikeGeneratorGroup(4, [0, 3], [1, 3.9] * ms, when="after_end", order=order)
    sources = [cells, cells[1:], given]
    filters = [RateFilter(source, tau=2 * ms, dt=2 * ms, name="a*") for source in sources]
    monitors = [SpikeMonitor(source, when="after_end", order=order + 1) for source in sources]
    Network(cells, given, filters, monitors).run(10 * ms)
    for rates, spikes in zip(filters, monitors, strict=True):
        assert_allclose(rates.rates / Hz, rates_of(spikes, rates.t, len(rates)), atol=1e-9)


def test_a_schedule_that_fires_after_its_end_is_refused():
    cells = pacemakers()
    network = Network(cells, RateFilter(cells, tau=2 * ms))
    network.schedule = [*network.schedule, "extra"]
    network.run(1 * ms)
    cells.thresholder["spike"].when = "extra"
    with pytest.raises(BrianObjectException) as caught:
        network.run(1 * ms)
    assert "Put 'end' last" in str(caught.value.__cause__)


def test_changes_that_a_built_program_would_not_see_are_refused(tmp_path):
    weights = random_readout(12)
    with private_device("cpp_standalone", 5e-4) as device:
        cells = ReservoirGroup(small_circuit())
        loop = ReadoutGroup(weights, cells.rate_filter, teacher=TEACHER)
        Network(cells, loop).run(50 * ms)
        loop.set_readout(weights)
        device.build(str(tmp_path), compile=False, run=False)
        with pytest.raises(RuntimeError, match="run_args"):
            loop.set_readout(weights, closed_from=20 * ms)
        with pytest.raises(RuntimeError, match="before the first run"):
            cells.drive(TEACHER)


@pytest.mark.slow
def test_standalone_runs_with_changing_dt_and_late_objects(tmp_path):
    with private_device("cpp_standalone", 1e-4) as device:
        cells = pacemakers()
        rates, spikes = RateFilter(cells, tau=2 * ms, dt=5 * ms), SpikeMonitor(cells)
        network = Network(cells, rates, spikes)
        network.run(20 * ms)
        loop = ReadoutGroup(DelayReadout(n_lags=2), rates, teacher=[1, 2, 3, 4])
        output = StateMonitor(loop, "y", 0)
        network.add(loop, output)
        for step in (0.5, 0.1):
            defaultclock.dt = step * ms
            network.run(15 * ms)
        device.build(str(tmp_path))
        assert_allclose(rates.t / ms, np.arange(5, 51, 5))
        assert_allclose(rates.rates / Hz, rates_of(spikes, rates.t), atol=1e-9)
        assert_array_equal(output.y[0], [1, 2, 3, 4, 0, 0])
