import threadpoolctl

from ironsketch.blas import one_blas_thread


def test_overlapping_holders_leave_the_users_limit_as_it_was():
    import numpy  # noqa: F401 (loads BLAS)

    def most_threads():
        return max(pool["num_threads"] for pool in threadpoolctl.threadpool_info() if "numpy" in pool["filepath"])

    with threadpoolctl.threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert most_threads() == 1
        second.__exit__(None, None, None)
        assert most_threads() == 2
