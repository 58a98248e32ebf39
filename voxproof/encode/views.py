"""Images of a cloud from a ring of cameras: section 3.3 of the modal fusion paper."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from voxproof.encode.base import Tensor
from voxproof.encode.modal import Modal, Sample
from voxproof.jit import fast_kernel
from voxproof.scan.cameras import facing_origin

ELEVATION = 30
# In spacings. Random points leave gaps, through which the far side would show.
SPLAT = 1.25
AMBIENT, DIFFUSE, SPECULAR, SHININESS = 0.2, 0.6, 0.2, 8
_CHANNELS = {"n": slice(0, 3), "h": slice(3, 4), "d": slice(4, 5), "s": slice(5, 6), "i": slice(6, 7)}


@fast_kernel
def _nearest_points(columns: Tensor, axes: Tensor, size: int, reach: float) -> tuple[NDArray[np.int32], Tensor]:
    """For each pixel, the nearest of the points (3, N) within `reach` pixels of its centre, or -1, and its nearness."""
    count, half, margin = columns.shape[1], np.float32(size / 2), np.float32(reach)
    spans, keys = np.empty((4, count), np.int32), np.empty(count, np.int64)
    for i in range(count):
        x, y, z = columns[0, i], columns[1, i], columns[2, i]
        u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) * half + half - np.float32(0.5)
        v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) * half + half - np.float32(0.5)
        spans[0, i], spans[1, i] = max(math.ceil(u - margin), 0), min(math.floor(u + margin), size - 1)
        spans[2, i], spans[3, i] = max(math.ceil(v - margin), 0), min(math.floor(v + margin), size - 1)
        # The nearness above the point's number, so that one maximum keeps both.
        nearness = np.float32(0.5) - (axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z) * np.float32(0.5)
        keys[i] = np.int64(max(nearness, np.float32(0)) * np.float32(1 << 24)) << 32 | i
    front = np.full(size * size, -1, np.int64)
    # Every point visits as many pixels as the widest does, some of them twice: a count that varies is mispredicted.
    width = int(2 * reach) + 1
    for i in range(count):
        for down in range(width):
            start = min(spans[2, i] + down, spans[3, i]) * size
            for along in range(width):
                pixel = np.uint32(start + min(spans[0, i] + along, spans[1, i]))
                front[pixel] = max(front[pixel], keys[i])
    return front.astype(np.int32), (front >> 32).astype(np.float32) / np.float32(1 << 24)


@fast_kernel
def _shade(images: Tensor, seen: np.ndarray, nearness: Tensor, axes: Tensor, normals: Tensor, heights: Tensor) -> None:
    """Fill the `_CHANNELS` of one view."""
    for pixel, point in enumerate(seen):
        if point < 0:
            continue
        x, y, z = normals[point, 0], normals[point, 1], normals[point, 2]
        toward = -(axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z)
        sign, facing = math.copysign(1, toward), abs(toward)
        images[0, pixel] = sign * (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z)
        images[1, pixel] = -sign * (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z)
        images[2, pixel], images[3, pixel] = facing, heights[point]
        images[4, pixel], images[5, pixel] = nearness[pixel], 1
        images[6, pixel] = AMBIENT + DIFFUSE * facing + SPECULAR * max(2 * facing * facing - 1, 0) ** SHININESS


class Views(Modal, frozen=True, tag="views"):
    """Orthographic images, (azimuths, channels, size, size). The background is 0 in every modality."""

    LETTERS: ClassVar[str] = "inhds"
    AXES: ClassVar[int] = 2
    MOST_SIZE: ClassVar[int] = 512
    size: int = 48

    def draw(self, sample: Sample, azimuths: NDArray[np.float64]) -> dict[str, Tensor]:
        columns = np.ascontiguousarray(sample.points.T)
        radius = math.sqrt(np.einsum("ij,ij->j", columns, columns).max()) or 1.0
        # Any less than half a pixel, and a point could fall between pixel centres.
        reach = min(max(SPLAT * sample.surface.spacing / radius * self.size / 2, 0.51), self.size / 8 + 0.51)
        columns /= np.float32(radius)
        images = np.zeros((len(azimuths), 7, self.size**2), np.float32)
        rise = math.tan(math.radians(ELEVATION))
        for view, azimuth in zip(images, azimuths.tolist(), strict=True):
            axes = facing_origin((math.sin(azimuth), -math.cos(azimuth), rise)).astype(np.float32)
            _shade(
                view, *_nearest_points(columns, axes, self.size, reach), axes, sample.surface.normals, sample.heights
            )
        return {letter: images.reshape(-1, 7, self.size, self.size)[:, part] for letter, part in _CHANNELS.items()}

    def steps(self) -> list[str]:
        return [
            *super().steps(),
            f"The camera is orthographic and upright, {ELEVATION}° above the horizon. It starts at -y and goes "
            f"counter-clockwise. Its {self.size} pixels, from the top left, span twice the greatest distance r of a "
            "point from the origin.",
            f"A point covers the pixels whose centres are within its reach in both directions. reach is {SPLAT} "
            f"spacings, but from 0.51 to {self.size / 8 + 0.51:g} pixels. A pixel shows the nearest point covering it.",
            "normal is (right, up, toward the camera), with the last, f, made positive. depth is 1 at r in front of "
            "the origin and 0 at r behind it. silhouette is 1.",
            f"intensity is {AMBIENT} + {DIFFUSE} f + {SPECULAR} max(2 f² - 1, 0) ^ {SHININESS}: Phong's model, lit "
            "from the camera.",
        ]

    def shrunk(self) -> Self:
        return self.replace(size=16, points=512, azimuths=3, drawn=self.drawn and 2)
