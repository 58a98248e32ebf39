"""Tables that set variants side by side: accuracies, paired differences, classes, costs and settings."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from voxproof.report.entries import Entry
from voxproof.report.markup import Cell, Spread, Table, span
from voxproof.report.matching import places_in
from voxproof.report.pooling import Variant, are_seeds
from voxproof.report.tables import condition, kind_title
from voxproof.study import metrics
from voxproof.study.results import Evaluation
from voxproof.study.suites import MODELNET40_C, MODELNET_C

type Key = tuple[str, float]
"""A kind of corruption and a level."""
type Lines = dict[str, list[Key]]
"""For each line of a table, its title and the conditions that it averages."""

_UNKNOWNS = {
    "auroc": "AUROC against other objects",
    "known_called_unknown": "known objects called unknown",
    "others_called_unknown": "other objects called unknown",
}


def _keys(variants: Sequence[Variant]) -> list[Key]:
    keys = list(dict.fromkeys(key for variant in variants for key in variant.rows))
    kinds = [kind for kind, _ in keys]
    return sorted(keys, key=lambda key: (kinds.index(key[0]), key[1]))


def by_level(variants: Sequence[Variant]) -> Lines:
    return {condition(*key): [key] for key in _keys(variants)}


def by_kind(variants: Sequence[Variant]) -> Lines:
    """Each kind over the levels that all who have it share, so that no mean is of easier levels than another."""
    lines: Lines = {}
    for kind, level in _keys(variants):
        if all((kind, level) in each.rows for each in variants if any(key[0] == kind for key in each.rows)):
            lines.setdefault(kind_title(kind), []).append((kind, level))
    return lines


def per_object(variant: Variant, keys: Sequence[Key]) -> np.ndarray | None:
    """Each object's share of right answers over `keys`, (seeds, objects), if the variant has them all."""
    if not all(key in variant.rows for key in keys):
        return None
    return np.mean([[row.per_object for row in variant.rows[key]] for key in keys], axis=0)


def accuracy(variant: Variant, keys: Sequence[Key]) -> Spread | None:
    shares = per_object(variant, keys)
    return None if shares is None else Spread.of(shares.mean(axis=1).tolist())


def differences(variant: Variant, first: Variant, keys: Sequence[Key]) -> np.ndarray | None:
    """Each object's difference from `first`, in `variant`'s order, where both got the same damaged objects."""
    mine, theirs = per_object(variant, keys), per_object(first, keys)
    if mine is None or theirs is None or variant is first:
        return None
    one, other = variant.evaluations[0], first.evaluations[0]
    places = places_in(other, one)
    if places is None or (one.seed != other.seed and list(keys) != [("clean", 0)]):
        return None
    return mine.mean(axis=0) - theirs.mean(axis=0)[places]


def _error_rates_of(evaluation: Evaluation) -> dict[str, float]:
    """Rates over different numbers of corruptions have different titles, so that they never share a line."""
    rates = {}
    if errors := MODELNET_C.figures(evaluation):
        rates[f"{MODELNET_C.title} mCE"] = errors["mCE"]
    if errors := MODELNET40_C.figures(evaluation):
        rates[f"{MODELNET40_C.title} error, {errors['corruptions']} kinds"] = errors["error_rate"]
    return rates


def _error_rates(variants: Sequence[Variant]) -> Iterator[tuple[str, list[Spread | None]]]:
    """The benchmarks' own summaries, for the variants whose seeds all have one."""
    found = [list(map(_error_rates_of, variant.evaluations)) for variant in variants]
    for title in dict.fromkeys(title for seeds in found for rates in seeds for title in rates):
        values = [[rates[title] for rates in seeds if title in rates] for seeds in found]
        pairs = zip(values, variants, strict=True)
        yield title, [Spread.of(each) if len(each) == len(variant.members) else None for each, variant in pairs]


def accuracy_table(variants: Sequence[Variant], lines: Lines, summaries: bool = False) -> Table:
    """A column for each variant, with the best of each line marked where all were scored on the same objects."""
    firsts = [variant.evaluations[0] for variant in variants]
    comparable = len(variants) > 1 and all(places_in(each, firsts[0]) is not None for each in firsts)

    def line(title: str, cells: Sequence[Spread | None], best: Callable[..., float]) -> list[Cell]:
        means = [round(cell.mean, 3) for cell in cells if cell]
        top = best(means) if comparable and len(set(means)) > 1 else None
        return [title, *(cell and cell._replace(best=round(cell.mean, 3) == top) for cell in cells)]

    rows = [line(title, [accuracy(variant, keys) for variant in variants], max) for title, keys in lines.items()]
    rows += [line(title, cells, min) for title, cells in (_error_rates(variants) if summaries else ())]
    return Table(["corruption", *(variant.name for variant in variants)], rows)


def _seed_error(variant: Variant, keys: Sequence[Key]) -> float:
    """The standard error of an accuracy over the seeds, and 0 for a single one."""
    spread = accuracy(variant, keys)
    return spread.deviation / math.sqrt(len(variant.members)) if spread and spread.deviation else 0


