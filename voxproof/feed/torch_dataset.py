"""Our data, encodings and augmentation, for any PyTorch training loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from voxproof.corrupt import Corruption, apply_randomly, augmentation
from voxproof.encode import Grid, as_encoding
from voxproof.errors import VoxproofError
from voxproof.feed.data import Corpus, Data, as_paths
from voxproof.feed.settings import Sources, as_corruptions
from voxproof.feed.tensors import clean_tensors, encode_item
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.io.dataset import empty_split
from voxproof.scan.loading import load_cloud
from voxproof.settings import require

try:
    import torch
except ImportError:
    raise VoxproofError("TorchDataset needs PyTorch: install voxproof with its `torch` extra") from None


class TorchDataset(torch.utils.data.Dataset):
    """A split of a data set. An item is the encoding's arrays as float32 tensors, and then the label.

    Augmentation follows PyTorch's own generator, so `torch.manual_seed` repeats it, and it differs from epoch to epoch
    and from worker to worker.

    Args:
        data: A folder or list file, several of those, or a pair (clouds, labels).
        split: "train", "validation", "test" or "all". Arrays are taken whole.
        encoding: One of ours, or your own. By default, the paper's 32³ grid.
        augment: Corruptions to apply in turn, or a dict of the arguments of `augmentation`.
        classes: The names that the labels stand for. By default, the data's in sorted order, which `.classes` holds.
        units: The files' units, if they do not state them.
        up: Their up direction, if it is not z.

    Example:
        ```
        data = TorchDataset("clouds", encoding=PointSet(points=1024), augment={"mirror": True, "yaw": 180})
        for points, labels in torch.utils.data.DataLoader(data, batch_size=32, shuffle=True, num_workers=2):
            ...
        ```
    """

    def __init__(
        self,
        data: Data,
        split: str = "train",
        encoding: Any = None,
        augment: Corruption | Sequence[Corruption] | Mapping[str, Any] | None = None,
        *,
        classes: Sequence[str] | None = None,
        units: str | None = None,
        up: Up | None = None,
    ) -> None:
        sources = Sources(as_paths(data), hints=Hints(units=units, up=up))
        corpus = Corpus.open(sources, classes, given=data, split=split)
        self.classes = corpus.classes
        self.items = [item for item in corpus.split(split) if item.label >= 0]
        require(self.items, empty_split(sources, split))
        self.encoding = as_encoding(encoding or Grid())
        self.augment = augmentation(**augment) if isinstance(augment, Mapping) else as_corruptions(augment)
        self._varies = bool(self.augment) or (split == "train" and self.encoding.random)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, number: int) -> tuple[Any, ...]:
        item = self.items[number]
        if self._varies:
            rng = np.random.default_rng(int(torch.randint(2**62, ())))
            cloud = apply_randomly(self.augment, load_cloud(item), rng, item.key, 2 * (self.encoding.most_points or 0))
            arrays = encode_item(item, cloud, self.encoding, rng)
        else:
            arrays = clean_tensors(item, self.encoding)
        return *(torch.from_numpy(np.ascontiguousarray(array)) for array in arrays), item.label

    def __repr__(self) -> str:
        return f"TorchDataset({len(self)} objects of {len(self.classes)} classes, {self.encoding})"
