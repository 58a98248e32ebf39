"""The plane that the objects stand on, and the walls round them."""

from dataclasses import dataclass

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.up import turn_to_z
from voxproof.segment.gravity import find_up, fit_plane, spaced
from voxproof.segment.surface import Floats, Patches

NO_PLANE = "no supporting plane: no table or floor is in view"
# Metres. Things on a table are lower than this, and furniture is higher.
_TABLE_THINGS = 0.45
_TABLE_DISTANCE = 1.6
_ANGLES = np.arange(8) * np.pi / 8
COMPASS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
"""Level directions (2, 8). The least and greatest of some points along each outline them as a convex polygon."""


@dataclass(frozen=True)
class Support:
    """Where up is, and what the objects stand on. Lengths are metres.

    Args:
        scene: "table" or "room".
        turn: The rotation (3, 3) that makes z up. Its last row is up.
        floor: The plane's height along up, or None in a room whose floor is out of view.
        noise: How far the plane's own points stray from it, at the depth `distance`.
        distance: None where noise does not depend on z.
        outline: The plane's least and greatest extent along `COMPASS`, (2, 8).
        walls: (W, 4). Each row (a, b, c, d) gives the distance in front of a wall or below a ceiling.
    """

    scene: str
    turn: Floats
    floor: float | None
    noise: float
    distance: float | None
    outline: Floats
    walls: Floats

    @property
    def up(self) -> Floats:
        return self.turn[2]

    def clearance(self, points: Floats) -> Floats:
        """How far from a plane each of the points (N, 3) must be to be no part of it."""
        if self.distance is None:
            return np.full(len(points), self.noise, np.float32)
        return self.noise * np.fmax(np.square(points[:, 2] / self.distance), 0.7)


def find_support(patches: Patches, prior: Floats | None, scene: str) -> Support:
    """The table or the floor, by `scene`. With "auto" it is a table if a near one holds only low things."""
    up = find_up(patches, prior) if len(patches.points) >= 20 else None
    if up is None:
        raise VoxproofError(NO_PLANE)
    cosines = patches.normals @ up
    level = (cosines if patches.from_camera else np.abs(cosines)) > 0.9
    if scene != "room" and (on := _table(patches, up, level)) is not None:
        near = not patches.from_camera or patches.points[on, 2].mean() < _TABLE_DISTANCE
        if scene == "table" or on.mean() > (0.15 if near else 0.6):
            table = _describe(patches, "table", up, on)
            if scene == "table" or _holds_small_things(patches, table, on):
                return table
    if scene == "table":
        raise VoxproofError(NO_PLANE)
    room = _describe(patches, "room", up, _floor(patches, up, level))
    if room.floor is None and not len(room.walls) and level.mean() < 0.02:
        raise VoxproofError(NO_PLANE)
    return room


def _layers(patches: Patches, up: Floats, level: np.ndarray) -> tuple[Floats, np.ndarray]:
    """Heights to try, and which of the level patches lie at each."""
    heights = patches.points[level] @ up
    tried = spaced(heights, 60)
    return tried, np.abs(heights - tried[:, None]) < patches.slack[level]


def _grown(patches: Patches, up: Floats, level: np.ndarray, height: float) -> np.ndarray:
    """Which patches are on the plane at about this height, which may lean a little."""
    slack = patches.slack
    on = level & (np.abs(patches.points @ up - height) < slack)
    for _ in range(2):
        normal, offset, spread = fit_plane(patches.points[on], up)
        closer = level & (np.abs(patches.points @ normal - offset) < 0.7 * slack)
        if spread < 3 * slack[on].mean() or normal @ up < 0.98 or closer.sum() < 8:
            break
        on = closer
    return on


def _table(patches: Patches, up: Floats, level: np.ndarray) -> np.ndarray | None:
    if level.mean() < 0.05:
        return None
    tried, on = _layers(patches, up, level)
    # A camera is pointed at the table, and sees the floor beyond it.
    weights = patches.points[level, 2] ** -2 if patches.from_camera else np.ones(level.sum(), np.float32)
    votes = on @ weights
    best = np.argmax(votes)
    if not patches.from_camera:
        raised = (tried > tried[best] + _TABLE_THINGS) & (tried < tried[best] + 1.2) & (votes > 0.3 * votes[best])
        best = np.argmax(votes * raised) if raised.any() else best
    # The top of a large box can outvote the table that it stands on.
    beneath = (tried < tried[best] - 0.025) & (tried > tried[best] - _TABLE_THINGS) & (votes > 0.15 * votes[best])
    best = np.argmax(votes * beneath) if beneath.any() else best
    return _grown(patches, up, level, tried[best]) if on[best].sum() >= max(10, 0.04 * len(level)) else None


