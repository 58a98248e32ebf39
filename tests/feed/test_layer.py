"""The data layer, and the stored grids, under the real `caffe` binary."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from support import small_solver, wait_until

from voxproof.corrupt import Corruption
from voxproof.encode import Grid, voxelize
from voxproof.engines.caffe import install
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources
from voxproof.io import index, read_cloud
from voxproof.nets.committed import committed_files
from voxproof.training import tensor_files

ROOT = Path(__file__).parents[2]
CLASSIFIER = """
layer { name: "ip" type: "InnerProduct" bottom: "data" top: "ip" inner_product_param { num_output: 10 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "ip" bottom: "label" top: "loss" }
"""


def layer_text(parameters, tops='top: "data" top: "label"'):
    python = f'module: "voxproof_layer" layer: "CloudData" param_str: {json.dumps(json.dumps(parameters))}'
    return f'layer {{ name: "data" type: "Python" {tops} python_param {{ {python} }} }}'


def served(caffe, folder, layer, batches):
    """The data and labels of a layer's first batches, as pycaffe sees them."""
    (folder / "served.prototxt").write_text(layer)
    code = f"""
import caffe, numpy as np
net = caffe.Net("served.prototxt", caffe.TRAIN)
rows = [{{k: v.copy() for k, v in net.forward().items()}} for _ in range({batches})]
np.savez("served.npz", **{{k: np.concatenate([row[k] for row in rows]) for k in ("data", "label")}})
"""
    subprocess.run([caffe.python, "-c", code], cwd=folder, env=caffe.environment(), check=True, capture_output=True)
    with np.load(folder / "served.npz") as arrays:
        return arrays["data"], arrays["label"]


def start_training(caffe, folder, layer, iterations):
    (folder / "net.prototxt").write_text(layer + CLASSIFIER)
    solver = f'net: "net.prototxt" base_lr: 0.01 lr_policy: "fixed" display: 20 max_iter: {iterations}'
    (folder / "solver.prototxt").write_text(solver + ' snapshot_prefix: "s"')
    with (folder / "log").open("w") as log:
        command = [caffe.binary, "train", "-solver", "solver.prototxt"]
        return subprocess.Popen(command, cwd=folder, env=caffe.environment(), stderr=log, start_new_session=True)


def test_the_layer_serves_the_batch_sources_batches_from_a_list_file(caffe, clouds, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"{item.path} {item.label}\n" for item in index(clouds).test))
    feed = Feed(
        sources=Sources((str(tmp_path / "list.txt"),)),
        split="all",
        batch_size=3,
        encoding=Grid(size=8),
        corruptions=[Corruption("occlusion", 10)],
    )
    data, labels = served(caffe, tmp_path, layer_text(json.loads(param_str.write(feed))), 7)
    expected = BatchSource(feed.replace(batch_size=21)).batch(0)
    assert np.array_equal(data, expected[0]) and np.array_equal(labels, expected[1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"colour": 1}, "unknown field `colour`"), ({"num_classes": 4}, "has 10 classes"), ({"source": "gone"}, "gone")],
)
def test_an_error_is_one_readable_line(caffe, clouds, tmp_path, change, cause):
    assert start_training(caffe, tmp_path, layer_text({"source": str(clouds), **change}), 1).wait(120) == 1
    log = (tmp_path / "log").read_text()
    assert cause in log.splitlines()[-1]
    assert "Traceback" not in log and "error_already_set" not in log


@pytest.mark.parametrize("victim", ["worker", "caffe", "ctrl-c"])
def test_no_process_hangs_or_stays_behind(caffe, clouds, tmp_path, victim):
    process = start_training(caffe, tmp_path, layer_text({"source": str(clouds), "batch_size": 2}), 10**9)
    try:
        wait_until(lambda: "Iteration 20" in (tmp_path / "log").read_text(), process)
        (worker,) = psutil.Process(process.pid).children()
        if victim == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            (worker if victim == "worker" else process).kill()
        assert process.wait(120) == {"worker": 1, "caffe": -9, "ctrl-c": 0}[victim]
    finally:
        process.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    log = (tmp_path / "log").read_text()
    assert ("worker was killed by signal 9" in log) == (victim == "worker")
    assert "Traceback" not in log


