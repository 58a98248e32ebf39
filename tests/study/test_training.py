import json
import random
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import VOXPROOF, interrupt, last_weights, small_solver, tree_bytes

from voxproof.engines import get_engine, memory
from voxproof.errors import VoxproofError
from voxproof.io import index, write_cloud
from voxproof.io.lock import own_folder
from voxproof.nets.recipes import recipe
from voxproof.runs.run import Run
from voxproof.study.evaluation import evaluate
from voxproof.training.train import train

both_engines = pytest.mark.parametrize("engine", ["caffe", "torch"])


def done(folder):
    return Run.open(folder).record.done if (folder / "run.json").exists() else 0


@both_engines
def test_killed_runs_end_in_the_same_weights(caffe, clouds, tmp_path, engine):
    solver = small_solver(tmp_path, dropout=engine == "torch", max_iter=36)
    expected = train(solver, clouds, tmp_path / "undisturbed", engine=engine)
    rng, out = random.Random(0), tmp_path / "killed"
    command = [*VOXPROOF, "train", solver, "--data", clouds, "--out", out, "--engine", engine]
    for reached, how in ((3, signal.SIGKILL), (12, signal.SIGINT), (21, signal.SIGKILL)):
        _, errors = interrupt(command, lambda reached=reached: done(out) >= reached, rng.uniform(0, 0.1), how)
        assert "Traceback" not in errors
        assert reached > 3 or 3 <= done(out) < 36
    moved = out.rename(tmp_path / "moved")
    resumed = train(solver, clouds, moved, engine=engine)
    assert np.array_equal(last_weights(resumed), last_weights(expected))
    assert [check.loss for check in resumed.record.checks] == [check.loss for check in expected.record.checks]
    assert {path.name for path in moved.glob("*.h5")} == {
        f"snapshot_iter_{resumed.chosen}.caffemodel.h5",
        "snapshot_iter_36.caffemodel.h5",
        "snapshot_iter_36.solverstate.h5",
    }


