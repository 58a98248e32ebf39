import numpy as np
import pytest

from voxproof.errors import VoxproofError
from voxproof.papers.occlusion import published, tables
from voxproof.papers.occlusion.leak import Leak
from voxproof.papers.occlusion.measured import Measured
from voxproof.papers.occlusion.outputs import FIGURES, TABLES


def records(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


def test_the_papers_matrix_has_modelnets_test_counts():
    assert np.sum(published.TABLE_1, axis=1).tolist() == [86, 100, 86, 100, 100, 86, 50, 100, 100, 100]


def test_our_matrix_is_put_in_the_papers_order(result):
    ours, theirs = records(tables.table1(Measured.gather([result("adaptive-binary-64", 900)])))[:2]
    assert (ours["class"], ours["desk"], ours["dresser"], ours["recall"]) == ("desk", 90, 10, 0.9)
    assert (theirs["source"], theirs["desk"], theirs["table"]) == ("paper", 52, 9)


def test_table_2_has_both_accuracies_and_names_the_runs(result):
    seeds = [result("fixed-density-32", right, iterations=1500, seed=seed) for seed, right in enumerate((800, 840))]
    rows = records(tables.table2(Measured.gather([*seeds, result("fixed-density-48", 800, iterations=7)])))
    assert [rows[0][name] for name in ("paper's protocol", "chosen on validation", "gap")] == pytest.approx(
        [0.83, 0.82, 0.83 - 0.754]
    )
    assert [rows[0][name] for name in ("seeds' range", "schedule", "seeds")] == ["[0.800, 0.840]", "cpu", 2]
    assert (len(rows), rows[1]["schedule"], rows[2]["paper's protocol"]) == (9, "custom", "not run")


def test_near_copies_are_scored_apart(result):
    found = result("adaptive-binary-32", 900)
    leak = Leak(format=1, key="", data="data", labels=found.evaluation.labels, overlap=(0.95,) * 500 + (0.1,) * 500)
    none, half = records(tables.leak(Measured.gather([found], leak)))[:2]
    assert (none["near copies"], none["on near copies"], none["on the rest"]) == (0, None, 0.9)
    assert (half["near copies"], half["on near copies"], half["on the rest"]) == (500, 1.0, 0.8)


@pytest.mark.parametrize(("changes", "cause"), [({"data": "other"}, "data sets"), ({"iterations": 9}, "schedule")])
def test_results_that_do_not_belong_together_are_refused(result, changes, cause):
    with pytest.raises(VoxproofError, match=cause):
        Measured.gather([result("voxnet", 900), result("voxnet", 900, seed=1, **changes)])


@pytest.mark.parametrize("name", TABLES)
def test_what_is_missing_is_shown_as_not_run(name):
    assert "not run" in TABLES[name](Measured({})).to_markdown()


def test_a_figure_has_our_curve_and_the_authors(result):
    fixed, adaptive = FIGURES["figure15"](Measured.gather([result("fixed-density-32", 900, occluded=700)])).axes
    theirs, ours = (list(line.get_ydata()) for line in fixed.lines[:2])
    assert (theirs, ours) == ([0.730, 0.472, 0.458, 0.393], [0.9, 0.7, 0.7, 0.7])
    assert len(adaptive.lines) == 3


def test_learning_curves_of_different_lengths_all_fit(result):
    results = [result("adaptive-binary-32-3d", 500, iterations=150), result("adaptive-binary-32", 900)]
    (axes,) = FIGURES["figure18"](Measured.gather(results)).axes
    assert axes.get_xlim()[1] >= 5000 and axes.get_ylim()[0] < 0.1
