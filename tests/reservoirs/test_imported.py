"""A reservoir from `from_brian`, against plain Brian and closed forms."""

import pickle

import numpy as np
import pytest
from brian2 import (
    Network,
    NeuronGroup,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    ms,
    mV,
    second,
)
from random_networks import CYCLE, in_numpy, random_network, run_in_numpy
from sklearn.base import clone

from brian_tdsrc import Spikes, SpikingReservoir, from_brian, load, save

ENGINE = "runtime"
SIGNAL = np.array([1.0, -2.0, 0.5])


@pytest.fixture(autouse=True)
def without_compiling():
    with in_numpy():
        yield


def integrators(parameters="", **options):
    """Cells whose `x` is the integral of `a`, in mV for each sample of 1 ms."""
    equations = f"dx/dt = a/ms : volt\n{parameters}"
    return NeuronGroup(3, equations, method="euler", name="cells", **options)


def reading_x(cells, *others, **arguments):
    options = {"sample_duration": 1 * ms, "engine": ENGINE, "output": (cells, "x")}
    return from_brian(Network(cells, *others), **options | arguments)


def relay():
    """Each spike of the stimulus makes one cell fire a step later, and another after 2 ms more."""
    stimulus = SpikeGeneratorGroup(2, [0], [1] * ms, name="stimulus")
    cells = NeuronGroup(4, "v : 1", threshold="v > 0.5", reset="v = 0", name="cells")
    synapses = Synapses(stimulus, cells, "n : 1", on_pre="v += 1; n += 1", name="relay")
    synapses.connect(i=[0, 0, 1, 1], j=range(4))
    synapses.delay = [0, 2, 0, 2] * ms
    options = {"output": [cells[2:], cells[:2]], "sample_duration": 5 * ms}
    return from_brian(Network(stimulus, cells, synapses), input=stimulus, **options)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("seed", [1, 4])
def test_without_input_it_fires_as_the_network_would(seed):
    made = random_network(seed)
    cells = made.network["cells0"]
    options = {"sample_duration": CYCLE, "namespace": made.namespace, "engine": ENGINE}
    recording = from_brian(made.network, output=cells, **options).simulate(duration=10 * CYCLE)
    start, monitor = float(made.network.t), SpikeMonitor(cells, when="end")
    made.network.add(monitor)
    run_in_numpy(made.network, 10 * CYCLE, made.namespace)
    np.testing.assert_array_equal(recording.spike_indices, monitor.i[:])
    np.testing.assert_allclose(recording.spike_times, monitor.t_[:] - start, atol=1e-12)
    assert monitor.num_spikes > 20


@pytest.mark.parametrize("kind", ["parameter", "constant", "shared", "written", "summed"])
def test_the_weighted_signal_is_added_to_the_present_values(kind):
    flags = {"parameter": " (constant)", "shared": " (shared)"}.get(kind, "")
    cells = integrators("" if kind == "constant" else f"a : volt{flags}")
    others = []
    if kind in ("parameter", "shared"):
        cells.a = 5 * mV
    elif kind == "written":
        cells.run_regularly("a += 5*mV - a")
    elif kind == "summed":
        others = [Synapses(cells, cells, "a_post = 5*mV : volt (summed)")]
        others[0].connect(j="i")
    arguments = {"input_weights": [2, 3] * mV, "namespace": {"a": 5 * mV}}
    reservoir = reading_x(cells, *others, input=(cells[1:], "a"), **arguments)
    expected = np.cumsum(5 + np.outer(SIGNAL, [0, 2, 3]), axis=0) * 1e-3
    np.testing.assert_allclose(reservoir.fit_transform(SIGNAL), expected, atol=1e-14)


def test_a_driven_constant_reaches_shared_subexpressions():
    cells = integrators("a = 2*half : volt (shared)\nhalf = b : volt (shared, constant over dt)")
    arguments = {"input_weights": [1, 2, 3] * mV, "namespace": {"b": 1 * mV}}
    features = reading_x(cells, input=(cells, "b"), **arguments).fit_transform(SIGNAL)
    np.testing.assert_allclose(features[0], [4e-3, 6e-3, 8e-3])


def test_drawn_weights_fill_the_scale_and_follow_the_seed():
    cells = NeuronGroup(500, "x : volt")
    reservoir = reading_x(cells, input=(cells, "x"), input_scale=4 * mV, random_state=1)
    weights = reservoir.fit(np.zeros((1, 3))).input_weights_
    quartiles = np.quantile(np.linalg.norm(weights, axis=0), [0, 0.5, 1])
    np.testing.assert_allclose(quartiles, [0, 2e-3, 4e-3], atol=3e-4)
    np.testing.assert_array_equal(clone(reservoir).fit(np.zeros((1, 3))).input_weights_, weights)


def test_given_weights_take_the_newest_sample_of_a_window_but_drop_no_channel():
    cells = integrators("a : volt")
    reservoir = reading_x(cells, input=(cells, "a"), input_weights=[1, 2, 3] * mV)
    drawn = reservoir.drawn(np.zeros((1, 2)), 2)
    np.testing.assert_allclose(drawn.input_weights_ * 1e3, [[1, 2, 3], [0, 0, 0]])
    with pytest.raises(ValueError, match="input_weights has 1 rows, but the input has 2"):
        reservoir.drawn(np.zeros((1, 2)), 1)


