"""Looking at one object, as it is in its file or as a net gets it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from voxproof.corrupt import Corruption, apply_all
from voxproof.encode import Combined, Encoding, Fitted, Grid, Patches, PointSet, Smooth, Tensor, Views, Volume
from voxproof.encode.own import OwnEncoding, as_encoding
from voxproof.errors import VoxproofError, errors_about
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.io import holds_mesh, read_mesh
from voxproof.io.tree import normal_name
from voxproof.report.markup import literal
from voxproof.report.modalities import draw_views, draw_volumes
from voxproof.report.render import Picture, View, draw_cloud, draw_grid, draw_mesh
from voxproof.report.saving import DPI, save_figure
from voxproof.report.tables import condition
from voxproof.scan.loading import load_cloud
from voxproof.seeding import generator
from voxproof.settings import require

type Drawing = Callable[[View], Picture]
_TURNS = {"left": (15, 0), "right": (-15, 0), "up": (0, -15), "down": (0, 15)}


def _grid(encoding: Grid, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    words = f"{encoding.size}³ {encoding.grid} {encoding.occupancy} grid, {np.count_nonzero(tensors[0]):,} cells"
    return partial(draw_grid, tensors[0]), words


def _density(encoding: Fitted | Smooth, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    density = tensors[0][-1] / tensors[0][-1].max()
    words = f"{encoding.size}³ {type(encoding).__name__.lower()} grid, {np.count_nonzero(density):,} cells"
    # A smooth grid's faintest cells would hide the rest.
    return partial(draw_grid, density * (density > (0.2 if isinstance(encoding, Smooth) else 0))), words


def _modal(encoding: Views | Volume, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    draw = draw_views if isinstance(encoding, Views) else draw_volumes
    words = f"{encoding.azimuths} views" if isinstance(encoding, Views) else f"{encoding.size}³ volumes"
    return partial(draw, tensors), f"{words} of {', '.join(encoding.shapes)}"


def _combined(encoding: Combined, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    first = encoding.parts[0]
    draw, words = DRAWINGS[type(first)](first, tensors[: len(first.shapes)])
    return draw, f"{words} (part 1 of {len(encoding.parts)})"


def _point_set(encoding: PointSet, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    return partial(draw_cloud, np.ascontiguousarray(tensors[0][:, 0].T)), f"a set of {encoding.points:,} points"


def _patches(encoding: Patches, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    centres = np.ascontiguousarray(tensors[0][3:6, 0].T)
    return partial(draw_cloud, centres), f"the centres of {len(centres)} patches, in the object's own axes"


def _arrays(encoding: Encoding, tensors: tuple[Tensor, ...]) -> tuple[Drawing, str]:
    """Any other encoding's first array, by its shape: as points, as a grid, or else as an image of its values."""
    array, words = tensors[0].squeeze(), ", ".join(f"{name} {shape}" for name, shape in encoding.shapes.items())
    if array.ndim == 2 and 3 in array.shape and array.size > 9:
        return partial(draw_cloud, np.ascontiguousarray(array if array.shape[1] == 3 else array.T)), words
    shares = (array - array.min()) / (np.ptp(array) or 1)
    if array.ndim >= 3 and len(set(array.shape[-3:])) == 1:
        return partial(draw_grid, shares.reshape(-1, *array.shape[-3:]).max(axis=0)), words
    image = np.hstack(list(shares.reshape(-1, *np.atleast_2d(shares).shape[-2:])[:8]))

    def draw(view: View) -> Picture:
        rows, columns = (np.arange(view.side) * length // view.side for length in image.shape)
        return colormaps["viridis"](image[np.ix_(rows, columns)], bytes=True)[..., :3]

    return draw, words


DRAWINGS: dict[type, Callable[[Any, tuple[Tensor, ...]], tuple[Drawing, str]]] = {
    Grid: _grid,
    Fitted: _density,
    Smooth: _density,
    Views: _modal,
    Volume: _modal,
    Combined: _combined,
    PointSet: _point_set,
    Patches: _patches,
    OwnEncoding: _arrays,
}
"""For each kind of encoding, how to draw its tensors and what to call them."""


def drawing_of(
    path: Path,
    corruptions: Sequence[Corruption] = (),
    encoding: Encoding | None = None,
    seed: int = 0,
    hints: Hints = Hints(),
) -> tuple[Drawing, str]:
    """A function that draws the object from any view, and a few words on what it draws."""
    if holds_mesh(path) and not corruptions and encoding is None:
        mesh = read_mesh(path).given(hints).upright()

        def draw(view: View) -> Picture:
            with errors_about(path):
                return draw_mesh(mesh, view)

        return draw, f"{len(mesh.faces):,} triangles"
    whole, key = load_cloud(path, hints), normal_name(path.stem)
    cloud = apply_all(corruptions, whole, key, seed)
    if encoding is None:
        return partial(draw_cloud, cloud.points, whole=whole.points), f"{len(cloud.points):,} points"
    tensors = encoding.encode_cloud(cloud, generator("encode", key, seed, 0))
    return DRAWINGS[type(encoding)](encoding, tensors)


def gallery(pictures: Sequence[tuple[Picture, str]], columns: int, figure: Figure | None = None) -> Figure:
    """Square pictures of one size, at that size, each under its title."""
    rows, inches = -(-len(pictures) // columns), len(pictures[0][0]) / DPI
    heading = 0.1 + 0.18 * max(title.count("\n") + 1 for _, title in pictures)
    figure = figure or Figure(dpi=DPI)
    figure.set_size_inches(columns * inches, rows * (inches + heading))
    for number, (picture, title) in enumerate(pictures):
        row, column = divmod(number, columns)
        axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, inches / figure.get_figheight()))
        axes.imshow(picture, interpolation="nearest")
        axes.set_axis_off()
        axes.set_title("\n".join(map(literal, title.split("\n"))), fontsize=9.5, pad=2)
    return figure


