"""One ordered map over independent jobs: in this process, on local cores or on a Ray cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from effect_spec.extras import how_to_install

from pewam_control.protocols import SetupError

__all__ = ["local_cores", "parallel_map"]

Job = TypeVar("Job")
Result = TypeVar("Result")
Ticket = TypeVar("Ticket")

# Results come in order, so each core needs a queue to stay busy behind one slow job.
_QUEUED_PER_CORE = 16
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    ray_address: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(job)` for each job, in the jobs' order.

    `function` must be importable by name. `workers` defaults to every local core, and 1 stays in
    this process. With `ray_address` the jobs go to that running cluster, one core each, whose
    nodes need the same packages installed. A job's exception is raised here.
    """
    if workers is not None and workers < 1:
        raise SetupError(f"--workers is {workers}, but must be 1 or more.")
    jobs = list(jobs)
    if ray_address is not None:
        return _on_ray(function, jobs, ray_address)
    workers = min(workers or local_cores(), len(jobs))
    if workers <= 1:
        return (function(job) for job in jobs)
    return _on_cores(function, jobs, workers)


def _in_order(
    submit: Callable[[Job], Ticket],
    collect: Callable[[Ticket], Result],
    jobs: list[Job],
    cores: int,
) -> Iterator[Result]:
    waiting = iter(jobs)
    tickets = deque(map(submit, islice(waiting, cores * _QUEUED_PER_CORE)))

    def results() -> Iterator[Result]:
        while tickets:
            result = collect(tickets.popleft())
            tickets.extend(map(submit, islice(waiting, 1)))
            yield result

    return results()


@contextmanager
def _default_environment(values: dict[str, str]) -> Iterator[None]:
    added = {name: value for name, value in values.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _end_with_parent() -> None:
    """Make a worker end quietly on Ctrl-C, and not outlive a parent that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


def _on_cores(
    function: Callable[[Job], Result], jobs: list[Job], workers: int
) -> Generator[Result, None, None]:
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        with _default_environment(_ONE_THREAD):
            results = _in_order(
                lambda job: pool.submit(function, job), Future.result, jobs, workers
            )
        yield from results
    except BrokenProcessPool as error:
        raise SetupError(
            f"One of {workers} worker processes died, most often for lack of memory. "
            "Lower --workers; with --workers 1 a crash shows its own cause."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _on_ray(
    function: Callable[[Job], Result], jobs: list[Job], address: str
) -> Generator[Result, None, None]:
    # Under `uv run`, Ray would otherwise upload the working folder and build a new environment.
    with _default_environment({"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}):
        try:
            import ray
        except ImportError as error:
            fix = how_to_install("pewam-control[ray]", "bench")
            raise SetupError(f"--ray-address needs Ray. {fix}") from error
    try:
        ray.init(address=address, log_to_driver=False, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise SetupError(
            f"No Ray cluster answers at {address!r} ({error}). "
            "Give the HOST:PORT that `ray start --head` printed."
        ) from error
    try:
        task = ray.remote(num_cpus=1)(_call)
        cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        yield from _in_order(partial(task.remote, ray.put(function)), ray.get, jobs, cores)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        ray.shutdown()


def _call(function: Callable[[Job], Result], job: Job) -> Result:
    return function(job)
