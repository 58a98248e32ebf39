"""The timed recipes' encodings in NumPy, from settings as a dictionary, with the same random numbers as ours."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.peers import plain

Array = np.ndarray
Random = np.random.Generator
Settings = dict[str, Any]


def sample(points: Array, count: int, rng: Random) -> Array:
    if len(points) <= count:
        return points
    return points.take(rng.choice(len(points), count, replace=False, shuffle=False), axis=0)


def _turns(degrees: Any) -> Array:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.moveaxis(np.array([[cos, -sin], [sin, cos]]), (0, 1), (-2, -1))


def _grid(settings: Settings, points: Array, rng: Random) -> tuple[Array, ...]:
    return (plain.grid(points, settings["size"], settings["grid"] == "fixed", settings["occupancy"] == "density"),)


def _inner_box(points: Array) -> tuple[Array, Array]:
    ordered, skipped = np.sort(points.T.copy()), int(0.02 * len(points))
    return ordered[:, skipped].astype(float), ordered[:, -1 - skipped].astype(float)


def _smooth(settings: Settings, points: Array, rng: Random) -> tuple[Array, ...]:
    size, points = settings["size"], sample(points, settings["points"], rng)
    low, high = _inner_box(points)
    sides, wide = high - low + settings["margin"] * (high - low).max(), size + 2
    places = (points.T.copy() - ((low + high - sides) / 2)[:, None]) * (size / sides)[:, None] + 0.5
    places = places.compress(((places >= 0) & (places < size + 1)).all(axis=0), axis=1)
    corners = places.astype(int)
    x, y, z = np.stack([1 + corners - places, places - corners], axis=1)
    steps = np.ravel_multi_index(tuple(np.indices((2, 2, 2))), (wide,) * 3)[..., None]
    cells = steps + (corners[2] * wide + corners[1]) * wide + corners[0]
    sums = np.bincount(cells.ravel(), (z[:, None, None] * y[:, None] * x).ravel(), wide**3).reshape((wide,) * 3)
    inner = sums[None, 1:-1, 1:-1, 1:-1].astype(np.float32)
    return np.log1p(inner * (32 * size**2 / len(points))), np.log(sides / sides.max())


def _point_set(settings: Settings, points: Array, rng: Random) -> tuple[Array, ...]:
    columns = sample(points, settings["points"], rng).T.copy()
    columns -= columns.mean(axis=1, keepdims=True)
    return ((columns / np.sqrt((columns**2).sum(axis=0).max()))[:, None],)


def _sums(cells: Array, values: Array, length: int) -> Array:
    return np.array([np.bincount(cells, each, length) for each in values])


def surface(points: Array) -> tuple[Array, float]:
    """Normals (3, N) from the moments of each cell and its neighbours, and the spacing."""
    across = min(int(np.ceil(np.sqrt(len(points)) / 2.5)), 64)
    low, high = plain.box(points)
    side, cell = across + 3, (high - low).max() / across
    places = (points.T.copy() - low[:, None]) / cell
    filled, own = np.unique((1, side, side**2) @ (places.astype(int) + 1), return_inverse=True)
    terms = np.concatenate([np.ones((1, len(points))), places, (places[:, None] * places).reshape(9, -1)])
    rows = np.full(side**3, len(filled))
    rows[filled] = np.arange(len(filled))
    around = rows[filled + ((1, side, side**2) @ (np.indices((3, 3, 3)).reshape(3, -1) - 1))[:, None]]
    sums = _sums(own, terms, len(filled) + 1).T.copy().take(around, axis=0).sum(axis=0)
    scatter = sums[:, 4:].reshape(-1, 3, 3) - sums[:, 1:4, None] * sums[:, None, 1:4] / sums[:, :1, None]
    return np.linalg.eigh(scatter)[1][own, :, 0].T, cell * np.sqrt(len(filled) / len(points))


def _modal(draw: Callable[..., dict[str, Array]], settings: Settings, points: Array, rng: Random) -> tuple[Array, ...]:
    points = sample(points, settings["points"], rng)
    low, high = plain.box(points)
    points = ((points - (low + high) / 2) / (high - low).max()).astype(np.float32)
    count, drawn = settings["azimuths"], settings["drawn"]
    degrees = (rng.choice(count, drawn, replace=False) if drawn else np.arange(count)) * 360 / count
    heights = np.log1p(points[:, 2] - points[:, 2].min())
    normals, spacing = surface(points)
    each = [draw(points.T, normals, heights, spacing, settings["size"], turn) for turn in _turns(degrees)]
    return tuple(np.array([arrays[letter] for arrays in each], np.float32) for letter in settings["modalities"])


def _view(points: Array, normals: Array, heights: Array, spacing: float, size: int, turn: Array) -> dict[str, Array]:
    right, toward = np.append(turn[:, 0], 0), np.append(-turn[:, 1] * np.sqrt(0.75), 0.5)
    axes = np.array([right, np.cross(toward, right), toward])
    radius = np.sqrt(np.einsum("ij,ij->j", points, points).max())
    reach = min(max(1.25 * spacing / radius * size / 2, 0.51), size / 8 + 0.51)
    local = (axes / radius).astype(np.float32) @ points
    places = local[:2] * np.array([[size / 2], [-size / 2]], np.float32) + (size - 1) / 2
    first, last = np.ceil(places - reach).clip(0).astype(int), np.floor(places + reach).clip(max=size - 1).astype(int)
    columns, rows = np.minimum(first[:, None] + np.arange(int(2 * reach) + 1)[:, None], last[:, None])
    nearness, front = (local[2] + 1) / 2, np.full(size * size, -1)
    keys = (nearness * 2**24).astype(int) << 32 | np.arange(len(nearness))
    np.maximum.at(front, (rows[:, None] * size + columns).ravel(), np.tile(keys, len(rows) ** 2))
    covered = front.reshape(1, size, size) >= 0
    seen = (front & 0xFFFFFFFF).reshape(covered.shape) * covered
    turned = axes @ normals[:, seen.ravel()]
    turned = (turned * np.copysign(1, turned[2])).reshape(3, size, size) * covered
    light = (0.2 + 0.6 * turned[2] + 0.2 * np.maximum(2 * turned[2] ** 2 - 1, 0) ** 8) * covered
    return {"n": turned, "h": heights[seen] * covered, "d": nearness[seen] * covered, "s": covered, "i": light}


def _volume(points: Array, normals: Array, heights: Array, spacing: float, size: int, turn: Array) -> dict[str, Array]:
    normals = normals * np.copysign(1, np.einsum("ij,ij->j", points, normals))
    points, normals = (np.concatenate([turn @ each[:2], each[2:]]) for each in (points, normals))
    low, high = plain.box(points.T)
    sides = np.full(3, (high - low).max())
    filled, own, counts = np.unique(
        plain.cells(points.T, (low + high - sides) / 2, sides, size), return_inverse=True, return_counts=True
    )
    sums, volume = _sums(own, np.vstack([normals, heights]), len(filled)), np.zeros((5, size, size, size), np.float32)
    sums[:3] /= np.linalg.norm(sums[:3], axis=0).clip(1e-6)
    volume.reshape(5, -1)[:, filled] = [*sums[:3], sums[3] / counts, np.ones(len(filled))]
    return {"n": volume[:3], "h": volume[3:4], "o": volume[4:]}


PEERS: dict[str, Callable[[Settings, Array, Random], tuple[Array, ...]]] = {
    "grid": _grid,
    "smooth": _smooth,
    "points": _point_set,
    "views": partial(_modal, _view),
    "volume": partial(_modal, _volume),
}


def encode(settings: Settings, points: Array, rng: Random) -> tuple[Array, ...]:
    return PEERS[settings["type"]](settings, points, rng)
