import tracemalloc

import numpy as np
import pytest
from brian2 import ms, nS, pA, um
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from brian_tdsrc import SpikingReservoir
from brian_tdsrc.spiking.tuning import draw_tuning
from brian_tdsrc.spiking.wiring import draw_delays

KINDS = ["E->E", "E->I", "I->E", "I->I"]


def fitted(n, **arguments):
    return SpikingReservoir(n, **{"random_state": 0} | arguments).fit([0.0])


def draw_weights(n, connectivity, share, coupling, inhibition):
    kinds = {"excitatory_fraction": share, "inhibition": inhibition}
    return fitted(n, connectivity=connectivity, coupling=coupling * nS, **kinds).weights_


def given_weights(weights, n):
    return fitted(n, weights=weights).weights_


def rng():
    return np.random.default_rng(0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(n=st.integers(1, 60), connectivity=st.floats(0, 1), share=st.floats(0, 1))
def test_dales_law_with_no_loops_or_doubles(n, connectivity, share):
    weights = draw_weights(n, connectivity, share, 0.5, 4.0)
    dense, n_excitatory = weights.toarray(), round(share * n)
    (degree,) = set(np.count_nonzero(dense, axis=1))
    assert weights.nnz == n * degree and not dense.diagonal().any()
    assert abs(degree - connectivity * (n - 1)) <= 1
    assert (degree > 0) == (connectivity > 0 and n > 1)
    assert_allclose(dense[:n_excitatory].sum(axis=1), 0.5 * (degree > 0))
    assert_allclose(dense[n_excitatory:].sum(axis=1), -2.0 * (degree > 0))
    assert (dense[:n_excitatory] >= 0).all() and (dense[n_excitatory:] <= 0).all()


def test_every_cell_is_as_likely_a_target():
    received = np.bincount(draw_weights(600, 0.2, 1, 1, 1).indices)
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
    many = draw_weights(30, 0.5, 1, 1, 1)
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


def by_kind(*values):
    return dict(zip(KINDS, values, strict=True))


def test_a_seed_draws_what_it_drew_in_release_0_1():
    reservoir = fitted(30, synaptic_delay=(1 * ms, 9 * ms), random_state=7)
    assert reservoir.weights_.indices[:6].tolist() == [6, 9, 23, 2, 18, 23]
    assert reservoir.delay_steps_[:6].tolist() == [12, 10, 3, 13, 12, 3]
    assert np.sign(reservoir.input_weights_[0, :6]).tolist() == [1, 1, -1, -1, -1, 1]
    assert np.argsort(reservoir.bias_)[:6].tolist() == [21, 6, 4, 29, 16, 12]


def test_the_chance_of_a_connection_follows_the_distance_and_the_kinds():
    peaks = np.array([[0.3, 0.9], [0.6, 0.1]])
    reservoir = fitted(
        1000,
        positions=(10, 10, 10),
        length_scale=2,
        connectivity=by_kind(*peaks.ravel()),
        excitatory_fraction=0.5,
    )
    places, kind = reservoir.positions_, (np.arange(1000) >= 500).astype(int)
    assert len(np.unique(places, axis=0)) == 1000 and places.max() == 9
    assert_allclose(places[:500].mean(axis=0), 4.5, atol=0.4)  # the kinds are mixed
    squares = ((places[:, None] - places) ** 2).sum(axis=2)
    connected = reservoir.weights_.toarray() != 0
    assert not connected.diagonal().any()
    for pre, post in np.ndindex(2, 2):
        for low, high in [(1, 1), (2, 4), (5, 12), (13, 300)]:
            pairs = np.outer(kind == pre, kind == post) & (squares >= low) & (squares <= high)
            expected = peaks[pre, post] * np.exp(-squares[pairs] / 4).sum()
            assert abs(connected[pairs].sum() - expected) < 4 * np.sqrt(expected)
    assert_allclose(reservoir.weights_.max() * connected.sum() / 1000, 0.05)


def test_positions_can_have_units():
    line = np.random.default_rng(0).uniform(0, 500, 60)
    plain = fitted(60, positions=line, length_scale=40, connectivity=1)
    in_metres = fitted(60, positions=line * um, length_scale=40 * um, connectivity=1)
    assert plain.weights_.nnz and (plain.weights_ != in_metres.weights_).nnz == 0
    assert_allclose(in_metres.positions_[:, 0], line * 1e-6)


def test_local_wiring_makes_no_square_matrix():
    tracemalloc.start()
    reservoir = fitted(10_000, positions=(100, 100), length_scale=1.5, connectivity=0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000**2 / 10
    assert reservoir.weights_.nnz / 10_000 == pytest.approx(0.5 * (np.pi * 1.5**2 - 1), rel=0.05)


def test_weights_and_delays_by_kind():
    reservoir = fitted(
        40,
        connectivity=0.5,
        excitatory_fraction=0.5,
        weights=by_kind(3 * nS, (1 * nS, 2 * nS), "-(i + j/100) * nS", 0 * nS),
        synaptic_delay=by_kind(1 * ms, 2 * ms, (3 * ms, 4 * ms), 5 * ms),
    )
    wiring, delays = reservoir.weights_.tocoo(), reservoir.delay_steps_
    ee, ei, ie, ii = (2 * (wiring.row >= 20) + (wiring.col >= 20) == k for k in range(4))
    assert_allclose(wiring.data[ee], 3)
    assert_allclose(np.percentile(wiring.data[ei], [0, 50, 100]), [1, 1.5, 2], atol=0.1)
    assert_allclose(wiring.data[ie], -(wiring.row + wiring.col / 100)[ie])
    assert not ii.any()
    assert [set(delays[kind]) for kind in (ee, ei, ie)] == [{2}, {4}, {6, 7, 8}]


def test_with_your_own_weights_a_cell_is_of_the_kind_of_its_sign():
    weights = np.array([[0, -1, -1], [1, 0, 1], [1, 0, 0]]) * nS
    reservoir = fitted(3, weights=weights, synaptic_delay=by_kind(*[1, 2, 3, 4] * ms))
    assert reservoir.delay_steps_.tolist() == [6, 6, 4, 2, 4]


def test_your_own_bias_and_input_weights_are_used_as_they_are():
    bias, weights = np.array([1.0, 2, 3]), np.array([[4.0, 5, 6], [7, 8, 9]])
    reservoir = SpikingReservoir(3, bias=bias * 100 * pA, input_weights=weights * pA)
    currents = reservoir.fit([[0, 0]]).simulate([[1, -2]], "I_in").variables["I_in"]
    assert_allclose(currents[0] * 1e12, 100 * bias + weights[0] - 2 * weights[1])
    drawn = fitted(3)
    assert_array_equal(fitted(3, bias=bias * pA).input_weights_, drawn.input_weights_)
    assert_array_equal(fitted(3, input_weights=bias * pA).bias_, drawn.bias_)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positions": (3, 3), "length_scale": 1}, "grid of 9 cells, but n_neurons is 6"),
        ({"positions": (2, 3)}, "give length_scale"),
        ({"positions": (2, 3), "length_scale": 0}, "length_scale must be above 0"),
        ({"positions": (2, 3), "length_scale": 1 * um}, "length_scale must be plain"),
        ({"positions": np.arange(6) * um, "length_scale": 1}, "length_scale needs Brian units"),
        ({"positions": np.zeros((5, 2)), "length_scale": 1}, r"shape \(6, n_dimensions\)"),
        ({"positions": [np.nan] * 6, "length_scale": 1}, "finite coordinates"),
        ({"length_scale": 1}, "need positions"),
        ({"connectivity": by_kind(1, 1, 1, 1)}, "need positions"),
        ({"positions": (6,), "length_scale": 1, "connectivity": {"EE": 1}}, "exactly the keys"),
        ({"weights": by_kind(1, 1, 1, 1)}, "weights needs Brian units"),
        ({"weights": by_kind(nS, nS, pA, nS)}, "same units for each kind"),
        ({"weights": by_kind(nS, nS, nS, "rnd()")}, "weights is 'rnd"),
        ({"synaptic_delay": by_kind(ms, ms, ms, -ms)}, "not negative"),
        ({"bias": [1, 2] * pA}, "bias has shape"),
        ({"input_weights": np.ones((2, 6)) * pA}, r"must be \(1, 6\)"),
        ({"input_weights": np.ones(6)}, "input_weights needs Brian units"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(6, **arguments)
