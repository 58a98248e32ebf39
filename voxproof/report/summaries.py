"""The text that `info` prints of a data set or a model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from voxproof.report.markup import Table, printable, shown, span

_MOST_LISTED, _MOST_OF_A_SET = 10, 4
_SPLITS = ("train", "validation", "test")


def _aligned(facts: Mapping[str, Any]) -> str:
    return "".join(f"{name:13} {printable(str(value))}\n" for name, value in facts.items() if value not in (None, ""))


def _range(spread: Mapping[str, float] | None, unit: str) -> str:
    return "{min:,} to {max:,} {unit}, median {median:,}".format(**spread, unit=unit) if spread else ""


def _sizes(sides: Mapping[str, Any]) -> str:
    return "; ".join(filter(None, (_range(sides["metres"], "m"), _range(sides["file_units"], "in file units"))))


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _across(sets: Sequence[Mapping[str, Any]]) -> str:
    splits, classes = (sum(each[key] for each in sets) for key in ("across_splits", "across_classes"))
    counted = f"{len(sets):,} set{'s' * (len(sets) > 1)}: {splits:,} across splits, {classes:,} across classes"
    return counted if sets else "none"


def _set_line(copies: Sequence[Mapping[str, str]]) -> str:
    # One of each class and split comes first, since those are why the set matters.
    firsts = {(each["label"], each["split"]): each for each in reversed(copies)}.values()
    ordered = sorted(copies, key=lambda each: each not in firsts)
    names = ["{file} ({label}, {split})".format(**each) for each in ordered[:_MOST_OF_A_SET]]
    return ", ".join(names) + f" and {len(copies) - len(names):,} more" * (len(copies) > len(names))


def _listed(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"\n{title}\n"
        yield from (f"  {printable(line)}\n" for line in lines[:_MOST_LISTED])
        yield f"  and {len(lines) - _MOST_LISTED:,} more, which --json lists\n" * (len(lines) > _MOST_LISTED)


def data_text(summary: Mapping[str, Any]) -> str:
    """From what `summarise_data` gives."""
    held, meshes = " and ".join(summary["held_out"]), summary["meshes"]
    facts = {
        "objects": f"{summary['objects']:,}" + f", of which {meshes:,} are meshes" * bool(meshes),
        "classes": len(summary["classes"]),
        "splits": _counted(summary["splits"]) + f" ({held} held out by voxproof)" * bool(held),
        "groups": f"{summary['groups']:,}" if summary["groups"] else None,
        "clouds": _range(summary["points"], "points"),
        "units": ", ".join(f"{name} for {count:,}" for name, count in summary["units"].items()),
        "floor": f"known for {summary['with_floor']:,}" if summary["with_floor"] else None,
        "longest side": _sizes(summary["longest_side"]),
        "unreadable": len(summary["unreadable"]) or "none",
        "exact copies": _across(summary["exact_copies"]),
        "near copies": _across(summary["near_copies"]),
    }
    rows = [(name, *(x[s] for s in _SPLITS), _sizes(x["longest_side"])) for name, x in summary["classes"].items()]
    parts = [_aligned(facts), f"\n{Table(('class', *_SPLITS, 'longest side'), rows).to_text()}" * bool(rows)]
    parts += _listed("Unreadable", [each["fault"] for each in summary["unreadable"]])
    for kind in ("exact", "near"):
        parts += _listed(f"{kind.title()} copies", [_set_line(each["objects"]) for each in summary[f"{kind}_copies"]])
    return "".join(parts)


def _run_facts(summary: Mapping[str, Any]) -> dict[str, Any]:
    state, validation = "finished" if summary["finished"] else "not finished", summary["validation"]
    return {
        "recipe": summary["recipe"],
        "started from": summary["parent"],
        "data": f"{summary['data']}: {_counted(summary['objects'])}",
        "training": "batches of {batch_size}, seed {seed}, {engine} ({device}), voxproof {version}".format(**summary),
        "progress": "{state}: {done:,} of {iterations:,} iterations in {seconds:,} s".format(**summary, state=state),
        "last saved": summary["saved"],
        "last loss": shown(summary["loss"]),
        "validation": None if validation is None else f"{validation:.3f} at iteration {summary['chosen']:,}",
    }


def model_text(summary: Mapping[str, Any]) -> str:
    """From what `summarise_model` gives."""
    answers = {True: "yes", False: "no", None: None}
    facts = {
        "kind": summary["kind"],
        "name": summary["name"],
        "classes": ", ".join(summary["classes"]),
        "encoding": ", ".join(f"{key}={value}" for key, value in (summary["encoding"] or {}).items()),
        "parameters": summary["parameters"] and f"{summary['parameters']:,}",
        "needs units": answers[summary["needs_units"]],
        "says unknown": answers[summary["answers_unknown"]],
        **(_run_facts(summary) if summary["kind"] == "run" else {"card": summary["card"]}),
    }
    rows = [(x["data"], x["split"], x["n"], x["accuracy"], span(x["ci95"])) for x in summary.get("evaluations", ())]
    header = ("evaluated on", "split", "objects", "accuracy", "95% interval")
    return _aligned(facts) + f"\n{Table(header, rows).to_text()}" * bool(rows)