def _difference_cells(variant: Variant, first: Variant, keys: Sequence[Key]) -> list[Cell]:
    if (each := differences(variant, first, keys)) is None:
        return [None, None]
    mean, (low, high) = float(each.mean()), metrics.difference_interval(each)
    clear = (low > 0 or high < 0) and abs(mean) > 2 * math.hypot(_seed_error(variant, keys), _seed_error(first, keys))
    return [Spread(mean, best=clear, signed=True), span((low, high))]


def difference_table(variants: Sequence[Variant], lines: Lines) -> Table | None:
    """Each later variant's accuracy less the first's, marked where neither the objects nor the seeds explain it."""
    found = {
        each.name: [_difference_cells(each, variants[0], keys) for keys in lines.values()] for each in variants[1:]
    }
    columns = {name: column for name, column in found.items() if any(map(any, column))}
    rows = [[title, *(cell for column in columns.values() for cell in column[n])] for n, title in enumerate(lines)]
    header = ["corruption", *(text for name in columns for text in (name, "95% interval"))]
    return Table(header, [row for row in rows if any(row[1:])]) if columns else None


def _class_masks(variant: Variant) -> dict[str, np.ndarray]:
    first = variant.evaluations[0]
    labels = np.array(first.labels)
    return {name: labels == label for label, name in enumerate(first.classes) if label in labels}


def recall_table(variant: Variant) -> Table:
    """Each class's recall under each condition, as the mean over the seeds."""
    masks = _class_masks(variant)
    rows: list[list[Cell]] = []
    for key, each in variant.rows.items():
        shares = np.mean([row.per_object for row in each], axis=0)
        rows.append([condition(*key), *(float(shares[mask].mean()) for mask in masks.values())])
    return Table(["corruption", *masks], rows)


def long_table(variants: Sequence[Variant], per_class: bool) -> Table:
    """For other programs: one line for each variant and condition, or for each class under those."""
    rows: list[list[Any]] = []
    for variant in variants:
        masks = _class_masks(variant) if per_class else {"": np.ones(len(variant.evaluations[0].labels), bool)}
        for key in variant.rows:
            shares, gaps = (
                np.array([row.per_object for row in variant.rows[key]]),
                differences(variant, variants[0], [key]),
            )
            for name, mask in masks.items():
                spread, interval = Spread.of(shares[:, mask].mean(axis=1).tolist()), shares[:, mask].mean(axis=0)
                paired = [None] * 3 if gaps is None else [gaps[mask].mean(), *metrics.difference_interval(gaps[mask])]
                figures = [spread.mean, spread.deviation, *metrics.interval(interval), *paired]
                about = [variant.name, key[0], f"{key[1]:g}", *[name] * per_class, int(mask.sum()), len(shares)]
                rows.append([*about, *figures])
    header = ["model", "kind", "level", *["class"] * per_class, "objects", "seeds", "accuracy", "deviation"]
    return Table([*header, "ci95_low", "ci95_high", "difference", "difference_low", "difference_high"], rows)


