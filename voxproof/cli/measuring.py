"""Commands that measure a model under corruption."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from voxproof.cli import common
from voxproof.cli.common import app, print_json
from voxproof.errors import VoxproofError

if TYPE_CHECKING:
    from voxproof.corrupt import Corruption
    from voxproof.study.results import Evaluation

Occlusions = Annotated[str | None, Option(metavar="10,20,30", help="Occlusion levels, in percent.")]
Noises = Annotated[str | None, Option(metavar="0.1,1,2%", help="Noise levels, in file units or of the size.")]
Draws = Annotated[int, Option(min=1, help="Random draws of each corruption.")]
Split = Annotated[str, Option(metavar="test|validation|train|all")]
Clean = Annotated[bool, Option("--clean", help="No sweep: clean objects only.")]
ModelNetC = Annotated[bool, Option("--modelnet-c", help="ModelNet-C's seven corruptions at five levels.")]
BatchSize = Annotated[int, Option(min=1, help="Objects scored at once.")]
Save = Annotated[Path | None, Option(metavar="JSON", help="Keep the whole result in a new file, for `report`.")]


def _sweep(
    occlusion: str | None, noise: str | None, axis: str, others: list[str] | None, modelnet_c: bool, clean: bool
) -> list[Corruption]:
    from voxproof.corrupt import parse_corruptions
    from voxproof.study.evaluation import DEFAULT_NOISE, DEFAULT_OCCLUSION
    from voxproof.study.modelnet_c import SWEEP

    occlusions, noises = ([level for level in (text or "").split(",") if level.strip()] for text in (occlusion, noise))
    sweep = [*common.corruptions(occlusions, noises, axis, others), *(SWEEP if modelnet_c else ())]
    if sweep and clean:
        raise VoxproofError("--clean leaves no room for corruptions")
    return sweep if sweep or clean else parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE, axis)


def _require_new(out: Path | None) -> None:
    if out and out.exists():
        raise VoxproofError(f"{out} exists: choose another --out")


def _present(result: Evaluation, out: Path | None, as_json: bool) -> None:
    from voxproof.report.tables import confusion_table, robustness_table
    from voxproof.study.modelnet_c import corruption_errors

    errors = corruption_errors(result)
    if as_json:
        rows = result.summary()
        rows[0] |= {"ce": errors} if errors else {}
        print_json(rows)
    else:
        print(f"{robustness_table(result).to_text()}\n\n{confusion_table(result).to_text()}")
        if errors:
            print("\nCorruption error against DGCNN: " + ", ".join(f"{k} {error:.3f}" for k, error in errors.items()))
    if out:
        result.save(out)


@app.command()
def evaluate(
    model: Annotated[str, Argument(help="A run folder, an export or a shipped model.")],
    data: common.Data,
    occlusion: Occlusions = None,
    noise: Noises = None,
    noise_axis: common.NoiseAxis = "z",
    corruption: common.OtherCorruptions = None,
    modelnet_c: ModelNetC = False,
    clean: Clean = False,
    draws: Draws = 5,
    seed: common.Seed = 0,
    split: Split = "test",
    engine: common.Engine = None,
    precision: common.Precision = "auto",
    units: common.Units = None,
    batch_size: BatchSize = 64,
    out: Save = None,
    as_json: common.Json = False,
) -> None:
    """Measure accuracy, clean and under occlusion and noise.

    With no levels given, the sweep is occlusion of 10, 20 and 30 %, and noise of 0.5, 1, 2 and 5 % of the size.
    """
    from voxproof.study.evaluation import evaluate

    _require_new(out)
    sweep = _sweep(occlusion, noise, noise_axis, corruption, modelnet_c, clean)
    result = evaluate(
        model,
        data,
        sweep,
        draws=draws,
        seed=seed,
        split=split,
        engine=engine,
        precision=precision,
        units=units,
        batch_size=batch_size,
    )
    _present(result, out, as_json)


@app.command()
def benchmark(
    function: Annotated[str, Argument(metavar="FILE.py:NAME|MODULE:NAME", help="From an (N, 3) array to a class.")],
    data: common.Data,
    batched: Annotated[bool, Option("--batched", help="The function takes and returns lists.")] = False,
    occlusion: Occlusions = None,
    noise: Noises = None,
    noise_axis: common.NoiseAxis = "z",
    corruption: common.OtherCorruptions = None,
    modelnet_c: ModelNetC = False,
    clean: Clean = False,
    draws: Draws = 5,
    seed: common.Seed = 0,
    split: Split = "test",
    batch_size: BatchSize = 64,
    out: Save = None,
    as_json: common.Json = False,
) -> None:
    """Evaluate your own model, given as a Python function."""
    import sys
    from contextlib import redirect_stdout

    from voxproof import usercode
    from voxproof.study.benchmark import benchmark

    _require_new(out)
    sweep = _sweep(occlusion, noise, noise_axis, corruption, modelnet_c, clean)
    with redirect_stdout(sys.stderr):  # What the model prints must not get into the JSON.
        predict = usercode.load(function)
        result = benchmark(
            predict, data, sweep, batched=batched, draws=draws, seed=seed, split=split, batch_size=batch_size
        )
    _present(result, out, as_json)


@app.command()
def modelnet_c(
    data: Annotated[Path, Argument(metavar="SRC", help="A data set.")],
    out: Annotated[Path, Argument(metavar="DST", help="A new folder.")],
    seed: common.Seed = 0,
) -> None:
    """Write a test split as ModelNet-C's HDF5 files."""
    from voxproof.study.modelnet_c import write_files

    write_files(data, out, seed)
    print(out)
