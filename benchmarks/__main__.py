"""Time whole jobs beside the scripts that a user would write instead, and fill in docs/speed.md."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import results
from benchmarks.inputs import Inputs
from benchmarks.timing import Stopwatch
from voxproof.errors import VoxproofError

ROOT = Path(__file__).parents[1]
STORED, PAGE = ROOT / "benchmarks/results.json", ROOT / "docs/speed.md"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/modelnet10"), help="meshes, in class folders")
    parser.add_argument("--frames", type=Path, default=Path("data/tabletop-frames/test"), help="depth images")
    parser.add_argument("--model", default="scan", help="a shipped or exported model that has a points.onnx")
    parser.add_argument("--only", nargs="+", choices=results.GROUPS, default=list(results.GROUPS), help="these groups")
    parser.add_argument("--row", default="", metavar="TEXT", help="only the rows with this in their job or input")
    parser.add_argument("--again", action="store_true", help="also time the rows that are current")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that has other work")
    parser.add_argument("--no-save", action="store_true", help="print the rows, and leave the page as it is")
    parser.add_argument("--tiny", action="store_true", help="only try each row once, on a tiny input, and save nothing")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder: pass --data, or run `voxproof fetch modelnet10 {options.data}`")
    return options


def main() -> None:
    options = _options()
    saving, watch = not (options.no_save or options.tiny), Stopwatch(options.cpu_time, once=options.tiny)
    stamp = results.stamp(ROOT, watch.conditions, options.data.resolve(), options.frames.resolve(), options.model)
    stored, failures = results.load(STORED), 0
    os.environ.update(CUDA_VISIBLE_DEVICES="", PYTHONPATH=str(ROOT))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryDirectory(prefix="voxproof-bench-") as scratch:
        os.environ["VOXPROOF_CACHE"] = str(Path(scratch, "cache"))
        inputs = Inputs(options.data.absolute(), options.frames.absolute(), options.model, Path(scratch), options.tiny)
        jobs = [(group, job) for group in results.GROUPS for job in import_module(f"benchmarks.{group}").JOBS]
        order = [job.name for _, job in jobs]
        wanted = [(group, job) for group, job in jobs if group in options.only and options.row in job.name]
        if not wanted:
            sys.exit(f"no row has {options.row!r} in its job or input")
        for group, job in wanted:
            if not (saving and not options.again and job.name in stored and stored[job.name].stamp == stamp):
                try:
                    seconds, peers = watch.time(job, inputs)
                except VoxproofError as error:
                    print(f"{job.name}: {error}", file=sys.stderr, flush=True)
                    failures += 1
                    continue
                row = results.Row(group, job.work, job.given, seconds, peers, job.goal, watch.conditions, stamp)
                stored = {name: each for name in order if (each := row if name == job.name else stored.get(name))}
                if saving:
                    results.save(STORED, PAGE, stored)
            print(results.line(stored[job.name]), flush=True)
    sys.exit(f"{failures} of {len(wanted)} rows failed" if failures else 0)


if __name__ == "__main__":
    main()
