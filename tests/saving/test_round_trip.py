"""What is loaded behaves exactly like what was saved."""

import dataclasses
import enum
import subprocess
import sys
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from brian2 import ms, mV, nS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import PLAIN, waves
from saved_files import assert_same
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from brian_tdsrc import (
    ESN,
    Classifier,
    DelayReadout,
    Ensemble,
    Forecaster,
    ModelFileError,
    NeuronModel,
    Regressor,
    SpikingReservoir,
    baselines,
    load,
    save,
    tune,
)
from brian_tdsrc.estimators.stream import Stream

pytestmark = pytest.mark.filterwarnings("ignore::brian_tdsrc.OutOfRangeWarning")

SERIES = waves(150, 2)
TRIALS = [np.sin(np.arange(20 + k) * pace + k) for pace in (0.3, 0.8, 1.5) for k in range(4)]
OWN_WEIGHTS = np.random.default_rng(0).normal(0, 0.3, (9, 9)) * (1 - np.eye(9))
DELAYED = {"synaptic_delay": (0 * ms, 6 * ms), "coupling": 3 * nS, "sample_duration": 18.5 * ms}
RESERVOIRS = {
    "spiking": SpikingReservoir(12),
    "two blocks, delays": SpikingReservoir(70, **DELAYED),
    "dense weights": SpikingReservoir.paper(9, weights=OWN_WEIGHTS * nS, **DELAYED),
    "sparse weights": SpikingReservoir.paper(9, weights=sparse.coo_matrix(OWN_WEIGHTS)),
    "own neuron": SpikingReservoir(
        9, neuron=NeuronModel.lif(tau_ref=np.linspace(1, 9, 9) * ms), **DELAYED
    ),
    "esn": ESN(15, leak_rate=0.6),
    "noisy, compressed esn": ESN(15, noise_mean=0.01, noise_std=0.01, compression=0.5),
}


@pytest.fixture(scope="module")
def reopened(tmp_path_factory):
    path = tmp_path_factory.mktemp("modèles et données") / "ça va.tdsrc"

    def reopen(model):
        save(model, path)
        return load(path)

    return reopen


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("reservoir", RESERVOIRS.values(), ids=RESERVOIRS)
def test_forecaster(reopened, reservoir):
    model = Forecaster(reservoir, **PLAIN | {"window": 2, "passthrough": True})
    assert_same(reopened(model), model)
    loaded = reopened(model.fit(SERIES))
    assert_same(loaded, model)
    assert_array_equal(loaded.forecast(30), model.forecast(30))
    assert_array_equal(loaded.predict(SERIES), model.predict(SERIES))
    assert_array_equal(loaded.fit(SERIES).forecast(5), model.forecast(5))


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("reservoir", RESERVOIRS.values(), ids=RESERVOIRS)
def test_reservoir_alone(reopened, reservoir):
    fitted = reopened(reservoir).fit(SERIES)
    assert_array_equal(reopened(fitted).transform(SERIES[:9]), fitted.transform(SERIES[:9]))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    reservoir=st.sampled_from(list(RESERVOIRS)),
    n_channels=st.integers(1, 3),
    cut=st.integers(0, 40),
    learns=st.booleans(),
    steps_once=st.booleans(),
    options=st.fixed_dictionaries(
        {
            "n_lags": st.integers(1, 3),
            "window": st.integers(1, 3),
            "window_step": st.integers(1, 3),
            "powers": st.sampled_from([(1,), [1, 2], range(2, 4)]),
            "passthrough": st.booleans(),
            "difference": st.booleans(),
        }
    ),
)
def test_stream_goes_on_as_if_never_saved(
    reopened, reservoir, n_channels, cut, learns, steps_once, options
):
    series = waves(100, n_channels)
    stream = Forecaster(RESERVOIRS[reservoir], **PLAIN | options).fit(series).stream()
    if cut:
        stream.step(series[:cut])
        if learns:
            stream.update(series[1 : cut + 1] + 0.1)
    if steps_once:
        stream.step(series[cut].squeeze()[()])
    loaded = reopened(stream)
    assert type(loaded) is Stream
    assert_same(loaded, stream)
    if steps_once:
        assert_array_equal(loaded.update(series[cut + 1]), stream.update(series[cut + 1]))
    for start in (cut, cut + 10):
        block, truth = series[start : start + 10], series[start + 1 : start + 11]
        assert_array_equal(loaded.step(block), stream.step(block))
        assert_array_equal(loaded.update(truth), stream.update(truth))
    assert_array_equal(loaded.forecast(2), stream.forecast(2))


