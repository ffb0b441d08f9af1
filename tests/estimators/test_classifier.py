import enum
import subprocess

import neo
import numpy as np
import pandas as pd
import pytest
from brian2 import Network, StateMonitor, ms, pA, second
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from brian_tdsrc import ESN, Classifier, Spikes, SpikingReservoir, load
from brian_tdsrc.pipeline import features
from brian_tdsrc.pipeline.settings import Settings
from brian_tdsrc.pipeline.trial_means import TrialMeans
from brian_tdsrc.readout.stack import stack


def waves(n_each=10, paces=(0.3, 0.8, 1.6), seed=0, lengths=(15, 30)):
    """Noisy sines of random phase and length, sorted by their pace."""
    rng, y = np.random.default_rng(seed), np.repeat(range(len(paces)), n_each)
    times = [np.arange(rng.integers(*lengths)) for _ in y]
    X = [np.sin(paces[k] * t + rng.uniform(0, 7)) for k, t in zip(y, times, strict=True)]
    return [x + 0.05 * rng.standard_normal(len(x)) for x in X], y


def small(**options):
    return Classifier(ESN(30), random_state=0, **options)


def test_the_default_learns_from_trials_sorted_by_label():
    assert Classifier(random_state=0).fit(*waves()).score(*waves(seed=1)) >= 0.9


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_it_is_ridge_on_trial_means(n_lags, lag_step, window, washout, passthrough):
    X, y = waves(lengths=(3, 12))  # often shorter than the lags
    options = {"n_lags": n_lags, "lag_step": lag_step, "window": window, "washout": washout}
    model = small(**options, passthrough=passthrough, powers=[1, 2], lag_decay=0.5, alpha=0.01)
    model.fit(X, y)

    windows = [stack(model.scaler_.transform(x[:, None]), range(window)) for x in X]
    states, delays = model.reservoir_.transform(windows), np.arange(n_lags) * lag_step
    decay = np.repeat(0.5 ** np.arange(n_lags), 30)
    groups = [([stack(rows**power, delays) for rows in states], decay) for power in (1, 2)]
    columns = []
    for trials, factor in groups + [(windows, 1)] * passthrough:
        means = np.array([rows[washout:].mean(axis=0) for rows in trials])
        columns.append(factor * means / np.sqrt(means.var(axis=0).mean()))
    design = np.hstack(columns)
    expected = Ridge(0.01 * len(X)).fit(design, 2 * np.eye(3)[y] - 1).predict(design)
    assert_allclose(model.decision_function(X), expected, atol=1e-8)


@pytest.mark.parametrize("n_features", [5, 60])
def test_leave_one_out_matches_refitting(n_features):
    rng, alphas = np.random.default_rng(0), [10, 0.3, 1e-4]
    columns = rng.standard_normal((20, n_features)) + 3
    columns /= np.sqrt(columns.var(axis=0).mean())
    targets = columns[:, :2] + 0.5 * rng.standard_normal((20, 2))
    left_out = [cross_val_predict(Ridge(20 * alpha), columns, targets, cv=20) for alpha in alphas]
    losses = np.mean((left_out - targets) ** 2, axis=(1, 2))
    means = TrialMeans([0], [1], columns[:, None, None, None], np.empty((20, 1, 0)))
    fit = means.fit(Settings(), targets, np.ones(20), alphas)
    assert fit.alpha == alphas[losses.argmin()]
    assert fit.loss == pytest.approx(losses.min())


def test_long_trials_give_the_same_readout_in_blocks(monkeypatch):
    X, y = waves(2, lengths=(1500, 2500))
    model = small(n_lags=3, lag_step=600, alpha=0.1, washout=1100)
    whole = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(features, "_FEATURES_AT_ONCE", 1)
    assert_allclose(model.fit(X, y).decision_function(X), whole, atol=1e-9)


@pytest.mark.parametrize(("n_neurons", "n_lags"), [(30, 5), (700, 2)])
def test_automatic_lags_and_powers_keep_to_the_feature_budget(n_neurons, n_lags):
    model = Classifier(ESN(n_neurons), n_lags="auto", powers="auto", random_state=0).fit(*waves(3))
    tried = model.selection_results_
    assert tried.n_lags.max() == n_lags
    n_parts = [1 if isinstance(pooling, str) else pooling for pooling in tried.pooling]
    assert (tried.n_lags * tried.powers.map(len) * n_parts).max() * n_neurons <= 2000


