"""Real sizes: rescaling, pruning, and models that need units."""

import json
import shutil

import numpy as np
import pytest
from shapes import box_surface

import voxproof
from voxproof.encode.descriptors import nearest_neighbour_scores
from voxproof.geometry.bounds import longest_side
from voxproof.geometry.motion import rotation
from voxproof.io import index, read_cloud, write_cloud
from voxproof.nets.recipes import recipe
from voxproof.papers import size
from voxproof.scan.resize import class_sizes, drawn_size
from voxproof.study import metrics
from voxproof.study.modelnet_c import MODELNET40


def test_drawn_sizes_have_the_tables_percentiles_and_overlap():
    assert tuple(class_sizes()) == MODELNET40
    drawn = {name: [drawn_size(name, f"{name}/{n}") for n in range(2000)] for name in ("dresser", "night_stand")}
    for name, sizes in drawn.items():
        assert np.allclose(np.percentile(sizes, (5, 95)), class_sizes()[name], rtol=0.04)
    assert np.mean(np.array(drawn["night_stand"]) > np.percentile(drawn["dresser"], 5)) > 0.1


def test_resize_uses_the_units_or_else_the_class(cli, clouds, tmp_path):
    assert cli("resize", clouds, tmp_path / "drawn").status == 0
    assert cli("resize", clouds, tmp_path / "known", "--units", "in").status == 0
    dataset = index(clouds)
    for item in dataset.test:
        drawn, known = (read_cloud(tmp_path / name / item.name).points for name in ("drawn", "known"))
        assert longest_side(drawn) == pytest.approx(drawn_size(dataset.classes[item.label], item.key), rel=1e-5)
        assert np.allclose(known, read_cloud(item.path).points * 0.0254)
    shutil.copytree(clouds / "bed", tmp_path / "own" / "bracket")
    done = cli("resize", tmp_path / "own", tmp_path / "out")
    assert done.status == 1 and "bracket" in done.err and "--units" in done.err


@pytest.mark.parametrize("heading", [0, 17, 45, 121])
def test_the_upright_box_ignores_heading(heading):
    points = box_surface((0.6, 2, 1), 9000) @ rotation(2, heading).T
    assert np.allclose(size.upright_box(points), (2, 0.6, 1), atol=0.04)


def test_pruning_strikes_out_classes_beyond_the_percentiles():
    known = np.linspace(1, 2, 101)[:, None] * np.ones(3)
    known, labels = np.vstack([known, known + 0.5]), np.repeat([0, 1], 101)
    boxes = np.array([[1.02] * 3, [1.6, 1.6, 1.995], [1.6] * 3, [1.005] * 3])
    allowed = size.plausible(known, labels, boxes, 2)
    assert allowed.tolist() == [[True, False], [False, True], [True, True], [False, False]]
    assert size.pruned(np.array([[0.1, 0.9], [0.9, 0.1], [0.2, 0.8], [0.3, 0.7]]), allowed).argmax(1).tolist() == [
        0,
        1,
        1,
        1,
    ]


def test_the_size_classifier_weighs_classes_alike_and_knows_their_spread():
    rng = np.random.default_rng(0)
    known, labels = np.exp(np.vstack([rng.normal(0, 0.1, (50, 1)), rng.normal(0, 1, (5000, 1))])), [0] * 50 + [1] * 5000
    scores = size.size_scores(known, np.array(labels), np.array([[1.0], [1.1], [2.0], [0.4]]), 2)
    assert scores.argmax(axis=1).tolist() == [0, 0, 1, 1]


def test_nearest_neighbours_score_each_class_by_its_nearest():
    known, labels = np.array([[0.0, 0], [5, 5], [1, 2]]), np.array([0, 0, 2])
    assert nearest_neighbour_scores(known, labels, np.array([[4.0, 4]]), 3).tolist() == [[-2, -np.inf, -5]]


def test_a_class_interval_is_that_of_the_mean_of_the_classes():
    right, labels = np.r_[np.ones(900), np.arange(100) < 50], np.repeat([0, 1], (900, 100))
    assert np.allclose(metrics.class_interval(right, labels), (0.75 - 0.049, 0.75 + 0.049), atol=0.006)


@pytest.mark.parametrize("name", ["views-nh-bilinear-vlad", "fusion-volume"])
def test_a_net_trained_with_units_asks_for_them_and_then_reads_any(name, cli, clouds, tmp_path):
    run = voxproof.train(recipe(name).shrunk(), clouds, tmp_path / "run", iterations=12, units="cm").folder
    file = index(clouds).test[0].path
    write_cloud(tmp_path / "mm.pcd", read_cloud(file).points * 10)

    def scores(model, path, units):
        (answer,) = json.loads(cli("classify", path, "--model", model, "--units", units, "--top", 10, "--json").out)
        return np.array([score for _, score in sorted(answer["scores"].items())])

    assert cli("report", run, "--out", tmp_path / "page.html").status == 0
    expected = scores(run, file, "cm")
    assert cli("evaluate", run, "--data", clouds).status == 0  # A run knows the units of its own data.
    elsewhere = shutil.copytree(clouds, tmp_path / "elsewhere")
    for model in (run, voxproof.export(run, tmp_path / "export")):
        for command in (["classify", file, "--model", model], ["evaluate", model, "--data", elsewhere]):
            done = cli(*command)
            assert done.status == 1 and "--units" in done.err
        same, other = (np.abs(scores(model, tmp_path / "mm.pcd", units) - expected).max() for units in ("mm", "m"))
        assert same < 1e-4 and other > 1e-3
