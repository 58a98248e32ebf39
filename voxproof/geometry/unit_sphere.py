"""The frame that nets on point sets expect."""

import numpy as np

from voxproof.geometry.cloud import Points


def unit_sphere(points: Points) -> Points:
    """In float64, with their centroid at the origin and the furthest at 1."""
    offsets = points - points.mean(axis=0, dtype=float)
    return offsets / (np.sqrt(np.einsum("ij,ij->i", offsets, offsets).max()) or 1.0)
