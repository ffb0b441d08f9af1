"""Files of format version 1 must open in every release. Never write these files again."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from brian_tdsrc import load
from brian_tdsrc.loading import BUILDERS

FOLDER = Path(__file__).with_name("version_1")
RECORD = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
INPUTS, EXPECTED = np.array(RECORD["inputs"]), RECORD["outputs"]


def close(actual, name):
    assert_allclose(actual, EXPECTED[name], rtol=0, atol=1e-5)


def test_spiking_stream_and_its_forecaster():
    stream = load(FOLDER / "stream.tdsrc")
    forecast = stream.model.forecast(3)
    close(forecast, "forecast")
    assert list(forecast.columns) == ["x", "température"]
    assert str(forecast.index[0]) == "2021-03-29 13:00:00+02:00"
    close(stream.step(INPUTS[:-1]), "step")
    stream.update(INPUTS[1:])
    close(stream.forecast(2), "forecast after learning")


@pytest.mark.parametrize("name", ["regressor", "mlp", "readout"])
def test_predictions(name):
    close(load(FOLDER / f"{name}.tdsrc").predict(INPUTS), name)


def test_ensemble_of_classifiers():
    ensemble = load(FOLDER / "ensemble.tdsrc")
    close(ensemble.decision_function([INPUTS]), "ensemble")
    assert ensemble.classes_.tolist() == ["fast", "slow"]


def test_every_type_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "saving.md").read_text(encoding="utf-8")
    assert [name for name in BUILDERS if f"`{name}`" not in manual] == []
