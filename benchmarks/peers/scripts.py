"""What a user would write in place of each command: `python -m benchmarks.peers.scripts NAME ARGUMENT...`.

Each imports only what it needs, since start-up is part of its time.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import plain
from voxproof.seeding import generator

Name = str | Path


def _clouds(source: Name) -> list[Path]:
    return sorted(Path(source).rglob("*.pcd")) or [Path(source)]


def info(path: Name) -> None:
    import trimesh

    mesh = trimesh.load_mesh(path, process=False)
    print(mesh.bounds, file=sys.stderr)
    print(len(mesh.faces))


def convert(path: Name, out: Name, leaf: Any) -> None:
    import open3d as o3d

    mesh = o3d.t.io.read_triangle_mesh(str(path))
    vertices, faces = mesh.vertex.positions.numpy(), mesh.triangle.indices.numpy()
    corners = vertices[faces]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    centre = areas @ corners.mean(axis=1) / areas.sum()
    low, high = plain.box(corners[areas > 0].reshape(-1, 3))
    sphere = o3d.geometry.TriangleMesh.create_icosahedron().subdivide_midpoint()
    scene, hits = o3d.t.geometry.RaycastingScene(), []
    scene.add_triangles(mesh)
    for direction in np.asarray(sphere.vertices):
        eye = centre + direction / np.linalg.norm(direction) * 2 * (high - low).max()
        up = (0, 0, 1) if direction[:2].any() else (0, 1, 0)
        rays = scene.create_rays_pinhole(57, centre.tolist(), eye.tolist(), up, 256, 256)
        depths = scene.cast_rays(rays)["t_hit"].numpy()
        met = np.isfinite(depths)
        hits.append(eye + rays.numpy()[met][:, 3:] * depths[met][:, None])
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(np.concatenate(hits)))
    o3d.io.write_point_cloud(str(out), cloud.voxel_down_sample(float(leaf)))


def corrupt(source: Name, out: Name) -> None:
    """30 % occlusion and 1 % noise."""
    from pypcd4 import PointCloud

    for path in _clouds(source):
        name = path.relative_to(source) if Path(source).is_dir() else Path(path.name)
        key = name.with_suffix("").as_posix()
        points = plain.occlude(PointCloud.from_path(path).numpy(), 30, generator("occlusion", key, 0, 0))
        points = plain.add_relative_noise(points, 1, generator("noise", key, 0, 0))
        Path(out, name).parent.mkdir(parents=True, exist_ok=True)
        header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {len(points)}\nPOINTS {len(points)}\nDATA binary\n"
        Path(out, name).write_bytes(header.encode() + points.astype(np.float32, copy=False).tobytes())


def voxelize(source: Name, out: Name) -> None:
    np.save(out, [plain.grid(plain.read_pcd(path)) for path in _clouds(source)])


class Exported:
    """An exported model in ONNX Runtime, fed by NumPy."""

    def __init__(self, folder: Name) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.card = json.loads(Path(folder, "model.json").read_text())
        self._session = onnxruntime.InferenceSession(Path(folder, "model.onnx"), options)

    def labels(self, clouds: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        from benchmarks.peers.encodings import encode

        encoded = [encode(self.card["encoding"], cloud, rng) for cloud in clouds]
        arrays = zip(self._session.get_inputs(), zip(*encoded, strict=True), strict=True)
        return self._session.run(None, {each.name: np.array(rows, np.float32) for each, rows in arrays})[0].argmax(
            axis=1
        )

    def classify(self, points: np.ndarray) -> str:
        return self.card["classes"][self.labels([points], generator("classify"))[0]]


def classify(path: Name, model: Name) -> None:
    print(Exported(model).classify(plain.read_pcd(path)))


def evaluate(model: Name, data: Name, draws: Any) -> None:
    """The default sweep's accuracies."""
    net, correct = Exported(model), []
    sweep = [("occlusion", plain.occlude, level) for level in (10.0, 20.0, 30.0)]
    sweep += [("noise", plain.add_relative_noise, level) for level in (0.5, 1, 2, 5)]
    for path in sorted(Path(data).glob("*/test/*.pcd")):
        points, key = plain.read_pcd(path), path.relative_to(data).with_suffix("").as_posix()
        clouds = [
            damage(points, level, generator(family, key, 0, draw))
            for family, damage, level in sweep
            for draw in range(int(draws))
        ]
        right = net.labels([points, *clouds], generator("encode")) == net.card["classes"].index(path.parts[-3])
        correct.append([right[0], *right[1:].reshape(len(sweep), -1).mean(axis=1)])
    print(json.dumps(np.mean(correct, axis=0).tolist()))


def report(out: Name, *runs: Name) -> None:
    from benchmarks.peers.pictures import report

    report([Path(run) for run in runs], Path(out))


def show(path: Name, out: Name) -> None:
    from benchmarks.peers.pictures import scatter

    scatter(plain.read_pcd(path), 640).savefig(out)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
