"""A user's own encoding, in a form that can be written into a net and a model."""

import inspect
from collections.abc import Mapping
from typing import Any, Self

import msgspec
import numpy as np

from voxproof import usercode
from voxproof.encode.base import Encoding, Tensor
from voxproof.errors import user_code
from voxproof.geometry.cloud import Cloud, Points
from voxproof.owncode import OwnCode
from voxproof.seeding import generator
from voxproof.settings import require

_TRIAL_POINTS = 4096


def _arrays(code: OwnCode, cloud: Cloud, rng: np.random.Generator) -> dict[str, Tensor]:
    target, copy = code.get(), Cloud(cloud.points.copy(), **cloud.known)
    with user_code(f"encoding a cloud with {code.name}"):
        if hasattr(target, "encode_cloud"):
            result = target.encode_cloud(copy, rng)
        else:
            result = getattr(target, "encode", target)(copy.points, rng)
        if not isinstance(result, Mapping):
            parts = result if isinstance(result, tuple) else (result,)
            result = {f"data{number or ''}": part for number, part in enumerate(parts)}
        arrays = {str(name): np.asarray(part, np.float32) for name, part in result.items()}
        require(all(np.isfinite(array).all() for array in arrays.values()), "it gave NaN or infinity")
        return arrays


class OwnEncoding(Encoding, frozen=True, tag="own"):
    """Runs `code`, whose arrays have the names and shapes in `arrays`."""

    code: OwnCode
    arrays: dict[str, tuple[int, ...]] = msgspec.field(default_factory=dict)

    @classmethod
    def of(cls, code: OwnCode) -> Self:
        """The shapes are those that it gives for a trial cloud."""
        rng = generator("trial cloud")
        arrays = _arrays(code, Cloud(rng.random((_TRIAL_POINTS, 3), np.float32)), rng)
        return cls(code, {name: array.shape for name, array in arrays.items()})

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return self.arrays or self.of(self.code).arrays

    @property
    def random(self) -> bool:
        """Taken to be so, which also keeps its arrays out of the cache, where an edit could not reach them."""
        return True

    def encode(self, points: Points, rng: np.random.Generator) -> tuple[Tensor, ...]:
        return self.encode_cloud(Cloud(points), rng)

    def encode_cloud(self, cloud: Cloud, rng: np.random.Generator) -> tuple[Tensor, ...]:
        arrays = tuple(_arrays(self.code, cloud, rng).values())
        found, wanted = [array.shape for array in arrays], list(self.shapes.values())
        require(found == wanted, f"{self.code} must give the same shapes for every cloud: {wanted}, not {found}")
        return arrays

    def steps(self) -> list[str]:
        return [f"Call {self.code}, which is your own code. A copy of its file, if it has one, is in code/."]


def as_encoding(encoding: Any) -> Encoding:
    """One of ours as it is. A user's function, object, class or `file.py:name` becomes an `OwnEncoding`."""
    target: Any = usercode.load(encoding) if isinstance(encoding, str) else encoding
    if inspect.isclass(target):
        with user_code(f"making {target.__name__} with no arguments"):
            target = target()
    if type(target).__module__.startswith(f"{__package__}."):
        return target
    require(callable(target) or hasattr(target, "encode"), f"{encoding!r:.60} is neither an encoding nor a function")
    return OwnEncoding.of(OwnCode.of(target))