def _floor(patches: Patches, up: Floats, level: np.ndarray) -> np.ndarray | None:
    """The largest level plane that has next to nothing beneath it."""
    if not level.any():
        return None
    tried, on = _layers(patches, up, level)
    beneath = np.searchsorted(np.sort(patches.points @ up + 2 * patches.slack), tried - 0.03) / len(level)
    votes = np.count_nonzero(on, axis=1) * (beneath < 0.01)
    return _grown(patches, up, level, tried[np.argmax(votes)]) if votes.max() >= max(8, 0.008 * len(level)) else None


def _describe(patches: Patches, scene: str, up: Floats, on: np.ndarray | None) -> Support:
    floor, noise, distance, outline = None, 0.03, 2.5 if patches.from_camera else None, np.zeros((2, 8), np.float32)
    if on is not None:
        points = patches.points[on]
        normal, _, spread = fit_plane(points, up)
        if spread > 5 * patches.slack[on].mean() and normal @ up > 0.98:
            up = normal
        heights = points @ up
        floor, distance = float(heights.mean()), float(points[:, 2].mean()) if patches.from_camera else None
        # Most sensors' errors grow with the square of the depth, and they bend a plane as well as roughen it.
        growth = np.fmax((points[:, 2] / distance) ** 2, 0.7) if distance else 1
        errors = (np.abs(heights - floor) + 2 * patches.roughness[on]) / growth
        least = 0.002 if scene == "table" else 0.02
        noise = least + 1.2 * float(np.sort(errors)[int(0.85 * len(errors))])
    turn = turn_to_z(up).astype(np.float32)
    if floor is not None:
        along = (turn[:2].T @ COMPASS).T @ points.T
        outline = np.stack([along.min(axis=1), along.max(axis=1)])
    return Support(scene, turn, floor, noise, distance, outline, _walls(patches, turn, floor, scene))


def _holds_small_things(patches: Patches, table: Support, on: np.ndarray) -> bool:
    """Whether the plane and what is on it are the frame's subject, and those things are low."""
    heights, along = patches.points @ table.up - (table.floor or 0), patches.points @ (table.turn[:2].T @ COMPASS)
    things = (heights > patches.slack) & ((along > table.outline[0]) & (along < table.outline[1])).all(axis=1)
    for wall in table.walls:
        things &= patches.points @ wall[:3] + wall[3] > 2 * patches.slack
    subject = np.mean(on | things) > (0.4 if patches.from_camera else 0.2)
    if patches.from_camera and not subject:
        middle = (np.abs(patches.points[:, :2]) < 0.2 * patches.points[:, 2:]).all(axis=1)
        subject = things.any() and np.sum((on | things) & middle) > 0.6 * middle.sum()
    return bool(subject and np.sum(heights[things] > _TABLE_THINGS) <= 0.15 * things.sum())


def _walls(patches: Patches, turn: Floats, floor: float | None, scene: str) -> Floats:
    """Large upright planes with little behind them, and a room's ceiling."""
    points, normals, slack = (spaced(each, 1200) for each in (patches.points, patches.normals, patches.slack))
    up = turn[2]
    heights, cosines = points @ up, normals @ up
    free, walls = np.flatnonzero(np.abs(cosines) < 0.35), []
    least_top = 0.25 if scene == "table" else 1.5
    # A wall rises out of a camera's view, however low that ends.
    top_of_view = np.zeros(len(points), bool)
    if patches.from_camera:
        top_of_view = (down := points[:, 1] / points[:, 2]) < down.min() + 0.06
    high = top_of_view | (heights > (heights.min() if floor is None else floor) + least_top)
    for _ in range(8):
        seeds = spaced(free[high[free]], 24)
        if len(seeds) < 8:
            break
        tried = normals[seeds] - np.outer(cosines[seeds], up)
        tried /= np.linalg.norm(tried, axis=1, keepdims=True)
        distances = tried @ points[free].T - np.vecdot(tried, points[seeds])[:, None]
        alike = np.abs(tried @ normals[free].T) > 0.85
        on = (np.abs(distances) < slack[free]) & alike
        best = np.argmax(np.count_nonzero(on, axis=1))
        on, normal = on[best], tried[best]
        if on.sum() < max(10, 0.015 * len(points)):
            break
        for _ in range(2):
            normal, offset, _ = fit_plane(points[free[on]], normal)
            ahead = points @ normal - offset
            on = on | ((np.abs(ahead[free]) < slack[free]) & alike[best])
        if not patches.from_camera and np.sum(ahead < -3 * slack) > np.sum(ahead > 3 * slack):
            normal, offset, ahead = -normal, -offset, -ahead
        members, free = free[on], free[~on]
        across = points @ np.cross(up, normal)
        left, right = np.sort(across[members])[[len(members) // 30, -1 - len(members) // 30]]
        behind = np.count_nonzero((ahead < -3 * slack) & (across > left) & (across < right)) / len(members)
        boundary = np.mean(ahead < -3 * slack) < 0.2
        if right - left > 0.6 and behind < 0.4 and boundary and high[members].mean() > 0.03:
            walls.append([*normal, -offset])
    if scene == "room" and floor is not None:
        walls.append([*-up, floor + 2.2])
    return np.array(walls, np.float32).reshape(-1, 4)
