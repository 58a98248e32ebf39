"""The table of corruptions. Each is a function of (points, level, generator) that leaves its input as it was."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from voxproof.corrupt import modelnet_c
from voxproof.corrupt.noise import add_noise, add_relative_noise, noisy_copies
from voxproof.corrupt.occlusion import occlude
from voxproof.corrupt.pose import turn
from voxproof.corrupt.view import reconstruction, sensor_view
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Points
from voxproof.seeding import generator
from voxproof.settings import Settings, require, require_choice


@dataclass(frozen=True)
class Kind:
    """`family` is the `corruption` of a result row. Levels run from 0 to just under `limit`, some in `whole` steps.

    `apply_levels`, where a kind has it, gives what `apply` would at each of several levels, but sooner.
    """

    apply: Callable[[Points, float, np.random.Generator], Points]
    family: str
    title: str
    unit: str = ""
    limit: float = 1e12
    whole: bool = False
    apply_levels: Callable[[Points, Iterable[float], np.random.Generator], Iterator[Points]] | None = None


def _noise(axis: str, relative: bool) -> Kind:
    add, measure, unit = (add_relative_noise, "by size", "%") if relative else (add_noise, "in file units", "")
    copies = partial(noisy_copies, axis=axis, relative=relative)
    return Kind(partial(add, axis=axis), "noise", f"noise on {axis}, σ {measure}", unit, apply_levels=copies)


KINDS = {
    "occlusion": Kind(occlude, "occlusion", "occlusion", "%", 100),
    "noise-z": _noise("z", relative=False),
    "noise-xyz": _noise("xyz", relative=False),
    "relative-noise-z": _noise("z", relative=True),
    "relative-noise-xyz": _noise("xyz", relative=True),
    "yaw": Kind(turn, "yaw", "random yaw", "°"),
    "view": Kind(sensor_view, "view", "one sensor view, by greatest tilt", "°", 90),
    "cluttered-view": Kind(partial(sensor_view, clutter=True), "view", "one cluttered view, by greatest tilt", "°", 90),
    "reconstruction": Kind(reconstruction, "view", "fused sensor views, by number", limit=100, whole=True),
    **{
        name: Kind(apply, name, f"ModelNet-C {name}", limit=len(modelnet_c.LEVELS), whole=True)
        for name, apply in modelnet_c.CORRUPTIONS.items()
    },
}


class Corruption(Settings, frozen=True):
    """A row of `KINDS` at one level."""

    kind: str
    level: float

    def __post_init__(self) -> None:
        require_choice("a corruption", self.kind, KINDS)
        limit = KINDS[self.kind].limit
        valid = math.isfinite(self.level) and 0 <= self.level < limit
        require(valid, f"{self.kind} must be at least 0 and under {limit:g}, not {self.level:g}")
        require(not (KINDS[self.kind].whole and self.level % 1), f"{self.kind} has no level {self.level:g}")

    def apply(self, points: Points, key: str = "", seed: int = 0, draw: int = 0) -> Points:
        """Corrupt the object named `key`. All levels share their random numbers, which makes a sweep's curve smooth."""
        kind = KINDS[self.kind]
        return kind.apply(points, self.level, generator(kind.family, key, seed, draw))


def apply_all(corruptions: Iterable[Corruption], points: Points, key: str, seed: int, draw: int = 0) -> Points:
    for corruption in corruptions:
        points = corruption.apply(points, key, seed, draw)
    return points


def apply_each(corruptions: Sequence[Corruption], points: Points, key: str, seed: int, draw: int) -> Iterator[Points]:
    """The cloud under each of `corruptions` alone."""
    for kind, levels in groupby(corruptions, lambda corruption: KINDS[corruption.kind]):
        if kind.apply_levels:
            yield from kind.apply_levels(
                points, (each.level for each in levels), generator(kind.family, key, seed, draw)
            )
        else:
            yield from (each.apply(points, key, seed, draw) for each in levels)


def _number(name: str, text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise VoxproofError(f"{name} level {text!r} is not a number") from None


def parse_corruptions(
    occlusion: Iterable[str | float] = (), noise: Iterable[str | float] = (), noise_axis: str = "z"
) -> list[Corruption]:
    """Levels as users give them, in the paper's order: occlusion, then noise. Noise "2%" is a share of the size."""
    require_choice("the noise axis", noise_axis, ("z", "xyz"))
    corruptions = [Corruption(kind="occlusion", level=_number("occlusion", str(level).strip())) for level in occlusion]
    for text in (str(level).strip() for level in noise):
        kind = f"{'relative-' if text.endswith('%') else ''}noise-{noise_axis}"
        corruptions.append(Corruption(kind=kind, level=_number("noise", text)))
    return corruptions


def parse_kind(text: str) -> list[Corruption]:
    """Any row of the table, as `kind=level,level`."""
    kind, _, levels = text.partition("=")
    require_choice("a corruption", kind, KINDS)
    return [Corruption(kind=kind, level=_number(kind, level.strip())) for level in levels.split(",")]
