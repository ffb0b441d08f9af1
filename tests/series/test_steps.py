"""Steps are found, compared and continued, for every kind of row label."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from brian_tdsrc.series import StepError, describe_step, find_step, following_times, same_step


def dates(freq, start="2021-01-01", periods=40, **options):
    """Dates that do not know their frequency, as when they come from a file."""
    return pd.DatetimeIndex(list(pd.date_range(start, periods=periods, freq=freq, **options)))


def santiago(start):
    """Its clocks skip the midnight of 2024-09-08."""
    return dates("D", start).tz_localize("America/Santiago", nonexistent="shift_forward")


REGULAR = {
    "range": (pd.RangeIndex(10, 130, 3, name="t"), "3"),
    "years": (pd.Index(np.arange(1950, 1990)), "1"),
    "small integers": (pd.Index(np.arange(40, dtype=np.uint8) * 4), "4"),
    "nanoseconds as integers": (pd.Index(1_700_000_000 * 10**9 + np.arange(40) * 7), "7"),
    "days": (dates("D"), "1 day"),
    "weeks": (dates("W"), "7 days"),
    "month starts": (dates("MS"), "1 month"),
    "month ends": (dates("ME"), "1 month"),
    "mid-month": (dates("MS") + pd.Timedelta(14, "D"), "1 month"),
    "last working days": (dates("BME"), "1 month"),
    "quarters": (dates("QS"), "3 months"),
    "year ends": (dates("YE"), "12 months"),
    "working days": (dates("B"), "1 business day"),
    "listed holidays": (
        pd.bdate_range("2021", periods=40, freq="C", holidays=["2021-01-18", "2021-02-25"]),
        "1 business day",
    ),
    "hours into summer": (dates("h", "2021-03-26 12:00", tz="Europe/Paris"), "1 h"),
    "hours into winter": (dates("h", "2021-10-30", tz="Europe/Paris"), "1 h"),
    "days across a change": (dates("D", "2021-03-01", tz="Europe/Paris"), "1 day"),
    "days before a change": (dates("D", "2021-02-19", tz="Europe/Paris"), "1 day"),
    "before a skipped midnight": (santiago("2024-08-02"), "1 day"),
    "on a skipped midnight": (santiago("2024-08-04"), "1 day"),
    "after a skipped midnight": (santiago("2024-09-01"), "1 day"),
    "whole seconds": (dates("90s").as_unit("s"), "1.5 min"),
    "date objects": (pd.Index(dates("D").date), "1 day"),
    "ISO text": (dates("MS").strftime("%Y-%m-%d"), "1 month"),
    "periods": (pd.period_range("2021", periods=40, freq="2M"), "2 months"),
    "durations": (pd.timedelta_range("0s", periods=40, freq="20ms"), "20 ms"),
}


@pytest.mark.parametrize(("index", "words"), REGULAR.values(), ids=REGULAR)
def test_a_regular_index_has_its_step_and_is_continued(index, words):
    assert describe_step(find_step(index)) == words
    following = following_times(index[:36], 4)
    assert list(following) == list(index[36:]) and following.name == index.name


@pytest.mark.parametrize("index", [index for index, _ in REGULAR.values()], ids=REGULAR)
def test_a_gap_a_repeat_and_a_reversal_are_found_at_their_row(index):
    rows = np.arange(40)
    cases = [(np.delete(rows, 25), 25, "uneven"), (np.r_[:8, 7:40], 8, "order")]
    for order, row, problem in [*cases, (rows[::-1], 1, "order")]:
        if problem == "uneven" and getattr(index, "freqstr", "") == "C":
            continue  # without its list of holidays, the first holiday is the first gap
        with pytest.raises(StepError) as caught:
            find_step(index[order])
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.row, error.problem) == (row, problem)


@pytest.mark.parametrize("rate", [30, 30_000])
def test_durations_that_are_no_whole_nanoseconds_are_continued(rate):
    index = pd.to_timedelta(np.arange(5000) / rate, unit="s")
    error = following_times(index[:2500], 2500) - index[2500:]
    assert abs(error).max() <= pd.Timedelta(3, "ns")


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_allowed(seed):
    jitter = np.random.default_rng(seed).uniform(-0.15, 0.15, 500)
    assert_allclose(find_step(pd.Index(7 + 0.02 * (np.arange(500) + jitter))), 0.02, rtol=1e-3)


def test_a_small_change_of_rate_is_refused_where_it_happens():
    with pytest.raises(StepError) as caught:
        find_step(pd.Index(np.r_[np.arange(100), 100 + 1.1 * np.arange(100)]))
    assert caught.value.row == 100


@pytest.mark.parametrize("index", [[0, np.nan, 2], [0, np.inf, 2], dates("D").insert(1, pd.NaT)])
def test_a_missing_time_is_named(index):
    with pytest.raises(StepError, match="missing at row 1"):
        find_step(pd.Index(index))


def test_the_expected_step_settles_a_short_index():
    week = dates("D", "2024-01-01", 5)
    assert following_times(week, 1)[0].day == 6
    assert following_times(week, 1, pd.offsets.BDay())[0].day == 8
    assert following_times(week[:1], 1) is None
    assert following_times(week[:1], 1, pd.Timedelta(2, "h"))[0].hour == 2


def test_four_days_follow_a_daily_range_into_a_skipped_midnight():
    index = pd.date_range(end="2024-09-06", periods=30, tz="America/Santiago")
    following = following_times(index, 4)
    assert (list(following.day), list(following.hour)) == ([7, 8, 9, 10], [0, 1, 0, 0])


@pytest.mark.parametrize(
    "freq", ["QS-FEB", "2W-TUE", "bh", "SMS", "WOM-2FRI", pd.DateOffset(months=1)], ids=str
)
def test_any_stated_frequency_is_continued(freq):
    index = pd.date_range("2021-01-04", periods=40, freq=freq)
    assert list(following_times(index[:30], 10)) == list(index[30:])
    assert same_step(find_step(index[:30]), find_step(index))


def test_which_steps_are_the_same():
    months = [dates("MS"), dates("ME"), pd.period_range("2021", periods=3, freq="M")]
    assert all(same_step(find_step(index), pd.offsets.MonthBegin()) for index in months)
    assert same_step(find_step(dates("D")), pd.Timedelta(24, "h"))
    assert not same_step(find_step(dates("D")), find_step(dates("B")))
    assert not same_step(1 / 1024, 1 / 1000)
