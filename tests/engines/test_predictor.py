"""A readout with a linear part and ranges, on every engine, and the state of a simulation."""

from dataclasses import replace

import numpy as np
import pytest
from brian2 import ms, nS, pA
from brian_support import random_readout
from numpy.testing import assert_allclose, assert_array_equal
from reference import Cells, Units, run_loop

from brian_tdsrc import ESN, SpikingReservoir
from brian_tdsrc.engines.simulation import Feedback
from brian_tdsrc.readout.predictor import UNLIMITED, Predictor
from brian_tdsrc.readout.weights import ReadoutWeights

RNG = np.random.default_rng(0)
INPUTS, WINDOW = RNG.normal(size=(14, 2)), np.array([0, 2])
LIMITS = np.array([[-0.9, -0.4], [0.2, 1.1]])
LINEAR = ReadoutWeights.from_matrix(
    RNG.normal(size=(10, 2)) / 3, np.array([0.3, -0.2]), np.arange(5), np.array([1]), 2
)
WHOLE = Predictor(
    random_readout(10, 2, n_inputs=4),
    LINEAR,
    input_range=np.array([[-0.5, -UNLIMITED], [0.8, 0.3]]),
    correction_range=np.array([[-0.3, -0.2], [0.4, UNLIMITED]]),
)
PREDICTORS = {
    "whole": WHOLE,
    "one lag": Predictor(
        random_readout(10, 2),
        replace(LINEAR, delays=np.arange(1), coefficients=LINEAR.coefficients[:1]),
    ),
    "a dead channel": Predictor(WHOLE.readout, input_range=np.array([[-UNLIMITED, 0], [1, 0]])),
}
CPP = pytest.param("cpp_standalone", marks=pytest.mark.slow)


def drawn(engine):
    """A reservoir, and the same one in plain NumPy."""
    if engine == "esn":
        esn = ESN(10, random_state=0).fit(np.zeros((1, 4)))
        return esn, Units(esn)
    options = {"coupling": 4 * nS, "input_scale": 200 * pA, "synaptic_delay": 3 * ms}
    cells = SpikingReservoir(10, sample_duration=10 * ms, engine=engine, random_state=0, **options)
    return cells.fit(np.zeros((1, 4))), Cells(cells, interpolated=True)


@pytest.mark.parametrize("engine", ["esn", "fused", "runtime", CPP])
@pytest.mark.parametrize("predictor", PREDICTORS.values(), ids=PREDICTORS)
def test_open_and_closed_loop_equal_a_plain_loop(engine, predictor):
    reservoir, by_hand = drawn(engine)
    expected = run_loop(by_hand, predictor, WINDOW, INPUTS, 8, LIMITS)
    simulation = reservoir.start(WINDOW, predictor.memory)
    first = simulation.run(INPUTS[:3], predictor)
    second = simulation.run(INPUTS[3:], predictor, Feedback(8, *LIMITS))
    assert_allclose(np.vstack([first.outputs, second.outputs]), expected[:14], rtol=0, atol=1e-9)
    assert_allclose(second.forecast, expected[13:-1], rtol=0, atol=1e-9)


@pytest.mark.parametrize("engine", ["esn", "fused"])
@pytest.mark.parametrize("part", ["linear", "input_range", "correction_range"])
def test_every_part_of_that_predictor_matters(engine, part):
    whole, without = (
        run_loop(drawn(engine)[1], predictor, WINDOW, INPUTS)
        for predictor in (WHOLE, replace(WHOLE, **{part: None}))
    )
    assert np.abs(whole - without).max() > 0.05


@pytest.mark.parametrize("engine", ["esn", "fused", "runtime"])
def test_a_state_carries_a_run_over_to_a_new_simulation(engine):
    reservoir, by_hand = drawn(engine)
    expected = run_loop(by_hand, WHOLE, WINDOW, INPUTS)
    first, second = (reservoir.start(WINDOW, WHOLE.memory) for _ in range(2))
    features = first.run(INPUTS[:8], WHOLE, record=["features"]).features
    state = first.get_state()
    assert_allclose(first.step(INPUTS[8], WHOLE), expected[8], atol=1e-9)
    second.set_state(state)
    recent_inputs, recent_features = second.recent(WHOLE)
    assert_array_equal(recent_inputs[-5:], INPUTS[3:8])
    assert_allclose(recent_features[-5:], features[3:], atol=1e-9)
    assert_allclose(second.run(INPUTS[8:], WHOLE).outputs, expected[8:], rtol=0, atol=1e-9)


@pytest.mark.parametrize("engine", ["esn", "fused", "runtime"])
def test_what_came_before_the_start_is_zero(engine):
    simulation = drawn(engine)[0].start(WINDOW, 5)
    assert [rows.shape for rows in simulation.recent()] == [(5, 2), (5, 10)]
    simulation.run(INPUTS[:2])
    inputs, features = simulation.recent()
    assert_array_equal(inputs, np.vstack([np.zeros((3, 2)), INPUTS[:2]]))
    assert not features[:3].any() and features[-1].any()


def test_a_state_carries_the_noise():
    noisy = ESN(10, noise_std=0.1, random_state=0).fit(np.zeros((1, 4)))
    first, second = noisy.start(WINDOW, 5), noisy.start(WINDOW, 5).copy(noise_seed=7)
    first.run(INPUTS)
    second.set_state(first.get_state())
    assert_array_equal(second.run(INPUTS, WHOLE).outputs, first.run(INPUTS, WHOLE).outputs)


@pytest.mark.parametrize("engine", ["esn", "fused", "runtime"])
def test_a_state_of_other_channels_is_refused(engine):
    reservoir = drawn(engine)[0]
    with pytest.raises(ValueError, match="shape"):
        reservoir.start(WINDOW).set_state(reservoir.start().get_state())


def test_parts_that_do_not_fit_never_reach_compiled_code():
    simulation = drawn("fused")[0].start(WINDOW, 5)
    for change in [
        {"readout": random_readout(9, 2)},
        {"linear": random_readout(2, 2)},
        {"input_range": np.zeros((2, 1))},
        {"correction_range": np.zeros((2, 3))},
    ]:
        with pytest.raises(ValueError, match="do not fit"):
            simulation.run(INPUTS, replace(WHOLE, **change))
