import numpy as np
import pytest
from brian2 import Hz, Network, SpikeGeneratorGroup, ms, mV, prefs
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import RateFilter, SpikingReservoir, filter_spikes, load, save

SPIKES = np.array([0.0, 3.3, 4.0, 21.7])
CASES = [[2, 20], [5, 5 + 1e-13], [5, 5.00001], [3, 3, 9, 9.001, 0.7], np.linspace(8, 10, 8)]


def by_series(taus, spikes, times):
    """The matrix exponential, in ms, as a series of positive terms that nothing can cancel."""
    rates, fastest = np.zeros(len(times)), 1 / min(taus)
    step = np.eye(len(taus)) + (np.eye(len(taus), k=-1) - np.eye(len(taus))) / np.c_[taus] / fastest
    ages, levels = (times[:, None] - spikes).clip(min=0) * fastest, np.eye(len(taus))[0]
    chance = np.exp(-ages) * (ages > 0)
    for k in range(1, 600):
        rates += levels[-1] * chance.sum(axis=1)
        levels, chance = step @ levels, chance * ages / k
    return 1000 / taus[0] * rates


def test_any_stages_are_exact():
    rng, times = np.random.default_rng(0), np.arange(1, 21) * 2.0
    near = [1 + np.cumsum(10 ** rng.uniform(-9, 1, rng.integers(2, 9))) for _ in range(60)]
    for taus in [*CASES, *near]:
        rates = filter_spikes([0] * 4, SPIKES * ms, tau=taus * ms, dt=2 * ms, duration=40 * ms)
        expected = by_series(taus, SPIKES, times)
        assert_allclose(rates[:, 0] / Hz, expected, rtol=0, atol=1e-8 * 1000 / sum(taus))


@pytest.mark.parametrize("taus", CASES[:4], ids=str)
def test_a_rate_filter_is_exact(taus, monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    cell = SpikeGeneratorGroup(1, [0] * 4, SPIKES * ms)
    rates = RateFilter(cell, tau=taus * ms, dt=2 * ms)
    Network(cell, rates).run(30 * ms)
    assert_allclose(rates.features[:, 0], by_series(taus, SPIKES, rates.t / ms), atol=1e-7)


@pytest.mark.parametrize("taus", CASES, ids=str)
def test_a_reservoir_is_exact_and_is_saved(taus, tmp_path):
    reservoir, signal = SpikingReservoir(5, filter_tau=taus * ms, random_state=0), np.arange(4) / 4
    rates, recording = reservoir.fit_transform(signal), reservoir.simulate(signal)
    times = np.arange(1, 5) * float(reservoir.sample_duration / ms)
    spikes = np.asarray(recording.spike_times / ms)[recording.spike_indices == 0]
    assert len(spikes) > 3
    assert_allclose(rates[:, 0], by_series(taus, spikes, times), atol=1e-7)
    save(reservoir, tmp_path / "reservoir.tdsrc")
    assert_array_equal(load(tmp_path / "reservoir.tdsrc").transform(signal), rates)


@pytest.mark.parametrize("tau", [[2, 20], [2, -1] * ms, [] * ms, [2, 3] * mV, [[2, 3]] * ms])
def test_bad_stages_are_refused(tau):
    with pytest.raises((TypeError, ValueError), match="tau"):
        filter_spikes([0], [1] * ms, tau=tau, dt=2 * ms)