def duration(seconds: float) -> str:
    return (
        f"{seconds:.1f} s"
        if seconds < 90
        else f"{seconds / 60:.1f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )


def overview_table(variants: Sequence[Variant]) -> Table:
    """Clean accuracy, calibration, unknowns, size and training time. A line that no variant has is left out."""

    def validation(variant: Variant) -> Spread | None:
        records = [member.record for member in variant.members if member.record and member.record.checks]
        values = [record.best.validation for record in records if record.best.validation is not None]
        return Spread.of(values) if values else None

    def time(variant: Variant) -> str | None:
        seconds = [member.record.seconds for member in variant.members if member.record and member.record.done]
        return duration(statistics.fmean(seconds)) if seconds else None

    def of(measure: Callable[[Evaluation], float | None]) -> list[Cell]:
        return [variant.spread(measure) for variant in variants]

    def unknowns(key: str) -> list[Cell]:
        return of(lambda each: each.unknowns().get(key))

    pooled = any(len(variant.members) > 1 for variant in variants)
    counts = [variant.members[0].design.parameters for variant in variants]
    lines: dict[str, Sequence[Cell]] = {
        "seeds": [len(variant.members) if pooled else None for variant in variants],
        "clean accuracy": of(lambda each: each.accuracy),
        "class accuracy": of(lambda each: each.rows[0].class_accuracy),
        "validation accuracy": list(map(validation, variants)),
        **dict(_error_rates(variants)),
        "calibration error": of(lambda each: each.calibration_error),
        **{title: unknowns(key) for key, title in _UNKNOWNS.items()},
        "parameters": [f"{count:,}" if count else None for count in counts],
        "training time": list(map(time, variants)),
    }
    rows = [[title, *cells] for title, cells in lines.items() if any(cell is not None for cell in cells)]
    return Table(["", *(variant.name for variant in variants)], rows)


def _facts(entry: Entry) -> dict[str, str]:
    facts: dict[str, str] = {}
    if record := entry.record:
        facts |= {
            "recipe": record.recipe,
            "started from": record.parent,
            "iterations": f"{record.done:,}" + f" of {record.iterations:,}" * (record.done < record.iterations),
            "training seed": str(record.seed),
            "trained with": f"{record.engine} ({record.device}, {record.precision})",
            "trained on": record.data,
            "training data's hash": record.fingerprint.get("data", "")[:8],
            "objects": ", ".join(f"{count:,} {split}" for split, count in record.objects.items()),
            "versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
        }
    if found := entry.evaluation:
        hints = ", ".join(f"{name} {value}" for name, value in found.hints.items())
        facts |= {
            "evaluated on": " and ".join(found.paths) or found.data,
            "split": f"{found.split}, {len(found.labels):,} objects"
            + f", {len(found.others):,} others" * bool(found.others),
            "hints": hints,
            "corruption seed": str(found.seed),
        }
    return facts


def _layer_lines(variants: Sequence[Variant]) -> dict[str, list[str | None]]:
    """Field by field where the nets have the same layers, and else the widths alone."""
    nets = [variant.members[0].design.layers for variant in variants]
    if len({tuple(net) for net in nets if net}) > 1:
        widths = [", ".join(each["num_output"] for each in net.values() if "num_output" in each) for net in nets]
        names = [{name for name in net if not all(name in other for other in nets if other)} for net in nets]
        extra = [[name for name in net if name in own] for net, own in zip(nets, names, strict=True)]
        listed = [", ".join(each[:6]) + f" and {len(each) - 6} more" * (len(each) > 6) for each in extra]
        summaries = {"layer widths": widths, "layers that others lack": listed}
        lines = {
            key: [text if net else None for text, net in zip(each, nets, strict=True)]
            for key, each in summaries.items()
        }
    else:
        lines = {}
    common = [name for name in next(filter(None, nets), {}) if all(name in net for net in nets if net)]
    # Unrelated nets share a few layers' names by chance.
    if 2 * len(common) > max(map(len, nets)):
        for name in common:
            for key in dict.fromkeys(key for net in nets if net for key in net[name]):
                lines[f"layer {name} {key or 'type'}"] = [net[name].get(key, "") if net else None for net in nets]
    return lines


def settings_tables(variants: Sequence[Variant]) -> tuple[Table, Table]:
    """The settings that differ between the variants, and those that they share."""
    each = [[_facts(member) | member.design.settings for member in variant.members] for variant in variants]
    lines: dict[str, list[str | None]] = {}
    for key in dict.fromkeys(key for members in each for member in members for key in member):
        # What a model does not state at all is no difference. A solver's or a feed's missing key is at its default.
        section = key.partition(" ")[0] if key.startswith(("solver ", "feed ")) else key
        stated = [any(name == key or name.startswith(f"{section} ") for name in members[0]) for members in each]
        values = (", ".join(dict.fromkeys(member.get(key, "") for member in members)) for members in each)
        lines[key] = [value if states else None for value, states in zip(values, stated, strict=True)]
    lines |= _layer_lines(variants)
    differing = {key: cells for key, cells in lines.items() if len({*cells} - {None}) > 1}
    texts = [variant.members[0].design.text[:8] if variant.members[0].record else None for variant in variants]
    if len({*texts} - {None}) > 1 and not any(key.startswith(("solver ", "feed ", "layer")) for key in differing):
        differing["hash of the net and solver files"] = texts
    shared = [
        [key, next(filter(None, cells))]
        for key, cells in lines.items()
        if key not in differing and any(cells) and (not key.startswith("layer ") or key.endswith(" num_output"))
    ]
    rows = [[key, *("not set" if cell == "" else cell for cell in cells)] for key, cells in differing.items()]
    return Table(["", *(variant.name for variant in variants)], rows), Table(["setting", "value"], shared)


def cautions(variants: Sequence[Variant]) -> list[str]:
    """Why some results are neither paired nor pooled."""
    found, scored = [], [variant for variant in variants if variant.evaluations]
    for variant in scored[1:]:
        mine, first = variant.evaluations[0], scored[0].evaluations[0]
        if places_in(mine, first) is None:
            known = "other objects than" if mine.contents and first.contents else "objects that cannot be matched with"
            found.append(f"{variant.name} was scored on {known} those of {scored[0].name}, so they are not paired.")
        elif mine.seed != first.seed:
            found.append(
                f"{variant.name} has another corruption seed than {scored[0].name}: only clean results are paired."
            )
    for one, other in combinations(scored, 2):
        if all(are_seeds(a, b) for a in one.members for b in other.members):
            found.append(
                f"{one.name} and {other.name} differ only in their seed, but were evaluated differently: not pooled."
            )
    for variant in scored:
        if any(len(each.rows) > len(variant.rows) for each in variant.evaluations):
            found.append(f"{variant.name} is pooled only under the corruptions that all its seeds were evaluated with.")
    return found
