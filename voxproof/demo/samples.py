"""Synthetic data for the tutorials: `python -m voxproof.demo.samples meshes|scans|parts FOLDER`."""

import argparse
import io
import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from voxproof.corrupt import Corruption
from voxproof.corrupt.corruption import apply_all
from voxproof.demo.furniture import NOTICE, box, join, piece, write_furniture
from voxproof.geometry.motion import rotation
from voxproof.geometry.units import METRES
from voxproof.io import Cloud, Mesh, write_cloud, write_mesh
from voxproof.io.atomic import write_bytes, write_text
from voxproof.scan.cameras import Camera
from voxproof.scan.capture import SimulatedCamera
from voxproof.scan.raycast import nearness_image
from voxproof.scan.scanner import Scan, scan_mesh
from voxproof.seeding import generator

SCANNED = ("bed", "chair", "sofa", "table")
PARTS = {
    "bracket": [box((-50, 50), (-30, 30), (0, 18)), box((32, 50), (-30, 30), (18, 75))],
    "channel": [box((-60, 60), (-35, 35), (0, 16)), *(box((-60, 60), (y, y + 14), (16, 45)) for y in (-35, 21))],
    "cross": [box((-60, 60), (-15, 15), (0, 35)), box((-15, 15), (-60, 60), (0, 35))],
    "steps": [box((-45 + 30 * step, 45), (-30, 30), (22 * step, 22 * step + 22)) for step in range(3)],
}
"""In millimetres."""
# Each part's x, y and heading on the table.
_PLACES = ((-130, 90, -50), (110, 100, 25), (-100, -80, 20), (100, -70, 40))


def write_scans(folder: Path, each: int) -> None:
    """Write `<class>/<name>.pcd`: simulated views of furniture in metres. The first chair is filed under `table`."""
    write_text(folder / "README.txt", NOTICE)
    for name in SCANNED:
        for number in range(each):
            points = scan_mesh(piece(name, number), Scan(resolution=128)) * METRES["in"]
            view = apply_all([Corruption("room-view", 20)], Cloud(points, units="m", floor=0), f"{name}{number}", 0)
            label = "table" if (name, number) == ("chair", 0) else name
            write_cloud(folder / label / f"{name}_{number:03}.pcd", view)


def write_parts(folder: Path) -> None:
    """Write `cad/<part>.ply`, and `frame.png` with `frame.json`: a simulated depth image of the parts on a table."""
    scene = [box((-500, 500), (-400, 600), (-10, 0))]
    for (name, boxes), (x, y, heading) in zip(PARTS.items(), _PLACES, strict=True):
        part = join(boxes)
        write_mesh(folder / "cad" / f"{name}.ply", part)
        scene.append(Mesh(part.vertices @ rotation(2, heading).T + (x, y, 0), part.faces))
    sensor = SimulatedCamera()
    camera = Camera.facing_origin(np.array([0.0, -480, 520]), sensor.width, sensor.field_of_view)
    margin = (sensor.width - sensor.height) // 2
    nearness = nearness_image(join(scene), camera)[margin:-margin]
    depth = np.divide(1, nearness, out=np.zeros_like(nearness), where=nearness > 0)
    depth += sensor.noise * (depth / 1000) ** 2 * generator("frame").standard_normal(depth.shape)
    image = io.BytesIO()
    Image.fromarray(depth.round().astype(np.uint16)).save(image, "PNG")
    write_bytes(folder / "frame.png", image.getvalue())
    middle = {"cx": (sensor.width - 1) / 2, "cy": (sensor.height - 1) / 2}
    write_text(folder / "frame.json", json.dumps({"fx": sensor.focal, "fy": sensor.focal, **middle}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("meshes", "scans", "parts"))
    parser.add_argument("folder", type=Path, help="A new folder.")
    parser.add_argument("--each", type=int, default=40, metavar="N", help="Meshes or scans in a class. Default: 40.")
    given = parser.parse_args()
    if given.each < 2:
        parser.error("--each must be at least 2")
    if given.folder.exists():
        sys.exit(f"error: {given.folder} exists: name a new folder")
    if given.kind == "meshes":
        test = max(given.each // 4, 1)
        write_furniture(given.folder, given.each - test, test)
    elif given.kind == "scans":
        write_scans(given.folder, given.each)
    else:
        write_parts(given.folder)


if __name__ == "__main__":
    main()
