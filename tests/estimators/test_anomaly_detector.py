import pickle
import warnings

import neo
import numpy as np
import pandas as pd
import pytest
import quantities as pq
from numpy.testing import assert_allclose, assert_array_equal
from reference import LINEAR_LOOP, PLAIN, waves
from scipy import stats
from sklearn.base import clone

import brian_tdsrc as bt
from brian_tdsrc import ESN, AnomalyDetector, Forecaster, RollingScale
from brian_tdsrc.selection.threshold import tail_quantile

pytestmark = pytest.mark.filterwarnings("ignore:The first .* samples are not checked")

NOISE, N = 0.05, 8000
SERIES = waves(60_000, 2) + np.random.default_rng(0).normal(0, NOISE, (60_000, 2))
TABLE = pd.DataFrame(SERIES, pd.date_range("2026", periods=60_000, freq="s"), ["left", 'a,"b"'])
FAULTY = TABLE[N : N + 1500].copy()
FAULTY.iloc[600:620, 1] += 10 * NOISE
FORECASTER = Forecaster(ESN(24), **LINEAR_LOOP | {"linear_lags": 20, "powers": (1, 2)})


@pytest.fixture(scope="module")
def detector():
    return AnomalyDetector(FORECASTER).fit(TABLE[:N])


@pytest.mark.parametrize("n", [2000, 200_000])
def test_the_threshold_of_gaussian_scores(n):
    scores = np.abs(np.random.default_rng(0).normal(size=(20, n)))
    found = np.median([tail_quantile(row, 1e-3) for row in scores])
    assert found == pytest.approx(stats.norm.isf(5e-4), abs=0.1)


@pytest.mark.parametrize(("rate", "freedom"), [(0.003, 1000), (0.1, 1000), (0.01, 4)])
def test_false_alarms_come_at_the_asked_rate(rate, freedom):
    series = waves(60_000) + NOISE * np.random.default_rng(1).standard_t(freedom, 60_000)
    model = AnomalyDetector(FORECASTER, false_alarm_rate=rate).fit(series[:12_000])
    assert 0.6 < model.predict(series[12_000:]).mean() / rate < 1.6


