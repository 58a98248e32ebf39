"""A cloud as a set of surface patches, with its real size and its height above the floor where those are known."""

import math
from functools import cache
from typing import Any, Literal, Self

import numpy as np

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.smooth import log_density
from voxproof.encode.surface import fast_moments, own_axes, plain_moments, spread_places
from voxproof.geometry.cloud import Cloud, Points
from voxproof.geometry.units import METRES
from voxproof.settings import require

_SAMPLE = 2048
_PLACES = spread_places(_SAMPLE)
# In units of the points' root mean square distance from their mean. The wide patches need only half the sample.
_NARROW, _WIDE = 0.22, 0.5
_TRIMMED = _SAMPLE // 2 // 50
_UPPER_TRIANGLE = np.array([0, 4, 8, 1, 2, 5])
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_CHANNELS, _SUMMARY = 62, 90


@cache
def _knots(low: float, high: float, count: int) -> tuple[Tensor, float]:
    return np.linspace(low, high, count, dtype=np.float32)[:, None], (count - 1) / (high - low)


def _bins(values: Tensor, low: float, high: float, count: int) -> Tensor:
    """Each of `values` (1, M) shared between the two nearest of `count` bins, which a net learns from more easily."""
    knots, slope = _knots(low, high, count)
    return np.maximum(1 - np.abs(np.minimum(np.maximum(values, low), high) - knots) * slope, 0)


def _turn_free(wide: Tensor, narrow: Tensor, places: Tensor) -> Tensor:
    """(6, M): what no turn of the object changes about each patch. These count where its own axes are in doubt."""
    distance = np.sqrt((places * places).sum(axis=0, keepdims=True) + 1e-6)
    outward = places / distance
    radial = (outward[:, None] * outward[None]).reshape(1, 9, -1)
    both = np.concatenate([wide[None, :9], narrow[None, :9]])
    bulge = (wide[9:12] * outward).sum(axis=0, keepdims=True)
    return np.concatenate([distance, 8 * bulge, 4 * (both * radial).sum(axis=1), 10 * (both * both).sum(axis=1) - 5])