def test_the_choice_of_alpha_is_not_fooled_by_random_labels():
    X = list(np.random.default_rng(0).standard_normal((60, 10)))
    model = Classifier(ESN(200), random_state=0).fit(X, np.arange(60) % 2)
    assert np.abs(model.decision_function(X)).mean() < 0.5  # memorising would give 1


def test_the_order_of_the_trials_does_not_matter():
    (X, y), order = waves(), np.random.default_rng(0).permutation(30)
    model = small(n_lags=3, window="auto", powers="auto")
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.fit([X[k] for k in order], y[order]).decision_function(X), expected, 1e-5)


Pace = enum.Enum("Pace", "SLOW FAST")


@pytest.mark.parametrize(
    "names", [["b", "a"], [True, False], [0.5, 2.5], [(1, 2), (0, 1)], list(Pace), [1, "1"]]
)
def test_labels_of_any_type(names):
    X, y = waves(paces=(0.3, 1.6))
    labels = [names[k] for k in y]
    model = small().fit(X, labels)
    assert model.predict(X).tolist() == labels
    assert model.score(X, pd.Series(labels)) == 1
    assert model.decision_function(X).shape == (20,)


def test_named_units_are_matched_by_name_also_where_spikes_become_rates():
    trains = [[10, 20, 30, 90] * ms, [90] * ms]
    X, y = [{"a": trains[k], 1: trains[1 - k]} for k in (0, 1)] * 3, [0, 1] * 3
    model = Classifier("none").fit(X, y)
    assert model.predict([dict(reversed(trial.items())) for trial in X]).tolist() == y
    with pytest.raises(ValueError, match="same neurons"):
        model.predict([{"b": trains[0], 1: trains[1]}])


def test_arrays_lists_and_frames_are_all_trials():
    X, y = waves(lengths=(20, 21))
    expected = small().fit(X, y).decision_function(X)
    table = np.array(X)
    for same in table, table[:, :, None], table.tolist(), pd.DataFrame(table):
        assert_array_equal(small().fit(same, y).decision_function(same), expected)
    frames = [pd.DataFrame({"a": x, "b": x**2}) for x in X]
    model = small().fit(frames, y)
    swapped = [frame[["b", "a"]] for frame in frames]
    assert_array_equal(model.decision_function(swapped), model.decision_function(frames))
    with pytest.raises(ValueError, match=r"\[trial\]"):
        model.predict(frames[0])


def test_identical_trials_get_the_commonest_label():
    model = small().fit([np.arange(5.0)] * 6, list("abbbbc"))
    assert model.predict([np.ones(3)]).tolist() == ["b"]


