"""Cameras, depth images, clouds and bags, as other programs write them."""

import json
import sys

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from scenes import THREE, look

from voxproof import VoxproofError, write_cloud
from voxproof.segment import DepthCamera, Frame, read_camera, read_frames, read_mask

VIEW = look(THREE)
OURS = {"fx": 262.5, "fy": 262.5, "cx": 159.5, "cy": 119.5, "depth_scale": 0.001}
MATRIX = [262.5, 0, 159.5, 0, 262.5, 119.5, 0, 0, 1]
CAMERAS = {
    "ours.json": "\ufeff" + json.dumps(OURS),
    "open3d.json": json.dumps(
        {"width": 320, "height": 240, "intrinsic_matrix": np.reshape(MATRIX, (3, 3)).T.ravel().tolist()}
    ),
    "bop.json": json.dumps({"cam_K": MATRIX, "depth_scale": 1.0}),
    "scene_camera.json": json.dumps({"3": {"cam_K": [1] * 9}, "7": {"cam_K": MATRIX, "depth_scale": 1.0}}),
    "calibration.yaml": f"image_width: 320\nimage_height: 240\ncamera_matrix:\n  rows: 3\n  data: {MATRIX}\n",
    "echo.yaml": f"height: 240\nwidth: 320\ndistortion_model: plumb_bob\nd: [0, 0, 0, 0, 0]\nk: {MATRIX}\n---\n",
}


def assert_is_the_view(frame):
    assert np.abs(np.nan_to_num(frame.points) - VIEW.cloud).max() < 1e-5


def depth_file(folder, name="000007.png", depth=VIEW.depth, camera=OURS):
    path = folder / name
    np.save(path, depth) if path.suffix == ".npy" else Image.fromarray(depth).save(path)
    if camera:
        path.with_suffix(".json").write_text(json.dumps(camera))
    return path


@pytest.mark.parametrize("name", CAMERAS)
def test_each_kind_of_camera_file_gives_the_same_points(tmp_path, name):
    (tmp_path / name).write_text(CAMERAS[name], "utf-8")
    assert_is_the_view(*read_frames(depth_file(tmp_path, camera=None), tmp_path / name))


@pytest.mark.parametrize("name", ["metres.npy", "metres.tiff"])
def test_floats_are_metres(tmp_path, name):
    camera = {key: OURS[key] for key in ("fx", "fy", "cx", "cy")}
    assert_is_the_view(*read_frames(depth_file(tmp_path, name, (VIEW.depth / 1000).astype(np.float32), camera)))


