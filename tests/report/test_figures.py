import pytest
from report.samples import evaluation, row

from voxproof.errors import VoxproofError
from voxproof.report.figures import plot_robustness, robustness_figure


def test_each_kind_has_a_panel_whose_curve_starts_clean():
    rows = [row("occlusion", 30, [0, 0, 0, 1]), row("noise-z", 1, [0] * 4), row("occlusion", 10, [0, 0, 1, 1])]
    occlusion, noise = robustness_figure([evaluation(rows=rows), evaluation()], ["a", "b"]).axes
    assert [line.get_xydata().tolist() for line in occlusion.lines] == [[[0, 0.75], [10, 0.5], [30, 0.25]]]
    assert noise.lines[0].get_xydata().tolist() == [[0, 0.75], [1, 0]]
    heights = noise.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == evaluation().rows[0].ci95[1]


@pytest.mark.parametrize("rows", [[], [row("$\\fog$", 1, [1] * 4)]])
def test_names_are_not_mathematics(tmp_path, rows):
    plot_robustness([evaluation(model=r"_$\nonsense$", rows=rows)], tmp_path / "new" / "figure.svg")
    assert r"<!-- _$\nonsense$ -->" in (tmp_path / "new" / "figure.svg").read_text()


def test_an_unknown_format_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(VoxproofError, match=r"figure\.doc: the suffix must be one of"):
        plot_robustness([evaluation()], tmp_path / "figure.doc")
    assert not list(tmp_path.iterdir())
