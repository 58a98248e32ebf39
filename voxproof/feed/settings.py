"""What a net is fed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from voxproof.corrupt import Corruption
from voxproof.encode import Encoding, Grid, OwnEncoding, as_encoding
from voxproof.geometry.cloud import Hints
from voxproof.owncode import OwnCode
from voxproof.settings import require, require_choice

SPLITS = ("train", "validation", "test", "all")


@dataclass(frozen=True)
class Sources:
    """Data sets that are trained on together.

    Args:
        paths: Folders or list files. Classes of one name are one class.
        others: Folders or lists of objects that are none of the classes.
        shares: Each path's share of the batches, and perhaps then that of each of `others`.
        hints: What holds for all the files, whatever they or their lists say.
    """

    paths: tuple[str, ...] = ("data/clouds",)
    others: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()
    hints: Hints = Hints()

    def __post_init__(self) -> None:
        counts = (0, len(self.paths), len(self.paths) + len(self.others))
        require(len(self.shares) in counts, f"give one share for each of the {len(self.paths)} data sets")
        require(all(0 < share < 1e9 for share in self.shares), "each share must be a number above 0")

    def __str__(self) -> str:
        return " and ".join(self.paths)


def as_corruptions(given: Corruption | Sequence[Corruption] | None) -> tuple[Corruption, ...]:
    corruptions = (given,) if isinstance(given, Corruption) or callable(given) else tuple(given or ())
    for each in corruptions:
        require(isinstance(each, Corruption), f"{each!r:.60} needs a level: give Corruption(kind=..., level=...)")
    return corruptions


@dataclass(frozen=True, kw_only=True)
class Feed:
    """How objects become training batches. In a prototxt, this is the data layer's `param_str` (docs/caffe.md).

    Args:
        encoding: One of ours, or your own (see `Encoding`).
        augment: Random changes to each training object, in order (see `augmentation`).
        scan_augment: Replaces `augment` for a data set of single views, which cannot be looked at from another side.
        corruptions: Damage that comes before those, with the random numbers that `evaluate` would use.
        mix: Half the objects swap up to this share of their points for a piece of another, and mix their targets.
        balance: From 0, for classes as they come, to 1, for all equally often. With `scan_augment`, real scans always
            come as they are, since how often each class is met is part of what they teach.
        label_smoothing: The share of each target that is spread over all the classes.
        teaching: The share of each target that is the teachers' answer, in a run that has teachers.
        unknown: Whether the net has one more score, for "none of these".
        outliers: Changes that make an object none of the classes. They stand in where no other objects are given.
        detail: A dense cloud is first thinned to one point in each of this many cells along its longest side.
        reuse: Each augmented example goes into this many batches, which saves time where the net is quick.
        batch_size: Objects in a batch.
        sources: The data. It, `num_classes`, `split` and `seed` are filled in by `train`.

    Example:
        `Feed(encoding=Grid(size=24), augment=augmentation(mirror=True, occlusion=40), batch_size=16)`
    """

    sources: Sources = Sources()
    split: str = "train"
    num_classes: int = 10
    batch_size: int = 32
    encoding: Encoding = field(default_factory=Grid)
    shuffle: bool = True
    seed: int = 0
    corruptions: Sequence[Corruption] = ()
    augment: Sequence[Corruption] = ()
    scan_augment: Sequence[Corruption] = ()
    mix: float = 0
    balance: float = 0
    label_smoothing: float = 0
    teaching: float = 0
    unknown: bool = False
    outliers: Sequence[Corruption] = ()
    detail: int = 0
    reuse: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "encoding", as_encoding(self.encoding))
        for name in ("corruptions", "augment", "scan_augment", "outliers"):
            object.__setattr__(self, name, as_corruptions(getattr(self, name)))
        require_choice("split", self.split, SPLITS)
        require(self.num_classes >= 2, f"a classifier needs at least two classes, not {self.num_classes}")
        require(self.batch_size >= 1, f"batch_size must be at least 1, not {self.batch_size}")
        for name in ("mix", "label_smoothing"):
            require(0 <= getattr(self, name) < 1, f"{name} must be from 0 to under 1, not {getattr(self, name)}")
        require(0 <= self.detail <= 4096, f"detail must be from 0 to 4096, not {self.detail}")
        require(self.reuse >= 1, f"reuse must be at least 1, not {self.reuse}")
        for name in ("balance", "teaching"):
            require(0 <= getattr(self, name) <= 1, f"{name} must be from 0 to 1, not {getattr(self, name)}")
        require(self.unknown or not (self.outliers or self.sources.others), 'other objects need "unknown": true')

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some fields."""
        return replace(self, **changes)

    @property
    def outputs(self) -> int:
        """The number of scores that the net must give."""
        return self.num_classes + self.unknown

    @property
    def soft_targets(self) -> bool:
        return self.label_smoothing > 0 or self.mix > 0 or self.teaching > 0

    @property
    def tops(self) -> list[str]:
        """The usual names of a batch's arrays, in order."""
        return [*self.encoding.shapes, "label", *(["target"] if self.soft_targets else [])]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        each = [*self.encoding.shapes.values(), (), *([(self.outputs,)] if self.soft_targets else [])]
        return [(self.batch_size, *shape) for shape in each]

    @property
    def own_code(self) -> list[OwnCode]:
        """All of the user's code that it runs."""
        steps = (*self.corruptions, *self.augment, *self.scan_augment, *self.outliers)
        codes = [each.code for step in steps for each in step.walk() if each.code]
        return [*codes, self.encoding.code] if isinstance(self.encoding, OwnEncoding) else codes

    def for_validation(self) -> Feed:
        """Without augmentation, but a net that trains on views is judged on views."""
        views = [Corruption("view", each.level) for each in self.augment if each.kind == "mixed-view"]
        kept = {name: getattr(self, name) for name in ("sources", "num_classes", "batch_size", "seed", "unknown")}
        return Feed(**kept, encoding=self.encoding.for_testing(), split="validation", shuffle=False, corruptions=views)
