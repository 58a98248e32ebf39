"""Mixed precision, and a GPU against the CPU. The GPU tests skip without a card."""

import numpy as np
import pytest
import torch
from engines.comparison import (
    assert_close,
    assert_same_pass,
    differentiate,
    flat,
    grid_batches,
    paper_net,
    random_batch,
    random_weights,
    solver_of,
    without_dropout,
)
from engines.torch_cases import CHAINS, LAYERS, differentiable

from voxproof.engines.torch import net as net_module
from voxproof.engines.torch.net import Net
from voxproof.engines.torch.solver import Solver
from voxproof.engines.torch.updates import RULES

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA card")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
ADAM = 'type: "Adam" base_lr: 0.0002 momentum: 0.9 lr_policy: "fixed"'


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["adaptive-binary-32", "voxnet", "pointnet"])
def test_mixed_precision_stays_close_and_learns(device, name):
    param = without_dropout(paper_net("TRAIN", name))
    train = Net(param, "TRAIN", device=device, mixed_precision=True)
    solver, batch = Solver(solver_of(ADAM), train), random_batch(train)
    losses = [solver.step([batch]) for _ in range(12)]
    assert losses[-1] < losses[0] / 2

    param = paper_net("TEST", name)
    scores = param.layer[-1].bottom[0]
    mixed = Net(param, "TEST", device=device, mixed_precision=True, share=train).infer(batch, scores)
    exact = Net(param, "TEST", weights=train.weights()).infer(batch, scores)
    assert mixed.dtype == np.float32
    assert not np.array_equal(mixed, exact)
    assert_close({"scores": mixed}, {"scores": exact}, tolerance=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_float16_scales_the_loss_and_skips_an_overflow(monkeypatch, device):
    monkeypatch.setattr(net_module, "half_precision", lambda device: torch.float16)
    param = differentiable(*LAYERS["shared weights"])
    first, settings = random_weights(param, "TRAIN"), solver_of('base_lr: 1e4 lr_policy: "fixed"')
    half, full = (
        Solver(settings, Net(param, "TRAIN", device=device, mixed_precision=mixed, weights=first))
        for mixed in (True, False)
    )
    before, batch = flat(half.net.weights()), random_batch(half.net)
    half.step([batch | {"pull": batch["pull"] * 1e3}])
    np.testing.assert_equal(flat(half.net.weights()), before)

    for solver in (half, full):
        solver.step([batch | {"pull": batch["pull"] * 1e-7}])  # gradients that float16 cannot hold unscaled
    changes = ({key: blob - before[key] for key, blob in flat(each.net.weights()).items()} for each in (half, full))
    assert_close(*changes, tolerance=0.01)


@needs_gpu
@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
def test_a_gpu_in_float32_matches_the_cpu(phase):
    for name, case in (LAYERS | CHAINS).items():
        print(name)  # shown on failure
        param = differentiable(*case[-2:])
        weights = random_weights(param, phase)
        nets = [Net(param, phase, device=device, weights=weights) for device in ("cuda", "cpu")]
        assert_same_pass(*(differentiate(net, random_batch(net), ["y"]) for net in nets))


@needs_gpu
@pytest.mark.parametrize("rule", RULES)
def test_a_gpu_steps_and_resumes_like_the_cpu(tmp_path, rule):
    param = without_dropout(paper_net())
    settings = solver_of(f'type: "{rule}" base_lr: 0.01 delta: 0.1 weight_decay: 0.005 lr_policy: "fixed"')
    gpu, resumed, cpu = (Solver(settings, Net(param, "TRAIN", device=device)) for device in ("cuda", "cuda", "cpu"))
    *batches, last = grid_batches(cpu.net, 4)
    for batch in batches:
        assert gpu.step([batch]) == pytest.approx(cpu.step([batch]), rel=1e-4)
    gpu.save(tmp_path / "run")
    resumed.restore(tmp_path / "run")
    assert resumed.step([last]) == pytest.approx(cpu.step([last]), rel=1e-4)
    assert_close(flat(resumed.net.weights()), flat(cpu.net.weights()), tolerance=1e-3)
