"""A real Dask cluster on the loopback address, which loses a worker midway."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import Client, LocalCluster
from support import tree_bytes, wait_until

from voxproof.corrupt import parse_corruptions
from voxproof.errors import VoxproofError
from voxproof.nets.recipes import recipe
from voxproof.papers.trials import Trial, Workspace, run_trials
from voxproof.parallel import run_trainings
from voxproof.scan.convert import convert

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, resources={"GPU": 1}, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def losing_a_worker(client, work, midway):
    client.wait_for_workers(2)
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work)
        wait_until(lambda: future.done() or midway())
        assert not future.done(), future.result()
        os.kill(victim, signal.SIGKILL)
        return future.result(300)


def test_conversion(client, meshes, tmp_path):
    outcome = losing_a_worker(
        client,
        lambda: convert(meshes, tmp_path / "cluster", cluster=client.scheduler.address),
        lambda: len(list(tmp_path.rglob("[!.]*.pcd"))) >= 5,
    )
    convert(meshes, tmp_path / "local")
    assert not outcome.failures
    assert tree_bytes(tmp_path / "cluster") == tree_bytes(tmp_path / "local")


def test_trials(client, clouds, tmp_path):
    small = recipe("adaptive-binary-32").shrunk()
    trials = [Trial(small, seed, 8, tuple(parse_corruptions([30])), draws=1) for seed in range(3)]
    remote = losing_a_worker(
        client,
        lambda: run_trials(Workspace(clouds, tmp_path / "cluster"), trials, client.scheduler.address),
        lambda: any(tmp_path.glob("cluster/runs/*/run.json")),
    )
    workspace = Workspace(clouds, tmp_path / "local")
    local = run_trials(workspace, trials)
    for first, second in zip(remote, local, strict=True):
        assert (first.key, first.evaluation.rows) == (second.key, second.evaluation.rows)
        assert first.record.checks[-1].loss == pytest.approx(second.record.checks[-1].loss, rel=1e-5)
    written = workspace.result_path(trials[0]).stat().st_mtime_ns
    assert run_trials(workspace, trials) == local
    assert workspace.result_path(trials[0]).stat().st_mtime_ns == written


def test_workers_that_join_late_still_train_one_net_at_a_time(tmp_path):
    def training(number):
        (mine := tmp_path / str(number)).touch()
        time.sleep(0.05)
        running = len(list(tmp_path.iterdir()))
        mine.unlink()
        return running

    options = {"n_workers": 0, "threads_per_worker": 4, "processes": False, "protocol": "tcp", **LOOPBACK}
    with LocalCluster(resources={"GPU": 1}, **options) as cluster, ThreadPoolExecutor(1) as thread:
        future = thread.submit(list, run_trainings(training, range(4), cluster.scheduler_address))
        wait_until(lambda: cluster.scheduler.tasks or future.done())
        cluster.scale(1)
        assert future.result(120) == [1] * 4


@pytest.fixture(scope="module")
def impatient():
    """The address of a one-worker cluster at which Dask gives a job up with the first worker that it loses."""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, resources={"GPU": 1}, **LOOPBACK) as cluster,
    ):
        yield cluster.scheduler_address


def test_trainings_outlive_any_number_of_workers(impatient, tmp_path):
    def training(name):
        """The first outlasts two workers, and the second waits on them."""
        if name == "long" and (done := len(list(tmp_path.iterdir()))) < 2:
            (tmp_path / f"snapshot{done}").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return name

    results = run_trainings(training, ["long", "waiting"], impatient, lambda: sorted(tmp_path.iterdir()))
    assert list(results) == ["long", "waiting"]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_job_that_kills_its_workers_ends_in_one_line(impatient):
    with pytest.raises(VoxproofError, match=r"\A[^\n]* workers in a row died[^\n]*\Z"):
        list(run_trainings(lambda _: os.kill(os.getpid(), signal.SIGKILL), [0], impatient))


def test_a_jobs_own_error_is_not_retried(impatient):
    with pytest.raises(ZeroDivisionError):
        list(run_trainings(lambda number: 1 / number, [0], impatient, time.monotonic_ns))


def test_a_bad_address_is_one_line(meshes, tmp_path):
    with pytest.raises(VoxproofError, match="cannot reach a Dask scheduler"):
        convert(meshes, tmp_path, cluster="nonsense://127.0.0.1:1")