def test_the_launcher_trains_from_an_active_environment(caffe, clouds, tmp_path, monkeypatch):
    monkeypatch.setattr(install, "launcher_path", lambda: tmp_path / "my bin" / "caffe")
    small_solver(tmp_path, test_iter=[1], snapshot_prefix="s")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "clouds").symlink_to(clouds)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [install.write_launcher(caffe), "train", "-solver", "solver.prototxt"]
    log = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True).stderr
    assert f"{len(index(clouds).train)} train objects of 10 classes from {clouds}" in log
    assert "accuracy = " in log and (tmp_path / "s_iter_6.caffemodel").exists()


def test_a_users_own_caffe_comes_first(caffe, tmp_path, monkeypatch):
    (tmp_path / "build" / "tools").mkdir(parents=True)
    (tmp_path / "build" / "tools" / "caffe").symlink_to(caffe.binary)
    monkeypatch.setenv("CAFFE_ROOT", str(tmp_path))
    monkeypatch.setenv("CAFFE_PYTHON", str(caffe.python))
    assert install.find_caffe().binary == tmp_path / "build" / "tools" / "caffe"


@pytest.mark.parametrize(("name", "occupancy"), [("g.h5", "density"), ("g.lmdb", "binary"), ("g.lmdb", "density")])
def test_stock_layers_train_from_written_grids(caffe, clouds, tmp_path, monkeypatch, name, occupancy):
    monkeypatch.setattr(tensor_files, "HDF5_BYTES", 25 * 4 * 8**3)
    tensor_files.voxelize_files(clouds, tmp_path / name, Grid(size=8, occupancy=occupancy))
    stock = {
        "g.h5": 'type: "HDF5Data" hdf5_data_param { source: "g.h5.txt" batch_size: 10 }',
        "g.lmdb": 'type: "Data" data_param { source: "g.lmdb" backend: LMDB batch_size: 10 }',
    }
    layer = f'layer {{ name: "data" top: "data" top: "label" {stock[name]} }}'
    data, labels = served(caffe, tmp_path, layer, 4)
    manifest = json.loads((tmp_path / f"{name}.json").read_text())
    assert not any("/test/" in each for each in manifest["objects"])
    assert [manifest["classes"][int(label)] for label in labels] == [each.split("/")[0] for each in manifest["objects"]]
    expected = [voxelize(read_cloud(clouds / each).points, size=8, occupancy=occupancy) for each in manifest["objects"]]
    assert np.array_equal(data, expected)
    assert start_training(caffe, tmp_path, layer, 200).wait(120) == 0
    last_loss = (tmp_path / "log").read_text().rpartition("Iteration 200, loss = ")[2].split()[0]
    assert float(last_loss) < 2


def test_written_grids_are_protected_and_a_bad_file_is_skipped(clouds, tmp_path, cli):
    folder = Path(shutil.copytree(clouds / "bed" / "train", tmp_path / "beds"))
    (folder / "cut.pcd").write_text("VERSION 0.7\n")
    for name in ("g.h5", "g.lmdb"):
        status, _, errors = cli("voxelize", folder, tmp_path / name, "--size", 4)
        assert status == 1 and "cut.pcd" in errors
        assert "exists" in cli("voxelize", folder, tmp_path / name, "--size", 6).err
        assert "4 done" in cli("voxelize", folder, tmp_path / name, "--size", 6, "--force").err
    with h5py.File(tmp_path / "g.h5") as file:
        assert file["data"].shape == (4, 6, 6, 6)


def test_committed_prototxts_are_what_the_builders_write():
    folder = ROOT / "prototxt"
    found = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.prototxt")}
    assert found == committed_files(), "run `make prototxt`"


@pytest.mark.parametrize("path", sorted((ROOT / "layers").glob("*.py")), ids=lambda path: path.name)
def test_layers_keep_to_old_python_and_numpy(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 6))
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names <= {"caffe", "numpy", "voxproof_layer"}
