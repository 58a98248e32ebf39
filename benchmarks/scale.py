"""Each command at the usual size and at ten times that: `python benchmarks/scale.py`. It makes its own inputs."""

import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import VOXPROOF, print_header, print_machine, print_row, run

from voxproof.io import Mesh, write_cloud, write_mesh

Commands = dict[str, tuple[object, ...]]


def objects(folder: Path, count: int) -> Commands:
    rng, data = np.random.default_rng(0), folder / "data"
    for number in range(count):
        points = rng.random((1024, 3), np.float32) ** (1 + number % 10)
        write_cloud(data / f"class{number % 10}" / f"{number}.pcd", points)
    model = folder / "run"
    return {
        "`train`, 100 iterations": ("train", "adaptive-binary-32", "--data", data, "--out", model, "--iterations", 100),
        "`evaluate`": ("evaluate", model, "--data", data, "--occlusion", 30, "--draws", 1),
    }


def points(folder: Path, count: int) -> Commands:
    cloud = folder / "cloud.pcd"
    write_cloud(cloud, np.random.default_rng(0).random((count, 3), np.float32))
    return {
        "`corrupt`": ("corrupt", cloud, folder / "corrupted.pcd", "--occlusion", 30, "--noise", "1%"),
        "`voxelize`": ("voxelize", cloud, folder / "grid.npy"),
    }


def faces(folder: Path, count: int) -> Commands:
    """A rippled sheet."""
    side = round((count / 2) ** 0.5) + 1
    x, y = np.meshgrid(*[np.linspace(0, 1, side)] * 2)
    vertices = np.stack([x, y, 0.1 * np.sin(9 * x) * np.cos(7 * y)], axis=-1).reshape(-1, 3)
    corners = np.arange(side**2, dtype=np.int32).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + np.array([0, 1, side, 1, side + 1, side], np.int32)).reshape(-1, 3)
    write_mesh(folder / "mesh.off", Mesh(vertices, triangles))
    return {"`convert`": ("convert", folder / "mesh.off", folder / "cloud.pcd")}


# The smallest size measures what a command costs with next to no input.
SIZES: dict[Callable[[Path, int], Commands], tuple[int, ...]] = {
    objects: (100, 5_000, 50_000),
    points: (100, 1_000_000, 10_000_000),
    faces: (200, 200_000, 2_000_000),
}


def main() -> None:
    print_machine()
    print_header(("Command", "Input", "Tiny input", "Usual size", "Ten times", "Growth past the tiny input's time"))
    for make, sizes in SIZES.items():
        costs = []
        for size in (sizes[0], *sizes):  # The first round compiles.
            with TemporaryDirectory() as scratch:
                os.environ["VOXPROOF_CACHE"] = str(Path(scratch, "cache"))
                costs.append({name: run(*VOXPROOF, *command) for name, command in make(Path(scratch), size).items()})
        for name in costs[0]:
            tiny, usual, large = (each[name] for each in costs[1:])
            growth = (large.seconds - tiny.seconds) / (usual.seconds - tiny.seconds)
            cells = (f"{cost.seconds:.2f} s, {cost.gigabytes:.2f} GB" for cost in (tiny, usual, large))
            print_row(name, f"{' / '.join(f'{size:,}' for size in sizes)} {make.__name__}", *cells, f"{growth:.1f}x")


if __name__ == "__main__":
    main()
