"""The net and solver of a run, from a recipe or from the user's files."""

from dataclasses import dataclass
from pathlib import Path

from voxproof.engines.base import Engine
from voxproof.geometry.units import require_units
from voxproof.io import Dataset, index
from voxproof.nets import graph
from voxproof.nets.recipes import Recipe, recipe
from voxproof.nets.schema import Message, read_prototxt
from voxproof.progress import log
from voxproof.settings import require

_DEFAULT_CHECK_EVERY = 100
_SEPARATE_NETS = {"train_net", "test_net", "train_net_param", "test_net_param", "train_state", "test_state"}


@dataclass(frozen=True)
class Plan:
    name: str
    net: Message
    solver: Message
    dataset: Dataset
    source: Path


def _from_files(path: Path, engine: Engine) -> tuple[Message, Message]:
    solver = read_prototxt(path, engine.messages["SolverParameter"])
    separate = sorted(_SEPARATE_NETS.intersection(field.name for field, _ in solver.ListFields()))
    require(not separate, f"{path}: {', '.join(separate)} cannot be used; give one `net` with both phases")
    if solver.HasField("net_param"):
        net = engine.messages["NetParameter"]()
        net.CopyFrom(solver.net_param)
        return net, solver
    require(solver.net, f"{path} names no `net`: is it a solver file?")
    # Caffe looks from the working folder. A run folder's solver names the net beside it.
    places = [Path(solver.net), path.parent / solver.net, path.parent.parent / solver.net]
    found = [place for place in places if place.is_file()]
    require(found, f"{path}: its net {solver.net} does not exist")
    return read_prototxt(found[0], engine.messages["NetParameter"]), solver


def make_plan(
    what: str | Path | Recipe,
    data: Path | None,
    engine: Engine,
    iterations: int | None,
    seed: int | None,
    units: str | None = None,
) -> Plan:
    """`data`, `iterations`, `seed` and `units`, where given, replace what the files say."""
    require(iterations is None or 1 <= iterations < 2**31, f"iterations must be at least 1, not {iterations}")
    require(seed is None or 0 <= seed < 2**31, f"the seed must be from 0 to {2**31 - 1}, not {seed}")
    require_units(units)
    if isinstance(what, Recipe) or not (Path(what).is_file() or str(what).endswith(".prototxt")):
        chosen = what if isinstance(what, Recipe) else recipe(str(what))
        source = data or Path(chosen.feed.source)
        dataset = index(source)
        name, net, solver = chosen.name, chosen.net(len(dataset.classes)), chosen.solver(iterations)
    else:
        net, solver = _from_files(Path(what), engine)
        graph.data_layers(net)
        source = data or Path(graph.feed_of(graph.data_layer(net, "TRAIN")).source)
        tested = graph.feed_of(graph.data_layer(net, "TEST"))
        if tested.split != "validation" or not (data or Path(tested.source) == source):
            log.warning("Snapshots are chosen on the validation split of %s, not on the TEST layer's objects", source)
        elsewhere = solver.device_id or (solver.HasField("solver_mode") and solver.solver_mode == solver.CPU)
        require(
            not (elsewhere and engine.device == "cuda"),
            f"{what}: solver_mode and device_id cannot choose the device; remove them, and set CUDA_VISIBLE_DEVICES",
        )
        name, dataset = net.name or Path(what).stem, index(source)
    require(
        dataset.train and dataset.validation, f"{source} has too few training objects to hold any out for validation"
    )
    for layer in graph.data_layers(net):
        feed = graph.feed_of(layer).replace(source=str(source.absolute()))
        if units:
            feed = feed.replace(encoding=feed.encoding.in_units(units))
        layer.python_param.param_str = (feed if seed is None else feed.replace(seed=seed)).to_brief_json()
    feed = graph.feed_of(graph.data_layer(net, "TRAIN"))
    if units and not feed.encoding.metric_units:
        log.warning("%s is fed no heights, so --units changes nothing", name)
    classes = len(dataset.classes)
    require(feed.num_classes == classes, f"{source} has {classes} classes, but num_classes is {feed.num_classes}")
    require(feed.split == "train", f"the training layer reads the split {feed.split!r}; validation needs it on 'train'")
    solver.ClearField("net_param")
    solver.net = "net.prototxt"
    solver.max_iter = iterations or solver.max_iter
    require(solver.max_iter > 0, f"{what} has no max_iter: add one, or pass --iterations")
    solver.test_interval = solver.test_interval or _DEFAULT_CHECK_EVERY
    solver.random_seed = max(solver.random_seed, 0) if seed is None else seed
    return Plan(name, net, solver, dataset, source)
