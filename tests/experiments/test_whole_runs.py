"""`reproduce all` with the least effort, and what must hold in each result even so."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from matplotlib.image import imread

from brian_tdsrc import datasets, experiments
from brian_tdsrc.experiments import force, noise, noise_stocks
from brian_tdsrc.experiments.study import Effort, Study

pytestmark = pytest.mark.slow

LEAST = Effort(max_seeds=1, n_trials=1, n_starts=2, max_samples=5040)
TRADING_DAYS = pd.bdate_range("2020-01-01", periods=403).delete([50, 51, 380])  # with holidays
PRICES = pd.DataFrame(100 + np.random.default_rng(0).normal(size=(400, 2)).cumsum(0), TRADING_DAYS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    with pytest.MonkeyPatch.context() as patch, parallel_config(backend="sequential"):
        patch.setattr(experiments, "QUICK", LEAST)
        patch.setattr(noise, "N_UNITS", 32)
        patch.setattr(force, "N_CELLS", 100)
        experiments.reproduce("all", folder, quick=True, prices=PRICES)
    return folder


@pytest.fixture
def read(folder):
    def table(name, part=None):
        rows = pd.read_csv(folder / f"{name}.csv")
        return rows if part is None else rows[rows["part"] == part]

    return table


def by(table, keys, score="valid_steps"):
    """The one seed's score in each cell."""
    return table.groupby(keys)[score].agg(lambda values: values.item())


def test_every_experiment_draws_and_every_model_is_the_reservoir_alone(folder):
    assert {path.stem for path in folder.glob("*.png")} == set(experiments.EXPERIMENTS)
    assert all(imread(path).std() > 0.05 for path in folder.glob("*.png"))
    settings = [pd.read_csv(path) for path in folder.glob("*-settings.csv")]
    assert len(settings) == 6
    for table in settings:
        assert table["passthrough"].eq(False).all()
        assert not table.filter(["hold_outliers", "difference", "linear_lags"]).any(axis=None)


def test_pulse(read):
    splits = by(read("pulse", "splits"), ["noise", "model"], "mse")
    lags = by(read("pulse", "lags"), ["noise", "n_lags", "lag_step"], "mse")
    assert (len(splits), len(lags)) == (2 * 8, 2 * 6 * 6)
    assert splits[0, "TDSRC 40 x 5"] < splits[0, "SRC 200"] / 5
    for level in (0, 0.02):
        assert splits[level, "TDSRC 10 x 20"] < 0.025  # an output of zero scores 0.25
        assert lags[level, 5, 40] == pytest.approx(splits[level, "TDSRC 40 x 5"])
        assert np.ptp(lags[level, 1]) == 0  # a single lag has no step


def test_lorenz(read):
    models = read("lorenz", "models").set_index("model")
    valid = models["valid_steps"]
    assert valid[["ESN", "Improved"]].min() > 30 > valid[["SRC", "TDSRC"]].max()
    assert valid.min() > 2
    assert models["nrmse_1000"].between(1.1, 1.7).all()  # independent series score sqrt(2)
    assert models["mean_rate_hz"].drop("ESN").between(20, 300).all()
    balance = by(read("lorenz", "balance"), ["coupling", "excitatory_fraction", "n_lags"])
    assert len(balance) == 2 * 7 * 2 and balance.nunique() > 4
    assert balance["tuned", 0.8, 5] == pytest.approx(valid["TDSRC"], abs=1)


def test_mackey_glass(read):
    valid = by(read("mackey-glass", "models"), "model")
    by_count = by(read("mackey-glass", "lag_count"), "n_lags")
    assert valid["TDSRC"] > 5 * valid["SRC"] and valid["Improved"] > 500
    assert by_count.index.tolist() == [1, 2, 3, 5, 7] and by_count[5] > 5 * by_count[1]


def test_memory(read):
    recall = by(read("memory"), ["model", "delay"], "capacity")
    assert (recall["TDSRC 20 x 10"][:9] > 0.6).all() and (recall["TDSRC 20 x 10"][15:] < 0.05).all()
    assert recall["SRC 200"].sum() < recall["TDSRC 20 x 10"].sum() / 2


def test_ami(read):
    information = by(read("ami", "information"), ["system", "lag"], "ami_nats")
    assert information["Lorenz"].loc[:9].idxmin() == 6
    assert information["Mackey-Glass"].loc[:18].idxmin() in (11, 12)
    swept = by(read("ami", "lag_step"), ["system", "lag_step"])
    assert swept["Mackey-Glass"].equals(by(read("mackey-glass", "lag_step"), "lag_step"))


def test_ablations(read):
    table = read("ablations")
    valid, errors = (by(table, ["system", "model"], score) for score in ("valid_steps", "nrmse_10"))
    assert len(valid) == 14 and errors["Mackey-Glass"].nunique() == 7
    assert valid["Mackey-Glass", "TDSRC, no delays"] < valid["Mackey-Glass", "TDSRC"] / 5
    assert valid["Lorenz", "No reservoir"] < 5 < valid["Lorenz", "Improved, no recurrence"] / 5


def test_delay_scales(read):
    valid = by(read("delay-scales"), ["system", "delays"])
    by_step = by(read("lorenz", "lag_step"), "lag_step")
    assert len(valid) == 11 and valid["Mackey-Glass"].nunique() > 3
    assert valid["Lorenz", "Even 0 4 8 12 16"] == by_step[4]
    assert valid["Lorenz", "Even 0 2 4 6 8"] == by_step[2]


def test_degraded_rates(read):
    table = read("degraded-rates").fillna(0)
    assert len(table) == 3 * 9
    valid = by(table, ["system", "model", "bits", "noise_hz"])["Lorenz", "Improved"]
    compiled = by(read("lorenz", "models"), "model")["Improved"]
    assert valid[0, 0] == pytest.approx(compiled, rel=0.3)
    assert max(valid[4, 0], valid[0, 10]) < min(valid[12, 0], valid[0, 0.01]) / 2


def test_noise_logistic(read):
    errors, series = by(read("noise-logistic"), "model", "mae"), datasets.logistic_map(5040, r=3.9)
    expected = np.abs(np.diff(series)[-2000:]).mean() / np.ptp(series[:-2000])
    assert len(errors) == 8 and errors["Persistence"] == pytest.approx(expected)
    assert errors[["ESN, window 1", "Improved"]].max() < errors["ESN"] / 20


def test_noise_stocks_takes_one_step_a_row_over_holidays_and_weekends(read):
    errors, prices = by(read("noise-stocks"), "model", "mae"), PRICES.to_numpy()
    expected = np.mean(np.abs(np.diff(prices, axis=0)[-100:]) / np.ptp(prices[:-100], axis=0))
    assert len(errors) == 8 and errors["Persistence"] == pytest.approx(expected)
    assert errors.min() > 0.9 * expected  # only a leak could foresee a random walk


@pytest.mark.skipif(not find_spec("skfolio"), reason="needs skfolio's prices")
def test_noise_stocks_finds_its_own_prices(monkeypatch):
    monkeypatch.setattr(noise, "N_UNITS", 16)
    result = noise_stocks.run(Study(Effort(1, 1, 1, max_samples=2520)))
    assert result.summary.startswith("The last 2,520 days of the first 1 of 20 stocks")
    assert result.table["mae"].between(0.01, 0.2).all()
