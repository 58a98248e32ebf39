import pytest
from matplotlib.figure import Figure
from report.samples import evaluation, row

from voxproof.corrupt import KINDS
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


@pytest.mark.parametrize("width", [None, 3.3])
def test_no_text_collides_or_is_cut_off_with_many_kinds(width):
    kinds = [*list(KINDS)[:8], *list(KINDS)[-7:], "mine.py:a_long_name_of_my_own"]
    found = evaluation(rows=[row(kind, level, [1, 0, 1, 0]) for kind in kinds for level in (0.5, 1, 2, 5, 20)])
    figure = robustness_figure([found] * 4, [f"a fairly long name {number}" for number in range(4)], width)
    figure.draw_without_rendering()
    texts = [text for axes in figure.axes for text in (axes.xaxis.label, *axes.get_xticklabels())]
    boxes = [each.get_window_extent() for each in (*texts, *figure.legends)]
    assert all(box.count_overlaps(boxes) == 1 and box.x0 >= 0 and box.x1 <= figure.bbox.x1 for box in boxes)
    assert min(text.get_fontsize() for text in texts) >= 6 and figure.get_figheight() < (8 if width else 10)


def test_clean_objects_come_before_a_level_0_that_is_damage():
    (axes,) = robustness_figure([evaluation(rows=[row("jitter", level, [0] * 4) for level in (0, 1)])], ["a"]).axes
    assert axes.lines[0].get_xdata().tolist() == [-1, 0, 1] and axes.get_xticklabels()[0].get_text() == "clean"


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf", "jpg", "tiff", "webp", "eps"])
def test_a_plot_replaces_only_a_plot(tmp_path, suffix):
    path = tmp_path / f"figure.{suffix}"
    Figure((1, 1)).savefig(path)
    mine = path.read_bytes()
    with pytest.raises(VoxproofError, match="was made from something else"):
        plot_robustness([evaluation()], path)
    assert path.read_bytes() == mine
    path.unlink()
    plot_robustness([evaluation()], path)
    first = path.read_bytes()
    plot_robustness([evaluation(model="another")], path)
    assert path.read_bytes() != first


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_an_unmarked_plot_of_release_0_2_is_replaced(tmp_path, suffix):
    found, path = evaluation(rows=[row("occlusion", 10, [1] * 4)]), tmp_path / f"figure.{suffix}"
    robustness_figure([found], ["a"]).savefig(path)
    plot_robustness([found], path)
    assert b"voxproof plot_robustness" in path.read_bytes()


def test_an_unknown_format_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(VoxproofError, match=r"figure\.doc: the suffix must be one of"):
        plot_robustness([evaluation()], tmp_path / "figure.doc")
    assert not list(tmp_path.iterdir())
