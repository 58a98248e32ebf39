"""Distillation: what other models make of each training object."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from voxproof import cache
from voxproof.errors import VoxproofError
from voxproof.feed.checks import checked, fingerprint
from voxproof.feed.data import Corpus
from voxproof.inference.model import Model, load_model
from voxproof.io import Item
from voxproof.progress import log
from voxproof.seeding import digest
from voxproof.settings import require
from voxproof.study.scoring import require_numbers, score_items

type Teacher = str | os.PathLike[str] | Model

TEACHING = 0.5
"""The teachers' share of a target, unless the feed gives one."""


@dataclass(frozen=True)
class Lessons:
    """What a run takes from its teachers.

    Args:
        answers: Their mean probabilities (classes,) for each clean training object that is of one of the classes.
        identity: A hash of the teachers, whatever their order.
        seen: The hashes of the objects that any of them was trained or validated on.
    """

    answers: dict[Item, np.ndarray]
    identity: str
    seen: set[str]


def _columns(model: Model, classes: Sequence[str]) -> list[int]:
    places = {name.casefold(): place for place, name in enumerate(model.classes)}
    lacking = [name for name in classes if name.casefold() not in places]
    require(not lacking, f"the teacher {model.name} does not know {', '.join(lacking[:3])}")
    return [model.classes.index(name) if name in model.classes else places[name.casefold()] for name in classes]


def _answers(model: Model, identity: str, items: Sequence[Item], classes: Sequence[str]) -> np.ndarray:
    """(objects, classes). They are cached, so a run that carries on, and each of its ranks, gets the same ones."""
    columns = _columns(model, classes)
    model.require_units(all(facts.metres is not None for facts in checked(items)))

    def score() -> bytes:
        log.info("Asking the teacher %s about %d objects", model.name, len(items))
        return require_numbers(model, score_items(model, items)).astype(np.float32).tobytes()

    content = cache.remembered("lessons", (identity, fingerprint([items], hints=True)), (), score)
    # A teacher may know more classes, and be sure of one of those.
    shares = np.frombuffer(content, np.float32).reshape(len(items), -1)[:, columns] + 1e-12
    return shares / shares.sum(axis=1, keepdims=True)


def consult(teachers: Sequence[Teacher], corpus: Corpus, trust_code: bool = False) -> Lessons:
    """Score the training objects with each teacher, which must know all their classes."""
    items = [item for item in corpus.split("train") if item.label >= 0]
    answers, seen = {}, set()
    for each in teachers:
        with nullcontext(each) if isinstance(each, Model) else load_model(each, trust_code=trust_code) as model:
            if not model.stored:
                raise VoxproofError(f"{model.name} cannot teach: a teacher is a run, an export or a shipped model")
            identity = digest(model.stored.identity(), model.classes, model.encoding.to_json())
            answers[identity] = _answers(model, identity, items, corpus.classes)
            seen |= model.stored.seen()
    mean = np.mean([answers[identity] for identity in sorted(answers)], axis=0)
    return Lessons(dict(zip(items, mean, strict=True)), digest(sorted(answers)), seen)
