"""From a depth image to a lit picture."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from voxproof.jit import kernel
from voxproof.scan.cameras import Camera
from voxproof.scan.raycast import unproject

_LIGHT = (-0.35, -0.7, -0.62)


@kernel
def _slope(before: float, here: float, after: float) -> float:
    """The gentler of the two one-sided slopes, which is the one that does not cross an outline."""
    return here - before if abs(here - before) < abs(after - here) else after - here


@kernel
def _add_row(sums: np.ndarray, nearness: np.ndarray, row: int, sign: int) -> None:
    for column in range(len(nearness) if 0 <= row < len(nearness) else 0):
        sums[0, column] += sign * nearness[row, column]
        sums[1, column] += sign * (nearness[row, column] != 0)


@kernel
def _light(nearness: np.ndarray, focal: float, colours: np.ndarray, image: np.ndarray) -> None:
    """Write each covered pixel, whose `colours` come in order."""
    side, done = len(nearness), 0
    middle, window = (side - 1) / 2, max(3, side // 36)
    back, ahead = window // 2, window - window // 2
    # The nearness, and the covered pixels: summed down each column of the window's rows, and then from the left.
    down, across = np.zeros((2, side)), np.zeros((2, side + 1))
    for row in range(-ahead, side):
        _add_row(down, nearness, row + ahead - 1, 1)
        _add_row(down, nearness, row - back - 1, -1)
        if row < 0 or not nearness[row].any():
            continue
        total = covered = 0.0
        for column in range(side):
            total, covered = total + down[0, column], covered + down[1, column]
            across[0, column + 1], across[1, column + 1] = total, covered
        for column in range(side):
            near = nearness[row, column]
            if near == 0:
                continue
            # On a plane 1 / depth is linear in x and y, and its three coefficients are the plane's normal.
            a = _slope(nearness[row, column - 1], near, nearness[row, (column + 1) % side]) * focal
            b = _slope(nearness[row - 1, column], near, nearness[(row + 1) % side, column]) * focal
            c = near - (a * (column - middle) + b * (row - middle)) / focal
            facing = -(a * _LIGHT[0] + b * _LIGHT[1] + c * _LIGHT[2]) / math.sqrt(a * a + b * b + c * c)
            # What lies behind its surroundings is in their shade.
            left, right = max(column - back, 0), min(column + ahead, side)
            around = (across[0, right] - across[0, left]) / (across[1, right] - across[1, left])
            light = (0.55 + 0.55 * min(max(facing, 0), 1)) * (1 - min(max(25 * (around / near - 1), 0), 0.45))
            for channel in range(3):
                image[row, column, channel] = colours[done, channel] * light
            done += 1


def shade(nearness: np.ndarray, camera: Camera, paint: Callable[[np.ndarray], np.ndarray]) -> NDArray[np.float32]:
    """Light the surface, on white. `paint` gives the colours (N, 3) of its points (N, 3), or one for all."""
    nearness = np.ascontiguousarray(nearness)
    surface = unproject(nearness, camera.focal, camera.rotation, camera.eye)
    image = np.ones((*nearness.shape, 3), np.float32)
    _light(nearness, camera.focal, np.full(surface.shape, paint(surface)), image)
    return image