@both_engines
def test_a_full_disk_keeps_the_last_snapshot(caffe, clouds, tmp_path, engine):
    solver = small_solver(tmp_path)
    before = last_weights(train(solver, clouds, tmp_path / "run", engine=engine, iterations=3))
    # The weights fit, and the solver's state does not.
    limit = int(1.5 * before.nbytes)
    stopped = subprocess.run(
        [*VOXPROOF, "-q", "train", solver, "--data", clouds, "--out", tmp_path / "run", "--engine", engine],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert (stopped.returncode, len(stopped.stderr.splitlines())) == (1, 1), stopped.stderr
    assert np.array_equal(last_weights(Run.open(tmp_path / "run")), before)
    assert train(solver, clouds, tmp_path / "run", engine=engine).record.done == 6


@both_engines
def test_divergence_stops_the_run_and_keeps_the_last_good_snapshot(caffe, clouds, tmp_path, engine):
    exploding = {"type": "SGD", "base_lr": 0.01, "lr_policy": "multistep", "stepvalue": [3], "gamma": 1e30}
    with pytest.raises(VoxproofError, match=r"diverged.*iteration 3 is kept"):
        train(small_solver(tmp_path, max_iter=9, **exploding), clouds, tmp_path / "run", engine=engine)
    assert np.isfinite(last_weights(Run.open(tmp_path / "run"))).all()


@both_engines
def test_the_3d_net_trains_snapshots_and_resumes(caffe, clouds, tmp_path, engine):
    small = recipe("adaptive-binary-8-3d").shrunk()
    first = last_weights(train(small, clouds, tmp_path, engine=engine, iterations=1))
    resumed = train(small, clouds, tmp_path, engine=engine, iterations=2)
    assert [check.iteration for check in resumed.record.checks] == [1, 2]
    assert 0 < np.linalg.norm(last_weights(resumed) - first) < 0.2 * np.linalg.norm(first)


def test_two_ranks_match_one_process(clouds, tmp_path):
    solver = small_solver(tmp_path, dropout=False)
    alone = train(solver, clouds, tmp_path / "alone", engine="torch")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    arguments = ["-m", "voxproof", "train", solver, "--data", clouds, "--out", tmp_path / "shared"]
    subprocess.run([*torchrun, *loopback, *arguments], check=True, capture_output=True, timeout=300)
    shared = Run.open(tmp_path / "shared")
    assert np.linalg.norm(last_weights(shared) - last_weights(alone)) < 1e-5 * np.linalg.norm(last_weights(alone))
    assert [c.loss for c in shared.record.checks] == pytest.approx([c.loss for c in alone.record.checks], rel=1e-4)


def test_nobodys_run_or_folder_is_overwritten(clouds, tmp_path):
    data, solver = shutil.copytree(clouds, tmp_path / "data"), small_solver(tmp_path / "files")
    train(solver, data, tmp_path / "run")
    before = tree_bytes(tmp_path / "run")
    with pytest.raises(VoxproofError, match="different seed"):
        train(solver, data, tmp_path / "run", seed=1)
    with pytest.raises(VoxproofError, match="different solver"):
        train(small_solver(tmp_path / "other", weight_decay=0), data, tmp_path / "run")
    with own_folder(tmp_path / "run", wait=False), pytest.raises(VoxproofError, match="in use"):
        train(solver, data, tmp_path / "run")
    write_cloud(index(data).train[0].path, np.eye(3))
    with pytest.raises(VoxproofError, match="different data"):
        train(solver, data, tmp_path / "run")
    assert tree_bytes(tmp_path / "run") == before
    with pytest.raises(VoxproofError, match="not a run folder"):
        train(solver, data, tmp_path / "files")


def test_the_test_split_has_no_say(clouds, tmp_path):
    data, solver = shutil.copytree(clouds, tmp_path / "data"), small_solver(tmp_path)
    tracked = train(solver, data, tmp_path / "tracked", track_test=True)
    for item in index(data).test:
        item.path.write_text("not even a cloud")
    write_cloud(tmp_path / "other.pcd", np.eye(3))
    changed = shutil.copytree(clouds, tmp_path / "changed")
    shutil.copy(tmp_path / "other.pcd", index(changed).test[0].path)
    with pytest.raises(VoxproofError, match="different test split"):
        train(solver, changed, tmp_path / "tracked", track_test=True)
    blind = train(solver, data, tmp_path / "blind")
    assert blind.weights.name == tracked.weights.name
    assert np.array_equal(last_weights(blind), last_weights(tracked))


def test_any_classes_with_no_split_from_meshes(caffe, meshes, tmp_path):
    names = {"chair": 'séat "A" \\', "table": "=1+1 <b>", "bed": "bed }"}
    for old, new in names.items():
        shutil.copytree(meshes / old / "train", tmp_path / 'my "data" é' / new)
    run = train(
        recipe("fixed-density-32").shrunk(), tmp_path / 'my "data" é', tmp_path / "rün", engine="caffe", iterations=2
    )
    assert run.record.classes == tuple(sorted(names.values()))
    assert sum(run.record.objects.values()) == 12
    assert evaluate(run.folder, tmp_path / 'my "data" é', []).rows[0].n == run.record.objects["test"]


def test_a_layer_that_only_caffe_has(caffe, clouds, tmp_path):
    solver = small_solver(tmp_path)
    net = (tmp_path / "net.prototxt").read_text().replace('type: "ReLU"', 'type: "ELU" elu_param { alpha: 0.5 }', 1)
    (tmp_path / "net.prototxt").write_text("\ufeff" + net.replace("\n", "\r\n"))
    run = train(solver, clouds, tmp_path / "run")
    assert (run.record.done, run.record.engine, evaluate(run, clouds, []).engine) == (6, "caffe", "caffe")
    with pytest.raises(VoxproofError, match="elu_param"):
        train(solver, clouds, tmp_path / "other", engine="torch")
    assert not (tmp_path / "other").exists()


def test_caffe_alone_suffices(caffe, clouds, tmp_path):
    code = """
import sys
sys.modules["torch"] = None
import voxproof
run = voxproof.train(*sys.argv[1:])
print(run.record.engine, voxproof.evaluate(run.folder, sys.argv[2], draws=1).engine)
"""
    command = [sys.executable, "-c", code, small_solver(tmp_path), clouds, tmp_path / "run"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "caffe caffe\n"


def test_a_net_that_cannot_fit_is_refused_before_training(caffe, clouds, tmp_path, monkeypatch):
    with pytest.raises(VoxproofError, match=r"'ip1' needs a blob of 3,196,715,008 numbers"):
        train("adaptive-binary-64-3d", clouds, tmp_path / "run", engine="caffe")
    monkeypatch.setattr(memory, "host_memory", lambda: 2 * 10**9)
    large = recipe("adaptive-binary-32-3d")
    for engine in map(get_engine, ("caffe", "torch")):
        if engine.device == "cpu":
            with pytest.raises(VoxproofError, match=r"2\.0 GB are free"):
                engine.check(large.net(), large.solver())
    assert not (tmp_path / "run").exists()


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": 3, "new": 1}))
    with pytest.raises(VoxproofError, match="has format 3"):
        Run.open(tmp_path)
