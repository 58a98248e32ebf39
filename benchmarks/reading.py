"""Each format, as other programs write it."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import open3d as o3d
import pypcd4
import trimesh

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.timing import VOXPROOF, Workspace, close, command, script
from voxproof.io import Cloud, Mesh, Points, read_mesh, write_mesh

Readers = dict[str, Callable[[str], Any]]
_PCL_LOOP = "import pcl, sys\nfor line in sys.stdin: print(len(pcl.load(line.strip()).to_array()), flush=True)"
_MESH_FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    "OFF": (".off", {}),
    "PLY mesh, binary": (".ply", {}),
    "PLY mesh, text": (".ply", {"encoding": "ascii"}),
    "STL, binary": (".stl", {}),
    "STL, text": (".stl", {"file_type": "stl_ascii"}),
    "OBJ": (".obj", {}),
    "GLB": (".glb", {}),
}
_MESH_READERS: Readers = {
    "Open3D": o3d.io.read_triangle_mesh,
    "trimesh": partial(trimesh.load_mesh, process=False),
}


@contextmanager
def _pcl() -> Iterator[Readers]:
    """Debian's python-pcl runs under the system's Python. It answers with the number of points."""
    if not Path("/usr/lib/python3/dist-packages/pcl").is_dir():
        yield {}
        return
    with subprocess.Popen(["/usr/bin/python3", "-Ic", _PCL_LOOP], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as pcl:

        def read(path: str) -> int:
            assert pcl.stdin and pcl.stdout
            pcl.stdin.write(f"{path}\n".encode())
            pcl.stdin.flush()
            return int(pcl.stdout.readline())

        yield {"PCL": read}


def _open3d_write(path: str, points: Points, **options: bool) -> None:
    o3d.t.io.write_point_cloud(path, o3d.t.geometry.PointCloud(o3d.core.Tensor(points)), **options)


def _write_text_pcd(path: str, points: Points) -> None:
    """Open3D ends each line with a space, which pypcd4 cannot read."""
    pypcd4.PointCloud.from_xyz_points(points).save(path, pypcd4.Encoding.ASCII)


def _cloud_formats(pcl: Readers) -> dict[str, tuple[str, Callable[[str, Points], None], Readers]]:
    """Each format's suffix, writer and readers."""
    open3d: Readers = {"Open3D": lambda path: o3d.t.io.read_point_cloud(path).point.positions.numpy()}
    pcd = {**open3d, **pcl, "pypcd4": lambda path: pypcd4.PointCloud.from_path(path).numpy()}
    ply = {**open3d, "trimesh": lambda path: trimesh.load(path, process=False).vertices}  # type: ignore[attr-defined]
    csv: Readers = {"NumPy": partial(np.loadtxt, delimiter=",", skiprows=1)}
    return {
        "PCD, binary": (".pcd", _open3d_write, pcd),
        "PCD, compressed": (".pcd", partial(_open3d_write, compressed=True), pcd),
        "PCD, text": (".pcd", _write_text_pcd, pcd),
        "PLY cloud, binary": (".ply", _open3d_write, ply),
        "XYZ": (".xyz", _open3d_write, {**open3d, "NumPy": np.loadtxt}),
        "CSV": (".csv", partial(np.savetxt, fmt="%.6f", delimiter=",", header="x,y,z", comments=""), csv),
        "NPY": (".npy", np.save, {"NumPy": np.load}),
    }


def _same_cloud(ours: Cloud, theirs: Any) -> bool:
    return len(ours.points) == theirs if isinstance(theirs, int) else close(ours.points, theirs)


def _same_surface(ours: Mesh, theirs: Any) -> bool:
    """Readers merge and reorder vertices as they please, so the areas are compared."""
    area = theirs.area if isinstance(theirs, trimesh.Trimesh) else theirs.get_surface_area()
    return close(trimesh.Trimesh(ours.vertices, ours.faces, process=False).area, area)


# Where our reader is that library, and then our checks of what it returns.
_CALLED = {"NPY": {"NumPy": 0}}


def _compare(bench: Workspace, name: str, given: str, path: Path, readers: Readers, agree: Callable) -> None:
    peers = {peer: partial(reader, str(path)) for peer, reader in readers.items()}
    bench.compare(name, given, partial(voxproof.read, path), peers, agree, _CALLED.get(name))


def run(bench: Workspace, inputs: Inputs) -> None:
    for name in filter(bench.wants, _MESH_FORMATS):
        suffix, options = _MESH_FORMATS[name]
        for given, source in inputs.meshes.items():
            mesh, path = read_mesh(source), inputs.new(suffix)
            if suffix == source.suffix:
                path = source
            elif suffix == ".off":
                write_mesh(path, mesh)
            else:
                trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).export(path, **options)
            _compare(bench, name, given, path, _MESH_READERS, _same_surface)
    with _pcl() as pcl:
        for name, (suffix, write, readers) in _cloud_formats(pcl).items():
            for given, points in inputs.clouds.items() if bench.wants(name) else ():
                write(str(path := inputs.new(suffix)), points)
                _compare(bench, name, given, path, readers, _same_cloud)
    for given, path in inputs.meshes.items():
        ours, theirs = partial(command, *VOXPROOF, "info", path), partial(script, "info", path)
        bench.compare("`voxproof info`", given, ours, {"trimesh": theirs}, lambda ours, faces: faces.strip() in ours)
