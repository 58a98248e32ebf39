"""One way to run many jobs: on this machine's cores, or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from voxproof.errors import VoxproofError
from voxproof.progress import log

_CLUSTER_JOBS_AHEAD = 4096


def cores() -> int:
    return os.process_cpu_count() or 1


@contextmanager
def connect(cluster: str) -> Iterator[Any]:
    """A Dask client for a scheduler's address."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise VoxproofError("--cluster needs Dask: install voxproof with its `cluster` extra") from None
    try:
        client = Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VoxproofError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
    with client:
        try:
            yield client
        except KilledWorker as error:
            raise VoxproofError(
                f"{error.allowed_failures + 1} workers in a row died with a job, the last at "
                f"{error.last_worker.address}: see its log, and give the workers more memory or time"
            ) from None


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
) -> Generator[Result]:
    """`function` of each job, in order. Threads suffice here, because the kernels release the interpreter's lock."""
    if cluster:
        with connect(cluster) as client:
            yield from in_order(client.get_executor(pure=False), function, jobs, _CLUSTER_JOBS_AHEAD)
    else:
        workers = workers or cores()
        with ThreadPoolExecutor(workers) as executor:
            yield from in_order(executor, function, jobs, ahead or 8 * workers)


class _Persistent(Executor):
    """Submits a job again after Dask has given it up for losing workers, as long as the work as a whole moves on.

    Dask cannot tell a worker's time limit from a job that kills it, and blames the jobs that were waiting there too.
    The work is finite, so a job that kills every worker ends once nothing else moves.
    """

    def __init__(self, executor: Executor, progress: Callable[[], object]) -> None:
        self._executor, self._progress, self._finished = executor, progress, 0

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        from distributed import KilledWorker

        outcome: Future[Any] = Future()

        def attempt() -> None:
            before = self._finished, self._progress()
            future = self._executor.submit(function, *arguments, **keywords)
            future.add_done_callback(partial(settle, before))
            outcome.add_done_callback(lambda _: future.cancel())

        def settle(before: object, future: Future[Any]) -> None:
            if outcome.done():
                return
            try:
                if isinstance(future.exception(), KilledWorker) and before != (self._finished, self._progress()):
                    attempt()
                else:
                    outcome.set_result(future.result())
                    self._finished += 1
            except BaseException as error:  # Whatever a callback raises would be lost, and the caller would hang.
                outcome.set_exception(error)

        attempt()
        return outcome


def _gpu_workers_declared(client: Any) -> bool:
    if not client.nthreads():
        log.info("Waiting for the cluster's first worker")
        # A job, since an adaptive cluster starts no worker until it has one.
        client.submit(bool, pure=False).result()
    declared = client.run(lambda dask_worker: "GPU" in dask_worker.state.total_resources, on_error="ignore")
    # The worker may have gone again.
    return any(declared.values()) if declared else _gpu_workers_declared(client)


def run_trainings[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    cluster: str | None,
    progress: Callable[[], object] = lambda: None,
) -> Iterator[Result]:
    """Like `run_jobs`, for jobs that each want a whole device: one at a time here, one per GPU on a cluster.

    `progress` returns something that changes whenever a job has saved work that it can resume from. While it keeps
    changing, or jobs keep finishing, any number of workers may be lost.
    """
    if not cluster:
        yield from map(function, jobs)
        return
    with connect(cluster) as client:
        executor = client.get_executor(pure=False, resources={"GPU": 1} if _gpu_workers_declared(client) else None)
        yield from in_order(_Persistent(executor, progress), function, jobs, _CLUSTER_JOBS_AHEAD)
