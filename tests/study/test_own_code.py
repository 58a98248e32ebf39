"""A user's corruption, encoding and recipe, wherever ours go."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import torch
from support import VOXPROOF

import voxproof
from voxproof import Corruption, VoxproofError, usercode
from voxproof.errors import UserCodeError
from voxproof.io import index, read_cloud

MINE = """
import numpy as np
import voxproof

def lift(points, level, rng):
    print("lifting")
    points[:, 2] += level * 1
    return points

def broken(points, level, rng):
    return points[10**9]

def heights(points, rng):
    return np.histogram(points[:, 2], 8)[0] / len(points)

def body(net, inputs, classes):
    return net.fc("scores", inputs[0], classes)

recipe = voxproof.Recipe("mine", voxproof.Feed(encoding=heights, augment=voxproof.Corruption(lift, 2)), body, 4)
"""


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def run_anew(*arguments):
    return subprocess.run([*VOXPROOF, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("engine", ["torch", "caffe"])
def test_a_stored_model_keeps_its_code_and_runs_it_only_when_trusted(caffe, cli, mine, clouds, tmp_path, engine):
    assert cli("train", f"{mine}:recipe", "--data", clouds, "--out", tmp_path / "run", "--engine", engine).status == 0
    export, file = voxproof.export(tmp_path / "run", tmp_path / "export"), index(clouds).test[0].path
    expected = voxproof.classify(file, tmp_path / "run").scores
    mine.unlink()
    refused = run_anew("classify", file, "--model", export)
    assert refused.returncode == 1 and "--trust-code" in refused.stderr
    (answer,) = json.loads(run_anew("classify", file, "--model", export, "--trust-code", "--json").stdout)
    assert answer["scores"] == pytest.approx(expected, abs=1e-4)
    (export / "code" / "mine.py").write_text(MINE.replace(", 8)[0]", ", 8)[0] * 2"))
    assert "not the code that was trained with" in run_anew("classify", file, "--model", export, "--trust-code").stderr


def test_an_edit_never_brings_back_an_earlier_result(cli, mine, clouds, tmp_path):
    source = index(clouds).test[0].path
    arguments = ("corrupt", source, tmp_path / "out.pcd", "--corruption", f"{mine}:lift=2")
    assert (
        cli(*arguments).status
        == cli("train", f"{mine}:recipe", "--data", clouds, "--out", tmp_path / "run").status
        == 0
    )
    mine.write_text(MINE.replace("level * 1", "level * 3"))
    assert cli(*arguments).status == 1 and cli(*arguments, "--force").status == 0
    assert np.allclose(read_cloud(tmp_path / "out.pcd").points - read_cloud(source).points, (0, 0, 6), atol=1e-4)
    assert "different net" in cli("train", f"{mine}:recipe", "--data", clouds, "--out", tmp_path / "run").err


def test_evaluate_show_and_report_take_it_and_its_printing_stays_out_of_the_json(cli, mine, clouds, tmp_path):
    own = ("--corruption", f"{mine}:lift=1,2", "--draws", 1, "--out", tmp_path / "result.json", "--json")
    rows = json.loads(cli("evaluate", "robust", "--data", clouds, *own).out)
    assert [(row["corruption"], row["kind"], row["level"]) for row in rows[1:]] == [
        ("lift", "mine.py:lift", x) for x in (1, 2)
    ]
    assert cli("report", tmp_path / "result.json", "--out", tmp_path / "page.html").status == 0
    assert "mine.py:lift" in (tmp_path / "page.html").read_text()
    shown = ("--corruption", f"{mine}:lift=1", "--recipe", f"{mine}:recipe", "--out", tmp_path / "input.png")
    assert cli("show", index(clouds).test[0].path, *shown).status == 0


def test_a_fault_shows_the_users_frames_and_the_object(cli, mine, clouds):
    failed = cli("evaluate", "robust", "--data", clouds, "--corruption", f"{mine}:broken=1")
    assert failed.status == 1 and "points[10**9]" in failed.err and index(clouds).test[0].key in failed.err
    assert failed.err.count('File "') == 1

    def predict(points):
        raise KeyError("mine")

    with pytest.raises(UserCodeError, match=index(clouds).test[0].path.name) as caught:
        voxproof.evaluate(predict, clouds, [])
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize("engine", ["torch", "caffe"])
def test_functions_with_no_name_train_in_either_engine(caffe, clouds, tmp_path, engine):
    levels = []
    damage = Corruption(lambda points, level, rng: levels.append(level) or points, 3, spread="uniform")
    feed = voxproof.Feed(encoding=lambda points, rng: np.ptp(points, axis=0) / 50, batch_size=4)
    recipe = voxproof.Recipe("box", feed, lambda net, inputs, classes: net.fc("scores", inputs[0], classes))
    run = voxproof.train(recipe, clouds, tmp_path, iterations=3, augment=damage, engine=engine)
    assert len(set(levels)) >= 12 and max(levels) < 3
    assert voxproof.evaluate(run, clouds, []).rows[0].n == 10


def test_a_solver_runs_the_code_that_its_net_names_only_when_trusted(cli, mine, clouds, tmp_path):
    assert cli("recipes", f"{mine}:recipe", "--out", tmp_path / "files").status == 0
    mine.unlink()
    arguments = ("train", shutil.move(tmp_path / "files", tmp_path / "moved") / "solver.prototxt", "--data", clouds)
    assert "--trust-code" in run_anew(*arguments, "--out", tmp_path / "run").stderr
    assert run_anew(*arguments, "--out", tmp_path / "run", "--trust-code").returncode == 0


def test_an_encoding_must_keep_its_shapes(clouds):
    data = voxproof.TorchDataset(clouds, encoding=lambda points, rng: points)
    with pytest.raises(VoxproofError, match=r"\.pcd: .* same shapes"):
        data[0]


def test_every_kind_of_model_and_of_data_gives_the_same_rows(clouds):
    sweep, items = voxproof.parse_corruptions([40]), index(clouds).test
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(), torch.nn.Linear(64, 10)).train()
    weight, bias = (each.detach().numpy() for each in module[2].parameters())
    expected = voxproof.evaluate(lambda p: weight @ voxproof.voxelize(p, size=4).ravel() + bias, clouds, sweep)
    found = voxproof.evaluate(module, clouds, sweep, encoding=voxproof.Grid(size=4))
    assert found.rows == expected.rows and np.allclose(found.scores, expected.scores, atol=1e-4) and module.training
    arrays = [read_cloud(item.path).points for item in items]
    with voxproof.load_model("robust") as model:
        on_files = voxproof.evaluate("robust", clouds, [])
        for labels in ([item.label for item in items], [item.class_name.upper() for item in items]):
            in_memory = voxproof.evaluate(model, (arrays, labels), [])
            assert (in_memory.rows, in_memory.contents) == (on_files.rows, on_files.contents)
    assert on_files.to_dataframe().accuracy.tolist() == [on_files.accuracy]
    assert on_files.to_dataframe("object").predicted.tolist() == [on_files.classes[x] for x in on_files.predicted]


def test_a_torch_dataset_follows_torchs_seed_across_workers_and_epochs(mine, clouds):
    own = voxproof.recipe(f"{mine}:recipe").feed
    data = voxproof.TorchDataset(clouds, encoding=own.encoding, augment={"occlusion": 90, "stretch": 0.5, "noise": 20})

    def epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(data, len(data), num_workers=1, persistent_workers=True)
        return [next(iter(loader)) for _ in range(2)]

    (first, labels), (second, _) = epochs()
    assert labels.tolist() == [item.label for item in index(clouds).train] and first.dtype == torch.float32
    assert not torch.equal(first, second) and torch.equal(epochs()[1][0], second)


def test_an_objects_private_settings_and_its_neighbours_are_stored_with_it(clouds, tmp_path):
    (tmp_path / "a_neighbour.py").write_text("def sides(points):\n    return points.max(axis=0) - points.min(axis=0)\n")
    (tmp_path / "boxes.py").write_text(
        "from a_neighbour import sides\n"
        "class Box:\n"
        "    def __init__(self, scale=1):\n"
        "        self._scale, self.made = scale, True\n"
        "    def encode(self, points, rng):\n"
        "        return sides(points) * self._scale * ('a' in {'a', 'b', 'c', 'd', 'e'})\n"
    )
    box, file = usercode.load(f"{tmp_path}/boxes.py:Box"), index(clouds).test[0].path
    assert Corruption(box(1).encode, 1) != Corruption(box(2).encode, 1)
    recipe = voxproof.Recipe(
        "box", voxproof.Feed(encoding=box(0.01)), lambda net, inputs, count: net.fc("fc", inputs[0], count)
    )
    run = voxproof.train(recipe, clouds, tmp_path / "run", iterations=1)
    (tmp_path / "a_neighbour.py").unlink()
    command = ("classify", file, "--model", voxproof.export(run, tmp_path / "export"), "--trust-code", "--json")
    assert json.loads(run_anew(*command).stdout)[0]["scores"] == pytest.approx(
        voxproof.classify(file, run).scores, abs=1e-4
    )
    with (tmp_path / "export" / "code" / "a_neighbour.py").open("a") as neighbour:
        neighbour.write("EDITED = True\n")
    assert "not the code that was trained with" in run_anew(*command).stderr
