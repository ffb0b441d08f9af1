import numpy as np
import pytest
from brian2 import (
    Hz,
    Network,
    NeuronGroup,
    PoissonGroup,
    SpikeMonitor,
    StateMonitor,
    TimedArray,
    linked_var,
    ms,
    mV,
    run,
)
from brian_support import build_quickly_and_run, random_readout, summed_kernels
from sklearn.exceptions import NotFittedError

from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.objects.rate_filter import RateFilter
from brian_tdsrc.objects.readout_group import ReadoutGroup
from brian_tdsrc.readout.delay_readout import DelayReadout


@pytest.fixture
def cells():
    return PoissonGroup(5, 100 * Hz, dt=1 * ms)


@pytest.fixture
def rates(cells):
    return RateFilter(cells, tau=8 * ms, stages=2, dt=4 * ms)


def test_the_prediction_is_the_readout_of_the_row_before(cells, rates):
    inputs = np.random.default_rng(0).normal(size=(30, 3))
    weights = [
        random_readout(5, 2, delays=(1, 3, 7), powers=(1, 4), n_inputs=3),
        random_readout(5, 1, delays=(0,), powers=(2,)),
    ]
    groups = [ReadoutGroup(weights[0], rates, inputs=inputs), ReadoutGroup(weights[1], rates)]
    monitors = [StateMonitor(group, "y", True) for group in groups]
    Network(cells, rates, groups, monitors).run(121 * ms)
    for readout, monitor, passed in zip(weights, monitors, [inputs, None], strict=True):
        expected = readout.evaluate(rates.rates, passed)
        np.testing.assert_allclose(monitor.y.T[1:], expected, atol=1e-10)
        np.testing.assert_allclose(monitor.y.T[0], readout.intercept)


