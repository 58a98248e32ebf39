"""What a user would write in place of each command: `python -m benchmarks.peers.scripts NAME ARGUMENT...`.

Each imports only what it needs, since start-up is part of its time, and takes its input on trust.
"""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import plain

Name = str | Path


def _on_all_cores(function: Callable[[Path], Any], paths: list[Path]) -> list[Any]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.process_cpu_count()) as threads:
        return list(threads.map(function, paths))


def _session(path: Path, optimise: bool) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def points_scorer(model: Name) -> Callable[[np.ndarray], float]:
    """Gives the best score of a cloud in metres."""
    session, metres = _session(Path(model, "points.onnx"), optimise=False), np.array(1, np.float32)
    return lambda points: float(session.run(None, {"points": points, "metres": metres})[0].max())


def _encoding_scorer(model: Name) -> Callable[[list[np.ndarray], list[np.random.Generator]], np.ndarray]:
    from benchmarks.peers.encodings import encode

    session, card = (
        _session(Path(model, "model.onnx"), optimise=True),
        json.loads(Path(model, "model.json").read_text()),
    )

    def scores(clouds: list[np.ndarray], generators: list[np.random.Generator]) -> np.ndarray:
        encoded = [encode(card["encoding"], cloud, rng) for cloud, rng in zip(clouds, generators, strict=True)]
        arrays = zip(session.get_inputs(), zip(*encoded, strict=True), strict=True)
        return session.run(None, {each.name: np.array(rows, np.float32) for each, rows in arrays})[0]

    return scores


def classify(source: Name, model: Name) -> None:
    score = points_scorer(model)
    if Path(source).is_dir():
        print(_on_all_cores(lambda path: score(plain.read_pcd(path)), sorted(Path(source).glob("*.pcd"))))
    else:
        print([score(plain.read_pcd(source))])


def classify_encoded(path: Name, model: Name) -> None:
    print(_encoding_scorer(model)([plain.read_pcd(path)], [plain.generator("classify")]).max(axis=1).tolist())


def info(path: Name) -> None:
    low, high = plain.box(points := plain.read_pcd(path))
    print(json.dumps({"points": len(points), "min": low.tolist(), "max": high.tolist()}))


def corrupt(path: Name, out: Name) -> None:
    """30 % occlusion and 1 % noise."""
    points = plain.occlude(plain.read_pcd(path), 30, plain.generator("occlusion", Path(path).stem, 0, 0))
    points = plain.add_relative_noise(points, 1, plain.generator("noise", Path(path).stem, 0, 0))
    header = f"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {len(points)}\nPOINTS {len(points)}\nDATA binary\n"
    Path(out).write_bytes(header.encode() + points.tobytes())


def voxelize(path: Name, out: Name) -> None:
    if Path(path).suffix == ".laz":
        import laspy

        survey = laspy.read(path)
        points = np.array([survey.X, survey.Y, survey.Z]).T  # An adaptive grid needs neither scale nor offset.
    else:
        points = plain.read_pcd(path)
    np.save(out, plain.grid(points))


def show(path: Name, out: Name) -> None:
    """Of at most 20,000 points, which fill the picture."""
    from matplotlib.figure import Figure

    points, figure = plain.read_pcd(path), Figure((6.4, 6.4), dpi=100)
    axes: Any = figure.add_axes((0, 0, 1, 1), projection="3d")
    axes.set_axis_off()
    shown = points[:: 1 + len(points) // 20_000]
    axes.scatter(*shown.T, c=shown[:, 2], s=2, linewidths=0)
    figure.savefig(out)


def convert(folder: Name, out: Name, leaf: Any) -> None:
    """Open3D casts its rays on all cores."""
    import open3d as o3d

    Path(out).mkdir()
    for path in Path(folder).iterdir():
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
        o3d.io.write_point_cloud(str(Path(out, path.stem + ".pcd")), cloud.voxel_down_sample(float(leaf)))


def detect(model: Name, *paths: Name) -> None:
    from benchmarks.peers import frames

    score = points_scorer(model)
    print([frames.detect(*frames.read(Path(path)), score) for path in paths])


def evaluate(model: Name, data: Name, draws: Any) -> None:
    """The default sweep's accuracies."""
    scores, classes = _encoding_scorer(model), json.loads(Path(model, "model.json").read_text())["classes"]
    sweep = [("occlusion", plain.occlude, level) for level in (10.0, 20.0, 30.0)]
    sweep += [("noise", plain.add_relative_noise, level) for level in (0.5, 1, 2, 5)]

    def correct(path: Path) -> list[float]:
        points, key = plain.read_pcd(path), path.relative_to(data).with_suffix("").as_posix()
        clouds = [
            damage(points, level, plain.generator(family, key, 0, draw))
            for family, damage, level in sweep
            for draw in range(int(draws))
        ]
        generators = [plain.generator("encode", key, 0, draw) for draw in (0, *list(range(int(draws))) * len(sweep))]
        right = scores([points, *clouds], generators).argmax(axis=1) == classes.index(path.parts[-3])
        return [right[0], *right[1:].reshape(len(sweep), -1).mean(axis=1)]

    print(np.mean(_on_all_cores(correct, sorted(Path(data).glob("*/test/*.pcd"))), axis=0).tolist())


def train(*arguments: str) -> None:
    from benchmarks.peers.training import train

    train(*arguments)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