class TestConstants:
    def make(self):
        a, gain = 5 * mV, 2  # noqa: F841 (the networks find them here)
        cells = integrators()
        other = NeuronGroup(1, "x = gain*a + engine : volt", namespace={"a": 1 * mV}, name="other")
        other.namespace["engine"] = 0 * mV
        output, options = [(cells[:1], "x"), (other, "x")], {"sample_duration": 1 * ms}
        return from_brian(Network(cells, other), output=output, engine=ENGINE, **options)

    def test_they_are_parameters(self):
        parameters = self.make().get_params()
        assert parameters.keys() >= {"cells.a", "other.a", "gain", "other.engine"}
        assert (parameters["cells.a"], parameters["engine"]) == (5 * mV, ENGINE)
        assert "a" not in parameters

    def test_a_change_reaches_the_run_and_no_other_copy(self):
        reservoir = self.make()
        changed = clone(reservoir).set_params(gain=2.5, **{"cells.a": 7 * mV})
        features = [each.simulate(duration=1 * ms).rates[0] for each in (reservoir, clone(changed))]
        np.testing.assert_allclose(features, [[5e-3, 2e-3], [7e-3, 2.5e-3]])

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"a": 1 * mV}, "Use one of cells.a, other.a"),
            ({"gian": 1}, "Use one of .*gain"),
            ({"cells.a": 1}, "units of volt"),
            ({"gain": np.nan}, "finite"),
            ({"gain": "2"}, "numbers with no units"),
        ],
    )
    def test_a_wrong_change_is_refused(self, change, message):
        with pytest.raises((TypeError, ValueError), match=message):
            self.make().set_params(**change)


class TestSpikeInput:
    def test_each_trial_plays_its_own_spikes_from_rest(self):
        trials = [Spikes([1, 0], [13, 16] * ms, t_start=10 * ms), Spikes([0], [0.55] * ms)]
        first, other = relay().simulate(trials, record="relay.n")
        assert (first.rates.shape, other.rates.shape) == ((2, 4), (1, 4))
        assert (first.spike_indices.tolist(), other.spike_indices.tolist()) == (
            [0, 1, 2, 3],
            [2, 3],
        )
        np.testing.assert_allclose(first.spike_times, [3.1e-3, 5.1e-3, 6.1e-3, 8.1e-3])
        assert other.variables["relay.n"][-1].tolist() == [1, 1, 0, 0]
        np.testing.assert_array_equal(relay().fit_transform(trials)[0], first.rates)

    def test_a_duration_cuts_or_extends_the_spikes(self):
        reservoir, spikes = relay(), Spikes([0, 1], [1, 7] * ms)
        assert reservoir.simulate(spikes, duration=5 * ms).spike_indices.tolist() == [2, 3]
        silence = reservoir.simulate(duration=15 * ms)
        assert (silence.rates.shape, silence.spike_times.size) == ((3, 4), 0)

    def test_other_inputs_are_refused_with_the_remedy(self):
        mute = reading_x(integrators("a : volt"))
        for call, message in [
            (lambda: relay().transform(SIGNAL), "encode"),
            (lambda: relay().fit(np.zeros((5, 2))), "encode"),
            (lambda: relay().transform(Spikes([2], [1] * ms)), "3 neurons, but 2"),
            (lambda: mute.fit_transform(SIGNAL), r"simulate\(duration"),
            (lambda: mute.simulate(), "either an input or a duration"),
            (lambda: mute.simulate(duration=1.5 * ms), "whole number of samples"),
            (lambda: mute.simulate(duration=1e12 * second), "limit"),
            (lambda: mute.simulate(record={"dt": 0.15 * ms}, duration=ms), "whole number of time"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                call()


@pytest.mark.parametrize("interval", [0.5, 1.5])
def test_variables_are_recorded_at_an_interval(interval):
    cells = integrators("a : volt")
    cells.a = [1, 2, 3] * mV
    record = {"x": [2, 0], "cells.a": [1], "dt": interval * ms}
    recording = reading_x(cells).simulate(duration=4 * ms, record=record)
    np.testing.assert_allclose(recording.step_times, np.arange(0, 4, interval) * 1e-3)
    np.testing.assert_allclose(recording.variables["x"], np.outer(recording.step_times, [3, 1]))
    np.testing.assert_array_equal(
        recording.variables["cells.a"], recording.step_times[:, None] * 0 + 2e-3
    )


def test_the_built_in_reservoir_runs_for_a_duration_as_on_a_zero_signal():
    reservoir, zeros = SpikingReservoir(10, random_state=0), np.zeros(3)
    recording = reservoir.simulate(duration=300 * ms)
    assert not hasattr(reservoir, "weights_")
    np.testing.assert_array_equal(recording.rates, reservoir.fit_transform(zeros))
    assert recording.rates.any()


def test_it_pickles_saves_and_prints_briefly(tmp_path):
    made = random_network(0, noise=True)
    options = {"sample_duration": CYCLE, "namespace": made.namespace, "engine": ENGINE}
    reservoir = from_brian(
        made.network, input=made.input, output=made.output, input_scale=made.unit, **options
    )
    expected = reservoir.set_params(tau_g=3 * ms).fit_transform(SIGNAL)
    save(reservoir, tmp_path / "own.tdsrc")
    for twin in (load(tmp_path / "own.tdsrc"), pickle.loads(pickle.dumps(reservoir))):
        np.testing.assert_array_equal(twin.transform(SIGNAL), expected)
    assert len(repr(reservoir)) < 250
    assert f"<Circuit of {reservoir.n_neurons} cells" in repr(reservoir)
