import csv

from papers.scripts import script

import voxproof
from voxproof.io import index, read_cloud, write_cloud
from voxproof.papers.real.measured import TITLES, load

TWINS = "everything", "everything-validated"


def test_every_row_runs_from_folders_of_scans(clouds, tmp_path):
    for item in index(clouds).split("all"):
        points = read_cloud(item.path).points
        if item.label < 4:
            write_cloud(tmp_path / "cad" / item.name, points)
        if item.label < 6:
            view = voxproof.Corruption("view", 0).apply(points, item.key) / 40
            write_cloud(tmp_path / ("scans" if item.label < 4 else "other") / item.name, view)
    options = ("--cad", "cad", "--other", "other", "--units", "m", "--schedule", "tiny", "--out", "out")
    done = script("real-scans", "scans", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = load(tmp_path / "out" / "real-scans" / "results")
    assert results.keys() == TITLES.keys() and list(results["everything"].evaluations) == ["nothing", "units"]
    assert [
        results[name].unknowns["units"]["others"] for name in ("everything", "half-the-kinds", "half-the-classes")
    ] == [2, 1, 2]
    assert len(list(csv.reader((tmp_path / "out" / "real-scans.csv").read_text().splitlines()))) == 1 + 5 * 2 + 2
    final, twin = (voxproof.Run.open(tmp_path / "out/real-scans/runs" / name).record for name in TWINS)
    assert final.objects["train"] == twin.objects["train"] + twin.objects["validation"]
    assert (final.best.temperature, final.best.novelty) == (twin.checks[-1].temperature, twin.checks[-1].novelty)
