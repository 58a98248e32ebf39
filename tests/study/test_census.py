import json
import shutil

import numpy as np
import pytest
from support import small_solver

import voxproof
from voxproof.encode import Grid
from voxproof.feed.checks import Facts
from voxproof.geometry.cloud import Cloud
from voxproof.io import write_cloud
from voxproof.nets.weights import read_weights
from voxproof.runs.run import Run
from voxproof.study.copies import linked, near_copies, outline, overlaps


def blob(seed, points=500):
    return np.random.default_rng(seed).random((points, 3)).astype(np.float32)


def test_a_data_set_with_its_faults(cli, tmp_path):
    for number, name in enumerate(("a/train/0", "a/train/1", "a/test/2", "b/train/3", "b/val/4")):
        write_cloud(tmp_path / f"{name}.pcd", blob(number, 500 + number) * 20)
    np.save(tmp_path / "a/test/same.npy", blob(0) * 20)
    write_cloud(tmp_path / "b/train/near.pcd", blob(1, 501)[:-3] * 20 + 7)
    (tmp_path / "b/train/bad.ply").write_text("ply\n")
    found = json.loads(cli("info", tmp_path, "--units", "cm", "--json").out)
    assert found == voxproof.summarise_data(tmp_path, units="cm")
    assert found["splits"] == {"train": 5, "validation": 1, "test": 2} and found["held_out"] == []
    assert [found["classes"]["b"][split] for split in found["splits"]] == [3, 1, 0]
    assert found["points"] == {"min": 498, "median": 501, "max": 504} and found["units"] == {"cm": 7}
    assert found["longest_side"]["metres"]["max"] == pytest.approx(0.2, abs=0.001)
    assert [each["file"] for each in found["unreadable"]] == [str(tmp_path / "b/train/bad.ply")]
    for kind, names, across in (("exact", ["0.pcd", "same.npy"], "splits"), ("near", ["1.pcd", "near.pcd"], "classes")):
        (copies,) = found[f"{kind}_copies"]
        assert [each["file"].rpartition("/")[2] for each in copies.pop("objects")] == names
        assert [key for key, value in copies.items() if value] == [f"across_{across}"]
    text = cli("info", tmp_path).out
    assert "1 set: 1 across splits, 0 across classes" in text and "near.pcd (b, train)" in text and "bad.ply" in text
    assert voxproof.summarise_data(tmp_path / "a/train")["objects"] == 2


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("list.csv", "file,label,group,floor\n0.pcd,1,2,3\n1.pcd,4,5,6\n", "data"),
        ("list.txt", "# two scans\n0.pcd 0\n\n1.pcd 1\n", "data"),
        ("list.lst", "0.pcd a\n1.pcd b\n", "data"),
        ("cloud.txt", "# from 0.pcd\n1 2 3\n", None),
        ("cloud.csv", "x,y,z,source\n1,2,3,0.pcd\n4,5,6,0.pcd\n7,8,8,0.pcd\n", None),
    ],
)
def test_a_list_is_told_from_a_cloud(cli, tmp_path, name, text, kind):
    for number in range(2):
        write_cloud(tmp_path / f"{number}.pcd", blob(number))
    (tmp_path / name).write_text(text)
    assert json.loads(cli("info", tmp_path / name, "--json").out).get("kind") == kind


def test_packed_files_and_meshes(cli, tmp_path, meshes):
    np.savez(tmp_path / "set.npz", data=[blob(0), blob(1), blob(0)], label=[0, 1, 1])
    (copies,) = json.loads(cli("info", tmp_path / "set.npz", "--json").out)["exact_copies"]
    assert sorted(each["file"][-9:] for each in copies["objects"]) == ["set.npz:0", "set.npz:2"]
    shutil.copytree(meshes / "chair/test", tmp_path / "data/chair")
    assert "1, of which 1 are meshes" in cli("info", tmp_path / "data").out


def test_near_copies_are_those_of_comparing_every_pair():
    rng, corners = np.random.default_rng(0), [[0, 0, 0], [1, 1, 1]]
    clouds = [np.r_[corners, blob(n % 4, 400)[rng.random(400) > rng.uniform(0, 0.2)]] for n in range(60)]
    grids = np.array([Grid().encode(each)[0].ravel() for each in clouds], float)
    shared = grids @ grids.T
    expected = shared / (shared.diagonal()[:, None] + shared.diagonal() - shared)
    outlines, facts = [outline(Cloud(each)) for each in clouds], [Facts(*[str(n)] * 3) for n in range(60)]
    np.testing.assert_allclose(overlaps(outlines[0].cells, np.array([each.cells for each in outlines])), expected[0])
    found = near_copies(facts, outlines)
    assert found.tolist() == linked([np.flatnonzero(row >= 0.9).tolist() for row in expected]).tolist()
    assert 10 < len(set(found)) < 50


def test_other_proportions_or_another_real_size_is_no_copy():
    points = blob(0)
    clouds = [Cloud(points, units="m"), Cloud(points * 1000, units="mm"), Cloud(points * 2, units="m")]
    outlines = [outline(each) for each in (*clouds, Cloud(points * (1, 1, 2)))]
    assert near_copies([Facts(*[str(n)] * 3) for n in range(4)], outlines).tolist() == [0, 0, 2, 3]


def test_runs_exports_and_shipped_models(cli, clouds, tmp_path):
    run = voxproof.train(small_solver(tmp_path / "net"), clouds, tmp_path / "run", name="mine")
    scored = voxproof.evaluate(run, clouds)
    found = json.loads(cli("info", run.folder, "--json").out)
    assert found == voxproof.summarise_model(run) and found["finished"] and found["name"] == "mine"
    assert found["validation"] == run.record.best.validation
    assert [each["accuracy"] for each in found["evaluations"]] == [scored.rows[0].accuracy]
    exported = voxproof.summarise_model(voxproof.export(run, tmp_path / "export"))
    assert exported["kind"] == "export" and exported["parameters"] == found["parameters"] > 0
    assert "finished: 6 of 6" in cli("info", run.folder).out and "chair" in cli("info", "scan").out
    Run(tmp_path / "live", run.record.replace(checks=(), chosen=None)).commit()
    assert "not finished: 0 of 6" in cli("info", tmp_path / "live").out
    assert "no such file, folder or shipped model" in cli("info", "scna").err


def test_results_on_two_lists_of_one_folder_stay_apart_and_parameters_are_counted_alike(cli, clouds, tmp_path):
    run = voxproof.train(small_solver(tmp_path / "net"), clouds, tmp_path / "run", iterations=1)
    files = sorted(clouds.glob("*/test/*.pcd"))
    for name, listed in (("lab.csv", files[:4]), ("field.csv", files[4:])):
        (tmp_path / name).write_text("file,label,split\n" + "".join(f"{x},{x.parts[-3]},test\n" for x in listed))
        voxproof.evaluate(run, tmp_path / name, [])
    found = voxproof.summarise_model(run)
    expected = {(str(tmp_path / "lab.csv"), 4), (str(tmp_path / "field.csv"), 6)}
    assert {(each["data"], each["n"]) for each in found["evaluations"]} == expected
    card = (voxproof.export(run, tmp_path / "export") / "card.md").read_text()
    assert "| lab.csv, test | clean | 4 |" in card and "| field.csv, test | clean | 6 |" in card
    stored = sum(blob.size for blobs in read_weights(run.weights).values() for blob in blobs)
    assert found["parameters"] == stored and f"{stored:,} parameters" in card
