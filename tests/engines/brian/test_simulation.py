import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from brian2 import Network, defaultclock, get_device, mV, prefs
from brian_support import izhikevich_spikes, random_readout, small_circuit, summed_kernels

from brian_tdsrc.engines.brian import BrianSimulation
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.readout.predictor import Predictor
from brian_tdsrc.readout.stack import stack
from brian_tdsrc.spiking.cells import LIF
from brian_tdsrc.spiking.neuron import NeuronModel

INPUTS = np.random.default_rng(0).normal(size=(10, 1))
NOISY = NeuronModel(
    **{**LIF, "equations": LIF["equations"].replace("/ C :", "/ C + mV*xi/ms**0.5 :")}
)
ENGINES = ["runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]


def surroundings():
    device = get_device()
    queued = list(getattr(device, "main_queue", ()))
    state = np.random.get_state()  # noqa: NPY002
    random = state[1].tolist(), state[2:]
    return device, queued, defaultclock.dt_, dict(prefs), random, Network._globally_running


@pytest.mark.parametrize("engine", ENGINES)
def test_open_and_closed_loop_in_pieces_match_an_independent_integration(engine):
    circuit, readout = small_circuit(width=2), random_readout(12, n_inputs=2)
    record, limits = ["features", "spikes", "v"], (np.array([-1.0]), np.array([0.6]))
    simulation = BrianSimulation(circuit, [0, 3], 3, engine)
    first = simulation.run(INPUTS[:4], Predictor(readout), Feedback(0, *limits), record)
    branch = simulation.copy()
    second = simulation.run(INPUTS[4:], Predictor(readout), Feedback(8, *limits), record)
    assert (len(branch.fed), len(simulation.fed)) == (4, 18)

    window = stack(np.vstack([INPUTS, second.forecast.clip(*limits)]), [0, 3])
    indices, steps = izhikevich_spikes(circuit, window)
    rates = summed_kernels(indices, steps * circuit.dt, np.arange(1, 19) / 100, 12, 0.008, 3)
    outputs = readout.evaluate(rates, window)
    np.testing.assert_allclose(np.vstack([first.features, second.features]), rates, atol=1e-9)
    np.testing.assert_allclose(np.vstack([first.outputs, second.outputs]), outputs[:10], atol=1e-9)
    np.testing.assert_allclose(second.forecast, outputs[9:-1], atol=1e-9)
    assert (second.forecast != second.forecast.clip(*limits)).any()
    np.testing.assert_array_equal(second.spike_indices, indices[steps >= 80])
    np.testing.assert_allclose(second.spike_times, (steps[steps >= 80] - 80) * circuit.dt)
    assert (first.variables["v"].shape, second.variables["v"].shape) == ((80, 12), (280, 12))
    np.testing.assert_allclose(first.variables["v"][0], float(-60 * mV))

    unfed = BrianSimulation(circuit, [0, 3], 3, engine)
    from_rest = unfed.run(INPUTS[:0], Predictor(readout), Feedback(2, *limits), record)
    np.testing.assert_allclose(from_rest.forecast[0], readout.intercept)
    indices, _ = izhikevich_spikes(circuit, stack(from_rest.forecast.clip(*limits), [0, 3]))
    np.testing.assert_array_equal(from_rest.spike_indices, indices)


@pytest.mark.parametrize("engine", ENGINES)
def test_noise_follows_its_seed_in_threads_and_the_caller_is_undisturbed(engine):
    at_rest = BrianSimulation(small_circuit(NOISY), [0], 1, engine)

    def features(noise_seed, cut):
        simulation = at_rest.copy(noise_seed)
        parts = np.split(INPUTS, cut)
        return np.vstack([simulation.run(part, record=["features"]).features for part in parts])

    before = surroundings()
    with ThreadPoolExecutor(3) as pool:
        whole, pieces, other = pool.map(features, [1, 1, 2], [[], [4], []])
    assert surroundings() == before
    np.testing.assert_array_equal(whole, pieces)
    assert not np.allclose(whole, other)


def test_a_callers_standalone_device_survives_a_run_and_an_error():
    with private_device("cpp_standalone", 0.00007):
        before = surroundings()
        simulation = BrianSimulation(small_circuit(), [0], 1, "runtime")
        run = simulation.run(INPUTS[:2])
        assert (run.outputs.shape, run.features, run.spike_times) == ((2, 0), None, None)
        with pytest.raises(ValueError, match="record must be one of 'I_in'"):
            simulation.run(INPUTS, record=["w"])
        assert surroundings() == before
        assert len(simulation.fed) == 2


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_raises(engine):
    simulation = BrianSimulation(small_circuit(NOISY), [0], 1, engine)
    simulation.run(INPUTS[:1], record=["features"] if engine != "runtime" else [])
    before, main = surroundings(), threading.main_thread().ident
    timer = threading.Timer(1.5, signal.pthread_kill, [main, signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        simulation.run(np.zeros((3_000_000, 1)), record=["features"] if engine != "runtime" else [])
    assert surroundings() == before and len(simulation.fed) == 1


def test_a_missing_compiler_says_what_to_install(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RuntimeError, match="build-essential"):
        BrianSimulation(small_circuit(), [0], 1, "cpp_standalone").run(INPUTS)
