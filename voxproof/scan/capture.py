"""One object as a depth camera and a segmenter hand it over: cut by the frame, partly hidden, and with ragged edges."""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import transform
from voxproof.jit import fast_kernel
from voxproof.settings import Settings, require

type Image = NDArray[np.float32]
"""Depths in metres, and 1e30 where the object is not."""

# The object is drawn on about this many pixels across, however near it is. No net's grid can tell more.
_ACROSS = 56
_MOST_POINTS = 2048
# A surface may recede this many pixel widths from one pixel to the next, and still count as one surface.
_STEEPEST = 5.0
_WAVE_PIXELS = 7


class SimulatedCamera(Settings, frozen=True):
    """The sensor that `train parts` and the room views simulate. The defaults are the first Kinect's.

    Args:
        width: The image's width in pixels.
        height: Its height.
        field_of_view: From left to right, in degrees.
        near: The least distance of a part, in metres.
        far: The greatest.
        noise: The deviation of a depth at 1 m, in millimetres. It grows with the square of the depth.

    Example:
        `SimulatedCamera(width=1280, height=720, field_of_view=87, near=0.3, far=0.8, noise=2)`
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
        require(
            0 < self.near <= self.far < math.inf, "the sensor's range must be NEAR,FAR in metres, with NEAR above 0"
        )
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
        place = np.uint32((seen[1, i] - corner[1]) / pixel), np.uint32((seen[0, i] - corner[0]) / pixel)
        nearest[place] = min(nearest[place], seen[2, i])
    image = nearest.copy()
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            across = max(nearest[row, column - 1], nearest[row, column + 1])
            between = min(across, max(nearest[row - 1, column], nearest[row + 1, column]))
            if nearest[row, column] > between * (1 + _STEEPEST * pixel):
                image[row, column] = between
    return image


@fast_kernel
def _blurred(image: Image, pixel: float, reach: float, waves: np.ndarray, smear: float) -> Image:
    """What the sensor's window makes of the depths. It joins surfaces that are up to `reach` apart.

    `waves` are the errors that neighbouring pixels share, at the knots of a coarse lattice, as shares of the depth.
    """
    blurred = image.copy()
    for row in range(1, image.shape[0] - 1):
        for column in range(1, image.shape[1] - 1):
            own = image[row, column]
            if own > 1e29:
                continue
            total, weights, outside = 0.0, 0, 0
            for r in range(-1, 2):
                for c in range(-1, 2):
                    depth, weight = image[row + r, column + c], (2 - abs(r)) * (2 - abs(c))
                    outside += weight * (depth > 1e29)
                    if abs(depth - own) <= own * _STEEPEST * pixel + reach:
                        total, weights = total + weight * depth, weights + weight
            down, across = row / _WAVE_PIXELS, column / _WAVE_PIXELS
            y, x, below, right = int(down), int(across), down % 1, across % 1
            upper = waves[y, x] + (waves[y, x + 1] - waves[y, x]) * right
            lower = waves[y + 1, x] + (waves[y + 1, x + 1] - waves[y + 1, x]) * right
            wave = upper + (lower - upper) * below
            # At the object's outline, a pixel is a mixture of it and whatever is behind it.
            blurred[row, column] = total / weights + own * wave + smear * outside / 16
    return blurred


@fast_kernel
def _sampled(image: Image, pixels: np.ndarray, draws: np.ndarray, corner: np.ndarray, effects: np.ndarray) -> Points:
    """Points at random places within `pixels`, as the camera's own finer pixels would give them.

    Args:
        draws: (4, M). Three rows from 0 to 1, and one of standard normals.
        effects: The pixel's size, the reach of `_blurred`, the noise at 1 m, and the depth's step.
    """
    pixel, reach, noise, step = effects[0], effects[1], effects[2], effects[3]
    points = np.empty((draws.shape[1], 3), np.float32)
    for i in range(len(points)):
        row, column = divmod(pixels[int(draws[0, i] * len(pixels))], image.shape[1])
        down, right, own = draws[1, i] - 0.5, draws[2, i] - 0.5, image[row, column]
        rise, run = (
            image[row + (1 if down > 0 else -1), column] - own,
            image[row, column + (1 if right > 0 else -1)] - own,
        )
        limit = 2 * own * _STEEPEST * pixel + reach
        z = own + (rise * abs(down) if abs(rise) < limit else 0) + (run * abs(right) if abs(run) < limit else 0)
        z += noise * own * own * draws[3, i]
        z = round(z / step) * step if step else z
        points[i, 0], points[i, 1] = (
            (corner[0] + (column + 0.5 + right) * pixel) * z,
            (corner[1] + (row + 0.5 + down) * pixel) * z,
        )
        points[i, 2] = z
    return points


def _unhidden(shape: tuple[int, ...], clutter: float, rng: np.random.Generator) -> np.ndarray:
    """The pixels that nothing stands in front of: other things rise from below, and small ones rest on the object."""
    kept = np.ones(shape, bool)
    for _ in range(rng.poisson(2 * clutter)):
        middle, width, top = rng.uniform((-0.1, 0.1, 0.15), (1.1, 0.7, 0.9)) * (shape[1], shape[1], shape[0])
        kept[int(top) :, max(int(middle - width / 2), 0) : max(int(middle + width / 2), 0)] = False
    for _ in range(rng.poisson(2.5 * clutter)):
        row, column, height, width = (rng.uniform((-0.2, 0, 0.1, 0.05), (0.4, 1, 0.4, 0.3)) * (2 * shape)).astype(int)
        kept[max(row, 0) : max(row + height, 0), column : column + width] = False
    if rng.random() < 0.4 * clutter:
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        kept &= rows - shape[0] * rng.uniform(0.3, 0.9) < rng.normal(0, 0.6) * (columns - shape[1] / 2)
    return kept


def _laden(image: Image, corner: np.ndarray, pixel: float, up: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The level pixels beyond some depth, which is what things that stand on a top hide of it."""
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    heights = image * ((corner[0] + columns * pixel) * up[0] + (corner[1] + rows * pixel) * up[1] + up[2])
    level = np.zeros(image.shape, bool)
    level[:-2] = np.abs(heights[2:] - heights[:-2]) < 0.3 * np.abs(image[2:] - image[:-2])
    if not level.any():
        return level
    limits = np.repeat(rng.choice(image[level], image.shape[1] // 10 + 1), 10)[: image.shape[1]]
    return level & (image > limits)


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
    camera: SimulatedCamera,
    clutter: float,
    rng: np.random.Generator,
    shown: float = 1,
) -> tuple[Points, float]:
    """What a camera measures of a whole object.

    Args:
        points: (N, 3), in metres, about `spacing` apart.
        axes: The camera's axes as rows: right, down and ahead.
        eye: The camera's position.
        clutter: From 0, for an object that stands alone, to 1, for a room in use.
        shown: The share of the object's image, from the top down, that shows above something wide in front of it.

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
    kept[math.ceil(shown * rows) :] = False
    if rng.random() < 0.6 * clutter:
        kept &= ~_laden(image, corner, pixel, axes[:, 2], rng)
    if not kept.any():
        return np.empty((0, 3), np.float32), 0
    pixels = np.flatnonzero(_one_piece(kept, rng) if rng.random() < 0.8 * clutter else kept)
    filled, noise = len(pixels) * (pixel * camera.focal) ** 2, camera.noise / 1000
    # Sensors and scenes differ, so each effect has a strength of its own, from 0 up.
    jitter, rough, coarse, joined, smeared = rng.random(5) * (1, 4, 3, 0.1 * clutter, 0.06 * clutter)
    waves = rng.standard_normal((rows // _WAVE_PIXELS + 2, columns // _WAVE_PIXELS + 2)) * (noise * rough)
    extent = low[2] * min(1, 2.5 * sides.max())  # So that a small part is not blurred away.
    image = _blurred(image, pixel, joined * extent, waves, smeared * extent)
    draws = rng.random((4, min(math.ceil(filled), _MOST_POINTS)))
    rng.standard_normal(out=draws[3])
    effects = np.array([pixel, joined * extent, noise * (0.3 + jitter), noise * coarse * low[2] ** 2])
    return transform(_sampled(image, pixels, draws, corner, effects), axes.T, np.zeros(3), eye), filled
