import numpy as np
import pytest
from brian2 import ms, nS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from brian_tdsrc.spiking.tuning import draw_tuning
from brian_tdsrc.spiking.wiring import draw_delays, draw_weights, given_weights


def rng():
    return np.random.default_rng(0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(n=st.integers(1, 60), connectivity=st.floats(0, 1), share=st.floats(0, 1))
def test_dales_law_with_no_loops_or_doubles(n, connectivity, share):
    weights = draw_weights(n, connectivity, share, 0.5, 4.0, rng())
    dense, n_excitatory = weights.toarray(), round(share * n)
    (degree,) = set(np.count_nonzero(dense, axis=1))
    assert weights.nnz == n * degree and not dense.diagonal().any()
    assert abs(degree - connectivity * (n - 1)) <= 1
    assert (degree > 0) == (connectivity > 0 and n > 1)
    assert_allclose(dense[:n_excitatory].sum(axis=1), 0.5 * (degree > 0))
    assert_allclose(dense[n_excitatory:].sum(axis=1), -2.0 * (degree > 0))
    assert (dense[:n_excitatory] >= 0).all() and (dense[n_excitatory:] <= 0).all()


def test_every_cell_is_as_likely_a_target():
    received = np.bincount(draw_weights(600, 0.2, 1, 1, 1, rng()).indices)
    assert len(received) == 600
    assert received.std() == pytest.approx(np.sqrt(599 * 0.2 * 0.8), rel=0.15)


def test_own_weights_are_copied_and_their_doubles_summed():
    given = sparse.csr_array(([1.0, 2.0, 0.0], [1, 1, 0], [0, 2, 3]), (2, 2))
    weights = given_weights(given, 2)
    assert weights.nnz == 1 and weights[0, 1] == 3 and given.nnz == 3
    assert_allclose(given_weights(weights.toarray() * 1e3 * nS, 2).data, 3000)


def test_delays_follow_their_synapses():
    weights = given_weights(np.array([[0, 1, 1], [0, 0, 0], [1, 0, 0]]) * nS, 3)
    matrix = np.arange(9).reshape(3, 3) * ms
    assert draw_delays(matrix, weights, 0.5 * ms, rng()).tolist() == [2, 4, 12]
    assert draw_delays(0.3 * ms, weights, 0.1 * ms, rng()).tolist() == [3]
    many = draw_weights(30, 0.5, 1, 1, 1, rng())
    assert set(draw_delays((1 * ms, 3 * ms), many, 0.5 * ms, rng())) == {2, 3, 4, 5, 6}


def test_even_tuning():
    weights, bias = draw_tuning(3, 10, "even", 1.0, 200, 50, 100, rng())
    assert_allclose(np.linalg.norm(weights, axis=0), 200)
    assert_allclose(np.sort(bias), np.arange(-40, 150, 20), atol=1e-12)
    assert (np.diff(bias) < 0).any()  # or the inhibitory cells would all be the busiest


@pytest.mark.parametrize(("fraction", "n_driven"), [(1e-9, 1), (0.3, 300), (1, 1000)])
def test_uniform_tuning_of_a_share_of_the_cells(fraction, n_driven):
    weights, bias = draw_tuning(2, 1000, "uniform", fraction, 200, 50, 100, rng())
    assert_array_equal(np.count_nonzero(weights, axis=1), n_driven)
    assert abs(weights).max() <= 200
    assert_allclose([bias.min(), bias.max()], [-50, 150], atol=2)


def test_a_delay_halfway_between_steps_goes_to_the_even_one_at_any_dt():
    weights = sparse.csr_array(np.ones((2, 2)))
    for dt in (0.1, 0.3, 0.5):
        delays = np.round((np.arange(8) + 0.5) * dt, 2) * ms
        steps = [draw_delays(delay, weights, dt * ms, rng()).item() for delay in delays]
        assert steps == [0, 2, 2, 4, 4, 6, 6, 8]
