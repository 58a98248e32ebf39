"""One object as a depth camera and a segmenter hand it over: cut by the frame, partly hidden, and with ragged edges."""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.jit import fast_kernel
from voxproof.settings import Settings, require

type Image = NDArray[np.float32]
"""Depths in metres, and 1e30 where the object is not."""

# The object is drawn on about this many pixels across, however near it is. No net's grid can tell more.
_ACROSS = 64
# A surface may recede this many pixel widths from one pixel to the next, and still count as one surface.
_STEEPEST = 5.0


class DepthCamera(Settings, frozen=True):
    """The sensor that `train parts` and the room views simulate. The defaults are the first Kinect's.

    Args:
        width: The image's width in pixels.
        height: Its height.
        field_of_view: From left to right, in degrees.
        near: The least distance of a part, in metres.
        far: The greatest.
        noise: The deviation of a depth at 1 m, in millimetres. It grows with the square of the depth.

    Example:
        `DepthCamera(width=1280, height=720, field_of_view=87, near=0.3, far=0.8, noise=2)`
    """

    width: int = 640
    height: int = 480
    field_of_view: float = 58
    near: float = 0.5
    far: float = 1.5
    noise: float = 1.5

    def __post_init__(self) -> None:
        require(min(self.width, self.height) >= 16, "the sensor needs at least 16 pixels each way")
        require(0 < self.field_of_view < 180, "the sensor's field of view must be between 0 and 180 degrees")
        require(0 < self.near <= self.far < math.inf, "the sensor's range must be NEAR,FAR in metres, with NEAR above 0")
        require(0 <= self.noise < math.inf, "the sensor's noise must be at least 0")

    @property
    def focal(self) -> float:
        return self.width / 2 / math.tan(math.radians(self.field_of_view) / 2)


