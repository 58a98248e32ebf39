"""The patch encoding, and each encoding's graph in `points.onnx`."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.spatial.transform import Rotation

import voxproof
from voxproof import Cloud, Grid, Patches, PointSet, Smooth
from voxproof.demo.furniture import piece
from voxproof.encode import surface
from voxproof.encode.squaring import joint_axes
from voxproof.engines.onnx import PointsSession
from voxproof.nets.points_graph import points_onnx
from voxproof.nets.schema import NetParameter


@pytest.fixture(scope="module")
def view():
    """One side of a chair, in metres."""
    points = voxproof.scan_mesh(piece("chair", 0), voxproof.Scan(resolution=96))
    return voxproof.Corruption("view", 10).apply(points / np.ptp(points, axis=0).max()).astype(np.float32)


def flat(arrays):
    return np.concatenate([array.ravel() for array in arrays])


def test_both_forms_of_the_moments_are_the_weighted_covariance():
    columns = np.random.default_rng(0).normal(size=(3, 500)).astype(np.float32) / 2
    weights = np.maximum(1 - ((columns.T - columns[:, 4]) ** 2).sum(axis=1) / 0.8**2, 0)
    covariance = np.cov(columns, aweights=weights, bias=True)
    offset = np.average(columns, axis=1, weights=weights) - columns[:, 4]
    expected = [*(covariance / covariance.trace()).ravel(), *offset, weights.mean()]
    for moments in (surface.plain_moments, surface.fast_moments):
        assert np.allclose(moments(columns, 8, 0.8)[:, 4], expected, atol=1e-3)


def test_both_forms_of_the_axes_agree():
    rng = np.random.default_rng(0)
    turn = Rotation.random(rng=rng).as_matrix()
    shapes = turn.T @ (rng.random((20, 3, 1)) * np.eye(3)) @ turn
    axes = surface.plain_axes(shapes.astype(np.float32))
    assert np.allclose(axes, joint_axes(shapes), atol=1e-4) and np.allclose(np.abs(axes @ turn.T).max(axis=1), 1)


@pytest.mark.parametrize("degrees", [0, 37, 170, 265])
def test_place_heading_and_units_change_nothing(view, degrees):
    expected = flat(Patches().encode_cloud(Cloud(view, units="m", floor=-0.6)))
    moved = (view.astype(float) @ Rotation.from_euler("z", degrees, degrees=True).as_matrix() + (4e5, -3, 12)) * 1000
    assert np.allclose(flat(Patches().encode_cloud(Cloud(moved, units="mm", floor=11_400))), expected, atol=0.01)
    assert np.allclose(flat(Patches().encode(moved)), flat(Patches().encode(view)), atol=0.01)


def test_the_grid_is_the_objects_profile():
    rng = np.random.default_rng(0)
    seat, back = rng.uniform((0, 0, 0), (2, 1, 0), (1000, 3)), rng.uniform((0, 1, 0), (2, 1, 1), (1000, 3))
    turned = np.concatenate([seat, back]) @ Rotation.from_euler("z", 50, degrees=True).as_matrix()
    profile = Patches(cells=8).encode(turned.astype(np.float32))[2].sum(axis=0)
    assert profile[2:, :6].max() == 0 and profile[:2, 2:6].sum(axis=0).min() > 0 and profile[2:6, 6:].sum(1).min() > 0


def test_a_hint_counts_only_where_training_had_it(view):
    hinted, bare = Cloud(view, units="m", floor=-0.6), flat(Patches().encode(view))
    assert np.array_equal(flat(Patches().with_hints(False, False, 1).encode_cloud(hinted)), bare)
    for cloud in (hinted.without("units"), hinted.without("floor")):
        assert not np.array_equal(flat(Patches().encode_cloud(cloud)), bare)


def test_a_mirrored_part_differs_only_in_its_hand(view):
    (_, left), (_, right) = Patches().encode(view), Patches().encode(view * np.float32([-1, 1, 1]))
    (differing,) = np.flatnonzero(np.abs(left - right) > 0.01)
    assert left[differing] == pytest.approx(-right[differing]) and abs(left[differing]) == pytest.approx(1)


@pytest.mark.parametrize("points", [[[1, 2, 3]], [[0, 0, 0], [1, 0, 0]], [[0, 0, 0]] * 99 + [[1, 1, 0]]])
def test_a_degenerate_object_gives_finite_arrays(points):
    assert np.isfinite(flat(Patches().encode_cloud(Cloud(np.array(points, np.float32), units="m", floor=0.0)))).all()


def graph_of(encoding):
    """A `points.onnx` whose "net" only lays the encoding's arrays side by side."""
    net = NetParameter()
    shapes = [{"dim": [1, *shape]} for shape in encoding.shapes.values()]
    net.layer.add(name="input", type="Input", top=list(encoding.shapes), input_param={"shape": shapes})
    for name in encoding.shapes:
        net.layer.add(name=f"{name}_flat", type="Flatten", bottom=[name], top=[f"{name}_flat"])
    net.layer.add(name="prob", type="Concat", bottom=[f"{name}_flat" for name in encoding.shapes], top=["prob"])
    model = points_onnx(encoding, net, {})
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in onnx.load_from_string(model).graph.node} == {""}
    return PointsSession(model, Path("graph"))


@pytest.mark.parametrize(
    "encoding", [Patches(cells=8), Grid(size=8), Grid("fixed", "density", 8), Smooth(size=8)], ids=repr
)
def test_the_graph_gives_the_encodings_arrays_and_skips_invalid_rows(view, encoding):
    session, rng = graph_of(encoding), np.random.default_rng(0)
    for count, hints in ((len(view), {}), (700, {"units": "m"}), (50, {"units": "cm", "floor": -0.5})):
        points = view[rng.permutation(len(view))[: min(count, 4000)]]
        spoiled = np.insert(points, [3, 9, 20], np.float32([[0, 0, 0], [np.nan, 1, 1], [0, 0, 0]]), axis=0)
        expected = flat(encoding.encode_cloud(Cloud(points, **hints), rng))
        errors = np.abs(session.scores(Cloud(spoiled, **hints)) - expected)
        assert errors.max() < 0.05 and errors.mean() < 5e-4  # A patch of one point has only rounding for a shape.


def test_the_graph_of_a_point_set_has_the_same_points(view):
    rows = graph_of(PointSet(points=64)).scores(Cloud(view[::40][:50].copy())).reshape(3, -1).T
    expected = PointSet(points=64).encode(view[::40][:50].copy(), None)[0][:, 0].T
    assert np.allclose(np.unique(rows, axis=0), np.unique(expected, axis=0), atol=1e-5)
