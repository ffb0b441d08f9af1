import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from brian2 import ms, mV
from pandas.testing import assert_frame_equal

from brian_tdsrc import plot
from brian_tdsrc.parallel import in_threads
from brian_tdsrc.search.sweep import sweep


@pytest.fixture
def log(tmp_path):
    """A file, since a list of calls would count as data that the function depends on."""
    path = tmp_path / "calls"
    path.touch()
    return path


def simulation(log):
    def simulate(size, seed, tau=1 * ms):
        import brian2
        from threadpoolctl import threadpool_info

        with log.open("a") as file:
            print(size, seed, file=file)
        noise = np.random.default_rng(seed).normal(size=size).sum()
        threads = max(pool["num_threads"] for pool in threadpool_info())
        threads *= joblib.effective_n_jobs(-1)
        return lambda gain: {"value": gain * noise * (tau / brian2.ms), "threads": threads}

    return simulate


def calls(log):
    lines = log.read_text().splitlines()
    log.write_text("")
    return lines


def test_table_has_a_row_for_each_cell_and_seed():
    def function(a, b, seed):
        return a * 100 + len(b) * 10 + seed

    table = sweep(function, [{"a": [2, 1], "b": "x"}, {"b": ["yy"], "a": 3}], seeds=2, n_jobs=1)
    assert list(table) == ["a", "b", "seed", "score", "error"]
    assert list(table["score"]) == [210, 211, 110, 111, 320, 321]
    assert list(table["a"]) == [2, 2, 1, 1, 3, 3]
    assert table["error"].isna().all()


def test_a_list_of_dicts_gives_several_rows():
    def curve(seed):
        return [{"lag": k, "memory": np.float32(seed / k), "trace": np.ones(k)} for k in (1, 2)]

    table = sweep(curve, {}, seeds=[4], n_jobs=1)
    assert table[["seed", "lag", "memory"]].to_numpy().tolist() == [[4, 1, 4], [4, 2, 2]]
    assert list(table["trace"]) == [[1], [1, 1]]


def test_quantities_reach_the_function_whole_and_the_table_in_si():
    table = sweep(lambda tau, seed: tau + 1 * ms, {"tau": [1, 2] * ms}, seeds=2, n_jobs=1)
    assert table.groupby("tau")["score"].mean().to_dict() == {0.001: 0.002, 0.002: 0.003}


def test_readouts_share_one_simulation(log):
    table = sweep(simulation(log), {"size": [3, 4]}, seeds=2, readouts={"gain": [1, 2]}, n_jobs=1)
    assert calls(log) == ["3 0", "3 1", "4 0", "4 1"]
    for row in table.itertuples():
        assert row.value == row.gain * np.random.default_rng(row.seed).normal(size=row.size).sum()


def test_a_call_cannot_change_the_settings_of_the_next():
    table = sweep(lambda items, seed: items.pop(), {"items": [[1, 2]]}, seeds=3, n_jobs=1)
    assert list(table["score"]) == [2, 2, 2]


def test_failures_are_recorded_and_tried_again(log, tmp_path):
    def simulate(a, seed):
        with log.open("a") as file:
            print(a, file=file)
        inverse = 1 / a
        return lambda b: inverse / b

    options = {"seeds": 1, "checkpoint": tmp_path / "sweep", "n_jobs": 1}
    for expected in (["0", "1"], ["0", "1"]):
        with pytest.warns(RuntimeWarning, match="3 of 4 calls failed.*ZeroDivisionError"):
            table = sweep(simulate, {"a": [0, 1]}, readouts={"b": [0, 2]}, **options)
        assert list(table["error"].notna()) == [True, True, True, False]
        assert table["score"].iloc[-1] == 0.5
        assert calls(log) == expected


@pytest.mark.parametrize(
    ("result", "message"), [(None, "None"), ({"a": 1}, "column 'a'"), (object(), "not object")]
)
def test_unusable_results_are_explained(result, message):
    with pytest.warns(RuntimeWarning, match=message):
        sweep(lambda a, seed: result, {"a": [1]}, seeds=1, n_jobs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {"a": []}}, "'a'.* empty"),
        ({"grid": [1, 2]}, "grid must map"),
        ({"grid": {"seed": [1]}}, "'seed'"),
        ({"readouts": {"a": [1]}}, "two columns named 'a'"),
        ({"grid": dict.fromkeys("abcde", range(100))}, "limit"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "twice"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"n_jobs": 1.5}, "n_jobs"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sweep(print, **{"grid": {"a": [1]}, "seeds": 1, **arguments})


def test_a_grown_and_reordered_grid_runs_only_what_is_new(log, tmp_path):
    function, options = simulation(log), {"readouts": {"gain": [1, 2]}, "n_jobs": 1}
    sweep(function, {"size": [3, 4]}, seeds=1, checkpoint=tmp_path / "sweep", **options)
    calls(log)
    table = sweep(function, {"size": [5, 4, 3]}, seeds=2, checkpoint=tmp_path / "sweep", **options)
    assert calls(log) == ["5 0", "5 1", "4 1", "3 1"]
    assert_frame_equal(table, sweep(function, {"size": [5, 4, 3]}, seeds=2, **options))


def test_a_checkpoint_never_answers_for_another_function_or_unit(tmp_path):
    def score(function, x):
        options = {"seeds": 1, "checkpoint": tmp_path / "sweep", "n_jobs": 1}
        return sweep(function, {"x": x}, **options)["score"][0]

    assert score(lambda x, seed: str(x), 5 * ms) == "5. ms"
    assert score(lambda x, seed: str(x), 5 * mV) == "5. mV"
    assert score(lambda x, seed: str(2 * x), 5 * mV) == "10. mV"


