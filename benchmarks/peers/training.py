"""A PyTorch script with a DataLoader. It validates and saves as often as `voxproof train` does."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from benchmarks.peers.examples import Examples
from benchmarks.peers.nets import PlainNet
from voxproof.feed.settings import Feed
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import read_weights

_VALIDATED_EVERY = 10


def train(name: str, data: str, weights: str, out: str, iterations: str, batch_size: str) -> None:
    """Starts from `weights`, and prints the mean loss."""
    chosen = recipe(name).fed(num_classes=len(list(Path(data).iterdir())))
    net, losses = PlainNet(chosen, read_weights(Path(weights))), []
    examples: Any = Examples(chosen.feed, Path(data), int(iterations) * int(batch_size))
    objects = len(list(Path(data).glob("*/train/*.pcd")))
    clean: Any = Examples(Feed(encoding=chosen.feed.encoding.for_testing()), Path(data), objects)
    workers = max(1, (os.process_cpu_count() or 1) // 2)
    batches = DataLoader(examples, int(batch_size), num_workers=workers, multiprocessing_context="fork")
    for iteration, batch in enumerate(batches, 1):
        losses.append(net.step(*batch))
        if iteration % _VALIDATED_EVERY == 0 or iteration == len(batches):
            for *inputs, _ in DataLoader(clean, 64):
                net.predict(*inputs)
            net.save(out)
    print(np.mean(losses))
