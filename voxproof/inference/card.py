"""The model card of an export: what a person who is handed the model needs to know."""

import json
import re
from pathlib import Path
from typing import Any

from voxproof import __version__
from voxproof.nets import graph, shapes
from voxproof.nets.schema import Message
from voxproof.runs.models import StoredModel
from voxproof.runs.run import Record


def _text(words: object) -> str:
    """Users' names stay text in Markdown."""
    return re.sub(r"([\\`*\[\]<>|&#]|(?<!\w)_|_(?!\w))", r"\\\1", " ".join(str(words).split()))


def _data(stored: StoredModel) -> str:
    if stored.sources is None:
        return "This model's folder does not say what it was trained on."
    # Only the last part of each path, since the rest is the author's own business.
    sets, others = (
        [_text(Path(path).name) for path in paths] for paths in (stored.sources.paths, stored.sources.others)
    )
    words = f"It was trained on {' and '.join(sets)}"
    words += f", with {' and '.join(others)} as objects of no class" * bool(others)
    if stored.run:
        counts = stored.run.record.objects
        words += f": {counts['train']:,} training objects, and {counts['validation']:,} for validation"
    return f"{words}. `seen.txt` holds their hashes, which keeps them out of this model's scores."


def _training(record: Record) -> str:
    start = f"from {_text(record.parent)}" if record.parent else "from scratch"
    words = (
        f"The recipe {_text(record.recipe)} ran {start} for {record.done:,} iterations of {record.batch_size} objects, "
        f"with seed {record.seed}, in {record.engine} ({record.device}, {record.precision}) and voxproof "
        f"{record.versions['voxproof']}."
    )
    if record.checks and (best := record.best).validation is not None:
        return (
            f"{words} These are the weights of iteration {best.iteration:,}, with {best.validation:.3f} on validation."
        )
    return f"{words} No objects were left to validate on, so its probabilities are not calibrated."


def _results(stored: StoredModel) -> list[str]:
    """Each data set's newest result for each corruption."""
    rows: dict[tuple[Any, ...], str] = {}
    for path in sorted(stored.folder.glob("evaluations/[!.]*.json"), key=lambda path: path.stat().st_mtime_ns):
        found = json.loads(path.read_bytes())
        if stored.run and found["iteration"] == stored.run.chosen:
            paths = tuple(found.get("paths") or [found["data"]])
            where = f"{' and '.join(_text(Path(path).name) for path in paths)}, {found['split']}"
            for row in found["rows"]:
                condition = _text(row["kind"]) + f" {row['level']:g}" * (row["kind"] != "clean")
                figures = "{:.3f} | {:.3f} to {:.3f}".format(row["accuracy"], *row["ci95"])
                rows[paths, where, condition] = f"| {where} | {condition} | {row['n']:,} | {figures} |"
    header = ["| Data | Condition | Objects | Accuracy | 95 % interval |", "|---|---|--:|--:|---|"]
    return [*header, *rows.values()] if rows else ["It had not been evaluated when it was exported."]


def card(name: str, stored: StoredModel, deploy: Message) -> str:
    """Markdown."""
    unknown = graph.UNKNOWN in graph.output_names(deploy)
    sections = {
        "Classes": [
            ", ".join(map(_text, stored.classes)) + ".",
            "It can also answer `unknown`." if unknown else "It always answers with one of these.",
        ],
        "Data": [_data(stored)],
        "Training": [
            *([_training(stored.run.record)] if stored.run else []),
            f"The net has {shapes.count_parameters(deploy):,} parameters, and is fed `{stored.encoding!r}`.",
        ],
        "Results": _results(stored),
        "Version": [f"Exported by voxproof {__version__}. The weights' SHA-256 began with `{stored.identity()}`."],
    }
    body = "".join(f"\n## {title}\n\n" + "\n".join(lines) + "\n" for title, lines in sections.items())
    return f"# Model card: {_text(name)}\n{body}"
