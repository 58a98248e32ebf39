"""A depth camera's calibration, and the files that hold one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.up import Up, as_direction
from voxproof.settings import require

_LENS_MODELS = ("", "plumb_bob", "rational_polynomial")


@dataclass(frozen=True)
class DepthCamera:
    """A pinhole camera with x to the right, y down and z forward.

    Args:
        fx, fy, cx, cy: The focal lengths and the principal point, in pixels.
        depth_scale: Metres in one unit of depth. By default, whole numbers are millimetres and floats are metres.
        up: Roughly where up is in the camera's frame, if that is known.
        size: The (width, height) that the calibration is for, if that is known.
        distortion: OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or the first few, for images that are not rectified.

    Example:
        `DepthCamera(525, 525, 319.5, 239.5, depth_scale=0.001)`
    """

    fx: float
    fy: float
    cx: float
    cy: float
    depth_scale: float | None = None
    up: Up | None = None
    size: tuple[int, int] | None = None
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        numbers = (self.fx, self.fy, self.cx, self.cy, *self.distortion)
        require(all(map(math.isfinite, numbers)), "the camera's numbers must be finite")
        require(min(self.fx, self.fy) > 0, f"fx and fy must be positive, not {self.fx:g} and {self.fy:g}")
        scale = self.depth_scale
        require(scale is None or 0 < scale < math.inf, f"depth_scale must be positive, not {scale}")
        require(len(self.distortion) <= 8, "the lens distortion may have at most 8 coefficients")
        object.__setattr__(self, "distortion", tuple(self.distortion) if any(self.distortion) else ())
        object.__setattr__(self, "up", None if self.up is None else as_direction(self.up))

    def rays(self, height: int, width: int) -> NDArray[np.float32]:
        """The point that each pixel sees at a depth of 1: (height, width, 3), read-only."""
        if self.size is not None:
            wanted = f"{self.size[0]} × {self.size[1]}"
            require(
                tuple(self.size) == (width, height), f"the image is {width} × {height}, but the camera is for {wanted}"
            )
        # A depth camera's principal point is never far from the middle.
        require(
            (0.3 < (self.cx + 0.5) / width < 0.7 and 0.3 < (self.cy + 0.5) / height < 0.7) or self.size is not None,
            f"the camera's centre ({self.cx:g}, {self.cy:g}) does not suit an image of {width} × {height}; "
            'if the image is a crop, state its "width" and "height" in the camera',
        )
        require(min(self.fx, self.fy) > width / 20, f"fx and fy must be in pixels, and {self.fx:g} is too few")
        return _rays(self.fx, self.fy, self.cx, self.cy, self.distortion, height, width)


@lru_cache(maxsize=4)
def _rays(
    fx: float, fy: float, cx: float, cy: float, distortion: tuple[float, ...], height: int, width: int
) -> NDArray[np.float32]:
    x, y = seen_x, seen_y = np.meshgrid((np.arange(width) - cx) / fx, (np.arange(height) - cy) / fy)
    k1, k2, p1, p2, k3, k4, k5, k6 = (*distortion, *[0.0] * 8)[:8]
    with np.errstate(all="ignore"):  # The model need not hold in the corners, which then give no points.
        for _ in range(12 if distortion else 0):
            r = x * x + y * y
            shrink = (1 + r * (k4 + r * (k5 + r * k6))) / (1 + r * (k1 + r * (k2 + r * k3)))
            x, y = (
                (seen_x - 2 * p1 * x * y - p2 * (r + 2 * x * x)) * shrink,
                (seen_y - 2 * p2 * x * y - p1 * (r + 2 * y * y)) * shrink,
            )
        rays = np.stack([x, y, np.ones_like(x)], axis=-1).astype(np.float32)
    rays[~np.isfinite(rays).all(axis=-1)] = np.nan
    rays.flags.writeable = False
    return rays


def read_camera(path: str | PathLike[str], stem: str = "") -> DepthCamera:
    """The camera in a JSON or YAML file: voxproof's own, Open3D's, BOP's, or a ROS `CameraInfo`.

    Args:
        path: The file.
        stem: The image's name without its suffix, which picks the entry of a BOP `scene_camera.json`.

    Example:
        `read_camera("frame.json").fx`
    """
    path = Path(path)
    with errors_about(path):
        try:
            fields = _parse(path)
            require(isinstance(fields, dict), "a camera must be a table of names and values")
            if fields and all(str(key).isdecimal() for key in fields):
                entry = str(int(stem)) if stem.isdecimal() else stem
                require(entry in fields, f"there is no camera for the image {stem}")
                fields = fields[entry]
            return camera_from(fields)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise VoxproofError(f"not a camera that can be read: {error}") from error


def _parse(path: Path) -> Any:
    text = path.read_text("utf-8-sig")
    if path.suffix.lower() not in (".yaml", ".yml"):
        return msgspec.json.decode(text)
    import yaml

    try:
        return next(yaml.safe_load_all(text), None)  # `ros2 topic echo` ends each message with ---.
    except yaml.YAMLError as error:
        raise VoxproofError(f"not valid YAML: {error}") from error


def camera_from(given: Mapping[str, Any]) -> DepthCamera:
    """The camera that a file's or a message's fields describe. See `read_camera`."""
    fields = {str(key).lower().removeprefix("image_"): value for key, value in given.items()}
    fields |= fields.get("intrinsic", {})
    scale = None if fields.get("depth_scale") is None else float(fields["depth_scale"])
    name = next((key for key in ("intrinsic_matrix", "cam_k", "camera_matrix", "k") if key in fields), None)
    if name:
        matrix = _numbers(fields[name]).reshape(3, 3)
        matrix = matrix.T if matrix[2, :2].any() else matrix  # Open3D stores columns.
        fx, fy, cx, cy = matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    else:
        missing = [key for key in ("fx", "fy", "cx", "cy") if key not in fields]
        require(not missing, f"the camera has no {', '.join(missing)}")
        fx, fy, cx, cy = (float(fields[key]) for key in ("fx", "fy", "cx", "cy"))
    if name == "cam_k" and scale:
        scale /= 1000  # BOP's is in millimetres.
    size = (int(fields["width"]), int(fields["height"])) if fields.get("width") and fields.get("height") else None
    distortion = _numbers(fields.get("distortion_coefficients", fields.get("d", ())))
    model = fields.get("distortion_model", "")
    require(model in _LENS_MODELS or not distortion.any(), f"the lens model {model} is not known: rectify the images")
    return DepthCamera(fx, fy, cx, cy, scale, fields.get("up"), size, tuple(distortion.tolist()))


def _numbers(value: Any) -> NDArray[np.float64]:
    return np.asarray(value["data"] if isinstance(value, dict) else value, float).ravel()
