"""Sampling an image of points, in which a pixel's neighbours are known without a search."""

import math

import numpy as np
from numpy.typing import NDArray

from voxproof.jit import compiled, kernel
from voxproof.segment.surface import Floats, Graph, Numbers, Patches

# A surface may recede this many pixel widths from one pixel to the next and still count as one surface.
_STEEPEST = 4.0
_PATCHES, _PATCH_REACH, _NORMAL_REACH = 2500, 4, 2
_NEAR = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
_FAR = np.array([(0, 3), (3, 0), (0, -3), (-3, 0), (2, 2), (2, -2), (-2, 2), (-2, -2)])
_summing = compiled(fastmath={"reassoc", "contract", "arcp", "nsz"})


class ImageSampler:
    """A `Sampler` for points (H, W, 3). Its samples are cells of 2 × 2 pixels for a VGA camera."""

    def __init__(self, image: Floats, focal: float, coarseness: int = 1) -> None:
        height, width = image.shape[:2]
        self._image = image
        self._stride = stride = coarseness * max(1, round(min(focal, max(height, width)) / 262))
        self._angle = stride / focal
        self._cells = np.empty((-(-height // stride), -(-width // stride), 3), np.float32)
        _shrink(image, stride, _STEEPEST * self._angle, self._cells)
        self.samples = self._cells.reshape(-1, 3)

    def _fit(self, chosen: NDArray[np.intp], reach: int) -> tuple[Floats, Floats, Floats]:
        points, normals = np.empty((2, len(chosen), 3), np.float32)
        support = np.empty((len(chosen), 2), np.float32)
        _fit_planes(self._cells, chosen, reach, _STEEPEST * self._angle, points, normals, support)
        return points, normals, support

    def patches(self) -> Patches:
        height, width = self._cells.shape[:2]
        step = max(1, round(math.sqrt(height * width / _PATCHES)))
        chosen = (np.arange(step // 2, height, step)[:, None] * width + np.arange(step // 2, width, step)).ravel()
        points, normals, support = self._fit(chosen[self.samples[chosen, 2] > 0], _PATCH_REACH)
        whole = support[:, 0] > 0.7
        return Patches(points[whole], normals[whole], support[whole, 1], from_camera=True)

    def graph(self, chosen: NDArray[np.intp]) -> Graph:
        points, normals = self.samples.take(chosen, axis=0), self._fit(chosen, _NORMAL_REACH)[1]
        nodes = np.full(self._cells.shape[:2], -1, np.int32)
        nodes.ravel()[chosen] = np.arange(len(chosen))
        near, far = (_neighbours(nodes, chosen, ring) for ring in (_NEAR, _FAR))
        return Graph(points, normals, points[:, 2] * np.float32(self._angle), near, far)

    def spread(self, numbers: Numbers, plane: Floats, clearance: Floats) -> Numbers:
        shape, result = self._cells.shape[:2], np.zeros(self._image.shape[:2], np.int32)
        numbers, clearance = numbers.reshape(shape), clearance.reshape(shape)
        _spread(self._image, self._cells, self._stride, _STEEPEST * self._angle, numbers, plane, clearance, result)
        return result.ravel()


@_summing
def _shrink(image: Floats, stride: int, jump: float, cells: Floats) -> None:
    """Each cell is the mean of those of its pixels that are on one surface with its first."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            x = y = z = count = first = np.float32(0)
            for r in range(row * stride, min((row + 1) * stride, image.shape[0])):
                for c in range(column * stride, min((column + 1) * stride, image.shape[1])):
                    depth = image[np.uint32(r), np.uint32(c), 2]
                    if depth > 0 and (count == 0 or abs(depth - first) < jump * first):
                        first = first if count else depth
                        x += image[np.uint32(r), np.uint32(c), 0]
                        y += image[np.uint32(r), np.uint32(c), 1]
                        z, count = z + depth, count + np.float32(1)
            cells[row, column, 0], cells[row, column, 1], cells[row, column, 2] = x / count, y / count, z / count


@_summing
def _fit_planes(
    cells: Floats, chosen: np.ndarray, reach: int, jump: float, points: Floats, normals: Floats, support: Floats
) -> None:
    """Fit a plane round each chosen cell. `support` gets the share of the window that is on it, and its RMS error.

    The points are regressed on their pixel coordinates, which have no noise. Principal axes would lean towards the
    rays, along which all the noise lies.
    """
    height, width = cells.shape[:2]
    flat = cells.reshape(-1)
    for i in range(len(chosen)):
        row, column = divmod(chosen[i], width)
        x0, y0, z0 = cells[row, column, 0], cells[row, column, 1], cells[row, column, 2]
        step = np.float32(jump) * z0
        n = su = sv = suu = suv = svv = sx = sy = sz = szz = xu = yu = zu = xv = yv = zv = np.float32(0)
        for r in range(max(row - reach, 0), min(row + reach + 1, height)):
            v = np.float32(r - row)
            for c in range(max(column - reach, 0), min(column + reach + 1, width)):
                at, u = 3 * (r * width + c), np.float32(c - column)
                z = flat[np.uint64(at + 2)] - z0
                if abs(z) < step * (np.float32(0.4) + np.float32(0.6) * max(abs(u), abs(v))):
                    x, y = flat[np.uint64(at)] - x0, flat[np.uint64(at + 1)] - y0
                    n, su, sv, suu, suv, svv = n + np.float32(1), su + u, sv + v, suu + u * u, suv + u * v, svv + v * v
                    sx, sy, sz, szz = sx + x, sy + y, sz + z, szz + z * z
                    xu, yu, zu, xv, yv, zv = xu + x * u, yu + y * u, zu + z * u, xv + x * v, yv + y * v, zv + z * v
        su, sv = su / n, sv / n
        suu, suv, svv = suu - n * su * su, suv - n * su * sv, svv - n * sv * sv
        xu, yu, zu, xv, yv, zv = xu - sx * su, yu - sy * su, zu - sz * su, xv - sx * sv, yv - sy * sv, zv - sz * sv
        nx, ny, nz = yv * zu - zv * yu, zv * xu - xv * zu, xv * yu - yv * xu
        length, spread = math.sqrt(nx * nx + ny * ny + nz * nz), suu * svv - suv * suv
        points[i, 0], points[i, 1], points[i, 2] = x0 + sx / n, y0 + sy / n, z0 + sz / n
        if spread < 4 or length == 0:
            normals[i, 0] = normals[i, 1] = normals[i, 2] = support[i, 0] = support[i, 1] = 0
            continue
        nx, ny, nz = nx / length, ny / length, nz / length
        normals[i, 0], normals[i, 1], normals[i, 2] = nx, ny, nz
        unexplained = szz - sz * sz / n - (zu * zu * svv - 2 * zu * zv * suv + zv * zv * suu) / spread
        support[i, 0] = n / (2 * reach + 1) ** 2
        support[i, 1] = math.sqrt(abs(unexplained) / n) * abs(nx * x0 + ny * y0 + nz * z0) / z0


@kernel
def _neighbours(nodes: Numbers, chosen: np.ndarray, ring: np.ndarray) -> Numbers:
    height, width = nodes.shape
    found = np.empty((len(chosen), len(ring)), np.int32)
    for i in range(len(chosen)):
        row, column = divmod(chosen[i], width)
        for k in range(len(ring)):
            r, c = row + ring[k, 0], column + ring[k, 1]
            found[i, k] = nodes[r, c] if 0 <= r < height and 0 <= c < width else -1
    return found


@_summing
def _spread(
    image: Floats,
    cells: Floats,
    stride: int,
    jump: float,
    numbers: Numbers,
    plane: Floats,
    clearance: Floats,
    result: Numbers,
) -> None:
    """Each numbered cell offers its number to its own pixels and those round them, and the nearest cell wins."""
    height, width = result.shape
    nearest, margin = np.empty((height, width), np.float32), (stride + 1) // 2
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            number = numbers[row, column]
            if number == 0:
                continue
            x0, y0, z0 = cells[row, column, 0], cells[row, column, 1], cells[row, column, 2]
            inside = 0 < row < cells.shape[0] - 1 and 0 < column < cells.shape[1] - 1
            inside = inside and numbers[row - 1, column] == number and numbers[row + 1, column] == number
            rim = 0 if inside and numbers[row, column - 1] == number and numbers[row, column + 1] == number else margin
            for r in range(max(row * stride - rim, 0), min((row + 1) * stride + rim, height)):
                for c in range(max(column * stride - rim, 0), min((column + 1) * stride + rim, width)):
                    x, y, z = image[r, c, 0], image[r, c, 1], image[r, c, 2]
                    apart = (x - x0) ** 2 + (y - y0) ** 2 + (z - z0) ** 2
                    above = x * plane[0] + y * plane[1] + z * plane[2] + plane[3] > clearance[row, column]
                    if above and apart < (nearest[r, c] if result[r, c] else (jump * z0) ** 2):
                        result[r, c], nearest[r, c] = number, apart
