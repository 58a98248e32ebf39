import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from voxproof.corrupt import parse_corruptions
from voxproof.encode import Fitted
from voxproof.engines import get_engine
from voxproof.engines.onnx import OnnxPredictor
from voxproof.engines.torch.net import Net
from voxproof.errors import VoxproofError
from voxproof.inference.export import export
from voxproof.inference.model import load_model
from voxproof.io import index, read_cloud, write_cloud
from voxproof.nets import graph
from voxproof.nets.calibration import Novelty, calibrated
from voxproof.nets.onnx_graph import to_onnx
from voxproof.nets.recipes import recipe
from voxproof.nets.schema import NetParameter, read_prototxt
from voxproof.nets.weights import write_weights
from voxproof.study import metrics
from voxproof.study.evaluation import benchmark, evaluate
from voxproof.training.train import train

SWEEP = parse_corruptions([30], ["5%"])


@pytest.fixture(scope="module")
def run(clouds, tmp_path_factory):
    """Its encoding draws no random number on these small clouds, so every route must give the same answers."""
    return train(recipe("robust").shrunk(), clouds, tmp_path_factory.mktemp("robust"), iterations=20)


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    return export(run.folder, tmp_path_factory.mktemp("export") / "model")


@pytest.fixture(scope="module")
def chair(clouds):
    return read_cloud(index(clouds).test[2].path).points


def test_the_fitted_grid_ignores_units_outliers_and_point_count():
    rng = np.random.default_rng(0)
    points = rng.random((40_000, 3)) * (4, 2, 1)
    data, box = Fitted(size=4).encode(points, rng)
    assert np.exp(box) == pytest.approx((1, 0.5, 0.25), abs=0.01)
    outliers = rng.normal(size=(400, 3)) * 1000
    for other in (points * 1000 + 5e6, np.vstack([points, outliers]), points[:3000]):
        other_data, other_box = Fitted(size=4).encode(other, rng)
        assert np.allclose(other_box, box, atol=0.02) and np.abs(other_data - data).mean() < 0.05


@pytest.mark.parametrize("points", [[[1, 2, 3]], [[0, 0, 0], [1, 0, 0]], [[0, 0, 0]] * 99 + [[1, 1, 0]]])
def test_the_fitted_grid_of_a_degenerate_object_is_finite(points):
    data, box = Fitted().encode(np.array(points, np.float32), np.random.default_rng(0))
    assert np.isfinite(data).all() and np.isfinite(box).all() and data.any()


@pytest.mark.parametrize("name", ["adaptive-binary-32-3d", "voxnet", "pointnet", "robust", "scan"])
def test_onnx_runtime_agrees_with_real_caffe(caffe, tmp_path, name):
    small, rng = recipe(name).shrunk(), np.random.default_rng(0)
    if name.endswith("3d"):  # An odd side makes pooling round up.
        small = recipe("adaptive-binary-9-3d")
    weights = Net(graph.with_inputs(small.net(), "TRAIN"), "TRAIN").weights()
    for layer, blobs in weights.items():
        if layer.endswith("_bn"):  # Sums of a mean and a variance, and their count.
            ranges = ((-0.2, 0.2), (0.6, 1.4), (2, 2))
            blobs[:] = [rng.uniform(*span, blob.shape).astype("f4") for blob, span in zip(blobs, ranges, strict=True)]
        else:
            blobs[:] = [blob + rng.normal(0, 0.003, blob.shape).astype("f4") for blob in blobs]
    deploy = calibrated(graph.deploy(small.net()), 10, small.feed.unknown, 2, Novelty(1.5, 0.5, 3))
    (tmp_path / "model.onnx").write_bytes(to_onnx(deploy, weights))
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    write_weights(tmp_path / "weights.caffemodel.h5", weights)
    inputs = [rng.normal(size=(3, *shape)).astype("f4") for shape in small.feed.encoding.for_testing().shapes.values()]
    with get_engine("caffe").predictor(deploy, tmp_path / "weights.caffemodel.h5") as predictor:
        expected = predictor.predict(inputs)
    assert np.abs(expected[0] - expected[1]).max() > 1e-4 and expected.max() < 0.999
    assert np.allclose(
        OnnxPredictor(to_onnx(deploy, weights), tmp_path).predict(inputs), expected, rtol=1e-4, atol=1e-6
    )


def test_an_exports_two_forms_give_the_runs_scores(caffe, run, exported, chair):
    with load_model(run.folder) as original, load_model(exported) as loaded:
        inputs = [array[None] for array in loaded.encoding.encode(chair, np.random.default_rng(0))]
        expected = original.scorer([[array[0] for array in inputs]])
    with get_engine("caffe").predictor(
        read_prototxt(exported / "deploy.prototxt", NetParameter), exported / "weights.caffemodel"
    ) as in_caffe:
        assert np.allclose(in_caffe.predict(inputs), expected, atol=1e-5)
    assert np.allclose(
        OnnxPredictor((exported / "model.onnx").read_bytes(), exported).predict(inputs), expected, atol=1e-5
    )
    assert "ln(side / longest side)" in (exported / "README.txt").read_text()
    with pytest.raises(VoxproofError, match="exists"):
        export(run.folder, exported)


