import numpy as np
import pytest
from support import last_weights, small_solver

from voxproof import Feed, Grid, Recipe, evaluate, load_model, recipe, train
from voxproof.encode import Combined
from voxproof.errors import VoxproofError
from voxproof.feed.batches import BatchSource
from voxproof.feed.data import Corpus
from voxproof.feed.settings import Sources
from voxproof.inference.export import export
from voxproof.scan.loading import load_cloud
from voxproof.training.teachers import consult

LINEAR = Recipe(
    "linear", Feed(encoding=Grid(size=6), batch_size=16), lambda net, x, classes: net.fc("fc", x[0], classes)
)


@pytest.fixture(scope="module")
def teachers(clouds, tmp_path_factory):
    """The second has learned that each class is the next one, from the test objects too."""
    folder, corpus = tmp_path_factory.mktemp("teachers"), Corpus.open(Sources((str(clouds),)))
    items = corpus.split("all")
    shifted = [load_cloud(item).points for item in items], [corpus.classes[(item.label + 1) % 10] for item in items]
    pairs = (("honest", clouds), ("shifted", shifted))
    return [train(LINEAR, data, folder / name, iterations=100, lr=0.05) for name, data in pairs]


def test_targets_mix_the_teachers_mean_with_the_label(clouds, teachers):
    feed = LINEAR.feed.replace(sources=Sources((str(clouds),)), shuffle=False, teaching=0.6, label_smoothing=0.1)
    corpus = Corpus.open(feed.sources)
    items, mean = corpus.split("train")[:16], np.zeros((16, 10))
    for each in teachers:
        with load_model(each) as model:
            answers = model.classify_many([item.path for item in items], top=10)
        mean += np.array([[answer.scores[name] for name in corpus.classes] for answer in answers]) / 2
    answers = consult(teachers, corpus).answers
    _, labels, targets = BatchSource(feed, corpus, answers).batch(0)
    assert np.allclose(targets, 0.01 + 0.9 * (0.4 * np.eye(10)[labels.astype(int)] + 0.6 * mean), atol=1e-5)
    mixed = feed.replace(mix=0.5, unknown=True, outliers=recipe("scan").feed.outliers)
    _, labels, targets = BatchSource(mixed, corpus, answers).batch(1)
    assert np.allclose(targets.sum(axis=1), 1) and (labels == 10).any() and (targets[labels == 10, 10] > 0.45).all()


@pytest.mark.parametrize("engine", ["caffe", "torch"])
def test_a_student_learns_its_teachers_answers_and_what_it_saw(caffe, clouds, teachers, tmp_path, engine):
    run = train(
        LINEAR.fed(teaching=1), clouds, tmp_path / "run", teacher=teachers[1], iterations=100, lr=0.05, engine=engine
    )
    result = evaluate(run, clouds, (), split="train")
    assert np.mean(np.equal(result.predicted, (np.array(result.labels) + 1) % 10)) > 0.9
    with pytest.raises(VoxproofError, match="was trained on all these objects"):
        evaluate(run, clouds, ())


def test_a_run_carries_on_only_with_the_same_teachers(clouds, teachers, tmp_path):
    whole = train(LINEAR, clouds, tmp_path / "run", teacher=teachers, iterations=4)
    for others in (teachers[0], ()):
        with pytest.raises(VoxproofError, match=r"different.* teacher"):
            train(LINEAR, clouds, whole, teacher=others, iterations=6)
    assert train(LINEAR, clouds, whole, teacher=teachers[::-1], iterations=6).record.done == 6
    with pytest.raises(VoxproofError, match="learns from teachers"):
        train(whole.folder / "solver.prototxt", clouds, tmp_path / "again")
    again = train(whole.folder / "solver.prototxt", clouds, tmp_path / "again", teacher=teachers, iterations=4)
    alone = train(LINEAR, clouds, tmp_path / "alone", iterations=4)
    assert not np.allclose(last_weights(again), last_weights(alone), atol=1e-4)


def test_what_cannot_be_taught_is_refused(clouds, teachers, tmp_path, cli):
    finished = cli("train", small_solver(tmp_path), "--data", clouds, "--out", tmp_path / "run", "--teacher", "robust")
    assert finished.status == 1 and "needs a net with soft targets" in finished.err
    data = np.random.default_rng(0).random((4, 50, 3)), ["chair", "lamp"] * 2
    with pytest.raises(VoxproofError, match="the teacher linear does not know lamp"):
        train(LINEAR, data, tmp_path / "run", teacher=teachers)


def test_the_two_branch_net_is_taught_and_exported(clouds, tmp_path):
    run = train(recipe("volume-views").shrunk(), clouds, tmp_path / "run", teacher="robust", iterations=2)
    export(run, tmp_path / "export")
    with load_model(tmp_path / "export") as model:
        assert isinstance(model.encoding, Combined)
        assert np.allclose(evaluate(model, clouds, ()).scores, evaluate(run, clouds, ()).scores, atol=1e-4)
