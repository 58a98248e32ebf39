"""Reports on trained models: which evaluation is shown, live runs, seeds and variants."""

import shutil
import statistics

import pytest
from report.samples import Page, as_format_1, write_set
from support import small_solver

from voxproof.corrupt import Corruption, parse_corruptions
from voxproof.errors import VoxproofError
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.inference.export import export
from voxproof.io.lock import own_folder
from voxproof.nets import graph
from voxproof.nets.recipes import recipe
from voxproof.nets.shapes import count_parameters
from voxproof.nets.weights import read_weights
from voxproof.report import choosing
from voxproof.report.choosing import Request
from voxproof.report.entries import open_entries
from voxproof.report.pooling import pool
from voxproof.runs.run import Run
from voxproof.study.evaluation import evaluate, stored_evaluations
from voxproof.study.suites import MODELNET_C
from voxproof.training import loop
from voxproof.training.train import train

SWEEP = parse_corruptions([55])


@pytest.fixture(autouse=True)
def short_default_sweep(monkeypatch):
    monkeypatch.setattr(choosing, "DEFAULT_SWEEP", parse_corruptions([30]))


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "data")


@pytest.fixture
def run(tmp_path, data):
    return train(small_solver(tmp_path / "files"), data, tmp_path / "run", iterations=2)


def shown(run, *data, **hints):
    sources = Sources(tuple(map(str, data)), hints=Hints(**hints))
    return open_entries([run.folder], Request(sources))[0].evaluation


def levels(evaluation):
    return [row.level for row in evaluation.rows[1:]]


def test_a_run_is_evaluated_where_it_needs_to_be_and_its_sweeps_are_merged(tmp_path, run, data):
    moved, out = data.rename(tmp_path / "moved"), tmp_path / "page.html"
    with pytest.raises(VoxproofError, match=r"has no evaluation.*pass --data"):
        Page(run, out)
    page = Page(run, out, data=moved)
    assert "Learning" in page.text and page.thumbnails and "No picture" not in page.text
    evaluate(run, moved, SWEEP)
    assert levels(shown(run, moved.rename(data))) == [30, 55] and len(stored_evaluations(run)) == 2
    shutil.rmtree(data)
    text = Page(run, out).text
    assert text.index("occlusion30%") < text.index("occlusion55%") and "not here to be checked" in text


def test_given_data_is_never_answered_with_results_on_other_data(tmp_path, run, data):
    own, other = evaluate(run, data, SWEEP), write_set(tmp_path / "other", 1)
    assert shown(run, other).contents == evaluate(run, other, ()).contents != own.contents
    assert levels(shown(run, other)) == [30] and shown(run, data) == own


def test_changed_data_is_evaluated_again(run, data):
    old = evaluate(run, data, SWEEP, seed=3)
    write_set(data, 1)
    new = shown(run)
    assert not {*new.contents} & {*old.contents} and (levels(new), new.seed) == ([55], 3)
    write_set(data, 1, "a", tested=2)
    assert len(shown(run).labels) == 11


def test_other_hints_weights_and_seeds_are_kept_apart(run, data):
    evaluate(run, data, parse_corruptions([11]), seed=1)
    evaluate(run, data, SWEEP)
    evaluate(run, data, parse_corruptions([22]), units="mm")
    evaluate(run, data, ()).replace(weights="another", seed=9).save(run.folder / "evaluations" / "test-copied.json")
    assert levels(shown(run)) == levels(shown(run, data)) == [55] and levels(shown(run, data, units="mm")) == [22]


def test_an_evaluation_of_format_1_counts_while_the_model_gives_its_answers_again(tmp_path, run, data):
    old = as_format_1(evaluate(run, data, SWEEP))
    for given, expected in ((shutil.copytree(data, tmp_path / "copy"), [55]), (write_set(tmp_path / "new", 1), [30])):
        shutil.rmtree(run.folder / "evaluations")
        old.save(run.folder / "evaluations" / "test-old.json")
        assert levels(found := shown(run, given)) == expected and found.contents


def test_an_evaluation_of_format_1_on_some_list_is_shown_as_it_is(tmp_path, run):
    listed = write_set(tmp_path / "other", 1) / "few.csv"
    listed.write_text("file,label,split\na/train/0.pcd,a,test\nb/train/0.pcd,b,test\n")
    old = as_format_1(evaluate(run, listed, SWEEP))
    old.save(next((run.folder / "evaluations").iterdir()))
    assert shown(run) == old


def test_stored_results_on_parts_and_on_a_benchmarks_files_are_recognised(tmp_path, run, data):
    parts, files = tmp_path / "parts", tmp_path / "files-c"
    parts.mkdir()
    for name in "ab":
        shutil.copy(data / name / "test" / "0.pcd", parts / f"{name}.pcd")
    MODELNET_C.write(write_set(tmp_path / "two", 1, "ab"), files)
    for given, sweep in ((parts, SWEEP), (files, MODELNET_C.sweep[:1])):
        assert evaluate(run, given, sweep) == shown(run) == shown(run, given)