@fast_kernel
def _project(points: Points, axes: np.ndarray, eye: np.ndarray, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(3, M): x / z, y / z and z of the points in the frame, whose half sides are given. Also their bounds."""
    seen, count = np.empty((3, len(points)), np.float32), 0
    low, high = np.full(3, 1e30), np.full(3, -1e30)
    for i in range(len(points)):
        x, y, z = points[i, 0] - eye[0], points[i, 1] - eye[1], points[i, 2] - eye[2]
        depth = max(axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z, 1e-6)
        u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) / depth
        v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) / depth
        seen[0, count], seen[1, count], seen[2, count] = u, v, depth
        count += (abs(u) < frame[0]) & (abs(v) < frame[1])
    for axis in range(3):
        least, most = np.float32(1e30), np.float32(-1e30)
        for i in range(count):
            least, most = min(least, seen[axis, i]), max(most, seen[axis, i])
        low[axis], high[axis] = least, most
    return seen[:, :count], np.stack((low, high))


@fast_kernel
def _front(seen: np.ndarray, corner: np.ndarray, pixel: float, rows: int, columns: int) -> Image:
    """The nearest depth in each pixel. A pixel that shows the far side through a gap takes its neighbours' depth."""
    nearest = np.full((rows, columns), np.float32(1e30))
    for i in range(seen.shape[1]):
        row, column = np.uint32((seen[1, i] - corner[1]) / pixel), np.uint32((seen[0, i] - corner[0]) / pixel)
        nearest[row, column] = min(nearest[row, column], seen[2, i])
    image = nearest.copy()
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            across = max(nearest[row, column - 1], nearest[row, column + 1])
            between = min(across, max(nearest[row - 1, column], nearest[row + 1, column]))
            if nearest[row, column] > between * (1 + _STEEPEST * pixel):
                image[row, column] = between
    return image


@fast_kernel
def _measure(
    image: Image, kept: np.ndarray, normals: np.ndarray, corner: np.ndarray, pixel: float, effects: np.ndarray
) -> Points:
    """The kept pixels as points. `effects` are the noise at 1 m, the depth's step, and the blur across edges."""
    noise, step, smear = effects[0], effects[1], effects[2]
    points, count = np.empty((kept.sum(), 3), np.float32), 0
    for row in range(1, image.shape[0] - 1):
        for column in range(1, image.shape[1] - 1):
            if not kept[row, column]:
                continue
            own, total, near, outside = image[row, column], 0.0, 0, 0
            for r in range(row - 1, row + 2):
                for c in range(column - 1, column + 2):
                    depth = image[r, c]
                    outside += depth > 1e29
                    if abs(depth - own) <= own * _STEEPEST * pixel + smear:
                        total, near = total + depth, near + 1
            z = total / near + noise * own * own * normals[count]
            # At the object's outline, a pixel is a mixture of it and whatever is behind it.
            z += smear * max(normals[-1 - count], 0) ** 2 * outside / 6
            z = round(z / step) * step if step else z
            points[count, 0] = (corner[0] + (column + 0.5) * pixel) * z
            points[count, 1], points[count, 2] = (corner[1] + (row + 0.5) * pixel) * z, z
            count += 1
    return points[:count]


def _unhidden(shape: tuple[int, ...], clutter: float, rng: np.random.Generator) -> np.ndarray:
    """The pixels that nothing stands in front of: other things rise from below, and small ones rest on the object."""
    kept = np.ones(shape, bool)
    for _ in range(rng.poisson(1.2 * clutter)):
        middle, width, top = rng.uniform((-0.1, 0.1, 0.15), (1.1, 0.7, 0.9)) * (shape[1], shape[1], shape[0])
        kept[int(top) :, max(int(middle - width / 2), 0) : max(int(middle + width / 2), 0)] = False
    for _ in range(rng.poisson(1.5 * clutter)):
        row, column, height, width = (rng.uniform((-0.2, 0, 0.1, 0.05), (0.4, 1, 0.4, 0.3)) * (2 * shape)).astype(int)
        kept[max(row, 0) : max(row + height, 0), column : column + width] = False
    if rng.random() < 0.25 * clutter:
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        kept &= rows - shape[0] * rng.uniform(0.3, 0.9) < rng.normal(0, 0.6) * (columns - shape[1] / 2)
    return kept


def _one_piece(kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One connected region, as a segmenter gives. A larger one is likelier."""
    from scipy import ndimage

    regions = ndimage.label(kept, np.ones((3, 3)))[0]
    weights = np.bincount(regions[kept]).astype(float) ** 2
    return regions == np.searchsorted(weights.cumsum(), rng.random() * weights.sum(), "right")


def capture(
    points: Points,
    spacing: float,
    axes: NDArray[np.float64],
    eye: NDArray[np.float64],
    camera: DepthCamera,
    clutter: float,
    rng: np.random.Generator,
) -> tuple[Points, float]:
    """What a camera measures of a whole object.

    Args:
        points: (N, 3), in metres, about `spacing` apart.
        axes: The camera's axes as rows: right, down and ahead.
        eye: The camera's position.
        clutter: From 0, for an object that stands alone, to 1, for a room in use.

    Returns:
        The points (M, 3) in the frame of `points`, perhaps none, and the number of the camera's pixels that they fill.
    """
    frame = np.array([camera.width, camera.height]) / 2 / camera.focal
    seen, (low, high) = _project(points, axes, eye, frame)
    if not seen.size:
        return np.empty((0, 3), np.float32), 0
    sides = (high - low)[:2]
    pixel = max(math.sqrt(sides.prod()) / _ACROSS, sides.max() / 4 / _ACROSS, 1 / camera.focal)
    pixel = max(pixel, 2.4 * spacing / (low[2] + high[2]))
    corner, (columns, rows) = low - 1.5 * pixel, (sides / pixel).astype(int) + 4
    image = _front(seen, corner, pixel, rows, columns)
    kept = (image < 1e29) & _unhidden(image.shape, clutter, rng)
    if kept.any() and rng.random() < 0.8 * clutter:
        kept = _one_piece(kept, rng)
    noise, step = camera.noise / 1000 * rng.uniform(0.3, 1.3), camera.noise / 500 * low[2] ** 2 * rng.uniform(0, 1.5)
    effects = np.array([noise, step, 0.06 * clutter * low[2] * rng.random() ** 2])
    view = _measure(image, kept, rng.standard_normal(int(kept.sum())), corner, pixel, effects)
    return (view @ axes + eye).astype(np.float32), len(view) * (pixel * camera.focal) ** 2
