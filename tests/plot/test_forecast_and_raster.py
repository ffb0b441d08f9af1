import io
from types import SimpleNamespace

import matplotlib
import neo
import numpy as np
import pandas as pd
import pynapple as nap
import pytest
import quantities as pq
from brian2 import Network, SpikeGeneratorGroup, SpikeMonitor, ms, prefs
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import datasets, plot


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("agg")
    settings = dict(matplotlib.rcParams)
    yield
    plt.close("all")
    assert dict(matplotlib.rcParams) == settings


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def recording(n_samples=10, spikes_per_neuron=20):
    end = n_samples / 10
    return SimpleNamespace(
        rates=np.arange(n_samples * 3.0).reshape(-1, 3),
        sample_times=np.arange(1, n_samples + 1) / 10,
        spike_times=np.linspace(0, end, 3 * spikes_per_neuron, endpoint=False),
        spike_indices=np.tile([0, 1, 2], spikes_per_neuron),
    )


def test_arrays_are_placed_by_steps_ahead():
    x = datasets.lorenz(8)
    figure = plot.forecast(x[5:] + 1, x[5:7], x[:5], band=(x[5:], x[5:] + 2))
    drawn = lines(figure.axes[2])
    assert_array_equal(drawn["History"].get_xydata(), np.c_[-4:1, x[:5, 2]])
    assert_array_equal(drawn["Truth"].get_xydata(), np.c_[1:3, x[5:7, 2]])
    assert_array_equal(drawn["Forecast"].get_xydata(), np.c_[1:4, x[5:, 2] + 1])
    shaded = figure.axes[2].collections[0].get_paths()[0].vertices[:, 1]
    assert set(shaded) == {*x[5:, 2], *(x[5:, 2] + 2)}


@pytest.mark.parametrize("periods", [False, True])
def test_pandas_gives_the_dates_and_names(periods):
    dated = datasets.sunspots()[-9:]
    series = dated.to_period() if periods else dated
    (ax,) = plot.forecast(series[5:], series[5:].to_numpy(), series[:5]).axes
    assert_array_equal(lines(ax)["Truth"].get_xdata(), dated.index[5:])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("month", "sunspots")


def test_names_are_not_read_as_maths():
    figure = plot.forecast(pd.Series([1, np.nan], pd.RangeIndex(2, name="$_$"), name=r"$\no$"))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    assert r">$\no$<" in svg.getvalue()


def test_many_channels_say_how_many_are_shown():
    axes = plot.forecast(np.ones((4, 50))).axes
    assert (len(axes), axes[0].get_title("left")) == (8, "First 8 of 50 channels")


def test_given_axes_are_used():
    figure, axes = plt.subplots(3)
    assert plot.forecast([1, 2], ax=axes[0]) is plot.raster(recording(), ax=axes[1:]) is figure
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="needs 2"):
        plot.raster(recording(), ax=axes)


@pytest.mark.parametrize("name", ["truth", "history", "band", "names"])
def test_mismatches_are_named(name):
    with pytest.raises(ValueError, match=name):
        plot.forecast(np.ones((5, 3)), **{name: np.ones((5, 2))})


def test_raster_shows_every_spike_of_a_short_recording():
    short = recording()
    top, bottom = plot.raster(short).axes
    assert_array_equal(top.lines[0].get_xydata(), np.c_[short.spike_times, short.spike_indices])
    assert_allclose(lines(bottom)["Mean of all"].get_ydata(), short.rates[:, 1])
    assert (bottom.get_xlabel(), bottom.get_ylabel()) == ("Time (s)", "Rate (Hz)")


def test_raster_of_a_long_recording_shows_a_span():
    long = recording(1000, 10_000)
    assert plot.raster(long).axes[0].get_xlim() == pytest.approx((0, 1.5))
    times = plot.raster(long, start=2000 * ms, stop=9000 * ms).axes[0].lines[0].get_xdata()
    assert (times.min(), times.max()) == pytest.approx((2, 9), abs=0.01)
    with pytest.raises(TypeError, match="start needs Brian units"):
        plot.raster(long, start=2)


def test_raster_of_a_silent_reservoir():
    assert plot.raster(recording(spikes_per_neuron=0)).axes[0].get_xlim() == (0, 1)


def test_raster_of_a_spike_monitor(monkeypatch):
    monkeypatch.setitem(prefs, "codegen.target", "numpy")
    cells = SpikeGeneratorGroup(4, [2, 0, 2], [1, 3, 8] * ms)
    quiet = SpikeGeneratorGroup(1, [], [] * ms)
    monitor, silent = SpikeMonitor(cells), SpikeMonitor(quiet)
    Network(cells, quiet, monitor, silent).run(10 * ms)
    (ax,) = plot.raster(monitor).axes
    assert_allclose(ax.lines[0].get_xydata(), [[0.001, 2], [0.003, 0], [0.008, 2]])
    assert (ax.get_ylim(), ax.get_xlabel()) == ((-0.5, 3.5), "Time (s)")
    assert_allclose(plot.raster(monitor, start=2 * ms).axes[0].lines[0].get_ydata(), [0, 2])
    assert len(plot.raster(silent).axes[0].lines[0].get_xdata()) == 0
    with pytest.raises(TypeError, match="SpikeMonitor"):
        plot.raster(cells)


def test_the_truth_is_matched_by_name_and_time():
    frame = pd.DataFrame(datasets.lorenz(8), pd.date_range("2024", periods=8), ["x", "y", "z"])
    truth = frame[["z", "x", "y"]]
    drawn = lines(plot.forecast(frame[5:], truth).axes[0])["Truth"]
    assert_array_equal(drawn.get_xdata(), frame.index)
    assert_array_equal(drawn.get_ydata(), frame["x"])
    by_steps = lines(plot.forecast(frame[5:], truth, frame[:5].to_numpy()).axes[0])["Truth"]
    assert_array_equal(by_steps.get_xdata(), np.r_[-4:4])
    with pytest.raises(ValueError, match="different times"):
        plot.forecast(frame[5:], band=(frame[:3], frame[:3]))


def test_neo_and_pynapple_give_seconds_and_units():
    timing = {"sampling_rate": 10 * pq.Hz, "t_start": 2000 * pq.ms}
    future = neo.AnalogSignal([1, 2], "mV", **timing)
    truth = neo.AnalogSignal([0.003, 0.004], "V", **timing)
    epochs = nap.IntervalSet([0, 1.8], [0.1, 1.9])
    history = nap.Tsd(np.array([0, 0.1, 1.8, 1.9]), np.ones(4), time_support=epochs)
    (ax,) = plot.forecast(future, truth, history).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Time (s)", "Value (mV)")
    assert_allclose(lines(ax)["Truth"].get_xydata(), [[2, 3], [2.1, 4]])
    assert_allclose([line.get_xdata() for line in ax.lines[:2]], [[0, 0.1], [1.8, 1.9]])
