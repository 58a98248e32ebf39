"""Starting a run folder, or taking over the same run in it."""

import copy
import platform
from pathlib import Path

import numpy as np

from voxproof import __version__
from voxproof.engines.base import Engine
from voxproof.feed import param_str
from voxproof.feed.checks import all_hashes, checked, fingerprint
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.io.atomic import write_text
from voxproof.io.stored import checksum
from voxproof.nets import graph, schema
from voxproof.nets.portable import plain, portable
from voxproof.nets.pretrained import weights_file
from voxproof.nets.schema import Message, read_prototxt
from voxproof.runs.run import FORMAT, SEEN, VALIDATED, Record, Run
from voxproof.seeding import digest
from voxproof.settings import require
from voxproof.training.plan import Plan
from voxproof.training.splits import trained_on


def _net_and_solver(net: Message, solver: Message) -> dict[str, str]:
    """Hashes that leave out where the data is, the seed, and the run's length, so that a run can be made longer."""
    net, solver = plain(net), copy.deepcopy(solver)
    for layer in graph.data_layers(net):
        feed = graph.feed_of(layer)
        anywhere = Sources(
            ("",) * len(feed.sources.paths), ("",) * len(feed.sources.others), feed.sources.shares, Hints()
        )
        layer.python_param.param_str = param_str.write(feed.replace(sources=anywhere, seed=0))
    for name in ("random_seed", "max_iter"):
        solver.ClearField(name)
    return {"net": digest(schema.to_text(net)), "solver": digest(schema.to_text(solver))}


def new_record(plan: Plan, engine: Engine) -> Record:
    corpus, options = plan.corpus, plan.options
    parts = _net_and_solver(plan.net, plan.solver)
    parts["data"] = fingerprint([corpus.split("train"), corpus.split("validation")], hints=not options.as_published)
    parts |= {"test split": fingerprint([corpus.split("test")], hints=False)} if options.track_test else {}
    parts |= {"starting model": plan.parent.identity()} if plan.parent else {}
    parts |= {"teacher": plan.lessons.identity} if plan.lessons else {}
    parts |= {"pretrained file": checksum(weights_file(options.pretrained))} if options.pretrained else {}
    versions = {"voxproof": __version__, "python": platform.python_version(), "numpy": np.__version__}
    return Record(
        format=FORMAT,
        recipe=plan.name,
        classes=corpus.classes,
        seed=plan.solver.random_seed,
        iterations=plan.solver.max_iter,
        batch_size=plan.feed.batch_size * plan.solver.iter_size,
        engine=engine.name,
        device=engine.device,
        precision=engine.precision,
        data=str(plan.feed.sources),
        objects={split: len(corpus.split(split)) for split in ("train", "validation", "test")},
        fingerprint=parts,
        versions=versions | {engine.name: engine.version},
        name=options.name or "",
        parent=plan.parent.name if plan.parent else "",
        stratified=options.as_published,
    )


def started_run(folder: Path) -> Run | None:
    """The run in `folder`, if it has got as far as a snapshot. A folder with anything else in it is refused."""
    if (folder / "run.json").exists():
        return run if (run := Run.open(folder)).record.done else None
    if folder.exists():
        empty = folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())
        require(empty, f"{folder} exists and is not a run folder: choose another --out")
    return None


def _carried_on(earlier: Run, plan: Plan, record: Record, engine: Engine) -> Record:
    folder, old = earlier.folder, earlier.record
    net, solver = (
        read_prototxt(folder / f"{name}.prototxt", engine.messages[f"{name.title()}Parameter"])
        for name in ("net", "solver")
    )
    if not plan.net_path and solver.HasField("stepsize"):  # A recipe's steps go with its length.
        solver.stepsize = plan.solver.stepsize
    # From the files, since how settings are spelled may change from release to release.
    stored = old.fingerprint | _net_and_solver(net, solver)
    changed = [part for part, value in record.fingerprint.items() if stored.get(part) != value]
    changed += [name for name in ("seed", "engine", "precision") if getattr(old, name) != getattr(record, name)]
    changed += ["teacher"] if "teacher" in stored and not plan.lessons else []
    own = f", or train {folder / 'solver.prototxt'} to carry it on" if {*changed} <= {"net", "solver"} else ""
    require(not changed, f"{folder} holds a run with a different {' and '.join(changed)}: choose another --out{own}")
    asked = plan.options.iterations or plan.options.epochs
    shorter = f"{folder} has trained for {old.done:,} iterations already: ask for more, or choose another --out"
    require(not asked or old.done <= record.iterations, shorter)
    earlier.verify_last_snapshot()
    iterations = record.iterations if asked or plan.net_path else old.iterations
    return old.replace(iterations=max(iterations, old.done), data=record.data, name=record.name or old.name)


def open_run(folder: Path, plan: Plan, engine: Engine) -> Run:
    """Write the folder's files. The caller holds its lock."""
    record = new_record(plan, engine)
    if earlier := started_run(folder):
        record = _carried_on(earlier, plan, record, engine)
    else:
        for path in (*folder.glob("code/*.py"), *folder.glob(SEEN)):
            path.unlink()
    run = Run(folder, record).commit()
    solver = copy.deepcopy(plan.solver)
    solver.max_iter = record.iterations
    for name, message in (
        ("net", portable(plan.net)),
        ("solver", solver),
        ("deploy", portable(graph.deploy(plan.net))),
    ):
        write_text(folder / f"{name}.prototxt", schema.to_text(message))
    for code in plan.feed.own_code + plan.tested.own_code:
        code.keep_in(folder)
    sets = plan.corpus.parts + plan.corpus.others
    trained, validated = (
        all_hashes(x for each in sets for x in checked(each.split(s))) for s in ("train", "validation")
    )
    inherited = (plan.parent.seen() if plan.parent else set()) | (plan.lessons.seen if plan.lessons else set())
    trained |= trained_on(inherited)
    seen = trained | validated | {each for each in inherited if not each.startswith(VALIDATED)}
    run.add_seen(seen | {VALIDATED + each for each in seen - trained})
    return run
