import csv
import html
import io
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from report.samples import evaluation, row

from voxproof.report.tables import Table, class_table, comparison_table, confusion_table, robustness_table

NAMES = ["a|b", "<b>x</b>", "*x* _y_ `z`", "[x](y)", "night_stand", "back\\", "&amp;", "~~x~~", "$1$"]


def test_the_tables_hold_the_counts_and_shares():
    found = evaluation(classes=("cup", "jar", "urn"), rows=[row("occlusion", 10, [1, 0, 0, 0])])
    assert confusion_table(found).rows == [("cup", 1, 1, 0), ("jar", 0, 2, 0), ("urn", 0, 0, 0)]
    assert class_table(found).rows == [
        ("cup", 2, 0.5, 1.0, "jar (1)"),
        ("jar", 2, 1.0, 2 / 3, None),
        ("urn", 0, None, None, None),
    ]
    assert [line[:3] for line in robustness_table(found).rows] == [("clean", "", 0.75), ("occlusion", "10%", 0.25)]


def test_text_is_aligned_by_width_and_has_no_control_characters():
    text = Table(["name", "n"], [["椅子", 0.5], ["a\x1b\n", 12]]).to_text()
    assert text.splitlines() == ["name         n", "椅子     0.500", r"a\x1b\n     12"]


def test_a_markdown_reader_gets_the_names_back():
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    cells = re.findall("<td>(.*)</td>", page.render(Table(["name"], [[name] for name in NAMES]).to_markdown()))
    assert cells == [html.escape(name) for name in NAMES]


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", " =x"])
def test_csv_holds_no_formula_and_keeps_negative_numbers(name):
    lines = csv.reader(io.StringIO(Table([name, 'a,"b'], [[name, -0.25]]).to_csv()))
    assert list(lines) == [[f"'{name}", 'a,"b'], [f"'{name}", "-0.250"]]


def test_latex_holds_no_command_from_a_name():
    lines = Table(["a_b", "n"], [[r"[\input{x}]&50%", 1]]).to_latex().splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[4] == r"{[}\textbackslash{}input\{x\}{]}\&50\% & 1 \\"


def test_differences_are_paired_only_on_the_same_objects():
    first = evaluation(rows=[row("occlusion", 10, [1, 0, 0, 0])])
    meshes = evaluation(predicted=(0, 0, 1, 1), objects=tuple(f"{number}.off" for number in range(4)))
    others = evaluation(contents=tuple("abcd"))
    table = comparison_table([first, meshes, others, first], "ABCD")
    assert table.header == ["condition", "A", "B", "difference", "95% interval", "C", "D", "difference", "95% interval"]
    assert table.rows[0][:4] == ["clean", 0.75, 1.0, 0.25]
    assert table.rows[1] == ["occlusion: 10%", 0.25, None, None, None, None, 0.25, 0.0, "[-0.506, 0.506]"]


def test_objects_are_paired_by_contents_whatever_their_order():
    first = evaluation(predicted=(0, 1, 1, 1))
    turned = evaluation(labels=(1, 1, 0, 0), predicted=(1, 1, 1, 0), contents=first.contents[::-1])
    assert comparison_table([first, turned], "AB").rows == comparison_table([first, first], "AB").rows


@pytest.mark.parametrize(("folder", "paired"), [("/first", True), ("/second", False)])
def test_old_evaluations_are_paired_only_within_one_folder(folder, paired):
    both = [evaluation(contents=(), data="/first"), evaluation(contents=(), data=folder)]
    assert ("difference" in comparison_table(both, "AB").header) == paired


def test_other_seeds_and_other_versions_of_a_corruption_are_not_paired():
    shear = row("mine.py:shear", 1, [1, 0, 0, 0]).replace(code="aaaaaaaa")
    first = evaluation(rows=[shear])
    clean, sheared = comparison_table([first, first.replace(seed=1)], "AB").rows
    assert clean[3] == 0 and sheared == ["mine.py:shear: 1", 0.25, 0.25, None, None]
    rows = comparison_table([first, evaluation(rows=[shear.replace(code="bbbbbbbb")])], "AB").rows
    assert [line[:4] for line in rows[1:]] == [
        ["mine.py:shear (aaaaaa): 1", 0.25, None, None],
        ["mine.py:shear (bbbbbb): 1", None, 0.25, None],
    ]


def test_tables_do_not_import_matplotlib():
    code = "import sys, voxproof.report.tables; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
