"""One kind of damage at one strength, and applying several."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from functools import cache, partial
from itertools import groupby
from typing import Any, Literal, overload

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from voxproof.corrupt.kinds import KINDS, Kind
from voxproof.errors import user_code
from voxproof.geometry.cloud import Cloud, Mesh, Points
from voxproof.geometry.motion import subsample
from voxproof.geometry.points import as_points
from voxproof.owncode import OwnCode
from voxproof.scan.capture import SimulatedCamera
from voxproof.seeding import generator
from voxproof.settings import Settings, require, require_choice

_SPREADS = {"exact": 0, "uniform": 1, "mild": 2}


def _run_own(code: OwnCode, key: str, points: Points, level: float, rng: np.random.Generator) -> Points:
    function = code.get()
    with user_code(f"applying {code.name} at {level:g} to {key or 'a cloud'}"):
        # A copy, because the same points go on to other levels.
        return as_points(function(points.copy(), level, rng))


class Corruption(Settings, frozen=True, omit_defaults=True):
    """One kind of damage at one strength, such as 30 % occlusion. Evaluation and augmentation both take these.

    Args:
        kind: The name of one of ours (docs/corruptions.md), or your own function `(points, level, rng)`. It gets an
            (N, 3) array with z up and a NumPy generator, and returns an (M, 3) array.
        level: The strength, in that kind's own unit.
        chance: The share of the objects that get it.
        spread: With "uniform", each object's level is drawn from 0 to `level`. "mild" favours the low ones.
        otherwise: What the objects that do not get it get instead.
        camera: The sensor of "part-view".

    Example:
        `Corruption(kind="occlusion", level=30).apply(points, key="chair/1")`, or for training,
        `Corruption(kind=shear, level=0.3, chance=0.5, spread="uniform")`
    """

    kind: Any
    level: float
    chance: float = 1
    spread: Literal["exact", "uniform", "mild"] = "exact"
    otherwise: tuple[Corruption, ...] = ()
    camera: SimulatedCamera | None = None

    def __post_init__(self) -> None:
        if callable(self.kind):
            msgspec.structs.force_setattr(self, "kind", OwnCode.of(self.kind))
        elif isinstance(self.kind, dict) or (isinstance(self.kind, str) and ":" in self.kind):
            msgspec.structs.force_setattr(self, "kind", OwnCode.from_builtins(self.kind))
        msgspec.structs.force_setattr(self, "otherwise", tuple(self.otherwise))
        require_choice("a corruption's spread", self.spread, _SPREADS)
        # JSON leaves a default out only if it is the very same object, and hashes of the JSON must not vary.
        msgspec.structs.force_setattr(self, "spread", sys.intern(self.spread))
        msgspec.structs.force_setattr(self, "chance", 1 if self.chance == 1 else self.chance)
        require(0 <= self.chance <= 1, f"a corruption's chance must be from 0 to 1, not {self.chance:g}")
        if self.code:
            require(math.isfinite(self.level), f"the level of {self.name} must be a number, not {self.level:g}")
        else:
            require(not self.camera or self.kind == "part-view", "only part-view takes a camera")
            require_choice("a corruption", str(self.kind), KINDS)
            least, limit, whole = KINDS[self.kind].least, KINDS[self.kind].limit, KINDS[self.kind].whole
            wanted = f"at least {least:g} and under {limit:g}"
            require(least <= self.level < limit, f"{self.kind} must be {wanted}, not {self.level:g}")
            require(not (whole and self.level % 1), f"{self.kind} has no level {self.level:g}")

    @property
    def code(self) -> OwnCode | None:
        """The user's function, if the kind is one."""
        return self.kind if isinstance(self.kind, OwnCode) else None

    @property
    def name(self) -> str:
        """The kind as results name it: "occlusion", or "mine.py:shear"."""
        return str(self.kind)

    @property
    def family(self) -> str:
        """The name that kinds of one sort share, such as "noise"."""
        return self.code.name if self.code else KINDS[self.kind].family

    @property
    def needs_mesh(self) -> bool:
        """Whether it is cast on a mesh, and cannot be applied to a cloud."""
        return not self.code and KINDS[self.kind].on_meshes

    def walk(self) -> Iterator[Corruption]:
        """This one, and all that may stand in for it."""
        yield self
        for each in self.otherwise:
            yield from each.walk()

    @overload
    def apply(self, points: Cloud | Mesh, key: str = "", seed: int = 0, draw: int = 0) -> Cloud: ...
    @overload
    def apply(self, points: ArrayLike, key: str = "", seed: int = 0, draw: int = 0) -> Points: ...
    def apply(self, points: Any, key: str = "", seed: int = 0, draw: int = 0) -> Any:
        """Damage an (N, 3) array or a `Cloud`, and return the same type. A kind that `needs_mesh` takes a `Mesh`.

        The random numbers depend on the object's name `key`, on `seed` and on `draw`. All levels of a kind share them,
        which makes a sweep's curve smooth.
        """
        if isinstance(points, Mesh):
            require(self.needs_mesh and _plain(self), f"{self.name} acts on clouds: scan the mesh first")
            return Cloud(KINDS[self.kind].apply(points, self.level, generator(self.family, key, seed, draw)))
        cloud = points if isinstance(points, Cloud) else Cloud(as_points(points))
        damaged = self._on_sample(_sampled(cloud, key, seed, draw, _sampler(self)), key, seed, draw)
        return damaged if isinstance(points, Cloud) else damaged.points

    def _on_sample(self, cloud: Cloud, key: str, seed: int, draw: int) -> Cloud:
        return apply_randomly([self], cloud, generator(self.family, key, seed, draw), key)

    def _act(self, cloud: Cloud, rng: np.random.Generator, key: str) -> Cloud:
        kind = Kind(partial(_run_own, self.code, key), "", "") if self.code else KINDS[self.kind]
        level = self.level * rng.random() ** _SPREADS[self.spread] if self.spread != "exact" else self.level
        require(not kind.on_meshes, f"{self.name} is cast on a mesh: only `evaluate` and `modelnet40-c` can apply it")
        level = max(level, kind.least) if kind.least else level
        apply = partial(kind.apply, camera=self.camera) if self.camera else kind.apply
        if kind.on_clouds:
            return apply(cloud, level, rng)
        return replace(cloud, points=apply(cloud.points, level, rng)).without(*kind.loses)


