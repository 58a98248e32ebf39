"""Voxels of normals and heights, at several turns about z: section 3.3 of the modal fusion paper."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from voxproof.encode.base import Tensor
from voxproof.encode.modal import Modal, Sample
from voxproof.geometry.bounds import bounds
from voxproof.geometry.motion import rotation, transform
from voxproof.jit import fast_kernel

_CHANNELS = {"n": slice(0, 3), "h": slice(3, 4), "o": slice(4, 5)}


@fast_kernel
def _fill(cells: Tensor, points: Tensor, normals: Tensor, heights: Tensor, size: int) -> None:
    """Fill the `_CHANNELS` of one volume, (5, size³)."""
    low, high = bounds(points)
    middle, scale = (low + high) / 2, size / max((high - low).max(), 1e-30)
    filled, count = np.empty(len(points) + 1, np.uint32), 0
    for i in range(len(points)):
        place, outward = 0, 0.0
        for axis in (2, 1, 0):
            place = place * size + min(max(int((points[i, axis] - middle[axis]) * scale + size / 2), 0), size - 1)
            outward += points[i, axis] * normals[i, axis]
        cell, sign = np.uint32(place), np.float32(math.copysign(1, outward))
        filled[count] = cell
        count += cells[4, cell] == 0
        for axis in range(3):
            cells[axis, cell] += sign * normals[i, axis]
        cells[3, cell] += heights[i]
        cells[4, cell] += 1
    for cell in filled[:count]:
        length = max(math.sqrt(cells[0, cell] ** 2 + cells[1, cell] ** 2 + cells[2, cell] ** 2), 1e-6)
        for axis in range(3):
            cells[axis, cell] /= length
        cells[3, cell] /= cells[4, cell]
        cells[4, cell] = 1


class Volume(Modal, frozen=True, tag="volume"):
    """Cubic cells, (azimuths, channels, z, y, x). An empty cell is 0 in every modality."""

    LETTERS: ClassVar[str] = "nho"
    AXES: ClassVar[int] = 3
    MOST_SIZE: ClassVar[int] = 64

    def draw(self, sample: Sample, azimuths: NDArray[np.float64]) -> dict[str, Tensor]:
        volumes, origin = np.zeros((len(azimuths), 5, *(self.size,) * 3), np.float32), np.zeros(3)
        for volume, azimuth in zip(volumes, azimuths.tolist(), strict=True):
            turn = rotation(2, math.degrees(azimuth))
            points, normals = transform(sample.points, turn, origin), transform(sample.surface.normals, turn, origin)
            _fill(volume.reshape(5, -1), points, normals, sample.heights, self.size)
        return {letter: volumes[:, part] for letter, part in _CHANNELS.items()}

    def steps(self) -> list[str]:
        return [
            *super().steps(),
            "Point each normal away from the origin. Turn points and normals counter-clockwise about z by the azimuth.",
            f"Cut the cube with the turned box's middle and longest side into {self.size}³ cells, indexed [z, y, x].",
            "In a cell with points, normal is the unit vector (x, y, z) along their normals' sum, height is the mean "
            "of theirs, and occupancy is 1. Other cells are 0.",
        ]

    def shrunk(self) -> Self:
        return self.replace(size=12, points=512, azimuths=2)
