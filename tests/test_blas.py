import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401 (loads both copies of BLAS)
import threadpoolctl

from ironsketch.blas import one_blas_thread


def thread_counts():
    return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}


def test_holders_on_two_threads_leave_the_users_limit_as_it_was():
    with ThreadPoolExecutor(1) as user:  # a thread that has ended holds no claim on the limit
        original = user.submit(lambda: threadpoolctl.threadpool_limits(2, "blas").__enter__()).result()
    first, second = one_blas_thread(), one_blas_thread()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert thread_counts() == {1}
        other.submit(second.__exit__, None, None, None).result()
        assert thread_counts() == {2}
    with ThreadPoolExecutor(1) as user:
        user.submit(original.restore_original_limits).result()


def test_a_blas_that_is_loaded_later_is_limited_too(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    probe = """
import numpy, threadpoolctl
from ironsketch.blas import one_blas_thread
with one_blas_thread():
    import scipy.linalg
    with one_blas_thread():
        print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
"""
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "{1}"
