"""Which objects a run trains on, and which it validates on."""

from collections.abc import Set
from copy import replace
from typing import Any

from voxproof.feed.checks import all_hashes, checked
from voxproof.feed.data import Corpus
from voxproof.io import Dataset
from voxproof.progress import log

FEW_PER_CLASS = 20


def _is_small(dataset: Dataset) -> bool:
    items = dataset.train + dataset.validation + (() if dataset.own_test else dataset.test)
    return len(items) < FEW_PER_CLASS * len({item.label for item in items})


def _trained_on_all(dataset: Dataset, test_too: bool) -> Dataset:
    """What `index` held out goes back. A split that the data itself sets apart stays apart."""
    held = {"validation": not dataset.own_validation, "test": test_too and not dataset.own_test}
    taken = [item for split, wanted in held.items() if wanted for item in dataset.split(split)]
    if taken:
        log.info(
            "%s has under %d objects a class, so %d are trained on and not held out",
            dataset.root,
            FEW_PER_CLASS,
            len(taken),
        )
    emptied: dict[str, Any] = {split: () for split, wanted in held.items() if wanted}
    return replace(dataset, train=tuple(sorted((*dataset.train, *taken), key=lambda item: item.key)), **emptied)


def arranged(corpus: Corpus, parent_saw: Set[str], adapting: bool) -> Corpus:
    """A small set is trained on whole, and no validation object is a copy of one that the net has trained on.

    Args:
        parent_saw: The hashes of the objects that the starting weights were trained on.
        adapting: Whether a small set is there to adapt a model, or to add to other data. Otherwise it keeps its
            held-out test split, so that there is something to score the run on.
    """
    sets = [_trained_on_all(each, adapting) if _is_small(each) else each for each in corpus.parts + corpus.others]
    trained = all_hashes(facts for each in sets for facts in checked(each.train)) | parent_saw
    for number, each in enumerate(sets):
        pairs = zip(each.validation, checked(each.validation), strict=True)
        sets[number] = replace(each, validation=tuple(item for item, facts in pairs if not facts.hashes & trained))
    return Corpus(tuple(sets[: len(corpus.parts)]), tuple(sets[len(corpus.parts) :]))
