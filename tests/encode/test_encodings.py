import math

import numpy as np
import pytest
from pcl_reference import requires_pcl, run_pcl

from voxproof.encode import Grid, PointSet, voxelize
from voxproof.encode.grid import GRIDS, OCCUPANCIES
from voxproof.errors import VoxproofError
from voxproof.geometry.motion import rotation
from voxproof.io import index, read_cloud
from voxproof.papers.occlusion.controls import UnfilledPointSet

DEGENERATE = {
    "one point": [[1, 2, 3]],
    "collinear": [[0, 0, 0], [1, 0, 0], [2, 0, 0]],
    "flat": [[0, 0, 5], [1, 0, 5], [0, 2, 5]],
    "cube": [[0, 0, 0], [1, 1, 1]],
}


def counts_by_hand(points, size, fixed):
    points = points.astype(float)
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    leaf = (np.full(3, extent.max()) if fixed else extent) / size
    counts = np.zeros((size,) * 3)
    for point in points:
        x, y, z = (min(math.floor(value), size - 1) for value in (point - low) / leaf)
        counts[z, y, x] += 1
    return counts


@pytest.mark.parametrize("grid", ["adaptive", "fixed"])
@pytest.mark.parametrize("size", [1, 7, 32, 64])
def test_grids_agree_with_brute_force(grid, size):
    rng = np.random.default_rng(size)
    points = (rng.normal(size=(1500, 3)) * rng.uniform(0.5, 3, 3) - 4).astype(np.float32)
    counts = counts_by_hand(points, size, grid == "fixed")
    assert np.array_equal(voxelize(points, grid, size, "binary"), counts > 0)
    assert np.allclose(voxelize(points, grid, size, "density"), counts / counts.max())


@requires_pcl
@pytest.mark.parametrize("grid", ["adaptive", "fixed"])
def test_occupied_cells_are_those_of_pcls_voxel_grid(grid, tmp_path):
    # With the minimum at the origin and leaves that are powers of two, PCL's cells are ours.
    points = (np.random.default_rng(0).random((3000, 3)) * (16, 8, 4)).astype(np.float32)
    points[:2] = (0, 0, 0), (16, 8, 4)
    leaf = (1.0, 1.0, 1.0) if grid == "fixed" else (1.0, 0.5, 0.25)
    np.save(tmp_path / "in.npy", points)
    code = f"""
grid = pcl.PointCloud(np.load("in.npy")).make_voxel_grid_filter()
grid.set_leaf_size(*{leaf})
np.save("out.npy", grid.filter().to_array())
"""
    run_pcl(code, tmp_path)
    cells = np.minimum(np.load(tmp_path / "out.npy") // leaf, 15)
    assert set(map(tuple, cells[:, ::-1])) == set(map(tuple, np.argwhere(voxelize(points, grid, 16))))


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_objects_give_valid_tensors(name):
    points = np.array(DEGENERATE[name], np.float32)
    for encoding in (Grid(grid=grid, occupancy=occupancy, size=8) for grid in GRIDS for occupancy in OCCUPANCIES):
        (tensor,) = encoding.encode(points)
        assert (tensor.min(), tensor.max(), np.count_nonzero(tensor)) == (0, 1, len(points))
    assert np.abs(PointSet(points=8).encode(points, np.random.default_rng(0))[0]).max() <= 1


def test_survey_coordinates_give_the_same_grid():
    points = np.random.default_rng(0).integers(0, 1021, (2000, 3)) / 1024
    assert np.array_equal(voxelize(points + (500_000, 5_000_000, 0)), voxelize(points))  # noqa: RUF005


def test_area_follows_the_surface_and_not_the_density():
    rng = np.random.default_rng(0)
    # A 2 × 2 × 2 grid: a whole floor in one cell, the same ten times as dense in the next, and half a floor above.
    floors = [((0, 0, 0), (1, 1, 0), 1000), ((1, 0, 0), (1, 1, 0), 10_000), ((0, 1.5, 2), (1, 0.5, 0), 1000)]
    points = np.vstack(
        [corner + rng.random((count, 3)) * sides for corner, sides, count in floors] + [[0, 0, 0], [2, 2, 2]]
    )
    grid = voxelize(points, "fixed", 2, "area")
    assert grid[0, 0, 0] == grid[0, 0, 1] == 1
    assert grid[1, 1, 0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("degrees", [20, 100, 215, 300])
def test_the_oriented_grid_undoes_a_turn(clouds, degrees):
    sofa = read_cloud(next(item.path for item in index(clouds).train if "sofa" in item.key)).points
    turned = sofa @ rotation(2, degrees).T

    def overlap(grid):
        first, second = voxelize(sofa, grid, 8), voxelize(turned, grid, 8)
        return (first * second).sum() / np.maximum(first, second).sum()

    assert overlap("oriented") > 0.9 > overlap("adaptive")


def test_point_sets_are_distinct_points_in_the_unit_sphere():
    points = np.random.default_rng(0).normal(size=(500, 3)) * 30 + 7
    rows = PointSet(points=64).encode(points, np.random.default_rng(1))[0][:, 0].T
    assert len(np.unique(rows, axis=0)) == 64
    assert np.allclose(rows.mean(axis=0), 0, atol=1e-6) and np.isclose(np.linalg.norm(rows, axis=1).max(), 1)
    repeated = PointSet(points=64).encode(points[:10], np.random.default_rng(1))[0][:, 0].T
    assert len(np.unique(repeated, axis=0)) == 10


def test_the_unfilled_control_leaves_the_occluded_share_of_rows():
    points = np.random.default_rng(0).normal(size=(500, 3)) + 70
    for leftover, unfilled in (("zeros", lambda rows: rows == 0), ("stale", lambda rows: rows > 60)):
        encoding = UnfilledPointSet(points=100, occlusion=30, leftover=leftover)
        assert unfilled(encoding.encode(points, np.random.default_rng(0))[0]).all(axis=0).sum() == 30


@pytest.mark.parametrize("arguments", [{"size": 0}, {"size": 513}, {"grid": "round"}, {"occupancy": "mass"}])
def test_bad_settings_are_refused(arguments):
    with pytest.raises(VoxproofError, match="must be"):
        Grid(**arguments)
