"""How long each net trains, and what is measured of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from voxproof.corrupt import Corruption, parse_corruptions
from voxproof.encode import PointSet
from voxproof.nets.recipes import PAPER_CELLS
from voxproof.papers.occlusion.controls import UnfilledPointSet
from voxproof.papers.occlusion.suspects import SUSPECTS, recipe_of
from voxproof.papers.trials import Trial

NET_3D = "adaptive-binary-32-3d"
OCCLUSIONS = (10, 20, 30)
SIGMAS = (0.001, 0.01, 0.1, 1, 10)
PAPER_SWEEP = (*parse_corruptions(OCCLUSIONS, SIGMAS, "z"), *parse_corruptions((), SIGMAS, "xyz"))
SUSPECT_SWEEP = tuple(parse_corruptions([30], [1], "xyz"))
ANY_YAW = Corruption(kind="yaw", level=180)


@dataclass(frozen=True)
class Schedule:
    """`iterations` applies to every net without an entry in `exceptions`. None means the recipe's own, the paper's."""

    iterations: int | None = None
    exceptions: dict[str, int] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    seeds: int = 3
    draws: int = 5
    shrunk: bool = False

    def trials(self, names: Iterable[str]) -> list[Trial]:
        """The paper's 32³ cells get every seed, and the costlier or lesser runs get one."""
        return [
            self._trial(self.stand_ins.get(name, name), seed)
            for name in names
            for seed in range(self.seeds if name in PAPER_CELLS and name.endswith("-32") else 1)
        ]

    def _trial(self, name: str, seed: int) -> Trial:
        chosen = recipe_of(name, self.shrunk)
        encoding, controls = chosen.feed.encoding, {}
        if isinstance(encoding, PointSet):
            controls = {
                f"{leftover}-{level}": UnfilledPointSet(points=encoding.points, occlusion=level, leftover=leftover)
                for leftover in ("zeros", "stale")
                for level in OCCLUSIONS
            }
        sweep = () if name == NET_3D else (*PAPER_SWEEP, ANY_YAW) if name.endswith("binary-32") else PAPER_SWEEP
        sweep = SUSPECT_SWEEP if name in SUSPECTS else sweep
        iterations = self.exceptions.get(name) or self.iterations or chosen.iterations
        return Trial(chosen, seed, iterations, sweep, self.draws, controls)


SCHEDULES = {
    "paper": Schedule(),
    "cpu-full": Schedule(None, {NET_3D: 600, "pointnet-512": 10_000}, {"pointnet": "pointnet-512"}, seeds=1),
    "cpu": Schedule(1_500, {NET_3D: 150}, {"pointnet": "pointnet-512"}),
    "tiny": Schedule(2, seeds=1, draws=1, shrunk=True),
}
