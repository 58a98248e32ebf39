"""What earlier releases stored. tests/stored/0.2.0 was written by that release, with its paths then made relative.

Its run is `robust` with a tiny net, stopped at iteration 40 of 60.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import voxproof
from voxproof.io import read_cloud

SWEEP = [*voxproof.parse_corruptions([30], ["5%"]), voxproof.Corruption(kind="yaw", level=90)]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("stored") / "0.2.0", tmp_path / "stored"))


@pytest.mark.parametrize(("model", "engine"), [("run", "torch"), ("run", "caffe"), ("export", None)])
def test_a_model_gives_the_same_answers_on_the_same_held_out_objects(caffe, model, engine):
    old = voxproof.Evaluation.load(next(Path("run/evaluations").iterdir()))
    new = voxproof.evaluate(model, "clouds", SWEEP, draws=3, engine=engine)
    assert (new.objects, [row.correct for row in new.rows]) == (old.objects, [row.correct for row in old.rows])
    assert new.confidence == pytest.approx(old.confidence, abs=2e-4)
    with voxproof.load_model(model, engine) as loaded:
        for file, scores in json.loads(Path("answers.json").read_text()).items():
            answer = loaded.classify(file)
            assert (answer.scores, answer.unknown) == (pytest.approx(scores, abs=1e-4), 0)


@pytest.mark.parametrize("what", ["robust", "run/solver.prototxt"])
def test_a_half_finished_run_carries_on_with_its_own_net_and_splits(what):
    before = voxproof.Run.open("run").record
    after = voxproof.train(what, "clouds", "run").record
    assert (before.done, after.done, after.checks[:2], after.objects) == (40, 60, before.checks, before.objects)
    assert after.checks[-1].loss < before.checks[0].loss


def test_a_corrupted_cloud_is_current_and_would_be_made_again_the_same():
    assert voxproof.corrupt_files("clouds/bed/0.pcd", "corrupted.pcd", SWEEP).current == 1
    voxproof.corrupt_files("clouds/bed/0.pcd", "again.pcd", SWEEP)
    assert np.allclose(read_cloud("again.pcd").points, read_cloud("corrupted.pcd").points, atol=1e-5)


def test_a_run_is_reported_and_exported():
    voxproof.write_report(["run"], "page.html")
    assert "random yaw" in Path("page.html").read_text()
    again = voxproof.export("run", "again")
    assert voxproof.classify("clouds/bed/0.pcd", again).scores == pytest.approx(
        voxproof.classify("clouds/bed/0.pcd", "export").scores
    )
