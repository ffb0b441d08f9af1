"""State, pieces, threads and compilation on the fused engine."""

import pickle
import signal
import threading
from dataclasses import replace

import numba
import numpy as np
import pytest
from brian2 import ms, nS, pA
from brian_support import lif_that_only_brian_runs, random_readout
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from brian_tdsrc import ESN, NeuronModel, SpikingReservoir
from brian_tdsrc.engines.fused import compiler, functions, simulation
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.engines.statements.program import NotFusable
from brian_tdsrc.readout.predictor import Predictor

INPUTS = np.random.default_rng(0).normal(size=(100, 1))
WINDOW, READOUT = np.array([0, 3]), Predictor(random_readout(9, n_inputs=2))
LOOP = Feedback(15, np.array([-1.0]), np.array([1.0]))
RESERVOIRS = [
    SpikingReservoir(9, synaptic_delay=7 * ms, sample_duration=5.5 * ms, coupling=3 * nS),
    ESN(9, noise_std=0.1),
]
RESERVOIRS = [each.set_params(random_state=0).fit(np.zeros((1, 2))) for each in RESERVOIRS]
for_each_kind = pytest.mark.parametrize("reservoir", RESERVOIRS, ids=["spiking", "noisy esn"])


@for_each_kind
@settings(derandomize=True, deadline=None, max_examples=20)
@given(cuts=st.lists(st.integers(0, 100), max_size=5).map(sorted))
def test_any_pieces_equal_the_whole(reservoir, cuts):
    whole = reservoir.start(WINDOW, 3).run(INPUTS, READOUT, LOOP)
    fed = reservoir.start(WINDOW, 3)
    outputs = [fed.run(piece, READOUT).outputs for piece in np.split(INPUTS, cuts)]
    assert_array_equal(np.vstack(outputs), whole.outputs)
    assert_allclose(fed.run(INPUTS[:0], READOUT, LOOP).forecast, whole.forecast, atol=1e-12)


@for_each_kind
def test_the_engines_own_pieces_change_nothing(reservoir, monkeypatch):
    record = ["features"] if isinstance(reservoir, ESN) else ["features", "spikes", "s"]
    whole = reservoir.start(WINDOW, 3).run(INPUTS, READOUT, LOOP, record)
    monkeypatch.setattr(simulation, "_WORK_IN_A_PIECE", 2000)
    np.testing.assert_equal(
        vars(reservoir.start(WINDOW, 3).run(INPUTS, READOUT, LOOP, record)), vars(whole)
    )


@for_each_kind
def test_copies_and_pickles_agree_with_spikes_in_flight(reservoir):
    original = reservoir.start(WINDOW, 3)
    original.run(INPUTS[:40])
    assert isinstance(reservoir, ESN) or original.get_state()["arriving"]["0.s 1"].any()
    twins = [original.copy(), original.copy(), pickle.loads(pickle.dumps(original))]
    expected = original.run(INPUTS[40:], READOUT).outputs
    for twin in twins:
        assert_array_equal(twin.run(INPUTS[40:], READOUT).outputs, expected)


@for_each_kind
def test_feedback_is_clipped_but_reported_as_it_was(reservoir):
    narrow = Feedback(5, np.array([7.0]), np.array([8.0]))
    closed = reservoir.start(WINDOW, 3).run(INPUTS, READOUT, narrow)
    fed = reservoir.start(WINDOW, 3).run(np.vstack([INPUTS, np.full((4, 1), 7.0)]), READOUT)
    assert_allclose(closed.forecast, fed.outputs[-5:])
    assert (closed.forecast < 7).all()


def test_a_run_records_only_what_is_asked_for():
    run = RESERVOIRS[0].start(WINDOW).run(INPUTS, record=["features"])
    assert run.features.shape == (100, 9)
    assert run.spike_times is None and not run.variables


