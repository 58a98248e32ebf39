"""Points on surfaces whose geometry is known."""

import numpy as np


def sphere_surface(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def box_surface(sides, count, seed=0):
    """Spread evenly over a box round the origin."""
    rng, (a, b, c) = np.random.default_rng(seed), sides
    areas = np.array([b * c, a * c, a * b])
    points = rng.uniform(-0.5, 0.5, (count, 3))
    points[np.arange(count), rng.choice(3, count, p=areas / areas.sum())] = rng.choice([-0.5, 0.5], count)
    return points * sides


def chair_surface(count, seed=0):
    """A seat, a back at +y, and one arm at +x, so that no turn or mirror leaves it as it is."""
    parts = (((1, 1, 0.1), (0, 0, 0)), ((1, 0.1, 1.2), (0, 0.5, 0.6)), ((0.1, 0.8, 0.4), (0.5, 0, 0.3)))
    counts = (count * 2 // 5, count * 2 // 5, count // 5)
    return np.vstack([box_surface(sides, n, seed) + middle for (sides, middle), n in zip(parts, counts, strict=True)])
