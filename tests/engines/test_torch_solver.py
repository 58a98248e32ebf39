"""Updates, snapshots and several ranks."""

import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from engines.comparison import (
    assert_close,
    flat,
    grid_batches,
    inputs_layer,
    layer,
    net_of,
    paper_net,
    random_batch,
    random_weights,
    solver_of,
    without_dropout,
)
from engines.torch_cases import conv, normalised, relu

from voxproof.engines.torch import kernels
from voxproof.engines.torch.net import Net
from voxproof.engines.torch.solver import Solver
from voxproof.engines.torch.updates import POLICIES, RULES
from voxproof.errors import VoxproofError
from voxproof.nets import schema
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import read_weights, write_weights

# The loss is linear in the weights, so the inputs decide the gradients.
GIVEN_GRADIENTS = net_of(
    inputs_layer(g=(2, 4, 6)),
    layer(
        "Scale",
        "g",
        "p",
        "scale_param { num_axes: -1 bias_term: true } param { } param { lr_mult: 2 decay_mult: 0 }",
    ),
    layer("Scale", "g", "frozen", "param { lr_mult: 0 }"),
    layer("Scale", "g", "unused", "param { decay_mult: 3 }"),
    layer("Eltwise", "p frozen", "sum"),
    layer("Reduction", "sum", "loss", "loss_weight: 1"),
)
_SHARING = 'inner_product_param { num_output: 4 } param { name: "w" }'
SMALL = net_of(
    inputs_layer(data=(6, 2, 5, 5), label=(6,)),
    conv("data", "c", "num_output: 4 kernel_size: 5 bias_term: false") + normalised("c") + relu("c"),
    layer("InnerProduct", "c", "first", _SHARING),
    layer("InnerProduct", "first", "second", _SHARING),
    layer("SoftmaxWithLoss", "second label", "loss"),
)
RULE_SETTINGS = {
    "AdaDelta": "momentum: 0.95 delta: 1e-3",
    "AdaGrad": "delta: 0.1",
    "Adam": "momentum: 0.9 momentum2: 0.99 delta: 0.1",
    "Nesterov": "momentum: 0.9",
    "RMSProp": "rms_decay: 0.9 delta: 0.1",
    "SGD": "momentum: 0.9",
}
POLICY_SETTINGS = {
    "exp": "gamma: 0.8",
    "fixed": "",
    "inv": "gamma: 0.5 power: 0.75",
    "multistep": "gamma: 0.5 stepvalue: [2, 2, 5]",
    "poly": "power: 2 max_iter: 8",
    "sigmoid": "gamma: 0.7 stepsize: 3",
    "step": "gamma: 0.5 stepsize: 2",
}
ADADELTA = 'type: "AdaDelta" base_lr: 1 momentum: 0.95 lr_policy: "fixed" weight_decay: 0.005'


def solve_in_caffe(real_caffe, folder, param, solver_param, batches, steps, **start):
    where = 'net: "net.prototxt" snapshot_prefix: "caffe" snapshot_format: HDF5 solver_mode: CPU'
    (folder / "solver.prototxt").write_text(schema.to_text(solver_param) + where)
    inputs = {name: np.stack([batch[name] for batch in batches]) for name in batches[0]}
    return real_caffe("solve", folder, param, inputs, steps=steps, **start)


def assert_same_change(net, theirs, first):
    """Stricter than comparing weights, most of which a few steps leave as they were."""
    ours, first = flat(net.weights()), flat(first)
    assert_close({key: ours[key] - first[key] for key in ours}, {key: theirs[key] - first[key] for key in ours})


def assert_same_steps(real_caffe, folder, param, solver_param, first, batches):
    write_weights(folder / "first.caffemodel.h5", first)
    theirs = solve_in_caffe(
        real_caffe, folder, param, solver_param, batches, len(batches), weights="first.caffemodel.h5"
    )
    solver = Solver(solver_param, Net(param, "TRAIN", weights=first))
    losses = [solver.step([batch] * solver_param.iter_size) for batch in batches]
    np.testing.assert_allclose(losses, list(theirs["losses"].values()), rtol=1e-4)
    assert_same_change(solver.net, theirs["weights"], first)


def assert_same_on_given_gradients(real_caffe, folder, settings):
    batches = [random_batch(Net(GIVEN_GRADIENTS, "TRAIN"), seed) for seed in range(7)]
    first = random_weights(GIVEN_GRADIENTS, "TRAIN")
    assert_same_steps(real_caffe, folder, GIVEN_GRADIENTS, solver_of(f"base_lr: 0.3 {settings}"), first, batches)


@pytest.mark.parametrize("extra", ["", 'regularization_type: "L1"', "clip_gradients: 24 iter_size: 2"])
@pytest.mark.parametrize("rule", RULES)
def test_update_rule(real_caffe, tmp_path, rule, extra):
    settings = f'type: "{rule}" {RULE_SETTINGS[rule]} lr_policy: "exp" gamma: 0.9 weight_decay: 0.1 {extra}'
    assert_same_on_given_gradients(real_caffe, tmp_path, settings)


@pytest.mark.parametrize("policy", POLICIES)
def test_learning_rate_policy(real_caffe, tmp_path, policy):
    assert_same_on_given_gradients(real_caffe, tmp_path, f'lr_policy: "{policy}" {POLICY_SETTINGS[policy]}')


