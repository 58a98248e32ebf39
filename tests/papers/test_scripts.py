"""Every script in experiments/, at the tiny schedule."""

import csv
import shutil

import pytest
from papers.scripts import SCRIPTS, script

from voxproof.demo.furniture import write_furniture
from voxproof.errors import VoxproofError
from voxproof.papers import experiments
from voxproof.papers.experiments import run_experiment
from voxproof.papers.occlusion.experiments import EXPERIMENTS
from voxproof.papers.occlusion.measured import Measured
from voxproof.papers.occlusion.outputs import FIGURES, TABLES

# With `--dist loadgroup`, one worker trains the nets for all of these.
pytestmark = pytest.mark.xdist_group("experiments")


def files_of(name):
    outputs = EXPERIMENTS[name].outputs
    files = {f"{each}.{suffix}" for each in outputs if each in TABLES for suffix in ("md", "csv", "tex")}
    files |= {f"{each}.png" for each in outputs if each in FIGURES}
    return files | ({"grids.png", "corruptions.png", "confused.png"} if "pictures" in outputs else set())


def outputs_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "results").iterdir()}


@pytest.fixture(scope="module")
def meshes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "my furniture"
    write_furniture(folder, 2, 1)
    return folder


@pytest.fixture(scope="module")
def everything(meshes, tmp_path_factory):
    """The folder that all.sh leaves, and its outputs."""
    folder = tmp_path_factory.mktemp("work")
    done = script("all", meshes, "--schedule", "tiny", cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "Expect about" in done.stderr
    return folder / "runs" / "tiny", outputs_in(folder / "runs" / "tiny")


def test_each_experiment_has_a_script():
    assert {path.stem for path in SCRIPTS.glob("*.sh")} == {*experiments.EXPERIMENTS, "common"}


def test_all_writes_every_output_with_nothing_missing(everything):
    out, outputs = everything
    assert set(outputs) == files_of("all") == set().union(*map(files_of, EXPERIMENTS.keys() - {"all"}))
    for name in TABLES:
        assert all("not run" not in row for row in list(csv.reader(outputs[f"{name}.csv"].decode().splitlines()))[1:])
    measured = Measured.load(out / "results")
    assert len(measured.leak.overlap) == 10 and (len(measured.timings.rows), len(measured.nets)) == (14, 22)


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "all"])
def test_a_script_alone_writes_the_same_and_trains_nothing_again(name, meshes, everything):
    out, outputs = everything
    before = stamps(out)
    for file in outputs:
        (out / file).unlink(missing_ok=True)
    done = script(name, meshes, "--schedule", "tiny", "--out", out)
    assert done.returncode == 0, done.stderr
    assert outputs_in(out) == {file: outputs[file] for file in files_of(name)}
    assert stamps(out) == before


def test_a_script_runs_on_real_caffe_from_clouds(caffe, everything, tmp_path):
    options = ["--schedule", "tiny", "--engine", "caffe", "--iterations", "3", "--out", tmp_path]
    done = script("table1", everything[0] / "clouds", *options)
    assert done.returncode == 0, done.stderr
    assert "3 iterations, 1 seed, caffe" in (tmp_path / "table1.md").read_text()
    assert not (tmp_path / "clouds").exists()


def test_a_script_with_no_data_prints_its_usage():
    done = script("table2", "--schedule", "tiny")
    assert done.returncode == 2 and done.stderr.startswith("usage: ")


def test_a_bad_mesh_or_leftover_clouds_stop_an_experiment(meshes, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for name in ("bed", "desk"):
        shutil.copytree(meshes / name, data / name)
    (data / "bed" / "train" / "bad.off").write_text("OFF\n3 1 0\n")
    with pytest.raises(VoxproofError, match=r"1 of the files could not be converted.*bad\.off: "):
        run_experiment("table1", data, out, schedule="tiny")
    shutil.rmtree(data / "bed")
    with pytest.raises(VoxproofError, match=r"clouds holds bed/.*choose another --out"):
        run_experiment("table1", data, out, schedule="tiny")
    assert not (out / "runs").exists()
