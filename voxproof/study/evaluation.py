"""`evaluate`: any model, on files or on arrays."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from voxproof import usercode
from voxproof.corrupt import Corruption, parse_corruptions
from voxproof.feed.checks import Facts, all_hashes, checked
from voxproof.feed.data import Corpus, Data, Location, as_paths, in_memory, parts_in
from voxproof.feed.settings import Sources, as_corruptions
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up
from voxproof.inference.model import BATCH_SIZE, Model, load_model
from voxproof.io import Dataset, Item, packed
from voxproof.progress import log
from voxproof.runs.run import Run
from voxproof.seeding import digest
from voxproof.settings import require, require_choice
from voxproof.study.identity import objects_digest
from voxproof.study.measuring import measure, measure_stored
from voxproof.study.own_models import own_model
from voxproof.study.results import Evaluation
from voxproof.study.scoring import DRAWS, Sampling
from voxproof.study.suites import SuiteFolder

DEFAULT_OCCLUSION = (10, 20, 30)
DEFAULT_NOISE = ("0.5%", "1%", "2%", "5%")
DEFAULT_SWEEP = tuple(parse_corruptions(DEFAULT_OCCLUSION, DEFAULT_NOISE))
_HOW_TO_TEST = (
    "Give new objects with `--data DIR --split all`, or train again with some in <class>/test folders and the rest in "
    "<class>/train. `voxproof audit` gives a small set's cross-validated accuracy. --include-seen scores them anyway."
)


def _suite(sources: Sources) -> SuiteFolder | None:
    """The folder of a benchmark's own files, if that is what the data is."""
    found = next(filter(None, (SuiteFolder.at(Path(path)) for path in sources.paths)), None)
    if found:
        require(len(sources.paths) == 1, f"{found.folder} has its own corruptions: evaluate it alone")
    return found


def _classes_of(sources: Sources, data: Data) -> tuple[str, ...]:
    files = _suite(sources)
    return files.classes if files else Corpus.open(sources, given=data).classes


def _frame(name: str | None, sources: Sources, data: Data) -> np.ndarray | None:
    """The rotation from z up to the frame that a user's function asks for."""
    if name is None:
        return None
    require_choice("the frame", name, ("file", "pointnet"))
    if name == "pointnet":
        return packed.POINTNET_FRAME
    if files := _suite(sources):
        return packed.file_frame(files.path(None))
    items = Corpus.open(sources, given=data).split("all")
    advice = "give --frame pointnet for PointNet's frame, or no --frame for z up"
    require(
        all(item.row is not None for item in items), f"only the standard layouts have a frame of their own: {advice}"
    )
    first, *others = map(packed.file_frame, {item.path for item in items})
    require(all(np.array_equal(first, each) for each in others), f"the files of {sources} differ in frame: {advice}")
    return first


def _on_suite(model: Model, files: SuiteFolder, corruptions: Sequence[Corruption], sampling: Sampling) -> Evaluation:
    require(sampling.split == "test", f"{files.folder} holds only a test split")
    sweep = files.sweep(files.suite.sweep if corruptions == DEFAULT_SWEEP else corruptions)
    read = partial(files.read, classes=model.classes)
    contents = tuple(each.points[:16] for each in checked(read(None)))
    return measure_stored(model, read, sweep, sampling).replace(data=str(files.folder.resolve()), contents=contents)


def _once_each(corpus: Corpus, items: Sequence[Item], split: str) -> list[tuple[Item, Facts]]:
    """Without the objects that an earlier one of several data sets has too."""
    pairs, kept = zip(items, checked(items), strict=True), list[tuple[Item, Facts]]()
    for each in corpus.parts + corpus.others:
        earlier = all_hashes(facts for _, facts in kept)
        kept += [(item, facts) for item, facts in islice(pairs, len(each.split(split))) if not facts.hashes & earlier]
    if len(kept) < len(items):
        log.info("%d objects are in more than one of the data sets, and are scored once", len(items) - len(kept))
    return kept


def _with_training_hints(sources: Sources, model: Model) -> Sources:
    """On a run's own data, what `train` was told of its units and up still holds."""
    own = model.stored.sources if model.stored else None
    if own and set(map(os.path.realpath, sources.paths)) <= set(map(os.path.realpath, own.paths)):
        return replace(sources, hints=own.hints.given(sources.hints))
    return sources


