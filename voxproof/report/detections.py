"""Saving what was found in a frame, without ever replacing a file that came from elsewhere."""

import hashlib
import io
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from voxproof.errors import VoxproofError, errors_about
from voxproof.inference.detect import Detection
from voxproof.io import pcd
from voxproof.io.atomic import write_bytes, write_text
from voxproof.io.stored import read_stored
from voxproof.report.frames import draw_detection
from voxproof.settings import Settings, require

FORMAT = 1
_REMEDY = "move it, or save to another folder"


class _Saved(Settings, frozen=True):
    """`files` has the SHA-256 of each file that was written. Only a file that still has it is replaced or removed."""

    format: int
    source: str | None
    detection: dict[str, Any]
    files: dict[str, str]


def save_detection(found: Detection, folder: str | PathLike[str], stem: str | None = None) -> list[Path]:
    """Write a frame's mask, each object's cloud, a labelled picture, and a record of them.

    The names are `<stem>.mask.png` (`.mask.npy` for an unorganised cloud), `<stem>.<number>.pcd`,
    `<stem>.labelled.png` and `<stem>.detect.json`. They replace those that were saved for the same source before.
    If any other file is in the way, nothing is written.

    Args:
        found: What a `Detector` gave.
        folder: It is made if need be.
        stem: The default is that of the frame's file.

    Example:
        `save_detection(voxproof.detect("frame.png"), "out")`
    """
    folder, stem = Path(folder), stem or found.frame.stem
    source = None if found.frame.file is None else str(found.frame.file.resolve())
    record = folder / f"{stem}.detect.json"
    earlier = _earlier(record, source)
    contents = {f"{stem}.{ending}": content for ending, content in _contents(found).items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    for name in contents:
        ours = _hash(folder / name) in (None, hashes[name], earlier.get(name))
        require(ours, f"{folder / name}: exists, and is not as detect left it; {_REMEDY}")
    with errors_about(folder):
        for name, content in contents.items():
            write_bytes(folder / name, content)
        for name in earlier.keys() - contents.keys():
            if Path(name).name == name and name.startswith(f"{stem}.") and _hash(folder / name) == earlier[name]:
                (folder / name).unlink()
        saved = _Saved(format=FORMAT, source=source, detection=found.to_dict(), files=hashes)
        write_text(record, saved.to_json(indent=1) + "\n")
    return [*(folder / name for name in contents), record]


def _earlier(record: Path, source: str | None) -> dict[str, str]:
    if not record.exists(follow_symlinks=False):
        return {}
    try:
        saved = read_stored(_Saved, record, FORMAT)
    except VoxproofError as error:
        raise VoxproofError(f"{record}: exists, and is not as detect left it; {_REMEDY}") from error
    require(saved.source == source, f"{record}: holds the results for {saved.source}; save to another folder")
    return saved.files


def _hash(path: Path) -> str | None:
    with errors_about(path):
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists(follow_symlinks=False) else None


def _contents(found: Detection) -> dict[str, bytes]:
    mask, mask_file, picture = found.scene.mask, io.BytesIO(), io.BytesIO()
    mask = mask.astype(np.uint8 if mask.max() < 256 else np.uint16)
    if mask.ndim == 2:
        Image.fromarray(mask).save(mask_file, "PNG")
    else:
        np.save(mask_file, mask)
    draw_detection(found).save(picture, "PNG", compress_level=3)
    clouds = {f"{each.number}.pcd": b"".join(pcd.encode(each.cloud)) for each in found.objects}
    ending = "mask.png" if mask.ndim == 2 else "mask.npy"
    return {ending: mask_file.getvalue(), "labelled.png": picture.getvalue(), **clouds}
