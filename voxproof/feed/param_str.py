"""A `Feed` as the JSON in a data layer's `param_str`. docs/caffe.md describes each key."""

import json
from dataclasses import fields
from typing import Any

import msgspec

from voxproof.corrupt import Corruption, augmentation, parse_corruptions
from voxproof.corrupt.spelling import augmentation_keys
from voxproof.encode import Grid, StoredEncoding
from voxproof.errors import errors_about
from voxproof.feed.settings import Feed, Sources
from voxproof.geometry.cloud import Hints
from voxproof.settings import Settings, require

_ALWAYS_WRITTEN = ("source", "split", "num_classes", "batch_size", "encoding")
_SPELLED_OTHERWISE = ("sources", "corruptions", "augment", "mix")
_PASSED_ON = [field.name for field in fields(Feed) if field.name not in _SPELLED_OTHERWISE]


class _AugmentKeys(Settings, frozen=True, omit_defaults=True):
    mirror: bool = False
    stretch: float = 0
    yaw: float = 0
    tilt: float = 0
    occlusion: float = 0
    noise: float = 0
    thin_to: int = 0
    views: float = 0
    view_tilt: float = 0
    warp: float = 0
    mix: float = 0


class _Keys(Settings, frozen=True):
    source: str | tuple[str, ...] = "data/clouds"
    split: str = "train"
    num_classes: int = 10
    batch_size: int = 32
    encoding: StoredEncoding = msgspec.field(default_factory=Grid)
    shuffle: bool = True
    seed: int = 0
    view: float | None = None
    occlusion: float = 0
    noise: float | str = 0
    noise_axis: str = "z"
    corruptions: tuple[Corruption, ...] = ()
    augment: _AugmentKeys | tuple[Corruption, ...] = msgspec.field(default_factory=_AugmentKeys)
    scan_augment: tuple[Corruption, ...] = ()
    mix: float = 0
    balance: float = 0
    label_smoothing: float = 0
    teaching: float = 0
    unknown: bool = False
    outliers: tuple[Corruption, ...] = ()
    detail: int = 0
    reuse: int = 1
    other: tuple[str, ...] = ()
    share: tuple[float, ...] = ()
    units: str | None = None
    up: str | tuple[float, float, float] | None = None
    floor: float | None = None

    def all_corruptions(self) -> tuple[Corruption, ...]:
        view = [] if self.view is None else [Corruption("view", self.view)]
        paper = [each for each in parse_corruptions([self.occlusion], [self.noise], self.noise_axis) if each.level]
        return (*self.corruptions, *view, *paper)


def parse(text: str, origin: str = "param_str") -> Feed:
    """An unknown key, a wrong type or a bad value is an error that begins with `origin`."""
    keys = _Keys.from_json(text or "{}", origin)
    with errors_about(origin):
        augment, mix = keys.augment, keys.mix
        if isinstance(augment, _AugmentKeys):
            given = augment.to_dict()
            require(min(given.values(), default=0) >= 0, "augment takes no negative numbers")
            mix, augment = given.pop("mix", mix), augmentation(**given)
        paths = (keys.source,) if isinstance(keys.source, str) else keys.source
        sources = Sources(paths, keys.other, keys.share, Hints(units=keys.units, up=keys.up, floor=keys.floor))
        plain = {name: getattr(keys, name) for name in _PASSED_ON}
        return Feed(sources=sources, corruptions=keys.all_corruptions(), augment=augment, mix=mix, **plain)


def _corruption_keys(feed: Feed) -> dict[str, Any]:
    """The short keys where they say the same, and else the list."""
    keys: dict[str, Any] = {}
    for each in feed.corruptions:
        if each.name in ("view", "occlusion"):
            keys[each.name] = each.level
        elif "noise-" in each.name and not each.code:
            level = f"{each.level:g}%" if each.name.startswith("relative") else each.level
            keys |= {"noise": level, "noise_axis": each.name.rpartition("-")[2]}
    return keys if _Keys(**keys).all_corruptions() == feed.corruptions else {"corruptions": feed.corruptions}


def write(feed: Feed) -> str:
    """The main keys, and any other that is not at its default."""
    sources, short = feed.sources, augmentation_keys(feed.augment)
    values = {name: getattr(feed, name) for name in _PASSED_ON} | _corruption_keys(feed) | sources.hints.known
    values |= {"source": sources.paths[0] if len(sources.paths) == 1 else sources.paths}
    values |= {"other": sources.others, "share": sources.shares}
    if short is None:
        values |= {"augment": feed.augment, "mix": feed.mix}
    else:
        values["augment"] = _AugmentKeys(**short).replace(mix=feed.mix) if feed.mix else _AugmentKeys(**short)
    written, defaults = _Keys(**values).to_dict(), _Keys().to_dict()
    return json.dumps(
        {key: value for key, value in written.items() if key in _ALWAYS_WRITTEN or value != defaults[key]}
    )
