"""What every encoding offers."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.settings import Settings

Tensor = NDArray[np.float32]


class BaseEncoding(Settings, frozen=True, tag_field="type"):
    """Settings that turn a cloud into a net's input. In JSON, the key `type` names the subclass."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each array for one object."""
        raise NotImplementedError

    @property
    def most_points(self) -> int | None:
        """How many points it draws from a larger cloud, if it does not use them all."""
        return None

    @property
    def random(self) -> bool:
        """Whether the arrays depend on the generator. If not, they can be cached."""
        return self.most_points is not None

    @property
    def metric_units(self) -> str | None:
        """The units that it takes clouds to be in, if the arrays depend on an object's real size."""
        return None

    def in_units(self, units: str) -> Self:
        """For clouds in these units, with their real size put to use if the encoding has a use for it."""
        return self

    def for_testing(self) -> Self:
        """Without any short cut that only training takes."""
        return self

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def steps(self) -> list[str]:
        """What `encode` does, in enough words to write it again in another language."""
        raise NotImplementedError

    def shrunk(self) -> Self:
        """About the smallest version that the recipes' nets accept."""
        raise NotImplementedError
