"""Crowded tables, where joining too much is the usual mistake."""

from dataclasses import dataclass

import numpy as np
import pytest
from scenes import CAMERA, Solid, look, overlaps

from voxproof.segment import segment
from voxproof.study.frames import match_masks


@dataclass
class Ball:
    number: int
    centre: tuple
    radius: float

    def depths(self, eye, rays):
        start, squared = eye - self.centre, np.vecdot(rays, rays)
        with np.errstate(invalid="ignore"):
            root = np.sqrt((rays @ start) ** 2 - squared * (start @ start - self.radius**2))
        return np.nan_to_num((-(rays @ start) - root) / squared, nan=np.inf)


def can(number, at, width, height):
    return Solid(number, at, (width, width, height), round=True)


SCENES = {
    "a tall can on another": [can(1, (0, 0, 0), 0.11, 0.1), can(2, (0, 0, 0.1), 0.06, 0.15)],
    "a box that peeps over a large one": [
        Solid(1, (0, 0, 0), (0.3, 0.05, 0.2)),
        Solid(2, (0, 0.06, 0), (0.06, 0.04, 0.19), 20),
    ],
    "a flat box under an askew one": [
        Solid(1, (0, 0, 0), (0.26, 0.12, 0.04), -30),
        Solid(2, (0.01, -0.01, 0.04), (0.1, 0.22, 0.04)),
    ],
    "two dice": [Solid(n, (0.032 * n - 0.048, 0, 0), (0.026, 0.026, 0.026)) for n in (1, 2)],
    "a figure with a head": [Ball(1, (0, 0, 0.05), 0.05), Ball(1, (0.02, 0, 0.115), 0.035)],
    "two balls": [Ball(1, (-0.04, 0, 0.04), 0.04), Ball(2, (0.04, 0, 0.04), 0.04)],
}


@pytest.mark.parametrize("name", SCENES)
def test_parts_are_joined_and_neighbours_are_not(name):
    view = look(SCENES[name], 40, camera=CAMERA)
    scene = segment(view.frame)
    assert len(scene.objects) == view.mask.max() and min(overlaps(scene.mask, view.mask)) > 0.7


def crowd(rng):
    """Twelve boxes and cans that all but touch, and cans on four of them."""
    solids = []
    for place in range(12):
        x, y, height = 0.09 * (place % 4) - 0.135, 0.09 * (place // 4) - 0.09, rng.uniform(0.04, 0.13)
        box = Solid(len(solids) + 1, (x, y, 0), (0.075, 0.05, height), rng.uniform(0, 180))
        solids.append(box if rng.random() < 0.5 else can(box.number, box.at, 0.088, height))
        if place >= 8:
            solids.append(can(box.number + 1, (x, y, height), 0.045, rng.uniform(0.06, 0.1)))
    return solids


@pytest.mark.parametrize(("seed", "noise"), [(0, 0.001), (1, 0.004)])
def test_whatever_is_well_in_view_in_a_crowd_is_found(seed, noise):
    view = look(crowd(np.random.default_rng(seed)), 45, noise=noise, camera=CAMERA)
    scene, well_seen = segment(view.frame), np.flatnonzero(np.bincount(view.mask.ravel()) > 1500)[1:]
    assert len(well_seen) >= 10 and len(scene.objects) <= 16
    assert set(well_seen) <= set(match_masks(scene.mask, view.mask).values())
