"""Score `detect` on a folder of frames with masks, and store the result."""

import argparse
import logging
import sys
from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.study.frames import score_frames

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds <split>/<name>.png and .json, and masks/<split>/<name>.png")
parser.add_argument("--split", default="test")
parser.add_argument("--model", help="also score this model's labels")
parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth frame")
parser.add_argument("--least-pixels", type=int, default=0, metavar="N", help="leave out smaller true objects")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/frames", metavar="DIR")
options = parser.parse_args()
logging.getLogger("voxproof").setLevel(logging.INFO)
try:
    scores = score_frames(
        options.data, options.split, options.model, every=options.every, least_pixels=options.least_pixels
    )
except VoxproofError as error:
    sys.exit(f"error: {error}")
scores.save(options.out / f"{scores.data}-{scores.split}.json")
print(scores.to_json(indent=1))
