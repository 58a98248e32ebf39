"""Telling whether a data set still is what an evaluation scored."""

from collections.abc import Iterable

from voxproof.feed.checks import Facts
from voxproof.io import Item
from voxproof.seeding import digest


def objects_digest(objects: Iterable[tuple[Item, Facts]]) -> str:
    """One hash of the objects' points, classes, real sizes and floors. Their names and their order do not count."""
    each = (repr((facts.points, item.class_name, facts.metres, item.hints.floor)) for item, facts in objects)
    return digest(sorted(each))[:16]
