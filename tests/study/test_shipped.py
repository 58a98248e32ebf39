"""The models in the package."""

import json

import numpy as np
import pytest

import voxproof
from voxproof.demo.furniture import piece
from voxproof.engines import get_engine
from voxproof.io import write_cloud
from voxproof.nets.recipes import recipe
from voxproof.nets.schema import NetParameter, read_prototxt
from voxproof.runs.models import SHIPPED, shipped_models

# The classes that synthetic furniture leaves in no doubt.
PLAIN = ("bed", "chair", "monitor", "sofa", "toilet")


@pytest.fixture(scope="module")
def furniture():
    return [(name, voxproof.scan_mesh(piece(name, n), voxproof.Scan(resolution=128))) for name in PLAIN for n in (0, 1)]


@pytest.mark.parametrize("name", ["robust", "scan"])
def test_it_is_small_and_is_its_recipes_and_has_a_card(name):
    assert name in shipped_models() and sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) <= 1e7
    with voxproof.load_model(name) as model:
        assert model.encoding == recipe(name).feed.encoding.for_testing()
    assert "interval" in (SHIPPED / name / "card.md").read_text("utf-8")


@pytest.mark.parametrize(("name", "kind", "level"), [("robust", "relative-noise-xyz", 3), ("scan", "view", 30)])
def test_it_knows_damaged_furniture_that_it_never_saw(name, kind, level, furniture):
    damage = voxproof.Corruption(kind=kind, level=level)
    with voxproof.load_model(name) as model:
        right = [
            model.classify(damage.apply(points, draw=draw) / 39.37).label == label
            for label, points in furniture
            for draw in range(3)
        ]
    assert np.mean(right) >= 0.7


@pytest.mark.parametrize("name", ["robust", "scan"])
def test_its_export_gives_the_same_scores_in_real_caffe(caffe, name, furniture, tmp_path):
    folder, rng = voxproof.export(name, tmp_path / "export"), np.random.default_rng(0)
    with voxproof.load_model(folder) as model:
        objects = [model.encoding.encode(points, rng) for _, points in furniture]
        expected = model.scorer(objects)
    deploy = read_prototxt(folder / "deploy.prototxt", NetParameter)
    with get_engine("caffe").predictor(deploy, folder / "weights.caffemodel") as net:
        assert np.allclose(net.predict([np.stack(each) for each in zip(*objects, strict=True)]), expected, atol=1e-5)
    assert (folder / "card.md").exists()


def test_classify_needs_no_model_named(cli, furniture, tmp_path):
    write_cloud(tmp_path / "thing.pcd", furniture[2][1])
    (answer,) = json.loads(cli("classify", tmp_path / "thing.pcd", "--json").out)
    assert answer["label"] == "chair" and answer["scores"] == voxproof.classify(furniture[2][1], "scan").scores
    assert "robust, scan" in cli("classify", tmp_path / "thing.pcd", "--model", "scam").err


def test_a_long_folder_gets_the_answers_of_its_files_one_by_one(furniture, tmp_path, monkeypatch):
    for number, (_, points) in enumerate(furniture):
        write_cloud(tmp_path / f"{number}.pcd", points)
    monkeypatch.setattr("voxproof.inference.model._MANY_FILES", len(furniture))
    with voxproof.load_model("scan") as model:
        answers = dict(model.classify_files([tmp_path], units="in"))
        assert len(answers) == len(furniture)
        for path, answer in answers.items():
            alone = model.classify(path, units="in")
            assert answer.label == alone.label and answer.unknown == pytest.approx(alone.unknown, abs=1e-3)
            assert answer.scores == pytest.approx(alone.scores, abs=1e-3)
