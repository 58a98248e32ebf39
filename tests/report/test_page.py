import os
import shutil

import numpy as np
import pytest
from report.samples import Page, as_format_1, evaluation, row, write_set

from voxproof.errors import VoxproofError
from voxproof.io import read_cloud, write_cloud
from voxproof.nets.weights import write_hdf5
from voxproof.report.page import write_report
from voxproof.study.evaluation import evaluate
from voxproof.study.results import Other


def saved(path, data, **options):
    """The results of a model that takes everything for the first class."""
    evaluate(lambda points: 0, data, (), **options).save(path)
    return path


def test_names_stay_text_and_missing_pictures_are_explained(tmp_path):
    name = '"><script>$x^$</script>{{7*7}}'
    evaluation(classes=(name, "jar"), model=name, data=str(tmp_path / "gone")).save(tmp_path / "theirs.json")
    page = Page([tmp_path / "theirs.json"] * 2, tmp_path / "page.html")
    assert "script" not in page.tags and f"{name} (2)" in page.text
    assert "No picture for 1 of 1" in page.text and "Side by side" in page.text and "Learning" not in page.text


def test_the_surest_mistake_is_drawn_first_from_data_that_has_moved(tmp_path):
    found = evaluate(lambda points: 0, write_set(tmp_path / "data", classes="abc"), ())
    found.replace(confidence=(0.9, 0.5, 0.7)).save(tmp_path / "theirs.json")
    page = Page(tmp_path / "theirs.json", tmp_path / "page.html", data=shutil.move(tmp_path / "data", tmp_path / "new"))
    assert list(page.thumbnails) == ["c/test/0.pcd", "b/test/0.pcd"] and "No picture" not in page.text


def test_another_folders_clouds_of_the_same_names_are_never_drawn(tmp_path):
    result, out = saved(tmp_path / "a.json", write_set(tmp_path / "a", classes="ab")), tmp_path / "page.html"
    right = Page(result, out).thumbnails
    assert right and Page(result, out, data=write_set(tmp_path / "b", 1, "ab")).thumbnails == right
    write_set(tmp_path / "a", 2, "ab")
    page = Page(result, out)
    assert not page.thumbnails and "no file holds the points that were scored" in page.text


def test_results_on_other_clouds_of_the_same_names_are_not_paired(tmp_path):
    a, b = (write_set(tmp_path / name, seed, "ab") for seed, name in enumerate("ab"))
    each = [saved(tmp_path / f"{data.name}.json", data) for data in (a, b, shutil.copytree(a, tmp_path / "copy"))]
    page = Page(each[:2], tmp_path / "page.html")
    assert "Difference from" not in page.text and "was scored on other objects" in page.text
    assert "Difference from" in Page(each[::2], tmp_path / "page.html").text


def test_an_old_evaluation_has_pictures_only_of_files_that_are_older_than_it(tmp_path):
    data, result = write_set(tmp_path / "data", classes="ab"), tmp_path / "old.json"
    as_format_1(evaluate(lambda points: 0, data, ())).save(result)
    assert list(Page(result, tmp_path / "page.html").thumbnails) == ["b/test/0.pcd"]
    write_set(data, 1, "ab")
    os.utime(result, (0, 0))
    page = Page(result, tmp_path / "page.html")
    assert not page.thumbnails and "does not say what its objects held" in page.text


def test_objects_of_lists_packed_files_and_several_sets_are_drawn_upright(tmp_path):
    tree, out = write_set(tmp_path / "tree", classes="ab"), tmp_path / "page.html"
    (expected,) = Page(saved(tmp_path / "tree.json", tree), out).thumbnails.values()
    clouds = np.array([read_cloud(tree / name / "test" / "0.pcd").points for name in "ab"])
    for name, points in zip("ab", clouds, strict=True):
        write_cloud(tmp_path / "listed" / f"{name}.pcd", points[:, [0, 2, 1]] * [1, 1, -1])
    (tmp_path / "listed" / "list.csv").write_text("file,label,split,up\na.pcd,a,test,y\nb.pcd,b,test,y\n")
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed" / "shape_names.txt").write_text("a\nb\n")
    write_hdf5(tmp_path / "packed" / "test.h5", {"data": clouds[..., [0, 2, 1]] * [-1, 1, 1], "label": np.arange(2)})
    listed, packed = tmp_path / "listed" / "list.csv", tmp_path / "packed"
    # An object that two sets share is scored once, under its name in the first.
    for data, name in ((listed, "b.pcd"), ([packed, tree], "packed/test.h5:1"), ([tree, packed], "tree/b/test/0.pcd")):
        assert Page(saved(tmp_path / "result.json", data), out).thumbnails == {name: expected}
    assert "arrays in memory" in Page(saved(tmp_path / "result.json", (clouds, ["a", "b"])), out).text


def test_calibration_and_unknowns_are_shown(tmp_path):
    others = (Other("x", "", (0.5, 0.5), 0.9), Other("y", "", (0.5, 0.5), 0.3))
    evaluation(confidence=(1.0,) * 4, unknown=(0.1, 0.1, 0.1, 0.6), others=others).save(tmp_path / "theirs.json")
    page = Page(tmp_path / "theirs.json", tmp_path / "page.html")
    assert page.line("calibration error") == page.line("known objects called unknown") == ["0.250"]
    assert page.line("other objects called unknown") == ["0.500"]
    assert page.line("AUROC against other objects") == ["0.875"]


def test_a_page_replaces_only_a_report(tmp_path):
    evaluation().save(tmp_path / "theirs.json")
    out, mine = tmp_path / "page.html", "<title>voxproof: my notes</title>"
    out.write_text(mine)
    with pytest.raises(VoxproofError, match=r"page\.html exists, and was made from something else"):
        write_report(tmp_path / "theirs.json", out)
    assert out.read_text() == mine
    out.write_text("<title>voxproof: old</title>\n</head>\n<body>\n<h1>voxproof report</h1>")  # As 0.2.0 wrote.
    assert Page(tmp_path / "theirs.json", out).text == Page(tmp_path / "theirs.json", out).text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"confidence": ()}, "one entry for each"),
        ({"labels": (0, 0, 1, 2)}, "a label has no class"),
        ({"rows": (row("occlusion", 10, [1] * 4),)}, "a clean row first"),
    ],
)
def test_an_inconsistent_evaluation_is_named(tmp_path, changes, cause):
    evaluation().replace(**changes).save(tmp_path / "theirs.json")
    with pytest.raises(VoxproofError, match=rf"theirs\.json: .*{cause}"):
        write_report([tmp_path / "theirs.json"], tmp_path / "page.html")
