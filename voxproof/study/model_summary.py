"""What a run, an export or a shipped model is, without loading its weights."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from voxproof.errors import VoxproofError
from voxproof.nets import graph, shapes
from voxproof.runs.models import SHIPPED, StoredModel, find_model
from voxproof.runs.run import Run
from voxproof.study.evaluation import stored_evaluations

_SETTINGS = ("recipe", "data", "objects", "seed", "batch_size", "engine", "device")


def _of_model(stored: StoredModel) -> dict[str, Any]:
    weights = unknown = None
    try:
        deploy = stored.deploy(stored.read_net())
        weights, unknown = shapes.count_parameters(deploy), graph.UNKNOWN in graph.output_names(deploy)
    except VoxproofError:
        if stored.exported:  # A run's net may have layers that only Caffe knows.
            raise
    return {
        "encoding": stored.encoding.to_dict(),
        "needs_units": stored.encoding.metric_units is not None,
        "answers_unknown": unknown,
        "parameters": weights,
    }


def _of_run(run: Run) -> dict[str, Any]:
    record = run.record
    best, last = (record.best, record.checks[-1]) if record.checks else (None, None)
    model = dict.fromkeys(("encoding", "needs_units", "answers_unknown", "parameters"))
    saved = datetime.fromtimestamp((run.folder / "run.json").stat().st_mtime, UTC)
    results: dict[tuple[str, str], dict[str, Any]] = {}
    for each in stored_evaluations(run):
        clean = each.rows[0]
        figures = {"n": clean.n, "accuracy": clean.accuracy, "ci95": list(clean.ci95)}
        data = " and ".join(each.paths) or each.data
        results.setdefault((data, each.split), {"data": data, "split": each.split, **figures})
    return {
        "kind": "run",
        "name": record.name or record.recipe,
        "classes": list(record.classes),
        **(_of_model(find_model(run)) if record.done else model),
        **{key: getattr(record, key) for key in _SETTINGS},
        "parent": record.parent or None,
        "iterations": record.iterations,
        "done": record.done,
        "finished": record.done >= record.iterations,
        "seconds": round(record.seconds, 1),
        "saved": saved.isoformat(timespec="seconds"),
        "loss": last.loss if last else None,
        "chosen": best.iteration if best else None,
        "validation": best.validation if best else None,
        "evaluations": list(results.values()),
        "version": record.versions.get("voxproof"),
    }


def summarise_model(model: str | os.PathLike[str]) -> dict[str, Any]:
    """What `voxproof info` prints of a model: its classes, input and size, and for a run its progress and results.

    docs/audit.md lists the keys. Nothing is changed or locked, so the run may still be training. A value that is not
    known yet is None.

    Args:
        model: A run, an export's folder, or a shipped model's name.

    Example:
        `summarise_model("runs/first")["validation"]`
    """
    if Path(model, "run.json").exists():
        return _of_run(Run.open(model))
    stored = find_model(model)
    card = stored.folder / "card.md"
    return {
        "kind": "shipped" if stored.folder.parent == SHIPPED else "export",
        "name": stored.name,
        "classes": list(stored.classes),
        **_of_model(stored),
        "card": str(card) if card.exists() else None,
    }
