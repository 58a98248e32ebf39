"""The modal fusion paper's scripts and those past the papers, at the tiny schedule."""

import csv
import shutil

import pytest
from papers.scripts import script

from voxproof.errors import VoxproofError
from voxproof.papers import beyond
from voxproof.papers.experiments import run_experiment
from voxproof.papers.fusion.experiments import EXPERIMENTS
from voxproof.papers.fusion.measured import Measured
from voxproof.papers.fusion.outputs import TABLES
from voxproof.scan.resize import resize

pytestmark = pytest.mark.xdist_group("fusion")


def rows(path):
    return list(csv.reader(path.read_text().splitlines()))[1:]


@pytest.fixture(scope="module")
def data(meshes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name in ("bed", "chair", "monitor"):
        shutil.copytree(meshes / name, folder / name)
    (folder / "metadata.csv").write_text("id,class\n1,bed\n")
    return folder


@pytest.fixture(scope="module")
def out(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    done = script("fusion-all", data, "--schedule", "tiny", "--out", folder)
    assert done.returncode == 0, done.stderr
    return folder


def test_every_cell_is_measured(out):
    for name in TABLES:
        assert rows(out / f"{name}.csv") and "not run" not in (out / f"{name}.md").read_text()
    measured = Measured.load(out / "fusion" / "results")
    assert len(measured.nets) == 19 and measured.scans["mvcnn"].evaluation.rows[0].n == 3
    assert measured.pruning.by_method["mvcnn"][0] == measured.nets["mvcnn"].evaluation.rows[0].class_accuracy
    assert all("simulated scans" in (out / f"fusion-{name}.md").read_text() for name in ("table1", "table4", "figure5"))
    assert (out / "fusion-figure5.png").is_file()


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "fusion-all"])
def test_an_experiment_alone_writes_the_same(name, data, out):
    expected = (out / f"{name}.csv").read_text()
    (out / f"{name}.csv").unlink()
    run_experiment(name, data, out, schedule="tiny")
    assert (out / f"{name}.csv").read_text() == expected
    assert len(Measured.load(out / "fusion" / "results").scans) == 6


def test_labelled_scans_take_the_place_of_simulated_ones(data, clouds, out, tmp_path):
    shutil.copytree(out, tmp_path / "out")
    shutil.copytree(clouds / "chair" / "train", tmp_path / "inches" / "chair")
    with pytest.raises(VoxproofError, match="Bring the scans to metres"):
        run_experiment("fusion-table1", data, tmp_path / "out", schedule="tiny", scans=tmp_path / "inches")
    resize(tmp_path / "inches", tmp_path / "metres", units="in")
    run_experiment("fusion-table1", data, tmp_path / "out", schedule="tiny", scans=tmp_path / "metres")
    assert "Recall on real scans" in (tmp_path / "out" / "fusion-table1.md").read_text()
    assert [row[0] for row in rows(tmp_path / "out" / "fusion-table1.csv")] == ["chair", "class average"]
    assert Measured.load(tmp_path / "out" / "fusion" / "results").scans["mvcnn"].evaluation.rows[0].n == 4


@pytest.mark.parametrize("name", beyond.EXPERIMENTS)
def test_a_model_past_the_papers_is_trained_and_its_export_scored(name, data, tmp_path):
    run_experiment(name, data, tmp_path, schedule="tiny")
    exam = beyond.EXAMS[name]
    assert len(rows(tmp_path / f"{name}.csv")) == (7 if name == "modelnet-c" else 1 + len(exam.seen + exam.unseen))
    assert '"engine":"onnxruntime"' in (tmp_path / name / "results" / f"{name}-seed0.json").read_text().replace(" ", "")
    assert "mCE" not in (tmp_path / f"{name}.md").read_text()
