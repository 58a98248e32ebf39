import numpy as np
import pytest
import trimesh
from scipy.interpolate import RBFInterpolator
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.stats import binom
from shapes import box_surface, sphere_surface

from voxproof.corrupt import KINDS, Corruption, apply_each, modelnet40_c, parse_kind
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.seeding import generator

LEVELS = range(1, 6)
DENSE = sphere_surface(6000)
COUNTS = {
    "background": [1046, 1049, 1053, 1058, 1075],
    "upsampling": [1228, 1280, 1365, 1536, 2048],
    "cutout": [964, 934, 874, 814, 724],
    "density": [949, 874, 799, 724, 649],
}
NOT_REFITTED = ("gaussian", "cutout", "density", "density_inc")


def pair(kind, level, seed=0, points=DENSE):
    """The clean points and the damaged ones, row by row."""
    clean = modelnet40_c.clean_cloud(points, generator(seed))
    return clean, KINDS[f"mn40c-{kind}"].apply(points, level, generator(seed)).astype(float)


def unfitted(clean, damaged):
    """Without the scale and the shift that fitted the cloud to the cube."""
    a, b = clean - clean.mean(axis=0), damaged - damaged[: len(clean)].mean(axis=0)
    return b * (a * a).sum() / (a * b[: len(clean)]).sum() + clean.mean(axis=0)


def linear_part(clean, damaged):
    return np.linalg.lstsq(np.c_[clean, np.ones(len(clean))], damaged)[0][:3]


@pytest.mark.parametrize("kind", modelnet40_c.CORRUPTIONS)
def test_point_counts_and_extents(kind):
    points = box_surface((3, 2, 1), 3000) + 50
    clouds = [Corruption(f"mn40c-{kind}", level).apply(points) for level in LEVELS]
    assert list(map(len, clouds)) == COUNTS.get(kind, [1024] * 5)
    for cloud in clouds:
        if kind in NOT_REFITTED:
            assert 0.85 < np.linalg.norm(cloud, axis=1).max() < 1.12
        else:
            assert np.ptp(cloud, axis=0).max() == pytest.approx(2)
            assert np.allclose(cloud.max(axis=0), -cloud.min(axis=0), atol=1e-6)


@pytest.mark.parametrize("level", LEVELS)
def test_noise_has_its_published_size(level):
    clean, noisy = pair("uniform", level)
    moves = unfitted(clean, noisy) - clean
    assert (np.abs(moves).max(), moves.std()) == pytest.approx(np.array([1, 3**-0.5]) * 0.01 * level, rel=0.06)
    clean, noisy = pair("gaussian", level)
    assert (noisy - clean).std() == pytest.approx([0.01, 0.015, 0.02, 0.025, 0.03][level - 1], rel=0.05)
    clean, noisy = pair("impulse", level)
    moves = np.abs(unfitted(clean, noisy) - clean)
    moved = moves[moves.max(axis=1) > 0.05]
    assert len(moved) == [34, 40, 51, 68, 102][level - 1] and np.allclose(moved, 0.1, atol=0.005)
    clean, denser = pair("upsampling", level)
    gaps = KDTree(clean).query(unfitted(clean, denser)[1024:], p=np.inf)[0]
    assert 0.04 < gaps.max() <= 0.0501
    clean, cluttered = pair("background", level)
    assert unfitted(clean, cluttered)[1024:].std() == pytest.approx(3**-0.5, rel=0.15)


@pytest.mark.parametrize(("level", "degrees"), [(1, 2.5), (3, 7.5), (5, 15)])
def test_rotation_is_near_its_angle_about_each_of_pointnets_axes(level, degrees):
    turns = [linear_part(*(each[:, [0, 2, 1]] * (-1, 1, 1) for each in pair("rotation", level, n))) for n in range(30)]
    angles = np.array(
        [Rotation.from_matrix(t / np.cbrt(np.linalg.det(t))).as_euler("XYZ", degrees=True) for t in turns]
    )
    assert 2.2 < np.abs(np.abs(angles) - degrees).max() < 2.501
    assert 0.3 < (angles > 0).mean() < 0.7


@pytest.mark.parametrize("level", [1, 5])
def test_shear_leaves_heights_alone(level):
    matrices = np.array([linear_part(*pair("shear", level, seed)) for seed in range(20)])
    matrices /= matrices[:, :1, :1]
    assert np.allclose(matrices[:, :, 2], (0, 0, 1), atol=1e-5)
    shares = np.abs(matrices[:, (1, 2, 0, 2), (0, 0, 1, 1)])
    assert 0.045 < np.abs(shares - 0.05 * level).max() < 0.0501


