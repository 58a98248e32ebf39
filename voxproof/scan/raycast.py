"""The first hit of the ray through each pixel, found with a z-buffer.

Rays that share an eye are cheaper to answer triangle by triangle than ray by ray, and the hits are the same.
"""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.geometry.cloud import Mesh
from voxproof.jit import kernel
from voxproof.scan.cameras import Camera

type Array = NDArray[np.float64]


@kernel
def _project(vertices: Array, eye: Array, rotation: Array, focal: float, resolution: int) -> Array:
    """Column, row and 1 / depth of each vertex. Pixel centres are at whole numbers."""
    projected = np.empty((len(vertices), 3))
    middle = (resolution - 1) / 2
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0] - eye[0], vertices[i, 1] - eye[1], vertices[i, 2] - eye[2]
        nearness = 1 / (rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z)
        projected[i, 0] = (rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z) * nearness * focal + middle
        projected[i, 1] = (rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z) * nearness * focal + middle
        projected[i, 2] = nearness
    return projected


@kernel
def _rasterise(projected: Array, faces: NDArray[np.int32], image: Array) -> None:
    """Both triangles of an edge walk it downward with the same arithmetic, so no ray slips between them."""
    last = len(image) - 1
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ya, yb, yc = projected[a, 1], projected[b, 1], projected[c, 1]
        first_row, last_row = max(math.ceil(min(ya, yb, yc)), 0), min(math.floor(max(ya, yb, yc)), last)
        if first_row > last_row:
            continue
        xa, xb, xc = projected[a, 0], projected[b, 0], projected[c, 0]
        if math.ceil(min(xa, xb, xc)) > max(xa, xb, xc):
            continue
        wa, wb, wc = projected[a, 2], projected[b, 2], projected[c, 2]
        if ya > yb:
            xa, ya, wa, xb, yb, wb = xb, yb, wb, xa, ya, wa
        if yb > yc:
            xb, yb, wb, xc, yc, wc = xc, yc, wc, xb, yb, wb
        if ya > yb:
            xa, ya, wa, xb, yb, wb = xb, yb, wb, xa, ya, wa
        if ya == yc:
            continue
        per_long, per_upper, per_lower = 1 / (yc - ya), 1 / (yb - ya), 1 / (yc - yb)
        for row in range(first_row, last_row + 1):
            along = (row - ya) * per_long
            x0, w0 = xa + along * (xc - xa), wa + along * (wc - wa)
            if row < yb or yb == yc:
                along = (row - ya) * per_upper
                x1, w1 = xa + along * (xb - xa), wa + along * (wb - wa)
            else:
                along = (row - yb) * per_lower
                x1, w1 = xb + along * (xc - xb), wb + along * (wc - wb)
            first_column, last_column = max(math.ceil(min(x0, x1)), 0), min(math.floor(max(x0, x1)), last)
            if first_column > last_column:
                continue
            slope = (w1 - w0) / (x1 - x0) if x0 != x1 else 0.0
            for column in range(first_column, last_column + 1):
                pixel = np.uint32(row), np.uint32(column)
                image[pixel] = max(image[pixel], w0 + (column - x0) * slope)


def nearness_image(mesh: Mesh, camera: Camera) -> Array:
    """1 / depth of the nearest surface at each pixel, or 0. Every vertex must lie in front of the camera."""
    image = np.zeros((camera.resolution, camera.resolution))
    projected = _project(mesh.vertices, camera.eye, camera.rotation, camera.focal, camera.resolution)
    _rasterise(projected, mesh.faces, image)
    return image


@kernel
def _triple(vector: Array) -> tuple[float, float, float]:
    return vector[0], vector[1], vector[2]


@kernel
def unproject(image: Array, focal: float, axes: Array, origin: Array) -> Array:
    """The point of each pixel that has one, as `origin` + (its camera coordinates) @ `axes`."""
    pixels, count = image.reshape(-1), 0
    for i in range(len(pixels)):
        count += pixels[i] != 0
    points, count = np.empty((count, 3)), 0
    middle, step = (len(image) - 1) / 2, 1 / focal
    # As tuples they stay in registers, since no write to `points` can change them.
    right, down, ahead = _triple(axes[0]), _triple(axes[1]), _triple(axes[2])
    start = _triple(origin)
    for row in range(len(image)):
        for column in range(len(image)):
            if image[row, column] != 0:
                z = 1 / image[row, column]
                x, y = (column - middle) * step * z, (row - middle) * step * z
                for axis in range(3):
                    points[np.uint64(count), axis] = start[axis] + x * right[axis] + y * down[axis] + z * ahead[axis]
                count += 1
    return points