def test_rays_undo_the_lens_distortion():
    k1, k2, p1, p2 = distortion = (-0.2, 0.05, 0.002, -0.001)
    x, y, _ = DepthCamera(262.5, 262.5, 159.5, 119.5, distortion=distortion).rays(240, 320)[10, 300]
    r = x * x + y * y
    column = 159.5 + 262.5 * (x * (1 + k1 * r + k2 * r * r) + 2 * p1 * x * y + p2 * (r + 2 * x * x))
    assert column == pytest.approx(300, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"camera": None}, "no camera"),
        ({"camera": {"fx": 262.5}}, "has no fy, cx, cy"),
        ({"camera": OURS | {"fx": "wide"}}, "not a camera"),
        ({"camera": OURS | {"depth_scale": 1000}}, "depth scale of 1000 is wrong"),
        ({"camera": OURS | {"depth_scale": 1}}, "depth scale of 1 is wrong"),
        ({"camera": OURS | {"cx": 319.5, "cy": 239.5}}, "does not suit an image of 320 × 240"),
        ({"camera": OURS | {"width": 640, "height": 480}}, "the camera is for 640 × 480"),
        ({"depth": (VIEW.depth // 8).astype(np.uint8)}, "8-bit"),
        ({"depth": np.zeros((240, 320, 3), np.uint8)}, "colour image"),
        ({"depth": VIEW.depth * 0}, "no measurement"),
        ({"name": "photo.jpg", "depth": np.zeros((240, 320, 3), np.uint8)}, "holds no depth"),
    ],
)
def test_a_bad_frame_is_refused_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(VoxproofError, match=cause):
        next(read_frames(depth_file(tmp_path, **changes)))


def test_damaged_files_are_named(tmp_path):
    path = depth_file(tmp_path)
    path.write_bytes(path.read_bytes()[:5000])
    for name in ("a.yaml", "a.json", "a.bag", "a.mcap", "a.db3", "a.npy"):
        (tmp_path / name).write_text("{[: nonsense")
        with pytest.raises(VoxproofError, match=name):
            read_camera(tmp_path / name) if name.endswith(("yaml", "json")) else next(read_frames(tmp_path / name))
    with pytest.raises(VoxproofError, match=r"000007.png: .*truncated"):
        next(read_frames(path))


def test_a_cloud_in_the_wrong_units_is_refused():
    with pytest.raises(VoxproofError, match="--units"):
        Frame.from_cloud(VIEW.cloud * 1000)


def test_organised_files_keep_their_image_and_flat_ones_recover_it(tmp_path):
    np.save(tmp_path / "organised.npy", VIEW.cloud)
    header = b"FIELDS x y z\nWIDTH 320\nHEIGHT 240\nVIEWPOINT 0 0 0 0 1 0 0\nDATA binary\n"
    (tmp_path / "organised.pcd").write_bytes(header + VIEW.cloud.tobytes())
    write_cloud(tmp_path / "flat.pcd", VIEW.cloud[VIEW.depth > 0])
    for name, shape in {"organised.npy": (240, 320), "organised.pcd": (240, 320), "flat.pcd": (76_800,)}.items():
        (frame,) = read_frames(tmp_path / name)
        assert frame.shape == shape and frame.up is None and frame.focal == pytest.approx(262.5)
        assert_is_the_view(frame)


def test_masks_may_be_grey_or_have_a_palette_but_not_colours(tmp_path):
    for mode in ("P", "RGB", "LA", "I;16"):
        Image.fromarray(VIEW.mask).convert(mode).save(tmp_path / "mask.png")
        assert np.array_equal(read_mask(tmp_path / "mask.png"), VIEW.mask)
    Image.fromarray(VIEW.mask[..., None] * np.uint8([80, 0, 20])).save(tmp_path / "mask.png")
    with pytest.raises(VoxproofError, match="colour"):
        read_mask(tmp_path / "mask.png")


def write_bag(path, topics, depths=(VIEW.depth,) * 3):
    """Padded rows and points, as drivers send them."""
    ros1 = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)

    def new(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def message(topic, second):
        header = new("std_msgs/Header", *[0] * ros1, new("builtin_interfaces/Time", second, 500_000_000), "optical")
        if topic.endswith("camera_info"):
            lens = (np.zeros(5), np.array(MATRIX, float), np.eye(3).ravel(), np.zeros(12))
            region = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
            return new("sensor_msgs/CameraInfo", header, 240, 320, "plumb_bob", *lens, 0, 0, region)
        if topic.endswith("points"):
            fields = [new("sensor_msgs/PointField", axis, 4 * number, 7, 1) for number, axis in enumerate("xyz")]
            data = np.pad(VIEW.cloud, ((0, 0), (0, 0), (0, 1))).view(np.uint8).ravel()
            return new("sensor_msgs/PointCloud2", header, 240, 320, fields, False, 16, 5120, data, False)
        data = np.pad(depths[second], ((0, 0), (0, 4))).astype(">u2").view(np.uint8).ravel()
        return new("sensor_msgs/Image", header, 240, 320, "16UC1" if "depth" in topic else "mono8", 1, 648, data)

    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9) as bag:
        for topic in topics:
            kind = message(topic, 0).__msgtype__
            connection = bag.add_connection(topic, kind, typestore=store)
            for second in range(len(depths)):
                serialise = store.serialize_ros1 if ros1 else store.serialize_cdr
                bag.write(connection, second * 10**9, serialise(message(topic, second), kind))
    return path


@pytest.mark.parametrize("name", ["one.bag", "two"])
@pytest.mark.parametrize("topics", [["/points"], ["/depth/image_raw", "/depth/camera_info", "/grey/image_raw"]])
def test_bags_give_their_frames(tmp_path, name, topics):
    frames = list(read_frames(write_bag(tmp_path / name, topics), every=2))
    assert [(frame.index, frame.time) for frame in frames] == [(0, 0.5), (2, 2.5)]
    assert frames[1].stem == f"{name[:3]}-000002"
    assert_is_the_view(frames[1])


def test_a_bag_says_which_topics_it_has_and_what_it_lacks(tmp_path, monkeypatch):
    bag = write_bag(tmp_path / "a.bag", ["/points", "/depth/image_raw"])
    for topic, cause in {
        None: "--topic: /depth/image_raw, /points",
        "/other": "those are /depth/image_raw, /points",
        "depth/image_raw": "no CameraInfo",
    }.items():
        with pytest.raises(VoxproofError, match=cause):
            next(read_frames(bag, topic=topic))
    assert_is_the_view(next(read_frames(bag, VIEW.camera, topic="/depth/image_raw")))
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(VoxproofError, match=r"voxproof\[ros\]"):
        next(read_frames(bag))


def test_an_empty_message_does_not_end_a_bag(tmp_path, cli):
    bag = write_bag(tmp_path / "a.bag", ["/depth/image", "/depth/camera_info"], [VIEW.depth * 0, VIEW.depth])
    done = cli("detect", bag, "--json")
    assert done.status == 1 and "frame 0: the depth image holds no measurement" in done.err
    assert [(row["frame"], len(row["objects"])) for row in json.loads(done.out)] == [(1, 3)]