def test_free_form_distortion_is_the_sum_over_its_lattice():
    rng = generator(0)
    stored = modelnet40_c.clean_cloud(DENSE, rng)[:, [0, 2, 1]] * (-1, 1, 1)
    shares, moved = rng.uniform(-0.3, 0.3, (3, 5, 5, 5)), (stored + 1) / 2
    x, y, z = (binom.pmf(np.arange(5)[:, None], 4, axis) for axis in moved.T)
    moved += np.einsum("aijk,in,jn,kn->na", shares, x, y, z)
    expected = modelnet40_c.in_cube(moved.copy())[:, [0, 2, 1]] * (-1, 1, 1)
    assert np.allclose(pair("distortion", 3)[1], expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:`degree`")
@pytest.mark.parametrize(("kind", "kernel"), [("rbf", "multiquadric"), ("rbf_inv", "inverse_multiquadric")])
def test_radial_distortions_are_scipys_interpolation(kind, kernel):
    lattice = np.mgrid[-1:1:5j, -1:1:5j, -1:1:5j].reshape(3, -1).T
    moves = np.random.default_rng(0).uniform(-0.125, 0.125, (125, 3))
    expected = RBFInterpolator(lattice, moves, kernel=kernel, epsilon=2, degree=1)(DENSE[:200])
    assert np.allclose(modelnet40_c.interpolated_moves(DENSE[:200], moves, kind == "rbf_inv"), expected, atol=1e-5)
    for level in (1, 5):
        clean, bent = pair(f"distortion_{kind}", level)
        assert 0.6 < np.linalg.norm(unfitted(clean, bent) - clean, axis=1).mean() / (0.025 * level) < 1


def test_clusters_are_removed_thinned_and_kept_dense():
    for kind, least, most in (("cutout", 0.15, 0.6), ("density", 0.1, 0.4)):
        clean, fewer = pair(kind, 1)
        gaps = KDTree(fewer).query(clean)[0]
        assert (gaps > 1e-5).sum() == 1024 - len(fewer) and least < gaps.max() < most
    denser = pair("density_inc", 1)[1]
    # 100 of 2,048 points on the unit sphere lie within a chord of 0.44, and the others keep out of there.
    middle = denser[:100].mean(axis=0)
    distances = np.linalg.norm(denser - middle / np.linalg.norm(middle), axis=1)
    assert distances[:100].max() < 0.55 and distances[100:].min() > 0.33


def ball():
    sphere = trimesh.creation.icosphere(4, radius=7)
    return Mesh(np.vstack([sphere.vertices + 30, [[900, 0, 0]]]), sphere.faces.astype(np.int32))


def azimuth_gap(toward, level):
    return abs((np.degrees(np.arctan2(-toward[0], toward[1])) - 72 * level + 180) % 360 - 180)


@pytest.mark.parametrize("level", LEVELS)
def test_occlusion_is_the_cap_that_a_camera_above_sees(level):
    points = Corruption("mn40c-occlusion", level).apply(ball()).points.astype(float)
    centre = np.linalg.lstsq(np.c_[2 * points, np.ones(1024)], (points**2).sum(axis=1))[0][:3]
    normals = (points - centre) / np.linalg.norm(points - centre, axis=1, keepdims=True)
    toward = normals.mean(axis=0) / np.linalg.norm(normals.mean(axis=0))
    assert points.shape == (1024, 3) and np.ptp(points, axis=0).max() == pytest.approx(2)
    assert 27 < np.degrees(np.arcsin(toward[2])) < 63 and azimuth_gap(toward, level) < 39
    assert (normals @ toward).min() == pytest.approx(1 / 3, abs=0.07)  # The horizon from three radii away.


@pytest.mark.parametrize("level", LEVELS)
def test_lidar_points_lie_on_beams_a_degree_apart(level):
    points = Corruption("mn40c-lidar", level).apply(ball()).points.astype(float)
    assert points.shape == (768, 3) and np.abs(np.linalg.norm(points, axis=1) - 1).max() < 0.025
    around, up = np.radians(72 * level + generator("mn40c-lidar", "", 0, 0).uniform(-36, 36)), np.radians(22.5)
    rays = points - 5 * np.array([-np.sin(around) * np.cos(up), np.cos(around) * np.cos(up), np.sin(up)])
    angles = np.degrees(np.arccos(rays[:, 2] / np.linalg.norm(rays, axis=1)))
    steps = angles - angles.min()
    assert np.allclose(steps, steps.round(), atol=1e-3) and 21 <= steps.max() <= 23.1  # The ball spans 23°.


def test_clouds_and_meshes_each_refuse_the_others_kinds():
    with pytest.raises(VoxproofError, match="cast on a mesh"):
        Corruption("mn40c-lidar", 1).apply(DENSE)
    with pytest.raises(VoxproofError, match="acts on clouds"):
        Corruption("mn40c-shear", 1).apply(ball())
    with pytest.raises(VoxproofError, match="at least 1 and under 6"):
        Corruption("mn40c-shear", 0)


@pytest.mark.parametrize("points", [DENSE, DENSE[:40], np.ones((1, 3))], ids=["dense", "sparse", "one point"])
def test_a_sweep_gives_what_each_corruption_gives_alone(points):
    sweep = [each for each in parse_kind("all") if each.name in KINDS and KINDS[each.name].sample]
    for each, swept in zip(sweep, apply_each(sweep, Cloud(np.float32(points)), "a", 1, 2), strict=True):
        assert np.isfinite(swept.points).all() and np.array_equal(swept.points, each.apply(points, "a", 1, 2))


def test_a_benchmarks_corruptions_start_from_one_sample():
    fewer, more = (Corruption(kind, 0).apply(DENSE, "a") for kind in ("dropout_global", "add_global"))
    assert KDTree(more).query(fewer)[0].max() == 0