def _window(drawing: Drawing, title: str) -> None:
    from matplotlib import pyplot

    view = View()
    try:
        figure = pyplot.figure("voxproof", dpi=DPI)
    except ImportError as error:
        raise VoxproofError(f"no window can be opened ({error}): pass --out FILE.png") from None
    try:
        windowed = figure.canvas.required_interactive_framework
        require(windowed, "there is no display, or no Tk or Qt, to open a window with: pass --out FILE.png")
        image = gallery([(drawing(view), f"{title}\nThe arrow keys turn it.")], 1, figure).axes[0].images[0]

        def turn(event: Any) -> None:
            nonlocal view
            if event.key in _TURNS:
                around, up = _TURNS[event.key]
                view = replace(view, azimuth=view.azimuth + around, elevation=np.clip(view.elevation + up, -85, 85))
                image.set_data(drawing(view))
                figure.canvas.draw_idle()

        figure.canvas.mpl_connect("key_press_event", turn)
        pyplot.show()
    finally:
        pyplot.close(figure)


def show(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    corruptions: Sequence[Corruption] = (),
    encoding: Any = None,
    seed: int = 0,
    up: Up | None = None,
) -> None:
    """Draw a mesh, a cloud or its encoding into an image file, or in a window if `out` is None.

    A mesh is scanned first if it is to be corrupted or encoded. The damage is what `corrupt` does to that one file.
    `out` replaces only a picture that `show` made.
    """
    drawing, words = drawing_of(Path(path), corruptions, encoding and as_encoding(encoding), seed, Hints(up=up))
    title = "\n".join([f"{Path(path).name}: {words}", *(condition(each.name, each.level) for each in corruptions)])
    if out is None:
        _window(drawing, title)
    else:
        save_figure(gallery([(drawing(View()), title)], 1), Path(out), "show")