class Patches(Encoding, frozen=True, tag="patches"):
    """What `scan` and `parts` are fed: the place, slope and flatness of patches of the surface, and the object's box.

    Moving, turning or rescaling a cloud changes no array, except for what its units and floor add. The arrays
    are `patches`, (62, 1, patches), `summary`, (90,), and perhaps `grid`. No random numbers are drawn.

    Args:
        patches: How many.
        drawn: A training feed may take only this many.
        cells: Adds a smooth grid along the object's own axes, (cells, cells, cells). It is indexed [x, z, y], so to a
            2D net it is the object's profile, with a channel for each slice.
        units: Whether an object's real size is "ignored", used where it is known ("optional"), or "required".
        floor: Whether the height above the floor is used where it is known.
        size: The length in metres that real sizes are measured against.

    Example:
        `Patches().encode_cloud(Cloud(points, units="m", floor=-1.2), None)`
    """

    patches: int = 128
    drawn: int | None = None
    cells: int = 0
    units: Literal["ignored", "optional", "required"] = "optional"
    floor: bool = True
    size: float = 1

    def __post_init__(self) -> None:
        require(1 <= (self.drawn or self.patches) <= self.patches <= _SAMPLE // 2, "patches must be from 1 to 1024")
        require(0 <= self.cells <= 128, f"cells must be from 0 to 128, not {self.cells}")
        require(0 < self.size < math.inf, f"size must be a length above 0, not {self.size}")

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = {"patches": (_CHANNELS, 1, self.drawn or self.patches), "summary": (_SUMMARY,)}
        return {**shapes, "grid": (self.cells,) * 3} if self.cells else shapes

    @property
    def most_points(self) -> int:
        return _SAMPLE

    @property
    def random(self) -> bool:
        return False

    @property
    def metric_units(self) -> str | None:
        return "m" if self.units == "required" else None

    def with_hints(self, units: bool, floor: bool, size: float) -> Self:
        require(units or self.units != "required", "this recipe learns real sizes: say with --units what the files use")
        rounded = float(2.0 ** round(math.log2(size))) if units else self.size
        return self.replace(units=self.units if units else "ignored", floor=self.floor and floor, size=rounded)

    def for_testing(self) -> Self:
        return self.replace(drawn=None)

    def shrunk(self) -> Self:
        return self.replace(patches=16, drawn=self.drawn and 8, cells=self.cells and 8)

    def encode(self, points: Points, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        return self.encode_cloud(Cloud(points), rng)

    def encode_cloud(self, cloud: Cloud, rng: np.random.Generator | None = None) -> tuple[Tensor, ...]:
        sample = cloud.points.take((_PLACES * len(cloud.points)).astype(int), axis=0)
        # From the first point, in the cloud's own precision, since it may lie far from the origin.
        floor = math.nan if cloud.floor is None else cloud.floor - sample[0, 2]
        columns = (sample.T - sample[:1].T).astype(np.float32, order="C")
        return self._arrays(columns, np.float32(METRES.get(cloud.units or "", 0)), np.float32(floor), fast=True)

    def trace(self, points: Any, metres: Any, floor: Any) -> tuple[Any, ...]:
        sample = points.at_places(_PLACES)
        return self._arrays((sample - sample[:1]).T, metres, floor - sample[0, 2], fast=False)

    def _arrays(self, columns: Tensor, metres: Any, floor: Any, fast: bool) -> tuple[Tensor, ...]:
        """From the sample (3, N), the metres in a unit or 0, and the floor's height or NaN."""
        count, moments = self.drawn or self.patches, fast_moments if fast else plain_moments
        centre = columns.mean(axis=1, keepdims=True)
        columns = columns - centre
        radius = np.sqrt(np.maximum(3 * (columns * columns).mean(), 1e-30))
        columns = columns / radius
        half, places = columns[:, : _SAMPLE // 2], columns[:, :count]
        wide, narrow = moments(half, count, _WIDE), moments(columns, count, _NARROW)

        axes = own_axes(wide[:9], half, fast)
        turn = (axes[:, None, :, None] * axes[None, :, None, :]).reshape(9, 9)[_UPPER_TRIANGLE]
        ordered = np.sort(np.concatenate([axes @ half, half[2:]]), axis=1)
        low, high = ordered[:, _TRIMMED : _TRIMMED + 1], ordered[:, -_TRIMMED - 1 : -_TRIMMED]
        extents, own = high - low, axes @ places  # The fourth extent is along up itself.
        sides, depth = extents[:3] + 0.2 * extents[:3].max() + 1e-6, high[3:] - places[2:]
        patches = [3 * (own - (low + high)[:3] / 2) / sides, own, depth, places[2:] - low[3:]]
        for each, reach, share in ((wide, 8, 16), (narrow, 16, 64)):
            patches += [3 * turn @ each[:9], reach * axes @ each[9:12], np.log(share * each[12:]), 3 * each[8:9]]
        # The axes may be mirrored, and a left part differs from a right one only in that.
        hand = (axes[:1] * (axes[1, _NEXT] * axes[2, _LAST] - axes[1, _LAST] * axes[2, _NEXT])).sum(1, keepdims=True)
        patches += [_turn_free(wide, narrow, places), hand * own[:1]]
        summary = [np.log(sides / sides.max()), axes[:, 2:], np.log(extents + 0.05), hand]

        sized = (metres > 0).astype(np.float32) * (self.units != "ignored")
        floored = (~np.isnan(floor)).astype(np.float32) * self.floor
        scale, ones = radius * np.where(metres > 0, metres / self.size, 1 / radius), 0 * depth + 1
        lift = (centre[2:] - np.where(np.isnan(floor), np.float32(0), floor)) / radius
        heights, top, bottom = places[2:] + lift, high[3:] + lift, low[3:] + lift
        levels, lengths = _bins(heights * scale, 0, 1.5, 13), np.log(extents * scale + 0.03)
        relative = np.minimum(np.maximum(heights / np.maximum(top, 0.3), -1), 1)
        real = [(np.log(scale) + 1) * ones, 2.5 * scale * own, _bins(depth * scale, 0, 1, 6)]
        patches += [sized * np.concatenate(real), sized * floored * levels, floored * np.concatenate([relative, ones])]
        real = [lengths, _bins(lengths.T, -3, 1.2, 10).reshape(-1, 1), ones[:, :1]]
        standing = [_bins(top * scale, 0, 1.8, 13), _bins(bottom * scale, 0, 1.2, 7), 3 * levels.mean(1, keepdims=True)]
        summary += [sized * np.concatenate(real), sized * floored * np.concatenate(standing), floored * ones[:, :1]]
        arrays = np.concatenate(patches)[:, None], np.concatenate(summary)[:, 0]
        if not self.cells:
            return arrays
        corner, sides = ((low + high)[:3] - sides)[:, 0][_NEXT] / 2, sides[:, 0][_NEXT]
        return *arrays, log_density(columns.T @ axes[_NEXT].T, corner, sides, self.cells, fast)[0]

    def steps(self) -> list[str]:
        return [
            f"Take {_SAMPLE} evenly spread points, and describe the surface round the first {self.patches} of them.",
            "points.onnx does this and the rest, and voxproof/encode/patches.py is its source.",
        ]
