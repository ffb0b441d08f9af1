"""A damaged file gives our own error or the right model, and a failed save loses nothing."""

import errno
import io
import json
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from brian2 import ms
from numpy.lib import format as npy
from numpy.testing import assert_array_equal
from reference import PLAIN, waves
from saved_files import edited

from brian_tdsrc import ESN, Forecaster, ModelFileError, SpikingReservoir, baselines, load, save
from brian_tdsrc.saving import archive

SERIES = waves(60, 2)
RESERVOIRS = [SpikingReservoir(5, synaptic_delay=(0 * ms, 2 * ms)), ESN(6, compression=0.5)]


@pytest.fixture(params=RESERVOIRS, ids=["spiking", "esn"])
def stream(request, tmp_path):
    model = Forecaster(request.param, **PLAIN | {"window": 2, "passthrough": True}).fit(SERIES)
    stream = model.stream(SERIES[:-1])
    stream.update(SERIES[1:])
    stream.save(tmp_path / "good")
    return stream


def as_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


@pytest.mark.slow
def test_cut_and_flipped_bytes(stream, tmp_path):
    content, rng = (tmp_path / "good").read_bytes(), np.random.default_rng(0)
    damaged = [content[:length] for length in [0, 1, *rng.integers(len(content), size=30)]]
    damaged += [content[:-1], content[1:], content + b"more"]
    directory = content.index(b"PK\x01\x02")
    for place in [*rng.integers(len(content), size=80), *rng.integers(directory, len(content), 80)]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << int(rng.integers(8))
        damaged.append(flipped)
    n_opened = 0
    for bad in damaged:
        (tmp_path / "bad").write_bytes(bad)
        with suppress(ModelFileError):
            assert_array_equal(load(tmp_path / "bad").forecast(2), stream.forecast(2))
            n_opened += 1
    assert n_opened < len(damaged) / 2


@pytest.mark.slow
def test_every_array_of_the_wrong_size_or_with_nan_is_refused(stream, tmp_path):
    with np.load(tmp_path / "good") as members:
        arrays = {f"{name}.npy": members[name] for name in members if name != "model.json"}
        document = json.loads(members["model.json"])
    table = json.dumps(document["model"]["model"]["fitted"]["selection_results_"])
    # The latest rows of a simulation or a step may reach further back than is needed.
    rings = "inputs", "features", "tapes", "arriving", "fired"
    latest = [node[key] for node, key in places(document) if key in rings]
    any_length = json.dumps([part for part in latest if part.get("@type") != "InputState"])
    for name, array in arrays.items():
        if not array.size or name in table:  # nothing is computed from the table
            continue
        wrong = [np.concatenate([array] * 2, axis) for axis in range(array.ndim)]
        wrong += [array[None], np.full(array.shape, np.nan)]
        if array.dtype.kind == "i":  # indices and delays
            wrong += [array - 2**20, array.astype(np.int64) + 2**40]
        is_history = array.shape == SERIES.shape or name in any_length
        for other in wrong[is_history:]:
            with edited(tmp_path / "good", tmp_path / "bad") as (_, members):
                members[name] = as_npy(other)
            with pytest.raises(ModelFileError, match="damaged"):
                load(tmp_path / "bad")


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        # Parameters are checked by the next fit, the neuron has tests of its own, and nothing is
        # computed from the table.
        skipped = key in ("parameters", "neuron_", "selection_results_")
        if isinstance(value, dict | list) and not skipped:
            yield from places(value)


@pytest.mark.quick_cases(1)
@pytest.mark.filterwarnings("ignore")
def test_any_other_value_in_the_document_is_refused_or_runs(stream, tmp_path):
    rng, n_refused = np.random.default_rng(0), 0
    for _ in range(60):
        with edited(tmp_path / "good", tmp_path / "bad") as (document, _):
            choices = list(places(document["model"]))
            node, key = choices[rng.integers(len(choices))]
            node[key] = [None, -1, 0, 7, 10**30, 0.5, "text", [], {}][rng.integers(9)]
        try:
            loaded = load(tmp_path / "bad")
        except ModelFileError:
            n_refused += 1
        else:
            with suppress(FloatingPointError):
                assert loaded.step(SERIES).shape == SERIES.shape
    assert n_refused > 30


