"""Commands that measure a model under corruption."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from voxproof.cli import common
from voxproof.cli.commands import Argument, Option
from voxproof.cli.common import app, listed, print_json
from voxproof.errors import VoxproofError

if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.study.results import Evaluation

_MODEL_HELP = "A run, an export, a shipped model, a .caffemodel, or your own function as FILE.py:NAME or MODULE:NAME."
_SuiteSource = Annotated[Path, Argument(metavar="SRC", help="A data set.")]
_SuiteFolder = Annotated[Path, Argument(metavar="DST", help="A new folder.")]


def _sweep(given: list[Corruption], axis: str, clean: bool) -> list[Corruption]:
    from voxproof.corrupt import parse_corruptions
    from voxproof.study.evaluation import DEFAULT_NOISE, DEFAULT_OCCLUSION

    if given and clean:
        raise VoxproofError("--clean leaves no room for corruptions")
    return list(dict.fromkeys(given)) if given or clean else parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE, axis)


def _unknowns(result: Evaluation) -> list[str]:
    found = result.unknowns()
    lines = [f"Calibration error: {result.calibration_error:.3f}"]
    if "known_called_unknown" in found:
        lines.append(f"Known objects called unknown: {found['known_called_unknown']:.3f}")
    if "others_called_unknown" in found:
        lines.append(f"Other objects called unknown: {found['others_called_unknown']:.3f}")
    if "auroc" in found:
        lines.append("AUROC against {others} other objects: {auroc:.3f} [{ci95[0]:.3f}, {ci95[1]:.3f}]".format(**found))
    return lines


def _present(result: Evaluation, as_json: bool) -> None:
    from voxproof.report.tables import confusion_table, robustness_table
    from voxproof.study.suites import SUITES

    scored = [(suite, figures) for suite in SUITES if (figures := suite.figures(result))]
    if as_json:
        rows = result.summary()
        rows[0] |= {suite.key: figures for suite, figures in scored}
        print_json(rows)
    else:
        print(robustness_table(result).to_text(), confusion_table(result).to_text(), sep="\n\n", end="\n\n")
        print(*_unknowns(result), *(f"\n{suite.describe(figures)}" for suite, figures in scored), sep="\n")


@app.command("benchmark", help="Evaluate your own Python function or PyTorch module.")
@app.command()
def evaluate(
    model: Annotated[str, Argument(help=_MODEL_HELP)],
    data: common.Data,
    occlusion: Annotated[list[str] | None, Option(metavar="10,20,30", help="Occlusion levels, in percent.")] = None,
    noise: Annotated[
        list[str] | None, Option(metavar="0.1,1,2%", help="Noise levels, in file units or of the size.")
    ] = None,
    noise_axis: common.NoiseAxis = "z",
    corruption: common.OtherCorruptions = None,
    modelnet_c: Annotated[bool, Option("--modelnet-c", help="ModelNet-C's seven corruptions at five levels.")] = False,
    modelnet40_c: Annotated[
        bool, Option("--modelnet40-c", help="ModelNet40-C's 15 corruptions at five levels. Two need meshes.")
    ] = False,
    clean: Annotated[bool, Option("--clean", help="No sweep: clean objects only.")] = False,
    draws: Annotated[int, Option(min=1, help="Random draws of each corruption.")] = 5,
    seed: common.Seed = 0,
    split: Annotated[str, Option(metavar="test|validation|train|all", help="Which objects to score.")] = "test",
    other: common.Other = None,
    include_seen: Annotated[bool, Option("--include-seen", help="Also score objects that the model has seen.")] = False,
    units: common.Units = None,
    up: common.Up = None,
    floor: common.Floor = None,
    net: common.Net = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="What a function's or a .caffemodel's labels stand for.")
    ] = None,
    encoding: common.OwnEncoding = None,
    batched: Annotated[bool, Option("--batched", help="The function takes and returns lists.")] = False,
    frame: Annotated[
        str | None, Option(metavar="file|pointnet", help="Give the function its clouds in this frame. Default: z up.")
    ] = None,
    trust_code: common.TrustCode = False,
    engine: common.Engine = None,
    precision: common.Precision = "auto",
    batch_size: Annotated[int, Option(min=1, help="Objects scored at once.")] = 64,
    name: common.Name = None,
    out: Annotated[Path | None, Option(metavar="JSON", help="Keep the whole result in a file, for `report`.")] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write each object's scores to a CSV file.")] = None,
    as_json: common.Json = False,
) -> None:
    """Measure accuracy, clean and under occlusion and noise.

    With no levels given, the sweep is occlusion of 10, 20 and 30 %, and noise of 0.5, 1, 2 and 5 % of the size.
    `--corruption all` runs every kind.
    """
    from voxproof.io.receipts import leave_receipt, may_replace
    from voxproof.seeding import digest
    from voxproof.study.evaluation import evaluate
    from voxproof.study.suites import MODELNET40_C, MODELNET_C

    if out and csv and out.absolute() == csv.absolute():
        raise VoxproofError("--out and --csv must be different files")
    # A shipped model's name or a function's is resolved too, which only has to give the same text each time.
    source = digest(*(str(each.resolve()) for each in (Path(model), *data, *(other or ()))), split)
    for option, path in (("--out", out), ("--csv", csv)):
        if path and not may_replace(path, source):
            raise VoxproofError(
                f"{path} exists, and has been edited or is not of this model, data and split: choose another {option}"
            )
    with common.printing_aside():
        given = common.corruptions(occlusion, noise, noise_axis, corruption)
        for suite, wanted in ((MODELNET_C, modelnet_c), (MODELNET40_C, modelnet40_c)):
            given += suite.sweep if wanted else ()
        loading = {"engine": engine, "precision": precision, "net": net, "trust_code": trust_code}
        sweep = _sweep(given, noise_axis, clean)
        result = common.forward(evaluate, model, data, sweep, classes=listed(classes), **loading)
    for path, write in ((out, result.save), (csv, result.to_csv)):
        if path:
            write(path)
            leave_receipt(path, source)
    _present(result, as_json)


@app.command()
def modelnet_c(data: _SuiteSource, out: _SuiteFolder, seed: common.Seed = 0) -> None:
    """Write a test split as ModelNet-C's HDF5 files."""
    from voxproof.study.suites import MODELNET_C

    MODELNET_C.write(data, out, seed)
    print(out)


@app.command()
def modelnet40_c(data: _SuiteSource, out: _SuiteFolder, seed: common.Seed = 0) -> None:
    """Write a test split as ModelNet40-C's .npy files."""
    from voxproof.study.suites import MODELNET40_C

    MODELNET40_C.write(data, out, seed)
    print(out)
