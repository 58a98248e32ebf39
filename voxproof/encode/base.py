"""What every encoding offers."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Cloud, Points
from voxproof.settings import Settings

type Tensor = NDArray[np.float32]


class Encoding(Settings, frozen=True, tag_field="type"):
    """Turns a cloud into a net's input. Subclass it with typed fields for its settings, and write `encode`.

    A plain function `(points, rng)` that returns an array, or a tuple or dict of arrays, works in its place.

    Example:
        ```
        class Heights(Encoding):
            bins: int = 32

            def encode(self, points, rng):
                return (np.histogram(points[:, 2], self.bins)[0] / len(points),)
        ```
    """

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The arrays of one object, from its (N, 3) points with z up. Their shapes must not depend on N."""
        raise NotImplementedError

    def encode_cloud(self, cloud: Cloud, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """The same, for an upright `Cloud`. An encoding that uses its units or floor overrides this."""
        return self.encode(cloud.points, rng)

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
        """Whether the arrays depend on the generator."""
        return self.most_points is not None

    @property
    def cacheable(self) -> bool:
        """Whether these settings and the file alone decide the arrays."""
        return not self.random

    @property
    def metric_units(self) -> str | None:
        """The units that it takes clouds to be in, if it cannot do without an object's real size."""
        return None

    def in_units(self, units: str) -> Self:
        """For clouds in these units, with their real size put to use if the encoding has a use for it."""
        return self

    def with_hints(self, units: bool, floor: bool, size: float) -> Self:
        """For a net whose training data states units or floors, and has objects of about `size` metres.

        It must ignore a hint that it has never met.
        """
        return self

    def for_testing(self) -> Self:
        """Without any short cut that only training takes."""
        return self

    def trace(self, points: Any, metres: Any, floor: Any) -> tuple[Any, ...] | None:
        """`encode` on the stand-ins of `nets.tracing`, which makes `points.onnx`. None where that cannot be done."""
        return None

    def steps(self) -> list[str]:
        """What `encode` does, in enough words to write it again in another language."""
        raise NotImplementedError

    def shrunk(self) -> Self:
        """About the smallest version that the recipes' nets accept."""
        return self
