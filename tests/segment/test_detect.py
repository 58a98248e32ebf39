"""The `detect` command, what it saves, and how it is scored."""

import json

import numpy as np
import pytest
from PIL import Image
from scenes import ROOM, THREE, look, overlaps
from support import tree_bytes

import voxproof
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.study.frames import FrameScores, match_masks, score_frames

TABLE = look(THREE)


def write(view, path, **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(view.depth).save(path)
    camera = {key: getattr(view.camera, key) for key in ("fx", "fy", "cx", "cy")}
    path.with_suffix(".json").write_text(json.dumps(camera | more))
    return path


def test_saved_clouds_and_masks_give_the_same_answers_again(tmp_path, cli):
    frame, out = write(TABLE, tmp_path / "a.png"), tmp_path / "out"
    (row,) = json.loads(cli("detect", frame, "--json", "--save", out).out)
    assert row["file"] == str(frame) and [each["number"] for each in row["objects"]] == [1, 2, 3]
    assert min(overlaps(np.array(Image.open(out / "a.mask.png")), TABLE.mask)) > 0.8
    classified = json.loads(cli("classify", *sorted(out.glob("*.pcd")), "--json").out)
    for found, again in zip(row["objects"], classified, strict=True):
        assert found["label"] == again["label"] and found["scores"] == pytest.approx(again["scores"], abs=1e-4)
        assert found["points"] == len(voxproof.read(again["file"]).points)
    assert json.loads(cli("detect", frame, "--json", "--mask", out).out) == [row]
    assert voxproof.detect(TABLE.depth, camera=TABLE.camera).to_dict() == row | {"file": None}


def test_the_picture_colours_the_objects_and_nothing_else(tmp_path, cli):
    cli("detect", write(TABLE, tmp_path / "a.png"), "--save", tmp_path)
    picture = np.array(Image.open(tmp_path / "a.labelled.png"))[2::4, 2::4]
    coloured = np.ptp(picture, axis=2) > 40
    assert coloured[TABLE.mask > 0].mean() > 0.85 and coloured[TABLE.mask == 0].mean() < 0.08


def test_a_loose_cloud_has_a_number_for_each_point(tmp_path, cli):
    points = voxel_filter(TABLE.cloud[TABLE.depth < 1100], 0.005) * 1000
    np.save(tmp_path / "a.npy", points)
    done = cli("detect", tmp_path / "a.npy", "--units", "mm", "--save", tmp_path)
    assert "3 objects on the table" in done.out and (tmp_path / "a.labelled.png").is_file()
    second = voxproof.read(tmp_path / "a.2.pcd")
    assert second.units == "mm"
    assert second.points == pytest.approx(points[np.load(tmp_path / "a.mask.npy") == 2], abs=1e-3)


@pytest.mark.parametrize("name", ["a.mask.png", "a.2.pcd", "a.labelled.png", "a.detect.json"])
def test_saving_never_replaces_a_file_of_the_users(tmp_path, cli, name):
    frame = write(TABLE, tmp_path / "a.png")
    (tmp_path / name).write_text("mine")
    before = tree_bytes(tmp_path)
    done = cli("detect", frame, "--save", tmp_path)
    assert done.status == 1 and name in done.err and tree_bytes(tmp_path) == before


def test_saving_again_replaces_only_what_is_unchanged_and_of_the_same_frame(tmp_path, cli):
    frame, out = write(TABLE, tmp_path / "a.png"), tmp_path / "out"
    cli("detect", frame, "--save", out)
    (out / "a.3.pcd").write_text("edited")
    assert cli("detect", write(look(THREE[:1]), frame), "--save", out).status == 0
    assert sorted(path.name for path in out.glob("*.pcd")) == ["a.1.pcd", "a.3.pcd"]
    assert "holds the results for" in cli("detect", write(TABLE, tmp_path / "other/a.png"), "--save", out).err


def test_one_bad_frame_does_not_stop_the_rest_and_an_empty_table_is_said_to_be_so(tmp_path, cli):
    done = cli("detect", tmp_path / "gone.png", write(look([]), tmp_path / "a.png"), "--json")
    assert done.status == 1 and "gone.png: no such file" in done.err and "no object on the table" in done.err
    assert [row["objects"] for row in json.loads(done.out)] == [[]]


@pytest.mark.parametrize("seed", range(5))
def test_matching_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    true = rng.integers(6, size=60)
    found = np.where(rng.random(60) < 0.35, rng.integers(6, size=60), true * 5 % 6)
    pairs = [(a, b) for a in range(1, 6) for b in range(1, 6)]
    expected = {a: b for a, b in pairs if 2 * np.sum((found == a) & (true == b)) > np.sum((found == a) | (true == b))}
    assert match_masks(found, true) == expected


def test_scores_count_misses_and_measure_up_against_the_given_one(tmp_path):
    room = look(ROOM, 20, distance=3, target=0.7)
    (tmp_path / "masks/test").mkdir(parents=True)
    for name, view, mask in (("a", TABLE, TABLE.mask * (TABLE.mask < 3)), ("b", room, room.mask.copy())):
        mask[:10, :10] = 9
        Image.fromarray(mask).save(tmp_path / f"masks/test/{name}.png")
        write(view, tmp_path / f"test/{name}.png", up=[0, -1, 0], objects={1: "chair", 2: "crate"})
    scores = score_frames(tmp_path, model="scan")
    assert (scores.segmentation.matched, scores.segmentation.found, scores.segmentation.true) == (4, 5, 6)
    assert scores.up_degrees[0] == pytest.approx((45 + 20) / 2, abs=0.5)
    assert (scores.naming.known, scores.naming.others) == (2, 2)
    assert score_frames(tmp_path, least_pixels=101).segmentation.recall == 1
    scores.save(tmp_path / "scores.json")
    assert FrameScores.load(tmp_path / "scores.json") == scores
