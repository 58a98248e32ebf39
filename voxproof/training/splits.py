"""Which objects a run trains on, and which it validates on."""

from collections import Counter
from collections.abc import Set
from copy import replace
from pathlib import Path

from voxproof.feed.checks import all_hashes, checked
from voxproof.feed.data import IN_MEMORY, Corpus
from voxproof.io import Dataset, Item
from voxproof.progress import log
from voxproof.runs.run import VALIDATED
from voxproof.settings import require

FEW_PER_CLASS = 20


def _held_out_by_content(dataset: Dataset) -> Dataset:
    """Arrays have no names to choose a validation split by."""
    held = [int(facts.points, 16) % 10 == 0 for facts in checked(dataset.train)]
    train, validation = (tuple(x for x, out in zip(dataset.train, held, strict=True) if out == side) for side in (0, 1))
    return replace(dataset, train=train, validation=validation)


def _small_classes_whole(dataset: Dataset, test_too: bool) -> Dataset:
    """What `index` held out of a small class goes back. A split that the data itself sets apart stays apart."""
    counts = Counter(x.label for x in dataset.train + dataset.validation + (() if dataset.own_test else dataset.test))
    held: tuple[Item, ...] = () if dataset.own_validation else dataset.validation
    held += dataset.test if test_too and not dataset.own_test else ()
    # A group stays in one split, so it goes back only if all its classes are small.
    staying = {item.group for item in held if item.group and counts[item.label] >= FEW_PER_CLASS}
    if not (taken := {item for item in held if counts[item.label] < FEW_PER_CLASS and item.group not in staying}):
        return dataset
    log.info("%s: training on %d more objects, of classes with under %d", dataset.root, len(taken), FEW_PER_CLASS)
    validation, test = (tuple(x for x in items if x not in taken) for items in (dataset.validation, dataset.test))
    if dataset.test and not test:
        log.info("None is left for `evaluate`. To keep some apart, sort them into <class>/train and <class>/test.")
    train = tuple(sorted((*dataset.train, *taken), key=lambda item: item.key))
    return replace(dataset, train=train, validation=validation, test=test)


def trained_on(seen: Set[str]) -> set[str]:
    """Of a model's `seen` hashes, those of the objects that it did not merely validate on."""
    return {each for each in seen if not each.startswith(VALIDATED) and VALIDATED + each not in seen}


def arranged(corpus: Corpus, parent_saw: Set[str], adapting: bool) -> Corpus:
    """A small class is trained on whole, and no validation object is a copy of one that the net has trained on.

    Args:
        parent_saw: The hashes of the objects that the starting weights have seen.
        adapting: Whether a small set is there to adapt a model, or to add to other data. Otherwise it keeps its
            held-out test split, so that there is something to score the run on.
    """
    sets = [_held_out_by_content(x) if x.root == Path(IN_MEMORY) else x for x in corpus.parts + corpus.others]
    sets = [_small_classes_whole(each, adapting) for each in sets]
    parts = len(corpus.parts)
    labelled = all_hashes(facts for each in sets[:parts] for facts in checked(each.train))
    for each in sets[parts:]:
        both = [
            item.path for item, facts in zip(each.train, checked(each.train), strict=True) if facts.hashes & labelled
        ]
        require(not both, f"{next(iter(both), '')} is in --other, and also among the labelled objects")
    trained = (
        labelled | all_hashes(facts for each in sets[parts:] for facts in checked(each.train)) | trained_on(parent_saw)
    )
    for number, each in enumerate(sets):
        pairs = zip(each.validation, checked(each.validation), strict=True)
        sets[number] = replace(each, validation=tuple(item for item, facts in pairs if not facts.hashes & trained))
    return Corpus(tuple(sets[:parts]), tuple(sets[parts:]))
