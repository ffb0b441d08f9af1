import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc.pipeline import preprocessing as module
from brian_tdsrc.pipeline.preprocessing import Preprocessing

TRAINING = np.random.default_rng(0).normal(size=(100, 3)) * [1, 50, 0] + [0, -7, 1013]
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@st.composite
def wild_series(draw):
    """Rows like those of training, with spikes, runs of them and shifts of level."""
    series = TRAINING[:40].copy()
    lengths, sizes = st.sampled_from([1, 2, 3, 4, 40]), st.sampled_from([-90, -9, 4, 11, 30, 700])
    events = st.tuples(st.integers(0, 39), lengths, st.integers(0, 2), sizes)
    for start, length, channel, size in draw(st.lists(events, max_size=6)):
        series[start : start + length, channel] += size * [1, 50, 1][channel]
    return series


def one_channel_by_hand(fitted, channel, samples):
    mean, scale = fitted.scaler.mean_[channel], fitted.scaler.scale_[channel]
    low, high = fitted.trained_range[:, channel]
    patience = 1 if fitted.difference else 3
    level = previous = samples[0] if fitted.difference else mean
    rows, n_held = [], 0

    def scaled(value, before):
        return ((value - before if fitted.difference else value) - mean) / scale

    for sample in samples:
        value, width = scaled(sample, level), high - low
        if not fitted.hold_outliers or not width or low - width <= value <= high + width:
            level, n_held = sample, 0
        elif n_held < patience:
            value, n_held = scaled(level, level), n_held + 1
        else:
            value, level, n_held = scaled(sample, previous), sample, 0
        low, high, previous = min(low, value), max(high, value), sample
        rows.append((value, level))
    return rows


@seeded
@given(wild_series(), st.booleans(), st.booleans())
def test_it_equals_a_plain_loop(series, difference, hold_outliers):
    fitted = Preprocessing.of([TRAINING], difference, hold_outliers)
    scaled, levels = np.array([one_channel_by_hand(fitted, k, x) for k, x in enumerate(series.T)]).T
    untouched, prepared = series.copy(), fitted.apply(series)
    assert_allclose(prepared.scaled, scaled, rtol=0, atol=1e-12)
    assert_array_equal(prepared.levels, levels)
    assert_array_equal(series, untouched)


@seeded
@given(wild_series(), st.booleans(), st.booleans(), st.sets(st.integers(1, 39), min_size=1))
def test_any_pieces_equal_the_whole(series, difference, hold_outliers, cuts):
    fitted = Preprocessing.of([TRAINING], difference, hold_outliers)
    whole, state, rows = fitted.apply(series), fitted.at_rest(), []
    for piece in np.split(series, sorted(cuts)):
        if len(piece) == 1:
            scaled, _, state = fitted.apply_one(piece[0], state)
        else:
            scaled, _, state = fitted.apply(piece, state)
        rows.append(scaled)
    assert_array_equal(np.vstack(rows), whole.scaled)
    np.testing.assert_equal(state, whole.state)


@pytest.mark.parametrize("difference", [False, True])
def test_its_own_blocks_change_nothing(monkeypatch, difference):
    fitted, series = Preprocessing.of([TRAINING], difference, True), TRAINING.copy()
    series[[6, 7, 20], 0], series[49:, 1] = 99, series[49:, 1] + 9e3
    whole = fitted.apply(series)
    monkeypatch.setattr(module, "_BLOCK", 7)
    np.testing.assert_equal(fitted.apply(series), whole)


def test_a_spike_is_held_back_and_a_shift_is_followed():
    wave = np.sin(np.arange(100.0))[:, None]
    series = wave + np.where(np.arange(100) < 50, 0, 20)[:, None]
    series[10] = 30
    levels = Preprocessing.of([wave], hold_outliers=True).apply(series).levels
    assert np.flatnonzero(levels != series).tolist() == [10, 50, 51, 52]
    assert levels[10] == series[9] and (levels[50:53] == series[49]).all()


def test_an_outlier_in_training_sets_neither_the_scale_nor_the_range():
    spoilt = TRAINING.copy()
    spoilt[30, 0] = 1e9
    clean, fitted = (Preprocessing.of([x], hold_outliers=True) for x in (TRAINING, spoilt))
    assert_allclose(fitted.scaler.scale_, clean.scaler.scale_, rtol=0.02)
    assert_allclose(fitted.trained_range, clean.trained_range, rtol=0.03)
    assert fitted.varies.tolist() == [True, True, False]
