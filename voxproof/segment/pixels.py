"""Recognising a depth camera's cloud, and finding the image that it came from."""

import numpy as np
from numpy.typing import NDArray

_MAX_SIDE = 8192


def in_front(points: NDArray[np.floating]) -> bool:
    """Whether finite points (N, 3) all lie where a camera at the origin, looking along z, could see them."""
    return bool((np.abs(points[:, :2]) < 2.5 * points[:, 2:]).all())


def focal_of_image(image: NDArray[np.floating]) -> float | None:
    """The focal length of an organised cloud (H, W, 3), or None if it is not such a camera's view.

    Lens distortion is allowed for, since only the order of the pixels is used afterwards.
    """
    step = max(1, min(image.shape[:2]) // 40)
    some = image[::step, ::step]
    rows, columns = np.nonzero(some[..., 2] > 0)
    focals = []
    for axis, pixels in enumerate((columns * step, rows * step)):
        slopes = some[rows, columns, axis] / some[rows, columns, 2]
        if len(pixels) < 50 or not np.ptp(pixels) or not np.ptp(slopes) or np.corrcoef(slopes, pixels)[0, 1] < 0.98:
            return None
        focals.append(pixels.std() / slopes.std())
    return float(np.mean(focals))


def recover_pixels(points: NDArray[np.float32]) -> tuple[NDArray[np.intp], tuple[int, int], float] | None:
    """The image of a pinhole camera's cloud (N, 3) that has lost its order, or None if it is any other cloud.

    Returns each point's index in the flattened image, the image's (H, W), and the focal length.
    """
    if len(points) < 1000 or points[:, 2].min() <= 0:
        return None
    across, down = (_lattice(points[:, axis].astype(float) / points[:, 2]) for axis in (0, 1))
    if across is None or down is None:
        return None
    height, width = int(down[0].max()) + 1, int(across[0].max()) + 1
    if height * width > 30 * len(points):
        return None
    places = down[0] * width + across[0]
    # A cloud that was thinned at random leaves holes, between which there are too few neighbours.
    filled = np.bincount(places, minlength=height * width + 1)
    if filled.max() > 1 or filled[places + 1].mean() < 0.8:
        return None
    return places, (height, width), (across[1] + down[1]) / 2


def _lattice(values: NDArray[np.float64]) -> tuple[NDArray[np.intp], float] | None:
    """For values that lie at equal steps: the step that each is on, and the steps in one unit."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    # Any camera's image has more than 30 columns, so the 30th widest gap is at least one step, and seldom two.
    breaks = np.flatnonzero(gaps > np.partition(gaps, -30)[-30] / 2.5)
    if len(breaks) > _MAX_SIDE or not len(breaks):
        return None
    starts = np.append(0, breaks + 1)
    centres = np.add.reduceat(ordered, starts) / np.diff(starts, append=len(ordered))
    steps = np.append(0, np.cumsum(np.round(np.diff(centres) / np.median(np.diff(centres)))))
    focal, offset = np.polyfit(centres, steps, 1)
    exact = values * focal + offset
    pixels = np.round(exact)
    if np.abs(exact - pixels).max() > 0.3 or np.ptp(pixels) > _MAX_SIDE:
        return None
    return (pixels - pixels.min()).astype(np.intp), float(focal)
