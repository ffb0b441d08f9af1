import copy

import numpy as np
import pytest
from brian2 import pA
from numpy.testing import assert_array_equal
from sklearn.base import clone

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir, datasets, load, tune
from brian_tdsrc.pipeline import training
from brian_tdsrc.search.space import default_space

pytestmark = pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")

LORENZ = datasets.lorenz(1200)
POOR = Forecaster(ESN(40, spectral_radius=1.5, input_scaling=2.0), random_state=0)


@pytest.fixture(scope="module")
def tuned():
    return tune(POOR, LORENZ[:800], n_trials=10)


def test_it_improves_a_poor_model_on_unseen_data(tuned):
    before = 1 - clone(POOR).fit(LORENZ[:800]).score(LORENZ[800:])
    assert 1 - tuned.score(LORENZ[800:]) < before / 10
    assert len(tuned.trials_) == 10
    assert POOR.reservoir.spectral_radius == 1.5 and not hasattr(POOR, "readout_")


def test_the_result_is_repeatable_and_its_parameters_refit_it(tuned, tmp_path):
    again = tune(POOR, LORENZ[:800], n_trials=10)
    tuned.save(tmp_path / "tuned")
    for other in [again, clone(tuned).fit(LORENZ[:800]), load(tmp_path / "tuned")]:
        assert_array_equal(other.forecast(5), tuned.forecast(5))


def test_a_refit_leaves_no_table_of_trials_that_it_did_not_run(tuned):
    assert not hasattr(copy.copy(tuned).fit(LORENZ[:300]), "trials_")
    assert len(tuned.trials_) == 10


def test_a_time_budget_ends_the_search():
    assert len(tune(POOR, LORENZ[:300], n_trials=None, timeout=1e-9).trials_) == 1


def test_readout_settings_share_a_simulation(monkeypatch):
    passes, original = [], training.feature_blocks
    monkeypatch.setattr(
        training, "feature_blocks", lambda *arguments: passes.append(1) or original(*arguments)
    )
    X, y = LORENZ[:400], LORENZ[:400, 0]
    tune(Regressor(ESN(10), n_lags="auto", powers="auto", random_state=0), X, y, n_trials=3)
    assert (
        len(passes) == 3 + 3
    )  # the trials, the choice of readout before and after them, and the fit


def test_a_silent_reservoir_loses_without_ending_the_search():
    model = Forecaster(SpikingReservoir.paper(10), lag_step=1, alpha=1e-3, random_state=0)
    tuned = tune(model, LORENZ[:300], n_trials=2, space={"bias": [-1e4 * pA]})
    assert np.isinf(tuned.trials_["loss"][1])
    assert tuned.reservoir.bias == 360 * pA


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"radius": (0, 1)}}, "space"),
        ({"space": {"leak_rate": 0.5}}, "leak_rate"),
        ({"space": {"leak_rate": (1, 0.1)}}, "low to high"),
        ({"n_trials": None}, "budget"),
        ({"horizon": 0}, "horizon"),
        ({"y": LORENZ}, "Regressor"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tune(POOR, LORENZ, **options)


@pytest.mark.parametrize("preset", ["paper", "maass", "cortical", "latency"])
def test_each_presets_own_values_lie_in_the_ranges_that_are_searched(preset):
    reservoir = getattr(SpikingReservoir, preset)()
    space = default_space(reservoir)
    assert ("bias" in space) == (reservoir.target_rate is None) and "coupling" in space
    for name, (low, high) in space.items():
        assert not (value := getattr(reservoir, name)) or low <= value <= high
