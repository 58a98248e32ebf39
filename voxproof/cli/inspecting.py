"""Commands that say what a file, a data set or a model is, and which labels look wrong."""

import logging
from pathlib import Path
from typing import Annotated, Any

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, print_json
from voxproof.errors import VoxproofError

_SUSPECTS_PRINTED = 15


def _summary(path: Path, units: str | None, up: str | None) -> dict[str, Any]:
    """Only what the kind of `path` needs is imported, so that one file stays quick."""
    from voxproof.io.summary import holds_data_set, summarise

    if path.is_file() and not holds_data_set(path):
        return summarise(path)
    if not path.exists() or (path / "run.json").exists() or (path / "model.json").exists():
        from voxproof.runs.models import shipped_models
        from voxproof.study.model_summary import summarise_model

        if not path.exists() and str(path) not in (known := shipped_models()):
            raise VoxproofError(f"{path}: no such file, folder or shipped model ({', '.join(known)})")
        return summarise_model(path)
    from voxproof.study.census import summarise_data

    return summarise_data(path, units=units, up=up)


@app.command()
def info(
    path: Annotated[Path, Argument(help="A mesh or cloud, a data set's folder or list, a run, an export or a model.")],
    units: Annotated[str | None, Option(metavar="m|cm|mm|in|ft", help="The units of a data set's files.")] = None,
    up: Annotated[str | None, Option(metavar="AXIS|X,Y,Z", help="What points up in a data set's files.")] = None,
    as_json: common.Json = False,
) -> None:
    """Describe a file, a data set, a run or a model.

    For a data set, that includes its copies and its bad files.
    """
    summary = _summary(path, units, up)
    if as_json:
        print_json(summary)
    elif "kind" not in summary:
        print("\n".join(f"{key:8} {value}" for key, value in summary.items()))
    else:
        from voxproof.report.summaries import data_text, model_text

        print((data_text if summary["kind"] == "data" else model_text)(summary), end="")


@app.command()
def audit(
    data: Annotated[Path, Argument(help="A data set of clouds or meshes, or a list file.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Write a ranked CSV and a page of pictures here.")] = None,
    units: common.Units = None,
    up: common.Up = None,
    floor: common.Floor = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
) -> None:
    """Find likely wrong labels, and the cross-validated accuracy."""
    from voxproof.report import auditing

    result = auditing.audit(data, out, units=units, up=up, floor=floor, seed=seed)
    log, summary = logging.getLogger("voxproof"), "\n".join([str(result), *auditing.notes(result)])
    if as_json:
        print_json(result.to_list())
        log.info("%s", summary)
    else:
        suspects = result.suspects
        print(auditing.ranking(suspects[:_SUSPECTS_PRINTED]).to_text() + "\n" if suspects else "", end="")
        print(f"{len(suspects):,} of {len(result.objects):,} objects look more like another class than their own")
        print(summary)
    if out:
        log.info("Wrote %s and %s", out / auditing.TABLE, out / auditing.PAGE)
    elif not as_json:
        log.info("With --out DIR, a table ranks every object and a page shows the most doubtful")
