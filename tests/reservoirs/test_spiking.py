import tracemalloc

import numpy as np
import pytest
from brian2 import ms, nS, pA
from brian_support import summed_kernels
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import ESN, NeuronModel, SpikingReservoir

SIGNAL = np.sin(np.arange(30) / 3)


def pulsed(**options):
    """One silent cell, whose current is 1,000 pA times the input."""
    cell = SpikingReservoir.paper(1, **options).fit(SIGNAL)
    cell.bias_, cell.input_weights_ = np.zeros(1), np.full((1, 1), 1000.0)
    return cell


def test_a_sample_drives_from_its_start_up_to_its_end():
    recording = pulsed(dt=0.5 * ms, sample_duration=5 * ms).simulate([0, 1, 0], ["I_in", "v"])
    driven = recording.step_times[recording.variables["I_in"][:, 0] > 0]
    assert_allclose(driven, np.arange(5, 10, 0.5) / 1e3)
    assert np.flatnonzero(np.diff(recording.variables["v"][:, 0]))[0] == 10
    assert_allclose(recording.sample_times, [0.005, 0.01, 0.015])


def test_a_sample_is_a_whole_number_of_steps():
    recording = pulsed(dt=0.1 * ms, sample_duration=0.3 * ms).simulate([50, 50], "v")
    assert len(recording.variables["v"]) == 6
    with pytest.raises(ValueError, match=r"sample_duration.*whole number"):
        pulsed(dt=0.1 * ms, sample_duration=0.25 * ms)


@pytest.mark.parametrize("stages", [1, 2, 4])
def test_one_spike_leaves_the_analytic_kernel(stages):
    cell = pulsed(sample_duration=5 * ms, filter_tau=8 * ms, filter_stages=stages)
    recording = cell.simulate([0, 0, 1.3, *[0] * 12])
    (spike,) = recording.spike_times
    expected = summed_kernels([0], [spike], recording.sample_times, 1, 0.008, stages)
    assert_allclose(recording.rates, expected, rtol=1e-12)
    assert not recording.rates[:2].any() and recording.rates[-1] > 0


def test_rates_can_be_recomputed_from_interpolated_spikes():
    reservoir = SpikingReservoir(8, filter_tau=7 * ms, filter_stages=5).fit(SIGNAL)
    made = reservoir.simulate(SIGNAL[:4])
    assert (np.diff(made.spike_times) >= 0).all()
    expected = summed_kernels(made.spike_indices, made.spike_times, made.sample_times, 8, 0.007, 5)
    assert_allclose(made.rates, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("make", [SpikingReservoir, ESN])
class TestEveryReservoir:
    def test_later_input_never_changes_earlier_features(self, make):
        reservoir = make(10, random_state=0).fit(SIGNAL)
        first, second = reservoir.transform([SIGNAL, np.r_[SIGNAL[:20], -SIGNAL[20:]]])
        assert_array_equal(first[:20], second[:20])
        assert (first[20] != second[20]).any()

    def test_each_trial_starts_from_rest(self, make):
        reservoir = make(10, random_state=0).fit(SIGNAL)
        long, short = reservoir.transform([SIGNAL, SIGNAL[:7]])
        assert_array_equal(long[:7], short)

    def test_a_seed_fixes_outputs_to_record_leaves_numpys_generator_alone(self, make):
        before = np.random.get_state()  # noqa: NPY002
        one, same, other, unseeded = (
            make(10, random_state=seed).fit_transform(SIGNAL) for seed in (0, 0, 1, None)
        )
        assert_array_equal(one, same)
        assert (one != other).any() and (one != unseeded).any()
        np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002

    def test_no_dense_square_matrix_is_made(self, make):
        reservoir = make(6000, connectivity=0.001, random_state=0)
        reservoir.fit_transform([1.0])  # compiled before memory is measured
        tracemalloc.start()
        reservoir.fit_transform([1.0])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 6000**2 / 2  # less than even one byte for each pair

    @pytest.mark.parametrize("name", ["weights_", "input_weights_", "bias_"])
    def test_replaced_weights_of_the_wrong_shape_are_refused(self, make, name):
        reservoir = make(10).fit(SIGNAL)
        setattr(reservoir, name, getattr(make(12).fit(SIGNAL), name))
        with pytest.raises(ValueError, match="has shape"):
            reservoir.transform(SIGNAL)


@pytest.mark.parametrize(
    ("reservoir", "changes"),
    [
        (SpikingReservoir(9), {"dt": 0.25 * ms, "filter_stages": 1, "neuron": NeuronModel()}),
        (ESN(9), {"leak_rate": 0.1, "noise_mean": 1, "noise_std": 1, "compression": 0.5}),
    ],
)
def test_parameters_take_effect_at_the_next_fit(reservoir, changes):
    before = reservoir.fit_transform(SIGNAL)
    assert_array_equal(reservoir.set_params(n_neurons=5, **changes).transform(SIGNAL), before)
    assert reservoir.fit_transform(SIGNAL).shape[1] <= 5


@pytest.mark.slow
def test_weights_run_from_row_to_column_after_their_delay():
    weights = np.array([[0, -2], [0, 0]]) * nS
    pair = SpikingReservoir.paper(2, weights=weights, synaptic_delay=3 * ms).fit(SIGNAL)
    pair.bias_ = np.array([500.0, 0.0])
    recording = pair.simulate([0.0], "s")
    conductance = recording.variables["s"]
    arrival = np.flatnonzero(conductance[:, 1])[0]
    assert not conductance[:, 0].any() and conductance[arrival, 1] == pytest.approx(-2e-9)
    # It is added at the end of a step, and so recorded at the start of the next.
    assert recording.step_times[arrival] - recording.spike_times[0] == pytest.approx(0.0035)


@pytest.mark.parametrize(("bias", "message"), [(-500, "never fired.*bias"), (3e4, "Lower dt")])
def test_a_useless_reservoir_says_what_to_change(bias, message):
    reservoir = SpikingReservoir.paper(5, bias=bias * pA, bias_spread=0 * pA)
    with pytest.warns(RuntimeWarning, match=message):
        reservoir.fit_transform(np.zeros(5))
