import os
import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from matplotlib.image import imread, imsave

from voxproof.corrupt import parse_corruptions
from voxproof.corrupt.files import corrupt_files
from voxproof.demo.furniture import box
from voxproof.encode import Grid, PointSet, StoredEncoding
from voxproof.errors import VoxproofError
from voxproof.io import Mesh, read_cloud, write_cloud, write_mesh
from voxproof.report.render import View, draw_cloud, draw_grid, draw_mesh
from voxproof.report.show import DRAWINGS, drawing_of, gallery, show

FRONT = View(side=96, azimuth=-90, elevation=0)


def inked(picture):
    return picture.min(axis=2) < 250


@pytest.fixture
def cloud(tmp_path):
    write_cloud(tmp_path / "$a_b^$.pcd", np.random.default_rng(0).random((500, 3)))
    return tmp_path / "$a_b^$.pcd"


def test_a_box_keeps_its_proportions_whatever_its_place_and_stray_vertices():
    mesh = box((0, 4), (0, 0.01), (0, 1))
    picture = draw_mesh(Mesh(np.vstack([mesh.vertices + 1e6, [0, 0, 0]]), mesh.faces), FRONT)
    assert inked(picture).any(axis=0).sum() / inked(picture).any(axis=1).sum() == pytest.approx(4, rel=0.1)


def test_a_cloud_has_x_to_the_right_and_z_up():
    ink = inked(draw_cloud(np.array([[0.0, 0, 0], [1, 0, 1]]), FRONT))
    assert ink[:48, 48:].any() and ink[48:, :48].any()
    assert not ink[:48, :48].any() and not ink[48:, 48:].any()


def test_a_grid_is_indexed_z_y_x_and_darker_where_it_is_denser():
    grid = np.zeros((4, 4, 4), np.float32)
    grid[3, 0, 0], grid[0, 0, 3] = 1, 0.1
    picture = draw_grid(grid, FRONT).astype(int)
    blue = picture[..., 2] - picture[..., 0] > 15
    assert not blue[:48, 48:].any() and not blue[48:, :48].any()
    assert picture[:48, :48][blue[:48, :48]].mean() < picture[48:, 48:][blue[48:, 48:]].mean() - 30


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("points", [[[1.0, 2, 3]], [[0.0, 0, 0], [1e-20, 0, 0]], [[0.0, 0, 0], [0, 0, 1e12]]])
def test_a_cloud_with_no_volume_is_drawn(points):
    assert inked(draw_cloud(np.array(points), FRONT)).any()


def test_every_encoding_has_a_drawing():
    assert set(DRAWINGS) == set(get_args(StoredEncoding.__value__))


def test_the_damage_is_that_of_corrupt(cloud, tmp_path):
    damage = parse_corruptions([30], ["2%"])
    corrupt_files(cloud, tmp_path / "damaged.pcd", damage, seed=3)
    expected = draw_cloud(read_cloud(tmp_path / "damaged.pcd").points, FRONT, read_cloud(cloud).points)
    draw, words = drawing_of(cloud, damage, seed=3)
    assert words == "350 points" and np.array_equal(draw(FRONT), expected)


@pytest.mark.parametrize("encoding", [None, Grid(size=8), PointSet(points=64)])
def test_show_writes_a_picture(cloud, tmp_path, encoding):
    show(cloud, tmp_path / "out.png", encoding=encoding)
    assert 0.02 < inked(imread(tmp_path / "out.png")[100:, :, :3] * 255).mean() < 0.8


def test_show_replaces_only_its_own_pictures(cloud, tmp_path):
    out = tmp_path / "out.png"
    imsave(out, np.zeros((670, 640)))
    with pytest.raises(VoxproofError, match="was made from something else"):
        show(cloud, out)
    gallery([(np.zeros((640, 640, 3)), "as release 0.2.0 wrote it")], 1).savefig(out)
    show(cloud, out)
    first = out.read_bytes()
    show(cloud, out, encoding=Grid(size=8))
    assert out.read_bytes() != first


def test_a_mesh_with_no_surface_is_named(tmp_path):
    write_mesh(tmp_path / "line.off", Mesh(np.outer(range(3), [1.0, 0, 0]), np.array([[0, 1, 2]], np.int32)))
    with pytest.raises(VoxproofError, match=r"line\.off: the mesh has no surface"):
        show(tmp_path / "line.off", tmp_path / "out.png")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_asks_for_a_file(cloud):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    code = "import sys; from voxproof.report.show import show; show(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", code, cloud], env=environment, capture_output=True, text=True)
    assert "VoxproofError: there is no display" in done.stderr
