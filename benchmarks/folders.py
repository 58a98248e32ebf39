"""Many files, and very large ones. Each comes at two sizes, ten times apart, to show whether the time is linear."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import voxproof
from benchmarks.files import same_scores, voxelizing
from benchmarks.inputs import LARGE, Inputs
from benchmarks.timing import Contest, Job, script, voxproof_command
from voxproof.io import read_cloud, read_mesh
from voxproof.scan.cameras import sphere_cameras
from voxproof.scan.scanner import PRESETS, stage, surface_hits

_PAPER = PRESETS["paper"]


def _classify(files: int, inputs: Inputs) -> Contest:
    folder = inputs.cloud_folder(files)
    ours = partial(voxproof_command, "classify", folder, "--model", inputs.model, "--units", "m", "--json")
    return Contest(ours, {"ONNX Runtime": partial(script, "classify", folder, inputs.model)}, same_scores)


def _same_clouds(ours: Path, theirs: Path) -> bool:
    """The filters' cells start at different corners, so nearly every point must have another close to it."""
    for path in ours.glob("*.pcd"):
        one, other = read_cloud(path).points, read_cloud(theirs / path.name).points
        gaps = (KDTree(a).query(b[::20])[0] for a, b in ((one, other), (other, one)))
        if any(np.quantile(gap, 0.99) > max(2 * (_PAPER.leaf or 0), 0.02 * np.ptp(one, axis=0).max()) for gap in gaps):
            return False
    return len(list(ours.glob("*.pcd"))) == len(list(theirs.iterdir()))


def _convert(files: int, inputs: Inputs) -> Contest:
    (folder := inputs.new()).mkdir()
    for number, path in enumerate(inputs.sample[: inputs.count(files)]):
        path.copy(folder / f"{number}{path.suffix}")
    ours = inputs.writing("", lambda out: voxproof_command("convert", folder, out, "--preset", "paper"))
    peer = inputs.writing("", lambda out: script("convert", folder, out, _PAPER.leaf))
    return Contest(ours, {"Open3D": peer}, _same_clouds)


def _against_rays(largest: bool, inputs: Inputs) -> Contest:
    """Embree only casts the same rays into a scene that is already built, and is judged by its count of hits."""
    from embreex import mesh_construction, rtcore_scene

    path, cameras, scene = inputs.mesh(largest), sphere_cameras(), rtcore_scene.EmbreeScene()
    staged = stage(read_mesh(path))
    directions = np.concatenate([camera.rays() for camera in cameras]).astype(np.float32)
    origins = np.repeat([camera.eye for camera in cameras], _PAPER.resolution**2, axis=0).astype(np.float32)
    mesh_construction.TriangleMesh(scene, staged.mesh.vertices.astype(np.float32), staged.mesh.faces)
    ours, hits = inputs.writing(".pcd", lambda out: voxproof.convert(path, out, _PAPER)), len(surface_hits(staged))
    peers = {"Embree's rays alone": partial(scene.run, origins, directions)}
    return Contest(ours, peers, lambda _, faces: abs((faces >= 0).sum() / hits - 1) < 1e-4)


def _survey(points: int, inputs: Inputs) -> Contest:
    import laspy

    cloud, header = inputs.cloud(points).astype(float), laspy.LasHeader(point_format=0)
    header.scales, header.offsets = np.full(3, 0.001), np.array([500_000.0, 4_000_000.0, 0.0])
    survey = laspy.LasData(header)
    survey.xyz = (cloud - cloud.min(axis=0)) * (100 / np.ptp(cloud, axis=0).max()) + header.offsets
    survey.write(path := inputs.new(".laz"))
    return voxelizing(inputs, path, "laspy")


JOBS = [
    *(Job("`classify`", f"{n:,} files", partial(_classify, n)) for n in (300, 3000)),
    *(Job("`convert`", f"{n} meshes", partial(_convert, n)) for n in (4, 40)),
    Job("`convert()`, in a loop", "the median mesh", partial(_against_rays, False)),
    Job("`convert()`, in a loop", "the largest mesh", partial(_against_rays, True)),
    *(Job("`voxelize`", f"LAZ of {n:,} points", partial(_survey, n)) for n in (LARGE, 10 * LARGE)),
]
