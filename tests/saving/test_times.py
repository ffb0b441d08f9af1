"""A loaded model labels its forecast as the saved one did."""

import datetime

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from pandas.testing import assert_frame_equal
from reference import waves

from brian_tdsrc import baselines, load, save

N = 30
HOLIDAYS = pd.offsets.CustomBusinessDay(weekmask="Mon Tue Sat", holidays=["2021-03-15"])
INDEXES = {
    "range": pd.RangeIndex(5, 5 + 3 * N, 3, name="t"),
    "whole numbers": pd.Index(np.arange(N) * 2 + 1900, name=("year", 1)),
    "floats": pd.Index(np.arange(N) / 4),
    "text": pd.Index([f"row {k}" for k in range(N)]),
    "two levels": pd.MultiIndex.from_product([[1, 2], range(N // 2)]),
    "date objects": pd.Index(pd.date_range("2021", periods=N).date, name="day"),
    "no frequency": pd.DatetimeIndex(list(pd.date_range("2021", periods=N, freq="h"))),
    "durations": pd.timedelta_range("1s", periods=N, freq="250ms"),
    "seconds": pd.date_range("1500", periods=N, freq="D", unit="s"),
    **{
        f"periods of {freq}": pd.period_range("2021", periods=N, freq=freq, name="when")
        for freq in ["M", "2M", "Q-NOV", "W-WED", "D", "15min"]
    },
    **{
        f"every {freq}": pd.date_range("2021-01-04", periods=N, freq=freq, name="when")
        for freq in [
            *("MS", "ME", "QS-FEB", "YE", "2W-TUE", "B", "bh", "SMS", "WOM-2FRI", "90s"),
            *(HOLIDAYS, pd.DateOffset(months=1)),
        ]
    },
    "datetime objects": pd.Index(list(pd.date_range("2021", periods=N).to_pydatetime()), object),
    "dates as text": pd.date_range("2021", periods=N).strftime("%Y-%m-%d"),
    "categories": pd.CategoricalIndex(range(N)),
}


def forecasts(frame, path):
    model = baselines.linear(2).fit(frame)
    save(model, path)
    return load(path).forecast(60), model.forecast(60)


def assert_same_rows(index, path):
    loaded, original = forecasts(pd.DataFrame(waves(N, 2), index), path)
    assert [str(label) for label in loaded.index] == [str(label) for label in original.index]
    assert loaded.index.name == original.index.name
    assert type(loaded.index) is type(original.index)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_rows(tmp_path, index):
    assert_same_rows(index, tmp_path / "model")


@pytest.mark.parametrize("freq", ["h", "D"])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "+05:30", "dateutil/Europe/London"])
def test_rows_in_a_time_zone(tmp_path, zone, freq):
    try:
        index = pd.date_range("2021-03-26", periods=N, freq=freq, tz=zone)
    except AttributeError:  # pandas reads private attributes of dateutil, which have changed
        assert zone.startswith("dateutil/")
        pytest.skip("This release of pandas cannot use the zones of this release of dateutil.")
    assert_same_rows(index, tmp_path / "model")


def test_a_zone_of_dateutil_is_saved_by_its_name(tmp_path):
    model = baselines.linear(2).fit(waves(N))
    model.zone_ = tz.gettz("Europe/London")
    save(model, tmp_path / "model")
    assert str(load(tmp_path / "model").zone_) == "Europe/London"


@pytest.mark.parametrize(
    "columns",
    [
        ["température", '=SUM("a")\n'],
        [7, 2.5],
        [("a", 1), ("a", 2)],
        pd.date_range("2021", periods=2, tz="Asia/Tokyo"),
        [datetime.date(2021, 1, 1), None],
    ],
    ids=["text", "numbers", "pairs", "times", "mixed"],
)
def test_columns(tmp_path, columns):
    frame = pd.DataFrame(waves(N, 2), columns=pd.Index(columns, dtype=object))
    assert_frame_equal(*forecasts(frame, tmp_path / "model"))


def test_a_name_that_is_not_valid_unicode(tmp_path):
    save(baselines.linear(2).fit(pd.Series(waves(N), name="a\udc80")), tmp_path / "model")
    assert load(tmp_path / "model").input_layout_.names == ["a\udc80"]
