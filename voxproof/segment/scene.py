"""From a frame to its objects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.units import METRES
from voxproof.geometry.up import as_direction, turn_to_z
from voxproof.segment.boxes import Box, upright_box
from voxproof.segment.frame import Frame
from voxproof.segment.grouping import group
from voxproof.segment.image_sampler import ImageSampler
from voxproof.segment.pieces import cut
from voxproof.segment.support import Support, find_support
from voxproof.segment.surface import Floats, Numbers, Sampler
from voxproof.settings import require_choice

SCENES = ("auto", "table", "room")


@dataclass(frozen=True, eq=False)
class Segment:
    """One object of a frame.

    Args:
        number: Its number in the mask.
        cloud: Its points in the frame's own coordinates, with their `units`, `up` and `floor`.
        box: Its upright box.
    """

    number: int
    cloud: Cloud
    box: Box


@dataclass(frozen=True, eq=False)
class Scene:
    """What `segment` found, in the frame's own coordinates and units.

    Args:
        kind: "table" or "room".
        up: The unit vector against gravity.
        floor: The height along `up` of the table or the floor. None if the floor of a room is out of view.
        mask: The object's number at each pixel (H, W) or point (N,) of the source, and 0 elsewhere.
        objects: In order of number. Without a given mask, the largest is first.
    """

    kind: str
    up: tuple[float, float, float]
    floor: float | None
    mask: NDArray[np.int32]
    objects: tuple[Segment, ...]


def segment(frame: Frame, mask: Any = None, *, scene: str = "auto", apart: bool = False) -> Scene:
    """Find the plane that a frame's objects stand on, and separate them.

    Args:
        frame: See `Frame.from_depth`, `Frame.from_cloud` and `read_frames`.
        mask: Your own segmentation, of `frame.shape`: each object's number, and 0 elsewhere.
        scene: "table" cuts touching and stacked objects apart. "room" removes the floor and the walls, and keeps each
            piece of furniture whole. "auto" takes a near plane with only low things on it for a table.
        apart: Say that the objects on a table do not touch, so that a concave one is never cut in two.

    Returns:
        The scene, which may have no objects. A frame without a supporting plane raises `VoxproofError`.

    Example:
        `[each.box.size for each in segment(Frame.from_depth(depth, camera)).objects]`
    """
    require_choice("scene", scene, SCENES)
    numbers = None if mask is None else frame.from_mask(mask)
    try:
        sampler = _sampler(frame, 1)
        support = _support(frame, sampler, scene)
    except VoxproofError as error:
        if numbers is None:
            raise
        if frame.up is None:
            raise VoxproofError(f"{error}; say with --up where up is") from error
        nothing = np.zeros((0, 4), np.float32)
        kind = "table" if scene == "table" else "room"
        support = Support(kind, turn_to_z(frame.up).astype(np.float32), None, 0, None, nothing, nothing)
    if numbers is None:
        numbers = _separate(sampler if support.scene == "table" else _sampler(frame, 2), support, apart)
    return _scene(frame, numbers, support)


def _sampler(frame: Frame, coarseness: int) -> Sampler:
    if frame.focal is not None:
        return ImageSampler(frame.points, frame.focal, coarseness)
    from voxproof.segment.loose_sampler import LooseSampler  # SciPy takes a while to load.

    return LooseSampler(frame.points, coarseness)


def _support(frame: Frame, sampler: Sampler, scene: str) -> Support:
    prior = None if frame.up is None else np.array(as_direction(frame.up), np.float32)
    return find_support(sampler.patches(), prior, scene)


def _separate(sampler: Sampler, support: Support, apart: bool) -> Numbers:
    samples, table = sampler.samples, support.scene == "table"
    plane: Floats = np.append(support.up, 1e6 if support.floor is None else -support.floor).astype(np.float32)
    clearance = support.clearance(samples)
    standing = samples @ plane[:3] + plane[3] > clearance
    for wall in support.walls:
        standing &= samples @ wall[:3] + wall[3] > 1.5 * clearance
    chosen, numbers = np.flatnonzero(standing), np.zeros(len(samples), np.int32)
    if len(chosen):
        graph = sampler.graph(chosen)
        # Concave and convex cannot be told apart without knowing which side the sensor saw.
        sensor_above = plane[3] > 0.1
        numbers[chosen] = group(graph, cut(graph, plane[:3], table and sensor_above and not apart), support)
    return sampler.spread(numbers, plane, 0.7 * clearance)


def _scene(frame: Frame, numbers: Numbers, support: Support) -> Scene:
    up, scale, origin = as_direction(support.up), METRES[frame.units], np.array(frame.origin)
    floor = None if support.floor is None else float((support.floor + origin @ up) / scale)
    taken = np.flatnonzero(numbers > 0)
    taken = taken[np.argsort(numbers[taken].astype(np.uint16), kind="stable")]
    points, sizes = frame.points.reshape(-1, 3).take(taken, axis=0), np.bincount(numbers[taken])
    objects, ends, turn = [], np.cumsum(sizes), turn_to_z(up)
    for number in np.flatnonzero(sizes).tolist():
        own = points[ends[number] - sizes[number] : ends[number]]
        box = upright_box(own, turn, support.floor, 3 * float(support.clearance(own[:1])[0]))
        cloud = Cloud((own + origin if origin.any() else own) / scale, units=frame.units, up=up, floor=floor)
        objects.append(Segment(number, cloud, Box((box.centre + origin) / scale, box.size / scale, box.rotation)))
    return Scene(support.scene, up, floor, frame.to_mask(numbers), tuple(objects))
