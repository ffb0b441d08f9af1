import numpy as np
import pytest
from brian2 import ms
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge

from brian_tdsrc import ESN, Forecaster, Regressor, SpikingReservoir, datasets
from brian_tdsrc.engines.fused.simulation import FusedSimulation
from brian_tdsrc.readout.ridge import ALPHAS
from brian_tdsrc.readout.stack import stack

SERIES = datasets.lorenz(500)
FIXED = {"passthrough": False, "n_lags": 2, "lag_step": 1, "alpha": 1e-4, "random_state": 0}
SPIKING = SpikingReservoir.paper(20, sample_duration=10 * ms, filter_tau=2 * ms)
CHANGES = [
    {},
    {"n_lags": 4, "lag_step": 3, "lag_decay": 0.5},
    {"delays": (0, 1, 7), "powers": (1, 2)},
    {"alpha": 0.1, "margin": 0.0},
    {"window": 3},
    {"training_noise": 0.05},
    {"difference": True},
    {"delays": (0, 420)},  # beyond what is kept by default, and into the last fifth
]


@pytest.mark.filterwarnings("ignore:The forecast left the range")
@pytest.mark.parametrize("reservoir", [ESN(20), SPIKING], ids=["esn", "spiking"])
def test_each_readout_forecasts_as_a_model_fitted_by_itself(reservoir):
    model = Forecaster(reservoir, **FIXED)
    fit = model.shared_simulation(SERIES)
    shared = [fit(**changes) for changes in CHANGES]
    for each, changes in zip(shared, CHANGES, strict=True):
        alone = clone(model).set_params(**changes).fit(SERIES)
        assert each.settings_ == alone.settings_
        assert_allclose(each.predict(SERIES), alone.predict(SERIES), atol=1e-6)
        assert_allclose(each.forecast(3), alone.forecast(3), atol=1e-6)
    assert not hasattr(model, "pipeline_")


def test_a_regressor_shares_weighted_trials_that_are_hardly_longer_than_the_washout():
    rng = np.random.default_rng(0)
    data = [[rng.random(n) for n in (30, 200, 28, 31)] for _ in ("X", "y", "sample_weight")]
    model = Regressor(ESN(10), **FIXED)
    shared = model.shared_simulation(*data)(delays=(0, 26))
    alone = model.set_params(delays=(0, 26)).fit(*data)
    assert_allclose(shared.predict(data[0][1]), alone.predict(data[0][1]), atol=1e-8)


def test_the_reservoir_is_simulated_once(monkeypatch):
    run, lengths = FusedSimulation.run, []

    def counted(self, inputs, *more, **options):
        lengths.append(len(inputs))
        return run(self, inputs, *more, **options)

    monkeypatch.setattr(FusedSimulation, "run", counted)
    fit = Forecaster(ESN(20), **FIXED).shared_simulation(SERIES)
    fit()
    assert lengths.count(len(SERIES)) == 1
    lengths.clear()
    for changes in [*CHANGES[:4], {"alpha": "auto"}]:
        fit(**changes)
    assert not lengths


def test_each_readout_is_scored_on_the_last_fifth_which_also_chooses_alpha():
    X = np.random.default_rng(0).normal(size=520)
    y = np.roll(X, 2) + np.random.default_rng(1).normal(size=520)
    X, y = ((each - each.mean()) / each.std() for each in (X, y))
    fit = Regressor(ESN(15), washout=20, **FIXED).shared_simulation(X, y)
    rates = fit().reservoir_.transform(X)
    features = stack(rates, [0, 1])

    def error(alpha):
        penalty = alpha * 400 * features[20:420].var(axis=0).mean()
        ridge = Ridge(penalty, solver="svd").fit(features[20:420], y[20:420])
        return np.sqrt(np.mean((ridge.predict(features[420:]) - y[420:]) ** 2))

    for alpha in (1e-4, 1.0):
        (scored,) = fit(alpha=alpha).selection_results_["one_step_error"]
        assert scored == pytest.approx(error(alpha), rel=1e-4)
    assert fit(alpha="auto").settings_.alpha == min(ALPHAS, key=error)


def test_automatic_settings_are_chosen_once_as_fit_chooses_them():
    model = Forecaster(ESN(20), n_lags=3, window="auto", passthrough=False, random_state=0)
    shared, alone = model.shared_simulation(SERIES)(n_lags=2).settings_, model.fit(SERIES).settings_
    assert (shared.n_lags, shared.lag_step, shared.window) == (2, alone.lag_step, alone.window)


def test_a_later_change_of_the_series_does_not_reach_the_readouts():
    model, series = Forecaster(ESN(20), **FIXED), SERIES.copy()
    fit = model.shared_simulation(series)
    series[100:] = 0
    assert_allclose(fit().forecast(3), model.fit(SERIES).forecast(3), atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reservoir__leak_rate": 0.5}, "reservoir__leak_rate cannot be changed"),
        ({"random_state": 1}, "random_state cannot be changed"),
        ({"n_lags": "auto"}, "n_lags cannot be changed or chosen"),
        ({"n_lags": 0}, "n_lags"),
        ({"delays": (0, 600)}, "too short"),
        ({"delays": (0, 496), "alpha": "auto"}, "too short to choose alpha"),
    ],
)
def test_what_cannot_be_shared_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        Forecaster(ESN(10), **FIXED).shared_simulation(SERIES)(**changes)
