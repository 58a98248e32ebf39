import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import voxproof
from voxproof.feed.checks import all_hashes, survey
from voxproof.geometry.cloud import Cloud
from voxproof.io import index, write_cloud
from voxproof.study import audit as auditor
from voxproof.study import cross_validation as cv

KINDS = ("ball", "tube", "cone")


def part(kind, rng, points=600, vary=0.3):
    turn, along = rng.uniform(0, 2 * np.pi, points), rng.uniform(-1, 1, points)
    radius = {"ball": np.sqrt(1 - along**2), "tube": 0.5 + 0 * along, "cone": (1 - along) / 2}[kind]
    return np.c_[radius * np.cos(turn), radius * np.sin(turn), along] * rng.uniform(1 - vary, 1 + vary, 3)


def write_parts(folder, count=8):
    rng = np.random.default_rng(0)
    for kind in KINDS:
        for number in range(count):
            write_cloud(folder / kind / f"{kind}{number}.pcd", part(kind, rng))
    return folder


def test_a_misfiled_object_comes_first_in_every_output(cli, tmp_path):
    data = write_parts(tmp_path / "data")
    wrong = (data / "cone/cone3.pcd").rename(data / "ball/cone3.pcd")
    (data / "tube/broken.pcd").write_text("nonsense")
    write_cloud(data / "tube/dot.pcd", np.ones((50, 3)))
    status, out, err = cli("audit", data, "--json", "--out", tmp_path / "out")
    rows = json.loads(out)
    assert status == 0 and len(rows) == 24 and "broken.pcd" in err and "dot.pcd" in err and "accuracy 0.958" in err
    assert rows[0] == {"file": str(wrong), "label": "ball", "suggested": "cone", "doubt": rows[0]["doubt"]}
    doubts = [row["doubt"] for row in rows]
    assert doubts == sorted(doubts, reverse=True) and doubts[0] > 0.5 > doubts[1]
    with (tmp_path / "out/audit.csv").open() as table:
        assert [row["file"] for row in csv.DictReader(table)] == [row["file"] for row in rows]
    page = (tmp_path / "out/audit.html").read_text()
    assert "ball/cone3.pcd" in page and "data:image/jpeg" in page and "broken.pcd" in page and "://" not in page


def test_only_its_own_untouched_files_are_replaced(cli, tmp_path):
    data, out = write_parts(tmp_path / "data", 2), tmp_path / "out"
    assert [cli("audit", data, "--out", out, "--seed", seed).status for seed in (0, 1)] == [0, 0]
    for name, text in (("audit.csv", (out / "audit.csv").read_text() + "checked\n"), ("audit.html", "mine")):
        (out / name).write_text(text)
        assert f"{name} exists" in cli("audit", data, "--out", out).err and (out / name).read_text() == text
    assert "cannot be a folder" in cli("audit", data, "--out", out / "audit.csv/below").err


def test_names_stay_text_and_a_class_of_one_is_not_scored(tmp_path):
    rng, names = np.random.default_rng(0), ["=1+1"] * 3 + ["<script>"] * 3 + ["rare"]
    result = voxproof.audit(([part(kind, rng) for kind in ["ball"] * 3 + ["cone"] * 3 + ["tube"]], names), tmp_path)
    assert result.accuracy == 1 and result.ci95[0] < 0.7 and "on 6 objects" in str(result)
    assert [(each.label, each.doubt <= 0.5) for each in result.objects if not each.checked] == [("rare", True)]
    assert ",'=1+1," in (tmp_path / "audit.csv").read_text()
    assert "<script>" not in (page := (tmp_path / "audit.html").read_text()) and "&lt;script&gt;" in page


@pytest.mark.parametrize(("names", "cause"), [("aaa", "two classes or more"), ("abc", "too few objects")])
def test_too_little_data_is_refused(names, cause):
    rng = np.random.default_rng(0)
    with pytest.raises(voxproof.VoxproofError, match=cause):
        voxproof.audit(([part(kind, rng) for kind in KINDS], list(names)))


