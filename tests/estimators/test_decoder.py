import copy
import pickle

import neo
import numpy as np
import pandas as pd
import pynapple as nap
import pytest
import quantities as pq
from brian2 import Hz, Network, NeuronGroup, SpikeGeneratorGroup, Synapses, ms, second
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saved_files import assert_same, edited
from scipy.ndimage import gaussian_filter1d
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from brian_tdsrc import (
    ESN,
    Decoder,
    Ensemble,
    ModelFileError,
    Spikes,
    datasets,
    encode,
    filter_spikes,
    from_brian,
    load,
)
from brian_tdsrc.selection.folds import cross_validate

TIMES = np.arange(1, 1201) * 0.05
PLACE = gaussian_filter1d(np.random.default_rng(0).normal(size=1200), 8, mode="wrap")
PLACE = (PLACE - PLACE.min()) / np.ptp(PLACE)
FIELDS = np.exp(-(((PLACE[:, None] - np.linspace(0, 1, 7)) / 0.12) ** 2))
# Seven place cells, and one that says nothing.
SPIKES = encode.poisson(np.c_[FIELDS, np.full(1200, 0.2)], rate=40 * Hz, dt=50 * ms, random_state=0)
TARGET = pd.DataFrame({"x": 300 + 100 * PLACE, "y": -1e-3 * PLACE**2}, TIMES)
TRAIN, TEST = TARGET.iloc[:900], TARGET.iloc[900:]
TRAINS = [SPIKES.times_[SPIKES.indices == k] for k in range(8)]
LINEAR = Decoder(linear=True, random_state=0)


@pytest.fixture(scope="module")
def decoder():
    return Decoder(random_state=0).fit(SPIKES, TRAIN)


@pytest.fixture(scope="module")
def ahead():
    return Decoder(lookahead=120 * ms, random_state=0).fit(SPIKES, TRAIN)


@pytest.fixture(scope="module")
def linear():
    return clone(LINEAR).fit(SPIKES, TRAIN)


def group(epochs=((0, 60),), keys=range(8)):
    support = nap.IntervalSet(np.array(epochs, dtype=float))
    return nap.TsGroup({k: nap.Ts(t) for k, t in zip(keys, TRAINS, strict=True)}, support)


def changed_from(time, seed=0):
    rng, kept = np.random.default_rng(seed), SPIKES.times_ < time
    indices = np.r_[SPIKES.indices[kept], rng.integers(8, size=300)]
    times = np.r_[SPIKES.times_[kept], time, rng.uniform(time, 60, 299)]
    return Spikes(indices, times * second, duration=60 * second)


def test_place_cells_are_decoded_best_with_the_second_stage(decoder, linear):
    score = decoder.score(SPIKES, TEST)
    assert score == pytest.approx(r2_score(TEST, decoder.predict(SPIKES, at=TEST)))
    assert score > 0.7 and score > linear.score(SPIKES, TEST) + 0.02
    (chosen,) = decoder.selection_results_.query("chosen").itertuples()
    assert (chosen.n_hidden, chosen.tau) == (500, decoder.decoding_.filters.taus[0])
    visited = TEST[TEST["x"].between(TRAIN["x"].min(), TRAIN["x"].max())]
    errors = ((decoder.predict(SPIKES, at=visited) - visited) ** 2).mean() / TRAIN.var()
    assert chosen.loss == pytest.approx(errors.mean(), abs=0.04)


@pytest.mark.parametrize("model", ["decoder", "ahead"])
def test_estimates_follow_the_documented_formula(model, request):
    model = request.getfixturevalue(model)
    filters, mean, weights, *hidden, output, intercept, limits = model.decoding_
    at = np.array([31.234, 0.01, 7.0, 7.0, 59.5])
    expected = []
    for t in at:
        features = []
        for tau, lag in zip(filters.taus, filters.lags, strict=True):
            now = max(t + filters.lookahead - lag, 0)
            sums = np.array([np.exp((s[s < now] - now) / tau).sum() for s in TRAINS])
            features.append((sums / tau + filters.resting * np.exp(-now / tau)) ** filters.power)
        parts = np.einsum("ku,kup->kp", features - mean, weights)
        rectified = np.maximum(parts.ravel() @ hidden[0] + hidden[1], 0)
        expected.append(intercept + parts[:, :2].sum(axis=0) + rectified @ output)
    expected = expected if limits is None else np.clip(expected, *limits)
    assert_allclose(model.predict(SPIKES, at=at * second), expected, rtol=1e-8)