def test_a_stream_remembers_an_outlier_and_the_next_time(reopened):
    frame = pd.DataFrame(SERIES, pd.date_range("2021", periods=len(SERIES), freq="h"))
    stream = Forecaster(ESN(10), hold_outliers=True, **PLAIN).fit(frame).stream(frame[:50])
    stream.step(frame[50:51] + 100)
    loaded = reopened(stream)
    assert loaded.running.inputs.n_held.tolist() == [1, 1]
    with pytest.raises(ValueError, match="next sample was due"):
        loaded.step(frame[52:60])
    assert_same(loaded.step(frame[51:60] + 100), stream.step(frame[51:60] + 100))


@pytest.mark.parametrize("reservoir", [ESN(10), SpikingReservoir(8)], ids=["esn", "spiking"])
def test_a_tuned_model_keeps_its_tables(reopened, reservoir):
    model = tune(Forecaster(reservoir, **PLAIN | {"alpha": "auto"}), SERIES, n_trials=3)
    loaded = reopened(model)
    assert len(loaded.trials_) == 3 and len(loaded.selection_results_) > 1
    assert_same(loaded, model)


def test_an_infinite_margin_and_weighted_rows(reopened):
    growing = Forecaster(ESN(5), margin=np.inf, **PLAIN).fit(1.05 ** np.arange(80))
    assert_array_equal(reopened(growing).forecast(50), growing.forecast(50))
    weighted = Regressor(ESN(5), **PLAIN).fit(SERIES, SERIES[:, 0] ** 2, np.full(150, 0.123))
    assert weighted.readout_.moments_.n_samples % 1
    assert_same(reopened(weighted), weighted)


def labelled(kind):
    times = np.arange(len(SERIES)) / 50
    if kind == "pandas":
        columns = pd.MultiIndex.from_product([["cell"], [1, 2]], names=["what", "which"])
        return pd.DataFrame(SERIES, pd.period_range("2001", periods=150, freq="M"), columns)
    if kind == "brian":
        return SERIES * mV**2 / ms
    if kind == "pynapple":
        nap = pytest.importorskip("pynapple")
        epochs = nap.IntervalSet([0, 1.5], [1.4, 3])
        return nap.TsdFrame(times, SERIES, columns=["a", "b"], time_support=epochs)
    pq = pytest.importorskip("quantities")
    if kind == "quantities":
        return SERIES * pq.CompoundUnit("0.195 * uV") / pq.Hz**0.5
    neo, names = pytest.importorskip("neo"), {"channel_names": np.array(["a", "b"])}
    return neo.AnalogSignal(SERIES, "mV", sampling_rate=50 * pq.Hz, array_annotations=names)


@pytest.mark.parametrize("kind", ["pandas", "brian", "pynapple", "quantities", "neo"])
def test_names_units_and_times_are_kept(reopened, kind):
    data = labelled(kind)
    forecaster, readout = (
        Forecaster(ESN(5), **PLAIN).fit(data),
        DelayReadout().fit(data, data, data),
    )
    for model in [forecaster, readout, ESN(5).fit(data), baselines.persistence().fit(data)]:
        assert_same(reopened(model), model)
    assert repr(reopened(forecaster).forecast(3)) == repr(forecaster.forecast(3))


def test_weights_that_the_user_has_replaced(reopened):
    reservoir = ESN(9).fit(SERIES)
    reservoir.weights_ = OWN_WEIGHTS
    assert_array_equal(reopened(reservoir).transform(SERIES), reservoir.transform(SERIES))


def test_regressor_and_its_stream(reopened):
    model = Regressor(ESN(10), **PLAIN).fit([SERIES, SERIES[:50]], [SERIES[:, 0], SERIES[:50, 0]])
    assert_same(reopened(model), model)
    assert_array_equal(reopened(model).predict(SERIES), model.predict(SERIES))
    assert_allclose(reopened(model.stream(SERIES[:9])).step(SERIES[9:]), model.predict(SERIES)[9:])


@pytest.mark.parametrize(
    "classes", [["a", "b", "ç"], [3, 1, 2], [True, False, True], [(1, 2), "x", 0.5]]
)
def test_classifier(reopened, classes):
    labels = [label for label in classes for _ in range(4)]
    model = Classifier(ESN(10), **PLAIN).fit(TRIALS, labels)
    loaded = reopened(model)
    assert_same(loaded, model)
    assert "readout_" not in vars(model) | vars(loaded)
    assert_same(loaded.readout_, model.readout_)
    assert loaded.predict(TRIALS).tolist() == model.predict(TRIALS).tolist()
    assert_array_equal(loaded.decision_function(TRIALS), model.decision_function(TRIALS))


def test_ensemble(reopened):
    ensemble = Ensemble(Forecaster(ESN(10), **PLAIN), 3)
    assert_same(reopened(ensemble), ensemble)
    assert_same(reopened(ensemble.fit(SERIES)), ensemble)
    assert_array_equal(reopened(ensemble).forecast_band(9), ensemble.forecast_band(9))


