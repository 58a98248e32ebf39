"""Segmenting real table-top frames, and naming their objects too."""

from functools import partial

import numpy as np
import open3d
from PIL import Image

from benchmarks.inputs import Inputs
from benchmarks.timing import Workspace
from voxproof.inference.detect import Detector
from voxproof.segment import DepthCamera, Frame, read_camera, segment

_FRAMES = 8
type Depths = list[tuple[np.ndarray, DepthCamera]]


def plane_and_clusters(depth: np.ndarray, camera: DepthCamera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Open3D's usual recipe: up, the thinned points above the plane, and their clusters.

    It is spared the boxes, and carrying the clusters back to every pixel.
    """
    lens = open3d.camera.PinholeCameraIntrinsic(*depth.shape[::-1], camera.fx, camera.fy, camera.cx, camera.cy)
    scale = 1 / (camera.depth_scale or 0.001)
    cloud = open3d.geometry.PointCloud.create_from_depth_image(
        open3d.geometry.Image(depth), lens, np.eye(4), scale, 3, 2
    )
    cloud = cloud.voxel_down_sample(0.005)
    plane, inliers = cloud.segment_plane(0.01, 3, 100)
    above = cloud.select_by_index(inliers, invert=True)
    return plane[:3] * np.sign(plane[3]), np.asarray(above.points), np.asarray(above.cluster_dbscan(0.012, 5))


def _ours(depths: Depths) -> list[tuple[float, float, float]]:
    return [segment(Frame.from_depth(*each)).up for each in depths]


def _theirs(depths: Depths) -> list[np.ndarray]:
    return [plane_and_clusters(*each)[0] for each in depths]


def run(bench: Workspace, inputs: Inputs) -> None:
    paths = sorted(inputs.frames.glob("*.png"))
    if not paths:
        print(f"{inputs.frames} holds no depth images: pass --frames to time segmentation")
        return
    paths = [paths[int(place)] for place in np.linspace(0, len(paths) - 1, _FRAMES)]
    depths = [(np.array(Image.open(path)), read_camera(path.with_suffix(".json"))) for path in paths]
    given = "{} frames of {} × {}".format(_FRAMES, *depths[0][0].shape[::-1])
    peers = {"Open3D": partial(_theirs, depths)}
    bench.compare("`segment`", given, partial(_ours, depths), peers, lambda a, b: np.vecdot(a, b).min() > 0.99)
    if bench.wants(work := "`Detector.detect`, once loaded"):
        with Detector() as detector:
            detect = lambda: [detector.detect(Frame.from_depth(*each)) for each in depths]  # noqa: E731
            bench.compare(work, given, detect, {}, limit=_FRAMES / 30)
