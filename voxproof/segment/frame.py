"""One frame of a sensor: a depth image or a cloud, in metres."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Hints
from voxproof.geometry.units import METRES
from voxproof.geometry.up import Up, quaternion_matrix
from voxproof.jit import kernel
from voxproof.segment.camera import DepthCamera
from voxproof.segment.pixels import focal_of_image, in_front, recover_pixels
from voxproof.settings import require

MAX_FRAME_POINTS = 50_000_000
# Metres. A median depth or a scene's size outside these means that the units are wrong.
_NEAREST, _FARTHEST, _WIDEST = 0.05, 30.0, 150.0


@dataclass(frozen=True, eq=False)
class Frame:
    """What a sensor measured at one moment. Make one with `from_depth`, `from_cloud` or `read_frames`.

    Args:
        points: float32 in metres: an image (H, W, 3) with NaN where nothing was measured, or loose points (N, 3).
        shape: The shape of this frame's masks: (H, W), or (N,) for an unorganised cloud.
        focal: The image's focal length in pixels, or None for loose points.
        places: For each element of a mask, its index in the flattened `points`, or -1. None where they are the same.
        up: Roughly where up is, if that is known.
        units: The units of the source, in which results are given.
        origin: What was subtracted from the source's points, in metres, so that float32 keeps their detail.
        file: The file or bag that it was read from.
        index: Its place among the messages of a bag's topic, from 0.
        time: The stamp of that message, in seconds.

    Example:
        `Frame.from_depth(depth, DepthCamera(525, 525, 319.5, 239.5))`
    """

    points: NDArray[np.float32]
    shape: tuple[int, ...]
    focal: float | None = None
    places: NDArray[np.intp] | None = None
    up: Up | None = None
    units: str = "m"
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    file: Path | None = None
    index: int | None = None
    time: float | None = None

    @property
    def name(self) -> str:
        """What messages call the frame."""
        return f"{self.file or 'frame'}{'' if self.index is None else f', frame {self.index}'}"

    @property
    def stem(self) -> str:
        """How the names of the files that are saved for it begin."""
        stem = Path(self.file or "frame").absolute().stem
        return stem if self.index is None else f"{stem}-{self.index:06}"

    @classmethod
    def from_depth(cls, depth: Any, camera: DepthCamera, *, up: Up | None = None, units: str | None = None) -> Self:
        """A frame in the camera's coordinates, in metres.

        Args:
            depth: (H, W), along the optical axis. 0, NaN, infinity and the type's largest value mean no measurement.
            camera: Its calibration.
            up: Roughly where up is. It replaces the camera's.
            units: The units of `depth`, for a camera that has no `depth_scale`.
        """
        depth, hints = np.asarray(depth), Hints(units=units, up=camera.up if up is None else up)
        depth = depth[..., 0] if depth.ndim == 3 and depth.shape[2] == 1 else depth
        require(depth.ndim == 2 and depth.size, f"a depth image must have shape (H, W), not {depth.shape}")
        require(depth.dtype.kind in "fiu", f"a depth image must hold numbers, not {depth.dtype}")
        require(depth.itemsize > 1, "the image has 8 bits, so it is a picture of depth; save the sensor's 16 bits")
        limits.check_limit(depth.size, MAX_FRAME_POINTS, "pixels")
        whole = depth.dtype.kind != "f"
        scale = camera.depth_scale or METRES[units or ("mm" if whole else "m")]
        points = np.empty((*depth.shape, 3), np.float32)
        invalid = float(np.iinfo(depth.dtype).max) if whole else np.inf
        _back_project(np.ascontiguousarray(depth, np.float32), camera.rays(*depth.shape), scale, invalid, points)
        median = float(np.median(_some_valid(points, "the depth image holds no measurement")[:, 2]))
        require(
            _NEAREST <= median <= _FARTHEST,
            f"the median depth would be {median:.3g} m, so the depth scale of {scale:g} is wrong: "
            'set "depth_scale" in the camera to the metres in one unit, such as 0.001 for millimetres',
        )
        return cls(points, depth.shape, (camera.fx + camera.fy) / 2, up=hints.up)

    @classmethod
    def from_cloud(cls, cloud: Any, *, up: Up | None = None, units: str | None = None) -> Self:
        """A frame in the cloud's own coordinates and units.

        Args:
            cloud: A `Cloud`, or an array (N, 3) or (H, W, 3). Points that are not finite, or all zero, are skipped.
            up: Roughly where up is. It replaces the cloud's.
            units: They replace the cloud's. The default is metres.
        """
        hints = Hints(units=units, up=up)
        if isinstance(cloud, Cloud):
            hints, cloud = _hints_of(cloud).given(hints), cloud.points
        array = np.asarray(cloud.to_array() if hasattr(cloud, "to_array") else cloud)
        if array.ndim == 2 and array.shape[1] > 16:
            raise VoxproofError(f"an array of shape {array.shape} is no cloud; a depth image needs its camera")
        require(array.dtype.kind in "fiu", f"points must be real numbers, not {array.dtype}")
        require(
            array.ndim in (2, 3) and array.shape[-1] == 3 and array.size,
            f"a cloud must have shape (N, 3) or (H, W, 3), not {array.shape}",
        )
        limits.check_limit(array.size // 3, MAX_FRAME_POINTS, "points in a frame")
        shape, units = array.shape[:-1], hints.units or "m"
        scaled = np.multiply(array, METRES[units], dtype=np.result_type(array, np.float32), order="C")
        _blank_invalid(scaled.reshape(-1, 3))
        some = _some_valid(scaled, "the cloud holds no measurement")
        low, high = np.quantile(some, (0.05, 0.95), axis=0)
        size, ahead = float((high - low).max()), in_front(some)
        require(
            _NEAREST <= size <= (_FARTHEST if ahead else _WIDEST),
            f"the scene would be {size:.3g} m across: say with --units what its units are ({', '.join(METRES)})",
        )
        known: dict[str, Any] = {"up": hints.up, "units": units}
        if ahead and array.ndim == 3 and (focal := focal_of_image(scaled)):
            return cls(scaled.astype(np.float32, copy=False), shape, focal, **known)
        valid = np.flatnonzero(~np.isnan(scaled[..., 2]))
        origin = np.round(low) if np.abs(low).max() > 1000 else np.zeros(3)
        points = (scaled.reshape(-1, 3)[valid] - origin).astype(np.float32)
        places = np.full(array.size // 3, -1)
        if ahead and not origin.any() and (found := recover_pixels(points)):
            places[valid], image_shape, focal = found
            image = np.full((*image_shape, 3), np.nan, np.float32)
            image.reshape(-1, 3)[places[valid]] = points
            return cls(image, shape, focal, places, **known)
        places[valid] = np.arange(len(valid))
        return cls(points, shape, None, places, origin=tuple(origin.tolist()), **known)

    def to_mask(self, numbers: NDArray[np.int32]) -> NDArray[np.int32]:
        """A number for each of the flattened `points`, laid out as the source is."""
        return (numbers if self.places is None else np.append(numbers, np.int32(0))[self.places]).reshape(self.shape)

    def from_mask(self, mask: Any) -> NDArray[np.int32]:
        """The reverse of `to_mask`. Whatever was not measured gets 0."""
        mask = np.asarray(mask)
        require(mask.shape == self.shape, f"the mask has {_size(mask.shape)}, but the frame has {_size(self.shape)}")
        whole = mask.dtype.kind in "biu" or (mask.dtype.kind == "f" and (mask == np.round(mask)).all())
        require(whole and mask.min() >= 0 and mask.max() < 1 << 16, "a mask must hold whole numbers from 0 to 65,535")
        numbers = mask.astype(np.int32).ravel()
        if self.places is not None:
            placed = np.zeros(self.points.size // 3 + 1, np.int32)
            placed[self.places] = numbers
            numbers = placed[:-1]
        numbers[np.isnan(self.points[..., 2]).ravel()] = 0
        return numbers


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[0]:,} points" if len(shape) == 1 else " × ".join(map(str, (*shape[1::-1], *shape[2:]))) + " pixels"


def _hints_of(cloud: Cloud) -> Hints:
    up, pose = cloud.up, cloud.viewpoint
    if pose is not None and not any(pose[5:]) and not pose[3]:
        up = None  # PCL's camera drivers always write this half turn about x, wherever the camera points.
    elif pose is not None and up is None and any(pose[4:]):
        up = quaternion_matrix(pose[3:])[2]
    return Hints(units=cloud.units, up=up)


def _some_valid(points: NDArray[np.floating], otherwise: str) -> NDArray[np.floating]:
    """A few thousand of the measured points."""
    rows = points.reshape(-1, 3)
    for some in (rows[:: len(rows) // 2000 | 1], rows):
        if len(valid := some[~np.isnan(some[:, 2])]) >= 50:
            break
    require(len(valid), otherwise)
    return valid


@kernel
def _back_project(depth: np.ndarray, rays: np.ndarray, scale: float, invalid: float, points: np.ndarray) -> None:
    depths, directions, out = depth.reshape(-1), rays.reshape(-1), points.reshape(-1)
    for pixel in range(len(depths)):
        z = depths[pixel] * np.float32(scale) if 0 < depths[pixel] < invalid else np.float32(np.nan)
        for axis in range(3):
            out[3 * pixel + axis] = z * directions[3 * pixel + axis]


@kernel
def _blank_invalid(points: np.ndarray) -> None:
    for row in range(len(points)):
        if not 0 < abs(points[row, 0]) + abs(points[row, 1]) + abs(points[row, 2]) < np.inf:
            points[row, 0] = points[row, 1] = points[row, 2] = np.nan
