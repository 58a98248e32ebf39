"""Change 5 % of one split's labels at random, count those that `audit` ranks in its top tenth, and store the result."""

import argparse
import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from voxproof import __version__
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Hints
from voxproof.io import Item, index
from voxproof.io.atomic import write_text
from voxproof.runs.models import find_model
from voxproof.study.audit import gather, judge

FORMAT, CHANGED = 1, 0.05


def measure(items: list[Item], model: str, seeds: int) -> dict[str, object]:
    start = time.process_time()
    evidence = gather(items, model)
    true = [item.class_name for item in evidence.items]
    clean, seconds = judge(evidence, true), time.process_time() - start
    found = []
    for seed in range(seeds):
        rng, names = np.random.default_rng(seed), list(true)
        for number in rng.choice(len(true), round(CHANGED * len(true)), replace=False):
            names[number] = str(rng.choice(sorted(set(true) - {true[number]})))
        changed = [each.label != each.item.class_name for each in judge(evidence, names).objects]
        found.append(sum(changed[: len(true) // 10]) / sum(changed))
    return {
        "objects": len(true),
        "seen_by_model": evidence.seen,
        "found": round(float(np.mean(found)), 3),
        "found_by_seed": [round(share, 3) for share in found],
        "accuracy": round(clean.accuracy, 3),
        "ci95": [round(end, 3) for end in clean.ci95],
        "cpu_seconds": round(seconds, 1),
    }


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="a data set's folder or list")
parser.add_argument("--split", default="test")
parser.add_argument("--model", default="scan", help="whose features to use")
parser.add_argument("--seeds", type=int, default=10, metavar="N")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results/audit", metavar="DIR")
options = parser.parse_args()
try:
    listed = list(index(options.data).split(options.split))
    conditions = {"as listed": listed, "no hints or groups": [replace(x, hints=Hints(), group=None) for x in listed]}
    result = {"format": FORMAT, "version": __version__, "data": options.data.stem, "split": options.split}
    result["model"] = find_model(options.model).identity()
    result |= {name: measure(items, options.model, options.seeds) for name, items in conditions.items()}
except VoxproofError as error:
    sys.exit(f"error: {error}")
write_text(options.out / f"{options.data.stem}-{options.split}.json", text := json.dumps(result, indent=1) + "\n")
print(text, end="")
