"""The GPU's kernel against the fused engine, at sizes that are no multiple of 32."""

import numpy as np
import pytest
from brian_support import random_readout, small_circuit
from c_cases import case, names
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from brian_tdsrc.engines.fused import simulation
from brian_tdsrc.engines.fused.spiking import SpikingSimulation
from brian_tdsrc.engines.gpu import dispatcher, kernel
from brian_tdsrc.engines.gpu.simulation import GpuSimulation
from brian_tdsrc.engines.probes import Probe
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.readout.predictor import Predictor

NO_WINDOW = np.zeros(1, int)
RECORDED = {
    "mixed": [Probe("cells.felt", every=5), Probe("plastic.w", [1], 5)],
    "layered": [],
    "functions": [],
}


def assert_same_run(ours, theirs):
    assert_array_equal(ours.spike_indices, theirs.spike_indices)
    expected = vars(theirs) | theirs.variables
    for name, values in (vars(ours) | ours.variables).items():
        if isinstance(values, np.ndarray):
            scale = np.abs(expected[name]).max(initial=0)
            assert_allclose(values, expected[name], rtol=1e-9, atol=1e-9 * scale, err_msg=name)


def assert_equals_fused(name):
    """The last samples are run by each engine from the other's state."""
    circuit, inputs, spikes = case(name)
    options = {"record": ["features", "spikes", *RECORDED.get(name, ["v"])], "spikes": spikes}
    fused, ours = (kind(circuit, NO_WINDOW, 1) for kind in (SpikingSimulation, GpuSimulation))
    fused_later, ours_later = fused.copy(), ours.copy()
    expected = fused.run(inputs[:5], **options)
    assert len(expected.spike_times) > 5 or name == "functions"
    assert_same_run(ours.run(inputs[:5], **options), expected)
    fused_later.set_state(ours.get_state())
    ours_later.set_state(fused.get_state())
    expected = fused.run(inputs[5:7], **options)
    assert_same_run(ours_later.run(inputs[5:7], **options), expected)
    assert_same_run(fused_later.run(inputs[5:7], **options), expected)


@pytest.mark.parametrize("name", names(["default"], 2))
def test_one_block_equals_fused(name, gpu):
    assert_equals_fused(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["delays", "mixed", "noisy 1"])
def test_all_blocks_together_equal_fused(name, gpu, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_ELEMENTS", 0)
    assert_equals_fused(name)


@pytest.mark.slow
@pytest.mark.parametrize("most_elements", [0, 4096])
def test_no_two_threads_race(most_elements, shim, monkeypatch):
    monkeypatch.setattr(kernel, "MOST_ELEMENTS", most_elements)
    shim.sanitizer = "thread"
    assert_equals_fused("noisy 1")


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["SHARED_BYTES", "MOST_ELEMENTS"])
def test_a_closed_loop_with_several_cells_a_thread(limit, gpu, monkeypatch):
    monkeypatch.setattr(kernel, limit, 0)
    circuit, window = small_circuit(n=150, width=4, steps=8, max_delay=3), np.array([0, 2])
    predictor = Predictor(
        random_readout(150, 2, powers=(1, 3), n_inputs=4),
        input_range=np.array([[-1, -2], [0.5, 2]]),
        correction_range=np.array([[-0.3, -9], [0.2, 9]]),
        linear=random_readout(2, 2, delays=(0, 1, 2), powers=(1,)),
    )
    inputs = np.random.default_rng(0).normal(size=(5, 2))
    feedback = Feedback(3, np.array([-0.1, -5]), np.array([0.1, 5]))
    fused, ours = (kind(circuit, window, 3) for kind in (SpikingSimulation, GpuSimulation))
    for rows in (inputs, inputs[:0]):
        expected = fused.run(rows, predictor, feedback, ["features"])
        assert_same_run(ours.run(rows, predictor, feedback, ["features"]), expected)
    assert_allclose(ours.step(inputs[0], predictor), fused.step(inputs[0], predictor), rtol=1e-9)


@pytest.mark.slow
def test_neither_launches_nor_pieces_change_a_run(gpu, monkeypatch):
    circuit, inputs, spikes = case("mixed")
    options = {"record": ["features", "spikes", *RECORDED["mixed"]], "spikes": spikes}
    at_rest = GpuSimulation(circuit, NO_WINDOW, 1)
    expected = at_rest.copy().run(inputs, **options)
    monkeypatch.setattr(dispatcher, "_LAUNCH_SECONDS", 0)
    monkeypatch.setattr(simulation, "VALUES_IN_A_PIECE", 3 * 10 * circuit.n_features)
    assert_equal(vars(at_rest.run(inputs, **options)), vars(expected))
