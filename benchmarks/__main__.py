"""Time each feature beside its peers, on one core, and write the tables of docs/speed.md."""

import argparse
import os
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import results

ROOT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data/modelnet10"), help="meshes, in class folders")
    parser.add_argument("--frames", type=Path, default=Path("data/tabletop-frames/test"), help="depth images")
    parser.add_argument("--only", nargs="+", choices=results.GROUPS, default=list(results.GROUPS), help="these groups")
    parser.add_argument("--row", default="", metavar="TEXT", help="only the rows with this in their Work column")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a machine that has other work")
    parser.add_argument("--no-save", action="store_true", help="print the rows, and leave the page as it is")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder: pass --data, or run `voxproof fetch modelnet10 {options.data}`")
    if missing := [name for name in ("embreex", "open3d", "pypcd4", "torch") if not find_spec(name)]:
        parser.error(f"{', '.join(missing)} not found: install voxproof with its `bench` and `torch` extras")

    # Libraries size their thread pools when they load, so this comes before any of them does.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ.update({f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
    os.environ.update(CUDA_VISIBLE_DEVICES="", PYTHONPATH=str(ROOT))
    from benchmarks.inputs import Inputs
    from benchmarks.timing import Workspace

    with TemporaryDirectory(prefix="voxproof-bench-") as scratch:
        os.environ["VOXPROOF_CACHE"] = str(Path(scratch, "cache"))
        inputs, timed = Inputs(options.data.absolute(), Path(scratch), options.frames), 0
        for group in options.only:
            bench, start = Workspace(options.row, options.cpu_time), time.perf_counter()
            import_module(f"benchmarks.{group}").run(bench, inputs)
            print(f"{group}: {len(bench.rows)} rows in {time.perf_counter() - start:.0f} s\n", flush=True)
            timed += len(bench.rows)
            if bench.rows and not options.no_save:
                stored = results.store(ROOT / "benchmarks/results.json", group, bench.rows, whole=not options.row)
                results.write_page(ROOT / "docs/speed.md", stored)
    if not timed:
        parser.error(f"no row has {options.row!r} in its Work column")


if __name__ == "__main__":
    main()
