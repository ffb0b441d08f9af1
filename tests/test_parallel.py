import scipy.linalg  # noqa: F401  (loads SciPy's BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from brian_tdsrc.parallel import in_threads, one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_jobs_keep_their_order_and_have_one_blas_thread():
    assert in_threads(lambda k: (k, blas_threads()), range(5)) == [(k, {1}) for k in range(5)]


def test_overlapping_limits_are_lifted_by_the_last_to_leave():
    with threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        one_blas_thread.__enter__()
        with one_blas_thread:
            one_blas_thread.__exit__()  # as if the first thread had finished first
            assert blas_threads() == {1}
        assert blas_threads() == before
