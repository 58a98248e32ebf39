"""Telling a data set of single views from one of whole objects, which alone can be looked at from another side."""

from collections.abc import Sequence

import numpy as np

from voxproof.geometry.cloud import Points
from voxproof.io import Item
from voxproof.scan.cameras import facing_origin, tessellated_sphere
from voxproof.scan.loading import load_cloud

_OBJECTS, _POINTS, _PIXELS = 24, 4096, 32
_DEPTH_SLACK = 0.12
_MOST_SEEN_OF_A_WHOLE = 0.9


def seen_at_once(points: Points) -> float:
    """The greatest share of the points that is in view from any of 42 directions."""
    sample = points[np.linspace(0, len(points) - 1, min(len(points), _POINTS)).astype(int)].astype(float)
    sample -= sample.mean(axis=0)
    sample /= np.abs(sample).max() or 1.0
    shares = []
    for direction in tessellated_sphere():
        x, y, depth = facing_origin(direction) @ sample.T
        pixels = ((y / 4 + 0.5) * 2 * _PIXELS).astype(int) * 2 * _PIXELS + ((x / 4 + 0.5) * 2 * _PIXELS).astype(int)
        front = np.full(4 * _PIXELS**2, np.inf)
        np.minimum.at(front, pixels, depth)
        shares.append(np.mean(depth < front[pixels] + _DEPTH_SLACK))
    return float(max(shares))


def holds_single_views(items: Sequence[Item]) -> bool:
    """Whether most of a sample of the objects show only one side."""
    picks = np.unique(np.linspace(0, len(items) - 1, _OBJECTS).astype(int))
    return bool(np.median([seen_at_once(load_cloud(items[pick]).points) for pick in picks]) > _MOST_SEEN_OF_A_WHOLE)
