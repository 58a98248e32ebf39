"""The net, the solver and the data of a run, from a recipe or from the user's files."""

import copy
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from voxproof import usercode
from voxproof.encode import OwnEncoding
from voxproof.engines.base import Engine
from voxproof.errors import errors_about
from voxproof.feed import param_str
from voxproof.feed.batches import NEEDS_TEACHER
from voxproof.feed.checks import checked
from voxproof.feed.data import IN_MEMORY, Corpus, parts_in
from voxproof.feed.settings import Feed, Sources
from voxproof.nets import graph
from voxproof.nets.portable import plain
from voxproof.nets.recipes import RECIPES, Recipe, recipe
from voxproof.nets.schema import Message, read_prototxt
from voxproof.nets.weights import Weights
from voxproof.progress import log
from voxproof.runs.models import StoredModel, find_model
from voxproof.settings import require
from voxproof.training import finetune
from voxproof.training.options import Options
from voxproof.training.splits import arranged
from voxproof.training.teachers import TEACHING, Lessons, consult

_DEFAULT_CHECK_EVERY = 100
_SEPARATE_NETS = {"train_net", "test_net", "train_net_param", "test_net_param", "train_state", "test_state"}


@dataclass(frozen=True)
class NetFiles:
    """A solver file and its net."""

    path: Path
    net_path: Path
    net: Message
    solver: Message


@dataclass(frozen=True)
class Plan:
    """Everything that decides a run. `feed` is for training, and `tested` for validation."""

    name: str
    net: Message
    solver: Message
    feed: Feed
    tested: Feed
    corpus: Corpus
    options: Options
    parent: StoredModel | None = None
    net_path: Path | None = None
    pretrained: Callable[[Path | None], Weights] | None = None
    lessons: Lessons | None = None


def read_files(path: Path, engine: Engine) -> NetFiles:
    solver = read_prototxt(path, engine.messages["SolverParameter"])
    separate = sorted(_SEPARATE_NETS.intersection(field.name for field, _ in solver.ListFields()))
    require(not separate, f"{path}: {', '.join(separate)} cannot be used; give one `net` with both phases")
    elsewhere = solver.device_id or (solver.HasField("solver_mode") and solver.solver_mode == solver.CPU)
    require(
        not (elsewhere and engine.device == "cuda"),
        f"{path}: solver_mode and device_id cannot choose the device; remove them, and set CUDA_VISIBLE_DEVICES",
    )
    if solver.HasField("net_param"):
        return NetFiles(path, path, plain(solver.net_param), solver)
    require(solver.net, f"{path} names no `net`: is it a solver file?")
    # Beside the solver first. The committed solvers name their nets from the folder that holds `prototxt/`.
    places = [folder / solver.net for folder in (path.parent, *path.absolute().parents[1:3], Path())]
    if not Path(solver.net).parent.name:
        places = [places[0], places[-1], places[1]]
    found = next(filter(Path.is_file, places), None)
    require(found, f"{path}: its net {solver.net} does not exist")
    return NetFiles(
        path, Path(str(found)), plain(read_prototxt(Path(str(found)), engine.messages["NetParameter"])), solver
    )


def resolve(what: str | Path | Recipe, engine: Engine) -> Recipe | NetFiles:
    """A recipe's name, `file.py:name` or a solver's path, as the thing that it names."""
    if isinstance(what, Recipe):
        return what
    if not usercode.is_reference(str(what)) and (Path(what).is_file() or str(what).endswith(".prototxt")):
        return read_files(Path(what), engine)
    return recipe(str(what))


def _validates_on_views(tested: Feed) -> bool:
    """Whether the classes are the training objects themselves, so that new views of those are what is not yet seen."""
    return tested.split == "train" and any(each.kind == "part-view" for each in tested.corruptions)


def _file_feeds(files: NetFiles, options: Options) -> tuple[Feed, Feed]:
    with errors_about(files.net_path):
        graph.data_layers(files.net)
        feeds = [graph.feed_of(graph.data_layer(files.net, phase)) for phase in ("TRAIN", "TEST")]
        for code in (code for feed in feeds for code in feed.own_code):
            if options.trust_code:
                code.trust(files.net_path.parent)
            code.get()
    trained, tested = (
        feed.replace(encoding=OwnEncoding.of(feed.encoding.code)) if isinstance(feed.encoding, OwnEncoding) else feed
        for feed in feeds
    )
    if _validates_on_views(tested):
        return trained, tested
    if tested.split != "validation" or not (options.sources.paths or tested.sources == trained.sources):
        log.warning("Snapshots are chosen on the training data's validation split, not on the TEST layer's objects")
    return trained, tested.replace(split="validation")


def _sources(own: Sources, given: Sources) -> Sources:
    """What the user gave, over what the net names, with absolute paths."""
    chosen = (
        given if given.paths else replace(own, others=given.others or own.others, shares=given.shares or own.shares)
    )
    paths, others = (
        tuple(path if path == IN_MEMORY else str(Path(path).absolute()) for path in each)
        for each in (chosen.paths, chosen.others)
    )
    return Sources(paths, others, chosen.shares, own.hints.given(given.hints))


