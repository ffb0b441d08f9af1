import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import PLAIN, waves
from sklearn.base import clone

import brian_tdsrc as bt
from brian_tdsrc import ESN, Difference, Forecaster, RollingScale, Sign
from brian_tdsrc.pipeline.stages import InputStages

TIME = np.arange(700)[:, None]
WAVES = np.sin(TIME / [3.1, 4.3])
SERIES = 1e4 + 0.02 * TIME + WAVES + np.random.default_rng(0).normal(0, 0.02, WAVES.shape)
CHAINS = [[Difference(4), Sign(0.1)], [RollingScale(30)], [RollingScale(9), Difference(3)]]


def coded(stages, series=SERIES):
    return InputStages.of(stages, [series])[1][0]


def test_each_stage_against_pandas():
    table = pd.DataFrame(SERIES - 1e4)
    assert_allclose(coded(Difference(10))[10:], table.diff(10)[10:])
    assert_allclose(coded(Difference(10))[:10], table.diff().fillna(0)[:10])
    for window in (5, 300):
        before = table.shift().rolling(window)
        expected = (table - before.mean()) / before.std(ddof=0)
        assert_allclose(coded(RollingScale(window))[window:], expected[window:], atol=1e-7)
    values = np.array([[-3.0], [-0.5], [0.0], [0.5], [0.6]])
    assert coded(Sign(0.5), values).ravel().tolist() == [-1, 0, 0, 0, 1]
    assert InputStages.of(Sign(0.5), [values])[0].usual == 1.8


def test_a_flat_stretch_is_not_magnified_without_limit():
    series = np.vstack([WAVES, np.zeros((50, 2)), WAVES])
    assert np.abs(coded(RollingScale(20), series)).max() < 100
    assert not coded([RollingScale(20), Sign()], np.ones((50, 1))).any()


@pytest.mark.parametrize("chain", CHAINS[1:], ids=str)
def test_the_coded_future_gives_back_the_future(chain):
    stages, (values,) = InputStages.of(chain, [SERIES])
    for cut in (1, 2, 100):
        recent = stages.apply(SERIES[:cut]).recent
        assert_allclose(stages.continued(values[cut:][:20], recent), SERIES[cut:][:20], rtol=1e-10)


@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_streams_and_files_equal_the_model(chain, tmp_path):
    model = Forecaster(ESN(20), input_stages=chain, **PLAIN).fit(SERIES[:500])
    stream = model.stream(SERIES[:2])
    rows = [stream.step(sample) for sample in SERIES[2:40]]
    stream.save(tmp_path / "stream")
    stream = pickle.loads(pickle.dumps(bt.load(tmp_path / "stream")))
    rows.append(stream.step(SERIES[40:500]))
    assert_allclose(np.vstack(rows), model.predict(SERIES[:500])[2:], rtol=1e-10)
    assert_allclose(stream.forecast(5), model.forecast(5), rtol=1e-10)
    assert_allclose(model.forecast(1)[0], rows[-1][-1], rtol=1e-10)
    assert_array_equal(clone(stream.model).fit(SERIES[:500]).forecast(5), model.forecast(5))


def test_a_forecast_follows_a_trend_and_a_stream_learns_in_the_staged_units():
    model = Forecaster(ESN(30), input_stages=[Difference(5)], random_state=0).fit(SERIES[:600])
    assert np.abs(model.forecast(50) - SERIES[600:650]).max() < 0.3
    stream = model.stream(SERIES[:600], forgetting=1)
    stream.step(SERIES[600:650])
    stream.update(SERIES[601:651])
    assert np.abs(stream.step(SERIES[650:-1]) - SERIES[651:]).max() < 0.15


@pytest.mark.parametrize("start", [None, 150])
def test_the_rows_before_a_long_difference_is_complete_are_not_fitted(start):
    """The model must be the one that the changes give when they are worked out by hand."""
    changes, stages = SERIES[100:] - SERIES[:-100], [Difference(100)]
    staged, by_hand = (
        bt.Regressor(ESN(20), random_state=0, learning=start and bt.Force(start=start - shift))
        for shift in (0, 100)
    )
    staged.set_params(input_stages=stages).fit(SERIES, WAVES)
    by_hand.fit(changes, WAVES[100:])
    assert_allclose(*(model.readout_.weights_.matrix() for model in (staged, by_hand)))
    assert staged.washout_ == by_hand.washout_ + 100
    with pytest.raises(ValueError, match="input_stages take 100"):
        staged.fit(SERIES[:90], WAVES[:90])


def test_a_regressor_and_a_classifier_no_longer_see_level_or_gain():
    stages = [Difference(2), Sign()]
    model = bt.Regressor(ESN(20), input_stages=stages, **PLAIN).fit(SERIES, WAVES)
    assert_array_equal(model.predict(3 * SERIES + 5), model.predict(SERIES))
    trials = [waves(90, 1)[k::pace] for pace in (1, 3) for k in range(6)]
    model = bt.Classifier(ESN(20), input_stages=stages, random_state=0)
    labels = ["slow"] * 6 + ["fast"] * 6
    assert model.fit(trials, labels).predict([9 * x + 50 for x in trials]).tolist() == labels


@pytest.mark.parametrize("stages", ["sign", [3], [Difference(0)], [RollingScale(1)], [Sign(-1)]])
def test_bad_stages_are_named(stages):
    with pytest.raises((TypeError, ValueError), match=r"input_stages must|of a \w+ must"):
        Forecaster(ESN(5), input_stages=stages).fit(SERIES)


def test_brian_refuses_stages():
    model = Forecaster(bt.SpikingReservoir(5), input_stages=[Sign()], **PLAIN).fit(WAVES[:80])
    with pytest.raises(TypeError, match="cannot run input_stages"):
        model.to_brian()
