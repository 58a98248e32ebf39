"""Our own kinds of damage. Each is a function of (points, level, generator) that leaves its input as it was."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from voxproof.corrupt import modelnet40_c, modelnet40_c_views, modelnet_c, pose
from voxproof.corrupt.noise import add_mixed_noise, add_noise, add_relative_noise, noisy_copies
from voxproof.corrupt.occlusion import cut, occlude, thin
from voxproof.corrupt.reshaping import primitive, warped
from voxproof.corrupt.room import room_view
from voxproof.corrupt.tabletop import part_view
from voxproof.corrupt.view import mixed_view, reconstruction, sensor_view
from voxproof.geometry.cloud import Cloud, Points

type Damage = Callable[[Points, float, np.random.Generator], Points]

MODELNET40_C_PREFIX = "mn40c-"


@dataclass(frozen=True)
class Kind:
    """One kind of damage.

    Args:
        apply: A `Damage`. With `on_clouds`, it takes and gives a `Cloud` instead, and with `on_meshes`
            it takes a `Mesh`.
        family: The `corruption` of a result's row. Kinds of one family draw the same random numbers.
        limit: Levels run from `least` to just under it, some only in `whole` steps.
        loses: The hints that no longer hold afterwards.
        dense: Whether it needs all of a cloud's points, even where the encoding looks at only some.
        apply_levels: Gives what `apply` would at each of several levels, but sooner.
        sample: The first step of `apply`, if that draws a benchmark's points. Its kinds then share one such draw.
    """

    apply: Callable[..., Any]
    family: str
    title: str
    unit: str = ""
    limit: float = 1e12
    whole: bool = False
    loses: tuple[str, ...] = ()
    dense: bool = False
    on_clouds: bool = False
    apply_levels: Callable[[Points, Iterable[float], np.random.Generator], Iterator[Points]] | None = None
    least: float = 0
    on_meshes: bool = False
    sample: Callable[[Points, np.random.Generator], Points] | None = None


def _noise(axis: str, relative: bool) -> Kind:
    add, measure, unit = (add_relative_noise, "by size", "%") if relative else (add_noise, "in file units", "")
    copies = partial(noisy_copies, axis=axis, relative=relative)
    return Kind(partial(add, axis=axis), "noise", f"noise on {axis}, σ {measure}", unit, apply_levels=copies)


def _view(apply: Damage, title: str) -> Kind:
    return Kind(apply, "view", f"{title}, by greatest tilt", "°", 90, loses=("floor",), dense=True)


def _forget(hints: tuple[str, ...], cloud: Cloud, percent: float, rng: np.random.Generator) -> Cloud:
    return cloud.without(*hints) if 100 * rng.random() < percent else cloud


def _forgetting(name: str, title: str, *hints: str) -> Kind:
    return Kind(partial(_forget, hints), name, title, "%", 101, on_clouds=True)


def _benchmark(title: str, kinds: dict[str, Any], levels: range, prefix: str = "", **fields: Any) -> dict[str, Kind]:
    fields |= {"least": levels.start, "limit": levels.stop, "whole": True, "loses": ("units", "floor")}
    return {prefix + name: Kind(apply, prefix + name, f"{title} {name}", **fields) for name, apply in kinds.items()}


_modelnet40_c = partial(_benchmark, "ModelNet40-C", levels=modelnet40_c.LEVELS, prefix=MODELNET40_C_PREFIX)

KINDS = {
    "occlusion": Kind(occlude, "occlusion", "occlusion", "%", 100),
    "noise-z": _noise("z", relative=False),
    "noise-xyz": _noise("xyz", relative=False),
    "relative-noise-z": _noise("z", relative=True),
    "relative-noise-xyz": _noise("xyz", relative=True),
    "mixed-noise": Kind(add_mixed_noise, "noise", "noise on xyz or z, σ by size", "%"),
    "cut": Kind(cut, "cut", "cut by a plane", "%", 100),
    "thin": Kind(thin, "thin", "thinned, by fewest points"),
    "yaw": Kind(pose.turn, "yaw", "random yaw", "°"),
    "tilt": Kind(pose.tilt, "tilt", "random tilt", "°"),
    "topple": Kind(pose.topple, "topple", "toppled, by least angle", "°", 180),
    "tumble": Kind(pose.tumble, "tumble", "in any orientation", "%", 101, loses=("floor",)),
    "mirror": Kind(pose.mirror, "mirror", "mirrored", "%", 101),
    "stretch": Kind(pose.stretch, "stretch", "stretched"),
    "warp": Kind(warped, "warp", "warped", "°"),
    "primitive": Kind(primitive, "primitive", "replaced by a simple solid"),
    "view": _view(sensor_view, "one sensor view"),
    "cluttered-view": _view(partial(sensor_view, clutter=True), "one cluttered view"),
    "mixed-view": _view(mixed_view, "one view, cluttered or not"),
    "room-view": Kind(room_view, "view", "one view in a room, by clutter", "%", 301, dense=True, on_clouds=True),
    "part-view": Kind(part_view, "view", "one view on a table, by clutter", "%", 301, dense=True, on_clouds=True),
    "reconstruction": Kind(
        reconstruction, "view", "fused sensor views, by number", limit=100, whole=True, loses=("floor",), dense=True
    ),
    "no-floor": _forgetting("no-floor", "floor not given", "floor"),
    "no-hints": _forgetting("no-hints", "units and floor not given", "units", "floor"),
    **_benchmark("ModelNet-C", modelnet_c.CORRUPTIONS, modelnet_c.LEVELS, sample=modelnet_c.standard_cloud),
    **_modelnet40_c(modelnet40_c.CORRUPTIONS, sample=modelnet40_c.source_cloud),
    **_modelnet40_c(modelnet40_c_views.CORRUPTIONS, on_meshes=True),
}
