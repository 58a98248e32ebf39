"""Frames from ROS 1 and ROS 2 bags: `PointCloud2`, or a depth `Image` with its `CameraInfo`."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Hints
from voxproof.segment.camera import DepthCamera, camera_from
from voxproof.segment.frame import Frame
from voxproof.settings import require

_CLOUD, _IMAGE, _INFO = (f"sensor_msgs/msg/{name}" for name in ("PointCloud2", "Image", "CameraInfo"))
_DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))


def is_bag(path: Path) -> bool:
    """By its name: a ROS 1 file, a ROS 2 folder, or the storage file of one."""
    return (path / "metadata.yaml").is_file() if path.is_dir() else path.suffix in (".bag", ".mcap", ".db3")


def read_bag(
    path: Path, camera: DepthCamera | None, hints: Hints, topic: str | None, every: int
) -> Iterator[Frame | VoxproofError]:
    """Every so many messages of one topic, each as a frame or as what is wrong with it."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise VoxproofError(f"{path}: reading a ROS bag needs rosbags: pip install 'voxproof[ros]'") from error
    with errors_about(path):
        try:
            with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
                yield from _frames(bag, path, camera, hints, topic, every)
        except VoxproofError, OSError, MemoryError:
            raise
        except Exception as error:  # rosbags passes on the errors of each storage and compression library.
            raise VoxproofError(f"not a ROS bag that can be read: {error}") from error


def _frames(
    bag: Any, path: Path, camera: DepthCamera | None, hints: Hints, topic: str | None, every: int
) -> Iterator[Frame | VoxproofError]:
    topic = _choose_topic(bag, topic)
    is_cloud = bag.topics[topic].msgtype == _CLOUD
    if not is_cloud and camera is None:
        camera = _camera_of(bag, topic)
    for index, (connection, _, raw) in islice(enumerate(bag.messages(bag.topics[topic].connections)), 0, None, every):
        message = bag.deserialize(raw, connection.msgtype)
        try:
            if camera is None or is_cloud:
                frame = Frame.from_cloud(_points(message), up=hints.up, units=hints.units)
            else:
                frame = Frame.from_depth(_depth(message), camera, up=hints.up, units=hints.units)
        except VoxproofError as error:
            yield VoxproofError(f"{path}, frame {index}: {error}")
        else:
            stamp = message.header.stamp
            yield replace(frame, file=path, index=index, time=stamp.sec + stamp.nanosec / 1e9)


def _first(bag: Any, topic: str) -> Any:
    for connection, _, raw in bag.messages(bag.topics[topic].connections):
        return bag.deserialize(raw, connection.msgtype)
    raise VoxproofError(f"{topic} has no messages")


def _topics(bag: Any, kind: str) -> list[str]:
    return [name for name, about in bag.topics.items() if about.msgtype == kind and about.msgcount]


def _choose_topic(bag: Any, wanted: str | None) -> str:
    images = [name for name in _topics(bag, _IMAGE) if _first(bag, name).encoding in _DEPTH_TYPES]
    usable = sorted(_topics(bag, _CLOUD) + images)
    require(usable, "no topic holds a PointCloud2 or an uncompressed depth Image")
    if wanted is None:
        require(len(usable) == 1, f"choose a topic with --topic: {', '.join(usable)}")
        return usable[0]
    named = [name for name in usable if name.strip("/") == wanted.strip("/")]
    require(named, f"{wanted} is not a topic with depth in it; those are {', '.join(usable)}")
    return named[0]


def _camera_of(bag: Any, topic: str) -> DepthCamera:
    """The `CameraInfo` beside the image's topic, or else one of the same optical frame."""
    frame_id = _first(bag, topic).header.frame_id
    infos = {name: _first(bag, name) for name in _topics(bag, _INFO)}
    sibling = f"{topic.rpartition('/')[0]}/camera_info"
    names = [name for name, info in infos.items() if name == sibling or info.header.frame_id == frame_id]
    require(names, f"no CameraInfo goes with {topic}: name a camera file with --camera")
    info = infos[sibling if sibling in names else names[0]]
    fields = {name.lower(): value for name, value in vars(info).items()}
    if "rect" in topic.rpartition("/")[2] and fields["p"].any():
        fields |= {"k": fields["p"].reshape(3, 4)[:, :3], "d": ()}
    return camera_from(fields)


def _grid(message: Any, dtype: str, offset: int, row_step: int, step: int | None = None) -> np.ndarray:
    """One number of each pixel or point of a message, (H, W)."""
    kind = np.dtype((">" if message.is_bigendian else "<") + dtype)
    try:
        shape = (message.height, message.width)
        return np.ndarray(shape, kind, np.ascontiguousarray(message.data), offset, (row_step, step or kind.itemsize))
    except (TypeError, ValueError) as error:
        raise VoxproofError("the message holds less data than its header claims") from error


def _depth(message: Any) -> np.ndarray:
    require(message.encoding in _DEPTH_TYPES, f"an image of {message.encoding} holds no depth")
    return _grid(message, _DEPTH_TYPES[message.encoding], 0, message.step)


def _points(message: Any) -> np.ndarray:
    fields = {field.name: field for field in message.fields if field.datatype in _FIELD_TYPES}
    require({"x", "y", "z"} <= set(fields), "the cloud has no x, y and z fields")
    require(message.width * message.height, "the cloud holds no measurement")
    row_step = max(message.row_step, message.width * message.point_step)
    axes = [
        _grid(message, _FIELD_TYPES[fields[axis].datatype], fields[axis].offset, row_step, message.point_step)
        for axis in "xyz"
    ]
    points = np.stack(axes, axis=-1)
    return points if min(points.shape[:2]) > 1 else points.reshape(-1, 3)
