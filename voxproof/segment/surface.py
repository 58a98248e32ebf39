"""A frame's surface as the later steps see it, whether it came from an image or from loose points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
"""float32 wherever a kernel takes it, so that each is compiled once."""
type Numbers = NDArray[np.int32]


@dataclass(frozen=True)
class Patches:
    """A few thousand small, flat pieces of surface, spread evenly over the frame.

    Args:
        points: Their centres, (N, 3).
        normals: Unit vectors, (N, 3), on the sensor's side.
        roughness: The RMS distance of each one's points from its plane, (N,).
        from_camera: Whether they are in a camera's coordinates, so that z is the depth and y points down the image.
    """

    points: Floats
    normals: Floats
    roughness: Floats
    from_camera: bool

    @cached_property
    def slack(self) -> Floats:
        """How far each may lie from a plane and still be part of it."""
        depth = self.points[:, 2] if self.from_camera else np.ones(len(self.points), np.float32)
        return 0.004 + 0.004 * depth * (1 + depth) + (0 if self.from_camera else self.roughness)


@dataclass(frozen=True)
class Graph:
    """Samples of the surface, a few pixels apart, and their neighbours.

    Args:
        points: (N, 3).
        normals: Unit vectors, (N, 3), or zero where too little surface is near.
        spacing: The distance between samples on a surface that faces the sensor, (N,).
        near: The indices of each sample's next neighbours, (N, K), with -1 for none.
        far: The same for a wider ring, across which a crease shows.
    """

    points: Floats
    normals: Floats
    spacing: Floats
    near: Numbers
    far: Numbers


class Sampler(Protocol):
    """`samples` (M, 3) are a thinned copy of the frame, and may hold NaN."""

    samples: Floats

    def patches(self) -> Patches: ...

    def graph(self, chosen: NDArray[np.intp]) -> Graph:
        """The graph of the samples with these indices."""

    def spread(self, numbers: Numbers, plane: Floats, clearance: Floats) -> Numbers:
        """From a number for each sample to one for each of the frame's points.

        A point gets 0 unless `plane` (a, b, c, d) puts it higher than its sample's `clearance`.
        """
