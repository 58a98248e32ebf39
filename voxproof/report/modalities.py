"""Pictures of the modal fusion paper's encodings."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib import colormaps

from voxproof.encode import Tensor
from voxproof.report.render import Picture, View, draw_grid


def _colours(tensor: Tensor) -> np.ndarray:
    """(azimuths, ..., 3). A normal's three parts are red, green and blue, and one value goes from blue to yellow."""
    if tensor.shape[1] == 3:
        return np.moveaxis(tensor, 1, -1) / 2 + 0.5
    return colormaps["viridis"](tensor[:, 0] / (tensor.max() or 1))[..., :3]


def _filled(tensors: Sequence[Tensor]) -> np.ndarray:
    return np.any([tensor.any(axis=1) for tensor in tensors], axis=0)


def _sheet(tiles: Sequence[np.ndarray], side: int) -> Picture:
    """Square pictures in rows, on one square."""
    columns, size = math.ceil(math.sqrt(len(tiles))), len(tiles[0])
    columns += columns % 2 * (len(tiles) > 1)
    sheet = np.full((columns * size, columns * size, 3), 255, np.uint8)
    top = (columns - math.ceil(len(tiles) / columns)) * size // 2
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        sheet[top + row * size :, column * size :][:size, :size] = tile
    nearest = np.arange(side) * len(sheet) // side
    return sheet[np.ix_(nearest, nearest)]


def draw_views(tensors: Sequence[Tensor], view: View) -> Picture:
    """Every view of each modality in turn. They are fixed images, so only `view`'s size counts."""
    filled = _filled(tensors)[..., None]
    return _sheet([tile for each in tensors for tile in np.where(filled, _colours(each), 1) * 255], view.side)


def draw_volumes(tensors: Sequence[Tensor], view: View) -> Picture:
    """Each modality at the first azimuth."""
    first, each_view = [tensor[:1] for tensor in tensors], replace(view, side=view.side // min(len(tensors), 2))
    return _sheet([draw_grid(_filled(first)[0], each_view, _colours(each)[0]) for each in first], view.side)