@for_each_kind
def test_the_gil_is_released(reservoir, monkeypatch):
    """Another thread sees the input ring change in the middle of one call to the kernel."""
    monkeypatch.setattr(simulation, "_WORK_IN_A_PIECE", 10**15)
    monkeypatch.setattr(simulation, "VALUES_IN_A_PIECE", 10**15)
    ramp, running, seen = np.linspace(0, 1, 300_000)[:, None], reservoir.start(WINDOW), set()
    worker = threading.Thread(target=running.run, args=[ramp])
    worker.start()
    while worker.is_alive():
        seen.add(running.state["inputs"][0, 0])
    assert any(0.01 < value < 0.99 for value in seen)


@for_each_kind
def test_ctrl_c_is_seen_early_in_a_long_run(reservoir, monkeypatch):
    reservoir.start(WINDOW).run(INPUTS)
    stops = []

    def interrupt(loop, start, stop, *_):
        stops.append(stop)
        signal.raise_signal(signal.SIGINT)

    for module in compiler._loaded.values():
        monkeypatch.setattr(module, "advance", interrupt, raising=False)
    with pytest.raises(KeyboardInterrupt):
        reservoir.start(WINDOW, 3).run(INPUTS, READOUT, replace(LOOP, n_samples=10**7))
    assert len(stops) == 1 and stops[0] < 10**6


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    n_neurons=st.integers(20, 150),
    n_samples=st.integers(1, 5),
    n_channels=st.integers(1, 3),
    adaptation=st.floats(0, 50),
    options=st.fixed_dictionaries(
        {
            "random_state": st.integers(0, 99),
            "connectivity": st.floats(0.2, 1),
            "excitatory_fraction": st.floats(0, 1),
            "inhibition": st.integers(1, 9),
            "coupling": st.integers(1, 99).map(lambda x: x / 97 * nS),
            "filter_stages": st.integers(1, 8),
            "dt": st.sampled_from([0.1, 0.5]).map(lambda x: x * ms),
        }
    ),
)
def test_new_values_compile_nothing(n_neurons, n_samples, n_channels, adaptation, options):
    SpikingReservoir.paper(80).fit_transform(INPUTS)
    RESERVOIRS[1].start(WINDOW).run(INPUTS)
    kernels, inputs = set(compiler._loaded), np.ones((n_samples, n_channels))
    neuron = NeuronModel(parameters={"d": adaptation * pA})
    for reservoir in [SpikingReservoir.paper(n_neurons, neuron=neuron, **options), ESN(n_neurons)]:
        reservoir.fit(inputs).start().run(inputs)
    assert set(compiler._loaded) == kernels


@pytest.mark.slow
def test_a_new_refractory_period_compiles_nothing():
    first, second = (
        SpikingReservoir(
            8, neuron=replace(NeuronModel.lif(), refractory=period), random_state=0
        ).fit(INPUTS)
        for period in (2 * ms, 20 * ms)
    )
    assert first.start().machine.key == second.start().machine.key
    assert second.transform(np.full(5, 3.0)).max() < 51 < first.transform(np.full(5, 3.0)).max()


def test_what_only_brian_can_run_is_named():
    neuron = lif_that_only_brian_runs()
    with pytest.raises(NotFusable, match=r"same\(\).*engine='runtime'"):
        SpikingReservoir(3, neuron=neuron).fit_transform(INPUTS)
    on_brian = SpikingReservoir(3, neuron=neuron, engine="runtime").fit(INPUTS)
    assert on_brian.fastest().engine == "runtime"


def test_the_vectorised_functions_are_accurate():
    both = numba.njit(lambda x: (functions.exp(x), functions.tanh(x)))
    points = np.concatenate([np.linspace(-700, 700, 2001), np.linspace(-3, 3, 2001)])
    exp, tanh = np.array([both(x) for x in points]).T
    assert_allclose(exp, np.exp(points), rtol=7e-16)
    assert_allclose(tanh, np.tanh(points), rtol=0, atol=5e-16)
    assert (both(np.inf)[1], both(-np.inf)[1]) == (1, -1)
    assert np.isnan(both(np.nan)).all()
    both = numba.njit(lambda x, y: (functions.exprel(x), functions.log(y)))
    exprel, log = np.array([both(x, y) for x, y in zip(points, np.exp(points), strict=True)]).T
    assert_allclose(exprel, special.exprel(points), rtol=3e-15)
    assert_allclose(log, points, rtol=5e-16, atol=5e-16)
