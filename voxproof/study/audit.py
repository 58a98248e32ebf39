"""Finding likely wrong labels, and the accuracy that a data set allows, by cross-validation over all of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.feed.checks import Facts, survey
from voxproof.geometry.points import require_shape
from voxproof.inference.model import DEFAULT_MODEL
from voxproof.io import Item
from voxproof.parallel import run_jobs
from voxproof.progress import log
from voxproof.runs.models import find_model
from voxproof.scan.loading import load_cloud
from voxproof.seeding import generator
from voxproof.settings import require
from voxproof.study import metrics
from voxproof.study.census import file_name
from voxproof.study.copies import Outline, linked, near_copies
from voxproof.study.cross_validation import cross_validate, doubt, has_peers
from voxproof.study.features import describe

_LEAST_OF_A_KIND = 4


@dataclass(frozen=True)
class Verdict:
    """What the other objects say about one object's label.

    Args:
        file: The object's path.
        label: Its class in the data set.
        suggested: Its likeliest class, which for most objects is `label`.
        doubt: From 0 to 1: the probability that `label` is wrong, if one label in 20 is and any mistake is as likely.
        checked: False if its class has no object but it, its copies and its group. Its doubt is then at most 0.5.
    """

    file: str
    label: str
    suggested: str
    doubt: float
    checked: bool
    item: Item = field(repr=False, compare=False)


@dataclass(frozen=True, repr=False)
class Audit:
    """What `audit` returns.

    Args:
        objects: A `Verdict` for each, the most doubtful first.
        accuracy: The share of the `checked` objects whose suggested class is their label.
        ci95: Its 95 % confidence interval, which allows for the likeness of objects within a group.
        unreadable: What is wrong with each object that was left out.
        seen: How many of the objects the shipped model was trained on. If any, its features were not used.
        uniform: How many objects are near copies of much of their class, and so were not held out together.

    Example:
        `[each.file for each in audit("scans").objects if each.doubt > 0.5]`
    """

    objects: tuple[Verdict, ...]
    accuracy: float
    ci95: tuple[float, float]
    unreadable: tuple[str, ...] = ()
    seen: int = 0
    uniform: int = 0

    @property
    def suspects(self) -> list[Verdict]:
        """The objects that look more like another class than their own."""
        return [each for each in self.objects if each.suggested != each.label]

    def to_list(self) -> list[dict[str, Any]]:
        """What `audit --json` prints."""
        return [{key: getattr(each, key) for key in ("file", "label", "suggested", "doubt")} for each in self.objects]

    def __str__(self) -> str:
        count, interval = sum(each.checked for each in self.objects), "{:.3f} to {:.3f}".format(*self.ci95)
        return f"Cross-validated accuracy {self.accuracy:.3f} (95% interval {interval}) on {count:,} objects"

    def __repr__(self) -> str:
        return f"Audit({self})"


@dataclass(frozen=True)
class Evidence:
    """The usable objects and their features. A family is a group with its objects' copies."""

    items: Sequence[Item]
    features: np.ndarray
    families: np.ndarray
    unreadable: tuple[str, ...]
    seen: int
    uniform: int


def _shapeless(item: Item) -> str:
    try:
        require_shape(load_cloud(item).points)
    except VoxproofError as error:
        return f"{file_name(item)}: {error}"
    return ""


def _require_classes(names: Sequence[str]) -> None:
    require(len(set(names)) > 1, f"an audit needs readable objects of two classes or more, not {len(set(names))}")


def _families(items: Sequence[Item], facts: Sequence[Facts], outlines: Sequence[Outline]) -> tuple[np.ndarray, int]:
    """Each object's family, and how many near copies are not kept together because they are what their class is.

    All scans of one machine part are alike. Holding them out at once would leave nothing to learn that part from.
    """
    same, near = linked([each.hashes for each in facts]).tolist(), near_copies(facts, outlines).tolist()
    distinct = set(zip(near, (item.class_name for item in items), same, strict=True))
    in_class, in_set = Counter(name for _, name, _ in distinct), Counter((first, name) for first, name, _ in distinct)
    kinds = {first for (first, name), n in in_set.items() if n >= max(_LEAST_OF_A_KIND, in_class[name] / 3)}
    copies = [own if first in kinds else first for own, first in zip(same, near, strict=True)]
    families = linked([(first, (x.group or "").casefold() or first) for first, x in zip(copies, items, strict=True)])
    return families, sum(first in kinds for first in near)


def gather(items: Sequence[Item], model: str = DEFAULT_MODEL) -> Evidence:
    """Read and describe the objects. One that cannot be used is left out with a warning."""
    _require_classes([item.class_name for item in items])
    pairs = list(zip(items, survey(items), strict=True))
    faults = list(run_jobs(lambda pair: pair[1].fault or _shapeless(pair[0]), pairs))
    for fault in filter(None, faults):
        log.warning("left out %s", fault)
    usable = [pair for pair, fault in zip(pairs, faults, strict=True) if not fault]
    items, facts = [item for item, _ in usable], [each for _, each in usable]
    _require_classes([item.class_name for item in items])
    stored = find_model(model)
    known = stored.seen()
    # A net's features give away the labels that it was trained on, the wrong ones too.
    seen = sum(not known.isdisjoint(each.hashes) for each in facts)
    features, outlines = describe(items, facts, None if seen else stored)
    families, uniform = _families(items, facts, outlines)
    return Evidence(items, features, families, tuple(filter(None, faults)), seen, uniform)


def _interval(right: np.ndarray, families: np.ndarray) -> tuple[float, float]:
    """That of as many independent objects as would tell as much: a family tends to be right or wrong as a whole."""
    _, places, sizes = np.unique(families, return_inverse=True, return_counts=True)
    errors = right - right.mean()
    together = (np.bincount(places, errors) ** 2).sum() * len(sizes) / max(len(sizes) - 1, 1)
    # One imagined family is all wrong, which decides where no object is.
    effect = (together + sizes @ sizes / len(right)) / (errors @ errors * len(right) / max(len(right) - 1, 1) + 1)
    count = max(round(len(right) / max(effect, 1)), 1)
    return metrics.interval(np.clip(right.mean() * count - np.arange(count), 0, 1))


def judge(evidence: Evidence, names: Sequence[str], seed: int = 0) -> Audit:
    """Audit the labels `names`, which are one for each of `evidence.items`."""
    classes, labels = np.unique(names, return_inverse=True)
    checked = has_peers(labels, evidence.families)
    require(
        len(set(labels[checked])) > 1,
        "there are too few objects to cross-validate: two classes must each have two objects "
        "that are neither copies of each other nor in one group",
    )
    probabilities = cross_validate(evidence.features, labels, evidence.families, generator("audit", seed))
    best, fit = probabilities.argmax(axis=1), probabilities[np.arange(len(labels)), labels]
    # A class of one may be a slip of the pen, or merely rare. Nothing here tells which.
    doubts = np.where(checked, doubt(fit, len(classes)), probabilities.max(axis=1) / 2)
    verdicts = [
        Verdict(file_name(item), name, str(classes[guess]), round(float(value), 6), bool(could), item)
        for item, name, guess, value, could in zip(evidence.items, names, best, doubts, checked, strict=True)
    ]
    right = (best == labels)[checked]
    ranked = tuple(verdicts[number] for number in np.argsort(-doubts, kind="stable"))
    interval = _interval(right, evidence.families[checked])
    return Audit(ranked, float(right.mean()), interval, evidence.unreadable, evidence.seen, evidence.uniform)