def test_a_target_that_is_a_filtered_rate_is_recovered():
    rates = filter_spikes(SPIKES, tau=150 * ms, dt=50 * ms) / Hz
    target = pd.Series(7 + 2 * rates[:, 1] - rates[:, 4], TIMES)
    model = Decoder(random_state=0).fit(SPIKES, target.iloc[100:900])
    assert_allclose(model.predict(SPIKES, at=TEST), target.iloc[900:], atol=1e-3)


def test_cross_validation_is_that_of_a_plain_ridge():
    rng, folds = np.random.default_rng(0), np.arange(103) * 5 // 103
    X = rng.normal(size=(103, 20))
    y = X[:, :2] + rng.normal(size=(103, 2))
    result = cross_validate(np.split(X, [7, 50, 51]), y, folds, 1, 1e-3)

    def loss(alpha):
        errors = []
        for held in (folds == k for k in range(5)):
            ridge = Ridge(alpha * (~held).sum() * X[~held].var(axis=0).mean())
            errors += list(ridge.fit(X[~held], y[~held, 0]).predict(X[held]) - y[held, 0])
        return np.mean(np.square(errors))

    assert result.loss == pytest.approx(loss(result.alpha))
    assert result.loss < min(loss(result.alpha * 10**0.5), loss(result.alpha / 10**0.5))


@settings(derandomize=True, deadline=None, max_examples=15)
@given(row=st.integers(1, 1150), seed=st.integers(0, 9))
def test_a_later_spike_never_changes_an_earlier_estimate(decoder, ahead, row, seed):
    for model, lookahead in (decoder, 0), (ahead, 0.12):
        other = changed_from(TIMES[row] + lookahead, seed)
        before, after = (model.predict(s, at=TIMES * second) for s in (SPIKES, other))
        assert_array_equal(after[: row + 1], before[: row + 1])
        assert (after[row + 1 :] != before[row + 1 :]).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_shuffled_target_scores_zero(seed):
    shuffled = TARGET.sample(frac=1, random_state=seed).set_axis(TIMES)
    model = Decoder(random_state=0).fit(SPIKES, shuffled.iloc[:900])
    assert model.score(SPIKES, shuffled.iloc[900:]) == pytest.approx(0, abs=0.03)


def test_a_response_that_follows_its_stimulus_needs_a_lookahead():
    stimulus = pd.Series(np.random.default_rng(0).random(1200), TIMES)
    late = encode.poisson(np.roll(stimulus, 3), rate=3000 * Hz, dt=50 * ms, random_state=0)
    causal, ahead = (
        Decoder(lookahead=time * ms, random_state=0).fit(late, stimulus.iloc[:900])
        for time in (0, 200)
    )
    assert causal.score(late, stimulus.iloc[900:]) < 0.02
    assert ahead.score(late, stimulus.iloc[900:1190]) > 0.9


def test_only_the_covered_time_trains(linear):
    missing = TARGET.copy()
    missing.iloc[900:, 0] = np.nan
    for spikes, target in (
        (changed_from(45.0), TRAIN),
        (SPIKES, missing),
        (group([(0, 45)]), TARGET),
    ):
        assert_same(clone(LINEAR).fit(spikes, target).decoding_, linear.decoding_)


def test_epochs_are_trials(linear):
    spans = [(0, 20), (20.5, 30), (50, 60)]
    trials = [SPIKES.between(start * second, stop * second) for start, stop in spans]
    targets = [TARGET.loc[start - 1e-6 : stop + 1e-6] for start, stop in spans]
    by_trials, by_epochs = (
        clone(LINEAR).fit(trials, targets),
        clone(LINEAR).fit(group(spans), TARGET),
    )
    assert_same(by_trials.decoding_, by_epochs.decoding_)
    whole = linear.predict(group(spans), at=TARGET)
    for estimates in linear.predict(trials, at=targets):
        assert_allclose(whole.loc[estimates.index], estimates)
    assert whole.loc[42:49].isna().all(axis=None)
    grid = linear.predict(group(spans))
    assert_array_equal(grid.time_support.values, spans)
    assert len(grid) == 790 and list(grid.columns) == ["x", "y"]
    assert_allclose(grid.values[-1], whole.iloc[-1])


