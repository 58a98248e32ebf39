"""Runs that differ only in their seed, taken together as one variant."""

import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voxproof.report.entries import Entry
from voxproof.report.figures import distinct
from voxproof.report.markup import Spread
from voxproof.report.matching import places_in
from voxproof.settings import require
from voxproof.study import metrics
from voxproof.study.results import Evaluation, Row

_SEED_IN_NAME = re.compile(r"[\W_]*(?:(?<![^\W_])(?:seed|run|s)[\W_]*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Variant:
    """One column of a comparison: a model, or several seeds of one."""

    name: str
    members: tuple[Entry, ...]

    @property
    def evaluations(self) -> list[Evaluation]:
        return [member.evaluation for member in self.members if member.evaluation]

    @cached_property
    def rows(self) -> dict[tuple[str, float], list[Row]]:
        """By kind and level, each seed's row, with the objects in the first's order. All seeds must have it."""
        aligned: list[dict[tuple[str, float], Row]] = []
        for each in self.evaluations:
            places = places_in(each, self.evaluations[0]) if aligned else np.arange(len(each.labels))
            rows = (row.replace(correct=tuple(np.array(row.correct)[places].tolist())) for row in each.rows)
            aligned.append({(row.kind, row.level): row for row in rows})
        shared = [key for key in (aligned[0] if aligned else ()) if all(key in each for each in aligned)]
        return {key: [each[key] for each in aligned] for key in shared}

    @cached_property
    def pooled(self) -> Evaluation | None:
        """The first seed's evaluation with the mean of all the seeds' rows. Its intervals are over objects."""
        rows = tuple(map(_mean_row, self.rows.values()))
        return self.evaluations[0].replace(rows=rows) if rows else None

    def spread(self, measure: Callable[[Evaluation], float | None]) -> Spread | None:
        """The mean and deviation over the seeds of a figure, if each has it."""
        values = [value for value in map(measure, self.evaluations) if value is not None]
        return Spread.of(values) if values and len(values) == len(self.members) else None


def _mean_row(rows: Sequence[Row]) -> Row:
    """Each seed counts equally, however many draws it had."""
    if len(rows) == 1:
        return rows[0]
    draws = int(np.lcm.reduce([row.draws for row in rows]))
    correct = np.sum([np.array(row.correct) * (draws // row.draws) for row in rows], axis=0)
    return rows[0].replace(
        accuracy=statistics.fmean(row.accuracy for row in rows),
        class_accuracy=statistics.fmean(row.class_accuracy for row in rows),
        ci95=metrics.interval(correct / (draws * len(rows))),
        draws=draws * len(rows),
        correct=tuple(correct.tolist()),
    )


def _training(entry: Entry) -> object:
    """All that decides a run's weights, but for its seed."""
    if not (record := entry.record) or not entry.design.text:
        return None
    given = [record.fingerprint.get(part) for part in ("data", "starting model")]
    return entry.design, given, record.classes, record.done, record.iterations, record.engine, record.precision


def are_seeds(one: Entry, other: Entry) -> bool:
    """Whether two runs were trained alike from different seeds."""
    return bool(one.record and other.record and one.record.seed != other.record.seed) and (
        _training(one) is not None and _training(one) == _training(other)
    )


def _measured_alike(one: Entry, other: Entry) -> bool:
    first, second = one.evaluation, other.evaluation
    if not (first and second):
        return first is second
    return (first.seed, first.hints) == (second.seed, second.hints) and places_in(second, first) is not None


def _common_name(members: Sequence[Entry]) -> str:
    """From "wide-seed0" and "wide-seed1", "wide". Names with nothing in common give way to the recipe's."""
    if len(members) == 1:
        return members[0].name
    words = [re.findall(r"\d+|[^\W\d_]+|.", member.name) for member in members]
    count = next((n for n, each in enumerate(zip(*words, strict=False)) if len(set(each)) > 1), min(map(len, words)))
    record = members[0].record
    given = {member.record.name for member in members if member.record}
    if len(given) == 1 and (name := given.pop()):
        return name
    return _SEED_IN_NAME.sub("", "".join(words[0][:count])) or (record.recipe if record else members[0].name)


def pool(entries: Sequence[Entry], names: Sequence[str] = ()) -> list[Variant]:
    """Group the seeds, in the order of each group's first.

    Args:
        entries: Seeds are pooled only if they were scored on the same objects, hints and corruption seed.
        names: One for each variant, or one for each entry. Saved evaluations state no training seed, so the way to
            pool them is to give them one name.
    """
    each_named = len(names) == len(entries)
    groups: list[list[int]] = []

    def alike(one: int, other: int) -> bool:
        first, second = entries[one], entries[other]
        told = each_named and names[one] == names[other] and not (first.record or second.record)
        return (told or are_seeds(first, second)) and _measured_alike(first, second)

    for number in range(len(entries)):
        if group := next((group for group in groups if all(alike(member, number) for member in group)), None):
            group.append(number)
        else:
            groups.append([number])
    members = [tuple(entries[number] for number in group) for group in groups]
    counts = " or ".join(map(str, sorted({len(groups), len(entries)})))
    require(len(names) in (0, len(groups), len(entries)), f"give {counts} names, one for each model, not {len(names)}")
    titles = [names[group[0]] for group in groups] if each_named else names or list(map(_common_name, members))
    return [
        Variant(name, group if len(group) > 1 else (replace(group[0], name=name),))
        for name, group in zip(distinct(titles), members, strict=True)
    ]
