"""The paper's net in our engine, real Caffe and plain PyTorch: `python benchmarks/training.py CLOUDS`.

Each runs in a process of its own, on every core and on real batches. PyTorch takes a GPU if there is one.
"""

import argparse
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from common import print_header, print_machine, print_row, run, seconds

from voxproof.engines import get_engine
from voxproof.feed.batches import BatchSource
from voxproof.nets.recipes import Recipe, recipe
from voxproof.study.plan import make_plan

Work = Callable[[], object]
# Caffe takes minutes over the 3D net's batch of 32.
CASES = {"adaptive-binary-32": 32, "adaptive-binary-48": 32, "adaptive-binary-64": 32, "adaptive-binary-32-3d": 4}
CONTENDERS = ("torch", "caffe", "plain")
_SECONDS_EACH = 3


@contextmanager
def engine_work(name: str, chosen: Recipe, clouds: Path) -> Iterator[tuple[Work, Work]]:
    engine = get_engine(name)
    plan = make_plan(chosen, clouds, engine, None, 0)
    grids = BatchSource(chosen.feed).batch(0)[:1]
    with TemporaryDirectory() as folder, engine.trainer(plan.net, plan.solver, Path(folder), 0) as trainer:
        yield trainer.step, lambda: trainer.predict(grids)


@contextmanager
def plain_work(chosen: Recipe) -> Iterator[tuple[Work, Work]]:
    """The net as one would write it in PyTorch, with its batch made beforehand."""
    import torch
    from torch import nn

    torch.set_flush_denormal(True)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    grids, labels = (torch.from_numpy(array).to(device) for array in BatchSource(chosen.feed).batch(0))
    three_d = chosen.name.endswith("3d")
    conv, pool, grids = (nn.Conv3d, nn.MaxPool3d, grids[:, None]) if three_d else (nn.Conv2d, nn.MaxPool2d, grids)
    features = 128 * ((grids.shape[-1] - 6) // 2) ** (grids.ndim - 2)
    net = nn.Sequential(
        *(conv(grids.shape[1], 48, 3), nn.ReLU(True), conv(48, 128, 5), nn.ReLU(True), pool(2), nn.Flatten()),
        *(nn.Linear(features, 1024), nn.ReLU(True), nn.Dropout(), nn.Linear(1024, chosen.feed.num_classes)),
    ).to(device)
    optimiser = torch.optim.Adadelta(net.parameters(), rho=0.95, eps=1e-8, weight_decay=5e-3)

    def step() -> float:
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(net.train()(grids), labels.long())
        loss.backward()
        optimiser.step()
        return loss.item()

    yield step, torch.inference_mode()(lambda: net.eval()(grids).softmax(1).cpu())


def time_one(contender: str, name: str, clouds: Path) -> list[float]:
    """The median step and forward pass, after a first call of each that compiles and allocates."""
    chosen = recipe(name)
    chosen = dataclasses.replace(chosen, feed=chosen.feed.replace(source=str(clouds), batch_size=CASES[name]))
    with plain_work(chosen) if contender == "plain" else engine_work(contender, chosen, clouds) as works:
        timings = []
        for work in works:
            work()
            once = seconds(work)
            timings.append(once if once > _SECONDS_EACH else seconds(work, max(3, int(_SECONDS_EACH / once))))
        return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clouds", type=Path, help="ten classes of clouds")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--contender", choices=CONTENDERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.contender:
        print(json.dumps(time_one(options.contender, options.only[0], options.clouds)))
        return
    print_machine()
    print_header(("Net", "Work", "voxproof", "Caffe", "Plain PyTorch", "Against Caffe", "Against PyTorch"))
    for name in options.only:
        costs = [run(sys.executable, __file__, options.clouds, "--only", name, "--contender", c) for c in CONTENDERS]
        steps, passes = zip(*(json.loads(cost.output) for cost in costs), strict=True)
        memory = [cost.gigabytes for cost in costs]
        for work, values, unit in (
            ("Training step", steps, "s"),
            ("Inference", passes, "s"),
            ("Peak memory", memory, "GB"),
        ):
            ratios = (f"{value / values[0]:.1f}x" for value in values[1:])
            print_row(f"`{name}`, batch {CASES[name]}", work, *(f"{value:.3g} {unit}" for value in values), *ratios)


if __name__ == "__main__":
    main()
