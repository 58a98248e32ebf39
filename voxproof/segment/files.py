"""Reading frames and masks from files."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.io import SUFFIXES, pcd, read_cloud
from voxproof.segment import bags
from voxproof.segment.camera import DepthCamera, read_camera
from voxproof.segment.frame import Frame
from voxproof.settings import require

_IMAGES = (".png", ".tif", ".tiff", ".pgm")
_PICTURES = (".jpg", ".jpeg", ".bmp", ".webp")
# NumPy files that are wider than this are images, and the others are clouds with further columns.
_MAX_COLUMNS = 16


@dataclass(frozen=True)
class FrameReader:
    """Reads depth images, clouds and ROS bags, all with the same settings. See `read_frames` for those."""

    camera: DepthCamera | str | PathLike[str] | None = None
    up: Up | None = None
    units: str | None = None
    topic: str | None = None
    every: int = 1

    def __post_init__(self) -> None:
        Hints(units=self.units, up=self.up)
        require(self.every >= 1, f"every must be at least 1, not {self.every}")

    def each(self, path: Path) -> Iterator[Frame | VoxproofError]:
        """Each frame of a file, or what is wrong with it. One bad message does not end a bag."""
        try:
            require(path.exists(), f"{path}: no such file")
            if bags.is_bag(path):
                camera = None if self.camera is None else self._camera(path)
                yield from bags.read_bag(path, camera, Hints(units=self.units, up=self.up), self.topic, self.every)
            else:
                yield replace(self._read(path), file=path)
        except VoxproofError as error:
            yield error

    def _read(self, path: Path) -> Frame:
        suffix = path.suffix.lower()
        require(not path.is_dir(), f"{path}: a folder, and no ROS 2 bag; name the frames in it, such as {path}/*.png")
        require(suffix not in _PICTURES, f"{path}: a picture, which holds no depth; save the sensor's 16 bits as PNG")
        require(
            suffix in (*_IMAGES, *SUFFIXES),
            f"{path}: not a depth image ({', '.join(_IMAGES)}, .npy), a cloud or a ROS bag",
        )
        array = _read_array(path) if suffix in (*_IMAGES, ".npy") else None
        if array is not None and (suffix in _IMAGES or _is_image(array)):
            require(array.ndim == 2 or array.shape[2] == 1, f"{path}: a colour image, which holds no depth")
            require(array.itemsize > 1, f"{path}: an 8-bit picture of depth; save the sensor's 16 bits")
            camera = self._camera(path)
            with errors_about(path):
                return Frame.from_depth(array, camera, up=self.up, units=self.units)
        cloud = None if suffix == ".pcd" else read_cloud(path)
        with errors_about(path):
            # Readers give only the valid points, in a row. A mask needs them all, where they were.
            if cloud is None:
                cloud = pcd.read(path, every_row=True)
            elif array is not None and array.ndim > 1 and (array.ndim == 3 or array.shape[1] == 3):
                cloud = replace(cloud, points=array[..., :3])
            return Frame.from_cloud(cloud, up=self.up, units=self.units)

    def _camera(self, path: Path) -> DepthCamera:
        if isinstance(self.camera, DepthCamera):
            return self.camera
        if self.camera is not None:
            return read_camera(self.camera, path.stem)
        beside = [path.with_suffix(suffix) for suffix in (".json", ".yaml", ".yml")]
        for file in (*beside, path.absolute().parent.parent / "scene_camera.json"):
            if file.is_file():
                return read_camera(file, path.stem)
        raise VoxproofError(
            f"{path}: no camera: write fx, fy, cx, cy and depth_scale in {beside[0].name}, or name a file with --camera"
        )


def read_frames(
    path: str | PathLike[str],
    camera: DepthCamera | str | PathLike[str] | None = None,
    *,
    up: Up | None = None,
    units: str | None = None,
    topic: str | None = None,
    every: int = 1,
) -> Iterator[Frame]:
    """The one frame of a depth image or a cloud, or those of a ROS 1 or 2 bag, as they are read.

    Args:
        path: A 16-bit or float image (.png, .tif, .pgm, .npy), any cloud file, or a bag.
        camera: A depth image's camera, or its file. The default is the JSON or YAML file of the same stem.
        up: Roughly where up is, in the frame's coordinates.
        units: Those of a cloud, or of a depth image whose camera has no `depth_scale`.
        topic: A bag's topic. It is needed where several hold depth.
        every: Take only every so many messages of a bag.

    Example:
        `(frame,) = read_frames("frame.png")`
    """
    for frame in FrameReader(camera, up, units, topic, every).each(Path(path)):
        if isinstance(frame, VoxproofError):
            raise frame
        yield frame


def read_mask(path: str | PathLike[str]) -> np.ndarray:
    """The object numbers in a grey or palette image (H, W), or in a .npy file (H, W) or (N,).

    Example:
        `segment(frame, read_mask("frame.mask.png"))`
    """
    mask = _read_array(Path(path))
    if mask.ndim == 3:
        colours = mask[..., : 3 if mask.shape[2] > 2 else 1]
        require((colours == mask[..., :1]).all(), f"{path}: a colour image, but a mask holds each object's number")
        return mask[..., 0]
    return mask


def _is_image(array: np.ndarray) -> bool:
    return (array.ndim == 2 or array.shape[2:] == (1,)) and min(array.shape[:2]) > _MAX_COLUMNS


def _read_array(path: Path) -> np.ndarray:
    from PIL import Image

    with errors_about(path):
        try:
            if path.suffix.lower() == ".npy":
                return np.asarray(np.lib.format.open_memmap(path, mode="r"))
            with Image.open(path) as image:
                return np.asarray(image)
        except Image.UnidentifiedImageError as error:
            raise VoxproofError("not an image that can be read") from error
        except (ValueError, TypeError, OverflowError, SyntaxError, Image.DecompressionBombError) as error:
            raise VoxproofError(f"truncated or damaged: {error}") from error
