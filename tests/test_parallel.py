import threading

import pytest
from joblib import parallel_config
from threadpoolctl import threadpool_info, threadpool_limits

from brian_tdsrc import parallel
from brian_tdsrc.parallel import blas_threads, in_threads, using_cores


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_ALL_CORES", 4)
    token = parallel._cores.set(4)
    with threadpool_limits(3, user_api="blas"):
        yield
    parallel._cores.reset(token)


def blas():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def meeting(n_threads):
    """A job that ends only if `n_threads` run at once, and says which thread ran it."""
    barrier = threading.Barrier(n_threads, timeout=30)
    return lambda _: (barrier.wait(), threading.current_thread())[1]


def assert_threads(expected):
    assert len(set(in_threads(meeting(expected), range(12)))) == expected


def test_jobs_keep_their_order_and_have_one_blas_thread():
    assert in_threads(lambda k: (k, blas()), range(5)) == [(k, {1}) for k in range(5)]


def test_an_error_reaches_the_caller_and_lifts_the_limits():
    with pytest.raises(ZeroDivisionError), using_cores(2):
        in_threads(lambda k: 1 / k, [2, 1, 0])
    assert blas() == {3}
    assert_threads(4)


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(1, 1), (2, 2), (99, 4), (-1, 4), (-2, 3), (-99, 1), (None, 1)]
)
def test_n_jobs_has_joblibs_meaning(n_jobs, expected):
    with using_cores(n_jobs):
        assert_threads(expected)
        assert blas() == {min(expected, 3)}


@pytest.mark.parametrize(
    ("config", "n_jobs", "expected"),
    [
        ({"prefer": "processes"}, -1, 4),
        ({"prefer": "threads"}, -1, 4),
        ({"backend": "multiprocessing"}, -2, 3),
        ({"backend": "loky", "n_jobs": 2}, None, 2),
        ({"n_jobs": -2}, None, 3),
        ({"backend": "sequential"}, -1, 1),
    ],
)
def test_any_joblib_configuration_works(config, n_jobs, expected):
    with parallel_config(**config), using_cores(n_jobs):
        assert_threads(expected)


@pytest.mark.parametrize(("n_jobs", "n_outer"), [(4, 2), (4, 4), (2, 2), (1, 3)])
def test_nested_calls_share_the_cores(n_jobs, n_outer):
    job = meeting(n_jobs)

    def member(_):
        with using_cores(-1):
            return in_threads(job, range(6))

    with using_cores(n_jobs):
        used = in_threads(member, range(n_outer))
    assert len({thread for threads in used for thread in threads}) == n_jobs


def test_a_bound_leaves_other_threads_their_cores():
    found = []
    with using_cores(1):
        other = threading.Thread(target=lambda: found.append(parallel._cores.get()))
        other.start()
        other.join()
    assert found == [parallel.cpu_count()]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all", True])
def test_a_bad_n_jobs_is_named(n_jobs):
    with pytest.raises((TypeError, ValueError), match="n_jobs"), using_cores(n_jobs):
        pass


def test_overlapping_limits_are_lifted_by_the_last_to_leave():
    first = blas_threads(1)
    first.__enter__()
    with blas_threads(2):
        assert blas() == {1}
        first.__exit__(None, None, None)  # as if the first thread had finished first
        assert blas() == {2}
    assert blas() == {3}
