import neo
import numpy as np
import pytest
import quantities as pq
from brian2 import Hz, ms, mV, second
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from brian_tdsrc import encode


def test_poisson_spikes_have_the_rate_and_exponential_intervals():
    signal = np.repeat([[1.0, 0.0], [1.0, 0.25]], 50, axis=0)
    spikes = encode.poisson(signal, rate=200 * Hz, dt=1 * second, random_state=0)
    steady, late = (spikes.times_[spikes.indices == k] for k in (0, 1))
    assert stats.kstest(np.diff(steady) * 200, "expon").pvalue > 0.01
    assert late.min() >= 50 and len(late) == pytest.approx(2500, abs=150)
    same = encode.poisson(signal * 200 * Hz, dt=1 * second, random_state=0)
    assert_array_equal(same.times_, spikes.times_)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.integers(-20, 20), min_size=1, max_size=25), st.integers(1, 6))
def test_delta_spikes_are_those_of_a_reference_that_follows_the_signal(values, threshold):
    reference, expected = values[0], []
    for row, value in enumerate(values):
        while abs(value - reference) >= threshold:
            expected.append((row, 2 + (value > reference)))
            reference += threshold if value > reference else -threshold
    signal = np.c_[np.ones(len(values)), values] / 10
    spikes = encode.delta(signal, threshold=threshold / 10, dt=1 * second)
    assert list(zip(spikes.times_.astype(int), spikes.indices, strict=True)) == expected
    assert (spikes.n_neurons, spikes.duration_) == (4, len(values))


def test_latency_is_linear_in_the_value():
    first, _ = encode.latency([np.array([[0.9, 0.0], [0.5, 1.0]])] * 2, dt=10 * ms)
    assert first.indices.tolist() == [0, 1, 0]
    assert_allclose(first.times / ms, [1, 10, 15])


def test_a_signal_keeps_its_clock_and_its_units():
    signal = neo.AnalogSignal([0, 2.5], "mV", sampling_rate=1 * pq.kHz, t_start=3 * pq.s)
    for threshold in 1 * mV, 1000 * pq.uV:
        spikes = encode.delta(signal, threshold=threshold)
        assert_allclose([spikes.t_start_, *spikes.times_], [3, 3.00125, 3.00175], rtol=1e-12)
    with pytest.raises(ValueError, match="Leave out dt"):
        encode.delta(signal, threshold=1 * mV, dt=2 * ms)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (lambda: encode.poisson([-1.0], rate=1 * Hz, dt=1 * ms), "negative"),
        (lambda: encode.poisson([1.0], dt=1 * ms), "rate needs Brian units"),
        (lambda: encode.poisson([1.0] * mV, dt=1 * ms), "cannot be converted to Hz"),
        (lambda: encode.poisson([1e12], rate=1 * Hz, dt=1 * second), "Lower rate"),
        (lambda: encode.delta([0, 1.0], threshold=0, dt=1 * ms), "threshold must be above 0"),
        (lambda: encode.delta([0, 1.0] * mV, threshold=1, dt=1 * ms), "units to both"),
        (lambda: encode.delta([0, 1.0], threshold=1e-12, dt=1 * ms), "Raise threshold"),
        (lambda: encode.latency([2.0], dt=1 * ms), "between 0 and 1"),
        (lambda: encode.latency([1.0]), "dt needs Brian units"),
    ],
)
def test_bad_input_is_named(code, message):
    with pytest.raises((TypeError, ValueError), match=message):
        code()
