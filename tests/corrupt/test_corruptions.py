import numpy as np
import pytest
from pcl_reference import requires_pcl, run_pcl
from support import tree_bytes

from voxproof.corrupt import KINDS, Corruption, add_noise, add_relative_noise, apply_each, occlude, parse_corruptions
from voxproof.corrupt.files import corrupt_files
from voxproof.corrupt.occlusion import remove_nearest
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.io import index, read_cloud


def cloud(count, seed=0):
    return (np.random.default_rng(seed).random((count, 3)) * (50, 20, 10)).astype(np.float32)


@pytest.mark.parametrize("seed", range(20))
def test_occlusion_agrees_with_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    # Rounding gives many equal distances and some equal points.
    points = np.round(cloud(int(rng.integers(1, 400)), seed) / 5) if seed % 2 else cloud(300, seed)
    percent = rng.uniform(0, 99.9)
    centre = np.random.default_rng(seed).integers(len(points))
    order = np.argsort(((points.astype(float) - points[centre]) ** 2).sum(axis=1), kind="stable")
    expected = np.delete(points, order[: int(len(points) * percent / 100)], axis=0)
    assert np.array_equal(occlude(points, percent, np.random.default_rng(seed)), expected)


def test_occlusion_tells_apart_distances_that_float32_cannot():
    points = np.array([[0, 0, 0], *([1 + 1e-12 * step, 0, 0] for step in (3, 1, 4, 2))])
    assert np.array_equal(remove_nearest(points, 0, 3), points[[1, 3]])


@pytest.mark.parametrize("count", [10, 5000])
def test_noise_is_numpys_draw_at_any_size(count):
    points = cloud(count)
    expected = points + 0.3 * np.random.default_rng(1).standard_normal((count, 3))
    assert np.array_equal(add_noise(points, 0.3, np.random.default_rng(1), "xyz"), expected.astype(np.float32))


def test_levels_made_together_equal_those_made_alone():
    points, sweep = cloud(300), parse_corruptions([10, 30], ["1%", "5%", 0.1, 2, "2%"])
    for corruption, together in zip(sweep, apply_each(sweep, Cloud(points), "key", 3, 1), strict=True):
        together = together.points
        assert np.array_equal(together, corruption.apply(points, "key", 3, 1))


@requires_pcl
def test_occlusion_removes_what_pcls_neighbour_search_finds(tmp_path):
    points = cloud(2000)
    np.save(tmp_path / "in.npy", points)
    code = """
cloud = pcl.PointCloud(np.load("in.npy"))
np.save("out.npy", cloud.make_kdtree_flann().nearest_k_search_for_point(cloud, 17, 600)[0])
"""
    run_pcl(code, tmp_path)
    assert np.array_equal(remove_nearest(points, 17, 600), np.delete(points, np.load(tmp_path / "out.npy"), axis=0))


@pytest.mark.parametrize(("axis", "moved"), [("z", (0, 0, 1)), ("xyz", (1, 1, 1))])
def test_noise_has_the_deviation_asked_for(axis, moved):
    points, rng = cloud(50_000), np.random.default_rng(0)
    for noisy, sigma in ((add_noise(points, 0.3, rng, axis), 0.3), (add_relative_noise(points, 2, rng, axis), 1.0)):
        assert np.allclose((noisy - points).std(axis=0), sigma * np.array(moved), rtol=0.02)
        assert np.abs((noisy - points).mean(axis=0)).max() < 0.02 * sigma


def test_yaw_keeps_heights_and_distances():
    points = cloud(100)
    turned = Corruption(kind="yaw", level=180).apply(points)
    assert np.allclose(turned[:, 2], points[:, 2], atol=1e-5) and not np.allclose(turned, points, atol=1)
    assert np.allclose(
        np.linalg.norm(turned - turned[0], axis=1), np.linalg.norm(points - points[0], axis=1), atol=1e-4
    )


ON_CLOUDS = {name for name, kind in KINDS.items() if not kind.on_meshes}


@pytest.mark.parametrize("kind", sorted(ON_CLOUDS - {"mirror", "tumble", "no-floor", "no-hints", "part-view"}))
def test_each_object_seed_and_draw_has_its_own_damage(kind):
    points, corruption = cloud(500), Corruption(kind=kind, level=3)
    first = corruption.apply(points, "a", 0, 0)
    assert np.array_equal(points, cloud(500))
    assert np.array_equal(first, corruption.apply(points, "a", 0, 0))
    assert not any(
        np.array_equal(first, corruption.apply(points, *other)) for other in (("b", 0, 0), ("a", 1, 0), ("a", 0, 1))
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"occlusion": ["100"]}, "under 100"),
        ({"noise": ["-1"]}, "at least 0"),
        ({"noise": ["nan"]}, "at least 0"),
        ({"noise": ["0,5"]}, "not a number"),
        ({"noise_axis": "y"}, "z, xyz"),
    ],
)
def test_bad_levels_are_refused(arguments, cause):
    with pytest.raises(VoxproofError, match=cause):
        parse_corruptions(**arguments)


def test_written_test_sets_are_the_evaluators_first_draw_whatever_the_workers(clouds, tmp_path):
    occlusion, noise = parse_corruptions([30], ["2%"])
    for workers in (1, 3):
        corrupt_files(clouds, tmp_path / str(workers), [occlusion, noise], seed=5, workers=workers)
    assert tree_bytes(tmp_path / "1") == tree_bytes(tmp_path / "3")
    for item in index(clouds).test:
        expected = noise.apply(occlusion.apply(read_cloud(item.path).points, item.key, 5), item.key, 5)
        assert np.array_equal(read_cloud(tmp_path / "1" / item.name).points, expected)


def test_a_draw_for_another_key_is_not_taken_for_current(clouds, tmp_path):
    corrupt_files(clouds / "bed" / "test", tmp_path / "test", parse_corruptions([30]))
    outcome = corrupt_files(clouds / "bed", tmp_path, parse_corruptions([30]))
    assert (outcome.made, outcome.current, len(outcome.failures)) == (4, 0, 1)
