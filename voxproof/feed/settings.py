"""What a data layer serves: the JSON in its `param_str`."""

import json
from typing import Self

import msgspec

from voxproof.corrupt import Corruption, parse_corruptions
from voxproof.encode import Encoding, Grid
from voxproof.feed.augment import Augment
from voxproof.settings import Settings, require, require_choice

SPLITS = ("train", "validation", "test", "all")
_ALWAYS_WRITTEN = ("source", "split", "num_classes", "batch_size", "encoding")

__all__ = ["SPLITS", "Augment", "Feed"]


class Feed(Settings, frozen=True):
    """docs/caffe.md describes each key."""

    source: str = "data/clouds"
    split: str = "train"
    num_classes: int = 10
    batch_size: int = 32
    encoding: Encoding = msgspec.field(default_factory=Grid)
    shuffle: bool = True
    seed: int = 0
    view: float | None = None
    occlusion: float = 0
    noise: float | str = 0
    noise_axis: str = "z"
    augment: Augment = msgspec.field(default_factory=Augment)
    balance: float = 0
    label_smoothing: float = 0

    def __post_init__(self) -> None:
        require_choice("split", self.split, SPLITS)
        require(self.num_classes >= 2, f"a classifier needs at least two classes, not {self.num_classes}")
        require(self.batch_size >= 1, f"batch_size must be at least 1, not {self.batch_size}")
        require(0 <= self.balance <= 1, f"balance must be from 0 to 1, not {self.balance}")
        require(0 <= self.label_smoothing < 1, f"label_smoothing must be from 0 to under 1, not {self.label_smoothing}")
        _ = self.corruptions

    @property
    def corruptions(self) -> list[Corruption]:
        view = [] if self.view is None else [Corruption(kind="view", level=self.view)]
        return view + [
            each for each in parse_corruptions([self.occlusion], [self.noise], self.noise_axis) if each.level
        ]

    @property
    def soft_targets(self) -> bool:
        return self.label_smoothing > 0 or self.augment.mix > 0

    @property
    def tops(self) -> list[str]:
        """The usual names of a batch's arrays, in order."""
        return [*self.encoding.shapes, "label", *(["target"] if self.soft_targets else [])]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        each = [*self.encoding.shapes.values(), (), *([(self.num_classes,)] if self.soft_targets else [])]
        return [(self.batch_size, *shape) for shape in each]

    def for_validation(self) -> Self:
        """Without augmentation, but a net that trains on views is judged on views."""
        view = self.augment.view_tilt if self.augment.views else None
        kept = {name: getattr(self, name) for name in (*_ALWAYS_WRITTEN, "seed")}
        kept["encoding"] = self.encoding.for_testing()
        return type(self)(**kept).replace(split="validation", shuffle=False, view=view)

    def to_brief_json(self) -> str:
        """The main keys, and any other that is not at its default."""
        defaults = Feed().to_dict()
        return json.dumps({k: v for k, v in self.to_dict().items() if k in _ALWAYS_WRITTEN or v != defaults[k]})
