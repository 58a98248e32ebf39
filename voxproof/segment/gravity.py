"""Finding up from a frame's surfaces: most of them are level or upright."""

import math

import numpy as np

from voxproof.segment.surface import Floats, Patches

_TRIED = 40
_GOLDEN = np.arange(2000) * (math.sqrt(5) - 1) / 2 % 1
_PITCHES = np.radians(np.arange(-10, 61, 7))
_LEVEL_CAMERA = np.stack([0 * _PITCHES, -np.cos(_PITCHES), -np.sin(_PITCHES)], axis=1).astype(np.float32)


def spaced(rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows (up to 2,000), evenly spread, and in step with no image's width."""
    return rows if len(rows) <= count else rows.take((_GOLDEN[:count] * len(rows)).astype(np.intp), axis=0)


def fit_plane(points: Floats, side: Floats) -> tuple[Floats, float, float]:
    """The least-squares plane: its normal on the side of `side`, its offset, and the points' lesser spread in it."""
    across = points.T.copy()  # NumPy is slow along an axis of three.
    centre = across.mean(axis=1)
    across -= centre[:, None]
    variances, axes = np.linalg.eigh(across @ across.T / len(points))
    normal = axes[:, 0] * math.copysign(1, axes[:, 0] @ side)
    return normal, float(normal @ centre), math.sqrt(max(variances[1], 0))


def find_up(patches: Patches, prior: Floats | None) -> Floats | None:
    """The unit vector against gravity, or None if the surfaces agree on no direction.

    Without a `prior`, a camera is taken to be held the usual way up, and any other cloud to have z up.
    """
    if prior is None and patches.from_camera and (filling := _filling_plane(patches)) is not None:
        return filling
    normals = spaced(patches.normals, 1000)
    tried = spaced(normals, _TRIED)
    if prior is None and patches.from_camera:
        tried = np.concatenate([tried, _LEVEL_CAMERA])
        pitch, roll = np.arctan2(-tried[:, 2], -tried[:, 1]), np.arcsin(tried[:, 0].clip(-1, 1))
        likely = (pitch > math.radians(-15)) * (pitch < math.radians(72)) * np.exp(-((roll / 0.7) ** 2))
    else:
        prior = np.array([0, 0, 1], np.float32) if prior is None else prior
        tried = np.concatenate([tried * np.sign(tried @ prior)[:, None], prior[None]])
        angle = np.arccos((tried @ prior).clip(-1, 1))
        likely = (angle < math.radians(60)) * np.exp(-((angle / 0.9) ** 2))
    cosines = tried @ normals.T
    level = cosines if patches.from_camera else np.abs(cosines)
    votes = 2 * np.count_nonzero(level > 0.97, axis=1) + np.count_nonzero(np.abs(cosines) < 0.17, axis=1)
    up = _refined(patches.normals, tried[np.argmax(votes * likely)])
    cosines = np.abs(patches.normals @ up)
    # Normals that point anywhere would give 0.15 of these.
    return up if np.mean((cosines > 0.98) | (cosines < 0.13)) > 0.25 else None


def _refined(normals: Floats, up: Floats) -> Floats:
    """Turn `up` to be parallel to the level surfaces' normals, and square to the upright ones'."""
    for width in (0.3, 0.25, 0.2, 0.15, 0.15):
        squared = (normals @ up) ** 2
        weights = np.maximum(1 - (1 - squared) / width**2 / 2, 0) - np.maximum(1 - squared / width**2 / 2, 0)
        # The last term holds the estimate where the surfaces leave it free, as a single wall does.
        scatter = (normals.T * weights) @ normals + 0.01 * len(normals) * np.outer(up, up)
        best = np.linalg.eigh(scatter)[1][:, 2]
        up = best * math.copysign(1, best @ up)
    return up


def _filling_plane(patches: Patches) -> Floats | None:
    """The normal of a plane that fills the view of a camera that is close to it, or looks straight down at it.

    A wall can fill the view too, but then the floor or the furniture hides it along the bottom of the image.
    """
    points, normals, slack = (spaced(each, 600) for each in (patches.points, patches.normals, patches.slack))
    tried = spaced(normals, _TRIED)
    distances = tried @ points.T - np.vecdot(tried, spaced(points, _TRIED))[:, None]
    on = (np.abs(distances) < 2 * slack) & (tried @ normals.T > 0.9)
    best = np.argmax(np.count_nonzero(on, axis=1))
    if on[best].mean() < 0.3:
        return None
    normal, offset, _ = fit_plane(points[on[best]], tried[best])
    heights, down = points @ normal - offset, points[:, 1] / points[:, 2]
    hidden = np.mean(heights[down >= np.quantile(down, 0.85)] > 0.15 * -offset)
    close, overhead = np.median(points[on[best], 2]) < 1.3, normal[2] < -0.95
    return normal if (close and hidden < 0.3) or (overhead and hidden < 0.1) else None
