"""One depth view of a cloud, as a structured-light sensor like the first Kinect would give it."""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.bounds import longest_side
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import transform
from voxproof.geometry.voxel_filter import voxel_filter
from voxproof.jit import kernel
from voxproof.scan.cameras import Camera
from voxproof.scan.raycast import unproject
from voxproof.settings import Settings, require

type Image = NDArray[np.float64]
# A surface may recede this many pixel widths from one pixel to the next (76°) and still count as one surface.
_STEEPEST = 4.0
_WIDEST_SPLAT = 6


class Sensor(Settings, frozen=True):
    """Lengths are metres. The image is a quarter of the sensor's own resolution, which a 32³ grid cannot tell.

    `focal`, `disparity_noise` and `disparity_step` are in the sensor's own pixels, and `window` in the image's:
    3 of those cover its 9 × 9 correlation window. 0, or a window of 1, turns an effect off.
    """

    resolution: int = 128
    field_of_view: float = 48
    focal: float = 575
    baseline: float = 0.075
    disparity_noise: float = 0.08
    disparity_step: float = 1 / 8
    window: int = 3
    shadow: bool = True

    def __post_init__(self) -> None:
        require(8 <= self.resolution <= 2048, "the sensor's resolution must be from 8 to 2048")
        require(0 < self.field_of_view < 180, "the sensor's field of view must be between 0 and 180 degrees")
        require(self.focal > 0 and self.baseline > 0, "the sensor's focal length and baseline must be positive")
        require(self.window >= 1 and self.window % 2, "the sensor's window must be odd")


@kernel
def _nearest_depths(points: Points, eye_x: float, focal: float, resolution: int, splat: int) -> tuple[Image, Image]:
    """The least depth in each pixel, and in the pixels within `splat` of it, which closes a sparse cloud's gaps."""
    own = np.full((resolution, resolution), np.inf)
    for i in range(len(points)):
        z = points[i, 2]
        column, row = (points[i, 0] - eye_x) * focal / z + resolution / 2, points[i, 1] * focal / z + resolution / 2
        if z > 0 and 0 <= row < resolution and 0 <= column < resolution:
            own[int(row), int(column)] = min(own[int(row), int(column)], z)
    front = own.copy()
    for row in range(resolution if splat else 0):
        for column in range(resolution):
            if own[row, column] < np.inf:
                for r in range(max(row - splat, 0), min(row + splat + 1, resolution)):
                    for c in range(max(column - splat, 0), min(column + splat + 1, resolution)):
                        front[r, c] = min(front[r, c], own[row, column])
    return own, front


@kernel
def _seen(points: Points, projector_x: float, focal: float, resolution: int, splat: int) -> Image:
    """1 / depth of the pixels that the camera sees and the projector lights, and 0 elsewhere."""
    own, front = _nearest_depths(points, 0.0, focal, resolution, splat)
    lit = _nearest_depths(points, projector_x, focal, resolution, splat)[1]
    slack = 1 + _STEEPEST * (splat + 1) / focal
    image = np.zeros((resolution, resolution))
    for row in range(resolution):
        for column in range(resolution):
            z = own[row, column]
            if z < np.inf and z <= front[row, column] * slack:
                from_projector = math.floor(column + 0.5 - projector_x * focal / z)
                if not 0 <= from_projector < resolution or z <= lit[row, from_projector] * slack:
                    image[row, column] = 1 / z
    return image


@kernel
def _measured(
    image: Image, reach: int, jump: float, scale: float, noise: float, step: float, rng: np.random.Generator
) -> Image:
    """Each pixel's disparity, averaged over its own surface within the window, with noise, and rounded."""
    result = np.zeros_like(image)
    for row in range(len(image)):
        for column in range(len(image)):
            own = image[row, column]
            if own == 0:
                continue
            total, count = 0.0, 0
            for r in range(max(row - reach, 0), min(row + reach + 1, len(image))):
                for c in range(max(column - reach, 0), min(column + reach + 1, len(image))):
                    if abs(image[r, c] - own) <= jump * own:
                        total, count = total + image[r, c], count + 1
            disparity = scale * total / count + noise * rng.standard_normal()
            result[row, column] = max(round(disparity / step) * step if step else disparity, 0.0) / scale
    return result


def point_spacing(points: Points) -> float:
    """About how far apart the points are, from the area of the coarse cells that they fill."""
    cell = longest_side(points) / 16 or 1.0
    filled = len(voxel_filter(points[:: max(1, len(points) // 4096)].copy(), cell))
    return cell * math.sqrt(filled / len(points))


def depth_view(
    points: Points, eye: NDArray[np.float64], sensor: Sensor, rng: np.random.Generator, spacing: float | None = None
) -> tuple[Points, Camera]:
    """What a sensor at `eye` measures of a cloud round the origin, all in metres. The view may be empty.

    The points are in the camera's frame. `spacing` is the distance between the cloud's points, if known.
    """
    camera = Camera.facing_origin(eye, sensor.resolution, sensor.field_of_view)
    pixel = float(np.linalg.norm(eye)) / camera.focal
    splat = min(max(math.ceil((spacing or point_spacing(points)) / pixel - 0.7), 0), _WIDEST_SPLAT)
    local = transform(points, camera.rotation, eye)
    image = _seen(local, sensor.baseline if sensor.shadow else 0.0, camera.focal, sensor.resolution, splat)
    reach = sensor.window // 2
    effects = (sensor.focal * sensor.baseline, sensor.disparity_noise, sensor.disparity_step)
    image = _measured(image, reach, _STEEPEST * reach / camera.focal, *map(float, effects), rng)
    return unproject(image, camera.focal, np.eye(3), np.zeros(3)), camera
