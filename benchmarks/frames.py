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


def _open3d_up(depth: np.ndarray, camera: DepthCamera, stride: int, leaf: float, trials: int) -> np.ndarray:
    """Open3D's usual recipe: thin the cloud, remove a RANSAC plane, and cluster the rest with DBSCAN.

    It is spared the boxes, and carrying the clusters back to every pixel.
    """
    lens = open3d.camera.PinholeCameraIntrinsic(*depth.shape[::-1], camera.fx, camera.fy, camera.cx, camera.cy)
    image, scale = open3d.geometry.Image(depth), 1 / (camera.depth_scale or 0.001)
    cloud = open3d.geometry.PointCloud.create_from_depth_image(image, lens, depth_scale=scale, stride=stride)
    cloud = cloud.voxel_down_sample(leaf)
    plane, inliers = cloud.segment_plane(0.01, 3, trials)
    cloud.select_by_index(inliers, invert=True).cluster_dbscan(leaf + 0.01, 5)
    return plane[:3] * np.sign(plane[3])


def _ours(depths: Depths) -> list[tuple[float, float, float]]:
    return [segment(Frame.from_depth(*each)).up for each in depths]


def _theirs(depths: Depths, stride: int, leaf: float, trials: int) -> list[np.ndarray]:
    return [_open3d_up(*each, stride, leaf, trials) for each in depths]


def run(bench: Workspace, inputs: Inputs) -> None:
    paths = sorted(inputs.frames.glob("*.png"))
    if not paths:
        print(f"{inputs.frames} holds no depth images: pass --frames to time segmentation")
        return
    paths = [paths[int(place)] for place in np.linspace(0, len(paths) - 1, _FRAMES)]
    depths = [(np.array(Image.open(path)), read_camera(path.with_suffix(".json"))) for path in paths]
    given = "{} frames of {} × {}".format(_FRAMES, *depths[0][0].shape[::-1])
    for work, peer, settings in (
        ("`segment`", "Open3D, 5 mm cells", (1, 0.005, 200)),
        ("`segment`, against one pixel in 16", "Open3D, 1 cm cells", (4, 0.01, 100)),
    ):
        peers = {peer: partial(_theirs, depths, *settings)}
        bench.compare(work, given, partial(_ours, depths), peers, lambda a, b: np.vecdot(a, b).min() > 0.99)
    if bench.wants(work := "`Detector.detect`, once loaded"):
        with Detector() as detector:
            detect = lambda: [detector.detect(Frame.from_depth(*each)) for each in depths]  # noqa: E731
            bench.compare(work, given, detect, {}, limit=_FRAMES / 30)
