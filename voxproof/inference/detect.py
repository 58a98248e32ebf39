"""Finding and naming the objects in a sensor's frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.points import require_shape
from voxproof.geometry.up import Up
from voxproof.inference.model import DEFAULT_MODEL, UNKNOWN, Model, Prediction, load_model
from voxproof.parallel import cores, run_jobs
from voxproof.segment import Box, DepthCamera, Frame, Scene, read_camera, read_frames, read_mask, segment
from voxproof.segment.files import FrameReader
from voxproof.segment.scene import SCENES
from voxproof.settings import require, require_choice


@dataclass(frozen=True, eq=False)
class DetectedObject:
    """One object, in the frame's own coordinates and units.

    Args:
        number: Its number in the mask.
        label: The likeliest class, or "unknown".
        scores: The probabilities of the likeliest classes, given that it is of one of the model's.
        unknown: The probability that it is of none.
        cloud: Its points, with their `units`, `up` and `floor`.
        box: Its upright box.
    """

    number: int
    label: str
    scores: dict[str, float]
    unknown: float
    cloud: Cloud
    box: Box

    @property
    def confidence(self) -> float:
        """The probability that `label` is right."""
        return (1 - self.unknown) * self.scores[self.label] if self.label in self.scores else self.unknown

    def to_dict(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("number", "label", "scores", "unknown")}
        return named | {"points": len(self.cloud.points), "box": self.box.to_dict()}


@dataclass(frozen=True, eq=False)
class Detection:
    """What was found in one frame.

    Args:
        frame: The frame.
        scene: Its `kind`, `up`, `floor` and `mask`.
        objects: In order of number. There may be none.
    """

    frame: Frame
    scene: Scene
    objects: tuple[DetectedObject, ...]

    def to_dict(self) -> dict[str, Any]:
        """The frame's entry in the output of `detect --json`."""
        frame, scene = self.frame, self.scene
        return {
            "file": None if frame.file is None else str(frame.file),
            **({} if frame.index is None else {"frame": frame.index, "time": frame.time}),
            "scene": scene.kind,
            "units": frame.units,
            "up": np.round(scene.up, 6).tolist(),
            "floor": None if scene.floor is None else round(scene.floor, 6),
            "objects": [each.to_dict() for each in self.objects],
        }


class Detector:
    """A model that is loaded once, and then takes frame after frame. Close it, or use it in a `with` block.

    Args:
        model: A shipped model's name, a run folder, an export, or a loaded `Model`, which is then left open.
        scene: "auto", "table" or "room". See `voxproof.segment.segment`.
        apart: Say that the objects on a table do not touch, so that a concave one is never cut in two.
        top: How many classes to give scores for.

    Example:
        `Detector("runs/parts").detect(Frame.from_depth(depth, camera)).objects[0].label`
    """

    def __init__(
        self,
        model: Model | str | PathLike[str] = DEFAULT_MODEL,
        *,
        scene: str = "auto",
        apart: bool = False,
        top: int = 3,
    ) -> None:
        require_choice("scene", scene, SCENES)
        require(top >= 1, f"top must be at least 1, not {top}")
        self._scene, self._apart, self._top = scene, apart, top
        self.model = model if isinstance(model, Model) else load_model(model)
        self._owns_model = self.model is not model

    def detect(self, frame: Frame, mask: Any = None) -> Detection:
        """The objects in a frame. One without a supporting plane raises `VoxproofError`.

        Args:
            frame: See `Frame.from_depth`, `Frame.from_cloud` and `read_frames`.
            mask: Your own segmentation, as an array of `frame.shape` or a file: each object's number, and 0 elsewhere.
        """
        require(isinstance(frame, Frame), "a detector takes a Frame: see Frame.from_depth and Frame.from_cloud")
        numbers = read_mask(mask) if isinstance(mask, str | PathLike) else mask
        with errors_about(frame.name):
            scene = segment(frame, numbers, scene=self._scene, apart=self._apart)
            answers = self._classify([each.cloud for each in scene.objects])
        objects = (
            DetectedObject(each.number, answer.label, answer.scores, answer.unknown, each.cloud, each.box)
            for each, answer in zip(scene.objects, answers, strict=True)
        )
        return Detection(frame, scene, tuple(objects))

    def _classify(self, clouds: list[Cloud]) -> list[Prediction]:
        """A speck or a line in a user's mask is no object of any class."""
        shaped = list(map(_has_shape, clouds))
        answers = iter(self.model.classify_many(compress(clouds, shaped), top=self._top))
        return [next(answers) if each else Prediction(UNKNOWN, {}, 1.0) for each in shaped]

    def detect_files(
        self, paths: Iterable[Path], reader: FrameReader, masks: Path | None = None
    ) -> Iterator[Detection | VoxproofError]:
        """What is in each frame of each file, or what is wrong with it. `masks` is a mask, or a folder of them."""

        def found(frame: Frame | VoxproofError) -> Detection | VoxproofError:
            try:
                return frame if isinstance(frame, VoxproofError) else self.detect(frame, _mask_for(frame, masks))
            except VoxproofError as error:
                return error

        frames = chain.from_iterable(map(reader.each, paths))
        # Only `from_points` can serve several threads at once.
        return run_jobs(found, frames, ahead=cores() + 1) if self.model.from_points else map(found, frames)

    def close(self) -> None:
        if self._owns_model:
            self.model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _has_shape(cloud: Cloud) -> bool:
    try:
        require_shape(cloud.points)
    except VoxproofError:
        return False
    return True


def _mask_for(frame: Frame, masks: Path | None) -> Path | None:
    if masks is None or not masks.is_dir():
        return masks
    for ending in (".mask.png", ".mask.npy", ".png", ".npy"):
        path = masks / (frame.stem + ending)
        if path.is_file() and not (frame.file and path.samefile(frame.file)):
            return path
    raise VoxproofError(f"{frame.name}: {masks} has no {frame.stem}.mask.png or other mask of its name")


def detect(
    source: Any,
    model: Model | str | PathLike[str] = DEFAULT_MODEL,
    *,
    camera: DepthCamera | str | PathLike[str] | None = None,
    mask: Any = None,
    up: Up | None = None,
    units: str | None = None,
    scene: str = "auto",
    apart: bool = False,
    top: int = 3,
) -> Detection:
    """Find and name the objects in one frame. For many frames, or for a bag, use a `Detector` and `read_frames`.

    Args:
        source: A depth image's or a cloud's file; a depth array (H, W) with its `camera`; a cloud, as an array (N, 3)
            or (H, W, 3); or a `Frame`.
        model, scene, apart, top: See `Detector`.
        camera, up, units: See `read_frames`.
        mask: See `Detector.detect`.

    Example:
        `[each.label for each in voxproof.detect("frame.png").objects]`
    """
    if isinstance(source, Frame):
        given = any(each is not None for each in (camera, up, units))
        require(not given, "a Frame has its own camera, up and units")
        frame = source
    elif isinstance(source, str | PathLike):
        frame, *others = islice(read_frames(source, camera, up=up, units=units), 2)
        require(not others, f"{source} holds several frames: pass each of read_frames(...) to a Detector")
    elif camera is None:
        frame = Frame.from_cloud(source, up=up, units=units)
    else:
        camera = camera if isinstance(camera, DepthCamera) else read_camera(camera)
        frame = Frame.from_depth(source, camera, up=up, units=units)
    with Detector(model, scene=scene, apart=apart, top=top) as detector:
        return detector.detect(frame, mask)
