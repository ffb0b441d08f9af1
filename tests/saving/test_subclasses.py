"""A user's subclass opens as itself where it is defined, and as our class elsewhere."""

import sys

import pytest
from numpy.testing import assert_array_equal
from reference import PLAIN, waves
from saved_files import assert_same, edited

from brian_tdsrc import ESN, Ensemble, Forecaster, ModelFileError, NeuronModel, load, save
from brian_tdsrc.reservoirs.base import Reservoir

SERIES = waves(80, 2)


class Slow(ESN):
    def __init__(self, n_neurons=8, slowness=4, random_state=None):
        super().__init__(n_neurons, leak_rate=1 / slowness, random_state=random_state)
        self.slowness = slowness


class Shifted(Forecaster):
    def __init__(self, reservoir=None, shift=0.0, random_state=0):
        super().__init__(reservoir, **PLAIN | {"random_state": random_state})
        self.shift = shift

    def fit(self, series, y=None):
        super().fit(series)
        self.peak_, self._n_rows = series.max(axis=0), len(series)
        return self

    def forecast(self, n_steps, history=None):
        return super().forecast(n_steps, history) + self.shift


class Cell(NeuronModel):
    pass


@pytest.mark.parametrize(
    "make",
    [
        Cell,
        lambda: Shifted(Slow(), 2.0),
        lambda: Shifted(Slow(), 2.0).fit(SERIES),
        lambda: Shifted(Slow(), 2.0).fit(SERIES).stream(SERIES),
        lambda: Ensemble(Shifted(Slow(), 2.0), 2).fit(SERIES),
    ],
    ids=["neuron", "unfitted", "fitted", "stream", "ensemble"],
)
def test_a_defined_subclass_comes_back_whole(tmp_path, make):
    save(model := make(), tmp_path / "model")
    assert_same(load(tmp_path / "model"), model)


def renamed(model, path, **changes):
    model.save(path)
    with edited(path, path) as (document, _):
        document["model"]["subclass"] |= changes
    return load(path)


def test_an_unknown_subclass_opens_as_its_base_and_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    model = Shifted(ESN(8), 2.0).fit(SERIES)
    with pytest.warns(UserWarning, match="'Unknown' from 'my_models'.*plain Forecaster"):
        loaded = renamed(model, tmp_path / "model", module="my_models", name="Unknown")
    assert type(loaded) is Forecaster and "my_models" not in sys.modules
    assert_array_equal(loaded.forecast(5) + 2, model.forecast(5))
    assert_array_equal(loaded.fit(SERIES).forecast(5) + 2, model.forecast(5))


def test_only_subclasses_of_the_base_are_found(tmp_path):
    with pytest.warns(UserWarning, match="plain Forecaster"):
        assert type(renamed(Shifted(), tmp_path / "model", name="Slow")) is Forecaster


def test_a_class_that_was_saved_from_a_script_is_found_in_its_module(tmp_path):
    assert type(renamed(Shifted(), tmp_path / "model", module="__main__")) is Shifted


def test_the_newest_definition_wins(tmp_path):
    _, newest = classes = [type("Redefined", (ESN,), {}) for _ in range(2)]
    save(classes[0](), tmp_path / "model")
    assert type(load(tmp_path / "model")) is newest


def test_what_could_not_be_opened_is_not_saved(tmp_path):
    model = Shifted()
    model.transform = print
    methods = dict.fromkeys(Reservoir.__abstractmethods__, print)
    for each in [model, Forecaster(type("Own", (Reservoir,), methods)())]:
        with pytest.raises(ModelFileError, match="cannot be saved"):
            each.save(tmp_path / "model")
