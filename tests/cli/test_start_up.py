"""Short commands load nothing that takes longer than their work, and give what the compiled code gives."""

import os
import shutil
import subprocess
import sys
from copy import replace

import numpy as np
import pytest
from support import VOXPROOF

from voxproof import VoxproofError, export, load_model, train
from voxproof.encode.grid import cell_counts
from voxproof.encode.smooth import spread
from voxproof.geometry.bounds import bounds
from voxproof.geometry.motion import _transform, any_rotation
from voxproof.io import index, write_cloud
from voxproof.nets.recipes import recipe
from voxproof.scan.loading import load_cloud

HEAVY = {"numba", "scipy", "torch", "google", "onnx", "matplotlib", "pydantic", "filelock", "h5py", "tqdm"}
LISTING = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from voxproof.cli import main; main()"


@pytest.fixture(scope="module")
def patch_export(clouds, tmp_path_factory):
    folder, scan = tmp_path_factory.mktemp("patches"), recipe("scan").shrunk()
    quick = replace(scan, feed=scan.feed.replace(augment=(), outliers=(), unknown=False, reuse=1), validation={})
    return export(train(quick, clouds, folder / "run", iterations=2).folder, folder / "export")


def libraries_of(command, folder):
    printed = subprocess.check_output([sys.executable, "-c", LISTING, *command.split()], cwd=folder, text=True)
    return {name.partition(".")[0] for name in printed.splitlines()[-1].split()}


@pytest.mark.parametrize(
    "command",
    [
        "info a.pcd",
        "corrupt a.pcd b.pcd --occlusion 30 --noise 1% --corruption yaw=20",
        "voxelize a.pcd b.npy",
        "voxelize a.pcd b.npy --occupancy density --grid fixed",
    ],
)
def test_one_file_loads_nothing_heavy(tmp_path, command):
    write_cloud(tmp_path / "a.pcd", np.random.default_rng(0).random((500, 3), np.float32))
    loaded = libraries_of(command, tmp_path)
    assert "numpy" in loaded and not loaded & HEAVY


def test_classifying_with_a_patch_model_loads_nothing_heavy(tmp_path, patch_export):
    write_cloud(tmp_path / "a.pcd", np.random.default_rng(0).random((500, 3), np.float32))
    loaded = libraries_of(f"classify a.pcd --model {patch_export} --up -y", tmp_path)
    assert "onnxruntime" in loaded and not loaded & HEAVY


def test_showing_a_cloud_and_classifying_with_robust_compile_nothing(tmp_path):
    write_cloud(tmp_path / "a.pcd", np.random.default_rng(0).random((500, 3), np.float32))
    assert libraries_of("show a.pcd --out a.png", tmp_path) & HEAVY == {"matplotlib"}
    assert not libraries_of("classify a.pcd --model robust", tmp_path) & HEAVY


def test_points_onnx_gives_the_scores_of_the_encoding_and_the_net(clouds, patch_export):
    paths = [item.path for item in index(clouds).test]
    with load_model(patch_export) as model:
        assert model.from_points
        expected = model.scorer([model.encoding.encode_cloud(load_cloud(path)) for path in paths])
        answers = model.classify_many(paths, top=10)
        assert answers == [answer for _, answer in model.classify_files(paths, top=10)]
    found = [[answer.scores[name] for name in model.classes] for answer in answers]
    assert np.median(np.abs(found - expected[:, :10]).max(axis=1)) < 1e-4


def test_a_changed_points_onnx_is_refused(patch_export, tmp_path):
    with (shutil.copytree(patch_export, tmp_path / "model") / "points.onnx").open("ab") as file:
        file.write(b"\0")
    with pytest.raises(VoxproofError, match=r"points\.onnx is damaged"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [2, 63, 700, 5000])
@pytest.mark.parametrize("tied", [False, True])
def test_numpy_gives_the_bytes_of_each_kernel(dtype, count, tied):
    rng = np.random.default_rng(count)
    points = (rng.integers(1, 5, (count, 3)) if tied else rng.normal(40, 3, (count, 3))).astype(dtype)
    low, high = bounds(points)
    leaf = np.maximum(high - low, 1) / 12
    calls = [
        (bounds, points),
        (spread, points, low + leaf, leaf, 9),
        (_transform, points, any_rotation(rng), (low + high) / 2, points[0]),
        (_transform, points, any_rotation(rng).astype(dtype), points[1], points[0]),
        (cell_counts, points, low, leaf, 12),
    ]
    for function, *arguments in calls:
        plain, fast = np.asarray(function.plain(*arguments)), np.asarray(function.fast(*arguments))
        assert (plain.dtype, plain.shape, plain.tobytes()) == (fast.dtype, fast.shape, fast.tobytes())


def test_onnx_runtime_leaves_no_telemetry_identifier_in_the_home(clouds, tmp_path):
    (home := tmp_path / "home").mkdir()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    command = [*VOXPROOF, "classify", index(clouds).test[0].path, "--model", "robust"]
    done = subprocess.run(command, env=inherited | {"HOME": str(home)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr, list(home.iterdir())) == (0, "", [])