@pytest.mark.parametrize(
    "model",
    [
        baselines.persistence(),
        baselines.linear(4, difference=True),
        baselines.mlp(3, n_hidden=5, random_state=0).set_params(regressor__tol=0.1),
        baselines.Autoregression(Ridge(), n_lags=2),
    ],
    ids=["persistence", "linear", "mlp", "ridge"],
)
@pytest.mark.parametrize("series", [SERIES, SERIES[:, 0]], ids=["two channels", "flat"])
def test_baselines(reopened, model, series):
    loaded = reopened(model.fit(series))
    assert_array_equal(loaded.forecast(9), model.forecast(9))
    assert_same(loaded.get_params(), model.get_params())


@pytest.mark.parametrize("n_seen", [0, 2, 60], ids=["unfitted", "in the washout", "fitted"])
def test_readout_learns_on(reopened, n_seen):
    X, y = SERIES, np.cos(SERIES[:, 0])
    readout = DelayReadout(delays=[0, 1, 5], powers=(1, 2), alpha=1e-4)
    if n_seen:
        readout.partial_fit(X[:n_seen], y[:n_seen])
    loaded = reopened(readout)
    for each in (readout, loaded):
        each.partial_fit(X[n_seen:100], y[n_seen:100]).adapt(X[100:120], y[100:120])
    assert_array_equal(reopened(loaded).adapt(X[120:], y[120:]), readout.adapt(X[120:], y[120:]))


def test_a_model_on_a_brian_engine_stays_on_it(reopened):
    reservoir = SpikingReservoir.paper(6, engine="runtime", sample_duration=10 * ms)
    model = Forecaster(reservoir, **PLAIN).fit(SERIES[:15])
    loaded = reopened(model)
    assert loaded.reservoir_.engine == "runtime" and list(loaded.state_.simulation) == ["fed"]
    assert_same(loaded, model)
    assert_array_equal(loaded.forecast(2), model.forecast(2))


@pytest.mark.parametrize(
    "make",
    [
        np.random.default_rng,
        np.random.RandomState,
        lambda s: np.random.Generator(np.random.SFC64(s)),
    ],
)
def test_a_generator_keeps_its_place(reopened, make):
    reservoir = ESN(9, random_state=make(3)).fit(SERIES)
    assert_array_equal(reopened(reservoir).fit(SERIES).bias_, reservoir.fit(SERIES).bias_)


def test_numpy_scalars_and_other_mappings_become_plain(reopened):
    loaded = reopened(ESN(np.int32(9), leak_rate=np.float32(0.5), noise_std=np.inf))
    assert (loaded.n_neurons, loaded.leak_rate, loaded.noise_std) == (9, 0.5, np.inf)
    lif = NeuronModel.lif()
    frozen = dataclasses.replace(lif, parameters=MappingProxyType(lif.parameters))
    assert_same(reopened(frozen), lif)


def test_the_default_cell_is_written_out(reopened, monkeypatch):
    reservoir = SpikingReservoir(5, random_state=0).fit(SERIES)
    expected = reservoir.transform(SERIES[:5])
    monkeypatch.setattr(SpikingReservoir, "_neuron", lambda _: NeuronModel.lif())
    assert_array_equal(reopened(reservoir).transform(SERIES[:5]), expected)


@pytest.mark.slow
def test_a_new_process_gives_the_same_forecast(tmp_path):
    model = Forecaster(RESERVOIRS["two blocks, delays"], **PLAIN).fit(SERIES)
    model.save(tmp_path / "model")
    script = "import brian_tdsrc, numpy; numpy.save('out', brian_tdsrc.load('model').forecast(20))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_array_equal(np.load(tmp_path / "out.npy"), model.forecast(20))


def test_only_half_of_the_scatter_matrix_is_stored(tmp_path):
    model = Forecaster(ESN(200), **PLAIN).fit(SERIES)
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 0.55 * model.readout_.moments_.scatter.nbytes


def test_what_is_not_data_is_refused_before_anything_is_written(tmp_path):
    colour = enum.Enum("Colour", "RED GREEN BLUE")
    lif = NeuronModel.lif()
    driven = {**lif.parameters, "drive": np.sinc}
    for model, name in [
        (baselines.Autoregression(KNeighborsRegressor()), "KNeighborsRegressor"),
        (dataclasses.replace(lif, parameters=driven), "drive"),
        (Classifier(ESN(5), **PLAIN).fit(TRIALS, list(colour) * 4), "Colour"),
    ]:
        with pytest.raises(ModelFileError, match=f"cannot be saved.*{name}"):
            save(model, tmp_path / "model")
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        save(tmp_path / "model", ESN())
    assert not list(tmp_path.iterdir())
