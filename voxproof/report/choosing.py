"""Which evaluation stands for a model: a stored one of just these weights, objects and hints, or else a new one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from voxproof.corrupt import KINDS, Corruption
from voxproof.errors import VoxproofError
from voxproof.feed.checks import Facts, survey
from voxproof.feed.data import IN_MEMORY, Corpus, parts_in
from voxproof.feed.settings import Sources
from voxproof.geometry.cloud import Hints
from voxproof.io import Item
from voxproof.progress import log
from voxproof.report.matching import merged
from voxproof.runs.models import StoredModel
from voxproof.settings import require
from voxproof.study.evaluation import DEFAULT_SWEEP, evaluate, stored_evaluations
from voxproof.study.identity import objects_digest
from voxproof.study.results import Evaluation

type _Objects = list[tuple[Item, Facts]]


@dataclass(frozen=True)
class Request:
    """What the user asked for. `sources` has no paths where no data was given, and `split` may be None."""

    sources: Sources
    split: str | None = None
    net: Path | None = None
    classes: Sequence[str] | None = None
    trust_code: bool = False


@dataclass(frozen=True)
class Choice:
    """The evaluation, if there can be one; its objects by their contents; and what the reader should know of it."""

    evaluation: Evaluation | None = None
    items: dict[str, Item] = field(default_factory=dict)
    note: str = ""


def _there(sources: Sources) -> bool:
    return bool(sources.paths) and all(map(os.path.exists, sources.paths + sources.others))


def _real(paths: Sequence[str]) -> list[str]:
    return list(map(os.path.realpath, paths))


def _own_sources(model: StoredModel) -> Sources:
    """Its training data. A run of format 1 states its units only in its encoding."""
    own, units = model.sources or Sources(()), model.encoding.metric_units if model.stratified else None
    return Sources(own.paths, own.others, hints=Hints(units=units).given(own.hints))


def _scored_sources(evaluation: Evaluation, own: Sources) -> Sources:
    """Format 1 names only a folder, which may be that of the list that the run was trained on."""
    if evaluation.contents:
        return Sources(evaluation.paths, evaluation.other_paths, hints=Hints(**evaluation.hints))
    listed = [os.path.dirname(path) for path in _real(own.paths) if Path(path).is_file()] == [evaluation.data]  # noqa: PTH120
    return Sources(own.paths if listed else (evaluation.data,), hints=own.hints)


def _target(own: Sources, newest: Evaluation | None, given: Sources) -> Sources:
    """The data to show results on: what was given, or what was evaluated last, or what was trained on."""
    last = _scored_sources(newest, own) if newest else own
    if not given.paths:
        return Sources(last.paths, given.others or last.others, hints=last.hints.given(given.hints))
    others = given.others or (last.others if _real(given.paths) == _real(last.paths) and _there(last) else ())
    hints = own.hints.given(given.hints) if _real(given.paths) == _real(own.paths) else given.hints
    return Sources(given.paths, others, hints=hints)


def _may_be_of_a_list(evaluation: Evaluation, sources: Sources, own: Sources) -> bool:
    """Whether an evaluation of format 1 may have been made on some list in the folder that it names."""
    if evaluation.contents or sources.paths != (evaluation.data,) or evaluation.data in _real(own.paths):
        return False
    return any(path.suffix.lower() in (".txt", ".csv", ".tsv") for path in Path(evaluation.data).iterdir())


class _Data:
    """A model's objects on the target data, as they are now."""

    def __init__(self, path: Path, model: StoredModel, sources: Sources, split: str, request: Request) -> None:
        # As in `evaluate`, a folder with one file for each class is scored whole, by a model of those parts too.
        self.parts = parts_in(sources.paths[0], model.classes) if len(sources.paths) == 1 else None
        split = "all" if self.parts else split
        self._path, self._model, self._request, self.sources, self.split = path, model, request, sources, split
        corpus = Corpus.open(sources, model.classes, given=self.parts, stratified=model.stratified)
        items = corpus.split(split)
        self._all: _Objects = list(zip(items, survey(items), strict=True))
        seen = model.seen() if split in ("test", "all") and not (self.parts and model.of_parts) else set()
        self.fresh: _Objects = [(item, facts) for item, facts in self._all if not facts.hashes & seen]
        self.names = {name for name, item in zip(corpus.names(split), items, strict=True) if item.label >= 0}
        self.items = {facts.points[:16]: item for item, facts in self._all}

    def _holds(self, evaluation: Evaluation, objects: _Objects) -> bool:
        if evaluation.fingerprint:
            return evaluation.fingerprint == objects_digest(objects)
        now = sorted((facts.points[:16], item.label) for item, facts in objects if item.label >= 0)
        return now == sorted(zip(evaluation.contents, evaluation.labels, strict=False))

    def current(self, evaluation: Evaluation) -> Choice | None:
        """The evaluation, if it is of these objects and hints."""
        if not evaluation.contents or (evaluation.split, Hints(**evaluation.hints)) != (self.split, self.sources.hints):
            return None
        if self._holds(evaluation, self.fresh):
            return Choice(evaluation, self.items)
        # Without --data, an evaluation for which the user asked to keep the seen objects stands.
        if not self._request.sources.paths and self._holds(evaluation, self._all):
            seen = len(self._all) - len(self.fresh)
            return Choice(evaluation, self.items, f"Its results include {seen:,} objects that it has seen in training.")
        return None

    def evaluate(self, corruptions: Sequence[Corruption], seed: int = 0) -> Evaluation:
        sources, request = self.sources, self._request
        options: dict[str, Any] = {"seed": seed, "split": self.split, "other": sources.others} | sources.hints.known
        options |= {"net": request.net, "classes": self._model.classes, "trust_code": request.trust_code}
        return evaluate(self._path, sources.paths, corruptions, **options)


