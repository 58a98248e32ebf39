"""The command that takes a sensor's frames."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from click.exceptions import Exit

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, print_json
from voxproof.errors import VoxproofError
from voxproof.settings import require

if TYPE_CHECKING:
    from voxproof.inference.detect import Detection


@app.command()
def detect(
    frames: Annotated[list[Path], Argument(metavar="FRAME...", help="Depth images, clouds or ROS bags.")],
    camera: Annotated[
        Path | None, Option(metavar="FILE", help="The depth camera. Default: the JSON file of the image's stem.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE|DIR", help="Your own segmentation: each object's number, and 0 elsewhere.")
    ] = None,
    model: Annotated[str, Option(help="A shipped model, a run folder or an export.")] = "scan",
    save: Annotated[Path | None, Option(metavar="DIR", help="Write masks, clouds and labelled pictures.")] = None,
    scene: Annotated[
        str, Option(metavar="auto|table|room", help="Things on a table are cut apart; furniture is kept whole.")
    ] = "auto",
    apart: Annotated[bool, Option("--apart", help="The objects do not touch, so never cut one in two.")] = False,
    up: Annotated[str | None, Option(metavar="AXIS|X,Y,Z", help="Roughly where up is. Default: found.")] = None,
    units: Annotated[
        str | None, Option(metavar="m|cm|mm|in|ft", help="A cloud's units. Default: the file's, or metres.")
    ] = None,
    topic: Annotated[str | None, Option(help="The bag's topic, where several hold depth.")] = None,
    every: Annotated[int, Option(min=1, metavar="N", help="Take every Nth message of a bag.")] = 1,
    top: Annotated[int, Option(min=1, help="How many classes to give scores for.")] = 3,
    trust_code: common.TrustCode = False,
    as_json: common.Json = False,
) -> None:
    """Find the objects in depth frames, and name and box them."""
    from voxproof.inference.detect import Detector
    from voxproof.inference.model import load_model
    from voxproof.segment.files import FrameReader

    require(mask is None or mask.exists(), f"{mask}: no such file or folder")
    require(mask is None or mask.is_dir() or len(frames) == 1, "for several frames, give --mask a folder of masks")
    require(save is None or save.is_dir() or not save.exists(), f"{save}: not a folder")
    reader, log = FrameReader(camera, up, units, topic, every), logging.getLogger("voxproof")
    rows, failed = [], False
    with load_model(model, trust_code=trust_code) as loaded:
        for found in Detector(loaded, scene=scene, apart=apart, top=top).detect_files(frames, reader, mask):
            try:
                if isinstance(found, VoxproofError):
                    raise found
                if not as_json:
                    print(_describe(found, mask is not None), flush=True)
                else:
                    rows.append(found.to_dict())
                    if not found.objects:
                        log.warning(_describe(found, mask is not None))
                if save:
                    from voxproof.report.detections import save_detection

                    save_detection(found, save)
            except VoxproofError as error:
                log.error(error)
                failed = True
    if as_json:
        print_json(rows)
    raise Exit(int(failed))


def _describe(found: Detection, masked: bool) -> str:
    from voxproof.report.markup import printable

    count, units = len(found.objects), found.frame.units
    place = "in the mask" if masked else "on the table" if found.scene.kind == "table" else "in the room"
    lines = [f"{found.frame.name}: {count or 'no'} object{'s' * (count > 1)} {place}"]
    width = max((len(each.label) for each in found.objects), default=0)
    for each in found.objects:
        size = " × ".join(f"{side:.{3 if units in ('m', 'ft') else 1}f}" for side in each.box.size)
        points = len(each.cloud.points)
        lines.append(f"{each.number:4}  {each.label:{width}}  {each.confidence:.2f}  {size} {units}  {points:,} points")
    return "\n".join(map(printable, lines))
