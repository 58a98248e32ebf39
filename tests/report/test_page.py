import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from report.samples import evaluation, row

from voxproof.corrupt import parse_corruptions
from voxproof.errors import VoxproofError
from voxproof.io import write_cloud
from voxproof.nets.recipes import recipe
from voxproof.report.page import write_report
from voxproof.study.evaluation import evaluate
from voxproof.training.train import train


class Page(HTMLParser):
    def __init__(self, runs, out, **options):
        super().__init__()
        self.tags, self.pictures, self.text = set(), {}, ""
        write_report(runs, out, **options)
        self.feed(out.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        found = dict(attributes)
        assert all(found.get(name, "#").startswith(("#", "data:")) for name in ("src", "href"))
        if tag == "img":
            self.pictures[found["alt"]] = found["src"]

    def handle_data(self, text):
        self.text += text


def test_names_stay_text_and_missing_pictures_are_explained(tmp_path):
    name = '"><script>$x^$</script>{{7*7}}'
    evaluation(classes=(name, "jar"), model=name, data=str(tmp_path / "gone")).save(tmp_path / "theirs.json")
    page = Page([tmp_path / "theirs.json"] * 2, tmp_path / "page.html")
    assert "script" not in page.tags and f"{name} (2)" in page.text
    assert "No picture for 1 of 1" in page.text and "Side by side" in page.text and "Learning" not in page.text


def test_the_surest_mistake_is_drawn_first_from_the_data_given(tmp_path):
    evaluation(predicted=(1, 0, 0, 1), data="gone").save(tmp_path / "theirs.json")
    for number in range(4):
        write_cloud(tmp_path / f"{number}.pcd", np.random.default_rng(number).random((50, 3)))
    page = Page([tmp_path / "theirs.json"], tmp_path / "page.html", data=tmp_path)
    assert list(page.pictures)[1:] == ["2.pcd", "0.pcd"] and "No picture" not in page.text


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


def test_a_run_is_evaluated_where_it_needs_to_be_and_its_sweeps_are_merged(tmp_path):
    data, moved, run, out = (tmp_path / name for name in ("data", "moved", "run", "page.html"))
    for number in range(8):
        write_cloud(data / "ab"[number % 2] / f"{number}.pcd", np.random.default_rng(number).random((50, 3)))
    train(recipe("adaptive-binary-32").shrunk(), data, run, iterations=1)
    data.rename(moved)
    with pytest.raises(VoxproofError, match=r"has no evaluation.*pass --data"):
        write_report([run], out)
    assert "Learning" in Page([run], out, data=moved).text
    evaluate(run, moved, parse_corruptions([55]))
    shutil.rmtree(moved)
    text = Page([run], out).text
    assert text.index("occlusion30%") < text.index("occlusion55%")
