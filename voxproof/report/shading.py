"""From a depth image to a lit picture."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from voxproof.scan.cameras import Camera

_LIGHT = (-0.35, -0.7, -0.62)
# Shade from the surroundings varies slowly, so it is worked out on every fourth row and column.
_COARSE = 4
# Pixels at a time, so that the arrays between the steps stay in the processor's cache.
_CHUNK = 8192


def _slope(flat: np.ndarray, pixels: np.ndarray, here: np.ndarray, step: int) -> np.ndarray:
    """The gentler of the two one-sided slopes, which is the one that does not cross an outline."""
    before, after = here - flat.take(pixels - step, mode="clip"), flat.take(pixels + step, mode="clip") - here
    return np.where(np.abs(before) < np.abs(after), before, after)


def _window_sums(image: np.ndarray, reach: int) -> np.ndarray:
    for _ in range(2):
        sums = np.pad(image, ((reach + 1, reach), (0, 0))).cumsum(axis=0)
        image = (sums[2 * reach + 1 :] - sums[: -2 * reach - 1]).T
    return image


def _surroundings(nearness: np.ndarray) -> np.ndarray:
    """The mean nearness of the covered pixels round each coarse pixel."""
    coarse, reach = nearness[::_COARSE, ::_COARSE], max(1, round(len(nearness) / 72 / _COARSE))
    return (_window_sums(coarse, reach) / np.maximum(_window_sums(coarse != 0, reach), 1)).astype(np.float32)


def shade(nearness: np.ndarray, camera: Camera, paint: Callable[[np.ndarray], np.ndarray]) -> NDArray[np.uint8]:
    """Light the surface, on white. `paint` gives the colours (N, 3) of its points (N, 3), or one for all."""
    side, flat, focal = len(nearness), nearness.ravel(), float(camera.focal)
    covered, surroundings = np.flatnonzero(flat != 0), _surroundings(nearness)
    image = np.full((side * side, 3), 255, np.uint8)
    for start in range(0, len(covered), _CHUNK):
        pixels = covered[start : start + _CHUNK]
        near, (rows, columns) = flat[pixels], np.divmod(pixels.astype(np.int32), side)
        x, y = ((each - (side - 1) / 2) / focal for each in (columns, rows))
        # On a plane 1 / depth is linear in x and y, and its three coefficients are the plane's normal.
        a, b = (_slope(flat, pixels, near, step) * focal for step in (1, side))
        c = near - a * x - b * y
        facing = -(a * _LIGHT[0] + b * _LIGHT[1] + c * _LIGHT[2]) / np.sqrt(a * a + b * b + c * c)
        # What lies behind its surroundings is in their shade.
        around = surroundings[rows // _COARSE, columns // _COARSE]
        light = (0.55 + 0.55 * facing.clip(0, 1)) * (1 - (25 * (around / near - 1)).clip(0, 0.45))
        surface = (camera.rotation.T @ (np.array([x, y, np.ones_like(x)]) / near) + camera.eye[:, None]).T
        image[pixels] = np.minimum(paint(surface) * (255 * light)[:, None] + 0.5, 255)
    return image.reshape(side, side, 3)
