"""A picture of a frame, with its objects coloured, boxed and named."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy import ndimage

from voxproof.geometry.units import METRES
from voxproof.geometry.up import turn_to_z
from voxproof.inference.detect import DetectedObject, Detection
from voxproof.report.markup import printable
from voxproof.segment.pixels import in_front

_COLOURS = ("#2f8fd8", "#ee7a30", "#22ad83", "#d872ae", "#e5b020", "#8d76dd", "#2cb8cc", "#e25555", "#88b338")
_PALETTE = np.array([ImageColor.getrgb(colour) for colour in _COLOURS])
_SURFACE, _EMPTY = (226, 228, 232), (250, 250, 251)
_WIDTH = 1280
# Lines are drawn this many times too large and then shrunk, since Pillow does not smooth them.
_OVERSIZE = 2
_EDGES = [(a, b) for a, b in combinations(range(8), 2) if (a ^ b).bit_count() == 1]

type _Rectangle = tuple[float, float, float, float]


@dataclass(frozen=True)
class _View:
    """An image of depths, with 0 for none, and of numbers. `matrix` (3, 4) projects points in metres into it."""

    depth: np.ndarray
    numbers: np.ndarray
    matrix: np.ndarray
    focal: float

    def project(self, points: np.ndarray) -> np.ndarray:
        """Column, row and depth, (N, 3)."""
        x, y, z = (points @ self.matrix[:, :3].T + self.matrix[:, 3]).T
        return np.column_stack([x / z.clip(1e-3), y / z.clip(1e-3), z])


def draw_detection(found: Detection) -> Image.Image:
    """The frame as its camera saw it, or a loose cloud from above, about 1,280 pixels wide.

    Example:
        `draw_detection(voxproof.detect("frame.png")).save("labelled.png")`
    """
    view = _rendered(found) if found.frame.focal is None else _own_view(found)
    height, width = view.depth.shape
    zoom = _WIDTH / max(width, height)
    size = (round(width * zoom), round(height * zoom))
    picture = Image.fromarray(_painted(view)).resize(
        (size[0] * _OVERSIZE, size[1] * _OVERSIZE), Image.Resampling.BICUBIC
    )
    draw, scale = ImageDraw.Draw(picture, "RGBA"), zoom * _OVERSIZE
    for each in found.objects:
        corners = view.project(each.box.corners * METRES[found.frame.units] - found.frame.origin)
        for a, b in _EDGES:
            if min(corners[a, 2], corners[b, 2]) > 0.02:
                ends = ((corners[[a, b], :2] + 0.5) * scale).ravel().tolist()
                draw.line(ends, (*_colour(each, 0.72), 225), width=4)
    taken: list[_Rectangle] = []
    for each in found.objects:
        pixels = view.project(each.cloud.points * METRES[found.frame.units] - found.frame.origin)[:, :2] * scale
        taken.append(_label(draw, each, pixels, picture.size, taken))
    return picture.reduce(_OVERSIZE)


def _colour(each: DetectedObject, shade: float) -> tuple[int, ...]:
    return tuple(int(value * shade) for value in _PALETTE[(each.number - 1) % len(_PALETTE)])


def _own_view(found: Detection) -> _View:
    points = found.frame.points
    rows, columns = (each[::7] for each in np.nonzero(points[..., 2] > 0))
    x, y, z = points[rows, columns].astype(float).T
    (fx, cx), (fy, cy) = np.polyfit(x / z, columns, 1), np.polyfit(y / z, rows, 1)
    numbers = found.frame.from_mask(found.scene.mask).reshape(points.shape[:2])
    return _View(np.nan_to_num(points[..., 2]), numbers, np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]]), fx)


def _rendered(found: Detection, width: int = 640, height: int = 480, focal: float = 640) -> _View:
    """A view of the objects from the sensor's side and from above, in which each point is a small square."""
    points, numbers, up = found.frame.points, found.frame.from_mask(found.scene.mask), np.array(found.scene.up)
    subject = points[numbers > 0] if numbers.any() else points
    low, high = np.quantile(subject[:: len(subject) // 5000 + 1], (0.01, 0.99), axis=0)
    target, reach = (low + high) / 2, max(float(np.linalg.norm(high - low)), 0.1)
    level = target - (target @ up) * up
    sensor_aside = np.linalg.norm(level) > (0.05 if in_front(subject) else 0.5) * reach
    ahead = level / np.linalg.norm(level) if sensor_aside else turn_to_z(up)[1]
    forward = 0.77 * ahead - 0.64 * up
    forward /= np.linalg.norm(forward)
    turn = np.stack([right := np.cross(ahead, up), np.cross(forward, right), forward])
    lens = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    matrix = lens @ np.column_stack([turn, -turn @ (target - 1.45 * reach * forward)])
    view = _View(np.zeros((height, width), np.float32), np.zeros((height, width), np.int32), matrix, focal)
    x, y, z = view.project(points).T
    shown = np.flatnonzero((z > 0.02) & (x >= 0) & (x < width) & (y >= 0) & (y < height))
    shown = shown[np.argsort(z[shown])]
    # The index of the nearest point in each pixel, and then within reach of it.
    nearest = np.full((height, width), len(shown))
    np.minimum.at(nearest, (y[shown].astype(int), x[shown].astype(int)), np.arange(len(shown)))
    filled = np.append((numbers[shown] > 0) | (not numbers.any()), False)[nearest]
    density = filled.sum() / max(ndimage.maximum_filter(filled, 9).sum(), 1)
    nearest = ndimage.minimum_filter(nearest, int(np.clip(2 / max(density, 1e-3) ** 0.5, 2, 9)))
    view.depth[:], view.numbers[:] = np.append(z[shown], 0)[nearest], np.append(numbers[shown], 0)[nearest]
    return view


def _painted(view: _View) -> np.ndarray:
    """Light the surface from the upper left, shade what lies behind its surroundings, and colour the objects."""
    valid = view.depth > 0
    # Filling the holes keeps them out of the slopes.
    depth = view.depth[tuple(ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True))]
    nearness, blur = -np.log(depth.clip(1e-6)), max(view.depth.shape) / 400
    down, across = (
        ndimage.gaussian_filter(np.clip(slope * view.focal, -4, 4), blur) for slope in np.gradient(nearness)
    )
    facing = (0.35 * across + 0.6 * down + 0.72) / np.sqrt(across**2 + down**2 + 1)
    shadow = np.clip(14 * (ndimage.gaussian_filter(nearness, 4 * blur) - nearness), 0, 0.3)
    light = (0.6 + 0.45 * facing.clip(0, 1)) * (1 - shadow)
    colours = np.where(view.numbers[..., None] > 0, _PALETTE[(view.numbers - 1) % len(_PALETTE)] * 0.85 + 40, _SURFACE)
    return np.where(valid[..., None], colours * light[..., None], _EMPTY).clip(0, 255).astype(np.uint8)


@cache
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 17 * _OVERSIZE)


def _label(
    draw: ImageDraw.ImageDraw, each: DetectedObject, pixels: np.ndarray, size: tuple[int, int], taken: list[_Rectangle]
) -> _Rectangle:
    """Write an object's name above it, or as near to that as the other names allow."""
    text, margin = f"{each.number}  {printable(each.label)[:40]}  {each.confidence:.2f}", 8 * _OVERSIZE
    width, height = _font().getlength(text) + 2 * margin, 27 * _OVERSIZE
    x, y = float(pixels[:, 0].clip(0, size[0]).mean()), float(pixels[:, 1].min())
    left = min(max(x - width / 2, 4), size[0] - width - 4)
    for shift in (0, 1, -1, 2, -2, 3, -3, 4, 5):
        top = min(max(y - height - 6 + shift * (height + 4), 4), size[1] - height - 4)
        if not any(left < c and a < left + width and top < d and b < top + height for a, b, c, d in taken):
            break
    place = (left, top, left + width, top + height)
    draw.rounded_rectangle(place, 6 * _OVERSIZE, (*_colour(each, 0.72), 240))
    draw.text((left + margin, top + height / 2), text, "white", _font(), anchor="lm")
    return place
