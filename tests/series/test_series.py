"""Each library's objects are read with their times, names and units, and come back alike."""

import pickle
import subprocess
import sys

import brian2
import neo
import numpy as np
import pandas as pd
import pynapple as nap
import pytest
import quantities as pq
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from brian_tdsrc.series import Layout, Series

VALUES = np.random.default_rng(0).normal(size=(60, 2))
FRAME = pd.DataFrame(VALUES, pd.date_range("2021", periods=60, name="day"), ["a", "b"])
STAMPS = np.r_[np.arange(40), 100 + np.arange(20)] / 10


class OnlyArray:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def signal(values=VALUES, units="mV", rate=1 * pq.kHz, start=2 * pq.s, names=("a", "b")):
    annotations = {"channel_names": np.array(names)}
    return neo.AnalogSignal(
        values, units=units, sampling_rate=rate, t_start=start, array_annotations=annotations
    )


def two_epochs():
    support = nap.IntervalSet([0, 6, 10], [4, 7, 12])  # the second holds no sample
    return nap.TsdFrame(STAMPS, VALUES, time_support=support, columns=["a", "b"])


def echo(data, **options):
    series = pickle.loads(pickle.dumps(Series.read("x", data)))
    return series.like(series.trials, **options)


@pytest.mark.parametrize("wrap", [np.asarray, np.ndarray.tolist, OnlyArray])
@pytest.mark.parametrize("values", [VALUES, VALUES[:, 0], VALUES.reshape(3, 20, 2)])
def test_arrays_keep_their_shape(wrap, values):
    assert_array_equal(echo(wrap(values)), values, strict=True)


def test_a_list_of_objects_with_only_an_array_method_is_trials():
    first, second = echo([OnlyArray(VALUES[:, 0]), OnlyArray(VALUES[:9, 1])])
    assert first.shape == (60,) and second.shape == (9,)


def test_pandas_objects_come_back_whole():
    columns = pd.MultiIndex.from_tuples([("v", 1), ("v", 2)], names=["kind", "cell"])
    for frame in [FRAME, FRAME.set_axis(columns, axis=1), FRAME.rename_axis(columns="site")]:
        assert_frame_equal(echo(frame), frame)
        continued = Series.read("x", frame[:50]).continued(VALUES[50:])
        assert_frame_equal(continued, frame[50:])
    assert_series_equal(echo(FRAME["a"]), FRAME["a"])
    assert echo(FRAME[:-1], ahead=1).index.equals(FRAME.index[1:])


@pytest.mark.parametrize(
    "index", [[f"row {k}" for k in range(60)], pd.MultiIndex.from_product([[1, 2], range(30)])]
)
def test_no_time_is_made_up_after_other_labels(index):
    frame = FRAME.set_axis(index)
    forecast, shifted = Series.read("x", frame).continued(VALUES[:2]), echo(frame, ahead=1)
    assert (forecast.index.name, list(forecast.index)) == ("step", [1, 2])
    assert list(shifted.index[:-1]) == list(frame.index[1:]) and pd.isna(shifted.index[-1])


def test_neo_signals_are_converted_and_come_back_in_the_callers_units():
    layout = Series.read("x", signal()).layout
    assert layout == Layout(2, False, ["a", "b"], "mV", pd.Timedelta(1, "ms"))
    other = signal(VALUES[:, ::-1] * 1000, "uV", 1000 * pq.Hz, 500 * pq.ms, ("b", "a"))
    series = layout.read("x", other)
    assert_allclose(series.trials[0], VALUES)
    forecast = series.last().continued(VALUES[:3])
    assert forecast.dimensionality.string == "uV"
    assert list(forecast.array_annotations["channel_names"]) == ["a", "b"]
    assert_allclose(forecast.magnitude, VALUES[:3] * 1000)
    assert_allclose(forecast.times.rescale("ms").magnitude, [560, 561, 562])
    assert_allclose(float(series.like(series.trials, ahead=1).t_start), 0.501)


