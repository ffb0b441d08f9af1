"""Whole models in Brian: as objects, on its engines, and exported."""

import importlib.util
import shutil
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from brian2 import Network, NeuronGroup, StateMonitor, linked_var, ms

from brian_tdsrc import OutOfRangeWarning, datasets
from brian_tdsrc.engines.brian.build import cuda_options, gpu_architectures, make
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
    with pytest.raises(TypeError, match="no loop to close"):
        regressor.to_brian()
    with pytest.raises(ValueError, match="inputs has 1 channels, but 2"):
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
def test_the_exported_regressor_reproduces_python(regressor, tmp_path):
    make(project := regressor.export(tmp_path / "project"))
    _, output = run_exported(
        project, tmp_path, pd.DataFrame(WAVES).to_csv(index=False, header=False)
    )
    np.testing.assert_allclose(output, regressor.predict(WAVES), rtol=0, atol=1e-8)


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


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("nvcc") and importlib.util.find_spec("brian2cuda")),
    reason="needs nvcc and brian2cuda",
)
def test_the_cuda_closed_loop_compiles_and_runs_where_there_is_a_gpu(forecaster, tmp_path):
    project, gpus = (
        forecaster.export(tmp_path / "cuda", engine="cuda_standalone"),
        gpu_architectures(),
    )
    make(project, *cuda_options(), f"ARCH={'native' if gpus else 'sm_90'}")
    assert (project / "main").stat().st_size > 0
    if gpus:
        check_forecaster(project, tmp_path, forecaster, 1e-6)
