import json
import re
import subprocess
import sys

import numpy as np
import pytest

from voxproof.cli import app
from voxproof.demo import run as demo
from voxproof.demo.furniture import box, write_furniture
from voxproof.io import write_mesh
from voxproof.nets.recipes import RECIPES


def test_help_loads_nothing_heavy():
    code = "import sys, voxproof.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded and not {"numpy", "numba", "torch", "matplotlib"} & set(loaded)


def test_info(cli, tmp_path):
    write_mesh(tmp_path / "box.off", box((0, 1), (0, 2), (-3, 3)))
    expected = {"points": 8, "faces": 12, "min": [0, 0, -3], "max": [1, 2, 3], "dropped": 0}
    assert json.loads(cli("info", tmp_path / "box.off", "--json").out) == expected


def test_one_cloud_voxelises_to_z_y_x(cli, tmp_path):
    (tmp_path / "a.xyz").write_text("0 0 0\n4 0 0\n0 2.5 1.5\n")
    assert cli("voxelize", tmp_path / "a.xyz", tmp_path / "a.npy", "--grid", "fixed", "--size", 4).status == 0
    assert np.argwhere(np.load(tmp_path / "a.npy")).tolist() == [[0, 0, 0], [0, 0, 3], [1, 2, 0]]
    assert "replace an input" in cli("voxelize", tmp_path / "a.npy", tmp_path / "a.npy", "--force").err


def test_recipes_and_doctor(caffe, cli):
    assert set(RECIPES) <= set(cli("recipes").out.split())
    status, out, _ = cli("doctor")
    assert status == 0 and str(caffe.binary) in out and "torch, caffe" in out


def test_doctor_says_how_to_mend(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_ROOT", str(tmp_path))
    assert "to mend: CAFFE_ROOT is" in cli("doctor").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("info gone.off", "gone.off"),
        ("convert gone out", "gone"),
        ("convert . out --preset papers", "default, paper"),
        ("corrupt . out", "nothing to do"),
        ("voxelize . out.txt", ".npy, .h5, .lmdb"),
        ("train resnet --data . --out run", "voxproof recipes"),
        ("train gone.prototxt --data . --out run", "gone.prototxt"),
        ("train voxnet --data gone --out run", "gone"),
        ("train voxnet --data . --out run --engine jax", "caffe, torch"),
        ("evaluate . --data .", "not a run folder"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, errors = cli(*arguments.split())
    assert (status, out, len(errors.splitlines())) == (1, "", 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())


def test_the_demo_prints_a_table_and_leaves_a_plot_and_the_link(caffe, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "RECIPE", "adaptive-binary-10")
    monkeypatch.setattr(demo, "write_furniture", lambda folder, **_: write_furniture(folder, 2, 1))
    status, out, _ = cli("demo", "--iterations", 2, "--engine", "caffe")
    assert status == 0 and "synthetic" in out and "occlusion" in out.lower()
    assert next(tmp_path.glob("runs/demo-synthetic-caffe-*/robustness.png")).read_bytes().startswith(b"\x89PNG")
    assert len(list((tmp_path / "data/clouds/").glob("*/*/*.pcd"))) == 30


def test_an_empty_split_says_how_to_get_one(cli, tmp_path):
    for name in ("a", "b"):
        write_mesh(tmp_path / f"data/{name}/only.off", box((0, 1), (0, 2), (0, 3)))
    status, _, errors = cli("voxelize", tmp_path / "data", tmp_path / "grids.h5", "--split", "validation")
    assert status == 1 and "no object in the validation split" in errors and "<class>/val" in errors
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


def test_evaluate_replaces_only_its_own_results_of_the_same_model_and_data(cli, clouds, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, result, table = (tmp_path / name for name in ("mine.py", "mine.json", "mine.csv"))
    code.write_text("bed = lambda points: 'bed'\nsofa = lambda points: 'sofa'\n")

    def benchmark(function, *options, data=clouds):
        return cli("benchmark", f"mine.py:{function}", "--data", data, "--out", result, "--csv", table, *options)

    assert benchmark("bed", "--clean").status == 0
    assert benchmark("bed", "--occlusion", 10, "--draws", 1).status == 0
    assert len(json.loads(kept := result.read_text())["rows"]) == 2
    assert "choose another --out" in benchmark("sofa", "--clean").err
    assert "choose another --out" in benchmark("bed", "--clean", data=clouds / "bed").err
    assert "choose another --out" in benchmark("bed", "--clean", "--split", "all").err
    table.write_text(noted := table.read_text() + "look at this one\n")
    assert "choose another --csv" in benchmark("bed", "--clean").err
    assert (result.read_text(), table.read_text()) == (kept, noted)


def test_help_gives_each_command_its_whole_summary_and_starts_with_the_main_ones(cli):
    text = cli("--help").out
    listed = re.findall(r"^  ([a-z][\w-]+)  +(.+)$", text, re.MULTILINE)
    assert [name for name, _ in listed[:3]] == ["train", "evaluate", "report"]
    shown = {name: each for name, each in app.commands.items() if not each.hidden}
    assert dict(listed) == {name: each.help.splitlines()[0] for name, each in shown.items()}
