"""Each tutorial's own commands, run in order in an empty folder, at a small size."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIALS = Path(__file__).parents[2] / "docs" / "tutorials"
# The last of two values for an option counts. Synthetic furniture stands in for the download.
SHORTENED = """
set -euo pipefail
python() { command python "$@" --each "$([[ $3 == scans ]] && echo 20 || echo 3)"; }
voxproof() {
    set -- "${@/#adaptive-binary-32/adaptive-binary-8}"
    case $1 in
        fetch) python -m voxproof.demo.samples meshes "$3" ;;
        experiment) command voxproof "$@" --schedule tiny ;;
        train) command voxproof "$@" --iterations 2 --batch-size 8 ;;
        evaluate | benchmark) command voxproof "$@" --draws 1 ;;
        *) command voxproof "$@" ;;
    esac
}
"""


def follow(name, folder):
    """Saves each Python block that begins with a file's name, runs the `sh` blocks, and returns what they printed."""
    page = (TUTORIALS / f"{name}.md").read_text("utf-8")
    for file, code in re.findall(r"^```python\n# (\S+\.py)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        (folder / file).write_text(code)
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", SHORTENED + commands], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_table(tmp_path):
    assert "| chair | ours |" in follow("table", tmp_path)
    assert (tmp_path / "runs/grid.png").exists()
    assert "num_output: 256" in (tmp_path / "runs/narrow/net.prototxt").read_text()
    assert "ip1" in (tmp_path / "runs/compared.html").read_text("utf-8")


def test_own_model(tmp_path):
    assert "yaw" in follow("own-model", tmp_path)
    report = (tmp_path / "runs/nearest.html").read_text("utf-8")
    assert "nearest" in report and "robust" in report
    assert (tmp_path / "runs/figures/robustness.pdf").exists()


def test_scans(tmp_path):
    assert "chair_001.pcd: " in follow("scans", tmp_path)
    assert "table/chair_000.pcd" in (tmp_path / "runs/audit/audit.csv").read_text("utf-8").splitlines()[1]
    assert (tmp_path / "runs/mine.html").exists() and (tmp_path / "runs/mine-v1/points.onnx").exists()


def test_parts(tmp_path):
    follow("parts", tmp_path)
    assert len(json.loads((tmp_path / "runs/found/frame.detect.json").read_text())["detection"]["objects"]) == 4
    assert (tmp_path / "runs/parts-v1/points.onnx").exists()


@pytest.mark.parametrize("page", sorted(TUTORIALS.glob("*.md")), ids=lambda page: page.stem)
def test_a_tutorial_is_followed_here_and_has_small_pictures(page):
    assert f"test_{page.stem.replace('-', '_')}" in globals()
    pictures = re.findall(r"!\[.*?\]\((.*?)\)", page.read_text("utf-8"))
    assert pictures and all((TUTORIALS / picture).stat().st_size < 150_000 for picture in pictures)


def test_the_samples_replace_nothing(tmp_path):
    (tmp_path / "frame.png").write_text("mine")
    done = subprocess.run([sys.executable, "-m", "voxproof.demo.samples", "parts", tmp_path], capture_output=True)
    assert done.returncode == 1 and b"exists" in done.stderr and (tmp_path / "frame.png").read_text() == "mine"
