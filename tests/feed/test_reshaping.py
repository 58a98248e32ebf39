import numpy as np
import pytest
from scipy.spatial import KDTree
from shapes import box_surface, sphere_surface

from voxproof.corrupt.reshaping import grafted, warped
from voxproof.encode import Smooth
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources


@pytest.mark.parametrize("seed", range(5))
def test_warping_bends_without_tearing_whatever_the_units(seed):
    points = sphere_surface(1000)
    bent, large = (warped(points * scale, 10, np.random.default_rng(seed)) for scale in (1, 100))
    assert np.allclose(bent * 100, large)
    gaps, nearest = KDTree(points).query(points, [2])
    stretch = np.linalg.norm(bent - bent[nearest[:, 0]], axis=1) / gaps[:, 0]
    assert 0.3 < stretch.min() < stretch.max() < 2.5
    affine = np.column_stack([points, np.ones(1000)])
    assert np.abs(affine @ np.linalg.lstsq(affine, bent, rcond=None)[0] - bent).max() > 0.02


@pytest.mark.parametrize("seed", range(5))
def test_a_graft_counts_the_donors_points_and_brings_them_to_size(seed):
    points = sphere_surface(1000)
    mixed, share = grafted(points, box_surface((500, 500, 500), 3000) + 9000, 0.5, np.random.default_rng(seed))
    foreign = KDTree(points).query(mixed)[0] > 0
    assert foreign.sum() == pytest.approx(share * len(mixed), abs=1) and (~foreign).sum() >= 500
    assert 0 < share <= 0.5 and np.abs(mixed).max() < 3.1


def test_mixed_targets_keep_the_larger_share_for_the_label(clouds):
    feed = Feed(sources=Sources((str(clouds),)), encoding=Smooth(size=8), mix=0.5, batch_size=30)
    *_, labels, targets = BatchSource(feed).batch(0)
    own = targets[np.arange(30), labels.astype(int)]
    assert np.allclose(targets.sum(axis=1), 1) and own.min() >= 0.5 and 5 < (own < 1).sum() < 25
