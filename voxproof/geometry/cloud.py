"""Clouds and meshes, with what is known about them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.precision import turned
from voxproof.geometry.units import require_units
from voxproof.geometry.up import Up, as_direction, quaternion_matrix, turn_to_z
from voxproof.settings import require

type Points = NDArray[np.floating]
"""(N, 3), C-contiguous, finite, N >= 1. float32, or float64 where float32 would lose detail."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What a file or a user says about an object. Each part is None where it is not known.

    Args:
        units: "m", "cm", "mm", "in" or "ft".
        up: The direction against gravity in the points' own coordinates: an axis such as "-y", or three numbers.
            Where it is not known, z is taken to be up.
        floor: The floor's height along `up`, in the points' units.

    Example:
        `Hints(units="mm", up="-y")`
    """

    units: str | None = None
    up: Up | None = None
    floor: float | None = None

    def __post_init__(self) -> None:
        require_units(self.units)
        require(self.floor is None or math.isfinite(self.floor), f"the floor must be a number, not {self.floor}")
        if self.up is not None:
            object.__setattr__(self, "up", as_direction(self.up))

    @property
    def known(self) -> dict[str, Any]:
        """The parts that are known, by name."""
        return {name: value for name in ("units", "up", "floor") if (value := getattr(self, name)) is not None}

    def given(self, hints: Hints) -> Self:
        """A copy in which whatever `hints` knows replaces what this knew."""
        return replace(self, **known) if (known := hints.known) else self

    def without(self, *parts: str) -> Self:
        """A copy that does not know these parts."""
        unknown: dict[str, Any] = dict.fromkeys(parts)
        return replace(self, **unknown) if parts else self


@dataclass(frozen=True, eq=False)
class Cloud(Hints):
    """An object's points, with its `units`, `up` and `floor` where they are known (see `Hints`).

    Args:
        points: (N, 3).
        dropped: How many rows of the file were no points: not finite, or a sensor's invalid pixels.
        viewpoint: The sensor's pose as a PCD file gives it, x y z qw qx qy qz. It takes the points to a world with z
            up, and so says where up is unless `up` does.

    Example:
        `Cloud(points, units="m", up=(0, -0.9, -0.4), floor=-1.2).upright().points`
    """

    points: Points
    dropped: int = 0
    viewpoint: tuple[float, ...] | None = None

    __eq__, __hash__ = object.__eq__, object.__hash__

    def upright(self) -> Cloud:
        """The cloud turned about the origin so that z is up. The floor's height stays as it is."""
        if self.up is not None:
            turn, viewpoint = turn_to_z(self.up), None
        elif self.viewpoint is not None:
            turn, viewpoint = quaternion_matrix(self.viewpoint[3:]), (*self.viewpoint[:3], 1.0, 0.0, 0.0, 0.0)
        else:
            return self
        return replace(self, points=turned(self.points, turn), up=None, viewpoint=viewpoint)


@dataclass(frozen=True, eq=False)
class Mesh(Hints):
    """Triangles, with their `units` and `up` where the file states them (see `Hints`).

    Args:
        vertices: float64 (V, 3). Some may be unused.
        faces: int32 (F, 3), F >= 1.

    Example:
        `voxproof.read("chair.glb").upright().vertices`
    """

    vertices: NDArray[np.float64]
    faces: NDArray[np.int32]

    __eq__, __hash__ = object.__eq__, object.__hash__

    def upright(self) -> Mesh:
        """The mesh turned about the origin so that z is up."""
        return self if self.up is None else replace(self, vertices=self.vertices @ turn_to_z(self.up).T, up=None)