def test_bad_input_is_refused_and_the_fit_survives():
    X, y = waves()
    model = small().fit(X, y)
    before = model.decision_function(X)
    for trials, labels, message in [
        (X, y[1:], "30 trials and y has 29"),
        (X, np.zeros(30), "two classes"),
        (X, [None, *y[1:]], "no label for trial 0"),
        (X, np.eye(3)[y], "one label for each trial"),
        (X[0], y, "list of trials"),
        ([], [], "list of trials"),
        ([*X[1:], np.array([np.nan])], y, r"X\[29\] holds NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(trials, labels)
    assert_array_equal(model.decision_function(X), before)
    with pytest.raises(ValueError, match="Lower washout"):
        small(washout=20).fit(X, y)
    with pytest.raises(ValueError, match="never fired"):
        Classifier(SpikingReservoir(bias=-1e4 * pA)).fit(X, y)


@pytest.mark.slow
def test_brian_gives_the_same_decision():
    X, y = waves(3, lengths=(6, 7))
    model = Classifier(SpikingReservoir(20), pooling="mean", random_state=0).fit(X, y)
    built, duration = model.to_brian(X[0]), model.reservoir_.sample_duration
    monitor = StateMonitor(built, "prediction", record=True, dt=duration, when="end")
    Network(built, monitor).run(6.5 * duration)
    expected = model.decision_function(X[:1])
    assert_allclose(monitor.prediction[:, 1:].mean(axis=1), expected[0], atol=1e-6)
    model.reservoir_.engine = "runtime"
    assert_allclose(model.decision_function(X[:1]), expected, atol=1e-6)


@pytest.mark.slow
def test_japanese_vowels():
    vowels = pytest.importorskip("sktime.datasets").load_japanese_vowels
    train, test = (vowels(split, return_type="df-list") for split in ("train", "test"))
    models = [Classifier(SpikingReservoir(200), random_state=k).fit(*train) for k in range(5)]
    assert np.mean([model.score(*test) for model in models]) >= 0.985
    for model in models:
        assert model.readout_.weights_.matrix().shape[0] <= 2000
        assert not model.settings_.passthrough
        assert model.reservoir_.circuit_.steps_per_sample <= 500
        inputs = [model.scaler_.transform(trial.to_numpy()) for trial in test[0]]
        rates = model.reservoir_.transform([stack(x, model.input_delays_) for x in inputs])
        means = np.vstack(rates).mean(axis=0)
        assert means[means > 0].mean() <= 200


@pytest.mark.parametrize("pooling", ["mean", "end", 3])
def test_without_a_reservoir_it_is_ridge_on_the_pooled_input(pooling, tmp_path):
    X, y = waves(lengths=(2, 12))
    model = Classifier("none", pooling=pooling, n_lags=1, alpha=0.01).fit(X, y)
    # Tripling each sample puts the borders of the thirds between samples.
    pool = {"mean": lambda x: [x.mean()], "end": lambda x: x[-1:]}.get(
        pooling, lambda x: x.repeat(3).reshape(3, -1).mean(axis=1)
    )
    design = np.array([pool(x) for x in X])
    design /= np.sqrt(design.var(axis=0).mean())
    expected = Ridge(0.01 * len(X)).fit(design, 2 * np.eye(3)[y] - 1).predict(design)
    assert model.readout_.predict(X[0]).shape == (len(X[0]), 3 * design.shape[1])
    model.save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").decision_function(X), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("telling", "pooling"), [(slice(None), "mean"), (-1, "end"), (slice(4), 6)]
)
def test_the_pooling_follows_where_the_trials_differ(telling, pooling):
    X, y = np.random.default_rng(0).standard_normal((200, 24)), np.arange(200) % 2
    X[:, telling] += (y - 0.5)[:, None] if isinstance(telling, slice) else 3 * y
    assert Classifier("none", n_lags=1, pooling="auto").fit(X, y).settings_.pooling == pooling


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["end", 4])
def test_an_export_pools_alike(pooling, tmp_path):
    X, y = waves(3, lengths=(7, 8))
    model = Classifier(SpikingReservoir(20), pooling=pooling, washout=1, random_state=0).fit(X, y)
    folder = model.export(tmp_path / "project")
    np.savetxt(folder / "in.csv", X[0])
    subprocess.run("make -s && ./main in.csv out.csv", shell=True, cwd=folder, check=True)
    decision = np.loadtxt(folder / "out.csv", delimiter=",")
    assert_allclose(decision, model.decision_function(X[:1])[0], atol=1e-6)
    if pooling == 4:
        with pytest.raises(ValueError, match="pooling=4"):
            model.to_brian(X[0])


def test_bare_spike_times_are_asked_for_their_unit():
    raw = [[np.linspace(0, 0.1, 2 + k % 2), np.linspace(0, 0.1, 5)] for k in range(6)]
    model, labels = Classifier("none"), np.arange(6) % 2
    with pytest.raises(TypeError, match="unit="):
        model.fit(raw, labels)
    model.fit([[times * 1000 * ms for times in trial] for trial in raw], labels)
    with pytest.raises(TypeError, match="unit="):
        model.predict(raw)


def test_a_reservoirs_noise_does_not_give_away_a_trials_place_in_the_list():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    train, test = rng.normal(size=(2, 80, 10))
    model = Classifier(ESN(150, noise_std=1), alpha=1e-3, pooling="mean", random_state=0)
    assert abs(model.fit(train, labels).score(test, labels) - 0.5) < 0.17  # three standard errors


def test_trials_of_spikes_come_in_any_kind_of_list():
    rng, labels, block = np.random.default_rng(0), np.arange(12) % 2, neo.Block()
    times = np.sort(rng.uniform(0, 0.1, (12, 2, 4))) + 0.1 * labels[:, None, None]
    trials = [Spikes.read(list(trial), unit=second, duration=0.25 * second) for trial in times]
    for trial in times:
        block.segments.append(segment := neo.Segment())
        segment.spiketrains.extend([neo.SpikeTrain(t, 0.25, "s") for t in trial])
    model = Classifier("none").fit(trials, labels)
    expected = model.decision_function(trials)
    for form in block.segments, list(block.segments), np.array(trials), pd.Series(trials):
        assert_allclose(Classifier("none").fit(form, labels).decision_function(form), expected)
    silent = [Spikes([], [] * second), Spikes([], [] * second, duration=model.spike_step_ * second)]
    assert_allclose(*model.decision_function(silent))