def test_brian_and_neo_units_convert_into_each_other():
    in_volts = Series.read("x", VALUES * brian2.mV).layout
    assert_allclose(in_volts.read("x", signal()).trials[0], VALUES / 1000)
    series = Series.read("x", signal()).layout.read("x", VALUES * brian2.mV)
    assert_allclose(series.trials[0], VALUES)
    assert_allclose(series.like(series.trials), VALUES / 1000)
    assert_allclose(Series.read("x", [VALUES * pq.mV, VALUES * pq.V]).trials[1], VALUES * 1000)


@pytest.mark.parametrize(
    ("fitted", "given"), [(pq.mV, pq.nA), (brian2.mV, brian2.nA), (pq.K, pq.degC)], ids=str
)
def test_units_that_do_not_convert_are_refused(fitted, given):
    with pytest.raises(ValueError, match="cannot be converted"):
        Series.read("x", VALUES * fitted).layout.read("x", VALUES * given)


def test_epochs_are_trials():
    series = Series.read("x", two_epochs())
    assert [len(trial) for trial in series.trials] == [40, 20]
    same, shifted = echo(two_epochs()), echo(two_epochs(), ahead=1)
    assert_array_equal(same.time_support.values, [[0, 4], [10, 12]])
    assert_array_equal(same.values, VALUES)
    assert_allclose(shifted.t, STAMPS + 0.1)
    assert list(shifted.columns) == ["a", "b"]
    assert_allclose(series.last().continued(VALUES[:1]).t, [12])
    assert [type(part) for part in echo([two_epochs()["a"]] * 2)] == [nap.Tsd] * 2


def test_a_result_takes_the_channels_of_another_layout():
    target = Layout(1, True, ["speed"], "cm/s")
    assert Series.read("x", FRAME).like([VALUES[:, :1]], target).name == "speed"
    assert Series.read("x", signal()).like([VALUES[:, :1]], target).units == pq.cm / pq.s


def test_last_owns_its_values():
    values = VALUES.copy()
    last = Series.read("x", [VALUES[:5], values]).last()
    values[:] = 0
    assert_array_equal(last.like(last.trials), VALUES)


def test_columns_are_matched_by_name_also_between_trials():
    swapped = FRAME[["b", "a"]]
    layout = Series.read("x", FRAME).layout
    assert_array_equal(layout.read("x", swapped).trials[0], VALUES)
    assert_array_equal(Series.read("x", [FRAME, swapped]).trials[1], VALUES)
    with pytest.raises(ValueError, match=r"\['a', 'c'\].*\['a', 'b'\]"):
        layout.read("x", FRAME.rename(columns={"b": "c"}))


def test_another_step_is_refused():
    hourly = FRAME.set_axis(pd.date_range("2021", periods=60, freq="h"))
    layout = Series.read("x", hourly).layout
    for other, words in [(FRAME, "1 day"), (signal(), "1 ms"), (two_epochs(), "100 ms")]:
        with pytest.raises(ValueError, match=f"step of {words}, but the model .* 1 h"):
            layout.read("history", other)
    with pytest.raises(ValueError, match=r"x\[1\] has a step of 1 day, but x\[0\]"):
        Series.read("x", [hourly, FRAME])
    assert layout.read("x", FRAME.reset_index(drop=True)).layout.step == pd.Timedelta(1, "h")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.drop(FRAME.index[19::20]), r"row 19 .*reset_index\(drop=True\).*x.iloc\[:19\]"),
        (FRAME.reset_index(drop=True).drop(7), "not evenly spaced: row 7"),
        (nap.TsdFrame(STAMPS, VALUES), "row 40 .*find_support"),
        (neo.IrregularlySampledSignal(STAMPS * pq.s, VALUES * pq.V), "row 40"),
        (FRAME.set_axis(np.arange(2020, 1960, -1)), "do not increase at row 1"),
        (FRAME.set_axis(pd.RangeIndex(2020, 1960, -1)), "do not increase at row 1"),
        (FRAME.astype("Float64").mask(VALUES[3, 1] == FRAME), "row 3, channel 1.* missing"),
        ([1.0, pd.NA, 2.0], "row 1, channel 0.* missing"),
    ],
)
def test_bad_series_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        Series.read("x", data)


