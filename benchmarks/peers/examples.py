"""A recipe's training examples in NumPy: the same augmentation and encoding, with other random numbers."""

from pathlib import Path

import numpy as np

from benchmarks.peers import plain
from benchmarks.peers.encodings import Array, Random, encode, sample
from voxproof.feed.settings import Feed


def _changed(points: Array, kind: str, level: float, rng: Random) -> Array:
    match kind:
        case "mirror":
            return points * np.array([-1, 1, 1], np.float32) if 100 * rng.random() < level else points
        case "stretch":
            return points * ((1 + level) ** rng.uniform(-1, 1, 3)).astype(np.float32)
        case "yaw":
            cos, sin = np.cos(angle := np.radians(rng.uniform(-level, level))), np.sin(angle)
            return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]], np.float32)
        case "occlusion":
            return plain.occlude(points, level, rng)
        case "thin":
            return sample(points, int(level * (len(points) / level) ** rng.random()), rng)
        case "mixed-noise":
            return plain.add_relative_noise(points, level, rng, 3 if rng.random() < 0.7 else 1)
    raise NotImplementedError(f"add {kind} to {__file__}")


def _grafted(points: Array, donor: Array, most: float, rng: Random) -> tuple[Array, float]:
    site, source, (lost, gained) = int(rng.integers(len(points))), rng.integers(len(donor)), rng.uniform(0, most, 2)
    offsets, count = donor - donor[source], int(gained * len(donor))
    piece = offsets.take(np.argpartition(np.einsum("ij,ij->i", offsets, offsets), count)[: count + 1], axis=0)
    scale = np.ptp(plain.box(points), axis=0).max() / np.ptp(plain.box(donor), axis=0).max()
    piece = sample(piece, int(gained * len(points)), rng) * np.float32(scale) + points[site]
    mixed = np.concatenate([plain.without_nearest(points, site, int(lost * len(points))), piece])
    return mixed, len(piece) / len(mixed)


class Examples:
    """Example n is the encoding's arrays, and then each class's share of the target. The clouds stay in memory."""

    def __init__(self, feed: Feed, data: Path, count: int) -> None:
        paths, classes = sorted(data.glob("*/train/*.pcd")), sorted(path.name for path in data.iterdir())
        self._feed, self._count, self._settings = feed, count, feed.encoding.to_dict()
        self._clouds = list(map(plain.read_pcd, paths))
        self._targets = np.eye(len(classes), dtype=np.float32)[[classes.index(path.parts[-3]) for path in paths]]
        self._fixed: dict[int, tuple[Array, ...]] = {}

    def __len__(self) -> int:
        return self._count

    def _augmented(self, number: int, rng: Random) -> Array:
        points = self._clouds[number]
        if self._feed.augment and (enough := self._feed.encoding.most_points):
            points = sample(points, 2 * enough, rng)
        for step in self._feed.augment:
            if rng.random() < step.chance:
                power = {"exact": 0, "uniform": 1, "mild": 2}[step.spread]
                points = _changed(points, step.kind, step.level * rng.random() ** power, rng)
        return points

    def __getitem__(self, position: int) -> tuple[Array, ...]:
        if (number := position % len(self._clouds)) in self._fixed:
            return self._fixed[number]
        feed, rng = self._feed, np.random.default_rng(position)
        points, target = self._augmented(number, rng), self._targets[number]
        if feed.mix and rng.random() < 0.5:
            donor = int(rng.integers(len(self._clouds)))
            points, share = _grafted(points, self._augmented(donor, rng), feed.mix, rng)
            target = (1 - share) * target + share * self._targets[donor]
        example = *(np.asarray(each, np.float32) for each in encode(self._settings, points, rng)), target
        if not (feed.augment or feed.encoding.random):
            self._fixed[number] = example
        return example