def test_one_sample_a_trial():
    rng = np.random.default_rng(0)
    levels = rng.random(120)
    trials = encode.poisson(list(levels[:, None, None]), rate=500 * Hz, dt=second, random_state=0)
    model = clone(LINEAR).fit(trials[:90], list(levels[:90, None]), times=[1 * second] * 90)
    assert model.score(trials[90:], list(levels[90:, None]), times=[1 * second] * 30) > 0.9


def test_time_stamps_names_and_units_are_kept(linear):
    expected = linear.predict(SPIKES, at=TARGET)
    assert expected.index.equals(TARGET.index) and list(expected) == ["x", "y"]
    pd.testing.assert_frame_equal(linear.predict(SPIKES).rename_axis(None), expected)
    timed = {"t_start": 50 * pq.ms, "sampling_period": 50 * pq.ms}
    for dress in [
        lambda rows: nap.TsdFrame(rows.index.to_numpy(), rows.to_numpy(), columns=["x", "y"]),
        lambda rows: neo.AnalogSignal(rows.to_numpy(), "cm", **timed),
        lambda rows: rows.set_axis(pd.to_timedelta(rows.index, "s")).iloc[::-1].sort_index(),
    ]:
        at = dress(TARGET)
        estimates = clone(LINEAR).fit(group(), dress(TRAIN)).predict(group(), at=at)
        assert type(estimates) is type(at)
        assert_allclose(np.asarray(estimates), expected, rtol=1e-6, atol=1e-9)
        assert getattr(estimates, "units", None) == getattr(at, "units", None)
    plain = clone(LINEAR).fit(SPIKES, TRAIN.to_numpy()[::-1], times=TIMES[:900][::-1] * second)
    assert_allclose(plain.predict(SPIKES, at=nap.Ts(TIMES)).values, expected)
    assert linear.score(SPIKES, TEST[["y", "x"]]) == linear.score(SPIKES, TEST)


@pytest.mark.slow
def test_the_choices_follow_the_time_scale_of_the_data(decoder):
    fast = Spikes(SPIKES.indices, (SPIKES.times_ / 100 + 9) * second, t_start=9 * second)
    target = TARGET.set_axis(TIMES / 100 + 9)
    model = Decoder(random_state=0).fit(fast, target.iloc[:900])
    assert_allclose(model.predict(fast, at=target), decoder.predict(SPIKES, at=TARGET), rtol=1e-4)


def test_contributions_are_the_loss_from_holding_a_unit_at_its_mean(linear):
    keys = range(10, 90, 10)
    model = clone(LINEAR).fit(group(keys=keys), TRAIN)
    shares = model.contributions(group(keys=keys), TEST)
    assert list(shares.index) == list(keys) and abs(shares[80]) < 0.02 < shares.max()
    full, weights = model.score(SPIKES, TEST), model.decoding_.weights.copy()
    weights[:, 2] = 0
    model.decoding_ = model.decoding_._replace(weights=weights)
    assert shares[30] == pytest.approx(full - model.score(SPIKES, TEST))
    with pytest.raises(ValueError, match="same neurons"):
        model.predict(group())


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.sets(st.integers(1, 9999), max_size=8))
def test_a_stream_gives_the_same_estimates_however_it_is_fed(decoder, ahead, cuts):
    edges = np.array([0, *sorted(cuts), 10_000]) * ms
    for model, n_rows in (decoder, 200), (ahead, 197):
        stream = model.stream()
        steps = [stream.step(SPIKES.between(*edges[k : k + 2])) for k in range(len(edges) - 1)]
        assert_allclose(np.concatenate(steps), model.predict(SPIKES).iloc[:n_rows], rtol=1e-9)
        assert len(stream.times) < 200


def test_a_stream_takes_times_and_refuses_to_go_back(decoder):
    stream, first = decoder.stream(), SPIKES.between(0 * ms, 2 * second)
    with pytest.raises(ValueError, match="needs the spikes up to 3 s"):
        stream.step(first, at=3 * second)
    at = [1.23, 2] * second
    assert_allclose(stream.step(first, at=at), decoder.predict(SPIKES, at=at))
    with pytest.raises(ValueError, match="Pass each spike once"):
        stream.step(first)
    with pytest.raises(ValueError, match="must ascend"):
        stream.step(Spikes([], [] * ms), at=1 * second)
    silence = stream.step(Spikes([], [] * ms), at=2.5 * second)
    assert_allclose(silence, decoder.predict(first.between(0 * ms, 3 * second), at=2.5 * second))


