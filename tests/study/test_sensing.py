"""Learning from several data sets, from hints and from parts, and saying "unknown"."""

import json

import numpy as np
import pytest
import trimesh
from scipy import stats

import voxproof
from voxproof import Corruption, Feed, Grid
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Sources
from voxproof.io import index, read_cloud, write_cloud
from voxproof.nets.calibration import FLOOR
from voxproof.study import metrics
from voxproof.training.novelty import KNOWN_CALLED_UNKNOWN, fit_novelty


@pytest.fixture(scope="module")
def scans(clouds, tmp_path_factory):
    """Single views of the beds and chairs, and in `other` of the sofas."""
    folder = tmp_path_factory.mktemp("scans")
    for item in index(clouds).split("all"):
        if item.class_name in ("bed", "chair", "sofa"):
            view = Corruption("view", 0).apply(read_cloud(item.path).points, item.key)
            write_cloud(folder / ("other" if item.class_name == "sofa" else "known") / item.name, view)
    return folder


def test_sets_and_other_objects_fill_their_shares_and_only_whole_objects_are_viewed(clouds, scans):
    calls = {"whole": 0, "scan": 0}

    def count(kind):
        return Corruption(lambda points, level, rng: calls.update({kind: calls[kind] + 1}) or points, 0)

    sources = Sources((str(clouds), str(scans / "known")), (str(scans / "other"),), (0.25, 0.75))
    feed = Feed(sources=sources, encoding=Grid(size=4), batch_size=500, unknown=True)
    _, labels = BatchSource(feed.replace(augment=count("whole"), scan_augment=count("scan"))).batch(0)
    assert np.mean(labels == 10) == pytest.approx(0.2, abs=0.03) and calls["whole"] / 500 == pytest.approx(
        0.2, abs=0.03
    )
    assert np.isin(labels, (1, 2)).mean() == pytest.approx(0.6 + 0.2 * 0.2, abs=0.04)


def test_reused_examples_each_come_that_often_and_a_batch_stays_a_function_of_its_number(clouds):
    feed = Feed(sources=Sources((str(clouds),)), encoding=voxproof.PointSet(points=2), batch_size=4096, reuse=2)
    source = BatchSource(feed)
    first, second, third = (source.batch(number)[0].reshape(4096, -1) for number in range(3))
    assert not np.array_equal(first, second) and np.array_equal(np.sort(first, axis=0), np.sort(second, axis=0))
    assert not np.array_equal(np.sort(first, axis=0), np.sort(third, axis=0))
    assert np.array_equal(BatchSource(feed.replace(batch_size=8)).batch(1024)[0].reshape(8, -1), third[:8])


@pytest.mark.parametrize("others", [0, 2000])
def test_few_known_objects_are_called_unknown_and_most_others_are(others):
    rng = np.random.default_rng(0)

    def draw(count, strange):
        logits = rng.normal(size=(count, 4)) + ((0, 0, 0, 2) if strange else (4, 0, 0, 0))
        return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)

    novelty = fit_novelty(np.r_[draw(2000, False), draw(others, True)], np.repeat([0, -1], [2000, others]), 3, 1)

    def called_unknown(scores):
        doubt = 1 + FLOOR - ((scores[:, :3] / scores[:, :3].sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
        return np.mean(novelty.bias + novelty.other * np.log(scores[:, 3] + FLOOR) + novelty.doubt * np.log(doubt) > 0)

    assert called_unknown(draw(5000, False)) < KNOWN_CALLED_UNKNOWN + 0.015 and called_unknown(draw(5000, True)) > 0.9


def test_the_auroc_is_mann_and_whitneys_and_its_interval_covers():
    rng = np.random.default_rng(0)
    known, others = rng.integers(9, size=70), rng.integers(3, 12, size=40)
    assert metrics.auroc(known, others)[0] == pytest.approx(stats.mannwhitneyu(others, known).statistic / 2800)
    low, high = np.transpose([metrics.auroc(rng.normal(size=30), rng.normal(2, size=20))[1] for _ in range(500)])
    assert np.mean((low < stats.norm.cdf(2**0.5)) & (stats.norm.cdf(2**0.5) < high)) > 0.92


def test_the_calibration_error_of_known_gaps():
    assert metrics.calibration_error([0.95] * 4 + [0.55] * 4, [1, 1, 1, 0, 1, 1, 1, 1]) == pytest.approx(0.325)


def test_parts_that_differ_only_in_size_are_told_apart_and_twins_are_named(cli, tmp_path):
    (cad := tmp_path / "cad").mkdir()
    for name, sides in {"small": (40, 60, 30), "large": (80, 120, 60), "twin": (80, 120, 60)}.items():
        trimesh.creation.box(sides).export(cad / f"{name}.stl")
    command = ("train", "parts", "--data", cad, "--out", tmp_path / "run", "--sensor-range", "0.4,0.6")
    assert "--units" in cli(*command).err
    done = cli(*command, "--units", "mm", "--iterations", 19, "--batch-size", 48, "--lr", 0.01)
    assert "cannot tell large from twin" in done.out and "small" not in done.out
    rows = json.loads(cli("evaluate", tmp_path / "run", "--data", cad, "--units", "mm", "--draws", 2, "--json").out)
    assert [(row["kind"], row["n"]) for row in rows] == [("clean", 3)] + [("part-view", 3)] * 3
    assert "--units" in cli("classify", cad / "small.stl", "--model", tmp_path / "run").err