def test_spike_times_are_never_read_as_amplitudes():
    train, stamps = neo.SpikeTrain([1, 2] * pq.s, t_stop=3), nap.Ts(STAMPS)
    segment = neo.Segment()
    segment.spiketrains.append(train)
    monitor = brian2.SpikeMonitor(brian2.PoissonGroup(1, 1 * brian2.Hz))
    groups = [[train, train], [[train, train[:1]]], [VALUES[:, 0], train], segment.spiketrains]
    for spikes in [train, stamps, nap.TsGroup({0: stamps}), monitor, *groups]:
        with pytest.raises(TypeError, match="filter_spikes"):
            Series.read("X", spikes)


def test_a_transposed_array_has_a_hint():
    assert "time must be the first axis" in Series.read("x", VALUES.T).transposed_hint
    assert Series.read("x", VALUES).transposed_hint == ""


def test_equally_long_series_at_different_times_are_refused():
    for X, y in [(FRAME[:50], FRAME[10:]), (signal(), signal(start=2.01 * pq.s))]:
        with pytest.raises(ValueError, match="X and y have different times"):
            Series.read("X", X).paired("y", y)
    with pytest.raises(ValueError, match=r"step of 1 day, but y has a step of 2 days"):
        Series.read("X", FRAME).paired("y", FRAME[::2])
    with pytest.raises(ValueError, match="no times in common"):
        Series.read("X", FRAME[:10]).paired("y", FRAME[20:])


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (FRAME[:50], FRAME[20:]),
        (FRAME[:50].to_period(), FRAME[20:]),
        (FRAME[:50].tz_localize("UTC"), FRAME[20:].tz_localize("UTC").tz_convert("Asia/Tokyo")),
        (FRAME[20:50], VALUES[20:50]),
        (FRAME[20:50], pd.DataFrame(VALUES[20:50])),
        (signal()[:50], nap.TsdFrame(2 + np.arange(20, 60) / 1000, VALUES[20:])),
        (signal()[:50], FRAME.set_axis(pd.timedelta_range("2s", periods=60, freq="ms"))[20:]),
    ],
)
def test_series_are_cut_to_their_shared_times(X, y):
    for series in Series.read("X", X).paired("y", y):
        assert_array_equal(series.trials, [VALUES[20:50]])


def test_clocks_that_drift_apart_are_refused():
    X, y = (nap.Tsd(np.arange(rate) / rate, np.ones(rate)) for rate in (1000, 1005))
    with pytest.raises(ValueError, match="drift apart"):
        Series.read("X", X).paired("y", y)


def test_epochs_pair_with_one_long_target():
    clock = np.arange(130) / 10
    for target in [nap.Tsd(clock, clock), STAMPS]:
        X, y = Series.read("X", two_epochs()).paired("y", target)
        assert [len(trial) for trial in y.trials] == [40, 20]
        assert_allclose(np.vstack(y.trials)[:, 0], STAMPS)
        assert_array_equal(X.like(X.trials).values, VALUES)


def test_each_epoch_pairs_with_all_that_overlap_it():
    clock = np.arange(100.0)
    X = nap.Tsd(clock, clock, time_support=nap.IntervalSet([0, 10, 40, 90], [5, 35, 45, 99]))
    y = nap.Tsd(clock, clock, time_support=nap.IntervalSet([5, 20, 30, 60], [15, 25, 50, 70]))
    for paired in Series.read("X", X).paired("y", y):
        spans = [trial[[0, -1], 0].tolist() for trial in paired.trials]
        assert spans == [[5, 5], [10, 15], [20, 25], [30, 35], [40, 45]]


def test_reading_arrays_imports_no_neighbour():
    program = (
        "import sys; from brian_tdsrc.series import Series; Series.read('x', [1, 2]);"
        "assert not {'brian2', 'neo', 'pynapple', 'quantities'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
