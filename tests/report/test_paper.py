import base64
import csv
import io
import re
import shutil
import subprocess

import pytest
from fontTools.ttLib import TTFont
from report.samples import Page, evaluation, row

from voxproof.errors import VoxproofError
from voxproof.feed.settings import Sources
from voxproof.io.packed import MODELNET40
from voxproof.report.choosing import Request
from voxproof.report.comparing import by_level, difference_table
from voxproof.report.entries import open_entries
from voxproof.report.page import write_report
from voxproof.report.pooling import pool
from voxproof.study.modelnet_c import BASELINE, SWEEP
from voxproof.study.suites import MODELNET40_C

NAME = r"=λ_1 & 50% \bye $x^#{"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name, correct in {"a": [1, 0, 0, 0], "b": [1, 1, 1, 0], "c": [0, 0, 0, 1]}.items():
        evaluation(rows=[row("occlusion", 10, correct), row("noise-z", 1, [1] * 4)]).save(folder / f"{name}.json")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def paper(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    write_report(results, folder / "page.html", names=["ours", "ours", NAME], paper=folder)
    return folder


def test_the_csv_files_hold_means_deviations_and_paired_differences(paper):
    def occluded(name):
        return [line for line in csv.DictReader(io.StringIO((paper / name).read_text())) if line["kind"] == "occlusion"]

    ours, theirs = occluded("results.csv")
    assert (ours["seeds"], ours["accuracy"], ours["deviation"]) == ("2", "0.50000", "0.35355")
    assert (theirs["model"], theirs["difference"]) == (f"'{NAME}", "-0.25000")
    by_class = [(line["class"], float(line["accuracy"]), line["difference"]) for line in occluded("classes.csv")]
    assert by_class == [("cup", 0.75, ""), ("jar", 0.25, ""), ("cup", 0, "-0.75000"), ("jar", 0.5, "0.25000")]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_tables_and_figures_compile(paper, tmp_path):
    parts = [rf"\input{{{path}}}" for path in paper.glob("*.tex")]
    parts += [rf"\noindent\includegraphics{{{path}}}" for path in paper.glob("*.pdf")]
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "main.tex").write_text("\n\n".join([start, *parts, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "main.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and len(parts) == 6, done.stdout


def test_the_best_is_bold_and_figures_embed_truetype_at_a_columns_width(paper):
    assert r"occlusion & $\mathbf{0.500}_{\pm 0.354}$ & $0.250$ \\" in (paper / "accuracy.tex").read_text()
    for name in ("robustness", "summary"):
        pdf, svg = (paper / f"{name}.pdf").read_bytes(), (paper / f"{name}.svg").read_text("utf-8")
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/MediaBox [ 0 0 237.6 " in pdf
        font = TTFont(io.BytesIO(base64.b64decode(re.search(r"font/ttf;base64,([^)]+)", svg)[1])))
        assert {*map(ord, NAME)} <= font.getBestCmap().keys() and "ours (2 seeds)</text>" in svg


def test_only_a_reports_own_files_are_replaced_or_removed(paper, results, tmp_path):
    folder, out = shutil.copytree(paper, tmp_path / "paper"), tmp_path / "page.html"
    write_report(results[0], out, paper=folder)
    assert not (folder / "differences.tex").exists() and (folder / "page.html").exists()
    (folder / "accuracy.tex").write_text("edited")
    with pytest.raises(VoxproofError, match=r"accuracy\.tex is not a report's, or has been edited"):
        write_report(results, out, paper=folder)
    assert (folder / "accuracy.tex").read_text() == "edited"


@pytest.mark.parametrize(("rights", "bold"), [((60, 62), True), ((21, 99), False)])
def test_a_difference_is_bold_only_if_the_seeds_agree(tmp_path, rights, bold):
    for right in (20, *rights):
        evaluation([0] * 100, [0] * right + [1] * (100 - right)).save(tmp_path / f"{right}.json")
    variants = pool(open_entries(sorted(tmp_path.iterdir()), Request(Sources(()))), "abb")
    ((_, difference, interval),) = difference_table(variants, by_level(variants)).rows
    assert difference.best == bold and interval.startswith("[0.3")


def test_the_page_gives_the_benchmarks_error_rates(tmp_path):
    sweep = [each for each in (*SWEEP, *MODELNET40_C.sweep) if not each.needs_mesh]
    rows = [row(each.kind, each.level, [0, 1, 1, 1] * 10) for each in sweep]
    evaluation(range(40), range(40), MODELNET40, rows).save(tmp_path / "theirs.json")
    page = Page(tmp_path / "theirs.json", tmp_path / "page.html")
    assert page.line("ModelNet-C mCE") == [f"{sum(0.25 / (1 - each) for each in BASELINE.values()) / 7:.3f}"]
    assert page.line("ModelNet40-C error, 13 kinds") == ["0.250"]
