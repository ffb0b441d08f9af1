"""pandas objects go in, and come out with the right labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from reference import PLAIN, waves

from brian_tdsrc import ESN, Forecaster, Regressor

FRAME = pd.DataFrame(waves(63, 2), pd.date_range("2021", periods=63, name="day"), ["a", "b"])
REGULAR = {
    "range": pd.RangeIndex(10, 199, 3, name="t"),
    "years": pd.Index(np.arange(1950, 2013)),
    "small integers": pd.Index(np.arange(63, dtype=np.uint8) * 4),
    "month starts": pd.date_range("2021", periods=63, freq="MS"),
    "month ends, inferred": pd.DatetimeIndex(list(pd.date_range("2021", periods=63, freq="ME"))),
    "working days": pd.bdate_range("2021", periods=63),
    "into summer time": pd.date_range("2021-03-25 13:00", periods=63, freq="h", tz="Europe/Paris"),
    "date objects": pd.Index(pd.date_range("2021", periods=63).date),
    "periods": pd.period_range("2021", periods=63, freq="2M"),
    "durations": pd.timedelta_range("0s", periods=63, freq="20ms"),
}


@pytest.fixture(scope="module")
def model():
    return Forecaster(ESN(20), **PLAIN).fit(FRAME[:60])


@pytest.fixture(scope="module")
def untimed():
    return Forecaster(ESN(20), **PLAIN).fit(FRAME[:60].reset_index(drop=True))


@pytest.mark.parametrize("index", REGULAR.values(), ids=REGULAR)
def test_a_regular_index_is_continued(untimed, index):
    frame = FRAME.set_axis(index).iloc[:60]
    model = Forecaster(ESN(20), **PLAIN).fit(frame)
    assert_frame_equal(untimed.forecast(3, frame), model.forecast(3))
    forecast = model.forecast(3, frame)
    assert list(forecast.index) == list(index[60:]) and forecast.index.name == index.name
    assert list(model.predict(frame).index) == list(index[1:61])


@pytest.mark.parametrize("name", ["range", "periods", "month starts"])
def test_even_one_row_is_labelled_with_the_next(untimed, name):
    assert untimed.predict(FRAME.set_axis(REGULAR[name]).iloc[:1]).index[0] == REGULAR[name][1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_times_in_floats_are_continued_despite_rounding(model, dtype):
    times = (100 + np.arange(63) / 10).astype(dtype)
    assert_allclose(model.forecast(3, FRAME.set_axis(times).iloc[:60]).index, times[60:], atol=1e-4)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2021", periods=64).delete(30),
        np.arange(63) ** 2,
        np.arange(63, dtype=np.uint64)[::-1],
    ],
    ids=["a gap", "uneven", "falling"],
)
def test_uneven_times_are_refused_with_a_way_out(model, index):
    frame = FRAME.set_axis(index)
    for call in [model.predict, lambda history: model.forecast(2, history)]:
        with pytest.raises(ValueError, match=r"reset_index\(drop=True\)"):
            call(frame)
        assert_array_equal(call(frame.reset_index(drop=True)), call(FRAME))


@pytest.mark.parametrize(
    "index",
    [[f"row {k}" for k in range(63)], pd.MultiIndex.from_product([[1, 2, 3], range(21)])],
    ids=["text", "two levels"],
)
def test_no_label_is_made_up_for_another_index(model, index):
    frame = FRAME.set_axis(index)
    forecast, predictions = model.forecast(2, frame), model.predict(frame)
    assert (forecast.index.name, list(forecast.index)) == ("step", [1, 2])
    assert list(predictions.index[:-1]) == list(frame.index[1:]) and pd.isna(predictions.index[-1])


@pytest.mark.parametrize("name", ["month starts", "date objects", "periods", "durations"])
@pytest.mark.parametrize("order", [np.r_[62:-1:-1], np.r_[0, 0:62]], ids=["backwards", "repeated"])
def test_times_must_increase(model, name, order):
    frame = FRAME.set_axis(REGULAR[name][order])
    regressor = Regressor(ESN(5), **PLAIN)
    for call in [model.fit, model.predict, lambda X: regressor.fit(X, FRAME)]:
        with pytest.raises(ValueError, match="do not increase at row 1"):
            call(frame)


def test_columns_are_matched_by_name(model):
    swapped = FRAME[["b", "a"]]
    assert_frame_equal(model.predict(swapped), model.predict(FRAME))
    assert_frame_equal(model.forecast(3, swapped[:60]), model.forecast(3))
    assert_array_equal(model.stream().step(swapped.iloc[0]), model.predict(FRAME).iloc[0])
    with pytest.raises(ValueError, match=r"\['a', 'c'\].*\['a', 'b'\]"):
        model.predict(FRAME.rename(columns={"b": "c"}))


def test_results_are_of_the_kind_that_was_passed(model):
    assert isinstance(model.forecast(3, FRAME.to_numpy()), np.ndarray)
    assert list(model.forecast(3).columns) == ["a", "b"]
    flat = Forecaster(ESN(20), **PLAIN).fit(FRAME["b"])
    assert flat.forecast(3).name == "b"
    assert isinstance(flat.predict(FRAME[["b"]]), pd.DataFrame)


def test_a_regressor_keeps_the_inputs_rows_and_the_targets_names():
    model = Regressor(ESN(5), **PLAIN).fit(FRAME["a"], FRAME[["b"]])
    first, second = model.predict([FRAME["a"], FRAME["a"][5:]])
    assert list(first.columns) == ["b"] and second.index.equals(FRAME.index[5:])
    assert_frame_equal(model.stream().step(FRAME["a"]), first)


def test_a_stream_labels_blocks_as_predict_does(model):
    stream = model.stream(FRAME[:20])
    assert_frame_equal(stream.step(FRAME[20:40]), model.predict(FRAME)[20:40], check_freq=False)
    assert stream.residuals(FRAME[21:41]).index.equals(FRAME.index[21:41])


def test_a_stream_refuses_blocks_and_truths_for_other_times(model):
    regressor = Regressor(ESN(5), **PLAIN).fit(FRAME, FRAME)
    for stream, ahead in [(model.stream(FRAME[:20]), 1), (regressor.stream(FRAME[:20]), 0)]:
        with pytest.raises(ValueError, match="next sample was due"):
            stream.step(FRAME[21:40])
        predictions = stream.step(FRAME[20:40])
        with pytest.raises(ValueError, match="for other times"):
            stream.update(FRAME[21 - ahead : 41 - ahead])
        truth = FRAME[20 + ahead : 40 + ahead]
        assert_frame_equal(stream.update(truth), truth - predictions, check_freq=False)