def test_two_versions_of_a_users_corruption_stay_apart(tmp_path, run, data):
    for version in (lambda points, level, rng: points * 2, lambda points, level, rng: points[:9]):
        evaluate(run, data, Corruption(version, 0.5), draws=1)
    rows = [row for row in Page(run, tmp_path / "page.html").rows if "<lambda>" in row[0] and row[1] == "0.5"]
    assert len({row[0] for row in rows}) == 2


def test_a_live_run_is_reported_and_evaluated_only_when_asked(tmp_path, data, monkeypatch):
    folder, pages, finish, save = tmp_path / "live", [], loop._Loop.finish, loop._Loop._save

    def report(**options):
        pages.append(Page(folder, tmp_path / "page.html", **options))

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop._Loop, "finish", lambda *given: report() or finish(*given))
    monkeypatch.setattr(loop._Loop, "_save", lambda self: save(self) or report())
    train(small_solver(tmp_path / "files", max_iter=3, test_interval=2), data, folder)
    started, stepped, validated, _ = pages
    assert "training, with 0 of 3" in started.text and "Learning" not in started.text and started.line("parameters")
    assert (
        "training, with 1 of 3" in stepped.text
        and "Learning" in stepped.text
        and not stepped.line("validation accuracy")
    )
    assert validated.line("validation accuracy") and not (folder / "evaluations").exists()
    with own_folder(folder, wait=False):
        report(data=data)
    assert pages[-1].line("clean accuracy")


def test_a_snapshot_that_goes_during_the_evaluation_gives_way_to_the_next(tmp_path, run, data, monkeypatch):
    def overtaken(*given, **options):
        monkeypatch.setattr(choosing, "evaluate", evaluate)
        longer = train(tmp_path / "files" / "solver.prototxt", data, run.folder, iterations=3)
        Run(run.folder, longer.record.replace(chosen=3)).commit()
        return read_weights(run.weights)

    monkeypatch.setattr(choosing, "evaluate", overtaken)
    assert shown(run, data).iteration == 3


def test_seeds_are_pooled_and_variants_told_apart(tmp_path, data):
    def narrow(net):
        next(layer for layer in net.layer if layer.type == "Convolution").convolution_param.num_output = 5

    usual, edited = small_solver(tmp_path / "a"), small_solver(tmp_path / "b", edit=narrow, weight_decay=0.02)
    runs = [train(usual, data, tmp_path / f"wide-seed{seed}", iterations=2, seed=seed) for seed in (0, 1)]
    runs.insert(1, train(edited, data, tmp_path / "other", iterations=2, name="narrow"))
    results = [evaluate(run, data, SWEEP, draws=draws).rows[1].accuracy for draws, run in enumerate(runs, 1)]
    page = Page(runs, tmp_path / "page.html")
    seeds = results[::2]
    assert page.line("") == ["wide", "narrow"] and page.line("seeds") == ["2", "1"]
    assert page.line("occlusion: 55%")[0] == f"{statistics.mean(seeds):.3f} ± {statistics.stdev(seeds):.3f}"
    assert page.line("solver weight_decay")[1] == "0.02" and page.line("layer conv1 num_output")[1] == "5"
    assert len(page.line("solver base_lr")) == 1 and all(page.line("training time"))
    sizes = [sum(blob.size for blobs in read_weights(run.weights).values() for blob in blobs) for run in runs[:2]]
    assert page.line("parameters") == [f"{size:,}" for size in sizes]
    evaluate(runs[2], data, SWEEP, seed=1)
    assert len(pool(open_entries([run.folder for run in runs], Request(Sources(()))))) == 3


@pytest.mark.parametrize("name", ["robust", "pointnet", "fusion-views"])
def test_parameters_are_those_that_pytorch_trains(name):
    from voxproof.engines.torch.net import Net

    net = graph.with_inputs(recipe(name).shrunk().net(), "TRAIN")
    blobs = {id(each): each for layer in Net(net, "TRAIN").layers.values() for each in layer if each.learned}
    assert count_parameters(net) == sum(each.tensor.numel() for each in blobs.values())


def test_snapshots_exports_and_shipped_models_are_evaluated(cli, tmp_path, run, data, clouds):
    out, net = tmp_path / "page.html", run.folder / "net.prototxt"
    expected = [f"{evaluate(run, data, ()).accuracy:.3f}"]
    assert Page(run.weights, out, net=net).line("clean accuracy") == expected
    assert Page(export(run, tmp_path / "export"), out, data=data).line("clean accuracy") == expected
    assert "pass --data" in cli("report", "robust", "--out", out).err
    assert "--net" in cli("report", run.weights, "--out", out).err
    done = cli("report", "robust", "--data", clouds, "--data", tmp_path / "none", "--out", out)
    assert done.status == 1 and "none: no such file" in done.err
    assert cli("report", "robust", "--data", clouds, "--name", "shipped", "--out", out).out == f"{out}\n"
    assert "<title>voxproof: shipped</title>" in out.read_text("utf-8")
