"""Work at the usual size and at ten times that: `python -m benchmarks.scale`. It makes its own inputs.

Each size has a process of its own and an empty cache, and is timed after a first round on a tiny input.
"""

import json
import os
import resource
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import voxproof
from benchmarks.results import markdown_header, markdown_row
from benchmarks.timing import command, processor, wall_seconds
from voxproof.io import Mesh, write_cloud, write_mesh
from voxproof.parallel import cores

Timings = dict[str, float]
_STEPS = 20
_MEMORY = "Peak memory"


def write_objects(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        points = rng.random((1024, 3), np.float32) ** (1 + number % 10)
        write_cloud(folder / "data" / f"class{number % 10}" / f"{number}.pcd", points)


def time_objects(folder: Path) -> Timings:
    train = partial(voxproof.train, "adaptive-binary-32", folder / "data", folder / "run", iterations=_STEPS)
    whole = wall_seconds(train)
    steps = train().record.checks[0].step_seconds
    return {
        f"`train`: {_STEPS} steps": steps,
        "`train`: reading every file, and validating": whole - steps,
        "`evaluate`, clean": wall_seconds(partial(voxproof.evaluate, folder / "run", folder / "data", [])),
    }


def write_points(folder: Path, count: int) -> None:
    write_cloud(folder / "cloud.pcd", np.random.default_rng(0).random((count, 3), np.float32))


def _median_of_three(work: Callable[[Path], object], folder: Path, suffix: str) -> float:
    return statistics.median(wall_seconds(partial(work, folder / f"{number}{suffix}")) for number in range(3))


def time_points(folder: Path) -> Timings:
    damage = voxproof.parse_corruptions([30], ["1%"])
    corrupt = partial(voxproof.corrupt_files, folder / "cloud.pcd", corruptions=damage)
    return {
        "`corrupt`": _median_of_three(corrupt, folder, ".pcd"),
        "`voxelize`": _median_of_three(partial(voxproof.voxelize_files, folder / "cloud.pcd"), folder, ".npy"),
    }


def write_faces(folder: Path, count: int) -> None:
    """A rippled sheet."""
    side = round((count / 2) ** 0.5) + 1
    x, y = np.meshgrid(*[np.linspace(0, 1, side)] * 2)
    vertices = np.stack([x, y, 0.1 * np.sin(9 * x) * np.cos(7 * y)], axis=-1).reshape(-1, 3)
    corners = np.arange(side**2, dtype=np.int32).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + np.array([0, 1, side, 1, side + 1, side], np.int32)).reshape(-1, 3)
    write_mesh(folder / "mesh.off", Mesh(vertices, triangles))


def time_faces(folder: Path) -> Timings:
    return {"`convert`": _median_of_three(partial(voxproof.convert, folder / "mesh.off"), folder, ".pcd")}


CASES = {
    "objects": (write_objects, time_objects, 5_000),
    "points": (write_points, time_points, 1_000_000),
    "faces": (write_faces, time_faces, 200_000),
}


def measure(unit: str, count: int) -> Timings:
    write, time_work, _ = CASES[unit]
    for size in (50, count):
        with TemporaryDirectory() as scratch:
            os.environ["VOXPROOF_CACHE"] = str(Path(scratch, "cache"))
            write(Path(scratch), size)
            timings = time_work(Path(scratch))
    return timings | {_MEMORY: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def main() -> None:
    if len(sys.argv) == 3:
        print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
        return
    print(f"{processor()}, {cores()} cores\n")
    print(markdown_header("Input", "Work", "Usual size", "Ten times", "Ratio"))
    for unit, (_, _, usual) in CASES.items():
        small, large = (json.loads(command(sys.executable, "-m", __spec__.name, unit, n)) for n in (usual, 10 * usual))
        for name in small:
            cells = (f"{each[name]:.3g} {'GB' if name == _MEMORY else 's'}" for each in (small, large))
            print(
                markdown_row(f"{usual:,} and {10 * usual:,} {unit}", name, *cells, f"{large[name] / small[name]:.1f}x")
            )


if __name__ == "__main__":
    main()
