"""Whole models in Brian: as objects, on its engines, and exported."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from brian2 import Network, NeuronGroup, StateMonitor, linked_var, ms
from cuda_on_cpu import PROCESSORS, make_for
from random_networks import CYCLE, random_network

from brian_tdsrc import OutOfRangeWarning, datasets, from_brian
from brian_tdsrc.engines.brian.build import make
from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.estimators.classifier import Classifier
from brian_tdsrc.estimators.forecaster import Forecaster
from brian_tdsrc.estimators.regressor import Regressor
from brian_tdsrc.reservoirs.esn import ESN
from brian_tdsrc.reservoirs.spiking import SpikingReservoir

SAMPLE = 5 * ms
STEPS = np.arange(120)
WAVES = np.column_stack([np.sin(STEPS / 3) * 4 + 30, np.cos(STEPS / 5) / 100])
TREND = WAVES + [0.5, 0] * STEPS[:, None]
SETTINGS = {"n_lags": 2, "lag_step": 2, "powers": (1, 2), "lag_decay": 1, "alpha": 1e-2}
SETTINGS |= {"window": 2, "window_step": 3, "passthrough": True, "washout": 20}
LINEAR = SETTINGS | {"linear_lags": 3, "correction": 1, "training_noise": 0}
LOOP = LINEAR | {"season": 0, "difference": False, "margin": 0.25}


def reservoir(engine="fused"):
    return SpikingReservoir(12, sample_duration=SAMPLE, engine=engine, random_state=0)


@pytest.fixture(scope="module")
def forecaster():
    return Forecaster(reservoir(), **LOOP | {"difference": True}).fit(TREND)


@pytest.fixture(scope="module")
def regressor():
    X = pd.DataFrame(WAVES, columns=["a", "b"])
    return Regressor(reservoir(), **LINEAR).fit(X, np.roll(WAVES[:, 0], 2) * 7)


def watched(make_model, n_samples):
    """Run a model, and return `prediction` and `y` at the start of each sample."""
    with private_device("runtime", 0.0005):
        model, *others = make_model()
        monitor = StateMonitor(model, ["prediction", "y"], True)
        Network(model, others, monitor).run(n_samples * SAMPLE, namespace={})
        return np.array(monitor.prediction.T), np.array(monitor.y.T)


def test_a_forecaster_in_brian_predicts_and_then_forecasts(forecaster):
    prediction, y = watched(lambda: [forecaster.to_brian()], 130)
    np.testing.assert_array_equal(y[:120], TREND)
    np.testing.assert_allclose(prediction[1:121], forecaster.predict(TREND), rtol=0, atol=1e-9)
    np.testing.assert_allclose(y[120:], forecaster.forecast(10), rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def imported():
    """With several clocks, spikes in flight, equations that tell time, and a variable as output."""
    made = random_network(149)
    assert made.parts >= {"several clocks", "has run", "timed array", "variable output"}
    ports = {"input": made.input, "output": made.output, "namespace": made.namespace}
    options = {"sample_duration": CYCLE, "input_scale": made.unit, "engine": "runtime"}
    cells = from_brian(made.network, **ports, **options, random_state=0)
    with pytest.MonkeyPatch.context() as patch:  # which spares the fused engine a compilation
        patch.setattr(type(cells), "fastest", lambda reservoir, keeps_gpu=False: reservoir)
        return Forecaster(cells, **LOOP | {"difference": True}).fit(TREND)


@pytest.mark.slow
def test_an_imported_network_in_brian_predicts_and_then_forecasts(imported):
    with private_device("runtime", 0.0001):
        model = imported.to_brian(TREND[:20])
        monitor = StateMonitor(model, "y", True)
        Network(model, monitor).run(25 * CYCLE, namespace={})
    np.testing.assert_allclose(monitor.y.T[20:], imported.forecast(5, TREND[:20]), atol=1e-9)


def disturbed(series):
    """With a spike, two spikes in a row, a shift of level, and a last channel that moves."""
    series = series.copy()
    series[30, 0], series[[40, 41], 0] = 300, [-200, 400]
    series[55:, 0] += 150
    series[45:, -1] += 10
    return series


STILL = np.column_stack([WAVES[:, 0] + np.resize([0, 2, -1, 0, 1], 120), np.full(120, 1013.0)])
STILL[:, 0] += np.random.default_rng(0).normal(0, 0.2, 120)
GROWING = np.column_stack([1.03**STEPS + np.sin(STEPS), STILL[:, 0]])
HARD = {
    "season, dead channel": (STILL, {"season": 5, "correction": 0.5}),
    "differences, dead channel": (STILL, {"season": 5, "difference": True}),
    "no margin": (STILL, {"margin": 0, "hold_outliers": False}),
    "infinite margin": (GROWING, {"margin": np.inf}),
    "no linear part": (STILL, {"linear_lags": 0, "difference": True}),
}


def hard_case(name):
    series, options = HARD[name]
    return Forecaster(reservoir(), **LOOP | options).fit(series), series


@pytest.mark.quick_cases(1)
@pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")
@pytest.mark.parametrize("name", HARD)
def test_brian_holds_the_same_outliers_and_closes_the_same_loop(name):
    model, series = hard_case(name)
    history = disturbed(series[50:])
    prediction, y = watched(lambda: [model.to_brian(history)], 100)
    np.testing.assert_allclose(prediction[1:71], model.predict(history), rtol=0, atol=1e-8)
    np.testing.assert_allclose(y[70:], model.forecast(30, history), rtol=0, atol=1e-7)


@pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")
@pytest.mark.parametrize("name", ["season, dead channel", "differences, dead channel"])
def test_brian_closes_the_loop_on_a_held_sample_after_a_wild_start(name):
    model, series = hard_case(name)
    history = disturbed(series)[:31]
    history[:5, 0] -= 90
    prediction, y = watched(lambda: [model.to_brian(history)], 36)
    np.testing.assert_allclose(prediction[1:32], model.predict(history), rtol=0, atol=1e-8)
    np.testing.assert_allclose(y[31:], model.forecast(5, history), rtol=0, atol=1e-7)


def test_an_infinite_margin_lets_brian_grow():
    model, series = hard_case("infinite margin")
    _, y = watched(lambda: [model.to_brian(series[-25:])], 65)
    assert y[-1, 0] > 2 * series.max()
    np.testing.assert_allclose(y[25:], model.forecast(40, series[-25:]), rtol=1e-9)


def test_a_regressor_in_brian_ignores_a_dead_channel_and_follows_a_shift():
    model = Regressor(reservoir(), **LINEAR).fit(STILL, np.roll(STILL[:, 0], 1))
    X = disturbed(STILL)[:60]
    _, y = watched(lambda: [model.to_brian(X)], 61)
    X[:, 1] = 1013
    np.testing.assert_allclose(y[1:, 0], model.predict(X), rtol=0, atol=1e-8)


def test_a_forecaster_that_joins_a_network_later_starts_at_its_first_row(forecaster):
    with private_device("runtime", 0.0005):
        network = Network(NeuronGroup(1, "x : 1"))
        network.run(7 * SAMPLE)
        model = forecaster.to_brian(TREND[:40], closed_from=30 * SAMPLE)
        monitor = StateMonitor(model, "y", True)
        network.add(model, monitor)
        network.run(35 * SAMPLE, namespace={})
    expected = np.vstack([TREND[:30], forecaster.forecast(5, TREND[:30])])
    np.testing.assert_allclose(monitor.y.T, expected, rtol=0, atol=1e-9)


def test_the_loop_is_held_near_the_data_that_it_has_seen():
    model = Forecaster(reservoir(), **SETTINGS | {"passthrough": False}).fit(WAVES)
    model.readout_.weights_.intercept[0] = 50
    history = WAVES[:30] * [1.2, 1]
    with pytest.warns(OutOfRangeWarning):
        expected = model.forecast(5, history[:20])
    _, y = watched(lambda: [model.to_brian(history, closed_from=20 * SAMPLE)], 25)
    np.testing.assert_allclose(y[20:], expected, rtol=0, atol=1e-9)


def test_a_regressor_reads_a_users_variable_or_a_table(regressor):
    def with_source():
        source = NeuronGroup(2, "x = (30 * (1 - i) + sin(t / (15*ms))) / 100**i : 1")
        return regressor.to_brian(linked_var(source, "x")), source

    X = (np.sin(STEPS[:20, None] / 3) + np.array([30, 0])) / [1, 100]
    swapped = pd.DataFrame(X[:, ::-1], columns=["b", "a"])
    for make_model in [with_source, lambda: [regressor.to_brian(swapped)]]:
        _, y = watched(make_model, 21)
        np.testing.assert_allclose(y[1:, 0], regressor.predict(X), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "engine", ["runtime", pytest.param("cpp_standalone", marks=pytest.mark.slow)]
)
def test_fit_forecast_and_refit_agree_with_the_fused_engine(engine):
    model = Forecaster(reservoir(engine), **LOOP)
    for series in [WAVES[:60, 0], WAVES[5:75, 0] * 2]:
        expected = Forecaster(reservoir(), **LOOP).fit(series).forecast(8)
        np.testing.assert_allclose(model.fit(series).forecast(8), expected, rtol=0, atol=1e-9)


def test_a_longer_forecast_makes_no_more_runs(monkeypatch):
    model, runs, run = Forecaster(reservoir("runtime"), **LOOP).fit(WAVES[:40]), [], Network.run
    monkeypatch.setattr(Network, "run", lambda *args, **more: runs.append(run(*args, **more)))
    with warnings.catch_warnings(action="ignore", category=OutOfRangeWarning):
        assert len(model.forecast(30)) == 30 and len(runs) == 1


def test_what_cannot_go_to_brian_says_why(forecaster, regressor, tmp_path):
    with pytest.raises(TypeError, match="Only a SpikingReservoir"):
        Forecaster(ESN(10, random_state=0)).fit(datasets.lorenz(300)).to_brian()
    with pytest.raises(TypeError, match="Only a Forecaster has a loop to close"):
        regressor.to_brian()
    with pytest.raises(ValueError, match=r"inputs has shape \(120,\).*\(n_samples, 2\)"):
        forecaster.to_brian(STEPS)
    (tmp_path / "makefile").write_text("mine")
    for folder in [tmp_path, tmp_path / "makefile"]:
        with pytest.raises(FileExistsError, match="new or empty folder"):
            forecaster.export(folder)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def run_exported(project, folder, text, *more):
    """Run the program from another folder, with an empty environment."""
    (folder / "in.csv").write_text(text)
    (folder / "out.csv").write_text("0")
    command = [project / "main", "in.csv", "out.csv", *more]
    done = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True)
    return done, np.loadtxt(folder / "out.csv", delimiter=",")


def check_forecaster(project, folder, model, tolerance):
    new = TREND[7:50] * 1.1
    table = pd.DataFrame(new, columns=["a", "b"]).to_csv(index=False) + "\n"
    for text, more, expected in [
        (table, [], model.predict(new)),
        (table, ["6"], model.forecast(6, new)),
        ((project / "history.csv").read_text(), ["10"], model.forecast(10)),
    ]:
        done, output = run_exported(project, folder, text, *more)
        assert done.returncode == 0, done.stderr
        np.testing.assert_allclose(output, expected, rtol=0, atol=tolerance)


@pytest.mark.slow
@pytest.mark.usefixtures("optimised_cpp")
def test_the_exported_forecaster_builds_elsewhere_and_reproduces_python(forecaster, tmp_path):
    project = forecaster.export(tmp_path / "new" / "project").rename(tmp_path / "moved here")
    texts = [path.read_bytes() for path in project.rglob("*") if path.is_file()]
    assert not any(sys.prefix.encode() in text for text in texts)
    make(project)
    check_forecaster(project, tmp_path, forecaster, 1e-9)

    for text, more, message in [
        ("1,2\n3\n", [], "line 2: expected 2"),
        ("1,2\n\n3,4\n", [], "line 2: expected 2"),
        ("1,x\n3,4\n", [], "line 1: expected 2"),
        ("1,2\nnan,4\n", [], "line 2: expected 2"),
        ("a,b\n", [], "holds no samples"),
        ("1,2\n", ["1.5"], "N_STEPS must be"),
    ]:
        done, output = run_exported(project, tmp_path, text, *more)
        assert done.returncode == 1 and message in done.stderr and output == 0
    next((project / "static_arrays").iterdir()).unlink()
    assert "is missing" in run_exported(project, tmp_path, "1,2\n")[0].stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")
@pytest.mark.parametrize("name", ["differences, dead channel", "infinite margin"])
def test_the_exported_program_holds_the_same_outliers_and_closes_the_same_loop(name, tmp_path):
    model, series = hard_case(name)
    make(project := model.export(tmp_path / "project"))
    for history in series, disturbed(series[50:]):
        table = pd.DataFrame(history).to_csv(index=False, header=False)
        _, output = run_exported(project, tmp_path, table)
        np.testing.assert_allclose(output, model.predict(history), rtol=0, atol=1e-8)
        with warnings.catch_warnings(record=True, action="always") as caught:
            expected = model.forecast(30, history)
        done, output = run_exported(project, tmp_path, table, "30")
        np.testing.assert_allclose(output, expected, rtol=0, atol=1e-7)
        assert ("left the range" in done.stderr) == bool(caught)


@pytest.mark.slow
def test_an_exported_import_reproduces_python(imported, tmp_path):
    make(project := imported.export(tmp_path / "project"))
    check_forecaster(project, tmp_path, imported, 1e-8)


@pytest.mark.slow
def test_the_exported_regressor_matches_columns_by_name(tmp_path):
    X = pd.DataFrame(STILL, columns=['"a", */ {{ b }}\\n', "infections é"])
    X["7"] = WAVES[:, 1]
    model = Regressor(reservoir(), **LINEAR).fit(X, np.roll(WAVES[:, 0], 2) * 7)
    make(project := model.export(tmp_path / "project"))
    for table in [
        X.to_csv(index=False, header=False),
        X.to_csv(index=False),
        "\ufeff" + X.iloc[:, [2, 0, 1]].to_csv(index=False, lineterminator="\r\n"),
    ]:
        done, output = run_exported(project, tmp_path, table)
        assert done.returncode == 0, done.stderr
        np.testing.assert_allclose(output, model.predict(X), rtol=0, atol=1e-8)
    done, output = run_exported(project, tmp_path, "a,b,c\n1,2,3\n")
    assert done.returncode == 1 and ", ".join(X) in done.stderr and output == 0


@pytest.mark.slow
def test_an_exported_program_does_not_read_numbered_columns_as_a_sample(tmp_path):
    X = pd.DataFrame(np.column_stack([np.sin(STEPS / 3), np.cos(STEPS / 5)]))  # starts with 0, 1
    model = Forecaster(reservoir(), **LOOP).fit(X)
    make(project := model.export(tmp_path / "project"))
    done, _ = run_exported(project, tmp_path, X.to_csv(index=False))
    assert done.returncode == 1 and "Put the names in quotes" in done.stderr
    quoted = '"1","0"\n' + X[[1, 0]].to_csv(index=False, header=False)
    for table in quoted, (project / "history.csv").read_text():
        _, output = run_exported(project, tmp_path, table)
        np.testing.assert_allclose(output, model.predict(X), rtol=0, atol=1e-8)


@pytest.mark.slow
def test_the_exported_classifier_prints_the_label_as_it_is(tmp_path):
    labels = ['a "quoted"\\n', "naïve */", "{{ c }}"]
    trials = [np.sin(STEPS[:50] * pace + k) for pace in (0.1, 0.5, 1.5) for k in range(4)]
    model = Classifier(reservoir(), **SETTINGS).fit(trials, np.repeat(labels, 4))
    make(project := model.export(tmp_path / "project"))
    for trial in trials[::4]:
        done, output = run_exported(project, tmp_path, "\n".join(map(str, trial)))
        assert done.stdout == model.predict([trial])[0] + "\n"
        np.testing.assert_allclose(output, model.decision_function([trial])[0], atol=1e-9)


@pytest.mark.parametrize("processor", PROCESSORS)
def test_the_exported_cuda_program_reproduces_python(processor, forecaster, tmp_path):
    pytest.importorskip("brian2cuda")
    make_for(processor, project := forecaster.export(tmp_path / "cuda", engine="cuda_standalone"))
    check_forecaster(project, tmp_path, forecaster, 1e-6)
    command = [project / "main", "in.csv", "no such folder/out.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and "Cannot write" in done.stderr