def _stored(model: StoredModel, split: str | None) -> list[Evaluation]:
    """Those of its weights, the newest first. Unless a split is asked for, those on unseen objects come before all."""
    found = stored_evaluations(model.run) if model.run else []
    if any(each.weights for each in found) and (model.checksums or model.weights.exists()):
        identity = model.identity()
        found = [each for each in found if each.weights in ("", identity)]
    if split:
        return [each for each in found if each.split == split]
    return sorted(found, key=lambda each: not (each.split == "test" or (each.split == "all" and each.contents)))


def _confirmed(data: _Data, stored: Sequence[Evaluation]) -> Evaluation | None:
    """Evaluations of format 1 have no contents. One counts if the model gives its clean answers again."""
    old = [each for each in stored if not each.contents and each.split == data.split and {*each.objects} == data.names]
    if not (old and data.fresh):
        return None
    again = merged(data.evaluate((), old[0].seed), old)
    return again if len(again.rows) > 1 or len(old[0].rows) == 1 else None


def _sweep_of(evaluation: Evaluation | None) -> Sequence[Corruption]:
    """To measure again what was measured, but for the user's own code, which a report never runs."""
    rows = [row for row in evaluation.rows if row.kind in KINDS and not row.code] if evaluation else []
    return [Corruption(row.kind, row.level) for row in rows] or DEFAULT_SWEEP


def choose(path: Path, model: StoredModel, request: Request, live: bool) -> Choice:
    """Find or make the evaluation of the model at `path`. A `live` run is evaluated only on data that was given."""
    given, stored = request.sources, _stored(model, request.split)
    newest = merged(stored[0], stored) if stored else None
    own = _own_sources(model)
    sources, idle = _target(own, newest, given), live and not given.paths
    waiting = Choice(note="Its chosen weights have no evaluation yet. With --data, the report evaluates them.")
    if idle and not newest:
        return waiting
    as_last = newest if newest and not given.paths and sources == _scored_sources(newest, own) else None
    if as_last and _there(sources) and _may_be_of_a_list(as_last, sources, own):
        return Choice(newest, note="Its evaluation does not name its list, and so cannot be checked without --data.")
    if not given.paths and not _there(sources):
        if as_last:
            return Choice(newest, note="Its data is not here to be checked." * bool(sources.paths))
        if IN_MEMORY in sources.paths:
            return waiting
        gone = f"{sources} is not there to make one on" if sources.paths else "names no data"
        raise VoxproofError(f"{path} has no evaluation, and {gone}: pass --data")
    # Given data is scored on its test split, unless the whole of it has been.
    splits = [request.split] if request.split else ["test"] if given.paths or not newest else [newest.split]
    splits += ["all"] * (not request.split and bool(given.paths) and any(each.split == "all" for each in stored))
    each_data = [_Data(path, model, sources, split, request) for split in splits]
    for choice in (data.current(each) for each in stored for data in each_data):
        if choice and choice.evaluation:
            return replace(choice, evaluation=merged(choice.evaluation, stored))
    data = each_data[0]
    if idle:
        return Choice(note="Its data has changed since it was evaluated. With --data, the report evaluates it again.")
    if confirmed := _confirmed(data, stored):
        return Choice(merged(confirmed, stored), data.items)
    if not (data.fresh or given.paths) and model.run:
        return Choice(note=f"Its data has no unseen object in the {data.split} split. Pass others with --data.")
    require(data.items, f"{sources} has no object in the {data.split} split: `--split all` scores all its objects")
    log.info(
        "Evaluating %s on %s%s", path, sources, ": no stored evaluation is of these objects and hints" * bool(newest)
    )
    again = None if given.paths or data.parts else newest
    return Choice(merged(data.evaluate(_sweep_of(again), again.seed if again else 0), stored), data.items)
