import neo
import numpy as np
import pynapple as nap
import pytest
import quantities as pq
from brian2 import Hz, Network, SpikeGeneratorGroup, SpikeMonitor, ms, mV, second, us
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import Classifier, Spikes, filter_spikes
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.reservoirs.recording import Recording
from brian_tdsrc.spiking.spikes import is_one_recording, read_trials

TRAINS = [np.array([3.0, 31.0]), np.array([]), np.array([12.0])]  # in ms
INDICES, TIMES = [0, 2, 0], np.array([0.003, 0.012, 0.031])


def monitor():
    with private_device("runtime", 1e-3):
        cells = SpikeGeneratorGroup(3, INDICES, TIMES * second)
        spikes = SpikeMonitor(cells)
        network = Network(cells, spikes)
        network.run(50 * ms)
        return Spikes.read(spikes)


def group(trains=TRAINS, epochs=((0, 0.05),)):
    support = nap.IntervalSet(np.array(epochs))
    units = {k: nap.Ts(train / 1000, time_support=support) for k, train in enumerate(trains)}
    return nap.TsGroup(units, time_support=support)


def events(t, x, p, y=None, kind="i8"):
    fields = {"t": np.array(t, kind), "x": x, "p": p} | ({} if y is None else {"y": y})
    return np.rec.fromarrays(list(fields.values()), names=list(fields))


SOURCES = {
    "monitor": monitor,
    "neo": lambda: [neo.SpikeTrain(train, 50, "ms") for train in TRAINS],
    "pynapple": group,
    "list": lambda: [train * ms for train in TRAINS],
    "quantities": lambda: [train * pq.ms for train in TRAINS],
    "timedelta": lambda: [train.astype(int).astype("m8[ms]") for train in TRAINS],
    "dict": lambda: {"c": TRAINS[2] * ms, "a": TRAINS[0] * ms, "b": []},
    "bare": lambda: Spikes.read([train.tolist() for train in TRAINS], unit=ms),
    "camera": lambda: events([31000, 3000, 12000], [0, 0, 1], [-1, -1, -1]),
    "recording": lambda: Recording(np.ones((1, 3)), np.array([0.05]), INDICES, TIMES, {}, TIMES),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_spikes(source):
    data = SOURCES[source]()
    spikes = Spikes.read(data)
    assert_array_equal(spikes.indices, INDICES)
    assert_allclose(spikes.times / second, TIMES)
    stated = source in ("monitor", "neo", "pynapple", "recording")
    assert (spikes.n_neurons, spikes.length(0.01)) == (3, 5 if stated else 4)
    assert is_one_recording(data) and not is_one_recording([data, data])
    assert [len(trial.indices) for trial in read_trials("X", [data, data])] == [3, 3]


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 2)), max_size=30), st.integers(1, 9))
def test_a_further_spike_in_a_step_moves_to_the_next_free_one(pairs, width):
    taken = set()
    for tick, cell in sorted(pairs):
        step = tick // width
        while (step, cell) in taken:
            step += 1
        taken.add((step, cell))
    ticks, cells = np.array(pairs, dtype=int).reshape(-1, 2).T
    spikes = Spikes(cells, (7.3 + ticks * 1e-4) * second, t_start=7.3 * second)
    assert list(zip(*spikes.on_grid(width * 1e-4), strict=True)) == sorted(taken)


def test_a_pixel_keeps_its_number_whatever_else_fires():
    x, y, p = (values.ravel() for values in np.mgrid[:5, :5, :2])
    everything = Spikes.read(events(np.arange(50), x, p, y))
    assert sorted(everything.indices) == list(range(50))
    for k in 3, 17, 42:
        alone = Spikes.read(events([0], x[[k]], p[[k]], y[[k]]))
        assert alone.indices == everything.indices[k]


def test_epochs_are_trials_and_lose_no_spike():
    first, second_ = read_trials("X", group(epochs=[(0, 0.012), (0.03, 0.05)]))
    assert_allclose(first.times_, [0.003, 0.012])
    assert (second_.t_start_, second_.on_grid(1e-3).steps.tolist()) == (0.03, [1])


def test_trials_get_the_same_neurons():
    few, many = Spikes([0], [1] * ms), Spikes([4], [1] * ms)
    assert [trial.n_neurons for trial in read_trials("X", [few, many])] == [5, 5]
    with pytest.raises(ValueError, match=r"X\[0\] has 2 neurons, but 5"):
        read_trials("X", [Spikes([0], [1] * ms, n_neurons=2), many])
    with pytest.raises(ValueError, match="only one of them has 'a'"):
        read_trials("X", [{"a": [1] * ms}, {"b": [1] * ms}])
    _, swapped = read_trials("X", [{1: [], "a": [1] * ms}, {"a": [1] * ms, 1: []}])
    assert swapped.indices.tolist() == [1]


def test_between_keeps_the_clock():
    part = Spikes(INDICES, TIMES * second).between(12 * ms, 31 * ms)
    assert (part.indices.tolist(), part.n_neurons) == ([2], 3)
    rates = filter_spikes(part, tau=1 * ms, dt=1 * ms)
    assert len(rates) == 19 and rates[0, 2] / Hz == pytest.approx(1000 / np.e)


def test_a_classifier_takes_trials_of_any_kind():
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    trials = [[np.sort(rng.uniform(25 * k, 25 * k + 25, 9)) for _ in "ab"] for k in labels]
    model = Classifier(random_state=0).fit([group(trial) for trial in trials[:14]], labels[:14])
    later = [Spikes.read(trial, unit=ms, duration=50 * ms) for trial in trials[14:]]
    assert_array_equal(model.predict(later), labels[14:])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Spikes.read(TRAINS), r"spikes\[0\] needs Brian units"),
        (lambda: Spikes.read({"a": [1.0]}), "unit=second"),
        (lambda: Spikes.read(events([0.1], [0], [1], kind="f8")), "unit=second"),
        (lambda: Spikes.read([[1] * mV], unit=ms), "units of time"),
        (lambda: Spikes.read([[1] * pq.mV]), "cannot be converted"),
        (lambda: Spikes.read(TRAINS, unit=1e-3), "unit needs Brian units"),
        (lambda: Spikes.read([group(), group()]), "one recording"),
        (lambda: Spikes.read([nap.Tsd(TIMES, TIMES)]), "one recording"),
        (lambda: Spikes([0], [np.nan] * us), "finite"),
        (lambda: Spikes([0], [2] * second, duration=2 * ms), "follows the end"),
        (lambda: Spikes([0], [2] * ms, t_start=3 * ms), "precedes the start"),
        (lambda: Spikes([0], [2] * ms).between(3 * ms, 1 * ms), "before stop"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_raster_is_not_taken_for_times():
    with pytest.raises(ValueError, match="counts or padding"):
        Spikes.read(np.eye(3), unit=ms)
    assert_array_equal(Spikes.read(np.array([[0, 2], [0, 1]]), unit=ms).indices, [0, 1, 1, 0])
