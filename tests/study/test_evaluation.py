import json
import shutil

import numpy as np
import pytest
from scipy import stats
from support import small_solver

from voxproof.corrupt import parse_corruptions
from voxproof.corrupt.files import corrupt_files
from voxproof.errors import VoxproofError
from voxproof.inference.export import export
from voxproof.io import index
from voxproof.nets.recipes import recipe
from voxproof.papers.overlap import nearest_overlap
from voxproof.scan.convert import convert
from voxproof.scan.loading import load_cloud
from voxproof.study import metrics
from voxproof.study.evaluation import evaluate, stored_evaluations
from voxproof.training.train import train

SWEEP = parse_corruptions([50], ["10%"])


@pytest.fixture(scope="module")
def run(clouds, tmp_path_factory):
    """With so few objects, it trains on all 40."""
    folder = tmp_path_factory.mktemp("trained")
    return train(small_solver(folder, max_iter=90, test_interval=45), clouds, folder / "run")


def test_training_learns(run, clouds):
    assert evaluate(run.folder, clouds, [], split="train").rows[0].accuracy > 0.6


def test_every_object_counts_once_whatever_the_batch_size(run, clouds):
    results = [
        evaluate(run.folder, clouds, SWEEP, draws=2, split="all", batch_size=size, include_seen=True)
        for size in (1, 7, 64)
    ]
    assert results[0].rows == results[1].rows == results[2].rows
    assert results[0].confusion.sum(axis=1).tolist() == [5] * 10
    assert {row.n for row in results[0].rows} == {50}


def test_both_engines_give_the_same_result(caffe, run, clouds):
    ours, theirs = (evaluate(run.folder, clouds, SWEEP, draws=1, engine=engine) for engine in ("torch", "caffe"))
    assert (ours.predicted, ours.rows) == (theirs.predicted, theirs.rows)
    assert np.allclose(ours.confidence, theirs.confidence, atol=2e-4)
    assert theirs in stored_evaluations(run)


def test_a_written_test_set_scores_as_the_sweep_does(run, clouds, tmp_path):
    corrupt_files(clouds, tmp_path, SWEEP[1:], seed=3)
    clean, swept = evaluate(run.folder, clouds, SWEEP[1:], draws=1, seed=3, split="all", include_seen=True).rows
    assert (
        evaluate(run.folder, tmp_path, [], split="all", include_seen=True).rows[0].correct
        == swept.correct
        != clean.correct
    )


def test_a_set_with_fewer_classes_keeps_the_models_labels(run, clouds, tmp_path):
    shutil.copytree(clouds / "toilet", tmp_path / "toilet")
    assert evaluate(run.folder, tmp_path, []).labels == (9,)


def test_the_json_rows(run, clouds, cli):
    status, out, _ = cli("evaluate", run.folder, "--data", clouds, "--occlusion", "10,20", "--noise", "1, 2%", "--json")
    rows = json.loads(out)
    assert status == 0
    assert [(row["corruption"], row["level"]) for row in rows] == [
        ("clean", 0), ("occlusion", 10), ("occlusion", 20), ("noise", 1), ("noise", 2)
    ]  # fmt: skip
    assert all(row["ci95"][0] <= row["accuracy"] <= row["ci95"][1] and row["n"] == 10 for row in rows)
    assert np.trace(rows[0]["confusion"]) == round(10 * rows[0]["class_accuracy"])


@pytest.mark.parametrize("engine", ["caffe", "torch"])
def test_a_model_with_someone_elses_python_layer_is_refused(caffe, run, clouds, tmp_path, engine):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with (folder / "net.prototxt").open("a") as net:
        net.write('layer { name: "x" type: "Python" python_param { module: "theirs" layer: "X" } }')
    with pytest.raises(VoxproofError, match=r"theirs\.X"):
        evaluate(folder, clouds, engine=engine)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("engine", ["caffe", "torch"])
def test_weights_that_lack_a_layer_are_refused(caffe, run, clouds, tmp_path, engine):
    folder = shutil.copytree(run.folder, tmp_path / "run")
    (folder / "net.prototxt").write_text((folder / "net.prototxt").read_text().replace('name: "conv2"', 'name: "new"'))
    with pytest.raises(VoxproofError, match="new"):
        evaluate(folder, clouds, engine=engine)


def test_accuracies_of_a_scorer_that_always_says_the_first_class(clouds):
    rows = evaluate(lambda points: 0, ([np.eye(3)] * 4, [0, 0, 0, 1]), SWEEP).rows
    assert {(row.accuracy, row.class_accuracy) for row in rows} == {(0.75, 0.5)}


def test_the_interval_agrees_with_scipys_bootstrap():
    values = np.random.default_rng(0).binomial(5, 0.8, 300) / 5
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=0).confidence_interval
    assert metrics.interval(values) == pytest.approx(tuple(expected), abs=0.006)


@pytest.mark.parametrize("objects", [3, 6, 20, 60, 900])
@pytest.mark.parametrize("accuracy", [0.5, 0.8, 0.95, 0.99])
def test_intervals_cover_the_truth_at_any_size(objects, accuracy):
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 1000, objects)) < [[[accuracy]], [[accuracy - 0.1]]]
    drawn = rng.binomial(5, rng.beta(accuracy, 1 - accuracy, first.shape)) / 5
    labels = np.arange(objects) % 3
    for interval, samples, truth in (
        (metrics.interval, first, accuracy),
        (metrics.interval, drawn, accuracy),
        (metrics.difference_interval, first * 1.0 - second, 0.1),
        (lambda values: metrics.class_interval(values, labels), first, accuracy),
    ):
        low, high = np.transpose([interval(sample) for sample in samples])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92 and np.mean(high - low) < 4 / objects**0.5


def test_a_copy_in_the_test_split_is_found(clouds, tmp_path):
    data = shutil.copytree(clouds, tmp_path / "data")
    shutil.copy(index(data).train[5].path, index(data).test[3].path)
    assert np.flatnonzero(nearest_overlap(index(data)) == 1).tolist() == [3]


def test_no_score_includes_a_copy_of_a_training_object(meshes, tmp_path):
    data = shutil.copytree(meshes, tmp_path / "cad")
    run = train(recipe("adaptive-binary-32").shrunk(), data, tmp_path / "run", iterations=1)
    used = index(data).train
    convert(used[0].path, data / "bed" / "test" / "converted.pcd")
    shutil.copy(used[1].path, data / "bed" / "test" / "renamed.off")
    np.save(data / "bed" / "test" / "another format.npy", load_cloud(used[2]).points)
    for model in (run, export(run, tmp_path / "export")):
        assert evaluate(model, data, []).objects == tuple(item.name for item in index(meshes).test)
        assert evaluate(model, data, [], split="all").rows[0].n == 10
        assert evaluate(model, data, [], include_seen=True).rows[0].n == 13
    with pytest.raises(VoxproofError, match="was trained on all these objects"):
        evaluate(run, ([load_cloud(used[0]).points], ["bed"]), [])


def test_scores_that_turn_nan_under_a_corruption_are_refused(clouds):
    with pytest.raises(VoxproofError, match="not numbers"):
        evaluate(
            lambda points: [np.nan if len(points) < 100 else 1, 0],
            ([np.random.default_rng(0).random((100, 3))] * 2, [0, 1]),
            SWEEP,
        )
