"""Every model reads times, names and units alike, and answers in the caller's type."""

import brian2
import neo
import numpy as np
import pandas as pd
import pynapple as nap
import pytest
import quantities as pq
from hypothesis import given
from hypothesis import strategies as st
from labelled import IN_MILLIVOLTS, STEP, dressed, forms, seeded
from numpy.testing import assert_allclose, assert_array_equal
from reference import LINEAR, LINEAR_LOOP, PLAIN, waves
from sklearn.base import clone

from brian_tdsrc import ESN, Classifier, Ensemble, Forecaster, Regressor, baselines, load, tune
from brian_tdsrc.analysis import health

VALUES = waves(120, 3) + np.random.default_rng(0).normal(0, 0.1, (120, 3))
TARGET = VALUES[:, 0] - 2 * np.roll(VALUES[:, 1], 1)
DAYS = pd.date_range("2021", periods=120)
FRAME = pd.DataFrame(VALUES, DAYS, ["a", "b", "c"])
FORECASTER, REGRESSOR = Forecaster(ESN(8), **LINEAR_LOOP), Regressor(ESN(8), **LINEAR)
CLASSIFIER = Classifier(ESN(8), **PLAIN)
FORECASTERS = {
    "forecaster": FORECASTER,
    "ensemble": Ensemble(FORECASTER, 2),
    "baseline": baselines.linear(3),
}
FITS = {name: clone(model).fit for name, model in FORECASTERS.items()} | {
    "regressor": lambda X: clone(REGRESSOR).fit(X, X),
    "classifier": lambda X: clone(CLASSIFIER).fit([X, X], [0, 1]),
    "tune": lambda X: tune(FORECASTER, X, n_trials=1),
}
READERS = FITS | {"health": lambda X: health(ESN(8, random_state=0), X)}


def for_each(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=cases)


def library(value):
    return type(value).__module__.split(".")[0]


def seconds(series):
    if isinstance(series, neo.AnalogSignal):
        return series.times.rescale("s").magnitude
    if library(series) == "pynapple":
        return series.t
    index = series.index
    return np.array(
        (index - pd.Timestamp("2024") if index.dtype.kind == "M" else index).total_seconds()
    )


def channel_names(series):
    is_neo = isinstance(series, neo.AnalogSignal)
    return list(series.array_annotations["channel_names"] if is_neo else series.columns)


@pytest.fixture(scope="module")
def models():
    """Fitted on millivolts, every 4 ms."""
    X = dressed(VALUES)
    return {name: clone(model).fit(X) for name, model in FORECASTERS.items()} | {
        "tuned": tune(FORECASTER, X, n_trials=2),
        "regressor": clone(REGRESSOR).fit(X, TARGET),
        "regressors": Ensemble(REGRESSOR, 2).fit(X, TARGET),
        "classifier": clone(CLASSIFIER).fit([X[:40], X[40:80], X[80:]], [0, 1, 2]),
    }


@seeded
@given(forms)
def test_a_forecast_keeps_its_values_and_takes_the_callers_type_times_and_units(models, form):
    X = dressed(VALUES, **form)
    unit = IN_MILLIVOLTS[form["units"]] if form["kind"] == "neo" else 1
    for model in (models[name] for name in [*FORECASTERS, "tuned"]):
        results = [
            (model.predict(X), model.predict(VALUES), 1),
            (model.forecast(4, X), model.forecast(4, VALUES), 120),
        ]
        if hasattr(model, "stream"):
            results.append((model.stream().step(X), model.predict(VALUES), 1))
        for result, expected, first in results:
            assert type(result) is type(X) and channel_names(result) == ["a", "b", "c"]
            assert form["kind"] != "neo" or result.units == X.units
            assert_allclose(np.asarray(result) * unit, expected, atol=1e-7)
            times = form["start"] + STEP * (first + np.arange(len(expected)))
            assert_allclose(seconds(result), times, rtol=0, atol=1e-6)
        assert model.score(X) == pytest.approx(model.score(VALUES))


@seeded
@given(forms)
def test_other_results_do_not_change(models, form):
    X, regressor = dressed(VALUES, **form), models["regressor"]
    for call in (
        regressor.predict,
        models["regressors"].predict,
        lambda x: regressor.stream().step(x),
    ):
        result = call(X)
        assert library(result) == library(X)
        assert_allclose(np.ravel(np.asarray(result)), call(VALUES), atol=1e-7)
        assert_allclose(seconds(result), seconds(X), rtol=0, atol=1e-6)
    decide = models["classifier"].decision_function
    assert_allclose(decide([X]), decide([VALUES]), atol=1e-7)
    assert_allclose(*(health(regressor, x).activity for x in (X, VALUES)), atol=1e-7)


