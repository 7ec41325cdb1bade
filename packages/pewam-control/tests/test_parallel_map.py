import math
import os

import pytest
from pewam_control.parallel import parallel_map
from pewam_control.protocols import SetupError


@pytest.mark.parametrize("workers", [1, 2])
def test_results_keep_the_jobs_order_beyond_one_queue(workers):
    jobs = [3000, *range(100)]
    assert list(parallel_map(math.factorial, jobs, workers)) == [math.factorial(n) for n in jobs]


def test_no_jobs_give_no_results():
    assert list(parallel_map(math.factorial, [])) == []


def test_a_jobs_exception_reaches_the_caller_after_the_earlier_results():
    results = parallel_map(math.sqrt, [4, -1, 9], workers=2)
    assert next(results) == 2
    with pytest.raises(ValueError, match="domain"):
        next(results)


def test_workers_use_one_thread_and_the_callers_environment_is_kept(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert list(parallel_map(os.getenv, ["OMP_NUM_THREADS"] * 2, workers=2)) == ["1", "1"]
    assert "OMP_NUM_THREADS" not in os.environ


def test_a_dead_worker_is_explained():
    with pytest.raises(SetupError, match="Lower --workers"):
        list(parallel_map(os._exit, [1, 1], workers=2))


def test_no_workers_is_refused():
    with pytest.raises(SetupError, match="--workers is 0"):
        parallel_map(math.sqrt, [1], workers=0)