def test_without_learning_the_score_is_the_forecasters_standardised_residual():
    model = AnomalyDetector(FORECASTER, fast_memory=None, slow_memory=None).fit(SERIES[:N])
    assert_array_equal(model.forecaster_.history_, SERIES[: N // 2])
    new, first = FAULTY.to_numpy(), model.forecaster_.washout_ + 1
    residuals = np.zeros_like(new)
    residuals[first:] = new[first:] - model.forecaster_.predict(new)[first - 1 : -1]
    both = np.array([residuals, pd.DataFrame(residuals).ewm(alpha=0.3, adjust=False).mean()])
    expected = np.abs(both / model.drift_.deviation[:, None]).max(axis=(0, 2))
    assert_allclose(model.score_samples(new), expected, atol=1e-9)
    assert_allclose(model.drift_.deviation[0], NOISE, rtol=0.2)


def test_an_alarm_has_its_time_its_channel_and_the_units_that_moved_the_estimate():
    forecaster = Forecaster(ESN(24), **PLAIN | {"n_lags": 1})
    model = AnomalyDetector(forecaster, slow_memory=None).fit(TABLE[:N])
    alarms, table = model.predict(FAULTY), model.explain(FAULTY)
    assert alarms.dtype == bool and alarms.index[alarms].equals(table.index)
    alarm = table.loc[FAULTY.index[600]]
    assert alarm.channel == 'a,"b"' and alarm.residual == pytest.approx(0.5, abs=0.2)
    fitted = model.forecaster_
    features = fitted.reservoir_.transform(fitted.scaler_.transform(FAULTY.to_numpy()))
    terms = (features[599] - model.rule_.centre) * fitted.readout_.weights_.matrix()[:, 1]
    assert alarm.units == np.argsort(-np.abs(terms))[:10].tolist()


def test_drift_is_followed_on_both_time_scales():
    ramp = np.linspace(0, 1, len(SERIES) - N)[:, None]
    drifting = SERIES[N:] + 0.3 * ramp + (SERIES - waves(60_000, 2))[N:] * 0.6 * ramp
    forecaster, rates = Forecaster(ESN(24), **PLAIN), []
    for changes in [{}, {"slow_memory": None}, {"slow_memory": None, "fast_memory": None}]:
        rates.append(
            AnomalyDetector(forecaster, **changes).fit(SERIES[:N]).predict(drifting).mean()
        )
    assert rates[0] < 0.004 and 10 * rates[0] < rates[1] < rates[2]


def test_nothing_is_learnt_from_a_fault(detector):
    stream = detector.stream(SERIES[N : N + 500])
    assert stream.step(SERIES[N + 500] + 1)
    before = stream.watch.drift
    shaken = SERIES[N + 501 : N + 5000] + np.random.default_rng(2).normal(0, 3 * NOISE, (4499, 2))
    assert stream.step(shaken)[-1000:].mean() > 0.3
    for old, new in zip(before, stream.watch.drift, strict=True):
        assert_array_equal(old, new)
    assert stream.step(SERIES[N + 5000 : N + 8000])[100:].mean() < 0.005
    assert (stream.watch.drift.weights != before.weights).all()


@pytest.mark.parametrize("channels", [[0], [0, 1]])
def test_a_detector_works_again_when_a_stuck_sensor_recovers(detector, channels):
    live = SERIES[N:].copy()
    live[500:40_000, channels] = live[500, channels]
    assert detector.stream(SERIES[:N]).step(live)[41_000:].mean() < 0.005


def test_streams_and_files_equal_the_whole(detector, tmp_path):
    detector.save(tmp_path / "detector")
    stream = bt.load(tmp_path / "detector").stream(TABLE[N - detector.rule_.warm_up : N])
    scores = [(stream.step(row), stream.scores)[1] for row in FAULTY.to_numpy()[:60]]
    stream.step(FAULTY[60:602])
    stream.save(tmp_path / "stream")
    stream = pickle.loads(pickle.dumps(bt.load(tmp_path / "stream")))
    pd.testing.assert_frame_equal(stream.explain(), detector.explain(FAULTY[:602]))
    with pytest.raises(ValueError, match="next sample was due"):
        stream.step(FAULTY[603:])
    scores += [stream.scores, (stream.step(FAULTY[602:]), stream.scores)[1]]
    assert_allclose(np.concatenate(scores), detector.score_samples(FAULTY), atol=1e-9)


def test_trials_units_and_a_constant_channel():
    trials = [np.c_[SERIES[k : k + 2000, 0], np.full(2000, 3.0)] for k in (0, 3000)]
    model = AnomalyDetector(FORECASTER, false_alarm_rate=0.01)
    model.fit([neo.AnalogSignal(x, "mV", sampling_period=1 * pq.ms) for x in trials])
    new = trials[0] / 1000
    new[1500, 1] += 1e-7
    alarms = model.predict(neo.AnalogSignal(new, "V", sampling_period=1 * pq.ms))
    assert alarms[1500] and alarms[:1500].mean() < 0.03
    assert [len(alarms) for alarms in model.predict(trials)] == [2000, 2000]


def test_bad_arguments_are_named():
    for name, value in [
        ("forecaster", ESN()),
        ("false_alarm_rate", 0),
        ("false_alarm_rate", 5),
        ("held_back", 1),
        ("fast_memory", 0),
        ("slow_memory", "long"),
    ]:
        with pytest.raises((TypeError, ValueError), match=name):
            AnomalyDetector(FORECASTER).set_params(**{name: value}).fit(SERIES[:N])
    with pytest.raises(ValueError, match="too short"):
        AnomalyDetector(FORECASTER).fit(SERIES[:30])
    rolling = clone(FORECASTER).set_params(input_stages=[RollingScale(3000)])
    with pytest.raises(ValueError, match="shorten any RollingScale"):
        AnomalyDetector(rolling).fit(SERIES[:2500])
    with pytest.warns(UserWarning, match="Pass 20,000 normal samples"):
        AnomalyDetector(FORECASTER).fit(SERIES[:500])


def test_a_file_whose_parts_do_not_fit_is_refused(detector, tmp_path):
    damaged = pickle.loads(pickle.dumps(detector))
    damaged.drift_ = detector.drift_._replace(weights=detector.drift_.weights[:, 1:])
    with pytest.raises(bt.ModelFileError, match="weights"):
        damaged.save(tmp_path / "detector")
        bt.load(tmp_path / "detector")
    stream = detector.stream()
    stream.watch.repeats = stream.watch.repeats[:, 1:]
    with pytest.raises(bt.ModelFileError, match="repeats"):
        stream.save(tmp_path / "stream")
        bt.load(tmp_path / "stream")


def test_a_series_that_follows_the_normal_data_is_checked_from_its_start(detector):
    live, warm_up = TABLE[N : N + 300].copy(), detector.rule_.warm_up
    live.iloc[3, 0] += 5
    with warnings.catch_warnings(action="error"):
        scores = detector.score_samples(live)
    assert scores.argmax() == 3 and scores.iloc[3] > detector.threshold_ > scores[:3].max()
    assert_allclose(
        scores, detector.score_samples(pd.concat([TABLE[N - warm_up : N], live]))[-300:]
    )
    for unrelated in [live.to_numpy(), live[1:]]:
        with pytest.warns(UserWarning, match=f"first {warm_up} samples are not checked"):
            assert not detector.predict(unrelated)[:warm_up].any()


def test_row_numbers_that_go_on_count_as_following():
    numbered = pd.DataFrame(SERIES[:2500])
    numbered.iloc[2403, 0] += 5
    assert AnomalyDetector(FORECASTER).fit(numbered[:2400]).predict(numbered[2400:])[2403]