@pytest.mark.parametrize(
    ("field", "wrong"),
    [
        ("input_delays", [1, 0]),
        ("input_delays", [-1, 1]),
        ("input_delays", [0, 5]),
        ("input_range", [[1.0, 1.0], [0.0, 0.0]]),
        ("correction_range", [[1.0, 1.0], [0.0, 0.0]]),
        ("trained_range", [[1.0, 1.0], [0.0, 0.0]]),
        ("seen", [[0.0], [1.0]]),
        ("level", [0.0]),
        ("delays", [0, 4, 2]),
        ("scale_", [1.0, 0.0]),
    ],
)
def test_delays_ranges_and_state_are_checked(tmp_path, field, wrong):
    Forecaster(ESN(6), **PLAIN | {"window": 2}).fit(SERIES).save(tmp_path / "good")
    with edited(tmp_path / "good", tmp_path / "bad") as (document, members):
        members["wrong.npy"] = as_npy(np.array(wrong))
        for node, key in list(places(document["model"])):
            if key == field and node.get("@type") not in ("Settings", "Moments"):
                node[key] = {"@type": "array", "file": "wrong.npy"}
    with pytest.raises(ModelFileError, match="damaged"):
        load(tmp_path / "bad")


@pytest.mark.parametrize("units", ["print(1)", "mV.real", "_private", "9**9**9", "mV[0]", "'a'"])
def test_units_are_only_products_of_powers(tmp_path, units):
    baselines.linear(2).fit(SERIES).save(tmp_path / "good")
    with edited(tmp_path / "good", tmp_path / "bad") as (document, _):
        document["model"]["fitted"]["input_layout_"]["units"] = units
    with pytest.raises(ModelFileError, match="not a product of units"):
        load(tmp_path / "bad")


@pytest.mark.parametrize("name", ["start", "__class__", "feature_units"])
def test_a_file_sets_only_fitted_attributes(esn_file, name):
    with edited(esn_file, esn_file) as (document, _):
        document["model"]["fitted"][name] = 1
    with pytest.raises(ModelFileError, match="cannot have"):
        load(esn_file)


def test_other_files_are_named_as_such(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(ESN()))
    (tmp_path / "table").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays", x=[1])
    for path in tmp_path.iterdir():
        with pytest.raises(ModelFileError, match=f"{path.name} is damaged, or is not a saved"):
            load(path)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "missing")


@pytest.fixture
def esn_file(tmp_path):
    save(ESN(5, random_state=0).fit(SERIES), tmp_path / "good")
    return tmp_path / "good"


def test_a_newer_file_asks_for_an_upgrade(esn_file):
    with edited(esn_file, esn_file) as (document, _):
        document["version"] += 1
    with pytest.raises(ModelFileError, match=r"format version 3.*Upgrade"):
        load(esn_file)


def test_pickled_arrays_and_false_sizes_are_refused_unread(esn_file):
    claim = io.BytesIO()
    npy.write_array_header_1_0(claim, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)})
    for content in [as_npy(np.array([{}])), claim.getvalue()]:
        with edited(esn_file, esn_file) as (document, members):
            members[document["model"]["fitted"]["bias_"]["file"]] = content
        tracemalloc.start()
        with pytest.raises(ModelFileError):
            load(esn_file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10**7


def test_size_limits(esn_file, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 500)
    with pytest.raises(ModelFileError, match="limit"):
        load(esn_file)
    with ZipFile(esn_file, "w", ZIP_DEFLATED) as packed:
        packed.writestr("model.json", " " * 10**6)
    with pytest.raises(ModelFileError, match="compressed"):
        load(esn_file)


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", [(npy, "write_array"), (os, "fsync")])
def test_a_failed_save_leaves_the_old_file_whole(esn_file, monkeypatch, fault, step):
    def fail(*_, **__):
        raise fault

    before = esn_file.read_bytes()
    monkeypatch.setattr(*step, fail)
    with pytest.raises(type(fault)):
        save(ESN(9).fit(SERIES), esn_file)
    assert esn_file.read_bytes() == before
    assert list(esn_file.parent.iterdir()) == [esn_file]


def test_saves_at_once_never_mix(esn_file):
    def save_and_load(size):
        save(ESN(size).fit(SERIES), esn_file)
        return load(esn_file)

    with ThreadPoolExecutor(4) as pool:
        for loaded in pool.map(save_and_load, range(10, 30)):
            assert len(loaded.bias_) == loaded.n_neurons


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and modes")
def test_saving_again_keeps_links_and_permissions(esn_file):
    esn_file.chmod(0o600)
    link = esn_file.with_name("latest")
    link.symlink_to(esn_file)
    save(ESN(7), link)
    assert link.is_symlink() and load(esn_file).n_neurons == 7
    assert esn_file.stat().st_mode & 0o777 == 0o600


def test_paths_that_cannot_be_files(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(ESN(), tmp_path / "missing" / "model")
    with pytest.raises(OSError, match="Name a file"):
        save(ESN(), tmp_path)


def test_the_same_model_gives_the_same_bytes(esn_file):
    save(load(esn_file), esn_file.with_name("again"))
    assert esn_file.with_name("again").read_bytes() == esn_file.read_bytes()
