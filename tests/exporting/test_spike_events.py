"""The C of models that take spike events, against Python."""

import numpy as np
import pandas as pd
import pytest
from brian2 import Hz, ms, second
from c_programs import SANITIZED, Program, as_events, assert_equal
from reference import PLAIN
from scipy.ndimage import gaussian_filter1d

from brian_tdsrc import ESN, Classifier, Decoder, Spikes, SpikingReservoir, encode
from brian_tdsrc.pipeline.decoding import Decoding

pytestmark = pytest.mark.slow

PLACE = gaussian_filter1d(np.random.default_rng(0).normal(size=600), 6, mode="wrap")
PLACE = (PLACE - PLACE.min()) / np.ptp(PLACE)
FIELDS = np.exp(-(((PLACE[:, None] - np.linspace(0, 1, 9)) / 0.1) ** 2))
SPIKES = encode.poisson(FIELDS, rate=80 * Hz, dt=50 * ms, random_state=0)
TARGET = pd.DataFrame({"x": 300 + 100 * PLACE, "y": np.roll(PLACE, 5) ** 2}, np.arange(1, 601) / 20)
# Close together, on the very time of a spike, and after a long gap.
TIMES = np.sort(np.r_[np.random.default_rng(1).uniform(0, 5, 100), SPIKES.times_[[50, 90]], 0, 29])


def patterns(n_trials):
    templates, rng = np.random.default_rng(9).uniform(20, 180, (2, 40)), np.random.default_rng(0)
    labels, cells = np.arange(n_trials) % 2, np.arange(40) % 10
    times = templates[labels] + rng.normal(0, 4, (n_trials, 40))
    times[:, 10] = times[:, 20] = times[:, 0]  # three spikes of one unit in one step
    return [Spikes(cells, each * ms, duration=200 * ms) for each in times], labels


@pytest.fixture(scope="module")
def decoder():
    """With every part that a search can choose."""
    model, rng = Decoder(linear=True).fit(SPIKES, TARGET), np.random.default_rng(0)
    taus, lags = np.array([[0.02, 0.02, 0.5], [0, 0.13, 0.4]])
    filters = model.decoding_.filters._replace(taus=taus, lags=lags, power=0.5)
    arrays = [rng.normal(size=shape) for shape in [(3, 9), (3, 9, 4), (12, 5), 5, (5, 2), 2]]
    model.decoding_ = Decoding(filters, *arrays, np.array([[-90.0, -1e3], [1e3, 50]]))
    return model


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("single", 1e-3)])
def test_a_nonlinear_decoder(decoder, precision, tolerance, tmp_path):
    program = Program(decoder, tmp_path, precision)
    estimates = program("time,unit\n" + as_events(SPIKES, TIMES))
    assert_equal(estimates, decoder.predict(SPIKES, at=TIMES * second), tolerance)
    for text, message in [
        ("1,9\n", "from 0 to 8"),
        ("1,0.5\n", "whole number"),
        ("1,0\n0.5,0\n", "must ascend"),
        ("1\n0.5,0\n", "must ascend"),
        ("nan\n", "must ascend"),
        ("1,2,3\n", "Expected TIME"),
    ]:
        assert message in program.run(text).stderr


def test_a_queue_that_is_too_short_says_so(decoder, tmp_path):
    program = Program(decoder, tmp_path, flags=f"{SANITIZED} -DMODEL_QUEUE_LENGTH=4")
    assert "too many spikes" in program.run(as_events(SPIKES, TIMES)).stderr
    assert "too many spikes" in program.run("1,0\n" * 5).stderr


def test_a_decoder_that_looks_ahead_and_has_named_units(tmp_path):
    names = [f"CA1/{k}*/" for k in range(9)]
    trains = {name: SPIKES.times_[SPIKES.indices == k] * second for k, name in enumerate(names)}
    spikes = Spikes.read(trains, duration=30 * second)
    model = Decoder(lookahead=120 * ms, linear=True).fit(spikes, TARGET)
    program = Program(model, tmp_path)
    assert_equal(program(as_events(spikes, TIMES, 0.12)), model.predict(spikes, at=TIMES * second))
    assert "no unit of this name" in program.run("1,CA1\n").stderr


@pytest.mark.parametrize(
    "reservoir", [ESN(10), SpikingReservoir.maass(40)], ids=["rates", "spikes"]
)
def test_a_classifier(reservoir, tmp_path):
    trials, labels = patterns(12)
    model = Classifier(reservoir, pooling=2, **PLAIN).fit(trials, labels)
    program = Program(model, tmp_path)
    for duration in [0.2, 0.173]:  # the second ends inside a sample
        cut = [x.between(0 * second, duration * second) for x in trials]
        text = "\n".join(as_events(x, [duration]) for x in cut)
        expected = np.c_[model.predict(cut), model.decision_function(cut)]
        assert_equal(program(text, duration), expected)
    for wrong in [[], [0.1], [0.2], [173]]:
        done = program.run(text, *wrong)
        assert done.returncode and "DURATION" in done.stderr
