from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brian_tdsrc.time_grid import grid_position


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    start=st.fractions(-4000, 4000, max_denominator=1000),
    step=st.sampled_from([Fraction(1, 500), Fraction(1, 50), Fraction(1, 30), Fraction(7, 10)]),
    row=st.integers(0, 2000),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_rows_agree_with_exact_arithmetic(start, step, row, dtype):
    times = np.array([float(start + k * step) for k in (row, row + Fraction(1, 2))], dtype)
    position = grid_position(times, float(step), dtype(float(start)))
    assert position[0] == row and row < position[1] < row + 1


def test_a_unix_time_keeps_what_precision_it_has():
    times = 1_700_000_000.25 + np.array([0.001, 0.00199, 0.007])
    assert np.floor(grid_position(times, 0.001, 1_700_000_000.25)).tolist() == [1, 1, 7]


def test_large_whole_numbers_are_exact():
    start = 1_700_000_000_000_000_001
    assert grid_position([start + 3, start + 20], 10, start).tolist() == [0.3, 2]


@pytest.mark.parametrize("start", [0.0, 3000.0])
def test_a_time_just_before_a_grid_point_stays_before_it(start):
    assert np.floor(grid_position(start + 0.02 - 1e-7, 0.02, start)) == 0