def test_a_stream_refuses_the_gaps_between_epochs(decoder):
    with pytest.raises(ValueError, match="new stream for each epoch"):
        decoder.stream().step(group().restrict(nap.IntervalSet([0, 5], [2, 7])))


def test_times_may_be_a_list_of_quantities(decoder):
    expected = decoder.predict(SPIKES, at=[1.5, 2] * second)
    for at in [1500 * ms, 2 * second], [1500 * pq.ms, 2 * pq.s]:
        assert_allclose(decoder.predict(SPIKES, at=at), expected)
        assert_allclose(Spikes.read([at, []], unit=ms).times_, [1.5, 2])


def test_a_column_of_trains_is_matched_by_its_index(linear):
    column = pd.Series(TRAINS, 10 * np.arange(8))
    model = clone(LINEAR).fit(Spikes.read(column, unit=second), TRAIN)
    turned = Spikes.read(column[::-1], unit=second)
    assert_allclose(model.predict(turned, at=TEST), linear.predict(SPIKES, at=TEST))


@pytest.mark.parametrize("index", [TIMES + 7, pd.to_timedelta(TIMES + 7, "s")])
def test_a_coded_signal_keeps_the_clock_that_a_decoder_reads(index):
    spikes = encode.poisson(pd.DataFrame(FIELDS, index), rate=40 * Hz, dt=50 * ms, random_state=0)
    plain = encode.poisson(FIELDS, rate=40 * Hz, dt=50 * ms, random_state=0)
    assert_allclose(spikes.times_, plain.times_ + 7.05)


def test_a_copy_of_a_stream_has_a_state_of_its_own(decoder):
    stream, first = decoder.stream(), SPIKES.between(0 * ms, 2 * second)
    twin = copy.copy(stream)
    assert_array_equal(stream.step(first), twin.step(first))


def test_an_ensemble_refuses_a_decoder():
    with pytest.raises(TypeError, match="cannot hold a Decoder"):
        Ensemble(LINEAR).fit(SPIKES, TRAIN)


def test_models_and_streams_are_saved_whole(ahead, linear, tmp_path):
    stream = ahead.stream()
    stream.step(SPIKES.between(0 * ms, 2 * second))
    named = clone(LINEAR).fit(group(), TRAIN)
    for original in ahead, linear, named, Decoder(dt=5 * ms), ahead.stream(), stream:
        original.save(tmp_path / "file")
        assert_same(load(tmp_path / "file"), original)
        assert_same(pickle.loads(pickle.dumps(original)), original)
    rest = SPIKES.between(2 * second, 3 * second)
    assert_array_equal(load(tmp_path / "file").step(rest), stream.step(rest))


@pytest.mark.parametrize("field", ["mean", "hidden_weights", "output_weights", "limits"])
def test_a_damaged_file_is_refused(decoder, field, tmp_path):
    decoder.save(tmp_path / "file")
    with edited(tmp_path / "file", tmp_path / "damaged") as (document, _):
        decoding = document["model"]["fitted"]["decoding_"]
        decoding[field] = decoding["intercept"]
    with pytest.raises(ModelFileError, match=field):
        load(tmp_path / "damaged")


@pytest.mark.slow
def test_a_reservoir_adds_what_filtered_rates_cannot_see(tmp_path):
    """Its cell detects coincidences of two units, whose rates say nothing."""
    rng, together = (
        np.random.default_rng(0),
        np.repeat(np.random.default_rng(1).random(60) < 0.5, 20),
    )
    first = np.arange(3000) * 0.02 + rng.uniform(0.0035, 0.0065, 3000)
    other = first + np.where(
        together[(first / 0.05).astype(int)], 0, rng.choice([-1, 1], 3000) * 0.003
    )
    spikes = Spikes.read([first * second, other * second], duration=60 * second)
    inputs = SpikeGeneratorGroup(2, [], [] * ms, dt=1 * ms)
    cell = NeuronGroup(
        1, "dv/dt = -v / (2*ms) : 1", "exact", threshold="v > 1", reset="v = 0", dt=1 * ms
    )
    synapses = Synapses(inputs, cell, on_pre="v += 1")
    synapses.connect()
    network = Network(inputs, cell, synapses)
    reservoir = from_brian(network, input=inputs, output=cell, sample_duration=10 * ms)
    target = pd.Series(together * 1.0, TIMES)
    model = clone(LINEAR).set_params(reservoir=reservoir).fit(spikes, target.iloc[:900])
    assert model.score(spikes, target.iloc[900:]) > 0.8
    assert clone(LINEAR).fit(spikes, target.iloc[:900]).score(spikes, target.iloc[900:]) < 0.3
    at = TIMES[:100] * second
    assert_allclose(
        model.predict(spikes.between(0 * ms, 5 * second), at=at), model.predict(spikes, at=at)
    )
    model.save(tmp_path / "file")
    assert_array_equal(load(tmp_path / "file").predict(spikes, at=at), model.predict(spikes, at=at))
    early = spikes.between(0 * ms, 5.01 * second)
    assert_allclose(model.stream().step(early, at=at), model.predict(spikes, at=at))