@pytest.mark.parametrize(
    "engine", ["runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]
)
def test_filters_and_variables_are_read_end_to_end(engine, tmp_path):
    with private_device(engine, 0.001) as device:
        model = """dv/dt = (20 + i) * mV / (50*ms) : volt
            scaled = gain * v / mV + other : 1
            other : 1 (linked)
            level : 1 (shared)"""
        cells = NeuronGroup(4, model, threshold="v > 3*mV", reset="v = 0*mV", method="euler")
        others = NeuronGroup(2, "x : 1")
        others.x, cells.v, cells.level = [5, 7], 1 * mV, 9
        cells.namespace["gain"] = 2
        filters = [RateFilter(part, tau=8 * ms, dt=4 * ms) for part in (cells[2:], cells)]
        sources = [filters[0], (cells[1:3], "v"), filters[1], (cells, "level")]
        cells.other = linked_var(others, "x", index=np.array([0, 1, 1, 0]))
        sources.append(linked_var(cells, "scaled", index=np.array([2, 0])))
        weights = random_readout(11)
        loop = ReadoutGroup(weights, sources)
        del sources
        y, v = StateMonitor(loop, "y", 0), StateMonitor(cells, "v", True, dt=4 * ms)
        spikes = SpikeMonitor(cells)
        Network(cells, others, filters, loop, y, v, spikes).run(41 * ms, namespace={})
        if engine != "runtime":
            build_quickly_and_run(device, tmp_path)
        times, v = np.arange(1, 11) * 0.004, v.v_.T[1:]
        rates = summed_kernels(spikes.i[:], spikes.t_[:], times, 4, 0.008, 1)
        scaled = 2000 * v[:, [2, 0]] + [7, 5]
        rows = np.column_stack([rates[:, 2:], v[:, 1:3], rates, np.full(10, 9), scaled])
        np.testing.assert_allclose(loop.features, rows, atol=1e-10)
        np.testing.assert_allclose(y.y[0, 1:], weights.evaluate(rows)[:, 0], atol=1e-10)


def test_a_readout_of_a_variable_joins_later_and_trains_on_its_own_rows():
    cells = NeuronGroup(1, "x = sin(t / (9*ms)) : 1", dt=1 * ms)
    run(6 * ms)
    readout, signal = DelayReadout(n_lags=2, alpha=1e-12), np.cos((6 + 3 * np.arange(20)) / 9)
    loop = ReadoutGroup(readout, (cells, "x"), teacher=signal, dt=3 * ms)
    run(60 * ms)
    np.testing.assert_allclose(loop.features[:, 0], np.sin((9 + 3 * np.arange(20)) / 9))
    loop.set_readout(readout.fit(loop.features[:-1], signal[1:]))
    run(10 * ms)
    np.testing.assert_allclose(loop.y[0], np.cos(75 / 9), atol=1e-6)


def test_bad_sources_are_named(cells, rates):
    for sources, message in [
        (cells, "must be a RateFilter, a variable"),
        ([], "must be a RateFilter, a variable"),
        ([rates, (cells, "v")], "'v', which is no variable"),
        ([rates, RateFilter(cells, tau=8 * ms, dt=2 * ms)], "the same dt"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            ReadoutGroup(DelayReadout(), sources)
    with pytest.raises(ValueError, match="a sample late"):
        ReadoutGroup(
            DelayReadout(), [rates, RateFilter(cells, tau=ms, dt=4 * ms, order=3)], order=2
        )


def test_teacher_first_then_the_weights_set_later(cells, rates):
    signal = np.sin(np.arange(40) / 2)
    readout = DelayReadout(n_lags=2, lag_step=2, alpha=1e-2)
    loop = ReadoutGroup(readout, rates, teacher=signal, inputs="y", limits=(-0.5, 0.5))
    user = NeuronGroup(3, "feedback : 1 (linked)", clock=cells.clock)
    user.feedback = linked_var(loop, "y")
    seen = StateMonitor(user, "feedback", 2)
    network = Network(cells, rates, loop, user, seen)
    network.run(120 * ms)
    readout.fit(rates.rates[:-1], signal[1:30], inputs=signal[:29])
    loop.set_readout(readout, closed_from=128 * ms)
    network.run(80 * ms)

    fed = seen.feedback[0].reshape(-1, 4)
    assert (fed == fed[:, :1]).all()  # held through each sample
    np.testing.assert_array_equal(fed[:32, 0], signal[:32])
    predicted = readout.predict(rates.rates, inputs=fed[:, 0])
    np.testing.assert_allclose(fed[32:, 0], predicted[31:-1].clip(-0.5, 0.5), atol=1e-10)


def test_the_loop_closes_when_a_timed_array_ends(cells, rates):
    teacher = TimedArray(np.array([[1.0, 2.0], [3.0, 4.0]]), dt=8 * ms)
    loop = ReadoutGroup(random_readout(5, 2), rates, teacher=teacher)
    monitor = StateMonitor(loop, ["y", "prediction"], True)
    Network(cells, rates, loop, monitor).run(24 * ms)
    np.testing.assert_array_equal(monitor.y[:, :4], [[1, 1, 3, 3], [2, 2, 4, 4]])
    np.testing.assert_array_equal(monitor.y[:, 4:], monitor.prediction[:, 4:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": np.zeros((9, 2))}, "teacher has 2 channels, but 1 are needed"),
        ({"teacher": [0, np.nan]}, "teacher holds NaN"),
        ({"teacher": [0, 1], "closed_from": 9 * ms}, "Close the loop within"),
        ({"teacher": [0, 1], "closed_from": 4}, "closed_from needs Brian units"),
        ({"limits": (1, 0)}, "limits must be"),
        ({"inputs": "y"}, "passthrough inputs: 0 against 1"),
        ({"n_outputs": 2}, "outputs: 1 against 2"),
        ({"dt": 8 * ms}, "Set dt on the RateFilter"),
        ({"order": 0}, "a sample late"),
    ],
)
def test_bad_arguments_are_named(rates, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ReadoutGroup(random_readout(5), rates, **options)


def test_weights_of_another_shape_are_refused(rates):
    loop = ReadoutGroup(DelayReadout(n_lags=2), rates)
    X = np.random.default_rng(0).normal(size=(40, 5))
    with pytest.raises(NotFittedError):
        loop.set_readout(DelayReadout(n_lags=2))
    with pytest.raises(ValueError, match=r"delays: \[0, 2\] against \[0, 1\]"):
        loop.run_args(DelayReadout(n_lags=2, lag_step=2).fit(X, X[:, 0]))
    with pytest.raises(ValueError, match="features: 4 against 5"):
        loop.run_args(DelayReadout(n_lags=2).fit(X[:, :4], X[:, 0]))
