"""Cut the small labelled objects out of a split's frames, as further training scans for `real-scans.sh --extra`."""

import argparse
import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from voxproof import VoxproofError, write_cloud
from voxproof.segment import read_frames, read_mask, segment

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds train/<name>.png and .json, and masks/train/<name>.png")
parser.add_argument("out", type=Path, help="a new folder")
parser.add_argument("--pixels", type=int, nargs=2, default=(800, 3000), metavar=("LEAST", "UNDER"))
options = parser.parse_args()
if options.out.exists():
    sys.exit(f"error: {options.out} exists")
for path in sorted((options.data / "train").glob("*.png")):
    classes = json.loads(path.with_suffix(".json").read_text())["objects"]
    mask = read_mask(options.data / "masks" / "train" / path.name)
    counts = np.bincount(mask.ravel())
    wanted = [number for number in map(int, classes) if counts[number] in range(*options.pixels)]
    with suppress(VoxproofError):  # A frame without a plane has no up to go by.
        for each in segment(next(read_frames(path)), mask * np.isin(mask, wanted)).objects if wanted else ():
            write_cloud(
                options.out / classes[str(each.number)] / "train" / f"{path.stem}_{each.number}.pcd", each.cloud
            )
print(f"{options.out}: {len(list(options.out.rglob('*.pcd')))} objects")