def _fitted(feed: Feed, options: Options, sources: Sources, corpus: Corpus, parent: StoredModel | None) -> Feed:
    """The feed for this data. Its encoding may use only the hints that training has."""
    encoding = feed.replace(encoding=options.encoding).encoding if options.encoding else feed.encoding
    facts = [each for part in corpus.parts for each in checked(part.train)]
    sizes = [each.metres for each in facts if each.metres]
    # The parent's weights go with the length that it measured sizes against.
    size = getattr(parent.encoding, "size", 1) if parent else statistics.median(sizes or [1])
    encoding = encoding.with_hints(bool(sizes), any(each.has_floor for each in facts), size)
    encoding = encoding.in_units(units) if (units := sources.hints.units) else encoding
    seed = feed.seed if options.seed is None else options.seed
    return feed.replace(sources=sources, encoding=encoding, seed=seed, unknown=feed.unknown or bool(sources.others))


def _length(options: Options, default: int, objects: int, batch: int) -> int:
    if options.epochs:
        return min(math.ceil(options.epochs * objects / batch), 2**31 - 1)
    if options.start_from and not options.iterations:
        return min(max(finetune.EPOCHS * objects // batch, finetune.FEWEST_ITERATIONS), default)
    return options.iterations or default


def _pretrained(what: Recipe | NetFiles, options: Options) -> Callable[[Path | None], Weights] | None:
    """A recipe's net that was written out for editing is known by its name, and keeps its first weights."""
    source = what if isinstance(what, Recipe) else RECIPES.get(what.net.name)
    found = source.pretrained if source and not options.start_from else None
    require(found or not options.pretrained, "--pretrained is for a recipe with a pretrained backbone, without --from")
    return found


def _taught(feed: Feed, options: Options, editable: bool) -> Feed:
    require(options.teachers or not feed.teaching, NEEDS_TEACHER)
    fits = editable or feed.soft_targets or not options.teachers
    require(fits, "--teacher needs a net with soft targets, such as the one that `voxproof recipes robust` writes")
    return feed.replace(teaching=feed.teaching or TEACHING) if options.teachers else feed


def make_plan(what: Recipe | NetFiles, options: Options) -> Plan:
    """Index and read the data, and fit the net to it."""
    feed, tested = (what.feed, None) if isinstance(what, Recipe) else _file_feeds(what, options)
    require(feed.split == "train", f"the training layer reads the split {feed.split!r}; validation needs it on 'train'")
    feed, pretrained = _taught(feed, options, isinstance(what, Recipe)), _pretrained(what, options)
    sources = _sources(feed.sources, options.sources)
    start = options.start_from
    parent = start if start is None or isinstance(start, StoredModel) else find_model(start)
    on_views = _validates_on_views(tested or feed.for_validation().replace(**getattr(what, "validation", {})))
    parts = parts_in(sources.paths[0]) if on_views and len(sources.paths) == 1 else None
    corpus = Corpus.open(sources, given=parts or options.given, stratified=options.as_published)
    if not options.as_published:
        corpus = arranged(
            corpus, parent.seen() if parent else set(), bool(parent) or on_views or len(sources.paths) > 1
        )
    classes, objects = len(corpus.classes), len(corpus.split("train"))
    require(any(part.train for part in corpus.parts), f"{sources} has no object to train on")
    fits = isinstance(what, Recipe) or feed.unknown or not sources.others
    require(fits, '--other needs a net with one more score than classes, and "unknown": true in both data layers')
    feed = _fitted(feed, options, sources, corpus, parent)
    feed = feed.replace(batch_size=options.batch_size or feed.batch_size, augment=(*feed.augment, *options.augment))
    if options.augment and feed.scan_augment:
        feed = feed.replace(scan_augment=(*feed.scan_augment, *options.augment))
    if isinstance(what, Recipe):
        feed = feed.replace(num_classes=classes)
        tested = feed.for_validation().replace(**what.validation)
        name, net, net_path = what.name, replace(what, feed=feed).net(classes), None
        solver = what.solver(_length(options, what.iterations, objects, feed.batch_size))
        solver.base_lr *= finetune.RATE if parent else 1
    else:
        require(feed.num_classes == classes, f"{sources} has {classes} classes, but num_classes is {feed.num_classes}")
        tested = _fitted(tested or feed, options, sources, corpus, parent)
        name, net, net_path = what.net.name or what.path.stem, copy.deepcopy(what.net), what.net_path
        for layer in graph.data_layers(net):
            layer.python_param.param_str = param_str.write(feed if graph.in_phase(layer, "TRAIN", net) else tested)
        solver = copy.deepcopy(what.solver)
        solver.max_iter = _length(options, solver.max_iter, objects, feed.batch_size * solver.iter_size)
        require(solver.max_iter > 0, f"{what.path} has no max_iter: add one, or pass --iterations")
    solver.ClearField("net_param")
    solver.net, solver.base_lr = "net.prototxt", options.lr or solver.base_lr
    solver.test_interval = solver.test_interval or _DEFAULT_CHECK_EVERY
    solver.random_seed = max(solver.random_seed, 0) if options.seed is None else options.seed
    lessons = consult(options.teachers, corpus, options.trust_code) if options.teachers else None
    return Plan(name, net, solver, feed, tested, corpus, options, parent, net_path, pretrained, lessons)
