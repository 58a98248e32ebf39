"""Making new shapes out of old ones: bending an object, grafting a piece of another onto it, and replacing it."""

import numpy as np

from voxproof.corrupt.occlusion import keep_nearest, remove_nearest
from voxproof.geometry.bounds import bounds, longest_side
from voxproof.geometry.cloud import Points
from voxproof.geometry.motion import rotation, subsample, transform
from voxproof.jit import fast_kernel

_ANCHORS = 4
_REACH = 0.3
_STRETCH = 1.4
_SHIFT = 0.08


@fast_kernel
def _blended(points: Points, anchors: np.ndarray, matrices: np.ndarray, shifts: np.ndarray, reach: float) -> Points:
    moved = np.empty_like(points)
    for i in range(len(points)):
        total = u = v = w = 0.0
        for k in range(len(anchors)):
            x, y, z = points[i, 0] - anchors[k, 0], points[i, 1] - anchors[k, 1], points[i, 2] - anchors[k, 2]
            weight = 1 / (1 + (x * x + y * y + z * z) / reach**2) ** 2
            u += weight * (matrices[k, 0, 0] * x + matrices[k, 0, 1] * y + matrices[k, 0, 2] * z + shifts[k, 0])
            v += weight * (matrices[k, 1, 0] * x + matrices[k, 1, 1] * y + matrices[k, 1, 2] * z + shifts[k, 1])
            w += weight * (matrices[k, 2, 0] * x + matrices[k, 2, 1] * y + matrices[k, 2, 2] * z + shifts[k, 2])
            total += weight
        moved[i, 0], moved[i, 1], moved[i, 2] = u / total, v / total, w / total
    return moved


def warped(points: Points, degrees: float, rng: np.random.Generator) -> Points:
    """Turn, stretch and shift the surroundings of a few points, and blend between them (PointWOLF, Kim et al. 2021)."""
    if not (size := longest_side(points)):
        return points
    anchors = points[rng.integers(len(points), size=_ANCHORS)].astype(float)
    turns = [
        rotation(0, a) @ rotation(1, b) @ rotation(2, c) for a, b, c in rng.uniform(-degrees, degrees, (_ANCHORS, 3))
    ]
    matrices = np.array(turns) * _STRETCH ** rng.uniform(-1, 1, (_ANCHORS, 1, 3))
    shifts = anchors + rng.uniform(-_SHIFT, _SHIFT, anchors.shape) * size
    return _blended(points, anchors, matrices, shifts, _REACH * size)


def grafted(points: Points, donor: Points, most: float, rng: np.random.Generator) -> tuple[Points, float]:
    """Swap a ball of up to `most` of the points for one of the donor's (RSMix, Lee et al. 2021).

    Also returns the share of the result that is the donor's.
    """
    site, source = int(rng.integers(len(points))), int(rng.integers(len(donor)))
    lost, gained = rng.uniform(0, most, 2)
    piece = subsample(keep_nearest(donor, source, 1 + int(gained * len(donor))), int(gained * len(points)), rng)
    scale = longest_side(points) / (longest_side(donor) or 1.0)
    piece = transform(piece, np.eye(3) * scale, donor[source].astype(float)) + points[site]
    mixed = np.concatenate([remove_nearest(points, site, int(lost * len(points))), piece], dtype=points.dtype)
    return mixed, len(piece) / len(mixed)


def primitive(points: Points, most: float, rng: np.random.Generator) -> Points:
    """In the object's place, the surface of something between a box, a cylinder and a ball.

    Each of its sides is the object's longest, divided by 1 to `most`.
    """
    low, high = bounds(points)
    half = (high - low).max() / 2 * max(most, 1) ** -rng.random(3)
    directions = rng.uniform(-1, 1, (min(len(points), 8192), 3))
    around, upward = rng.choice([2.0, 16.0], 2)
    x, y, z = np.abs(directions).T
    radii = ((x**around + y**around) ** (upward / around) + z**upward) ** (1 / upward)
    taper = 1 - rng.uniform(0, 0.9) * (rng.random() < 0.3) * (directions[:, 2:] / radii[:, None] + 1) / 2 * (1, 1, 0)
    centre = np.append((low + high)[:2] / 2, low[2] + half[2])
    return (directions / radii[:, None] * taper * half + centre).astype(points.dtype)
