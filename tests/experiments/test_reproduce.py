import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from brian_tdsrc import experiments
from brian_tdsrc.cli import main
from brian_tdsrc.experiments import noise, reproduce
from brian_tdsrc.experiments.study import Effort, Result


@pytest.fixture(autouse=True)
def least_effort(monkeypatch):
    monkeypatch.setattr(experiments, "QUICK", Effort(2, n_trials=2, n_starts=2, max_samples=3000))
    monkeypatch.setattr(noise, "N_UNITS", 16)


@pytest.mark.slow
def test_memory_writes_its_figure_and_tables(tmp_path, capsys):
    reproduce("memory", tmp_path / "new" / "folder", quick=True)
    folder = tmp_path / "new" / "folder"
    assert imread(folder / "memory.png").std() > 0
    assert len(pd.read_csv(folder / "memory-settings.csv")) == 4
    recall = pd.read_csv(folder / "memory.csv").pivot_table("capacity", "delay", "model")
    assert (recall["TDSRC 20 x 10"][2:9] > 0.6).all() and (recall["TDSRC 20 x 10"][20:] < 0.1).all()
    assert "TDSRC 20 x 10" in capsys.readouterr().out


def write_prices(path, order=1):
    prices = 100 + np.random.default_rng(0).normal(size=400).cumsum()
    days = pd.bdate_range("2020-01-01", periods=401, name="Date").delete(50)  # a holiday
    pd.DataFrame({r"$\oops$": prices}, days)[::order].to_csv(path)
    return prices


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_the_command_hands_on_prices_oldest_first(tmp_path, monkeypatch, order):
    prices, calls = write_prices(tmp_path / "prices.csv", order), []
    monkeypatch.setattr(experiments, "reproduce", lambda *arguments: calls.append(arguments))
    assert main(["reproduce", "all", "--prices", str(tmp_path / "prices.csv")]) == 0
    np.testing.assert_allclose(calls[0][-1].squeeze(), prices)


@pytest.mark.slow
def test_the_command_scores_the_prices_of_a_file(tmp_path):
    prices = write_prices(tmp_path / "prices.csv")
    options = ["--quick", "--prices", str(tmp_path / "prices.csv"), "--output", str(tmp_path)]
    assert main(["reproduce", "noise-stocks", *options]) == 0
    errors = pd.read_csv(tmp_path / "noise-stocks.csv").groupby("model")["mae"].mean()
    expected = np.abs(np.diff(prices)[-100:]).mean() / np.ptp(prices[:-100])
    assert errors["Persistence"] == pytest.approx(expected)
    assert {"ESN", "ESN-N", "CSESN", "CSESN-N", "Back-propagation"} < set(errors.index)


def test_the_results_never_replace_the_prices(tmp_path, capsys):
    (file := tmp_path / "noise-stocks.csv").write_text("mine")
    assert main(["reproduce", "all", "--prices", str(file), "--output", str(tmp_path)]) == 1
    assert "would overwrite" in capsys.readouterr().err and file.read_text() == "mine"


def test_without_skfolio_all_says_what_it_skipped(tmp_path, monkeypatch, capsys):
    result = Result(Figure(), pd.DataFrame({"score": [1]}), "")
    monkeypatch.setattr(experiments, "find_spec", lambda name: None)
    stubs = dict.fromkeys(["pulse", "noise-stocks"], lambda study: result)
    monkeypatch.setattr(experiments, "EXPERIMENTS", stubs)
    reproduce("all", tmp_path)
    assert "noise-stocks is skipped" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {"pulse.png", "pulse.csv"}
    with pytest.raises(ValueError, match="pip install skfolio"):
        reproduce("noise-stocks", tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("figure 9", {}, "'pulse', 'lorenz'.*'all'"),
        ("pulse", {"engine": "quantum"}, "engine must be one of"),
        ("pulse", {"prices": np.arange(400.0)}, "uses no prices"),
        ("all", {"prices": np.arange(100.0)}, "at least 300 days"),
        ("all", {"prices": np.ones(400)}, "never changes"),
        ("all", {"prices": np.full(400, np.nan)}, "prices"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        reproduce(name, tmp_path / "results", **options)
    assert not (tmp_path / "results").exists()
