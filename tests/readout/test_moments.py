import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc.readout import gram
from brian_tdsrc.readout.moments import Moments
from brian_tdsrc.readout.stack import stack


def design(features, targets, inputs, delays, powers):
    return np.hstack([stack(np.hstack([features**p for p in powers]), delays), inputs, targets])


def random_trial(rng, length, n_features=3):
    return tuple(rng.normal(1, 1, size=(length, width)) for width in (n_features, 2, 1))


def assert_describes(moments, rows, tolerance=1e-12):
    centred = rows - rows.mean(axis=0)
    scatter = centred.T @ centred
    assert moments.n_samples == len(rows)
    assert_allclose(moments.mean, rows.mean(axis=0), atol=1e-12)
    assert_allclose(moments.scatter, scatter, rtol=0, atol=tolerance * (1 + scatter.max()))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    delays=st.sets(st.integers(0, 9), min_size=1, max_size=5).map(sorted),
    powers=st.sets(st.integers(1, 3), min_size=1).map(sorted),
    trials=st.lists(
        st.lists(st.tuples(st.integers(0, 60), st.integers(0, 14)), max_size=3), max_size=3
    ),
    blockwise=st.booleans(),
    block_rows=st.sampled_from([7, 50, 4096]),
)
def test_any_chunking_matches_the_stacked_matrix(delays, powers, trials, blockwise, block_rows):
    rng, moments, rows = np.random.default_rng(0), Moments(delays, powers), []
    with (
        mock.patch.object(gram, "SMALL_BLOCK", 0 if blockwise else np.inf),
        mock.patch.object(Moments, "_block_rows", lambda _: block_rows),
    ):
        for chunks in [*trials, [(20, 3)]]:
            trial, start = random_trial(rng, sum(length for length, _ in chunks)), 0
            stacked = design(*trial, delays, powers)
            moments.new_trial()
            for length, skip in chunks:
                moments.add(*(part[start : start + length] for part in trial), skip=skip)
                rows.append(stacked[start + skip : start + length])
                start += length
        assert_describes(moments, np.vstack(rows))


def test_a_large_mean_does_not_swamp_a_small_spread():
    features, targets, inputs = random_trial(np.random.default_rng(0), 20_000, n_features=12)
    features += 1e8
    moments = Moments([0, 1, 2], [1])
    moments.add(features, targets, inputs, skip=2)
    rows = design(features - 1e8, targets, inputs, [0, 1, 2], [1])[2:]
    assert_allclose(moments.scatter / len(rows), np.cov(rows.T, bias=True), atol=1e-9)


def test_merged_moments_continue_the_later_trial():
    trial = random_trial(np.random.default_rng(0), 90)
    early, late = Moments([0, 1, 3, 6], [1, 2, 3]), Moments([0, 1, 3, 6], [1, 2, 3])
    early.add(*(part[:40] for part in trial))
    late.add(*(part[:70] for part in trial), skip=40)
    both, whole = early.merged(late), design(*trial, [0, 1, 3, 6], [1, 2, 3])
    both.add(*(part[70:] for part in trial))
    assert_describes(both, whole)
    assert_describes(early, whole[:40])
    assert_describes(late, whole[40:70])


def test_copies_and_the_callers_buffers_are_independent():
    trial = random_trial(np.random.default_rng(0), 20)
    rows, moments = design(*trial, [0, 1], [1]), Moments([0, 1], [1])
    moments.add(*trial)
    assert_array_equal(moments.history, trial[0][-1:])
    moments.copy().add(*trial)
    for part in trial:
        part[:] = 0
    assert_describes(moments, rows)


def test_mismatches_are_refused_and_change_nothing():
    trial = random_trial(np.random.default_rng(0), 20)
    moments, other = Moments([0, 1], [1]), Moments([0, 2], [1])
    moments.add(*trial)
    other.add(*trial)
    with pytest.raises(ValueError, match="cannot be merged"):
        moments.merged(other)
    with pytest.raises(ValueError, match="inputs"):
        moments.add(*trial[:2])
    with pytest.raises(ValueError, match="limit"):
        Moments(range(1000), [1]).add(np.ones((1, 1000)), [1.0])
    assert_describes(moments, design(*trial, [0, 1], [1]))


def test_memory_does_not_grow_with_the_samples():
    trial = random_trial(np.random.default_rng(0), 5000, n_features=40)

    def peak(n_chunks):
        tracemalloc.start()
        moments = Moments(range(5), [1])
        for _ in range(n_chunks):
            moments.add(*trial)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(40) < 1.1 * peak(8)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    counts=st.lists(st.integers(0, 3), min_size=20, max_size=20),
    cuts=st.sets(st.integers(1, 29), max_size=5),
    skip=st.integers(0, 8),
)
def test_whole_weights_equal_repeated_rows(counts, cuts, skip):
    counts, moments = np.array([*counts, *[1] * 10]), Moments([0, 1, 5], [1, 2])
    trial = random_trial(np.random.default_rng(0), 30)
    trial[1][counts == 0] = 1e200
    for rows in np.split(np.arange(30), sorted(cuts)):
        parts = (part[rows] for part in trial)
        moments.add(*parts, skip=max(skip - rows[0], 0), weights=counts[rows])
    assert_describes(moments, design(*trial, [0, 1, 5], [1, 2])[skip:].repeat(counts[skip:], 0))