def _on_corpus(
    model: Model,
    where: Sources,
    corpus: Corpus,
    corruptions: Sequence[Corruption],
    sampling: Sampling,
    include_seen: bool,
) -> Evaluation:
    # A run's name is its recipe's unless it was given one, and may then be that of a shipped model.
    split, name = sampling.split, model.run.folder if model.run else model.name
    items = [replace(item, name=file) for item, file in zip(corpus.split(split), corpus.names(split), strict=True)]
    require(items, f"{where} has no object in the {split} split: `--split all` scores all its objects")
    if split == "test" and not all(part.own_test for part in corpus.parts):
        total = len(corpus.split("all"))
        log.info("%s has no test split: scoring %d of %d files. `--split all` scores all.", where, len(items), total)
    # Whoever names the training or the validation split has asked for objects that the model has seen.
    seen = model.stored.seen() if model.stored and not include_seen and split in ("test", "all") else set()
    if model.stored and not (seen or include_seen) and split == "all":
        log.warning("%s does not record what it was trained on, so none of that can be left out", name)
    distinct = _once_each(corpus, items, split)
    fresh = [(item, facts) for item, facts in distinct if not facts.hashes & seen]
    require(fresh, f"{name} was trained on all these objects, so none can test it. {_HOW_TO_TEST}")
    if len(fresh) < len(distinct):
        log.info(
            "Leaving out %d objects that %s has seen. --include-seen keeps them.", len(distinct) - len(fresh), name
        )
    lacking = sorted({item.class_name for part in corpus.parts for item in part.split(split) if item.label < 0})
    contents = tuple(facts.points[:16] for item, facts in fresh if item.label >= 0)
    require(contents, f"{where} has no object of the model's classes to score; those are {', '.join(model.classes)}")
    if lacking:
        log.info("%s does not know %s, which count in no accuracy", name, ", ".join(lacking))
    model.require_units(all(facts.metres is not None for _, facts in fresh))
    return measure(model, [item for item, _ in fresh], corruptions, sampling).replace(
        data=str(corpus.root), contents=contents, fingerprint=objects_digest(fresh)
    )


def _views_of_parts(model: Model) -> tuple[Corruption, ...]:
    """Through the sensor that it was trained for, where that is known."""
    steps = model.stored.corruptions if model.stored else ()
    camera = next((each.camera for each in steps if each.camera), None)
    return tuple(Corruption("part-view", clutter, camera=camera) for clutter in (0, 20, 60))


def _keep_in_run(result: Evaluation, run: Run) -> None:
    try:
        result.save(run.folder / "evaluations" / f"{result.split}-{digest(result.to_json())[:12]}.json")
    except OSError as error:
        log.warning("The result is not kept in %s: %s", run.folder, error.strerror)


