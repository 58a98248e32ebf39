"""What the modal fusion paper's two encodings share: modalities, azimuths and heights."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from voxproof.encode.base import Encoding, Tensor
from voxproof.geometry.bounds import bounds
from voxproof.geometry.cloud import Cloud, Points
from voxproof.geometry.motion import subsample, transform
from voxproof.geometry.normals import MOST_CELLS, POINTS_ACROSS_CELL, Surface, estimate_surface
from voxproof.geometry.units import METRES, require_units
from voxproof.settings import require

MODALITIES = {"i": "intensity", "n": "normal", "h": "height", "d": "depth", "s": "silhouette", "o": "occupancy"}
MOST_AZIMUTHS = 360


class Sample(NamedTuple):
    """`points` are round their box's middle, in units of its longest side."""

    points: NDArray[np.float32]
    surface: Surface
    heights: NDArray[np.float32]


class Modal(Encoding, frozen=True):
    """One array for each letter of `modalities`, with an entry for each of `azimuths` evenly spaced turns about z.

    A training feed may take only `drawn` of the azimuths. With `units`, which are the clouds', heights are metric.
    Without, they are shares of the longest side, and the encoding knows nothing of size.
    """

    LETTERS: ClassVar[str]
    AXES: ClassVar[int]
    MOST_SIZE: ClassVar[int]
    size: int = 32
    modalities: str = "nh"
    azimuths: int = 12
    drawn: int | None = None
    points: int = 8192
    units: str | None = None

    def __post_init__(self) -> None:
        letters = set(self.modalities)
        known = letters and letters <= set(self.LETTERS) and len(letters) == len(self.modalities)
        require(known, f"modalities must be different letters of {self.LETTERS!r}, not {self.modalities!r}")
        require(1 <= self.size <= self.MOST_SIZE, f"size must be from 1 to {self.MOST_SIZE}, not {self.size}")
        require(1 <= self.azimuths <= MOST_AZIMUTHS, f"azimuths must be from 1 to {MOST_AZIMUTHS}, not {self.azimuths}")
        require(self.drawn is None or 1 <= self.drawn <= self.azimuths, f"drawn must be from 1 to {self.azimuths}")
        require(self.points >= 1, f"points must be at least 1, not {self.points}")
        require_units(self.units)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        sides, count = (self.size,) * self.AXES, self.drawn or self.azimuths
        return {MODALITIES[letter]: (count, 3 if letter == "n" else 1, *sides) for letter in self.modalities}

    @property
    def most_points(self) -> int:
        return self.points

    @property
    def metric_units(self) -> str | None:
        return self.units

    def in_units(self, units: str) -> Self:
        return self.replace(units=units) if "h" in self.modalities else self

    def for_testing(self) -> Self:
        return self.replace(drawn=None)

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        chosen = subsample(points, self.points, rng)
        low, high = bounds(chosen)
        longest = (high - low).max() or 1.0
        centred = transform(chosen, np.eye(3) / longest, (low + high) / 2).astype(np.float32, copy=False)
        scale = longest * METRES[self.units] if self.units else 1
        heights = np.log1p((centred[:, 2] - centred[:, 2].min()) * np.float32(scale))
        steps = rng.choice(self.azimuths, self.drawn, replace=False) if self.drawn else np.arange(self.azimuths)
        arrays = self.draw(Sample(centred, estimate_surface(centred), heights), np.radians(steps * 360 / self.azimuths))
        return tuple(arrays[letter] for letter in self.modalities)

    def encode_cloud(self, cloud: Cloud, rng: np.random.Generator) -> tuple[Tensor, ...]:
        return (self.in_units(cloud.units) if self.units and cloud.units else self).encode(cloud.points, rng)

    def draw(self, sample: Sample, azimuths: NDArray[np.float64]) -> dict[str, Tensor]:
        """At least the wanted modalities, by letter. The azimuths are in radians."""
        raise NotImplementedError

    def steps(self) -> list[str]:
        measure = f"in metres (the clouds were in {self.units})" if self.units else "over the box's longest side"
        return [
            f"Draw {self.points} points without repeats, or take all if there are fewer. Call their number n.",
            f"A point's height is ln(1 + h), where h is its distance above the lowest point, {measure}.",
            "Move the middle of the bounding box to the origin, and scale its longest side to 1.",
            f"From the box's least corner, cut space into cubes of side 1 / min(ceil(sqrt(n) / {POINTS_ACROSS_CELL}), "
            f"{MOST_CELLS}). A point's normal is the direction in which the points of its own and the 26 adjoining "
            "cubes vary least. spacing is that side times sqrt(filled cubes / n).",
            f"Each array has an entry for each azimuth 360° k / {self.azimuths}, from k = 0.",
        ]
