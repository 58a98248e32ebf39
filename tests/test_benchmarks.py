"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import os
import sys

import pytest

from benchmarks import __main__ as benchmarks
from benchmarks import files, results
from benchmarks.results import Goal, Row
from benchmarks.timing import Contest, Job


@pytest.mark.parametrize(
    ("goal", "peers", "met"),
    [
        (Goal(), {"fast": 1.9, "slow": 9}, False),
        (Goal(), {"fast": 2}, True),
        (Goal(1, 0.1), {"script": 0.95}, True),
        (Goal(1.5), {"script": 0.6}, False),
        (Goal(0, 0.5), {}, False),
    ],
)
def test_a_row_is_judged_by_its_fastest_peer(goal, peers, met):
    row = Row("files", "job", "input", 1, peers, goal, "a machine", "")
    assert row.met == met and ("missed" in results.line(row)) != met


@pytest.fixture
def bench(tmp_path, meshes, monkeypatch):
    """Runs the command with a page of its own, and returns its status."""
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(benchmarks, "STORED", tmp_path / "results.json")
    monkeypatch.setattr(benchmarks, "PAGE", page := tmp_path / "speed.md")
    page.write_text(f"before\n{results.START}stale\n{results.END}\nafter\n")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["benchmarks", "--data", str(meshes), "--only", "files", *arguments])
        with pytest.raises(SystemExit) as stop:
            benchmarks.main()
        return stop.value.code

    return run


def test_a_second_run_times_only_the_row_that_failed(bench, monkeypatch):
    prepared, answers = [], {"first": 1, "second": 2}

    def job(name):
        contest = Contest(lambda: 1, {"peer": lambda: answers[name]}, lambda ours, theirs: ours == theirs)
        return Job(name, "input", lambda inputs: prepared.append(name) or contest)

    monkeypatch.setattr(files, "JOBS", [job("second"), job("first")])
    assert bench() == "1 of 2 rows failed"
    answers["second"] = 1
    assert bench() == 0 and prepared == ["second", "first", "second"]
    page = benchmarks.PAGE.read_text()
    assert page.startswith("before\n") and page.endswith("\nafter\n") and "stale" not in page
    assert page.index("| second | input |") < page.index("| first | input |")


def test_a_real_row_agrees_with_its_script(bench, capsys):
    assert bench("--tiny", "--row", "`corrupt`, 2,048") == 0
    assert "NumPy" in capsys.readouterr().out and not benchmarks.STORED.exists()
