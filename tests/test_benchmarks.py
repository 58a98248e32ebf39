"""The benchmark's bookkeeping. Nothing here depends on how long anything takes."""

import numpy as np
import pytest

from benchmarks import results
from benchmarks.results import Peer, Row
from benchmarks.timing import Workspace


def row(work, seconds=1.0, peers=(), limit=0):
    return Row(work, "input", seconds, list(peers), limit, "a machine")


def test_a_row_names_each_goal_that_it_misses():
    peers = [Peer("called", 0.5, 0), Peer("forward", 0.7, 1 / 1.3), Peer("usual", 2), Peer("tree", 9, 10)]
    assert row("work", 1, peers, limit=0.3).misses == ["within 1.3x", "10x", "300 ms"]
    assert row("work", 0.2, peers, limit=0.3).misses == []


def test_one_row_replaces_its_namesake_and_a_whole_group_its_group(tmp_path):
    path = tmp_path / "results.json"
    results.store(path, "reading", [row("a"), row("b")], whole=True)
    results.store(path, "reports", [row("a")], whole=True)
    assert results.store(path, "reading", [row("a", 5)], whole=False)["reading"] == [row("a", 5), row("b")]
    assert results.store(path, "reading", [row("c")], whole=True) == {"reading": [row("c")], "reports": [row("a")]}


def test_the_page_changes_only_between_its_markers(tmp_path):
    page = tmp_path / "speed.md"
    page.write_text(f"before\n{results.START}stale\n{results.END}\nafter\n")
    results.write_page(page, {"reading": [row("OFF", 0.002, [Peer("slow", 0.003)])]})
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "stale" not in text
    assert "| OFF | input | 2 ms | slow 3 ms | 1.5x | **misses 2x** |" in text


def test_a_peer_with_another_result_stops_the_run():
    with pytest.raises(SystemExit, match="that of peer differ"):
        Workspace("", cpu_time=False).compare("work", "input", lambda: np.ones(3), {"peer": lambda: np.zeros(3)})
