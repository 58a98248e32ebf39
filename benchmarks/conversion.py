"""A mesh to a cloud on one core, beside Embree and PCL: `python benchmarks/conversion.py MESHES`.

Needs the `bench` extra, and for PCL's row `pcl-tools` and `xvfb`.
"""

import argparse
import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import VOXPROOF, print_header, print_machine, print_row, run, seconds
from embreex import mesh_construction, rtcore_scene

from voxproof.io import find_files, read_mesh, write_mesh
from voxproof.scan.cameras import sphere_cameras
from voxproof.scan.convert import convert
from voxproof.scan.scanner import PRESETS, stage, surface_hits


def ours(path: Path, folder: Path) -> float:
    """From the OFF file to the PCD file, with the median of three times."""
    return float(
        np.median(
            [seconds(partial(convert, path, folder / f"{n}-{path.stem}.pcd", PRESETS["paper"])) for n in range(3)]
        )
    )


def embree(path: Path, origins: np.ndarray, directions: np.ndarray) -> tuple[float, int, int]:
    """The rays alone, with the scene built beforehand. Also Embree's count of hits, and ours."""
    staged = stage(read_mesh(path))
    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, staged.mesh.vertices.astype(np.float32), staged.mesh.faces)
    hits = int((scene.run(origins, directions) >= 0).sum())
    return seconds(partial(scene.run, origins, directions), 3), hits, len(surface_hits(staged))


def pcl(path: Path, folder: Path) -> float:
    write_mesh(folder / "mesh.ply", read_mesh(path))
    settings = ("-level", 1, "-resolution", 256, "-leaf_size", 0.7, "-no_vis_result")
    return run("xvfb-run", "-a", "pcl_mesh2pcd", folder / "mesh.ply", folder / "pcl.pcd", *settings).seconds


def compare(files: list[Path], pcl_count: int, folder: Path) -> None:
    cameras = sphere_cameras()
    directions = np.concatenate([camera.rays() for camera in cameras]).astype(np.float32)
    origins = np.repeat([camera.eye for camera in cameras], 256**2, axis=0).astype(np.float32)
    ours(files[0], folder / "warm")
    mine = np.array([ours(path, folder) for path in files])
    theirs, their_hits, our_hits = np.array([embree(path, origins, directions) for path in files]).T
    print_header(("Peer", "Meshes", "Peer, s a mesh", "voxproof, s a mesh", "Ratio", "Worst mesh"))

    def row(name: str, peer: np.ndarray) -> None:
        same = mine[: len(peer)]
        ratios = (f"{peer.sum() / same.sum():.1f}x", f"{(peer / same).min():.1f}x")
        print_row(name, len(peer), f"{peer.mean():.3f}", f"{same.mean():.4f}", *ratios)

    row("Embree, rays only", theirs)
    if pcl_count and shutil.which("pcl_mesh2pcd") and shutil.which("xvfb-run"):
        row("`pcl_mesh2pcd`", np.array([pcl(path, folder) for path in files[:pcl_count]]))
    print(f"\nHits differ from Embree's by at most {np.abs(our_hits / their_hits - 1).max():.4%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", type=Path)
    parser.add_argument("--sample", type=int, default=40, help="meshes to time beside Embree")
    parser.add_argument("--pcl", type=int, default=2, help="how many of them to give PCL")
    parser.add_argument("--whole", action="store_true", help="also time `voxproof convert` on all, on every core")
    options = parser.parse_args()
    files = find_files(options.meshes)
    print_machine()
    with TemporaryDirectory() as scratch:
        if options.whole:
            cost = run(*VOXPROOF, "convert", options.meshes, Path(scratch, "all"), "--preset", "paper")
            print(f"All {len(files):,} meshes: {cost.seconds:.0f} s, {cost.gigabytes:.2f} GB\n")
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        sample = np.random.default_rng(0).permutation(len(files))[: options.sample]
        compare([files[number] for number in sample], options.pcl, Path(scratch))


if __name__ == "__main__":
    main()