def test_silent_units_and_a_constant_target():
    spikes = Spikes(SPIKES.indices, SPIKES.times, n_neurons=10)
    model = Decoder(random_state=0).fit(spikes, pd.Series(5.0, TIMES[:200]))
    assert_allclose(model.predict(spikes, at=TEST), 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: clone(d).fit(SPIKES, PLACE), "no time stamps"),
        (lambda d: clone(d).fit(SPIKES, PLACE, times=TIMES), "times needs Brian units"),
        (lambda d: clone(d).fit(SPIKES, PLACE, times=TIMES[1:] * second), "1199 times"),
        (lambda d: clone(d).fit(SPIKES, pd.Series(PLACE)), "index of target holds int64"),
        (lambda d: clone(d).fit(SPIKES, pd.Series(PLACE, TIMES * 1000)), "same clock and unit"),
        (lambda d: clone(d).fit(SPIKES, pd.Series(PLACE, TIMES + 100)), "same clock and unit"),
        (lambda d: clone(d).fit(SPIKES, TRAIN * np.nan), "There are 0"),
        (lambda d: clone(d).fit(SPIKES, TRAIN * np.inf), "infinity"),
        (lambda d: clone(d).fit(TRAINS, TRAIN), "unit=second"),
        (lambda d: clone(d).fit([SPIKES, SPIKES], TRAIN), "list of as many"),
        (lambda d: clone(d).fit(Spikes([], [] * ms, n_neurons=2), TRAIN), "needs spikes"),
        (lambda d: Decoder(ESN()).fit(SPIKES, TRAIN), "spiking reservoir or None"),
        (lambda d: Decoder(lookahead=-1 * ms).fit(SPIKES, TRAIN), "lookahead must be at least 0"),
        (lambda d: Decoder(dt=0.1).fit(SPIKES, TRAIN), "dt needs Brian units"),
        (lambda d: Decoder().predict(SPIKES), "not fitted"),
        (lambda d: d.predict(Spikes([8], [1] * ms)), "9 neurons, but 8"),
        (lambda d: d.predict(SPIKES, at=[500] * second), "same clock and unit"),
        (lambda d: d.predict(SPIKES, at=TIMES), "at needs Brian units"),
    ],
)
def test_bad_input_is_named(linear, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(linear)


@pytest.mark.slow
def test_position_is_decoded_from_the_hippocampus():
    spikes, position = datasets.hippocampus()
    folds = np.split(position.index.to_numpy(), 5)
    estimates = [
        Decoder(random_state=0).fit(spikes, position.drop(fold)).predict(spikes, at=fold * second)
        for fold in folds
    ]
    assert r2_score(position, np.vstack(estimates)) > 0.85


def test_milliseconds_that_are_read_as_seconds_are_refused(linear):
    slow = Spikes.read([1000 * train for train in TRAINS], unit=second)
    with pytest.raises(ValueError, match="same clock and unit"):
        clone(LINEAR).fit(slow, TRAIN)
    assert np.isfinite(linear.score(SPIKES, TARGET.iloc[:8]))  # a short target is no mistake


def test_gaps_between_the_units_numbers_change_nothing():
    times = np.arange(400) * 0.05
    target = np.sin(times)
    spikes = encode.poisson(np.c_[1 + target, 1 - target], rate=40 * Hz, dt=50 * ms, random_state=0)
    sparse = Spikes(900 * spikes.indices + 7, spikes.times, duration=spikes.duration)
    dense, spread = (
        Decoder(random_state=0).fit(x, target, times=times * second).predict(x, at=times * second)
        for x in (spikes, sparse)
    )
    assert_allclose(spread, dense, atol=1e-9)
