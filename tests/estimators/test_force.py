import itertools
import pickle
import subprocess

import numpy as np
import psutil
import pytest
from brian2 import Network, StateMonitor, ms, mV, second
from force_reference import force_by_hand
from numpy.testing import assert_allclose, assert_array_equal

from brian_tdsrc import ESN, Force, Forecaster, Regressor, SpikingReservoir, load, metrics, tune
from brian_tdsrc.experiments.force_networks import IZHIKEVICH, LIF

PHASE = np.arange(1600) / 8
CIRCLE = np.column_stack([np.sin(PHASE), 3 + 2 * np.cos(2 * PHASE)])


@pytest.mark.parametrize("has_input", [False, True])
def test_an_esn_learns_the_weights_of_a_plain_loop(has_input):
    force = Force(alpha=0.5, every=3, start=7, stop=90)
    options = {"delays": [0, 2], "powers": (1, 2), "random_state": 0}
    y, cue = CIRCLE[:100], np.cos(PHASE[:100, None] / 3)
    if has_input:
        model = Regressor(ESN(12), learning=force, **options).fit(cue, y)
    else:
        model = Forecaster(ESN(12), learning=force, margin=np.inf, **options).fit(y)
    esn, state = model.reservoir_, np.zeros(12)
    y, cue = ((x - x.mean(axis=0)) / x.std(axis=0) for x in (y, cue))

    def advance(k, output):
        if has_input:
            output = output.clip(*model.pipeline_.predictor.feedback_range)
        drive = np.append(cue[k, : int(has_input)], output) @ esn.input_weights_
        new = np.tanh(drive + state @ esn.weights_ + esn.bias_)
        state[:] += esn.leak_rate_ * (new - state)
        return state.copy()

    shift = 0 if has_input else 1
    due = np.arange(7, 90, 3) - shift
    expected = force_by_hand(advance, y[shift:], due, 0.5, delays=[0, 2], powers=[1, 2])
    weights = model.readout_.weights_
    assert_allclose(np.vstack([weights.matrix(), weights.intercept]), expected, atol=1e-9)


def test_the_defaults_learn_and_the_model_is_an_ordinary_one(tmp_path):
    model = Forecaster(ESN(100), learning=Force(), random_state=0).fit(CIRCLE[:1500])
    forecast = model.forecast(100)
    assert metrics.nrmse(CIRCLE[1500:], forecast) < 0.05
    model.set_params(learning=Force(every=2, stop=3 * second)).save(tmp_path / "model.tdsrc")
    for twin in load(tmp_path / "model.tdsrc"), pickle.loads(pickle.dumps(model)):
        assert twin.learning == Force(every=2, stop=3 * second)
        assert_array_equal(twin.forecast(100), forecast)
    stream = model.stream(CIRCLE[:1500])
    for now, following in itertools.pairwise(CIRCLE[1500:]):
        stream.step(now)
        assert np.abs(stream.update(following)).max() < 0.05


def test_a_cue_chooses_the_pattern(tmp_path):
    cues = [np.full(1200, level) for level in (-1.0, 1.0)] * 2
    patterns = [np.sin(PHASE[:1200] * (1.25 + cue / 4)) for cue in cues]
    model = Regressor(ESN(100), learning=Force(), random_state=0).fit(cues, patterns)
    for cue, pattern in zip(cues[:2], patterns, strict=False):
        made = model.predict(cue)
        peaks = [np.abs(np.fft.rfft(x[400:])).argmax() for x in (made, pattern)]
        assert abs(peaks[0] - peaks[1]) <= 1 and made[400:].std() == pytest.approx(0.71, abs=0.1)
    model.save(tmp_path / "model.tdsrc")
    stream = load(tmp_path / "model.tdsrc").stream()
    pieces = [stream.step(cue[:50]), [stream.step(1.0), stream.step(1.0)], stream.step(cue[:48])]
    assert_allclose(np.concatenate(pieces), made[:100], atol=1e-9)
    assert np.isfinite(stream.update(pattern[52:100])).all()
    stream.step(1.0)
    stream.save(tmp_path / "stream.tdsrc")
    assert_array_equal(load(tmp_path / "stream.tdsrc").step(cue[:5]), stream.step(cue[:5]))


def test_rows_of_no_weight_are_not_learnt():
    model = Regressor(ESN(12), learning=Force(start=9), n_lags=1, random_state=0)
    (y, X), weights = CIRCLE[:80].T, np.arange(80) % 3 / 2
    spoilt = model.fit(X, np.where(weights, y, 1e6), weights).predict(X)
    assert_allclose(spoilt, model.fit(X, y, weights).predict(X))
    assert np.abs(spoilt - model.fit(X, y, np.sign(weights)).predict(X)).max() > 1e-3


