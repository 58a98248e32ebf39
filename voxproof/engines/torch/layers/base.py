"""What a layer function is given, and what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from voxproof.nets.schema import Message
from voxproof.nets.shapes import RULES, Shape
from voxproof.settings import require


@dataclass(frozen=True)
class Site:
    """One layer in one net, with the shapes of its bottoms."""

    layer: Message
    shapes: Sequence[Shape]
    training: bool
    generator: torch.Generator

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    @property
    def tops(self) -> Sequence[Shape]:
        """For a layer whose settings have been checked."""
        return RULES[self.layer.type](self.layer, list(self.shapes)).tops

    def axis(self, axis: int) -> int:
        """An axis of the first bottom, counted from the front."""
        rank = len(self.shape)
        require(-rank <= axis < rank, f"axis {axis} is outside a bottom of shape {self.shape}")
        return axis % rank


@dataclass(frozen=True)
class Blob:
    """A blob that a layer keeps. `filler` is a FillerParameter or a constant."""

    shape: Shape
    filler: Message | float = 0.0
    learned: bool = True


@dataclass(frozen=True)
class Op:
    """A layer made ready for given bottom shapes. `run(*bottoms, *blobs)` returns the top, or a tuple of tops."""

    run: Callable[..., Any]
    tops: Sequence[Shape]
    blobs: Sequence[Blob] = ()


def enum_name(message: Message, field: str) -> str:
    return message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number[getattr(message, field)].name
