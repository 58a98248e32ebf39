"""`train`: from what the user asks for to a finished run."""

import os
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import Any

from voxproof import __version__
from voxproof.corrupt import Corruption
from voxproof.engines import engine_for
from voxproof.engines.base import Engine
from voxproof.feed.data import Data, Location, as_paths
from voxproof.feed.settings import Sources, as_corruptions
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.inference.model import Model
from voxproof.nets.recipes import Recipe
from voxproof.runs.run import Run
from voxproof.training.folder import started_run
from voxproof.training.loop import run_plan
from voxproof.training.options import Options
from voxproof.training.plan import NetFiles, make_plan, resolve
from voxproof.training.teachers import Teacher
from voxproof.training.watching import Callback


def train(
    recipe: str | Path | Recipe,
    data: Data | None,
    out: str | os.PathLike[str],
    *,
    iterations: int | None = None,
    epochs: float | None = None,
    lr: float | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    share: Sequence[float] = (),
    other: Location | Sequence[Location] = (),
    start_from: str | os.PathLike[str] | Model | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    teacher: Teacher | Sequence[Teacher] = (),
    units: str | None = None,
    up: Up | None = None,
    encoding: Any = None,
    augment: Corruption | Sequence[Corruption] = (),
    name: str | None = None,
    callback: Callback | None = None,
    engine: str | None = None,
    precision: str = "auto",
    trust_code: bool = False,
    track_test: bool = False,
) -> Run:
    """Train a net, or carry on with the same run in `out`. The weights to keep are chosen on the validation split.

    Args:
        recipe: A recipe's name, a `Recipe`, your own as `file.py:name`, or the path of a Caffe solver.
        data: A data set of clouds or meshes, several of them, or a pair (clouds, labels). None is the net's own source.
        out: The run folder.
        iterations: The run's length. A larger one trains a finished run for longer.
        epochs: The length in passes over the training objects instead.
        lr: The learning rate at the start.
        batch_size: Objects in a batch.
        seed: Chooses the first weights, the order and the augmentation. By default 0, or the files' own.
        share: Each data set's share of the batches. By default, it goes with the root of its size.
        other: Folders or lists of objects that are none of the classes, from which it learns to say "unknown".
        start_from: A model to fine-tune, made by the same recipe. Its classes may differ.
        pretrained: For a recipe with a pretrained backbone, the folder of its weights, which are then not downloaded.
        teacher: One or more models to distil. Their mean probabilities for each clean training object make half of its
            target, or the share that the feed gives as `teaching`.
        units: The units of all the objects, which then replace what files and lists say.
        up: Their up direction, as an axis or three numbers.
        encoding: Replaces the recipe's encoding.
        augment: Corruptions to add to the recipe's augmentation.
        name: What reports and exports call the model.
        callback: Is called with each `Checkpoint`, after it has been saved.
        engine: "torch" or "caffe". By default torch, where it is installed and has the net's layers.
        precision: "auto", "float32" or "mixed".
        trust_code: Let a solver's net run the Python files that its data layers name.
        track_test: Also record the test accuracy at each validation, as the first paper does. It chooses nothing.

    Example:
        `train("scan", ["cad", "scans"], "runs/mine", other="clutter", units="m").record.best.validation`
    """
    folder = Path(out)
    options = Options(
        sources=Sources(as_paths(data), as_paths(other), tuple(share), Hints(units=units, up=up)),
        given=data,
        iterations=iterations,
        epochs=epochs,
        seed=seed,
        lr=lr,
        batch_size=batch_size,
        encoding=encoding,
        augment=as_corruptions(augment),
        start_from=start_from.stored if isinstance(start_from, Model) else start_from,
        pretrained=None if pretrained is None else Path(pretrained),
        teachers=[teacher] if isinstance(teacher, str | os.PathLike | Model) else list(teacher),
        name=name,
        trust_code=trust_code,
        track_test=track_test,
    )
    if earlier := started_run(folder):
        record = earlier.record
        engine, options = engine or record.engine, replace(options, as_published=record.stratified)
        if recipe == record.recipe and record.versions["voxproof"] != __version__:
            recipe = folder / "solver.prototxt"  # The recipe of that name may have changed since.

    def read(chosen: Engine) -> Recipe | NetFiles:
        found = resolve(recipe, chosen)
        if isinstance(found, Recipe):
            chosen.check_layers(found.net(), found.solver())
        else:
            chosen.check_layers(found.net, found.solver)
        return found

    chosen, found = engine_for(read, engine, precision)
    if chosen.rank:  # The first rank reads the data, and fills the cache for the others.
        chosen.barrier()
    plan = make_plan(found, options)
    if not chosen.rank:
        chosen.barrier()
    return run_plan(plan, folder, chosen, callback)
