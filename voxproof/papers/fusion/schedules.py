"""The nets of each table, and how large and how long each is trained."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from voxproof.corrupt import parse_corruptions
from voxproof.encode import Views, Volume
from voxproof.nets.recipes import recipe
from voxproof.papers.trials import Trial

METRIC = "-metric"
"""Ends the name of a net that sees heights in metres."""

MVCNN, VOXNET, VIEWS, VOLUME = "mvcnn", "voxnet-12", "fusion-views", "fusion-volume"
MODALITIES = {
    "intensity": "views-i",
    "normal": "views-n",
    "height": "views-h-metric",
    "depth": "views-d",
    "silhouette": "views-s",
    "normal + height": "views-nh-metric",
}
FUSIONS = {
    "concatenation at the input": "views-nh-metric",
    "concatenation at conv3": "views-nh-conv3-metric",
    "concatenation at fc1": "views-nh-fc1-metric",
    "compact bilinear pooling at fc1": "views-nh-bilinear-metric",
}
POOLINGS = {"softmax sum": "views-nh-metric", "max": "views-nh-max-metric", "NetVLAD": "views-nh-vlad-metric"}
FIGURE_5 = (VOXNET, VOLUME + METRIC, MVCNN, VIEWS + METRIC)
BASELINES = {"views-h": "views-i", "views-nh": "views-n", VIEWS: MVCNN, VOLUME: VOXNET}
"""For each net with heights, the one without that the paper measures its gain from."""
HEADLINE = (VOXNET, VOLUME, VOLUME + METRIC, MVCNN, VIEWS, VIEWS + METRIC)
SWEEP = tuple(parse_corruptions((10, 20, 30), ("1%", "2%", "5%"), "xyz"))


@dataclass(frozen=True)
class Schedule:
    """The iterations of the `HEADLINE` nets on `views` and on `volumes`, and of the `others`, which tables compare."""

    view_size: int
    volume_size: int
    views: int
    volumes: int
    others: int
    draws: int
    shrunk: bool = False

    def trials(self, names: Iterable[str]) -> dict[str, Trial]:
        return {name: self._trial(name) for name in names}

    def _trial(self, name: str) -> Trial:
        chosen = recipe(name.removesuffix(METRIC))
        encoding = chosen.feed.encoding
        assert isinstance(encoding, Views | Volume)
        size, long = (self.view_size, self.views) if isinstance(encoding, Views) else (self.volume_size, self.volumes)
        iterations, checks = (long, 4) if name in HEADLINE else (self.others, 2)
        encoding = encoding.replace(size=size, units="m" if name.endswith(METRIC) else None)
        feed = chosen.feed.replace(encoding=encoding)
        chosen = replace(chosen, name=name, feed=feed, check_every=-(-iterations // checks))
        return Trial(chosen.shrunk() if self.shrunk else chosen, 0, iterations, track_test=False)


SCHEDULES = {
    "paper": Schedule(128, 32, 30_000, 30_000, 30_000, 5),
    "cpu-full": Schedule(48, 24, 4_000, 3_000, 1_000, 2),
    "cpu": Schedule(48, 24, 4_000, 3_000, 1_000, 2),
    "tiny": Schedule(16, 12, 2, 2, 2, 1, shrunk=True),
}