@pytest.mark.slow
@seeded
@given(forms)
def test_a_fit_does_not_depend_on_the_start_or_the_units(models, form):
    X = dressed(VALUES, **form | {"order": (0, 1, 2)})
    unit = IN_MILLIVOLTS[form["units"]] if form["kind"] == "neo" else 1
    for name, model in FORECASTERS.items():
        forecast = clone(model).fit(X).forecast(3)
        assert type(forecast) is type(X)
        assert_allclose(np.asarray(forecast) * unit, models[name].forecast(3, VALUES), atol=1e-5)


@seeded
@given(forms, st.sampled_from([0.25, 1.05, 24]))
def test_another_sampling_step_is_refused(models, form, ratio):
    X = dressed(VALUES, **form, step=STEP * ratio)
    calls = [lambda X: models["classifier"].predict([X]), lambda X: health(models["tuned"], X)]
    calls += [model.predict for name, model in models.items() if name != "classifier"]
    calls += [lambda X, name=name: models[name].forecast(1, X) for name in FORECASTERS]
    for call in [*calls, models["forecaster"].stream, models["regressor"].stream().step]:
        with pytest.raises(ValueError, match="fitted on a step of 4 ms"):
            call(X)


def test_units_of_another_kind_are_refused(models):
    X = neo.AnalogSignal(VALUES, "pA", sampling_period=4 * pq.ms)
    for name, model in models.items():
        with pytest.raises(ValueError, match="cannot be converted to mV"):
            model.predict([X] if name == "classifier" else X)


def test_a_regressor_answers_in_the_units_of_its_target():
    y = neo.AnalogSignal(TARGET, "pA", sampling_period=4 * pq.ms)
    for model in clone(REGRESSOR), Ensemble(REGRESSOR, 2):
        model.fit(dressed(VALUES), y)
        assert model.predict(dressed(VALUES, units="V")).units == pq.pA
        assert model.score(VALUES, y.rescale("nA")) == pytest.approx(model.score(VALUES, TARGET))


def test_a_stream_learns_the_same_in_any_units(models):
    results = []
    for units in "mV", "V":
        X, stream = dressed(VALUES, units=units), models["forecaster"].stream()
        stream.step(X[:60])
        results.append([stream.update(X[1:61]).rescale("mV"), stream.step(X[60:]).rescale("mV")])
    assert_allclose(*results, atol=1e-7)


@pytest.mark.parametrize("lengths", [(5, 5), (5, 3)])
def test_spike_times_are_never_read_as_amplitudes(models, lengths):
    trains = [neo.SpikeTrain(np.arange(n) / 10, 1 * pq.s, "s") for n in lengths]
    group = nap.TsGroup({k: nap.Ts(train.magnitude) for k, train in enumerate(trains)})
    for trials in trains, [trains, trains], [trains], [group, group], group:
        with pytest.raises(TypeError, match="filter_spikes"):
            models["classifier"].predict(trials)  # which was fitted on sampled signals
    for name in sorted(READERS.keys() - {"classifier"}):
        with pytest.raises(TypeError, match="filter_spikes"):
            READERS[name](trains[0])


