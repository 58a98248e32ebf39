"""Scoring segmentation and detection on a folder of frames that have masks."""

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.inference.detect import Detector
from voxproof.inference.model import Model
from voxproof.io.atomic import write_text
from voxproof.io.stored import read_stored
from voxproof.progress import track
from voxproof.segment import Frame, Scene, read_frames, read_mask, segment
from voxproof.settings import Settings, require

FORMAT = 1


class Matches(Settings, frozen=True):
    """Of the objects that were `found` and those that are `true`, how many `matched`, and the usual three ratios."""

    matched: int
    found: int
    true: int
    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, matched: int, found: int, true: int) -> Matches:
        precision, recall, f = _share(matched, found), _share(matched, true), _share(2 * matched, found + true)
        return cls(matched=matched, found=found, true=true, precision=precision, recall=recall, f=f)


class Naming(Settings, frozen=True):
    """A model's answers. The `known` objects are those of its own classes, and `others` are the rest.

    With the given masks, `accuracy` is that of the best class of the known objects, `label_accuracy` also counts
    "unknown" as wrong, and `others_unknown` is the share of the others that were called unknown. `detection` is
    without the masks: a match also needs the right label, and objects that were called unknown are not counted.
    """

    model: str
    known: int
    accuracy: float
    label_accuracy: float
    others: int
    others_unknown: float
    detection: Matches


class FrameScores(Settings, frozen=True):
    """`failed` frames had no plane: their objects count as missed, and their up as 180° out.

    `up_degrees` are the median and the 90th percentile of the angle from the given up, which the estimate never sees.
    """

    format: int
    data: str
    split: str
    every: int
    least_pixels: int
    frames: int
    failed: int
    segmentation: Matches
    up_degrees: tuple[float, float] | None
    naming: Naming | None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_text(Path(path), self.to_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FrameScores:
        return read_stored(cls, Path(path), FORMAT)


class _Labels(msgspec.Struct):
    objects: dict[int, str] = {}


def _share(part: int, whole: int) -> float:
    return round(part / whole, 4) if whole else 0.0


def match_masks(found: np.ndarray, true: np.ndarray) -> dict[int, int]:
    """The true object that each found one overlaps with an IoU above 0.5. No object can have two such matches.

    Args:
        found, true: Object numbers of the same shape, with 0 for none.

    Example:
        `match_masks(np.array([1, 1, 0]), np.array([7, 7, 7]))` gives `{1: 7}`.
    """
    both, base = (found > 0) & (true > 0), int(true.max()) + 1
    pairs, shared = np.unique(found[both].astype(np.int64) * base + true[both], return_counts=True)
    a, b = np.divmod(pairs, base)
    matched = 3 * shared > np.bincount(found.ravel())[a] + np.bincount(true.ravel())[b]
    return dict(zip(a[matched].tolist(), b[matched].tolist(), strict=True))


def score_frames(
    data: str | os.PathLike[str],
    split: str = "test",
    model: Model | str | os.PathLike[str] | None = None,
    *,
    every: int = 1,
    least_pixels: int = 0,
) -> FrameScores:
    """Segment each frame, and compare the result with its mask.

    Args:
        data: A folder with `<split>/<name>.png`, `<split>/<name>.json` and `masks/<split>/<name>.png`. Beside the
            camera, the JSON may have the true `up`, and `objects`, which maps the mask's numbers to classes.
        split: The folder to score.
        model: If one is given, its labels are scored too.
        every: Take only every so many frames.
        least_pixels: Smaller true objects are left out, and so is whatever matches them.

    Example:
        `score_frames("data/tabletop-frames").segmentation.f`
    """
    data = Path(data)
    require(every >= 1, f"every must be at least 1, not {every}")
    paths = sorted((data / split).glob("*.png"))[::every]
    require(paths, f"{data / split}: holds no .png frames")
    counts: Counter[str] = Counter()
    angles = []
    with ExitStack() as stack:
        detector = None if model is None else stack.enter_context(Detector(model))
        for path in track(paths, "scoring", len(paths), "frames"):
            (frame,) = read_frames(path)
            with errors_about(path):
                true = frame.to_mask(frame.from_mask(read_mask(data / "masks" / split / path.name)))
            sizes = np.bincount(true.ravel())
            wanted = {number for number in np.flatnonzero(sizes >= max(least_pixels, 1)).tolist() if number}
            classes = {number: name for number, name in _classes(path).items() if number in wanted}
            scene = _score(replace(frame, up=None), true, wanted, classes, detector, counts)
            if frame.up is not None:
                angles.append(np.degrees(np.arccos(np.clip(np.dot(frame.up, scene.up), -1, 1))) if scene else 180)
    return FrameScores(
        format=FORMAT,
        data=data.resolve().name,
        split=split,
        every=every,
        least_pixels=least_pixels,
        frames=len(paths),
        failed=counts["failed"],
        segmentation=Matches.of(counts["matched"], counts["found"], counts["true"]),
        up_degrees=tuple(np.quantile(angles, (0.5, 0.9)).round(2).tolist()) if angles else None,
        naming=_naming(detector.model.name, counts) if detector and counts["known"] + counts["others"] else None,
    )


def _classes(path: Path) -> dict[int, str]:
    if not (about := path.with_suffix(".json")).is_file():
        return {}
    try:
        return msgspec.json.decode(about.read_text("utf-8-sig"), type=_Labels).objects
    except msgspec.DecodeError as error:
        raise VoxproofError(f"{about}: {error}") from None


def _score(
    frame: Frame,
    true: np.ndarray,
    wanted: set[int],
    classes: dict[int, str],
    detector: Detector | None,
    counts: Counter[str],
) -> Scene | None:
    """Add one frame to `counts`. Returns None if it has no plane."""
    known = {number for number, name in classes.items() if detector and name in detector.model.classes}
    counts.update(true=len(wanted), known=len(known), others=len(classes) - len(known))
    try:
        found = detector.detect(frame) if detector else None
        scene = found.scene if found else segment(frame)
    except VoxproofError:
        counts.update(failed=1)
        return None
    matches = match_masks(scene.mask, true)
    ignored = {number for number, match in matches.items() if match not in wanted}
    counts.update(matched=len(matches) - len(ignored), found=len(scene.objects) - len(ignored))
    if detector and found:
        named = [each for each in found.objects if each.number not in ignored and each.label in detector.model.classes]
        counts.update(named=len(named), hits=sum(classes.get(matches.get(o.number, 0)) == o.label for o in named))
        for each in detector.detect(frame, true * np.isin(true, list(classes))).objects if classes else ():
            counts.update(
                best=next(iter(each.scores), "") == classes[each.number],
                labelled=each.number in known and each.label == classes[each.number],
                refused=each.number not in known and each.label not in detector.model.classes,
            )
    return scene


def _naming(model: str, counts: Counter[str]) -> Naming:
    return Naming(
        model=model,
        known=counts["known"],
        accuracy=_share(counts["best"], counts["known"]),
        label_accuracy=_share(counts["labelled"], counts["known"]),
        others=counts["others"],
        others_unknown=_share(counts["refused"], counts["others"]),
        detection=Matches.of(counts["hits"], counts["named"], counts["known"]),
    )
