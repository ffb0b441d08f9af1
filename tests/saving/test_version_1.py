"""Files of format version 1 must open in every release. Never write these files again."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import waves
from saved_files import assert_same, edited

from brian_tdsrc import NeuronModel, load, save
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


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.tdsrc")), ids=lambda path: path.stem)
def test_saving_again_loses_nothing(path, tmp_path):
    save(load(path), tmp_path / "again")
    assert_same(load(tmp_path / "again"), load(path))


@pytest.mark.parametrize("passthrough", [False, True])
def test_a_new_fit_has_no_linear_part_and_holds_no_outliers(tmp_path, passthrough):
    with edited(FOLDER / "stream.tdsrc", tmp_path / "old") as (document, _):
        document["model"] = document["model"]["model"] | {"fitted": None}
        document["model"]["parameters"] |= {"passthrough": passthrough, "alpha": 1e-3}
    settings = load(tmp_path / "old").fit(waves(200)).settings_
    assert (settings.linear_lags, settings.season, settings.correction) == (0, 0, 1)
    assert (settings.hold_outliers, settings.margin) == (False, 0.25)
    assert settings.passthrough == passthrough


@pytest.mark.parametrize("is_papers", [False, True])
def test_only_cells_with_stepped_spikes_become_plain(tmp_path, is_papers):
    save(NeuronModel.izhikevich(interpolated=not is_papers), tmp_path / "cell")
    with edited(tmp_path / "cell", tmp_path / "old") as (document, _):
        parameters = {"neuron": document["model"]}
        model = {"@type": "SpikingReservoir", "parameters": parameters, "fitted": None}
        document |= {"version": 1, "model": model}
    assert load(tmp_path / "old").plain == is_papers


def test_uneven_times_give_way_to_steps(tmp_path):
    with edited(FOLDER / "stream.tdsrc", tmp_path / "old") as (document, _):
        fitted = document["model"]["model"]["fitted"]
        n_samples = len(load(FOLDER / "stream.tdsrc").model.history_)
        backwards = {"start": n_samples, "stop": 0, "step": -1, "name": None}
        fitted["history_index"] = {"@type": "range_index", **backwards}
    forecast = load(tmp_path / "old").model.forecast(3)
    close(forecast, "forecast")
    assert forecast.index.tolist() == [1, 2, 3]


def test_every_type_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "file-format.md").read_text(encoding="utf-8")
    assert [name for name in BUILDERS if f"`{name}`" not in manual] == []