def stored_evaluations(run: Run) -> list[Evaluation]:
    """Those of the run's chosen snapshot, newest first."""
    paths = sorted((run.folder / "evaluations").glob("[!.]*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [found for found in map(Evaluation.load, paths) if found.iteration == run.chosen]


def evaluate(
    model: str | os.PathLike[str] | Model | Callable[..., Any],
    data: Data,
    corruptions: Corruption | Sequence[Corruption] = DEFAULT_SWEEP,
    *,
    draws: int = DRAWS,
    seed: int = 0,
    split: str = "test",
    other: Location | Sequence[Location] = (),
    include_seen: bool = False,
    units: str | None = None,
    up: Up | None = None,
    floor: float | None = None,
    name: str | None = None,
    classes: Sequence[str] | None = None,
    encoding: Any = None,
    batched: bool = False,
    frame: str | None = None,
    batch_size: int = BATCH_SIZE,
    **loading: Any,
) -> Evaluation:
    """Measure a model's accuracy on clean objects and under each corruption.

    Every model gets the very same damaged clouds. A run keeps the result in its folder, where `report` looks.

    Args:
        model: Whatever `load_model` takes or returns, a function, or a `torch.nn.Module`. A function gets one (N, 3)
            array with z up, and returns a class name, a label, or a score for each class. A module gets a tensor
            (1, N, 3), and returns scores (1, classes).
        data: A data set's folder or list file, several of those, or a pair (clouds, labels). Clouds may be a list of
            (N, 3) arrays or `Cloud`s, or one (objects, N, 3) array. Labels are class names, or places in the classes.
        corruptions: Each is applied alone. By default, occlusion of 10 to 30 % and noise of 0.5 to 5 % of the size.
        draws: Random draws of each corruption for each object.
        seed: Chooses those draws.
        split: "test", "validation", "train" or "all". Arrays are taken whole.
        other: Folders or lists of objects that are none of the classes, to see whether the model says so.
        include_seen: Also score objects that the model was trained or validated on.
        units: The units of all the objects. With `up` and `floor`, it replaces what files and lists say.
        up: Their up direction, as an axis or three numbers.
        floor: The floor's height along it.
        name: What the result calls the model.
        classes: What a function's or module's labels stand for. By default, the data's classes in sorted order.
        encoding: Give a function the arrays of this encoding in place of the cloud, and a module batches of them.
        batched: The function takes a list of clouds, or batches of the encoding's arrays, and gives a list of answers.
        frame: Give a function or module its clouds in another frame than z up. "file" is that of the data's own files,
            if it is in a standard layout. "pointnet" is (-x, z, y), which published checkpoints expect.
        batch_size: Objects scored at once.
        **loading: `engine`, `precision`, `net` and `trust_code`, for `load_model`.

    Example:
        `evaluate("robust", "clouds", parse_corruptions(occlusion=[30])).rows[1].accuracy`
    """
    sampling, sweep = Sampling(draws, seed, split, batch_size), as_corruptions(corruptions)
    if unknown := loading.keys() - {"engine", "precision", "net", "trust_code"}:
        raise TypeError(f"evaluate() got an unexpected keyword argument {min(unknown)!r}")
    hints = Hints(units=units, up=up, floor=floor)
    sources = Sources(as_paths(data), as_paths(other), hints=hints)
    if isinstance(model, str) and usercode.is_reference(model) and not Path(model).exists():
        model = usercode.load(model)
    opened: Any
    ours = isinstance(model, str | os.PathLike | Model)
    require(not (ours and frame), "--frame is for your own function or module: voxproof's models take z up")
    if isinstance(model, str | os.PathLike):
        named = classes or (_classes_of(sources, data) if loading.get("net") else None)
        opened = load_model(model, units=units, classes=named, encoding=encoding, **loading)
    elif isinstance(model, Model):
        opened, sources = nullcontext(model), replace(sources, hints=model.hints.given(hints))
    else:
        opened = own_model(
            model, classes or _classes_of(sources, data), encoding, batched, _frame(frame, sources, data)
        )
    with opened as loaded:
        wrong = loaded.stored and classes and tuple(classes) != loaded.classes
        require(not wrong, f"{loaded.name} has its own classes: leave out --classes")
        sources = _with_training_hints(sources, loaded)
        if suite := _suite(sources):
            result = _on_suite(loaded, suite, sweep, sampling)
        else:
            stratified = bool(loaded.stored and loaded.stored.stratified)
            if len(sources.paths) == 1 and (parts := parts_in(sources.paths[0], loaded.classes)):
                data, sampling = parts, replace(sampling, split="all")
                if loaded.stored and loaded.stored.of_parts:
                    # A model of parts is there to know the very parts, so what is new to it is their views.
                    sweep, include_seen = _views_of_parts(loaded) if sweep == DEFAULT_SWEEP else sweep, True
            corpus = Corpus.open(sources, loaded.classes, given=data, split=split, stratified=stratified)
            result = _on_corpus(loaded, sources, corpus, sweep, sampling, include_seen)
    result = result.replace(model=name or loaded.name, hints=sources.hints.known)
    if not (in_memory(data) or isinstance(data, Dataset)):
        paths, others = (tuple(str(Path(path).absolute()) for path in each) for each in (sources.paths, sources.others))
        result = result.replace(paths=paths, other_paths=others)
    if loaded.stored:
        result = result.replace(weights=loaded.stored.identity(), iteration=loaded.run.chosen if loaded.run else None)
    if loaded.run:
        _keep_in_run(result, loaded.run)
    return result


def benchmark(
    predict: Callable[..., Any], data: Data, corruptions: Sequence[Corruption] = DEFAULT_SWEEP, **options: Any
) -> Evaluation:
    """`evaluate`, for your own model.

    Args:
        predict: A function from an (N, 3) array to a class name, a label or a score for each class; or a module.
        data: A data set, or a pair (clouds, labels).
        corruptions: Each is applied alone.
        **options: Those of `evaluate`.

    Example:
        `benchmark(lambda points: "chair", "clouds", name="always a chair")`
    """
    require(callable(predict), f"{predict!r:.60} is not a function")
    return evaluate(predict, data, corruptions, **options)
