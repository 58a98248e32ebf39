"""A real Dask cluster on the loopback address, which loses a worker midway."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from support import tree_bytes, wait_until

from voxproof.corrupt import parse_corruptions
from voxproof.errors import VoxproofError
from voxproof.nets.recipes import recipe
from voxproof.papers.trials import Trial, Workspace, run_trials
from voxproof.scan.convert import convert


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, resources={"GPU": 1}, **options) as cluster,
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


def test_a_bad_address_is_one_line(meshes, tmp_path):
    with pytest.raises(VoxproofError, match="cannot reach a Dask scheduler"):
        convert(meshes, tmp_path, cluster="nonsense://127.0.0.1:1")