def _plain(corruption: Corruption) -> bool:
    return not corruption.code and corruption.chance == 1 and corruption.spread == "exact"


def sample_generator(key: str, seed: int, draw: int) -> np.random.Generator:
    """Draws the points of an object that all of a benchmark's corruptions start from."""
    return generator("benchmark sample", key, seed, draw)


def _sampler(corruption: Corruption) -> Callable[..., Points] | None:
    return KINDS[corruption.kind].sample if _plain(corruption) else None


def _sampled(cloud: Cloud, key: str, seed: int, draw: int, sample: Callable[..., Points] | None) -> Cloud:
    return replace(cloud, points=sample(cloud.points, sample_generator(key, seed, draw))) if sample else cloud


def _needs_all_points(corruptions: Iterable[Corruption]) -> bool:
    return any(each.code or KINDS[each.kind].dense for each in corruptions)


def _drawn(corruptions: Iterable[Corruption], rng: np.random.Generator) -> Iterator[Corruption]:
    for each in corruptions:
        if each.chance == 1 or rng.random() < each.chance:
            yield each
        else:
            yield from _drawn(each.otherwise, rng)


def apply_randomly(
    corruptions: Iterable[Corruption], cloud: Cloud, rng: np.random.Generator, key: str = "", enough: int | None = None
) -> Cloud:
    """Apply each in turn, by its chance, with one generator. As soon as it can, it keeps only `enough` points."""
    steps = list(_drawn(corruptions, rng))
    for number, each in enumerate(steps):
        if enough and len(cloud.points) > enough and not _needs_all_points(steps[number:]):
            cloud = replace(cloud, points=subsample(cloud.points, enough, rng))
        cloud = each._act(cloud, rng, key)
    return cloud


def apply_all(corruptions: Iterable[Corruption], cloud: Cloud, key: str, seed: int, draw: int = 0) -> Cloud:
    """Apply each in turn, with the random numbers that it would have alone."""
    for corruption in corruptions:
        cloud = corruption.apply(cloud, key, seed, draw)
    return cloud


def _shortcut(corruption: Corruption) -> Kind | None:
    return KINDS[corruption.kind] if _plain(corruption) and KINDS[corruption.kind].apply_levels else None


def apply_each(
    corruptions: Sequence[Corruption], cloud: Cloud, key: str, seed: int, draw: int, mesh: Mesh | None = None
) -> Iterator[Cloud]:
    """The cloud under each of `corruptions` alone. `mesh` is the object's own, for the kinds that need it."""
    sampled = cache(partial(_sampled, cloud, key, seed, draw))
    for kind, group in groupby(corruptions, _shortcut):
        if kind and kind.apply_levels:
            levels, rng = (each.level for each in group), generator(kind.family, key, seed, draw)
            yield from (replace(cloud, points=points) for points in kind.apply_levels(cloud.points, levels, rng))
        else:
            for each in group:
                if mesh and each.needs_mesh:
                    yield each.apply(mesh, key, seed, draw)
                else:
                    yield each._on_sample(sampled(_sampler(each)), key, seed, draw)
