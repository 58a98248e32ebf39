"""A mesh file to a cloud file, with the paper's settings."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from embreex import mesh_construction, rtcore_scene
from scipy.spatial import KDTree

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.peers import scripts
from benchmarks.timing import VOXPROOF, Work, Workspace, command, script
from voxproof.io import read_cloud, read_mesh, write_mesh
from voxproof.scan.cameras import sphere_cameras
from voxproof.scan.scanner import PRESETS, stage, surface_hits

_PAPER = PRESETS["paper"]
_SEARCHED = 40


def _ours(inputs: Inputs, path: Path) -> Work:
    return inputs.writing(".pcd", lambda out: voxproof.convert(path, out, _PAPER))


def _same_cloud(ours: Path, theirs: Path) -> bool:
    """The filters' cells may start at different corners, so nearly every point must have another within two cells."""
    one, other = (read_cloud(path).points for path in (ours, theirs))
    gaps = (KDTree(a).query(b[::20])[0] for a, b in ((one, other), (other, one)))
    return all(np.quantile(gap, 0.99) < 2 * (_PAPER.leaf or 0) for gap in gaps)


def _hits(path: Path) -> int:
    return len(surface_hits(stage(read_mesh(path))))


def _against_rays(bench: Workspace, inputs: Inputs, work: str, given: str, path: Path) -> None:
    """Embree only casts the same rays into a scene that is already built, and is judged by its count of hits."""
    cameras, mesh, scene = sphere_cameras(), stage(read_mesh(path)).mesh, rtcore_scene.EmbreeScene()
    directions = np.concatenate([camera.rays() for camera in cameras]).astype(np.float32)
    origins = np.repeat([camera.eye for camera in cameras], _PAPER.resolution**2, axis=0).astype(np.float32)
    mesh_construction.TriangleMesh(scene, mesh.vertices.astype(np.float32), mesh.faces)
    peers = {"Embree": partial(scene.run, origins, directions)}
    bench.compare(
        work, given, _ours(inputs, path), peers, lambda _, faces: abs((faces >= 0).sum() / _hits(path) - 1) < 1e-4
    )


def _commands(bench: Workspace, inputs: Inputs, given: str, path: Path, with_pcl: bool) -> None:
    write_mesh(ply := inputs.new(".ply"), read_mesh(path))
    peers = {"Open3D": inputs.writing(".pcd", lambda out: script("convert", path, out, _PAPER.leaf))}
    if with_pcl and shutil.which("pcl_mesh2pcd") and shutil.which("xvfb-run"):
        settings = ("-level", 1, "-resolution", _PAPER.resolution, "-leaf_size", _PAPER.leaf, "-no_vis_result")
        peers["`pcl_mesh2pcd`"] = inputs.writing(
            ".pcd", lambda out: command("xvfb-run", "-a", "pcl_mesh2pcd", ply, out, *settings)
        )
    ours = inputs.writing(".pcd", lambda out: command(*VOXPROOF, "convert", path, out, "--preset", "paper"))
    bench.compare("`voxproof convert`", given, ours, peers, _same_cloud)


def run(bench: Workspace, inputs: Inputs) -> None:
    for given, path in inputs.meshes.items():
        peer = inputs.writing(".pcd", partial(scripts.convert, path, leaf=_PAPER.leaf))
        bench.compare("`convert()`", given, _ours(inputs, path), {"Open3D": peer}, _same_cloud)
    if bench.wants(work := "`convert()`, against the rays alone"):
        # The more rays hit, the more there is to filter, which Embree is spared.
        fullest = {f"most hits of {_SEARCHED} meshes": max(inputs.sample[:_SEARCHED], key=_hits)}
        for given, path in (inputs.meshes | fullest).items():
            _against_rays(bench, inputs, work, given, path)
    for number, (given, path) in enumerate(inputs.meshes.items()):
        _commands(bench, inputs, given, path, with_pcl=number == 0)
