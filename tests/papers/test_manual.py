from pathlib import Path

import pytest

from voxproof.papers import manual

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", manual.pages(ROOT), ids=lambda page: page.name)
def test_the_committed_tables_are_those_of_the_committed_results(page):
    text = page.read_text("utf-8")
    assert text == manual.with_tables(text, manual.outputs(ROOT / manual.RESULTS)[0]), (
        "python -m voxproof.papers.manual"
    )


def test_only_what_is_between_the_markers_is_replaced(tmp_path, result):
    (tmp_path / manual.RESULTS).mkdir(parents=True)
    (tmp_path / manual.RESULTS / "voxnet-seed0.json").write_text(result("voxnet", 777).to_json())
    page = tmp_path / "README.md"
    page.write_text("before\n<!-- table: baselines -->\nstale\n<!-- end -->\nafter\n")
    manual.regenerate(tmp_path)
    text = page.read_text("utf-8")
    assert text.startswith("before\n") and text.endswith("after\n") and "0.777" in text and "stale" not in text
    for root in (tmp_path, ROOT):
        assert {path.stem for path in root.glob("docs/generated/*.png")} == set(manual.outputs(tmp_path)[1])