@pytest.mark.parametrize(("extra", "early_updates"), [("", 10), ("clip_gradients: 1", 0)])
def test_the_papers_net_after_ten_steps(real_caffe, tmp_path, monkeypatch, extra, early_updates):
    calls, update = [], kernels.adadelta_outer_update
    monkeypatch.setattr(kernels, "adadelta_outer_update", lambda *a, **k: calls.append(1) or update(*a, **k))
    param, solver_param = without_dropout(paper_net()), recipe("adaptive-binary-32").solver()
    solver_param.ClearField("test_interval")
    solver_param.MergeFrom(solver_of(extra))
    net = Net(param, "TRAIN")
    assert_same_steps(real_caffe, tmp_path, param, solver_param, net.weights(), grid_batches(net, 10))
    assert len(calls) == early_updates


def test_iter_size_is_one_larger_batch():
    param = without_dropout(paper_net())
    whole, halves = (Solver(solver_of(f"{ADADELTA} iter_size: {size}"), Net(param, "TRAIN")) for size in (1, 2))
    first = whole.net.weights()
    for batch in grid_batches(whole.net, 2):
        parts = [{name: array[start : start + 2] for name, array in batch.items()} for start in (0, 2)]
        assert halves.step(parts) == pytest.approx(whole.step([batch]), rel=1e-5)
    assert_same_change(halves.net, flat(whole.net.weights()), first)


@pytest.mark.parametrize("rule", ["SGD", "AdaDelta", "Adam"])
def test_each_engine_resumes_the_others_snapshot(real_caffe, tmp_path, rule):
    solver_param = solver_of(
        f'type: "{rule}" {RULE_SETTINGS[rule]} base_lr: 0.2 lr_policy: "multistep" gamma: 0.5 stepvalue: [1, 2, 3, 5]'
    )
    first = random_weights(SMALL, "TRAIN")
    solver = Solver(solver_param, Net(SMALL, "TRAIN", weights=first))
    first, batches = solver.net.weights(), [random_batch(solver.net, seed) for seed in range(9)]
    for batch in batches:
        solver.step([batch])
        if solver.iteration == 3:
            solver.save(tmp_path / "torch")

    solve_in_caffe(real_caffe, tmp_path, SMALL, solver_param, batches, 3, state="torch.solverstate.h5")
    resumed = Solver(solver_param, Net(SMALL, "TRAIN"))
    resumed.restore(tmp_path / "caffe_iter_6")
    assert resumed.iteration == 6
    for batch in batches[6:]:
        resumed.step([batch])
    assert_same_change(resumed.net, flat(solver.net.weights()), first)


def test_a_resumed_run_has_the_same_bits_with_dropout_on(tmp_path):
    steady, resumed = (Solver(solver_of(ADADELTA), Net(paper_net(), "TRAIN", seed=5)) for _ in range(2))
    batches = grid_batches(steady.net, 4)
    for batch in batches:
        steady.step([batch])
        if steady.iteration == 2:
            steady.save(tmp_path / "run.2")
    resumed.restore(tmp_path / "run.2")
    for batch in batches[2:]:
        resumed.step([batch])
    np.testing.assert_equal(resumed.net.weights(), steady.net.weights())


def test_a_snapshot_that_does_not_fit_is_refused(tmp_path):
    solver = Solver(solver_of(ADADELTA), Net(SMALL, "TRAIN"))
    with pytest.raises(VoxproofError, match=r"run\.solverstate\.h5: no such file"):
        solver.restore(tmp_path / "run")
    solver.save(tmp_path / "run")
    with pytest.raises(VoxproofError, match="history does not fit this net and the SGD solver"):
        Solver(solver_of('lr_policy: "fixed"'), Net(SMALL, "TRAIN")).restore(tmp_path / "run")
    with h5py.File(tmp_path / "run.caffemodel.h5", "a") as file:
        del file["data/c"]
    with pytest.raises(VoxproofError, match=r"run\.caffemodel\.h5: the weights lack blob 0 of 'c'"):
        solver.restore(tmp_path / "run")


def test_a_net_without_a_loss_is_refused():
    net = Net(net_of(inputs_layer(a=(2, 3)), layer("Scale", "a", "y")), "TRAIN")
    with pytest.raises(VoxproofError, match="no loss"):
        Solver(solver_of(ADADELTA), net).step([random_batch(net)])


def test_two_torchrun_ranks_match_one_process(tmp_path):
    script = Path(__file__).with_name("torch_rank.py")
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    jobs = {"paper": without_dropout(paper_net()), "small": SMALL}
    for name, param in jobs.items():
        (tmp_path / f"{name}.prototxt").write_text(schema.to_text(param))
        batches = grid_batches(Net(param, "TRAIN"), 3)
        write_weights(tmp_path / f"{name}.caffemodel.h5", random_weights(param, "TRAIN"))
        np.savez(tmp_path / f"{name}.npz", **{key: [batch[key] for batch in batches] for key in batches[0]})
    command = [sys.executable, *launch, "--local-addr=127.0.0.1", script, ADADELTA, *jobs]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)

    results = {name: [read_weights(tmp_path / f"{name}-{rank}.caffemodel.h5") for rank in (0, 1)] for name in jobs}
    for ranks in results.values():
        np.testing.assert_equal(*ranks)  # BatchNorm's statistics among them
    first = read_weights(tmp_path / "paper.caffemodel.h5")
    alone = Solver(solver_of(ADADELTA), Net(jobs["paper"], "TRAIN", weights=first))
    losses = [alone.step([batch]) for batch in grid_batches(alone.net, 3)]
    np.testing.assert_allclose(np.load(tmp_path / "paper-1.npy"), losses, rtol=1e-4)
    assert_same_change(alone.net, flat(results["paper"][0]), first)
