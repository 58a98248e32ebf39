"""The `caffe` launcher's check of snapshot files. `echo` stands in for Caffe."""

import shutil
import subprocess
from pathlib import Path

import pytest

from voxproof.engines.caffe import install


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "launcher_path", lambda: tmp_path / "caffe")
    launcher = install.write_launcher(install.Caffe(Path(shutil.which("echo")), Path("python")))
    return lambda *arguments: subprocess.run([launcher, *arguments], cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize("ending", ["", ".h5"])
@pytest.mark.parametrize("spelling", ["-{}|{}", "--{}|{}", "-{}={}", "--{}={}"])
@pytest.mark.parametrize(
    ("option", "wrong", "right"), [("snapshot", "caffemodel", "solverstate"), ("weights", "solverstate", "caffemodel")]
)
def test_the_wrong_kind_of_file_gets_one_line(launch, tmp_path, option, wrong, right, spelling, ending):
    stem = f"my.{wrong} %s $(id) lr=1 *_iter_5"
    arguments = ["train", *spelling.format(option, f"{stem}.{wrong}{ending}").split("|"), "-solver", "s"]
    assert f"{stem}.{right}{ending} (which does not exist)" in launch(*arguments).stderr
    (tmp_path / f"{stem}.{right}{ending}").touch()
    done = launch(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert f"-{option} takes a .{right} file, such as {stem}.{right}{ending};" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "train -snapshot a.solverstate -solver b.caffemodel",
        "train --snapshot=a.caffemodel/b.solverstate.h5",
        "test -weights a.caffemodel -model weights b.solverstate",
    ],
)
def test_right_arguments_reach_caffe_unchanged(launch, arguments):
    assert launch(*arguments.split()).stdout == arguments + "\n"
