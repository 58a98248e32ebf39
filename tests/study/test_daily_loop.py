"""Watching a run, steering it, and growing its data."""

import csv
import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from support import last_weights, small_solver

import voxproof
from voxproof import VoxproofError
from voxproof.engines import get_engine
from voxproof.io import index, write_cloud
from voxproof.nets.weights import read_weights
from voxproof.training import loop

SMALL = voxproof.recipe("voxnet").shrunk()


def solids(folder, counts, seed=0):
    """Boxes of other proportions for each class, with no split of their own."""
    rng = np.random.default_rng(seed)
    for number, (name, count) in enumerate(counts.items()):
        for each in range(count):
            points = rng.normal(size=(300, 3))
            points *= np.roll((1, 0.3, 0.6), number) / np.abs(points).max(axis=1, keepdims=True)
            write_cloud(folder / name / f"{seed}-{each}.pcd", points)
    return folder


@pytest.mark.parametrize("engine", ["torch", "caffe"])
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_stop_saves_that_very_step_and_resumes_to_the_undisturbed_result(caffe, clouds, tmp_path, engine, stop):
    solver = small_solver(tmp_path, dropout=engine == "torch", max_iter=9, test_interval=5)
    expected = voxproof.train(solver, clouds, tmp_path / "undisturbed", engine=engine)
    # The whole process group gets the signal, as from a terminal, just as step 7 begins.
    code = f"""
import os, signal, voxproof.cli
from voxproof.engines.{engine} import engine
trainer = engine._{engine.title()}Trainer
def step(self, batches, real=trainer.step, count=iter(range(1, 99))):
    if next(count) == 7:
        os.killpg(0, signal.{stop})
    return real(self, batches)
trainer.step = step
voxproof.cli.main()
"""
    arguments = ["train", solver, "--data", clouds, "--out", tmp_path / "run", "--engine", engine]
    stopped = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, start_new_session=True
    )
    assert stopped.returncode == 128 + getattr(signal, stop)
    assert stopped.stderr.endswith("saved at iteration 7. The same command carries on from there.\n")
    assert "Traceback" not in stopped.stderr
    resumed = voxproof.train(solver, clouds, tmp_path / "run")
    assert np.array_equal(last_weights(resumed), last_weights(expected))
    assert [check.loss for check in resumed.record.checks] == [check.loss for check in expected.record.checks]