@pytest.mark.parametrize("n_units", [1, 3])
def test_a_classifier_reads_neo_trains_as_spikes(n_units, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    times = [np.sort(rng.uniform(0.5 * k, 0.5 * k + 0.5, (n_units, 20))) for k in labels]

    def trials(start, unit):
        def train(t):
            span = {"t_start": start * pq.s, "t_stop": (start + 1) * pq.s}
            return neo.SpikeTrain(((t + start) * pq.s).rescale(unit), **span)

        return [train(t[0]) if n_units == 1 else list(map(train, t)) for t in times]

    model = Classifier(ESN(20), n_lags=3, random_state=0).fit(trials(0, "s")[:30], labels[:30])
    assert model.spike_step_ == 1 / 32
    assert model.score(trials(0, "s")[30:], labels[30:]) == 1
    ages = (np.arange(1, 33)[:, None, None] / 32 - times[0]) * 32
    rates = (32 * np.exp(-ages) * (ages > 0)).sum(axis=2)
    expected = model.decision_function([rates])
    model.save(tmp_path / "model")
    for each, later in [(model, trials(3000, "ms")), (load(tmp_path / "model"), trials(0, "s"))]:
        assert_allclose(each.decision_function(later[:1]), expected, atol=1e-6)


def test_inputs_and_targets_are_aligned_by_their_dates_or_refused():
    y, fitted = pd.Series(TARGET, DAYS), clone(REGRESSOR).fit(VALUES[10:], TARGET[10:])
    calls = [clone(REGRESSOR).fit, Ensemble(REGRESSOR, 2).fit, fitted.score]
    for call in [*calls, lambda X, y: tune(REGRESSOR, X, y, n_trials=1)]:
        with pytest.raises(ValueError, match="different times"):
            call(FRAME, y.shift(10, "D"))
    assert_array_equal(clone(REGRESSOR).fit(FRAME, y[10:]).predict(VALUES), fitted.predict(VALUES))
    assert fitted.score(FRAME[10:], y) == fitted.score(VALUES[10:], TARGET[10:])


@for_each("read", READERS)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (FRAME.drop(DAYS[19::20]), r"not evenly spaced.*reset_index\(drop=True\)"),
        (FRAME.set_axis(np.arange(2020, 1900, -1)), "do not increase"),
        (FRAME.astype("Float64").mask(VALUES[7, 1] == FRAME, pd.NA), "row 7, channel 1.*missing"),
    ],
    ids=["gaps", "descending years", "NA"],
)
def test_what_would_be_misread_is_refused(read, bad, message):
    with pytest.raises(ValueError, match=message):
        read(bad)


@for_each("read", {name: read for name, read in READERS.items() if name != "classifier"})
def test_a_transposed_array_gets_a_hint(read):
    with pytest.raises(ValueError, match="time must be the first axis"):
        read(waves(2000, 3).T)


def test_epochs_are_trials():
    X = dressed(VALUES, "pynapple").restrict(nap.IntervalSet([0, 0.279], [0.201, 1]))
    trials = [VALUES[:51], VALUES[70:]]
    for name in [*FORECASTERS, "regressor", "tune"]:
        expected = np.vstack(FITS[name](trials).predict(trials))
        result = FITS[name](X).predict(X)
        assert_allclose(result.values, expected)
        assert len(result.time_support) == 2
    assert_allclose(*(READERS["health"](x).activity for x in (X, trials)))
    decisions = (clone(CLASSIFIER).fit(x, [0, 1]).decision_function(x) for x in (X, trials))
    assert_allclose(*decisions)
    with pytest.raises(ValueError, match="one series"):
        FITS["forecaster"](X).stream(X)


@for_each("model", FORECASTERS)
def test_awkward_labels_are_continued_and_kept(model):
    days = pd.date_range(end="2024-09-06", periods=120, tz="America/Santiago")
    forecast = clone(model).fit(FRAME.set_axis(days)).forecast(4)
    assert forecast.index.day.tolist() == [7, 8, 9, 10] and forecast.index.tz == days.tz
    frames = pd.to_timedelta(np.arange(124) / 30, "s")
    columns = pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)], names=["site", "probe"])
    forecast = clone(model).fit(pd.DataFrame(VALUES, frames[:120], columns)).forecast(4)
    assert_allclose(forecast.index.total_seconds(), np.arange(120, 124) / 30, atol=1e-6)
    pd.testing.assert_index_equal(forecast.columns, columns)


def test_a_bare_reservoirs_health_matches_columns_by_name():
    reservoir = ESN(8, random_state=0).fit(FRAME)
    assert_allclose(*(health(reservoir, x).activity for x in (FRAME[["c", "a", "b"]], VALUES)))


def test_lists_of_quantities_keep_their_units():
    model = clone(REGRESSOR).fit(VALUES * pq.mV, TARGET)
    rows = [[value * brian2.mV for value in row] for row in VALUES[:5]]
    assert_allclose(model.predict(rows), model.predict(VALUES[:5]))
    assert_allclose(model.stream().step(rows[0]), model.stream().step(VALUES[0]))
    with pytest.raises(TypeError, match="single quantities"):
        model.stream().step([value * pq.V for value in VALUES[0]])


def test_a_brian_signal_must_be_in_the_units_of_training():
    model, cells = clone(REGRESSOR).fit(VALUES * pq.mV, TARGET), brian2.NeuronGroup(3, "v : volt")
    played = brian2.TimedArray(VALUES * brian2.mV, dt=brian2.ms)
    for signal in played, cells.v, brian2.linked_var(cells, "v"):
        with pytest.raises(ValueError, match="is in V, but the model was fitted in mV"):
            model.to_brian(signal)