def test_classify_takes_arrays_pcl_clouds_files_and_other_axes(exported, chair, tmp_path):
    class LikePcl:
        def to_array(self):
            return chair

    write_cloud(tmp_path / "chair.pcd", chair)
    x, y, z = chair.T
    with load_model(exported) as model:
        expected = model.classify(chair, top=10)
        assert sum(expected.scores.values()) == pytest.approx(1, abs=1e-4)
        assert list(expected.scores.values()) == sorted(expected.scores.values(), reverse=True)
        same = [(LikePcl(), "z"), (tmp_path / "chair.pcd", "z"), (np.c_[x, z, -y], "y"), (np.c_[x, -z, y], "-y")]
        assert all(model.classify(cloud, up=up, top=10) == expected for cloud, up in same)
        assert model.classify(np.c_[x, z, -y], top=10) != expected


def test_classify_needs_neither_engine_and_goes_on_past_a_bad_file(exported, meshes, tmp_path):
    folder = shutil.copytree(meshes / "chair" / "train", tmp_path / "chairs")
    (folder / "cut.pcd").write_text("VERSION 0.7\n")
    code = "import sys; sys.modules['torch'] = None; from voxproof.cli import main; main()"
    command = [
        "env",
        f"CAFFE_ROOT={tmp_path}",
        sys.executable,
        "-c",
        code,
        "classify",
        folder,
        "--model",
        exported,
        "--json",
    ]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, len(finished.stderr.splitlines())) == (1, 1) and "cut.pcd" in finished.stderr
    rows = json.loads(finished.stdout)
    assert len(rows) == 4 and all(row["label"] == next(iter(row["scores"])) and len(row["scores"]) == 3 for row in rows)


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 5)) * 2
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    sharpened = np.exp(3 * logits)
    assert metrics.temperature(sharpened / sharpened.sum(axis=1, keepdims=True), labels) == pytest.approx(3, rel=0.1)


def test_benchmark_gives_what_evaluate_gives(exported, clouds):
    expected = evaluate(exported, clouds, SWEEP, draws=2)
    with load_model(exported) as model:
        forms = {
            "name": lambda points: model.classify(points).label,
            "label": lambda points: np.int64(model.classes.index(model.classify(points).label)),
            "logits": lambda points: np.log([model.classify(points, top=10).scores[name] for name in model.classes]),
        }
        for predict in forms.values():
            assert benchmark(predict, clouds, SWEEP, draws=2).rows == expected.rows
        assert (
            benchmark(lambda each: list(map(forms["name"], each)), clouds, SWEEP, draws=2, batched=True).rows
            == expected.rows
        )


@pytest.mark.parametrize("answer", ["lamp", 10, None, [0.5, 0.5], 1.5, {"bed": 1}, (np.ones(10), np.ones(3))])
def test_an_answer_that_is_no_class_is_refused(clouds, answer):
    with pytest.raises(VoxproofError, match="the model answered"):
        benchmark(lambda points: answer, clouds)


def test_benchmark_from_the_command_line_to_a_report(cli, clouds, tmp_path):
    (tmp_path / "mine.py").write_text("print('loading')\ndef predict(points):\n    points *= 0\n    return 'bed'\n")
    arguments = ("--data", clouds, "--corruption", "view=0,30", "--out", tmp_path / "mine.json", "--json")
    rows = json.loads(cli("benchmark", f"{tmp_path}/mine.py:predict", *arguments).out)
    assert [(row["corruption"], row["accuracy"]) for row in rows] == [("clean", 0.1), ("view", 0.1), ("view", 0.1)]
    assert cli("report", tmp_path / "mine.json", "--out", tmp_path / "page.html").status == 0
    assert "predict" in (tmp_path / "page.html").read_text()


def test_a_users_function_may_use_worker_processes(cli, clouds, tmp_path):
    (tmp_path / "my model.py").write_text(
        "from torch.utils.data import DataLoader\n"
        "class Heights(list):\n"
        "    def __getitem__(self, i):\n"
        "        return int(list.__getitem__(self, i)[:, 2].max() > 1e9)\n"
        "def predict(clouds):\n"
        "    return list(DataLoader(Heights(clouds), batch_size=None, num_workers=1))\n"
    )
    done = cli("benchmark", f"{tmp_path}/my model.py:predict", "--data", clouds, "--clean", "--batched", "--json")
    assert json.loads(done.out)[0]["accuracy"] == 0.1
