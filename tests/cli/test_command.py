import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from brian_tdsrc import ESN, Forecaster, datasets
from brian_tdsrc.cli import arguments, forecast, main
from brian_tdsrc.reservoirs.circuit import ENGINES

SMALL = "--n-neurons 20 --n-lags 2 --lag-step 1 --window 2 --alpha 1e-6"
WAVES = 50 + 10 * np.sin(np.arange(310)[:, None] / 3 + [0, 1])


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command in a folder that holds waves.csv; return status, output and report."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    months = pd.date_range("2000", periods=300, freq="ME", name="month")
    table = pd.DataFrame(WAVES[:300], months, ["=a", "b"]).assign(remark="fine")
    table.to_csv("waves.csv", sep=";", decimal=",", date_format="%d.%m.%Y")

    def command(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return command


def test_a_file_is_scored_forecast_and_plotted(command):
    status, out, report = command(
        f"forecast waves.csv --steps 10 --output f.csv --plot f.png {SMALL}"
    )
    assert (status, out) == (0, "")
    table = pd.read_csv("f.csv", index_col="month")
    assert list(table) == ["'=a", "b"]
    assert list(table.index[:2]) == ["31.01.2025", "28.02.2025"]
    assert_allclose(table, WAVES[300:], atol=0.5)
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    for words in ("300 samples", "Left out: 'remark'", "last 60", "linear", "The reservoir "):
        assert words in report


def test_a_saved_model_continues_a_newer_file(command):
    options = "--steps 5 --columns b"
    _, first, _ = command(f"forecast waves.csv {options} --no-score --save-model m {SMALL}")
    _, again, _ = command(f"forecast waves.csv {options} --model m")
    assert_allclose(*(pd.read_csv(io.StringIO(text))["b"] for text in (first, again)), rtol=1e-9)

    pd.DataFrame({"b": WAVES[:305, 1]}).to_csv("newer.csv", index=False)
    assert command(f"forecast newer.csv {options} --model m --output f.npy")[0] == 0
    assert_allclose(np.load("f.npy"), WAVES[305:, 1], atol=0.5)
    assert "fitted on ['b']" in command("forecast waves.csv --model m")[2]
    assert "overwrite an input" in command("forecast newer.csv --model m --save-model m")[2]


def test_a_saved_model_takes_numbered_and_unnamed_columns(command):
    table = pd.DataFrame(WAVES, columns=[7, 3])
    model = Forecaster(ESN(10), random_state=0).fit(table)
    model.save("m")
    table[[3, 7]].to_csv("numbered.csv", index=False)
    np.save("unnamed.npy", WAVES)
    for file in "numbered.csv --header-line 1", "unnamed.npy":
        assert command(f"forecast {file} --model m --steps 3 --output f.npy")[0] == 0
        assert_allclose(np.load("f.npy"), model.forecast(3))
    model.stream(table).save("m")
    assert "not a Forecaster" in command("forecast unnamed.npy --model m")[2]


def test_growth_is_continued(command):
    np.save("growth.npy", 1.01 ** np.arange(300))
    _, _, report = command("forecast growth.npy --n-neurons 20 --no-score --output f.npy")
    assert_allclose(np.load("f.npy"), 1.01 ** np.arange(300, 400), rtol=1e-3)
    assert "warning" not in report


def test_a_saved_model_refuses_a_file_with_another_step(command):
    days = pd.date_range("2000", periods=300, name="day")
    pd.DataFrame({"b": WAVES[:300, 1]}, days).to_csv("days.csv")
    assert command(f"forecast waves.csv --columns b --no-score --save-model m {SMALL}")[0] == 0
    status, _, report = command("forecast days.csv --model m")
    assert status == 1 and "the model was fitted on a step of" in report


def test_warnings_and_brians_log_are_plain_lines_that_name_options(tmp_path):
    # In a process of its own, since Brian takes over warnings when it is first imported.
    script = """
import sys, warnings
from brian_tdsrc.cli import forecast, main

def run(options):
    import brian2
    logger = brian2.get_logger("brian2.groups")
    logger.info("Nothing to worry about.")
    logger.warn("The cells are\\nsilent. Raise n_neurons.")
    warnings.warn("Raise alpha or training_noise, or use difference=True.")

forecast.run = run
sys.exit(main(["forecast", "sunspots"]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines() == [
        "brian-tdsrc: warning: The cells are silent. Raise --n-neurons.",
        "brian-tdsrc: warning: Raise --alpha or --training-noise, or use --difference.",
    ]


@pytest.mark.parametrize(
    ("raised", "said"),
    [
        (
            "Lower n_lags, lag_step, window or washout.",
            "--n-lags, --lag-step, --window or --washout.",
        ),
        ("n_steps must be at most 5.", "--steps must"),
        ("Use engine='runtime'.", "Use --engine='runtime'."),
        ("Nothing is left after the washout of 5 samples.", "after the washout of 5"),
        ("data/alpha.csv: line 2, column 'mean alpha power': the loop's alpha", None),
        ("There are ['alpha', 'window'].", "There are ['alpha', 'window']."),
    ],
)
def test_errors_name_options_and_leave_the_users_words(command, monkeypatch, raised, said):
    def fail(options):
        raise ValueError(raised)

    monkeypatch.setattr(forecast, "run", fail)
    assert (said or raised.replace("'s alpha", "'s --alpha")) in command("forecast sunspots")[2]


def test_trading_days_are_forecast_from_the_newest(command):
    days = pd.bdate_range("2020", periods=330, name="day").delete(slice(5, None, 11))
    pd.DataFrame({"x": WAVES[:300, 0]}, days)[::-1].to_csv("days.csv")
    assert "--ignore-times" in command("forecast days.csv")[2]
    _, out, report = command(f"forecast days.csv --ignore-times --steps 10 --no-score {SMALL}")
    table = pd.read_csv(io.StringIO(out), index_col="sample")
    assert list(table.index) == list(range(300, 310))
    assert_allclose(table["x"], WAVES[300:, 0], atol=0.5)
    assert "warning: The newest row is first" in report


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required"),
        ("forecast nothing.csv", "no such file"),
        ("forecast waves.csv --steps 0", "--steps"),
        ("forecast waves.csv --output ./waves.csv", "overwrite an input"),
        ("forecast waves.csv --columns remark", "line 2"),
        ("forecast waves.csv --washout 400", "too short"),
        ("forecast waves.csv --alpha -1", "--alpha must be"),
        ("forecast waves.csv --n-neurons 99999999", "fewer neurons"),
        ("forecast waves.csv --model m --n-lags 2", "--n-lags"),
        ("forecast sunspots --model waves.csv", "waves.csv"),
    ],
)
def test_a_failure_is_one_line_and_changes_nothing(command, line, message):
    before = Path("waves.csv").read_bytes()
    status, out, error = command(line)
    assert status in (1, 2)
    assert (out, error.count("\n")) == ("", 1)
    assert error.startswith("brian-tdsrc: error: ")
    assert message in error
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"waves.csv": before}


def test_ctrl_c_is_one_line(command, monkeypatch):
    def interrupted(options):
        raise KeyboardInterrupt

    monkeypatch.setattr(forecast, "run", interrupted)
    assert command("forecast sunspots") == (130, "", "brian-tdsrc: interrupted\n")


def test_scores_are_those_of_the_held_back_fifth(command):
    x = datasets.sunspots().to_numpy()
    _, _, report = command(f"forecast sunspots --steps 700 {SMALL}")
    (row,) = (line.split() for line in report.splitlines() if line.startswith("persistence"))
    truth = x[2496:]
    errors = [truth - x[2495:-1], truth - x[2495]]
    expected = [np.sqrt(np.mean(error**2)) / truth.std() for error in errors]
    assert "steps 1 to 624" in report
    assert [float(word) for word in row[1:]] == pytest.approx(expected, rel=5e-3)


def test_every_engine_is_offered():
    assert arguments.ENGINES == ENGINES


def test_help_imports_nothing_heavy():
    python = [sys.executable, "-X", "importtime", "-m", "brian_tdsrc.cli"]
    result = subprocess.run([*python, "forecast", "--help"], capture_output=True, text=True)
    assert "--steps" in result.stdout
    assert "numpy" not in result.stderr