def test_another_kind_of_file_is_left_alone(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE results (x)")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="Name a new file"):
            sweep(lambda seed: 1, {}, seeds=1, checkpoint=path)
        assert path.read_bytes() == before


@pytest.mark.slow
def test_a_killed_sweep_resumes_where_it_stopped(tmp_path, log):
    script = """
        import sys, time
        import numpy as np
        from brian_tdsrc.search.sweep import sweep

        data = np.arange(5.0)

        def function(a, seed):
            with open("calls", "a") as file:
                print(a, seed, file=file)
            if (a, seed) == (2, 1) and "stall" in sys.argv:
                time.sleep(300)
            return np.random.default_rng(seed).normal(a) + data.sum()

        table = sweep(function, {"a": [1, 2, 3]}, seeds=2, checkpoint="sweep", n_jobs=1)
        table.to_pickle("table")
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen([*command, "stall"], cwd=tmp_path) as process:
        try:
            while "2 1" not in log.read_text() and process.poll() is None:
                time.sleep(0.05)
        finally:
            process.kill()
    assert calls(log) == ["1 0", "1 1", "2 0", "2 1"]

    command[-1] = "# A larger grid\n" + command[-1].replace("[1, 2, 3]", "[1, 2, 3, 4]")
    subprocess.run(command, cwd=tmp_path, check=True)
    assert calls(log) == ["2 1", "3 0", "3 1", "4 0", "4 1"]
    serial = sweep(
        lambda a, seed: np.random.default_rng(seed).normal(a) + 10,
        {"a": [1, 2, 3, 4]},
        seeds=2,
        n_jobs=1,
    )
    assert_frame_equal(pd.read_pickle(tmp_path / "table"), serial, check_exact=True)


GRID = {"size": [3, 4], "tau": [1, 2] * ms}
OPTIONS = {"seeds": 2, "readouts": {"gain": [1, 2]}}


@pytest.mark.slow
def test_two_local_workers_give_the_serial_result(log):
    table = sweep(simulation(log), GRID, n_jobs=2, **OPTIONS)
    assert_frame_equal(table, sweep(simulation(log), GRID, n_jobs=1, **OPTIONS), check_exact=True)
    assert set(table["threads"]) == {1}


@pytest.mark.parametrize(
    ("config", "n_jobs", "in_workers"),
    [
        ({"prefer": "processes"}, 2, True),
        ({"backend": "multiprocessing"}, 2, True),
        ({"backend": "multiprocessing", "n_jobs": 2}, None, True),
        ({"n_jobs": 2}, None, True),
        ({}, None, False),
        ({}, -2, joblib.cpu_count() > 2),
        ({"backend": "threading"}, 2, False),
        ({"backend": "sequential"}, -1, False),
    ],
)
def test_any_joblib_configuration_works(config, n_jobs, in_workers):
    def function(seed):
        return {"total": sum(in_threads(abs, [seed, -10])), "process": os.getpid()}

    with joblib.parallel_config(**config):
        table = sweep(function, {}, seeds=3, n_jobs=n_jobs)
    assert list(table["total"]) == [10, 11, 12]
    assert set(table["process"] != os.getpid()) == {in_workers}


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", ["loky", pytest.param("multiprocessing", marks=pytest.mark.slow)]
)
def test_busy_and_idle_workers_end_with_a_killed_parent(backend, tmp_path, log):
    script = f"""
        import pathlib, time, joblib
        from brian_tdsrc import sweep

        def function(seed):
            pathlib.Path("calls").write_text("started")
            time.sleep(300)

        with joblib.parallel_config(backend="{backend}"):
            sweep(function, {{}}, seeds=1, n_jobs=2)
    """

    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    with psutil.Popen([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path) as parent:
        while not log.read_text() and parent.poll() is None:
            time.sleep(0.05)
        children = parent.children()
        parent.kill()
    deadline = time.monotonic() + 60
    while (survivors := list(filter(running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for survivor in survivors:
        survivor.kill()
    assert len(children) >= 2 and not survivors


@pytest.mark.slow
def test_a_call_that_kills_its_worker_stops_no_other():
    with pytest.warns(RuntimeWarning, match="1 of 8 calls failed"):
        table = sweep(lambda seed: os._exit(1) if seed == 2 else seed, {}, seeds=8, n_jobs=2)
    assert list(table["score"].dropna()) == [0, 1, 3, 4, 5, 6, 7]


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_result(log, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path,
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        table = sweep(simulation(log), GRID, **OPTIONS)
        used = sweep(lambda seed: os.getpid(), {}, seeds=4)["score"]
        assert set(used) <= set(client.run(os.getpid).values())
    assert_frame_equal(table, sweep(simulation(log), GRID, n_jobs=1, **OPTIONS), check_exact=True)


@pytest.mark.slow
def test_a_worker_can_first_meet_brian_outside_its_main_thread():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        ThreadPoolExecutor().submit(exec, "import brian_tdsrc.search.call, brian2").result()
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(script)]).returncode == 0


def test_a_series_gives_columns_and_the_plot_names_the_units():
    def measure(seed, tau):
        return pd.Series({"rate": float(1 / tau), "cv": 2.0})

    table = sweep(measure, {"tau": [10, 20] * ms}, seeds=1, n_jobs=1)
    assert table[["rate", "cv"]].to_numpy().tolist() == [[100, 2], [50, 2]]
    assert plot.sweep(table).axes[-1].get_xlabel() == "tau (s)"
