"""Triangles from polygons of any shape. Importing this module loads Numba."""

import numpy as np

from voxproof.jit import kernel


@kernel
def triangulate(vertices: np.ndarray, sizes: np.ndarray, indices: np.ndarray, triangles: int) -> np.ndarray:
    """Clip ears. A polygon of n corners gives n - 2 triangles with its winding, even if it crosses itself."""
    faces = np.empty((triangles, 3), np.int32)
    first = count = 0
    for size in sizes:
        polygon = indices[first : first + size]
        first += size
        if size < 3:
            continue
        outline = _flatten(vertices, polygon)
        following = np.arange(1, size + 1) % size
        previous, remaining, misses = 0, size, 0
        while remaining > 2:
            tip = following[previous]
            if remaining == 3 or misses >= remaining or _is_ear(outline, following, previous):
                faces[count, 0] = polygon[previous]
                faces[count, 1] = polygon[tip]
                faces[count, 2] = polygon[following[tip]]
                following[previous] = following[tip]
                count += 1
                remaining -= 1
                # An outline with no ear crosses itself; the rest of it becomes a fan.
                misses = misses if misses > remaining else 0
            else:
                previous = tip
                misses += 1
    return faces


@kernel
def _flatten(vertices: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """The polygon seen anticlockwise along the axis from which it looks largest."""
    origin = vertices[polygon[0]]
    largest, across, up = -1.0, 0, 1
    for u in range(3):
        v = (u + 1) % 3
        area = 0.0
        for corner in range(1, len(polygon) - 1):
            a, b = vertices[polygon[corner]], vertices[polygon[corner + 1]]
            area += (a[u] - origin[u]) * (b[v] - origin[v]) - (a[v] - origin[v]) * (b[u] - origin[u])
        if abs(area) > largest:
            largest = abs(area)
            across, up = (u, v) if area >= 0 else (v, u)
    outline = np.empty((len(polygon), 2))
    for corner in range(len(polygon)):
        outline[corner, 0] = vertices[polygon[corner], across] - origin[across]
        outline[corner, 1] = vertices[polygon[corner], up] - origin[up]
    return outline


@kernel
def _turn(outline: np.ndarray, a: int, b: int, c: int) -> float:
    """Positive for a left turn."""
    x, y = outline[a, 0], outline[a, 1]
    return (outline[b, 0] - x) * (outline[c, 1] - y) - (outline[b, 1] - y) * (outline[c, 0] - x)


@kernel
def _is_ear(outline: np.ndarray, following: np.ndarray, a: int) -> bool:
    b = following[a]
    c = following[b]
    turn = _turn(outline, a, b, c)
    # A corner that lies on a side only up to rounding must still block the ear.
    margin = -1e-9 * turn
    if turn <= 0:
        return turn == 0
    other = following[c]
    while other != a:
        sides = _turn(outline, a, b, other), _turn(outline, b, c, other), _turn(outline, c, a, other)
        # On two sides at once is a repeat of one of the ear's own corners, as where a cut leads to a hole.
        if min(sides) >= margin and (sides[0] <= -margin) + (sides[1] <= -margin) + (sides[2] <= -margin) < 2:
            return False
        other = following[other]
    return True
