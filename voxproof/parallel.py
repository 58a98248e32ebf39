"""One way to run many jobs: on this machine's cores, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

from voxproof.errors import VoxproofError

_CLUSTER_JOBS_AHEAD = 4096


def cores() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def connect(cluster: str) -> Iterator[Any]:
    """A Dask client for a scheduler's address."""
    try:
        from distributed import Client
    except ImportError:
        raise VoxproofError("--cluster needs Dask: install voxproof with its `cluster` extra") from None
    try:
        client = Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VoxproofError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
    with client:
        yield client


def in_order[Job, Result](
    executor: Executor, function: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Iterator[Result]:
    """Like `executor.map`, but with at most `ahead` results waiting, so that `jobs` may be endless."""
    jobs = iter(jobs)
    pending: deque[Future[Result]] = deque(executor.submit(function, job) for job in islice(jobs, ahead))
    try:
        while pending:
            result = pending.popleft().result()
            pending.extend(executor.submit(function, job) for job in islice(jobs, 1))
            yield result
    finally:
        for future in pending:
            future.cancel()


def run_jobs[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    cluster: str | None = None,
    ahead: int | None = None,
) -> Iterator[Result]:
    """`function` of each job, in order. Threads suffice here, because the kernels release the interpreter's lock."""
    if cluster:
        with connect(cluster) as client:
            yield from in_order(client.get_executor(pure=False), function, jobs, _CLUSTER_JOBS_AHEAD)
    else:
        workers = workers or cores()
        with ThreadPoolExecutor(workers) as executor:
            yield from in_order(executor, function, jobs, ahead or 8 * workers)


def run_trainings[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], cluster: str | None
) -> Iterator[Result]:
    """Like `run_jobs`, for jobs that each want a whole device: one at a time here, one per GPU on a cluster."""
    if not cluster:
        yield from map(function, jobs)
        return
    with connect(cluster) as client:
        declared = client.run(lambda dask_worker: "GPU" in dask_worker.state.total_resources)
        executor = client.get_executor(pure=False, resources={"GPU": 1} if any(declared.values()) else None)
        yield from in_order(executor, function, jobs, _CLUSTER_JOBS_AHEAD)
