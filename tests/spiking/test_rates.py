import numpy as np
import pytest
from brian2 import Hz, Network, SpikeGeneratorGroup, SpikeMonitor, ms, run, second, start_scope
from brian_support import summed_kernels
from hypothesis import given, settings
from hypothesis import strategies as st

from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.readout.delay_readout import DelayReadout
from brian_tdsrc.spiking.rates import filter_spikes


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    spikes=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 400)), max_size=30),
    stages=st.integers(1, 8),
    tau=st.floats(0.2, 50),
    steps=st.integers(1, 70),
)
def test_rates_are_the_sum_of_the_kernels_of_earlier_spikes(spikes, stages, tau, steps):
    indices, times = np.array(spikes, dtype=int).reshape(-1, 2).T
    options = {"tau": tau * ms, "stages": stages, "dt": steps * 0.1 * ms, "n_neurons": 3}
    rates = filter_spikes(indices, times * 0.1 * ms, duration=35 * ms, **options)
    sampled = np.arange(steps, 351, steps) * 1e-4
    expected = summed_kernels(indices, times * 1e-4, sampled, 3, tau * 1e-3, stages)
    np.testing.assert_allclose(rates / Hz, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("stages", [1, 2, 4])
def test_one_spike_is_zero_before_and_has_unit_area_after(stages):
    rates = filter_spikes(
        [0], [10] * ms, tau=5 * ms, stages=stages, dt=0.01 * ms, duration=0.2 * second
    )
    assert not np.any(rates[:1000] / Hz)
    assert float(rates.sum() * 0.01 * ms) == pytest.approx(1, abs=2e-3)


def test_the_default_length_holds_the_last_spike():
    assert filter_spikes([2, 0], [10, 1] * ms, tau=5 * ms, dt=5 * ms).shape == (3, 3)


def test_neo_trains_are_timed_from_their_start():
    neo = pytest.importorskip("neo")
    trains = [
        neo.SpikeTrain([1010, 1022], units="ms", t_start=1000, t_stop=1050),
        neo.SpikeTrain([], units="s", t_start=1, t_stop=1.05),
    ]
    rates = filter_spikes(trains, tau=5 * ms, stages=2, dt=10 * ms)
    expected = summed_kernels([0, 0], [0.01, 0.022], np.arange(1, 6) / 100, 2, 0.005, 2)
    np.testing.assert_allclose(rates / Hz, expected, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("unit", "scale"), [("s", 1), ("ms", 1000)])
@pytest.mark.parametrize(("start", "dt"), [(0, 20), (3000, 20), (2999.9, 20), (-7.3, 20), (1, 1)])
def test_neo_trains_give_the_same_rows_at_any_start_and_precision(start, dt, unit, scale, dtype):
    neo = pytest.importorskip("neo")
    times = np.array([0, 1, 2, 9, 17, 34]) * dt / 1000
    first, *spikes, last = ((start + np.array([0, *times, 35 * dt / 1000])) * scale).astype(dtype)
    train = neo.SpikeTrain(np.array(spikes), units=unit, t_start=first, t_stop=last, dtype=dtype)
    rates = filter_spikes([train], tau=5 * ms, dt=dt * ms)
    expected = summed_kernels([0] * 6, times, np.arange(1, 36) * dt / 1000, 1, 0.005, 1)
    np.testing.assert_allclose(rates / Hz, expected, atol=1e-9)


@pytest.mark.parametrize(("unit", "scale"), [(second, 1e-4), (ms, 0.1)])
def test_single_precision_times_and_durations_fall_on_the_grid(unit, scale):
    steps, cells = np.arange(0, 6999, 7), np.zeros(1000)
    single, double = (
        filter_spikes(
            cells,
            (steps * scale).astype(dtype) * unit,
            tau=1 * ms,
            dt=0.1 * ms,
            duration=dtype(6999 * scale) * unit,
        )
        for dtype in (np.float32, np.float64)
    )
    assert len(single) == 6999
    np.testing.assert_allclose(single / Hz, double / Hz, atol=1e-9)


@pytest.fixture
def regular():
    """A cell that fires every 10 ms up to 90 ms, with its monitor, on a fresh default clock."""
    with private_device("runtime", 1e-3):
        start_scope()
        cell = SpikeGeneratorGroup(1, [0] * 10, np.arange(10) * 10 * ms)
        yield cell, SpikeMonitor(cell)


@pytest.mark.parametrize("other", [10, 300])
@pytest.mark.parametrize("magic", [False, True])
def test_a_monitor_ends_with_its_own_network(regular, other, magic):
    cell, monitor = regular
    network = None if magic else Network(cell, monitor)
    (run if magic else network.run)(100 * ms)
    Network(SpikeGeneratorGroup(1, [0], [0] * ms)).run(other * ms)
    rates = filter_spikes(monitor, tau=5 * ms, dt=10 * ms)
    expected = summed_kernels(monitor.i, monitor.t_, np.arange(1, 11) / 100, 1, 0.005, 1)
    np.testing.assert_allclose(rates / Hz, expected, atol=1e-9)


@pytest.mark.parametrize("other", [10, 300])
def test_a_monitor_whose_length_is_lost_is_refused(regular, other):
    Network(regular).run(100 * ms)
    assert len(filter_spikes(regular[1], tau=5 * ms, dt=10 * ms)) == 10
    rival = Network(SpikeGeneratorGroup(1, [0], [0] * ms))
    rival.run(other * ms)
    with pytest.raises(ValueError, match="Pass duration="):
        filter_spikes(regular[1], tau=5 * ms, dt=10 * ms)
    assert len(filter_spikes(regular[1], tau=5 * ms, dt=10 * ms, duration=100 * ms)) == 10


@pytest.mark.parametrize(
    ("spikes", "times", "options", "message"),
    [
        ([0], [0.001], {}, "times needs Brian units"),
        ([0], [1] * ms, {"tau": 5}, "tau needs Brian units"),
        ([0], [1] * ms, {"stages": 0}, "stages must be"),
        ([0, 1], [1] * ms, {}, "one neuron index for each"),
        ([-1], [1] * ms, {}, "whole numbers from 0"),
        ([0.5], [1] * ms, {}, "whole numbers from 0"),
        ([0], [-1] * ms, {}, "must not be negative"),
        ([3], [1] * ms, {"n_neurons": 2}, "n_neurons must be at least 4"),
        ([0], None, {}, "SpikeMonitor or a list of Neo"),
        (3, None, {}, "SpikeMonitor or a list of Neo"),
        ([0], [1e9] * second, {}, "Raise dt"),
    ],
)
def test_bad_input_is_named(spikes, times, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        filter_spikes(spikes, times, **{"tau": 5 * ms, "dt": 1 * ms, **options})


def test_delays_decode_a_grasshopper_receptor_better_than_none():
    nitime = pytest.importorskip("nitime")
    data = nitime.__path__[0] + "/data/grasshopper_"
    times = np.loadtxt(data + "spike_times1.txt") * 1e-3 * ms
    stimulus = np.loadtxt(data + "stimulus1.txt")[:, 1].reshape(-1, 20).mean(axis=1)  # each ms
    rates = filter_spikes(np.zeros(len(times)), times, tau=1 * ms, dt=1 * ms, duration=10 * second)

    def held_back_score(n_lags, latency):
        """A spike follows its cause, so the target is the stimulus `latency` samples earlier."""
        X, y = rates[latency:], stimulus[:-latency]
        readout = DelayReadout(n_lags=n_lags, washout=30).fit(X[:8000], y[:8000])
        return readout.score(X[8000:], y[8000:])

    # Plain rates are given the latency that suits them best, even on the held-back part.
    plain = max(held_back_score(1, latency) for latency in range(1, 16))
    delayed = held_back_score(30, 15)
    assert plain > 0.1 and delayed > 1.5 * plain