def test_it_saves_between_validations_and_such_a_run_already_classifies(clouds, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(loop.Validator, "checkpoint", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        voxproof.train(SMALL, clouds, tmp_path, iterations=4)
    run = voxproof.Run.open(tmp_path)
    assert (run.record.done, run.record.checks) == (3, ())
    assert voxproof.classify(index(clouds).test[0].path, run).label in run.record.classes


@pytest.mark.parametrize("stop_at", [None, 6, 7])
def test_rare_snapshots_as_on_a_gpu_lose_neither_the_chosen_weights_nor_a_stop(clouds, tmp_path, monkeypatch, stop_at):
    solver, saves, save = small_solver(tmp_path, max_iter=9, test_interval=2), [], loop._Loop._save
    monkeypatch.setattr(loop.Validator, "chosen", lambda self, record, check: min(check.iteration, 4))
    expected = voxproof.train(solver, clouds, tmp_path / "often", engine="torch")
    engine, add = get_engine("torch"), loop._Loop._add
    engine.seconds_between_snapshots = 1e9
    monkeypatch.setattr("voxproof.engines.torch.engine.TorchEngine", lambda precision: engine)
    monkeypatch.setattr(loop._Loop, "_save", lambda self: save(self) or saves.append(self.run.record.done))

    def stopping(self, losses, iteration, *times):
        add(self, losses, iteration, *times)
        if iteration == stop_at:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(loop._Loop, "_add", stopping)
    if stop_at:
        with pytest.raises(KeyboardInterrupt):
            voxproof.train(solver, clouds, tmp_path / "rarely", engine="torch")
    run = voxproof.train(solver, clouds, tmp_path / "rarely", engine="torch")
    assert saves == [stop_at, 9][not stop_at :] and run.chosen == 4
    np.testing.assert_equal(read_weights(run.weights), read_weights(expected.weights))
    assert np.array_equal(last_weights(run), last_weights(expected))
    assert [check.loss for check in run.record.checks] == [check.loss for check in expected.record.checks]


def test_each_validation_is_printed_stored_and_passed_on(tmp_path, caplog):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

    data, heard = solids(tmp_path / "data", {"a": 150, "b": 150}), []
    with caplog.at_level("INFO", "voxproof"):
        run = voxproof.train(SMALL, data, tmp_path / "run", epochs=1, batch_size=2, lr=0.002, callback=heard.append)
    assert (
        run.record.iterations == -(-len(index(data).train) // 2)
        and "base_lr: 0.002" in (run.folder / "solver.prototxt").read_text()
    )
    assert tuple(heard) == run.record.checks and len(heard) >= 10 and heard[-1].validation == 1
    assert sum("loss" in line and "validation" in line for line in caplog.messages) == len(heard)
    rows = list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))
    assert [float(row["loss"]) for row in rows] == pytest.approx([check.loss for check in heard])
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload().Tensors("accuracy/validation")
    assert [event.step for event in events] == [check.iteration for check in heard]
    assert voxproof.evaluate(run, data, [], split="validation").accuracy == run.record.best.validation


@pytest.mark.parametrize("name", ["voxnet", "pointnet"])
def test_a_finished_run_can_be_made_longer_whatever_its_schedule(clouds, tmp_path, name):
    small = voxproof.recipe(name).shrunk()
    first = last_weights(voxproof.train(small, clouds, tmp_path, iterations=5))
    longer = voxproof.train(small, clouds, tmp_path, iterations=10)
    assert [check.iteration for check in longer.record.checks] == [5, 10] and not np.array_equal(
        last_weights(longer), first
    )
    assert voxproof.train(small, clouds, tmp_path).record == longer.record
    with pytest.raises(VoxproofError, match="10 iterations already"):
        voxproof.train(small, clouds, tmp_path, iterations=7)


def test_an_older_model_is_scored_on_the_classes_that_it_has(tmp_path):
    data = solids(tmp_path / "data", {"a": 30, "c": 30})
    run = voxproof.train(SMALL, data, tmp_path / "run", iterations=30)
    before = voxproof.evaluate(run, data, [])
    after = voxproof.evaluate(run, solids(data, {"a": 20, "c": 0, "b": 30}, seed=1), [])
    assert set(before.objects) < set(after.objects) and after.classes == ("a", "c") and after.accuracy == 1
    assert {each.kind for each in after.others} == {"b"}


@pytest.mark.parametrize("engine", ["torch", "caffe"])
def test_fine_tuning_takes_over_the_weights_the_classes_in_common_and_what_was_seen(caffe, tmp_path, engine):
    first, few = solids(tmp_path / "first", {"a": 30, "c": 30}), solids(tmp_path / "few", {"c": 5, "b": 5, "d": 5}, 1)
    parent = voxproof.export(voxproof.train(SMALL, first, tmp_path / "parent", iterations=5), tmp_path / "export")
    child = voxproof.train(SMALL, few, tmp_path / "child", start_from=parent, iterations=1, lr=1e-9, engine=engine)
    old, new = read_weights(parent / "weights.caffemodel"), read_weights(child.weights)
    assert np.allclose(new["conv1"][0], old["conv1"][0], atol=1e-6) and np.allclose(
        new["fc2"][0][1], old["fc2"][0][1], atol=1e-6
    )
    best = child.record.best
    assert child.record.objects == {"train": 15, "validation": 0, "test": 0} and (
        best.validation,
        best.temperature,
    ) == (None, 1)
    assert voxproof.evaluate(child, first, [], split="all").objects == tuple(
        x.name for x in index(first).test if x.label
    )
    with pytest.raises(VoxproofError, match=r"so none can test it.*<class>/test"):
        voxproof.evaluate(child, few, [])
    with pytest.raises(VoxproofError, match="train the recipe or solver that made it"):
        voxproof.train(voxproof.recipe("robust").shrunk(), few, tmp_path / "other", start_from=parent)


def test_a_solver_takes_the_net_beside_it_and_says_so(cli, clouds, tmp_path, monkeypatch):
    assert cli("recipes", "adaptive-binary-8", "--out", tmp_path / "mine").status == 0
    copy = shutil.copytree(tmp_path / "mine", tmp_path / "copy")
    (copy / "net.prototxt").write_text((copy / "net.prototxt").read_text().replace("num_output: 1024", "num_output: 7"))
    monkeypatch.chdir(tmp_path / "mine")
    done = cli("train", copy / "solver.prototxt", "--data", clouds, "--out", tmp_path / "run", "--iterations", 1)
    assert f"The net is {copy / 'net.prototxt'}" in done.err
    assert len(read_weights(voxproof.Run.open(tmp_path / "run").weights)["ip1"][0]) == 7


def test_the_output_of_caffe_train_is_a_model(caffe, cli, clouds, tmp_path):
    solver = small_solver(tmp_path, snapshot_prefix="mine", test_iter=[1], max_iter=3)
    net = tmp_path / "net.prototxt"
    net.write_text(net.read_text().replace("data/clouds", str(clouds)))
    command = [caffe.binary, "train", "-solver", solver]
    subprocess.run(command, cwd=tmp_path, env=caffe.environment(), check=True, capture_output=True)
    weights, file = tmp_path / "mine_iter_3.caffemodel", index(clouds).test[0].path
    assert "--net" in cli("evaluate", weights, "--data", clouds).err
    ours, theirs = (voxproof.evaluate(weights, clouds, [], split="all", net=net, engine=x) for x in ("torch", "caffe"))
    assert np.allclose(ours.scores, theirs.scores, atol=1e-4) and len(ours.labels) == 50 - len(index(clouds).train)
    assert cli("export", weights, "--net", net, "--out", tmp_path / "export", "--name", "<b>mine").status == 0
    direct, exported = (
        json.loads(cli("classify", file, "--json", "--model", *model).out)[0]["scores"]
        for model in ((weights, "--net", net), (tmp_path / "export",))
    )
    assert direct == pytest.approx(exported, abs=1e-4)
    assert (tmp_path / "export" / "card.md").read_text().startswith(r"# Model card: \<b\>mine")


def test_one_flipped_bit_in_stored_weights_is_refused(clouds, tmp_path):
    run = voxproof.train(SMALL, clouds, tmp_path / "run", iterations=1)
    export = voxproof.export(run, tmp_path / "export")
    jobs = {
        export / "model.onnx": lambda: voxproof.evaluate(export, clouds),
        export / "weights.caffemodel": lambda: voxproof.export(export, tmp_path / "again"),
        run.folder / "snapshot_iter_1.solverstate.h5": lambda: voxproof.train(SMALL, clouds, run, iterations=2),
        run.weights: lambda: voxproof.load_model(run),
    }
    for path, job in jobs.items():
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 64
        path.write_bytes(content)
        with pytest.raises(VoxproofError, match=f"{path.name} is damaged"):
            job()


def test_repeated_options_are_combined_or_refused(cli, tmp_path):
    first, second = solids(tmp_path / "one", {"bed": 3}), solids(tmp_path / "two", {"=sofa": 1, "chair": 2}, 1)
    options = ("--occlusion", 10, "--occlusion", "20", "--split", "all", "--csv", tmp_path / "scores.csv", "--json")
    rows = json.loads(cli("evaluate", "robust", "--data", first, "--data", second, "--draws", 1, *options).out)
    assert [(row["level"], row["n"]) for row in rows] == [(0, 5), (10, 5), (20, 5)]
    table = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [row["label"] for row in table] == ["bed"] * 3 + ["chair"] * 2 + ["'=sofa"]
    assert all(abs(float(row[f"score_{row['predicted']}"]) - float(row["confidence"])) < 1e-4 for row in table)
    assert "more than once" in cli("corrupt", first, tmp_path / "out", "--occlusion", 10, "--occlusion", 20).err


def test_rounded_reordered_and_twice_corrupted_copies_count_as_seen(tmp_path):
    data = solids(tmp_path / "data", {"a": 30, "b": 30})
    run, unseen = voxproof.train(SMALL, data, tmp_path / "run", iterations=1), len(index(data).test)
    for item in index(data).split("all"):
        (folder := tmp_path / "text" / item.class_name).mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / f"copy {item.path.stem}.xyz", voxproof.read(item.path).points[::-1] + 7, "%.5f")
    for source, out in ((data, tmp_path / "once"), (tmp_path / "once", tmp_path / "twice")):
        voxproof.corrupt_files(source, out, voxproof.parse_corruptions([10]))
    for copies in (tmp_path / "text", tmp_path / "twice", [data, tmp_path / "text"]):
        assert voxproof.evaluate(run, copies, [], split="all").rows[0].n == unseen
    with pytest.raises(VoxproofError, match="also among the labelled"):
        voxproof.train(SMALL, data, tmp_path / "both", other=tmp_path / "text")


def test_a_run_keeps_its_splits_and_its_up_as_a_class_is_added_and_it_is_fine_tuned(tmp_path):
    data = solids(tmp_path / "data", {"a": 22, "b": 22})
    first = voxproof.train(SMALL, data, tmp_path / "first", iterations=1, up="y")
    assert voxproof.evaluate(first, data, []).scores == voxproof.evaluate(first, data, [], up="y").scores
    grown = voxproof.train(SMALL, solids(data, {"c": 6}, 1), tmp_path / "grown", iterations=1, up="y", start_from=first)
    before = first.record.objects
    assert before["validation"] and grown.record.objects == before | {"train": before["train"] + 6}
