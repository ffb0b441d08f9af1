"""Synapses that start or end on other synapses, against Brian's own run."""

import numpy as np
import pytest
from layered_network import layered_network
from numpy.testing import assert_allclose, assert_array_equal
from random_networks import run_in_numpy

from brian_tdsrc import load, save
from brian_tdsrc.engines.fused import spiking, team

pytestmark = pytest.mark.slow
SILENCE = np.zeros(6)


@pytest.mark.parametrize("engine", ["fused", "runtime", "cpp_standalone"])
def test_a_saved_copy_equals_the_network(engine, tmp_path):
    network, reservoir, output = layered_network(engine=engine)
    save(reservoir.fit(SILENCE), tmp_path / "layered.tdsrc")
    ours = load(tmp_path / "layered.tdsrc").simulate(SILENCE, record=["z.w", "u.size"])
    run_in_numpy(network, 5 * reservoir.sample_duration, {})
    expected = np.concatenate([group.state(name)[:] for group, name in output])
    assert_allclose(ours.rates[4, 11:], expected, rtol=1e-9)
    assert_allclose(ours.variables["z.w"][250], network["z"].w[:], rtol=1e-9)
    assert_allclose(ours.variables["u.size"][250], network["u"].size[:], rtol=1e-9)
    assert len(ours.spike_times) > 50


def test_threads_do_not_change_a_run(monkeypatch):
    reservoir = layered_network(300).reservoir.fit(SILENCE)
    monkeypatch.setattr(spiking, "_WORK_FOR_A_WORKER", 1)
    runs = []
    for n in (1, 2, 3):
        monkeypatch.setattr(team.Foreman, "run", lambda _, work, *__, n=n: team.together(work, n))
        runs.append(reservoir.transform(SILENCE))
    assert_array_equal(runs[1], runs[0])
    assert_array_equal(runs[2], runs[0])
