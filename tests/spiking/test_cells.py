"""One cell under a constant current, against formulas and an adaptive integrator."""

import numpy as np
import pytest
from brian2 import ms, pA
from scipy.integrate import solve_ivp

from brian_tdsrc import NeuronModel, SpikingReservoir

CELLS = {"paper": NeuronModel(), "interpolated": NeuronModel.izhikevich(interpolated=True)}
for_each_cell = pytest.mark.parametrize("neuron", CELLS.values(), ids=CELLS)
pytestmark = pytest.mark.filterwarnings("ignore:The reservoir never fired")


def spike_times(neuron, current, dt, duration):
    """In ms, like `dt` and `duration`."""
    options = {"bias": current * pA, "bias_spread": 0 * pA, "sample_duration": 100 * ms}
    cell = SpikingReservoir(1, neuron=neuron, dt=dt * ms, **options).fit([0.0])
    return cell.simulate(np.zeros(duration // 100)).spike_times * 1e3


def exact_spike_times(current, n_spikes):
    def slopes(_, state):
        v, u = state
        return (0.7 * (v + 60) * (v + 40) - u + current) / 100, (-2 * (v + 60) - u) / 33.33

    def peak(_, state):
        return state[0] - 30

    peak.terminal, times, u = True, [0.0], 0.0
    for _ in range(n_spikes):
        rise = solve_ivp(slopes, (0, 1e3), [-60, u], "DOP853", events=peak, rtol=1e-11, atol=1e-11)
        times.append(times[-1] + rise.t[-1])
        u = rise.y[1, -1] + 1
    return np.array(times[1:])


@for_each_cell
@pytest.mark.parametrize(("current", "rate"), [(70, 18), (100, 30), (200, 56), (400, 96)])
def test_firing_rates(neuron, current, rate):
    intervals = np.diff(spike_times(neuron, current, 0.05, 2000))
    assert 1e3 / intervals[-10:].mean() == pytest.approx(rate, rel=0.03)


@for_each_cell
def test_the_rheobase(neuron):
    """The resting states vanish at (k (v_t - v_r) + b)**2 / (4 k), which is 51.4 pA."""
    assert len(spike_times(neuron, 51.3, 0.5, 10_000)) == 0
    assert len(spike_times(neuron, 51.6, 0.5, 10_000)) > 5


def errors(neuron, steps):
    exact = exact_spike_times(400, 15)
    return np.array([abs(spike_times(neuron, 400, dt, 300)[:15] - exact).max() for dt in steps])


def test_euler_steps_converge_at_first_order():
    coarse, medium, fine = errors(CELLS["paper"], [0.1, 0.01, 0.001])
    assert 5 < coarse / medium < 20 and 5 < medium / fine < 20


def test_interpolated_spikes_are_far_more_exact_than_the_step():
    coarse, fine = errors(CELLS["interpolated"], [0.5, 0.05])
    assert coarse < errors(CELLS["paper"], [0.5])[0] / 100
    assert fine < coarse / 20


@pytest.mark.slow
def test_the_leaky_cell_follows_its_formula():
    interval = 2 + 20 * np.log(300 / (300 - 200))  # refractory, then charging 20 mV through 10 nS
    times = spike_times(NeuronModel.lif(), 300, 0.01, 200)
    assert np.diff(times) == pytest.approx(interval, abs=0.03)