def test_units_and_up_are_used():
    rng = np.random.default_rng(0)
    clouds, names = [part("tube", rng) * size for size in (8, 30) for _ in range(10)], ["small"] * 10 + ["big"] * 10
    plain = voxproof.audit((clouds, names), units="mm")
    assert plain.accuracy == 1 and voxproof.audit((clouds, names)).accuracy < 0.8
    lying = [Cloud(each[:, [0, 2, 1]] * (1, 1, -1), units="mm") for each in clouds]
    turned = voxproof.audit((lying, names), up="y")
    assert [x.doubt for x in turned.objects] == pytest.approx([x.doubt for x in plain.objects], abs=1e-3)


def test_groups_and_copies_stay_together_and_seen_objects_are_noticed(tmp_path, monkeypatch):
    data = write_parts(tmp_path, 3)
    write_cloud(data / "ball/ball1.pcd", voxproof.read(data / "cone/cone0.pcd").points * 3 + 1)
    groups = {"ball/ball0": "Room", "cone/cone0": "room", "tube/tube1": "hall", "tube/tube2": "hall"}
    items = sorted((replace(x, group=groups.get(x.key)) for x in index(data).split("all")), key=lambda x: x.key)
    fresh = auditor.gather(items)
    assert fresh.families.tolist() == [0, 0, 2, 0, 4, 5, 6, 7, 7] and fresh.seen == 0
    trained = replace(auditor.find_model("scan"), seen=lambda: all_hashes(survey(items[:2])))
    monkeypatch.setattr(auditor, "find_model", lambda name: trained)
    seen = auditor.gather(items)
    assert seen.seen == 2 and seen.features.shape[1] < fresh.features.shape[1]


def test_classes_of_identical_parts_can_be_audited():
    rng, kinds = np.random.default_rng(0), ["ball"] * 6 + ["tube"] * 6
    result = voxproof.audit(([part(kind, rng, 60_000, vary=0.005) for kind in kinds], ["tube", *kinds[1:]]))
    assert result.uniform == 12 and [each.file for each in result.suspects] == ["cloud 0"]


def test_it_needs_neither_engine(tmp_path):
    code = "import sys, voxproof; sys.modules['torch'] = sys.modules['caffe'] = None; voxproof.audit(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, write_parts(tmp_path / "data", 2), tmp_path], check=True)
    assert (tmp_path / "audit.csv").read_text().count("\n") == 7


def test_left_out_scores_are_those_of_refitting():
    rng = np.random.default_rng(0)
    features, targets, families = rng.normal(size=(40, 6)), rng.normal(size=(40, 3)), rng.integers(-9, 9, 40).clip(0)
    whitened = np.linalg.solve(np.linalg.cholesky(features.T @ features + np.eye(6)), features.T).T
    scores = cv.left_out_scores(whitened, targets, families)
    for family in np.unique(families):
        x, y = features[families != family], targets[families != family]
        expected = features[families == family] @ np.linalg.solve(x.T @ x + np.eye(6), x.T @ y)
        np.testing.assert_allclose(scores[families == family], expected, atol=1e-9)


def test_folds_keep_families_and_spread_classes():
    labels, families = np.repeat([0, 1, 2], [60, 20, 2]), np.r_[np.arange(60) // 3, np.arange(100, 122)]
    for seed in range(5):
        folds = cv.deal_folds(labels, families, np.random.default_rng(seed))
        assert np.unique([families, folds], axis=1).shape[1] == 42
        assert [np.bincount(folds[labels == label]).max() for label in range(3)] == [6, 2, 1]


@pytest.mark.parametrize("landmarks", [2048, 100])
def test_a_label_never_reaches_its_own_family(landmarks, monkeypatch):
    monkeypatch.setattr(cv, "_LANDMARKS", landmarks)
    rng, families = np.random.default_rng(0), np.arange(240) // 2
    features = (rng.normal(size=(120, 50))[families] / 10).astype(np.float32)
    labels = rng.integers(4, size=120)[families]
    held, leaked = (
        np.mean(cv.cross_validate(features, labels, each, rng).argmax(axis=1) == labels)
        for each in (families, np.arange(240))
    )
    assert held < 0.37 and leaked > 0.6


def test_the_interval_covers_the_truth_when_groups_fail_together():
    rng, families = np.random.default_rng(0), np.arange(200) // 8
    low, high = np.transpose([auditor._interval((rng.random(25) < 0.8)[families], families) for _ in range(400)])
    assert np.mean((low <= 0.8) & (high >= 0.8)) > 0.92 and np.mean(high - low) < 0.36