def test_rows_of_no_weight_do_not_choose_the_lag_step():
    model = Regressor(ESN(12), learning=Force(), random_state=0)
    (y, X), weights = CIRCLE[:600].T, np.repeat([1, 0, 1], [300, 50, 250])
    wild = np.where(weights, y, np.random.default_rng(0).normal(0, 1e3, 600))
    assert model.fit(X, wild, weights).settings_ == model.fit(X, y, weights).settings_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning": "force"}, r"learning must be Force\("),
        ({"learning": Force(start=5 * ms)}, "whole number of samples"),
        ({"learning": Force(start=500)}, "Nothing would be learnt"),
        ({"alpha": 1e-6}, r"Use Force\(alpha"),
        ({"passthrough": True}, "passthrough does not apply"),
        ({"n_lags": 2000}, "Use fewer neurons"),
        ({"reservoir": SpikingReservoir(5), "learning": Force(every=0.3 * ms)}, "whole number"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Forecaster(**{"reservoir": ESN(12), "learning": Force()} | options).fit(CIRCLE[:100])


def test_more_refusals(monkeypatch):
    for wrong in [{"alpha": 0}, {"every": 0}, {"start": 0.5}, {"stop": 3 * mV}, {"start": -1 * ms}]:
        with pytest.raises((TypeError, ValueError), match=next(iter(wrong))):
            Force(**wrong)
    model = Forecaster(ESN(100), learning=Force())
    with pytest.raises(ValueError, match="sweep"):
        tune(model, CIRCLE)
    little = psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(ValueError, match="bytes of memory for 1,000 features"):
        model.fit(CIRCLE)


@pytest.mark.slow
def test_a_regressor_feeds_itself_on_brians_devices(tmp_path):
    cue, y = CIRCLE[:60, 1], CIRCLE[:60, 0]
    reservoir = SpikingReservoir(10, sample_duration=5 * ms)
    model = Regressor(reservoir, learning=Force(alpha=1e5, start=5), window=2, random_state=0)
    expected = model.fit(cue, y).predict(cue[:12])
    whole = model.to_brian(cue[:12])
    monitor = StateMonitor(whole, "y", 0, dt=5 * ms, when="end")
    Network(whole, monitor).run(61 * ms)
    assert_allclose(monitor.y[0, 1:], expected, atol=1e-6)
    folder = model.export(tmp_path / "program")
    subprocess.run(["make", "-j2"], cwd=folder, check=True, capture_output=True)
    np.savetxt(tmp_path / "cue.csv", cue[:12])
    subprocess.run([folder / "main", "cue.csv", "out.csv"], cwd=tmp_path, check=True)
    assert_allclose(np.loadtxt(tmp_path / "out.csv"), expected, atol=1e-6)
    for engine in ["runtime", "cpp_standalone"]:
        model.set_params(reservoir__engine=engine).fit(cue, y)
        assert_allclose(model.predict(cue[:12]), expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", [LIF, IZHIKEVICH], ids=["LIF", "Izhikevich"])
def test_the_published_networks_learn_a_sine(recipe):
    n = round(float(second / recipe.sample))
    sine = np.sin(2 * np.pi * 5 * np.arange(4 * n) / n)
    model = recipe.forecaster(1000, 0, sine, learning=recipe.force(0.5 * second))
    assert metrics.nrmse(sine[: n // 5], model.fit(sine).forecast(n // 5)) < 0.25


@pytest.mark.parametrize("kind", [Forecaster, Regressor])
def test_the_reported_alpha_repeats_the_fit(kind):
    data = [CIRCLE[:300]] if kind is Forecaster else [np.cos(PHASE[:300] / 3), CIRCLE[:300]]
    model = kind(ESN(12), learning=Force(), powers=(1, 2), random_state=0)
    weights = {"sample_weight": np.linspace(1, 3, 300)} if kind is Regressor else {}
    expected, alpha = model.fit(*data, **weights).readout_.weights_.matrix(), model.settings_.alpha
    model.set_params(learning=Force(alpha=alpha)).fit(*data, **weights)
    assert model.settings_.alpha == alpha
    assert_allclose(model.readout_.weights_.matrix(), expected, atol=1e-8)


@pytest.mark.parametrize("alpha", [None, 0.01])
def test_the_faint_tail_of_early_activity_does_not_set_the_penalty(alpha):
    cue = np.zeros(900)
    cue[:2], cue[200:] = (1, -1), np.resize([1, 1, -1, -1, 1, -1, -1, -1, 1, 1], 700)
    target = np.roll(cue, 1)
    reservoir = ESN(12, bias_scaling=0, spectral_radius=0.5)
    model = Regressor(reservoir, learning=Force(alpha=alpha), n_lags=2, lag_step=1, random_state=0)
    model.fit(cue, target)
    assert model.settings_.alpha > 1e-4
    assert model.score(cue, target) > 0.99


def test_a_network_that_is_nearly_still_by_itself_learns_a_pattern():
    sine = np.sin(np.arange(1000) / 5)
    reservoir = ESN(50, bias_scaling=1e-7)
    model = Forecaster(reservoir, learning=Force(), powers=(1, 2), random_state=0).fit(sine[:950])
    forecast = model.forecast(50)
    assert metrics.nrmse(sine[950:], forecast) < 0.1
    model.set_params(learning=Force(alpha=model.settings_.alpha))
    assert_allclose(model.fit(sine[:950]).forecast(50), forecast, atol=1e-6)
